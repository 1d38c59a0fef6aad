"""What the Python package does where the engine cannot run. Those systems are imitated on Linux."""

import os
import shutil
import subprocess
import sys

import pytest

import cedar_engine as ce

# Libraries that choose by the system are imported before it is changed.
ON_WINDOWS = """
import mmap, os, select, signal, socket, sys, sysconfig, warnings
import cloudpickle, torch
from torch.utils.data import TensorDataset

sysconfig.get_config_vars()
sys.platform = "win32"
sys.modules.update(fcntl=None, resource=None)
for module, names in {
    os: "fork register_at_fork memfd_create sched_getaffinity killpg sysconf getuid",
    select: "poll POLLIN POLLHUP",
    signal: "SIGKILL SIGCHLD SIGUSR1",
    socket: "AF_UNIX MSG_NOSIGNAL SO_PEERCRED",
    mmap: "MADV_REMOVE PROT_READ MAP_SHARED",
}.items():
    for name in names.split():
        delattr(module, name)

import cedar_engine as ce
from cedar_engine import DataLoader, Loader

data = TensorDataset(torch.arange(10))
with warnings.catch_warnings(record=True) as said:
    warnings.simplefilter("always")
    for _ in range(2):
        torch.manual_seed(0)
        loader = DataLoader(data, 4, shuffle=True)
        got = [batch.tolist() for (batch,) in loader]
torch.manual_seed(0)
assert got == [b.tolist() for (b,) in torch.utils.data.DataLoader(data, 4, shuffle=True)]
assert len(said) == 1 and "torch's own" in str(said[0].message), said
assert not loader.native and "this is Windows" in loader.explain()

images = ce.image_folder("train").map(ce.image.decode(), lambda sample: sample)
calls = images.loader, images.explain, images.preview, ce.from_dataset(data).loader
for call in (*calls, lambda: ce.plugin("aug.wasm").cutout):
    try:
        call()
    except ce.EngineError as error:
        print(error)
"""


@pytest.mark.slow
def test_windows():
    done = subprocess.run([sys.executable, "-c", ON_WINDOWS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    messages = done.stdout.splitlines()
    assert messages == messages[:1] * 5
    assert "needs Linux" in messages[0]
    assert "this is Windows" in messages[0]


@pytest.mark.parametrize("steps", [[], [lambda sample: sample]], ids=["plain", "callable"])
def test_a_python_without_memfd_create(steps, engine, image_folder, monkeypatch):
    monkeypatch.delattr("os.memfd_create")
    with (
        ce.image_folder(image_folder)
        .map(ce.image.decode(), *steps)
        .loader(format="numpy") as loader
    ):
        assert len(list(loader)) == 21


def test_the_command_of_a_wheel_without_the_engine(repo, tmp_path):
    shutil.copytree(repo / "sdk/python/src/cedar_engine", tmp_path / "cedar_engine")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "CEDAR_ENGINE": ""}
    command = [sys.executable, "-m", "cedar_engine", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 1
    assert done.stderr.startswith("error: the engine cannot run here: this wheel has none")
