"""A pipeline that is open for one layout of ranks, and how far it has been read."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import importlib.util
import json
import math
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from . import _nested_batch, _requests, _states
from ._batches import Reader
from ._connection import END, NEXT
from ._document import Document
from ._engine import Engine
from ._placement import Placement
from ._ranks import Layout
from ._states import State
from .errors import EngineError

if TYPE_CHECKING:
    from ._ray import RayWorkers

Batch: TypeAlias = dict[str, Any]

# A copy of the lanes' state is kept for the case that the engine dies. Renewing it takes no more
# than a hundredth of the time, and leaves fewer batches to make again than an engine accepts.
_COPY_SECONDS = 1.0
_COPY_SHARE = 0.01
_COPY_BATCHES = 1 << 15


class Recipe(NamedTuple):
    """All that it takes to open a pipeline, but for the layout."""

    document: Document
    options: Mapping[str, Any]
    placement: Placement

    def at(self, revisions: Mapping[str, str] | None) -> Recipe:
        """Returns the recipe that reads these commits of the Hub's branches."""
        options = {**self.options, "revisions": revisions} if revisions else self.options
        return self._replace(options=options)

    def without_payload(self) -> Recipe:
        return self._replace(document=dataclasses.replace(self.document, hostings=()))

    def to_send(self) -> Recipe:
        """Returns the recipe for a spawned process. A command names this one's payload."""
        kept = tuple(hosting for hosting in self.document.hostings if not hosting.has_command)
        return self._replace(document=dataclasses.replace(self.document, hostings=kept))


class Mark(NamedTuple):
    """A position, of which ``Session.state`` can make a state later."""

    epoch: int
    batch: int
    requests: int  # for batches, until then
    copy: State | None  # of this position or an earlier one; None if nothing has been read


class _Fetched(NamedTuple):
    before: Mark
    result: Batch | EngineError | None
    samples: int


class Session:
    """Owns an engine's session. Its position is that of the batches which ``next`` has returned."""

    def __init__(self, recipe: Recipe, engine: Engine, layout: Layout) -> None:
        self.recipe = recipe
        self.engine = engine
        self.cluster: RayWorkers | None = None
        self.layout = layout
        self._reader = Reader(engine.memory, engine.connection)
        cleanup = contextlib.ExitStack()  # It runs from the last to the first.
        cleanup.callback(self._reader.orphan)
        cleanup.callback(engine.close)
        self._close = weakref.finalize(self, cleanup.close)
        try:
            opened = self._open(cleanup)
        except BaseException:
            self.close()
            raise
        self.recipe = recipe.at(opened.get("revisions"))
        self.classes: list[str] = opened["classes"] or []
        self.length: int | None = opened["length"]
        self.samples = 0  # the real ones in the latest batch
        self._ahead: collections.deque[_Fetched] = collections.deque()
        self._unused: collections.Counter[str] = collections.Counter()  # of those, after a move
        self._waiting = False
        # The engine's position, which is past what `_ahead` holds.
        self._epoch = 0
        self._batch = 0
        self._requests = 0
        self._copy: State | None = None
        self._copy_due_time = -math.inf
        self._copy_due_requests = math.inf

    @property
    def closed(self) -> bool:
        """Whether ``close`` was called. An engine that died does not count."""
        return not self._close.alive

    def close(self) -> None:
        self._close()
        self.recipe = self.recipe.without_payload()

    def mark(self) -> Mark:
        """Returns the position after the last batch that ``next`` returned."""
        return self._ahead[0].before if self._ahead else self._engine_mark()

    def start(self) -> State:
        """Settles the plan, and returns a state at or before the position."""
        return self._copy or self._renew_copy()

    def next(self) -> Batch | None:
        """Returns the next batch, or None once at the end of each epoch."""
        if not self._ahead:
            batch, self.samples = self._fetch()
            return batch
        _, result, self.samples = self._ahead.popleft()
        if isinstance(result, EngineError):
            raise result
        return result

    def look_ahead(self, count: int) -> None:
        """Fetches until ``count`` batches wait for ``next``, or the epoch's end does."""
        while len(self._ahead) < count and (self.length is None or self._batch < self.length):
            if self._ahead and not isinstance(self._ahead[-1].result, dict):
                return
            before = self._engine_mark()
            try:
                self._ahead.append(_Fetched(before, *self._fetch()))
            except EngineError as error:
                self._ahead.append(_Fetched(before, error, 0))

    def upcoming(self) -> list[tuple[Batch, int]]:
        """Returns the batches that were looked ahead to, and the real samples of each."""
        return [(f.result, f.samples) for f in self._ahead if isinstance(f.result, dict)]

    def at_end(self) -> bool:
        """Returns whether the epoch is known to have no more batches."""
        if self.length is not None:
            return self.mark().batch >= self.length
        return bool(self._ahead) and self._ahead[0].result is None

    def seek(self, epoch: int) -> None:
        """Moves to the start of an epoch."""
        self._moved(self.engine.call("seek", epoch=epoch))
        if self._copy is not None:
            self._renew_copy()

    def skip_to(self, batch: int) -> None:
        """Moves to a batch of the present epoch, or to its end if it is shorter."""
        if batch < self.mark().batch:
            self.seek(self.mark().epoch)
        if self.length is not None and batch > self.mark().batch:
            self.restore({**self.state(), "batch": min(batch, self.length)}, strict=True)
        while self.length is None and self.mark().batch < batch:
            self.look_ahead(1)
            if self.at_end():
                return
            self.next()

    def restore(self, state: Mapping[str, Any], strict: bool) -> None:
        """Moves to a state's position."""
        result = self.engine.call("restore", state=json.dumps(dict(state)), strict=strict)
        self._moved(result)
        self.classes = result.get("classes") or self.classes  # They may be another commit's.
        self.recipe = self.recipe.at(self._renew_copy().get("revisions"))

    def state(self, mark: Mark | None = None) -> State:
        """Returns the state at a recent mark, or the present one, even if the engine has died."""
        mark = mark or self.mark()
        if self._waiting and mark.copy is not None:
            # The caller is a signal handler or another thread, and the connection is in use.
            state = _states.carried(mark.copy, mark.epoch, mark.batch)
            return state if self.layout.world_size == 1 else self._without_replay(state)
        try:
            state = self._checkpoint(ahead=self._requests - mark.requests)
            if mark.copy is None or (state["epoch"], state["batch"]) == mark[:2]:
                return state
        except EngineError:
            if mark.copy is None and (self.closed or not self.engine.closed):
                raise
        if mark.copy is None:
            return self._state_of_new_engine(None, mark.epoch)
        return self._without_replay(_states.carried(mark.copy, mark.epoch, mark.batch))

    def merge(self, states: Sequence[Mapping[str, Any]]) -> State:
        """Returns one state for the ranks that these are of. Any engine can make it."""
        texts = [json.dumps(dict(state)) for state in states]
        if not self._waiting:
            try:
                return dict(json.loads(self.engine.call("merge", states=texts)))
            except EngineError:
                if not self.engine.closed:
                    raise
        with contextlib.closing(Engine()) as engine:
            return dict(json.loads(engine.call("merge", states=texts)))

    def stats(self) -> Any:
        """Returns the engine's counters, without what was only looked ahead to."""
        result = self.engine.call("stats", ahead=len(self._ahead))
        for name, count in self._unused.items():
            result["stats"][name] -= count
        return result

    def _open(self, cleanup: contextlib.ExitStack) -> Any:
        document, options, placement = self.recipe
        arguments = {"options": {**options, **self.layout.options()}, **placement.fixed_workers()}
        if placement.server is None:  # A server may be of a release that does not know the option.
            arguments["options"]["packed_keys"] = True
        if placement.cluster is not None:
            self.cluster = _on_ray(self.engine, placement)
            cleanup.callback(self.cluster.close)
            arguments["remote"] = self.cluster.remote
        opened = _requests.submit(self.engine, "open", document, **arguments)
        if self.cluster is not None:
            self.cluster.start()
        return opened

    def _engine_mark(self) -> Mark:
        return Mark(self._epoch, self._batch, self._requests, self._copy)

    def _fetch(self) -> tuple[Batch | None, int]:
        # The copy comes first, so that an interrupt during it loses no batch.
        if time.monotonic() > self._copy_due_time or self._requests > self._copy_due_requests:
            self._renew_copy()
        if self._reader.declared is None:
            fields = self.engine.call("output")["schema"]["fields"]
            self._reader.declared = _nested_batch.declared(fields or {})
        self._waiting = True
        try:
            reply = self.engine.request(NEXT)
            if reply.kind == END:
                self._epoch, self._batch = self._epoch + 1, 0
                return None, 0
            epoch, index, samples, batch = self._reader.read(reply.body)
            self._epoch, self._batch = epoch, index + 1
            return batch, samples
        finally:
            self._requests += 1
            self._waiting = False

    def _moved(self, position: Mapping[str, Any]) -> None:
        for _, samples in self.upcoming():
            self._unused.update(batches=1, samples=samples)
        self._ahead.clear()
        self._epoch = position["epoch"]
        self._batch = position["batch"]
        self.length = position["length"]

    def _checkpoint(self, ahead: int = 0) -> State:
        return dict(json.loads(self.engine.call("checkpoint", ahead=ahead)))

    def _renew_copy(self) -> State:
        began = time.monotonic()
        self._waiting = True
        try:
            self._copy = self._checkpoint()
        finally:
            self._waiting = False
        now = time.monotonic()
        self._copy_due_time = math.inf
        if "lanes" in self._copy:  # Without them, a state differs from the next only in its place.
            self._copy_due_time = now + max(_COPY_SECONDS, (now - began) / _COPY_SHARE)
            self._copy_due_requests = self._requests + _COPY_BATCHES
        return self._copy

    def _without_replay(self, state: State) -> State:
        """Tries to fill in what the lanes hold, without which a state cannot be merged."""
        if "replay" in state and not self.closed:
            with contextlib.suppress(EngineError):
                return self._state_of_new_engine(state, state["epoch"])
        return state

    def _state_of_new_engine(self, state: State | None, epoch: int) -> State:
        server = self.recipe.placement.server
        recipe = self.recipe._replace(placement=Placement(server))
        with contextlib.closing(Session(recipe, Engine(server), self.layout)) as session:
            if state is None:
                session.seek(epoch)
            else:
                session.restore(state, strict=True)
            return session.start()


def _on_ray(engine: Engine, placement: Placement) -> RayWorkers:
    if importlib.util.find_spec("ray") is None:
        raise EngineError('cluster="ray" needs Ray: pip install ray')
    from ._ray import RayWorkers

    return RayWorkers(engine, placement)
