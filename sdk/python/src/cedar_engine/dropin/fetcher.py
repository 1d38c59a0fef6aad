"""Takes the place of torch's fetcher: runs the dataset, then the engine, then ``collate_fn``."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Subset, get_worker_info

from ..errors import EngineError
from .buffers import Buffer, Pool
from .image_engine import ImageEngine
from .items import substitute
from .patches import patched
from .placeholder import Pending, pending_of
from .recipe import Job, Recording, activated, as_kind
from .stacking import Stacker
from .unread import settle

# The columns of a row of counters: images that the engine computed to the end, and in part.
WHOLE, PREFIX = 0, 1
# Recording costs a little, so after batches with nothing for the engine most are not recorded.
_LONGEST_PAUSE = 64


@dataclasses.dataclass
class _Call:
    """One recorded call of the dataset, which returns a list of items."""

    recording: Recording
    result: Any = None  # with a Pending for each placeholder
    # Each Pending that the engine is to compute, and its place among those of its item.
    pending: dict[Pending, int] = dataclasses.field(default_factory=dict)


class Fetcher:
    def __init__(self, stock: Any, workers: int, counters: NDArray[np.int64]) -> None:
        self._stock = stock
        self._workers = workers
        self._counters = counters
        self._open()
        self._stacker: Stacker | None = None
        self._fruitless = 0  # recorded batches in a row with nothing for the engine
        self._pause = 0
        self._saw_file = False
        self._last_failure: str | None = None

    def _open(self) -> None:
        """Makes what a forked process must not share with its parent."""
        self._owner = os.getpid()
        self._engine = ImageEngine(self._workers)
        self._pool = Pool()
        self._scratch = Buffer()

    def fetch(self, indexes: Any) -> Any:
        if self._pause:
            self._pause -= 1
            return self._stock.fetch(indexes)
        if self._owner != os.getpid():
            self._open()
        self._engine.input.clear()
        done = self._counters.sum()
        recordings: list[Recording] = []
        try:
            with _no_collections_in_worker():
                items = self._items(indexes, recordings)
            return self._collate(items)
        finally:
            self._stacker = items = None
            _settle_survivors(recordings)
            self._fruitless = 0 if self._counters.sum() > done else min(self._fruitless + 1, 16)
            self._pause = min(2**self._fruitless // 4, _LONGEST_PAUSE)

    def why_idle(self) -> str:
        """Says why the engine has computed no image."""
        if self._last_failure is not None:
            return f"the engine left the images to Pillow: {self._last_failure}"
        if not self._saw_file:
            return "the dataset does not open JPEG files with Pillow"
        return "the dataset uses the pixels itself, or keeps the image"

    def close(self) -> None:
        self._engine.stop()

    def _collate(self, items: Any) -> Any:
        if self._stacker is None:
            return self._stock.collate_fn(items)
        return self._stacker.collate(self._stock.collate_fn, items)

    def _items(self, indexes: Any, recordings: list[Recording]) -> Any:
        dataset = self._stock.dataset
        if self._stock.auto_collation and _fetches_batches(dataset):
            return self._results([functools.partial(dataset.__getitems__, indexes)], recordings)[0]
        wanted = indexes if self._stock.auto_collation else [indexes]
        functions = [functools.partial(_one_item, dataset, index) for index in wanted]
        items = [item for (item,) in self._results(functions, recordings)]
        return items if self._stock.auto_collation else items[0]

    def _results(
        self, functions: Sequence[Callable[[], Any]], recordings: list[Recording]
    ) -> list[Any]:
        """Returns what the functions return in the stock run, or raises what they raise."""
        calls = []
        with patched:
            for function in functions:
                call = _Call(Recording(self._engine.input, self._may_defer, self._compute_now))
                calls.append(call)
                recordings.append(call.recording)
                _record(call, function)
                if self._saw_file:
                    self._engine.start()  # It raises an error that was kept from the dataset.
        self._compute(calls)
        return [substitute(c.result, _real) if c.pending else c.result for c in calls]

    def _compute(self, calls: Sequence[_Call]) -> None:
        """Gives each Pending its tensor: the engine's, or the library's where the engine fails."""
        places = {pending: place for call in calls for pending, place in call.pending.items()}
        # The images that collate_fn will stack lie side by side.
        ordered = sorted(places, key=places.__getitem__)
        jobs = [Job(p.recipe.source, p.recipe.operations(), p.recipe.form) for p in ordered]
        if not jobs:
            return
        offsets, size = _lay_out(jobs)
        loan = self._pool.lend(size)
        if loan is None:
            self._scratch.reserve(size)
            errors = self._engine.run(jobs, self._scratch, offsets)
            memory = torch.from_numpy(self._scratch.bytes[:size].copy())
        else:
            buffer, memory = loan
            errors = self._engine.run(jobs, buffer, offsets)
            self._stacker = Stacker(buffer, memory, self._pool)
        typed = {False: memory, True: memory.view(torch.float32)}
        has_floats = any(job.form.floats for job in jobs)
        for pending, job, offset, error in zip(ordered, jobs, offsets, errors, strict=True):
            if error:
                self._last_failure = error
                pending.value()
                continue
            form = job.form
            strides = form.height * form.width, form.width, 1
            tensor = typed[form.floats].as_strided(form.shape, strides, offset >> 2 * form.floats)
            if has_floats and not form.floats:  # torch.save refuses two types in one storage.
                tensor = tensor.clone()
            pending.real = as_kind(tensor, form)
        self._counters[WHOLE] += errors.count("")

    def _may_defer(self, offset: int, size: int) -> bool:
        self._saw_file = True
        try:
            refusal = self._engine.check(offset, size)
        except EngineError:  # The dataset might catch it. It is raised again after this sample.
            return False
        self._last_failure = refusal or self._last_failure
        return not refusal

    def _compute_now(self, job: Job) -> NDArray[np.uint8] | None:
        size = job.form.nbytes
        self._scratch.reserve(size)
        try:
            (error,) = self._engine.run([job], self._scratch, [0])
        except EngineError:  # The dataset might catch it. It is raised again after this sample.
            return None
        if error:
            return None
        self._counters[PREFIX] += 1
        return self._scratch.bytes[:size].reshape(job.form.shape)


@contextlib.contextmanager
def _no_collections_in_worker() -> Iterator[None]:
    """A batch's records all live until its end, so a collection before then only costs time."""
    if get_worker_info() is None or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _fetches_batches(dataset: Any) -> bool:
    while type(dataset) is Subset:
        dataset = dataset.dataset
    return bool(getattr(dataset, "__getitems__", None))


def _one_item(dataset: Any, index: Any) -> list[Any]:
    return [dataset[index]]


def _record(call: _Call, function: Callable[[], Any]) -> None:
    with activated(call.recording):
        call.result = _without_placeholders(function(), call.pending)
    # Nothing here holds a placeholder now, so one that is still there has been kept.
    if _kept(call.recording):
        gc.collect(1)
        for pending in _kept(call.recording):
            pending.settle()
    if any(pending.real is not None for pending in call.pending):
        call.result = substitute(call.result, _real_if_computed)
        call.pending = {p: place for p, place in call.pending.items() if p.real is None}
    for source in call.recording.sources:
        source.pixels = None


def _kept(recording: Recording) -> list[Pending]:
    alive = (reference() for reference in recording.lazy)
    return [lazy for lazy in alive if isinstance(lazy, Pending) and lazy.reachable]


def _without_placeholders(items: Any, places: dict[Pending, int]) -> Any:
    if type(items) is not list:
        return _without_placeholders([items], places)[0]
    first = 0

    def replace(value: Any) -> Any:
        pending = pending_of(value)
        if pending is None:
            return value
        places.setdefault(pending, len(places) - first)
        return pending

    result = []
    for item in items:
        first = len(places)
        result.append(substitute(item, replace, 1))
    return result


def _real(value: Any) -> Any:
    return value.real if type(value) is Pending else value


def _real_if_computed(value: Any) -> Any:
    return value.real if type(value) is Pending and value.real is not None else value


def _lay_out(jobs: Sequence[Job]) -> tuple[list[int], int]:
    """Returns the offset of each result, and their size. Results of one form have no gaps."""
    offsets = []
    end = 0
    previous = None
    for job in jobs:
        if job.form != previous:
            end += -end % 64
        offsets.append(end)
        end += job.form.nbytes
        previous = job.form
    return offsets, end + -end % 4


def _settle_survivors(recordings: Sequence[Recording]) -> None:
    """Loads the images that the dataset has kept or the batch holds, so none gets out unread."""
    survivors = [lazy for r in recordings for ref in r.lazy if (lazy := ref()) is not None]
    if not survivors:
        return
    for recording in recordings:
        for source in recording.sources:
            source.detach()
    for lazy in survivors:
        if isinstance(lazy, Pending) and lazy.reachable:  # kept by a sample that then raised
            lazy.settle()
        settle(lazy)
