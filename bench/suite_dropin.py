"""cedar_engine.DataLoader against torch's, in scripts that differ only in the import."""

import math
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import timm.data
import torch
from PIL import Image
from torch.utils import data
from torchvision import datasets, transforms

from bench import dataset, measure, recipes, report
from bench.measure import Speed
from bench.session import CORES, Results, Session
from cedar_engine import DataLoader


def imagenet_recipe() -> Any:
    return transforms.Compose(recipes.imagenet_pillow()[1:])


def image_folder(folder: Path) -> Any:
    return datasets.ImageFolder(folder, imagenet_recipe())


def timm_folder(folder: Path) -> Any:
    augment = {"auto_augment": "rand-m9-mstd0.5-inc1", "re_prob": 0.25, "re_mode": "pixel"}
    transform = timm.data.create_transform(
        224, is_training=True, interpolation="bicubic", **augment
    )
    return timm.data.ImageDataset(str(folder), transform=transform)


class Custom(data.Dataset[Any]):
    def __init__(self, folder: Path) -> None:
        self.files = dataset.jpegs(folder)
        self.transform = imagenet_recipe()

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Any:
        return self.transform(Image.open(self.files[index]).convert("RGB")), index % 10


def tensors(_: Path) -> Any:
    return data.TensorDataset(torch.rand(100_000, 128), torch.arange(100_000))


@dataclass(frozen=True)
class Script:
    """Whole epochs of a training script's loader. Starting its workers and its engine is timed."""

    loader: Any
    make_dataset: Callable[[Path], Any]
    folder: Path
    workers: int = CORES
    untimed_epochs: int = 0
    cache_mb: int | None = None
    seeds_workers: bool = False

    def __call__(self, seconds: float) -> Speed:
        with measure.trainer("fork", self.run, seconds) as pipe:
            result: Speed = pipe.recv()
            return result

    def run(self, pipe: Connection, seconds: float) -> None:
        warnings.filterwarnings("ignore", "This DataLoader will create")
        if self.cache_mb is not None:
            os.environ["CEDAR_DATALOADER_CACHE_MB"] = str(self.cache_mb)
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["CEDAR_CACHE_DIR"] = scratch  # No run has the profile of an earlier one.
            pipe.send(self.time_epochs(seconds))

    def time_epochs(self, seconds: float) -> Speed:
        hook = _seed_worker if self.seeds_workers else None
        samples = self.make_dataset(self.folder)
        loader = self.loader(samples, 64, True, num_workers=self.workers, worker_init_fn=hook)
        for _ in range(self.untimed_epochs):
            for _ in loader:
                pass
        # Only the first epoch fills the cache, so one that does is timed alone.
        first_only = self.loader is DataLoader and self.cache_mb != 0 and not self.untimed_epochs
        cpu, start = measure.tree_cpu_seconds(), time.perf_counter()
        seen, first_batch = 0, None
        while not seen or (not first_only and time.perf_counter() < start + seconds):
            for inputs, _ in loader:
                first_batch = first_batch or time.perf_counter() - start
                seen += len(inputs)
        elapsed = time.perf_counter() - start
        return Speed(seen / elapsed, 1000 * (measure.tree_cpu_seconds() - cpu) / seen, first_batch)


def _seed_worker(_: int) -> None:
    torch.manual_seed(torch.initial_seed())


def compare(
    session: Session,
    make_dataset: Callable[[Path], Any],
    variants: dict[str, tuple[dict[str, Any], float | None]],
    counts: tuple[int, ...] = (CORES, CORES + 1, 2 * CORES),
) -> Iterator[str]:
    """Races torch's loader, at its best number of workers, with variants of the drop-in."""
    stock = Script(data.DataLoader, make_dataset, session.data.folder)
    peers = {f"torch, {n} workers": replace(stock, workers=n) for n in counts}
    [best] = session.fastest(peers, 1, 0.5)
    ours = replace(peers[best], loader=DataLoader)
    contenders = {name: replace(ours, **changes) for name, (changes, _) in variants.items()}
    results = session.race({best: peers[best], **contenders})
    rows = [
        report.at_least(name, report.ratios(results[name], results[best]), target)
        for name, (_, target) in variants.items()
    ]
    yield report.targets([*rows, _first_batch(results, next(iter(variants)), best)])
    yield report.speeds(results)


def _first_batch(results: Results, ours: str, theirs: str) -> report.Row:
    ratios = [
        a.first_batch_seconds / b.first_batch_seconds
        for a, b in zip(results[ours], results[theirs], strict=True)
        if a.first_batch_seconds and b.first_batch_seconds
    ]
    return report.at_most("Time to the first batch", ratios, 1.5)


def whole(session: Session) -> Iterator[str]:
    """ImageFolder with the ImageNet recipe"""
    indexes = math.ceil(session.data.index_room() / 2**20)
    yield from compare(
        session,
        image_folder,
        {
            "The first epoch, which fills the cache": ({}, None),
            "With no cache": ({"cache_mb": 0}, 4.5),
            "Later epochs, no pixel cache": ({"untimed_epochs": 1, "cache_mb": indexes}, None),
            "Later epochs, all pixels cached": ({"untimed_epochs": 1}, 15),
            "The same, with a worker_init_fn": (
                {"untimed_epochs": 1, "seeds_workers": True},
                None,
            ),
        },
    )


def custom(session: Session) -> Iterator[str]:
    """A custom Dataset with the ImageNet recipe"""
    yield from compare(session, Custom, {"The drop-in": ({"cache_mb": 0}, 3.5)})


def rand_augment(session: Session) -> Iterator[str]:
    """timm's training transform, with RandAugment and erasing"""
    yield from compare(session, timm_folder, {"With no cache": ({"cache_mb": 0}, 3)})


def nothing_native(session: Session) -> Iterator[str]:
    """Rows of a tensor, where nothing is native"""
    yield from compare(session, tensors, {"The drop-in": ({"cache_mb": 0}, 0.97)}, (0, 1, CORES))


CASES = [whole, custom, rand_augment, nothing_native]
