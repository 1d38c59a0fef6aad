"""How a pipeline pads its tokens and its batches, for code that gets only a batch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from . import _nested_batch
from ._document import Document, read
from ._keys import Keys
from .errors import PipelineError


class Padding(NamedTuple):
    """What shows a field's padding. With none of them, nothing does."""

    value: float | None = None
    lengths: str | None = None
    mask: str | None = None


class _Keys(Keys):
    """A batch's keys. Frameworks rebuild a batch to move it, but keep the classes of its values."""

    padding: ClassVar[Mapping[str, Padding]] = {}


def keys_class(document: Document) -> type[Keys] | None:
    """Returns the class for the keys of a pipeline's batches, if it pads any field."""
    if "fields" not in document.text and "pad_to" not in document.text:
        return None  # Most pipelines need not wait for a YAML parser.
    try:
        padding = _padded_fields(document)
    except (PipelineError, AttributeError, TypeError):
        return None  # The engine says what is wrong with the document.
    return type("Keys", (_Keys,), {"padding": padding}) if padding else None


def _padded_fields(document: Document) -> dict[str, Padding]:
    padding: dict[str, Padding] = {}
    for step in read(document.text, "")[1]:
        params = step.params
        if step.op == "text.tokenize" and params.get("pad_to"):
            padding[params.get("output") or "tokens"] = Padding(mask=params.get("mask"))
        elif step.op == "rename":
            padding |= {new: padding[old] for new, old in _renamed(params) if old in padding}
        elif step.op == "batch":
            for name, join in (params.get("fields") or {}).items():
                if isinstance(join, Mapping):
                    mask = padding.get(name, Padding()).mask
                    padding[name] = Padding(join.get("pad_value", 0), join.get("lengths"), mask)
    return padding


def _renamed(params: Mapping[str, Any]) -> list[tuple[str, str]]:
    names = params.get("fields", params)
    lists = {new: [old] if isinstance(old, str) else old for new, old in names.items()}
    return [(new, old) for new, olds in lists.items() for old in olds]


def with_class(keys: list[str], own: type[Keys]) -> Keys:
    """Gives keys the class that ``keys_class`` returned, without reading them."""
    keys = keys if isinstance(keys, Keys) else Keys(keys)
    keys.__class__ = own
    return keys


def padding_of(batch: Mapping[str, Any]) -> Mapping[str, Padding]:
    """Returns the padded fields of a loader's batch."""
    keys = batch.get("key")
    return keys.padding if isinstance(keys, _Keys) else {}


def pads_batches(document: Document) -> bool | None:
    """Returns the ``pad`` of a pipeline's batch step, or None if it is left to the engine."""
    steps = read(document.text, "")[1]
    return next((step.params.get("pad") for step in steps if step.op == "batch"), None)


def real_rows(batch: Mapping[str, Any], valid: Any) -> dict[str, Any]:
    """Returns the rows of a batch for which a mask is true."""
    rows = {name: _real_rows(value, _mask(batch, name, valid)) for name, value in batch.items()}
    return _nested_batch.like(batch, rows)


def _mask(batch: Mapping[str, Any], name: str, valid: Any) -> Any:
    """A jagged field has a row for each element of each sample."""
    lengths: Any = batch.get(f"{name}.lengths")
    if getattr(lengths, "shape", None) != valid.shape or len(batch[name]) != lengths.sum():
        return valid
    return getattr(valid, "repeat_interleave", valid.repeat)(lengths)


def _real_rows(value: Any, valid: Any) -> Any:
    if isinstance(value, dict):
        return real_rows(value, valid)
    if isinstance(value, list) and len(value) == len(valid):
        return [item for item, real in zip(value, valid, strict=True) if real]
    if tuple(getattr(value, "shape", ()))[:1] == (len(valid),):
        return value[valid]
    return value
