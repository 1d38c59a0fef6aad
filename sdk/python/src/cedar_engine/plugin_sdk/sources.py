"""Tells the user's code from installed libraries, and identifies it by its files."""

from __future__ import annotations

import ast
import functools
import hashlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

_STANDARD = tuple(
    {os.path.realpath(sysconfig.get_path(n)) + os.sep for n in ("stdlib", "platstdlib")}
)
# The package that holds this SDK counts as installed even in a checkout, or as a project's copy.
_OWN = os.path.realpath(Path(__file__).parents[(__package__ or "").startswith("cedar_engine.")])


@functools.cache
def is_library(file: str | None) -> bool:
    """Reports whether a module's or a function's file belongs to Python or an installed package."""
    if not file or file.startswith("<frozen"):
        return True
    path = os.path.realpath(file)
    installed = {"site-packages", "dist-packages"} & set(path.split(os.sep))
    return bool(installed) or path.startswith((*_STANDARD, _OWN + os.sep))


def files_of(name: str) -> list[Path]:
    """Lists the files of the user's own top-level module or package, without importing it."""
    try:
        spec = importlib.util.find_spec(name.partition(".")[0])
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    if folders := spec.submodule_search_locations:
        own = [folder for folder in folders if not is_library(os.path.join(folder, "_"))]
        return sorted(file for folder in own for file in Path(folder).rglob("*.py"))
    return (
        [Path(spec.origin)]
        if spec.has_location and spec.origin and not is_library(spec.origin)
        else []
    )


def digest(files: Iterable[Path]) -> str:
    """Hashes the content of files, and of all the user's modules that they import anywhere."""
    sums: dict[Path, str] = {}
    followed: set[str] = set()
    pending = list(files)
    while pending:
        file = pending.pop().resolve()
        if file not in sums and file.is_file():
            content = file.read_bytes()
            sums[file] = hashlib.sha256(content).hexdigest()
            for name in set(_imports(content)) - followed:
                followed.add(name)
                pending += files_of(name)
    return hashlib.sha256(" ".join(sorted(sums.values())).encode()).hexdigest()


def _imports(content: bytes) -> Iterator[str]:
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def program_digest(also: Iterable[str]) -> str:
    """Identifies this program by its arguments, the user's loaded modules and some more files."""
    loaded = (getattr(m, "__dict__", {}).get("__file__") for m in list(sys.modules.values()))
    files = [
        Path(f) for f in loaded if isinstance(f, str) and os.path.isabs(f) and not is_library(f)
    ]
    code = digest(files + [Path(file) for file in also])
    return hashlib.sha256(repr((code, sys.argv[1:])).encode()).hexdigest()


def library_versions(modules: Iterable[str]) -> str:
    """Names the versions of those loaded packages that have one, for cache keys."""
    packages = sorted({name.partition(".")[0] for name in modules} - sys.stdlib_module_names)
    versions = (
        (p, getattr(sys.modules.get(p), "__dict__", {}).get("__version__")) for p in packages
    )
    return ", ".join(f"{name} {version}" for name, version in versions if isinstance(version, str))
