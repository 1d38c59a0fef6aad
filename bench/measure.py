"""One run of one loader, in a process of its own that plays a trainer with nothing to do."""

import multiprocessing
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import numpy as np
import psutil

from bench.contenders import Batches, Loader

WARM_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Speed:
    images_per_second: float
    cpu_ms_per_image: float
    first_batch_seconds: float | None = None
    peak_bytes: float | None = None


@dataclass(frozen=True)
class Memory:
    """Bytes above what an idle trainer takes."""

    peak_pss: float
    queues_full: float


def speed(loader: Loader, seconds: float, skip: int = 0) -> Speed:
    """Times the loader after a warm-up of at least skip images."""
    # A fork spares each run the seconds that importing torch takes.
    with trainer("fork", _time_batches, loader, seconds, skip) as pipe:
        result: Speed = pipe.recv()
        return result


def memory(loader: Loader, images: int) -> Memory:
    """Takes that many images as fast as they come, and then stops taking any."""
    # A forked trainer would be charged for each inherited page that it touches.
    with trainer("spawn", _consume_on_signal, loader, images) as pipe:
        pipe.recv()
        idle, idle_held = tree_pss(), _held_bytes()
        peak = idle
        pipe.send("go")
        while not pipe.poll(0.02):
            peak = max(peak, tree_pss())
        pipe.recv()
        time.sleep(1.5)
        return Memory(peak - idle, _held_bytes() - idle_held)


@contextmanager
def trainer(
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
    pipe.send(time_batches(loader, seconds, skip))


def time_batches(
    loader: Loader, seconds: float, skip: int = 0, then: Callable[[Batches], None] | None = None
) -> Speed:
    """Times the loader in this process. Then gets the batches that follow the timed ones."""
    ready = loader.open()
    opened = time.perf_counter()
    with ready as batches:
        first = next(batches)
        first_batch = time.perf_counter() - opened
        _check(np.asarray(first[0]), getattr(loader, "dtype", "float32"), loader.shape)
        skip -= len(first)
        del first
        for _ in range(loader.burst - 1):
            next(batches)
        _consume(batches, loader.burst, time.perf_counter() + WARM_UP_SECONDS, skip)

        start, cpu = time.perf_counter(), tree_cpu_seconds()
        images = _consume(batches, loader.burst, start + seconds, 1)
        elapsed = time.perf_counter() - start
        cpu = tree_cpu_seconds() - cpu
        if then:
            then(batches)
    return Speed(images / elapsed, 1000 * cpu / images, first_batch)


def _check(image: Any, dtype: str, shape: tuple[int, ...]) -> None:
    fits = all(want in (size, -1) for size, want in zip(image.shape, shape, strict=False))
    if image.dtype != dtype or image.ndim != len(shape) or not fits:
        raise ValueError(f"got {image.dtype} {image.shape}, want {dtype} {shape} each")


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
        pipe.poll(None)


def _consume(batches: Batches, burst: int, deadline: float, images: int) -> int:
    """Takes whole bursts until both the time and the count are reached, and returns the count."""
    seen = 0
    while seen < images or time.perf_counter() < deadline:
        seen += sum(len(next(batches)) for _ in range(burst))
    return seen


def tree_cpu_seconds() -> float:
    # User and system time, each process's own and that of the children that it has reaped.
    return _tree_sum(lambda process: sum(process.cpu_times()[:4]))


def pss(pid: int) -> int:
    return _proc_bytes(f"{pid}/smaps_rollup", "Pss")


def peak_rss(pid: int) -> int:
    return _proc_bytes(f"{pid}/status", "VmHWM")


def tree_pss(root: int | None = None) -> float:
    # The harness is part of the sum, or its share of torch's libraries would seem to move to the
    # loader as that starts more processes.
    return _tree_sum(lambda process: pss(process.pid), root)


def _held_bytes() -> float:
    """PSS misses shared memory that no process maps, such as a batch in DataLoader's queue. This
    takes the machine's shared memory in place of the tree's."""
    mapped = _tree_sum(lambda process: _proc_bytes(f"{process.pid}/smaps_rollup", "Pss_Shmem"))
    return tree_pss() - mapped + _proc_bytes("meminfo", "Shmem")


def _proc_bytes(file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s+(\d+) kB", Path("/proc", file).read_text(), re.MULTILINE)
    return 1024 * int(found[1]) if found else 0


def _tree_sum(read: Callable[[psutil.Process], float], pid: int | None = None) -> float:
    root, total = psutil.Process(pid), 0.0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            total += read(process)
    return total
