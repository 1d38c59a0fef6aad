"""What Python code costs in the engine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torchvision import datasets, transforms

import cedar_engine as ce
from bench import measure, recipes, report
from bench.contenders import Batches, DataLoader, Started, endless
from bench.session import CORES, Results, Session, timed

_TOKENS = 128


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
    ours = timed(FromDataset(peer))
    results = session.race(
        {"from_dataset": ours, f"DataLoader, {best.workers} workers": timed(best)}
    )
    waits = {name: [run.first_batch_seconds or 0 for run in runs] for name, runs in results.items()}
    yield report.targets(
        [
            report.at_least("Against DataLoader", report.ratios(*results.values()), 1),
            report.at_most("Time to the first batch", _quotients(*waits.values()), 1.5),
        ]
    )
    yield report.speeds(results)
    yield report.table(
        ["Contender", "Seconds to the first batch"],
        ([name, report.spread(seconds, ".2f")] for name, seconds in waits.items()),
    )


def python_rows(session: Session) -> Iterator[str]:
    """Tokenized Hugging Face rows"""
    rows = _tokenized_rows()
    shape = (_TOKENS,)
    contenders = {"from_dataset": timed(Started(_engine_on, (rows,), shape, dtype="int64"))}
    # Of the peers, the first is what scripts do, and the second the fastest that was found.
    for name, view, collate in [
        ("torch format", rows.with_format("torch"), None),
        ("one Arrow read a batch", _ByBatch(rows), _as_it_is),
    ]:
        peers = {
            f"DataLoader, {name}, {workers} workers": timed(
                Started(_dataloader_on, (view, workers, collate), shape, max(workers, 1), "int64")
            )
            for workers in (0, CORES)
        }
        (best,) = session.fastest(peers, 1, 0.25)
        contenders[best] = peers[best]
    results = session.race(contenders)
    cpu = {name: [1000 * run.cpu_ms_per_image for run in runs] for name, runs in results.items()}
    ours, *theirs = cpu
    yield report.targets(
        report.at_most(f"CPU against {name}", _quotients(cpu[ours], cpu[name]), 1)
        for name in theirs
    )
    yield _row_speeds(results)


def table(session: Session) -> Iterator[str]:
    """A table in memory: 2 million shuffled rows of 32 features and a label"""
    rng = np.random.default_rng(0)
    columns = {"x": rng.random((2_000_000, 32), np.float32), "y": rng.integers(0, 2, 2_000_000)}
    starts = {"from_table": _engine_on_table, "Indexing tensors, with no loader": _indexing}
    yield _row_speeds(
        session.race({n: timed(Started(start, (columns,), (32,))) for n, start in starts.items()})
    )


@contextmanager
def _engine_on_table(columns: dict[str, Any]) -> Iterator[Batches]:
    with ce.from_table(columns).shuffle().batch(1024).loader("torch", fields=("x", "y")) as loader:
        yield (x for _ in iter(int, 1) for x, _ in loader)


@contextmanager
def _indexing(columns: dict[str, Any]) -> Iterator[Batches]:
    x, y = map(torch.from_numpy, columns.values())
    passes = (torch.split(torch.randperm(len(x)), 1024) for _ in iter(int, 1))
    yield (next(iter([x[rows], y[rows]])) for batches in passes for rows in batches)


def _tokenized_rows(count: int = 50_000) -> Any:
    import datasets as hugging_face

    rng = np.random.default_rng(0)
    columns = {
        "input_ids": rng.integers(0, 30_000, (count, _TOKENS), np.int32),
        "attention_mask": np.ones((count, _TOKENS), np.int8),
        "label": rng.integers(0, 2, count),
    }
    return hugging_face.Dataset.from_dict(columns)


class _ByBatch:
    def __init__(self, rows: Any) -> None:
        self._rows = rows.with_format("torch")

    def __len__(self) -> int:
        return len(self._rows)

    def __getitems__(self, indexes: list[int]) -> Any:
        return self._rows[indexes]


def _as_it_is(batch: Any) -> Any:
    return batch


@contextmanager
def _engine_on(rows: Any) -> Iterator[Batches]:
    with ce.from_dataset(rows.with_format("torch")).shuffle().batch(64).loader("torch") as loader:
        yield (batch["input_ids"] for _ in iter(int, 1) for batch in loader)


@contextmanager
def _dataloader_on(rows: Any, workers: int, collate: Any) -> Iterator[Batches]:
    with endless(rows, 64, workers, collate) as loader:
        yield (batch["input_ids"] for batch in loader)


def _quotients(ours: list[float], theirs: list[float]) -> list[float]:
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def _row_speeds(results: Results) -> str:
    return report.table(
        ["Contender", "Rows/s", "CPU µs per row", "Seconds to the first batch"],
        (
            [
                name,
                report.spread([run.images_per_second for run in runs], ",.0f"),
                report.spread([1000 * run.cpu_ms_per_image for run in runs], ".2f"),
                report.spread([run.first_batch_seconds or 0 for run in runs], ".2f"),
            ]
            for name, runs in results.items()
        ),
    )


def python_step(session: Session) -> Iterator[str]:
    """A Python step that does nothing"""
    # A source never shares a round trip with a step, so the difference includes the step's own.
    source = ce.from_dataset([{"id": n, "text": f"sample {n}"} for n in range(100_000)])
    extra = []
    for _ in range(session.rounds):
        without, with_step = (
            _cpu_microseconds(pipeline, session.seconds)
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


CASES = [python_step, python_dataset, python_rows, table]
