"""The engine as a child process, which lives exactly as long as its client wants it."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ._connection import Connection, Reply
from .errors import EngineError

_EXIT_SECONDS = 10
_Result = TypeVar("_Result")
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def binary() -> str:
    """Returns the path of the engine that this package runs."""
    if chosen := os.environ.get("CEDAR_ENGINE"):
        return chosen
    package = Path(__file__).resolve().parent
    for root in (package, *package.parents[3:4]):  # a wheel's, then a checkout's
        if (path := root / "bin" / "cedar-engine").is_file():
            return str(path)
    raise EngineError("the engine is not built: run `make build`, or set CEDAR_ENGINE to its path")


class Engine:
    """A child engine, the connection to it, and the file that its batches lie in."""

    def __init__(self) -> None:
        command = binary()
        self._pid = os.getpid()
        ours, theirs = socket.socketpair()
        ours.settimeout(None)  # whatever socket.setdefaulttimeout says
        # Neither has a name, so nothing can be left behind, and the size of /dev/shm is no limit.
        self.memory = os.memfd_create("cedar-engine-batches")
        try:
            with theirs:
                self._process = _start(command, theirs.fileno(), self.memory)
        except OSError as error:
            ours.close()
            os.close(self.memory)
            raise EngineError(f"cannot start the engine {command}: {error.strerror}") from error
        _sockets.add(ours)
        self.connection = Connection(ours)
        self._stop = weakref.finalize(self, _stop, self._pid, self._process, ours, self.memory)

    def call(self, method: str, **arguments: Any) -> Any:
        """Calls a method of the engine."""
        return self._guarded(lambda: self.connection.call(method, **arguments))

    def request(self, kind: int) -> Reply:
        """Sends a request that has no body."""
        return self._guarded(lambda: self.connection.request(kind))

    @property
    def closed(self) -> bool:
        return not self._stop.alive

    def close(self) -> None:
        """Ends the engine and waits for it."""
        self._stop()

    def check(self) -> None:
        """Raises unless this process may use the engine."""
        if os.getpid() != self._pid:
            raise EngineError(
                "a loader cannot be used after a fork, as in a DataLoader's workers: each would "
                "repeat its samples. Iterate over it directly; it has workers of its own"
            )
        if self.closed:
            raise EngineError("the loader is closed")

    def _guarded(self, exchange: Callable[[], _Result]) -> _Result:
        self.check()
        try:
            return exchange()
        except OSError as error:
            if not self.closed and not isinstance(error, ConnectionError):
                raise  # from a signal handler, such as an alarm's TimeoutError
            self.check()  # Another thread may have closed it.
            self.close()
            raise EngineError(_obituary(self._process.returncode)) from None


def _start(command: str, sock: int, memory: int) -> subprocess.Popen[bytes]:
    # In a session of its own, the engine does not get the terminal's or the notebook's Ctrl-C.
    return subprocess.Popen(
        [command, "attach", f"--socket={sock}", f"--memory={memory}"],
        pass_fds=(sock, memory),
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        env={"CEDAR_PYTHON": sys.executable, **os.environ},  # for Python plugins from a registry
    )


def _stop(owner: int, process: subprocess.Popen[bytes], sock: socket.socket, memory: int) -> None:
    os.close(memory)
    if os.getpid() != owner:
        return
    with contextlib.suppress(OSError), sock:
        sock.shutdown(socket.SHUT_RDWR)
    try:
        process.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _obituary(status: int) -> str:
    if status == -signal.SIGKILL:
        return "the engine was killed, perhaps for want of memory: set a lower tuning(memory=...)"
    cause = f"signal {-status}" if status < 0 else f"status {status}"
    return f"the engine ended with {cause}; its last words are on stderr"


def _close_sockets() -> None:
    """Keeps a forked process from speaking for its parent, or holding its engines open."""
    for sock in list(_sockets):
        sock.close()


os.register_at_fork(after_in_child=_close_sockets)
