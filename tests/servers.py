"""Starts `cedar-engine serve` on loopback, with a configuration that the test gives."""

import copy
import hashlib
import http.client
import json
import os
import secrets
import signal
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

from waiting import PATIENCE, wait_for


class Server:
    """`config` is the file's content without tokens. Each tenant gets one, in `tokens`, and so
    does the operator. The file, the log and the state are in `folder`, which no root may hold."""

    def __init__(self, engine, folder, config, *flags):
        self.engine, self.folder, self.flags = engine, Path(folder), flags
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file, self.state = self.folder / "server.yaml", self.folder / "state"
        self.config, self.tokens, self.operator = config, {}, secrets.token_hex(16)
        self.address, self.process = "127.0.0.1:0", None
        self.write()

    def write(self):
        def hashed(token):
            return [{"sha256": hashlib.sha256(token.encode()).hexdigest()}]

        config = {"version": 1, "state": self.state, **copy.deepcopy(self.config)}
        config["operator"] = {"tokens": hashed(self.operator)}
        for name, tenant in config["tenants"].items():
            tenant["tokens"] = hashed(self.tokens.setdefault(name, secrets.token_hex(16)))
        scratch = self.file.with_suffix(".new")
        scratch.write_text(json.dumps(config, default=str, indent=2))
        scratch.replace(self.file)

    def start(self, **options):
        """After the first start it keeps its address. Keywords go to Popen."""
        command = [self.engine, "serve", "--config", self.file, "--listen", self.address, "--json"]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                [*command, *self.flags], stdout=subprocess.PIPE, stderr=log, text=True, **options
            )
        with self.process.stdout as stdout:
            line = stdout.readline()
        assert line, (self.folder / "log").read_text()
        self.address = json.loads(line)["address"]

    def stop(self, how=signal.SIGKILL):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def restart(self, how=signal.SIGKILL):
        self.stop(how)
        self.start()

    def reload(self, write=True):
        """Writes `config` again, unless told not to, and waits until the server has read it."""

        def reloads():
            return [e for e in self.log("reloaded", "reload refused") if e["cause"] == "signal"]

        before = len(reloads())
        if write:
            self.write()
        self.process.send_signal(signal.SIGHUP)
        return wait_for(lambda: reloads()[before:], "a reload")[0]

    @property
    def pid(self):
        return self.process.pid

    def tenant_pid(self, tenant):
        """The tenant's latest process."""
        started = wait_for(
            lambda: [e for e in self.log("process started") if e["tenant"] == tenant]
        )
        return started[-1]["pid"]

    def env(self, tenant=None):
        """The environment of a tenant's client, or else of the operator's."""
        env = {**os.environ, "CEDAR_TOKEN": self.tokens[tenant] if tenant else self.operator}
        if "tls" in self.config:
            env["CEDAR_CA"] = str(self.config["tls"]["cert"])
        return env

    def get(self, path, token=None, method="GET", headers=None):
        """Returns an HTTP reply's status and text."""
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        if "tls" in self.config:
            trust = ssl.create_default_context(cafile=self.config["tls"]["cert"])
            connection = http.client.HTTPSConnection(self.address, timeout=PATIENCE, context=trust)
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            connection.request(method, path, headers={**bearer, **(headers or {})})
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def jobs(self, tenant=None):
        """What `cedar-engine jobs list --json` shows a tenant, or else the operator."""
        command = [self.engine, "jobs", "list", "--server", self.address, "--json"]
        return json.loads(subprocess.check_output(command, env=self.env(tenant), timeout=PATIENCE))

    def log(self, *messages):
        """The log's records, or those that have one of the messages."""
        return _records(self.folder / "log", messages)

    def audit(self, *messages):
        return _records(self.state / "audit.log", messages)


def _records(file, messages):
    lines = file.read_text().split("\n")[:-1]
    records = [json.loads(line) for line in lines if line.startswith("{")]
    return [record for record in records if not messages or record["msg"] in messages]


@contextmanager
def serve(engine, folder, config, *flags):
    """with serve(engine, tmp_path, {"tenants": {"a": {"roots": [data]}}}) as server: ...

    The server's own files go in folder/server, so the roots may be other folders in `folder`."""
    server = Server(engine, Path(folder) / "server", config, *flags)
    try:
        server.start()
        yield server
    finally:
        server.stop()
