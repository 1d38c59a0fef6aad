"""Finds the roles of what a function returns, so that masks, boxes and keypoints keep following."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import frame, paths, tensors

IMAGE, PLANAR, MASK, BOXES, BOX_VALUES, KEYPOINTS = map(
    frame.ROLES.index, ("image", "planar", "mask", "boxes", "box_values", "keypoints")
)
TARGETS = (MASK, BOXES, BOX_VALUES, KEYPOINTS)

MOVED = "__moved__"
"""In this field a result names, a line for each, the fields that fit its image."""
MIRRORED = "__mirrored__:"
"""Before a name there, this has the engine exchange that field's left and right keypoints."""

# A count alone does not show that a field has a row for each box: an image's id may be one number
# beside one box.
_PER_BOX_WORDS = ("label", "class", "categor", "area", "crowd", "score", "difficult", "item")
_PER_BOX_NAMES = ("id", "ids", "cls", "names", "track_ids", "instance_ids", "truncated", "occluded")
_COORDINATES = tuple(map(np.dtype, ("f4", "f8", "i4", "i8")))


@dataclasses.dataclass
class Annotated:
    """A sample with its roles, which an operator that moves targets changes in place."""

    fields: dict[str, Any]
    roles: frame.Roles
    field: str | None
    """The step's own field, unless it takes the whole sample."""
    batched: bool

    def having(self, *roles: int) -> list[str]:
        """Names the fields that hold something and have one of the roles."""
        held = (name for name, value in self.fields.items() if isinstance(value, np.ndarray | list))
        return sorted(name for name in held if self.roles.get(name) in roles)

    def per_box(self, count: int) -> list[str]:
        """Names the fields, boxes apart, that have a row for each of ``count`` objects."""
        return [name for name in self.fields if self._is_per_box(name, count)]

    def _is_per_box(self, name: str, count: int) -> bool:
        value, role = self.fields[name], self.roles.get(name, 0)
        if not _has_rows(value, count):
            return False
        if paths.holds_dict(value):  # the objects that boxes are a member of
            return any(own.startswith(f"{name}.") for own in self.having(BOXES, KEYPOINTS))
        if role in (MASK, KEYPOINTS):
            is_map_of_classes = role == MASK and count == 1 and not name.endswith("s")
            return np.ndim(value) == 3 and not is_map_of_classes
        if role:
            return role == BOX_VALUES
        objects = paths.parent(self.fields, name)
        return _names_box_values(name) or bool(objects and self._is_per_box(objects[0], count))

    def keep_rows(self, names: list[str], rows: Any) -> None:
        """Leaves only the given rows of each named field."""
        for name in names:
            value = self.fields[name]
            self.fields[name] = [value[i] for i in rows] if type(value) is list else value[rows]


def _has_rows(value: Any, count: int) -> bool:
    is_sequence = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    return is_sequence and len(value) == count


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _names_box_values(name: str) -> bool:
    last = _last_part(name)
    return last in _PER_BOX_NAMES or any(word in last for word in _PER_BOX_WORDS)


def with_renamed(
    result: Mapping[Any, Any], given: Mapping[str, Any], roles: frame.Roles
) -> frame.Roles:
    """Adds the roles of fields that a function has renamed, or put in or taken out of a dict."""
    if all(name in result for name in roles if isinstance(name, str)):
        return roles
    values, given = paths.leaves(result), paths.leaves(given)
    gone = [name for name in given if name in roles and name not in values]
    gone = [name for name in gone if not paths.has(dict(result), name)]
    roles = dict(roles)
    for name, value in values.items():
        if name in roles:
            continue
        same_data = (old for old in gone if _same_data(value, given[old]))
        same_name = (old for old in gone if _last_part(old) == _last_part(name))
        if old := next(same_data, None) or next(same_name, None):
            roles[name] = roles[old]
            if isinstance(value, list):
                roles |= {(name, i): roles.get((old, i), 0) for i in range(len(value))}
    return roles


def _same_data(value: Any, old: Any) -> bool:
    if value is old:
        return True
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return isinstance(old, np.ndarray) and (
            tuple(value.shape) == old.shape and value.data_ptr() == old.ctypes.data
        )
    return False


def is_tv_tensor(value: Any) -> bool:
    """Reports whether a value is one of torchvision's tensors that know what they hold."""
    module = sys.modules.get("torchvision.tv_tensors")
    return module is not None and isinstance(value, module.TVTensor)


def from_tv_tensor(value: Any) -> tuple[Any, int]:
    """Returns a tv_tensor's array in the form that its role has, and that role."""
    tv_tensors = sys.modules["torchvision.tv_tensors"]
    array = tensors.as_array(value)
    if isinstance(value, tv_tensors.Mask):
        return array, MASK
    if isinstance(value, tv_tensors.Image):
        return array, PLANAR
    is_boxes = isinstance(value, tv_tensors.BoundingBoxes)
    if not is_boxes and not isinstance(value, getattr(tv_tensors, "KeyPoints", ())):
        return array, 0
    if array.dtype not in _COORDINATES:
        array = array.astype(np.float32)
    if not is_boxes:
        return array, KEYPOINTS
    if not array.size:
        return array.reshape(0, 4), BOXES
    if array.shape[-1] != 4:  # No built-in step can move rotated boxes.
        return array, BOX_VALUES
    return to_corners(array, value.format.name), BOXES


def to_corners(boxes: Any, form: str) -> Any:
    """Converts boxes from XYXY, XYWH or CXCYWH to the first."""
    if form == "XYXY":
        return boxes
    start, size = boxes[..., :2], boxes[..., 2:]
    if form == "CXCYWH":
        start = start - size / 2
    return np.concatenate([start, start + size], axis=-1)


def mark_companions(fields: dict[str, Any], roles: frame.Roles, wrapped: list[str]) -> None:
    """Completes a sample in which the fields ``wrapped`` came as tv_tensors."""
    boxes = [name for name in wrapped if roles.get(name) == BOXES]
    values = paths.leaves(fields)
    for name in wrapped:
        # torchvision gives a map of classes one plane, which here would be one object's mask.
        is_map = not name.endswith("s") and (not boxes or _last_part(name) == "mask")
        if roles.get(name) == MASK and is_map and values[name].shape[:-2] == (1,):
            _replace(fields, name, values[name][0])
    for own in boxes:
        parent = own.rpartition(".")[0]
        for name, value in values.items():
            beside = name not in roles and name.rpartition(".")[0] == parent
            if beside and _names_box_values(name) and _has_rows(value, len(values[own])):
                rows = paths.pack(value, paths.Leaf(np.dtype(np.int64), (0,)))
                if isinstance(rows, np.ndarray):
                    _replace(fields, name, rows)
                    roles[name] = BOX_VALUES


def _replace(holder: dict[str, Any], path: str, array: Any) -> None:
    step = None if path in holder else paths.parent(holder, path)
    if step is None:
        holder[path] = array
    else:
        _replace(holder[step[0]], step[1], array)


def as_rows(values: Any, role: int, old: Any) -> Any:
    """Returns the array of a target that came back as a list of rows, or None if they differ."""
    if not len(values):
        if isinstance(old, np.ndarray) and old.ndim:
            return np.zeros((0, *old.shape[1:]), old.dtype)
        return np.zeros((0, 4), np.float32) if role == BOXES else None
    try:
        array = np.array([np.asarray(row) for row in values])
    except ValueError:
        return None
    return array if frame.holds(array.dtype) else None


def rewritten(
    result: Mapping[Any, Any], fields: dict[str, Any], given: Mapping[str, Any], moves_pixels: bool
) -> list[str]:
    """Names a result's new arrays, if only the image's right and bottom were cut or padded.

    A random crop sometimes starts at 0, 0. The boxes that it computes then equal the old ones, and
    the engine would take them for forgotten. So it would the boxes that are symmetric to a flip,
    in a step that ``moves_pixels``.
    """
    new, old = fields.get("image"), given.get("image")
    if not (isinstance(new, np.ndarray) and isinstance(old, np.ndarray)):
        return []
    if not moves_pixels and (new.shape == old.shape or new.ndim != old.ndim):
        return []
    converted, before = paths.leaves(fields), paths.leaves(given).values()
    names = [
        name
        for name, value in paths.leaves(result).items()
        if isinstance(converted.get(name), np.ndarray) and name != "image"
        if all(value is not kept for kept in before)
    ]
    if moves_pixels:
        return names
    both = tuple(slice(min(sizes)) for sizes in zip(new.shape, old.shape, strict=True))
    return names if names and np.array_equal(new[both], old[both]) else []
