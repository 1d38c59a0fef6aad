"""The whole level: the engine reads, decodes and transforms the files of a known dataset."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import default_collate

from .._step import Step
from ..errors import PipelineError
from . import folders, replaced
from .client import Client
from .table import Translation, translate

_MOST_PIXELS = 178_956_970  # the default of image.decode
_CACHE_VARIABLE = "CEDAR_DATALOADER_CACHE_MB"


class _Recipe(NamedTuple):
    pipeline: str
    known: Translation


@dataclasses.dataclass
class Job:
    """A batch in work. The rows that no ticket covers are left to the dataset."""

    indexes: Sequence[Any]
    samples: Sequence[tuple[Any, Any, Any]] = ()  # folder, path and target
    recipes: Sequence[_Recipe] = ()
    seed: int | None = None  # if any transform draws
    stacked: bool = False
    tickets: dict[int, Sequence[int]] = dataclasses.field(default_factory=dict)  # and their rows


class Whole:
    """What the engine does in place of a dataset."""

    def __init__(self, dataset: Any) -> None:
        """Raises NotWhole unless the dataset and all its transforms are known."""
        self.dataset = dataset
        self.folders = list(folders.folders(dataset))
        if len(dataset) == 0:
            raise folders.NotWhole("it is empty")
        if change := replaced.in_opening() or replaced.in_pixel_functions():
            raise folders.NotWhole(change)
        roots = ascii(sorted(map(folders.root, self.folders))).encode()
        self._source = {"count": len(dataset), "name": hashlib.sha256(roots).hexdigest()}
        recipes = {r.pipeline: r.known for r in self._recipes(self.folders).values()}
        self.pipelines = list(recipes)
        self.verdicts = [verdict for known in recipes.values() for verdict in known.verdicts]

    def submit(
        self,
        client: Client,
        indexes: Sequence[Any],
        stack: bool,
        generator: torch.Generator | None = None,
    ) -> Job:
        """Starts on a batch, from the dataset as it is at this moment.

        ``stack`` says that it is for torch's default ``collate_fn``. Transforms that draw nothing
        leave the generator as it is.
        """
        try:
            samples = [folders.locate(self.dataset, index) for index in indexes]
            paths = [os.fsdecode(path) for _, path, _ in samples]
            recipes = self._recipes(folder for folder, _, _ in samples)
        except Exception:  # The dataset raises its own error, if any, when the batch is due.
            return Job(indexes)
        job = Job(indexes, samples, [recipes[id(folder)] for folder, _, _ in samples])
        if any(recipe.known.random for recipe in recipes.values()):
            seed = torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator)
            job.seed = int(seed)
        groups: dict[str, list[int]] = {}
        for row, recipe in enumerate(job.recipes):
            groups.setdefault(recipe.pipeline, []).append(row)
        job.stacked = stack and len(groups) == 1
        for pipeline, rows in groups.items():
            chosen = [paths[row] for row in rows]
            try:
                ticket = client.submit(pipeline, chosen, (job.seed or 0) + rows[0], job.stacked)
                job.tickets[ticket] = rows
            except PipelineError:  # The transform has changed since the pass began.
                job.stacked = False
        return job

    def _recipes(self, chosen: Iterable[Any]) -> dict[int, _Recipe]:
        """Returns those of some folders, by their ids."""
        by_folder, by_transform = {}, {}
        for key, folder in {id(folder): folder for folder in chosen}.items():
            folders.check(folder)
            if id(folder.transform) not in by_transform:
                known = translate(folder.transform)
                if known.steps is None:
                    raise folders.NotWhole(known.reason)
                pipeline = _pipeline(self._source, known.steps)
                by_transform[id(folder.transform)] = _Recipe(pipeline, known)
            by_folder[key] = by_transform[id(folder.transform)]
        return by_folder

    def finish(
        self, client: Client, job: Job, collate: Callable[[Any], Any], in_worker: bool
    ) -> Any:
        """Returns a job's batch. A worker's holds the images only once the trainer unpickles it."""
        try:
            if not job.stacked:
                return collate(self._items(client, job))
            return self._stacked(client, job, in_worker)
        finally:
            client.drop(job.tickets)

    def _items(self, client: Client, job: Job) -> list[Any]:
        images: dict[int, Any] = {}
        for ticket, rows in list(job.tickets.items()):
            failed = client.wait(ticket).failed
            if len(failed) < len(rows):
                images.update(zip(rows, client.take(ticket), strict=True))
                del job.tickets[ticket]
                for place in failed:
                    del images[rows[place]]
        items = []
        for row in range(len(job.indexes)):
            if row in images:
                folder, _, target = job.samples[row]
                image = _as_output(_writable(images[row]), job.recipes[row].known.output)
                items.append((image, folders.finish_target(folder, target)))
            else:
                items.append(self._stock_item(job, row))
        return items

    def _stacked(self, client: Client, job: Job, in_worker: bool) -> Any:
        [ticket] = job.tickets
        outcome = client.wait(ticket)
        failed, count = set(outcome.failed), len(job.indexes)
        images, targets = {}, []
        for row, (folder, _, target) in enumerate(job.samples):
            if row in failed:
                images[row], target = self._stock_item(job, row)
            else:
                target = folders.finish_target(folder, target)
            targets.append(target)
        if len(failed) == count:
            return default_collate(list(zip(images.values(), targets, strict=True)))
        if any(tuple(image.shape) != outcome.shape[1:] for image in images.values()):
            return default_collate(
                [self._stock_item(job, row) for row in range(count)]
            )  # It raises.
        collated = default_collate(targets)
        job.tickets.clear()
        handover = _Handover(client.address.group, ticket, images)
        return [handover if in_worker else _receive(*handover.arguments), collated]

    def _stock_item(self, job: Job, row: int) -> Any:
        if job.seed is None:
            return self.dataset[job.indexes[row]]
        with _seeded((job.seed + row) % 2**32):
            return self.dataset[job.indexes[row]]


class _Handover:
    """Stands for a batch's images between a worker and the trainer, in whose memory they lie."""

    def __init__(self, group: str, ticket: int, stock_rows: dict[int, Any]) -> None:
        self.arguments = group, ticket, stock_rows

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, self.arguments


def _receive(group: str, ticket: int, stock_rows: dict[int, Any]) -> torch.Tensor:
    images = torch.from_numpy(_writable(Client.of_trainer(group).take(ticket)))
    for row, image in stock_rows.items():
        images[row] = torch.as_tensor(image, device="cpu")
    return images


def _writable(array: Any) -> Any:
    return array if array.flags.writeable else array.copy()


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Lets the library draw for one sample, and leaves the process's generators as they were."""
    states = torch.get_rng_state(), random.getstate(), np.random.get_state()
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        torch.set_rng_state(states[0])
        random.setstate(states[1])
        np.random.set_state(states[2])


def _as_output(array: Any, output: str) -> Any:
    """Gives an image the type that the library's transform returns."""
    if output == "tv_image":
        return sys.modules["torchvision.tv_tensors"].Image(torch.from_numpy(array))
    return array if output == "numpy" else torch.from_numpy(array)


def _pipeline(source: dict[str, Any], steps: Sequence[Step]) -> str:
    # A larger image is left to Pillow, which warns of it or refuses it.
    limit = min(sys.modules["PIL.Image"].MAX_IMAGE_PIXELS or _MOST_PIXELS, _MOST_PIXELS)
    decode = Step("image.decode", {"exif": False, "max_pixels": max(int(limit), 1)})
    document: dict[str, Any] = {
        "version": 1,
        "source": {"requested_files": source},
        "steps": [decode, *steps, {"batch": 1}],
    }
    if size := os.environ.get(_CACHE_VARIABLE):
        if not size.isdecimal():
            raise ValueError(f"{_CACHE_VARIABLE} must be a whole number of megabytes, not {size!r}")
        document["tuning"] = {"cache": {"memory": int(size) * 10**6}}
    return json.dumps(document, default=_written)


def _written(step: Step) -> dict[str, Any]:
    return {step.op: step.params}
