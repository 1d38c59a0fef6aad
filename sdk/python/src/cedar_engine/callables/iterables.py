"""An IterableDataset, any other iterable, or a function that returns an iterator, as a stream."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..plugin_sdk import datasets
from ..plugin_sdk.seeding import Seeder
from ..plugin_sdk.streams import Start, Stream
from ..plugin_sdk.values import UnusableValue
from . import generators, isolation
from .fork_safety import own_functions
from .identity import Identity, instructions_of

_RANK = re.compile(r"_*((global|world|dp|ddp|node|process)_)?rank|_*process_index", re.IGNORECASE)
_WORLD = re.compile(r"_*(\w+_)?(world(_size)?|n(um)?_(replicas|ranks|processes))", re.IGNORECASE)


@dataclasses.dataclass
class Sharing:
    """How an iterable is divided."""

    shards: int = 1
    per_rank: bool = False  # It holds only this rank's items.
    made_for: tuple[int, int] | None = None  # the rank and the world size that it was found to hold
    advice: str = ""  # how to get more shards
    unshareable: str = ""  # why ranks would not see the same items

    def describe(self, has_state: bool) -> dict[str, Any]:
        told = {"advice": self.advice, "unshareable": self.unshareable}
        return {"shards": self.shards, "per_rank": self.per_rank, "has_state": has_state, **told}

    def check(self, start: Start) -> None:
        if start.world_size > 1 and self.made_for not in (None, (start.rank, start.world_size)):
            assert self.made_for is not None
            raise UnusableValue(
                f"it was made for rank {self.made_for[0]} of {self.made_for[1]}, but the loader is "
                f"rank {start.rank} of {start.world_size}. Make them agree, or say with "
                "split_by_rank= whether it gives only this rank's part"
            )


class Reading:
    """One iterator, which is made when it first runs."""

    def __init__(
        self,
        make: Callable[[], Any],
        start: Start,
        sharing: Sharing,
        randomness: isolation.Randomness,
        fields: tuple[str, ...] | None,
    ) -> None:
        self.worker: isolation.Worker | None = None
        self.uses_state = True
        self._make, self._start, self._sharing = make, start, sharing
        self._randomness, self._fields = randomness, fields
        self._iterable: Any = None
        self._items: Iterator[Any] | None = None
        sharing.check(start)

    @contextlib.contextmanager
    def running(self) -> Iterator[Iterator[Any]]:
        start = self._start
        # Unless it splits itself by rank, it must give all items for the engine to split.
        rank, world_size = (start.rank, start.world_size) if self._sharing.per_rank else (0, 1)
        with (
            isolation.as_rank(rank, world_size, start.world_size > 1),
            isolation.as_worker(self.worker),
            self._randomness.in_use(),
        ):
            if self._items is None:
                self._items = self._begin()
            yield self._items
        if self.worker is not None and self.worker.num_workers > 1 and not self.worker.asked:
            raise UnusableValue(
                f"with shards={self.worker.num_workers} each shard would repeat every sample: "
                "the iterable does not split itself by get_worker_info().id. Leave shards= out"
            )

    def state(self) -> str | None:
        if not self.uses_state or not has_state(self._iterable) or self._randomness.was_used():
            return None
        try:
            return json.dumps(self._iterable.state_dict())
        except (TypeError, ValueError):  # A checkpoint holds plain data only.
            return None

    def _begin(self) -> Iterator[Any]:
        self._iterable = self._make()
        if not isinstance(self._iterable, Iterable) and not hasattr(self._iterable, "__getitem__"):
            kind = type(self._iterable).__name__
            raise UnusableValue(f"the function returned {kind}; return an iterator, or yield")
        if self._start.state is not None:
            self._iterable.load_state_dict(json.loads(self._start.state))
        items = iter(self._iterable)
        if self._fields is None:
            return _Advanced(items)
        return map(functools.partial(datasets.named, fields=self._fields), _Advanced(items))


class _Advanced:
    """Only ever calls ``next``, since ``iter`` of some iterators starts them again."""

    def __init__(self, items: Iterator[Any]) -> None:
        self._items = items

    def __iter__(self) -> _Advanced:
        return self

    def __next__(self) -> Any:
        return next(self._items)


def has_state(iterable: Any) -> bool:
    """Reports whether an iterable offers to say where it is."""
    return hasattr(iterable, "state_dict") and hasattr(iterable, "load_state_dict")


class PlainStream(Stream):
    """An iterable of which nothing is known but what the user says."""

    def __init__(self, target: Any, sharing: Sharing, fields: tuple[str, ...] | None) -> None:
        self.dataset, self._sharing, self._fields = target, sharing, fields

    def describe(self) -> dict[str, Any]:
        length = 0
        with contextlib.suppress(TypeError, NotImplementedError):
            length = len(self.dataset)
        stream = self._sharing.describe(has_state(self.dataset))
        return {"len": length, "classes": datasets.classes(self.dataset), "stream": stream}

    def open(self, start: Start, seeder: Seeder) -> Reading:
        shards = self._sharing.shards
        held, copy = _prepared(self)
        target, copies = copy()
        takes_shard = takes_arguments(target)
        if shards > 1 and not takes_shard:
            with contextlib.suppress(ImportError):  # The iterable may import it only as it runs.
                importlib.import_module("torch.utils.data")

        def make() -> Any:
            # What a class or an imported module holds is not copied.
            for some in (held, copies):
                seeder.seed(start.seed)
                generators.seed(some)
            seeder.seed(start.seed)
            iterable = target
            if not isinstance(target, Iterable):
                iterable = target(start.shard, shards) if takes_shard else target()
            if callable(set_epoch := getattr(iterable, "set_epoch", None)):
                set_epoch(start.epoch)
            return iterable

        # All shards and ranks get one seed, so that those who shuffle and then split agree.
        randomness = isolation.Randomness(seeder, start.seed)
        reading = Reading(make, start, self._sharing, randomness, self._fields)
        place = (0, 1) if takes_shard else (start.shard, shards)
        reading.worker = isolation.Worker(*place, start.seed, target)
        return reading


@functools.lru_cache(maxsize=4)
def _prepared(stream: PlainStream) -> tuple[list[Any], Callable[[], Any]]:
    held = Identity(stream.dataset).generators
    return held, isolation.copier((stream.dataset, held))


def takes_arguments(target: Any) -> bool:
    """Reports whether it is a function that must be told its shard and the number of shards."""
    if isinstance(target, Iterable):
        return False
    try:
        inspect.signature(target).bind()
    except TypeError:
        return True
    except ValueError:  # a built-in
        pass
    return False


def plain_sharing(target: Any, identity: Identity, shards: int, per_rank: bool | None) -> Sharing:
    """Decides whether an iterable has been split by rank, unless the user has said."""
    advice = (
        "If it splits itself by get_worker_info(), or is a function of (shard, shards), pass "
        "shards= to from_iterable, several for each rank"
    )
    sharing = Sharing(shards, bool(per_rank), advice=advice)
    if per_rank is not None:
        return sharing
    used = _names_used(identity)
    for scope in _scopes(identity):
        rank, world = _number(scope, _RANK), _number(scope, _WORLD)
        if rank is None or world is None or scope[world] < 2:
            continue
        # A script's settings hold a rank too, whether or not the iterable looks at it.
        if {rank, world} <= used:
            return Sharing(shards, True, (scope[rank], scope[world]), advice)
        if not used:
            sharing.unshareable = (
                f"it holds {rank}={scope[rank]}, so it may be one rank's part already. Say whether "
                "it is, with split_by_rank= in from_iterable"
            )
    return sharing


def _names_used(identity: Identity) -> set[str]:
    steps = (s for f in own_functions(identity) for s in instructions_of(f.__code__))
    names = (s.argval if isinstance(s.argval, tuple) else (s.argval,) for s in steps)
    return {name for some in names for name in some if isinstance(name, str)}


def _scopes(identity: Identity) -> Iterator[Mapping[Any, Any]]:
    """Yields the attributes of each object that is reached, and the functions' variables."""
    variables = {name: value for _, name, value in identity.attributes}
    for function in own_functions(identity):
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with contextlib.suppress(ValueError):  # a variable with no value yet
                variables[name] = cell.cell_contents
    for value in identity.reached():
        if type(value) is dict:
            yield value
        elif isinstance(value, functools.partial):
            with contextlib.suppress(TypeError, ValueError):
                yield (
                    inspect.signature(value.func)
                    .bind_partial(*value.args, **value.keywords)
                    .arguments
                )
    yield variables


def _number(scope: Mapping[Any, Any], pattern: re.Pattern[str]) -> str | None:
    names = (name for name, value in scope.items() if type(value) is int and type(name) is str)
    return next((name for name in names if pattern.fullmatch(name)), None)
