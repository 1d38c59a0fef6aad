"""Where a loader stands: its session for the ranks of the moment, its epoch and its pass."""

from __future__ import annotations

import contextlib
import copy
import operator
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _document, _padding, _ranks, _revisions, _seeds, _states
from ._connection import log
from ._document import Document
from ._engine import Engine
from ._ranks import Layout
from ._session import Recipe, Session
from ._states import State
from .errors import EngineError, PipelineError


class Output(NamedTuple):
    """What the plan says of every batch, before any is read."""

    fields: dict[str, dict[str, Any]]  # kind, dtype, role and shape, each only if it is known
    open: bool  # There may be more fields.
    batch_size: int  # 0 with no batch step


class Loaded(NamedTuple):
    state: State
    strict: bool
    applied: bool  # to the session. If not, the next pass does that as it starts.


class Cursor:
    """Owns a session, and replaces it when a launcher names other ranks."""

    def __init__(self, recipe: Recipe, rank: int | None, world_size: int | None) -> None:
        self.current_pass: object | None = None  # stands for the iterator that is part way through
        self.repeat = False  # That iterator's epoch comes again.
        self.arguments = rank, world_size
        self._seed_checked: tuple[object, ...] = ()  # for this rank and world size
        self._data_parallel: tuple[int, int] | None = None
        self._pid: int | None = os.getpid()  # None in a process that the loader was sent to
        self._loaded: Loaded | None = None  # while the position rests on a state
        self._asked = _ranks.known(rank, world_size)
        self._commits_agreed = False
        self.session, self.layout = self._open(recipe, provisional=True)
        self._agree_on_commits()

    @property
    def world_size(self) -> int:
        self.follow_ranks()
        return self.layout.world_size

    @property
    def epoch(self) -> int:
        return self.session.mark().epoch

    @property
    def uneven(self) -> bool:
        return bool(self.session.recipe.options["uneven"])

    def batches_per_epoch(self) -> int:
        self.follow_ranks()
        if (length := self.session.length) is None:
            raise TypeError("a step changes the number of samples: pass steps_per_epoch= for a len")
        return length

    def end_epoch(self) -> None:
        """Notes that the pass has had its last batch."""
        self._loaded = None
        self._end_pass()

    def position_to_send(self) -> tuple[int, Loaded | None]:
        """Returns what ``take_sent_position`` needs in a process that is being spawned."""
        return self.epoch, self._loaded

    def take_sent_position(self, position: tuple[int, Loaded | None]) -> None:
        epoch, self._loaded = position
        self._pid = None
        self._rewind(epoch)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch. A state that was just loaded in it keeps its position."""
        epoch = operator.index(epoch)
        if epoch < 0:
            raise ValueError(f"the epoch must be 0 or more, not {epoch}")
        if epoch == self.epoch and self._has_peeked():
            self._rewind(epoch)
        elif epoch != self.epoch or self.current_pass is not None:
            self.seek(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last batch that was delivered, as plain data."""
        if self.session.closed or self._pid != os.getpid():
            self.check()
        if not self.layout.settled:
            self.follow_ranks()
        loaded = self._loaded
        if loaded is not None and not loaded.applied and loaded.state["epoch"] == self.epoch:
            return copy.deepcopy(loaded.state)
        return self.session.state()

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Makes the next pass go on from a state. ``strict=False`` accepts one that differs."""
        if not isinstance(state, Mapping):
            raise PipelineError(f"a state is what state_dict() returns, not {type(state).__name__}")
        self.follow_ranks()
        loaded = Loaded(copy.deepcopy(dict(state)), strict, applied=not self.layout.provisional)
        try:
            self._restore(loaded)
        except PipelineError:
            if not self._may_fit_later(state):
                raise
            # This checks all that does not depend on the ranks.
            self.session.restore(_states.epoch_start(state, self.global_batch()), strict)
            loaded = loaded._replace(applied=False)
        self._loaded = loaded
        self._commits_agreed |= "revisions" in state
        self._end_pass()

    def output(self) -> Output:
        self.follow_ranks()
        result = self.session.engine.call("output")
        schema = result["schema"]
        return Output(schema["fields"] or {}, schema.get("open", False), result["batch_size"])

    def global_batch(self) -> int:
        return max(self.output().batch_size, 1) * self.session.layout.world_size

    def set_data_parallel(self, rank: int, world_size: int) -> None:
        """Outranks the process group, in which several processes may need the same batches."""
        self._data_parallel = rank, world_size
        self.follow_ranks()

    def pad_least(self) -> None:
        """Repeats fewer samples than there are ranks, unless the pipeline sets ``pad`` itself."""
        self.check()
        recipe = self.session.recipe
        if self.world_size == 1 or self.uneven or recipe.options.get("least_padding"):
            return
        if _padding.pads_batches(recipe.document) is None:
            options = {**recipe.options, "least_padding": True}
            self._reopen(recipe._replace(options=options), provisional=True)

    def resume_between_epochs(self, state: Mapping[str, Any], epoch: int) -> None:
        """Starts an epoch. If the state still fits, an endless stream need not run up to there."""
        with contextlib.suppress(PipelineError):  # Between epochs, users change data and sizes.
            self.load_state_dict(state)
        self._loaded = None
        self.seek(epoch)

    def resume_in_epoch(self, state: Mapping[str, Any], way_out: str) -> None:
        """Loads a state for a framework, whose users cannot pass ``strict=False``."""
        try:
            self.load_state_dict(state)
            if self._loaded is not None and not self._loaded.applied:  # The ranks are all there.
                self._restore(self._loaded)
        except PipelineError as error:
            cause = str(error).partition(". To keep its position")[0]
            raise PipelineError(f"{cause}. {way_out}") from None

    def forget_peek(self) -> None:
        """Goes back to where the pass that was left part way began."""
        if self.current_pass is not None:
            self._rewind(self.epoch)

    # Following the ranks. A launcher may name them long after the loader was opened.

    def _given(self) -> tuple[int | None, int | None]:
        rank, world_size = self.arguments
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
        old = self.session
        self.session, self.layout = self._open(recipe, provisional)
        self._pid = os.getpid()
        old.close()
        self._rewind(old.mark().epoch)

    def _enter_process(self) -> bool:
        """Returns whether this process may read: it opened the loader, or it is a new rank."""
        if self._pid != os.getpid() and not self.session.closed and _ranks.has_own_group():
            self._reopen(self.session.recipe, provisional=True)
        return self._pid == os.getpid()

    def check(self) -> None:
        """Raises unless this process may read."""
        if not self._enter_process() and self._pid is None:
            raise EngineError(
                "a loader that was sent to another process would repeat its samples there, unless "
                "that process is a rank: initialize its process group first, or send the pipeline "
                "and call loader() there"
            )
        self.session.engine.check()

    def follow_ranks(self) -> None:
        """Takes up ranks that have appeared. Those that have gone count until a pass starts."""
        if not self._enter_process() or self.session.engine.closed:
            return
        if (known := _ranks.known(*self._given())) == self._asked:
            return
        try:
            layout = _ranks.find(self.session.engine, *self._given(), provisional=True)
        except EngineError:
            if self.session.engine.closed:
                return
            raise
        if layout[:2] != self.layout[:2] and (layout.settled or not self.layout.settled):
            self._reopen(self.session.recipe, provisional=True)
        self._asked = known
        self._agree_on_commits()

    def _agree_on_commits(self) -> None:
        """Goes to the commits of the Hub that the other ranks read, unless a state named them."""
        own = self.session.recipe.options.get("revisions")
        if not own or self._commits_agreed or self._loaded or self.layout.world_size == 1:
            return
        if (agreed := _revisions.agreed(own)) is None:
            return
        if agreed != own:
            self._reopen(self.session.recipe.at(agreed), provisional=True)
        self._commits_agreed = True

    def _settle_ranks(self) -> None:
        """Takes the layout by which a pass will run."""
        self.check()
        old = self.session
        layout = _ranks.find(self.session.engine, *self._given())
        if layout[:2] != old.layout[:2]:
            self._reopen(old.recipe, provisional=False)
        elif layout.origin != self.layout.origin:
            # A rank that knew its place all along stays in step with one that did not.
            self.forget_peek()
        if not layout.opens_like(self.session.layout):  # Only the machine's share has changed.
            kept = self.current_pass, self.repeat, self._loaded
            state = old.state()
            self._reopen(old.recipe, provisional=False)
            self.session.restore(state, strict=False)
            self.current_pass, self.repeat, self._loaded = kept
        self.layout = layout
        self._asked = _ranks.known(*self._given())

    # The position.

    def _may_fit_later(self, state: Mapping[str, Any]) -> bool:
        """Returns whether ranks that are yet to come could load a state that this one cannot."""
        saved = state.get("global_batch")
        if self.layout.settled or not isinstance(saved, int) or "epoch" not in state:
            return False
        ranks, rest = divmod(saved, max(self.output().batch_size, 1))
        return ranks > 1 and rest == 0

    def _restore(self, loaded: Loaded) -> None:
        state, strict, _ = loaded
        try:
            self.session.restore(state, strict)
        except PipelineError:
            # One that was taken before the ranks were known has the batch size of a lone process.
            size = self.global_batch() if _states.starts_an_epoch(state) else 0
            if self.world_size == 1 or state.get("global_batch") != size // self.world_size:
                raise
            self.session.restore(_states.epoch_start(state, size), strict)

    def _has_peeked(self) -> bool:
        """Returns whether the pass under way has taken one batch from a loaded state."""
        if self.current_pass is None or self._loaded is None:
            return False
        state = self._loaded.state
        return self.session.mark()[:2] == (state["epoch"], state["batch"] + 1)

    def _rewind(self, epoch: int) -> None:
        """Goes to the loaded state if that is in the epoch, and else to the epoch's start."""
        if self._loaded is not None:
            self._loaded = self._loaded._replace(applied=False)
        self.session.seek(epoch)
        self._end_pass()

    def seek(self, epoch: int) -> None:
        """Goes to the start of an epoch."""
        if self._loaded is not None and self._loaded.applied:
            self._loaded = None
        self._enter_process()
        self.session.seek(epoch)
        self._end_pass()

    def _end_pass(self) -> None:
        self.current_pass = None
        self.repeat = False

    def begin(self, token: object) -> None:
        """Starts a pass, for which the token then stands."""
        self._settle_ranks()
        self._agree_on_commits()
        if self._seed_checked != self.layout[:2]:
            _seeds.check(self.session.recipe.document, self.layout)
            self._seed_checked = self.layout[:2]
        if self.current_pass is not None:  # The last pass was left part way.
            self.set_epoch(self.epoch if self.repeat else self.epoch + 1)
        if self._loaded is not None and not self._loaded.applied:
            epoch = self.epoch
            self._restore(self._loaded)
            self._loaded = self._loaded._replace(applied=True)
            self.set_epoch(epoch)
        self.session.start()
        self.current_pass = token


def _lanes(document: Document) -> int | None:
    try:
        lanes = _document.read(document.text, "")[2].get("lanes")
    except PipelineError:
        return None
    return lanes if isinstance(lanes, int) and lanes > 1 else None
