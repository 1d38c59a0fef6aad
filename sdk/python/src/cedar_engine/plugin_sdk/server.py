"""Serves operators to the engine, as docs/reference/subprocess-protocol.md specifies."""

from __future__ import annotations

import faulthandler
import gc
import inspect
import mmap
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import frame, listing, sources, steps, streams
from .operators import Operator
from .seeding import Seeder
from .transport import Message, converse

_MEMORY_FD = 3

_assets: dict[str, str] = {}


def asset(name: str) -> Path:
    """Returns the path of a file that the document lists under the plugin's ``assets``.

    Call it from an operator, as assets are not yet known during imports.
    """
    if name not in _assets:
        raise LookupError(f"there is no asset {name!r}: add it to the plugin's `assets`")
    return Path(_assets[name])


def serve(*operators: Operator) -> None:
    """Answers the engine until it goes away."""
    if os.environ.get("CEDAR_PLUGIN") != "cedar-engine":
        sys.exit(
            "This is a cedar-engine plugin. Name it in a pipeline:\n"
            f"  plugins:\n    NAME: {{command: [python3, {sys.argv[0]}]}}"
        )
    for operator in operators:
        if not isinstance(operator, Operator):
            raise TypeError(f"{operator!r} is not an operator: decorate it with @transform")
    os.set_inheritable(_MEMORY_FD, False)
    dump_stack_on_signals()
    converse(Server(operators, _MEMORY_FD).answer)


def dump_stack_on_signals() -> None:
    """Says where the process is when it crashes, or when the engine finds that it hangs."""
    faulthandler.enable(2, all_threads=False)
    faulthandler.register(signal.SIGUSR1, 2, all_threads=False)


class Server:
    """Answers the requests of one worker. With ``borrowed``, the process is the trainer's."""

    def __init__(
        self, operators: Sequence[Operator], memory_fd: int, borrowed: Seeder | None = None
    ) -> None:
        self._operators = operators
        self._memory_fd = memory_fd
        self._in_trainer = borrowed is not None
        self._steps: dict[int, steps.Step] = {}
        self._seeder = borrowed or Seeder()
        if not self._in_trainer:
            self._seeder.attach()
        self._iterators = streams.Iterators(self._seeder, self._in_trainer)
        self._memory = memoryview(b"")

    def answer(self, request: Message) -> Message:
        try:
            if "run" in request:
                return self._run(request["run"])
            if "next" in request:
                return self._next(request["next"])
            if "list" in request:
                return self._list(request["list"])
            if "setup" in request:
                return self._set_up(request["setup"])
            _assets.update(request["describe"]["assets"])
            return {"description": {"operators": self._describe()}}
        except Exception as error:
            if self._in_trainer and steps.interrupts(error):
                raise
            return {"error": steps.explain(error)}

    def _describe(self) -> list[dict[str, Any]]:
        specs = [operator.spec for operator in self._operators]
        if all("code" in spec for spec in specs):
            return specs
        # An installed plugin's files would otherwise count as a library's.
        files = [inspect.getfile(inspect.unwrap(o.load())) for o in self._operators]
        identity = {
            "code": sources.program_digest(files),
            "libraries": sources.library_versions(list(sys.modules)),
        }
        return [identity | spec for spec in specs]

    def _set_up(self, setup: Message) -> Message:
        operator = next(o for o in self._operators if o.spec["name"] == setup["operator"])
        self._steps[setup["step"]] = step = steps.Step(operator, setup, self._seeder)
        if not self._in_trainer:
            gc.freeze()  # A full collection would otherwise walk all that the imports have made.
        is_source = operator.spec["kind"] == "source"
        return {"dataset": streams.describe(step.dataset)} if is_source else {}

    def _run(self, run: Message) -> Message:
        entries = frame.decode(self._reserve(run["size"]))
        writer = frame.Writer(self._reserve, run["size"])
        chosen = [self._steps[i] for i in run["steps"]]
        failures = steps.run(chosen, entries, run["reply"], writer, self._in_trainer)
        return self._finish(writer) | {"failures": failures}

    def _next(self, request: Message) -> Message:
        writer = frame.Writer(self._reserve, 0)
        response = self._iterators.next(self._steps[request["step"]].dataset, request, writer)
        return self._finish(writer) | response

    def _list(self, request: Message) -> Message:
        dataset, writer = self._steps[request["step"]].dataset, frame.Writer(self._reserve, 0)
        found = {
            name: listing.list_field(dataset, name, self._seeder.seed) for name in request["fields"]
        }
        if all(values is not None for values in found.values()):
            writer.add("", 0, 0, found, {})
        return self._finish(writer)

    def _finish(self, writer: frame.Writer) -> Message:
        table = writer.table()
        end = writer.end + len(table)
        self._reserve(end)[writer.end : end] = table
        return {"table": writer.end, "end": end}

    def _reserve(self, size: int) -> memoryview:
        # An old mapping is never closed here: arrays may view it, and it goes with the last.
        if size > len(self._memory):
            if size > os.fstat(self._memory_fd).st_size:
                os.ftruncate(self._memory_fd, 2 * size)
            self._memory = memoryview(mmap.mmap(self._memory_fd, 0))
        return self._memory
