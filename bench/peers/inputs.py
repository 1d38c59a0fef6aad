"""The files that the pipelines read. They are made once and kept under build/bench."""

import json
import os
import random
import shutil
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import soundfile
import torch
from PIL import Image
from torchaudio import functional

from bench import corpus, dataset, voices

RATE = 48000
COCO_SIDE = 640  # the longer side of COCO's images


class Scene(NamedTuple):
    path: str
    boxes: list[list[float]]  # left, top, right, bottom
    labels: list[int]


@dataclass(frozen=True)
class Inputs:
    photos: Path
    text: Path
    speech: Path
    coco: Path

    def images(self) -> list[str]:
        return [str(file) for file in dataset.jpegs(self.photos)]

    def lines(self) -> list[str]:
        return [line for line in (self.text / "wiki.txt").read_text().split("\n") if line.strip()]

    def clips(self) -> list[str]:
        return sorted(str(file) for file in self.speech.glob("*.mp3"))

    def scenes(self) -> list[Scene]:
        document = json.loads((self.coco / "instances.json").read_text())
        objects = defaultdict(list)
        for one in document["annotations"]:
            objects[one["image_id"]].append(one)
        return [
            Scene(
                str(self.coco / "images" / image["file_name"]),
                [[x, y, x + w, y + h] for x, y, w, h in (o["bbox"] for o in objects[image["id"]])],
                [one["category_id"] for one in objects[image["id"]]],
            )
            for image in document["images"]
        ]

    def one_sample(self) -> "Inputs":
        """Returns inputs that repeat one sample, on which any shuffle gives the same stream."""
        copies = 64

        def write(into: Path) -> None:
            for folder in ("photos/class", "speech", "text"):
                (into / folder).mkdir(parents=True)
            image, clip, scene = self.images()[0], self.clips()[0], self.scenes()[0]
            for i in range(copies):
                os.link(image, into / f"photos/class/{i}.jpg")
                os.link(clip, into / f"speech/{i}.mp3")
            (into / "text/wiki.txt").write_text(f"{max(self.lines()[:9], key=len)}\n" * copies)
            for name in ("tokenizer.json", "embeddings.npy"):
                os.link(self.text / name, into / "text" / name)
            _write_coco([scene], copies, into / "coco")

        folder = dataset.stored(f"one-{self.photos.name}", write)
        return Inputs(*(folder / name for name in ("photos", "text", "speech", "coco")))


def prepare(photos: dataset.Dataset) -> Inputs:
    count = len(photos.files())
    return Inputs(photos.folder, corpus.wikitext(), _speech(count), _coco(photos, count))


def _speech(count: int) -> Path:
    """Mono MP3s of 48 kHz and 64 kbit/s, as Common Voice has, which repeat as often as needed."""
    files = sorted((dataset.test_data() / "speech").rglob("*.flac"))[:count]

    def write(into: Path) -> None:
        distinct = len(files) or 16
        for i in range(count):
            if i >= distinct:
                os.link(into / f"{i % distinct}.mp3", into / f"{i}.mp3")
                continue
            samples, rate = voices.voice(RATE * (2 + i % 9), RATE, seed=i), RATE
            if files:
                samples, rate = soundfile.read(files[i], dtype="float32", always_2d=True)
            mono = functional.resample(torch.from_numpy(samples).mean(1), rate, RATE).numpy()
            options = {"bitrate_mode": "CONSTANT", "compression_level": 0.888}
            soundfile.write(into / f"{i}.mp3", mono, RATE, **options)

    return dataset.stored(f"clips-{count}-{len(files)}", write)


def _coco(photos: dataset.Dataset, count: int) -> Path:
    """The test data's scenes, or else the photographs with up to 12 random boxes."""
    folder, rng = dataset.test_data() / "coco", random.Random(0)
    if folder.is_dir():
        scenes = Inputs(folder, folder, folder, folder).scenes()
        return dataset.stored(f"coco-{count}", partial(_write_coco, scenes, count))
    scenes = []
    for file in photos.files()[:256]:
        with Image.open(file) as image:
            sides = image.size * 2
        ranges = [(0.0, 0.45)] * 2 + [(0.5, 1.0)] * 2
        boxes = [
            [side * rng.uniform(*span) for side, span in zip(sides, ranges, strict=True)]
            for _ in range(rng.randint(1, 12))
        ]
        scenes.append(Scene(str(file), boxes, [1] * len(boxes)))
    return dataset.stored(f"coco-{photos.folder.name}", partial(_write_coco, scenes, count))


def _write_coco(scenes: list[Scene], count: int, into: Path) -> None:
    (into / "images").mkdir(parents=True)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for i in range(count):
        scene, file = scenes[i % len(scenes)], into / f"images/{i}.jpg"
        with Image.open(scene.path) as image:
            scale = min(COCO_SIDE / max(image.size), 1)
            width, height = (round(side * scale) for side in image.size)
            if i >= len(scenes):
                os.link(into / f"images/{i % len(scenes)}.jpg", file)
            elif scale == 1:
                shutil.copyfile(scene.path, file)
            else:
                image.convert("RGB").resize((width, height)).save(file, quality=96)
        images.append({"id": i, "file_name": file.name, "width": width, "height": height})
        for (left, top, right, bottom), label in zip(scene.boxes, scene.labels, strict=True):
            box = [scale * n for n in (left, top, right - left, bottom - top)]
            annotations.append(
                {"id": len(annotations), "image_id": i, "category_id": label, "bbox": box}
            )
    labels = sorted({one["category_id"] for one in annotations})
    categories = [{"id": label, "name": str(label)} for label in labels]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (into / "instances.json").write_text(json.dumps(document))
