import { Image, Rng } from "cedar";

class Grid {
  /** Distance between squares' corners, in pixels. */
  @param({ min: 1, max: 65536 }) period: i32 = 32;
  /** A square's side, as a share of the period. */
  @param({ min: 0, max: 1 }) ratio: f64 = 0.5;
  /** The level that the squares get. */
  fill: u8 = 0;
}

/** Blanks a regular grid of squares, at a random offset. */
@transform({ cost: 0.1 })
function gridMask(image: Image, p: Grid, rng: Rng): void {
  const side = <i32>Math.round(p.ratio * p.period);
  const left = -rng.below(p.period);
  for (let y = -rng.below(p.period); y < image.height; y += p.period) {
    for (let x = left; x < image.width; x += p.period) image.fillRect(x, y, side, side, p.fill);
  }
}
