"""A worker's own engine, which computes recorded images. service/deferred is its other end."""

from __future__ import annotations

import contextlib
import json
import multiprocessing.util
import socket
import struct
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

from .._platform import binary
from ..errors import EngineError
from .buffers import Arena, Buffer
from .recipe import Job

_LENGTH = struct.Struct("<I")


class ImageEngine:
    """Starts the process when it is first needed, and again if it has died."""

    def __init__(self, workers: int) -> None:
        self._workers = workers  # how many such engines the loader has
        self._process: _Process | None = None
        self._failure: EngineError | None = None
        self.input = Arena()

    def start(self) -> _Process:
        if self._failure is not None:
            raise self._failure
        if self._process is None:
            try:
                self._process = _Process(self._workers)
            except EngineError as error:
                self._failure = error
                raise
        return self._process

    def stop(self) -> None:
        if self._process is not None:
            self._process.stop()
        self._process = None

    def check(self, offset: int, size: int) -> str:
        """Says why a file in the input may not be put off, or returns an empty string."""
        return self._ask(1, lambda _: {"check": (offset, size)})[0]

    def run(self, jobs: Sequence[Job], output: Buffer, offsets: Sequence[int]) -> list[str]:
        """Writes each image at its offset. Returns for each job an error, or an empty string."""
        described = [self._describe(*pair) for pair in zip(jobs, offsets, strict=True)]
        return self._ask(len(jobs), lambda p: {"output": p.share(output), "jobs": described})

    def _ask(self, count: int, request: Callable[[_Process], dict[str, Any]]) -> list[str]:
        process = self.start()
        try:
            process.send({"input": process.share(self.input), **request(process)})
            return list(process.receive()["errors"])
        except BaseException as error:
            self.stop()
            if isinstance(error, ConnectionError):
                return ["the engine ended"] * count
            raise

    def _describe(self, job: Job, offset: int) -> dict[str, Any]:
        data, start = job.source.data, job.source.offset
        return {
            "file": self._place(data) if start is None else (start, len(data)),
            "operations": [
                {**op, "data": self._place(op["data"])} if "data" in op else op
                for op in job.operations
            ],
            "shape": job.form.shape,
            "result": (offset, job.form.nbytes),
        }

    def _place(self, data: bytes | memoryview) -> tuple[int, int]:
        offset, memory = self.input.take(len(data))
        memory[:] = data
        return offset, len(data)


class _Process:
    def __init__(self, workers: int) -> None:
        command = binary()
        self._mapped: dict[int, int] = {}  # a buffer's descriptor, and its size in the engine
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)  # whatever socket.setdefaulttimeout says
        flags = [f"--socket={theirs.fileno()}", f"--workers={workers}"]
        try:
            with theirs:
                child = subprocess.Popen(
                    [command, "deferred", *flags],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    start_new_session=True,  # so that it does not get the terminal's Ctrl-C
                )
        except OSError as error:
            self._socket.close()
            message = f"cannot start the engine {command}: {error.strerror}"
            raise EngineError(message) from error
        # Unlike weakref.finalize, this also runs when a worker ends.
        self.stop = multiprocessing.util.Finalize(
            self, _stop, (child, self._socket), exitpriority=0
        )
        try:
            self.receive()  # its greeting
        except ConnectionError:
            status = child.wait()
            message = f"cannot start the engine {command}: it ended with status {status}"
            raise EngineError(message) from None

    def share(self, buffer: Buffer) -> int:
        """Has the engine map a buffer, and returns the number by which it knows it."""
        number, size = buffer.descriptor, len(buffer.bytes)
        if self._mapped.get(number) != size:
            self.send({"map": number}, buffer.descriptor)
            self._mapped[number] = size
        return number

    def send(self, message: dict[str, Any], descriptor: int | None = None) -> None:
        body = json.dumps(message, separators=(",", ":")).encode()
        header = _LENGTH.pack(len(body))
        if descriptor is not None:
            rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", descriptor)
            self._socket.sendmsg([header], [rights], socket.MSG_NOSIGNAL)
            header = b""
        self._socket.sendall(header + body, socket.MSG_NOSIGNAL)

    def receive(self) -> Any:
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        return json.loads(self._read(length))

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (part := self._socket.recv(size - len(data))):
                raise ConnectionResetError
            data += part
        return data


def _stop(child: subprocess.Popen[bytes], sock: socket.socket) -> None:
    with contextlib.closing(sock):
        child.kill()  # It has nothing to save, and must not write to a buffer any longer.
        child.wait()
