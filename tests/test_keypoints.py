"""COCO's keypoints against pycocotools, and their left-right pairs."""

import json
import subprocess

import marked
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import cedar_engine as ce
from cedar_engine import image
from cedar_engine.plugin_sdk import Warp

pytestmark = pytest.mark.usefixtures("engine")

PARTS = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
NAMES = ["nose", *(f"{side}_{part}" for part in PARTS for side in ("left", "right"))]
# As in the coco-pose.yaml of Ultralytics, and in torchvision's detection reference.
FLIPPED = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
WIDTH, HEIGHT = 40, 30
FLIP = image.random_flip(p=1)


def write(folder, categories, notes):
    Image.new("RGB", (WIDTH, HEIGHT)).save(folder / "a.png")
    images = [{"id": n, "file_name": "a.png", "width": WIDTH, "height": HEIGHT} for n in (1, 2)]
    plain = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9], "iscrowd": 0}
    document = {
        "images": images,
        "annotations": [{"id": n, **plain, **note} for n, note in enumerate(notes, 1)],
        "categories": [
            {"id": n, "name": f"c{n}", "keypoints": k} for n, k in enumerate(categories, 1)
        ],
    }
    (folder / "a.json").write_text(json.dumps(document))
    return folder / "a.json"


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """Three people in one image and none in another, with the keypoints of pycocotools."""
    points = np.random.default_rng(0).integers(0, [WIDTH, HEIGHT, 3], (3, 17, 3))
    boxes = [[0, 0, 5, 5], [25, 10, 9, 9], [12, 8, 9, 9]]
    notes = [
        {"keypoints": p.ravel().tolist(), "bbox": b} for p, b in zip(points, boxes, strict=True)
    ]
    path = write(tmp_path_factory.mktemp("people"), [NAMES], notes)
    listed = [note["keypoints"] for note in COCO(path).imgToAnns[1]]
    return ce.coco(path, keypoints=True).map(image.decode()), np.reshape(listed, (3, 17, 3))


def first(pipeline, field="keypoints"):
    return marked.read(pipeline)[0][field]


def mirrored(points):
    return (points * [-1, 1, 1] + [WIDTH - 1, 0, 0])[:, FLIPPED]


def test_keypoints_are_those_of_pycocotools_and_go_with_their_boxes(people):
    source, want = people
    full, empty = marked.read(source)
    np.testing.assert_array_equal(full["keypoints"], want)
    assert (full["keypoints"].dtype, empty["keypoints"].shape) == (np.float32, (0, 17, 3))
    cropped = marked.read(source.map(image.center_crop((20, 30)), image.sanitize_boxes()))[0]
    assert cropped["ids"].tolist() == [2, 3]
    np.testing.assert_array_equal(cropped["keypoints"][..., :2], want[1:, :, :2] - 5)


def test_whatever_mirrors_the_image_exchanges_the_sides(people):
    source, points = people
    upside_down = image.random_flip(p=1, direction="vertical")
    turned = points * [-1, -1, 1] + [WIDTH - 1, HEIGHT - 1, 0]
    np.testing.assert_array_equal(first(source.map(FLIP)), mirrored(points))
    np.testing.assert_array_equal(first(source.map(upside_down)), mirrored(turned))
    np.testing.assert_array_equal(first(source.map(FLIP, upside_down)), turned)
    mirror = ce.warp(lambda size: Warp(size).scale(-1, 1).translate(-1, 0))
    np.testing.assert_array_equal(first(source.map(mirror)), mirrored(points))


def test_the_pairs_outlast_other_steps(people, engine):
    source, points = people
    want = mirrored(points)
    renamed = source.select(["image", "keypoints"]).rename({"joints": "keypoints"})
    hidden = renamed.map(lambda sample: dict(sample), ce.random_apply([FLIP], p=1))
    np.testing.assert_array_equal(first(hidden, "joints"), want)
    np.testing.assert_array_equal(first(source.batch(2).map(FLIP))[0], want)
    command = [engine, "worker", "--listen=127.0.0.1:0", "--json", "--exit-with-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        address = json.loads(worker.stdout.readline())["address"]
        with source.map(FLIP).loader(remote=[address], remote_only=True) as loader:
            np.testing.assert_array_equal([batch["keypoints"] for batch in loader][:1], [want])
            assert loader.stats()["remote_samples"] > 0


def test_cast_states_the_pairs_of_other_data(people):
    fewer = people[0].map(lambda points: points[:, :3], field="keypoints")
    with pytest.raises(ce.SampleError, match=r"has 3 keypoints, but .* are for 17.*flip_indices"):
        marked.read(fewer.map(FLIP))
    stated = fewer.cast("float32", role="keypoints", flip_indices=[0, 2, 1], field="keypoints")
    np.testing.assert_array_equal(first(stated.map(FLIP)), mirrored(people[1])[:, :3])
    with pytest.raises(ce.PipelineError, match="takes keypoint 0 to 1, but not back"):
        first(fewer.cast("float32", role="keypoints", flip_indices=[1, 2, 0], field="keypoints"))


def test_categories_are_joined_by_the_names_of_their_points(tmp_path):
    categories = [["L_Paw", "tail", "R_Paw"], ["rwing", "tail", "lwing"], None]
    notes = [{"category_id": n, "keypoints": [n, 1, 2, n, 2, 2, n, 3, 2]} for n in (1, 2)]
    notes += [{"category_id": 3}, {"iscrowd": 1, "keypoints": [0] * 9}]
    source = ce.coco(write(tmp_path, categories, notes), keypoints=True).map(image.decode())
    assert first(source)[..., 1].tolist() == [[1, 2, 3, 0, 0], [0, 2, 0, 1, 3], [0] * 5, [0] * 5]
    assert first(source.map(FLIP))[:2, :, 1].tolist() == [[3, 2, 1, 0, 0], [0, 2, 0, 3, 1]]


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([1, 2, 2], "has 1 keypoints, but its category has 2"),
        ([1, 2, 2, 3], "not a list of x, y and a visibility"),
        ([1, 2, 2, None, 4, 2], "not a list of x, y and a visibility"),
    ],
)
def test_faulty_keypoints_fail_their_sample(points, message, tmp_path):
    path = write(tmp_path, [["a", "b"]], [{"keypoints": points}])
    with pytest.raises(ce.SampleError, match=message):
        marked.read(ce.coco(path, keypoints=True))
    assert len(marked.read(ce.coco(path))) == 2


def test_a_file_without_keypoints(tmp_path):
    with pytest.raises(ce.PipelineError, match="person_keypoints"):
        marked.read(ce.coco(write(tmp_path, [None], [{}]), keypoints=True))


def test_a_mix_refuses_keypoints_in_another_order(tmp_path):
    paths = []
    for n, names in enumerate([["left", "right"], ["l", "r"], ["right", "left"]]):
        (tmp_path / str(n)).mkdir()
        paths.append(write(tmp_path / str(n), [names], [{"keypoints": [1, 1, 2, 5, 5, 2]}]))
    sources = [ce.coco(path, keypoints=True) for path in paths]
    assert len(marked.read(ce.mix(sources[:2]))) == 4
    with pytest.raises(ce.PipelineError, match='"right" is number 1 in source 0 and number 0 in'):
        marked.read(ce.mix(sources))
    joined = marked.read(ce.coco(paths[::2], keypoints=True))
    assert [sample["keypoints"][0, 0, 0] for sample in joined[::2]] == [1, 5]


@pytest.mark.parametrize("outline", [{}, {"segmentation": []}, {"segmentation": None}])
def test_an_object_with_no_outline_gets_no_empty_mask(tmp_path, outline):
    with pytest.raises(ce.EngineError, match="no segmentation to draw a mask from"):
        marked.read(ce.coco(write(tmp_path, [None], [outline]), masks=True))


def test_an_empty_epoch_is_reported(tmp_path, caplog):
    source = ce.coco(write(tmp_path, [None], [{}]))
    assert len(marked.read(source.filter(field="image_id", equals=1))) == 1
    assert "no batch" not in caplog.text
    assert marked.read(source.filter(field="image_id", equals=9)) == []
    assert "an epoch gave no batch" in caplog.text
