"""Ray Data, on a cluster that lasts for all runs and is paused between them."""

import gc
import logging
import os
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import ray
import ray.data
import torch
from ray.cluster_utils import Cluster

from bench import isolation, recipes
from bench.contenders import Batches, Started
from bench.peers import pipelines, torch_steps
from bench.peers.inputs import Inputs, Scene
from bench.peers.pipelines import Pipeline
from bench.session import CORES

STORE_BYTES = 2 << 30
BLOCKS = 400  # of one pass, which is longer than a usual run
# A paused node must not be taken for dead.
_PATIENT = {
    "health_check_failure_threshold": 10**6,
    "gcs_rpc_server_reconnect_timeout_s": 10**6,
    "idle_worker_killing_time_threshold_ms": 10**9,
}


@contextmanager
def cluster() -> Iterator[None]:
    """One node with all cores."""
    with isolation.ray_home():
        nodes: Any = Cluster()
        nodes.add_node(
            num_cpus=CORES,
            object_store_memory=STORE_BYTES,
            include_dashboard=False,
            _system_config=_PATIENT,
        )
        ray.init(address=nodes.address, log_to_driver=False, logging_level=logging.ERROR)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.range(1).take_all()  # This starts Ray Data's own actors.
        try:
            yield
        finally:
            ray.shutdown()
            nodes.shutdown()


def settings(pipeline: Pipeline, inputs: Inputs, cache: bool = False) -> dict[str, Started]:
    # Half a CPU a task gives twice as many workers as cores.
    return {
        f"{round(CORES / cpus)} tasks": Started(
            _start, (pipeline, inputs, cache, cpus), pipeline.shape, burst=round(CORES / cpus)
        )
        for cpus in (1, 0.5)
    }


def _start(
    pipeline: Pipeline, inputs: Inputs, cache: bool, cpus: float
) -> AbstractContextManager[Batches]:
    # Ray kills the workers that are busy when a run stops. Their successors must have imported
    # torch before the next run is timed.
    tasks = round(CORES / cpus)
    with tempfile.TemporaryDirectory() as folder:
        meet = ray.remote(num_cpus=cpus)(_meet)
        ray.get([meet.remote(Path(folder), tasks) for _ in range(tasks)])
    return _run(pipeline, inputs, cache, cpus)


def _meet(folder: Path, tasks: int) -> None:
    """Holds its worker until each task has one."""
    (folder / str(os.getpid())).touch()
    while len(os.listdir(folder)) < tasks:
        time.sleep(0.05)


@contextmanager
def _run(pipeline: Pipeline, inputs: Inputs, cache: bool, cpus: float) -> Iterator[Batches]:
    # Blocks of tens of megabytes, and tasks of a tenth of a second or more, hide Ray's overhead.
    per_task = pipeline.batch * {pipelines.SSD: 8, pipelines.TEXT: 4}.get(pipeline, 1)
    if cache:
        files = ray.data.from_items(inputs.images(), override_num_blocks=len(inputs.images()) // 64)
        once = files.map(lambda row: {"image": recipes.decode(row["item"]).numpy()})
        cached = once.materialize()
        rows = cached.union(*[cached] * 9)
    else:
        rows = ray.data.range(BLOCKS * per_task, override_num_blocks=BLOCKS)
    mapped = rows.map_batches(
        _convert, fn_args=(pipeline, inputs), batch_size=None, num_cpus=cpus, zero_copy_batch=True
    )

    def passes() -> Generator[Any, None, None]:
        while True:
            yield from (batch["value"] for batch in mapped.iter_batches(batch_size=None))

    with closing(passes()) as batches:
        yield batches
    gc.collect()  # Ray stops a dataset's tasks when its iterator is collected.


_shuffled: dict[tuple[Pipeline, Inputs], list[Any]] = {}


def _convert(batch: dict[str, Any], pipeline: Pipeline, inputs: Inputs) -> dict[str, Any]:
    """Reads and converts in one task, which is what Ray Data's own fusion arrives at."""
    torch.set_num_threads(1)
    if "image" in batch:
        images = [torch.from_numpy(image) for image in batch["image"]]
        return {"value": torch_steps.converter(pipeline, inputs, True)(images).numpy()}
    if (pipeline, inputs) not in _shuffled:
        rows = torch_steps.rows(pipeline, inputs)
        _shuffled[pipeline, inputs] = [rows[i] for i in np.random.permutation(len(rows))]
    rows = _shuffled[pipeline, inputs]
    chosen: list[str | Scene] = [rows[i % len(rows)] for i in batch["id"]]
    values = torch_steps.converter(pipeline, inputs)(chosen)
    return {"value": [v.numpy() for v in values] if isinstance(values, list) else values.numpy()}
