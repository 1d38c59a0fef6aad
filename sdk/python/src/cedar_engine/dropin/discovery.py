"""Finds the transforms that a dataset is likely to call, without calling it."""

from __future__ import annotations

import collections
import functools
import itertools
import sys
import types
from collections.abc import Iterator
from typing import Any

from .chain import type_name
from .table import is_known, is_sequence, members

_DEEPEST = 8
_MOST_OBJECTS = 5000
_MOST_MEMBERS = 32  # of one container: a longer one holds samples
# Code that uses one of these names makes its tensors by functions, or builds transforms as it runs.
_TENSOR_MAKERS = frozenset(
    {"to_tensor", "pil_to_tensor", "to_image", "ToTensor", "PILToTensor", "ToImage"}
)
# The code of these packages names no transform of the user's.
_LIBRARIES = sys.stdlib_module_names | {
    *("PIL", "cedar_engine", "datasets", "numpy", "pandas", "pyarrow", "timm", "torch"),
    *("torchvision", "transformers"),
}


def find_transforms(dataset: object) -> list[Any] | None:
    """Returns the outermost transforms, or None if nothing hints that the engine could help."""
    found: list[Any] = []
    makes_tensors = False
    seen = {id(dataset): dataset}
    queue = collections.deque([(dataset, 0)])
    while queue and len(seen) < _MOST_OBJECTS:
        value, depth = queue.popleft()
        if is_sequence(value) or is_known(value) or type_name(value).endswith(".RandomOrder"):
            found.append(value)
            if any(map(is_known, members(value))):
                continue
        if isinstance(value, types.FunctionType) and _is_users(value):
            makes_tensors |= not _TENSOR_MAKERS.isdisjoint(_names(value.__code__))
        for neighbour in _neighbours(value) if depth < _DEEPEST else ():
            if id(neighbour) not in seen and not isinstance(neighbour, (str, bytes, int, float)):
                seen[id(neighbour)] = neighbour
                queue.append((neighbour, depth + 1))
    known = any(is_known(member) for transform in found for member in members(transform))
    return found if known or makes_tensors else None


def _is_users(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] not in _LIBRARIES


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _neighbours(value: Any) -> Iterator[Any]:
    """Yields what an object refers to, by means that run none of its code."""
    cls = type(value)
    if cls in (list, tuple):
        yield from value[:_MOST_MEMBERS]
    elif cls in (dict, collections.OrderedDict):
        yield from itertools.islice(value.values(), _MOST_MEMBERS)
    elif cls is types.FunctionType:
        yield from _closure(value)
    elif cls is types.MethodType:
        yield from (value.__self__, value.__func__)
    elif cls is functools.partial:
        yield from (value.func, value.args, value.keywords)
    elif issubclass(cls, type):
        for base in filter(_is_users, value.__mro__):
            yield from vars(base).values()
    elif cls is not types.ModuleType:
        yield cls
        yield from _attributes(value)


def _attributes(value: Any) -> list[Any]:
    try:
        return list(object.__getattribute__(value, "__dict__").values())
    except AttributeError:
        return []


def _closure(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # It is not set yet.
            continue
    if _is_users(function):
        yield function.__defaults__
        names = list(_names(function.__code__))
        for value in map(function.__globals__.get, names):
            yield value
            if type(value) is types.ModuleType and value.__name__.split(".")[0] not in _LIBRARIES:
                yield from map(vars(value).get, names)  # as in config.transform
