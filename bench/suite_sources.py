"""Tar shards on an object store, and what each format costs to read."""

import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from bench import ROOT, dataset, measure, programs, report, source_data
from bench.measure import Speed
from bench.session import Session, timed
from bench.suite_loader import imagenet

SHARDS = 4
BATCH = 64
BUDGET_MIB = 512
IMAGE_BYTES = (110_000, 990_000)
FLAT = 1.25  # The collector's timing alone moves a peak by a fifth.


def _write_shards(files: list[Path], into: Path) -> None:
    (into / "bucket").mkdir()
    for shard in range(SHARDS):
        with tarfile.open(into / f"bucket/{shard}.tar", "w", dereference=True) as tar:
            for i in range(shard, len(files), SHARDS):
                tar.add(files[i], f"{i}.image")


@contextmanager
def slow_store(folder: Path, milliseconds: int) -> Iterator[None]:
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
        with slow_store(folder, milliseconds):
            return measure.speed(replace(files, source=source("s3://bucket", stream)), seconds)

    results = session.race(
        {
            "S3, 30 ms a request": partial(remote, 30),
            "S3, no delay": partial(remote, 0),
            "Local files": timed(files),
            "S3, 30 ms a request, streamed": partial(remote, 30, stream=True),
        }
    )
    delayed, prompt, local, _ = results.values()
    cpu = [a.cpu_ms_per_image / b.cpu_ms_per_image for a, b in zip(delayed, local, strict=True)]
    yield report.targets(
        [
            report.at_least("Delayed against not", report.ratios(delayed, prompt), 0.9),
            report.at_most("The engine's CPU, against local files", cpu, 1.15),
        ]
    )
    yield report.speeds(results)


def engine_path() -> str:
    return os.environ.get("CEDAR_ENGINE") or str(ROOT / "bin/cedar-engine")


def _engine_cpu(*arguments: object) -> float:
    before = os.times()
    programs.output(engine_path(), *arguments)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def formats(session: Session) -> Iterator[str]:
    """Text and tables, in CPU microseconds a row of about 550 bytes"""
    folder = dataset.stored("tables", source_data.write_tables)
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
        columns = (
            [1e6 * cost / source_data.ROWS for cost in column]
            for column in zip(*costs, strict=True)
        )
        rows.append([name, *(report.spread(column, ".2f") for column in columns)])
    peer_name = "pyarrow or Python, whole file, no batches"
    yield report.table(["File", "Indexing", "Batches in order", "Shuffled", peer_name], rows)


def engine_peak(*arguments: object) -> tuple[float, str]:
    """Returns the engine's most resident MiB, and its output. The figure that wait4 gives would
    include this process's memory, from before the exec."""
    peak = 0.0
    with subprocess.Popen([engine_path(), *map(str, arguments)], stdout=subprocess.PIPE) as engine:
        while engine.poll() is None:
            with suppress(OSError):
                status = Path(f"/proc/{engine.pid}/status").read_text()
                peak = max([peak, *(int(n) / 1024 for n in re.findall(r"VmHWM:\s+(\d+)", status))])
            time.sleep(0.005)
        output = engine.communicate()[0].decode()
    if engine.returncode:
        raise SystemExit("error: the engine failed; its message is above")
    return peak, output


def _grow(source: str, params: dict[str, Any], paths: list[Path]) -> tuple[list[float], float]:
    """Returns the peak at each size, indexing included, and the seconds that the resume takes."""
    with tempfile.TemporaryDirectory() as scratch:
        file, checkpoint = Path(scratch, "pipeline.json"), Path(scratch, "checkpoint")
        ragged = dict.fromkeys(["boxes", "labels", "ids", "area", "iscrowd"], "list")
        batch = {"size": BATCH, "fields": ragged if source == "coco" else {}}

        def run(path: Path, *flags: object) -> tuple[float, str]:
            document = {
                "version": 1,
                "source": {source: {"path": str(path), **params}},
                "steps": ["shuffle", {"batch": batch}],
                "tuning": {"memory": f"{BUDGET_MIB}MiB", "cache": {"memory": 0}},
            }
            file.write_text(json.dumps(document))
            return engine_peak("run", file, "--json", *flags)

        with mock.patch.dict(os.environ, CEDAR_CACHE_DIR=scratch):
            # A longer run reaches a higher peak on any data, so both read as many samples.
            small, summary = run(paths[0], "--epochs", 9)
            batches = json.loads(summary)["samples"] // BATCH
            large, _ = run(paths[1], "--checkpoint", checkpoint, "--max-batches", batches)
            start = time.perf_counter()
            run(paths[1], "--checkpoint", checkpoint, "--max-batches", 1)
            return [small, large], time.perf_counter() - start


def growth(session: Session) -> Iterator[str]:
    """Peak memory at ten times the data, and a resume at 90% of that epoch"""
    folder = dataset.stored("sizes", source_data.write_sizes)
    rows = []
    cases = [(*case, source_data.SIZES[:2]) for case in source_data.SOURCES]
    cases += [(*case, source_data.SIZES[1:]) for case in source_data.BUFFERING]
    for source, params, name, sizes in cases:
        paths = [folder / str(size) / name for size in sizes]
        (small, large), seconds = _grow(source, params, paths)
        label = f"`{source}`, {name}{', streamed' * ('stream' in params)}"
        label += f", from {sizes[0]} files" * (sizes[0] > 1)
        print(f"  {label}: {small:.0f}, {large:.0f} MiB, {seconds:.2f} s", file=sys.stderr)
        rows += [
            report.at_most(f"{label}: {small:.0f} to {large:.0f} MiB", [large / small], FLAT),
            report.at_most(f"{label}: resume", [seconds], 2, " s"),
        ]
    yield f"Shuffled, with a budget of {BUDGET_MIB} MiB. A resume is timed from start to exit."
    yield report.targets(rows)


def _write_pages(into: Path) -> None:
    rng = np.random.default_rng(0)
    for size in IMAGE_BYTES:
        table = pa.table({"image": [rng.bytes(size) for _ in range(1024)]})
        pyarrow.parquet.write_table(table, into / f"{size}.parquet")


def pages(session: Session) -> Iterator[str]:
    """1,024 images in one page of a default pyarrow file, shuffled"""
    folder = dataset.stored("pages", _write_pages)

    def run(size: int, stream: bool) -> tuple[float, float]:
        """Returns the CPU seconds and the peak MiB of a first epoch, with any indexing."""
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "pipeline.json")
            document = {
                "version": 1,
                "source": {"parquet": {"path": str(folder / f"{size}.parquet"), "stream": stream}},
                "steps": ["shuffle", {"batch": 8}],
                "tuning": {"memory": f"{BUDGET_MIB}MiB", "cache": {"memory": 0}},
            }
            file.write_text(json.dumps(document))
            before = os.times()
            with mock.patch.dict(os.environ, CEDAR_CACHE_DIR=scratch):
                peak, _ = engine_peak("run", file)
            return sum(os.times()[2:4]) - sum(before[2:4]), peak

    rows = []
    for stream, label in [(False, "With an index"), (True, "Streamed")]:
        runs = [[run(size, stream) for size in IMAGE_BYTES] for _ in range(session.rounds)]
        print(f"  {label}: {runs}", file=sys.stderr)
        cpu = [large[0] / small[0] for small, large in runs]
        peaks = [large[1] / BUDGET_MIB for _, large in runs]
        rows += [
            report.at_most(f"{label}: CPU for 9 times the bytes", cpu, 9),
            report.at_most(f"{label}: peak memory for 1 GB, against the budget", peaks, 1.25),
        ]
    yield f"A first epoch, with any indexing, under a budget of {BUDGET_MIB} MiB."
    yield report.targets(rows)


CASES = [s3, formats, pages, growth]
UNTIMED = [formats, pages, growth]
