"""Speaks the server's gRPC protocol itself, so that a test can do what our client never would."""

import hashlib
import json
import queue
import struct

import grpc
from waiting import PATIENCE

CALL, NEXT, RESULT, BATCH, END, ERROR, LOG = 1, 2, 16, 17, 18, 19, 20
HEADER = struct.Struct("<IIQ")
LOOP = -100  # the label on which wasmhost's faults.c loops
# With this flag, that guest takes 124 MiB as it starts, and keeps them.
HOLD_MEMORY = (
    "-DSTART=for (int i = 0; i < 124; i++)"
    " __builtin_memset((void *)(__builtin_wasm_memory_grow(0, 16) << 16), 1, 1 << 20);"
    " for (;;) sink++"
)


class Call:
    """One stream of byte strings. A refusal raises grpc.RpcError from `receive`."""

    def __init__(self, server, token, method, first=None):
        self.channel = grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)])
        self.outbox = queue.SimpleQueue()
        bearer = [("authorization", f"Bearer {token}")] if token else []
        self.replies = self.channel.stream_stream(f"/cedar.Server/{method}")(
            iter(self.outbox.get, None),
            metadata=[("cedar-version", "1"), *bearer],
            timeout=PATIENCE,
        )
        self.send(first)

    def send(self, value):
        self.outbox.put(value if isinstance(value, bytes) else json.dumps(value).encode())

    def receive(self):
        return json.loads(next(self.replies) or "null")

    def ending(self):
        """Reads to the end, and returns the name of the status and its text."""
        try:
            for _ in self.replies:
                pass
        except grpc.RpcError:
            pass
        self.close()
        return self.replies.code().name, self.replies.details()

    def close(self):
        self.outbox.put(None)
        self.channel.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Job(Call):
    def __init__(self, server, tenant, **request):
        super().__init__(server, server.tokens[tenant], "Session", {"name": "raw", **request})
        self.id, self.unread = self.receive()["job"], bytearray()
        self.send({"shared": False})

    def ask(self, kind, body=b""):
        self.send(HEADER.pack(kind, 1, len(body)) + body)

    def ask_open(self, document, **more):
        text = json.dumps({"version": 1, **document}, default=str)
        arguments = {"text": text, "path": "/elsewhere/raw.yaml", **more}
        self.ask(
            CALL, json.dumps({"version": 1, "method": "open", "arguments": arguments}).encode()
        )

    def open(self, document, **more):
        """Returns the error's text, or None."""
        self.ask_open(document, **more)
        kind, body = self.answer()
        return json.loads(body)["message"] if kind == ERROR else None

    def next(self):
        self.ask(NEXT)
        return self.answer()[0]

    def answer(self):
        while True:
            kind, _, size = HEADER.unpack(self.take(HEADER.size))
            body = self.take(size)
            if kind != LOG:
                return kind, body

    def take(self, size):
        while len(self.unread) < size:
            self.unread += next(self.replies)
        taken, self.unread = bytes(self.unread[:size]), self.unread[size:]
        return taken


def manifest(module, size=None):
    """Names the bytes of a module as the plugin `aug`."""
    file = {"digest": hashlib.sha256(module).hexdigest(), "size": size or len(module)}
    return {"version": 1, "plugins": {"aug": {"module": file}}}


def upload(server, tenant, module):
    """Returns whether the server asked for the bytes."""
    with Call(server, server.tokens[tenant], "Upload", manifest(module)) as call:
        call.receive()
        wanted = bool(call.receive())
        if wanted:
            call.send(module)
        call.receive()
        return wanted
