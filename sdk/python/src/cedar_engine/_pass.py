"""One pass over a loader."""

from __future__ import annotations

from typing import Any

from . import _gradient_state
from ._cursor import Cursor
from ._delivery import Delivery
from ._session import Batch
from .errors import EngineError


class Pass:
    """One epoch. Unlike a generator, it holds no batch and can go on after an exception."""

    def __init__(self, cursor: Cursor, delivery: Delivery, as_dicts: bool = False) -> None:
        self._cursor = cursor
        self._delivery = delivery
        self._as_dicts = as_dicts
        self._token: object | None = None
        self._done = False
        self._progress: _gradient_state.Progress | None = None

    def __iter__(self) -> Pass:
        return self

    def __len__(self) -> int:
        return self._cursor.batches_per_epoch()

    def __bool__(self) -> bool:
        return True

    def __next__(self) -> Any:
        batch = self._next()
        if batch is None:
            raise StopIteration
        return batch if self._as_dicts else self._delivery.arrange(batch)

    def __del__(self) -> None:
        self.leave_accelerate()

    def begin(self) -> None:
        """Starts the pass, which the first ``next`` does otherwise."""
        token = object()
        self._cursor.begin(token)
        self._token = token
        self._progress = _gradient_state.join(self._cursor.session)
        # Accelerate gathers batches of one size from the ranks, and then drops the repeats itself.
        gathers = self._progress is not None and self._cursor.layout.world_size > 1
        self._delivery.begin(all_fields=self._as_dicts, all_rows=self._as_dicts or gathers)

    def _next(self) -> Batch | None:
        if self._done:
            return None
        if self._token is None:
            self.begin()
        elif self._cursor.current_pass is not self._token:
            raise EngineError(
                "this pass was ended by a newer one, set_epoch, load_state_dict or a change of rank"
            )
        session = self._cursor.session
        if self._progress is not None and session.length is None:
            session.look_ahead(2)
        batch = self._delivery.next(session)
        if batch is None:
            self._cursor.end_epoch()
            self._done = True
            self.leave_accelerate()
        elif self._progress is not None:
            self._progress.update(session, batch)
        return batch

    def leave_accelerate(self) -> None:
        """Stops telling Accelerate of this pass."""
        if self._progress is not None:
            self._progress.leave()
            self._progress = None
