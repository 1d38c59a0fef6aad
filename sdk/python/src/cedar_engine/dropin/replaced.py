"""Finds library functions that a script has replaced, whose work the engine would not do."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Iterable
from typing import Any

_LIBRARIES = frozenset(
    {"PIL", "cedar_engine", "numpy", "timm", "torch", "torchvision", *sys.stdlib_module_names}
)
_PIXEL_MODULES = (
    "PIL.ImageOps",
    "torchvision.transforms.functional",
    "torchvision.transforms.v2.functional",
)


def is_foreign(function: Any) -> bool:
    """Goes by where the code was defined, which a wrapper does not copy as it does the name."""
    if isinstance(function, staticmethod | classmethod):
        function = function.__func__
    if isinstance(function, functools.partial | functools.partialmethod):
        return True
    if type(function) is not types.FunctionType:
        return False
    return str(function.__globals__.get("__name__")).partition(".")[0] not in _LIBRARIES


def in_class(cls: type) -> bool:
    """Whether a library's class, or a base from that library, has a method from elsewhere."""
    library = cls.__module__.partition(".")[0]
    bases = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == library]
    return any(is_foreign(member) for base in bases for member in vars(base).values())


def in_pixel_functions() -> str | None:
    """Says which of the functions that compute pixels has been replaced, if any."""
    owners = [sys.modules[name] for name in _PIXEL_MODULES if name in sys.modules]
    return _first([*owners, sys.modules["PIL.Image"].Image])


def in_opening() -> str | None:
    """Says which of the functions that open files has been replaced, if any."""
    return _first([sys.modules["PIL.Image"]])


def _first(owners: Iterable[Any]) -> str | None:
    for owner in owners:
        for name, member in vars(owner).items():
            if is_foreign(member):
                return f"{owner.__name__}.{name} has been replaced"
    return None
