"""One callable or dataset as an operator."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Callable
from typing import Any

from ..plugin_sdk import datasets, sources
from ..plugin_sdk.operators import Declared, Operator, make_spec
from . import generators
from .identity import Identity

_FIELD = "value"  # Each step's `field` key renames it.


@dataclasses.dataclass(frozen=True)
class Hosted:
    """How a callable is used. ``flags`` may hold "field" or "key", and "deterministic"."""

    name: str
    kind: str
    flags: tuple[str, ...]

    def identify(self, target: Any) -> Identity:
        return Identity(target, _root_of(target) if self.kind == "source" else None)

    def spec(self, target: Any, identity: Identity) -> dict[str, Any]:
        declared: Declared = {"deterministic": "deterministic" in self.flags}
        if "field" in self.flags or "key" in self.flags:
            declared["field"] = "key" if "key" in self.flags else _FIELD
        spec = make_spec(self.name, self.kind, declared)
        spec["code"] = " ".join((self.kind, *self.flags, identity.digest))
        spec["libraries"] = sources.library_versions({"numpy", *identity.libraries})
        spec["libraries"] += f", python {sys.version_info.major}.{sys.version_info.minor}"
        if self.kind == "source":
            spec["dataset"] = datasets.describe(target)
        return spec

    def operator(
        self, spec: dict[str, Any], load: Callable[[], Any], has_generators: bool
    ) -> Operator:
        def load_function() -> Any:
            target = load()
            if has_generators:
                target = _Seeded(target, self.identify(target).generators)
            return (lambda: target) if self.kind == "source" else target

        return Operator(spec, load_function)


class _Seeded:
    """A callable or a dataset whose own generators are seeded before each use."""

    def __init__(self, target: Any, held: list[Any]) -> None:
        self._target, self._held = target, held

    def __call__(self, data: Any) -> Any:
        generators.seed(self._held)
        return self._target(data)

    def __getitem__(self, index: int) -> Any:
        generators.seed(self._held)
        return self._target[index]

    def __len__(self) -> int:
        return len(self._target)


def _root_of(dataset: Any) -> str | None:
    """Finds a dataset's folder where torchvision keeps it, through wrappers such as Subset."""
    if isinstance(root := getattr(dataset, "root", None), (str, os.PathLike)):
        return os.fsdecode(root)
    inner = getattr(dataset, "dataset", None)
    return None if inner is None else _root_of(inner)
