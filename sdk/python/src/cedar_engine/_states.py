"""Derives one state from another, where no engine can be asked. See core/checkpoint.go."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, TypeAlias

State: TypeAlias = dict[str, Any]


def carried(earlier: State, epoch: int, batch: int) -> State:
    """Returns the state of a later position.

    What lanes hold by then is not known, so an engine that loads it makes the batches in between
    again, and drops them.
    """
    state = copy.deepcopy(earlier)
    if "lanes" in state and (epoch, batch) != (earlier["epoch"], earlier["batch"]):
        state.setdefault("replay", {"epoch": earlier["epoch"], "batch": earlier["batch"]})
    elif epoch != earlier["epoch"]:
        state.pop("skipped", None)
    return {**state, "epoch": epoch, "batch": batch}


def position_only(state: State) -> State:
    """Returns a state that serves every rank, whose lanes then run from their start up to it."""
    if "lanes" not in state:
        return state
    bare = {**_without(state, "replay", "skipped"), "lanes": {"count": state["lanes"]["count"]}}
    if "steps_per_epoch" in state:  # An endless stream catches up by itself.
        return bare
    return carried({**bare, "batch": 0}, state["epoch"], state["batch"])


def starts_an_epoch(state: Mapping[str, Any]) -> bool:
    """Returns whether the position is the same sample at any global batch size."""
    return state.get("batch") == 0 and (state.get("epoch") == 0 or "steps_per_epoch" not in state)


def epoch_start(state: Mapping[str, Any], global_batch: int) -> State:
    """Returns the start of a state's epoch, for ranks of another global batch size."""
    common = _without(state, "lanes", "replay", "runs_even_end", "shares", "skipped")
    # With no count of runs, the ranks deal the segments among themselves.
    return {**common, "batch": 0, "global_batch": global_batch, "runs": 0}


def _without(state: Mapping[str, Any], *names: str) -> State:
    return {name: value for name, value in state.items() if name not in names}
