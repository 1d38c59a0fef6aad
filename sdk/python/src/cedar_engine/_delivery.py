"""Puts the engine's batches in the form that the trainer asked for."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _formats, _nested_batch, _padding
from ._document import Document
from ._session import Batch, Session
from .errors import PipelineError

if TYPE_CHECKING:
    from ._device import Transfers


class Form(NamedTuple):
    """The arguments of ``Pipeline.loader`` that say what a batch looks like."""

    format: str
    pin_memory: bool
    fields: Sequence[str] | None
    device: Any


class Delivery:
    """Chooses a batch's fields and rows, converts its arrays and moves them to the device."""

    def __init__(self, form: Form, document: Document) -> None:
        self.form = form._replace(fields=_names(form.fields))
        self._transfers: Transfers | None = None
        if form.device is None:
            self._convert = _formats.converter(form.format, form.pin_memory)
        elif form.format == "jax":
            raise PipelineError('device= is for torch; format="jax" uses JAX\'s default device')
        else:
            self._convert = _formats.converter("torch" if form.format == "numpy" else form.format)
            from ._device import Transfers

            self._transfers = Transfers(form.device)
        self._keys = _padding.keys_class(document)
        self._all_fields = True
        self._all_rows = True
        self.options: dict[str, Any] = {}
        """What the engine has to know."""
        if self._hides_mask:
            self.options = _options_without_mask(document)

    @property
    def gives_numpy(self) -> bool:
        return self._convert is None

    @property
    def _hides_mask(self) -> bool:
        return self.form.fields is not None and "valid" not in self.form.fields

    def begin(self, all_fields: bool, all_rows: bool) -> None:
        """Starts a pass, whose reader may need more than ``fields=`` asks for."""
        self._all_fields = all_fields or self.form.fields is None
        self._all_rows = all_rows or not self._hides_mask
        if self._transfers is not None:
            self._transfers.begin()

    def next(self, session: Session) -> Batch | None:
        """Returns the session's next batch, or None at the epoch's end."""
        if self._transfers is not None:
            return self._transfers.next(session, self._prepare)
        batch = session.next()
        return None if batch is None else self._prepare(batch, session.samples)

    def arrange(self, batch: Batch) -> Any:
        """Returns a batch as the tuple that ``fields=`` asks for, if it was given."""
        fields = self.form.fields
        return batch if fields is None else tuple(batch[name] for name in fields)

    def close(self) -> None:
        if self._transfers is not None:
            self._transfers.close()

    def _prepare(self, batch: Batch, samples: int) -> Batch:
        """Takes a batch with that many real samples."""
        if (fields := self.form.fields) is not None:
            batch = self._chosen(batch, fields, samples)
        if (convert := self._convert) is not None:
            batch = _nested_batch.like(batch, {n: convert(value) for n, value in batch.items()})
            if isinstance(batch, _nested_batch.NestedBatch):
                batch.convert = convert
        if self._keys is not None and isinstance(batch.get("key"), list):
            batch["key"] = _padding.with_class(batch["key"], self._keys)
        return batch

    def _chosen(self, batch: Batch, fields: Sequence[str], samples: int) -> Batch:
        rows = len(keys) if isinstance(keys := batch.get("key"), list) else 0
        if "valid" in fields and "valid" not in batch and rows:
            batch = batch | {"valid": np.ones(rows, bool)}
        if missing := [name for name in fields if not _offers(batch, name)]:
            raise PipelineError(
                f"fields= names {missing[0]!r}, but the batch has only {', '.join(batch)}"
            )
        if not self._all_rows and samples < rows and "valid" in batch:
            batch = _without_repeats(batch)
        if self._all_fields:
            return batch
        return {name: batch[name] for name in (*fields, "valid") if name in fields or name in batch}


def _offers(batch: Batch, name: str) -> bool:
    """A path into a list of dicts gives None where none of this batch's has the member."""
    try:
        return name in batch or batch[name] is not None
    except KeyError:
        return False


def _names(fields: Any) -> tuple[str, ...] | None:
    if fields is None:
        return None
    if isinstance(fields, tuple | list) and fields and all(isinstance(n, str) for n in fields):
        return tuple(fields)
    raise PipelineError(f'fields takes a tuple of names such as ("image", "label"), not {fields!r}')


def _options_without_mask(document: Document) -> dict[str, Any]:
    pads = _padding.pads_batches(document)
    if pads:
        raise PipelineError(
            'batch(pad=True) repeats samples, and only "valid" tells which: add that to fields=, '
            "or leave pad out"
        )
    # The ranks then share the last batch's samples, so that each has some once the repeats are cut.
    return {"least_padding": True} if pads is None else {}


def _without_repeats(batch: Batch) -> Batch:
    valid = batch["valid"]
    if valid.any():
        return _padding.real_rows(batch, valid)
    warnings.warn(
        "this rank has no sample left for a step that the others take, so its batch repeats one: "
        'add "valid" to fields= to tell, or pass even=False to evaluate',
        stacklevel=2,
    )
    return _padding.real_rows(batch, np.arange(len(valid)) == 0)
