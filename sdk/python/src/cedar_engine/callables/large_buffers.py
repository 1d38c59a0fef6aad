"""The large arrays of a pickle, which follow it in its file so that workers share their pages."""

from __future__ import annotations

import mmap
import pickle
import struct
from typing import BinaryIO

_LEAST_BYTES = 64 << 10
_ALIGNMENT = 64
_OFFSET = struct.Struct("<Q")


class Collected:
    """Is a pickler's ``buffer_callback``."""

    def __init__(self) -> None:
        self._buffers: list[memoryview] = []

    def __call__(self, buffer: pickle.PickleBuffer) -> bool:
        """Returns whether the buffer stays inside the pickle."""
        data = buffer.raw()
        if data.nbytes >= _LEAST_BYTES:
            self._buffers.append(data)
        return data.nbytes < _LEAST_BYTES

    def write(self, file: BinaryIO) -> None:
        """Ends a file with the buffers, a list of their places, and the offset of that."""
        places = []
        for data in self._buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            places.append((file.tell(), data.nbytes))
            file.write(data)
        offset = file.tell()
        pickle.dump(places, file)
        file.write(_OFFSET.pack(offset))


def mapped(file: BinaryIO) -> list[memoryview]:
    """Returns a file's buffers. A process that writes to one gets its own copy of that page."""
    whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    (offset,) = _OFFSET.unpack(whole[-_OFFSET.size :])
    return [whole[start : start + size] for start, size in pickle.loads(whole[offset:])]
