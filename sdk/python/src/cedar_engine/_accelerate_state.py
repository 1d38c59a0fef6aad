"""A loader's part of Accelerate's ``save_state`` and ``load_state``.

Each rank writes a file of its own. A script may well save on its main process alone, and an
exchange among the ranks would then hang.
"""

from __future__ import annotations

import contextlib
import json
import secrets
import weakref
from pathlib import Path
from typing import Any

from . import _states
from ._gather import gather_state
from ._loader import Loader
from ._states import State
from .errors import PipelineError

_VERSION = 1
_counts: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()  # of prepared loaders


class Checkpoints:
    """Saves and loads one loader, for as long as that lives. It goes by its number."""

    def __init__(self, loader: Loader, accelerator: Any) -> None:
        self.evaluated = False  # The latest pass was an evaluation, and its loop has been left.
        self.ended: State | None = None  # the loaded state, if it was at its epoch's end
        self.in_epoch = False  # A position in mid-epoch was loaded, and no pass has used it.
        self._loader = weakref.ref(loader)
        number = _counts.get(accelerator, 0)
        _counts[accelerator] = number + 1
        self._name = f"cedar_engine_loader{number}"
        accelerator.register_save_state_pre_hook(self._save)
        accelerator.register_load_state_pre_hook(self._load)

    def _save(self, models: object, weights: object, folder: str) -> None:
        loader = self._loader()
        if loader is None or loader._session.closed:
            return
        state = loader.state_dict()
        # An evaluation that was cut short does not go on after a resume, as training does.
        ended = state["batch"] > 0 and (self.evaluated or loader._session.at_end())
        saved = {"version": _VERSION, "world_size": loader.world_size, "ended": ended}
        # Several processes have the same rank if they share a model, or if each reads everything.
        partial = Path(folder, f".{self._name}_{secrets.token_hex(8)}")
        partial.write_text(json.dumps({**saved, "state": state}))
        partial.replace(Path(folder, f"{self._name}_rank{loader.rank}.json"))

    def _load(self, models: object, folder: str) -> None:
        loader = self._loader()
        found = Path(folder).glob(f"{self._name}_rank*.json")
        files = {int(file.stem.rpartition("_rank")[2]): file for file in found}
        if loader is None or loader._session.closed or not files:
            return
        state, ended = _of_rank(loader, files)
        self.ended = state if ended else None
        self.in_epoch = not ended and state["batch"] > 0
        if not self.in_epoch:
            loader._cursor.resume_between_epochs(state, state["epoch"] + ended)
        else:
            pattern = Path(folder, f"{self._name}_*")
            loader._cursor.resume_in_epoch(
                state, f"To start the data anew, remove the files {pattern}"
            )


def _of_rank(loader: Loader, files: dict[int, Path]) -> tuple[State, bool]:
    """Returns the state that this rank goes on from, and whether that is at its epoch's end."""
    first = _read(files[min(files)])
    ranks = range(first["world_size"])  # Files past these are left from a larger job.
    if len(ranks) == loader.world_size and loader.rank in files:
        own = _read(files[loader.rank])
        if own["world_size"] == len(ranks):
            return own["state"], own["ended"]
    if all(rank in files for rank in ranks):
        every = [_read(files[rank]) for rank in ranks]
        with contextlib.suppress(PipelineError):
            state = gather_state(loader, [saved["state"] for saved in every])
            unfinished = [saved for saved in every if saved["state"]["epoch"] == state["epoch"]]
            return state, all(saved["ended"] for saved in unfinished)
    return _states.position_only(first["state"]), first["ended"]


def _read(file: Path) -> dict[str, Any]:
    saved: dict[str, Any] = json.loads(file.read_text())
    if saved["version"] != _VERSION:
        raise PipelineError(f"{file} is from a newer cedar-engine: upgrade this one")
    return saved
