"""The table of known transforms: turns a chain of them into steps, or says why it cannot."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._step import Step, new_step, walk
from . import replaced, table_timm, table_torchvision
from .chain import Chain, Output, Row, Unsupported, type_name

# These do not magnify a difference of one level, so a resize that only they follow may be the
# faster one, which is not Pillow's to the bit.
_GENTLE = frozenset(
    f"image.{op}"
    for op in (
        "center_crop",
        "random_crop",
        "pad",
        "random_flip",
        "to_float",
        "normalize",
        "random_erasing",
    )
)
_RESIZES = ("image.resize", "image.random_resized_crop")
_FIXED = frozenset(
    f"image.{op}"
    for op in (
        "resize",
        "center_crop",
        "pad",
        "grayscale",
        "to_float",
        "normalize",
        "channels_first",
    )
)


class Verdict(NamedTuple):
    """Whether one transform runs in the engine."""

    name: str
    reason: str | None  # why it does not


@dataclasses.dataclass(frozen=True)
class Translation:
    """A transform of an RGB Pillow image, as steps that follow ``image.decode``."""

    verdicts: list[Verdict]
    steps: list[Step] | None  # None unless every transform is known, and the result is an array
    output: Output

    @property
    def random(self) -> bool:
        return any(step.op not in _FIXED for step in walk(self.steps))

    @property
    def reason(self) -> str | None:
        """Why there are no steps."""
        for name, reason in self.verdicts:
            if reason is not None:
                return f"{name} is not native: {reason}"
        return "the transform does not end in a tensor" if self.steps is None else None


def translate(transform: Any) -> Translation:
    """Returns the steps with the distribution of ``transform``, which may be any object or None."""
    chain = Chain()
    verdicts: list[Verdict] = []
    blocker = None
    for member in members(transform):
        name = name_of(member)
        if blocker is None:
            reason = try_row(member, chain)
            blocker = None if reason is None else name
        else:
            reason = why_unknown(member) or f"it comes after {blocker}"
        verdicts.append(Verdict(name, reason))
    if blocker is not None or chain.pillow:
        return Translation(verdicts, None, chain.output)
    chain.add("channels_first")
    return Translation(verdicts, _with_fast_resize(chain.steps), chain.output)


def members(transform: Any) -> Iterator[Any]:
    """Yields the transforms of a ``Compose``, and of those inside it, in order."""
    if is_sequence(transform):
        for member in transform.transforms:
            yield from members(member)
    elif transform is not None:
        yield transform


def is_sequence(transform: Any) -> bool:
    return type_name(transform) in ("v1.Compose", "v2.Compose") and not _altered(transform)


def is_known(transform: Any) -> bool:
    return type_name(transform) in _ROWS


def name_of(transform: Any) -> str:
    """Returns what ``explain`` calls a transform."""
    return str(getattr(transform, "__name__", type(transform).__name__))


def try_row(transform: Any, chain: Chain) -> str | None:
    """Adds a transform's steps to the chain, or returns why it has none."""
    try:
        _add(transform, chain)
    except Unsupported as reason:
        return str(reason)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        return f"its parameters are not those that the engine knows ({error})"
    return None


def _add(transform: Any, chain: Chain) -> None:
    for member in members(transform):
        if reason := why_unknown(member):
            raise Unsupported(reason)
        if chain.output == "numpy":
            raise Unsupported("it gets a NumPy array")
        _ROWS[type_name(member)](member, chain)


def why_unknown(transform: Any) -> str | None:
    """Returns None for a transform that has a row in the table."""
    if _altered(transform):
        return "it has a hook, or a method that is not the library's"
    if is_known(transform):
        return None
    if type_name(transform).endswith(".Lambda") or hasattr(transform, "__code__"):
        return "it is a Python function"
    if type_name(transform):
        return "the engine has no step for it"
    return "it is not one of torchvision's or timm's own types"


def _altered(transform: Any) -> bool:
    own = getattr(transform, "__dict__", {})
    hooks = ("_forward_hooks", "_forward_pre_hooks")
    methods = ("forward", "transform", "make_params", "get_params")
    if not type_name(transform):
        return False
    return any(own.get(name) for name in (*hooks, *methods)) or replaced.in_class(type(transform))


def _branch(transforms: Any, chain: Chain) -> list[Step]:
    """Returns the steps of transforms that run for only some samples."""
    inner = dataclasses.replace(chain, steps=[])
    for transform in transforms:
        if reason := try_row(transform, inner):
            raise Unsupported(f"it holds {name_of(transform)}, and {reason}")
    if dataclasses.replace(inner, steps=chain.steps) != chain:
        raise Unsupported("it changes the type or the channels of only some images")
    if not inner.steps:
        raise Unsupported("it holds a transform that does nothing")
    return inner.steps


def _random_apply(t: Any, chain: Chain) -> None:
    chain.steps.append(new_step("random_apply", {"steps": _branch(t.transforms, chain), "p": t.p}))


def _random_choice(t: Any, chain: Chain) -> None:
    branches = [_branch([transform], chain) for transform in t.transforms]
    options = [
        steps[0] if len(steps) == 1 else new_step("random_apply", {"steps": steps, "p": 1.0})
        for steps in branches
    ]
    chain.steps.append(new_step("random_choice", {"steps": options, "p": t.p}))


def _with_fast_resize(steps: list[Step]) -> list[Step]:
    for position in reversed(range(len(steps) - 1)):
        step = steps[position]
        if step.op in _RESIZES:
            params = {name: value for name, value in step.params.items() if name != "pillow"}
            steps[position] = dataclasses.replace(step, params=params)
        if step.op not in _GENTLE:
            break
    return steps


_ROWS: dict[str, Row] = {
    **table_torchvision.ROWS,
    **table_timm.ROWS,
    "v1.RandomApply": _random_apply,
    "v2.RandomApply": _random_apply,
    "v1.RandomChoice": _random_choice,
    "v2.RandomChoice": _random_choice,
}
