"""Writes data sets with mosaicml-streaming, and pickles what its reader makes of them.

Run it as a program, with only loopback: `mds_oracle.py FOLDER`."""

import importlib.util
import io
import json
import pickle
import sys
import tempfile
import types
from decimal import Decimal
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

# Its packages import torch and transformers, which take seconds, and which its formats never call.
(home,) = importlib.util.find_spec("streaming").submodule_search_locations
for package, folder in ("streaming", home), ("streaming.base", f"{home}/base"):
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__ = [folder]
for module in "torch", "torch.distributed", "torch.utils.data":
    sys.modules[module] = mock.MagicMock()

from streaming.base.compression import decompress  # noqa: E402
from streaming.base.format import MDSWriter, reader_from_json  # noqa: E402
from streaming.base.util import merge_index  # noqa: E402

NUMBERS = [f"{kind}{bits}" for kind in ("uint", "int", "float") for bits in (8, 16, 32, 64)]
NUMBERS.remove("float8")
MODES = ["L", "LA", "RGB", "RGBA", "CMYK", "YCbCr", "P", "I;16", "I", "F", "1"]


def every_encoding(i):
    """Each column's encoding and value."""
    rng = np.random.default_rng(i)
    photo = Image.fromarray(rng.integers(0, 256, (5 + i, 11, 3), np.uint8))
    photo.save(jpeg := io.BytesIO(), "JPEG")
    tree = {"z": [1, 2, i], "a": [{"b": None, "é": '\U0001f600\n"'}, [0.1, 1e300], [1, 2.5, "x"]]}
    tree |= {"yes": True, "none": [], "most": 2**64 - 1, "far": float("-inf"), "x": rng.random()}
    picture = photo.convert("L") if MODES[i % 11] == "I;16" else photo
    return {
        "id": ("int", i - 3),
        "key": ("str", f"k{i}"),
        "text": ("str", "é" * i),
        "blob": ("bytes", rng.bytes(i * 1000)),
        "tree": ("json", tree),
        "tokens": ("json", list(range(i + 1))),
        **{name: (name, i * 5) for name in NUMBERS},
        "fixed": ("ndarray:float16:2,3", rng.random((2, 3)).astype("float16")),
        "typed": ("ndarray:int32", rng.integers(0, 9, (1 + i * 30, 2), np.int32)),
        "free": ("ndarray", rng.integers(0, 99, (i + 1, 1, 2)).astype(NUMBERS[i % 11])),
        "jpeg": ("jpeg", photo),
        "png": ("png", photo),
        "pil": ("pil", picture.convert(MODES[i % 11])),
        "pngs": ("list[png]", [photo] * (i % 3)),
        "pils": ("list[pil]", [photo] * 2),
        "jpegs": ("jpeg_array", [jpeg.getvalue()] * 2),
        "long": ("str_int", -(i**9)),
        "exact": ("str_float", i / 7),
        "decimal": ("str_decimal", Decimal(i) / 8),
    }


def small(i):
    return {"id": ("int", i), "text": ("str", f"row {i}")}


def write(folder, row, numbers, size_limit, **options):
    columns = {name: encoding for name, (encoding, _) in row(0).items()}
    with MDSWriter(out=str(folder), columns=columns, size_limit=size_limit, **options) as writer:
        for i in numbers:
            writer.write({name: value for name, (_, value) in row(i).items()})


def read(folder):
    samples = []
    for shard in json.loads((folder / "index.json").read_text())["shards"]:
        with tempfile.TemporaryDirectory() as scratch:
            content = (folder / (shard["zip_data"] or shard["raw_data"])["basename"]).read_bytes()
            raw = Path(scratch, shard["raw_data"]["basename"])
            raw.parent.mkdir(exist_ok=True)
            raw.write_bytes(decompress(shard["compression"], content))
            reader = reader_from_json(scratch, None, shard)
            samples += [reader[i] for i in range(len(reader))]
    return samples


def main(top):
    write(top / "every", every_encoding, range(12), 1 << 15)
    write(top / "every_zstd", every_encoding, range(12), 1 << 15, compression="zstd:3")
    write(top / "pickled", lambda i: {**small(i), "thing": ("pkl", {i})}, range(3), None)
    parts = {"9": None, "10": "zstd", "2": "gz", "3": "bz2"}
    for n, (name, compression) in enumerate(parts.items()):
        rows = range(100 * n, 100 * n + 100)
        write(top / "parts" / name, small, rows, 1024, compression=compression, hashes=["sha1"])
    merge_index([str(top / "parts" / name / "index.json") for name in parts], str(top / "parts"))
    found = {name: read(top / name) for name in ("every", "every_zstd", "parts")}
    (top / "samples.pickle").write_bytes(pickle.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
