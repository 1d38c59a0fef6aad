"""Runs callables on the thread that waits for the engine, for ``loader(workers=0)``."""

from __future__ import annotations

import os
import select
import socket
from collections.abc import Mapping, Sequence
from typing import Any

from .._engine import Engine
from ..plugin_sdk import Operator
from ..plugin_sdk.seeding import Seeder
from ..plugin_sdk.server import Server
from ..plugin_sdk.transport import Message
from . import channel, threads
from .hosted import Hosted

# After an interrupt, a call such as `state_dict()` has this long to end without the step's help.
_GRACE_MILLISECONDS = 200


def operators(targets: Mapping[Hosted, Any]) -> list[Operator]:
    """Returns operators that call the very objects that the user gave."""

    def operator(hosted: Hosted, target: Any) -> Operator:
        identity = hosted.identify(target)
        spec = hosted.spec(target, identity)
        return hosted.operator(spec, lambda: target, bool(identity.generators))

    return [operator(hosted, target) for hosted, target in targets.items()]


def start(engine: Engine, served: Sequence[Operator]) -> str:
    """Makes the engine's connection do a worker's job whenever it waits. Returns the address."""
    listener, address = channel.listen()
    worker = _Worker(listener, served)
    engine.connection.while_waiting = worker.work_until_readable
    engine.cleanup.callback(worker.close)
    return address


class _Worker:
    """Looks to the engine like a fork server with one fork."""

    def __init__(self, listener: socket.socket, served: Sequence[Operator]) -> None:
        self._listener = listener
        self._operators = served
        self._seeder = Seeder()
        self._control: socket.socket | None = None
        self._channel: channel.Channel | None = None
        self._server: Server | None = None
        self._interrupted: Message | None = None  # a request that is yet to be answered

    def work_until_readable(self, session: socket.socket) -> None:
        """Answers the engine's requests until it has something to say in the session."""
        while True:
            if self._interrupted is not None:
                if _readable([session], _GRACE_MILLISECONDS):
                    return
                self._answer(self._interrupted)
            own = self._channel.messages if self._channel else self._control or self._listener
            if session in _readable([session, own]):
                return
            self._take_next()

    def close(self) -> None:
        self._drop_channel()
        self._listener.close()
        if self._control is not None:
            self._control.close()

    def _take_next(self) -> None:
        if self._control is None:
            self._control = channel.accept(self._listener)
        elif self._channel is None:
            self._open_channel(self._control)
        elif (request := self._channel.receive()) is not None:
            self._answer(request)
        else:
            self._drop_channel()

    def _open_channel(self, control: socket.socket) -> None:
        self._channel = channel.next_channel(control)
        if self._channel is None:
            control.close()
            self._control = None
            return
        self._server = Server(self._operators, self._channel.memory, self._seeder)
        self._channel.report(0)  # There is no process to watch or to kill.

    def _drop_channel(self) -> None:
        if self._channel is not None:
            self._channel.close_worker_ends()
            os.close(self._channel.status)
        self._channel = self._server = self._interrupted = None

    def _answer(self, request: Message) -> None:
        assert self._channel is not None and self._server is not None
        link, server = self._channel, self._server
        self._interrupted = request
        # Steps change their input in place, and one that was interrupted needs it again.
        given = os.pread(link.memory, request.get("run", {}).get("size", 0), 0)
        try:
            with self._seeder.borrowing(), threads.limited():
                response = server.answer(request)
        except BaseException:
            os.pwrite(link.memory, given, 0)
            raise
        self._interrupted = None
        link.send(response)


def _readable(sockets: list[socket.socket], milliseconds: int | None = None) -> list[socket.socket]:
    if closed := [sock for sock in sockets if sock.fileno() < 0]:
        return closed  # Another thread has closed the loader.
    events = select.poll()
    for sock in sockets:
        events.register(sock, select.POLLIN)
    ready = dict(events.poll(milliseconds))
    return [sock for sock in sockets if sock.fileno() in ready or sock.fileno() < 0]
