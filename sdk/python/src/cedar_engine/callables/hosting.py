"""Adds the plugin that runs a pipeline's callables to its document."""

from __future__ import annotations

import dataclasses
import re
import sys
from collections.abc import Callable, Container, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from .._engine import Engine
from .._step import Call, Step
from . import by_name, fork_safety, in_process, shipping, trainer_fork
from .hosted import Hosted

_PLUGIN = "python"
_NO_COMMAND = "import sys; sys.exit('with workers=0, Python steps run only in their own process')"

# Callables are imported by name in a later run, sent to workers, or called in this process.
Mode: TypeAlias = Literal["saved", "workers", "in_process"]


class Hosting(NamedTuple):
    """What a document's callables need of this process, for as long as it is open."""

    plugin: str
    start: Callable[[Engine], str | None]

    def fork_servers(self, engine: Engine) -> dict[str, str]:
        """Starts what will give the engine its workers, unless the plugin's command has to."""
        address = self.start(engine)
        return {} if address is None else {self.plugin: address}


def host(
    steps: list[Step],
    plugins: dict[str, Any],
    settings: Mapping[str, Any],
    mode: Mode,
    directory: str,
) -> tuple[dict[int, Step], Hosting | None]:
    """Adds one entry to ``plugins``, so that all callables share processes and round trips.

    Returns the step to write in each one's place, by its ``id()``.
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
    if mode == "saved":
        plugins[plugin] = {"command": by_name.command(targets), **settings}
        return written, None
    if mode == "in_process":
        command = [sys.executable, "-c", _NO_COMMAND]
        plugins[plugin] = {"command": command, "forks": True, **settings, "processes": 1}
        served = in_process.operators(targets)
        return written, Hosting(plugin, lambda engine: in_process.start(engine, served))
    payload = shipping.ship(targets)
    plugins[plugin] = {"command": payload.command(), "forks": True, **settings}
    # Libraries read these as they are imported, which the trainer has done.
    needs_new = bool(settings.get("env")) or settings.get("threads", 1) != 1

    def start(engine: Engine) -> str | None:
        if payload.may_fork_trainer and not needs_new and fork_safety.trainer_allows():
            return trainer_fork.start(engine, payload.serve, directory)
        return None

    return written, Hosting(plugin, start)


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
