"""Checkpoints and plans from the first release, in which image.decode kept the stored pixels.

That release wrote the same files for `exif: false` as for a step that did not name it.
"""

import shutil
from pathlib import Path

import pytest

FROZEN = Path(__file__).parent / "testdata/v1/coco"


@pytest.fixture
def run(run_pipeline, tmp_path):
    shutil.copytree(FROZEN, tmp_path, dirs_exist_ok=True)

    def run(decode, *flags, status=0):
        steps = [{"image.decode": decode}, "image.random_flip", {"batch": {"size": 1}}]
        document = {"source": {"coco": {"path": "coco.json"}}, "steps": steps}
        return run_pipeline(document, *flags, status=status)

    return run


@pytest.mark.parametrize(
    ("then", "decode"),
    [
        ("unsaid", {}),
        ("unsaid", {"exif": False}),
        ("unsaid", {"exif": False, "annotated": "stored"}),
        ("true", {"exif": True}),
        ("true", {"annotated": "stored"}),
    ],
)
def test_they_still_fit(then, decode, run, tmp_path):
    checkpoint, plan = (tmp_path / f"{kind}-{then}.json" for kind in ("checkpoint", "plan"))
    rest = run(decode, "--checkpoint", checkpoint, "--plan", plan)
    assert rest.column("image_id").tolist() == [1, 2, 3]


def test_other_settings_are_still_told_apart(run, tmp_path):
    for name, decode in [("true", {"exif": False}), ("unsaid", {"mode": "gray"})]:
        done = run(decode, "--checkpoint", tmp_path / f"checkpoint-{name}.json", status=2)
        assert "image.decode has other parameters" in done.stderr
    run({"exif": False}, "--checkpoint", tmp_path / "new.json", "--max-batches", 1)
    assert "other parameters" in run({}, "--checkpoint", tmp_path / "new.json", status=2).stderr
