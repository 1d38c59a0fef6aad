"""The calls that the builder and the loader make of an engine."""

from __future__ import annotations

import base64
import contextlib
import operator
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _notes
from ._document import Document
from ._engine import Engine
from ._placement import Placement
from ._step import PathLike
from .errors import PipelineError

_UNSAVED = "<pipeline>"


def options(
    *,
    optimize: str | Sequence[str] | None,
    plan: PathLike | None = None,
    uneven: bool = False,
    **counts: int | None,
) -> dict[str, Any]:
    """Puts keyword arguments in the form that the engine takes."""
    chosen: dict[str, Any] = {"uneven": uneven}
    if counts.get("workers") == 0:
        chosen["interactive"] = True
        counts["workers"] = 1
    for name, count in counts.items():
        if count is not None:
            if not hasattr(count, "__index__") or count < 1:
                least = 0 if name == "workers" else 1
                raise PipelineError(
                    f"{name} must be at least {least} and an integer, or None for automatic: "
                    f"{count!r}"
                )
            chosen[name] = operator.index(count)
    if isinstance(optimize, bool):
        raise PipelineError('optimize takes "all", "none" or a list of names, and not a bool')
    if optimize is not None:
        chosen["optimize"] = optimize if isinstance(optimize, str) else ",".join(optimize) or "none"
    if plan is not None:
        chosen["plan"] = Path(plan).read_text(encoding="utf-8")
    return chosen


def submit(engine: Engine, method: str, document: Document, **arguments: Any) -> Any:
    """Calls a method that takes a document."""
    path = document.path or os.path.join(document.directory, _UNSAVED)
    arguments.update(text=document.text, path=path, saved=document.path is not None)
    arguments.update(pinning=dict(document.pinning))
    try:
        if method != "open":
            return engine.call(method, **arguments)
        if document.hostings and not engine.relays:
            started = {hosting.plugin: hosting.start(engine) for hosting in document.hostings}
            arguments["fork_servers"] = {name: at for name, at in started.items() if at}
        result = engine.call(method, **arguments, **_notes.arguments())
        _notes.keep(result.get("notes", {}))
        return result
    except PipelineError as error:
        if document.path is not None:
            raise
        raise PipelineError(_quote_line(str(error), path, document.text)) from None


def _quote_line(message: str, path: str, text: str) -> str:
    """Replaces the position in a document that the user never saw with the words there."""
    position = re.search(rf"(?:{re.escape(path)}|\S*{_UNSAVED})(?::(\d+):\d+)?: ", message)
    if position is None:
        return message
    message = message.replace(position[0], "")
    if position[1] is None:
        return message
    line = text.split("\n")[int(position[1]) - 1].strip().removeprefix("- ")
    return f"{message}\n  in: {line[:200]}"


@contextlib.contextmanager
def opened(document: Document, chosen: Mapping[str, Any], placement: Placement) -> Iterator[Engine]:
    """Opens a pipeline in an engine of its own, for the length of a block."""
    with contextlib.closing(Engine(placement.server)) as engine:
        alone = {"rank": 0, "world_size": 1, **chosen}
        submit(engine, "open", document, options=alone, **placement.fixed_workers())
        yield engine


def describe(document: Document, server: str | None = None) -> list[dict[str, Any]]:
    """Returns the Specs of all that a document can name."""
    with contextlib.closing(Engine(server)) as engine:
        return list(submit(engine, "describe", document))


def explain(engine: Engine, analyze: bool, format: str) -> str:
    """Returns the plan of an open pipeline."""
    return str(engine.call("explain", analyze=analyze, format=format))


def preview(engine: Engine, key: str | None, epoch: int, count: int, out: PathLike | None) -> str:
    """Returns the text of a preview, and writes its contact sheet to ``out``."""
    result = engine.call("preview", key=key or "", epoch=epoch, count=count, sheet=out is not None)
    if out is not None:
        Path(out).write_bytes(base64.b64decode(result["sheet"]))
    return str(result["text"])
