"""Whether the engine can run here. Where it cannot, the package must still import."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

from .errors import EngineError

_PACKAGE = Path(__file__).resolve().parent


def _find_binary() -> str | None:
    roots = _PACKAGE, *_PACKAGE.parents[3:4]  # a wheel's, then a checkout's
    paths = (root / "bin" / "cedar-engine" for root in roots)
    return os.environ.get("CEDAR_ENGINE") or next((str(p) for p in paths if p.is_file()), None)


def why_no_engine() -> str | None:
    """Says why this process cannot start an engine, if it cannot."""
    system: str = sys.platform
    if system != "linux":
        names = {"darwin": "macOS", "win32": "Windows"}
        return f"it needs Linux, and this is {names.get(system, system)}"
    if _find_binary() is not None:
        return None
    if (_PACKAGE.parent.parent / "hatch_build.py").is_file():
        return "it is not built; run `make build`, or set CEDAR_ENGINE to its path"
    return "this wheel has none; those for Linux on x86-64 and arm64, from glibc 2.28 on, have it"


def require_engine() -> None:
    if why := why_no_engine():
        raise EngineError(
            f"the engine cannot run here: {why}. Only cedar_engine.DataLoader works without it"
        )


def binary() -> str:
    """Returns the path of the engine that this package runs."""
    path = _find_binary()
    if path is None:
        require_engine()
    return str(path)


def register_at_fork(**hooks: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):  # Windows has no fork.
        os.register_at_fork(**hooks)
