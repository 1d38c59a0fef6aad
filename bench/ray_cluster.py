"""A Ray cluster of two small nodes on this machine. Start it only in a loopback-only network."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.cluster_utils import Cluster

from bench import isolation


@contextmanager
def two_nodes(head: dict[str, Any], other: dict[str, Any]) -> Iterator[None]:
    """Connects this process to the head. The arguments give each node's resources."""
    small = {"object_store_memory": 200 << 20, "memory": 2 << 30, "include_dashboard": False}
    # Ray lowers its workers' priority, which starves them on a machine that also plays the trainer.
    os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
    with isolation.ray_home():
        cluster: Any = Cluster(initialize_head=True, head_node_args=small | head)
        try:
            cluster.add_node(**small, **other)
            ray.init(address=cluster.address)
            yield
        finally:
            ray.shutdown()
            cluster.shutdown()
