"""An operator's parameters, read from its function's signature."""

from __future__ import annotations

import inspect
import json
import os
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

_TYPES: dict[Any, str] = {bool: "bool", int: "int", float: "float", str: "string", Path: "path"}
_LISTS = {"int": "ints", "float": "floats", "string": "strings", "path": "paths"}
# JSON does not tell 1.0 from 1, nor a path from a string.
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "floats": lambda values: [float(value) for value in values],
    "path": Path,
    "paths": lambda values: [Path(value) for value in values],
}


@dataclass(frozen=True)
class Param:
    """Describes a parameter, as in ``size: Annotated[int, Param("In pixels.", min=1)] = 32``."""

    doc: str | None = None
    min: float | None = None
    max: float | None = None


def describe(function: Callable[..., Any], parameter: inspect.Parameter) -> dict[str, Any]:
    """Returns a parameter's entry in the operator's spec."""
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise TypeError(f"{function.__name__} must take {parameter} by name, as one parameter")
    hint, default = parameter.annotation, parameter.default
    if hint is parameter.empty:
        hint = type(default)
    elif isinstance(hint, str):
        hint = eval(hint, getattr(inspect.unwrap(function), "__globals__", {}))
    spec = {"name": parameter.name, **_describe_type(hint)}
    if default is parameter.empty:
        spec["required"] = True
    elif default is not None:
        try:
            spec["default"] = json.loads(json.dumps(default, default=_plain, allow_nan=False))
        except (TypeError, ValueError):
            raise TypeError(
                f"{function.__name__} cannot have the default {parameter.name}={default!r}: a "
                "document holds only finite numbers, strings, lists and dicts. Make the default "
                "None, and choose the value in the function"
            ) from None
    return spec


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else os.fspath(value)


def _describe_type(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        spec = _describe_type(arguments[0])
        for note in arguments[1:]:
            if isinstance(note, Param):
                spec |= {key: value for key, value in asdict(note).items() if value is not None}
        return spec
    if origin is Literal and all(isinstance(choice, str) for choice in arguments):
        return {"type": "string", "choices": arguments}
    distinct = [a for a in dict.fromkeys(arguments) if a not in (type(None), ...)]
    if len(distinct) == 1 and origin in (typing.Union, types.UnionType):
        return _describe_type(distinct[0])
    if len(distinct) == 1 and origin in (list, tuple, Sequence):
        item = _describe_type(distinct[0])
        if item["type"] in _LISTS:
            return item | {"type": _LISTS[item["type"]]}
    return {"type": _TYPES.get(hint, "any")}


def arguments(specs: list[dict[str, Any]], values: dict[str, Any]) -> dict[str, Any]:
    """Turns the values that the engine has checked into keyword arguments."""
    kinds = {spec["name"]: spec["type"] for spec in specs}
    return {
        name: _CONVERSIONS[kinds[name]](value) if kinds[name] in _CONVERSIONS else value
        for name, value in values.items()
    }
