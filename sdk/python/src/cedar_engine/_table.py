"""Starts a pipeline from a table in memory."""

from __future__ import annotations

from typing import Any

from ._pipeline import Pipeline, from_source
from ._step import TABLE, Call, Step

_CHECKED_ROWS = 1000


def from_table(table: Any, *, seed: int | None = None) -> Pipeline:
    """Starts a pipeline from a DataFrame, an Arrow table, or a dict of arrays or tensors.

    Each column is a field, and row 7 has the key ``row:7``. The table is read in place, with the
    values that it has when a loader opens.
    """
    from .tables.table import Table  # It imports NumPy, which a builder does without.

    # Most faults are raised here, where the user can see which table is meant.
    Table(table, converted_rows=_CHECKED_ROWS)
    return from_source(Step(TABLE, call=Call(table, "source")), seed)
