"""Each pipeline as a function from a batch of rows to its tensors, for DataLoader and Ray Data."""

import functools
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import soundfile
import torch
from tokenizers import Tokenizer
from torchaudio import transforms
from torchvision import tv_tensors
from torchvision.transforms import v2

from bench import corpus, recipes
from bench.peers import pipelines
from bench.peers.inputs import RATE, Inputs, Scene
from bench.peers.pipelines import LENGTH, Pipeline

Convert = Callable[[Sequence[Any]], Any]


def rows(pipeline: Pipeline, inputs: Inputs) -> Sequence[Any]:
    own: dict[Pipeline, Callable[[], Sequence[Any]]] = {
        pipelines.TEXT: inputs.lines,
        pipelines.SPEECH: inputs.clips,
        pipelines.SSD: inputs.scenes,
    }
    return own.get(pipeline, inputs.images)()


@functools.cache
def converter(pipeline: Pipeline, inputs: Inputs, decoded: bool = False) -> Convert:
    """With decoded, the rows are images and not paths."""
    if pipeline == pipelines.TEXT:
        return _wikitext(inputs)
    if pipeline == pipelines.SPEECH:
        return _speech()
    if pipeline == pipelines.SSD:
        return _ssd()
    recipe = {
        pipelines.TRAIN: recipes.imagenet_v2,
        pipelines.VALIDATE: recipes.validation_v2,
        pipelines.SIMCLR: recipes.simclr_by_hand,
    }[pipeline]
    transform = v2.Compose(recipe()[decoded:])
    return lambda paths: torch.utils.data.default_collate([transform(path) for path in paths])


def tokenizer(inputs: Inputs) -> Callable[[Sequence[str]], Any]:
    """Returns what gives a batch of lines their padded ids, in one call."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    encoder = Tokenizer.from_file(str(inputs.text / "tokenizer.json"))
    encoder.enable_truncation(LENGTH - 2)

    def encode(lines: Sequence[str]) -> Any:
        ids = np.full((len(lines), LENGTH), corpus.END)
        for row, encoding in zip(ids, encoder.encode_batch_fast(list(lines)), strict=True):
            row[1 : len(encoding) + 1] = encoding.ids
        return ids

    return encode


def _wikitext(inputs: Inputs) -> Convert:
    encode = tokenizer(inputs)
    table = torch.from_numpy(np.load(inputs.text / "embeddings.npy", mmap_mode="c"))

    def convert(lines: Sequence[str]) -> torch.Tensor:
        ids = torch.from_numpy(encode(lines))
        out = table.new_empty(ids.numel(), corpus.WIDTH)
        if torch.utils.data.get_worker_info():
            # Straight into shared memory, which default_collate gets in the same way.
            storage = table._typed_storage()._new_shared(out.numel())  # type: ignore[no-untyped-call]
            out = table.new(storage).view_as(out)
        return torch.index_select(table, 0, ids.view(-1), out=out).view(*ids.shape, -1)

    return convert


def _speech() -> Convert:
    warnings.filterwarnings("ignore", "At least one mel")
    before = torch.nn.Sequential(transforms.Resample(RATE, 8000), transforms.Spectrogram(400))
    after = torch.nn.Sequential(
        transforms.TimeMasking(80), transforms.FrequencyMasking(80), transforms.MelScale(256, 8000)
    )

    def stretch(spectra: torch.Tensor) -> torch.Tensor:
        """TimeStretch's magnitudes, without the phases that it works out and nobody uses."""
        steps = torch.arange(0, spectra.shape[-1], 0.8)
        padded, at = torch.nn.functional.pad(spectra.mT, (0, 0, 0, 2)), steps.long()
        left, right = padded.index_select(1, at), padded.index_select(1, at + 1)
        return torch.lerp(left, right, (steps % 1)[:, None]).mT

    def convert(paths: Sequence[str]) -> torch.Tensor:
        decoded = (torch.from_numpy(soundfile.read(path, dtype="float32")[0]) for path in paths)
        features = [after(stretch(before(samples[None]))) for samples in decoded]
        batch = torch.zeros(len(features), *max(features, key=lambda f: f.shape[-1]).shape)
        for row, feature in zip(batch, features, strict=True):
            row[..., : feature.shape[-1]] = feature
        return batch

    return convert


def _ssd() -> Convert:
    transform = v2.Compose(
        [
            v2.RandomZoomOut(fill={tv_tensors.Image: (123, 117, 104), "others": 0}),
            v2.RandomIoUCrop(),
            v2.SanitizeBoundingBoxes(),
            v2.RandomHorizontalFlip(),
            v2.RandomPhotometricDistort(),
            v2.ToDtype(torch.float32, scale=True),
        ]
    )

    def augment(scene: Scene) -> Any:
        # The colour steps are faster on planes than on the decoder's interleaved channels.
        image = tv_tensors.Image(recipes.decode(scene.path).contiguous())
        corners = torch.tensor(scene.boxes, dtype=torch.float32).reshape(-1, 4)
        boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=image.shape[1:])
        return transform(image, {"boxes": boxes, "labels": torch.tensor(scene.labels)})[0]

    return lambda scenes: [augment(scene).as_subclass(torch.Tensor) for scene in scenes]
