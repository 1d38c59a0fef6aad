"""Reads a Hugging Face dataset of numbers, text and lists of numbers straight from its columns.

The values are those that ``dataset[index]`` would become, without a Python object for each number.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .values import Converted

_LISTS = ("List", "LargeList", "Sequence")
_INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
_FLOATS = ("float32", "float64")
_PYTHON_SCALARS = (np.int64, np.float64, np.bool_)


def is_hugging_face(dataset: Any) -> bool:
    library = sys.modules.get("datasets")
    return hasattr(library, "DatasetDict") and type(dataset) is vars(library)["Dataset"]


def reader(dataset: Any) -> Callable[[list[int]], list[Any]] | None:
    """Returns the function that reads some rows, or None if the dataset is not that plain."""
    form = dataset.format
    if form["type"] not in (None, "numpy", "torch"):
        return None
    if form["format_kwargs"] or form["output_all_columns"]:
        return None
    formatted = form["type"] is not None
    names = [name for name in dataset.column_names if name in form["columns"]]
    dtypes = [_dtype(dataset.features[name], form["type"]) for name in names]
    if not names or any(dtype is None for dtype in dtypes):
        return None
    tables = dataset.with_format("arrow", columns=names)
    fields = ["dataset_key" if name == "key" else name for name in names]

    agrees: bool | None = None  # Releases of the library differ in the types that they give.

    def read(indexes: list[int]) -> list[Any]:
        nonlocal agrees
        rows = None if agrees is False else from_columns(indexes)
        if rows is not None and agrees is None:
            own = dataset[indexes[0]]
            theirs = (np.asarray(own[name]).dtype for name in names)
            agrees = [np.asarray(value).dtype for value in rows[0].values()] == list(theirs)
        return rows if rows is not None and agrees else [dataset[index] for index in indexes]

    def from_columns(indexes: list[int]) -> list[Converted] | None:
        table = tables[indexes]
        arrays = [table.column(name).combine_chunks() for name in names]
        if any(map(_has_nulls, arrays)):
            return None
        columns = [_rows(*pair, formatted) for pair in zip(arrays, dtypes, strict=True)]
        return [Converted(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]

    return read


def _dtype(feature: Any, form: str | None) -> Any:
    """Returns the type that the library gives a feature's elements, or None for any other kind."""
    is_list = type(feature).__name__ in _LISTS
    element = feature.feature if is_list else feature
    if type(element).__name__ not in ("Value", "ClassLabel"):
        return None
    if form == "numpy" and not is_list and element.dtype in (*_INTEGERS, *_FLOATS):
        return np.dtype(element.dtype).type
    if element.dtype in _INTEGERS:
        return np.int64
    if element.dtype in _FLOATS:
        return np.float32 if form else np.float64
    if element.dtype == "bool":
        return np.bool_
    return str if element.dtype in ("string", "large_string") and not is_list else None


def _has_nulls(array: Any) -> bool:
    return bool(array.null_count or (hasattr(array, "flatten") and array.flatten().null_count))


def _rows(array: Any, dtype: Any, formatted: bool) -> list[Any]:
    if dtype is str:
        return list(array.to_pylist())
    if not hasattr(array, "flatten"):
        values = array.to_numpy(zero_copy_only=False).astype(dtype, copy=False)
        return list(values.tolist() if dtype in _PYTHON_SCALARS else values)
    values = array.flatten().to_numpy(zero_copy_only=False).astype(dtype, copy=False)
    ends = itertools.accumulate(array.value_lengths().to_pylist(), initial=0)
    return [
        values[start:end] if formatted or end > start else []
        for start, end in itertools.pairwise(ends)
    ]
