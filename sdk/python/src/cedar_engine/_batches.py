"""Reads batch messages, whose large fields are viewed in the engine's shared memory."""

from __future__ import annotations

import mmap
import os
import struct
import weakref
from typing import Any

import numpy as np

from ._connection import Connection
from .plugin_sdk import frame

_BATCH = struct.Struct("<qqII")  # epoch, index, count of shared fields, offset of the inline frame
_SHARED = struct.Struct("<QQQQI")  # a segment's offset and size, a buffer's, the size of a table
# A buffer this large goes back at once, so that the engine need not fill a new one.
_LARGE = 1 << 20

# A weak reference calls back only while it lives, and an array may outlive its loader.
_leases: dict[int, weakref.ref[Any]] = {}


class Reader:
    """Maps the file of shared buffers, and gives each back when its last view is gone."""

    def __init__(self, memory: int, connection: Connection) -> None:
        self._memory = memory
        self._connection = connection
        self._pid = os.getpid()
        self._orphaned = False
        # Each map holds a descriptor. The engine doubles its segments, so there are few.
        self._segments: dict[int, mmap.mmap] = {}

    def read(self, body: memoryview) -> tuple[int, dict[str, Any]]:
        """Returns a batch's epoch and its fields."""
        epoch, _, shared, inline = _BATCH.unpack_from(body)
        plain, joined = frame.decode(body[inline:])
        fields = plain.fields
        for name, text in joined.fields.items():
            fields[name] = text.split("\0")
        at = _BATCH.size
        lent: dict[str, Any] = {}
        for _ in range(shared):
            *place, size = _SHARED.unpack_from(body, at)
            at += _SHARED.size + size
            part = frame.decode(body[at - size : at], self._lease(*place))[0]
            for name, value in part.fields.items():
                # A list may come in parts.
                lent[name] = lent[name] + value if name in lent else value
        return epoch, dict(sorted((lent | fields).items()))

    def orphan(self) -> None:
        """Notes that the engine is gone, so that freeing the held buffers falls to this process."""
        self._orphaned = True
        self._segments.clear()

    def _lease(self, start: int, length: int, offset: int, size: int) -> Any:
        segment = self._segments.get(start)
        if segment is None:
            segment = self._segments[start] = mmap.mmap(self._memory, length, offset=start)
        # Every view, slice and tensor of the field keeps this array alive.
        root = np.frombuffer(segment, np.uint8, size, offset - start)

        def release(lease: weakref.ref[Any]) -> None:
            del _leases[id(lease)]
            if os.getpid() != self._pid:
                return  # A forked process does not own its parent's batches.
            if self._orphaned:
                segment.madvise(mmap.MADV_REMOVE, offset - start, size)
            else:
                self._connection.release(offset, now=size >= _LARGE)

        lease = weakref.ref(root, release)
        _leases[id(lease)] = lease
        return root
