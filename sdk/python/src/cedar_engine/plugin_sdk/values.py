"""Turns what a function returns into exactly the values that a frame would give back.

A step therefore sees the same input whether the step before it ran in this call or in another.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import frame, targets, tensors

_IMAGE, _PLANAR, _MASK = targets.IMAGE, targets.PLANAR, targets.MASK
_MOST_CHANNELS = 4
_MOST_FIELDS = 4096
_INT64 = range(-(1 << 63), 1 << 63)
_PYTHON_SCALARS = frozenset(map(np.dtype, (bool, np.int64, np.float64)))
_ABSENT = object()


class UnusableValue(Exception):
    """A result that breaks a rule. Its text is all that the user needs: it has no traceback."""


class Sample(dict[str, Any]):
    """A sample's fields. A nested dict travels as dotted names, and ``sample["a"]`` regains it."""

    __slots__ = ()

    def __missing__(self, name: str) -> Any:
        prefix = f"{name}."
        inner = Sample({n[len(prefix) :]: self.pop(n) for n in list(self) if n.startswith(prefix)})
        if not inner:
            raise KeyError(f"{name}; the fields are {', '.join(sorted(self))}")
        self[name] = inner
        return inner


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

    def convert(
        self, result: Mapping[Any, Any], before: dict[str, Any], roles: frame.Roles
    ) -> tuple[dict[str, Any], frame.Roles]:
        """Returns the fields of a result and their roles, given those of the step's input."""
        fields: dict[str, Any] = {}
        self._before, self._roles, self._wrapped = roles, {}, []
        for name, value in result.items():
            # An array that the step was given, and may have changed in place, needs nothing.
            if value is before.get(name, _ABSENT) and type(value) is not list:
                fields[name] = value
                if name in roles:
                    self._roles[name] = roles[name]
            elif name != "key" or name in before:  # Only a batch has its keys as a field.
                self._add(fields, name, value, before)
        if len(fields) > _MOST_FIELDS:
            raise UnusableValue(f"the result has {len(fields)} fields; the limit is {_MOST_FIELDS}")
        if self._wrapped and not self._batched:
            targets.mark_companions(fields, self._roles, self._wrapped)
        return fields, self._roles

    def _add(self, fields: dict[str, Any], name: Any, value: Any, before: dict[str, Any]) -> None:
        if not isinstance(name, str):
            raise UnusableValue(f"a field's name must be a string, not {name!r}")
        if isinstance(value, Mapping):
            for inner, item in value.items():
                self._add(fields, f"{name}.{inner}", item, before)
            return
        role = self._before.get(name)
        if role in targets.TARGETS and isinstance(value, list | tuple) and not self._batched:
            # Built-in steps move arrays only.
            rows = targets.as_rows(value, role, before.get(name))
            value = value if rows is None else rows
        try:
            name.encode("utf-8", "surrogateescape")
            fields[name] = self._value(value, name, 0, value is before.get(name))
        except (UnusableValue, UnicodeError, TypeError) as error:
            raise UnusableValue(f"field {name!r} cannot be stored: {error}") from None

    def _value(self, value: Any, path: Any, depth: int, given: bool) -> Any:
        if value is None or type(value) in (bool, float):
            return value
        if isinstance(value, (np.ndarray, np.generic)):
            return self._array(np.asarray(value), path, depth)
        if isinstance(value, (list, tuple, range)):
            return self._list(value, path, depth, given)
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            if targets.is_tv_tensor(value):
                return self._tv_tensor(value, path, depth)
            return self._array(tensors.as_array(value), path, depth)
        if (pil := sys.modules.get("PIL.Image")) and isinstance(value, pil.Image):
            return self._picture(value, path)
        if hasattr(value, "__array__"):
            return self._array(np.asarray(value), path, depth)
        if isinstance(value, (bytes, bytearray, memoryview)):
            if role := self._before.get(path):
                self._roles[path] = role
            return bytes(value)
        return _scalar(value)

    def _list(self, values: Any, path: Any, depth: int, given: bool) -> Any:
        if depth >= frame.MAX_LIST_DEPTH:
            raise UnusableValue(f"lists nest deeper than the limit of {frame.MAX_LIST_DEPTH}")
        # Numbers become an array, so that they can be batched, unless they came in as this list.
        if not given and values and all(issubclass(t, _NUMBERS) for t in set(map(type, values))):
            array = np.array(values)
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
            return array.item() if array.dtype in _PYTHON_SCALARS else array[()]
        if role := self._role(array.shape, path):
            self._roles[path] = role
        return array.copy() if self._copy else array

    def _tv_tensor(self, value: Any, path: Any, depth: int) -> Any:
        array, role = targets.from_tv_tensor(value)
        array = self._array(array, path, depth)
        # ToImage makes an Image of a mask too.
        if role and not (role == _PLANAR and self._before.get(path) == _MASK):
            self._roles[path] = role
            if not depth:
                self._wrapped.append(path)
        return array

    def _role(self, shape: tuple[int, ...], path: Any) -> int:
        """A tensor keeps its role, but an image follows its channels if they have moved."""
        role = self._before.get(path, 0)
        if role not in (_IMAGE, _PLANAR) and (role or path != "image"):
            return role
        if len(shape) != self._rank:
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


def _scalar(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    if isinstance(value, str):
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
    if isinstance(value, float):
        return float(value)
    if isinstance(value, int):
        if int(value) not in _INT64:
            raise UnusableValue(f"{value} does not fit in int64; use a NumPy uint64 or a string")
        return int(value)
    if isinstance(value, Mapping):
        raise UnusableValue("a list cannot hold dicts; use a dict of lists")
    raise UnusableValue(
        f"it is a {type(value).__name__}; use arrays, tensors, PIL images, numbers, str, bytes, "
        "None, or lists and dicts of those"
    )


def type_name(value: Any) -> str:
    """Describes a converted value for an error, as the engine would."""
    if isinstance(value, (np.ndarray, np.generic, int, float)):
        array = np.asarray(value)
        return f"{array.dtype}{list(array.shape) or ''}"
    return "null" if value is None else "string" if isinstance(value, str) else type(value).__name__


def quits_debugger(error: BaseException) -> bool:
    """Tells ``bdb.BdbQuit``, without the cost of importing it."""
    return type(error).__name__ == "BdbQuit"
