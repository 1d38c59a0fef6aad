"""Makes Lightning and Accelerate recognize a loader. It imports neither.

Both treat only a DataLoader specially, and have no way to register another type. So each adapter
wraps the methods through which they take up a loader, and passes all else through.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

_FOR_LOADERS = {
    "accelerate": "._accelerate",
    "lightning.pytorch": "._lightning",
    "pytorch_lightning": "._lightning",
}
_attached: set[str] = set()
_waiting: dict[str, str] = {}  # the adapter of each module that has not been seen yet


def attach(adapters: Mapping[str, str] = _FOR_LOADERS) -> None:
    """Adapts the modules that are imported, and the others whenever they are."""
    _waiting.update({name: adapters[name] for name in adapters.keys() - _attached})
    _attached.update(adapters)
    for name in list(_waiting):
        if sys.modules.get(name) is not None:
            _adapt(name)
    if _waiting and _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def _adapt(name: str) -> None:
    if adapter := _waiting.pop(name, None):
        importlib.import_module(adapter, __package__).install(name)


class _Finder:
    """Leaves the finding to the other finders, and adapts a package once it has been run."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        others = (
            finder
            for finder in sys.meta_path
            if finder is not self and hasattr(finder, "find_spec")
        )
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        run = spec.loader.exec_module

        def run_and_adapt(module: ModuleType) -> None:
            run(module)
            _adapt(module.__name__)

        spec.loader.exec_module = run_and_adapt  # type: ignore[method-assign]
        return spec


_finder = _Finder()
