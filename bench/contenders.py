"""The loaders under test. Each gives an endless stream of image batches in the calling process."""

import json
import multiprocessing
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from torch.utils import data
from torchvision import datasets, transforms

import cedar_engine as ce
from bench.recipes import Step, Transform

# A batch is a tensor of images, or a list of them where sizes vary.
Batches = Iterator[Any]


class Loader(Protocol):
    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that each float32 image must have. A size of -1 stands for any."""

    @property
    def burst(self) -> int:
        """How many batches tend to arrive together. A timed window holds whole bursts."""

    def open(self) -> AbstractContextManager[Batches]:
        """Entering the result starts the loader, and the clock. Call it only in a process that
        exists for this one run."""


@dataclass(frozen=True)
class Started:
    """The Loader that start(*arguments) opens."""

    start: Callable[..., AbstractContextManager[Batches]]
    arguments: tuple[Any, ...]
    shape: tuple[int, ...]
    burst: int = 1
    dtype: str = "float32"

    def open(self) -> AbstractContextManager[Batches]:
        return self.start(*self.arguments)


@dataclass(frozen=True)
class Engine:
    """cedar-engine through its Python package. What is None is left to the engine."""

    folder: Path
    steps: list[Step]
    shape: tuple[int, ...]
    workers: int | None = None
    optimize: str = "all"
    cache: bool = False
    memory: str | None = None
    plugins: dict[str, str] = field(default_factory=dict)
    batch_size: int = 64
    burst: int = 1
    source: dict[str, Any] | None = None  # in place of the folder
    output: str = "image"

    def document(self) -> str:
        tuning: dict[str, Any] = {} if self.cache else {"cache": {"memory": 0}}
        if self.memory:
            tuning["memory"] = self.memory
        document = {
            "version": 1,
            "seed": 0,
            "plugins": self.plugins,
            "source": self.source or {"image_folder": {"path": str(self.folder)}},
            "steps": ["shuffle", *self.steps, {"batch": {"size": self.batch_size}}],
            "tuning": tuning,
        }
        return json.dumps(document)

    def open(self) -> AbstractContextManager[Batches]:
        return run_document(self.document(), self.workers, self.optimize, self.output)


@contextmanager
def run_document(
    text: str,
    workers: int | None = None,
    optimize: str = "all",
    field: str = "image",
    **options: Any,
) -> Iterator[Batches]:
    with tempfile.TemporaryDirectory() as scratch:
        # No run profits from the profiles and compiled modules of an earlier one.
        os.environ["CEDAR_CACHE_DIR"] = scratch
        path = Path(scratch, "pipeline.yaml")
        path.write_text(text)
        options.update(format="torch", workers=workers, optimize=optimize)
        with ce.load(path).loader(**options) as loader:
            yield (batch[field] for _ in iter(int, 1) for batch in loader)


@dataclass(frozen=True)
class DataLoader:
    """PyTorch's DataLoader over an ImageFolder. The first transform takes the file's path."""

    folder: Path
    recipe: Callable[[], list[Transform]]
    shape: tuple[int, ...]
    workers: int = 1

    @property
    def burst(self) -> int:
        return self.workers

    @contextmanager
    def open(self) -> Iterator[Batches]:
        images = datasets.ImageFolder(self.folder, transforms.Compose(self.recipe()), loader=str)
        with endless(images, 64, self.workers) as loader:
            yield (batch for batch, _ in loader)


@contextmanager
def endless(
    samples: Any, batch_size: int, workers: int, collate: Callable[[Any], Any] | None = None
) -> Iterator[data.DataLoader[Any]]:
    # More workers than cores are tried on purpose.
    warnings.filterwarnings("ignore", "This DataLoader will create")
    yield data.DataLoader(
        samples,
        batch_size=batch_size,
        # Shuffled passes follow each other, so that workers never drain at an epoch's end.
        sampler=data.RandomSampler(samples, num_samples=10**12),
        num_workers=workers,
        collate_fn=collate,
        multiprocessing_context="fork" if workers else None,
    )
    # Left alone, they would finish their batches first.
    for worker in multiprocessing.active_children():
        worker.terminate()
