"""One run of one loader, in a process of its own that plays a trainer with nothing to do."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Literal

import psutil
import torch

from bench.contenders import Batches, Loader


@dataclass(frozen=True)
class Speed:
    images_per_second: float
    cpu_ms_per_image: float
    first_batch_seconds: float | None = None


def speed(loader: Loader, seconds: float, skip: int = 0) -> Speed:
    """Times the loader after a warm-up of at least skip images."""
    # A fork spares each run the seconds that importing torch takes.
    with _trainer("fork", _time_batches, loader, seconds, skip) as pipe:
        result: Speed = pipe.recv()
        return result


def peak_memory(loader: Loader, images: int) -> int:
    """Returns by how many bytes the loader raises the PSS of an idle trainer's process tree."""
    # A forked trainer would be charged for each inherited page that it touches.
    with _trainer("spawn", _consume_on_signal, loader, images) as pipe:
        pipe.recv()
        idle = peak = _tree_pss()
        pipe.send("go")
        while not pipe.poll(0.02):
            peak = max(peak, _tree_pss())
        pipe.recv()
        peak = max(peak, _tree_pss())
        pipe.send("stop")
    return peak - idle


@contextmanager
def _trainer(
    start: Literal["fork", "spawn"], work: Callable[..., None], *args: object
) -> Iterator[Connection]:
    context: Any = multiprocessing.get_context(start)
    ours, theirs = context.Pipe()
    process = context.Process(target=work, args=(theirs, *args))
    process.start()
    theirs.close()
    try:
        yield ours
    except EOFError:
        raise SystemExit("error: a contender failed; its message is above") from None
    finally:
        ours.close()
        process.join()


def _time_batches(pipe: Connection, loader: Loader, seconds: float, skip: int) -> None:
    opened = time.perf_counter()
    with loader.open() as batches:
        first = next(batches)
        first_batch = time.perf_counter() - opened
        if first.dtype != torch.float32 or first.shape[1:] != loader.shape:
            raise ValueError(f"got {first.dtype} {first.shape}, want float32 {loader.shape} images")
        skip -= len(first)
        del first
        for _ in range(loader.burst - 1):
            next(batches)
        _consume(batches, loader.burst, seconds / 4, skip)

        cpu, start = tree_cpu_seconds(), time.perf_counter()
        images = _consume(batches, loader.burst, seconds, 1)
        elapsed = time.perf_counter() - start
        cpu = tree_cpu_seconds() - cpu
    pipe.send(Speed(images / elapsed, 1000 * cpu / images, first_batch))


def _consume_on_signal(pipe: Connection, loader: Loader, images: int) -> None:
    pipe.send("idle")
    pipe.recv()
    with loader.open() as batches:
        seen = 0
        for batch in batches:
            # PSS counts a shared page only once it is touched, as a real trainer would.
            batch.view(-1)[::1024].sum()
            seen += len(batch)
            if seen >= images:
                break
        pipe.send("done")
        pipe.recv()


def _consume(batches: Batches, burst: int, seconds: float, images: int) -> int:
    """Takes whole bursts until both the time and the count are reached, and returns the count."""
    deadline, seen = time.perf_counter() + seconds, 0
    while seen < images or time.perf_counter() < deadline:
        seen += sum(len(next(batches)) for _ in range(burst))
    return seen


def tree_cpu_seconds() -> float:
    # User and system time, each process's own and that of the children that it has reaped.
    return _tree_sum(lambda process: sum(process.cpu_times()[:4]))


def _tree_pss() -> int:
    # The harness is part of the sum, or its share of torch's libraries would seem to move to the
    # loader as that starts more processes.
    return int(_tree_sum(lambda process: process.memory_full_info().pss))


def _tree_sum(read: Callable[[psutil.Process], float]) -> float:
    root, total = psutil.Process(), 0.0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += read(process)
    return total
