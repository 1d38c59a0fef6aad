"""What a remote worker gains, with the trainer pinned to one core and the worker to another.

The worker is no child of the trainer, so the CPU times here are the trainer's side alone.
"""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bench import ROOT, recipes, report, workers
from bench.contenders import Batches, Engine, run_document
from bench.measure import Speed
from bench.programs import Unavailable
from bench.session import Results, Session, timed
from bench.suite_loader import imagenet

ALLOWED = sorted(os.sched_getaffinity(0))
ALONE = "One local core"


@contextmanager
def _pinned(core: int) -> Iterator[None]:
    """Threads and processes that start meanwhile stay on the core."""
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, ALLOWED)


@contextmanager
def _worker(cache: bool = False) -> Iterator[workers.Worker]:
    if len(ALLOWED) < 2:
        raise Unavailable("it needs two cores")
    binary = os.environ.get("CEDAR_ENGINE", ROOT / "bin/cedar-engine")
    pinned = ["taskset", "--cpu-list", ALLOWED[-1], binary]
    with workers.worker(pinned, *([] if cache else ["--cache-memory", 0])) as worker:
        yield worker


@dataclass(frozen=True)
class Trainer:
    """An Engine on one core, perhaps with a worker."""

    engine: Engine
    remote: str | None = None
    remote_only: bool = False
    burst: int = 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.engine.shape

    @contextmanager
    def open(self) -> Iterator[Batches]:
        options: dict[str, Any] = {
            "remote": [self.remote] if self.remote else None,
            "remote_only": self.remote_only,
        }
        with _pinned(ALLOWED[0]), run_document(self.engine.document(), **options) as batches:
            yield batches


def _simclr(session: Session) -> Engine:
    return Engine(session.data.folder, recipes.simclr(), recipes.SIMCLR_SHAPE)


def _race(session: Session, name: str, helped: Trainer) -> Results:
    return session.race({name: timed(helped), ALONE: timed(Trainer(helped.engine))})


def _gain(case: str, results: Results, target: float) -> Iterator[str]:
    yield report.targets([report.at_least(case, report.ratios(*results.values()), target)])
    yield report.speeds(results)


def simclr(session: Session) -> Iterator[str]:
    """SimCLR with one remote core"""
    with _worker() as worker:
        results = _race(session, "With a remote core", Trainer(_simclr(session), worker.address))
    yield from _gain("Against local alone", results, 1.8)


def trainer_cpu(session: Session) -> Iterator[str]:
    """The trainer's CPU on the ImageNet recipe, all offloaded"""
    with _worker() as worker:
        helped = Trainer(imagenet(session), worker.address, remote_only=True)
        results = _race(session, "All offloaded", helped)
    pairs = zip(*results.values(), strict=True)
    shares = [ours.cpu_ms_per_image / alone.cpu_ms_per_image for ours, alone in pairs]
    yield report.targets([report.at_most("CPU per image, against local", shares, 0.25)])
    yield report.speeds(results)


def cheap(session: Session) -> Iterator[str]:
    """A cheap pipeline: crops of cached thumbnails"""
    steps: list[recipes.Step] = [
        "image.decode",
        {"image.resize": {"size": [40, 40]}},
        {"image.random_crop": {"size": 32}},
        "image.to_float",
    ]
    engine = Engine(session.data.folder, steps, (32, 32, 3), cache=True)
    warm_up = 2 * len(session.data.files())

    def helped(cache: bool, seconds: float) -> Speed:
        with _worker(cache) as worker:
            return timed(Trainer(engine, worker.address), warm_up)(seconds)

    contenders = {
        "With a worker": partial(helped, True),
        "With a worker whose cache is off": partial(helped, False),
    }
    results = session.race({**contenders, ALONE: timed(Trainer(engine), warm_up)})
    yield report.targets(
        report.at_least(name, report.ratios(results[name], results[ALONE]), 0.95)
        for name in contenders
    )
    yield report.speeds(results)


def throttled(session: Session) -> Iterator[str]:
    """The ImageNet recipe over a link of 10 MB/s"""
    with _worker() as worker:
        with _pinned(ALLOWED[-1]):
            relay = workers.Relay(worker.address, 10e6)
        with relay:
            helped = Trainer(imagenet(session), relay.address)
            results = _race(session, "With a remote core at 10 MB/s", helped)
    yield from _gain("Against local alone", results, 0.95)


def recovery(session: Session) -> Iterator[str]:
    """The longest wait for a batch after a worker is lost"""
    shared = Trainer(_simclr(session))
    cases = {
        "Killed while it shares the work": (shared, signal.SIGKILL),
        "Killed while it has all the work": (replace(shared, remote_only=True), signal.SIGKILL),
        "Frozen while it shares the work": (shared, signal.SIGSTOP),
    }
    yield report.targets(
        report.at_most(name, [_longest_wait(*case) for _ in range(session.rounds)], 2, " s")
        for name, case in cases.items()
    )


def _longest_wait(trainer: Trainer, fault: signal.Signals) -> float:
    with _worker() as worker, replace(trainer, remote=worker.address).open() as batches:
        _waits(batches, 1)
        worker.process.send_signal(fault)
        return max(_waits(batches, 1.5))


def _waits(batches: Batches, seconds: float) -> list[float]:
    waits: list[float] = []
    while sum(waits) < seconds:
        start = time.perf_counter()
        next(batches)
        waits.append(time.perf_counter() - start)
    return waits


CASES = [simclr, trainer_cpu, cheap, throttled, recovery]
UNTIMED = [recovery]
