"""A loader in Lightning's Trainer."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from . import _lightning_resume, _padding, _ranks, _states
from ._gather import gather_state
from ._loader import Adapted, Loader
from ._session import Mark
from ._states import State
from .errors import PipelineError

# Lightning may hold one batch that it looked ahead to, and one whose step has not ended.
_MOST_AHEAD = 2


def install(package: str) -> None:
    """Wraps the two methods of ``lightning.pytorch`` or ``pytorch_lightning`` that matter."""
    connectors = sys.modules.get(f"{package}.trainer.connectors.data_connector")
    connector = getattr(connectors, "_DataConnector", None)
    fit_loop = getattr(sys.modules.get(f"{package}.loops.fit_loop"), "_FitLoop", None)
    if connector is None or not hasattr(fit_loop, "_load_combined_loader_states"):
        return  # Before version 2.2, it keeps no loader's state.
    assert fit_loop is not None
    prepare, run = connector._prepare_dataloader, fit_loop.run

    @functools.wraps(prepare)
    def prepare_dataloader(self: Any, dataloader: Any, shuffle: bool, mode: Any) -> Any:
        if isinstance(dataloader, _Training | _Predicting):  # A CombinedLoader keeps what it got.
            dataloader = dataloader._loader
        if isinstance(dataloader, Loader):
            return _adapt(dataloader, self.trainer, mode)
        return prepare(self, dataloader, shuffle, mode)

    @functools.wraps(run)
    def run_fit(self: Any) -> Any:
        # `estimated_stepping_batches` takes up the loaders before the checkpoint is read, and
        # Lightning would then never give them their states.
        loaders = getattr(self._combined_loader, "flattened", [])
        if self._combined_loader_states_to_load and any(isinstance(x, _Training) for x in loaders):
            self._combined_loader = None
        return run(self)

    connector._prepare_dataloader = prepare_dataloader
    fit_loop.run = run_fit


def _adapt(loader: Loader, trainer: Any, mode: Any) -> Any:
    if replicas := trainer.distributed_sampler_kwargs:
        loader._cursor.set_data_parallel(replicas["rank"], replicas["num_replicas"])
    if mode == "train":
        return _Training(loader, trainer)
    if loader.world_size == 1:
        return loader
    if mode == "predict":
        return _Predicting(loader)
    loader._cursor.pad_least()  # A logged metric counts every row.
    return loader


class _Training(Adapted):
    """Keeps the loader's position at that of the steps which Lightning has finished."""

    def __init__(self, loader: Loader, trainer: Any) -> None:
        if loader.world_size > 1 and loader._cursor.uneven:
            raise PipelineError(
                "with even=False, Lightning's ranks would wait for each other for ever: to train, "
                "pass steps_per_epoch= in its place"
            )
        super().__init__(loader)
        self.sampler = types.SimpleNamespace(set_epoch=self._set_epoch)
        self._trainer = trainer
        self._loop = trainer.fit_loop
        self._saved_states = _lightning_resume.repair(self._loop)
        self._epoch = 0  # Lightning's
        self._over = False  # A checkpoint was taken after this epoch's last batch.
        self._resumed = False  # The next pass goes on from a checkpoint.
        self._exhausted = False
        self._delivered = 0  # in this epoch
        self._marks: dict[int, Mark] = {}  # by that count
        self._start_epoch(self._loop.epoch_progress.current.processed)

    def __iter__(self) -> Iterator[Any]:
        if self._over:
            return
        self._resume_between_epochs()
        # After a whole pass, a CombinedLoader cycles a loader that is shorter than another.
        if not self._resumed and not self._exhausted:
            self._start_epoch(self._epoch)
        self._resumed = self._exhausted = False
        batches = self._loader._begin_pass()
        self._note_position()
        for batch in batches:
            self._delivered += 1
            self._note_position()
            yield batch
        self._exhausted = True

    def state_dict(self) -> State:
        """Returns one state for all ranks, since a checkpoint holds only that of rank 0."""
        state = self._loader._session.state(self._finished())
        if "lanes" not in state or self._loader.world_size == 1:
            return state
        group = _ranks.process_group()
        if group is None or self._trainer.interrupted:  # The other ranks may not be here.
            return _states.position_only(state)
        states = [state] * group.get_world_size()
        group.all_gather_object(states, state)
        try:
            return gather_state(self._loader, states)
        except PipelineError:  # A signal met them at different steps.
            return _states.position_only(state)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        progress = self._loop.epoch_loop.batch_progress
        self._saved_states = []
        self._over = progress.is_last_batch
        if self._over:  # Only the epoch's validation or its last hooks are left.
            self._loader._cursor.resume_between_epochs(state, self._epoch + 1)
            return
        self._loader._cursor.resume_in_epoch(state, "Resume from a checkpoint at an epoch's end")
        self._resumed = True
        self._delivered = progress.current.processed

    def _set_epoch(self, epoch: int) -> None:
        # Lightning has already fetched a batch of this epoch if the length is not known.
        if epoch != self._epoch:
            self._start_epoch(epoch)

    def _start_epoch(self, epoch: int) -> None:
        self._epoch = epoch
        self._over = self._resumed = self._exhausted = False
        self._delivered = 0
        self._marks.clear()
        self._loader.set_epoch(0 if self._trainer.overfit_batches else epoch)

    def _resume_between_epochs(self) -> None:
        """Loads the state that Lightning leaves unread when a checkpoint's epoch is over."""
        states, self._saved_states = self._saved_states, []
        stateful = [x for x in self._loop._combined_loader.flattened if hasattr(x, "state_dict")]
        if len(states) == len(stateful):
            self._loader._cursor.resume_between_epochs(states[stateful.index(self)], self._epoch)

    def _note_position(self) -> None:
        self._marks[self._delivered] = self._loader._session.mark()
        self._marks.pop(self._delivered - _MOST_AHEAD - 1, None)

    def _finished(self) -> Mark | None:
        """Returns the position after the last finished step, or None for the loader's own."""
        steps = min(self._finished_steps(), self._delivered)
        epoch_over = self._loop.epoch_progress.current.processed > self._epoch
        if epoch_over and self._exhausted and steps == self._delivered:
            return None
        return self._marks.get(steps)

    def _finished_steps(self) -> int:
        if self._loop.epoch_progress.current.started <= self._epoch:
            return 0  # The count is still that of the epoch before.
        if (
            not hasattr(self._loop._data_fetcher, "batches")
            and self._loop._data_fetcher is not None
        ):
            return self._delivered  # A step takes its batches from the iterator itself.
        return int(self._loop.epoch_loop.batch_progress.current.processed)


class _Predicting(Adapted):
    """Leaves out the rows that pad a batch, as Lightning's sampler for prediction does."""

    def __iter__(self) -> Iterator[Any]:
        arrange = self._loader._delivery.arrange
        for batch in self._loader._dicts():
            valid: Any = batch.get("valid")
            if not hasattr(valid, "all") or valid.all():
                yield arrange(batch)
            elif valid.any():
                yield arrange(_padding.real_rows(batch, valid))
