"""Tells the transforms of other libraries by their classes, without importing those libraries."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

_CONTAINERS = {"Compose", "RandomApply", "RandomChoice", "RandomOrder", "Sequential"}
TORCHVISION = "torchvision.transforms"
# The transforms of torchvision that take a NumPy array.
TAKE_ARRAYS = {"ToImage", "ToPILImage", "ToTensor", "Lambda"}


def takes_arrays(transform: Any) -> bool:
    """Reports whether a callable starts with anything but a transform that needs PIL or torch."""
    names = class_names(next(leaves(transform), None), TORCHVISION)
    return not names or bool(names & TAKE_ARRAYS)


def class_names(value: Any, package: str) -> set[str]:
    """Names the value's class and its bases, as far as they are of a package."""
    return {base.__name__ for base in type(value).__mro__ if base.__module__.startswith(package)}


def members(transform: Any) -> list[Any] | None:
    """Returns what one of torchvision's containers holds, or None for anything else."""
    if class_names(transform, TORCHVISION) & _CONTAINERS:
        return list(transform.transforms)
    return list(transform) if class_names(transform, "torch.nn") & _CONTAINERS else None


def leaves(transform: Any) -> Iterator[Any]:
    """Yields the transforms inside any containers, in their order."""
    if (held := members(transform)) is None:
        yield transform
    for member in held or ():
        yield from leaves(member)
