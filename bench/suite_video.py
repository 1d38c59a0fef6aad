"""Clips from video files, against TorchCodec, decord and PyAV under DataLoader."""

import itertools
import json
import os
import random
import time
from collections.abc import Iterator, Mapping
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench import dataset, measure, report, video_peers, videos
from bench.contenders import Engine, Started
from bench.session import CORES, Contender, Results, Session, timed
from bench.sound_cuts import sound
from bench.video_peers import CLIP, HISTORY, MEAN, SIDE, STD, STRIDE, Sample
from bench.videos import AV1, FPS, FRAMES, H264, Videos

BATCH, NAMES = 4, 2000
SHAPE = (CLIP, 3, SIDE, SIDE)
DECODE = {"video.decode": {"frames": CLIP, "stride": STRIDE, "start": "random"}}
RECIPE: list[Any] = [
    DECODE,
    {"image.random_resized_crop": {"size": SIDE}},
    "image.random_flip",
    "image.to_float",
    {"image.normalize": {"mean": MEAN, "std": STD}},
    "image.channels_first",
]
OURS, FLOOR, SKIPPING = "cedar-engine", "Decoding alone", "Decoding alone, with skipping"


def prepare(source: Path | None, images: int) -> dataset.Dataset:
    return dataset.prepare(source, min(images, 16))  # The harness wants some, and no case does.


def _engine(
    source: dict[str, Any], steps: list[Any], shape: tuple[int, ...], **more: Any
) -> Engine:
    return Engine(Path(), steps, shape, source=source, batch_size=BATCH, output="video", **more)


def _folder(data: Videos) -> dict[str, Any]:
    return {"video_folder": {"path": str(data.folder)}}


def _peer(data: Videos, sample: Sample, shape: tuple[int, ...], workers: int = CORES) -> Contender:
    return timed(
        Started(video_peers.loader, (data.files(), sample, BATCH, workers), shape, workers)
    )


def _tuned(
    session: Session, data: Videos, shape: tuple[int, ...], *libraries: Mapping[str, Sample]
) -> dict[str, Contender]:
    """Returns each library in the fastest of its forms, with its best number of workers."""
    best = {}
    for forms in libraries:
        tried = {
            f"{name}, {workers} workers": _peer(data, sample, shape, workers)
            for name, sample in forms.items()
            for workers in (CORES, CORES + 1)
        }
        (name,) = session.fastest(tried, 1, 0.5)
        best[name] = tried[name]
    return best


def _over_fastest(results: Results, peers: Mapping[str, Contender]) -> list[float]:
    """Compares with the peer that has the best median."""
    by_peer = [report.ratios(results[OURS], results[name]) for name in peers]
    return min(by_peer, key=lambda ratios: sorted(ratios)[len(ratios) // 2])


def _speeds(results: Results) -> str:
    rows = [
        [
            name,
            report.spread([run.images_per_second for run in runs], ",.1f"),
            report.spread([run.cpu_ms_per_image for run in runs], ".1f"),
        ]
        for name, runs in results.items()
    ]
    return report.table(["Contender", "Clips/s", "CPU ms per clip"], rows)


def _over_floor(results: Results, floor: str) -> list[float]:
    pairs = zip(results[OURS], results[floor], strict=True)
    return [ours.cpu_ms_per_image / least.cpu_ms_per_image for ours, least in pairs]


def _recipe(session: Session, width: int, height: int, target: float) -> Iterator[str]:
    data = videos.make(width, height, H264, NAMES)
    cropping = partial(video_peers.torchcodec_cropping, height=height, width=width)
    peers = _tuned(
        session,
        data,
        SHAPE,
        {"TorchCodec": video_peers.torchcodec, "TorchCodec with its own crop": cropping},
        {"decord": video_peers.with_decord},
        {"PyAV": video_peers.pyav},
    )
    floors = {
        name: _peer(data, partial(video_peers.floor, skip=skip), (CLIP,))
        for name, skip in ((FLOOR, False), (SKIPPING, True))
    }
    results = session.race({OURS: timed(_engine(_folder(data), RECIPE, SHAPE)), **floors, **peers})
    yield data.describe()
    yield report.targets(
        [
            report.at_least("Against the fastest peer", _over_fastest(results, peers), target),
            report.at_most(
                "CPU against the floor with skipping", _over_floor(results, SKIPPING), 1.2
            ),
        ]
    )
    yield _speeds(results)


def small(session: Session) -> Iterator[str]:
    """The clip recipe on H.264 of 340 x 256"""
    yield from _recipe(session, 340, 256, 2)


def large(session: Session) -> Iterator[str]:
    """The clip recipe on H.264 of 720p"""
    yield from _recipe(session, 1280, 720, 1.6)


def cached(session: Session) -> Iterator[str]:
    """Later epochs of 340 x 256, where all frames fit the cache"""
    data = videos.make(340, 256, H264, 32)
    uncached = "cedar-engine, without a cache"
    peer = {"TorchCodec": _peer(data, video_peers.torchcodec, SHAPE)}
    ours = timed(_engine(_folder(data), RECIPE, SHAPE, cache=True), skip=2 * len(data.files()))
    results = session.race(
        {OURS: ours, uncached: timed(_engine(_folder(data), RECIPE, SHAPE)), **peer}
    )
    own = report.ratios(results[OURS], results[uncached])
    yield data.describe()
    yield report.targets(
        [
            report.at_least("Against TorchCodec", _over_fastest(results, peer), 10),
            report.at_least("Against no cache", own, None),
        ]
    )
    yield _speeds(results)


def _manifest(data: Videos, frames: int, rows: int) -> dict[str, Any]:
    """Returns a source whose rows each name a file and two times in it."""
    rng, files = random.Random(0), data.files()
    manifest = data.folder.with_suffix(".jsonl")
    with manifest.open("w") as out:
        for now in (rng.randrange(HISTORY, frames) for _ in range(rows)):
            times = [(now - HISTORY) / FPS, now / FPS]
            print(json.dumps({"path": str(rng.choice(files)), "times": times}), file=out)
    return {"jsonl": {"path": str(manifest)}}


AT_TIMES: list[Any] = ["read_file", {"video.decode": {"times": "times"}}]


def robot(session: Session) -> Iterator[str]:
    """Two frames at given times, from AV1 of 640 x 480 with a keyframe every 2 frames"""
    data, shape = videos.make(640, 480, AV1, 8), (2, 3, 480, 640)
    forms = {"TorchCodec": video_peers.torchcodec_pair}, {"PyAV": video_peers.pyav_pair}
    peers = _tuned(session, data, shape, *forms)
    steps = [*AT_TIMES, "image.to_float", "image.channels_first"]
    ours = timed(_engine(_manifest(data, FRAMES, 20_000), steps, shape))
    floor = _peer(data, partial(video_peers.floor, skip=False, pair=True), (2,))
    results = session.race({OURS: ours, FLOOR: floor, **peers})
    yield data.describe()
    yield report.targets(
        [report.at_least("Against the fastest peer", _over_fastest(results, peers), 2)]
    )
    yield _speeds(results)


def _watch_memory(pipe: Connection, loader: Engine, marks: list[int]) -> None:
    """Sends the megabytes that the engine and its helpers take after each number of clips."""
    with loader.open() as batches:
        for done, mark in itertools.pairwise([0, *marks]):
            for _ in range((mark - done) // BATCH):
                next(batches)
            time.sleep(0.2)  # The batches ahead are then all made.
            pipe.send((measure.tree_pss() - measure.pss(os.getpid())) / 1e6)


def memory(_: Session) -> Iterator[str]:
    """Memory over 20,000 clips of 32 x 32"""
    marks = [2_000, 5_000, 10_000, 20_000]
    hour = videos.make(32, 32, [*H264, "-preset", "ultrafast", "-g", "16"], 1, 3600 * FPS)
    many = videos.make(32, 32, H264, marks[-1], 8)
    step = {"video.decode": {"frames": 4, "start": "random"}}
    loaders = {
        "Each from another file": _engine(_folder(many), [step], ()),
        "All from one file of an hour": _engine(
            _manifest(hour, 3600 * FPS, marks[-1]), AT_TIMES, ()
        ),
    }
    rows = []
    for name, loader in loaders.items():
        with measure.trainer("fork", _watch_memory, loader, marks) as pipe:
            rows.append([name, *(f"{pipe.recv():.0f}" for _ in marks)])
    yield report.table(["MB of the engine and its helpers", *(f"{n:,}" for n in marks)], rows)


CASES = [small, large, cached, robot, memory, sound]
UNTIMED = [memory]
