"""Rotation, affine and perspective steps against torchvision v2, with their targets."""

import marked
import numpy as np
import pytest
import torch
from augmented import assert_alike, drawn_by, errors
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

import cedar_engine as ce
from cedar_engine import image as steps

KINDS = {"rotation": v2.RandomRotation, "affine": v2.RandomAffine}
SKEWED = {"degrees": [-21, -21], "scale": [0.83, 0.83], "shear": [11, 11, -6, -6]}
FIXED = [
    ("rotation", {"degrees": [37, 37]}),
    ("rotation", {"degrees": [-112, -112], "expand": True, "fill": 1}),
    ("rotation", {"degrees": [90, 90], "expand": True}),
    ("rotation", {"degrees": [14, 14], "center": [9, 30]}),
    ("affine", SKEWED),
    ("affine", SKEWED | {"center": [40, 3], "fill": 1}),
]


def assert_same_pixels(got, want, interpolation="bilinear"):
    """A position near the line between two pixels may have either as its nearest."""
    assert got.dtype == want.dtype and got.shape[-3:] == want.shape[-3:]
    wrong = errors(got, want) > (1e-4 if got.is_floating_point() else interpolation != "nearest")
    assert wrong.double().mean() <= (0.002 if interpolation == "nearest" else 0)


@pytest.mark.parametrize("form", ["u8x3", "f32x1"])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_tensors(augment, form, interpolation):
    for kind, params in FIXED:
        params = params | {"interpolation": interpolation}
        image, got = augment({f"image.random_{kind}": params}, form, size=(45, 38))
        assert_same_pixels(got, KINDS[kind](**params)(image), interpolation)


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
def test_pillow_images(augment, interpolation):
    for kind, params in FIXED:
        params = params | {"interpolation": interpolation}
        image, got = augment({f"image.random_{kind}": params | {"pillow": True}}, "u8x3")
        want = drawn_by(KINDS[kind](**params), image, 1, pillow=True)
        assert torch.equal(got, want)


SIZE = (marked.HEIGHT, marked.WIDTH)
RIGHT, BOTTOM = marked.WIDTH - 1, marked.HEIGHT - 1
CORNERS = [[0, 0], [RIGHT, 0], [RIGHT, BOTTOM], [0, BOTTOM]]
RANDOM = {
    "rotation": (steps.random_rotation, v2.RandomRotation, [(-20, 70)]),
    "affine": (steps.random_affine, v2.RandomAffine, [9, (0.3, 0.1), (0.7, 1.4), (-9, 20, 0, 8)]),
    "shift": (steps.random_affine, v2.RandomAffine, [0, (0.02, 0.03)]),
    "shear": (steps.random_affine, v2.RandomAffine, [0, None, None, 25]),
    "perspective": (steps.random_perspective, v2.RandomPerspective, [0.6, 0.8]),
}


MARKED = marked.annotate(*marked.draw(np.random.default_rng(0)))
PIXELS = np.random.default_rng(0).integers(0, 256, (*SIZE, 3), np.uint8)
# The image's corners are its keypoints, which show what was drawn.
SAMPLE = {
    "image": tv_tensors.Image(PIXELS.transpose(2, 0, 1)),
    "boxes": tv_tensors.BoundingBoxes(MARKED["boxes"], format="XYXY", canvas_size=SIZE),
    "masks": tv_tensors.Mask(MARKED["masks"]),
    "keypoints": tv_tensors.KeyPoints(np.array(CORNERS, np.float32), canvas_size=SIZE),
}


@pytest.fixture
def moved(engine):
    """moved(step, count) gives what a step makes of the sample, that many times."""

    def run(step, count=1):
        arrays = {name: value.numpy() for name, value in SAMPLE.items()} | {"image": PIXELS}
        pipeline = (
            ce.from_dataset([arrays] * count)
            .cast("float32", role="boxes", field="boxes")
            .cast("uint8", role="mask", field="masks")
            .cast("float32", role="keypoints", field="keypoints")
            .map(step, steps.channels_first())
        )
        with pipeline.loader(workers=0) as loader:
            return [{name: torch.tensor(sample[name]) for name in SAMPLE} for sample in loader]

    return run


def assert_follows(got, want, interpolation="nearest", tolerance=1e-3):
    assert_same_pixels(got["image"], want["image"], interpolation)
    assert_same_pixels(got["masks"], want["masks"], "nearest")
    for field in ("boxes", "keypoints"):
        assert errors(got[field], want[field]).max() <= tolerance


@pytest.mark.parametrize(("kind", "params"), FIXED)
def test_targets(moved, kind, params):
    (got,) = moved(getattr(steps, f"random_{kind}")(**params))
    params = params | {"fill": {tv_tensors.Mask: 0, "others": params.get("fill", 0)}}
    # With expand, torchvision's boxes lie up to a pixel beside their image.
    tolerance = 1 if params.get("expand") else 1e-3
    assert_follows(got, KINDS[kind](**params)(SAMPLE), tolerance=tolerance)


def test_perspective_with_the_same_corners(moved):
    for got in moved(steps.random_perspective(0.7, p=1), 10):
        ends = got["keypoints"].round().int().tolist()
        want = {name: F.perspective(x, CORNERS, ends, fill=0) for name, x in SAMPLE.items()}
        assert_follows(got, want, "bilinear")


@pytest.mark.parametrize("name", RANDOM)
def test_distributions(moved, name):
    step, transform, args = RANDOM[name]
    ours = torch.stack([got["keypoints"] for got in moved(step(*args), 300)])
    theirs = drawn_by(transform(*args), SAMPLE["keypoints"], 600)

    def described(corners):
        sides = (corners - corners.roll(1, 1)).flatten(1)
        return torch.cat([corners.flatten(1), sides, corners.mean(1)], 1).round(decimals=2)

    assert_alike(described(ours), described(theirs))
