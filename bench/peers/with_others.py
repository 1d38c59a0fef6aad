"""Grain, SPDL and DALI's CPU mode, on the ImageNet training recipe."""

import itertools
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np

from bench import recipes
from bench.contenders import Batches, Started
from bench.peers.inputs import Inputs
from bench.peers.pipelines import TRAIN
from bench.session import CORES

COUNTS = sorted({CORES, 2 * CORES})
SCALE = (1 / 255 / np.array(recipes.RGB["std"], "f4"))[:, None, None]
SHIFT = np.divide(recipes.RGB["mean"], recipes.RGB["std"], dtype="f4")[:, None, None]


def grain(inputs: Inputs) -> dict[str, Started]:
    import grain

    @contextmanager
    def start(threads: int) -> Iterator[Batches]:
        rows = grain.MapDataset.source(inputs.images()).shuffle(0).repeat().map(_with_opencv)
        batches = rows.batch(TRAIN.batch).to_iter_dataset(grain.ReadOptions(threads, threads))
        yield iter(batches)

    return {f"{n} threads": Started(start, (n,), TRAIN.shape, burst=n) for n in COUNTS}


def spdl(inputs: Inputs) -> dict[str, Started]:
    from spdl.pipeline import PipelineBuilder

    @contextmanager
    def start(threads: int, load: Any) -> Iterator[Batches]:
        files = inputs.images()
        passes = (random.sample(files, len(files)) for _ in itertools.count())
        stages = PipelineBuilder().add_source(itertools.chain.from_iterable(passes))
        stages = stages.pipe(load, concurrency=threads).aggregate(TRAIN.batch).pipe(np.stack)
        pipeline = stages.add_sink(2).build(num_threads=threads + 1)
        with pipeline.auto_stop():
            yield iter(pipeline)

    return {
        f"{n} threads, {name}": Started(start, (n, load), TRAIN.shape)
        for n in COUNTS
        for name, load in [("spdl.io", _with_ffmpeg), ("OpenCV", _with_opencv)]
    }


def dali(inputs: Inputs) -> dict[str, Started]:
    from nvidia.dali import fn, pipeline_def

    def define() -> Any:
        files, _ = fn.readers.file(file_root=str(inputs.photos), random_shuffle=True)
        crops = fn.decoders.image_random_crop(files, device="cpu", random_area=[0.08, 1])
        scaled = {name: [255 * n for n in values] for name, values in recipes.RGB.items()}
        images = fn.resize(crops, size=[224, 224])
        return fn.crop_mirror_normalize(images, mirror=fn.random.coin_flip(), **scaled)

    @contextmanager
    def start(threads: int) -> Iterator[Batches]:
        pipeline = pipeline_def(define)(batch_size=TRAIN.batch, num_threads=threads, device_id=None)
        yield (pipeline.run()[0] for _ in itertools.count())

    return {f"{n} threads": Started(start, (n,), TRAIN.shape) for n in COUNTS}


def _window(width: int, height: int) -> tuple[int, int, int, int]:
    for _ in range(10):
        area = width * height * random.uniform(0.08, 1)
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if w <= width and h <= height:
            return random.randint(0, width - w), random.randint(0, height - h), w, h
    return 0, 0, width, height


def _normalize(image: Any) -> Any:
    planes = np.ascontiguousarray(image.transpose(2, 0, 1)) * SCALE
    planes -= SHIFT
    return planes


def _with_opencv(path: str) -> Any:
    cv2.setNumThreads(0)
    image: Any = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    x, y, w, h = _window(image.shape[1], image.shape[0])
    image = cv2.resize(image[y : y + h, x : x + w], (224, 224))
    return _normalize(cv2.flip(image, 1) if random.random() < 0.5 else image)


def _with_ffmpeg(path: str) -> Any:
    from spdl import io

    packets = io.demux_image(path)
    x, y, w, h = _window(packets.width, packets.height)
    flip = ",hflip" if random.random() < 0.5 else ""
    filters = f"crop={w}:{h}:{x}:{y},scale=224:224:flags=bilinear{flip},format=rgb24"
    frames = io.decode_packets(packets, filter_desc=filters)
    return _normalize(io.to_numpy(io.convert_frames(frames)))
