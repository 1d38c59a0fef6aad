"""What a job reads and computes in all, as its ranks grow in number."""

import gzip
import io
import json
import random
import re
import subprocess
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

SEGMENTS = 256
WORLDS = (8, 64)
TARGET = 1.3
EPOCHS = 3  # The middle one is loaded ahead, and loads ahead, as any in a long run.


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


def _bytes_read() -> int:
    """Counts those of the children that have ended, too."""
    return int(re.findall(r"rchar: (\d+)", Path("/proc/self/io").read_text())[0])


def _job(document: Path, world: int, opening: int) -> tuple[Any, int]:
    """Runs each rank in a process of its own. Returns the bytes that all have read beyond opening,
    their CPU seconds in the second epoch and in the first, and their samples."""
    before, samples, cpu = _bytes_read(), 0, np.zeros(EPOCHS)
    for rank in range(world):
        flags = ["--rank", str(rank), "--world-size", str(world), "--epochs", str(EPOCHS)]
        done = subprocess.run(
            [engine_path(), "run", document, "--json", *flags], capture_output=True
        )
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        summary = json.loads(done.stdout)
        samples += summary["samples"]
        cpu += [epoch["cpu_seconds"] for epoch in summary["epochs"]]
    return np.array([_bytes_read() - before - world * opening, cpu[1], cpu[0]]), samples


def _ratios(source: dict[str, Any], rounds: int) -> dict[int, Any]:
    """Returns, for each world size, a row for each round of what it spends against one rank."""
    ratios: dict[int, list[Any]] = {world: [] for world in WORLDS}
    with tempfile.TemporaryDirectory() as scratch:
        document = Path(scratch, "pipeline.json")
        steps, tuning = ["shuffle", {"batch": 64}], {"cache": {"memory": 0}}
        document.write_text(json.dumps({"source": source, "steps": steps, "tuning": tuning}))
        programs.output(engine_path(), "index", document)
        before = _bytes_read()
        programs.output(engine_path(), "index", document)
        opening = _bytes_read() - before
        for _ in range(rounds):
            alone, samples = _job(document, 1, opening)
            for world in WORLDS:
                spent, delivered = _job(document, world, opening)
                if delivered != samples:
                    raise SystemExit(f"error: {world} ranks gave {delivered} of {samples} samples")
                ratios[world].append(spent / alone)
                print(f"  {world} ranks: {spent}, one: {alone}", file=sys.stderr)
    return {world: np.array(rows) for world, rows in ratios.items()}


def total(session: Session) -> Iterator[str]:
    """Shuffled epochs of 256 segments, summed over all ranks, against one rank"""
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
                read, cpu, first = map(list, ratios.T)
                case = f"{label}, {world} ranks"
                rows += [
                    report.at_most(f"{case}: bytes", read, TARGET),
                    report.at_most(f"{case}: CPU", cpu, TARGET),
                    report.at_least(f"{case}: CPU of the first epoch", first, None),
                ]
    yield (
        "Each rank is a process that runs three epochs. Bytes are those of all three, without"
        " opening the source. CPU is that of the second. In the first, each process also warms up."
    )
    yield report.targets(rows)


CASES = [total]
UNTIMED = CASES
