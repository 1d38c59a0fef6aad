"""Runs a torchvision transform on an image and its targets."""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import inspect
import io
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from ..plugin_sdk import targets
from ..plugin_sdk.targets import BOX_VALUES, BOXES, KEYPOINTS, MASK, Annotated
from ..plugin_sdk.tensors import as_tensor
from ..plugin_sdk.values import UnusableValue
from . import planes
from .identity import Identity
from .recognition import class_names, leaves, members

_MOST_CHANNELS = 4
_ORIENTATION = 0x112
_V2 = "torchvision.transforms.v2"
# The modules of v2 whose transforms leave every pixel in its place.
_V2_IN_PLACE = ("_color", "_type_conversion", "_deprecated", "_misc", "_augment")
# These move pixels, and take no targets in any version. timm has some of the names too.
_POLICIES = {"AutoAugment", "RandAugment", "TrivialAugmentWide", "AugMix", "AugMixAugment"}
_POLICIES |= {"FiveCrop", "TenCrop"}
# These may move pixels without a change of size, or at random, so that no later step can catch up.
_V1_MOVES = {"RandomHorizontalFlip", "RandomVerticalFlip", "RandomCrop", "RandomResizedCrop"}
_V1_MOVES |= {"RandomRotation", "RandomAffine", "RandomPerspective", "ElasticTransform"}
_FUNCTIONS = {"hflip", "vflip", "horizontal_flip", "vertical_flip", "rotate", "affine", "mirror"}
_FUNCTIONS |= {"fliplr", "flipud", "rot90", "FLIP_LEFT_RIGHT", "FLIP_TOP_BOTTOM", "perspective"}


class _Kind(enum.Enum):
    """What one transform inside the containers does about targets."""

    IMAGE_ONLY = enum.auto()
    LEAVES_TARGETS = enum.auto()  # It moves pixels.
    MOVES_TARGETS = enum.auto()
    CONVERTS_TARGETS = enum.auto()
    DROPS_BOXES = enum.auto()
    DROPS_KEYPOINTS = enum.auto()


def _kind_of(leaf: Any) -> _Kind:
    names = class_names(leaf, _V2)
    if "SanitizeBoundingBoxes" in names:
        return _Kind.DROPS_BOXES
    if "SanitizeKeyPoints" in names:
        return _Kind.DROPS_KEYPOINTS
    if names & _POLICIES:
        return _Kind.LEAVES_TARGETS
    module = type(leaf).__module__
    if module.startswith(_V2) and module.endswith(_V2_IN_PLACE):
        if "ToDtype" in names and isinstance(leaf.dtype, dict):
            return _Kind.CONVERTS_TARGETS
    elif module.startswith(_V2) and module.endswith("_meta"):
        return _Kind.CONVERTS_TARGETS
    elif _takes_targets(leaf):
        return _Kind.MOVES_TARGETS
    return _Kind.IMAGE_ONLY if _still(leaf) else _Kind.LEAVES_TARGETS


def _takes_targets(leaf: Any) -> bool:
    try:
        parameters = inspect.signature(getattr(leaf, "forward", leaf)).parameters.values()
    except (TypeError, ValueError):
        return False
    required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    any_number = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    return len(required) == 2 or (any_number and isinstance(leaf, v2.Transform))


def _still(leaf: Any) -> bool:
    """Reports whether nothing that a callable holds or names is known to move pixels."""
    for value in Identity(leaf).reached():
        if isinstance(value, types.CodeType) and _FUNCTIONS.intersection(value.co_names):
            return False
        if isinstance(value, types.FunctionType) and value.__name__ in _FUNCTIONS:
            return False
        if class_names(value, "") & (_POLICIES | _V1_MOVES):
            return False
    return True


@dataclasses.dataclass
class _Pass:
    """One sample on its way through the containers, which hand it on as they would an image."""

    image: Any
    sample: Annotated
    boxes: dict[str, Any] = dataclasses.field(default_factory=dict)  # with their format
    resized_alone: bool = False
    mirrored: bool = False
    # The keypoints whose order a transform of the user's has changed, and so answers for.
    reordered: set[str] = dataclasses.field(default_factory=set)


class Torchvision:
    """The function of a step. Each transform inside gets the targets only if it can use them."""

    def __init__(self, transform: Any, as_tensor: bool, arrays: bool) -> None:
        self._transform, self._as_tensor, self._arrays = transform, as_tensor, arrays
        first = class_names(next(leaves(transform), None), "torchvision")
        self._starts_with_pil = "ToPILImage" in first and not as_tensor
        self._starts_with_to_image = "ToImage" in first
        self._starts_with_own = arrays and (not first or "Lambda" in first)

    @functools.cached_property
    def _kinds(self) -> set[_Kind]:
        return {_kind_of(leaf) for leaf in leaves(self._transform)}

    @functools.cached_property
    def _routed(self) -> Callable[[_Pass], _Pass]:
        return _route(self._transform)

    def __call__(self, sample: Annotated) -> None:
        field = str(sample.field)
        # A step whose field is a mask moves that alone.
        alone = len(sample.fields) == 1 or sample.roles.get(field) in targets.TARGETS
        alone = alone or field.endswith(("mask", "masks", "label"))
        spatial = [] if alone else sample.having(MASK, BOXES, KEYPOINTS)
        image, channels_last = self._prepare(sample, field, bool(spatial))
        rank = getattr(image, "ndim", None)

        listed = sample.batched and any(type(sample.fields[name]) is list for name in spatial)
        padded = sample.batched and sample.having(BOXES, KEYPOINTS)
        followed = bool(spatial) and not (listed or padded or _Kind.LEAVES_TARGETS in self._kinds)
        swaps = []
        if followed:
            done = self._routed(_Pass(image, sample))
            image, followed = done.image, not done.resized_alone
            if done.mirrored:
                points = (name for name in sample.having(KEYPOINTS) if name not in done.reordered)
                swaps = [targets.MIRRORED + name for name in points]
            for name, boxes in done.boxes.items():
                if boxes.format.name != "XYXY":  # They stay as asked for, which no step can move.
                    sample.roles[name] = BOX_VALUES
        else:
            image = self._transform(image)

        if channels_last and isinstance(image, torch.Tensor) and image.ndim == rank:
            image = image.as_subclass(torch.Tensor).movedim(-3, -1)
        sample.fields[field] = image
        if not alone and self._kinds & {_Kind.MOVES_TARGETS, _Kind.LEAVES_TARGETS}:
            moved = [field, *spatial, *swaps] if followed else [field]
            sample.fields[targets.MOVED] = "\n".join(moved)

    def _prepare(self, sample: Annotated, field: str, has_targets: bool) -> tuple[Any, bool]:
        """Returns the transform's input, and whether its channels have been moved to the front."""
        image = sample.fields[field]
        if self._starts_with_own:
            return image, False
        if isinstance(image, bytes):
            picture = _decode(image, field, has_targets)
            if not (self._as_tensor or self._arrays or self._starts_with_pil):
                return picture, False
            image = np.array(picture)
        if not isinstance(image, np.ndarray) or image.ndim < 2:
            raise UnusableValue(f"field {field!r} is not an image; name one with field=")
        if self._arrays and sample.roles.get(field) != targets.PLANAR:
            if self._starts_with_to_image and image.ndim > 3:  # It permutes only a single image.
                return as_tensor(image).movedim(-1, -3), False
            return image, False
        if image.ndim > 2 and image.shape[-1] > _MOST_CHANNELS:
            return as_tensor(image), False
        if image.ndim == 2:
            image = image[..., None]
        if image.ndim > 3 or image.dtype != np.uint8 or self._as_tensor:
            return as_tensor(image).movedim(-1, -3), True
        if self._starts_with_pil:
            return image, False
        return PIL.Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image), False


def _decode(file: bytes, field: str, has_targets: bool) -> PIL.Image.Image:
    picture: PIL.Image.Image = PIL.Image.open(io.BytesIO(file))
    if picture.getexif().get(_ORIENTATION) in range(2, 9):
        if has_targets:
            raise UnusableValue(
                f"the photo in field {field!r} has an EXIF orientation, which its targets must "
                "follow: put image.decode() before this step"
            )
        picture = PIL.ImageOps.exif_transpose(picture)
    return picture.convert("RGB")


def _route(transform: Any) -> Callable[[_Pass], _Pass]:
    """Copies the containers, which keeps their random draws, around functions of a _Pass."""
    if (held := members(transform)) is None:
        return functools.partial(_RUN[_kind_of(transform)], transform)
    routed = [_route(member) for member in held]
    if isinstance(transform, torch.nn.Sequential):
        return v2.Compose(routed)  # type: ignore[no-any-return]
    container = copy.copy(transform)
    vars(container)["transforms"] = routed  # A Module would refuse a list in place of a ModuleList.
    return container  # type: ignore[no-any-return]


def _size(image: Any) -> tuple[int, ...] | None:
    if isinstance(image, np.ndarray):
        return tuple(image.shape[:2])
    if isinstance(image, PIL.Image.Image):
        return image.height, image.width
    return tuple(image.shape[-2:]) if isinstance(image, torch.Tensor) else None


def _on_image(leaf: Any, at: _Pass) -> _Pass:
    before = _size(at.image)
    at.image = leaf(at.image)
    at.resized_alone = at.resized_alone or _size(at.image) != before
    return at


def _with_targets(leaf: Any, at: _Pass) -> _Pass:
    if isinstance(at.image, np.ndarray):
        raise UnusableValue(
            f"{type(leaf).__name__} would leave a NumPy image as it is; put v2.ToImage() before it"
        )
    sample = at.sample
    # Targets that the image has left are refused if they are delivered.
    names = [] if at.resized_alone else sample.having(MASK, BOXES, KEYPOINTS)
    is_own = not type(leaf).__module__.startswith(_V2)
    if is_own:  # The user's own may drop objects.
        names += [
            name for name in sample.having(BOX_VALUES) if type(sample.fields[name]) is not list
        ]
    # A transform knows the names inside a dataset's target, such as boxes for label.boxes.
    keys = [name.rpartition(".")[2] for name in names]
    if len(set(keys)) < len(keys):
        keys = names
    given = {key: _wrap(at, name) for key, name in zip(keys, names, strict=True)}
    image = at.image
    points = {name: np.copy(sample.fields[name]) for name in sample.having(KEYPOINTS) if is_own}
    at.image, results = leaf(image, given)
    for key, name in zip(keys, names, strict=True):
        _unwrap(at, name, results[key])
    at.mirrored ^= _is_plain_flip(leaf) and at.image is not image
    at.reordered.update(n for n, old in points.items() if planes.reordered(old, sample.fields[n]))
    return at


def _is_plain_flip(leaf: Any) -> bool:
    """A subclass with code of its own may exchange the sides itself."""
    return any(
        type(leaf).transform is flip.transform and type(leaf).forward is flip.forward
        for flip in (v2.RandomHorizontalFlip, v2.RandomVerticalFlip)
        if isinstance(leaf, flip)
    )


def _wrap(at: _Pass, name: str) -> Any:
    value, role, size = at.sample.fields[name], at.sample.roles[name], _size(at.image)
    if role == MASK:
        planes.check_size(name, value, size)
        return tv_tensors.Mask(torch.from_numpy(planes.widened(value)))
    if role == KEYPOINTS:
        points = np.ascontiguousarray(value[..., :2]).reshape(-1, 2)
        return tv_tensors.KeyPoints(torch.from_numpy(points), canvas_size=size)
    if role != BOXES:
        return torch.from_numpy(value)
    if name in at.boxes:
        return tv_tensors.wrap(torch.from_numpy(value), like=at.boxes[name], canvas_size=size)
    boxes = torch.from_numpy(value.reshape(-1, 4))
    return tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size)


def _unwrap(at: _Pass, name: str, result: Any) -> None:
    old, role, new = at.sample.fields[name], at.sample.roles[name], result.numpy(force=True)
    if role == MASK:
        new = planes.narrowed(new, old.dtype)
    elif role == KEYPOINTS:
        new = planes.moved_points(old, new, _size(at.image))
    elif isinstance(result, tv_tensors.BoundingBoxes):
        at.boxes[name] = result
    at.sample.fields[name] = new


def _drop_boxes(leaf: Any, at: _Pass) -> _Pass:
    """Stands in for SanitizeBoundingBoxes, which would keep only one field of labels in step."""
    for position, name in enumerate([] if at.resized_alone else at.sample.having(BOXES)):
        boxes = _wrap(at, name)
        _, valid = v2.functional.sanitize_bounding_boxes(
            boxes, min_size=leaf.min_size, min_area=leaf.min_area
        )
        at.sample.fields[name] = boxes.numpy()
        others = [] if position else at.sample.per_box(len(boxes))
        at.sample.keep_rows([name, *others], np.flatnonzero(valid.numpy()))
    return at


def _drop_keypoints(leaf: Any, at: _Pass) -> _Pass:
    """Stands in for SanitizeKeyPoints, which drops an object if any of its points is outside."""
    sample = at.sample
    for name in [] if at.resized_alone else sample.having(KEYPOINTS):
        points, boxes = sample.fields[name], sample.having(BOXES)
        inside = planes.inside(points, _size(at.image))
        names = {name}
        if points.ndim == 3 or not boxes:
            names.update(sample.per_box(len(points)))
            names.update(other for other in boxes if len(sample.fields[other]) == len(points))
        sample.keep_rows(sorted(names), np.flatnonzero(inside.all(tuple(range(1, inside.ndim)))))
    return at


_RUN: dict[_Kind, Callable[[Any, _Pass], _Pass]] = {
    _Kind.IMAGE_ONLY: _on_image,
    _Kind.MOVES_TARGETS: _with_targets,
    _Kind.CONVERTS_TARGETS: _with_targets,
    _Kind.DROPS_BOXES: _drop_boxes,
    _Kind.DROPS_KEYPOINTS: _drop_keypoints,
}
