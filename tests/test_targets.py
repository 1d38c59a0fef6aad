"""Masks, boxes and keypoints from tables follow their image, or are refused."""

import io
import json
import lzma
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from photos import box_of, marked, png, samples, upright

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")

FILE = png(marked())
BOXES = [box_of(marked())]
FLIP = image.random_flip(1)


@pytest.fixture
def table(tmp_path):
    def write(*rows):
        rows = [{"image": FILE, **row} for row in rows]
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
        return ce.parquet(tmp_path / "a.parquet")

    return write


def role(name, field, dtype="float32", **params):
    return ce.cast(dtype, role=name, field=field, **params)


def test_keypoints_move_as_in_torchvision(table):
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms.v2 import functional as f

    points = np.random.default_rng(0).uniform(0, 19, (2, 5, 2)).astype(np.float32)
    source = table({"kp": points.tolist()}).map(role("keypoints", "kp"), image.decode())
    steps = [
        (FLIP, f.horizontal_flip),
        (image.resize([45, 50]), lambda x: f.resize(x, [45, 50])),
        (image.pad([1, 2, 3, 4]), lambda x: f.pad(x, [1, 2, 3, 4])),
        (image.random_flip(1, direction="vertical"), f.vertical_flip),
        (image.center_crop([21, 60]), lambda x: f.center_crop(x, [21, 60])),
    ]
    want = tv_tensors.KeyPoints(torch.from_numpy(points), canvas_size=(20, 32))
    for step, oracle in steps:
        source, want = source.map(step), oracle(want)
        np.testing.assert_allclose(samples(source)[0]["kp"], want.numpy(), atol=1e-4)


def test_keypoints_stay_on_their_pixels_and_leave_with_their_boxes(table):
    pixels = np.zeros((20, 32), np.uint8)
    points = [[3, 2, 2], [28, 17, 1], [15, 9, 2]]
    for level, (x, y, _) in enumerate(points, 1):
        pixels[y, x] = level
    row = {
        "image": png(pixels),
        "boxes": [[x, y, x + 1, y + 1] for x, y, _ in points],
        "own": points,
        "all": [n for point in points for n in point],
    }
    moved = table(*[row] * 24).map(
        role("boxes", "boxes"),
        role("keypoints", "all", keypoint_format="xyv"),
        role("keypoints", "own"),
        image.decode(),
        image.random_zoom_out(side_range=[1, 1.5]),
        image.random_flip(),
        image.random_crop(16),
    )
    got = samples(moved)
    for sample in got:
        np.testing.assert_array_equal(sample["all"], sample["own"])
        for level, (x, y, visibility) in enumerate(sample["all"].astype(int), 1):
            assert np.argwhere(sample["image"][..., 0] == level).tolist() == [[y, x]][:visibility]
    assert {sample["all"][0, 2] for sample in got} == {0, 2}

    row = {"boxes": [[0, 0, 0, 0], BOXES[0]], "kp": [[1, 1, 2, 2], [3, 3, 4, 4]]}
    casts = role("boxes", "boxes"), role("keypoints", "kp", keypoint_format="xy")
    kept = table(row, {"boxes": [], "kp": []}).map(*casts, image.decode(), image.sanitize_boxes())
    (batch,) = samples(kept.batch(2).map(FLIP))
    assert [each.tolist() for each in batch["kp"]] == [[[[28, 3], [27, 4]]], []]


def test_a_flat_list_of_keypoints_needs_its_format(table):
    with pytest.raises(ce.SampleError, match="keypoint_format"):
        samples(table({"kp": [1, 2, 2, 3, 4, 2]}).map(role("keypoints", "kp")))


@pytest.mark.parametrize("sdk", ["rust", "assemblyscript"])
def test_a_plugin_of_the_first_release_runs_beside_keypoints(
    sdk, table, repo, tmp_path, run_pipeline
):
    """Its cutout takes any uint8 tensor, so it can be aimed at one that has been marked."""
    packed = repo / f"tests/compat/testdata/v1/{sdk}.wasm.xz"
    (tmp_path / "old.wasm").write_bytes(lzma.decompress(packed.read_bytes()))
    table({"kp": [[3, 2]], "extra": [[[9] * 3] * 2] * 2})
    steps = [
        {"cast": {"dtype": "float32", "role": "keypoints"}, "field": "kp"},
        {"cast": {"dtype": "uint8"}, "field": "extra", "id": "narrow"},
        "image.decode",
        {"image.random_flip": {"p": 1}},
        {"old.cutout": {"size": 9}, "field": "extra"},
        {"batch": {"size": 1, "fields": {"kp": {"pad_value": 0}}}},
    ]
    source = {"parquet": {"path": "a.parquet"}}
    done = run_pipeline({"plugins": {"old": "old.wasm"}, "source": source, "steps": steps})
    assert done.column("kp").tolist() == [[[28, 2]]]
    assert not done.column("extra").any()


@pytest.mark.parametrize(
    ("column", "field", "step"),
    [
        ({"bbox": BOXES[0]}, "bbox", image.random_flip(0.001)),
        ({"Boxes": BOXES}, "Boxes", image.resize(8)),
        ({"objects": {"bbox": BOXES, "id": [1]}}, "objects.bbox", image.center_crop(8)),
        ({"KEYPOINTS": [1, 2, 2]}, "KEYPOINTS", image.pad(2)),
        ({"segmentation": [[1, 2, 3, 4, 5, 6], [1, 2]]}, "segmentation", FLIP),
        ({"mask": FILE}, "mask", image.rand_augment()),
        ({"xmin": 3}, "xmin", ce.random_apply([FLIP], p=1)),
        ({"bbox": "[3, 2, 10, 6]"}, "bbox", ce.views([FLIP])),
    ],
)
def test_a_column_that_stays_behind_is_refused(column, field, step, table):
    source = table(column).map(image.decode())
    (before,) = samples(source)
    with pytest.raises(ce.SampleError, match=rf'(?s)"{field}" has no role.*`cast`.*role: none'):
        samples(source.map(step).batch(1))
    stay = ce.cast(role="none", field=field)
    for pipeline in (source.map(stay, step), source.map(step, stay)):
        assert repr(samples(pipeline)[0][field]) == repr(before[field])


def drop(sample):
    return {"image": sample["image"]}


def nest(sample):
    return {"image": sample["image"], "target": {"boxes": sample["bbox"] * 1.0}}


def keep(sample):
    return sample


def add_mask(sample):
    return {**sample, "mask": np.ones((14, 14), bool)}


def test_what_is_not_delivered_or_is_no_target_passes(table):
    flipped = table({"bbox": BOXES}).map(image.decode(), FLIP)
    for pipeline in (flipped.select("image"), flipped.map(drop), flipped.batch(1).map(drop)):
        assert samples(pipeline)[0].keys() == {"key", "image"}
    assert samples(flipped.map(drop, add_mask))[0]["mask"].shape == (14, 14)
    others = {"attention_mask": [1, 1, 0], "mask": 1, "num_boxes": 2, "landmark": "Big Ben"}
    assert len(samples(table(others).map(image.decode(), FLIP).batch(1))) == 1


def test_no_later_step_hides_what_stayed_behind(table):
    source = table({"bbox": BOXES})
    flipped = source.map(image.decode(), FLIP)
    for pipeline in (
        flipped.map(keep),
        flipped.map(nest),
        flipped.rename({"y": "bbox"}),
        flipped.map(role("boxes", "bbox")),
        source.rename({"y": "bbox"}).map(image.decode(), FLIP),
        source.map(image.decode()).batch(1).map(FLIP),
        source.map(keep, role("boxes", "bbox"), keep, image.decode(), image.rand_augment()),
    ):
        with pytest.raises(ce.SampleError, match="`cast`"):
            samples(pipeline)


def test_a_mask_that_is_decoded_too_late_is_refused_unless_it_is_moved_too(table):
    decode = image.decode(mode="mask", field="mask", id="mask")
    late = table({"mask": FILE}).map(image.decode(), image.resize([10, 16]), decode)
    with pytest.raises(ce.SampleError, match="decode it before"):
        samples(late)
    (sample,) = samples(late.map(image.resize([10, 16], field="mask", id="also")))
    assert sample["mask"].shape == (10, 16)


def test_open_schemas(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name, data in {"0.png": FILE, "0.json": json.dumps({"bbox": BOXES}).encode()}.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    shard = ce.webdataset(tmp_path / "a.tar").rename({"image": "png"})
    rows = ce.from_dataset([{"image": FILE, "bbox": np.array(BOXES)}])
    for source in (shard.parse_json(), rows):
        with pytest.raises(ce.SampleError, match="`cast`"):
            samples(source.map(image.decode(), FLIP))
        (sample,) = samples(source.map(role("boxes", "bbox"), image.decode(), FLIP))
        assert sample["bbox"].tolist() == [box_of(sample["image"])]
    with pytest.raises(ce.SampleError, match="`cast`"):
        samples(shard.map(image.decode(), FLIP).parse_json())


def turned(orientation, drawn_on, pixels=None):
    pixels = marked() if pixels is None else pixels
    file = png(pixels, orientation)
    drawn = upright(file) if drawn_on == "upright" else pixels
    y, x = np.argwhere(drawn)[0].tolist()
    return {"image": file, "bbox": [box_of(drawn)], "kp": [[x, y]], "mask": png(drawn)}


def assert_fit(got):
    for sample in got:
        pixels = sample["image"][..., 0]
        assert sample["bbox"].tolist() == [box_of(pixels)]
        np.testing.assert_array_equal(sample["mask"], pixels)
        left, top, right, bottom = box_of(pixels)
        assert sample["kp"][0, 0] in (left, right - 1) and sample["kp"][0, 1] in (top, bottom - 1)


@pytest.mark.parametrize("exif", [True, False])
@pytest.mark.parametrize("roles_first", [True, False])
def test_targets_of_a_turned_photo(roles_first, exif, table):
    def pipeline(rows, annotated=None):
        decode = [image.decode(exif=exif, annotated=annotated)]
        mask = image.decode(mode="mask", field="mask", id="mask")
        roles = [role("boxes", "bbox"), role("keypoints", "kp"), mask]
        return table(*rows).map(*(roles + decode if roles_first else decode + roles))

    both = ("upright", "stored")
    for drawn_on in both:
        assert_fit(samples(pipeline([turned(n, drawn_on) for n in range(1, 9)], drawn_on)))
    assert_fit(samples(pipeline([turned(n, way) for n in (1, 5, 6, 7, 8) for way in both])))
    for row in (turned(3, "upright"), turned(6, "upright", marked(20, 20))):
        with pytest.raises(ce.SampleError, match="`annotated: upright` or `annotated: stored`"):
            samples(pipeline([row]))


def test_a_mask_with_an_orientation_of_its_own_is_turned_once(table):
    rows = [{**turned(n, "stored"), "mask": png(marked(), n)} for n in range(1, 9)]
    roles = role("boxes", "bbox"), role("keypoints", "kp")
    mask = image.decode(mode="mask", field="mask", id="mask")
    for exif in (True, False):
        photo = image.decode(annotated="stored", exif=exif)
        assert_fit(samples(table(*rows).map(*roles, mask, photo)))
        assert_fit(samples(table(*rows).map(*roles, photo, mask)))


def test_a_turned_photo_beside_a_column_with_no_role(table):
    source = table({"bbox": BOXES}, {"image": png(marked(), 3), "bbox": BOXES})
    with pytest.raises(ce.SampleError, match=r"(?s)a\.parquet:1.*annotated"):
        samples(source.map(image.decode()).batch(2))
    assert len(samples(source.map(image.decode(annotated="upright")))) == 2
    assert len(samples(source.map(image.decode()).select("image"))) == 2
    empty = table({"bbox": BOXES}, {"image": png(marked(), 3), "bbox": []})
    assert len(samples(empty.map(role("boxes", "bbox"), image.decode()))) == 2
