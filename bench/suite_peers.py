"""The cedar paper's pipelines against the other loaders."""

import os
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from bench import dataset, isolation, programs, report
from bench.contenders import Started
from bench.measure import Speed
from bench.peers import (
    chart,
    inputs,
    pipelines,
    with_dataloader,
    with_engine,
    with_others,
    with_ray,
    with_tensorflow,
)
from bench.peers.host import Host, host
from bench.peers.inputs import Inputs
from bench.peers.pipelines import TRAIN, Pipeline
from bench.session import CORES, Contender, Results, Session

ROUNDS = 3
LIBRARIES = ["torch", "tensorflow-cpu", "ray", "grain", "spdl", "nvidia-dali-cuda120"]
OURS, RAY, FLOOR = "cedar-engine", "Ray Data", "Decoding alone"
Settings = Mapping[str, Mapping[str, Started]]  # by peer, and by name


def prepare(data: Path | None, count: int) -> dataset.Dataset:
    photos = dataset.prepare(data, count)
    inputs.prepare(photos)  # It downloads a tokenizer, which it could not do afterwards.
    isolation.enter()
    return photos


def _peers(pipeline: Pipeline, files: Inputs, cache: bool = False) -> Settings:
    peers = {
        "DataLoader": with_dataloader.settings(pipeline, files, cache),
        "tf.data": with_tensorflow.settings(pipeline, files, cache),
        RAY: with_ray.settings(pipeline, files, cache),
    }
    if pipeline == TRAIN and not cache:
        peers["Grain"], peers["SPDL"] = with_others.grain(files), with_others.spdl(files)
        peers["DALI on the CPU"] = with_others.dali(files)
    return peers


@contextmanager
def _host_of(peer: str, ray: Host) -> Iterator[Host]:
    if peer == RAY:
        yield ray
        return
    with host() as fresh:
        yield fresh


def _race(
    session: Session,
    settings: Settings,
    ray: Host,
    floor: Contender | None = None,
    skip: int = 0,
) -> tuple[Results, dict[str, str]]:
    """Races each peer at its fastest setting, and also returns the names of those."""

    def run(peer: str, name: str, seconds: float) -> Speed:
        with _host_of(peer, ray) as trainer:
            return trainer.speed(settings[peer][name], seconds * (2 if peer == RAY else 1), skip)

    best = {}
    for peer, named in settings.items():
        sweep = {name: partial(run, peer, name) for name in named}
        best[peer] = session.fastest(sweep, 1, 0.5)[0] if len(sweep) > 1 else next(iter(sweep))
    contenders: dict[str, Contender] = {peer: partial(run, peer, best[peer]) for peer in settings}
    return session.race({**contenders, **({FLOOR: floor} if floor else {})}), best


def _floor(pipeline: Pipeline, files: Inputs) -> Contender:
    if pipeline.field == "image":
        folder = files.coco / "images" if pipeline == pipelines.SSD else files.photos
        return partial(programs.decode_floor, folder)

    def run(seconds: float) -> Speed:
        with host() as trainer:
            speed = trainer.speed(with_engine.decoding(pipeline, files), seconds)
        return replace(speed, first_batch_seconds=None, peak_bytes=None)

    return run


def _details(races: Mapping[Pipeline, tuple[Results, dict[str, str]]]) -> str:
    def median(values: list[float | None], scale: float, form: str) -> str:
        known = [value * scale for value in values if value is not None]
        return format(statistics.median(known), form) if known else ""

    header = ["Pipeline", "Contender", "Samples/s", "CPU ms each", "Peak MB", "First batch, s"]
    rows = [
        [
            pipeline.title if peer == OURS else "",
            f"{peer} ({best[peer]})" if best.get(peer) else peer,
            report.spread([run.images_per_second for run in runs], ",.0f"),
            median([run.cpu_ms_per_image for run in runs], 1, ".3g"),
            median([run.peak_bytes for run in runs], 1e-6, ",.0f"),
            median([run.first_batch_seconds for run in runs], 1, ".2f"),
        ]
        for pipeline, (results, best) in races.items()
        for peer, runs in results.items()
    ]
    return report.table(header, rows)


def _gains(results: Results) -> dict[str, list[float]]:
    others = (peer for peer in results if peer not in (OURS, FLOOR))
    return {peer: report.ratios(results[OURS], results[peer]) for peer in others}


def _summary(results: Mapping[Pipeline, Results], targets: Mapping[str, float]) -> Iterator[str]:
    gains = {pipeline: _gains(race) for pipeline, race in results.items()}
    yield report.table(
        ["Times as fast as", *targets],
        [
            [pipeline.title, *(report.spread(row[peer], ".1f", "x") for peer in targets)]
            for pipeline, row in gains.items()
        ],
    )
    rows = []
    for peer, target in targets.items():
        rounds = zip(*(row[peer] for row in gains.values()), strict=True)
        means = [statistics.geometric_mean(one) for one in rounds]
        rows.append(report.at_least(f"Geometric mean against {peer}", means, target))
    pairs = [(p, peer, values) for p, row in gains.items() for peer, values in row.items()]
    pipeline, peer, closest = min(pairs, key=lambda pair: statistics.median(pair[2]))
    yield report.targets([*rows, report.at_least(f"Closest: {peer}, {pipeline.title}", closest, 1)])


def _chosen() -> list[Pipeline]:
    names = os.environ.get("PIPELINES", "").split()
    return [pipeline for pipeline in pipelines.ALL if pipeline.name in names or not names]


def local(session: Session) -> Iterator[str]:
    """On one machine, without a cache"""
    files, races = inputs.prepare(session.data), {}
    with host(with_ray.cluster) as ray:
        for pipeline in _chosen():
            settings = {OURS: {"": with_engine.local(pipeline, files)}, **_peers(pipeline, files)}
            races[pipeline] = _race(session, settings, ray, _floor(pipeline, files))
    results = {pipeline: race[0] for pipeline, race in races.items()}
    targets = {"DataLoader": 4, "tf.data": 2.5, RAY: 4}
    gains = {
        pipeline.title: {peer: statistics.median(_gains(race)[peer]) for peer in targets}
        for pipeline, race in results.items()
    }
    title = f"cedar-engine's speed against each peer, on {CORES} cores and without a cache"
    yield report.picture("peers.svg", title, chart.svg(title, gains))
    yield from _summary(results, targets)
    yield report.targets(_single_targets(results))
    yield _details(races)


def _single_targets(results: Mapping[Pipeline, Results]) -> Iterator[report.Row]:
    if TRAIN in results:
        peer, gain = min(_gains(results[TRAIN]).items(), key=lambda g: statistics.median(g[1]))
        yield report.at_least(f"{TRAIN.title} against its fastest peer, {peer}", gain, 1.3)
    for pipeline, target in {pipelines.TEXT: 4, pipelines.SPEECH: 5, pipelines.SSD: 4}.items():
        if pipeline in results:
            gain = _gains(results[pipeline])["DataLoader"]
            yield report.at_least(f"{pipeline.title} against DataLoader", gain, target)
    for pipeline, race in results.items():
        pairs = zip(race[OURS], race[FLOOR], strict=True)
        distance = [ours.cpu_ms_per_image / floor.cpu_ms_per_image for ours, floor in pairs]
        yield report.at_least(f"{pipeline.title}: CPU against decoding alone", distance, None)


def cached(session: Session) -> Iterator[str]:
    """With decoded images in memory"""
    files = inputs.prepare(session.data)
    settings = {OURS: {"": with_engine.local(TRAIN, files, True)}, **_peers(TRAIN, files, True)}
    with host(with_ray.cluster) as ray:
        results, best = _race(session, settings, ray, skip=len(files.images()) + 256)
    gains = _gains(results).items()
    yield report.targets(report.at_least(f"Against {peer}", gain, 1) for peer, gain in gains)
    yield _details({TRAIN: (results, best)})


def remote(session: Session) -> Iterator[str]:
    """With the trainer on one core and a remote worker on another"""
    if CORES < 2:
        raise programs.Unavailable("it needs two cores")
    files, races = inputs.prepare(session.data), {}
    with host(partial(with_ray.cluster, pinned=True)) as ray:
        for pipeline in _chosen():
            settings = {
                OURS: {"": with_engine.offloaded(pipeline, files)},
                "tf.data service": with_tensorflow.service_settings(pipeline, files),
                RAY: with_ray.settings(pipeline, files),
            }
            races[pipeline] = _race(session, settings, ray)
    yield from _summary({p: race[0] for p, race in races.items()}, {"tf.data service": 2, RAY: 4})
    yield _details(races)


def equivalence(session: Session) -> Iterator[str]:
    """Whether all do the same work"""
    files, rows = inputs.prepare(session.data).one_sample(), []
    with host(with_ray.cluster) as ray:
        for pipeline in _chosen():
            count = 256 if pipeline.random else 1
            with host() as trainer:
                ours, mean, deviation = trainer.moments(with_engine.local(pipeline, files), count)
            for peer, settings in _peers(pipeline, files).items():
                with _host_of(peer, ray) as trainer:
                    theirs, *moments = trainer.moments(next(iter(settings.values())), count)
                if pipeline.random:
                    gap = max(abs(moments[0] - mean), abs(moments[1] - deviation))
                else:
                    planes = theirs if theirs.shape == ours.shape else theirs.transpose(2, 0, 1)
                    gap = float(np.abs(planes - ours).mean())
                kind = "moments" if pipeline.random else "values"
                case = f"{pipeline.title}, {peer}: {kind}"
                rows.append(report.at_most(case, [100 * gap / deviation], 15, "%"))
    yield report.targets(rows)


CASES: list[Callable[[Session], Iterator[str]]] = [local, cached, remote, equivalence]
