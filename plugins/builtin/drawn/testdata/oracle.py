"""Prints files, chains of operations and what Pillow makes of them, as JSON, for drawn_test.go."""

import base64
import io
import json
import random

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

rng = random.Random(0)
noise = np.random.default_rng(0)
MODES = ["nearest", "bilinear", "bicubic"]


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def any_file() -> bytes:
    """Smooth colours with flat and noisy stretches, where rounding shows in different ways."""
    size = [rng.choice([1, 2, 5, *range(20, 60)]) for _ in range(2)]
    coarse = Image.fromarray(noise.integers(0, 256, (4, 4, 3), np.uint8))
    pixels = np.array(coarse.resize(size))
    pixels[::3, ::2] = noise.integers(10, 240, pixels[::3, ::2].shape)
    pixels[5:12] = pixels[0, 0]
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, rng.choice(["JPEG", "PNG"]))
    return file.getvalue()


def sampling(image):
    """The arguments of a warp, for the engine and for Pillow."""
    mode, fill = rng.choice(MODES), tuple(rng.randrange(256) for _ in image.getbands())
    resample = Image.Resampling[mode.upper()]
    return {"mode": mode, "fill": fill}, {"resample": resample, "fillcolor": fill}


def crop(image):
    left, top = (rng.randint(-2, side // 2) for side in image.size)
    width, height = (rng.randint(side // 2 + 1, side) for side in image.size)
    return {"args": [left, top, width, height]}, image.crop((left, top, left + width, top + height))


def resize(image):
    size, mode = [rng.randint(1, 70), rng.randint(1, 70)], rng.choice(MODES)
    return {"args": size, "mode": mode}, image.resize(size, Image.Resampling[mode.upper()])


def flip_x(image):
    return {}, ImageOps.mirror(image)


def flip_y(image):
    return {}, ImageOps.flip(image)


def pad(image):
    sides, fill = tuple(rng.randrange(5) for _ in range(4)), sampling(image)[0]["fill"]
    return {"args": sides, "fill": fill}, ImageOps.expand(image, sides, fill)


def near_identity(spreads):
    """Some entries stay as they are, and some are round numbers, which fall on ties."""
    changes = [rng.choice([0, x, round(x, 1)]) for x in (rng.uniform(-s, s) for s in spreads)]
    return [x + (i in (0, 4)) for i, x in enumerate(changes)]


def affine(image):
    ours, theirs = sampling(image)
    matrix, size = near_identity([0.5, 0.4, 9] * 2), [rng.randint(1, 60), rng.randint(1, 60)]
    warped = image.transform(size, Image.Transform.AFFINE, matrix, **theirs)
    return {"args": matrix + size, **ours}, warped


def perspective(image):
    ours, theirs = sampling(image)
    matrix = near_identity([0.5, 0.4, 9] * 2 + [0.03, 0.03])
    warped = image.transform(image.size, Image.Transform.PERSPECTIVE, matrix, **theirs)
    return {"args": matrix, **ours}, warped


def rotate(image):
    ours, theirs = sampling(image)
    angle = rng.choice([rng.uniform(-400, 400), rng.uniform(-30, 30), 45 * rng.randint(-8, 8), 30])
    expand, center = rng.randrange(2), rng.choice([(), (), (3, 7.5)])
    turned = image.rotate(angle, expand=expand, center=center or None, **theirs)
    return {"args": [angle, expand, *center], **ours}, turned


def enhancer(kind):
    def enhance(image):
        factor = rng.choice([rng.uniform(0, 2), rng.randrange(21) / 10])
        return {"args": [factor]}, kind(image).enhance(factor)

    return enhance


def hue(image):
    turns = rng.uniform(-0.5, 0.5)
    if image.mode == "RGB":
        h, s, v = image.convert("HSV").split()
        shifted = h.point(lambda level: (level + int(turns * 255)) % 256)
        image = Image.merge("HSV", (shifted, s, v)).convert("RGB")
    return {"args": [turns]}, image


def with_amount(edit, draw):
    def apply(image):
        amount = draw()
        return {"args": [amount]}, edit(image, amount)

    return apply


def solarize_add(image):
    add = rng.randrange(200)
    return {"args": [add, 128]}, image.point(lambda x: min(x + add, 255) if x < 128 else x)


def lut(image):
    table = rng.randbytes(256 * len(image.getbands()))
    return {"values": encoded(table)}, image.point(list(table))


def grayscale(image, channels):
    return image.convert("L").convert("RGB" if channels == 3 else "L")


def box_blur(image, radius):
    return image.filter(ImageFilter.GaussianBlur(radius))


OPERATIONS = {
    **{f.__name__: f for f in (crop, resize, flip_x, flip_y, pad, affine, perspective, rotate)},
    **{f.__name__: f for f in (hue, solarize_add, lut)},
    "brightness": enhancer(ImageEnhance.Brightness),
    "contrast": enhancer(ImageEnhance.Contrast),
    "saturation": enhancer(ImageEnhance.Color),
    "sharpness": enhancer(ImageEnhance.Sharpness),
    "posterize": with_amount(ImageOps.posterize, lambda: rng.randint(1, 8)),
    "solarize": with_amount(ImageOps.solarize, lambda: rng.uniform(0, 256)),
    "grayscale": with_amount(grayscale, lambda: rng.choice([1, 3])),
    "box_blur": with_amount(box_blur, lambda: rng.uniform(0.1, 4)),
    "invert": lambda image: ({}, ImageOps.invert(image)),
    "autocontrast": lambda image: ({}, ImageOps.autocontrast(image)),
    "equalize": lambda image: ({}, ImageOps.equalize(image)),
}


def case(names):
    file = any_file()
    image, ops = Image.open(io.BytesIO(file)).convert("RGB"), []
    for name in names:
        op, image = OPERATIONS[name](image)
        ops.append({"name": name, **op})
    pixels = np.atleast_3d(image)
    if rng.random() < 0.1:
        ops += [
            {"name": "to_tensor"},
            {"name": "to_float"},
            {"name": "normalize", "args": [0.4, 3]},
        ]
        pixels = (pixels.transpose(2, 0, 1).astype(np.float32) / 255 - 0.4) / 3
        top, left = (side // 2 for side in pixels.shape[1:])
        patch = pixels[:, top:, left:]
        patch[...] = noise.normal(size=patch.shape)
        box = [left, top, *patch.shape[:0:-1]]
        ops.append({"name": "erase", "args": box, "values": encoded(patch.tobytes())})
    want = encoded(pixels.tobytes())
    return {"file": encoded(file), "ops": ops, "shape": pixels.shape, "want": want}


GEOMETRY = ["crop", "resize", "flip_x", "affine", "perspective", "rotate", "rotate"]
chains = [[name] for name in OPERATIONS for _ in range(25)]
chains += [rng.choices(GEOMETRY, k=3) for _ in range(300)]
chains += [rng.choices(list(OPERATIONS), k=5) for _ in range(500)]
print(json.dumps([case(names) for names in chains]))
