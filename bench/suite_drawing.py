"""Weighted drawing and Python iterables, against DataLoader and against a plain shuffle."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import cedar_engine as ce
from bench import dataset, report
from bench.contenders import Batches, Started
from bench.session import CORES, Contender, Results, Session, timed

ROWS, WIDTH, BATCH, SHARDS = 200_000, 128, 256, 16
TABLE_ROWS = 4_000_000


def prepare(source: Path | None, images: int) -> dataset.Dataset:
    return dataset.prepare(source, min(images, 16))  # The harness wants some, and no case does.


def _forever(loader: Any) -> Batches:
    return (batch["x"] for batch in itertools.chain.from_iterable(itertools.repeat(loader)))


@contextmanager
def _engine(pipeline: ce.Pipeline) -> Iterator[Batches]:
    with pipeline.loader() as loader:
        yield _forever(loader)


@contextmanager
def _torch(rows: Any, workers: int) -> Iterator[Batches]:
    options = {"num_workers": workers, "persistent_workers": workers > 0}
    yield _forever(torch.utils.data.DataLoader(rows, BATCH, **options))  # type: ignore[arg-type]


def _speeds(results: Results) -> str:
    rows = [
        [
            name,
            report.spread([run.images_per_second for run in runs], ",.0f"),
            report.spread([1000 * run.cpu_ms_per_image for run in runs], ".2f"),
            report.spread([run.first_batch_seconds or 0 for run in runs], ".2f"),
        ]
        for name, runs in results.items()
    ]
    return report.table(
        ["Contender", "Rows/s", "CPU µs per row", "Seconds to the first batch"], rows
    )


def _against_torch(session: Session, pipeline: ce.Pipeline, rows: Any) -> Iterator[str]:
    def contender(*started: Any) -> Contender:
        return timed(Started(started[0], started[1:], (WIDTH,), dtype="int64"))

    peers = {f"DataLoader, {n} workers": contender(_torch, rows, n) for n in (0, CORES, CORES + 1)}
    (best,) = session.fastest(peers, 1, 0.5)
    ours = contender(_engine, pipeline.shuffle().batch(BATCH))
    results = session.race({"from_iterable, shuffled": ours, best: peers[best]})
    yield report.targets(
        [report.at_least("Against DataLoader", report.ratios(*results.values()), None)]
    )
    yield _speeds(results)


class _Rows(torch.utils.data.IterableDataset[dict[str, Any]]):
    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker = torch.utils.data.get_worker_info()
        for n in range(worker.id, ROWS, worker.num_workers) if worker else range(ROWS):
            yield {"x": np.arange(n, n + WIDTH), "label": n % 10}


def iterable(session: Session) -> Iterator[str]:
    """An IterableDataset of 128 integers a row, which splits itself by worker"""
    yield from _against_torch(session, ce.from_iterable(_Rows(), shards=SHARDS), _Rows())


def stream(session: Session) -> Iterator[str]:
    """A Hugging Face stream of such rows"""
    tokens = np.random.default_rng(0).integers(0, 50_000, ROWS * WIDTH)
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(tokens, WIDTH)})
    rows = datasets.Dataset(table).to_iterable_dataset(SHARDS).with_format("numpy")
    yield from _against_torch(session, ce.from_iterable(rows), rows)


def weighted(session: Session) -> Iterator[str]:
    """Drawing from four million Parquet rows of 10 columns"""
    file = dataset.STORE / "weighted.parquet"
    if not file.exists():
        random = np.random.default_rng(0)
        columns = {
            name: random.random(TABLE_ROWS, np.float32) for name in ("x", "weight", *"abcdefg")
        }
        labels = random.geometric(0.5, TABLE_ROWS).clip(max=10)
        pq.write_table(pa.table({**columns, "label": labels}), file, row_group_size=1 << 16)
    source = ce.parquet(file)
    orders = {
        "shuffle": source.shuffle(),
        "balance": source.balance(),
        "weighted": source.weighted(),
    }
    contenders = {
        name: timed(Started(_engine, (order.batch(4096),), ())) for name, order in orders.items()
    }
    yield _speeds(session.race(contenders))


CASES = [iterable, stream, weighted]
