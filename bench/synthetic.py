"""Generated stand-ins for photographs, for the demo, the tests and benchmarks without data."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw


def picture(width: int, height: int, seed: int, label: int = 0) -> Image.Image:
    """Returns an RGB picture with what makes a photograph costly: detail at every scale, edges
    and grain. Pictures of one label share a tint, so that a model can learn the label."""
    rng = np.random.default_rng([seed, label])
    tint = np.random.default_rng(label).uniform(60, 195, 3)
    pixels = np.zeros((height, width, 3), np.float32) + tint.astype(np.float32)
    for cell, strength in ((128, 0.35), (32, 0.25), (8, 0.15), (2, 0.1)):
        coarse = rng.integers(0, 256, (height // cell + 2, width // cell + 2, 3), np.uint8)
        layer = Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR)
        pixels += strength * (np.asarray(layer, np.float32) - 128)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    draw = ImageDraw.Draw(image, "RGBA")
    for _ in range(8):
        x, y = rng.uniform(0, width), rng.uniform(0, height)
        rx, ry = rng.uniform(0.03, 0.15, 2) * (width, height)
        red, green, blue = (int(c) for c in rng.integers(0, 256, 3))
        draw.ellipse((x - rx, y - ry, x + rx, y + ry), fill=(red, green, blue, 150))
    return image


def write_folder(root: Path, classes: int, per_class: int, sizes: list[tuple[int, int]]) -> Path:
    """Writes root/classC/imgI.jpg, taking each (width, height) from sizes in turn."""
    for label in range(classes):
        folder = root / f"class{label}"
        folder.mkdir(parents=True)
        for i in range(per_class):
            width, height = sizes[(label * per_class + i) % len(sizes)]
            picture(width, height, i, label).save(folder / f"img{i}.jpg", quality=92)
    return root


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a small folder of labelled JPEGs.")
    parser.add_argument("folder", type=Path)
    write_folder(parser.parse_args().folder, 8, 32, [(500, 375), (375, 500), (500, 333)])


if __name__ == "__main__":
    main()
