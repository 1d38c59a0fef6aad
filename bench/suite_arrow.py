"""A save_to_disk folder of tokenized rows, against DataLoader over Hugging Face's datasets."""

import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from bench import contenders, dataset, report
from bench.contenders import Batches, Started
from bench.session import CORES, Results, Session, timed
from bench.suite_sources import FLAT, engine_peak

ROWS, LONGEST, BATCHES = 40_000, 1024, (32, 256)
PADDING = {"input_ids": 0, "attention_mask": 0, "labels": -100}
FIELDS = {name: {"pad_value": value} for name, value in PADDING.items()}
OURS = "cedar-engine"


def prepare(source: Path | None, images: int) -> dataset.Dataset:
    return dataset.prepare(source, min(images, 16))  # The harness wants some, and no case does.


def _write(into: Path) -> None:
    """The columns have the types that a tokenizer's results get in Dataset.map."""
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(np.log(400), 0.6, ROWS).astype(int).clip(1, LONGEST)
    offsets = pa.array(np.concatenate([[0], lengths.cumsum()]), pa.int32())
    ids = rng.integers(0, 50_000, lengths.sum(), np.int32)
    values = [ids, np.ones(len(ids), np.int8), ids.astype(np.int64)]
    columns = [pa.ListArray.from_arrays(offsets, flat) for flat in values]
    datasets.disable_progress_bars()
    datasets.Dataset(pa.table(columns, names=list(PADDING))).save_to_disk(into)


class _Rows(torch.utils.data.Dataset[Any]):
    """The numpy format makes batches faster than the torch one, and than plain lists."""

    def __init__(self, rows: datasets.Dataset) -> None:
        self.rows = rows.with_format("numpy")

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, indexes: list[int]) -> dict[str, torch.Tensor]:
        rows = self.rows.__getitems__(indexes)
        pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
        return {
            name: pad([torch.from_numpy(row[name]) for row in rows], padding_value=filler)
            for name, filler in PADDING.items()
        }


class _Tables(torch.utils.data.Dataset[Any]):
    """Makes a batch from Arrow's columns, with no Python object for a row."""

    def __init__(self, rows: datasets.Dataset) -> None:
        self.rows = rows.with_format("arrow")

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, indexes: list[int]) -> dict[str, torch.Tensor]:
        table, batch = self.rows[indexes], {}
        lengths = pc.list_value_length(table["input_ids"]).to_numpy()
        used = np.arange(lengths.max()) < lengths[:, None]
        for name, filler in PADDING.items():
            flat = table[name].combine_chunks().flatten().to_numpy()
            padded = np.full(used.shape, filler, flat.dtype)
            padded[used] = flat
            batch[name] = torch.from_numpy(padded)
        return batch


@contextmanager
def _dataloader(
    folder: Path, dataset_of: Callable[[datasets.Dataset], object], size: int, workers: int
) -> Iterator[Batches]:
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    # The harness has imported torchvision, in which datasets would look for a class at each value.
    datasets.config.TORCHVISION_AVAILABLE = False
    # Mapped, its rows would each cost page faults in so short a run.
    rows = dataset_of(datasets.load_from_disk(folder, keep_in_memory=True))
    with contenders.endless(rows, size, workers, lambda batch: batch) as loader:
        yield (batch["labels"] for batch in loader)


def _document(path: Path, batch: int) -> str:
    return json.dumps(
        {
            "version": 1,
            "source": {"arrow": {"path": str(path)}},
            "steps": ["shuffle", {"batch": {"size": batch, "fields": FIELDS}}],
            "tuning": {"cache": {"memory": 0}},
        }
    )


def _race(session: Session, folder: Path, batch: int) -> Results:
    start = partial(contenders.run_document, _document(folder, batch), field="labels")
    chosen = {OURS: timed(Started(start, (), (-1,), dtype="int64"))}
    for style, dataset_of in ("by row", _Rows), ("by column", _Tables):
        peers = {
            f"DataLoader {style}, {n} workers": timed(
                Started(_dataloader, (folder, dataset_of, batch, n), (-1,), max(n, 1), "int64")
            )
            for n in (0, CORES)
        }
        (fastest,) = session.fastest(peers, 1, 0.5)
        chosen[fastest] = peers[fastest]
    return session.race(chosen)


def tokenized(session: Session) -> Iterator[str]:
    """A save_to_disk folder of tokenized rows, shuffled and padded"""
    folder = dataset.stored("saved-tokens", _write)
    gains, speeds = [], []
    for batch in BATCHES:
        results = _race(session, folder, batch)
        for name, runs in results.items():
            if name != OURS:
                gain = report.ratios(results[OURS], runs)
                gains.append(report.at_least(f"Batches of {batch}, against {name}", gain, 10))
            speed = report.spread([run.images_per_second for run in runs], ",.0f")
            cpu = report.spread([1000 * run.cpu_ms_per_image for run in runs], ".1f")
            speeds.append([name, str(batch), speed, cpu])
    yield (
        f"{ROWS:,} rows have `input_ids`, `attention_mask` and `labels`, of 460 tokens on average. "
        "The peers hold them in memory. By row, the peer takes NumPy rows from `datasets` "
        "and pads them with `pad_sequence`. "
        "By column, it is a dataset of its own that takes Arrow tables and pads whole columns."
    )
    yield report.targets(gains)
    yield report.table(["Contender", "Batch", "Rows/s", "CPU µs per row"], speeds)


def growth(_: Session) -> Iterator[str]:
    """Peak memory of that pipeline at ten times the data"""
    small = dataset.stored("saved-tokens", _write)
    with tempfile.TemporaryDirectory(dir=dataset.STORE) as scratch:
        large, file = Path(scratch, "large"), Path(scratch, "pipeline.json")
        for copy in range(10):
            shutil.copytree(small, large / str(copy), copy_function=os.link)
        peaks = []
        for path, epochs in (small, 10), (large, 1):
            file.write_text(_document(path, BATCHES[0]))
            with mock.patch.dict(os.environ, CEDAR_CACHE_DIR=scratch):
                peaks.append(engine_peak("run", file, "--epochs", epochs)[0])
    size = sum(file.stat().st_size for file in small.iterdir()) >> 20
    label = f"{size} and {10 * size:,} MiB of data: {peaks[0]:.0f} to {peaks[1]:.0f} MiB"
    yield "The peak is of resident memory, mapped pages included."
    yield report.targets([report.at_most(label, [peaks[1] / peaks[0]], FLAT)])


CASES = [tokenized, growth]
UNTIMED = [growth]
