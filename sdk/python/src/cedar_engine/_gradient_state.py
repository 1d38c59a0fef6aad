"""Tells Accelerate of an epoch's last batch, as its own loaders do. It never imports Accelerate.

``accumulate`` synchronizes there, and ``gather_for_metrics`` cuts the padding off.
"""

from __future__ import annotations

import sys
from typing import Any

from . import _document
from ._session import Batch, Session


class Progress:
    """A pass, as Accelerate's ``GradientState`` sees it."""

    def __init__(self, gradient_state: Any, session: Session) -> None:
        self.end_of_dataloader = False
        self.remainder = 0  # the real rows of the last global batch; 0 for all of them
        self.uneven = session.layout.world_size > 1 and session.recipe.options["uneven"]
        self.valid: Any = None  # of the latest batch, if its repeats may be in any row
        settings = _document.read(session.recipe.document.text, "")[2]
        skips = settings.get("on_error") not in (None, "fail")
        self._by_mask = skips or session.recipe.options.get("least_padding", False)
        self._gradient_state = gradient_state
        gradient_state._add_dataloader(self)

    def update(self, session: Session, batch: Batch) -> None:
        """Notes that the session has returned a batch."""
        self.end_of_dataloader = session.at_end()
        if self._by_mask:
            self.valid = batch.get("valid")
        if self.end_of_dataloader and self.valid is None and not self.uneven:
            self.remainder = _remainder(session)

    def leave(self) -> None:
        if self._gradient_state.initialized:
            self._gradient_state._remove_dataloader(self)


def join(session: Session) -> Progress | None:
    """Makes a new pass the one that Accelerate follows, if this process has an Accelerator."""
    kind = getattr(sys.modules.get("accelerate.state"), "GradientState", None)
    return Progress(kind(), session) if kind is not None and kind._shared_state else None


def _remainder(session: Session) -> int:
    state = session.start()
    if "steps_per_epoch" in state:
        return 0
    if session.length is None:
        return session.samples
    left: int = state["samples"] - (session.length - 1) * state["global_batch"]
    return left if left < state["global_batch"] else 0
