"""The cedar paper's pipelines against the other loaders."""

import math
import os
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from bench import dataset, isolation, programs, report
from bench.contenders import Loader
from bench.measure import Speed
from bench.peers import chart, inputs, pipelines, with_dataloader, with_engine, with_ffcv
from bench.peers.host import Host, host
from bench.peers.inputs import Inputs
from bench.peers.pipelines import TRAIN, Pipeline
from bench.session import CORES, Contender, Results, Session

OURS, SECOND, FLOOR = "cedar-engine", "cedar-engine, second epoch", "Decoding alone"
TUNED, PILLOW = "Tuned DataLoader", "DataLoader with Pillow"
TF, SERVICE, RAY, FFCV = "tf.data", "tf.data service", "Ray Data", "FFCV"
LIBRARIES = ["torch", "tensorflow-cpu", "ray", "grain", "spdl", "nvidia-dali-cuda120"]
Settings = Mapping[str, Mapping[str, Loader]]  # by peer, and by name
Hosts = Mapping[str, Host]  # of the peers that keep theirs from run to run
Race = tuple[Results, dict[str, str]]  # with the name of each peer's fastest setting


def prepare(data: Path | None, count: int) -> dataset.Dataset:
    photos = dataset.prepare(data, count)
    inputs.prepare(photos)  # It downloads a tokenizer, which it could not do afterwards.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    isolation.enter()  # The frameworks are imported only from here on.
    return photos


def _peers(pipeline: Pipeline, files: Inputs, cache: bool = False) -> Settings:
    from bench.peers import with_others, with_ray, with_tensorflow

    peers: dict[str, Mapping[str, Loader]] = {
        TUNED: with_dataloader.settings(pipeline, files, cache),
        TF: with_tensorflow.settings(pipeline, files, cache),
        RAY: with_ray.settings(pipeline, files, cache),
    }
    if pipeline != TRAIN or cache:
        return peers
    return {
        PILLOW: with_dataloader.with_pillow(files),
        **peers,
        **({FFCV: with_ffcv.settings(files)} if with_ffcv.installed() else {}),
        "Grain": with_others.grain(files),
        "SPDL": with_others.spdl(files),
        "DALI on the CPU": with_others.dali(files),
    }


@contextmanager
def _lasting_hosts(ffcv: bool) -> Iterator[Hosts]:
    from bench.peers import with_ray

    with ExitStack() as stack:
        hosts = {RAY: stack.enter_context(host(with_ray.cluster))}
        if ffcv and with_ffcv.installed():
            hosts[FFCV] = stack.enter_context(with_ffcv.process())
        yield hosts


@contextmanager
def _host_of(peer: str, hosts: Hosts) -> Iterator[Host]:
    if peer in hosts:
        yield hosts[peer]
        return
    with host() as fresh:
        yield fresh


def _race(
    session: Session,
    settings: Settings,
    hosts: Hosts,
    floor: Contender | None = None,
    cached: bool = False,
) -> Race:
    """Races each peer at its fastest setting."""
    first_epoch = len(session.data.files()) + 256

    def run(peer: str, name: str, seconds: float) -> Speed:
        skip = first_epoch if cached or peer == SECOND else 0
        with _host_of(peer, hosts) as trainer:
            return trainer.speed(settings[peer][name], seconds, skip)

    best = {}
    for peer, named in settings.items():
        (best[peer],) = session.fastest({name: partial(run, peer, name) for name in named}, 1, 0.5)
    contenders: dict[str, Contender] = {peer: partial(run, peer, best[peer]) for peer in settings}
    return session.race({**contenders, **({FLOOR: floor} if floor else {})}), best


def _details(races: Mapping[Pipeline, Race]) -> str:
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


def _gains(results: Results, ours: str = OURS) -> dict[str, list[float]]:
    others = (peer for peer in results if peer not in (OURS, SECOND, FLOOR))
    return {peer: report.ratios(results[ours], results[peer]) for peer in others}


def _means(gains: list[list[float]]) -> list[float]:
    """Returns each round's geometric mean over the pipelines."""
    return [statistics.geometric_mean(one) for one in zip(*gains, strict=True)]


def _summary(races: Mapping[Pipeline, Race], peers: list[str]) -> str:
    gains = {pipeline: _gains(race[0]) for pipeline, race in races.items()}
    rows = {pipeline.title: [row[peer] for peer in peers] for pipeline, row in gains.items()}
    rows["Geometric mean"] = [_means([row[peer] for row in gains.values()]) for peer in peers]
    # SSD's gain is several times any other's.
    if others := [row for pipeline, row in gains.items() if pipeline != pipelines.SSD]:
        rows["Geometric mean without SSD"] = [_means([r[peer] for r in others]) for peer in peers]
    return report.table(
        ["Times as fast as", *peers],
        ([name, *(report.spread(gain, ".1f", "x") for gain in row)] for name, row in rows.items()),
    )


def _chosen() -> list[Pipeline]:
    names = os.environ.get("PIPELINES", "").split()
    return [pipeline for pipeline in pipelines.ALL if pipeline.name in names or not names]


def _imagenet_race(session: Session, files: Inputs, hosts: Hosts) -> Race:
    # No run reaches the end of this epoch. Seek indexes go by content, so a file's names share one.
    most_per_core = 3000
    samples = most_per_core * CORES * (session.seconds + 1)
    large = session.data.repeated(math.ceil(samples / len(session.data.files())))
    ours = {
        OURS: {"repeated files": with_engine.indexing(TRAIN, files, large)},
        SECOND: {"": with_engine.indexing(TRAIN, files, session.data)},
    }
    floor = partial(programs.decode_floor, files.photos)
    return _race(session, {**ours, **_peers(TRAIN, files)}, hosts, floor)


def _imagenet_table(results: Results) -> str:
    targets = {PILLOW: 7.5, TUNED: 5.5, FFCV: 2, TF: 2.5}
    header = ["ImageNet training, times as fast as", "Second epoch, no pixel cache"]
    gains = _gains(results, SECOND).items()
    rows = [report.at_least(peer, gain, targets.get(peer)) for peer, gain in gains]
    return report.table([*header, "Target", "Verdict"], rows)


def local(session: Session) -> Iterator[str]:
    """On one machine, with no decoded samples cached"""
    files, races = inputs.prepare(session.data), {}
    with _lasting_hosts(ffcv=TRAIN in _chosen()) as hosts:
        for pipeline in _chosen():
            if pipeline == TRAIN:
                races[pipeline] = _imagenet_race(session, files, hosts)
                continue
            settings = {OURS: {"": with_engine.local(pipeline, files)}, **_peers(pipeline, files)}
            races[pipeline] = _race(session, settings, hosts)
    peers = [TUNED, TF, RAY]
    gains = {pipeline: _gains(race[0]) for pipeline, race in races.items()}
    medians = {
        pipeline.title: {peer: statistics.median(row[peer]) for peer in peers}
        for pipeline, row in gains.items()
    }
    title = f"cedar-engine's speed against each peer, on {CORES} cores and with no samples cached"
    headline = [
        *([_imagenet_table(races[TRAIN][0])] if TRAIN in races else []),
        report.picture("peers.svg", title, chart.svg(title, medians)),
        _summary(races, peers),
    ]
    yield "\n\n".join(headline)
    if FFCV in gains.get(TRAIN, {}):
        yield with_ffcv.describe(files)
    if pipelines.SPEECH in gains:
        speech = report.at_least(f"Speech against {TUNED}", gains[pipelines.SPEECH][TUNED], 5.5)
        yield report.targets([speech])
    yield _details(races)


def cached(session: Session) -> Iterator[str]:
    """With decoded images in memory"""
    files = inputs.prepare(session.data)
    settings = {OURS: {"": with_engine.local(TRAIN, files, True)}, **_peers(TRAIN, files, True)}
    with _lasting_hosts(ffcv=False) as hosts:
        results, best = _race(session, settings, hosts, cached=True)
    gains = _gains(results).items()
    yield report.targets(report.at_least(f"Against {peer}", gain, 1) for peer, gain in gains)
    yield _details({TRAIN: (results, best)})


def remote(session: Session) -> Iterator[str]:
    """With the trainer on one core and a remote worker on another"""
    from bench.peers import with_tensorflow

    if CORES < 2:
        raise programs.Unavailable("it needs two cores")
    files, races = inputs.prepare(session.data), {}
    for pipeline in _chosen():
        settings = {
            OURS: {"": with_engine.offloaded(pipeline, files)},
            SERVICE: with_tensorflow.service_settings(pipeline, files),
        }
        races[pipeline] = _race(session, settings, {})
    yield _summary(races, [SERVICE])
    yield _details(races)


def equivalence(session: Session) -> Iterator[str]:
    """Whether all do the same work"""
    files, rows = inputs.prepare(session.data).one_sample(), []
    with _lasting_hosts(ffcv=TRAIN in _chosen()) as hosts:
        for pipeline in _chosen():
            count = 256 if pipeline.random else 1
            with host() as trainer:
                ours, mean, deviation = trainer.moments(with_engine.local(pipeline, files), count)
            for peer, settings in _peers(pipeline, files).items():
                with _host_of(peer, hosts) as trainer:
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
UNTIMED = [equivalence]
