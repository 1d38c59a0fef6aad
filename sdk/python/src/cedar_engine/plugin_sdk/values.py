"""Turns what a function returns into exactly the values that a frame would give back.

A step therefore sees the same input whether the step before it ran in this call or in another.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import frame, paths, plain, sounds, targets, tensors

_IMAGE, _PLANAR, _MASK = targets.IMAGE, targets.PLANAR, targets.MASK
_MOST_CHANNELS = 4
_MOST_FIELDS = 4096
_ABSENT = object()
_SEQUENCES = (list, tuple, range)


class UnusableValue(Exception):
    """A result that breaks a rule. Its text is all that the user needs: it has no traceback."""


class Converter:
    """Converts the results of one step."""

    def __init__(self, batched: bool, copy: bool) -> None:
        self._batched = batched
        self._rank = 3 + batched  # of an image
        # Another step may write to a result, which may be the function's own constant.
        self._copy = copy
        self._before: frame.Roles = {}
        self._roles: frame.Roles = {}
        self._wrapped: list[str] = []  # the fields that came as tv_tensors
        self._given: dict[str, Any] = {}

    def convert(
        self,
        result: Mapping[Any, Any],
        before: dict[str, Any],
        roles: frame.Roles,
        merge: bool = True,
        anew: bool = False,
    ) -> tuple[dict[str, Any], frame.Roles]:
        """Returns the fields of a result and their roles, given those of the step's input.

        With ``merge``, a new field that is a path into another is stored there. With ``anew``,
        even the values that the step was given are converted.
        """
        fields: dict[str, Any] = {}
        self._before, self._roles, self._wrapped, self._given = roles, {}, [], before
        kept = {} if anew else before
        dotted = []
        for name, value in result.items():
            # An array that the step was given, and may have changed in place, needs nothing.
            if value is kept.get(name, _ABSENT) and type(value) not in paths.CONTAINERS:
                fields[name] = value
                if name in roles:
                    self._roles[name] = roles[name]
            elif name != "key" or name in kept:  # Only a batch has its keys as a field.
                self._add(fields, name, value, kept)
                if merge and "." in name and name not in before:
                    dotted.append(name)
        if len(fields) > _MOST_FIELDS:
            raise UnusableValue(f"the result has {len(fields)} fields; the limit is {_MOST_FIELDS}")
        for name in dotted:
            _merge(fields, name, name in self._roles)
        if self._wrapped and not self._batched:
            targets.mark_companions(fields, self._roles, self._wrapped)
        return fields, self._roles

    def _add(self, fields: dict[str, Any], name: Any, value: Any, kept: dict[str, Any]) -> None:
        if not isinstance(name, str):
            raise UnusableValue(f"a field's name must be a string, not {name!r}")
        if _is_plain(value) and name.isascii():
            fields[name] = value
            return
        # What came as dotted fields goes back so, whether or not the function made a dict of it.
        if isinstance(value, Mapping) and _was_spread(name, self._given):
            for inner, item in value.items():
                self._add(fields, f"{name}.{inner}", item, kept)
            return
        value = self._as_target(value, name, kept.get(name))
        try:
            name.encode("utf-8", "surrogateescape")
            fields[name] = self._value(value, name, 0, value is kept.get(name))
        except (UnusableValue, UnicodeError, TypeError) as error:
            raise UnusableValue(f"field {name!r} cannot be stored: {error}") from None

    def _as_target(self, value: Any, name: str, old: Any) -> Any:
        """Built-in steps move arrays only."""
        role = self._before.get(name)
        if role not in targets.TARGETS or not isinstance(value, list | tuple) or self._batched:
            return value
        rows = targets.as_rows(value, role, old)
        return value if rows is None else rows

    def _value(self, value: Any, path: Any, depth: int, given: bool) -> Any:
        if _is_plain(value):
            return value
        if isinstance(value, dict):
            return self._dict(value, path, depth)
        if type(value) in plain.NARROW:
            value = value.stored.type(value)
        if isinstance(value, (np.ndarray, np.generic)):
            return self._array(np.asarray(value), path, depth)
        if isinstance(value, _SEQUENCES):
            return self._list(value, path, depth, given)
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            if targets.is_tv_tensor(value):
                return self._tv_tensor(value, path, depth)
            return self._array(tensors.as_array(value), path, depth)
        if (pil := sys.modules.get("PIL.Image")) and isinstance(value, pil.Image):
            return self._picture(value, path)
        if isinstance(value, Mapping):
            return self._dict(value, path, depth)
        if hasattr(value, "__array__"):
            return self._array(np.asarray(value), path, depth)
        if isinstance(value, (bytes, bytearray, memoryview)):
            if role := self._before.get(path):
                self._roles[path] = role
            return bytes(value)
        return sounds.as_file(value) if sounds.is_decoder(value) else _scalar(value)

    def _dict(self, value: Mapping[Any, Any], path: Any, depth: int) -> dict[str, Any]:
        _check_depth(depth)
        members = {}
        for key, member in value.items():
            name = key if type(key) is str and key.isascii() else _scalar(f"{key}")
            if _is_plain(member):
                members[name] = member
                continue
            inner = frame.inner(path, name)
            if inner in self._before and type(inner) is str:
                old = paths.follow(self._given, inner)
                member = self._as_target(member, inner, old)
            members[name] = self._member(member, inner, depth + 1)
        if len(members) < len(value):
            raise UnusableValue("two keys of a dict are the same as strings")
        return members

    def _member(self, value: Any, path: Any, depth: int) -> Any:
        """Converts what a dict holds. A list there stays one."""
        if _is_plain(value):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "USOT":
            value = value.tolist()
        if isinstance(value, _SEQUENCES):
            _check_depth(depth)
            array = plain.to_array(value if isinstance(value, list) else [*value])
            if array is not None:
                return plain.from_array(array)
            if role := self._before.get(path):
                self._roles[path] = role
            return [self._member(item, (path, i), depth + 1) for i, item in enumerate(value)]
        if type(value) is int and value >> 63 == 1:  # as JSON may have
            value = np.uint64(value)
        value = self._value(value, path, depth, True)
        return plain.from_array(value) if isinstance(value, np.generic) else value

    def _list(self, values: Any, path: Any, depth: int, given: bool) -> Any:
        _check_depth(depth)
        # Numbers become an array, so that they can be batched, unless they came in as this list.
        if not given and values and all(issubclass(t, _NUMBERS) for t in set(map(type, values))):
            is_narrow = type(values) is plain.Numbers or type(values[0]) in plain.NARROW
            array = np.array(paths.pack(values, paths.Leaf()) if is_narrow else values)
            if array.dtype != np.int64:
                for value in values:
                    if isinstance(value, int):
                        _scalar(value)  # NumPy would round an integer that is out of range.
            return self._array(array, path, depth)
        if role := self._before.get(path):
            self._roles[path] = role
        return [self._value(item, (path, i), depth + 1, given) for i, item in enumerate(values)]

    def _array(self, array: Any, path: Any, depth: int) -> Any:
        if array.dtype.kind in "USOT":
            return self._value(array.tolist(), path, depth + 1, False)
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        if not frame.holds(array.dtype):
            raise UnusableValue(f"{array.dtype} is not supported; use a bool, int or float type")
        if array.ndim > frame.MAX_RANK or max(array.shape, default=0) >= 1 << 31:
            raise UnusableValue(f"its shape {array.shape} is past 8 dimensions, each under 2^31")
        if not array.ndim:
            return array.item() if array.dtype in plain.OWN_TYPES else array[()]
        if role := self._role(array.shape, path):
            self._roles[path] = role
        return array.copy() if self._copy else array

    def _tv_tensor(self, value: Any, path: Any, depth: int) -> Any:
        array, role = targets.from_tv_tensor(value)
        array = self._array(array, path, depth)
        # ToImage makes an Image of a mask too.
        if role and not (role == _PLANAR and self._before.get(path) == _MASK):
            self._roles[path] = role
            if type(path) is str:
                self._wrapped.append(path)
        return array

    def _role(self, shape: tuple[int, ...], path: Any) -> int:
        """A tensor keeps its role, but an image follows its channels if they have moved."""
        role = self._before.get(path, 0)
        if role not in (_IMAGE, _PLANAR) and (role or path != "image"):
            return role
        clip = len(shape) == self._rank + 1 == getattr(self._given.get(path), "ndim", 0)
        if len(shape) != self._rank and not clip:
            return role if len(shape) == self._rank - 1 else 0
        first, last = shape[-3] <= _MOST_CHANNELS, shape[-1] <= _MOST_CHANNELS
        return role if first == last else _PLANAR if first else _IMAGE

    def _picture(self, picture: Any, path: Any) -> Any:
        role = self._before.get(path, 0)
        if (role == _MASK or path in ("mask", "label")) and len(picture.getbands()) == 1:
            self._roles[path] = _MASK
            array = np.asarray(picture)  # a palette's indexes, not its colours
        else:
            self._roles[path] = _IMAGE
            if picture.mode not in ("RGB", "L", "RGBA", "LA", "F") and picture.mode[0] != "I":
                picture = picture.convert("L" if picture.mode == "1" else "RGB")
            array = np.atleast_3d(np.asarray(picture))
        # Pillow stores true as 255, which is no valid bool.
        if array.dtype == bool:
            return array.view(np.uint8).clip(0, 1)
        return array.astype(array.dtype.newbyteorder("="), copy=self._copy)


_NUMBERS = (int, float, np.number, np.bool_)


def _is_plain(value: Any) -> bool:
    """Tells the commonest values that need no work."""
    kind = type(value)
    if kind is str:
        return bool(value.isascii())
    return value in plain.INT64 if kind is int else kind is float or kind is bool or value is None


def _check_depth(depth: int) -> None:
    if depth >= frame.MAX_DEPTH:
        raise UnusableValue(f"values nest deeper than the limit of {frame.MAX_DEPTH}")


def _was_spread(name: str, fields: dict[str, Any]) -> bool:
    return name not in fields and any(field.startswith(f"{name}.") for field in fields)


def _merge(fields: dict[str, Any], name: str, stays: bool) -> None:
    """If it ``stays``, a path into a list is a field too, since only that can have a role."""
    step = paths.parent(fields, name)
    if step is None or name not in fields or not paths.takes_members(holder := fields[step[0]]):
        return
    if not paths.fits(holder, step[1], fields[name]):
        paths.remove(holder, step[1])  # No item may keep an old value.
        return
    paths.put(holder, step[1], fields[name])
    if not (stays and paths.in_list(holder, step[1])):
        del fields[name]


def _scalar(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    if isinstance(value, str):
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
    if isinstance(value, float):
        return float(value)
    if isinstance(value, int):
        if int(value) not in plain.INT64:
            raise UnusableValue(f"{value} does not fit in int64; use a NumPy uint64 or a string")
        return int(value)
    raise UnusableValue(
        f"it is a {type(value).__name__}; use arrays, tensors, PIL images, numbers, str, bytes, "
        "None, or lists and dicts of those"
    )


def type_name(value: Any) -> str:
    """Describes a converted value for an error, as the engine would."""
    if isinstance(value, (np.ndarray, np.generic, int, float)):
        array = np.asarray(value)
        return f"{array.dtype}{list(array.shape) or ''}"
    if isinstance(value, dict):
        return "struct"
    return "null" if value is None else "string" if isinstance(value, str) else type(value).__name__


def quits_debugger(error: BaseException) -> bool:
    """Tells ``bdb.BdbQuit``, without the cost of importing it."""
    return type(error).__name__ == "BdbQuit"
