"""Small photos with an orientation, and a white mark by which to check their targets."""

import io

import numpy as np
from PIL import Image, ImageOps

ORIENTATION = 0x0112


def marked(height=20, width=32):
    """The mark lies so that each flip and turn gives another box."""
    pixels = np.zeros((height, width), np.uint8)
    pixels[2:6, 3:10] = 255
    return pixels


def png(pixels, orientation=1):
    out, exif = io.BytesIO(), Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(np.ascontiguousarray(pixels)).save(out, "PNG", exif=exif)
    return out.getvalue()


def upright(file):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))


def box_of(pixels):
    y, x = np.nonzero(np.atleast_3d(pixels)[..., 0])
    return [int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1]


def samples(pipeline):
    with pipeline.loader(format="numpy") as loader:
        return list(loader)
