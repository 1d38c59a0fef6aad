"""The engine as a DataLoader and its workers use it: they name files, and it makes the batch.

service/session/internal/fetch is the other end.
"""

from __future__ import annotations

import collections
import contextlib
import json
import os
import secrets
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .. import _ranks, _rendezvous
from .._batches import Reader
from .._connection import CALL, VERSION
from .._engine import Engine
from .._platform import binary
from ..errors import EngineError, PipelineError

# With its process id, this names the one engine of all a process's loaders.
_SECRET = secrets.token_hex()
_owners: weakref.WeakValueDictionary[str, Client] = weakref.WeakValueDictionary()


class Address(NamedTuple):
    """What a worker needs to join its trainer."""

    key: bytes
    group: str


class Outcome(NamedTuple):
    failed: list[int]  # the rows that hold no image of their own file
    shape: tuple[int, ...]  # of a stacked batch


class Counts(NamedTuple):
    made: int
    cached: int  # of those made
    failed: int


class Client:
    """One process's session. A batch has a ticket from ``submit`` until ``take`` or ``drop``."""

    def __init__(self, engine: Engine, address: Address, owner: dict[str, int] | None) -> None:
        self.address = address
        self.probed = Counts(0, 0, 0)  # the part of the counts that was for no batch
        self._engine = engine
        self._pid = os.getpid()
        self._reader = Reader(engine.memory, engine.connection)
        self._calling = threading.Lock()
        self._dropped: collections.deque[int] = collections.deque()
        self.close = weakref.finalize(self, _close, engine, self._reader)
        self._call("fetch_join", group=address.group, owner=owner)

    @classmethod
    def start(cls) -> Client:
        """Returns a trainer's client. The ranks of a machine share their engine, and its cache."""
        try:
            key = f"{_SECRET}-{os.getpid()}".encode()
            engine = Engine(key=key)
            layout = _layout(engine)
            if layout.local_ranks != 1 and (shared := _rendezvous.job_key(binary(), layout.job)):
                engine.close()
                key, engine = shared, Engine(key=shared)
            client = cls(engine, Address(key, secrets.token_hex()), layout.options())
        except EngineError as error:
            raise EngineError(f"the DataLoader's engine cannot start: {error}") from error
        _owners[client.address.group] = client
        return client

    @classmethod
    def join(cls, address: Address) -> Client:
        """Returns a worker's client."""
        return cls(Engine(key=address.key), address, None)

    @classmethod
    def of_trainer(cls, group: str) -> Client:
        """Returns the client with which this process has started a group."""
        return _owners[group]

    @property
    def usable(self) -> bool:
        return self._pid == os.getpid() and not self._engine.closed

    def prepare(self, pipelines: Iterable[str]) -> None:
        """Opens the pipelines of a pass, and closes those of earlier ones."""
        self._call("fetch_prepare", pipelines=list(pipelines))

    def submit(self, pipeline: str, paths: Sequence[str], seed: int, stacked: bool) -> int:
        """Starts on a batch: one array for the trainer to take, or a list for this process."""
        request = {"pipeline": pipeline, "paths": paths, "seed": seed, "stacked": stacked}
        return int(self._call("fetch_submit", dir=_working_directory(), **request))

    def wait(self, ticket: int) -> Outcome:
        result = self._call("fetch_wait", ticket=ticket)
        return Outcome(result.get("failed", []), tuple(result.get("shape", ())))

    def take(self, ticket: int) -> Any:
        """Returns a batch's images, which lie in the engine's memory while any view lives."""
        call = {"version": VERSION, "method": "fetch_take", "arguments": {"ticket": ticket}}
        with self._calling:
            reply = self._engine.request(CALL, json.dumps(call).encode())
            return self._reader.read(reply.body)[3]["image"]

    def drop(self, tickets: Iterable[int]) -> None:
        """Gives up batches. A finalizer may call this in the middle of another call."""
        self._dropped.extend(tickets)
        if self.usable and self._calling.acquire(blocking=False):
            try:
                with contextlib.suppress(EngineError):
                    self._send_dropped()
            finally:
                self._calling.release()

    def counts(self) -> Counts:
        """Returns what the engine has done for the trainer and all its workers."""
        return Counts(**self._call("fetch_counts"))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # A copy of a loader starts a client of its own.

    def _call(self, method: str, **arguments: Any) -> Any:
        with self._calling:
            self._send_dropped()
            return self._engine.call(method, **arguments)

    def _send_dropped(self) -> None:
        if tickets := [self._dropped.popleft() for _ in range(len(self._dropped))]:
            self._engine.call("fetch_drop", tickets=tickets)


def _layout(engine: Engine) -> _ranks.Layout:
    """Only memory is divided by the ranks, so variables that make no sense are no error here."""
    try:
        return _ranks.Layout(**engine.call("layout", **_ranks.known(None, None), provisional=True))
    except PipelineError:
        return _ranks.Layout(0, 1, 1, "", "default", provisional=False)


def _working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:  # It was removed, so no relative path names a file.
        return os.devnull


def _close(engine: Engine, reader: Reader) -> None:
    engine.close()
    reader.orphan()
