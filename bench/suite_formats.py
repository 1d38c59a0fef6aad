"""Each image format that the engine reads, against Pillow."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import AvifImagePlugin, Image
from torch.utils import data

from bench import dataset, report
from bench.contenders import Batches, Engine, Started, endless
from bench.recipes import Step
from bench.session import CORES, Session, timed

SIDE, BATCH, PHOTOS, NAMES = 224, 16, 32, 1024
SHAPE = (SIDE, SIDE, 3)
LARGE, LARGE_PHOTOS = (4000, 3000), 4
STEPS: list[Step] = ["image.decode", {"image.resize": {"size": [SIDE, SIDE]}}]
# The extension and Pillow's options for each.
FORMATS: dict[str, tuple[str, dict[str, Any]]] = {
    "avif": ("avif", {"speed": 8}),
    "tiff-lzw": ("tif", {"compression": "tiff_lzw"}),
    "tiff-deflate": ("tif", {"compression": "tiff_adobe_deflate"}),
    "tiff-jpeg": ("tif", {"compression": "jpeg"}),
    "tiff-plain": ("tif", {}),
    "webp": ("webp", {}),
    "webp-lossless": ("webp", {"lossless": True, "method": 1, "quality": 50}),
    "png": ("png", {}),
    "gif": ("gif", {}),
    "bmp": ("bmp", {}),
    "ppm": ("ppm", {}),
}


def prepare(source: Path | None, images: int) -> dataset.Dataset:
    return dataset.prepare(source, min(images, PHOTOS))


def _write(photos: list[Path], name: str, into: Path) -> None:
    extension, options = FORMATS[name]
    (into / "all").mkdir()
    files = [into / f"all/{i}.{extension}" for i in range(NAMES)]
    for i, file in enumerate(files):
        if i < len(photos):
            Image.open(photos[i]).convert("RGB").save(file, **options)
        else:
            os.link(files[i % len(photos)], file)


class Resized(data.Dataset[Any]):
    def __init__(self, folder: Path, drafts: bool) -> None:
        self.files = sorted(folder.glob("*/*"))
        self.drafts = drafts

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Any:
        AvifImagePlugin.DEFAULT_MAX_THREADS = 1
        with Image.open(self.files[index]) as image:
            if self.drafts:
                image.draft("RGB", (SIDE, SIDE))
            rgb = image if image.mode == "RGB" else image.convert("RGB")
            return np.array(rgb.resize((SIDE, SIDE), Image.Resampling.BILINEAR))


@contextmanager
def _pillow(folder: Path, batch: int = BATCH, drafts: bool = False) -> Iterator[Batches]:
    with endless(Resized(folder, drafts), batch, CORES) as loader:
        yield iter(loader)


def decode(session: Session) -> Iterator[str]:
    """Decode and resize, against Pillow"""
    rows = []
    for name in os.environ.get("FORMATS", "").split() or FORMATS:
        write = partial(_write, session.data.files(), name)
        folder = dataset.stored(f"{session.data.folder.name}-{name}", write)
        engine = Engine(folder, STEPS, SHAPE, batch_size=BATCH)
        contenders = {
            f"{name}, cedar-engine": timed(Started(engine.open, (), SHAPE, dtype="uint8")),
            f"{name}, Pillow": timed(Started(_pillow, (folder,), SHAPE, CORES, "uint8")),
        }
        ours, theirs = session.race(contenders).values()
        _, ratio, _, verdict = report.at_least(name, report.ratios(ours, theirs), 1.1)
        costs = ([run.cpu_ms_per_image for run in runs] for runs in (ours, theirs))
        rows.append([name, *(report.spread(cost, ".2f") for cost in costs), ratio, verdict])
    header = ["Format", "CPU ms per image", "Pillow's", "Speed against Pillow", "Target of 1.1x"]
    yield report.table(header, rows)


def _write_large(photos: list[Path], into: Path) -> None:
    """Tiles the photos at their own scale, since enlarged ones would have little detail."""
    (into / "all").mkdir()
    tiles, rng = [Image.open(photo).convert("RGB") for photo in photos], random.Random(0)
    files = [into / f"all/{i}.jpg" for i in range(NAMES)]
    for file in files[:LARGE_PHOTOS]:
        whole = Image.new("RGB", LARGE)
        for x in range(0, LARGE[0], dataset.WIDTH):
            for y in range(0, LARGE[1], dataset.HEIGHT):
                whole.paste(rng.choice(tiles), (x, y))
        whole.save(file, quality=90)
    for i, file in enumerate(files[LARGE_PHOTOS:]):
        os.link(files[i % LARGE_PHOTOS], file)


def draft(session: Session) -> Iterator[str]:
    """12-megapixel JPEGs to 224 x 224"""
    write = partial(_write_large, session.data.files())
    folder = dataset.stored(f"{session.data.folder.name}-large", write)
    drafted = Engine(folder, [{"image.decode": {"draft": True}}, *STEPS[1:]], SHAPE, batch_size=4)
    whole = Engine(folder, STEPS, SHAPE, batch_size=4)
    contenders = {
        "cedar-engine, draft": timed(Started(drafted.open, (), SHAPE, dtype="uint8")),
        "cedar-engine": timed(Started(whole.open, (), SHAPE, dtype="uint8")),
        "Pillow, draft": timed(Started(_pillow, (folder, 4, True), SHAPE, CORES, "uint8")),
    }
    results = session.race(contenders)
    rows = [
        [
            name,
            report.spread([run.cpu_ms_per_image for run in runs], ".1f"),
            report.spread(report.ratios(runs, results["Pillow, draft"]), ".2f"),
        ]
        for name, runs in results.items()
    ]
    yield report.table(["Loader", "CPU ms per image", "Speed against Pillow with its draft"], rows)


CASES = [decode, draft]
