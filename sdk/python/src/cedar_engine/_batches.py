"""Reads batch messages, whose large fields are viewed in the engine's shared memory."""

from __future__ import annotations

import functools
import mmap
import os
import struct
import threading
import weakref
from typing import Any

import numpy as np

from . import _keys, _nested_batch
from ._connection import Connection
from ._forks import Fork
from ._platform import register_at_fork
from .plugin_sdk import frame

_BATCH = struct.Struct("<qqII")  # epoch, index, count of shared fields, offset of the inline frame
_SHARED = struct.Struct("<QQQQI")  # a segment's offset and size, a buffer's, the size of a table
# A buffer this large goes back at once, so that the engine need not fill a new one.
_LARGE = 1 << 20
_MOST_TABLES = 8192


class _Lease(weakref.ref[Any]):
    """Refers to the array that every view, slice and tensor of a buffer keeps alive."""

    __slots__ = ("forks", "place", "segment")
    forks: tuple[Fork, ...]  # those that inherited the buffer
    place: tuple[int, ...]  # as in _SHARED
    segment: mmap.mmap


# A weak reference calls back only while it lives, and an array may outlive its loader.
_leases: dict[int, _Lease] = {}
_forking = threading.local()


class Reader:
    """Maps the file of shared buffers, and gives each back when its last view is gone."""

    def __init__(self, memory: int, connection: Connection) -> None:
        self._memory = memory
        self._connection = connection
        self._pid = os.getpid()
        self._orphaned = False
        self._nested = False
        self.declared: dict[str, Any] | None = None
        """The paths into a batch's fields, once the engine has been asked."""
        # Each map holds a descriptor. The engine doubles its segments, so there are few.
        self._segments: dict[int, mmap.mmap] = {}
        # The buffers that only forked processes may still view, and those processes.
        self._inherited: dict[tuple[Fork, ...], list[int]] = {}
        # The name, shape and dtype of recent tables that describe one array at a buffer's start.
        # Most recur in every batch, and parsing them costs a wide table more than all the rest.
        self._arrays: dict[bytes, tuple[str, tuple[int, ...], Any]] = {}

    def read(self, body: memoryview) -> tuple[int, int, int, dict[str, Any]]:
        """Returns a batch's epoch, its index, its number of real samples and its fields."""
        if self._inherited:
            self._release_inherited()
        epoch, index, shared, inline = _BATCH.unpack_from(body)
        plain, joined = frame.decode(body[inline:])
        fields = plain.fields
        others = set(fields)  # than arrays and lists of strings
        for name, text in joined.fields.items():
            fields[name] = text.split("\0")
        at = _BATCH.size
        lent: dict[str, Any] = {}
        for _ in range(shared):
            place = _SHARED.unpack_from(body, at)
            at += _SHARED.size + place[4]
            table = bytes(body[at - place[4] : at])
            if (known := self._arrays.get(table)) is not None:
                lent[known[0]] = self._lease(place, known[1], known[2])
                continue
            root = self._lease(place, (place[3],), np.uint8)
            for name, value in frame.decode(table, root)[0].fields.items():
                self._remember(table, name, value, root)
                others.add(name)
                # A list may come in parts.
                lent[name] = lent[name] + value if name in lent else value
        batch = dict(sorted((lent | fields).items()))
        if "key" in batch:
            batch["key"] = _keys.unpack(batch["key"])
        # A later batch may have only empty lists.
        self._nested = self._nested or _nested_batch.is_nested(batch, others - {"key"})
        if self._nested or self.declared:
            batch = _nested_batch.NestedBatch(batch)
            batch.declared = self.declared or {}
        return epoch, index, plain.origin, batch

    def _remember(self, table: bytes, name: str, value: Any, root: Any) -> None:
        if len(self._arrays) > _MOST_TABLES:
            self._arrays.clear()
        if isinstance(value, np.ndarray) and value.ctypes.data == root.ctypes.data:
            self._arrays[table] = name, value.shape, value.dtype

    def orphan(self) -> None:
        """Notes that the engine is gone, so that freeing the held buffers falls to this process."""
        self._orphaned = True
        self._segments.clear()
        self._inherited.clear()

    def _release_inherited(self) -> None:
        for forks in list(self._inherited):
            if not any(fork.running() for fork in forks):
                for offset in self._inherited.pop(forks):
                    self._connection.release(offset, now=False)

    def _lease(self, place: tuple[int, ...], shape: tuple[int, ...], dtype: Any) -> Any:
        start, length, offset, _, _ = place
        segment = self._segments.get(start)
        if segment is None:
            segment = self._segments[start] = mmap.mmap(self._memory, length, offset=start)
        root = np.ndarray(shape, dtype, segment, offset - start)
        lease = _Lease(root, self._release)
        lease.forks, lease.place, lease.segment = (), place, segment
        _leases[id(lease)] = lease
        return root

    def _release(self, lease: Any) -> None:
        del _leases[id(lease)]
        if os.getpid() != self._pid:
            return  # A forked process does not own its parent's batches.
        start, _, offset, size, _ = lease.place
        if lease.forks and any(fork.running() for fork in lease.forks):
            if not self._orphaned:  # If it is, the pages go with the file's last map.
                self._inherited.setdefault(lease.forks, []).append(offset)
        elif self._orphaned:
            lease.segment.madvise(mmap.MADV_REMOVE, offset - start, size)
        else:
            self._connection.release(offset, size >= _LARGE)


def _before_fork() -> None:
    """Keeps the engine from reusing the buffers that a child is about to inherit."""
    _forking.fork = None
    if not _leases:
        return
    fork = _forking.fork = Fork()
    running = functools.cache(Fork.running)
    for lease in _leases.copy().values():
        lease.forks = (*filter(running, lease.forks), fork)


def _after_fork() -> None:
    fork, _forking.fork = _forking.fork, None
    if fork is not None:
        fork.leave_to_child()


register_at_fork(before=_before_fork, after_in_parent=_after_fork)
