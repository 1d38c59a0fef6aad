"""A shared server and its clients, as parts of a benchmark."""

import hashlib
import itertools
import json
import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil

import cedar_engine as ce
from bench import ROOT
from bench.contenders import Batches, Engine

ENGINE = os.environ.get("CEDAR_ENGINE") or str(ROOT / "bin/cedar-engine")
ENDLESS = ("--epochs", "1000000")


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"error: gave up waiting until {what}")
        time.sleep(0.25)


class Commands:
    """Runs pipelines with `cedar-engine run`. What still runs is killed when the stack closes."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.numbers = stack, itertools.count()
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

    def start(self, *arguments: object, **options: Any) -> subprocess.Popen[bytes]:
        process = subprocess.Popen([ENGINE, *map(str, arguments)], **options)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def write(self, document: str) -> Path:
        path = self.folder / f"pipeline{next(self.numbers)}.yaml"
        path.write_text(document)
        return path

    def run(self, document: str, *flags: object, token: str = "") -> subprocess.Popen[bytes]:
        env = {**os.environ, "CEDAR_TOKEN": token, "CEDAR_CACHE_DIR": str(self.folder / "cache")}
        return self.start("run", self.write(document), *flags, env=env, stdout=subprocess.DEVNULL)


class Server:
    """`cedar-engine serve` on loopback, with tenants that may all read one folder."""

    def __init__(self, stack: ExitStack, root: Path, weights: Mapping[str, int]) -> None:
        self.commands = Commands(stack)
        self.tokens = {name: secrets.token_hex(16) for name in weights}
        self.log = self.commands.folder / "log"
        tenants = {
            name: {
                "tokens": [{"sha256": hashlib.sha256(self.tokens[name].encode()).hexdigest()}],
                "roots": [str(root)],
                "weight": weight,
                "quota": {"memory": "8GiB", "cache": "4GiB", "pipelines": 8},
            }
            for name, weight in weights.items()
        }
        config = {"version": 1, "state": str(self.commands.folder / "state"), "tenants": tenants}
        flags = ["--config", self.commands.write(json.dumps(config)), "--listen", "127.0.0.1:0"]
        with self.log.open("wb") as log:
            self.process = self.commands.start(
                "serve", *flags, "--json", stdout=subprocess.PIPE, stderr=log
            )
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise SystemExit(f"error: the server did not start:\n{self.log.read_text()}")
        self.address: str = json.loads(line)["address"]

    def run(self, tenant: str, document: str, *flags: object) -> subprocess.Popen[bytes]:
        flags = ("--server", self.address, *flags)
        return self.commands.run(document, *flags, token=self.tokens[tenant])

    def status(self, tenant: str) -> Any:
        connection = HTTPConnection(self.address, timeout=60)
        bearer = {"Authorization": f"Bearer {self.tokens[tenant]}"}
        try:
            connection.request("GET", "/api/status", headers=bearer)
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def tenant(self, name: str) -> Any:
        return self.status(name)["tenants"][0]

    def running(self, tenant: str) -> list[float]:
        """The samples that each of a tenant's running jobs has delivered."""
        return [job["samples"] for job in self.tenant(tenant)["jobs"] if job["state"] == "running"]

    def await_batches(self, tenant: str, jobs: int) -> None:
        wait_for(lambda: sum(map(bool, self.running(tenant))) == jobs, f"{tenant} has batches")

    def process_of(self, tenant: str) -> psutil.Process:
        """The benchmarks ask the kernel about it, and not the server that they judge."""
        lines = self.log.read_text().split("\n")[:-1]
        records = [json.loads(line) for line in lines if '"process started"' in line]
        return psutil.Process([r["pid"] for r in records if r["tenant"] == tenant][-1])


@dataclass(frozen=True)
class Served:
    """An Engine's pipeline, as a local tenant of a server of its own. Neighbour starts jobs
    of the tenant `beside`: a second of the same weight, or "trainer" itself."""

    engine: Engine
    neighbour: Callable[[Server], None] | None = None
    beside: str = "neighbour"
    burst: int = 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.engine.shape

    @contextmanager
    def open(self) -> Iterator[Batches]:
        with ExitStack() as stack:
            server = Server(stack, self.engine.folder, {"trainer": 1, "neighbour": 1})
            if self.neighbour:
                self.neighbour(server)
            os.environ["CEDAR_TOKEN"] = server.tokens["trainer"]
            pipeline = ce.load(server.commands.write(self.engine.document()))
            with pipeline.loader(format="torch", server=server.address) as loader:
                yield (batch["image"] for _ in iter(int, 1) for batch in loader)
            if self.neighbour and not server.running(self.beside):
                raise RuntimeError("the neighbour stopped before the run's end")
