"""Adds the plugin that runs a pipeline's callables, and the one for its table, to its document."""

from __future__ import annotations

import dataclasses
import functools
import re
import socket
import sys
from collections.abc import Callable, Container, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from .._engine import Engine
from .._step import TABLE, Call, Step
from ..errors import PipelineError
from ..tables.table import Table
from . import by_name, fork_safety, fork_server, in_process, shipping, trainer_fork
from .hosted import Hosted

_PLUGIN = "python"
_TABLE_SOURCE = "rows"
_TABLE_START_SECONDS = 24 * 3600  # Its content is hashed first, however large it is.

# Callables are imported by name in a later run, sent to workers, or called in this process.
Mode: TypeAlias = Literal["saved", "workers", "in_process"]


class Hosting(NamedTuple):
    """What one of a document's plugins needs of this process, for as long as that is open."""

    plugin: str
    start: Callable[[Engine], str | None]
    """Starts a fork server and returns its address, or None to leave that to the command."""
    has_command: bool  # If not, a process that the document is sent to needs `start` too.


def host(
    steps: list[Step],
    plugins: dict[str, Any],
    settings: Mapping[str, Any],
    mode: Mode,
    directory: str,
) -> tuple[dict[int, Step], tuple[Hosting, ...]]:
    """Adds entries to ``plugins``. Returns the step to write in each one's place, by ``id()``."""
    written: dict[int, Step] = {}
    hostings = []
    for step in steps:
        if step.op == TABLE:
            written[id(step)], hosting = _host_table(step, plugins, mode, directory)
            hostings.append(hosting)
    if callables := [step for step in steps if step.op != TABLE]:
        theirs, their_hosting = _host_callables(callables, plugins, settings, mode, directory)
        written |= theirs
        hostings += filter(None, [their_hosting])
    return written, tuple(hostings)


def _host_table(
    step: Step, plugins: dict[str, Any], mode: Mode, directory: str
) -> tuple[Step, Hosting]:
    """A table has processes of its own, since only a fork of the trainer sees it with no copy."""
    if mode == "saved":
        raise PipelineError(
            "to_yaml() cannot write from_table(), whose rows are in this process: save them as "
            "Parquet, and read that with ce.parquet()"
        )
    assert step.call is not None
    plugin = _unused("table", plugins)
    command = _failing("the process that held the table has ended: open a new loader")
    plugins[plugin] = {"command": command, "forks": True, "start_timeout": _TABLE_START_SECONDS}
    start = functools.partial(_start_table, step.call.function, directory)
    written = dataclasses.replace(step, op=f"{plugin}.{_TABLE_SOURCE}")
    return written, Hosting(plugin, start, has_command=False)


def _start_table(given: Any, directory: str, engine: Engine) -> str | None:
    """Takes all columns at the moment of the fork. Earlier, copies and views could drift apart."""
    return trainer_fork.start(engine, functools.partial(_serve_table, Table(given)), directory)


def _serve_table(table: Table, control: socket.socket) -> None:
    fork_server.serve(control, [table.operator(_TABLE_SOURCE)])


def _failing(reason: str) -> list[str]:
    """Returns the command of a plugin that only this process can serve."""
    return [sys.executable, "-c", f"import sys; sys.exit({reason!r})"]


def _host_callables(
    steps: list[Step],
    plugins: dict[str, Any],
    settings: Mapping[str, Any],
    mode: Mode,
    directory: str,
) -> tuple[dict[int, Step], Hosting | None]:
    """Adds one entry to ``plugins``, so that all callables share processes and round trips."""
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
        command = _failing("with workers=0, Python steps run only in the process that has them")
        plugins[plugin] = {"command": command, "forks": True, **settings, "processes": 1}
        served = in_process.operators(targets)
        return written, Hosting(plugin, lambda engine: in_process.start(engine, served), False)
    payload = shipping.ship(targets)
    plugins[plugin] = {"command": payload.command(), "forks": True, **settings}
    # Libraries read these as they are imported, which the trainer has done.
    needs_new = bool(settings.get("env")) or settings.get("threads", 1) != 1

    def start(engine: Engine) -> str | None:
        if payload.may_fork_trainer and not needs_new and fork_safety.trainer_allows():
            return trainer_fork.start(engine, payload.serve, directory)
        return None

    return written, Hosting(plugin, start, has_command=True)


def _flags(call: Call, field: str | None) -> tuple[str, ...]:
    takes_key = (call.kind, field) == ("filter", "key")
    flags = {
        "key" if takes_key else "field": field is not None and call.kind != "warp",
        "deterministic": call.deterministic,
        "moves_pixels": call.moves_pixels,
    }
    return tuple(flag for flag, is_set in flags.items() if is_set)


def _unused(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
