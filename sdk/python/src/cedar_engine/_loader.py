"""The loader: an engine's batches, one epoch for each pass."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import operator
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, TypeAlias

from . import _formats, _ranks, _requests
from ._advice import DATALOADER_ATTRIBUTES
from ._batches import Reader
from ._connection import END, NEXT, log
from ._document import Document
from ._engine import Engine
from ._placement import Placement, addresses
from .errors import EngineError, PipelineError

if TYPE_CHECKING:
    from ._ray import RayWorkers

Batch: TypeAlias = dict[str, Any]


class Stats(dict[str, Any]):
    """A loader's counters. Printed, they say how long the trainer waited, and for which step."""

    text = ""

    def __str__(self) -> str:
        return self.text


class Output(NamedTuple):
    """What the plan says of every batch, before any is read."""

    fields: dict[str, dict[str, Any]]  # kind, dtype, role and shape, each only if it is known
    open: bool  # There may be more fields.
    batch_size: int  # 0 with no batch step


class Loader:
    """Yields a pipeline's batches as dicts. ``Pipeline.loader`` makes one.

    Each pass is the next epoch. A batch stays valid, and may be written to, for as long as any
    view of it lives, even after ``close``.
    """

    def __init__(
        self,
        document: Document,
        options: Mapping[str, Any],
        format: str,
        rank: int | None,
        world_size: int | None,
        pin_memory: bool,
        placement: Placement,
    ) -> None:
        self._convert = _formats.converter(format, pin_memory)
        self._payload = document.payload
        self._engine, ranks = _ranks.connect(placement.server, rank, world_size)
        self._reader = Reader(self._engine.memory, self._engine.connection)
        self._cluster: RayWorkers | None = None
        cleanup = contextlib.ExitStack()  # It runs from the last to the first.
        cleanup.callback(self._reader.orphan)
        cleanup.callback(self._engine.close)
        self._close = weakref.finalize(self, cleanup.close)
        try:
            arguments = {"options": {**options, **ranks.options()}, **placement.fixed_workers()}
            if placement.cluster is not None:
                self._cluster = _on_ray(self._engine, placement)
                cleanup.callback(self._cluster.close)
                arguments["remote"] = self._cluster.remote
            opened = _requests.submit(self._engine, "open", document, **arguments)
            if self._cluster is not None:
                self._cluster.start()
        except BaseException:
            self.close()
            raise
        log.info("rank %d of %d, by %s", ranks.rank, ranks.world_size, ranks.origin)
        self.rank: int = ranks.rank
        self.world_size: int = ranks.world_size
        self.classes: list[str] = opened["classes"] or []
        """The names of the labels, in label order. Empty if the source has none."""
        self._length: int | None = opened["length"]
        self._uneven: bool = options["uneven"]
        self._epoch = 0
        self._pass: object | None = None  # stands for the iterator that is part way through

    @property
    def epoch(self) -> int:
        """The epoch of the pass under way, else of the next one."""
        return self._epoch

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each class name."""
        return {name: label for label, name in enumerate(self.classes)}

    def __iter__(self) -> Iterator[Batch]:
        self._engine.check()
        return _Pass(self)

    def __len__(self) -> int:
        """The number of batches in a whole epoch of this rank."""
        if self._length is None:
            raise TypeError("a step changes the number of samples: pass steps_per_epoch= for a len")
        return self._length

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch. A state that was just loaded in it keeps its position."""
        epoch = operator.index(epoch)
        if epoch < 0:
            raise ValueError(f"the epoch must be 0 or more, not {epoch}")
        if epoch != self._epoch or self._pass is not None:
            self._move("seek", epoch=epoch)

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last batch that was delivered, as plain data."""
        return dict(json.loads(self._engine.call("checkpoint")))

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Makes the next pass go on from a state. ``strict=False`` accepts one that differs."""
        if not isinstance(state, Mapping):
            raise PipelineError(f"a state is what state_dict() returns, not {type(state).__name__}")
        self._move("restore", state=json.dumps(dict(state)), strict=strict)

    def stats(self) -> Stats:
        """Returns the counters of the run so far."""
        result = self._engine.call("stats")
        stats = Stats(result["stats"])
        stats.text = result["text"]
        if self._cluster is not None:
            stats.update(self._cluster.counts())
        return stats

    def set_remote(self, remote: str | Iterable[str]) -> None:
        """Replaces the workers of a loader that was given ``remote``, even in mid-epoch."""
        if self._cluster is not None:
            raise PipelineError('with cluster="ray" the loader chooses its workers itself')
        self._engine.call("set_remote", addresses=addresses(remote))

    def explain(
        self, *, analyze: bool = False, format: Literal["text", "json", "graphviz"] = "text"
    ) -> str:
        """Returns the plan that this loader runs."""
        return _requests.explain(self._engine, analyze, format)

    def close(self) -> None:
        """Ends the engine. Batches that are still held stay valid."""
        self._close()
        self._payload = None

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getitem__(self, index: object) -> NoReturn:
        raise TypeError(
            "a loader has no index, and takes the place of a DataLoader rather than going inside "
            "one: iterate over it directly"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a loader cannot be pickled or sent to a DataLoader's workers: save its state_dict(), "
            "or send the pipeline and call loader() there"
        )

    def _output(self) -> Output:
        result = self._engine.call("output")
        schema = result["schema"]
        return Output(schema["fields"] or {}, schema.get("open", False), result["batch_size"])

    if not TYPE_CHECKING:  # A type checker would take every name to exist.

        def __getattr__(self, name: str) -> Any:
            if advice := DATALOADER_ATTRIBUTES.get(name):
                raise AttributeError(f"unlike a DataLoader, a loader has no {name}: {advice}")
            return object.__getattribute__(self, name)

    def _move(self, method: str, **arguments: Any) -> None:
        position = self._engine.call(method, **arguments)
        self._epoch, self._length = position["epoch"], position["length"]
        self._pass = None

    def _begin(self, token: object) -> None:
        if self._pass is not None:  # The last pass was left part way.
            self._move("seek", epoch=self._epoch + 1)
        self._pass = token

    def _next(self) -> Batch | None:
        reply = self._engine.request(NEXT)
        if reply.kind == END:
            self._epoch += 1
            self._pass = None
            return None
        self._epoch, batch = self._reader.read(reply.body)
        if (convert := self._convert) is None:
            return batch
        return {name: convert(value) for name, value in batch.items()}


class _Pass:
    """One epoch. Unlike a generator, it holds no batch and can go on after an exception."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._token: object | None = None
        self._done = False

    def __iter__(self) -> _Pass:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return True

    def __next__(self) -> Batch:
        if self._done:
            raise StopIteration
        if self._token is None:
            token = object()
            self._loader._begin(token)
            self._token = token
        elif self._loader._pass is not self._token:
            raise EngineError("this pass was ended by a newer one, set_epoch or load_state_dict")
        batch = self._loader._next()
        if batch is None:
            self._done = True
            raise StopIteration
        return batch


def _on_ray(engine: Engine, placement: Placement) -> RayWorkers:
    if importlib.util.find_spec("ray") is None:
        raise EngineError('cluster="ray" needs Ray: pip install ray')
    from ._ray import RayWorkers

    return RayWorkers(engine, placement)
