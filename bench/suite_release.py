"""This checkout against an earlier one, which CEDAR_BASELINE names and which has been built."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PIL import Image

from bench import ROOT, dataset, recipes, report
from bench.measure import Speed
from bench.peers import inputs, pipelines
from bench.programs import Unavailable
from bench.session import Session

DIGESTED_BATCHES = 8
NOISE = 0.95  # A smaller loss cannot be told from the spread between rounds.
LARGE, LARGE_FILES = (2048, 1024), 256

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
    first = -cpu()
    for batch in loader if sys.argv[3:] else []:
        pass
    first += cpu()
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    next(batches)
    take(float(sys.argv[2]) / 4)
    start, spent = time.perf_counter(), cpu()
    samples = take(float(sys.argv[2]))
    print(samples / (time.perf_counter() - start), 1000 * (cpu() - spent) / samples)
    print(first, loader.stats()["cache"]["memory_bytes"])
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
    rate, cpu, *_ = _output(checkout, sys.executable, "-c", TRAINER, document, seconds).split()
    return Speed(float(rate), float(cpu))


def _digest(checkout: Path, document: Path, *length: object) -> str:
    flags = ["--digest", "--json", *length]
    summary = _output(checkout, checkout / "bin/cedar-engine", "run", document, *flags)
    return str(json.loads(summary)["digest"])


def _checkouts() -> dict[str, Path]:
    if "CEDAR_BASELINE" not in os.environ:
        raise Unavailable("CEDAR_BASELINE must name a checkout that has its bin/cedar-engine")
    return {"now": ROOT, "before": Path(os.environ["CEDAR_BASELINE"]).resolve()}


def _cpu_ratio(now: list[Speed], before: list[Speed]) -> str:
    cpu = [a.cpu_ms_per_image / b.cpu_ms_per_image for a, b in zip(now, before, strict=True)]
    return report.spread(cpu, ".2f", "x")


def speed(session: Session) -> Iterator[str]:
    """The six pipelines against the last release"""
    checkouts = _checkouts()
    files = inputs.prepare(session.data)
    rows = []
    for pipeline in pipelines.ALL:
        with tempfile.TemporaryDirectory() as scratch:
            document = Path(scratch, "pipeline.json")
            document.write_text(json.dumps(pipelines.document(pipeline, files)))
            length = "--max-batches", DIGESTED_BATCHES
            digests = {_digest(checkout, document, *length) for checkout in checkouts.values()}
            runs = {name: partial(_speed, path, document) for name, path in checkouts.items()}
            now, before = session.race(runs).values()
        row = report.at_least(pipeline.title, report.ratios(now, before), NOISE)
        rows.append([*row, _cpu_ratio(now, before), "same" if len(digests) == 1 else "**other**"])
    digest = f"Digest of {DIGESTED_BATCHES} batches"
    yield report.table(["Pipeline", "Speed", "Target", "Verdict", "CPU a sample", digest], rows)
    yield (
        "WikiText's digest differs because its 45 MB of short lines are now shuffled by block;"
        " with `shuffle_by: sample` it is the same."
    )


def _write_mosaics(files: list[Path], into: Path) -> None:
    """Large photographs are not at hand, and enlarged ones would lack their detail."""
    (into / "all").mkdir()
    tiles = itertools.cycle(files)
    for i in range(LARGE_FILES):
        mosaic = Image.new("RGB", LARGE)
        for y in range(0, mosaic.height, dataset.HEIGHT):
            for x in range(0, mosaic.width, dataset.WIDTH):
                mosaic.paste(Image.open(next(tiles)), (x, y))
        subsampling = dataset.SUBSAMPLING[i % len(dataset.SUBSAMPLING)]
        mosaic.save(into / f"all/{i}.jpg", quality=90, subsampling=subsampling)


def _indexed(
    session: Session, title: str, data: dataset.Dataset, steps: list[recipes.Step], target: float
) -> list[str]:
    size = sum(file.stat().st_size for file in data.files())
    first_epochs: dict[str, list[float]] = {"now": [], "before": []}
    held: dict[str, float] = {}

    def run(name: str, document: Path, seconds: float) -> Speed:
        command = sys.executable, "-c", TRAINER, document, seconds, "after an epoch"
        rate, cpu, first, held[name] = map(float, _output(checkouts[name], *command).split())
        first_epochs[name].append(first)
        return Speed(rate, cpu)

    checkouts, runs, digests = _checkouts(), {}, set()
    with tempfile.TemporaryDirectory() as scratch:
        for name, room in {"now": data.index_room(), "before": 0}.items():
            document = Path(scratch, f"{name}.json")
            text = {
                "source": {"image_folder": {"path": str(data.folder)}},
                "steps": ["shuffle", *steps, {"batch": 64}],
                "tuning": {"cache": {"memory": room}},
            }
            document.write_text(json.dumps(text))
            digests.add(_digest(checkouts[name], document, "--epochs", 2))
            runs[name] = partial(run, name, document)
        now, before = session.race(runs).values()
    first = [a / b for a, b in zip(*first_epochs.values(), strict=True)]
    return [
        *report.at_least(title, report.ratios(now, before), target),
        _cpu_ratio(now, before),
        report.spread(first, ".2f", "x"),
        f"{held['now'] / size:.1%}",
        "same" if len(digests) == 1 else "**other**",
    ]


def seek_index(session: Session) -> Iterator[str]:
    """From the second epoch, with no cached pixels, against the last release"""
    write = partial(_write_mosaics, session.data.files())
    large = dataset.Dataset(dataset.stored(f"{session.data.folder.name}-mosaics", write), "mosaics")
    crop: list[recipes.Step] = ["image.decode", {"image.random_crop": 512}]
    rows = [
        _indexed(session, "ImageNet training", session.data, recipes.imagenet(), 1.35),
        _indexed(session, "512 x 512 of 2048 x 1024", large, crop, 2.5),
    ]
    cpu = ["CPU a sample", "In the first epoch"]
    yield report.table(["Case", "Speed", "Target", "Verdict", *cpu, "Index", "Digest"], rows)


CASES = [speed, seek_index]
