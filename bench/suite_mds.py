"""The library's MDS source, against mosaicml-streaming."""

import atexit
import json
import os
import struct
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch.utils.data import DataLoader

from bench import ROOT, contenders, dataset, isolation, programs, report
from bench.contenders import Batches, Started
from bench.session import CORES, Session, timed
from bench.suite_sources import FLAT, engine_path, engine_peak

ROWS, BATCH, FEATURES = 200_000, 256, 32
PLUGIN = ROOT / "plugins/library/mds"


def prepare(source: Path | None, images: int) -> dataset.Dataset:
    programs.output(engine_path(), "plugin", "build", PLUGIN)  # It may download crates.
    isolation.enter()
    return dataset.prepare(source, min(images, 16))  # The harness wants some, and no case does.


def _write(into: Path) -> None:
    from streaming import MDSWriter

    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("etaoinshrdlu"), rng.integers(2, 9))) for _ in range(5000)]
    text = " ".join(rng.choice(words, ROWS * 25))
    ends = np.sort(rng.integers(0, len(text), ROWS + 1)).tolist()
    features = rng.random((ROWS, FEATURES), np.float32)
    columns = {"id": "int", "label": "int", "text": "str"}
    columns["features"] = f"ndarray:float32:{FEATURES}"
    writer = partial(MDSWriter, columns=columns, size_limit="16mb")
    with (
        writer(out=str(into / "raw")) as raw,
        writer(out=str(into / "zstd"), compression="zstd") as packed,
    ):
        for i in range(ROWS):
            row = {"id": i, "label": i % 10, "text": text[ends[i] : ends[i + 1]]}
            for shards in raw, packed:
                shards.write({**row, "features": features[i]})


@contextmanager
def _local_dataset(folder: Path, workers: int) -> Iterator[Batches]:
    from streaming import LocalDataset

    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    with contenders.endless(LocalDataset(str(folder)), BATCH, workers) as loader:
        yield (batch["features"] for batch in loader)


@contextmanager
def _streaming_dataset(folder: Path, workers: int) -> Iterator[Batches]:
    from streaming import StreamingDataset

    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    warnings.filterwarnings("ignore", "This DataLoader will create")
    # It frees its shared memory in exit handlers, which a forked trainer would never run.
    atexit._clear()
    with tempfile.TemporaryDirectory() as scratch:
        # No two may use one folder.
        for file in folder.iterdir():
            os.symlink(file, Path(scratch, file.name))
        rows = StreamingDataset(local=scratch, shuffle=True, batch_size=BATCH)
        loader = DataLoader(rows, BATCH, num_workers=workers, persistent_workers=workers > 0)
        yield (batch["features"] for _ in iter(int, 1) for batch in loader)
        if workers:
            loader._iterator._shutdown_workers()  # type: ignore[union-attr]
        else:
            rows._iterator.exit()
        atexit._run_exitfuncs()


def _document(path: Path) -> str:
    return json.dumps(
        {
            "version": 1,
            "plugins": {"mds": str(PLUGIN / "plugin.wasm")},
            "source": {"mds.shards": {"path": str(path)}},
            "steps": ["shuffle", {"batch": {"size": BATCH}}],
            "tuning": {"cache": {"memory": 0}},
        }
    )


def small(session: Session) -> Iterator[str]:
    """Local MDS shards of small records, shuffled and batched"""
    import streaming  # noqa: F401  The trainers are forks, so none has to import it again.

    folder = dataset.stored("mds", _write)
    ours = {}
    for kind in "raw", "zstd":
        start = partial(contenders.run_document, _document(folder / kind), field="features")
        ours[f"cedar-engine, {kind}"] = timed(Started(start, (), (FEATURES,)))
    peers = {}
    for style, peer in ("StreamingDataset", _streaming_dataset), ("LocalDataset", _local_dataset):
        tried = {
            f"{style}, {n} workers": timed(Started(peer, (folder / "raw", n), (FEATURES,), n or 1))
            for n in (0, CORES, CORES + 1)
        }
        (fastest,) = session.fastest(tried, 1, 0.5)
        peers[fastest] = tried[fastest]
    results = session.race(ours | peers)
    gains = [
        report.at_least(f"{name} against {peer}", report.ratios(results[name], results[peer]), 3)
        for name in ours
        for peer in peers
    ]
    speeds = [
        [
            name,
            report.spread([run.images_per_second for run in runs], ",.0f"),
            report.spread([1000 * run.cpu_ms_per_image for run in runs], ".1f"),
        ]
        for name, runs in results.items()
    ]
    yield (
        f"{ROWS:,} records have two integers, {FEATURES} floats and 150 bytes of text on average, "
        f"and go into batches of {BATCH}. The peers are mosaicml-streaming's two data sets under "
        "torch's DataLoader, each at its best number of workers. They read the raw shards, as "
        "they do once they have decompressed the others. The engine's cache is off, and its "
        "indexing is not timed."
    )
    yield report.targets(gains)
    yield report.table(["Contender", "Records/s", "CPU µs per record"], speeds)


def _write_sparse(file: Path, records: int, size: int) -> None:
    """A shard whose records are zeros, and take no room on disk."""
    settings = {"format": "mds", "version": 2, "column_names": ["x"], "column_sizes": [size]}
    text = json.dumps({**settings, "column_encodings": [f"ndarray:uint8:{size}"]}).encode()
    offsets = 4 * (records + 2) + len(text) + size * np.arange(records + 1)
    file.write_bytes(struct.pack("<I", records) + offsets.astype("<u4").tobytes() + text)
    os.truncate(file, int(offsets[-1]))


def growth(_: Session) -> Iterator[str]:
    """Peak memory with a shard as large as MDS allows"""
    size, few, many = 1024, 100_000, 4_000_000
    peaks = []
    with tempfile.TemporaryDirectory() as scratch:
        shard, file = Path(scratch, "shard.mds"), Path(scratch, "pipeline.json")
        file.write_text(_document(shard))
        flags = "--epochs", 4, "--max-batches", 4 * few // BATCH
        with mock.patch.dict(os.environ, CEDAR_CACHE_DIR=scratch):
            for records in few, few, many:  # The first run compiles the plugin.
                _write_sparse(shard, records, size)
                peaks.append(engine_peak("run", file, *flags)[0])
    label = f"{few:,} and {many:,} records of 1 KiB: {peaks[1]:.0f} to {peaks[2]:.0f} MiB"
    yield "Each run indexes its shard, and then reads as many records."
    yield report.targets([report.at_most(label, [peaks[2] / peaks[1]], FLAT)])


CASES = [small, growth]
UNTIMED = [growth]
