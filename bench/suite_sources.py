"""Tar shards on an object store, and what each format costs to read."""

import gzip
import json
import os
import random
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from bench import ROOT, dataset, measure, programs, report
from bench.measure import Speed
from bench.session import Session, timed
from bench.suite_loader import imagenet

SHARDS = 4
ROWS = 200_000


def _write_shards(files: list[Path], into: Path) -> None:
    (into / "bucket").mkdir()
    for shard in range(SHARDS):
        with tarfile.open(into / f"bucket/{shard}.tar", "w", dereference=True) as tar:
            for i in range(shard, len(files), SHARDS):
                tar.add(files[i], f"{i}.image")


@contextmanager
def _store(folder: Path, milliseconds: int) -> Iterator[None]:
    command = [str(programs.build("slowstore")), f"-delay={milliseconds}ms", str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        settings = {name: text for name, text in os.environ.items() if "AWS_" not in name}
        settings |= {"AWS_ACCESS_KEY_ID": "bench", "AWS_SECRET_ACCESS_KEY": "bench"}
        settings["AWS_ENDPOINT_URL"] = server.stdout.readline().decode().strip()
        with mock.patch.dict(os.environ, settings, clear=True):
            yield


def s3(session: Session) -> Iterator[str]:
    """The ImageNet recipe from tar shards on S3"""
    write = partial(_write_shards, session.data.files())
    folder = dataset.stored(f"shards-{session.data.folder.name}", write)
    files = imagenet(session)

    def source(bucket: object, stream: bool = False) -> dict[str, Any]:
        path = f"{bucket}/{{0..{SHARDS - 1}}}.tar"
        return {
            "webdataset": {"path": path, "stream": stream, "index_dir": str(folder / "indexes")}
        }

    def remote(milliseconds: int, seconds: float, stream: bool = False) -> Speed:
        with _store(folder, milliseconds):
            return measure.speed(replace(files, source=source("s3://bucket", stream)), seconds)

    results = session.race(
        {
            "S3, 30 ms a request": partial(remote, 30),
            "S3, no delay": partial(remote, 0),
            "Local shards": timed(replace(files, source=source(folder / "bucket"))),
            "Local files": timed(files),
            "S3, 30 ms a request, streamed": partial(remote, 30, stream=True),
        }
    )
    delayed, prompt, _, local, _ = results.values()
    cpu = [a.cpu_ms_per_image / b.cpu_ms_per_image for a, b in zip(delayed, local, strict=True)]
    yield report.targets(
        [
            report.at_least("Delayed against not", report.ratios(delayed, prompt), 0.9),
            report.at_most("The engine's CPU, against local files", cpu, 1.15),
        ]
    )
    yield report.speeds(results)


def _write_tables(into: Path) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlué", k=rng.randint(2, 9))) for _ in range(5000)]
    texts = [" ".join(rng.choices(words, k=rng.randint(10, 150))) for _ in range(ROWS)]
    table = pa.table({"id": range(ROWS), "text": texts})
    rows = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in table.to_pylist())
    (into / "t.txt").write_text("\n".join(texts))
    (into / "t.jsonl").write_text(rows)
    (into / "t.jsonl.gz").write_bytes(gzip.compress(rows.encode(), 1))
    pyarrow.csv.write_csv(table, into / "t.csv")
    pyarrow.parquet.write_table(table, into / "t.parquet")


def _engine_cpu(*arguments: object) -> float:
    before = os.times()
    programs.output(os.environ.get("CEDAR_ENGINE") or ROOT / "bin/cedar-engine", *arguments)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def formats(session: Session) -> Iterator[str]:
    """Text and tables, in CPU microseconds a row of about 550 bytes"""
    folder = dataset.stored("tables", _write_tables)
    cases: list[tuple[str, str, Callable[[Path], object]]] = [
        ("lines", "t.txt", lambda path: path.read_text().split("\n")),
        ("jsonl", "t.jsonl", pyarrow.json.read_json),
        ("jsonl", "t.jsonl.gz", pyarrow.json.read_json),
        ("csv", "t.csv", pyarrow.csv.read_csv),
        ("parquet", "t.parquet", pyarrow.parquet.read_table),
    ]
    rows = []
    for source, name, peer in cases:
        costs: list[list[float]] = []
        for _ in range(min(session.rounds, 3)):
            with tempfile.TemporaryDirectory() as scratch:
                read = {source: {"path": str(folder / name), "index_dir": "indexes"}}
                document = {"version": 1, "source": read, "tuning": {"cache": {"memory": 0}}}
                ordered, shuffled = Path(scratch, "ordered.json"), Path(scratch, "shuffled.json")
                ordered.write_text(json.dumps({**document, "steps": [{"batch": 256}]}))
                shuffled.write_text(json.dumps({**document, "steps": ["shuffle", {"batch": 256}]}))
                commands = [("index", ordered), ("run", ordered), ("run", shuffled)]
                costs.append([_engine_cpu(*command) for command in commands])
            start = time.process_time()
            peer(folder / name)
            costs[-1].append(time.process_time() - start)
        columns = ([1e6 * cost / ROWS for cost in column] for column in zip(*costs, strict=True))
        rows.append([name, *(report.spread(column, ".2f") for column in columns)])
    peer_name = "pyarrow or Python, whole file, no batches"
    yield report.table(["File", "Indexing", "Batches in order", "Shuffled", peer_name], rows)


def listing(session: Session) -> Iterator[str]:
    """Listing a million files"""
    yield programs.printed("listing")


CASES = [s3, formats, listing]
