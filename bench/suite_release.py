"""This checkout against an earlier one, which CEDAR_BASELINE names and which has been built."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import ROOT, report
from bench.measure import Speed
from bench.peers import inputs, pipelines
from bench.programs import Unavailable
from bench.session import Session

ROUNDS = 5
DIGESTED_BATCHES = 8
NOISE = 0.95  # A smaller loss cannot be told from the spread between rounds.

# It imports nothing of bench, which would bring this checkout's package with it.
TRAINER = """
import itertools, sys, time, psutil, cedar_engine as ce
def cpu():
    me = psutil.Process()
    return sum(sum(p.cpu_times()[:4]) for p in [me, *me.children(recursive=True)])
def take(seconds):
    end, samples = time.perf_counter() + seconds, 0
    while time.perf_counter() < end:
        samples += len(next(batches)["key"])
    return samples
with ce.load(sys.argv[1]).loader() as loader:
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    next(batches)
    take(float(sys.argv[2]) / 4)
    start, spent = time.perf_counter(), cpu()
    samples = take(float(sys.argv[2]))
    print(samples / (time.perf_counter() - start), 1000 * (cpu() - spent) / samples)
"""


def _output(checkout: Path, *command: object) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        env = os.environ | {
            "PYTHONPATH": str(checkout / "sdk/python/src"),
            "CEDAR_ENGINE": str(checkout / "bin/cedar-engine"),
            "CEDAR_CACHE_DIR": scratch,
        }
        return subprocess.check_output([str(word) for word in command], env=env, text=True)


def _speed(checkout: Path, document: Path, seconds: float) -> Speed:
    rate, cpu = _output(checkout, sys.executable, "-c", TRAINER, document, seconds).split()
    return Speed(float(rate), float(cpu))


def _digest(checkout: Path, document: Path) -> str:
    flags = ["--digest", "--json", "--max-batches", DIGESTED_BATCHES]
    summary = _output(checkout, checkout / "bin/cedar-engine", "run", document, *flags)
    return str(json.loads(summary)["digest"])


def speed(session: Session) -> Iterator[str]:
    """The six pipelines against the last release"""
    if "CEDAR_BASELINE" not in os.environ:
        raise Unavailable("CEDAR_BASELINE must name a checkout that has its bin/cedar-engine")
    checkouts = {"now": ROOT, "before": Path(os.environ["CEDAR_BASELINE"]).resolve()}
    files = inputs.prepare(session.data)
    rows = []
    for pipeline in pipelines.ALL:
        with tempfile.TemporaryDirectory() as scratch:
            document = Path(scratch, "pipeline.json")
            document.write_text(json.dumps(pipelines.document(pipeline, files)))
            digests = {_digest(checkout, document) for checkout in checkouts.values()}
            runs = {name: partial(_speed, path, document) for name, path in checkouts.items()}
            now, before = session.race(runs).values()
        cpu = [a.cpu_ms_per_image / b.cpu_ms_per_image for a, b in zip(now, before, strict=True)]
        row = report.at_least(pipeline.title, report.ratios(now, before), NOISE)
        rows.append(
            [*row, report.spread(cpu, ".2f", "x"), "same" if len(digests) == 1 else "**other**"]
        )
    digest = f"Digest of {DIGESTED_BATCHES} batches"
    yield report.table(["Pipeline", "Speed", "Target", "Verdict", "CPU a sample", digest], rows)


CASES = [speed]
