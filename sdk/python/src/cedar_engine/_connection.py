"""The client's end of the protocol, over any stream socket.

service/internal/protocol describes the messages.
"""

from __future__ import annotations

import collections
import contextlib
import json
import logging
import socket
import struct
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from .errors import EngineError, PipelineError, SampleError

VERSION = 1
CALL, NEXT, RELEASE, CANCEL = 1, 2, 3, 4
RESULT, BATCH, END, ERROR, LOG = 16, 17, 18, 19, 20

HEADER = struct.Struct("<IIQ")  # kind, request id, length of the body
_RELEASE = struct.Struct("<IIQQ")

log = logging.getLogger("cedar_engine")
_PRINTED = 25  # the level of what a Wasm plugin prints


class Reply(NamedTuple):
    kind: int
    body: memoryview


class Connection:
    """Sends one request at a time, and stays usable after a KeyboardInterrupt in any of them."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._requesting = threading.RLock()
        self._sending = threading.Lock()
        self._id = 0
        self._torn = False  # a message was sent or read only in part
        self._released: collections.deque[int] = collections.deque()
        # It does work that the engine has for this thread, and returns once the socket is readable.
        self.while_waiting: Callable[[socket.socket], None] | None = None

    def call(self, method: str, **arguments: Any) -> Any:
        """Calls a method of the engine, and returns its result."""
        body = json.dumps({"version": VERSION, "method": method, "arguments": arguments})
        return json.loads(bytes(self.request(CALL, body.encode()).body))

    def request(self, kind: int, body: bytes = b"") -> Reply:
        """Sends a request and waits for its reply. Raises ConnectionError if the engine is gone."""
        with self._requesting:
            if self._torn:
                raise EngineError("an interrupt cut a message to the engine: open a new loader")
            self._id = self._id % 0xFFFFFFFF + 1
            try:
                with self._sending:
                    self._send(HEADER.pack(kind, self._id, len(body)) + body)
                reply = self._await_reply()
            except BaseException:
                with contextlib.suppress(OSError), self._sending:
                    self._send(HEADER.pack(CANCEL, self._id, 0))
                raise
        if reply.kind == ERROR:
            raise _exception(json.loads(bytes(reply.body)))
        return reply

    def release(self, buffer: int, now: bool) -> None:
        """Gives a shared buffer back, now or with the next request.

        The garbage collector calls this at any point of any thread, so it never waits for a lock.
        """
        self._released.append(buffer)
        if now and self._sending.acquire(blocking=False):
            try:
                with contextlib.suppress(OSError):
                    self._send(b"")
            finally:
                self._sending.release()

    def _send(self, message: bytes) -> None:
        count = len(self._released)
        releases = [_RELEASE.pack(RELEASE, 0, 8, self._released.pop()) for _ in range(count)]
        message = b"".join([*releases, message])
        sent = self._socket.send(message, socket.MSG_NOSIGNAL)
        if sent < len(message):
            self._torn = True
            self._socket.sendall(message[sent:], socket.MSG_NOSIGNAL)
            self._torn = False

    def _await_reply(self) -> Reply:
        while True:
            request, reply = self._receive()
            if reply.kind == LOG:
                record = json.loads(bytes(reply.body))
                _log(record["level"], record["message"])
            elif request == self._id:  # Any other was cancelled.
                return reply

    def _receive(self) -> tuple[int, Reply]:
        if self.while_waiting is not None:
            self.while_waiting(self._socket)
        # The wait only peeks, so an interrupt during it leaves the message whole.
        header = b""
        while len(header) < HEADER.size:
            header = self._socket.recv(HEADER.size, socket.MSG_PEEK | socket.MSG_WAITALL)
            if not header:
                raise ConnectionResetError
        kind, request, size = HEADER.unpack(header)
        message = memoryview(bytearray(HEADER.size + size))
        # A socket's buffer holds a short message whole, and one call then reads all of it or none.
        self._torn = size > 1 << 15
        done = 0
        while done < len(message):
            count = self._socket.recv_into(message[done:], 0, socket.MSG_WAITALL)
            if not count:
                raise ConnectionResetError
            done += count
        self._torn = False
        return request, Reply(kind, message[HEADER.size :])


def _log(level: int, message: str) -> None:
    if level != _PRINTED:
        log.log(level, "%s", message)
    elif log.level == logging.NOTSET:  # By default the logger would hide it.
        print(message, file=sys.stderr)
    else:
        log.info("%s", message)


def _exception(error: dict[str, Any]) -> EngineError:
    if error["kind"] == "sample":
        return SampleError(error["message"], error["step"], error["key"], error["epoch"])
    return (PipelineError if error["kind"] == "pipeline" else EngineError)(error["message"])
