"""Chooses the adapter through which a transform of another library runs."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from .recognition import TAKE_ARRAYS, TORCHVISION, class_names, leaves, takes_arrays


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
    kinds = [class_names(leaf, TORCHVISION) for leaf in leaves(target)]
    if all(not names or "Lambda" in names for names in kinds):
        return None
    # With field=, a function of the user's own gets an array, as it does outside a Compose.
    arrays = takes_arrays(target) if has_field else bool(kinds[0] & (TAKE_ARRAYS - {"Lambda"}))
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
