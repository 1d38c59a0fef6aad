import json
import os
import subprocess

import numpy as np
import pytest


@pytest.fixture(scope="session", autouse=True)
def no_telemetry():
    """TRL reports each trainer that it makes to its makers, except in CI."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CI", "1")
        yield


@pytest.fixture
def documents(tmp_path):
    """Writes a.jsonl and b.jsonl, whose rows count upwards so that a model can learn them."""
    rng = np.random.default_rng(0)
    for name, rows in (("a", 300), ("b", 70)):
        with open(tmp_path / f"{name}.jsonl", "w") as file:
            for start, length in rng.integers((1, 1), (200, 50), (rows, 2)).tolist():
                print(json.dumps({"tokens": list(range(start, start + length))}), file=file)
    return [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]


@pytest.fixture
def launch(engine, loopback_only, repo, tmp_path):
    """Runs a command in tmp_path, off the network, with one compute thread and capped memory."""
    env = {
        **os.environ,
        "PYTHONPATH": f"{repo / 'examples/frameworks'}{os.pathsep}{os.environ['PYTHONPATH']}",
        "GLOO_SOCKET_IFNAME": "lo",
        "HF_HUB_OFFLINE": "1",
        "JAX_PLATFORMS": "cpu",
        "KERAS_BACKEND": "tensorflow",
        "KERAS_HOME": str(tmp_path / "keras"),
        "OMP_NUM_THREADS": "1",
        "TF_NUM_INTRAOP_THREADS": "1",
        "TF_NUM_INTEROP_THREADS": "2",
    }

    def run(*command, status=0):
        capped = [*loopback_only, "prlimit", f"--data={8 << 30}", *map(str, command)]
        done = subprocess.run(
            capped, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=400
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
