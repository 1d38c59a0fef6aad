"""Runs an augmentation many times on one image, and compares the results with a library's."""

import itertools
import os
import random
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision.transforms.v2 import functional as F

FORMATS = {
    "u8x3": [],
    "u8x1": ["image.grayscale"],
    "f32x3": ["image.to_float"],
    "f32x1": ["image.to_float", "image.grayscale"],
}
every_format = pytest.mark.parametrize("form", FORMATS)


def runner(run_pipeline, photos, tmp_path):
    """Makes the fixture `augment`."""
    folders = itertools.count()

    def run(step, form, count=1, size=(46, 38)):
        folder = tmp_path / f"images{next(folders)}" / "class"
        folder.mkdir(parents=True)
        photo = Image.open(min(photos.glob("*/*.[jJ][pP]*[gG]"))).convert("RGB")
        pixels = np.array(photo.resize(size))
        # Random pixels bring every hue, and sharp edges.
        rng = np.random.default_rng(0)
        pixels[::3, ::2] = rng.integers(10, 240, pixels[::3, ::2].shape)
        Image.fromarray(pixels).save(folder / "0.png")
        for i in range(1, count):
            os.link(folder / "0.png", folder / f"{i}.png")
        views = {"views": {"names": "out", "keep": True, "steps": [step]}}
        steps = ["image.decode", *FORMATS[form], views, {"batch": {"size": count}}]
        done = run_pipeline({"source": {"image_folder": {"path": folder.parent}}, "steps": steps})
        before, after = (torch.from_numpy(done.column(name)) for name in ("image", "image_out"))
        return before[0].permute(2, 0, 1).contiguous(), after.permute(0, 3, 1, 2)

    return run


def errors(got, want):
    return (got.double() - want.double()).abs()


def assert_close(got, want, levels=1, floats=1e-5):
    assert got.dtype == want.dtype and got.shape[-3:] == want.shape[-3:]
    assert errors(got, want).max() <= (levels if got.dtype == torch.uint8 else floats)
    assert errors(got, want).mean() < 0.02  # Pixels differ rarely: the rounding is the same.


def explain(results, candidates, **tolerance):
    """Checks that each result is one of the candidates, and returns their indexes."""
    picks = torch.cdist(results.flatten(1).double(), candidates.flatten(1).double()).argmin(1)
    assert_close(results, candidates[picks], **tolerance)
    return picks.numpy()


def assert_odds(picks, odds):
    counts = np.bincount(picks, minlength=len(odds))
    assert stats.chisquare(counts, np.array(odds) / np.sum(odds) * len(picks)).pvalue > 1e-4


def drawn_by(transform, image, count, pillow=False):
    """What a library's transform makes of the image, as a tensor or as a Pillow image."""
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    if not pillow:
        return torch.stack([transform(image.clone()) for _ in range(count)])
    picture = F.to_pil_image(image)
    arrays = np.stack([np.atleast_3d(transform(picture)) for _ in range(count)])
    return torch.from_numpy(arrays).permute(0, 3, 1, 2)


def assert_alike(ours, theirs):
    """Compares two samples of rows of measures, column by column."""
    for a, b in zip(np.asarray(ours).T, np.asarray(theirs).T, strict=True):
        assert stats.ks_2samp(a.round(3), b.round(3), method="asymp").pvalue > 1e-4


def measures(results, image):
    """Between them these respond to every operation, and to its direction."""
    x, change = results.double(), errors(results, image)
    columns = [x.mean((1, 2, 3)), x.std((1, 2, 3)), x.std(1).mean((1, 2)), change.mean((1, 2, 3))]
    columns += [x.diff().abs().mean((1, 2, 3)), change[..., :3].mean((1, 2, 3))]
    return torch.stack([*columns, change[..., :3, :].mean((1, 2, 3))], 1)


def assert_same_outcomes(ours, theirs):
    """For a transform with few outcomes: both give the very same images, equally often."""
    a, b = (Counter(x.tobytes() for x in side.contiguous().numpy()) for side in (ours, theirs))
    # An outcome that only one side drew is rare, and about as many are as were drawn just once.
    once = sum(n == 1 for n in b.values()) / len(theirs)
    assert sum(n for key, n in a.items() if key not in b) / len(ours) <= 2 * once + 0.005
    table = [[a[key], b[key]] for key in a.keys() | b.keys() if a[key] + b[key] >= 10]
    assert stats.chi2_contingency(table).pvalue > 1e-4
