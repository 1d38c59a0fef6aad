"""The six pipelines, and the engine's document for each."""

from dataclasses import dataclass
from typing import Any

import yaml

from bench import ROOT, corpus, recipes
from bench.peers.inputs import Inputs

LENGTH = 256  # of a line, in tokens


@dataclass(frozen=True)
class Pipeline:
    name: str  # of the function that each peer has for it
    title: str
    field: str
    batch: int
    shape: tuple[int, ...]
    random: bool = True


TRAIN = Pipeline("imagenet", "ImageNet training", "image", 64, recipes.IMAGENET_SHAPE)
VALIDATE = Pipeline("validation", "ImageNet validation", "image", 64, TRAIN.shape, random=False)
SIMCLR = Pipeline("simclr", "SimCLR", "image", 64, recipes.SIMCLR_SHAPE)
TEXT = Pipeline("wikitext", "WikiText", "embeddings", 32, (LENGTH, corpus.WIDTH), random=False)
SPEECH = Pipeline("speech", "Speech", "audio", 32, (1, 256, -1))
# Runs are timed in whole batches, and some peers make only a few of these images a second.
SSD = Pipeline("ssd", "SSD", "image", 2, (3, -1, -1))
ALL = [TRAIN, VALIDATE, SIMCLR, TEXT, SPEECH, SSD]


def document(pipeline: Pipeline, inputs: Inputs, cache: bool = False) -> dict[str, Any]:
    photos = {"image_folder": {"path": str(inputs.photos)}}
    source, steps = {
        TRAIN: (photos, recipes.imagenet()),
        VALIDATE: (photos, recipes.validation()),
        SIMCLR: (photos, recipes.simclr()),
        TEXT: ({"lines": {"path": str(inputs.text / "wiki.txt")}}, _example(TEXT, inputs)),
        SPEECH: ({"files": {"path": str(inputs.speech)}}, _example(SPEECH, inputs)),
        SSD: ({"coco": {"path": str(inputs.coco / "instances.json")}}, _example(SSD, inputs)),
    }[pipeline]
    if "batch" not in steps[-1]:
        steps = ["shuffle", *steps, {"batch": {"size": pipeline.batch}}]
    tuning = {} if cache else {"cache": {"memory": 0}}
    return {"version": 1, "source": source, "steps": steps, "tuning": tuning}


def _example(pipeline: Pipeline, inputs: Inputs) -> list[recipes.Step]:
    text = (ROOT / f"examples/{pipeline.name}.yaml").read_text()
    steps: list[Any] = yaml.safe_load(text.replace("../build/wikitext", str(inputs.text)))["steps"]
    steps[-1]["batch"]["size"] = pipeline.batch
    return steps
