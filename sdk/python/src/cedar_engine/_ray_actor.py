"""The Ray actor that hosts one ``cedar-engine worker``."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import threading

import ray

from ._platform import binary
from .errors import EngineError


class CedarWorker:
    """Lives and dies with its worker, so that Ray's restarts and kills apply to both."""

    def __init__(self, secrets: dict[str, str], cpus: float, memory: int | None) -> None:
        host = ray.util.get_node_ip_address()
        flags = {
            "listen": f"[{host}]:0" if ":" in host else f"{host}:0",
            "workers": max(math.ceil(cpus), 1),
            "memory": int(memory or _share_of_memory(cpus)),
        }
        # Whoever holds the token could already run code here, through Ray.
        command = [binary(), "worker", "--json", "--allow-subprocess", "--exit-with-stdin"]
        self._process = subprocess.Popen(
            [*command, *(f"--{name}={value}" for name, value in flags.items())],
            stdin=subprocess.PIPE,  # It closes however this process ends.
            stdout=subprocess.PIPE,
            env={"CEDAR_PYTHON": sys.executable, **os.environ, **secrets},
        )
        assert self._process.stdout is not None
        if not (line := self._process.stdout.readline()):
            status = self._process.wait()
            raise EngineError(f"the worker ended with status {status}; the actor's log says why")
        self._address = str(json.loads(line)["address"])
        threading.Thread(target=self._die_with_worker, daemon=True).start()

    def address(self) -> str:
        return self._address

    def _die_with_worker(self) -> None:
        self._process.wait()
        os._exit(1)  # Ray restarts an actor only after a crash.


def _share_of_memory(cpus: float) -> float:
    """Left to itself, each of a node's workers would plan on half of all its memory."""
    here = ray.get_runtime_context().get_node_id()
    node = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == here)
    least = 256 << 20
    return float(max(node.get("memory", 0) / 2 * cpus / max(node.get("CPU", 0), cpus, 1), least))
