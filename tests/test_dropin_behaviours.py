"""What torch documents for DataLoader, on its own class and on the drop-in at each level."""

import copy
import functools
import multiprocessing
import os
import pickle
import signal

import pytest
import torch
from torch.utils import data
from torchvision import datasets, transforms
from torchvision.datasets.folder import pil_loader

import cedar_engine as ce

pytestmark = [
    pytest.mark.usefixtures("engine"),
    pytest.mark.filterwarnings("ignore:This DataLoader will create"),
]
SAMPLES = 21
SHAPE = (3, 8, 8)


class Custom(data.Dataset):
    """Has an ImageFolder's attributes, and a __getitem__ that the engine does not know."""

    def __init__(self, folder, images):
        self.samples, self.target_transform = folder.samples, None
        self.transform = folder.transform if images else None

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        path, target = self.samples[index]
        image = self.transform(pil_loader(path)) if self.transform else torch.zeros(SHAPE)
        return image, self.target_transform(target) if self.target_transform else target


@pytest.fixture(autouse=True)
def brief_joins(monkeypatch):
    """torch waits this long for each worker of an iterator that an exception has kept alive."""
    monkeypatch.setattr(data._utils, "MP_STATUS_CHECK_INTERVAL", 0.3)


@pytest.fixture(params=["torch", "whole", "deferred", pytest.param("none", marks=pytest.mark.slow)])
def kind(request):
    return request.param


@pytest.fixture
def dataset(kind, image_folder):
    """A sample's target is its index."""
    steps = transforms.Compose([transforms.RandomResizedCrop(8), transforms.ToTensor()])
    folder = datasets.ImageFolder(image_folder, steps)
    folder.samples = [(path, index) for index, (path, _) in enumerate(folder.samples)]
    return folder if kind in ("torch", "whole") else Custom(folder, kind == "deferred")


@pytest.fixture
def make(kind, dataset):
    return functools.partial(data.DataLoader if kind == "torch" else ce.DataLoader, dataset)


def order(loader):
    batches = list(loader)
    for batch in batches:
        assert type(batch) is list
        assert (batch[0].shape, batch[0].dtype) == ((len(batch[1]), *SHAPE), torch.float32)
        assert batch[1].dtype == torch.int64
    return [targets.tolist() for _, targets in batches]


def test_the_level_is_the_one_under_test(kind, make):
    if kind == "torch":
        assert type(make()) is data.DataLoader
    else:
        assert make().explain().startswith(f"Level: {kind}.")
        assert make().native == (kind != "none")


def test_attributes_are_the_users_own(make, dataset):
    sampler = data.SequentialSampler(dataset)
    loader = make(4, None, sampler, collate_fn=list, worker_init_fn=print)
    assert isinstance(loader, data.DataLoader)
    assert len(next(iter(loader))) == 4
    assert loader.dataset is dataset and loader.sampler is sampler
    assert loader.collate_fn is list and loader.worker_init_fn is print
    assert len(loader) == len(iter(loader)) == 6
    with pytest.raises(ValueError, match="should not be set after"):
        loader.batch_size = 2
    with pytest.raises(ValueError, match="mutually exclusive"):
        make(shuffle=True, sampler=sampler)


@pytest.mark.parametrize("workers", [0, 1])
def test_samplers_pick_the_indexes(make, dataset, workers):
    def arguments():
        seeded = {"generator": torch.Generator().manual_seed(3)}
        weighted = data.WeightedRandomSampler(range(1, SAMPLES + 1), 11, **seeded)
        return [
            {"batch_size": 8, "shuffle": True, "drop_last": True, **seeded},
            {"batch_size": 4, "sampler": weighted},
            {"batch_size": 4, "sampler": data.DistributedSampler(dataset, 2, 1)},
            {"batch_sampler": [[3, 3, -1], [0], torch.tensor([5, 2])]},
        ]

    for ours, theirs in zip(arguments(), arguments(), strict=True):
        expected = [batch.tolist() for batch in data.DataLoader(range(SAMPLES), **theirs)]
        assert order(make(num_workers=workers, **ours)) == expected


@pytest.mark.parametrize("persistent", [False, True])
def test_epochs_use_the_global_generator_as_torch_does(make, persistent):
    def epochs(make, read):
        torch.manual_seed(5)
        loader = make(batch_size=8, shuffle=True, num_workers=1, persistent_workers=persistent)
        return [read(loader), read(loader), torch.rand(1).item()]

    stock = functools.partial(data.DataLoader, range(SAMPLES))
    assert epochs(make, order) == epochs(stock, lambda loader: [b.tolist() for b in loader])


def test_without_batching_samples_come_one_by_one(make):
    samples = list(make(batch_size=None, sampler=[4, 1]))
    assert [(type(s), s[0].shape, s[1]) for s in samples] == [(list, SHAPE, 4), (list, SHAPE, 1)]


def test_workers_run_the_users_hooks(make, dataset):
    def start(worker):
        data.get_worker_info().dataset.target_transform = lambda index: (index, worker)

    def collate(items):
        info = data.get_worker_info()
        assert all(type(image) is torch.Tensor and image.shape == SHAPE for image, _ in items)
        facts = info.id, info.num_workers, info.seed - info.id, info.dataset is dataset
        return [target for _, target in items], facts, torch.initial_seed() == info.seed

    generator = torch.Generator().manual_seed(1)
    base = torch.empty((), dtype=torch.int64).random_(generator=generator.clone_state()).item()
    hooks = {"worker_init_fn": start, "collate_fn": collate, "generator": generator}
    assert list(make(batch_size=2, sampler=range(5), num_workers=2, **hooks)) == [
        ([(0, 0), (1, 0)], (0, 2, base, True), True),
        ([(2, 1), (3, 1)], (1, 2, base, True), True),
        ([(4, 0)], (0, 2, base, True), True),
    ]
    assert data.get_worker_info() is None and dataset.target_transform is None


def test_a_timeout(make, dataset):
    released = multiprocessing.Event()
    dataset.target_transform = lambda index: released.wait()
    batches = iter(make(num_workers=1, timeout=0.05))
    with pytest.raises(RuntimeError, match=r"DataLoader timed out after 0\.05 seconds"):
        next(batches)
    released.set()


@pytest.mark.parametrize("hooks", [{}, {"num_workers": 2}, {"num_workers": 2, "timeout": 100}])
def test_an_exception_comes_with_its_batch_and_the_pass_goes_on(make, hooks):
    batches = iter(make(batch_sampler=[[0], [1, SAMPLES], [2]], **hooks))
    assert next(batches)[1].tolist() == [0]
    caught = "Caught IndexError in DataLoader worker process 1" if hooks else "^list index out of"
    with pytest.raises(IndexError, match=caught):
        next(batches)
    assert order(batches) == [[2]]


def test_an_exception_in_worker_init_fn(make):
    with pytest.raises(ZeroDivisionError, match="in DataLoader worker process 0"):
        next(iter(make(num_workers=1, worker_init_fn=lambda worker: 1 / worker)))


def test_a_killed_worker(make, dataset):
    dataset.target_transform = lambda index: os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(RuntimeError, match=r"DataLoader worker \(pid"):
        list(make(batch_size=4, num_workers=1))


@pytest.mark.parametrize("hooks", [{}, {"timeout": 100}])
@pytest.mark.parametrize("persistent", [False, True])
def test_an_early_break(make, persistent, hooks):
    before = set(multiprocessing.active_children())
    loader = make(batch_size=7, num_workers=1, persistent_workers=persistent, **hooks)
    for kept, _ in loader:
        copied = kept.clone()
        break
    assert order(loader) == [list(range(first, first + 7)) for first in (0, 7, 14)]
    del loader
    assert set(multiprocessing.active_children()) <= before
    assert torch.equal(kept, copied)


@pytest.mark.parametrize("persistent", [False, True])
def test_changes_between_epochs_reach_all_but_persistent_workers(make, dataset, persistent):
    loader = make(batch_size=2, sampler=[0, 1], num_workers=1, persistent_workers=persistent)
    batches = iter(loader)
    dataset.samples.reverse()
    assert order(batches) == [[0, 1]]
    assert order(loader) == [[0, 1] if persistent else [20, 19]]


def test_two_passes_at_once_and_copies(make):
    loader = make(batch_size=7)
    pairs = [(a[1].tolist(), b[1].tolist()) for a, b in zip(loader, loader, strict=True)]
    assert pairs == [(batch, batch) for batch in order(loader)]
    assert (
        order(pickle.loads(pickle.dumps(loader))) == order(copy.deepcopy(loader)) == order(loader)
    )


def test_pin_memory_and_any_order(make):
    loader = make(batch_size=7, num_workers=2, pin_memory=True, in_order=False, timeout=100)
    if torch.accelerator.is_available():
        assert all(images.is_pinned() for images, _ in loader)
    else:
        with pytest.warns(UserWarning, match="no accelerator is found"):
            assert sorted(index for batch in order(loader) for index in batch) == list(range(21))


@pytest.mark.slow
@pytest.mark.parametrize("start", ["spawn", "forkserver"])
def test_workers_that_are_not_forked(make, start):
    loader = make(batch_size=21, num_workers=1, timeout=200, multiprocessing_context=start)
    assert order(loader) == [list(range(SAMPLES))]


class Counting(data.IterableDataset):
    def __iter__(self):
        info = data.get_worker_info()
        return iter(range(info.id, 6, info.num_workers))


@pytest.mark.parametrize("loader", [data.DataLoader, ce.DataLoader])
def test_an_iterable_dataset(loader):
    batches = iter(loader(Counting(), batch_size=2, num_workers=2))
    assert type(batches) is data.dataloader._MultiProcessingDataLoaderIter
    assert [batch.tolist() for batch in batches] == [[0, 2], [1, 3], [4], [5]]
