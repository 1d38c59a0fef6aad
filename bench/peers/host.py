"""The process in which a contender runs, under a memory cap."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any, Literal

import cloudpickle
import numpy as np
import psutil

from bench import measure
from bench.contenders import Batches, Loader
from bench.measure import Speed

MEMORY_CAP = 12 << 30
Setting = Callable[[], AbstractContextManager[Any]]


class Host:
    """A trainer. It and its descendants are stopped except while they do a run."""

    def __init__(self, pipe: Connection, idle_pss: float | None) -> None:
        self._pipe = pipe
        self._process = psutil.Process(pipe.recv())
        self._idle_pss = idle_pss or self._pss()
        self._signal(signal.SIGSTOP)

    def speed(self, loader: Loader, seconds: float, skip: int = 0) -> Speed:
        with self._running():
            self._request(_time, loader, seconds, skip)
            self._receive()
            # Reading PSS takes CPU, so it waits until the timed part is over.
            peak = self._pss()
            while not self._pipe.poll(0.1):
                peak = max(peak, self._pss())
            speed: Speed = self._receive()
        return replace(speed, peak_bytes=peak - self._idle_pss)

    def moments(self, loader: Loader, samples: int) -> tuple[Any, float, float]:
        """Returns the first sample, and the mean of that many samples' means and deviations."""
        with self._running():
            self._request(_moments, loader, samples)
            result: tuple[Any, float, float] = self._receive()
            return result

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    @contextmanager
    def _running(self) -> Iterator[None]:
        self.resume()
        yield
        self._signal(signal.SIGSTOP)

    def _request(self, *call: object) -> None:
        self._pipe.send_bytes(cloudpickle.dumps(call))

    def _receive(self) -> Any:
        while not self._pipe.poll(1):
            if psutil.virtual_memory().used > MEMORY_CAP and self._pss() > MEMORY_CAP:
                self._signal(signal.SIGKILL)
                raise SystemExit(f"error: a contender took more than {MEMORY_CAP >> 30} GiB")
        return self._pipe.recv()

    def _pss(self) -> float:
        return measure.pss(os.getpid()) + measure.tree_pss(self._process.pid)

    def _signal(self, number: int) -> None:
        for process in [self._process, *self._process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


@contextmanager
def host(
    setting: Setting = nullcontext, start: Literal["fork", "spawn"] = "fork"
) -> Iterator[Host]:
    # A spawned trainer has libraries of its own, which are no part of its loader.
    idle = measure.pss(os.getpid()) if start == "fork" else None
    with measure.trainer(start, _serve, setting) as pipe:
        started = Host(pipe, idle)
        try:
            yield started
        finally:
            with suppress(psutil.NoSuchProcess, OSError):
                started.resume()
                pipe.send(None)


def _serve(pipe: Connection, setting: Setting) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with setting():
        pipe.send(os.getpid())
        while request := pipe.recv():
            work, *arguments = request
            pipe.send(work(pipe, *arguments))


def _time(pipe: Connection, loader: Loader, seconds: float, skip: int) -> Speed:
    def go_on(batches: Batches) -> None:
        pipe.send("timed")
        until = time.perf_counter() + 0.4
        while time.perf_counter() < until:
            next(batches)

    return measure.time_batches(loader, seconds, skip, go_on)


def _moments(_: Connection, loader: Loader, samples: int) -> tuple[Any, float, float]:
    found: list[tuple[float, float]] = []
    with loader.open() as batches:
        first = np.array(next(batches)[0])
        while len(found) < samples:
            batch = next(batches)
            found += [
                (a.mean(), a.std()) for a in (np.asarray(batch[i]) for i in range(len(batch)))
            ]
    mean, deviation = np.mean(found, 0)
    return first, mean, deviation
