"""Adds the plugin that runs a pipeline's callables to its document."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Container, Mapping
from typing import Any

from .._step import Call, Step
from . import by_name, shipping
from .hosted import Hosted

_PLUGIN = "python"


def host(
    steps: list[Step], plugins: dict[str, Any], settings: Mapping[str, Any], portable: bool
) -> tuple[dict[int, Step], object]:
    """Adds one entry to ``plugins``, so that all callables share processes and round trips.

    Returns the step to write in each one's place, by its ``id()``, and the payload that must stay
    alive for as long as the engine runs.
    """
    plugin = _unused(_PLUGIN, plugins)
    uses: dict[tuple[int, str, tuple[str, ...]], Hosted] = {}
    targets: dict[Hosted, Any] = {}
    written = {}
    for step in steps:
        assert step.call is not None
        flags = _flags(step.call, step.field)
        use = id(step.call.function), step.call.kind, flags
        if use not in uses:
            name = re.sub(r"^(?=\d)|^$|\W", "_", step.op.strip("<>"), flags=re.ASCII)
            uses[use] = Hosted(_unused(name, {h.name for h in targets}), step.call.kind, flags)
            targets[uses[use]] = step.call.function
        field = None if "key" in flags else step.field
        written[id(step)] = dataclasses.replace(step, op=f"{plugin}.{uses[use].name}", field=field)
    command, payload = (by_name.command(targets), None) if portable else shipping.ship(targets)
    plugins[plugin] = {"command": command, **settings}
    return written, payload


def _flags(call: Call, field: str | None) -> tuple[str, ...]:
    takes = (
        () if field is None else ("key" if (call.kind, field) == ("filter", "key") else "field",)
    )
    return (*takes, "deterministic") if call.deterministic else takes


def _unused(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
