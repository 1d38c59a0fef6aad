"""What a job reads and computes in all, as its ranks grow in number."""

import gzip
import io
import json
import random
import re
import resource
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bench import dataset, programs, report
from bench.session import Session
from bench.suite_sources import engine_path, slow_store

ROUNDS = 3
SEGMENTS = 256
WORLDS = (8, 64)
TARGET = 1.3


def _write(into: Path) -> None:
    """Writes one segment of just under 2 MiB in each format, and links to it."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
    texts = [" ".join(rng.choices(words, k=rng.randint(10, 150))) for _ in range(3500)]
    table = pa.table({"id": np.arange(len(texts)), "text": texts})
    pyarrow.parquet.write_table(table, into / "parquet")
    rows = "".join(json.dumps(row) + "\n" for row in table.to_pylist())
    (into / "jsonl.gz").write_bytes(gzip.compress(rows.encode()))
    with tarfile.open(into / "tar", "w") as tar:
        for i in range(350):
            member = tarfile.TarInfo(f"{i}.bin")
            member.size = 5000
            tar.addfile(member, io.BytesIO(rng.randbytes(member.size)))
    (into / "bucket").mkdir()
    for extension in ("parquet", "jsonl.gz", "tar"):
        for n in range(SEGMENTS):
            (into / f"bucket/{n}.{extension}").hardlink_to(into / extension)


def _spent() -> Any:
    """Returns the bytes read and the CPU seconds of the children that have ended."""
    read = re.findall(r"rchar: (\d+)", Path("/proc/self/io").read_text())
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([int(read[0]), usage.ru_utime + usage.ru_stime])


def _job(document: Path, world: int) -> tuple[Any, int]:
    """Runs each rank in a process of its own. Returns what all have spent, and their samples."""
    before, samples = _spent(), 0
    for rank in range(world):
        flags = ["--rank", rank, "--world-size", world, "--json"]
        samples += json.loads(programs.output(engine_path(), "run", document, *flags))["samples"]
    return _spent() - before, samples


def _start_up(document: Path) -> Any:
    """Returns what it takes to start an engine, and to open a source whose indexes exist."""
    times, before = 16, _spent()
    for _ in range(times):
        programs.output(engine_path(), "index", document)
    return (_spent() - before) / times


def _ratios(source: dict[str, Any], rounds: int) -> dict[int, Any]:
    """Returns, for each world size, rows of the bytes and the CPU against those of one rank."""
    ratios: dict[int, list[Any]] = {world: [] for world in WORLDS}
    with tempfile.TemporaryDirectory() as scratch:
        document = Path(scratch, "pipeline.json")
        steps = ["shuffle", {"batch": 64}]
        document.write_text(json.dumps({"version": 1, "source": source, "steps": steps}))
        programs.output(engine_path(), "index", document)
        for _ in range(rounds):
            start_up = _start_up(document)
            alone, samples = _job(document, 1)
            for world in WORLDS:
                spent, delivered = _job(document, world)
                if delivered != samples:
                    raise SystemExit(f"error: {world} ranks gave {delivered} of {samples} samples")
                ratios[world].append((spent - world * start_up) / (alone - start_up))
                print(f"  {world} ranks: {spent}, one: {alone}, start: {start_up}", file=sys.stderr)
    return {world: np.array(rows) for world, rows in ratios.items()}


def total(session: Session) -> Iterator[str]:
    """A shuffled epoch of 256 segments, summed over all ranks, against one rank"""
    folder = dataset.stored("segments", _write)
    names = f"{{0..{SEGMENTS - 1}}}"
    cases = {
        "Parquet": ("parquet", f"{folder}/bucket/{names}.parquet"),
        "Gzipped JSON lines": ("jsonl", f"{folder}/bucket/{names}.jsonl.gz"),
        "Tar shards on S3": ("webdataset", f"s3://bucket/{names}.tar"),
    }
    rows = []
    with slow_store(folder, 0):
        for label, (source, path) in cases.items():
            params = {"path": path, "index_dir": "indexes"}
            for world, ratios in _ratios({source: params}, session.rounds).items():
                for measure, column in zip(("bytes", "CPU"), ratios.T, strict=True):
                    case = f"{label}, {world} ranks: {measure}"
                    rows.append(report.at_most(case, list(column), TARGET))
    yield "Each rank is a process. What it spends to start and to open the source is left out."
    yield report.targets(rows)


CASES = [total]
