"""Sets the counters of a Lightning checkpoint so that the run goes on as an unbroken one would.

Lightning resumes exactly from two places: between two epochs, and between two steps of an epoch.
From the others it loses the rest of an epoch or a whole one, or miscounts so that the next resume
does. Each is the same as one of the two, so it is put into that form.
"""

from __future__ import annotations

from typing import Any

from ._states import State


def repair(loop: Any) -> list[State]:
    """Repairs a fit loop if it was just loaded, and returns its loaders' states. It can repeat."""
    states: list[State] = loop._combined_loader_states_to_load
    if not states or not getattr(loop, "is_resuming", loop.restarting):
        return []
    epochs = loop.epoch_progress.current
    batches = loop.epoch_loop.batch_progress
    _forget_unfinished_step(batches)
    if epochs.started > epochs.processed:
        if batches.is_last_batch and batches.current.completed < batches.current.processed:
            # It was taken in `on_train_batch_end` of the epoch's last step.
            batches.increment_completed()
            loop.epoch_loop._batches_that_stepped += 1
            _place(loop, epochs.processed + 1, in_epoch=False)
    elif batches.is_last_batch or all(state.get("batch", 0) == 0 for state in states):
        _place(loop, epochs.processed, in_epoch=False)
    else:  # `max_steps`, `max_time` or `should_stop` cut the epoch short.
        _place(loop, epochs.processed - 1, in_epoch=True)
    return states


def _forget_unfinished_step(batches: Any) -> None:
    if batches.current.ready > batches.current.processed:
        batches.is_last_batch = False
    for count in (batches.current, batches.total):
        count.ready = count.started = count.processed


def _place(loop: Any, epoch: int, in_epoch: bool) -> None:
    for count in (loop.epoch_progress.current, loop.epoch_progress.total):
        count.ready = count.started = epoch + in_epoch
        count.processed = count.completed = epoch
    loop._restarting = in_epoch  # Its setter would overrule this under `max_steps`.
    loop.epoch_loop.restarting = in_epoch
