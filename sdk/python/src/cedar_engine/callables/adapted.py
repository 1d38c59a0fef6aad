"""Recognizes the transforms of other libraries, which run through an adapter."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

_CONTAINERS = {"Compose", "RandomApply", "RandomChoice", "RandomOrder", "Sequential"}
_TORCHVISION = "torchvision.transforms"
# The transforms of torchvision that take a NumPy array.
_TAKE_ARRAYS = {"ToImage", "ToPILImage", "ToTensor", "Lambda"}


@dataclasses.dataclass(frozen=True)
class Adapter:
    """How a transform is run. ``load`` imports its library."""

    field: str | None
    """The step's field by default, or None if it takes the whole sample."""
    load: Callable[[], Any]


class Wrapped:
    """A transform with the options that ``from_torchvision`` or ``from_albumentations`` gave it."""

    def adapter(self) -> Adapter:
        raise NotImplementedError


def adapter_of(target: Any, has_field: bool) -> Adapter | None:
    """Returns the adapter for a transform, wrapped or bare, and None for any other callable."""
    if isinstance(target, Wrapped):
        return target.adapter()
    if class_names(target, "albumentations"):
        return for_albumentations(target, {})
    kinds = [class_names(leaf, _TORCHVISION) for leaf in leaves(target)]
    if all(not names or "Lambda" in names for names in kinds):
        return None
    # With field=, a function of the user's own gets an array, as it does outside a Compose.
    arrays = takes_arrays(target) if has_field else bool(kinds[0] & (_TAKE_ARRAYS - {"Lambda"}))
    return for_torchvision(target, False, arrays)


def for_torchvision(transform: Any, as_tensor: bool, arrays: bool) -> Adapter:
    def load() -> Any:
        from .torchvision_adapter import Torchvision

        return Torchvision(transform, as_tensor, arrays)

    return Adapter("image", load)


def for_albumentations(transform: Any, fields: dict[str, str]) -> Adapter:
    def load() -> Any:
        from .albumentations_adapter import Albumentations

        return Albumentations(transform, fields)

    return Adapter(None, load)


def takes_arrays(transform: Any) -> bool:
    """Reports whether a callable starts with anything but a transform that needs PIL or torch."""
    names = class_names(next(leaves(transform), None), _TORCHVISION)
    return not names or bool(names & _TAKE_ARRAYS)


def class_names(value: Any, package: str) -> set[str]:
    """Names the value's class and its bases, as far as they are of a package."""
    return {base.__name__ for base in type(value).__mro__ if base.__module__.startswith(package)}


def members(transform: Any) -> list[Any] | None:
    """Returns what one of torchvision's containers holds, or None for anything else."""
    if class_names(transform, _TORCHVISION) & _CONTAINERS:
        return list(transform.transforms)
    return list(transform) if class_names(transform, "torch.nn") & _CONTAINERS else None


def leaves(transform: Any) -> Iterator[Any]:
    """Yields the transforms inside any containers, in their order."""
    if (held := members(transform)) is None:
        yield transform
    for member in held or ():
        yield from leaves(member)
