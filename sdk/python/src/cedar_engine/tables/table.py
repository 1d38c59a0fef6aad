"""A DataFrame, an Arrow table or a dict of arrays, as a source that gives rows in columns."""

from __future__ import annotations

import hashlib
import importlib.util
import itertools
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import PipelineError
from ..plugin_sdk import Operator, frame
from .column import ArrayColumn, Column, Rows, holds_numbers

_MOST_FIELDS = 4096


class Table:
    """Views the user's columns, and copies only those that are Python objects."""

    def __init__(self, given: Any, converted_rows: int | None = None) -> None:
        """``converted_rows`` makes a table that is good only for having been checked."""
        self._columns: dict[str, Column] = {}
        lengths = {}
        for name, values in _named_columns(given):
            head = _head(values, converted_rows)
            for field, column in _fields_of(name, head):
                lengths[field] = len(column if head is values else values)
                if field in self._columns:
                    raise PipelineError(f"the table has two columns named {field!r}: rename one")
                self._columns[field] = column
        if not 0 < len(self._columns) <= _MOST_FIELDS:
            raise PipelineError(
                f"the table has {len(self._columns)} columns, and needs from 1 to {_MOST_FIELDS}"
            )
        (first, self._length), *others = lengths.items()
        for name, length in others:
            if length != self._length:
                raise PipelineError(
                    f"column {name!r} has {length} rows, but {first!r} has {self._length}"
                )
        self._leaves: dict[str, Column] = {}
        for name, column in self._columns.items():
            self._leaves |= getattr(column, "leaves", {name: column})

    def __len__(self) -> int:
        return self._length

    def gather(self, indexes: Any, fields: Sequence[str]) -> dict[str, Any]:
        """Returns some rows of some fields or paths, as the engine takes them."""
        rows, gathered = Rows(indexes), {}
        for name in fields:
            column = self._columns[name] if name in self._columns else self._leaves.get(name)
            # For a path that has no column, the engine asks again for its field.
            gathered[name] = [[None] * len(indexes)] if column is None else column.take(rows)
        return gathered

    def operator(self, name: str) -> Operator:
        """Returns the source, which is known by the values that the table has at this moment."""
        leaves = _ports(self._leaves)
        digests = [_digest(self._leaves[port["field"]]) for port in leaves]
        spec = {
            "name": name,
            "kind": "source",
            "writes": _ports(self._columns),
            "code": hashlib.sha256(json.dumps([leaves, digests]).encode()).hexdigest(),
            "dataset": {"len": self._length, "columns": True},
        }
        return Operator(spec, lambda: lambda: self)


def _ports(columns: Mapping[str, Column]) -> list[dict[str, Any]]:
    return [{"field": field, **columns[field].type} for field in sorted(columns)]


def _head(values: Any, rows: int | None) -> Any:
    """Returns the first rows of a column, or all if it cannot be cut."""
    is_sliced = isinstance(values, list | tuple | np.ndarray) and getattr(values, "ndim", 1) > 0
    if rows is None or not (is_sliced or hasattr(values, "iloc") or hasattr(values, "slice")):
        return values
    return getattr(values, "iloc", values)[:rows]


def _digest(column: Column) -> list[str]:
    hashes: list[Any] = []
    for buffers in column.content():
        hashes = hashes or [hashlib.sha256() for _ in buffers]
        for hashed, buffer in zip(hashes, buffers, strict=True):
            hashed.update(buffer)
    return [hashed.hexdigest() for hashed in hashes]


def _named_columns(table: Any) -> Iterator[tuple[str, Any]]:
    pandas = sys.modules.get("pandas")
    if isinstance(table, Mapping) and pandas is not None:
        kinds = pandas.Series | pandas.DataFrame
        _check_one_order({name: v.index for name, v in table.items() if isinstance(v, kinds)})
    if isinstance(table, Mapping) or (pandas is not None and isinstance(table, pandas.DataFrame)):
        yield from ((str(name), values) for name, values in table.items())
        return
    if not hasattr(table, "__arrow_c_stream__") or hasattr(table, "read_next_batch"):
        raise TypeError(
            "from_table takes a DataFrame, an Arrow table or a dict of arrays such as "
            f'{{"x": X, "y": y}}, and not a {type(table).__name__}'
        )
    _need_pyarrow(f"a {type(table).__name__}")
    import pyarrow

    table = pyarrow.table(table)
    yield from zip(table.column_names, table.columns, strict=True)


def _check_one_order(indexes: Mapping[Any, Any]) -> None:
    """pandas would pair such columns by their labels, and NumPy by their positions."""
    for (a, first), (b, second) in itertools.pairwise(indexes.items()):
        if len(first) == len(second) and not first.equals(second) and first.isin(second).all():
            raise PipelineError(
                f"columns {a!r} and {b!r} have the same index in different orders: pass "
                "pd.DataFrame(columns) to pair their rows by index, or each one's .to_numpy() to "
                "pair them by position"
            )


def _fields_of(name: str, values: Any) -> list[tuple[str, Column]]:
    if not name:
        raise PipelineError("a column of the table has an empty name: rename it")
    if name.rstrip("_") == "key":  # It makes way for the sample's own key, as in a file.
        name += "_"
    if isinstance(values, str | bytes | Mapping | Iterator) or getattr(values, "ndim", 1) == 0:
        raise PipelineError(f"column {name!r} needs a value for each row, and not {values!r:.60}")
    try:
        values = _unwrapped(values)
        if holds_numbers(values):
            if values.ndim > frame.MAX_RANK:
                raise ValueError(f"it has more than {frame.MAX_RANK} dimensions")
            return [(name, ArrayColumn(np.asarray(values)))]
        _need_pyarrow(f"column {name!r}, which is no array of numbers,")
        from .nested_columns import columns_of

        return columns_of(name, values)
    except (TypeError, ValueError, NotImplementedError, OverflowError) as error:
        raise PipelineError(
            f"column {name!r} cannot be read ({error}): convert it to numbers, text, bytes or "
            "lists and dicts of those, or leave it out"
        ) from error


def _unwrapped(values: Any) -> Any:
    """Returns the NumPy array behind a tensor, a Series or a DataFrame, if there is one."""
    torch, pandas = sys.modules.get("torch"), sys.modules.get("pandas")
    if torch is not None and isinstance(values, torch.Tensor):
        return values.numpy(force=True)
    if pandas is not None and isinstance(values, pandas.Series | pandas.DataFrame):
        is_vector = values.ndim == 2
        plain = is_vector or (isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf")
        return values.to_numpy() if plain else values
    if isinstance(values, list | tuple | range) and len(values):
        kinds = set(map(type, values))
        if kinds <= {int, float} or kinds == {bool}:
            return np.array(values, np.int64 if kinds == {int} else None)
        if kinds == {np.ndarray} and np.ndim(values[0]) > 1:
            return np.stack(values)
    return values


def _need_pyarrow(what: str) -> None:
    if importlib.util.find_spec("pyarrow") is None:
        raise ModuleNotFoundError(f"{what} needs pyarrow: pip install pyarrow", name="pyarrow")
