#![forbid(unsafe_code)]

use cedar_plugin::prelude::*;

#[derive(Params)]
struct Cutout {
    /// Side of the square, in pixels.
    #[param(default = 32)]
    size: usize,
}

/// Blacks out a square whose top left corner is a random pixel.
#[transform(random)]
fn cutout(image: &mut Image, p: &Cutout, rng: &mut Rng) -> Result<()> {
    let (x, y) = (rng.below(image.width()), rng.below(image.height()));
    image.fill_rect(x, y, p.size, p.size, 0);
    Ok(())
}
