"""The ImageNet training recipe, without a cache: speed, start-up, scaling, memory and listing."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

from bench import ROOT, dataset, measure, programs, recipes, report
from bench.contenders import DataLoader, Engine
from bench.session import CORES, Session, timed

MB = 1e6


def imagenet(session: Session) -> Engine:
    return Engine(session.data.folder, recipes.imagenet(), recipes.IMAGENET_SHAPE)


def peers(session: Session) -> dict[str, DataLoader]:
    return {
        name: DataLoader(session.data.folder, recipe, recipes.IMAGENET_SHAPE, CORES)
        for name, recipe in [
            ("DataLoader with Pillow", recipes.imagenet_pillow),
            ("tuned DataLoader", recipes.imagenet_v2),
        ]
    }


def speed(session: Session) -> Iterator[str]:
    """The ImageNet recipe"""
    contenders = {"cedar-engine": timed(imagenet(session))}
    for name, peer in peers(session).items():
        best = session.tuned(peer)
        contenders[f"{name}, {best.workers} workers"] = timed(best)
    floor = partial(programs.decode_floor, session.data.folder)
    results = session.race({**contenders, "libjpeg-turbo, only decoding whole images": floor})

    ours, *theirs = results
    rows = [
        report.at_least(f"Against {name}", report.ratios(results[ours], results[name]), target)
        for name, target in zip(theirs, [2.75, 1.8, 1.0], strict=True)
    ]
    first = [run.first_batch_seconds for run in results[ours] if run.first_batch_seconds]
    yield report.targets([*rows, report.at_most("Time to the first batch", first, 1, " s")])
    yield report.speeds(results)


def _first_epoch_cpu(session: Session, memory: int | None) -> tuple[float, float]:
    """Returns the engine's user and system seconds in the first of two epochs."""
    engine = replace(imagenet(session), cache=True)
    document = json.loads(engine.document())
    if memory is not None:
        document["tuning"]["cache"] = {"memory": memory}
    flags = ["--epochs", 2, "--max-batches", len(session.data.files()) // engine.batch_size]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "pipeline.json")
        file.write_text(json.dumps(document))
        before = os.times()
        with mock.patch.dict(os.environ, CEDAR_CACHE_DIR=scratch):
            programs.output(ROOT / "bin/cedar-engine", "run", file, *flags)
    after = os.times()
    return after[2] - before[2], after[3] - before[3]


def first_epoch(session: Session) -> Iterator[str]:
    """The CPU of the epoch that fills the cache, against one with no cache"""
    pixels = 3 * dataset.WIDTH * dataset.HEIGHT * len(session.data.files())
    sizes = {"The default cache": None, "Room for a twentieth of the pixels": pixels // 20}
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in [*sizes, "No cache"]}
    for i in range(2 * session.rounds):  # An epoch is short.
        for name in list(runs)[:: -1 if i % 2 else 1]:
            runs[name].append(_first_epoch_cpu(session, sizes.get(name, 0)))
    yield report.targets(
        report.at_most(
            name, [sum(a) / sum(b) for a, b in zip(runs[name], runs["No cache"], strict=True)], 1.25
        )
        for name in sizes
    )
    yield report.table(
        ["Cache", "User CPU, s", "System CPU, s"],
        (
            [name, *(report.spread(column, ".2f") for column in zip(*own, strict=True))]
            for name, own in runs.items()
        ),
    )


def scaling(session: Session) -> Iterator[str]:
    """Scaling"""
    results = session.race(
        {f"workers={n}": timed(replace(imagenet(session), workers=n)) for n in (1, 2)}
    )
    one, two = results.values()
    yield report.targets([report.at_least("2 workers against 1", report.ratios(two, one), 1.85)])
    yield report.speeds(results)


def memory(session: Session) -> Iterator[str]:
    """Memory"""
    engine, count = imagenet(session), len(session.data.files())
    ours = measure.memory(engine, count)
    tenfold = measure.memory(replace(engine, folder=session.data.repeated(10).folder), 10 * count)
    # One worker a core is the least that keeps up, and so the least memory for the peer.
    theirs = {
        f"{name}, {peer.workers} workers": measure.memory(peer, count)
        for name, peer in peers(session).items()
    }

    rows = [
        report.at_most(f"Peak PSS against {name}", [ours.peak_pss / used.peak_pss], 0.5)
        for name, used in theirs.items()
    ]
    growth = [tenfold.peak_pss / ours.peak_pss]
    yield report.targets([*rows, report.at_most("Peak PSS over ten times the images", growth, 1.1)])
    everyone = {"cedar-engine": ours, "cedar-engine, ten times the images": tenfold, **theirs}
    yield report.table(
        ["Contender", "Peak PSS, MB", "With full queues, MB"],
        [
            [name, f"{used.peak_pss / MB:,.0f}", f"{used.queues_full / MB:,.0f}"]
            for name, used in everyone.items()
        ],
    )


def listing(session: Session) -> Iterator[str]:
    """Listing"""
    # A million files at the default size of the data set.
    printed = programs.output(programs.build("listing"), "-files", 500 * len(session.data.files()))
    rows = []
    for case, seconds, peak in re.findall(r"^(.+): (\S+) s, .* peak (\d+) MB$", printed, re.M):
        rows.append(report.at_most(f"{case}: time", [float(seconds)], 10, " s"))
        rows.append(report.at_most(f"{case}: peak memory", [float(peak)], 150, " MB"))
    if not rows:
        raise ValueError(f"no figures in the output of bench/listing:\n{printed}")
    yield report.targets(rows)


# The first listing creates its files, and writing those back would disturb a case after it.
CASES = [speed, first_epoch, scaling, memory, listing]
UNTIMED = [first_epoch, memory, listing]
