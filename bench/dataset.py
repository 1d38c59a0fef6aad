"""The images that every contender reads. They are made once and kept under build/bench."""

import hashlib
import io
import os
import random
import shutil
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PIL import Image

from bench import ROOT, synthetic

WIDTH, HEIGHT = 500, 375
MEAN_BYTES = 110_000  # ImageNet's
SUBSAMPLING = ("4:4:4", "4:4:4", "4:4:4", "4:2:0")  # ImageNet's mix
STORE = ROOT / "build/bench"


@dataclass(frozen=True)
class Dataset:
    """A folder of class folders that hold JPEG files."""

    folder: Path
    origin: str

    def files(self) -> list[Path]:
        return jpegs(self.folder)

    def describe(self) -> str:
        sizes = [file.stat().st_size for file in self.files()]
        return f"{len(sizes):,} {self.origin}, mean {statistics.mean(sizes) / 1000:.0f} KB"

    def index_room(self) -> int:
        """Returns a cache size that holds the seek indexes and no pixels, as with full ImageNet."""
        return round(0.03 * sum(file.stat().st_size for file in self.files()))

    def repeated(self, times: int) -> "Dataset":
        """Returns a set in which each file has that many names."""

        def link(into: Path) -> None:
            for file in self.files():
                (into / file.parent.name).mkdir(exist_ok=True)
                for i in range(times):
                    os.link(file, into / file.parent.name / f"{i}-{file.name}")

        return Dataset(stored(f"{self.folder.name}-x{times}", link), self.origin)


def prepare(data: Path | None, count: int) -> Dataset:
    """Returns count images: a sample of data, else crops of the test photographs, else crops of
    generated pictures."""
    if data:
        files = jpegs(data.resolve())
        if not files:
            raise SystemExit(f"error: {data} holds no JPEG files")
        files = random.Random(0).sample(files, min(count, len(files)))
        folder = stored(f"sample-{_identity(files)}", partial(_copy, files))
        return Dataset(folder, f"images of {data.resolve().name}")

    photos, origin = jpegs(test_data() / "photos"), "photographs"
    if not photos:
        write = partial(synthetic.write_folder, classes=8, per_class=4, sizes=[(1280, 853)])
        photos, origin = jpegs(stored("generated", write)), "GENERATED pictures, not photographs"
    identity = _identity(photos, WIDTH, HEIGHT, MEAN_BYTES, SUBSAMPLING)
    folder = stored(f"crops-{count}-{identity}", partial(_write_crops, photos, count))
    return Dataset(folder, f"{WIDTH} x {HEIGHT} crops of {origin}")


def test_data() -> Path:
    return Path(os.environ.get("CEDAR_TEST_DATA") or ROOT.parent / "shared/data").resolve()


def jpegs(folder: Path) -> list[Path]:
    return sorted(
        Path(parent, name)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if name.lower().endswith((".jpg", ".jpeg")) and not name.startswith(".")
    )


def _identity(files: list[Path], *settings: object) -> str:
    sizes = [(file, file.stat().st_size) for file in files]
    return hashlib.sha256(repr([*sizes, *settings]).encode()).hexdigest()[:8]


def stored(name: str, write: Callable[[Path], object]) -> Path:
    """Returns the folder of that name, which exists only once write has filled it."""
    folder, unfinished = STORE / name, STORE / f"{name}.partial"
    if not folder.exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        write(unfinished)
        unfinished.rename(folder)
    return folder


def _copy(files: list[Path], into: Path) -> None:
    for i, file in enumerate(files):
        (into / file.parent.name).mkdir(exist_ok=True)
        shutil.copyfile(file, into / file.parent.name / f"{i}.jpg")


def _write_crops(files: list[Path], count: int, into: Path) -> None:
    photos = [Image.open(file).convert("RGB") for file in files]

    def crop(i: int) -> Image.Image:
        return _random_crop(photos[i % len(photos)], random.Random(i))

    trial = [crop(i) for i in range(min(count, 2 * len(photos)))]

    def too_large(quality: int) -> bool:
        sizes = [len(_encode(image, quality, i)) for i, image in enumerate(trial)]
        return statistics.mean(sizes) > MEAN_BYTES

    # One step of quality changes the size by a tenth, so two neighbouring qualities are mixed.
    high, written = next(filter(too_large, range(80, 100)), 100), 0
    for i in range(count):
        folder = into / files[i % len(files)].parent.name
        folder.mkdir(exist_ok=True)
        quality = high if written < i * MEAN_BYTES else high - 1
        written += (folder / f"{i}.jpg").write_bytes(_encode(crop(i), quality, i))


def _random_crop(photo: Image.Image, rng: random.Random) -> Image.Image:
    """Scales a large region down, so that the result is as detailed as a small photograph."""
    scale = min(photo.width / WIDTH, photo.height / HEIGHT) * rng.uniform(0.7, 0.99)
    width, height = WIDTH * scale, HEIGHT * scale
    x, y = rng.uniform(0, photo.width - width), rng.uniform(0, photo.height - height)
    return photo.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR, (x, y, x + width, y + height))


def _encode(image: Image.Image, quality: int, index: int) -> bytes:
    """Returns a baseline JPEG without restart markers."""
    out = io.BytesIO()
    image.save(out, "JPEG", quality=quality, subsampling=SUBSAMPLING[index % len(SUBSAMPLING)])
    return out.getvalue()
