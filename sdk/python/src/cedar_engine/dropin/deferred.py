"""The level "deferred": the dataset runs in the workers, and the engine computes its images."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator
from typing import Any, cast

import torch
from torch.utils.data import DataLoader, IterableDataset, _DatasetKind, get_worker_info

from . import replaced
from .deferred_report import Findings, Outcome, explain, try_samples
from .discovery import find_transforms

_COUNTER_ROWS = 256
_NO_TRANSFORM = "the dataset has no transform that the engine knows"


class Deferral:
    """What a loader keeps for a dataset that seems to hand Pillow images to known transforms."""

    def __init__(self, transforms: list[Any]) -> None:
        self._transforms = transforms
        # A row for the trainer, and one for each worker. The fetcher names the columns.
        self._counters = torch.zeros(_COUNTER_ROWS, 2, dtype=torch.int64, device="cpu")

    @classmethod
    def of(cls, dataset: object, earlier: Deferral | None = None) -> Deferral | None:
        """Returns None where there is nothing to defer. It never calls the dataset.

        ``earlier`` is returned, with its counts, while the dataset has the same transforms.
        """
        transforms = None if _obstacle(dataset) else find_transforms(dataset)
        if transforms is None or _mismatch():
            return None
        if earlier is not None and [*map(id, earlier._transforms)] == [*map(id, transforms)]:
            return earlier
        return cls(transforms)

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferral, ([],)  # A loader's copy finds its transforms anew.

    @property
    def decoded(self) -> int:
        """How many images the engine has computed, in all processes."""
        return int(self._counters.sum())

    def iterator(self, loader: DataLoader[Any]) -> Iterator[Any]:
        """Returns torch's own iterator, with the fetcher replaced."""
        if not loader.num_workers:
            from .fetcher import Fetcher

            iterator: Any = DataLoader._get_iterator(loader)
            stock = iterator._dataset_fetcher
            iterator._dataset_fetcher = Fetcher(stock, 1, self._counters[0].numpy())
            return cast("Iterator[Any]", iterator)
        stand_in = copy.copy(loader)
        start = _WorkerStart(loader.worker_init_fn, loader.num_workers, self._share_counters())
        vars(stand_in)["worker_init_fn"] = start
        return DataLoader._get_iterator(stand_in)

    def _share_counters(self) -> torch.Tensor:
        counters: Any = self._counters
        if not counters.is_shared():  # An iterator may still hold the old ones' memory.
            self._counters = counters.clone().share_memory_()
        return self._counters

    def findings(self, dataset: Any) -> Findings:
        """Says what runs in the engine. Before the first batch, a child process tries samples."""
        whole, prefix = self._counters.sum(0).tolist()
        outcome = Outcome(whole, prefix) if whole or prefix else try_samples(dataset)
        return explain(self._transforms, outcome)


def why_not_deferred(dataset: object) -> str:
    """Says why ``Deferral.of`` has returned None."""
    if obstacle := _obstacle(dataset):
        return obstacle
    return (find_transforms(dataset) is not None and _mismatch()) or _NO_TRANSFORM


def _mismatch() -> str | None:
    """Imports what records, also for forked workers, and says what is amiss in the libraries."""
    try:
        from . import fetcher, patches  # noqa: F401

        patches.check()
    except (AttributeError, ImportError, KeyError) as error:
        return f"this version of torch, torchvision or Pillow is not one that it knows ({error!r})"
    return replaced.in_pixel_functions()


def _obstacle(dataset: object) -> str | None:
    if isinstance(dataset, IterableDataset):
        return "it is an IterableDataset"
    if "torchvision.transforms.functional" not in sys.modules:
        return _NO_TRANSFORM
    if not isinstance(getattr(sys.modules["PIL.Image"].Image, "im", None), property):
        return "that needs Pillow 11 or later"
    if not hasattr(torch.utils, "swap_tensors"):
        return "that needs torch 2.3 or later"
    return None


class _WorkerStart:
    """Runs the user's ``worker_init_fn``. torch makes the worker's fetcher right after that."""

    def __init__(
        self, user: Callable[[int], None] | None, workers: int, counters: torch.Tensor
    ) -> None:
        self._user = user
        self._workers = workers
        self._counters = counters

    def __call__(self, worker: int) -> None:
        from .fetcher import Fetcher

        if self._user is not None:
            self._user(worker)
        info = get_worker_info()
        create_stock: Callable[..., Any] = _DatasetKind.create_fetcher
        counters = self._counters[1 + worker % (_COUNTER_ROWS - 1)].numpy()
        fetcher: Fetcher | None = None

        def create(kind: int, dataset: Any, *more: Any) -> Any:
            nonlocal fetcher
            stock = create_stock(kind, dataset, *more)
            if info is None or dataset is not info.dataset:  # a loader inside the dataset
                return stock
            # A persistent worker asks for each pass, and keeps its engine and its buffers.
            fetcher = fetcher or Fetcher(stock, self._workers, counters)
            return fetcher

        _DatasetKind.create_fetcher = staticmethod(create)  # type: ignore[method-assign]
