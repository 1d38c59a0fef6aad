"""Columns that hold dicts, from Arrow's structs or from Python's own objects."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ..plugin_sdk import frame, plain
from ..plugin_sdk.values import Converter, UnusableValue
from . import arrow_columns
from .column import Column, Rows

_BLOCK_ROWS = 1024


def columns_of(name: str, values: Any) -> list[tuple[str, Column]]:
    """Returns the fields of a column that is no plain array of numbers."""
    is_python = isinstance(values, list | tuple) or getattr(values, "dtype", None) == "O"
    try:
        array = arrow_columns.chunked(values)
    except (TypeError, ValueError, OverflowError):
        if not (is_python and any(isinstance(row, dict | list | tuple) for row in values)):
            raise
        return [(name, _ObjectColumn(name, values, {"varies": True}))]
    leaves = list(arrow_columns.columns_of(name, array))
    if [field for field, _ in leaves] == [name] or arrow_columns.is_file(array.type):
        return leaves
    column = StructColumn(name, array, dict(leaves))
    if is_python and not all(_is_exactly(row, array.type) for row in values):
        return [(name, _ObjectColumn(name, values, {"members": column.members}))]
    return [(name, column)]


class StructColumn:
    """Structs, or lists of them. Its rows travel singly, and its ``leaves`` as columns."""

    def __init__(self, name: str, array: Any, leaves: dict[str, Column]) -> None:
        self.leaves = leaves
        self._chunks = arrow_columns.Chunks(array)
        kind = self._chunks.type
        self._parsed = set(_json_paths(array.type, name, False, False))
        self.members: dict[str, Any] = {}
        self._describe(kind, name, len(name) + 1, 0)
        is_struct = pa.types.is_struct(kind)
        declared = {"kind": "struct" if is_struct else "list", "uniform": is_struct}
        self.type: dict[str, Any] = {"present": declared | {"members": self.members}}
        self._convert = self._converter(kind, name, in_list=False)

    def __len__(self) -> int:
        return len(self._chunks.array)

    def take(self, rows: Rows) -> list[Any]:
        return [list(map(self._convert, self._chunks.take(rows).to_pylist()))]

    def content(self) -> Iterator[list[Any]]:
        for leaf in self.leaves.values():
            yield from leaf.content()

    def _describe(self, kind: Any, path: str, start: int, depth: int) -> None:
        inner, lists = kind, 0
        while pa.types.is_large_list(inner):
            inner, lists = inner.value_type, lists + 1
        if path in self._parsed:
            self.members[path[start:]] = {"type": {"varies": True}}
            return
        if not pa.types.is_struct(inner):
            member = {"type": self.leaves[path].type, "depth": depth + lists}
            if arrow_columns.is_number(inner):
                member["dtype"] = np.dtype(inner.to_pandas_dtype()).name
            self.members[path[start:]] = member
            return
        if lists and not depth and path[start:]:
            self.members[path[start:]] = {"type": {"present": {"kind": "list"}}, "objects": True}
        is_file = arrow_columns.is_file(inner) and not depth + lists
        for member in inner:
            own = path if is_file and member.name == "bytes" else f"{path}.{member.name}"
            self._describe(member.type, own, start, depth + lists)

    def _converter(self, kind: Any, path: str, in_list: bool) -> Callable[[Any], Any]:
        """Returns what gives pyarrow's values the types of their numbers, and parses their JSON."""
        if pa.types.is_large_list(kind):
            item = self._converter(kind.value_type, path, True)
            return lambda value: value and list(map(item, value))
        if pa.types.is_struct(kind):
            members = {m.name: self._converter(m.type, f"{path}.{m.name}", in_list) for m in kind}
            files = {m.name for m in kind if arrow_columns.is_file(m.type) and not in_list}
            return lambda value: value and _struct(value, members, files)
        if path in self._parsed:
            return lambda text: None if text is None else _parse(text)
        if not arrow_columns.is_number(kind) or np.dtype(kind.to_pandas_dtype()) in plain.OWN_TYPES:
            return lambda value: value
        number = kind.to_pandas_dtype()
        return lambda value: None if value is None else number(value)


def _json_paths(kind: Any, path: str, in_list: bool, in_object: bool) -> Iterator[str]:
    """Yields the members of a list's objects that have the JSON type, as a call's arguments."""
    if getattr(kind, "extension_name", None) == "arrow.json" and in_object:
        yield path
    elif pa.types.is_struct(kind):
        for member in kind:
            yield from _json_paths(member.type, f"{path}.{member.name}", in_list, in_list)
    elif pa.types.is_nested(kind) and hasattr(kind, "value_type"):
        yield from _json_paths(kind.value_type, path, True, in_object)


def _parse(text: str) -> Any:
    sample = {"object": {"member": json.loads(text)}}
    return Converter(batched=False, copy=False).convert(sample, {}, {})[0]["object"]["member"]


def _struct(value: dict[str, Any], members: dict[str, Any], files: set[str]) -> dict[str, Any]:
    converted = {}
    for name, member in value.items():
        if name in files:
            converted[name] = member and member["bytes"]
            converted[f"{name}.path"] = member and member["path"]
        else:
            converted[name] = members[name](member)
    return converted


def _is_exactly(value: Any, kind: Any) -> bool:
    """Reports whether Arrow has added no member to a value, moved none and made no int a float."""
    if isinstance(value, dict):
        same = pa.types.is_struct(kind) and list(value) == [member.name for member in kind]
        return same and all(map(_is_exactly, value.values(), (member.type for member in kind)))
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == "O":
        return all(_is_exactly(item, kind.value_type) for item in value)
    return not (type(value) is int and pa.types.is_floating(kind))


class _ObjectColumn:
    """Rows that differ in their members or types, and keep their own, as those of JSON do."""

    def __init__(self, name: str, values: Any, declared: dict[str, Any]) -> None:
        self.type = declared
        convert = Converter(batched=False, copy=False).convert
        try:
            self._rows = [convert({name: row}, {}, {})[0][name] for row in values]
        except UnusableValue as error:
            raise ValueError(error) from None

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, rows: Rows) -> list[Any]:
        return [[self._rows[index] for index in rows.indexes.tolist()]]

    def content(self) -> Iterator[list[Any]]:
        for start in range(0, len(self), _BLOCK_ROWS):
            block = {"rows": self._rows[start : start + _BLOCK_ROWS]}
            yield [frame.encode([frame.Entry("", 0, 0, block, {})])]
