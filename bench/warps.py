"""A Wasm warp in a whole pipeline, against OpenCV's loop over arrays that are already in memory."""

import io
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import cedar_engine as ce
from bench import ROOT, dataset, programs, report
from bench.contenders import Batches, Started
from bench.session import Session, timed
from cedar_engine import image

SIDE, SAMPLES, BOXES, BATCH, DEGREES = 512, 128, 8, 8, 180
PLUGIN = ROOT / "sdk/rust/test-plugin"


def _png(pixels: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def _table() -> Path:
    """Both sides take as long for any pixels, so these are blocks of noise."""
    file, rng = dataset.STORE / "warp.parquet", np.random.default_rng(0)

    def blocks(levels: int, *channels: int) -> bytes:
        small = rng.integers(0, levels, (SIDE // 8, SIDE // 8, *channels), np.uint8)
        return _png(small.repeat(8, axis=0).repeat(8, axis=1))

    def row() -> dict[str, Any]:
        corners = np.sort(rng.uniform(0, SIDE, (BOXES, 2, 2)), axis=1)
        return {
            "image": blocks(256, 3),
            "mask": blocks(21),
            "boxes": corners.reshape(-1, 4).tolist(),
        }

    if not file.exists():
        pq.write_table(pa.Table.from_pylist([row() for _ in range(SAMPLES)]), file)
    return file


@contextmanager
def _engine(file: Path) -> Iterator[Batches]:
    rotate = ce.plugin(PLUGIN / "plugin.wasm", name="aug").rotate(degrees=[-DEGREES, DEGREES])
    rows = ce.parquet(file).cast("float32", role="boxes", field="boxes")
    decoded = rows.map(image.decode(), image.decode(field="mask", mode="mask"))
    with decoded.map(rotate).batch(BATCH).loader() as loader:
        for _ in loader:  # This fills the cache.
            pass
        yield (batch["image"] for batch in itertools.chain.from_iterable(itertools.repeat(loader)))


@contextmanager
def _opencv(file: Path) -> Iterator[Batches]:
    cv2.setNumThreads(1)
    rng, size = np.random.default_rng(0), (SIDE, SIDE)
    images, masks = np.empty((BATCH, *size, 3), np.uint8), np.empty((BATCH, *size), np.uint8)
    decoded = [
        [np.asarray(Image.open(io.BytesIO(row[name]))) for name in ("image", "mask")]
        + [np.array(row["boxes"], np.float32)]
        for row in pq.read_table(file).to_pylist()
    ]

    def batches() -> Batches:
        samples, centre = itertools.cycle(decoded), (SIDE - 1) / 2
        while True:
            moved = []
            for i, (pixels, mask, boxes) in enumerate(itertools.islice(samples, BATCH)):
                m = cv2.getRotationMatrix2D((centre, centre), rng.uniform(-DEGREES, DEGREES), 1)
                cv2.warpAffine(pixels, m, size, images[i], cv2.INTER_LINEAR)
                cv2.warpAffine(mask, m, size, masks[i], cv2.INTER_NEAREST)
                corners = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) - 0.5
                corners = cv2.transform(corners, m) + 0.5
                moved.append(np.hstack([corners.min(1), corners.max(1)]).clip(0, SIDE))
            yield images

    yield batches()


def warp(session: Session) -> Iterator[str]:
    """A Wasm warp that rotates 512 x 512 with a mask and 8 boxes"""
    programs.output(ROOT / "bin/cedar-engine", "plugin", "build", PLUGIN)
    starts = {
        "The whole pipeline, from the cache to Python": _engine,
        f"OpenCV {cv2.__version__} on one thread, with no loader": _opencv,
    }
    shape, file = (SIDE, SIDE, 3), _table()
    results = session.race(
        {
            name: timed(Started(start, (file,), shape, dtype="uint8"))
            for name, start in starts.items()
        }
    )
    pairs = zip(*results.values(), strict=True)
    shares = [ours.cpu_ms_per_image / theirs.cpu_ms_per_image for ours, theirs in pairs]
    yield report.targets([report.at_most("CPU against OpenCV's", shares, 1)])
    yield report.speeds(results)
