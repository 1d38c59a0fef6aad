"""The drop-in's whole level, against torch's loader on the same dataset."""

import gc
import io
import os
import random
import re
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest
import timm
import timm.data
import torch
from PIL import Image, ImageFile
from torch.utils import data
from torchvision import datasets
from torchvision import transforms as v1
from torchvision.transforms import v2
from waiting import is_gone, wait_for

import cedar_engine as ce

pytestmark = [
    pytest.mark.usefixtures("engine"),
    pytest.mark.filterwarnings("ignore:This DataLoader will create"),
]
LEVEL = 1.001 / 255
# In the trainer, in the engine alone, and through a worker. Only workers can time out.
WAYS = [{}, {"num_workers": 1}, {"num_workers": 1, "timeout": 100}]


def evaluation(size=32):
    return v1.Compose([v1.Resize(size + 4), v1.CenterCrop(size), v1.ToTensor()])


def training():
    return v1.Compose([v1.RandomResizedCrop(16), v1.RandomHorizontalFlip(), v1.ToTensor()])


def counts(loader):
    """The images that the engine made, found in its cache, and left to Pillow."""
    return tuple(map(int, re.findall(r"\d+", loader.explain().splitlines()[-1])))


def check_same(ours, theirs, tolerance=LEVEL):
    assert type(ours) is type(theirs)
    if isinstance(ours, list | tuple):
        for mine, stock in zip(ours, theirs, strict=True):
            check_same(mine, stock, tolerance)
    elif isinstance(ours, torch.Tensor | np.ndarray):
        ours, theirs = torch.as_tensor(ours), torch.as_tensor(theirs)
        assert ours.is_contiguous()
        atol = 1 if ours.dtype == torch.uint8 else tolerance
        torch.testing.assert_close(ours, theirs, rtol=0, atol=atol)
    else:
        assert ours == theirs


def check_like_stock(dataset, tolerance=LEVEL, **arguments):
    loader = ce.DataLoader(dataset, **arguments)
    assert loader.explain().startswith("Level: whole"), loader.explain()
    stock = {k: v for k, v in arguments.items() if k not in ("num_workers", "timeout")}
    check_same(list(loader), list(data.DataLoader(dataset, **stock)), tolerance)
    return loader


def engines():
    return [
        p for p in psutil.Process().children() if "cedar-engine" in p.name() and not is_gone(p.pid)
    ]


@pytest.fixture
def folder(image_folder, tmp_path):
    """A copy of the shared folder, which a test may change."""
    return shutil.copytree(image_folder, tmp_path / "images")


def test_importing_the_package_does_not_import_torch():
    check = "import sys, cedar_engine; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("way", WAYS)
def test_nested_datasets_with_several_transforms(image_folder, way):
    flipped = v1.Compose([evaluation(), v1.Normalize([1.0], [-1.0])])
    parts = [
        data.Subset(datasets.ImageFolder(image_folder, evaluation()), torch.tensor([9, 2, 20, 2])),
        timm.data.ImageDataset(str(image_folder), transform=evaluation()),
        data.Subset(datasets.ImageFolder(image_folder, flipped), range(5, 15)),
    ]
    whole = data.Subset(data.ConcatDataset(parts), [-1, *range(33)])
    made, _, failed = counts(check_like_stock(whole, batch_size=6, **way))
    assert made == len(whole) and failed == 0


@pytest.mark.parametrize("way", [{}, pytest.param({"num_workers": 1}, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "ending",
    [
        [v1.ToTensor()],
        [v2.ToImage()],
        [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.ToPureTensor()],
        [timm.data.ToNumpy()],
    ],
)
def test_a_collate_fn_sees_the_stock_samples(image_folder, ending, way):
    def collate(items):
        return [
            (type(item), type(item[0]), torch.as_tensor(item[0]).clone(), item[1]) for item in items
        ]

    uneven = datasets.ImageFolder(image_folder, v1.Compose([v1.Resize(40), *ending]), str)
    assert counts(check_like_stock(uneven, batch_size=8, collate_fn=collate, **way))[::2] == (21, 0)


def test_images_of_several_sizes_fail_as_in_torch(image_folder):
    loader = ce.DataLoader(datasets.ImageFolder(image_folder, v1.ToTensor()), 4)
    with pytest.raises(RuntimeError, match="stack expects each tensor to be equal size"):
        next(iter(loader))


def encoded(image, form, **options):
    out = io.BytesIO()
    image.save(out, form, **options)
    return out.getvalue()


@pytest.mark.parametrize("way", WAYS)
def test_every_form_of_file_gives_pillows_pixels(image_folder, real_data, tmp_path, way):
    photo = Image.open(image_folder / "class0/img0.jpg").convert("RGB")
    turned = Image.Exif()
    turned[0x0112] = 6
    deep = Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 3)
    clear = photo.convert("RGBA")
    clear.putalpha(photo.convert("L"))
    files = [
        *(encoded(photo, form, exif=turned) for form in ("JPEG", "PNG", "WEBP", "TIFF")),
        *(encoded(photo.convert(mode), "JPEG", progressive=True) for mode in ("L", "CMYK")),
        *(encoded(photo.convert(mode), form) for mode in "1LP" for form in ("PNG", "BMP")),
        *(encoded(clear, form) for form in ("PNG", "WEBP", "BMP")),
        *(encoded(photo, form) for form in ("GIF", "PPM", "TGA", "AVIF")),
        *(encoded(photo.convert(mode), "TIFF") for mode in ("F", "CMYK")),
        encoded(photo, "TIFF", compression="jpeg"),
        encoded(photo, "WEBP", save_all=True, append_images=[clear]),
        encoded(deep, "PNG"),
    ]
    if real_data and not way:
        found = sorted((real_data / "image-forms").rglob("*"))
        files += [
            f.read_bytes() for f in found if f.suffix in (".png", ".jpg") and f.name[0] != "x"
        ]
    (tmp_path / "a").mkdir()
    for number, content in enumerate(files):
        (tmp_path / f"a/{number:03}.jpg").write_bytes(content)
    (tmp_path / "a" / os.fsdecode(b"\xff.jpg")).write_bytes(files[0])
    dataset = datasets.ImageFolder(tmp_path, v1.Compose([v1.CenterCrop(48), v1.ToTensor()]))
    made, _, failed = counts(check_like_stock(dataset, batch_size=5, **way))
    assert made > failed > 0


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("damage", ["cut", "garbled", "removed"])
def test_a_bad_file_raises_the_stock_exception_at_its_batch(folder, damage, way):
    dataset = datasets.ImageFolder(folder, v1.Compose([v1.CenterCrop(8), v1.ToTensor()]))
    bad = folder / "class1/img1.jpg"
    content = bad.read_bytes()
    bad.unlink()
    if damage != "removed":
        bad.write_bytes(content[:-100] if damage == "cut" else content[::-1])
    with pytest.raises(OSError) as stock:
        dataset[8]
    batches = iter(ce.DataLoader(dataset, 7, **way))
    next(batches)
    with pytest.raises(type(stock.value), match=re.escape(str(stock.value)[:25])):
        next(batches)
    assert [labels.tolist() for _, labels in batches] == [[2] * 7]


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "BMP"])
@pytest.mark.filterwarnings("ignore")
def test_damaged_files_give_pillows_pixels_or_its_exception(image_folder, tmp_path, form):
    def outcome(get, argument):
        try:
            return get(argument)[0]
        except Exception as error:
            return type(error)

    rng, photo = random.Random(0), Image.open(image_folder / "class0/img0.jpg")
    header = 620 if form == "JPEG" else 60
    (tmp_path / "a").mkdir()
    for number in range(100):
        content = bytearray(encoded(photo, form, progressive=number % 4 == 1))
        at = rng.randrange(len(content) if number % 2 else header)
        content[at : at + 1] = rng.choice([b"", b"\xff\xc4", b"\xff\xd9", *[rng.randbytes(1)] * 3])
        (tmp_path / f"a/{number:03}.jpg").write_bytes(content)
    dataset = datasets.ImageFolder(tmp_path, v1.Compose([v1.CenterCrop(16), v1.ToTensor()]))
    loader = ce.DataLoader(dataset, None)
    batches = iter(loader)
    for index in range(len(dataset)):
        check_same(outcome(next, batches), outcome(dataset.__getitem__, index))
    assert min(counts(loader)[::2]) > 0


def test_pillows_settings_and_timms_skipping_hold(folder, monkeypatch):
    bad = folder / "class0/img6.jpg"
    bad.write_bytes(bad.read_bytes()[:-400])
    check_like_stock(timm.data.ImageDataset(str(folder), transform=evaluation()), batch_size=8)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    dataset = datasets.ImageFolder(folder, evaluation())
    assert counts(check_like_stock(dataset, batch_size=8))[::2] == (20, 1)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(Image.DecompressionBombError):
        next(iter(ce.DataLoader(dataset)))


def test_draws_follow_the_seed_and_are_new_for_each_use(image_folder):
    dataset = datasets.ImageFolder(image_folder, training())

    def epochs(seed, **arguments):
        torch.manual_seed(seed)
        loader = ce.DataLoader(dataset, 3, sampler=[0] * 9, **arguments)
        return torch.cat([images for _ in range(2) for images, _ in loader])

    for way in [*WAYS, {"num_workers": 1, "persistent_workers": True}]:
        assert len(epochs(1, **way).unique(dim=0)) == 18
    for way in WAYS[:2]:
        assert torch.equal(epochs(1, **way), epochs(1, **way))
        assert not torch.equal(epochs(1, **way), epochs(2, **way))
    assert torch.equal(epochs(1, num_workers=2), epochs(1, num_workers=2, timeout=100))
    own = [epochs(s, num_workers=1, generator=torch.Generator().manual_seed(0)) for s in (1, 2)]
    assert torch.equal(*own)
    reseeded = epochs(1, num_workers=1, worker_init_fn=torch.manual_seed)
    assert torch.equal(reseeded[:9], reseeded[9:])


def test_the_cache_serves_later_epochs_and_follows_changes(photos, tmp_path, cache_dir):
    dataset = datasets.ImageFolder(shutil.copytree(photos, tmp_path / "photos"), evaluation())
    del dataset.samples[6:]
    loader = ce.DataLoader(dataset, 3, num_workers=1, worker_init_fn=int)
    first = list(loader)
    wait_for(lambda: list(loader) and counts(loader)[1] >= 6, "an epoch from the cache")
    check_same(list(loader), first, tolerance=0)

    os.unlink(dataset.samples[0][0])
    shutil.copyfile(dataset.samples[5][0], dataset.samples[0][0])
    assert torch.equal(next(iter(loader))[0][0], first[1][0][2])
    dataset.transform.transforms[1].size = (20, 20)
    check_same(list(loader), list(data.DataLoader(dataset, 3)))
    dataset.transform = lambda image: image.width
    assert not loader.native
    check_same(list(loader), list(data.DataLoader(dataset, 3)))


def test_the_cache_can_be_turned_off(image_folder, monkeypatch):
    monkeypatch.setenv("CEDAR_DATALOADER_CACHE_MB", "0")
    loader = ce.DataLoader(datasets.ImageFolder(image_folder, evaluation()), 21)
    assert [len(list(loader)) for _ in range(3)] == [1, 1, 1]
    assert counts(loader) == (63, 0, 0)
    monkeypatch.setenv("CEDAR_DATALOADER_CACHE_MB", "2GB")
    with pytest.raises(ValueError, match="whole number of megabytes"):
        iter(loader)


def test_relative_paths_start_at_the_working_directory(image_folder, monkeypatch):
    running = check_like_stock(datasets.ImageFolder(image_folder, evaluation()), batch_size=21)
    monkeypatch.chdir(image_folder)
    loader = check_like_stock(datasets.ImageFolder(".", evaluation()), batch_size=21)
    assert counts(loader)[::2] == counts(running)[::2] == (21, 0)


def test_what_is_not_exactly_known_is_not_whole(image_folder):
    class Listed(datasets.ImageFolder):
        def find_classes(self, directory):
            return ["class1"], {"class1": 5}

    class WithIndex(datasets.ImageFolder):
        def __getitem__(self, index):
            return *super().__getitem__(index), index

    check_like_stock(Listed(image_folder, evaluation()), batch_size=4)
    for dataset in [
        WithIndex(image_folder, evaluation()),
        datasets.ImageFolder(image_folder, evaluation(), loader=lambda p: Image.open(p).rotate(9)),
        timm.data.ImageDataset(str(image_folder), input_img_mode="L", transform=evaluation()),
    ]:
        loader = ce.DataLoader(dataset, 21)
        assert "Level: whole" not in loader.explain()
        check_same(list(loader), list(data.DataLoader(dataset, 21)))


@pytest.mark.parametrize(
    "owner, name, replace",
    [
        (Image, "open", lambda stock: lambda file: stock(file).rotate(90)),
        (Image.Image, "crop", lambda stock: lambda image, box: stock(image.rotate(90), box)),
        (v1.CenterCrop, "forward", lambda stock: lambda t, image: stock(t, image.rotate(90))),
        (v1.functional, "to_tensor", lambda stock: lambda image: 1 - stock(image)),
    ],
)
def test_a_replaced_library_function_still_runs(image_folder, monkeypatch, owner, name, replace):
    monkeypatch.setattr(owner, name, replace(getattr(owner, name)))
    dataset = datasets.ImageFolder(image_folder, v1.Compose([v1.CenterCrop(32), v1.ToTensor()]))
    loader = ce.DataLoader(dataset, 21)
    check_same(list(loader), list(data.DataLoader(dataset, 21)))
    assert "Level: whole" not in loader.explain()


def test_explain_names_each_transform(image_folder):
    dataset = datasets.ImageFolder(image_folder, training(), target_transform=float)
    lines = [line.split(maxsplit=1) for line in ce.DataLoader(dataset).explain().splitlines()[2:]]
    assert lines == [
        ["RandomResizedCrop", "native"],
        ["RandomHorizontalFlip", "native"],
        ["ToTensor", "native"],
        ["target_transform", "not native: it is your own code"],
    ]
    dataset.transform.transforms.insert(0, v1.Lambda(lambda image: image))
    assert re.search(r"Lambda +(is )?not native: it is a Python", ce.DataLoader(dataset).explain())


def test_the_engine_ends_with_its_last_loader_and_restarts_if_killed(image_folder):
    gc.collect()
    wait_for(lambda: not engines(), "earlier engines to end")
    loader = ce.DataLoader(datasets.ImageFolder(image_folder, evaluation()), 7, num_workers=1)
    batches = iter(loader)
    kept = next(batches)
    [running] = engines()
    running.kill()
    with pytest.raises(ce.EngineError, match="has ended"):
        list(batches)
    check_same(next(iter(loader)), kept, tolerance=0)
    del loader, batches
    gc.collect()
    wait_for(lambda: not engines(), "the engine to end")


@pytest.mark.parametrize("program", ["/no/such/engine", shutil.which("false")])
def test_an_engine_that_cannot_start_is_an_error(image_folder, monkeypatch, program):
    gc.collect()
    wait_for(lambda: not engines(), "earlier engines to end")
    monkeypatch.setenv("CEDAR_ENGINE", program)
    with pytest.raises(ce.EngineError, match="engine cannot start"):
        iter(ce.DataLoader(datasets.ImageFolder(image_folder, evaluation())))
    assert len(list(ce.DataLoader(range(4)))) == 4


@pytest.mark.slow
def test_a_pretrained_resnet_predicts_the_same(photos):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    dataset = datasets.ImageFolder(photos, transform)
    loaders = [
        kind(dataset, 8, sampler=range(0, 47, 4)) for kind in (ce.DataLoader, data.DataLoader)
    ]
    with torch.inference_mode():
        ours, theirs = (torch.cat([model(x).softmax(1) for x, _ in loader]) for loader in loaders)
    assert counts(loaders[0]) == (12, 0, 0)
    assert torch.equal(ours.argmax(1), theirs.argmax(1))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0.02)
