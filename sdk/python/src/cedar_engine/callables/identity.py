"""Identifies a callable by its name, its code and the values that it captures.

The digest is the same in every process, wherever the files lie, which pickled bytes are not. The
user's own functions and classes count by their compiled code, so comments and line numbers do not.
Those of installed libraries count by name.
"""

from __future__ import annotations

import contextlib
import copyreg
import dis
import enum
import functools
import hashlib
import json
import os
import re
import sys
import types
from collections.abc import Iterable, Iterator, Mapping, MappingView
from typing import Any

import numpy as np

from ..plugin_sdk import sources
from . import generators, mapped
from .recognition import class_names

_ATOMS = (type(None), bool, int, float, complex, type(...))
_LONG_LIST = 256
_CALL_FLAGS = 0x0C | 0x20  # *args, **kwargs, generator


class Identity:
    """Walks all that one callable or dataset can reach, and notes what it finds on the way."""

    def __init__(self, target: Any, root: str | None = None) -> None:
        """Paths count from ``root``, so that moving a dataset's folder does not change it."""
        self.generators: list[Any] = []
        self.libraries: set[str] = set()
        self.own_modules: set[str] = set()
        self.attributes: list[tuple[Any, str, Any]] = []
        """The globals and class attributes of the user's that it uses: owner, name and value."""
        self.names_cuda = False
        self._root = root
        # Holding each value keeps a temporary's id from being used again.
        self._seen: dict[int, tuple[Any, bytes]] = {}
        self.digest = self._of(target).hex()

    def reached(self) -> Iterator[Any]:
        """Yields every object that the walk has met, but for numbers and strings."""
        return (value for value, _ in self._seen.values())

    def _of(self, value: Any) -> bytes:
        if type(value) in _ATOMS:
            return _hash(repr(value).encode())
        if type(value) is str:
            self.names_cuda |= value.startswith("cuda")
            return _hash(ascii(self._relative(value)).encode())
        if id(value) not in self._seen:
            self._seen[id(value)] = value, _hash(b"cycle %d" % len(self._seen))
            self._seen[id(value)] = value, _hash(b"".join(self._parts(value)))
        return self._seen[id(value)][1]

    def _relative(self, text: str) -> str:
        if self._root and (text == self._root or text.startswith(os.path.join(self._root, ""))):
            return text[len(self._root) :].lstrip(os.sep)
        return text

    def _parts(self, value: Any) -> list[bytes]:
        kind = type(value)
        if kind in (set, frozenset):
            return [b"set", *sorted(map(self._of, value))]
        if kind in (bytes, bytearray):
            return [b"bytes", value]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            data = np.ascontiguousarray(mapped.content(value)).reshape(-1).view(np.uint8)
            return [repr((value.dtype.descr, value.shape)).encode(), _hash(data)]
        if kind is list and len(value) > _LONG_LIST and (text := self._as_json(value)):
            return [text]
        return [self._of(part) for part in self._contents(value)]

    def _as_json(self, values: list[Any]) -> bytes | None:
        """Takes a million file names and labels in a fraction of a second."""
        try:
            text = json.dumps(values)
        except (TypeError, ValueError):
            return None
        if self._root:
            text = text.replace(json.dumps(os.path.join(self._root, ""))[:-1], '"')
        return text.encode()

    def _contents(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        yield kind.__qualname__
        if kind in (list, tuple) or isinstance(value, MappingView):
            yield from value
        elif kind in (dict, types.MappingProxyType):
            yield from (part for item in _items(value) for part in item)
        elif isinstance(value, types.FunctionType):
            yield from self._function(value)
        elif isinstance(value, types.CodeType):
            yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
            yield from (value.co_argcount, value.co_flags & _CALL_FLAGS)
            yield getattr(value, "co_exceptiontable", b"")
        elif isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, types.ModuleType):
            self.libraries.add(value.__name__)
            yield value.__name__
            yield sources.digest(sources.files_of(value.__name__)) if _is_own(value) else ""
        else:
            yield from self._instance(value)

    def _function(self, function: types.FunctionType) -> Iterator[Any]:
        code = function.__code__
        yield from (function.__qualname__, function.__defaults__, function.__kwdefaults__)
        instructions: list[dis.Instruction] = []
        if sources.is_library(code.co_filename):
            self.libraries.add(str(function.__module__))
            yield from (function.__module__, vars(function).get("__wrapped__"))
            if "<" not in function.__qualname__ and "__wrapped__" not in vars(function):
                return
        else:
            self.own_modules.add(str(function.__module__))
            yield from (code, vars(function))
            instructions = list(instructions_of(code))
        names = [i.argval for i in instructions if isinstance(i.argval, str)]
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable with no value yet
                yield from self._used(cell.cell_contents, names)
        scope = function.__globals__
        for index, instruction in enumerate(instructions):
            name = instruction.argval
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in scope:
                module = sys.modules.get(scope.get("__name__", ""))
                self.attributes.append((module, name, scope[name]))
                yield from self._used(scope[name], names)
            elif instruction.opname == "IMPORT_NAME":
                level = instructions[index - 2].argval  # above 0 in a relative import
                yield sources.digest(sources.files_of(scope["__package__"] if level else name))

    def _used(self, value: Any, names: list[str]) -> Iterator[Any]:
        """Of one of the user's modules, only the attributes that the code can name matter."""
        if not (isinstance(value, types.ModuleType) and _is_own(value)):
            yield value
            return
        for name in dict.fromkeys(names):
            if name in vars(value):
                self.attributes.append((value, name, vars(value)[name]))
                yield from self._used(vars(value)[name], [n for n in names if n != name])

    def _class(self, cls: type) -> Iterator[Any]:
        yield cls.__qualname__
        module = sys.modules.get(cls.__module__)
        if module is not None and not _is_own(module):
            self.libraries.add(cls.__module__)
            yield cls.__module__
            return
        self.own_modules.add(cls.__module__)
        yield cls.__bases__
        for name, value in list(vars(cls).items()):
            # Python keeps its own books under such names, and pickling adds to them.
            bookkeeping = (name.startswith("__") and name.endswith("__")) or name == "_abc_impl"
            if not bookkeeping or isinstance(value, types.FunctionType):
                if not hasattr(type(value), "__get__") and not issubclass(cls, enum.Enum):
                    self.attributes.append((cls, name, value))
                yield from (name, value)

    def _instance(self, value: Any) -> Iterator[Any]:
        torch, datasets = sys.modules.get("torch"), sys.modules.get("datasets")
        if generators.is_generator(value):
            self.generators.append(value)  # It is seeded for each sample, so its state is moot.
        elif isinstance(value, types.MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, functools.cached_property):
            yield value.func
        elif isinstance(value, (staticmethod, classmethod)):
            yield value.__func__
        elif isinstance(value, np.ndarray):
            yield value.tolist()
        elif isinstance(value, os.PathLike):
            yield os.fspath(value)
        elif torch and isinstance(value, torch.Tensor) and value.layout == torch.strided:
            dense = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8)
            yield from (str(value.dtype), tuple(value.shape), dense.numpy())
        elif hasattr(datasets, "DatasetDict") and isinstance(value, vars(datasets)["Dataset"]):
            yield from (value._fingerprint, value.format["type"], value.format["format_kwargs"])
        elif value is not os.environ:
            yield type(value)
            yield from _state(value)


def _items(mapping: Mapping[Any, Any]) -> Iterable[tuple[Any, Any]]:
    """Returns a dict's items in an order that is the same in the next run.

    albumentations fills its table of methods from a set, whose order follows the hash seed. Where
    that seed is fixed the order already repeats, and stored checkpoints rest on it.
    """
    first = next(iter(mapping.values()), None)
    is_table = isinstance(first, types.MethodType) and class_names(first.__self__, "albumentations")
    if is_table and not _hash_seed_is_fixed():
        return sorted(mapping.items(), key=lambda item: str(item[0]))
    return mapping.items()


def _hash_seed_is_fixed() -> bool:
    # Scripts often set the variable in os.environ, where it comes too late to count.
    with open("/proc/self/environ", "rb") as at_start:
        return re.search(rb"(^|\0)PYTHONHASHSEED=\d", at_start.read()) is not None


def _state(value: Any) -> Iterator[Any]:
    """Yields what it would take to build the value again."""
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        recipe: Any = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:  # A lock or an open file has no state that could be compared.
        yield getattr(value, "__dict__", None)
        return
    if isinstance(recipe, str):  # It goes by name, as a function under lru_cache does.
        yield from (recipe, getattr(value, "__module__", None), getattr(value, "__wrapped__", None))
    else:
        yield from (list(part) if isinstance(part, Iterator) else part for part in recipe)


def instructions_of(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Yields the instructions of a function, and of those that it defines."""
    yield from (i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from instructions_of(constant)


def _is_own(module: types.ModuleType) -> bool:
    folders = vars(module).get("__path__")  # A namespace package has no file.
    file = vars(module).get("__file__") or next(iter(folders or ()), None)
    return module.__name__ == "__main__" or not sources.is_library(file)


def _hash(data: Any) -> bytes:
    return hashlib.sha256(data).digest()
