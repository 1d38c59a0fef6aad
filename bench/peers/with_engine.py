"""cedar-engine, alone or with one remote worker."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from bench import ROOT, contenders
from bench.contenders import Batches, Started
from bench.dataset import Dataset
from bench.peers import pipelines
from bench.peers.inputs import Inputs
from bench.peers.pipelines import Pipeline


def local(pipeline: Pipeline, inputs: Inputs, cache: bool = False) -> Started:
    return Started(_run, (pipeline, pipelines.document(pipeline, inputs, cache)), pipeline.shape)


def indexing(pipeline: Pipeline, inputs: Inputs, photos: Dataset) -> Started:
    """Has room for the photos' seek indexes, and for no pixels."""
    document = pipelines.document(pipeline, replace(inputs, photos=photos.folder))
    document["tuning"] = {"cache": {"memory": photos.index_room()}}
    return Started(_run, (pipeline, document), pipeline.shape)


def offloaded(pipeline: Pipeline, inputs: Inputs) -> Started:
    return Started(_offload, (pipeline, pipelines.document(pipeline, inputs)), pipeline.shape)


@contextmanager
def _run(pipeline: Pipeline, document: dict[str, Any], **options: Any) -> Iterator[Batches]:
    with contenders.run_document(json.dumps(document), field=pipeline.field, **options) as batches:
        yield batches


@contextmanager
def _offload(pipeline: Pipeline, document: dict[str, Any]) -> Iterator[Batches]:
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[1:2])
    command = [str(ROOT / "bin/cedar-engine"), "worker", "--listen=127.0.0.1:0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        try:
            assert worker.stdout
            address = json.loads(worker.stdout.readline())["address"]
            os.sched_setaffinity(0, cores[:1])
            with _run(pipeline, document, remote=[address]) as batches:
                yield batches
        finally:
            worker.kill()
