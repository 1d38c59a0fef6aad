"""What a user's step parts from its image is refused, and what it keeps with the image is not."""

import io

import marked
import numpy as np
import pytest
from PIL import Image

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")

BOXES = ["image", "boxes", "labels"]
HALVE = ce.step(lambda pixels: pixels[::2, ::2], field="image", deterministic=True)
HALVE_MASKS = ce.step(lambda masks: masks[..., ::2, ::2], field="masks")
HALVE_BOXES = ce.step(lambda boxes: boxes / 2, field="boxes")
PAD = ce.step(
    lambda pixels: np.pad(pixels, [(0, 4), (0, 4), (0, 0)]), field="image", deterministic=True
)


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    return marked.coco(tmp_path_factory.mktemp("coco"))


def read(pipeline, **options):
    """Runs the steps in this process, which spares each case the start of a Python."""
    return marked.read(pipeline, workers=0, **options)


def refused(pipeline, pattern, **options):
    with pytest.raises(ce.SampleError, match=pattern):
        read(pipeline, **options)


@pytest.mark.parametrize(
    "steps",
    [
        [HALVE],
        [PAD],
        [HALVE, image.random_flip(p=1), ce.rename({"corners": "boxes"})],
        [lambda s: {"image": s["image"][::2, ::2], "target": {"boxes": s["boxes"].tolist()}}],
        [lambda s: s | {"image": s["image"][:, ::-1], "boxes": 1 + s["boxes"]}, HALVE],
        [ce.random_apply([HALVE], p=1)],
    ],
    ids=["resize", "pad", "built-ins after", "copied", "fused", "composite"],
)
def test_boxes_that_no_step_touched(coco, steps):
    refused(coco.select(BOXES).map(*steps), "keeps_boxes=True")


def test_other_places_where_the_size_changes(coco, tmp_path):
    boxes = coco.select(BOXES)
    refused(boxes.batch(2).map(lambda pixels: pixels[:, ::2], field="image"), "keeps_boxes")
    refused(boxes.flat_map(lambda pixels: np.split(pixels, 2), field="image"), "keeps_boxes")
    encoded = marked.coco(tmp_path, decoded=False).select(BOXES)
    resized = encoded.map(lambda file: Image.open(io.BytesIO(file)).reduce(2), field="image")
    refused(resized, "keeps_boxes")
    refused(marked.source(1).select(["image", "keypoints"]).map(HALVE), '"keypoints"')


@pytest.mark.parametrize("optimize", ["all", "none"])
def test_boxes_that_a_fused_step_made(optimize):
    def annotate(_):
        return {"image": np.zeros((8, 8, 3), np.uint8), "bbox": [[1, 2, 3, 4]]}

    refused(ce.from_dataset([0]).map(annotate, HALVE), '"bbox".*cast', optimize=optimize)


@pytest.mark.parametrize(
    "steps",
    [
        [HALVE, HALVE_BOXES, HALVE_MASKS],
        [HALVE_BOXES, HALVE_MASKS, HALVE],
        [HALVE, image.resize((48, 64), field="masks"), HALVE_BOXES],
    ],
    ids=["image first", "image last", "built-in for the mask"],
)
def test_targets_that_another_step_moves(coco, steps):
    for sample in read(coco.map(*steps).map(image.random_flip(p=1))):
        assert marked.check(sample, tolerance=1) == 3


def test_targets_that_a_step_moves_after_batch(coco):
    def catch_up(batch):
        masks = [masks[..., ::2, ::2] for masks in batch["masks"]]
        return batch | {"masks": masks, "boxes": [boxes / 2 for boxes in batch["boxes"]]}

    (batch,) = read(coco.map(HALVE).batch(2).map(catch_up))
    assert marked.check({name: rows[1] for name, rows in batch.items()}, tolerance=1) == 3


def test_targets_that_are_not_delivered(coco):
    (batch,) = read(coco.map(HALVE).select(["image", "labels"]).batch(2))
    assert batch["image"].shape == (2, 48, 64, 3)


def test_a_crop_that_happens_to_start_at_the_corner(coco):
    def crop(sample, x=0, y=0):
        boxes = sample["boxes"] - np.float32([x, y, x, y])
        return sample | {"image": sample["image"][y : y + 90, x : x + 90], "boxes": boxes}

    samples = read(coco.select(BOXES).map(crop))
    assert [sorted(sample) for sample in samples] == [["boxes", "image", "key", "labels"]] * 2


def test_keeps_boxes_changes_no_checkpoint_and_no_cache_outlasts_it(coco, tmp_path):
    boxes = coco.select(BOXES).tuning(cache={"dir": tmp_path, "disk": "64MiB"})
    with boxes.map(PAD).loader(workers=1) as loader:
        state = loader.state_dict()
        with pytest.raises(ce.SampleError, match="keeps_boxes"):
            list(loader)
    with boxes.map(PAD, keeps_boxes=True).loader(workers=1) as loader:
        loader.load_state_dict(state)
        assert [sample["image"].shape for sample in loader] == [(100, 132, 3)] * 2


def test_keeps_boxes_is_a_key_of_documents(tmp_path):
    text = ce.image_folder("data").map(np.flipud, field="image", keeps_boxes=True).to_yaml()
    assert "keeps_boxes: true" in text
    (tmp_path / "a.yaml").write_text(text)
    assert "keeps_boxes: true" in ce.load(tmp_path / "a.yaml").batch(2).to_yaml()


def test_a_mask_of_another_size(coco):
    masks = coco.select(["image", "masks"])
    refused(masks.map(HALVE).batch(2), r'"masks" is u8\[3,96,128\].* 48 high and 64 wide')
    refused(masks.map(HALVE_MASKS), "role: none")
    refused(masks.map(PAD, keeps_boxes=True), '"masks"')
    (sample, _) = read(masks.cast(role="none", field="masks").map(HALVE_MASKS))
    assert sample["masks"].shape == (3, 48, 64)


def test_a_mask_with_no_role():
    item = {"image": np.zeros((8, 8, 3), np.uint8), "masks": np.zeros((2, 8, 8), np.uint8)}
    refused(ce.from_dataset([item]).map(PAD, keeps_boxes=True), '"masks".*12 high')
    (sample,) = read(ce.from_dataset([item]).map(HALVE, HALVE_MASKS))
    assert sample["masks"].shape == (2, 4, 4)


def test_rows_that_are_out_of_step(coco):
    def drop(*names):
        return lambda sample: sample | {name: sample[name][1:] for name in names}

    fields = coco.select([*BOXES, "masks", "ids"])
    refused(fields.map(drop("boxes", "masks", "ids")), r'"labels".*\[2\] boxes')
    refused(fields.map(drop("boxes", "labels", "ids")).batch(2), '"masks".*one row for each box')
    for sample in read(fields.map(drop("boxes", "ids"), drop("labels", "masks"))):
        assert marked.check(sample) == 2


def test_roles_follow_fields_to_new_names_and_forms(coco):
    def rearrange(sample):
        target = {"boxes": sample["boxes"].tolist(), "masks": list(sample["masks"])}
        return {"image": sample["image"], "classes": sample["labels"], "target": target}

    def restore(sample):
        labels = sample["classes"]
        return sample["target"] | {
            "image": sample["image"],
            "labels": labels,
            "ids": labels + 2**40,
        }

    steps = [image.random_crop(64), image.sanitize_boxes(min_size=8), image.random_flip(p=1)]
    samples = read(coco.repeat(8).map(rearrange, *steps, restore))
    assert 0 < sum(map(marked.check, samples)) < 3 * len(samples)
