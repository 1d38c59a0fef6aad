"""What the optimizer gains, and how near its choices come to the best that a search finds."""

import statistics
from collections.abc import Iterator
from dataclasses import replace

from bench import measure, programs, recipes, report
from bench.contenders import DataLoader, Engine
from bench.measure import Speed
from bench.session import CORES, Results, Session, timed
from bench.suite_loader import imagenet


def _simclr(session: Session) -> Engine:
    return Engine(session.data.folder, recipes.simclr(), recipes.SIMCLR_SHAPE)


def simclr(session: Session) -> Iterator[str]:
    """SimCLR, without a cache"""
    by_hand = session.tuned(
        DataLoader(session.data.folder, recipes.simclr_by_hand, recipes.SIMCLR_SHAPE)
    )
    written = session.tuned(replace(by_hand, recipe=recipes.simclr_as_written))
    peers = [
        ("as written", written, 6.0),
        ("reordered by hand, v2", by_hand, 3.0),
    ]
    contenders = {f"DataLoader {name}, {p.workers} workers": timed(p) for name, p, _ in peers}
    results = session.race({"cedar-engine": timed(_simclr(session)), **contenders})
    ours = results["cedar-engine"]
    yield report.targets(
        report.at_least(f"Against {name}", report.ratios(ours, results[name]), target)
        for name, (_, _, target) in zip(contenders, peers, strict=True)
    )
    yield report.speeds(results)


def order(session: Session) -> Iterator[str]:
    """The order of SimCLR's steps"""
    chosen = _simclr(session)
    orders = {
        ", ".join(names): replace(chosen, steps=recipes.simclr(names))
        for names in recipes.simclr_orders()
    }
    # Small batches let a slow order finish its short trial.
    trials = {name: timed(replace(engine, batch_size=16)) for name, engine in orders.items()}
    finalists = {name: timed(orders[name]) for name in session.fastest(trials, 3, 0.1)}
    results = session.race({"The optimizer's order": timed(chosen), **finalists})
    yield _against_best(f"Against the best of {len(orders)} legal orders", results, 0.9)
    yield report.speeds(results)


def workers(session: Session) -> Iterator[str]:
    """Workers and prefetch on the ImageNet recipe"""
    automatic = imagenet(session)
    # The memory budget is what limits how far the engine works ahead.
    sweep = {
        f"workers={n}, memory={memory}": timed(replace(automatic, workers=n, memory=memory))
        for n in sorted({max(1, CORES // 2), CORES, CORES + 1, 2 * CORES})
        for memory in ("128MiB", "256MiB", "2GiB")
    }
    finalists = {name: sweep[name] for name in session.fastest(sweep, 2, 0.4)}
    results = session.race({"Automatic": timed(automatic), **finalists})
    yield _against_best(f"Against the best of {len(sweep)} settings", results, 0.95)
    yield report.speeds(results)


def _against_best(case: str, results: Results, target: float) -> str:
    ours, *others = results.values()
    best = max(others, key=lambda runs: statistics.median(run.images_per_second for run in runs))
    return report.targets([report.at_least(case, report.ratios(ours, best), target)])


def latency(session: Session) -> Iterator[str]:
    """Slow storage"""
    engine = imagenet(session)

    def slow(seconds: float) -> Speed:
        with programs.slow_opens(engine.folder, 10):
            return measure.speed(engine, seconds)

    results = session.race({"10 ms added to each open": slow, "No delay": timed(engine)})
    kept = report.ratios(*results.values())
    yield report.targets([report.at_least("ImageNet recipe, delayed against not", kept, 0.9)])
    yield report.speeds(results)


def ablation(session: Session) -> Iterator[str]:
    """Each optimization in turn, on SimCLR"""
    plain = replace(_simclr(session), optimize="none")
    contenders = {"One worker, unoptimized": timed(replace(plain, workers=1))}
    contenders["+ all cores"] = timed(plain)
    enabled: list[str] = []
    for name in ("prefetch", "reorder", "fuse", "cache"):
        enabled.append(name)
        engine = replace(plain, optimize=",".join(enabled), cache=name == "cache")
        contenders[f"+ {name}"] = timed(engine, len(session.data.files()) if engine.cache else 0)
    results = session.race(contenders)
    yield report.speeds(results, baseline="One worker, unoptimized")


CASES = [simclr, order, workers, latency, ablation]
