"""COCO files as labelling tools write them, against Pillow and pycocotools."""

import json

import numpy as np
import pytest
from photos import box_of, marked, png, samples, upright
from pycocotools import mask as coco_mask

import cedar_engine as ce
from cedar_engine import image

pytestmark = [
    pytest.mark.usefixtures("engine"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools"),
]


def runs(pixels):
    rle = coco_mask.encode(np.asfortranarray(pixels > 0, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


@pytest.fixture
def write(tmp_path):
    """write(annotations, ...) makes a file of one image, or of `images`, and returns its path."""

    def write(annotations=({},), categories=((1, "cat"),), images=({},), name="a", file=None):
        (tmp_path / f"{name}.png").write_bytes(file or png(marked()))
        entry = {"file_name": f"{name}.png", "height": 20, "width": 32}
        note = {"image_id": 1, "category_id": 1, "bbox": [3, 2, 7, 4]}

        def fill(plain, changes):
            merged = ({"id": i, **plain, **each} for i, each in enumerate(changes, 1))
            return [{k: v for k, v in each.items() if v is not ...} for each in merged]

        document = {
            "images": fill(entry, images),
            "annotations": fill(note, annotations),
            "categories": [{"id": i, "name": text} for i, text in categories],
        }
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
        return tmp_path / f"{name}.json"

    return write


@pytest.mark.parametrize("exif", [True, False])
@pytest.mark.parametrize(
    ("drawn_on", "orientations", "annotated"),
    [("upright", range(1, 9), None), ("stored", range(5, 9), None), ("stored", [2, 3], "stored")],
)
def test_targets_fit_a_turned_photo(drawn_on, orientations, annotated, exif, write, tmp_path):
    images, notes, want = [], [], []
    for number, orientation in enumerate(orientations, 1):
        file = png(marked(), orientation)
        (tmp_path / f"{number}.png").write_bytes(file)
        drawn = upright(file) if drawn_on == "upright" else marked()
        height, width = drawn.shape
        images.append({"file_name": f"{number}.png", "height": height, "width": width})
        box = coco_mask.toBbox(runs(drawn)).tolist()
        notes.append({"image_id": number, "bbox": box, "segmentation": runs(drawn)})
        want.append(upright(file) if exif else marked())
    source = ce.coco(write(notes, images=images), masks=True)
    got = samples(source.map(image.decode(exif=exif, annotated=annotated)))
    for sample, pixels in zip(got, want, strict=True):
        np.testing.assert_array_equal(sample["image"][..., 0], pixels)
        np.testing.assert_array_equal(sample["masks"], [pixels > 0])
        assert sample["boxes"].tolist() == [box_of(pixels)]


def test_annotated_overrules_a_size_that_a_tool_took_from_the_stored_pixels(write):
    file = png(marked(), 6)
    left, top, right, bottom = box_of(upright(file))
    note = {"bbox": [left, top, right - left, bottom - top], "segmentation": [[0, 0, 4, 0, 4, 4]]}
    path = write([note], file=file)
    decode = image.decode(annotated="upright")
    (sample,) = samples(ce.coco(path).map(decode))
    assert sample["boxes"].tolist() == [box_of(sample["image"])]
    with pytest.raises(ce.SampleError, match="contradicts the size"):
        samples(ce.coco(path, masks=True).map(decode))


def keep(sample):
    return sample


def test_the_stated_size_outlasts_a_python_step_and_a_rename(write):
    source = ce.coco(write(file=png(marked(), 8))).map(keep).rename({"photo": "image"})
    (sample,) = samples(source.map(image.decode(field="photo")))
    assert sample["photo"].shape == (32, 20, 3)
    assert sample["boxes"].tolist() == [box_of(sample["photo"])]


@pytest.mark.parametrize(
    ("note", "entry", "message"),
    [
        ({}, {"width": 64, "height": 40}, "64 x 40, but the file has 32 x 20"),
        ({}, {"width": 20, "height": 32}, "20 x 32, but the file has 32 x 20"),
        ({"category_id": ...}, {}, "annotation 1 has no category_id"),
        ({"category_id": None}, {}, "annotation 1 has no category_id"),
        ({"bbox": ...}, {}, "no bbox, and no segmentation"),
    ],
)
def test_a_fault_fails_only_its_sample(note, entry, message, write, run_pipeline):
    path = write([note, {"image_id": 2}], images=[entry, {}])
    with pytest.raises(ce.SampleError, match=message):
        samples(ce.coco(path))
    skip = {"skip": {"max_fraction": 1}}
    steps = [{"select": {"fields": ["image", "image_id", "boxes", "labels"]}}, {"batch": 1}]
    done = run_pipeline({"source": {"coco": {"path": path}}, "steps": steps, "on_error": skip})
    assert done.column("image_id").tolist() == [2]


def test_what_does_no_harm_is_read(write):
    unsized, empty = {"width": ..., "height": ...}, {"width": 64}
    path = write([{"category_id": ...}], images=[unsized, empty])
    got = samples(ce.coco(path).select(["image", "boxes"]))
    assert [sample["boxes"].tolist() for sample in got] == [[[3, 2, 10, 6]], []]


def test_a_missing_box_is_the_one_that_pycocotools_gives(write):
    rng = np.random.default_rng(0)
    outlines = [runs(rng.random((20, 32)) < share) for share in (0, 0.003, 0.01, 0.01, 0.5, 1)]
    outlines += [runs(marked()), runs(np.roll(marked(), -4, 0))]
    want = [coco_mask.toBbox(outline).tolist() for outline in outlines]
    polygons = [[3, 2, 10, 2, 10, 6, 3, 6], [20, 10, 25, 10, 25, 18, 20, 18]]
    want.append(coco_mask.toBbox(coco_mask.merge(coco_mask.frPyObjects(polygons, 20, 32))).tolist())
    absent = [..., None, []] * 3
    notes = [
        {"bbox": box, "segmentation": outline}
        for box, outline in zip(absent, [*outlines, polygons], strict=True)
    ]
    (sample,) = samples(ce.coco(write(notes)))
    assert sample["boxes"].tolist() == [[x, y, x + w, y + h] for x, y, w, h in want]


def test_annotations_of_unlisted_images_are_counted(write, run_pipeline):
    strays = [{"image_id": each} for each in (0, 2, "x", ...)]
    path = write([*strays, {}, {"image_id": 3}], images=[{}, {"id": 3}])
    steps = [{"batch": {"size": 1, "fields": {"ids": {"pad_value": 0}}}}]
    done = run_pipeline({"source": {"coco": {"path": path}}, "steps": steps})
    assert done.column("ids").tolist() == [[5], [6]]
    assert "count=4" in done.stderr
    with pytest.raises(ce.PipelineError, match="none of its 4 annotations"):
        samples(ce.coco(write(strays, name="b")))


def test_a_url_stands_for_a_file_name(write, tmp_path):
    def listed(*paths):
        return [{"file_name": ..., "coco_url": f"http://images.example/{p}"} for p in paths]

    (tmp_path / "val2017").mkdir()
    (tmp_path / "val2017/b c.png").write_bytes(png(marked()[::-1]))
    got = samples(ce.coco(write(images=listed("train2017/a.png?v=1", "val2017/b%20c.png"))))
    assert [(sample["key"], sample["image"]) for sample in got] == [
        ("a.png", png(marked())),
        ("b c.png", png(marked()[::-1])),
    ]
    with pytest.raises(ce.PipelineError, match="give each image a file_name"):
        samples(ce.coco(write(images=listed("x/a.png", "y/a.png"))))


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize(
    ("files", "ids_stay"),
    [
        ([{1: "cat", 2: "dog"}, {1: "dog", 2: "cat"}], False),
        ([{0: "cat", 1: "dog"}, {1: "cat", 7: "eel"}, {1: "fox"}], False),
        ([{"a": "cat", "b": "dog"}, {"a": "dog", 5: "cat"}], False),
        ([{1: "cat", 90: "dog"}, {90: "dog", 3: "eel"}], True),
        ([{0: "cats", 1: "cats", 2: "dog"}], True),
        ([{100_001: "cat", 7: "dog"}], True),
        ([{2**40: "cat", 7: "dog"}], False),
    ],
)
def test_classes_name_the_labels(files, ids_stay, mixed, write):
    paths = [
        write([{"category_id": each} for each in categories], categories.items(), name=str(i))
        for i, categories in enumerate(files)
    ]
    source = ce.mix([ce.coco(path) for path in paths]) if mixed else ce.coco(paths)
    with source.loader(format="numpy") as loader:
        got, classes = list(loader), list(loader.classes)
    assert len(got) == len(files)
    for sample in got:
        categories = files[int(sample["key"][-5])]
        assert [classes[label] for label in sample["labels"]] == list(categories.values())
        if ids_stay:
            assert sample["labels"].tolist() == list(categories)
    if len(files) > 1:
        assert all(classes.count(name) == 1 for name in classes if name != "N/A")
