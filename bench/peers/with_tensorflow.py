"""tf.data, and its service with a worker on each of two cores."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

import tensorflow as tf

from bench.contenders import Batches, Started
from bench.peers import pipelines, tensorflow_steps
from bench.peers.inputs import Inputs
from bench.peers.pipelines import Pipeline
from bench.session import CORES

service = tf.data.experimental.service


def settings(pipeline: Pipeline, inputs: Inputs, cache: bool = False) -> dict[str, Started]:
    return {
        f"autotuned, {n} threads an op": Started(
            _local, (pipeline, inputs, cache, n), _shape(pipeline)
        )
        for n in sorted({1, CORES})
    }


@contextmanager
def _local(pipeline: Pipeline, inputs: Inputs, cache: bool, threads: int) -> Iterator[Batches]:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    yield _batches(pipeline, tensorflow_steps.dataset(pipeline, inputs, cache))


def service_settings(pipeline: Pipeline, inputs: Inputs) -> dict[str, Started]:
    names = {"a remote and a local worker": True, "a remote worker": False}
    return {
        name: Started(_served, (pipeline, inputs, both), _shape(pipeline))
        for name, both in names.items()
    }


@contextmanager
def _served(pipeline: Pipeline, inputs: Inputs, colocated: bool) -> Iterator[Batches]:
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.get_context("fork").Process(
        target=_work, args=(theirs, pipeline, inputs)
    )
    worker.start()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    dispatcher = service.DispatchServer()
    ours.send(address := dispatcher.target.split("://")[1])
    local = service.WorkerServer(service.WorkerConfig(address)) if colocated else None
    whole = tensorflow_steps.dataset(pipeline, inputs)
    ours.recv()
    distribute = service.distribute("parallel_epochs", dispatcher.target, compression=None)
    try:
        yield _batches(pipeline, whole.prefetch(tf.data.AUTOTUNE).apply(distribute))
    finally:
        worker.kill()
        del local


def _work(pipe: Connection, pipeline: Pipeline, inputs: Inputs) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[1:2])
    # The service cannot send Python functions. Building the dataset here too registers them under
    # the names that the trainer's graph uses.
    kept = tensorflow_steps.dataset(pipeline, inputs)
    server = service.WorkerServer(service.WorkerConfig(pipe.recv()))
    pipe.send(kept is not None)
    server.join()


def _batches(pipeline: Pipeline, dataset: Any) -> Batches:
    elements = iter(dataset.prefetch(tf.data.AUTOTUNE))
    return ([image] for image, _ in elements) if pipeline == pipelines.SSD else elements


def _shape(pipeline: Pipeline) -> tuple[int, ...]:
    return (*pipeline.shape[1:], pipeline.shape[0]) if pipeline.field == "image" else pipeline.shape
