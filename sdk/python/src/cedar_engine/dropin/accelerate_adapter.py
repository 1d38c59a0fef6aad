"""Accelerate rebuilds every loader with torch's own class. This keeps a drop-in a drop-in."""

from __future__ import annotations

import functools
import sys
from typing import Any

from .loader import adopt_if_rebuilt


def install(module: str) -> None:
    """Wraps the one place where ``prepare`` and ``skip_first_batches`` build their loaders."""
    adapter = sys.modules[module].DataLoaderAdapter
    build = adapter.__init__

    @functools.wraps(build)
    def build_and_adopt(self: Any, *args: Any, **kwargs: Any) -> None:
        build(self, *args, **kwargs)
        adopt_if_rebuilt(self.base_dataloader)

    adapter.__init__ = build_and_adopt
