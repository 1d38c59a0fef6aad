"""A web server on loopback whose answers a function gives."""

import json
import re
import threading
import urllib.parse
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str  # with its escapes
    query: dict
    headers: Message
    body: bytes


def as_json(value, headers=None):
    return 200, {"Content-Type": "application/json", **(headers or {})}, json.dumps(value).encode()


def ranged(request, content, headers):
    """The reply with a file, or with the part of it that was asked for."""
    asked = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
    if not asked:
        return 200, headers, content
    start, last = int(asked[1]), min(int(asked[2] or len(content)), len(content) - 1)
    headers = {**headers, "Content-Range": f"bytes {start}-{last}/{len(content)}"}
    return 206, headers, content[start : last + 1]


@contextmanager
def serving(answer):
    """Gives the server's URL. answer(Request) returns a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def reply(self):
            path, _, query = self.path.partition("?")
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            query = dict(urllib.parse.parse_qsl(query))
            status, headers, body = answer(Request(self.command, path, query, self.headers, sent))
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = reply

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, *_):
            pass  # A client that has what it needs hangs up.

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
