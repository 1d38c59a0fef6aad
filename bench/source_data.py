"""Data for every source, in sizes that are ten times apart."""

import gzip
import io
import json
import random
import struct
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

ROWS = 200_000
SIZES = (1, 10, 100)
PHOTO_BYTES = 110_000

# Each has a source, its parameters but for the path, and a name in a folder that write_sizes fills.
SOURCES: list[tuple[str, dict[str, Any], str]] = [
    ("lines", {}, "t.txt"),
    ("jsonl", {}, "t.jsonl"),
    ("jsonl", {}, "t.jsonl.gz"),
    ("csv", {}, "t.csv"),
    ("parquet", {}, "t.parquet"),
    ("parquet", {}, "photos.parquet"),
    ("webdataset", {}, "t.tar"),
    ("webdataset", {"stream": True}, "t.tar"),
    ("tfrecord", {"raw": True}, "t.tfrecord"),
    ("tokens", {"length": 1024}, "t.npy"),
    ("image_folder", {}, "images"),
    ("files", {}, "images"),
    ("coco", {}, "coco.json"),
]
# These buffer from several files at once, which the smallest size, of one file, does not show.
BUFFERING = [("parquet", {}, "photos.parquet"), ("webdataset", {"stream": True}, "t.tar")]


def write_tables(into: Path, count: int = ROWS) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlué", k=rng.randint(2, 9))) for _ in range(5000)]
    texts = [" ".join(rng.choices(words, k=rng.randint(10, 150))) for _ in range(count)]
    table = pa.table({"id": range(count), "text": texts})
    rows = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in table.to_pylist())
    (into / "t.txt").write_text("\n".join(texts))
    (into / "t.jsonl").write_text(rows)
    (into / "t.jsonl.gz").write_bytes(gzip.compress(rows.encode(), 1))
    pyarrow.csv.write_csv(table, into / "t.csv")
    pyarrow.parquet.write_table(table, into / "t.parquet")


def write_sizes(into: Path) -> None:
    """Makes a folder for each size. Each file becomes a folder of links to it. At some 45 MB it
    fills the cache of blocks, whose filling would otherwise look like growth."""
    write_tables(into, 80_000)
    _write_binaries(into)
    for size in SIZES:
        for file in list(filter(Path.is_file, into.iterdir())):
            (folder := into / str(size) / file.name).mkdir(parents=True)
            for copy in range(size):
                (folder / f"{copy}{file.name}").hardlink_to(file)
    for size in SIZES[:2]:
        _write_images(into / str(size), 5 * size)


def _write_binaries(into: Path) -> None:
    rng = np.random.default_rng(0)
    photos = pa.table({"image": [rng.bytes(PHOTO_BYTES) for _ in range(1024)]})
    pyarrow.parquet.write_table(photos, into / "photos.parquet")  # in one page
    np.save(into / "t.npy", rng.integers(0, 50_000, 22_000_000, np.uint16))
    payload, count = rng.bytes(5000), 9000
    with tarfile.open(into / "t.tar", "w") as tar:
        for i in range(count):
            member = tarfile.TarInfo(f"{i}.bin")
            member.size = len(payload)
            tar.addfile(member, io.BytesIO(payload))
    (into / "t.tfrecord").write_bytes(
        (_checked(struct.pack("<Q", len(payload))) + _checked(payload)) * count
    )


def _checked(data: bytes) -> bytes:
    """Adds TFRecord's masked CRC-32C."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _write_images(into: Path, classes: int) -> None:
    """Writes 1,000 names for each class, and annotations for them. Nothing decodes the files."""
    names = []
    for label in range(classes):
        (folder := into / f"images/{label}").mkdir(parents=True)
        (folder / "0.jpg").write_bytes(bytes(5000))
        for i in range(1, 1000):
            (folder / f"{i}.jpg").hardlink_to(folder / "0.jpg")
        names += [f"{label}/{i}.jpg" for i in range(1000)]
    box = {"category_id": 1, "bbox": [1, 2, 30, 40], "area": 1200, "iscrowd": 0}
    coco = {
        "images": [
            {"id": i, "file_name": name, "width": 64, "height": 64} for i, name in enumerate(names)
        ],
        "annotations": [{"id": i, "image_id": i // 7, **box} for i in range(7 * len(names))],
        "categories": [{"id": 1, "name": "thing"}],
    }
    (into / "coco.json").write_text(json.dumps(coco))
