"""The frame encoding, which carries samples between the engine and Python.

A tensor is a NumPy view of the frame. A scalar is an ``int``, ``float`` or ``bool`` where that
loses nothing (int64, float64, bool), and a NumPy scalar otherwise. The other kinds of value are
``bytes``, ``str``, ``list``, ``dict`` and ``None``. Numbers inside a dict are Python's own.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import plain

VERSION = 1
MAX_RANK = 8
MAX_DEPTH = 128
ROLES = ("none", "image", "planar", "mask", "boxes", "box_values", "audio", "tokens", "keypoints")
_NUMBERS = len(ROLES)  # the role of a plain list of numbers

_MAGIC = b"CDRF"
_NULL, _TENSOR, _BYTES, _STRING, _LIST, _STRUCT = range(6)
_DTYPES = {
    code: np.dtype(name)
    for code, name in enumerate(
        ("?", "u1", "i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"), 1
    )
}
_BFLOAT16 = 13
_DTYPE_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_SCALARS = {
    bool: (1, struct.Struct("<?")),
    int: (9, struct.Struct("<q")),
    float: (12, struct.Struct("<d")),
}
_SCALAR_LAYOUTS = dict(_SCALARS.values())

_HEADER = struct.Struct("<4sIII")
_SAMPLE = struct.Struct("<QIII")  # ends with the length of the key
_LENGTH = struct.Struct("<I")
_VALUE = struct.Struct("<BBBBQQ")
_DIMS = [struct.Struct(f"<{rank}I") for rank in range(MAX_RANK + 1)]

# Keys are file names, which need not be valid UTF-8. This carries their bytes both ways.
_TEXT_ERRORS = "surrogateescape"


Roles = dict[Any, int]
"""Indexes into ``ROLES`` by field name. What a list or a dict holds goes by ``inner``."""


def inner(path: Any, step: str | int) -> Any:
    """Returns the key in ``Roles`` of an item or a member. Outside lists it is a dotted name."""
    return f"{path}.{step}" if type(path) is type(step) is str else (path, step)


class FrameError(ValueError):
    """Bytes that are not a frame that this module can read."""


class Entry(NamedTuple):
    """One sample of a frame."""

    key: str
    seed: int
    origin: int
    fields: dict[str, Any]
    roles: Roles


class Column(NamedTuple):
    """One field of several samples. The values lie one after another in ``data``."""

    data: Any  # an array of one dimension
    lengths: Any = None  # of each vector or string, in elements; None for scalars
    is_text: bool = False


class Columns(NamedTuple):
    """Samples that have the same fields, each with no role and no null."""

    samples: int
    fields: dict[str, Column]


def decode(frame: Any, base: Any = None) -> list[Entry]:
    """Reads the frame that starts at the first byte of a buffer.

    Payload offsets count from the start of ``base``, which defaults to the frame. Arrays are views
    of that buffer, and writable if it is. They keep alive the object that exports it (that behind
    a ``memoryview``, not the view), but do not stop ``mmap.close`` from unmapping it.
    """
    try:
        magic, version, count, size = _HEADER.unpack_from(frame)
        if magic != _MAGIC:
            raise ValueError("it does not start with a frame header")
        if version != VERSION:
            raise ValueError(f"it has version {version}, and this package reads version {VERSION}")
        if size > len(frame):
            raise ValueError("its table ends too soon")
        return _entries(bytes(memoryview(frame)[:size]), count, frame if base is None else base)
    except (struct.error, ValueError, TypeError, LookupError, OverflowError) as error:
        raise FrameError(f"bad frame: {error}") from error


def _entries(table: bytes, count: int, base: Any) -> list[Entry]:
    entries = []
    view = memoryview(base)
    at = _HEADER.size
    for _ in range(count):
        seed, origin, field_count, length = _SAMPLE.unpack_from(table, at)
        at += 20 + length
        key = table[at - length : at].decode("utf-8", _TEXT_ERRORS)
        fields = {}
        roles: Roles = {}
        for _ in range(field_count):
            (length,) = _LENGTH.unpack_from(table, at)
            at += 4 + length
            name = table[at - length : at].decode("utf-8", _TEXT_ERRORS)
            fields[name], at = _value(table, at, view, roles, name, 0, False)
        if len(fields) != field_count:
            raise ValueError("a field appears twice")
        # This skips the named tuple's constructor, which is written in Python.
        entries.append(tuple.__new__(Entry, (key, seed, origin, fields, roles)))
    if at != len(table):
        raise ValueError("its table has the wrong size")
    return entries


def _value(
    table: bytes, at: int, base: memoryview, roles: Roles, path: Any, depth: int, in_dict: bool
) -> tuple[Any, int]:
    kind, dtype, role, rank, offset, length = _VALUE.unpack_from(table, at)
    at += 20
    if role and role != _NUMBERS:
        roles[path] = role
    if kind == _TENSOR:
        if (
            not rank
            and (scalar := _SCALAR_LAYOUTS.get(dtype))
            and length == scalar.size
            and not offset % length
        ):
            return scalar.unpack_from(base, offset)[0], at
        array = np.ndarray(_DIMS[rank].unpack_from(table, at), _dtype_of(dtype), base, offset)
        if array.nbytes != length or offset % array.itemsize:
            raise ValueError("a tensor is not aligned, or its length does not match its shape")
        if role == _NUMBERS or (in_dict and not rank):
            return plain.from_array(array), at + 4 * rank
        return (array if rank else array[()]), at + 4 * rank
    if kind in (_STRING, _BYTES):
        data = base[offset : offset + length]
        if len(data) != length:
            raise ValueError(f"{length} bytes at offset {offset} are out of range")
        return (str(data, "utf-8", _TEXT_ERRORS) if kind == _STRING else bytes(data)), at
    if kind == _NULL:
        return None, at
    if kind > _STRUCT or depth >= MAX_DEPTH:
        raise ValueError(f"unknown kind {kind}, or values that nest too deep")
    if kind == _STRUCT:
        return _members(table, at, base, roles, path, depth + 1, length)
    items = []
    for index in range(length):
        item, at = _value(table, at, base, roles, (path, index), depth + 1, in_dict)
        items.append(item)
    return items, at


def _members(
    table: bytes, at: int, base: memoryview, roles: Roles, path: Any, depth: int, length: int
) -> tuple[dict[str, Any], int]:
    members = {}
    for _ in range(length // 2):
        kind, _, _, _, offset, size = _VALUE.unpack_from(table, at)
        if kind != _STRING or offset + size > len(base):
            raise ValueError("a struct's member has no name")
        name = str(base[offset : offset + size], "utf-8", _TEXT_ERRORS)
        kind, _, role, _, offset, size = _VALUE.unpack_from(table, at + 20)
        if kind == _STRING and not role and offset + size <= len(base):  # as most members are
            members[name] = str(base[offset : offset + size], "utf-8", _TEXT_ERRORS)
            at += 40
            continue
        members[name], at = _value(table, at + 20, base, roles, inner(path, name), depth, True)
    if 2 * len(members) != length:
        raise ValueError("a struct has a member twice, or a name with no value")
    return members, at


class Writer:
    """Copies payloads into a buffer as samples are added, and builds the table that describes them.

    ``reserve(n)`` returns the buffer, grown to at least ``n`` bytes with its content kept. Payloads
    start at offset ``start``, and ``end`` is the offset after the last. With ``shares_names``,
    members of one name point to the same payload.
    """

    def __init__(
        self, reserve: Callable[[int], memoryview], start: int, shares_names: bool = True
    ) -> None:
        self.end = start
        self._shares_names = shares_names
        self._members: dict[str, bytearray] = {}  # the values that name members
        self._reserve = reserve
        self._buffer = reserve(start)
        self._table = bytearray(_HEADER.size)
        self._count = 0
        self._names: dict[str, bytes] = {}

    def add(
        self, key: str, seed: int, origin: int, fields: Mapping[str, Any], roles: Roles
    ) -> None:
        """Appends a sample."""
        table, text = self._table, key.encode("utf-8", _TEXT_ERRORS)
        table += _SAMPLE.pack(seed, origin, len(fields), len(text))
        table += text
        for name, value in fields.items():
            table += self._names.get(name) or self._name(name)
            self._value(value, roles, name)
        self._count += 1

    def add_columns(self, columns: Columns) -> None:
        """Appends samples whose origins count from 0, at no cost for each."""
        count = columns.samples
        parts = [_repeated(_SAMPLE.pack(0, 0, len(columns.fields), 0), count)]
        parts[0][:, 8:12] = _as_bytes(np.arange(count), "<u4")
        for name, (data, lengths, is_text) in columns.fields.items():
            start = self._place(data.nbytes)
            np.ndarray(data.shape, data.dtype, self._buffer, start)[...] = data
            sizes = (np.ones(count, np.int64) if lengths is None else lengths) * data.itemsize
            rank = int(lengths is not None and not is_text)
            kind, dtype = (_STRING, 0) if is_text else (_TENSOR, _DTYPE_CODES[data.dtype])
            head = self._name(name) + bytes((kind, dtype, 0, rank))
            offsets = np.where(sizes, start + np.cumsum(sizes) - sizes, 0)
            parts += [_repeated(head, count), _as_bytes(offsets, "<u8"), _as_bytes(sizes, "<u8")]
            if rank:
                parts.append(_as_bytes(lengths, "<u4"))
        self._table += np.hstack(parts).data
        self._count += count

    def table(self) -> bytearray:
        """Returns the table of the samples added so far."""
        _HEADER.pack_into(self._table, 0, _MAGIC, VERSION, self._count, len(self._table))
        return self._table

    def _name(self, name: str) -> bytes:
        text = name.encode("utf-8", _TEXT_ERRORS)
        self._names[name] = encoded = _LENGTH.pack(len(text)) + text
        return encoded

    def _value(self, value: Any, roles: Roles, path: Any, in_dict: bool = False) -> None:
        role = roles.get(path, 0)
        if scalar := _SCALARS.get(type(value)):
            dtype, layout = scalar
            offset = self._place(layout.size)
            layout.pack_into(self._buffer, offset, value)
            self._table += _VALUE.pack(_TENSOR, dtype, role, 0, offset, layout.size)
        elif isinstance(value, str):
            self._payload(_STRING, role, value.encode("utf-8", _TEXT_ERRORS))
        elif isinstance(value, bytes):
            self._payload(_BYTES, role, value)
        elif isinstance(value, (np.ndarray, np.generic)) and holds(value.dtype):
            self._tensor(value, role)
        elif type(value) in plain.NARROW:
            self._tensor(value.stored.type(value), role)
        elif in_dict and isinstance(value, list) and (array := plain.to_array(value)) is not None:
            self._tensor(array, _NUMBERS)
        elif isinstance(value, list):
            self._table += _VALUE.pack(_LIST, 0, role, 0, 0, len(value))
            for index, item in enumerate(value):
                self._value(item, roles, (path, index), in_dict)
        elif isinstance(value, dict):
            self._table += _VALUE.pack(_STRUCT, 0, role, 0, 0, 2 * len(value))
            for name, member in value.items():
                self._member_name(name)
                self._value(member, roles, inner(path, name), True)
        elif value is None:
            self._table += _VALUE.pack(_NULL, 0, role, 0, 0, 0)
        else:
            raise TypeError(f"a frame cannot hold a {type(value).__name__}")

    def _member_name(self, name: str) -> None:
        if known := self._members.get(name):
            self._table += known
            return
        self._payload(_STRING, 0, name.encode("utf-8", _TEXT_ERRORS))
        if self._shares_names:
            self._members[name] = self._table[-_VALUE.size :]

    def _payload(self, kind: int, role: int, data: bytes) -> None:
        offset = self._place(len(data))
        self._buffer[offset : offset + len(data)] = data
        self._table += _VALUE.pack(kind, 0, role, 0, offset, len(data))

    def _tensor(self, array: Any, role: int) -> None:
        shape, dtype, size = array.shape, array.dtype, array.nbytes
        offset = self._place(size)
        np.ndarray(shape, dtype, self._buffer, offset)[...] = array
        self._table += _VALUE.pack(_TENSOR, _DTYPE_CODES[dtype], role, len(shape), offset, size)
        self._table += _DIMS[len(shape)].pack(*shape)

    def _place(self, size: int) -> int:
        if not size:
            return 0
        offset = (self.end + 7) & -8 if size < 256 else (self.end + 63) & -64
        self.end = offset + size
        if self.end > len(self._buffer):
            self._buffer = self._reserve(self.end)
        return offset


def _repeated(data: bytes, rows: int) -> Any:
    return np.tile(np.frombuffer(data, np.uint8), (rows, 1))


def _as_bytes(numbers: Any, dtype: str) -> Any:
    return numbers.astype(dtype).view(np.uint8).reshape(len(numbers), -1)


def holds(dtype: np.dtype[Any]) -> bool:
    """Reports whether a frame can hold arrays of this element type."""
    return dtype in _DTYPE_CODES or (dtype.name == "bfloat16" and dtype == bfloat16())


def bfloat16() -> np.dtype[Any]:
    """Returns the type that NumPy lacks. Few pipelines need it, so it is loaded late."""
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    _DTYPES[_BFLOAT16], _DTYPE_CODES[dtype] = dtype, _BFLOAT16
    return dtype


def _dtype_of(code: int) -> np.dtype[Any]:
    return bfloat16() if code == _BFLOAT16 else _DTYPES[code]


def encode(entries: Iterable[Entry]) -> bytes:
    """Returns the whole frame of some samples."""
    entries = list(entries)
    buffer = bytearray()

    def reserve(size: int) -> memoryview:
        nonlocal buffer
        buffer = buffer + bytes(size)
        return memoryview(buffer)

    def write(start: int) -> Writer:
        writer = Writer(reserve, start, shares_names=False)
        for entry in entries:
            writer.add(*entry)
        return writer

    # Payloads follow the table, whose size a first pass finds.
    start = len(write(0).table())
    buffer = bytearray()
    writer = write(start)
    return bytes(writer.table() + buffer[start : writer.end])
