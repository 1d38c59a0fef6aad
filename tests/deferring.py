"""What the tests of the drop-in loader's level "deferred" share."""

import collections.abc
import dataclasses
import random

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader

from cedar_engine.dropin.deferred import Deferral

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LEVEL = 1 / 255 / min(STD)  # of a normalized image


def write_jpegs(folder):
    """Writes small files of several kinds, with both smooth parts and noise."""
    rng = np.random.default_rng(0)
    kinds = [{}, {"subsampling": 0}, {"progressive": True}, {"quality": 30}]
    paths = []
    for number in range(8):
        width, height = rng.integers(48, 90, 2)
        coarse = Image.fromarray(rng.integers(0, 256, (5, 5, 3), np.uint8))
        smooth = np.asarray(coarse.resize((width, height), Image.BICUBIC))
        pixels = (smooth * 0.8 + rng.integers(0, 50, smooth.shape)).astype(np.uint8)
        image = Image.fromarray(pixels).convert("L" if number == 5 else "RGB")
        exif = Image.Exif()
        exif[0x0112] = number + 1  # every orientation
        paths.append(folder / f"{number}.jpg")
        image.save(paths[-1], exif=exif, **kinds[number % 4])
    return paths


class Photos(torch.utils.data.Dataset):
    """Its item is whatever ``get(self, path)`` returns, and the index."""

    def __init__(self, paths, transform, get=None):
        self.paths, self.transform, self.get = paths, transform, get or plain
        self.kept = {}

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.get(self, self.paths[index]), index


def plain(dataset, path):
    return dataset.transform(Image.open(path).convert("RGB"))


def seed_all(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def next_draws():
    return random.random(), np.random.rand(), torch.rand(1).item()


def both_runs(make_dataset, seed=0, epochs=1, **options):
    """Returns the stock batches, ours, and the number of images that the engine computed.

    It checks that the two runs leave the generators alike.
    """
    options.setdefault("batch_size", 4)
    seed_all(seed)
    loader = DataLoader(make_dataset(), **options)
    stock = [batch for _ in range(epochs) for batch in loader]
    draws = next_draws()
    seed_all(seed)
    loader = DataLoader(make_dataset(), **options)
    deferral = Deferral.of(loader.dataset) or Deferral([])
    ours = [batch for _ in range(epochs) for batch in deferral.iterator(loader)]
    assert next_draws() == draws
    return stock, ours, deferral.decoded


def assert_same(ours, stock, levels=0):
    """Compares structure, types and values."""
    assert type(ours) is type(stock)
    if isinstance(stock, torch.Tensor):
        assert (ours.shape, ours.dtype) == (stock.shape, stock.dtype)
        slack = {torch.float32: levels * LEVEL + 1e-5, torch.uint8: levels}.get(stock.dtype, 0)
        torch.testing.assert_close(ours.double(), stock.double(), rtol=0, atol=slack)
    elif isinstance(stock, Image.Image):
        assert (ours.mode, ours.size, ours.info) == (stock.mode, stock.size, stock.info)
        assert ours.tobytes() == stock.tobytes()
    elif isinstance(stock, np.ndarray):
        np.testing.assert_array_equal(ours, stock, strict=True)
    elif dataclasses.is_dataclass(stock):
        assert_same(vars(ours), vars(stock), levels)
    elif isinstance(stock, collections.abc.Mapping):
        assert list(ours) == list(stock)
        assert_same(list(ours.values()), list(stock.values()), levels)
    elif isinstance(stock, (list, tuple)):
        for mine, theirs in zip(ours, stock, strict=True):
            assert_same(mine, theirs, levels)
    else:
        assert ours == stock
