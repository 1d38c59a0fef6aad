"""Sends live callables to the plugin's processes, in a file that has no name.

The file holds two pickles. The first is plain data, which the warm process reads: what the
operators are, and which libraries to import. Each worker loads its own copy of the second.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import io
import marshal
import operator
import os
import pickle
import socket
import sys
import types
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from .._engine import memory_file
from ..errors import PipelineError
from ..plugin_sdk import Operator
from . import fork_safety, fork_server, large_buffers, mapped
from .hosted import Hosted, libraries_here, versioned_packages
from .identity import Identity

# The process's own path stays behind the trainer's, whose folders a remote worker may lack.
_START = f"import sys; sys.path[:0] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"
_CONTROL_FD = 3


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


class Payload:
    """The file, which must stay alive for as long as the engine runs."""

    def __init__(self) -> None:
        self.fd = memory_file("cedar-engine-callables")
        weakref.finalize(self, os.close, self.fd)
        self.may_fork_trainer = False
        self._path = f"/proc/{os.getpid()}/fd/{self.fd}"

    def command(self) -> list[str]:
        """Returns the command of a warm process that is no fork."""
        return [sys.executable, "-c", _START, self._path, *map(os.path.abspath, sys.path)]

    def serve(self, control: socket.socket) -> None:
        """Makes this process the warm one."""
        fork_server.serve(control, _operators(self._path))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: Any, **options: Any) -> None:
        super().__init__(file, **options)
        self._buffers: dict[tuple[int, int], Any] = {}

    def reducer_override(self, value: Any) -> Any:
        if type(value).__module__ == "pyarrow.lib" and type(value).__name__.endswith("Buffer"):
            # Each slice of a table, such as a stream's shard, would bring all of the table along.
            first = self._buffers.setdefault((value.address, value.size), value)
            if first is not value:
                return operator.getitem, ((first,), 0)
        if isinstance(value, types.CodeType):  # cloudpickle drops the file that a traceback needs.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, np.ndarray) and (recipe := mapped.recipe(value)):
            return recipe
        return super().reducer_override(value)


def ship(targets: Mapping[Hosted, Any]) -> Payload:
    """Writes the targets to a file."""
    identities = {hosted: hosted.identify(target) for hosted, target in targets.items()}
    described = [
        (h, h.spec(targets[h], i), bool(i.generators), versioned_packages(i))
        for h, i in identities.items()
    ]
    modules = fork_safety.modules_used(identities.values())
    shared = sorted(m for m in modules if fork_safety.package_of(m) in fork_safety.SHARED)
    used = {(id(o), n): (o, n, v) for i in identities.values() for o, n, v in i.attributes}
    payload = Payload()
    with open(payload.fd, "wb", closefd=False) as file, _unfindable_by_value(identities):
        pickle.dump((sys.argv, shared, described), file)
        snapshots = list(_snapshots(used))
        buffers = large_buffers.Collected()
        try:
            pickler = _Pickler(file, buffer_callback=buffers)
            pickler.dump((list(targets.values()), list(filter(None, snapshots))))
        except Exception as error:
            name = next((h.name for h, t in targets.items() if _dumps(t) is None), "a callable")
            raise PipelineError(
                f"{name} cannot be sent to a worker process ({error}): have it open files, "
                "connections and locks on first use, instead of holding them, or pass workers=0"
            ) from error
        buffers.write(file)
    # A global that cannot be saved is a file, a connection or a lock. Each worker needs its own.
    payload.may_fork_trainer = all(snapshots) and fork_safety.callables_allow(
        identities.values(), modules
    )
    return payload


def _dumps(value: Any) -> bytes | None:
    file = io.BytesIO()
    try:
        _Pickler(file).dump(value)
    except Exception:
        return None
    return file.getvalue()


def _snapshots(used: Mapping[Any, tuple[Any, str, Any]]) -> Iterator[_Snapshot | None]:
    """Saves the globals that the callables use from modules, which a worker imports afresh.

    The user may have changed them since their import, as in ``config.SIZE = 96``. None stands
    for one that cannot be saved.
    """
    for owner, name, value in used.values():
        module = owner.__module__ if isinstance(owner, type) else getattr(owner, "__name__", None)
        defined_here = getattr(value, "__qualname__", None) == name
        if module in (None, "__main__") or defined_here or isinstance(value, types.ModuleType):
            continue
        if (data := _dumps(value)) is None:
            yield None
        else:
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
    """Is the warm process, where the engine starts that."""
    os.set_inheritable(_CONTROL_FD, False)
    operators = _operators(path)
    os.setpgid(0, 0)  # From here on it must outlive the engine, for long enough to end its forks.
    fork_server.serve(socket.socket(fileno=_CONTROL_FD), operators)


def _operators(path: str) -> list[Operator]:
    """Imports a payload's libraries, and leaves the rest to each worker."""
    with open(path, "rb") as file:
        # A module may parse its arguments when it is imported.
        sys.argv, shared, described = pickle.load(file)
        start = file.tell()
    for module in shared:
        with contextlib.suppress(Exception):  # The worker that needs it reports that.
            importlib.import_module(module)
    for _, spec, _, packages in described:
        spec["libraries"] = libraries_here(packages)

    @functools.cache
    def load_all() -> list[Any]:
        with open(path, "rb") as file:
            file.seek(start)
            targets, snapshots = pickle.load(file, buffers=large_buffers.mapped(file))
        for snapshot in snapshots:
            snapshot.restore()
        return list(targets)

    def load(index: int) -> Any:
        return load_all()[index]

    return [
        hosted.operator(spec, functools.partial(load, index), has_generators)
        for index, (hosted, spec, has_generators, _) in enumerate(described)
    ]
