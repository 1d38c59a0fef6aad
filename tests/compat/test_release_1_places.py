"""Checkpoints of the first release, which shuffled large uncompressed files by sample on a disk
and by block on a server. Each resumes in its own order, wherever the files lie."""

import functools
import hashlib
import http.server
import io
import itertools
import json
import re
import threading
from pathlib import Path

import pytest

import cedar_engine as ce

FROZEN = Path(__file__).parent / "testdata/v1/places.json"
RECORD_BYTES = {"small": 8 << 10, "large": 64 << 10}


class Ranges(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        path = Path(self.translate_path(self.path))
        size = path.stat().st_size
        asked = [int(n) for n in re.findall(r"\d+", self.headers.get("Range", ""))]
        first, last = (asked[0], min(asked[1], size - 1)) if asked else (0, size - 1)
        self.send_response(206 if asked else 200)
        self.send_header("Content-Range", f"bytes {first}-{last}/{size}")
        self.send_header("Content-Length", str(last + 1 - first))
        self.send_header("ETag", '"1"')
        self.end_headers()
        with path.open("rb") as file:
            file.seek(first)
            return io.BytesIO(file.read(last + 1 - first))

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256  # A connection that does not fit tries again only after seconds.


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp("places")
    for name, size in RECORD_BYTES.items():
        (folder / name).write_text(("x" * size + "\n") * ((33 << 20) // size))
    handler = functools.partial(Ranges, directory=folder)
    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield {"disk": folder, "server": f"http://127.0.0.1:{server.server_port}"}
        server.shutdown()


def open_loader(places, layout):
    """A layout such as small@disk+large@server is a mix."""
    parts = [part.split("@") for part in layout.split("+")]
    sources = [ce.lines(f"{places[place]}/{name}") for name, place in parts]
    return (ce.mix(sources) if sources[1:] else sources[0]).shuffle().batch(8).loader()


def next_keys(loader):
    keys = [list(batch["key"]) for batch in itertools.islice(loader, 3)]
    return hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("taken", "resumed"),
    [
        ("small@disk", "small@disk"),
        ("small@disk", "small@server"),
        ("small@server", "small@disk"),
        ("large@disk", "large@server"),
        ("large@server", "large@server"),
        ("large@server", "large@disk"),
        ("small@disk+large@disk", "small@server+large@disk"),
        ("small@disk+large@server", "small@disk+large@server"),
    ],
)
def test_they_resume_in_their_own_order(places, taken, resumed):
    frozen = json.loads(FROZEN.read_text())[taken]
    with open_loader(places, resumed) as loader:
        loader.load_state_dict(frozen["state"])
        assert next_keys(loader) == frozen["next"]
