"""What Python code costs in the engine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from torchvision import datasets, transforms

import cedar_engine as ce
from bench import measure, recipes, report
from bench.contenders import Batches, DataLoader
from bench.session import CORES, Session, timed


@dataclass(frozen=True)
class FromDataset:
    """The engine on the very dataset that a DataLoader contender reads."""

    peer: DataLoader
    burst: int = 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.peer.shape

    @contextmanager
    def open(self) -> Iterator[Batches]:
        transform = transforms.Compose(self.peer.recipe())
        images = datasets.ImageFolder(self.peer.folder, transform, loader=str)
        with ce.from_dataset(images).shuffle().batch(64).loader("torch") as loader:
            yield (batch["image"] for _ in iter(int, 1) for batch in loader)


def python_dataset(session: Session) -> Iterator[str]:
    """An unchanged torchvision dataset"""
    peer = DataLoader(session.data.folder, recipes.imagenet_pillow, recipes.IMAGENET_SHAPE, CORES)
    best = session.tuned(peer)
    # The warm-up is long enough for every worker to have imported torch.
    ours = timed(FromDataset(peer), skip=512)
    results = session.race(
        {"from_dataset": ours, f"DataLoader, {best.workers} workers": timed(best)}
    )
    yield report.targets(
        [report.at_least("Against DataLoader", report.ratios(*results.values()), 1)]
    )
    yield report.speeds(results)
    waits = {name: [run.first_batch_seconds or 0 for run in runs] for name, runs in results.items()}
    yield report.table(
        ["Contender", "Seconds to the first batch"],
        ([name, report.spread(seconds, ".2f")] for name, seconds in waits.items()),
    )


def python_step(session: Session) -> Iterator[str]:
    """A Python step that does nothing"""
    # A source never shares a round trip with a step, so the difference includes the step's own.
    source = ce.from_dataset([{"id": n, "text": f"sample {n}"} for n in range(100_000)])
    extra = []
    for _ in range(session.rounds):
        without, with_step = (
            _cpu_microseconds(pipeline, session.seconds / 2)
            for pipeline in (source, source.map(lambda sample: sample))
        )
        extra.append(with_step - without)
    case = "CPU time that the step adds to a sample, in all processes"
    yield report.targets([report.at_most(case, extra, 30, " µs")])


def _cpu_microseconds(pipeline: ce.Pipeline, seconds: float) -> float:
    with pipeline.batch(1000, drop_last=True).loader() as loader:
        batches = (batch["id"] for _ in iter(int, 1) for batch in loader)
        _drain(batches, 1)
        before = measure.tree_cpu_seconds()
        samples = _drain(batches, seconds)
        return 1e6 * (measure.tree_cpu_seconds() - before) / samples


def _drain(batches: Iterator[Any], seconds: float) -> int:
    samples = len(next(batches))
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        samples += len(next(batches))
    return samples


CASES = [python_step, python_dataset]
