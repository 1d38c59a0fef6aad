"""Dotted names as paths into dicts and through lists, by the rules of the engine's core/record."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import plain

CONTAINERS = (dict, list)
_NUMBERS = (int, float, np.number, np.bool_)


class Leaf(NamedTuple):
    """What is known of the numbers that a path leads to, which one sample may not show."""

    dtype: np.dtype[Any] | None = None
    empty: tuple[int, ...] = ()  # the shape if there are none


def declared(member: Mapping[str, Any]) -> Leaf:
    """Takes the engine's description of a member."""
    dtype = member.get("dtype")
    if dtype in (None, "bfloat16"):  # NumPy does not know that by name.
        return Leaf()
    return Leaf(np.dtype(dtype), (0,) * member.get("depth", 0))


def split(holder: dict[str, Any], path: str) -> tuple[str, str | None] | None:
    """Returns the longest key that a path starts with, and the rest of the path if there is any."""
    if dict.__contains__(holder, path):
        return path, None
    return parent(holder, path)


def parent(holder: dict[str, Any], path: str) -> tuple[str, str] | None:
    """Returns the longest key that a path leads into, and the rest of the path."""
    end = len(path)
    while (end := path.rfind(".", 0, end)) >= 0:
        if dict.__contains__(holder, path[:end]):
            return path[:end], path[end + 1 :]
    return None


def holds_dict(value: Any) -> bool:
    """Reports whether a value is a dict, or a list with one at any depth."""
    if not isinstance(value, list):
        return isinstance(value, dict)
    kinds = set(map(type, value))
    return any(issubclass(kind, CONTAINERS) for kind in kinds) and any(map(holds_dict, value))


def takes_members(value: Any) -> bool:
    """Reports whether a value has dicts to store a member in, or is a list that might have had."""
    return holds_dict(value) or (isinstance(value, list) and not value)


def is_vacant(value: Any) -> bool:
    """Reports whether a value has only lists and nulls, so that any path may lead into it."""
    return value is None or (isinstance(value, list) and all(map(is_vacant, value)))


def leaves(holder: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Returns what is no dict and lies outside lists, by its path. A dotted key overrides."""
    found: dict[str, Any] = {}
    for key, value in holder.items():
        if isinstance(value, Mapping):
            found = leaves(value, f"{prefix}{key}.") | found
        else:
            found[f"{prefix}{key}"] = value
    return found


def has(value: Any, path: str) -> bool:
    """Reports whether a path leads to anything."""
    if isinstance(value, list):
        return any(has(item, path) for item in value)
    if not isinstance(value, dict) or (step := split(value, path)) is None:
        return False
    return step[1] is None or has(value[step[0]], step[1])


def in_list(value: Any, path: str) -> bool:
    """Reports whether a path leads through a list."""
    if not isinstance(value, dict):
        return isinstance(value, list)
    step = split(value, path)
    return step is not None and step[1] is not None and in_list(value[step[0]], step[1])


def follow(value: Any, path: str) -> Any:
    """Returns what a path leads to, with None wherever the member is missing."""
    if isinstance(value, list):
        return [follow(item, path) for item in value]
    if not isinstance(value, dict) or (step := split(value, path)) is None:
        return None
    return value[step[0]] if step[1] is None else follow(value[step[0]], step[1])


def pack(value: Any, leaf: Leaf) -> Any:
    """Gives a part of a dict the form of a field: lists of numbers are arrays where they can be."""
    if type(value) in plain.NARROW:
        return value.stored.type(value)
    if type(value) is int:
        return float(value) if leaf.dtype == np.float64 and float(value) == value else value
    if not isinstance(value, list) or holds_dict(value):
        return value
    if not value:
        return value if leaf.dtype is None or not leaf.empty else np.zeros(leaf.empty, leaf.dtype)
    array = plain.to_array(value)
    if array is not None and not (array.dtype == np.int64 and leaf.dtype == np.float64):
        return array
    if _holds_text(value):
        return value
    inner = Leaf(leaf.dtype, leaf.empty[1:])
    items = [pack(item, inner) for item in value]
    stacked = _stack(items)
    return items if stacked is None else stacked


def _holds_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and any(map(_holds_text, value)))


def _stack(items: list[Any]) -> Any:
    torch = sys.modules.get("torch")
    if torch and all(isinstance(item, torch.Tensor) for item in items):
        return torch.stack(items) if len({item.shape for item in items}) == 1 else None
    if not all(isinstance(item, (np.ndarray, *_NUMBERS)) for item in items):
        return None
    arrays = list(map(np.asarray, items))
    if len({(array.shape, array.dtype == bool) for array in arrays}) > 1:
        return None
    stacked = np.array(arrays)
    whole = (array for array in arrays if array.dtype.kind in "iu")
    if stacked.dtype.kind == "f" and any(
        a.astype(stacked.dtype).tolist() != a.tolist() for a in whole
    ):
        return None
    return stacked


def column(value: Any, path: str, leaf: Leaf) -> Any:
    """Returns what a path through a list leads to, as a field, and None for any other path."""
    if in_list(value, path) and (has(value, path) or is_vacant(value)):
        return pack(follow(value, path), leaf)
    return None


def repeats(value: Any, path: str, field: Any) -> bool:
    """Reports whether a field holds what the engine has also stored at its path into a value."""
    return (has(value, path) or (isinstance(value, list) and not value)) and fits(
        value, path, field
    )


def fits(value: Any, path: str, new: Any) -> bool:
    """Reports whether ``new`` has a row for each item of the lists that a path leads through."""
    if isinstance(value, list):
        has_rows = isinstance(new, list | tuple) or (isinstance(new, np.ndarray) and new.ndim > 0)
        if not has_rows or len(new) != len(value):
            return False
        return all(
            row is None or fits(item, path, row) for item, row in zip(value, new, strict=True)
        )
    if not isinstance(value, dict):
        return False
    step = _descent(value, path)
    return step is None or fits(value[step[0]], step[1], new)


def _descent(holder: dict[str, Any], path: str) -> tuple[str, str] | None:
    """Returns the member that a path to write goes on in, and the rest of the path."""
    step = None if dict.__contains__(holder, path) else parent(holder, path)
    return step if step and isinstance(holder[step[0]], CONTAINERS) else None


def put(value: Any, path: str, new: Any, is_row: bool = False) -> None:
    """Stores what ``fits``. A null does not make a member that was missing from a list's item."""
    if isinstance(value, list):
        for item, row in zip(value, [None] * len(value) if new is None else new, strict=True):
            put(item, path, row, True)
    elif not isinstance(value, dict):
        return
    elif step := _descent(value, path):
        put(value[step[0]], step[1], new, is_row)
    elif dict.__contains__(value, path) or new is not None or not is_row:
        was_list = isinstance(dict.get(value, path), list)
        if isinstance(new, np.generic) or (isinstance(new, np.ndarray) and was_list):
            new = plain.from_array(new) if new.dtype.kind not in "USOT" else new.tolist()
        value[path] = new


def remove(value: Any, path: str) -> None:
    """Deletes all that a path leads to."""
    if isinstance(value, list):
        for item in value:
            remove(item, path)
    elif isinstance(value, dict) and (step := split(value, path)):
        if step[1] is None:
            del value[path]
        else:
            remove(value[step[0]], step[1])


def copied(value: Any) -> Any:
    """Copies the dicts and lists of a value, and nothing that they hold."""
    if isinstance(value, dict):
        return {name: copied(member) for name, member in value.items()}
    return list(map(copied, value)) if type(value) is list else value
