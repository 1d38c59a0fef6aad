"""The decorators that turn functions into operators and sources."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, overload

import numpy as np
from numpy.typing import DTypeLike

from . import frame, params, warps

Function = Callable[..., Any]


@dataclass(frozen=True)
class Operator:
    """An operator or a source. Calling it calls its function, as a unit test may want."""

    spec: dict[str, Any]
    load: Callable[[], Function]
    takes_rng: bool = False
    takes_fields: bool = False
    """The function takes and returns a dict of the spec's fields."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)

    def bind(self, values: dict[str, Any]) -> Function:
        """Returns the function with a step's parameters filled in."""
        arguments = params.arguments(self.spec.get("params", []), values)
        function = functools.partial(self.load(), **arguments) if arguments else self.load()
        return warps.on_arrays(function) if self.spec.get("warp") else function


class Declared(TypedDict, total=False):
    """The keywords of the decorators. All are optional."""

    name: str
    """The default is the function's."""
    field: str
    """The function takes and returns this field alone, and not the sample as a dict."""
    reads: Sequence[str]
    """The function takes a dict of just these fields and those of ``optional``."""
    optional: Sequence[str]
    """Fields that the dict has only if the sample has them and they are not null."""
    writes: Sequence[str]
    """The fields of the dict that the function returns, beside those that it only reads."""
    dtype: DTypeLike
    """The element type that the field must have, such as ``"uint8"`` or ``np.float32``."""
    channels_last: bool
    """The field is an image of height x width x channel, and a channels-first one is refused."""
    same_type: bool
    """The field keeps its element type and shape."""
    deterministic: bool
    """The function draws no random numbers, so its results may be cached."""
    pointwise: bool
    """Each output pixel depends on the same input pixel alone."""
    moves_pixels: bool
    """It flips, turns or shifts the image, so it is refused beside targets that it leaves."""
    cost: float
    """The work per input byte, in rough nanoseconds."""


def make_spec(name: str, kind: str, declared: Declared) -> dict[str, Any]:
    """Returns the spec of an operator with no parameters."""
    if unknown := sorted(declared.keys() - Declared.__annotations__.keys()):
        raise TypeError(f"unknown keyword {unknown[0]}; use {', '.join(Declared.__annotations__)}")
    spec: dict[str, Any] = {"name": name, "kind": kind, "keypoints": True, "structs": True}
    plain = ("name", "deterministic", "pointwise", "moves_pixels", "cost")
    spec |= {k: v for k, v in declared.items() if k in plain}
    if kind == "warp":
        if others := sorted(declared.keys() - {*plain}):
            raise TypeError(f"a warp sees only the image's size, so it takes no {others[0]}=")
        return spec | warps.SPEC
    if "field" not in declared:
        if declared.keys() & {"dtype", "same_type", "channels_last"}:
            raise TypeError("dtype, same_type and channels_last describe one field: give field=")
        return spec | (_ports(declared) if _names_several(declared) else {"opaque": True})
    if _names_several(declared):
        raise TypeError("field= is for one field, and reads, optional and writes are for several")
    if kind == "filter" and declared["field"] == "key":
        return spec  # The key is no field, and comes with every sample.
    port = {"field": declared["field"]}
    needs = {"kind": "tensor", "dtype": _dtype(declared["dtype"])} if "dtype" in declared else {}
    if declared.get("channels_last"):
        needs["role"] = "image"
    spec["reads"] = [port | needs]
    if kind != "filter":
        spec["writes"] = [{**port, "same_type": declared.get("same_type", False)}]
    return spec


def _names_several(declared: Declared) -> bool:
    return bool(declared.keys() & {"reads", "optional", "writes"})


def _ports(declared: Declared) -> dict[str, Any]:
    reads, writes = declared.get("reads", ()), declared.get("writes", ())
    optional = declared.get("optional", ())
    if any(isinstance(names, str) for names in (reads, optional, writes)):
        raise TypeError('reads, optional and writes are lists, as in reads=["image"]')
    ports = {n: {"field": n, "optional": n in optional} for n in (*reads, *optional, *writes)}
    return {
        "reads": [ports[name] for name in dict.fromkeys((*reads, *optional))],
        "writes": [ports[name] for name in writes],
    }


def _dtype(given: DTypeLike) -> str:
    if not frame.holds(dtype := np.dtype(given)):
        raise TypeError(f"dtype is for bool, int and float arrays; leave it out for {dtype.name}")
    return dtype.name


class Decorator:
    """Makes operators of one kind, with or without the keywords of ``Declared``.

    The function's first argument is the data. One named ``rng`` gets the sample's ``Rng``. The rest
    are the operator's parameters, whose types come from their annotations.
    """

    def __init__(self, kind: str) -> None:
        self._kind = kind

    @overload
    def __call__(self, function: Function, /) -> Operator: ...

    @overload
    def __call__(self, /, **declared: Any) -> Callable[[Function], Operator]: ...

    def __call__(self, function: Function | None = None, /, **declared: Any) -> Any:
        if function is None:
            return lambda function: self._operator(function, declared)
        return self._operator(function, declared)

    def _operator(self, function: Function, declared: Any) -> Operator:
        if not callable(function):
            raise TypeError(f"the decorator takes only keywords, as in field={function!r}")
        signature = inspect.signature(function).parameters
        after_data = list(signature.values())[self._kind != "source" :]
        spec = make_spec(function.__name__, self._kind, declared)
        spec["doc"] = inspect.getdoc(function) or ""
        spec["params"] = [params.describe(function, p) for p in after_data if p.name != "rng"]
        return Operator(spec, lambda: function, "rng" in signature, _names_several(declared))


transform = Decorator("map")
"""The function returns the new sample, or with ``field=`` the new value."""

sample_filter = Decorator("filter")
"""The function returns whether to keep the sample."""

flat_map = Decorator("flat_map")
"""The function returns or yields any number of samples, or with ``field=`` of values."""

warp = Decorator("warp")
"""The function takes the image's ``Size``, and returns the ``Warp`` for the engine to apply."""

source = Decorator("source")
"""The function takes only parameters. It returns an object with ``len()``, ``[index]`` and perhaps
``classes``, whose items are dicts, or tuples that become ``image`` and ``label``."""
