"""One callable or dataset as an operator."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from ..plugin_sdk import datasets, sources, streams
from ..plugin_sdk.operators import Declared, Operator, make_spec
from . import fork_safety, generators
from .adapted import Adapter, adapter_of
from .identity import Identity

_FIELD = "value"  # Each step's `field` key renames it.


@dataclasses.dataclass(frozen=True)
class Hosted:
    """How a callable is used. ``flags`` may hold "field" or "key", and properties."""

    name: str
    kind: str
    flags: tuple[str, ...]

    def identify(self, target: Any) -> Identity:
        return Identity(target, _root_of(target) if self.kind == "source" else None)

    def spec(self, target: Any, identity: Identity) -> dict[str, Any]:
        declared: Declared = {"deterministic": "deterministic" in self.flags}
        if "moves_pixels" in self.flags:
            declared["moves_pixels"] = True
        if "field" in self.flags or "key" in self.flags:
            declared["field"] = "key" if "key" in self.flags else _FIELD
        adapter = self._adapter(target)
        if adapter and adapter.field:
            declared.setdefault("field", adapter.field)
        spec = make_spec(self.name, self.kind, declared)
        if adapter:
            spec["with_targets"] = True
        spec["code"] = " ".join((self.kind, *self.flags, identity.digest))
        spec["libraries"] = libraries_here(versioned_packages(identity))
        if self.kind == "source":
            spec["dataset"] = streams.describe(target)
        if isinstance(target, streams.Stream) and target.code:
            spec["code"] = target.code
        return spec

    def _adapter(self, target: Any) -> Adapter | None:
        # An adapter is no part of the identity, so checkpoints outlast changes to its code.
        return adapter_of(target, "field" in self.flags) if self.kind == "map" else None

    def operator(
        self, spec: dict[str, Any], load: Callable[[], Any], has_generators: bool
    ) -> Operator:
        def load_function() -> Any:
            target = load()
            if isinstance(target, streams.Stream):  # It seeds its generators for each iterator.
                return lambda: target
            held = self.identify(target).generators if has_generators else []
            if adapter := self._adapter(target):
                target = adapter.load()
            if held:
                target = _Seeded(target, held)
            return (lambda: target) if self.kind == "source" else target

        return Operator(spec, load_function)


def versioned_packages(identity: Identity) -> list[str]:
    """Names the installed packages that a callable's results rest on, where they have a version."""
    packages = sorted({name.partition(".")[0] for name in ("numpy", *identity.libraries)})
    return [package for package in packages if sources.library_versions([package])]


def libraries_here(packages: Iterable[str]) -> str:
    """Names this process's versions, which on a remote worker may not be the trainer's."""
    python = f"python {sys.version_info.major}.{sys.version_info.minor}"
    return ", ".join([*map(_version_here, packages), python])


def _version_here(package: str) -> str:
    # The answer must not depend on whether a worker is a fork of the trainer, which has them all.
    if package not in sys.modules or package not in fork_safety.SHARED:
        from importlib import metadata  # It is slow to import, but far less so than torch.

        try:
            return f"{package} {metadata.version(package)}"
        except metadata.PackageNotFoundError:  # It is installed under another name, as PIL is.
            with contextlib.suppress(ImportError):
                importlib.import_module(package)
    return sources.library_versions([package]) or f"no {package}"


class _Seeded:
    """A callable or a dataset whose own generators are seeded before each use."""

    def __init__(self, target: Any, held: list[Any]) -> None:
        self._target, self._held = target, held

    def __call__(self, data: Any) -> Any:
        generators.seed(self._held)
        return self._target(data)

    def __getitem__(self, index: int) -> Any:
        generators.seed(self._held)
        return datasets.item(self._target, index)

    def __len__(self) -> int:
        return len(self._target)


def _root_of(dataset: Any) -> str | None:
    """Finds a dataset's folder where torchvision keeps it, through wrappers such as Subset."""
    if isinstance(root := getattr(dataset, "root", None), (str, os.PathLike)):
        return os.fsdecode(root)
    inner = getattr(dataset, "dataset", None)
    return None if inner is None else _root_of(inner)
