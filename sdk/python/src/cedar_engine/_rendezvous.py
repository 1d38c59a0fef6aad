"""How the ranks of one job on one machine find their one engine.

They meet at an abstract Unix socket, which is no file and vanishes with its last holder. Whichever
rank binds it first starts the engine and hands it the socket, so no rank is special after that.
service/session/ranks.go describes the greeting.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import socket
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path

from ._connection import log

_JOIN_SECONDS = 30
_WELCOME = b"\x01"
# The variables that the engine itself reads.
_READ_BY_ENGINE = re.compile(
    r"(CEDAR|AWS|XDG|DOCKER|SSL_CERT|HF|HUGGING_?FACE_HUB|GOOGLE|CLOUDSDK)_\w+|\w+_PROXY"
    r"|STORAGE_EMULATOR_HOST|TRANSFORMERS_OFFLINE|HOME|PATH|TMPDIR|GOMEMLIMIT",
    re.IGNORECASE,
)
# What sets one rank apart from the next: its devices, or a few small numbers, which hold no secret.
_PER_RANK = re.compile(r"\w+_VISIBLE_DEVICES=.*|\w+=\d{1,4}(,\d{1,4})*")


def job_key(engine: str, job: str) -> bytes | None:
    """Returns what this rank has in common with those that can share its engine, if any can."""
    if os.environ.get("CEDAR_SHARE_ENGINE") == "0":
        return None
    try:
        cores = sorted(os.sched_getaffinity(0))  # The engine inherits them.
        binary = os.stat(engine)
        # Containers on the host's network see each other's sockets, but not each other's files.
        place = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "pid", "user")]
        # Slurm gives each task a cgroup, and sets the limits on the step's above it.
        place.append(re.sub(r"/task_\d+\n", "\n", Path("/proc/self/cgroup").read_text()))
        if not job:
            place.append(os.getcwd())
    except OSError:
        return None
    user = os.geteuid(), os.getegid(), sorted(os.getgroups())
    programs = binary.st_ino, binary.st_mtime_ns, sys.executable  # Plugins run in this Python.
    facts = job, user, cores, programs, place, _variables(job)
    return hashlib.sha256(ascii(facts).encode()).hexdigest().encode()


def _variables(job: str) -> list[tuple[str, str]]:
    """Returns the variables in which ranks must agree.

    Processes whose job has no name may be strangers. The engine's credential helpers could read
    any variable, so those processes share an engine only if it makes no difference whose it is.
    """
    return sorted(
        (name, value)
        for name, value in os.environ.items()
        if _READ_BY_ENGINE.fullmatch(name) or not (job or _PER_RANK.fullmatch(f"{name}={value}"))
    )


def address(key: bytes) -> str:
    """Returns the socket's name. Anyone can list it, so it does not give the key away."""
    return "\0cedar-engine-" + hashlib.sha256(key).hexdigest()


def join(
    key: bytes, memory: int, environment: dict[str, str], start: Callable[[int], object]
) -> socket.socket | None:
    """Returns a session with the job's engine, or None if this rank must have its own.

    ``start`` starts an engine on the descriptor of a listening socket.
    """
    items = [key, *(os.fsencode(f"{name}={value}") for name, value in environment.items())]
    greeting = b"".join(item + b"\0" for item in items)
    deadline, started = time.monotonic() + _JOIN_SECONDS, False
    while not started and (left := deadline - time.monotonic()) > 0:
        with contextlib.ExitStack() as undo:
            sock = undo.enter_context(socket.socket(socket.AF_UNIX))
            sock.settimeout(left)
            try:
                started = _connect(sock, address(key), start)
                if _peer_user(sock) != os.geteuid():
                    break
                socket.send_fds(sock, [struct.pack("<I", len(greeting))], [memory])
                sock.sendall(greeting, socket.MSG_NOSIGNAL)
                if sock.recv(1) == _WELCOME:
                    sock.settimeout(None)
                    undo.pop_all()
                    return sock
            except (ConnectionError, BlockingIOError, TimeoutError):
                pass  # An engine is just starting, or just leaving with its last client.
        time.sleep(0.01)
    log.warning("cannot join the engine of this machine's other ranks, so this rank starts its own")
    return None


def _connect(sock: socket.socket, name: str, start: Callable[[int], object]) -> bool:
    """Connects, and returns whether it had to start the engine."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(name)
        except OSError:
            sock.connect(name)
            return False
        listener.listen(socket.SOMAXCONN)
        sock.connect(name)  # First, so that the engine has a client to end with even if this dies.
        start(listener.fileno())
        return True


def _peer_user(sock: socket.socket) -> int:
    credentials = struct.Struct("iII")  # pid, uid, gid
    raw = sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    return int(credentials.unpack(raw)[1])
