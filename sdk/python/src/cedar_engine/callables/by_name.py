"""Callables that a saved document names by their module, for a later run to import.

The plugin's command is ``python -m cedar_engine.callables [--path=DIR]... OPERATOR...``, where an
operator is written ``NAME=KIND[,FLAG]...:MODULE:FUNCTION``.
"""

from __future__ import annotations

import pkgutil
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import PipelineError
from ..plugin_sdk import Operator, serve, sources
from .hosted import Hosted

_PATH = "--path="
_OPERATOR = re.compile(
    r"(\w+)=(map|filter|flat_map|warp)((?:,(?:field|key|deterministic|moves_pixels))*):(.+:.+)"
)


def command(targets: Mapping[Hosted, Any]) -> list[str]:
    """Returns the command that serves the targets, or refuses one that cannot be imported."""
    paths, operators = [], []
    for hosted, target in targets.items():
        reference = _reference(hosted, target)
        operators.append(f"{hosted.name}={','.join((hosted.kind, *hosted.flags))}:{reference}")
        module = reference.partition(":")[0]
        file = getattr(sys.modules[module], "__file__", None)
        if file and not sources.is_library(file):
            depth = module.count(".") + (Path(file).stem == "__init__")
            paths.append(f"{_PATH}{Path(file).absolute().parents[depth]}")
    return [sys.executable, "-m", "cedar_engine.callables", *dict.fromkeys(paths), *operators]


def _reference(hosted: Hosted, target: Any) -> str:
    if hosted.kind == "source":
        raise PipelineError(
            "to_yaml() cannot write from_dataset() or from_iterable(), as their data cannot be "
            "imported by name: open a dataset in a plugin's @source function instead"
        )
    owner = getattr(target, "__objclass__", target)  # as for str.lower
    module, name = getattr(owner, "__module__", None), getattr(target, "__qualname__", None)
    try:
        if module != "__main__" and pkgutil.resolve_name(f"{module}:{name}") == target:
            return f"{module}:{name}"
    except (ImportError, AttributeError, ValueError):
        pass
    raise PipelineError(
        f"to_yaml() cannot write the callable {name or hosted.name}, as it cannot be imported by "
        "name: make it a function at the top level of a module other than the main script"
    )


def main(words: list[str]) -> None:
    """Serves the operators that a command names."""
    sys.path[:0] = [word.removeprefix(_PATH) for word in words if word.startswith(_PATH)]
    serve(*(_operator(word) for word in words if not word.startswith(_PATH)))


def _operator(word: str) -> Operator:
    match = _OPERATOR.fullmatch(word)
    if match is None:
        sys.exit(f"{word} is no operator: write NAME=KIND[,field][,deterministic]:MODULE:FUNCTION")
    name, kind, flags, reference = match.groups()
    hosted = Hosted(name, kind, tuple(flags.split(",")[1:]))
    target = pkgutil.resolve_name(reference)
    identity = hosted.identify(target)
    return hosted.operator(hosted.spec(target, identity), lambda: target, bool(identity.generators))
