"""The loader's arguments that move work to other machines."""

import json
import subprocess
import zlib

import pytest

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture
def crops(image_folder):
    source = ce.image_folder(image_folder, seed=5).shuffle()
    return source.map(image.decode(), image.random_resized_crop(16)).batch(4)


@pytest.fixture
def worker(engine):
    command = [engine, "worker", "--listen=127.0.0.1:0", "--json", "--exit-with-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield json.loads(process.stdout.readline())["address"]


def epoch(loader):
    return [zlib.crc32(batch["image"]) for batch in loader]


def test_workers_can_be_added_and_removed(crops, worker):
    with crops.loader(remote=[], remote_only=True) as loader, crops.loader() as local:

        def run_until(condition):
            while not condition(loader.stats()):
                assert loader.epoch < 10_000
                assert epoch(loader) == epoch(local)

        assert epoch(loader) == epoch(local)
        assert loader.stats()["remote_samples"] == 0
        loader.set_remote([worker])
        run_until(lambda stats: stats["remote_samples"] > 21)
        loader.set_remote([])
        run_until(lambda stats: stats["remote_workers"] == 0)
        assert epoch(loader) == epoch(local)
        with pytest.raises(ce.PipelineError, match="not an address"):
            loader.set_remote("nowhere")
        with pytest.raises(ce.PipelineError, match=r"pass remote=\[\]"):
            local.set_remote(worker)
    assert "no remote workers" not in crops.explain(remote=worker)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"server": "127.0.0.1:1", "cluster": "ray"}, "server= and cluster= each say where"),
        ({"server": 7400}, "server takes an address"),
        ({"cluster": "slurm"}, 'only "ray"'),
        ({"max_workers": 2}, 'need cluster="ray"'),
        ({"cluster": "ray", "max_workers": 0}, "max_workers must be"),
        ({"remote_only": True}, "remote_only needs"),
        ({"remote": [7400]}, "remote takes addresses"),
        ({"remote": "localhost"}, "HOST:PORT"),
    ],
)
def test_bad_arguments_are_named(crops, arguments, message):
    with pytest.raises(ce.PipelineError, match=message):
        crops.loader(**arguments)
