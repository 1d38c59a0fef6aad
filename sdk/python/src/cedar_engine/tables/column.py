"""What the engine needs of a table's column, and the column of a NumPy array."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from ..plugin_sdk import frame

BLOCK_BYTES = 16 << 20  # A column is hashed in blocks of about this size.


class Rows:
    """The indexes of one request, and what columns have worked out about them."""

    def __init__(self, indexes: Any) -> None:
        self.indexes = indexes
        self.by_chunks: dict[bytes, Any] = {}  # Most columns of an Arrow table are cut alike.


class Column(Protocol):
    """One field of all rows. docs/reference/subprocess-protocol.md says how rows travel."""

    type: dict[str, Any]  # as in an operator's spec

    def __len__(self) -> int: ...

    def take(self, rows: Rows) -> list[Any]:
        """Returns some rows as ``[data, lengths, nulls]``, or as ``[values]``."""

    def content(self) -> Iterator[list[Any]]:
        """Yields blocks in parts. Each part, joined over the blocks, rests only on the values."""


class ArrayColumn:
    """Numbers of one shape in each row."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self._dtype = array.dtype.newbyteorder("=")
        self.type = {"kind": "tensor", "dtype": self._dtype.name, "shape": array.shape[1:]}

    def __len__(self) -> int:
        return len(self._array)

    def take(self, rows: Rows) -> list[Any]:
        array = self._array
        # `take` is the faster, but would first copy the whole of any other array.
        plain = array.flags.c_contiguous and array.flags.aligned
        taken = array.take(rows.indexes, axis=0) if plain else array[rows.indexes]
        return [taken.astype(self._dtype, copy=False), None, None]

    def content(self) -> Iterator[list[Any]]:
        step = max(BLOCK_BYTES * len(self) // max(self._array.nbytes, 1), 1)
        for start in range(0, len(self), step):
            yield [np.ascontiguousarray(self._array[start : start + step], self._dtype), b"", b""]


def holds_numbers(value: Any) -> bool:
    """Reports whether a value is an array that an ``ArrayColumn`` can read as it is."""
    if not isinstance(value, np.ndarray) or isinstance(value, np.ma.MaskedArray):
        return False
    return value.dtype.kind in "biuf" and frame.holds(value.dtype.newbyteorder("="))
