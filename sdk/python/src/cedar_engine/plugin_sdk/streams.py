"""Serves a source that has no index, from iterators that stay open between requests."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from . import datasets, frame, steps
from .seeding import Seeder
from .transport import Message
from .values import Converter


class Start(NamedTuple):
    """Says what an iterator reads. The same one must give the same items."""

    shard: int
    epoch: int
    seed: int  # of the epoch; the same for all shards and ranks
    rank: int
    world_size: int
    state: str | None  # from Reading.state, to go on from there


class Reading(Protocol):
    """One shard of a stream, in one epoch."""

    def running(self) -> contextlib.AbstractContextManager[Iterator[Any]]:
        """Gives the iterator, which may be advanced only inside the block."""

    def state(self) -> str | None:
        """Returns what it takes to go on from here without reading the earlier items, if known."""


class Stream(abc.ABC):
    """A source whose items can only be iterated over."""

    code: str | None = None
    """Identifies it in checkpoints, if what it holds cannot, since that differs between ranks."""

    @abc.abstractmethod
    def describe(self) -> dict[str, Any]:
        """Returns the answer to its set-up."""

    @abc.abstractmethod
    def open(self, start: Start, seeder: Seeder) -> Reading:
        """Starts on a shard."""


def describe(source: Any) -> dict[str, Any]:
    """Returns the answer to the set-up of a stream or a dataset."""
    return source.describe() if isinstance(source, Stream) else datasets.describe(source)


class Iterators:
    """The open iterators of one process."""

    def __init__(self, seeder: Seeder, in_trainer: bool) -> None:
        self._seeder, self._in_trainer = seeder, in_trainer
        self._open: dict[int, Reading] = {}
        self._converter = Converter(batched=False, copy=False)

    def next(self, stream: Stream, request: Message, writer: frame.Writer) -> Message:
        """Writes an iterator's next samples, and returns the rest of the response."""
        for number in request.get("drop", ()):
            self._open.pop(number, None)
        # It is put back only if all goes well. Otherwise it may have moved on by some items.
        reading = self._open.pop(request["iterator"], None)
        if reading is None and "start" not in request:
            return {"raised": {"error": "it was interrupted", "transient": True}}
        failures: list[Message] = []
        try:
            reading = reading or stream.open(_start(request["start"]), self._seeder)
            with reading.running() as items:
                ended = self._write(items, request, writer, failures)
            state = None if ended else reading.state()
        except BaseException as error:
            if self._in_trainer and steps.interrupts(error):
                raise
            return {"raised": {"error": steps.explain(error), "transient": steps.may_pass(error)}}
        if not ended:
            self._open[request["iterator"]] = reading
        return {"failures": failures, "ended": ended, "state": state or ""}

    def _write(
        self, items: Iterator[Any], request: Message, writer: frame.Writer, failures: list[Message]
    ) -> bool:
        """Reports whether the items have ended."""
        for index, item in enumerate(items):
            try:
                fields, roles = self._converter.convert(datasets.as_sample(item), {}, {})
            except Exception as error:
                fields, roles = {}, {}
                failures.append({"index": index, "error": steps.explain(error)})
            writer.add("", 0, index, fields, roles)
            if index + 1 >= request["rows"] or writer.end >= request["bytes"]:
                return False
        return True


def _start(start: Message) -> Start:
    place = start["shard"], start["pass"], int(start["seed"])
    return Start(*place, start["rank"], start["world_size"], start.get("state"))
