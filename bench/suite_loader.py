"""The ImageNet training recipe, without a cache: speed, start-up, scaling and memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bench import measure, programs, recipes, report
from bench.contenders import DataLoader, Engine
from bench.session import CORES, Session, timed

MB = 1e6


def imagenet(session: Session) -> Engine:
    return Engine(session.data.folder, recipes.imagenet(), recipes.IMAGENET_SHAPE)


def peers(session: Session) -> dict[str, DataLoader]:
    return {
        name: DataLoader(session.data.folder, recipe, recipes.IMAGENET_SHAPE, CORES)
        for name, recipe in [
            ("DataLoader with Pillow transforms", recipes.imagenet_pillow),
            ("DataLoader with torchvision.io and v2", recipes.imagenet_v2),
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
    ours = measure.peak_memory(engine, count)
    more = replace(engine, folder=session.data.repeated(10).folder)
    tenfold = measure.peak_memory(more, 10 * count)
    # One worker a core is the least that keeps up, and so the least memory for the peer.
    theirs = {name: measure.peak_memory(peer, count) for name, peer in peers(session).items()}

    rows = [report.at_most(f"Against {name}", [ours / peak], 0.5) for name, peak in theirs.items()]
    yield report.targets([*rows, report.at_most("Ten times the images", [tenfold / ours], 1.1)])
    peaks = {"cedar-engine": ours, "cedar-engine, ten times the images": tenfold}
    peaks |= {f"{name}, {CORES} workers": peak for name, peak in theirs.items()}
    yield report.table(
        ["Contender", "Peak PSS above an idle trainer, one epoch"],
        [[name, f"{peak / MB:,.0f} MB"] for name, peak in peaks.items()],
    )


CASES = [speed, scaling, memory]
