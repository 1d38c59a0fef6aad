"""The loader with PyTorch and JAX."""

import io
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, IterableDataset

import cedar_engine as ce
from cedar_engine import image

pytestmark = [
    pytest.mark.usefixtures("engine"),
    pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork"),
]


@pytest.fixture
def train(image_folder):
    source = ce.image_folder(image_folder, seed=2**64 - 1).shuffle()
    return source.map(image.decode(), image.random_resized_crop(32), image.to_float()).batch(4)


def is_shared(address):
    with open("/proc/self/maps") as maps:
        ranges = [line.split()[0].split("-") for line in maps if "memfd:cedar-engine" in line]
    return any(int(start, 16) <= address < int(end, 16) for start, end in ranges)


def test_tensors_view_the_engines_memory_and_keep_it(train):
    with train.loader("torch") as loader, train.loader() as reference:
        got = [(batch["image"][1:].permute(0, 3, 1, 2), batch["label"]) for batch in loader]
        list(loader)
        for (images, labels), want in zip(got, reference, strict=True):
            assert images.dtype == torch.float32 and labels.dtype == torch.int64
            assert np.array_equal(images.permute(0, 2, 3, 1), want["image"][1:])
            assert np.array_equal(labels, want["label"])
        assert is_shared(got[0][0].data_ptr())


def test_a_state_loads_with_weights_only(train):
    with train.loader("torch") as loader, train.loader("torch") as resumed:
        batches, file = iter(loader), io.BytesIO()
        next(batches)
        torch.save({"loader": loader.state_dict()}, file)
        file.seek(0)
        resumed.load_state_dict(torch.load(file, weights_only=True)["loader"])
        assert torch.equal(next(iter(resumed))["image"], next(batches)["image"])


def test_pinned_memory_or_a_warning(train, recwarn):
    with train.loader("torch", pin_memory=True) as loader:
        pinned = next(iter(loader))["image"].is_pinned()
    warned = [w.filename for w in recwarn if "finds no GPU" in str(w.message)]
    assert (pinned, warned) == ((True, []) if torch.cuda.is_available() else (False, [__file__]))


class Wrapper(IterableDataset):
    def __init__(self, make_loader):
        self.make_loader = make_loader

    def __iter__(self):
        return iter(self.make_loader())


def first_batch(dataset, **options):
    batches = iter(DataLoader(dataset, num_workers=4, **options))
    try:
        return next(batches)
    finally:
        batches._shutdown_workers()  # Left to the garbage collector, this takes 5 s a worker.


def test_a_pipeline_taken_for_a_dataset_names_the_trainers(train):
    assert train
    with pytest.raises(TypeError, match=r"cedar_engine\.huggingface\.Trainer"):
        next(iter(DataLoader(train)))


def test_a_dataloader_around_it_gives_each_sample_once_or_is_refused(train):
    with train.loader("torch") as loader:
        with pytest.raises(TypeError, match="iterate over it directly"):
            first_batch(loader)
        with pytest.raises(ce.EngineError, match="after a fork"):
            first_batch(Wrapper(lambda: loader), batch_size=None)
        with pytest.raises(ce.PipelineError, match="would repeat every sample"):
            first_batch(Wrapper(train.loader), batch_size=None)
        batches = DataLoader(Wrapper(lambda: loader), batch_size=None)
        keys = [key for batch in batches for key in batch["key"]]
    assert len(keys) == len(set(keys)) == 21


def run_rank(train, rank, store):
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    with train.loader() as loader:
        assert (loader.rank, loader.world_size) == (rank, 2)
        batches = iter(loader)
        next(batches)
        state = ce.gather_state(loader)
        rest = [batch["key"] for batch in batches]
        loader.load_state_dict(state)
        assert [batch["key"] for batch in loader] == rest
    dist.destroy_process_group()


def test_torch_distributed_gives_the_rank_and_gathers_the_state(train, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("WORLD_SIZE", "5")
    fork = torch.multiprocessing.get_context("fork")
    ranks = [
        fork.Process(target=run_rank, args=(train, rank, tmp_path / "store"), daemon=True)
        for rank in range(2)
    ]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(120)
    assert [rank.exitcode for rank in ranks] == [0, 0]


JAX = """
import sys, jax, numpy, cedar_engine as ce

train = ce.load(sys.argv[1])
with train.loader("jax") as loader, train.loader() as reference:
    batches = list(loader)
    list(loader)
    for batch, want in zip(batches, reference, strict=True):
        assert isinstance(batch["image"], jax.Array) and batch["key"] == want["key"]
        assert all(numpy.array_equal(batch[name], want[name]) for name in ("image", "label"))
    address = batches[0]["image"].unsafe_buffer_pointer()
    shared = [line.split()[0].split("-") for line in open("/proc/self/maps") if "memfd:ced" in line]
    assert any(int(start, 16) <= address < int(end, 16) for start, end in shared)
"""


def test_jax_arrays_view_the_engines_memory(train, tmp_path, monkeypatch):
    # JAX starts threads, which the tests that fork must not inherit.
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    (tmp_path / "p.yaml").write_text(train.to_yaml())
    subprocess.run([sys.executable, "-c", JAX, tmp_path / "p.yaml"], check=True)
