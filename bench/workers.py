"""Worker processes on loopback, and a relay that slows or breaks the link to one."""

import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Worker:
    address: str
    process: "subprocess.Popen[bytes]"
    cache: Path


@contextmanager
def worker(
    engine: Sequence[object], *flags: object, env: Mapping[str, str] | None = None
) -> Iterator[Worker]:
    """Starts a worker with an empty cache folder. The last word of ``engine`` is the binary."""
    words = [*engine, "worker", "--listen", "127.0.0.1:0", "--json", "--exit-with-stdin", *flags]
    with (
        tempfile.TemporaryDirectory() as cache,
        subprocess.Popen(
            [str(word) for word in words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "CEDAR_CACHE_DIR": cache, **(env or {})},
        ) as process,
    ):
        assert process.stdout
        try:
            yield Worker(json.loads(process.stdout.readline())["address"], process, Path(cache))
        finally:
            process.kill()


class Relay:
    """Passes connections on to an address, and counts the bytes each way."""

    def __init__(self, target: str | None, bytes_per_second: float | None = None) -> None:
        self.target = target  # While it is None, connections are refused.
        self.bytes_per_second = bytes_per_second  # each way
        self.silent = False  # Then connections stay open, and nothing passes.
        self.moved = {"up": 0, "down": 0}
        self.on_reply: Callable[[], None] = lambda: None  # runs before bytes go down
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open: list[socket.socket] = []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> "Relay":
        return self

    def __exit__(self, *_: object) -> None:
        self._open.append(self._listener)
        self.cut()

    def cut(self) -> None:
        """Breaks the connections that there are."""
        while self._open:
            with suppress(OSError, IndexError), self._open.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                self._join(self._listener.accept()[0])

    def _join(self, near: socket.socket) -> None:
        try:
            if self.target is None:
                raise ConnectionRefusedError
            far = socket.create_connection(("127.0.0.1", int(self.target.rpartition(":")[2])))
        except OSError:
            near.close()
            return
        self._open += [near, far]
        for ends in (near, far, "up"), (far, near, "down"):
            threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket, way: str) -> None:
        due = 0.0
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self.moved[way] += len(data)
                if way == "down":
                    self.on_reply()
                if rate := self.bytes_per_second:
                    # A little credit makes up for sleeps that overrun.
                    due = max(due, time.monotonic() - 0.01) + len(data) / rate
                    time.sleep(max(due - time.monotonic(), 0))
                if not self.silent:
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
