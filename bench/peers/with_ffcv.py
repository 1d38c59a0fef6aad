"""FFCV, on the ImageNet training recipe. It reads a file of its own, into which it re-encodes."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from torchvision import datasets

from bench import dataset, recipes
from bench.contenders import Batches, Started
from bench.peers.host import Host, host
from bench.peers.inputs import Inputs
from bench.peers.pipelines import TRAIN
from bench.session import CORES

PREFIX = Path(os.environ.get("CEDAR_FFCV", "ffcv"))  # as scripts/install-ffcv.sh fills it
QUALITY = 90  # FFCV's default, and that of its ImageNet example
SAMPLES = 1_000_000  # in an epoch, which so outlasts a run


def installed() -> bool:
    return (PREFIX / "python").is_dir()


@contextmanager
def process() -> Iterator[Host]:
    """One process for all runs, so that FFCV compiles its pipeline only once."""
    with ExitStack() as stack:
        # Its OpenCV needs a newer C++ library than the one that torch would load.
        with mock.patch.dict(os.environ, LD_PRELOAD=str(PREFIX / "lib/libstdc++.so.6")):
            started = stack.enter_context(host(_importing, "spawn"))
        yield started


@contextmanager
def _importing() -> Iterator[None]:
    sys.path.append(str(PREFIX / "python"))
    import ffcv  # noqa: F401

    yield


def settings(inputs: Inputs) -> dict[str, Started]:
    # Numba allows no more threads than cores.
    return {f"{CORES} threads": Started(_run, (inputs.photos,), TRAIN.shape)}


def describe(inputs: Inputs) -> str:
    size = _file(inputs.photos).stat().st_size / len(inputs.images())
    return f"FFCV has re-encoded the images at quality {QUALITY}, to {size / 1000:.0f} KB each."


def _file(photos: Path) -> Path:
    def write(into: Path) -> None:
        from ffcv import fields, writer

        image = fields.RGBImageField("jpg", max_resolution=500, jpeg_quality=QUALITY)
        columns = {"image": image, "label": fields.IntField()}
        out = writer.DatasetWriter(str(into / "images.beton"), columns, num_workers=1)
        out.from_indexed_dataset(datasets.ImageFolder(photos))

    return dataset.stored(f"ffcv-{photos.parent.name}-{photos.name}", write) / "images.beton"


@functools.cache
def _loader(photos: Path) -> Any:
    from ffcv import transforms
    from ffcv.fields.decoders import RandomResizedCropRGBImageDecoder
    from ffcv.loader import Loader, OrderOption

    mean, std = (255 * np.array(values) for values in recipes.RGB.values())
    steps = [
        RandomResizedCropRGBImageDecoder(TRAIN.shape[1:]),
        transforms.RandomHorizontalFlip(),
        transforms.NormalizeImage(mean, std, np.float32),
        transforms.ToTensor(),
        transforms.ToTorchImage(),
    ]
    loader = Loader(
        str(_file(photos)),
        TRAIN.batch,
        CORES,
        order=OrderOption.RANDOM,
        indices=np.arange(SAMPLES, dtype="uint64") % len(dataset.jpegs(photos)),
        pipelines={"image": steps, "label": None},
    )
    with _epoch(loader) as batches:
        next(batches)  # This compiles.
    return loader


def _run(photos: Path) -> Any:
    return _epoch(_loader(photos))


@contextmanager
def _epoch(loader: Any) -> Iterator[Batches]:
    epoch = iter(loader)
    try:
        yield (images for (images,) in epoch)
    finally:
        epoch.close()
        epoch.join()
