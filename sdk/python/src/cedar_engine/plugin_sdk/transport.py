"""The plugin's end of go-plugin: the handshake, a health service and one gRPC stream."""

from __future__ import annotations

import json
import os
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

PROTOCOL_VERSION = 1
_MAX_MESSAGE = 256 << 20
_SERVING = b"\x08\x01"  # grpc.health.v1.HealthCheckResponse

Message = dict[str, Any]


def converse(answer: Callable[[Message], Message]) -> None:
    """Answers the engine's requests until its stream ends.

    ``answer`` runs on the calling thread, so that the user's code finds the main thread's signals
    and thread-local settings, such as torch's.
    """
    # Reading frames, as a client does, should not cost this import.
    import grpc

    streams: queue.SimpleQueue[Iterator[bytes]] = queue.SimpleQueue()
    responses: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def session(requests: Iterator[bytes], _: object) -> Iterator[bytes]:
        streams.put(requests)
        return iter(responses.get, None)

    session_handler: Any = grpc.stream_stream_rpc_method_handler(session)
    health_handler: Any = grpc.unary_unary_rpc_method_handler(lambda *_: _SERVING)
    server = grpc.server(
        ThreadPoolExecutor(2),
        [
            grpc.method_handlers_generic_handler(
                "cedar.plugin.v1.Plugin", {"Session": session_handler}
            ),
            grpc.method_handlers_generic_handler(
                "grpc.health.v1.Health", {"Check": health_handler}
            ),
        ],
        options=[("grpc.max_receive_message_length", _MAX_MESSAGE)],
    )
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "socket")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    # The first line break ends whatever an import has left on the line.
    os.write(1, os.fsencode(f"\n1|{PROTOCOL_VERSION}|unix|{socket}|grpc\n"))
    try:
        for request in streams.get():
            responses.put(_wrap(answer(_unwrap(request))))
    except grpc.RpcError:
        pass
    finally:
        responses.put(None)
        server.stop(0)


# A message is JSON inside a google.protobuf.BytesValue: a tag, a varint length and the bytes.


def _wrap(message: Message) -> bytes:
    data = json.dumps(message, default=os.fspath).encode()
    head, length = bytearray(b"\n"), len(data)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    head.append(length)
    return bytes(head) + data


def _unwrap(data: bytes) -> Message:
    end = 1
    while data[end] & 0x80:
        end += 1
    message: Message = json.loads(data[end + 1 :].decode())
    return message
