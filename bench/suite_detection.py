"""The SSD detector's augmentations on COCO, without a cache."""

import json
import random
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch.utils import data
from torchvision import io, tv_tensors
from torchvision.transforms import v2

from bench import ROOT, contenders, dataset, programs, report
from bench.contenders import Batches
from bench.session import CORES, Session, timed

# Runs are timed in whole batches, and the peer makes only a few images a second.
BATCH = 2
ANY_SIZE = (3, -1, -1)


@dataclass(frozen=True)
class Engine:
    """examples/ssd.yaml."""

    folder: Path
    shape: tuple[int, ...] = ANY_SIZE
    burst: int = 1

    @contextmanager
    def open(self) -> Iterator[Batches]:
        text = (ROOT / "examples/ssd.yaml").read_text()
        path = json.dumps(str(self.folder / "instances.json"))
        text = text.replace("coco/annotations/instances_train2017.json", path)
        text = text.replace("batch: {size: 8,", f"batch: {{size: {BATCH},")
        with contenders.run_document(text + "tuning: {cache: {memory: 0}}\n") as batches:
            yield batches


class Coco(data.Dataset[Any]):
    """Decodes with torchvision.io and stays on uint8 tensors until the last step."""

    def __init__(self, folder: Path) -> None:
        document = json.loads((folder / "instances.json").read_text())
        self.folder, self.images = folder / "images", document["images"]
        self.objects = defaultdict(list)
        for one in document["annotations"]:
            self.objects[one["image_id"]].append(one)
        self.transform = v2.Compose(
            [
                v2.RandomZoomOut(fill={tv_tensors.Image: (123, 117, 104), "others": 0}),
                v2.RandomIoUCrop(),
                v2.SanitizeBoundingBoxes(),
                v2.RandomHorizontalFlip(),
                v2.RandomPhotometricDistort(),
                v2.ToDtype(torch.float32, scale=True),
            ]
        )

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Any:
        entry = self.images[index]
        objects = self.objects[entry["id"]]
        image = io.decode_image(str(self.folder / entry["file_name"]), mode=io.ImageReadMode.RGB)
        boxes = torch.tensor([one["bbox"] for one in objects], dtype=torch.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        target = {
            "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=image.shape[1:]),
            "labels": torch.tensor([one["category_id"] for one in objects], dtype=torch.int64),
        }
        # The colour steps are faster on planes than on the decoder's interleaved channels.
        return self.transform(tv_tensors.Image(image.contiguous()), target)


@dataclass(frozen=True)
class DataLoader:
    folder: Path
    burst: int  # the number of workers
    shape: tuple[int, ...] = ANY_SIZE

    @contextmanager
    def open(self) -> Iterator[Batches]:
        with contenders.endless(Coco(self.folder), BATCH, self.burst, list) as loader:
            yield ([image for image, _ in batch] for batch in loader)


def _annotate(files: list[Path], into: Path) -> None:
    """Makes a COCO folder, with up to 12 random boxes in each image."""
    rng, images = random.Random(0), []
    annotations: list[dict[str, Any]] = []
    (into / "images").mkdir()
    for i, file in enumerate(files):
        shutil.copyfile(file, into / f"images/{i}.jpg")
        with Image.open(file) as image:
            width, height = image.size
        images.append({"id": i, "file_name": f"{i}.jpg", "width": width, "height": height})
        for _ in range(rng.randint(1, 12)):
            box = [side * rng.uniform(0.05, 0.5) for side in (width, height) * 2]
            annotations.append(
                {"id": len(annotations), "image_id": i, "category_id": 1, "bbox": box}
            )
    categories = [{"id": 1, "name": "thing"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (into / "instances.json").write_text(json.dumps(document))


def ssd(session: Session) -> Iterator[str]:
    """SSD's augmentations on COCO"""
    folder, origin = dataset.test_data() / "coco", "images of the COCO test folder"
    if not folder.is_dir():
        write = partial(_annotate, session.data.files()[:256])
        folder = dataset.stored(f"coco-{session.data.folder.name}", write)
        origin = f"{session.data.origin}, with RANDOM boxes"
    yield f"Data: {dataset.Dataset(folder / 'images', origin).describe()}. Batches of {BATCH}."

    peers = {
        f"DataLoader with torchvision.io and v2, {n} workers": timed(DataLoader(folder, n))
        for n in sorted({CORES, CORES + 1, 2 * CORES})
    }
    best = session.fastest(peers, 1, 1)[0]
    floor = partial(programs.decode_floor, folder / "images")
    results = session.race(
        {
            "cedar-engine": timed(Engine(folder)),
            # An image's cost varies a hundredfold, so the slower side gets longer to average it.
            best: lambda seconds: peers[best](2 * seconds),
            "libjpeg-turbo, only decoding whole images": floor,
        }
    )
    ours, *theirs = results
    yield report.targets(
        report.at_least(f"Against {name}", report.ratios(results[ours], results[name]), target)
        for name, target in zip(theirs, [4, None], strict=True)
    )
    yield report.speeds(results)


CASES = [ssd]
ROUNDS = 3
