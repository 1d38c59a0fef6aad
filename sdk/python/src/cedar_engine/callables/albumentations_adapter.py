"""Runs an albumentations transform on an image and its targets.

A field with a role has the engine's form, and is converted to the one that the transform asks for
and back. A field with none is passed as it is.
"""

from __future__ import annotations

import copy
import functools
import random
import threading
from collections.abc import Iterator
from typing import Any

import albumentations
import numpy as np

from ..plugin_sdk import targets
from ..plugin_sdk.targets import BOXES, KEYPOINTS, MASK, PLANAR, Annotated
from ..plugin_sdk.values import UnusableValue
from . import planes

_FIELDS = {"bboxes": "boxes"}
# Where a keypoint goes that a transform has removed.
_NOWHERE = -1
_FLIPS = (albumentations.HorizontalFlip, albumentations.VerticalFlip, albumentations.Transpose)
# The symmetries of a square that are no turn, as D4 names them.
_REFLECTIONS = ("h", "v", "t", "hvt")


class Albumentations:
    """The function of a step. ``fields`` names the fields of some of the transform's targets."""

    def __init__(self, transform: Any, fields: dict[str, str]) -> None:
        self._transform, self._fields = transform, fields
        self._processors: dict[str, Any] = getattr(transform, "processors", {})
        self._moves = not all(map(_keeps_places, _leaves(transform)))
        self._completed: dict[tuple[bool, bool], Any] = {}
        self._sides = _Sides()

    def __call__(self, sample: Annotated) -> None:
        field = sample.field or self._fields.get("image", "image")
        image = sample.fields.get(field)
        if not isinstance(image, np.ndarray) or sample.batched or image.ndim > 3:
            raise UnusableValue(
                f"albumentations needs one decoded image in field {field!r}: put this step after "
                "image.decode() and before batch, or name another field with image="
            )
        planar = sample.roles.get(field) == PLANAR
        given = {"image": np.ascontiguousarray(image.transpose(1, 2, 0)) if planar else image}
        size = given["image"].shape[:2]

        needed = self._moves or self._processors
        boxes = _Boxes(sample, size) if needed and sample.having(BOXES) else None
        points = _Points(sample) if needed and sample.having(KEYPOINTS) else None
        transform = self._transform_for(boxes is not None, points is not None)
        plain = self._plain_fields(sample, {"bboxes": boxes, "keypoints": points})
        given |= {target: sample.fields[name] for target, name in plain.items()}
        names = [name for name in sample.having(MASK) if name not in plain.values()]
        names = names if self._moves and "masks" not in plain else []
        masks = _Masks(sample, names, size)
        given |= masks.given()
        if boxes:
            given |= boxes.given(transform.processors["bboxes"].params)
        if points:
            given |= points.given()

        self._sides.mirrored = self._sides.reordered = False
        result = transform(**given)

        image = result["image"]
        is_array = isinstance(image, np.ndarray)
        size = image.shape[:2] if is_array else tuple(image.shape[-2:])
        sample.fields[field] = (
            np.atleast_3d(image).transpose(2, 0, 1) if planar and is_array else image
        )
        for target, name in plain.items():
            sample.fields[name] = self._plain_result(target, sample.fields[name], result[target])
        masks.take(result, size)
        if points:
            params = getattr(self._processors.get("keypoints"), "params", None)
            drops = params is not None and params.remove_invisible
            points.take(result, size, self._labels(sample, params) if drops else None)
        if boxes:
            params = transform.processors["bboxes"].params
            boxes.take(result, size, params.format, self._labels(sample, params))
        if self._moves and any(
            type(v) not in (int, float) for n, v in sample.fields.items() if n != field
        ):
            moved = [field, *plain.values(), *names, *sample.having(BOXES, KEYPOINTS)]
            if self._sides.mirrored and not self._sides.reordered:
                moved += [targets.MIRRORED + name for name in sample.having(KEYPOINTS)]
            sample.fields[targets.MOVED] = "\n".join(moved)

    def _transform_for(self, boxes: bool, points: bool) -> Any:
        """Returns the transform, inside a new Compose if it lacks parameters for a target."""
        if not points and (not boxes or "bboxes" in self._processors):
            return self._transform
        if (boxes, points) not in self._completed:
            params = {target: processor.params for target, processor in self._processors.items()}
            if boxes:
                params.setdefault("bboxes", albumentations.BboxParams("pascal_voc"))
            if points:  # A skeleton must keep all its points.
                params["keypoints"] = albumentations.KeypointParams("xy", remove_invisible=False)
            inner = copy.deepcopy(self._transform)
            for leaf in _leaves(inner) if points else ():
                self._sides.watch(leaf)
            self._completed[boxes, points] = albumentations.Compose(
                [inner],
                bbox_params=params.get("bboxes"),
                keypoint_params=params.get("keypoints"),
                additional_targets=dict(getattr(self._transform, "additional_targets", {})),
            )
        transform, bits = self._completed[boxes, points], random.getrandbits(63)
        transform.set_random_state(np.random.default_rng(bits), random.Random(bits))
        return transform

    def _plain_fields(self, sample: Annotated, converted: dict[str, Any]) -> dict[str, str]:
        """Names, by target, the fields that are passed as they are."""
        optional = ("mask", *getattr(self._transform, "additional_targets", ()))
        fields = {target: target for target in optional if target in sample.fields} | self._fields
        fields.pop("image", None)
        for target, processor in self._processors.items():
            for name in (target, *(processor.params.label_fields or ())):
                fields.setdefault(name, _FIELDS.get(name, name))
                if converted[target]:
                    del fields[name]
        for target, name in list(fields.items()):
            if name not in sample.fields:
                raise UnusableValue(
                    f"the transform needs {target}, and the sample has no field {name!r}; name one "
                    f"of {', '.join(sorted(sample.fields))} with from_albumentations({target}=)"
                )
            role = sample.roles.get(name)
            is_plane = target == "mask" and np.shape(sample.fields[name])[2:] in ((), (1,))
            if role in (BOXES, KEYPOINTS) or (role == MASK and not is_plane):
                del fields[target]
        return fields

    def _labels(self, sample: Annotated, params: Any) -> list[str]:
        """Names those of the label_fields that the sample has."""
        names = (self._fields.get(name, name) for name in params.label_fields or ())
        return [name for name in names if name in sample.fields]

    def _plain_result(self, target: str, before: Any, after: Any) -> Any:
        # Boxes and labels may come back as lists or floats, and with no shape if none is left.
        labels = (p.params.label_fields or () for p in self._processors.values())
        has_rows = target in self._processors or any(target in names for names in labels)
        if has_rows and isinstance(before, np.ndarray):
            return np.asarray(after, before.dtype).reshape(-1, *before.shape[1:])
        return after


def _leaves(transform: Any) -> Iterator[Any]:
    if isinstance(transform, albumentations.BaseCompose):
        for member in transform.transforms:
            yield from _leaves(member)
    else:
        yield transform


def _keeps_places(leaf: Any) -> bool:
    return isinstance(leaf, albumentations.ImageOnlyTransform) or "ToTensor" in type(leaf).__name__


class _Sides(threading.local):
    """What the transforms have done to left and right, in the sample that a thread has."""

    mirrored = False
    # A transform of the user's has exchanged the points' coordinates, and so answers for the sides.
    reordered = False

    def watch(self, leaf: Any) -> None:
        if not _keeps_places(leaf) and hasattr(leaf, "apply_with_params"):
            leaf.apply_with_params = functools.partial(self._apply, leaf)

    def _apply(self, leaf: Any, params: dict[str, Any], **given: Any) -> Any:
        before = np.copy(given["keypoints"])
        result = type(leaf).apply_with_params(leaf, params, **given)
        after = np.asarray(result["keypoints"])
        move = getattr(leaf, "apply_to_keypoints", None)
        is_own = not getattr(move, "__module__", "").startswith("albumentations.")
        # Whole rows go back to their places by their last column, which undoes such an exchange.
        if before.shape == after.shape and np.array_equal(before[:, -1:], after[:, -1:]):
            self.reordered |= planes.reordered(before, after)
            if is_own:
                return result
        self.mirrored ^= _mirrors(leaf, params)
        return result


def _mirrors(leaf: Any, params: dict[str, Any]) -> bool:
    if isinstance(leaf, albumentations.Affine):
        return bool(np.linalg.det(params["matrix"][:2, :2]) < 0)
    return isinstance(leaf, _FLIPS) or params.get("group_element") in _REFLECTIONS


class _Masks:
    """The planes of all masks, as the one target ``masks``."""

    def __init__(self, sample: Annotated, names: list[str], size: tuple[int, ...]) -> None:
        self._sample = sample
        self._old = {name: np.asarray(sample.fields[name]) for name in names}
        for name, mask in self._old.items():
            planes.check_size(name, mask, size)
        self._planes = [plane for mask in self._old.values() for plane in mask.reshape(-1, *size)]

    def given(self) -> dict[str, Any]:
        if not self._planes:
            return {}
        stack = planes.widened(np.stack(self._planes))
        return {"masks": stack.astype(np.int32) if stack.dtype == np.int64 else stack}

    def take(self, result: dict[str, Any], size: tuple[int, ...]) -> None:
        rest = np.asarray(result["masks"]) if self._planes else np.zeros((0, *size))
        for name, old in self._old.items():
            own, rest = np.split(rest, [int(np.prod(old.shape[:-2]))])
            self._sample.fields[name] = own.reshape(*old.shape[:-2], *size).astype(old.dtype)


class _Boxes:
    """All boxes, as the one target ``bboxes``. A last column says where each came from."""

    def __init__(self, sample: Annotated, size: tuple[int, ...]) -> None:
        self._sample, self._size = sample, size
        self._old = {
            name: np.reshape(sample.fields[name], (-1, 4)) for name in sample.having(BOXES)
        }

    def given(self, params: Any) -> dict[str, Any]:
        # The library fails on a box that reaches outside, or of which a crop has left nothing.
        boxes = np.concatenate(list(self._old.values())).clip(0, self._size[::-1] * 2)
        rows = np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(1))
        boxes = _to_format(boxes[rows].astype(np.float32), params.format, self._size)
        # Transforms that choose boxes by their label look for it in the fifth column.
        labels = self._sample.fields.get((params.label_fields or ["labels"])[0])
        count = sum(map(len, self._old.values()))
        if not isinstance(labels, np.ndarray) or labels.shape != (count,):
            labels = np.arange(count)
        columns = np.column_stack([boxes, labels[rows], rows]).astype(np.float32)
        return {"bboxes": columns} | dict.fromkeys(params.label_fields or (), rows)

    def take(
        self, result: dict[str, Any], size: tuple[int, ...], form: str, labels: list[str]
    ) -> None:
        columns = np.asarray(result["bboxes"]) if len(result["bboxes"]) else np.zeros((0, 6))
        boxes, rows = (
            _from_format(columns[:, :4], form, size),
            columns[:, 5].astype(np.int64),
        )
        sample = self._sample
        for position, (name, old) in enumerate(self._old.items()):
            own = (rows >= 0) & (rows < len(old))
            if not position:
                sample.keep_rows(sorted({*sample.per_box(len(old)), *labels}), rows[own])
            kept = boxes[own] if old.dtype.kind == "f" else boxes[own].round()
            sample.fields[name] = kept.astype(old.dtype)
            rows = rows - len(old)


def _to_format(boxes: Any, form: str, size: tuple[int, ...]) -> Any:
    if form in ("yolo", "albumentations"):
        boxes = boxes / np.array(size[::-1] * 2, np.float32)
    start, end = boxes[:, :2], boxes[:, 2:]
    if form == "coco":
        return np.hstack([start, end - start])
    return np.hstack([(start + end) / 2, end - start]) if form == "yolo" else boxes


def _from_format(boxes: Any, form: str, size: tuple[int, ...]) -> Any:
    boxes = targets.to_corners(boxes, {"coco": "XYWH", "yolo": "CXCYWH"}.get(form, "XYXY"))
    return boxes * (size[::-1] * 2) if form in ("yolo", "albumentations") else boxes


class _Points:
    """All keypoints, as the one target ``keypoints``. A last column says where each came from."""

    def __init__(self, sample: Annotated) -> None:
        self._sample = sample
        self._old = {name: np.asarray(sample.fields[name]) for name in sample.having(KEYPOINTS)}
        self._flat = np.concatenate([old[..., :2].reshape(-1, 2) for old in self._old.values()])

    def given(self) -> dict[str, Any]:
        columns = np.column_stack([self._flat, np.arange(len(self._flat))])
        return {"keypoints": columns.astype(np.float32)}

    def take(self, result: dict[str, Any], size: tuple[int, ...], labels: list[str] | None) -> None:
        """With ``labels``, loose points outside the image go, with their rows of those fields."""
        rest = np.full(self._flat.shape, _NOWHERE, np.float32)
        if len(columns := np.asarray(result["keypoints"])):
            # A mirrored border repeats points, and the last one written should be in the image.
            columns = columns[np.argsort(planes.inside(columns, size), kind="stable")]
            rest[columns[:, 2].astype(np.int64)] = columns[:, :2]
        sample = self._sample
        for name, old in self._old.items():
            own, rest = np.split(rest, [old[..., :2].size // 2])
            sample.fields[name] = planes.moved_points(old, own, size)
            # Loose points have no visibility that could say that they are gone.
            if labels is not None and old.shape[1:] == (2,):
                sample.keep_rows([name, *labels], np.flatnonzero(planes.inside(own, size)))
