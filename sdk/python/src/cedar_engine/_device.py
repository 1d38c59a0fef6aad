"""Copies batches to a device ahead of their use. Only a loader that has one imports this."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

from . import _formats, _nested_batch
from ._session import Batch, Session
from .errors import PipelineError

# One batch is on its way while the trainer works on the one before.
_AHEAD = 2


class Transfers:
    """Pins and copies on a thread of its own. The trainer's thread only asks the engine.

    A batch is handed over once its copy has ended, and the host's memory is let go no sooner. The
    session counts it from then.
    """

    def __init__(self, device: Any) -> None:
        try:
            self._asked = torch.device(device)
        except (RuntimeError, TypeError) as error:
            raise PipelineError(f"device={device!r} is no device of torch's: {error}") from None
        if self._asked.type == "cuda" and not torch.cuda.device_count():
            raise PipelineError(f"device={device!r} needs a GPU, and torch finds none")
        self._device = self._asked
        self._stream: Any = None  # on a GPU, so that copies run beside the trainer's kernels
        self._thread: ThreadPoolExecutor | None = None
        # By the id of the engine's batch, which is held so that its id stays its own.
        self._started: dict[int, tuple[Batch, Future[Batch]]] = {}

    def begin(self) -> None:
        """Starts a pass. A launcher may have chosen this rank's GPU since the last."""
        self.close()
        if self._asked.type != "cuda":
            return
        if self._asked.index is None:
            self._device = torch.device("cuda", torch.cuda.current_device())
        if self._stream is None or self._stream.device != self._device:
            self._stream = torch.cuda.Stream(self._device)  # type: ignore[no-untyped-call]

    def next(self, session: Session, prepare: Callable[[Batch, int], Batch]) -> Batch | None:
        """Returns the session's next batch on the device. ``prepare`` makes its tensors."""
        for count in range(1, _AHEAD + 1):
            session.look_ahead(count)
            for batch, samples in session.upcoming():
                self._start(batch, samples, prepare)
        for batch, _ in session.upcoming()[:1]:
            # An interrupt during this wait loses no batch.
            self._started[id(batch)][1].exception()
        if (taken := session.next()) is None:
            self.close()
            return None
        moved = self._started.pop(id(taken))[1].result()
        if isinstance(moved, _nested_batch.NestedBatch):
            moved.convert = _formats.to_device(self._device)
        if self._stream is not None:
            # Without this, the next copy could take the memory while queued kernels still read it.
            using = torch.cuda.current_stream(self._device)
            _map_tensors(moved, lambda tensor: tensor.record_stream(using))
        return moved

    def close(self) -> None:
        """Forgets the copies that are under way, and ends the thread until the next pass."""
        thread, self._thread = self._thread, None
        self._started.clear()
        if thread is not None:
            thread.shutdown(wait=False, cancel_futures=True)

    def _start(self, batch: Batch, samples: int, prepare: Callable[[Batch, int], Batch]) -> None:
        if id(batch) in self._started:
            return
        if self._thread is None:
            self._thread = ThreadPoolExecutor(1, "cedar-engine-device")
        device, stream = self._device, self._stream
        copy = self._thread.submit(lambda: _move(prepare(batch, samples), device, stream))
        self._started[id(batch)] = batch, copy


def _move(batch: Batch, device: torch.device, stream: Any) -> Batch:
    if stream is None:
        return _map_tensors(batch, lambda tensor: tensor.to(device))
    with torch.cuda.device(device), torch.cuda.stream(stream):
        moved = _map_tensors(
            batch, lambda tensor: tensor.pin_memory().to(device, non_blocking=True)
        )
    stream.synchronize()
    return moved


def _map_tensors(batch: Batch, function: Callable[[torch.Tensor], Any]) -> Batch:
    field = _formats.arrays(function, torch.Tensor)
    return _nested_batch.like(batch, {name: field(value) for name, value in batch.items()})
