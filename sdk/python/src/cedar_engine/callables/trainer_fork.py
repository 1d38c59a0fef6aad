"""Makes the warm process of a fork of the trainer, which has already done the slow imports."""

from __future__ import annotations

import contextlib
import gc
import io
import os
import select
import signal
import socket
import stat
import sys
import time
import warnings
from collections.abc import Callable

from .._engine import Engine
from . import channel, fork_server, threads

_EXIT_SECONDS = 1.0


def start(engine: Engine, serve: Callable[[socket.socket], None], directory: str) -> str:
    """Starts a fork server that ends with the engine's session, and returns its address."""
    listener, address = channel.listen()
    trainer = os.getpid()

    def run() -> None:
        _detach(listener, directory)
        if control := _await_engine(listener, trainer):
            serve(control)

    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    with warnings.catch_warnings():
        # Python and JAX warn of any fork beside threads. Code that needs those never gets here.
        warnings.simplefilter("ignore")
        pid = os.fork()
    if pid == 0:
        fork_server.run_and_exit(run)
    listener.close()
    engine.cleanup.callback(_end, pid)
    return address


def _detach(listener: socket.socket, directory: str) -> None:
    """Makes this fork as like a new process as it can be."""
    gc.freeze()  # The trainer's garbage, and its finalizers, are the trainer's.
    os.setsid()  # It does not get the terminal's or the notebook's Ctrl-C.
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    sys.settrace(None)
    sys.setprofile(None)
    _let_go_of_descriptors(keep=listener.fileno())
    sys.stdin = io.StringIO()
    sys.stdout, sys.stderr = _unbuffered(1), _unbuffered(2)
    with contextlib.suppress(OSError):
        os.chdir(directory)
    threads.limit_for_good()
    if (torch := sys.modules.get("torch")) is not None:
        torch.set_grad_enabled(True)


def _let_go_of_descriptors(keep: int) -> None:
    """Holds none of the trainer's sockets and pipes open, nor the memory of its other loaders.

    Their numbers stay taken, since objects of the trainer's still go by them.
    """
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    for descriptor in set(fork_server.open_descriptors()) - {keep, null}:
        with contextlib.suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            ours = os.readlink(f"/proc/self/fd/{descriptor}").startswith("/memfd:cedar-")
            if ours or stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode):
                os.dup2(null, descriptor, inheritable=False)


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    file = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(file, errors="backslashreplace", write_through=True)


def _await_engine(listener: socket.socket, trainer: int) -> socket.socket | None:
    with listener:
        events = select.poll()
        events.register(listener, select.POLLIN)
        while os.getppid() == trainer:
            if events.poll(1000) and (control := channel.accept(listener)):
                return control
    return None


def _end(pid: int) -> None:
    with contextlib.suppress(ChildProcessError):  # The trainer may reap all its children itself.
        deadline = time.monotonic() + _EXIT_SECONDS
        while not os.waitpid(pid, os.WNOHANG)[0]:
            if time.monotonic() > deadline:  # It is stopped, or the engine never came.
                os.kill(pid, signal.SIGKILL)
            time.sleep(0.002)
