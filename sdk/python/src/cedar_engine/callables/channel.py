"""A forked worker's link to the engine: see docs/reference/subprocess-protocol.md."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import socket
import struct

from ..plugin_sdk.transport import Message

_NUMBER = struct.Struct("<I")
_CREDENTIALS = struct.Struct("iII")  # process, user, group
_DESCRIPTORS = 4


class Channel:
    """The descriptors of one worker."""

    def __init__(self, memory: int, messages: int, errors: int, status: int) -> None:
        self.memory = memory
        self.messages = _blocking(socket.socket(fileno=messages))
        self.errors = errors
        self.status = status

    def receive(self) -> Message | None:
        """Waits for a request, and returns None if the engine has gone."""
        head = self._read(_NUMBER.size)
        body = head and self._read(_NUMBER.unpack(head)[0])
        return json.loads(body) if body else None

    def send(self, message: Message) -> None:
        data = json.dumps(message, default=os.fspath).encode()
        with contextlib.suppress(ConnectionError):  # The next `receive` finds that out too.
            self.messages.sendall(
                _NUMBER.pack(len(data)) + data, getattr(socket, "MSG_NOSIGNAL", 0)
            )

    def report(self, number: int) -> None:
        """Tells the engine the worker's process id, and later its wait status."""
        with contextlib.suppress(ConnectionError):
            os.write(self.status, _NUMBER.pack(number))

    def close_worker_ends(self) -> None:
        """Closes all but ``status``."""
        self.messages.close()
        os.close(self.memory)
        os.close(self.errors)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            try:
                part = self.messages.recv(size - len(data), socket.MSG_WAITALL)
            except ConnectionError:
                return b""
            if not part:
                return b""
            data += part
        return data


def next_channel(control: socket.socket) -> Channel | None:
    """Waits until the engine asks for a worker, and returns None if it has gone."""
    try:
        _, descriptors, _, _ = socket.recv_fds(control, 1, _DESCRIPTORS)
    except ConnectionError:
        return None
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return Channel(*descriptors) if descriptors else None


def listen() -> tuple[socket.socket, str]:
    """Returns a socket that has no file, and its address as the engine writes it."""
    name = f"cedar-engine-workers-{secrets.token_hex(16)}"
    listener = _blocking(socket.socket(socket.AF_UNIX))
    listener.bind(f"\0{name}")
    listener.listen()
    return listener, f"@{name}"


def accept(listener: socket.socket) -> socket.socket | None:
    """Takes a connection, unless it is another user's. Any user can reach such an address."""
    control, _ = listener.accept()
    peer = control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    if _CREDENTIALS.unpack(peer)[1] == os.geteuid():
        return _blocking(control)
    control.close()
    return None


def _blocking(sock: socket.socket) -> socket.socket:
    sock.settimeout(None)  # whatever socket.setdefaulttimeout says
    return sock
