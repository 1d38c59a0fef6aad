"""The numbers inside a dict, which are Python's own, as ``json.loads`` gives them.

One of a narrower type, as Parquet has, is of a subclass that remembers it. So it still works with
``json`` and templates, and goes back to the engine as it came.
"""

from __future__ import annotations

from typing import Any

import numpy as np

OWN_TYPES = frozenset(map(np.dtype, (bool, np.int64, np.float64)))
INT64 = range(-(1 << 63), 1 << 63)


class Int(int):
    stored: np.dtype[Any]


class Float(float):
    stored: np.dtype[Any]


class Numbers(list[Any]):
    stored: np.dtype[Any]


NARROW = (Int, Float)


def from_array(array: Any) -> Any:
    """Returns a NumPy scalar as a number, and an array as lists."""
    if array.dtype in OWN_TYPES:
        return array.tolist()
    if array.ndim > 1:
        return [from_array(row) for row in array]
    kind = Numbers if array.ndim else Int if array.dtype.kind in "iu" else Float
    value = kind(array.tolist())
    value.stored = array.dtype
    return value


def to_array(values: list[Any]) -> Any:
    """Returns a list of only ints or only floats as an array, and None for any other."""
    if not values or not (type(values[0]) in (int, float) or isinstance(values[0], np.number)):
        return None
    if len(set(map(type, values))) > 1:
        return None
    if isinstance(values[0], np.number):
        return np.array(values) if values[0].dtype.kind in "iuf" else None
    wide = np.int64 if type(values[0]) is int else np.float64
    stored = values.stored if type(values) is Numbers else np.dtype(wide)
    if wide is np.float64:
        return np.array(values, wide if stored.kind in "iu" else stored)
    low, high = min(values), max(values)
    candidates: list[np.dtype[Any]] = [stored, np.dtype(np.int64), np.dtype(np.uint64)]
    for dtype in candidates:
        if dtype.kind not in "iu" or np.iinfo(dtype).min <= low <= high <= np.iinfo(dtype).max:
            return np.array(values, dtype)
    return None
