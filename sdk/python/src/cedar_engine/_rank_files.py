"""A loader's state as one file for each rank, which needs no exchange among the ranks.

A script may well save on its main process alone, and a collective call would then hang.
"""

from __future__ import annotations

import contextlib
import json
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import _states
from ._gather import gather_state
from ._loader import Loader
from .errors import PipelineError

_VERSION = 1


def save(stem: Path, loader: Loader, saved: Mapping[str, Any]) -> None:
    """Writes this rank's file. ``saved`` has the keys ``state`` and ``ended``."""
    place = {"rank": loader.rank, "world_size": loader.world_size}
    # Several processes have the same rank if they share a model, or if each reads everything.
    partial = stem.with_name(f".{stem.name}_{secrets.token_hex(8)}")
    partial.write_text(json.dumps({"version": _VERSION, **place, **saved}))
    partial.replace(stem.with_name(f"{stem.name}_rank{loader.rank}.json"))


def load(stem: Path, loader: Loader) -> dict[str, Any] | None:
    """Returns what this rank should go on from, or None if no rank has saved anything."""
    files = {int(f.stem.rpartition("_rank")[2]): f for f in stem.parent.glob(f"{stem.name}_rank*")}
    if not files:
        return None
    first = _read(files[min(files)])
    ranks = range(first["world_size"])  # Files past these are left from a larger job.
    if len(ranks) == loader.world_size and loader.rank in files:
        own = _read(files[loader.rank])
        if own["world_size"] == len(ranks):
            return own
    if all(rank in files for rank in ranks):
        every = [_read(files[rank]) for rank in ranks]
        with contextlib.suppress(PipelineError):
            state = gather_state(loader, [saved["state"] for saved in every])
            ended = state["batch"] > 0 and all(
                s["ended"] or s["state"]["epoch"] > state["epoch"] for s in every
            )
            return {"state": state, "ended": ended}
    return {**first, "state": _states.position_only(first["state"])}


def _read(file: Path) -> dict[str, Any]:
    saved: dict[str, Any] = json.loads(file.read_text())
    if saved["version"] != _VERSION:
        raise PipelineError(f"{file} is from a newer cedar-engine: upgrade this one")
    return saved
