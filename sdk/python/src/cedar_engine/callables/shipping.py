"""Sends live callables to the plugin's processes, in a file that has no name.

The file holds two pickles. The first is plain data, so that a process can describe its operators
at once, and all processes can then do the slow imports of the second side by side.
"""

from __future__ import annotations

import contextlib
import functools
import io
import marshal
import os
import pickle
import sys
import types
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from .._engine import memory_file
from ..errors import PipelineError
from ..plugin_sdk import serve
from . import mapped
from .hosted import Hosted, libraries_here, versioned_packages
from .identity import Identity

# The process's own path stays behind the trainer's, whose folders a remote worker may lack.
_START = f"import sys; sys.path[:0] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"


class _Snapshot(NamedTuple):
    module: str
    path: list[str]  # of attributes, from the module
    digest: str
    data: bytes

    def restore(self) -> None:
        owner = sys.modules.get(self.module)  # If nothing has imported it, nothing needs it.
        *outer, name = self.path
        for part in outer:
            owner = getattr(owner, part, None)
        if owner is not None and Identity(getattr(owner, name, None)).digest != self.digest:
            setattr(owner, name, pickle.loads(self.data))


class _Payload:
    def __init__(self) -> None:
        self.fd = memory_file("cedar-engine-callables")
        weakref.finalize(self, os.close, self.fd)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):  # cloudpickle drops the file that a traceback needs.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, np.ndarray) and (recipe := mapped.recipe(value)):
            return recipe
        return super().reducer_override(value)


def ship(targets: Mapping[Hosted, Any]) -> tuple[list[str], object]:
    """Returns the command that serves the targets, and the payload that it needs to stay alive."""
    identities = {hosted: hosted.identify(target) for hosted, target in targets.items()}
    header = [
        (h, h.spec(targets[h], i), bool(i.generators), versioned_packages(i))
        for h, i in identities.items()
    ]
    used = {(id(o), n): (o, n, v) for i in identities.values() for o, n, v in i.attributes}
    payload = _Payload()
    with open(payload.fd, "wb", closefd=False) as file, _unfindable_by_value(identities):
        pickle.dump((sys.argv, header), file)
        try:
            _Pickler(file).dump((list(targets.values()), list(_snapshots(used))))
        except Exception as error:
            name = next((h.name for h, t in targets.items() if _dumps(t) is None), "a callable")
            raise PipelineError(
                f"{name} cannot be sent to a worker process ({error}): have it open files, "
                "connections and locks on first use, instead of holding them"
            ) from error
    paths = [os.path.abspath(path) for path in sys.path]
    return [sys.executable, "-c", _START, f"/proc/{os.getpid()}/fd/{payload.fd}", *paths], payload


def _dumps(value: Any) -> bytes | None:
    file = io.BytesIO()
    try:
        _Pickler(file).dump(value)
    except Exception:
        return None
    return file.getvalue()


def _snapshots(used: Mapping[Any, tuple[Any, str, Any]]) -> Iterator[_Snapshot]:
    """Saves the globals that the callables use from modules, which a worker imports afresh.

    The user may have changed them since their import, as in ``config.SIZE = 96``.
    """
    for owner, name, value in used.values():
        module = owner.__module__ if isinstance(owner, type) else getattr(owner, "__name__", None)
        defined_here = getattr(value, "__qualname__", None) == name
        if module in (None, "__main__") or defined_here or isinstance(value, types.ModuleType):
            continue
        if (data := _dumps(value)) is not None:
            outer = owner.__qualname__.split(".") if isinstance(owner, type) else []
            yield _Snapshot(str(module), [*outer, name], Identity(value).digest, data)


@contextlib.contextmanager
def _unfindable_by_value(identities: Mapping[Hosted, Identity]) -> Iterator[None]:
    """Pickles by value the modules that were loaded by path, which a worker cannot import."""
    names = {name for identity in identities.values() for name in identity.own_modules}
    names -= {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    modules = [sys.modules[n] for n in names if n in sys.modules and not _findable(n)]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _findable(module: str) -> bool:
    top = module.partition(".")[0]
    finders = (getattr(finder, "find_spec", None) for finder in sys.meta_path)
    return any(find and find(top, None) for find in finders)


def main(path: str) -> None:
    """Serves the operators of a payload."""
    with open(path, "rb") as file:
        sys.argv, header = pickle.load(file)  # A module may parse its arguments when imported.
        start = file.tell()
        for _, spec, _, packages in header:
            spec["libraries"] = libraries_here(packages)

        @functools.cache
        def load_all() -> list[Any]:
            file.seek(start)  # An earlier try may have failed.
            targets, snapshots = pickle.load(file)
            for snapshot in snapshots:
                snapshot.restore()
            return list(targets)

        def load(index: int) -> Any:
            return load_all()[index]

        serve(
            *(
                hosted.operator(spec, functools.partial(load, index), has_generators)
                for index, (hosted, spec, has_generators, _) in enumerate(header)
            )
        )
