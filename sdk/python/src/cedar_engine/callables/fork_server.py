"""The warm process, which has done the slow imports and forks a worker for each request."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import select
import signal
import socket
import stat
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import NoReturn

from ..plugin_sdk import Operator
from ..plugin_sdk.server import Server, dump_stack_on_signals
from .channel import Channel, next_channel

_PR_SET_PDEATHSIG = 1


def serve(control: socket.socket, operators: Sequence[Operator]) -> None:
    """Forks workers until the engine goes away, and then ends them."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    events = select.poll()
    events.register(control, select.POLLIN)
    events.register(woken, select.POLLIN)
    gc.freeze()  # A worker's collector would otherwise copy each page that it walks.
    workers: dict[int, Channel] = {}
    try:
        while True:
            if woken in dict(events.poll()):
                os.read(woken, 1 << 12)
                _reap(workers)
            elif (channel := next_channel(control)) is not None:
                unused = [control.fileno(), woken, wake, *(w.status for w in workers.values())]
                workers[_fork(channel, operators, unused)] = channel
            else:
                return
    finally:
        for pid in workers:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            os.kill(pid, signal.SIGKILL)  # It may have left its group.
            os.waitpid(pid, 0)


def run_and_exit(work: Callable[[], None]) -> NoReturn:
    """Ends a forked process without returning to its parent's code, or running its exit hooks."""
    status = 1
    try:
        work()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def open_descriptors() -> list[int]:
    """Lists this process's descriptors past the standard three. One of them is closed by now."""
    return [fd for fd in map(int, os.listdir("/dev/fd")) if fd > 2]


def _fork(channel: Channel, operators: Sequence[Operator], unused: list[int]) -> int:
    server = os.getpid()
    pid = os.fork()
    if pid == 0:
        run_and_exit(lambda: _work(channel, operators, unused, server))
    with contextlib.suppress(OSError):  # The worker does so too, and may have ended.
        os.setpgid(pid, pid)
    channel.close_worker_ends()
    channel.report(pid)
    return pid


def _reap(workers: dict[int, Channel]) -> None:
    for pid in list(workers):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            channel = workers.pop(pid)
            channel.report(status)
            os.close(channel.status)


def _work(channel: Channel, operators: Sequence[Operator], unused: list[int], server: int) -> None:
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(channel.errors, 2)
    for descriptor in (*unused, channel.errors, channel.status):
        os.close(descriptor)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        _reopen_files()
    if os.getppid() != server:
        return
    dump_stack_on_signals()
    worker = Server(operators, channel.memory)
    while (request := channel.receive()) is not None:
        channel.send(worker.answer(request))


def _reopen_files() -> None:
    """Gives each file that is open for reading a position that no other process moves."""
    import fcntl  # Windows lacks it, and imports this file.

    for descriptor in open_descriptors():
        with contextlib.suppress(OSError):
            reads = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if reads and stat.S_ISREG(os.fstat(descriptor).st_mode):
                with open(f"/proc/self/fd/{descriptor}", "rb", buffering=0) as own:
                    own.seek(os.lseek(descriptor, 0, os.SEEK_CUR))
                    os.dup2(own.fileno(), descriptor, inheritable=False)
