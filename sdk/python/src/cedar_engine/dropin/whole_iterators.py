"""A pass at the whole level. torch's own iterators run it wherever the user's code has a part."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch._utils import ExceptionWrapper
from torch.utils.data import DataLoader, _utils, default_collate, get_worker_info
from torch.utils.data.dataloader import _BaseDataLoaderIter

from ..errors import EngineError
from . import folders
from .client import Address, Client
from .whole import Job, Whole

_StockFetcher = _utils.fetch._MapDatasetFetcher
_PROBES = 4
# Files that the engine fails are loaded one by one where there are no workers to share them.
_MOST_FAILED = 0.02


def iterator(loader: Any, whole: Whole, client: Client) -> Any:
    """Returns the iterator for one pass, or for all with ``persistent_workers``."""
    if loader.num_workers == 0:
        single: Any = DataLoader._get_iterator(loader)
        single._dataset_fetcher = _Fetcher(single._dataset_fetcher, whole, lambda: client, False)
        return single
    if not _needs_workers(loader, whole, client):
        return _WithoutWorkers(loader, client)
    stand_in: Any = _StandIn(loader, _WorkerStart(loader.worker_init_fn, client.address))
    workers: Any = DataLoader._get_iterator(stand_in)
    workers._cedar_client = client  # An iterator may outlive its loader.
    return workers


def _needs_workers(loader: Any, whole: Whole, client: Client) -> bool:
    """Returns whether the user's code would run in a worker, or torch watch or pin for one."""
    return (
        not _stacks(loader._auto_collation, loader.collate_fn)
        or loader.worker_init_fn is not None
        or any(folder.target_transform is not None for folder in whole.folders)
        or loader.timeout > 0
        or loader.prefetch_factor == 0
        or (loader.pin_memory and torch.accelerator.is_available())
        or _fails_often(whole, client)
    )


def _fails_often(whole: Whole, client: Client) -> bool:
    counts = client.counts()
    if counts.made + counts.failed == 0:
        size, unused = len(whole.dataset), torch.Generator(device="cpu")
        probe = whole.submit(client, [size * i // _PROBES for i in range(_PROBES)], False, unused)
        for ticket in probe.tickets:
            client.wait(ticket)
        client.drop(probe.tickets)
        counts = client.probed = client.counts()
    return counts.failed > _MOST_FAILED * counts.made


def _stacks(auto_collation: bool, collate: Any) -> bool:
    return auto_collation and collate is default_collate


class _Fetcher:
    """Takes the place of torch's fetcher, and like it sees the dataset as it is at each batch."""

    def __init__(
        self, stock: Any, whole: Whole, client: Callable[[], Client], in_worker: bool
    ) -> None:
        self._stock = stock
        self._whole = whole
        self._client = client
        self._in_worker = in_worker

    def fetch(self, index: Any) -> Any:
        stock, whole = self._stock, self._whole
        if stock.auto_collation:
            indexes, collate = list(index), stock.collate_fn
        else:
            indexes, collate = [index], lambda items: stock.collate_fn(items[0])
        client = self._client()
        stack = _stacks(stock.auto_collation, stock.collate_fn)
        job = whole.submit(client, indexes, stack)
        return whole.finish(client, job, collate, self._in_worker)


class _StandIn:
    """A loader with another ``worker_init_fn``, for torch's iterator to read."""

    def __init__(self, loader: Any, worker_init_fn: _WorkerStart) -> None:
        self._loader = loader
        self.worker_init_fn = worker_init_fn

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


class _WorkerStart:
    """Runs the user's ``worker_init_fn``, and then replaces the fetcher that the worker makes."""

    def __init__(self, users: Callable[[int], None] | None, address: Address) -> None:
        self._users = users
        self._address = address
        self._client: Client | None = None

    def __call__(self, worker_id: int) -> None:
        if self._users is not None:
            self._users(worker_id)
        _utils.fetch._MapDatasetFetcher = self._fetcher  # type: ignore[misc, assignment]

    def _fetcher(self, dataset: Any, *arguments: Any) -> Any:
        stock = _StockFetcher(dataset, *arguments)
        info = get_worker_info()
        if info is None or info.dataset is not dataset:  # The user's code runs another loader.
            return stock
        try:
            return _Fetcher(stock, Whole(dataset), self._join, True)
        except folders.NotWhole:  # The user's worker_init_fn has changed the dataset.
            return stock

    def _join(self) -> Client:
        self._client = self._client or Client.join(self._address)
        return self._client


class _WithoutWorkers(_BaseDataLoaderIter):
    """Gives the batches that workers would, where they would have nothing to do but wait.

    It draws as far ahead from the sampler, and each batch's seed as its worker would.
    """

    def __init__(self, loader: Any, client: Client) -> None:
        self._jobs: collections.deque[tuple[int, Job]] = collections.deque()
        self._client = client
        super().__init__(loader)
        self._whole = Whole(folders.snapshot(loader.dataset))
        self._ahead = loader.prefetch_factor * loader.num_workers
        seeds = (int(self._base_seed) + worker for worker in range(loader.num_workers))
        self._generators = [torch.Generator(device="cpu").manual_seed(seed) for seed in seeds]
        self._reset(loader, first_iter=True)

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        super()._reset(loader, first_iter)
        self._drop_jobs()
        self._turns = itertools.cycle(range(self._num_workers))
        for _ in range(self._ahead):
            self._submit_next()

    def _submit_next(self) -> None:
        try:
            indexes = list(self._next_index())  # type: ignore[no-untyped-call]
        except StopIteration:
            return
        worker = next(self._turns)
        job = self._whole.submit(self._client, indexes, True, self._generators[worker])
        self._jobs.append((worker, job))

    def _next_data(self) -> Any:
        if not self._jobs:
            raise StopIteration
        for ticket in self._jobs[0][1].tickets:  # An interrupt in this wait loses no batch.
            self._client.wait(ticket)
        worker, job = self._jobs.popleft()
        self._submit_next()
        try:
            return self._whole.finish(self._client, job, default_collate, in_worker=False)
        except EngineError:
            raise
        except Exception:
            where = f"in DataLoader worker process {worker}"
            failure: Any = ExceptionWrapper(where=where)  # type: ignore[no-untyped-call]
        failure.reraise()

    def _drop_jobs(self) -> None:
        self._client.drop([ticket for _, job in self._jobs for ticket in job.tickets])
        self._jobs.clear()

    def __del__(self) -> None:
        self._drop_jobs()
