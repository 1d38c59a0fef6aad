"""The loader: an engine's batches, one epoch for each pass, for the rank that this process has."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import multiprocessing.context
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn

from . import _document, _formats, _frameworks, _gradient_state, _ranks, _requests, _seeds, _states
from ._advice import DATALOADER_ATTRIBUTES
from ._connection import log
from ._document import Document
from ._engine import Engine
from ._padding import keys_class, with_class
from ._placement import Placement, addresses
from ._ranks import Layout
from ._session import Batch as Batch
from ._session import Recipe, Session
from ._states import State
from .errors import EngineError, PipelineError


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


class _Loaded(NamedTuple):
    state: State
    strict: bool
    applied: bool  # to the session. If not, the next pass does that as it starts.


class Loader:
    """Yields a pipeline's batches as dicts. ``Pipeline.loader`` makes one.

    Each pass is the next epoch. A batch stays valid, and may be written to, for as long as any
    view of it lives, even after ``close``.
    """

    batch_sampler = None  # Frameworks read it wherever they find a sampler.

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
        self._format = format, pin_memory
        self._keys = keys_class(document)
        self._seed_checked: tuple[object, ...] = ()  # for this rank and world size
        self._arguments = rank, world_size
        self._data_parallel: tuple[int, int] | None = None
        self._pid: int | None = os.getpid()  # None in a process that the loader was sent to
        self._pass: object | None = None  # stands for the iterator that is part way through
        self._repeat = False  # That iterator's epoch comes again.
        self._loaded: _Loaded | None = None  # while the position rests on a state
        if placement.remote is not None:  # It may be an iterator, and is needed for each opening.
            placement = dataclasses.replace(placement, remote=addresses(placement.remote))
        self._asked = _ranks.known(rank, world_size)
        self._session, self._layout = self._open(Recipe(document, options, placement), True)
        self.classes: list[str] = self._session.classes
        """The names of the labels, in label order. Empty if the source has none."""
        _frameworks.attach()

    @property
    def rank(self) -> int:
        """This process's place among those that divide the data."""
        self._follow_ranks()
        return self._layout.rank

    @property
    def world_size(self) -> int:
        """The number of processes that divide the data."""
        self._follow_ranks()
        return self._layout.world_size

    @property
    def epoch(self) -> int:
        """The epoch of the pass under way, else of the next one."""
        return self._session.mark().epoch

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each class name."""
        return {name: label for label, name in enumerate(self.classes)}

    @property
    def sampler(self) -> _Sampler:
        """Has ``set_epoch``, for code that expects a ``DistributedSampler`` here."""
        return _Sampler(self)

    def __iter__(self) -> Iterator[Batch]:
        self._check()
        return Pass(self)

    def __len__(self) -> int:
        """The number of batches in a whole epoch of this rank."""
        if (length := self._length) is None:
            raise TypeError("a step changes the number of samples: pass steps_per_epoch= for a len")
        return length

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch. A state that was just loaded in it keeps its position."""
        epoch = operator.index(epoch)
        if epoch < 0:
            raise ValueError(f"the epoch must be 0 or more, not {epoch}")
        if epoch == self.epoch and self._has_peeked():
            self._rewind(epoch)
        elif epoch != self.epoch or self._pass is not None:
            self._seek(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last batch that was delivered, as plain data."""
        if self._session.closed or self._pid != os.getpid():
            self._check()
        if not self._layout.settled:
            self._follow_ranks()
        loaded = self._loaded
        if loaded is not None and not loaded.applied and loaded.state["epoch"] == self.epoch:
            return copy.deepcopy(loaded.state)
        return self._session.state()

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Makes the next pass go on from a state. ``strict=False`` accepts one that differs."""
        if not isinstance(state, Mapping):
            raise PipelineError(f"a state is what state_dict() returns, not {type(state).__name__}")
        self._follow_ranks()
        loaded = _Loaded(copy.deepcopy(dict(state)), strict, applied=not self._layout.provisional)
        try:
            self._restore(loaded)
        except PipelineError:
            if not self._may_fit_later(state):
                raise
            # This checks all that does not depend on the ranks.
            self._session.restore(_states.epoch_start(state, self._global_batch()), strict)
            loaded = loaded._replace(applied=False)
        self._loaded = loaded
        self._end_pass()

    def stats(self) -> Stats:
        """Returns the counters of the run so far."""
        result = self._session.stats()
        stats = Stats(result["stats"])
        stats.text = result["text"]
        if self._session.cluster is not None:
            stats.update(self._session.cluster.counts())
        return stats

    def set_remote(self, remote: str | Iterable[str]) -> None:
        """Replaces the workers of a loader that was given ``remote``, even in mid-epoch."""
        session = self._session
        if session.cluster is not None:
            raise PipelineError('with cluster="ray" the loader chooses its workers itself')
        listed = addresses(remote)
        session.engine.call("set_remote", addresses=listed)
        placement = dataclasses.replace(session.recipe.placement, remote=listed)
        session.recipe = session.recipe._replace(placement=placement)

    def explain(
        self, *, analyze: bool = False, format: Literal["text", "json", "graphviz"] = "text"
    ) -> str:
        """Returns the plan that this loader runs."""
        self._follow_ranks()
        return _requests.explain(self._engine, analyze, format)

    def close(self) -> None:
        """Ends the engine. Batches that are still held stay valid."""
        self._session.close()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getitem__(self, index: object) -> NoReturn:
        raise TypeError(
            "a loader has no index, and takes the place of a DataLoader rather than going inside "
            "one: iterate over it directly"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        if multiprocessing.context.get_spawning_popen() is None:
            raise TypeError(
                "a loader cannot be pickled or sent to a DataLoader's workers: save its "
                "state_dict(), or send the pipeline and call loader() there"
            )
        recipe = self._session.recipe
        if recipe.options.get("interactive") and recipe.document.hosting is not None:
            raise TypeError(
                "a loader with workers=0 cannot be sent to another process: send the pipeline, "
                "and call loader() there"
            )
        # The document names the payload by this process's descriptor.
        document, options, placement = recipe.without_payload()
        format, pin_memory = self._format
        arguments = document, options, format, *self._arguments, pin_memory, placement
        return Loader, arguments, (self.epoch, self._loaded)

    def __setstate__(self, position: tuple[int, _Loaded | None]) -> None:
        epoch, self._loaded = position
        self._pid = None
        self._rewind(epoch)

    if not TYPE_CHECKING:  # A type checker would take every name to exist.

        def __getattr__(self, name: str) -> Any:
            if advice := DATALOADER_ATTRIBUTES.get(name):
                raise AttributeError(f"unlike a DataLoader, a loader has no {name}: {advice}")
            return object.__getattribute__(self, name)

    # For the adapters of frameworks.

    @property
    def _engine(self) -> Engine:
        return self._session.engine

    @property
    def _length(self) -> int | None:
        self._follow_ranks()
        return self._session.length

    @property
    def _uneven(self) -> bool:
        return bool(self._session.recipe.options["uneven"])

    def _output(self) -> Output:
        self._follow_ranks()
        result = self._engine.call("output")
        schema = result["schema"]
        return Output(schema["fields"] or {}, schema.get("open", False), result["batch_size"])

    def _global_batch(self) -> int:
        return max(self._output().batch_size, 1) * self._session.layout.world_size

    def _set_data_parallel(self, rank: int, world_size: int) -> None:
        """Outranks the process group, in which several processes may need the same batches."""
        self._data_parallel = rank, world_size
        self._follow_ranks()

    def _pad_least(self) -> None:
        """Repeats fewer samples than there are ranks, unless the pipeline sets ``pad`` itself."""
        self._check()
        recipe = self._session.recipe
        if self.world_size == 1 or self._uneven or recipe.options.get("least_padding"):
            return
        steps = _document.read(recipe.document.text, "")[1]
        if not any(step.op == "batch" and "pad" in step.params for step in steps):
            options = {**recipe.options, "least_padding": True}
            self._reopen(recipe._replace(options=options), provisional=True)

    def _resume_between_epochs(self, state: Mapping[str, Any], epoch: int) -> None:
        """Starts an epoch. If the state still fits, an endless stream need not run up to there."""
        with contextlib.suppress(PipelineError):  # Between epochs, users change data and sizes.
            self.load_state_dict(state)
        self._loaded = None
        self._seek(epoch)

    def _resume_in_epoch(self, state: Mapping[str, Any], way_out: str) -> None:
        """Loads a state for a framework, whose users cannot pass ``strict=False``."""
        try:
            self.load_state_dict(state)
            if self._loaded is not None and not self._loaded.applied:  # The ranks are all there.
                self._restore(self._loaded)
        except PipelineError as error:
            cause = str(error).partition(". To keep its position")[0]
            raise PipelineError(f"{cause}. {way_out}") from None

    def _forget_peek(self) -> None:
        """Goes back to where the pass that was left part way began."""
        if self._pass is not None:
            self._rewind(self.epoch)

    # Following the ranks. A launcher may name them long after the loader was opened.

    def _given(self) -> tuple[int | None, int | None]:
        rank, world_size = self._arguments
        if self._data_parallel is None or world_size == 1:
            return rank, world_size
        return (
            self._data_parallel[0] if rank is None else rank,
            self._data_parallel[1] if world_size is None else world_size,
        )

    def _open(self, recipe: Recipe, provisional: bool) -> tuple[Session, Layout]:
        server = recipe.placement.server
        # A rank that runs its own steps would hold up the others while it waits for them.
        may_share = not recipe.options.get("interactive")
        engine, layout = _ranks.connect(server, *self._given(), provisional, may_share)
        try:
            session = Session(recipe, engine, layout)
        except PipelineError as error:
            lanes = _lanes(recipe.document) if provisional and not layout.settled else None
            if lanes is None:
                raise
            # Lanes that one rank's batch cannot hold may suit the ranks that are yet to come.
            try:
                session = Session(recipe, Engine(server), layout._replace(rank=0, world_size=lanes))
            except PipelineError:
                raise error from None
        log.info("rank %d of %d, by %s", layout.rank, layout.world_size, layout.origin)
        return session, layout

    def _reopen(self, recipe: Recipe, provisional: bool) -> None:
        """Replaces the session with one that stands at the start of the same epoch."""
        old = self._session
        self._session, self._layout = self._open(recipe, provisional)
        self._pid = os.getpid()
        self.classes = self._session.classes
        old.close()
        self._rewind(old.mark().epoch)

    def _enter_process(self) -> bool:
        """Returns whether this process may read: it opened the loader, or it is a new rank."""
        if self._pid != os.getpid() and not self._session.closed and _ranks.has_own_group():
            self._reopen(self._session.recipe, provisional=True)
        return self._pid == os.getpid()

    def _check(self) -> None:
        if not self._enter_process() and self._pid is None:
            raise EngineError(
                "a loader that was sent to another process would repeat its samples there, unless "
                "that process is a rank: initialize its process group first, or send the pipeline "
                "and call loader() there"
            )
        self._engine.check()

    def _follow_ranks(self) -> None:
        """Takes up ranks that have appeared. Those that have gone count until a pass starts."""
        if not self._enter_process() or self._engine.closed:
            return
        if (known := _ranks.known(*self._given())) == self._asked:
            return
        try:
            layout = _ranks.find(self._engine, *self._given(), provisional=True)
        except EngineError:
            if self._engine.closed:
                return
            raise
        if layout[:2] != self._layout[:2] and (layout.settled or not self._layout.settled):
            self._reopen(self._session.recipe, provisional=True)
        self._asked = known

    def _settle_ranks(self) -> None:
        """Takes the layout by which a pass will run."""
        self._check()
        old = self._session
        layout = _ranks.find(self._engine, *self._given())
        if layout[:2] != old.layout[:2]:
            self._reopen(old.recipe, provisional=False)
        elif layout.origin != self._layout.origin:
            # A rank that knew its place all along stays in step with one that did not.
            self._forget_peek()
        if not layout.opens_like(self._session.layout):  # Only the machine's share has changed.
            kept = self._pass, self._repeat, self._loaded
            state = old.state()
            self._reopen(old.recipe, provisional=False)
            self._session.restore(state, strict=False)
            self._pass, self._repeat, self._loaded = kept
        self._layout = layout
        self._asked = _ranks.known(*self._given())

    # The position.

    def _may_fit_later(self, state: Mapping[str, Any]) -> bool:
        """Returns whether ranks that are yet to come could load a state that this one cannot."""
        saved = state.get("global_batch")
        if self._layout.settled or not isinstance(saved, int) or "epoch" not in state:
            return False
        ranks, rest = divmod(saved, max(self._output().batch_size, 1))
        return ranks > 1 and rest == 0

    def _restore(self, loaded: _Loaded) -> None:
        state, strict, _ = loaded
        try:
            self._session.restore(state, strict)
        except PipelineError:
            # One that was taken before the ranks were known has the batch size of a lone process.
            size = self._global_batch() if _states.starts_an_epoch(state) else 0
            if self.world_size == 1 or state.get("global_batch") != size // self.world_size:
                raise
            self._session.restore(_states.epoch_start(state, size), strict)

    def _has_peeked(self) -> bool:
        """Returns whether the pass under way has taken one batch from a loaded state."""
        if self._pass is None or self._loaded is None:
            return False
        state = self._loaded.state
        return self._session.mark()[:2] == (state["epoch"], state["batch"] + 1)

    def _rewind(self, epoch: int) -> None:
        """Goes to the loaded state if that is in the epoch, and else to the epoch's start."""
        if self._loaded is not None:
            self._loaded = self._loaded._replace(applied=False)
        self._session.seek(epoch)
        self._end_pass()

    def _seek(self, epoch: int) -> None:
        if self._loaded is not None and self._loaded.applied:
            self._loaded = None
        self._enter_process()
        self._session.seek(epoch)
        self._end_pass()

    def _end_pass(self) -> None:
        self._pass = None
        self._repeat = False

    def _begin(self, token: object) -> None:
        self._settle_ranks()
        if self._seed_checked != self._layout[:2]:
            _seeds.check(self._session.recipe.document, self._layout)
            self._seed_checked = self._layout[:2]
        if self._pass is not None:  # The last pass was left part way.
            self.set_epoch(self.epoch if self._repeat else self.epoch + 1)
        if self._loaded is not None and not self._loaded.applied:
            epoch = self.epoch
            self._restore(self._loaded)
            self._loaded = self._loaded._replace(applied=True)
            self.set_epoch(epoch)
        self._session.start()
        self._pass = token

    def _next(self) -> Batch | None:
        batch = self._session.next()
        if batch is None:
            self._loaded = None
            self._end_pass()
            return None
        if (convert := self._convert) is not None:
            batch = {name: convert(value) for name, value in batch.items()}
        if self._keys is not None and isinstance(batch.get("key"), list):
            batch["key"] = with_class(batch["key"], self._keys)
        return batch


class Pass:
    """One epoch. Unlike a generator, it holds no batch and can go on after an exception."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._token: object | None = None
        self._done = False
        self._progress: _gradient_state.Progress | None = None

    def __iter__(self) -> Pass:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return True

    def __next__(self) -> Batch:
        if self._done:
            raise StopIteration
        loader = self._loader
        if self._token is None:
            self.begin()
        elif loader._pass is not self._token:
            raise EngineError(
                "this pass was ended by a newer one, set_epoch, load_state_dict or a change of rank"
            )
        if self._progress is not None:
            loader._session.look_ahead(2)
        batch = loader._next()
        if batch is None:
            self._done = True
            self._leave_accelerate()
            raise StopIteration
        if self._progress is not None:
            self._progress.update(loader._session, batch)
        return batch

    def __del__(self) -> None:
        self._leave_accelerate()

    def begin(self) -> None:
        """Starts the pass, which the first ``next`` does otherwise."""
        token = object()
        self._loader._begin(token)
        self._token = token
        self._progress = _gradient_state.join(self._loader._session)

    def _leave_accelerate(self) -> None:
        if self._progress is not None:
            self._progress.leave()
            self._progress = None


class _Sampler:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch. If a pass is already in it, that one can go on."""
        loader = self._loader
        if loader._pass is not None and epoch == loader.epoch:
            loader._repeat = True
        else:
            loader.set_epoch(epoch)


class Adapted:
    """A loader as a framework needs it. Whatever a subclass does not define is the loader's."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> Adapted:
        return self

    def __exit__(self, *_: object) -> None:
        self._loader.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._loader.__reduce__()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


def _lanes(document: Document) -> int | None:
    try:
        lanes = _document.read(document.text, "")[2].get("lanes")
    except PipelineError:
        return None
    return lanes if isinstance(lanes, int) and lanes > 1 else None
