"""Workers on a real Ray cluster of two nodes, and the Ray Train example."""

import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_actors_follow_demand_survive_kills_and_feed_ray_train(launch, repo, image_folder):
    quiet = ["RAY_USAGE_STATS_ENABLED=0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0"]
    path = f"PYTHONPATH={repo}:{repo / 'sdk/python/src'}"
    script, example = Path(__file__).with_name("on_ray.py"), "examples/frameworks/ray_train.py"
    launch("env", *quiet, path, sys.executable, script, repo / example, image_folder)
