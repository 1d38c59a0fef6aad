"""What test_ray.py launches. A cluster takes long to start, so one serves all the checks."""

import os
import runpy
import sys
import time
import zlib
from pathlib import Path

import psutil
import ray
from ray.autoscaler.v2.sdk import get_cluster_status

import cedar_engine as ce
from bench.ray_cluster import two_nodes


def slow(text):
    time.sleep(float(os.environ.get("SECONDS_A_ROW", 0.01)))
    return text[::-1]


class Trainer:
    """Takes batches at a pace, and keeps their checksums."""

    def __init__(self, loader):
        self.loader, self.batches, self.sums = loader, iter(loader), []

    def step(self):
        self.sums.append(zlib.crc32(" ".join(next(self.batches)["text"]).encode()))

    def run_until(self, condition, pause=0.0):
        deadline = time.monotonic() + 120
        while not condition(stats := self.loader.stats()):
            assert time.monotonic() < deadline, dict(stats)
            self.step()
            time.sleep(pause)


def workers():
    family = psutil.Process().children(recursive=True)
    return {process for process in family if command(process)[1:2] == ["worker"]}


def command(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def unplaced():
    """The number of actors that the autoscaler is asked to find room for."""
    status = get_cluster_status(ray.get_runtime_context().gcs_address)
    demands = status.resource_demands.ray_task_actor_demand
    return sum(b.count for d in demands for b in d.bundles_by_count if "slot" in b.bundle)


def scaling_and_faults():
    Path("rows.txt").write_text("".join(f"row {i}\n" for i in range(200_000)))
    rows = ce.lines("rows.txt", seed=1).shuffle().map(slow, field="text").batch(8)
    options = {"num_cpus": 0.1, "resources": {"slot": 1}}
    with rows.loader(workers=1, cluster="ray", max_workers=3, worker_options=options) as loader:
        trainer = Trainer(loader)
        # The cluster has room for two, so the third is demand for the autoscaler.
        trainer.run_until(lambda s: s["remote_workers"] == 2 and s["remote_samples"] > 0)
        trainer.run_until(lambda s: (s["actors"], s["actors_pending"], unplaced()) == (3, 1, 1))

        first, second = before = workers()
        first.parent().kill()  # the actor
        second.kill()
        trainer.run_until(lambda s: s["remote_workers"] == 0)
        trainer.run_until(lambda s: s["remote_workers"] == 2)
        done = loader.stats()["remote_samples"]
        trainer.run_until(lambda s: s["remote_samples"] > done)
        assert not any(map(command, before)), "a worker outlived its actor"

        held = workers()
        trainer.run_until(lambda s: s["actors"] == 0, pause=0.2)
        eventually(lambda: not any(map(command, held)) and unplaced() == 0)
        trainer.run_until(lambda s: s["remote_workers"] > 0)
        held = workers()
    eventually(lambda: not any(map(command, held)) and ray.available_resources().get("slot") == 2)

    with rows.with_python(env={"SECONDS_A_ROW": "0"}).loader(workers=1) as loader:
        local = Trainer(loader)
        local.run_until(lambda s: s["batches"] == len(trainer.sums))
    assert local.sums == trainer.sums


def example(path, images):
    main = runpy.run_path(path)["main"]
    result = main([images, "--storage=runs", "--epochs=3", "--max-workers=1", "--worker-cpus=0.1"])
    losses = [metrics["loss"] for _, metrics in result.best_checkpoints]
    assert result.metrics["epoch"] == len(losses) == 3
    assert losses[2] < losses[0]


if __name__ == "__main__":
    with two_nodes({"num_cpus": 2}, {"num_cpus": 1, "resources": {"slot": 2}}):
        scaling_and_faults()
        example(*sys.argv[1:])
