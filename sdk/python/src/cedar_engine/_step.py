"""Steps: what the operator functions return, and what a pipeline is a list of."""

from __future__ import annotations

import dataclasses
import enum
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

from .callables.recognition import takes_arrays

ANY_ORDER = "any_order"
TABLE = "<table>"  # the source of from_table
STEP_KEYS = ("id", "field", "fields", "after", "keeps_boxes")
# The groups leave out a URL's password and query, which notebooks and logs would keep.
_URL = re.compile(r"(https?://)(?:[^/\s]*@)?([^?\s'\"]*)(?:\?[^\s'\"]*)?", re.IGNORECASE)

CallKind: TypeAlias = Literal["map", "filter", "flat_map", "warp", "source"]
StepLike: TypeAlias = "Step | Callable[..., Any]"
After: TypeAlias = "str | StepLike | Sequence[str | StepLike]"
PathLike: TypeAlias = "str | os.PathLike[str]"
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Declared(Protocol):
    """A plugin, as far as a document needs it."""

    def _entry(self, directory: str) -> tuple[str, Any]:
        """Returns its name and its entry under ``plugins``, for a document in that folder."""


@dataclasses.dataclass(frozen=True)
class Call:
    """A Python callable, a dataset or a wrapped transform in the place of an operator."""

    function: Any
    kind: CallKind
    deterministic: bool = False
    # Identifies an iterable that the ranks divide among them, and that all must so have alike.
    on_all_ranks: str | None = None
    moves_pixels: bool = False


@dataclasses.dataclass(frozen=True, repr=False)
class Step:
    """One use of an operator. Operator functions such as ``image.resize(256)`` return one."""

    op: str
    # Plain data, but for the Steps that a composite or any_order holds.
    params: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    id: str | None = None
    field: str | None = None
    after: tuple[str | StepLike, ...] = ()
    plugin: Declared | None = None
    call: Call | None = None
    keeps_boxes: bool = False
    fields: Mapping[str, str] | None = None

    def options(
        self,
        *,
        id: str | None = None,
        field: str | None = None,
        after: After | None = None,
        keeps_boxes: bool | None = None,
        fields: Mapping[str, str] | None = None,
    ) -> Step:
        """Returns this step with another id, field or list of steps that it must follow.

        ``keeps_boxes`` is as in ``Pipeline.map``. ``fields`` maps the names that a plugin's
        operator has for its fields to the sample's.
        """
        if after is None:
            after = self.after
        elif isinstance(after, (str, Step)) or callable(after):
            after = (after,)
        return dataclasses.replace(
            self,
            id=id or self.id,
            field=field or self.field,
            fields=plain(fields, "fields") or self.fields,
            after=tuple(after),
            keeps_boxes=self.keeps_boxes if keeps_boxes is None else keeps_boxes,
        )

    def __repr__(self) -> str:
        keys = [(key, value) for key in STEP_KEYS if (value := getattr(self, key))]
        arguments = (f"{name}={value!r}" for name, value in [*self.params.items(), *keys])
        return _URL.sub(r"\1\2", f"{self.op}({', '.join(arguments)})")


def new_step(
    op: str,
    params: Mapping[str, Any],
    *,
    id: str | None = None,
    field: str | None = None,
    after: After | None = None,
    keeps_boxes: bool | None = None,
    fields: Mapping[str, str] | None = None,
    plugin: Declared | None = None,
) -> Step:
    """Makes a step from the arguments of an operator function. None means not given."""
    given = {
        name: plain(value, f"{op}: parameter {name}")
        for name, value in params.items()
        if value is not None
    }
    made = Step(op, given, plugin=plugin)
    return made.options(id=id, field=field, after=after, keeps_boxes=keeps_boxes, fields=fields)


def makes_step(function: _Function) -> _Function:
    """Marks a function that makes a step, so that it is not taken for a transform."""
    family = function.__module__.rpartition(".")[2]
    prefix = "ce" if family.startswith("_") else family
    vars(function)["_cedar_operator"] = f"{prefix}.{function.__name__}"
    return function


def unless(value: Any, default: Any) -> Any:
    """Returns None for a default, so that a document holds only what its author chose."""
    return None if type(value) is type(default) and value == default else value


def as_step(item: StepLike, kind: CallKind = "map", deterministic: bool = False) -> Step:
    """Accepts what ``map``, ``filter``, ``flat_map``, ``any_order`` and composites take."""
    if isinstance(item, Step):
        return item
    if not callable(item):
        raise TypeError(f"a step is an operator such as image.decode() or a callable, not {item!r}")
    if name := getattr(item, "_cedar_operator", None):
        raise TypeError(f"{name} makes a step when it is called: write {name}()")
    name = getattr(item, "__name__", type(item).__name__)
    if kind != "map" and not takes_arrays(item):
        raise TypeError(
            f"{kind}() would give NumPy arrays to torchvision's {name}, which refuses or ignores "
            "them: pass it to map(), or start it with ToImage()"
        )
    return Step(name, call=Call(item, kind, deterministic))


def step(
    function: Callable[..., Any],
    *,
    id: str | None = None,
    field: str | None = None,
    after: After | None = None,
    deterministic: bool = False,
    keeps_boxes: bool = False,
    moves_pixels: bool = False,
) -> Step:
    """Makes a map step of a callable, to give it options inside ``any_order`` or a composite.

    ``moves_pixels`` says that it flips, turns or shifts the image. It is then refused beside
    boxes, masks or keypoints that it does not write.
    """
    made = as_step(function, "map", deterministic)
    if moves_pixels and made.call:
        made = dataclasses.replace(made, call=dataclasses.replace(made.call, moves_pixels=True))
    return made.options(id=id, field=field, after=after, keeps_boxes=keeps_boxes or None)


def warp(
    function: Callable[..., Any],
    *,
    id: str | None = None,
    field: str | None = None,
    after: After | None = None,
    deterministic: bool = False,
    interpolation: Literal["nearest", "bilinear"] = "bilinear",
    fill: float | Sequence[float] = 0,
) -> Step:
    """Makes a step of a function that takes an image's size and returns a ``plugin_sdk.Warp``.

    The engine moves the image with its masks, boxes and keypoints, and no pixels go to Python.
    ``fill`` is the value outside the image, or one value per channel.
    """
    params = {"interpolation": unless(interpolation, "bilinear"), "fill": unless(fill, 0)}
    name = getattr(function, "__name__", type(function).__name__)
    made = new_step(name, params, id=id, field=field, after=after)
    return dataclasses.replace(made, call=Call(function, "warp", deterministic))


def any_order(*steps: StepLike) -> Step:
    """Lets the optimizer run these steps in the order that costs least, which changes results.

    A step's ``after=`` names the steps, or the ids, that must come before it.
    """
    return Step(ANY_ORDER, {"steps": [as_step(item) for item in steps]})


def plain(value: Any, where: str) -> Any:
    """Copies a parameter's value into the types that a document can hold, and Steps."""
    if isinstance(value, enum.Enum):  # such as torchvision's InterpolationMode
        return plain(value.value, where)
    if value is None or isinstance(value, (bool, Step)):
        return value
    for scalar in (int, float, str):
        if isinstance(value, scalar):
            return scalar(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy and torch
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item, where) for key, item in value.items()}
    if isinstance(value, (list, tuple, range)):
        return [plain(item, where) for item in value]
    if callable(value):
        return as_step(value)
    raise TypeError(f"{where} cannot be a {type(value).__name__}")


def walk(value: Any) -> Iterator[Step]:
    """Yields every step in a value, in the document's order: each before those that it holds."""
    if isinstance(value, Step):
        yield value
        yield from walk(value.params)
    elif isinstance(value, Mapping):
        yield from walk(list(value.values()))
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from walk(item)
