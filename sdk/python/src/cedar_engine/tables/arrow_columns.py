"""Columns in Arrow's memory. They give the values that a Parquet file of them would."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .column import BLOCK_BYTES, ArrayColumn, Column, Rows

# Each chunk that a batch touches costs a call, so narrow columns in many small ones are joined.
_FEW_CHUNKS = 32
_SMALL_CHUNK_BYTES = 256 << 10
_NARROW_BYTES = 64


def chunked(values: Any) -> Any:
    """Returns a column as Arrow's chunked array."""
    array = values if isinstance(values, pa.ChunkedArray) else pa.array(values)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def is_file(kind: Any) -> bool:
    """Tells the struct in which Hugging Face stores an image or a sound."""
    return pa.types.is_struct(kind) and sorted(m.name for m in kind) == ["bytes", "path"]


def columns_of(name: str, array: Any) -> Iterator[tuple[str, Column]]:
    """Yields the leaves of one column, of which a struct has several, under their paths."""
    kind = array.type
    if pa.types.is_struct(kind):
        for member, inner in zip(kind, array.flatten(), strict=True):
            is_content = is_file(kind) and member.name == "bytes"
            yield from columns_of(name if is_content else f"{name}.{member.name}", inner)
    elif isinstance(kind, pa.FixedShapeTensorType):
        yield name, ArrayColumn(array.combine_chunks().to_numpy_ndarray())
    elif is_number(kind) and array.num_chunks == 1 and not array.null_count:
        yield name, ArrayColumn(array.chunk(0).to_numpy(zero_copy_only=False))
    else:
        chunks = Chunks(array)
        if _is_flat(chunks.type) and not _lists_hold_nulls(array):
            yield name, _FlatColumn(chunks)
            return
        for path, leaf, depth in _leaves(chunks.type, (), 0):
            yield ".".join((name, *path)), _NestedColumn(chunks, path, leaf, depth)


class Chunks:
    """Takes rows of a chunked array, whose own ``take`` would first join all its chunks."""

    def __init__(self, array: Any) -> None:
        self.type = _plain_type(array.type)
        if "_view" in str(array.type):  # Arrow cannot take rows of these.
            array = array.cast(self.type)
        size = array.nbytes
        scattered = _FEW_CHUNKS < array.num_chunks > size // _SMALL_CHUNK_BYTES
        if scattered and size <= _NARROW_BYTES * len(array):
            array = pa.chunked_array([array.cast(self.type).combine_chunks()])
        self.array = array
        self._chunks = array.chunks
        self._starts = np.cumsum([0, *map(len, self._chunks)])

    def take(self, rows: Rows) -> Any:
        if len(self._chunks) == 1:
            return self._chunks[0].take(rows.indexes).cast(self.type)
        layout = self._starts.tobytes()
        if layout not in rows.by_chunks:
            rows.by_chunks[layout] = self._divide(rows.indexes)
        parts, order = rows.by_chunks[layout]
        taken = [self._chunks[chunk].take(own).cast(self.type) for chunk, own in parts]
        return pa.concat_arrays(taken).take(order)

    def blocks(self) -> Iterator[Any]:
        step = max(BLOCK_BYTES * len(self.array) // max(self.array.nbytes, 1), 1)
        for chunk in self._chunks:
            for start in range(0, len(chunk), step):
                yield chunk.slice(start, step).cast(self.type)

    def _divide(self, indexes: Any) -> tuple[list[tuple[int, Any]], Any]:
        """Returns the rows to take of each chunk, and what puts them back in their order."""
        order = np.argsort(indexes)
        rising = indexes[order]
        cuts = np.searchsorted(rising, self._starts)
        parts = [
            (chunk, pa.array(rising[cuts[chunk] : cuts[chunk + 1]] - self._starts[chunk]))
            for chunk in np.flatnonzero(np.diff(cuts)).tolist()
        ]
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return parts, pa.array(back)


class _FlatColumn:
    """Numbers, strings, bytes or lists of numbers."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._nullable = any(chunk.null_count for chunk in chunks.array.chunks) or (
            pa.types.is_dictionary(chunks.array.type) and pc.any(chunks.array.is_null()).as_py()
        )
        is_list = pa.types.is_large_list(chunks.type)
        declared = _declared(chunks.type.value_type if is_list else chunks.type, int(is_list))
        self.type = {"present": declared} if self._nullable else declared

    def __len__(self) -> int:
        return len(self._chunks.array)

    def take(self, rows: Rows) -> list[Any]:
        return self._buffers(self._chunks.take(rows))

    def content(self) -> Iterator[list[Any]]:
        for block in self._chunks.blocks():
            yield [b"" if buffer is None else buffer for buffer in self._buffers(block)]

    def _buffers(self, array: Any) -> list[Any]:
        nulls = _to_numpy(array.is_null()) if self._nullable else None
        if is_number(array.type):
            zero = pa.array(np.zeros(1, array.type.to_pandas_dtype()))[0]
            return [_to_numpy(array.fill_null(zero) if array.null_count else array), None, nulls]
        if pa.types.is_large_list(array.type):
            lengths = _to_numpy(array.value_lengths().fill_null(0))
            return [_to_numpy(array.flatten()), lengths, nulls]
        if array.null_count:
            array = array.cast(pa.large_binary()).fill_null(b"")
        _, offsets, text = array.buffers()
        ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        return [np.frombuffer(text or b"", np.uint8)[ends[0] : ends[-1]], np.diff(ends), nulls]


class _NestedColumn:
    """One leaf of a column that has lists of anything but plain numbers. Its rows travel singly."""

    def __init__(self, chunks: Chunks, path: tuple[str, ...], leaf: Any, depth: int) -> None:
        self._chunks = chunks
        self._path = path
        self._dtype = leaf.to_pandas_dtype() if is_number(leaf) else None
        self._depth = depth
        declared = _declared(leaf, depth)
        self.type = {"present": declared} if declared else {}

    def __len__(self) -> int:
        return len(self._chunks.array)

    def take(self, rows: Rows) -> list[Any]:
        values = self._chunks.take(rows).to_pylist()
        return [[self._value(_pick(value, self._path), self._depth) for value in values]]

    def content(self) -> Iterator[list[Any]]:
        for block in self._chunks.blocks():
            rows = (f"{_pick(value, self._path)!a}\n" for value in block.to_pylist())
            yield ["".join(rows).encode()]

    def _value(self, value: Any, depth: int) -> Any:
        """Lists of numbers become an array where they have no nulls and are of equal length."""
        if value is None or self._dtype is None:
            return value
        if depth == 0:
            return self._dtype(value)
        if (shape := _rectangle(value, depth)) is not None:
            return np.array(value, self._dtype).reshape(shape)
        return [self._value(item, depth - 1) for item in value]


def _pick(value: Any, path: tuple[str, ...]) -> Any:
    if value is None or not path:
        return value
    if isinstance(value, list):
        return [_pick(item, path) for item in value]
    return _pick(value[path[0]], path[1:])


def _rectangle(value: list[Any], depth: int) -> list[int] | None:
    shape = []
    level = [value]
    for _ in range(depth):
        if None in level or len(lengths := set(map(len, level))) > 1:
            return None
        shape.append(max(lengths, default=0))
        level = list(itertools.chain.from_iterable(level))
    return None if None in level else shape


def _leaves(kind: Any, path: tuple[str, ...], depth: int) -> Iterator[tuple[Any, Any, int]]:
    """Yields the path to each leaf of a type, its type, and how many lists lie around it."""
    if pa.types.is_large_list(kind):
        yield from _leaves(kind.value_type, path, depth + 1)
    elif pa.types.is_struct(kind):
        for member in kind:
            yield from _leaves(member.type, (*path, member.name), depth)
    else:
        yield path, kind, depth


def _plain_type(kind: Any) -> Any:
    """Returns the type of numbers, large strings, large lists and structs that stands for one."""
    types = pa.types
    if is_number(kind) or types.is_null(kind):
        return kind
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(kind.storage_type)
    if types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if types.is_map(kind):
        members = {"key": _plain_type(kind.key_type), "value": _plain_type(kind.item_type)}
        return pa.large_list(pa.struct(members))
    if types.is_struct(kind):
        return pa.struct({member.name: _plain_type(member.type) for member in kind})
    if hasattr(kind, "value_type") and not types.is_run_end_encoded(kind):
        return pa.large_list(_plain_type(kind.value_type))
    if types.is_decimal(kind):
        return pa.float64() if kind.scale else pa.int64()
    if types.is_temporal(kind) and not types.is_interval(kind):
        return pa.int32() if kind.bit_width == 32 else pa.int64()
    if not types.is_nested(kind) and "string" in str(kind):
        return pa.large_string()
    if not types.is_nested(kind) and "binary" in str(kind):
        return pa.large_binary()
    raise TypeError(f"a field cannot hold Arrow's type {kind}")


def _declared(leaf: Any, depth: int) -> dict[str, Any]:
    if is_number(leaf):
        dtype = np.dtype(leaf.to_pandas_dtype()).name
        return {"kind": "tensor", "dtype": dtype, "shape": [-1] * depth} if depth < 2 else {}
    if depth:
        return {"kind": "list"}
    if pa.types.is_null(leaf):
        return {}
    return {"kind": "string" if pa.types.is_large_string(leaf) else "bytes"}


def is_number(kind: Any) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind))


def _is_flat(kind: Any) -> bool:
    if pa.types.is_large_list(kind):
        return is_number(kind.value_type)
    return not (pa.types.is_nested(kind) or pa.types.is_null(kind))


def _lists_hold_nulls(array: Any) -> bool:
    lists = (getattr(chunk, "storage", chunk) for chunk in array.chunks)
    return any(hasattr(chunk, "flatten") and chunk.flatten().null_count for chunk in lists)


def _to_numpy(array: Any) -> Any:
    return array.to_numpy(zero_copy_only=False)
