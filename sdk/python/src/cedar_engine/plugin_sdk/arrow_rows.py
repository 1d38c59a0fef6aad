"""Reads a Hugging Face dataset of numbers, text and lists of numbers straight from its columns.

The values are those that ``dataset[index]`` would become, without a Python object for each number.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .frame import Column, Columns

_LISTS = ("List", "LargeList", "Sequence")
_INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
_FLOATS = ("float32", "float64")


def is_hugging_face(dataset: Any) -> bool:
    library = sys.modules.get("datasets")
    return hasattr(library, "DatasetDict") and type(dataset) is vars(library)["Dataset"]


def reader(dataset: Any) -> Callable[[list[int]], Columns | list[Any]] | None:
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

    def read(indexes: list[int]) -> Columns | list[Any]:
        nonlocal agrees
        if agrees is not False and (columns := from_table(indexes)) is not None:
            if agrees is None:
                agrees = _has_types(dataset[indexes[0]], names, dtypes)
            if agrees:
                return columns
        return [dataset[i] for i in indexes] if formatted else list(dataset.__getitems__(indexes))

    def from_table(indexes: list[int]) -> Columns | None:
        table = tables[indexes]
        columns = {}
        for name, field, dtype in zip(names, fields, dtypes, strict=True):
            column = _column(table.column(name).combine_chunks(), dtype, formatted)
            if column is None:
                return None
            columns[field] = column
        return Columns(len(indexes), columns)

    return read


def _has_types(row: Any, names: list[str], dtypes: list[Any]) -> bool:
    pairs = zip(names, dtypes, strict=True)
    return all(dtype is str or np.asarray(row[name]).dtype == dtype for name, dtype in pairs)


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


def _column(array: Any, dtype: Any, formatted: bool) -> Column | None:
    """Returns None if a value is or holds a null, or is an empty list that has no type."""
    if array.null_count:
        return None
    if dtype is str:
        array = array.cast("large_string")
        _, offsets, text = array.buffers()
        ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        data = np.frombuffer(text or b"", np.uint8)[ends[0] : ends[-1]]
        return Column(data, np.diff(ends), is_text=True)
    lengths = None
    if hasattr(array, "flatten"):
        lengths = array.value_lengths().to_numpy().astype(np.int64)
        array = array.flatten()
        if array.null_count or not (formatted or lengths.all()):
            return None
    return Column(array.to_numpy(zero_copy_only=False).astype(dtype, copy=False), lengths)
