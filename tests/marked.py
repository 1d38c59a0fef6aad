"""Images with three marks, one in each channel, and the annotations that should stay on them."""

import json

import numpy as np
from PIL import Image

import cedar_engine as ce
from cedar_engine import image

HEIGHT, WIDTH = 96, 128


def draw(rng):
    """Returns an image and the corners of its marks. Mark n is full in channel n."""
    pixels, boxes = np.zeros((HEIGHT, WIDTH, 3), np.uint8), []
    for channel in range(3):
        width, height = rng.integers(20, 32, 2)
        x, y = rng.integers(0, WIDTH - width), rng.integers(0, HEIGHT - height)
        pixels[y : y + height, x : x + width, channel] = 255
        boxes.append([x, y, x + width, y + height])
    return pixels, np.array(boxes, np.float32)


def annotate(pixels, boxes):
    """Returns a sample with every kind of target. A mark's label is its channel, plus one."""
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) // 2
    return {
        "image": pixels,
        "boxes": boxes,
        "labels": np.arange(1, 4),
        "ids": np.arange(1, 4) + 2**40,
        "masks": np.ascontiguousarray(pixels.transpose(2, 0, 1) // 255),
        "keypoints": np.concatenate([centres, np.full((3, 1, 1), 2, np.float32)], axis=-1),
    }


def source(count, seed=0):
    """A pipeline of annotated samples, whose fields have their roles."""
    rng = np.random.default_rng(seed)
    return (
        ce.from_dataset([annotate(*draw(rng)) for _ in range(count)], seed=seed)
        .cast("float32", role="boxes", field="boxes")
        .cast("int64", role="box_values", field="labels")
        .cast("int64", role="box_values", field="ids")
        .cast("uint8", role="mask", field="masks")
        .cast("float32", role="keypoints", field="keypoints")
    )


def coco(folder, count=2, decoded=True):
    """The same from COCO's files, with no keypoints."""
    rng, images, notes = np.random.default_rng(0), [], []
    for n in range(count):
        pixels, boxes = draw(rng)
        Image.fromarray(pixels).save(folder / f"{n}.png")
        images.append({"id": n, "file_name": f"{n}.png", "width": WIDTH, "height": HEIGHT})
        for label, (x1, y1, x2, y2) in enumerate(boxes.tolist(), 1):
            note = {"id": 2**40 + label, "image_id": n, "category_id": label}
            outline = [[x1, y1, x2, y1, x2, y2, x1, y2]]
            notes.append(note | {"bbox": [x1, y1, x2 - x1, y2 - y1], "segmentation": outline})
    categories = [{"id": n, "name": name} for n, name in enumerate(["red", "green", "blue"], 1)]
    document = {"images": images, "annotations": notes, "categories": categories}
    (folder / "marks.json").write_text(json.dumps(document))
    pipeline = ce.coco(folder / "marks.json", masks=True)
    return pipeline.map(image.decode()) if decoded else pipeline


def extent(plane):
    y, x = np.nonzero(plane)
    return np.array([x.min(), y.min(), x.max() + 1, y.max() + 1]) if len(x) else None


def check(sample, tolerance=0.01):
    """Asserts that each target lies on its mark, and returns the number of marks in plain view."""
    pixels, labels = np.asarray(sample["image"]), np.asarray(sample["labels"])
    assert np.array_equal(sample["ids"], labels + 2**40)
    assert sample["masks"].shape == (len(labels), *pixels.shape[:2])
    assert len(sample["boxes"]) == len(labels)
    seen = 0
    for channel in range(3):
        mark = extent(pixels[..., channel] > 127)
        in_view = mark is not None and min(mark[2:] - mark[:2]) > 2 * tolerance
        for row in np.flatnonzero(labels == channel + 1):
            box = sample["boxes"][row]
            if not in_view:
                assert min(box[2:] - box[:2]) <= 3 * tolerance, "a box without its mark"
                continue
            seen += 1
            assert np.allclose(box, mark, atol=tolerance)
            assert np.allclose(extent(sample["masks"][row]), mark, atol=tolerance)
            for x, y, visible in sample["keypoints"][row] if "keypoints" in sample else ():
                near = (mark[:2] - tolerance <= (x, y)) & ((x, y) <= mark[2:] + tolerance)
                assert near.all() or not visible
    return seen


def read(pipeline, workers=1, **options):
    with pipeline.loader(workers=workers, **options) as loader:
        return list(loader)
