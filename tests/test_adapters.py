"""Datasets and transforms of other libraries, checked against those libraries themselves.

Each worker process pays for importing torch, so these tests start as few as they can.
"""

import numpy as np
import pytest
from PIL import Image

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def test_torchvision_dataset_and_transforms(image_folder):
    import torch
    from torchvision import datasets, transforms
    from torchvision.transforms import v2

    resize, gray = transforms.Resize((20, 24)), transforms.Grayscale(3)
    normalize = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5], [0.2])])
    subset = torch.utils.data.Subset(datasets.ImageFolder(image_folder, resize), range(3, 21, 2))
    pipeline = (
        ce.from_dataset(subset)
        .shuffle()
        .map(lambda s: s | {"other": s["image"], "threads": torch.get_num_threads()})
        .map(ce.from_torchvision(transforms.Compose([gray, transforms.ToTensor()])))
        .map(ce.from_torchvision(normalize, field="other", as_tensor=True))
        .batch(9)
    )
    with pipeline.loader("torch", workers=1) as loader:
        (batch,) = loader
        assert loader.classes == subset.dataset.classes
    assert sorted(map(int, batch["key"])) == list(range(9))
    assert batch["threads"].tolist() == [1] * 9
    for row, key in enumerate(batch["key"]):
        picture, label = subset[int(key)]
        assert batch["label"][row] == label
        assert torch.equal(batch["image"][row], transforms.ToTensor()(gray(picture)))
        assert torch.equal(batch["other"][row], normalize(v2.ToImage()(picture)).permute(1, 2, 0))


def test_torch_is_seeded_even_if_a_step_imports_it():
    def draw(_):
        import torch

        return {"draws": torch.rand(2)}

    with ce.from_dataset(range(4)).map(draw).batch(4).loader(workers=1) as loader:
        first, second = (next(iter(loader))["draws"] for _ in range(2))
        loader.set_epoch(0)
        assert np.array_equal(next(iter(loader))["draws"], first)
    assert len(np.unique([first, second])) == 16


def test_a_moved_dataset_keeps_its_identity(image_folder, tmp_path):
    from torchvision.datasets import ImageFolder

    from cedar_engine.callables.hosted import Hosted

    def identity(folder, copies=1):
        dataset = ImageFolder(folder)
        dataset.samples *= copies
        return Hosted("dataset", "source", ()).identify(dataset).digest

    (tmp_path / "moved").symlink_to(image_folder)
    assert identity(image_folder) == identity(tmp_path / "moved") != identity(image_folder, 20)
    assert identity(image_folder, 20) == identity(tmp_path / "moved", 20)


def test_hugging_face_dataset():
    import datasets

    pictures = [Image.new("RGB", (6, 5), (n, 0, 0)) for n in range(3)]
    columns = {"image": pictures, "label": [1, 0, 1], "ids": [[1], [2, 3], [4]], "key": list("abc")}
    dataset = datasets.Dataset.from_dict(columns)
    dataset = dataset.cast_column("label", datasets.ClassLabel(names=["cat", "dog"]))
    pipeline = ce.from_dataset(dataset).batch(3, fields={"ids": {"pad_value": 0}})
    with pipeline.loader(workers=1) as loader:
        (batch,) = loader
        assert loader.classes == ["cat", "dog"]
    assert np.array_equal(batch["image"], np.stack(pictures))
    assert batch["ids"].tolist() == [[1, 0], [2, 3], [4, 0]]
    assert (batch["label"].tolist(), batch["dataset_key"]) == (columns["label"], columns["key"])
    with pytest.raises(TypeError, match="map-style"):
        ce.from_dataset(dataset.to_iterable_dataset())
    with pytest.raises(TypeError, match="pick a split"):
        ce.from_dataset(datasets.DatasetDict(train=dataset))


def test_albumentations():
    import albumentations as A

    image = np.arange(8 * 10 * 3, dtype=np.uint8).reshape(8, 10, 3)
    item = image, image[..., 0], np.array([[1, 2, 4, 6]], np.float32), np.array([7])
    boxes = A.BboxParams("pascal_voc", label_fields=["labels"])
    transform = A.Compose([A.HorizontalFlip(p=0.5)], bbox_params=boxes)
    source = ce.from_dataset([item] * 32, fields=("image", "mask", "boxes", "labels"))
    with source.map(ce.from_albumentations(transform)).batch(32).loader(workers=1) as loader:
        (batch,) = loader
        loader.set_epoch(0)
        assert np.array_equal(next(iter(loader))["image"], batch["image"])
    flipped = batch["image"][:, 0, 0, 0] != 0
    assert 0 < flipped.sum() < 32
    assert np.array_equal(batch["mask"], batch["image"][..., 0])
    assert np.allclose(batch["boxes"][:, 0], np.where(flipped[:, None], [6, 2, 9, 6], [1, 2, 4, 6]))
    assert batch["labels"].dtype == np.int64
