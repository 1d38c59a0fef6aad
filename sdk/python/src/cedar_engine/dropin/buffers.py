"""Shared memory for batches, which is used again once the trainer has dropped a batch.

Fresh pages cost a good part of what decoding into them does.
"""

from __future__ import annotations

import mmap
import os
import weakref

import numpy as np
import torch

from .._engine import memory_file

# A trainer that holds more batches than this of one worker keeps them, so it gets plain memory.
_MOST = 16


class Buffer:
    """A file in memory that this process and its engine keep mapped."""

    def __init__(self) -> None:
        self.descriptor = memory_file("cedar-engine-images")
        self.bytes = np.empty(0, np.uint8)
        weakref.finalize(self, os.close, self.descriptor)

    def reserve(self, size: int) -> None:
        """Makes the buffer at least this long. Pages that are never written take no memory."""
        if size > len(self.bytes):
            size += size // 2
            os.ftruncate(self.descriptor, size)
            self.bytes = np.frombuffer(mmap.mmap(self.descriptor, size), np.uint8)

    def lend(self, size: int) -> torch.Tensor | None:
        """Returns the first bytes as a shared tensor, or None while an earlier one is in use.

        The tensor's descriptor holds a lock. torch passes that descriptor on with the tensor, and
        the kernel drops the lock when the last process has closed and unmapped it.
        """
        import fcntl  # Windows lacks it, and imports this file.

        loan = os.open(f"/proc/self/fd/{self.descriptor}", os.O_RDWR)
        try:
            fcntl.flock(loan, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.reserve(size)
            storage = torch.UntypedStorage._new_shared_fd_cpu(loan, size)  # type: ignore[attr-defined]
        except BlockingIOError:
            return None
        finally:
            os.close(loan)
        return torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)


class Arena(Buffer):
    """A buffer that a batch's files are read into, one after another."""

    def __init__(self) -> None:
        super().__init__()
        self._used = 0

    def clear(self) -> None:
        self._used = 0

    def take(self, size: int) -> tuple[int, memoryview]:
        """Returns an offset and the memory there, which are good until ``clear``."""
        offset = self._used
        self._used += size + -size % 64
        self.reserve(self._used)
        return offset, self.bytes.data[offset : offset + size]


class Pool:
    def __init__(self) -> None:
        self._buffers: list[Buffer] = []

    def lend(self, size: int) -> tuple[Buffer, torch.Tensor] | None:
        """Returns a free buffer, and a tensor of its first bytes that keeps it from being free."""
        for position in range(_MOST):
            if position == len(self._buffers):
                self._buffers.append(Buffer())
            tensor = self._buffers[position].lend(size)
            if tensor is not None:
                return self._buffers[position], tensor
        return None
