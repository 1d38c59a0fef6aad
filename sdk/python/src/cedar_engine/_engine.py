"""The engine as another process, which lives exactly as long as its clients want it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from . import _rendezvous
from ._connection import Connection, Reply
from ._platform import binary, register_at_fork, require_engine
from .errors import EngineError

_EXIT_SECONDS = 10
_MFD_CLOEXEC = 1
_Result = TypeVar("_Result")
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def memory_file(name: str) -> int:
    """Returns the descriptor of a new file that lies in memory and has no path."""
    require_engine()
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    # A Python that was built for an old glibc lacks it, as some of conda's do.
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Engine:
    """A session with an engine, and the file that its batches lie in.

    With ``job``, the layout's, the engine is that of all its ranks on this machine. Otherwise it
    is a child of this process, which with ``server`` only relays the session. With ``key``, it is
    the engine of all who have that key.
    """

    def __init__(
        self, server: str | None = None, job: str | None = None, key: bytes | None = None
    ) -> None:
        self._pid = os.getpid()
        self._process: subprocess.Popen[bytes] | None = None  # only an engine of our own
        self._ended = "the loader is closed"
        command = binary()
        # Nothing here is a file with a name, so nothing can be left behind, and the size of
        # /dev/shm is no limit.
        self.memory = memory_file("cedar-engine-batches")
        try:
            if job is not None:
                key = _rendezvous.job_key(command, job)
            sock = None if key is None else _join(command, self.memory, key)
            if sock is None:
                sock, self._process = _start_own(command, self.memory, server)
        except BaseException as error:
            os.close(self.memory)
            if isinstance(error, OSError):
                raise EngineError(f"cannot start the engine {command}: {error.strerror}") from error
            raise
        _sockets.add(sock)
        self.connection = Connection(sock)
        self.relays = server is not None
        self.cleanup = contextlib.ExitStack()  # It runs once the session has ended.
        self._stop = weakref.finalize(
            self, _stop, self._pid, self._process, sock, self.memory, self.cleanup
        )

    def call(self, method: str, **arguments: Any) -> Any:
        """Calls a method of the engine."""
        return self._guarded(lambda: self.connection.call(method, **arguments))

    def request(self, kind: int, body: bytes = b"") -> Reply:
        """Sends a request, and returns its reply as it comes."""
        return self._guarded(lambda: self.connection.request(kind, body))

    @property
    def closed(self) -> bool:
        return not self._stop.alive

    def close(self) -> None:
        """Ends the session and waits for that. An engine ends with its last one."""
        self._stop()

    def check(self) -> None:
        """Raises unless this process may use the engine."""
        if os.getpid() != self._pid:
            raise EngineError(
                "a loader cannot be used after a fork, as in a DataLoader's workers: each would "
                "repeat its samples. Iterate over it directly; it has workers of its own"
            )
        if self.closed:
            raise EngineError(self._ended)

    def _guarded(self, exchange: Callable[[], _Result]) -> _Result:
        self.check()
        try:
            return exchange()
        except OSError as error:
            if not self.closed and not isinstance(error, ConnectionError):
                raise  # from a signal handler, such as an alarm's TimeoutError
            self.check()  # Another thread may have closed it.
            self.close()
            cause = _how_it_ended(self._process)
            self._ended += f", since {cause}"  # Another thread may be the one that the user sees.
            raise EngineError(cause) from None


def _environment() -> dict[str, str]:
    ours = {"CEDAR_PYTHON": sys.executable}  # for Python plugins from a registry
    # The engine decodes video with the FFmpeg that PyAV's wheel has beside its package.
    for folder in sys.path:
        if os.path.isdir(bundled := os.path.join(folder, "av.libs")):
            ours.setdefault("CEDAR_PYAV", os.path.abspath(bundled))
    return {**ours, **os.environ}


def _start(
    command: str, *flags: str, output: int | None = None, **descriptors: int
) -> subprocess.Popen[bytes]:
    # In a session of its own, the engine does not get the terminal's or the notebook's Ctrl-C.
    return subprocess.Popen(
        [command, "attach", *flags, *(f"--{name}={fd}" for name, fd in descriptors.items())],
        pass_fds=tuple(descriptors.values()),
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=None if output is None else subprocess.STDOUT,
        start_new_session=True,
        env=_environment(),
    )


def _start_own(
    command: str, memory: int, server: str | None
) -> tuple[socket.socket, subprocess.Popen[bytes]]:
    ours, theirs = socket.socketpair()
    ours.settimeout(None)  # whatever socket.setdefaulttimeout says
    flags = [] if server is None else [f"--server={server}"]
    try:
        with theirs:
            return ours, _start(command, *flags, socket=theirs.fileno(), memory=memory)
    except BaseException:
        ours.close()
        raise


def _join(command: str, memory: int, key: bytes) -> socket.socket | None:
    def start(listener: int) -> None:
        # It may outlive this rank, and must not keep a launcher waiting for the rank's pipes.
        process = _start(command, output=subprocess.PIPE, ranks=listener)
        threading.Thread(target=_relay_and_reap, args=(process,), daemon=True).start()

    return _rendezvous.join(key, memory, _environment(), start)


def _relay_and_reap(process: subprocess.Popen[bytes]) -> None:
    assert process.stdout is not None
    with process:
        while text := os.read(process.stdout.fileno(), 1 << 16):
            with contextlib.suppress(OSError):
                os.write(2, text)


def _stop(
    owner: int,
    process: subprocess.Popen[bytes] | None,
    sock: socket.socket,
    memory: int,
    cleanup: contextlib.ExitStack,
) -> None:
    os.close(memory)
    if os.getpid() != owner:
        return
    with contextlib.suppress(OSError), sock:
        if process is None:  # The ranks' engine hangs up once it has closed this one's pipeline.
            sock.shutdown(socket.SHUT_WR)
            hangup = select.poll()
            hangup.register(sock, select.POLLRDHUP)
            hangup.poll(1000 * _EXIT_SECONDS)
        sock.shutdown(socket.SHUT_RDWR)
    if process is not None:
        try:
            process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
    cleanup.close()


def _how_it_ended(process: subprocess.Popen[bytes] | None) -> str:
    if process is None:
        return (
            "the engine of this machine's ranks has ended. Its last words are on the stderr of "
            "the rank that started it; with none it was killed, perhaps for want of memory"
        )
    status = process.returncode
    if status == -signal.SIGKILL:
        return "the engine was killed, perhaps for want of memory: set a lower tuning(memory=...)"
    cause = f"signal {-status}" if status < 0 else f"status {status}"
    return f"the engine ended with {cause}; its last words are on stderr"


def _close_sockets() -> None:
    """Keeps a forked process from speaking for its parent, or holding its engines open."""
    for sock in list(_sockets):
        sock.close()


register_at_fork(after_in_child=_close_sockets)
