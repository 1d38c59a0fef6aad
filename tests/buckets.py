"""A real S3 server, SeaweedFS, on loopback."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
from waiting import wait_for

KEY_ID, SECRET = "reader-id", "a-secret-for-this-test"
PARTS = ("s3", "master", "volume", "filer")


class Store:
    def __init__(self, ports):
        self.ports, self.endpoint = ports, f"http://127.0.0.1:{ports['s3.port']}"

    def request(self, port, *request):
        connection = http.client.HTTPConnection("127.0.0.1", self.ports[port], timeout=60)
        with suppress(OSError), closing(connection):
            connection.request(*request)
            return connection.getresponse().status

    def put(self, name, data):
        """Writes BUCKET/KEY, once the server is up, through the side that needs no signature."""
        wait_for(lambda: self.request("filer.port", "PUT", f"/buckets/{name}", data) == 201, name)
        wait_for(lambda: self.request("s3.port", "GET", f"/{name}") == 403, "S3 to want keys")


@contextmanager
def serve():
    weed = shutil.which(os.environ.get("CEDAR_WEED") or "weed")
    if not weed:
        pytest.skip("SeaweedFS is not installed; `make test` installs it")
    with ExitStack() as stack:
        names = [f"{part}.{port}" for part in PARTS for port in ("port", "port.grpc")]
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        ports = {name: s.getsockname()[1] for name, s in zip(names, free, strict=True)}
    with tempfile.TemporaryDirectory() as folder:  # short, since it holds sockets
        keys = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        identities = [{"name": "test", "credentials": keys, "actions": ["Admin"]}]
        Path(folder, "s3.json").write_text(json.dumps({"identities": identities}))
        flags = f"""-logtostderr server -dir={folder} -ip=127.0.0.1 -ip.bind=127.0.0.1
            -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=256 -volume.max=20
            -volume.minFreeSpace=0 -filer.localSocket={folder}/filer.sock -s3 -s3.iam=false
            -s3.port.iceberg=0 -s3.config=s3.json -s3.localSocket={folder}/s3.sock""".split()
        flags += [f"-{name}={port}" for name, port in ports.items()]
        with subprocess.Popen(
            [weed, *flags], cwd=folder, env={"HOME": folder}, stderr=subprocess.DEVNULL
        ) as process:
            try:
                yield Store(ports)
            finally:
                process.kill()
