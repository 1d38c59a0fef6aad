"""A real docker-registry on loopback, and a proxy that puts faults in front of it."""

import hashlib
import http.client
import json
import re
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

USER, PASSWORD = "author", "open-sesame-42"
HTPASSWD = "author:$2b$04$gP59U6oDteGNZdAtLe0IY.yH5fY/FRqvWTUfYdAccLCF25yBhbuFy\n"
MAKE_CERTIFICATE = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes
    -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"""
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Registry:
    """Speaks the distribution API itself, as another OCI tool would."""

    def __init__(self, host, folder):
        self.host, self.folder = host, folder

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.host, timeout=60)
        try:
            connection.request(
                method, path, body, {"Accept": f"{MANIFEST}, {INDEX}", **(headers or {})}
            )
            response = connection.getresponse()
            return response.status, dict(response.getheaders()), response.read()
        finally:
            connection.close()

    def get(self, name, kind, version):
        status, _, body = self.request("GET", f"/v2/{name}/{kind}/{version}")
        assert status == 200, body
        return body

    def put_blob(self, name, media_type, data, **more):
        _, headers, _ = self.request("POST", f"/v2/{name}/blobs/uploads/")
        status, _, body = self.request(
            "PUT", f"{headers['Location']}&digest={digest_of(data)}", data
        )
        assert status == 201, body
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data), **more}

    def put_manifest(self, name, tag, data):
        status, _, body = self.request(
            "PUT", f"/v2/{name}/manifests/{tag}", data, {"Content-Type": MANIFEST}
        )
        assert status == 201, body

    def put_image(self, name, config_type, layers):
        config = self.put_blob(name, config_type, b"{}")
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers}
        self.put_manifest(name, "1", json.dumps(manifest).encode())
        return f"oci://{self.host}/{name}:1"


@contextmanager
def serve(folder, secure=False):
    """A secure registry wants the password, and has the certificate folder/ca.pem."""
    program = shutil.which("docker-registry") or shutil.which("registry")
    if not program:
        pytest.skip("docker-registry is not installed")
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": "127.0.0.1:0", "secret": "test", "relativeurls": True},
    }
    if secure:
        subprocess.run(MAKE_CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
        (folder / "htpasswd").write_text(HTPASSWD)
        config["http"]["tls"] = {"certificate": "ca.pem", "key": "key.pem"}
        config["auth"] = {"htpasswd": {"realm": "test", "path": "htpasswd"}}
    (folder / "config.yml").write_text(json.dumps(config))
    log = folder / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [program, "serve", "config.yml"], cwd=folder, stdout=output, stderr=output
        ) as process,
    ):
        try:
            deadline = time.monotonic() + 60
            while not (found := re.search(r"listening on (127\.0\.0\.1:\d+)", log.read_text())):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
            yield Registry(found[1], folder)
        finally:
            process.kill()


class Exchange(BaseHTTPRequestHandler):
    """One GET through the proxy. A fault answers it and returns True, or leaves it to pass."""

    def do_GET(self):
        self.server.seen.append(self.path)
        with suppress(ConnectionError):
            if not self.server.fault(self):
                self.answer(*self.upstream())

    def upstream(self):
        return self.server.registry.request("GET", self.path)

    def answer(self, status, headers=(), body=b"", cut=None):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut])
        return True

    def log_message(self, *_):
        pass


@contextmanager
def proxy(registry):
    with ThreadingHTTPServer(("127.0.0.1", 0), Exchange) as server:
        server.registry, server.seen, server.fault = registry, [], lambda _: False
        server.host = f"127.0.0.1:{server.server_port}"
        server.over = threading.Event()  # releases the answers that a fault holds back
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()
