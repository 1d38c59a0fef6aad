"""A step that only claims to be deterministic is refused before a cache can freeze it."""

import os
import random

import numpy as np
import pytest

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")

STEPS = {
    "numpy's generator": lambda pixels: pixels + np.random.randint(256, dtype="u1"),
    "one in ten": lambda pixels: pixels[::-1] if random.random() < 0.1 else pixels,
    "the system's entropy": lambda pixels: pixels + os.urandom(1)[0],
}


@pytest.mark.parametrize("name", STEPS)
def test_a_random_step_is_refused_before_anything_is_cached(name, image_folder, tmp_path):
    decoded = ce.image_folder(image_folder).map(image.decode())
    pipeline = decoded.map(STEPS[name], field="image", deterministic=True, id="augment")
    with (
        pytest.raises(ce.PipelineError, match=r"(?s)augment.*declared deterministic.*class0/img"),
        pipeline.tuning(cache={"dir": str(tmp_path)}).loader() as loader,
    ):
        next(iter(loader))
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size > 99]


def test_a_random_filter_is_refused(image_folder):
    pipeline = ce.image_folder(image_folder).filter(
        lambda sample: random.random() < 0.5, deterministic=True
    )
    with pytest.raises(ce.PipelineError, match="deterministic"), pipeline.loader() as loader:
        list(loader)


def test_a_true_claim_passes_and_bad_samples_are_still_skipped(image_folder):
    def invert(sample):
        if sample["key"] == "class0/img1.jpg":
            raise ValueError("no good")
        return {**sample, "image": 255 - sample["image"]}

    decoded = ce.image_folder(image_folder).map(image.decode())
    with (
        decoded.map(invert, deterministic=True)
        .on_error("skip", max_fraction=0.1)
        .loader() as loader
    ):
        assert [len(list(loader)) for _ in range(3)] == [20] * 3
        assert loader.stats()["cache"]["hits"]
