"""Finds placeholders in a dataset's item, and puts the engine's tensors in their places."""

from __future__ import annotations

import collections
import copy
import dataclasses
import operator
import types
from collections.abc import Callable
from typing import Any

_DEEPEST = 6
_SCALARS = frozenset({int, float, str, bytes, bool, type(None)})


def substitute(value: Any, replace: Callable[[Any], Any], depth: int = 0) -> Any:
    """Returns ``value`` with what ``replace`` changes in it. It copies what it must.

    It does not look into a container of another type. A placeholder there counts as kept.
    """
    cls = type(value)
    if cls in _SCALARS or depth > _DEEPEST:
        return value
    if (replaced := replace(value)) is not value:
        return replaced
    if cls is list or cls is tuple or (isinstance(value, tuple) and hasattr(cls, "_make")):
        if _SCALARS.issuperset(map(type, value)):
            return value
        members = [substitute(member, replace, depth + 1) for member in value]
        if all(map(operator.is_, members, value)):
            return value
        return getattr(cls, "_make", cls)(members)
    is_mapping = cls is dict or cls is collections.OrderedDict
    if not is_mapping and not _is_plain_record(value):
        return value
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
    if not dataclasses.is_dataclass(cls) or isinstance(value, dict):
        return False
    return not any(hasattr(cls, name) for name in ("__slots__", "__copy__", "__del__"))
