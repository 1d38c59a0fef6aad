"""How the ranks of one job on one machine find their one engine.

They meet at an abstract Unix socket, which is no file and vanishes with its last holder. Whichever
rank binds it first starts the engine and hands it the socket, so no rank is special after that.
internal/service/ranks.go describes the greeting.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import socket
import struct
import time
from collections.abc import Callable
from pathlib import Path

from ._connection import log

_JOIN_SECONDS = 30
_WELCOME = b"\x01"
# The variables that name the job, and those that the engine itself reads.
_IN_COMMON = re.compile(
    r"MASTER_(ADDR|PORT)|TORCHELASTIC_(RUN_ID|RESTART_COUNT)|LOCAL_WORLD_SIZE"
    r"|(CEDAR|AWS|XDG|DOCKER|SSL_CERT)_\w+|\w+_PROXY|HOME|PATH|TMPDIR|GOMEMLIMIT",
    re.IGNORECASE,
)


def job_key(engine: str) -> bytes | None:
    """Returns what this rank has in common with those that can share its engine, if any can."""
    if not os.environ.get("MASTER_PORT") or os.environ.get("CEDAR_SHARE_ENGINE") == "0":
        return None
    try:
        cores = os.sched_getaffinity(0)
        if cores != os.sched_getaffinity(os.getppid()):
            return None  # The launcher gave this rank its own cores, which its engine inherits.
        binary = os.stat(engine)
        # Containers on the host's network see each other's sockets, but not each other's files.
        place = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "pid", "user")]
        place.append(Path("/proc/self/cgroup").read_text())
    except OSError:
        return None
    variables = sorted(item for item in os.environ.items() if _IN_COMMON.fullmatch(item[0]))
    facts = os.geteuid(), sorted(cores), binary.st_ino, binary.st_mtime_ns, place, variables
    return hashlib.sha256(ascii(facts).encode()).hexdigest().encode()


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
