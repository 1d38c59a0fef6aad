"""PyTorch's DataLoader."""

from collections.abc import Iterator
from contextlib import contextmanager

from bench import contenders, recipes
from bench.contenders import Batches, DataLoader, Loader, Started
from bench.peers import torch_steps
from bench.peers.inputs import Inputs
from bench.peers.pipelines import TRAIN, Pipeline
from bench.session import CORES

WORKERS = sorted({CORES, CORES + 1, 2 * CORES})


def settings(pipeline: Pipeline, inputs: Inputs, cache: bool = False) -> dict[str, Started]:
    @contextmanager
    def start(workers: int) -> Iterator[Batches]:
        rows = torch_steps.rows(pipeline, inputs)
        if cache:  # The workers are forked, and so share one copy.
            rows = [recipes.decode(path) for path in rows]
        convert = torch_steps.converter(pipeline, inputs, cache)
        with contenders.endless(rows, pipeline.batch, workers, convert) as loader:
            yield iter(loader)

    return {f"{n} workers": Started(start, (n,), pipeline.shape, burst=n) for n in WORKERS}


def with_pillow(inputs: Inputs) -> dict[str, Loader]:
    """ImageFolder with the classic transforms, as most scripts have it."""
    return {
        f"{n} workers": DataLoader(inputs.photos, recipes.imagenet_pillow, TRAIN.shape, n)
        for n in WORKERS
    }
