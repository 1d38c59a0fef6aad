"""The transforms of torchvision and albumentations move targets, or they are refused.

Most cases run an adapter in this process, since each worker pays for importing torch.
"""

import io
import json
import os
import random
import subprocess
import sys

import marked
import numpy as np
import pytest
import torch
from PIL import Image
from servers import serve
from torchvision import transforms, tv_tensors
from torchvision.transforms import v2

import cedar_engine as ce
from cedar_engine import image
from cedar_engine.callables.adapted import adapter_of
from cedar_engine.callables.hosted import Hosted
from cedar_engine.plugin_sdk import frame, targets
from cedar_engine.plugin_sdk.values import Converter, UnusableValue

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # It asks the network when it is imported.
import albumentations as A

pytestmark = pytest.mark.usefixtures("engine")

ROLES = {"image": "image", "boxes": "boxes", "masks": "mask", "keypoints": "keypoints"}
ROLES |= {"labels": "box_values", "ids": "box_values"}
FLIP = v2.RandomHorizontalFlip(p=1)


def sample(seed=0):
    return marked.annotate(*marked.draw(np.random.default_rng(seed)))


def apply(transform, fields=None):
    """Returns the fields after the step, and the names of those that it reports to have moved."""
    fields = fields or sample()
    adapter = adapter_of(getattr(getattr(transform, "call", None), "function", transform), False)
    roles = {name: frame.ROLES.index(role) for name, role in ROLES.items() if name in fields}
    annotated = targets.Annotated(dict(fields), roles, adapter.field, False)
    adapter.load()(annotated)
    return annotated.fields, annotated.fields.pop(targets.MOVED, "").split()


def test_bare_transforms_on_coco(tmp_path):
    coco_format = A.BboxParams("coco", label_fields=["labels"])
    steps = [
        FLIP,
        transforms.ColorJitter(),
        A.Compose([A.VerticalFlip(p=1)], bbox_params=coco_format),
        ce.from_torchvision(v2.Pad((0, 0, 4, 4))),
    ]
    source = marked.coco(tmp_path, decoded=False)
    originals = marked.read(source.map(image.decode()))
    for old, new in zip(originals, marked.read(source.map(*steps)), strict=True):
        assert np.array_equal(new["image"][:-4, :-4], old["image"][::-1, ::-1])
        assert marked.check(new) == 3
        assert np.array_equal(new["area"], old["area"])


def test_what_a_transform_leaves_behind_is_refused_if_it_is_delivered(tmp_path):
    flipped = marked.coco(tmp_path).map(transforms.RandomHorizontalFlip(p=0.01))
    with pytest.raises(ce.SampleError, match=r'"boxes".*transforms\.v2'):
        marked.read(flipped)
    assert len(marked.read(flipped.select(["image", "labels"]))) == 2


@pytest.mark.slow
def test_a_transform_that_runs_in_a_servers_client(engine, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    pipeline = marked.coco(tmp_path / "data").map(FLIP, v2.Pad((0, 0, 3, 3)))
    with serve(engine, tmp_path, {"tenants": {"vision": {"roots": [tmp_path / "data"]}}}) as server:
        for name, value in server.env("vision").items():
            monkeypatch.setenv(name, str(value))
        samples = marked.read(pipeline, server=server.address)
    assert [marked.check(sample) for sample in samples] == [3, 3]


def test_boxes_with_no_role_are_refused():
    plain = ce.from_dataset([{"image": sample()["image"], "bbox": [[1, 2, 3, 4]]}])
    with pytest.raises(ce.SampleError, match=r'"bbox".*cast'):
        marked.read(plain.map(FLIP))


def test_the_tv_tensors_of_a_dataset():
    class Detection:
        def __len__(self):
            return 12

        def __getitem__(self, index):
            fields = items[index]
            size, form = fields["image"].shape[:2], ("XYXY", "XYWH", "CXCYWH")[index % 3]
            boxes = tv_tensors.BoundingBoxes(fields["boxes"], format="XYXY", canvas_size=size)
            return tv_tensors.Image(fields["image"].transpose(2, 0, 1)), {
                "boxes": v2.ConvertBoundingBoxFormat(form)(boxes),
                "masks": tv_tensors.Mask(fields["masks"]),
                "labels": fields["labels"].tolist(),
                "ids": torch.from_numpy(fields["ids"]),
                "tips": tv_tensors.KeyPoints(fields["boxes"][:, None, :2], canvas_size=size),
                "mean": torch.ones(3),
            }

    items = [sample(seed) for seed in range(12)]
    steps = [image.random_crop(72), image.sanitize_boxes(min_size=8), image.pad(2)]
    seen = 0
    for got in marked.read(ce.from_dataset(Detection()).map(*steps)):
        target = got["label"]
        seen += marked.check(target | {"image": got["image"].transpose(1, 2, 0)})
        assert np.allclose(target["tips"][:, 0].clip(2), target["boxes"][:, :2])
        assert len(target["mean"]) == 3
    assert 0 < seen < 36


def test_a_map_of_classes_has_no_plane_for_each_box():
    mask = tv_tensors.Mask(Image.new("P", (5, 6)))
    fields, roles = Converter(False, False).convert({"label": mask, "masks": mask}, {}, {})
    assert (fields["label"].shape, fields["masks"].shape) == ((6, 5), (1, 6, 5))
    assert roles == {"label": targets.MASK, "masks": targets.MASK}


class PairFlip(torch.nn.Module):
    def forward(self, picture, target):
        return FLIP(picture, target)


@pytest.mark.parametrize(
    "transform",
    [
        v2.RandomResizedCrop(96, scale=(0.5, 1)),
        v2.Compose([transforms.Lambda(lambda picture: picture), FLIP, v2.RandomErasing(p=0)]),
        transforms.Compose([transforms.ToPILImage(), FLIP]),
        transforms.RandomApply(torch.nn.ModuleList([FLIP]), p=1),
        torch.nn.Sequential(FLIP, v2.RandomZoomOut(p=1)),
        v2.Compose([v2.RandomIoUCrop(), v2.SanitizeBoundingBoxes(labels_getter=None)]),
        v2.Compose([v2.CenterCrop(60), v2.SanitizeKeyPoints()]),
        v2.Compose(
            [v2.ConvertBoundingBoxFormat("XYWH"), FLIP, v2.ConvertBoundingBoxFormat("XYXY")]
        ),
        ce.from_torchvision(PairFlip()),
        A.HorizontalFlip(p=1),
        A.Compose([A.Resize(120, 100)], keypoint_params=A.KeypointParams("yx", ["names"])),
        *(
            A.Compose([A.CenterCrop(60, 80)], A.BboxParams(form, ["classes"], min_visibility=0.5))
            for form in ("coco", "pascal_voc", "yolo", "albumentations")
        ),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_every_target_moves(transform):
    torch.manual_seed(0)
    seen = 0
    for seed in range(6):
        fields, moved = apply(transform, sample(seed))
        seen += marked.check(fields, tolerance=1.5)
        assert moved == ["image", *moved[1:]]
        assert {"boxes", "masks", "keypoints"} <= set(moved)
    assert seen >= 6


@pytest.mark.parametrize(
    "transform",
    [v2.Compose([v2.Resize(50), v2.SanitizeBoundingBoxes()]), A.Compose([A.Resize(50, 66)])],
)
def test_a_sample_with_no_objects(transform):
    empty = {name: value if name == "image" else value[:0] for name, value in sample().items()}
    fields, _ = apply(transform, empty)
    assert (fields["masks"].shape, fields["boxes"].shape) == ((0, 50, 66), (0, 4))
    assert fields["keypoints"].shape == (0, 1, 3)


@pytest.mark.parametrize("dtype", [bool, np.uint16, np.int64])
@pytest.mark.parametrize("transform", [v2.Resize((48, 64)), A.Resize(48, 64)])
def test_a_mask_keeps_its_type(transform, dtype):
    fields = sample()
    got, _ = apply(transform, fields | {"masks": fields["masks"].astype(dtype)})
    assert got["masks"].dtype == dtype
    assert marked.check(got, tolerance=1) == 3


def test_the_draws_and_the_values_are_torchvisions():
    transform = v2.Compose([v2.RandomOrder([v2.ColorJitter(0.3), v2.RandomRotation(30)]), FLIP])
    fields = sample()
    boxes = tv_tensors.BoundingBoxes(fields["boxes"], format="XYXY", canvas_size=(96, 128))
    torch.manual_seed(3)
    want = transform(Image.fromarray(fields["image"]), boxes, tv_tensors.Mask(fields["masks"]))
    torch.manual_seed(3)
    got, _ = apply(transform, fields)
    for name, value in zip(("image", "boxes", "masks"), want, strict=True):
        assert np.array_equal(got[name], value)


def test_boxes_stay_in_a_format_that_the_transform_chose():
    fields, _ = apply(v2.ConvertBoundingBoxFormat("XYWH"))
    corners = sample()["boxes"]
    assert np.array_equal(fields["boxes"][:, 2:], corners[:, 2:] - corners[:, :2])


@pytest.mark.parametrize(
    "transform",
    [
        transforms.Compose([transforms.RandomApply([transforms.RandomRotation(9)]), FLIP]),
        v2.RandAugment(),
        v2.Compose([transforms.Resize(50), FLIP]),
        ce.from_torchvision(transforms.functional.hflip),
        ce.from_torchvision(lambda picture: picture.transpose(Image.FLIP_LEFT_RIGHT)),
    ],
)
def test_a_transform_that_cannot_move_targets_says_so(transform):
    assert apply(transform)[1] == ["image"]


def test_an_encoded_photo_is_turned_upright():
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x112] = 6
    Image.new("RGB", (8, 6)).save(file, "JPEG", exif=exif)
    assert apply(FLIP, {"image": file.getvalue()})[0]["image"].size == (6, 8)
    with pytest.raises(UnusableValue, match=r"image\.decode"):
        apply(FLIP, sample() | {"image": file.getvalue()})


@pytest.mark.slow
def test_albumentations_has_one_identity_whatever_the_order_of_sets():
    script = """
import albumentations as A
from cedar_engine.callables.identity import Identity

one, other = A.VerticalFlip(), A.VerticalFlip()
other._key2func = dict(reversed(other._key2func.items()))
assert Identity(one).digest == Identity(other).digest != Identity(A.VerticalFlip(p=1)).digest
"""
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_steps_have_the_identity_that_the_first_release_gave_them():
    def code(step, *flags):
        hosted, target = Hosted("step", "map", flags), step.call.function
        return hosted.spec(target, hosted.identify(target))["code"]

    assert (
        code(ce.from_torchvision(abs), "field")
        == "map field 6439bd4af225496a3cff22ddda1b0ad8d45459dbb3eb5a76218b23a611dc4b42"
    )
    assert (
        code(ce.from_albumentations(abs, mask="seg"))
        == "map b95dc99b1af237035d58eb1b043cd46a8205280e91cdcc54645a49679d79145e"
    )


PAIRS = [0, 2, 1]
FACE = np.array([[[40, 30, 2], [50, 42, 2], [28, 40, 1]]], np.float32)


def is_face(points):
    """Reports whether the left eye is on the side of the nose that it has in FACE."""
    return np.linalg.det(points[0, 1:, :2] - points[0, 0, :2]) > 0


def swap(picture, given):
    return picture, {"keypoints": given["keypoints"][PAIRS]}


def swap_positions(points, **_):
    return np.hstack([points[PAIRS, :2], points[:, 2:]])


class FlipRows(A.HorizontalFlip):
    def apply_to_keypoints(self, keypoints, **params):
        return super().apply_to_keypoints(keypoints, **params)[PAIRS]


class FlipPositions(A.HorizontalFlip):
    def apply_to_keypoints(self, keypoints, **params):
        return swap_positions(super().apply_to_keypoints(keypoints, **params))


@pytest.mark.parametrize(
    "transform",
    [
        v2.Compose([v2.RandomHorizontalFlip(), v2.RandomRotation(30), v2.RandomVerticalFlip()]),
        v2.Compose([v2.ToImage(), v2.RandomChoice([FLIP, v2.RandomVerticalFlip()])]),
        v2.RandomApply([FLIP, swap]),
        A.Compose([A.HorizontalFlip(), A.Rotate(30), A.OneOf([A.VerticalFlip(), A.Transpose()])]),
        A.Compose([A.D4(), A.RandomCrop(60, 60)], keypoint_params=A.KeypointParams("xy")),
        A.Affine(scale={"x": (-1, -1), "y": (1, 1)}),
        A.Sequential([A.HorizontalFlip(p=1), A.Lambda(keypoints=swap_positions)]),
        FlipRows(),
        FlipPositions(),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_sides_are_exchanged_once_for_each_mirror(transform):
    torch.manual_seed(0)
    random.seed(0)
    for _ in range(16):
        face = {"image": np.zeros((80, 80, 3), np.uint8), "keypoints": FACE.copy()}
        fields, moved = apply(transform, face)
        assert is_face(fields["keypoints"]) != (targets.MIRRORED + "keypoints" in moved)


def test_a_librarys_flip_equals_the_built_in_one(tmp_path):
    Image.new("RGB", (80, 60)).save(tmp_path / "a.png")
    rows = [{"path": "a.png", "objects": [{"points": FACE[0].tolist()}]}]
    (tmp_path / "a.jsonl").write_text(json.dumps(rows))
    source = ce.jsonl(tmp_path / "a.jsonl").read_file(field="path", to="image", root=tmp_path)
    source = source.cast("float32", role="keypoints", flip_indices=PAIRS, field="objects.points")
    # An odd number of each library's flips, of which the built-in one takes one back.
    steps = [A.VerticalFlip(p=1), image.random_flip(p=1, direction="vertical")]
    steps += [FLIP, ce.random_apply([FLIP], p=1), FLIP]
    (got,) = marked.read(source.map(image.decode(), *steps))
    want = (FACE * [-1, 1, 1] + [79, 0, 0])[0, PAIRS]
    np.testing.assert_array_equal(got["objects"][0]["points"], want)
