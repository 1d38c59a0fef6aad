"""Gives an iterator surroundings of its own, so that it yields the same items wherever it runs.

Several iterators take turns in one process, which may be the trainer's. Each has its own states of
the global generators, and sees the rank and the worker that the engine wants it to see.
"""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import random
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
import numpy as np

from ..plugin_sdk import arrow_rows
from ..plugin_sdk.seeding import Seeder, States
from . import mapped

_LARGEST_COPIED = 64 << 20
_RANK_VARIABLES = ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK")
_LOCAL_RANK_VARIABLES = ("LOCAL_RANK", "SLURM_LOCALID", "NODE_RANK", "GROUP_RANK")
_SIZE_VARIABLES = ("WORLD_SIZE", "SLURM_NTASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


class Worker:
    """Stands for torch's ``WorkerInfo``, and notes whether anyone has asked which worker it is."""

    rng = None
    worker_method = "multiprocessing"

    def __init__(self, number: int, count: int, seed: int, dataset: Any) -> None:
        self.num_workers, self.dataset = count, dataset
        self.seed = (seed >> 2) + number
        self.asked = False
        self._number = number

    @property
    def id(self) -> int:
        self.asked = True
        return self._number


class Randomness:
    """One iterator's states of the global generators, and the seeds of those that it makes."""

    def __init__(self, seeder: Seeder, seed: int) -> None:
        self._seeder, self._seed = seeder, seed
        self._entropy = random.Random(~seed % (1 << 64))
        self._first: States | None = None
        self._last: States | None = None
        self._gave_seeds = False

    def was_used(self) -> bool:
        """Reports whether anything has been drawn."""
        return self._gave_seeds or not (self._first and self._last and self._first.same(self._last))

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        if self._last is None or self._last.torch is None:  # torch may yet be imported.
            self._seeder.seed(self._seed)
            self._first = States.now()
        if self._last is not None:
            self._last.restore(seed_torch=False)
        seed_instance, seed_module = random.Random.seed, random.seed

        def instance(generator: random.Random, a: Any = None, version: int = 2) -> None:
            seed_instance(generator, self._bits(128) if a is None else a, version)

        def module(a: Any = None, version: int = 2) -> None:
            seed_module(self._bits(128) if a is None else a, version)

        with (
            _replaced(random.Random, "seed", instance),
            _replaced(random, "seed", module),
            _replaced(np.random.bit_generator, "randbits", self._bits),
        ):
            yield
        self._last = States.now()

    def _bits(self, count: int) -> int:
        self._gave_seeds = True
        return self._entropy.getrandbits(count)


@contextlib.contextmanager
def as_rank(rank: int, world_size: int, launched: bool) -> Iterator[None]:
    """Makes the environment and torch.distributed name a rank, if there is a job to speak of."""
    if not launched and "RANK" not in os.environ:
        yield
        return
    values = dict.fromkeys(_RANK_VARIABLES, rank) | dict.fromkeys(_SIZE_VARIABLES, world_size)
    if world_size == 1:
        values |= dict.fromkeys(_LOCAL_RANK_VARIABLES, 0) | {"LOCAL_WORLD_SIZE": 1}
    with contextlib.ExitStack() as stack:
        for name, value in values.items():
            if name in ("RANK", "WORLD_SIZE") or name in os.environ:
                stack.callback(_set_variable, name, os.environ.get(name))
                os.environ[name] = str(value)
        distributed = sys.modules.get("torch.distributed")
        if distributed is not None and distributed.is_available():
            # A group with no back end knows its rank and size, and opens no connection.
            group = distributed.ProcessGroup(rank, world_size)
            stack.enter_context(_replaced(distributed.GroupMember, "WORLD", group))
        yield


def as_worker(worker: Worker | None) -> contextlib.AbstractContextManager[None]:
    """Makes that what ``get_worker_info()`` returns."""
    module = sys.modules.get("torch.utils.data._utils.worker")
    return _replaced(module, "_worker_info", worker) if module else contextlib.nullcontext()


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


@contextlib.contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def copier(value: Any) -> Callable[[], Any]:
    """Returns a function that makes copies of the value as it is now, a function's variables too.

    An iterator may then change what it holds, as shuffling a list does, and no other sees that.
    Classes, tables and large arrays are shared. So is all of a value that cannot be pickled.
    """
    shared: list[Any] = []

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: Any) -> int | None:
            if not _is_shared(part):
                return None
            shared.append(part)
            return len(shared) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: Any) -> Any:
            return shared[number]

    file = io.BytesIO()
    try:
        Pickler(file).dump(value)
    except Exception:
        return lambda: value
    data = file.getvalue()
    return lambda: Unpickler(io.BytesIO(data)).load()


def _is_shared(value: Any) -> bool:
    kind = type(value)
    if kind in (str, int, float, tuple, list, dict):
        return False
    if isinstance(value, type | types.ModuleType | types.CodeType):
        return True
    if isinstance(value, np.ndarray):
        return value.nbytes > _LARGEST_COPIED or bool(mapped.recipe(value))
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return bool(value.numel() * value.element_size() > _LARGEST_COPIED)
    return kind.__module__.startswith("pyarrow") or arrow_rows.is_hugging_face(value)
