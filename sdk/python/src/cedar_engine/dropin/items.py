"""Finds placeholders in a dataset's item, and puts the engine's tensors in their places."""

from __future__ import annotations

import collections
import copy
import dataclasses
import types
from collections.abc import Callable
from typing import Any

_DEEPEST = 6
_SCALARS = frozenset({int, float, str, bytes, bool, type(None)})


def substitute(value: Any, replace: Callable[[Any], Any], depth: int = 0) -> Any:
    """Returns ``value`` with each leaf replaced. Only containers that change are copied.

    A container of another type is a leaf. A placeholder in it then counts as kept.
    """
    cls = type(value)
    if cls in _SCALARS or depth > _DEEPEST:
        return value
    if cls is list or cls is tuple or (isinstance(value, tuple) and hasattr(cls, "_make")):
        if _SCALARS.issuperset(map(type, value)):
            return value
        members = [substitute(member, replace, depth + 1) for member in value]
        if all(new is old for new, old in zip(members, value, strict=True)):
            return value
        return getattr(cls, "_make", cls)(members)
    is_mapping = cls is dict or cls is collections.OrderedDict
    if not is_mapping and not _is_plain_record(value):
        return replace(value)
    changes = {
        key: new
        for key, old in (value if is_mapping else vars(value)).items()
        if (new := substitute(old, replace, depth + 1)) is not old
    }
    if not changes:
        return value
    result = copy.copy(value)
    (result if is_mapping else vars(result)).update(changes)
    return result


def _is_plain_record(value: Any) -> bool:
    cls = type(value)
    if cls is types.SimpleNamespace:
        return True
    plain = not any(hasattr(cls, name) for name in ("__slots__", "__copy__", "__del__"))
    return plain and dataclasses.is_dataclass(cls) and not isinstance(value, dict)
