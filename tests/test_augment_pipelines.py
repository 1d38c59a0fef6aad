"""Composite and batch operators in whole pipelines, and the examples that use them."""

import numpy as np
import pytest
import torch
from torchvision.transforms import v2

import cedar_engine as ce
from cedar_engine import image

SMALL = ["image.decode", {"image.resize": {"size": [20, 24]}}, "image.to_float"]


def document(folder, *steps):
    return {"source": {"image_folder": {"path": folder}}, "steps": steps}


@pytest.mark.parametrize("layout", [[], ["image.channels_first"]], ids=["interleaved", "planar"])
@pytest.mark.parametrize("names", [["mixup"], ["cutmix"], ["mixup", "cutmix"]], ids="+".join)
def test_mixing_matches_torchvision(run_pipeline, image_folder, names, layout):
    steps = ["shuffle", *SMALL, *layout, {"batch": {"size": 8}}]
    mixes = [{f"image.{name}": {"num_classes": 3}} for name in names]
    plain = run_pipeline(document(image_folder, *steps), "--epochs", 3)
    mixed = run_pipeline(document(image_folder, *steps, *mixes), "--epochs", 3)
    if len(names) == 2:
        # The second step takes the soft labels of the first, and a mix keeps each class's total.
        totals = np.bincount(plain.column("label"))
        np.testing.assert_allclose(mixed.column("label").sum(0), totals, atol=1e-4)
        return
    shares = set()
    for before, after in zip(plain.batches, mixed.batches, strict=True):
        images, got = (torch.from_numpy(batch["image"]) for batch in (before, after))
        if not layout:
            images, got = images.permute(0, 3, 1, 2), got.permute(0, 3, 1, 2)
        labels, other = torch.from_numpy(before["label"]), images.roll(1, 0)
        params = {"labels": labels, "batch_size": len(labels)}
        if names == ["mixup"]:
            oracle = v2.MixUp(num_classes=3)
            share = float(((got - other) * (images - other)).sum() / ((images - other) ** 2).sum())
            params["lam"] = share
        else:
            oracle = v2.CutMix(num_classes=3)
            ys, xs = np.nonzero((got != images).any(1).any(0).numpy())
            box = (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1) if len(xs) else (0, 0, 0, 0)
            share = 1 - (box[2] - box[0]) * (box[3] - box[1]) / (20 * 24)
            params |= {"box": box, "lam_adjusted": share}
        np.testing.assert_allclose(got, oracle.transform(images, params), atol=1e-5)
        np.testing.assert_allclose(after["label"], oracle.transform(labels, params), atol=1e-5)
        shares.add(share)
    assert len(shares) > 6


def test_a_batch_gets_mixup_or_cutmix(run_pipeline, image_folder):
    mixes = [{f"image.{name}": {"num_classes": 3}} for name in ("mixup", "cutmix")]
    steps = [*SMALL, {"batch": {"size": 7}}]
    plain = run_pipeline(document(image_folder, *steps), "--epochs", 8)
    choice = {"random_choice": {"steps": mixes}}
    mixed = run_pipeline(document(image_folder, *steps, choice), "--epochs", 8)
    pasted = [
        ((b["image"] == a["image"]) | (b["image"] == np.roll(a["image"], 1, 0))).all()
        for a, b in zip(plain.batches, mixed.batches, strict=True)
    ]
    assert 4 <= sum(pasted) <= 20
    assert mixed.column("label").shape == (8 * 21, 3)


def test_views_hold_plugins_and_python_functions(engine, cutout, image_folder):
    def stamp(sample):
        sample["image"][0, 0] = np.random.randint(1, 256, 3)
        return sample

    steps = [ce.plugin(cutout).cutout(size=8), ce.random_apply([stamp], p=1)]
    views = ce.views(steps, names=["a", "b"], keep=True)
    pipeline = ce.image_folder(image_folder).map(image.decode(), image.resize([20, 24]), views)
    with pipeline.batch(21).loader(format="numpy") as loader:
        (batch,) = loader
    original, a, b = batch["image"], batch["image_a"], batch["image_b"]
    assert (a[:, 0, 0] != b[:, 0, 0]).any(1).all()
    cut_a, cut_b = ((view != original).any(3) for view in (a, b))
    assert all(1 < pixels <= 8 * 8 + 1 for pixels in np.concatenate([cut_a, cut_b]).sum((1, 2)))
    assert (cut_a != cut_b).any((1, 2)).sum() > 15


def test_mixup_belongs_after_batch(run_pipeline, image_folder):
    steps = [*SMALL, {"image.mixup": {"num_classes": 3}}, {"batch": {"size": 7}}]
    assert "after batch" in run_pipeline(document(image_folder, *steps), status=2).stderr


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("simclr", {"image": (21, 1, 244, 244)}),
        ("two-views", {"image_0": (21, 3, 224, 224), "image_1": (21, 3, 224, 224)}),
    ],
)
def test_examples_give_the_same_bytes_under_any_plan(
    run_pipeline, repo, image_folder, name, shapes
):
    text = (repo / f"examples/{name}.yaml").read_text()
    text = text.replace("../build/demo/images", str(image_folder))
    fast = run_pipeline(text, "--epochs", 2, "--workers", 3)
    plain = run_pipeline(text, "--epochs", 2, "--workers", 1, "--optimize", "reorder")
    assert fast.digest == plain.digest
    images = {field: array for field, array in fast.batches[0].items() if "image" in field}
    assert {field: array.shape for field, array in images.items()} == shapes
    assert len({one.tobytes() for field in images for one in fast.column(field)}) == (
        2 * 21 * len(shapes)
    )
