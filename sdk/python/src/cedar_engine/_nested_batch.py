"""The batch of a pipeline that has nested values. Any other is a plain dict."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _formats, _frameworks
from .plugin_sdk import paths
from .plugin_sdk.sample import Sample

_PYTREES = dict.fromkeys(("jax", "torch", "optree"), "._pytrees")


class NestedBatch(Sample):
    """A batch in which a dotted key is a path. Arrays that a path makes are like its others."""

    convert: Callable[[Any], Any] | None = None
    """Gives a field the loader's format, for a batch that has no array to go by."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        _frameworks.attach(_PYTREES)

    def _member(self, name: str, field: str, rest: str) -> Any:
        value = super()._member(name, field, rest)
        convert = self._converter()
        return value if convert is None or paths.holds_dict(value) else convert(value)

    def _converter(self) -> Callable[[Any], Any] | None:
        """A framework may have rebuilt the batch to move it to a device."""
        torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
        for value in paths.leaves(self).values():
            if torch and isinstance(value, torch.Tensor):
                return _formats.to_device(value.device)
            if jax and isinstance(value, jax.Array):
                return _formats.converter("jax")
        return self.convert


def declared(fields: Mapping[str, Any]) -> dict[str, paths.Leaf]:
    """Returns the paths that the types of a batch's fields list."""
    return {
        f"{name}.{path}": paths.declared(member)
        for name, type_ in fields.items()
        for path, member in type_.get("present", type_).get("members", {}).items()
    }


def is_nested(fields: Mapping[str, Any], may_hold_dicts: Iterable[str]) -> bool:
    """Reports whether some fields have more to give by other keys than their own."""
    if any(paths.holds_dict(fields[name]) for name in may_hold_dicts):
        return True
    return any("." in name and name.rpartition(".")[0] not in fields for name in fields)


def like(batch: Mapping[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """Returns new fields as a batch of the same class as another."""
    if not isinstance(batch, NestedBatch):
        return fields
    rebuilt = NestedBatch(fields)
    rebuilt.declared, rebuilt.convert = batch.declared, batch.convert
    return rebuilt
