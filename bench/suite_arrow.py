"""A save_to_disk folder of tokenized rows, against DataLoader over Hugging Face's datasets."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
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
from bench.session import CORES, Session, timed
from bench.suite_sources import FLAT, engine_peak

ROWS, LONGEST, BATCH = 40_000, 1024, 32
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


def _pad_rows(rows: list[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    return {name: pad([row[name] for row in rows], padding_value=v) for name, v in PADDING.items()}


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
def _dataloader(folder: Path, form: str, workers: int) -> Iterator[Batches]:
    torch.set_num_threads(1)
    rows = datasets.load_from_disk(folder)
    if form == "torch":
        opened = contenders.endless(rows.with_format(form), BATCH, workers, _pad_rows)
    else:
        opened = contenders.endless(_Tables(rows), BATCH, workers, lambda batch: batch)
    with opened as loader:
        yield (batch["labels"] for batch in loader)


def _document(path: Path) -> str:
    return json.dumps(
        {
            "version": 1,
            "source": {"arrow": {"path": str(path)}},
            "steps": ["shuffle", {"batch": {"size": BATCH, "fields": FIELDS}}],
            "tuning": {"cache": {"memory": 0}},
        }
    )


def tokenized(session: Session) -> Iterator[str]:
    """A save_to_disk folder of tokenized rows, shuffled and padded in batches of 32"""
    folder = dataset.stored("saved-tokens", _write)
    start = partial(contenders.run_document, _document(folder), field="labels")
    chosen = {OURS: timed(Started(start, (), (-1,), dtype="int64"))}
    for form in "torch", "arrow":
        peers = {
            f"DataLoader, {form} format, {n} workers": timed(
                Started(_dataloader, (folder, form, n), (-1,), max(n, 1), "int64")
            )
            for n in (0, CORES)
        }
        (fastest,) = session.fastest(peers, 1, 0.5)
        chosen[fastest] = peers[fastest]
    results = session.race(chosen)
    gains = {name: report.ratios(results[OURS], results[name]) for name in list(results)[1:]}
    yield (
        f"{ROWS:,} rows have `input_ids`, `attention_mask` and `labels`, of 460 tokens on average. "
        "With the arrow format, the peer pads whole columns in NumPy."
    )
    yield report.targets(report.at_least(f"Against {n}", gain, 10) for n, gain in gains.items())
    rows = [
        [
            name,
            report.spread([run.images_per_second for run in runs], ",.0f"),
            report.spread([1000 * run.cpu_ms_per_image for run in runs], ".1f"),
        ]
        for name, runs in results.items()
    ]
    yield report.table(["Contender", "Rows/s", "CPU µs per row"], rows)


def growth(_: Session) -> Iterator[str]:
    """Peak memory of that pipeline at ten times the data"""
    small = dataset.stored("saved-tokens", _write)
    with tempfile.TemporaryDirectory(dir=dataset.STORE) as scratch:
        large, file = Path(scratch, "large"), Path(scratch, "pipeline.json")
        for copy in range(10):
            shutil.copytree(small, large / str(copy), copy_function=os.link)
        peaks = []
        for path, epochs in (small, 10), (large, 1):
            file.write_text(_document(path))
            with mock.patch.dict(os.environ, CEDAR_CACHE_DIR=scratch):
                peaks.append(engine_peak("run", file, "--epochs", epochs)[0])
    size = sum(file.stat().st_size for file in small.iterdir()) >> 20
    label = f"{size} and {10 * size:,} MiB of data: {peaks[0]:.0f} to {peaks[1]:.0f} MiB"
    yield "The peak is of resident memory, mapped pages included."
    yield report.targets([report.at_most(label, [peaks[1] / peaks[0]], FLAT)])


CASES = [tokenized, growth]
UNTIMED = [growth]
