"""The drop-in loader's level "deferred", against the stock loader."""

import functools
import io
import os
import random
import re
import threading

import numpy as np
import psutil
import pytest
import timm.data
import torch
from deferring import MEAN, STD, Photos, assert_same, both_runs, plain, write_jpegs
from PIL import Image, ImageEnhance, ImageOps, JpegImagePlugin
from torch.utils.data import ConcatDataset, DataLoader, Subset, TensorDataset, get_worker_info
from torchvision import models
from torchvision import transforms as v1
from torchvision.transforms import v2

import cedar_engine
from cedar_engine import EngineError
from cedar_engine.dropin.deferred import Deferral
from cedar_engine.dropin.image_engine import ImageEngine

IMAGENET = v1.Compose(
    [v1.RandomResizedCrop(32), v1.RandomHorizontalFlip(), v1.ToTensor(), v1.Normalize(MEAN, STD)]
)
TO_FLOAT = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
timm_recipe = functools.partial(timm.data.create_transform, 32)
RECIPES = {
    "imagenet": IMAGENET,
    "weights": models.ResNet18_Weights.DEFAULT.transforms(crop_size=32, resize_size=40),
    "v2 preset": v2.Compose(
        [
            *(v2.RandomResizedCrop(32), v2.RandomHorizontalFlip(), v2.TrivialAugmentWide()),
            *(v2.PILToTensor(), *TO_FLOAT, v2.RandomErasing(0.5), v2.ToPureTensor()),
        ]
    ),
    "v2 on tensors": v2.Compose(
        [v2.ToImage(), v2.RandomResizedCrop(32), v2.RandomHorizontalFlip(), *TO_FLOAT]
    ),
    "timm training": timm_recipe(
        is_training=True, auto_augment="rand-m9-mstd0.5-inc1", re_prob=0.5, re_mode="pixel"
    ),
    "timm 3a": timm_recipe(is_training=True, auto_augment="3a", interpolation="random"),
    "timm border": timm_recipe(crop_mode="border", interpolation="bicubic"),
}


@pytest.fixture(scope="module")
def paths(engine, tmp_path_factory):
    return write_jpegs(tmp_path_factory.mktemp("jpegs"))


def batches(dataset, **options):
    loader = DataLoader(dataset, **{"batch_size": 4, **options})
    return (Deferral.of(dataset) or Deferral([])).iterator(loader)


@pytest.mark.parametrize("name", RECIPES)
def test_the_engine_computes_a_whole_recipe_with_the_stock_draws(paths, name, monkeypatch):
    stock, ours, decoded = both_runs(lambda: Photos(paths * 4, RECIPES[name]), shuffle=True)
    assert_same(ours, stock, levels=name == "v2 on tensors")
    assert decoded == 32
    monkeypatch.setattr(Image.core, "jpeg_decoder", None)  # Pillow cannot decode now.
    assert len(list(batches(Photos(paths, RECIPES[name])))) == 2


def test_a_grey_file_that_is_not_converted_stays_grey(paths):
    transform = v1.Compose([v1.RandomRotation(9), v1.ColorJitter(0.4, 0.4, 0.4), v1.ToTensor()])
    dataset = Photos(paths[5:6] * 4, transform, lambda d, path: d.transform(Image.open(path)))
    stock, ours, decoded = both_runs(lambda: dataset)
    assert_same(ours, stock)
    assert (decoded, ours[0][0].shape[1]) == (4, 1)


def mark_the_dataset(worker):
    get_worker_info().dataset.mark = worker


def marked(dataset, path):
    return plain(dataset, path), dataset.mark


@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_workers_give_the_stock_batches(paths, start):
    def make():
        dataset = Photos(paths * 3, IMAGENET, marked)
        if start == "fork":
            dataset.cannot_be_pickled = threading.Lock()
        return dataset

    options = {"num_workers": 2, "multiprocessing_context": start, "shuffle": True}
    stock, ours, decoded = both_runs(make, worker_init_fn=mark_the_dataset, **options)
    assert_same(ours, stock)
    assert decoded == 24


@pytest.mark.parametrize("workers", [0, 1])
def test_memory_is_used_again_only_when_the_trainer_has_dropped_it(paths, workers):
    transform = v1.Compose([v1.Resize((32, 32)), v1.ToTensor()])
    dataset = Photos(paths * 10, transform)
    expected = [transform(Image.open(path).convert("RGB")) for path in paths]
    # The first batches are dropped, and then more are kept than a worker has buffers.
    iterator = batches(dataset, batch_size=2, num_workers=workers)
    kept = [(images[1], int(index[1])) for images, index in iterator if index[0] >= 20]
    assert len(kept) == 30
    for image, index in kept:
        assert_same(image, expected[index % 8])


def test_a_collate_fn_sees_ordinary_tensors_of_their_own(paths):
    def collate(items):
        images = [image for image, _ in items]
        assert {type(image) for image in images} == {torch.Tensor}
        stacked = torch.stack(images)
        images[0].zero_()
        return {"stacked": stacked, "again": torch.stack(images), "items": items}

    stock, ours, decoded = both_runs(
        lambda: Photos(paths, IMAGENET), collate_fn=collate, num_workers=1
    )
    assert_same(ours, stock)
    assert decoded == 8


def test_one_tensor_in_two_places_of_an_item_gives_two_batches(paths):
    [(first, second), _] = next(batches(Photos(paths, IMAGENET, lambda d, p: [plain(d, p)] * 2)))
    expected = second.clone()
    first.zero_()
    assert second.equal(expected)


def test_single_items_and_subsets(paths):
    def make():
        return Subset(ConcatDataset([Photos(paths, IMAGENET)] * 2), [1, 9, 4])

    for batch_size in (None, 2):
        stock, ours, decoded = both_runs(make, batch_size=batch_size)
        assert_same(ours, stock)
        assert decoded == 3


@pytest.fixture(scope="module")
def damaged(paths, tmp_path_factory):
    """Files that Pillow opens and then fails to load: cut short, a bad table, a stray marker."""
    folder = tmp_path_factory.mktemp("damaged")
    data = paths[0].read_bytes()
    table = data.index(b"\xff\xc4") + 5
    (folder / "cut.jpg").write_bytes(data[:-300])
    (folder / "table.jpg").write_bytes(data[:table] + b"\xff" * 16 + data[table + 16 :])
    (folder / "marker.jpg").write_bytes(data[:-99] + b"\xff\xd8" + data[-99:])
    return [folder / "cut.jpg", folder / "table.jpg", folder / "marker.jpg"]


def falls_back(dataset, path):
    noise = np.random.randn() if random.random() < 0.5 else np.random.rand()
    try:
        image = Image.open(path).convert("RGB")
    except OSError:
        return torch.rand(3, 32, 32) + noise + np.random.randn()
    return dataset.transform(image)


def only_checks(dataset, path):
    try:
        Image.open(path).load()
    except OSError:
        return "damaged"
    return "sound"


def touches_later(dataset, path):
    return falls_back(dataset, path) * 2


@pytest.mark.parametrize("get", [falls_back, only_checks, touches_later])
def test_a_damaged_file_raises_where_the_dataset_expects_it(paths, damaged, get):
    mixed = [paths[0], damaged[1], paths[1], damaged[0], paths[2], damaged[1], *paths[3:5]]
    for seed in range(4):
        stock, ours, _ = both_runs(lambda: Photos(mixed, IMAGENET, get), seed, batch_size=8)
        assert_same(ours, stock)


class Forgets(Photos):
    """Changes itself at a damaged file, keeps its images, and has a generator of its own."""

    def __init__(self, paths):
        super().__init__(list(paths), IMAGENET)
        self.rng = random.Random(0)

    def __getitem__(self, index):
        path = self.paths[index]
        try:
            if path not in self.kept:
                self.kept[path] = Image.open(path).convert("RGB")
        except OSError:
            del self.paths[index]
            return self[index]
        return self.transform(self.kept[path]), path.name, self.rng.random()


def test_a_dataset_with_state_runs_once_for_each_sample(paths, damaged):
    mixed = [paths[0], *damaged, *paths[1:]]
    stock, ours, decoded = both_runs(lambda: Forgets(mixed), sampler=range(6), batch_size=6)
    assert_same(ours, stock)
    assert decoded == 6


def test_a_batch_of_floats_and_bytes_can_be_saved(paths, tmp_path):
    def get(dataset, path):
        as_bytes = v1.Compose([v1.CenterCrop(8), v1.PILToTensor()])
        return plain(dataset, path), as_bytes(Image.open(path).convert("RGB"))

    batch = next(batches(Photos(paths, IMAGENET, get)))
    torch.save(batch, tmp_path / "batch.pt")
    assert_same(torch.load(tmp_path / "batch.pt"), batch)


def test_files_with_random_damage_give_the_stock_pixels_or_errors(paths, tmp_path):
    def get(dataset, path):
        try:
            return plain(dataset, path)
        except OSError as error:
            return str(error)

    rng = random.Random(0)
    files = [tmp_path / f"{number}.jpg" for number in range(120)]
    for file in files:
        data = bytearray(rng.choice(paths).read_bytes())
        for _ in range(rng.randint(1, 3)):
            # Not in the frame header, whose sizes could become huge.
            data[rng.randrange(data.index(b"\xff\xc4"), len(data))] = rng.choice([0, 255, 77, 208])
        file.write_bytes(data)
    stock, ours, decoded = both_runs(
        lambda: Photos(files, IMAGENET, get), batch_size=20, collate_fn=list
    )
    assert_same(ours, stock)
    assert decoded > 60


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("count", [2_000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_pillow_loads_every_file_that_the_engine_lets_be_put_off(paths, count):
    engine, rng = ImageEngine(1), random.Random(count)
    files = [path.read_bytes() for path in paths]
    markers = [[m.start() for m in re.finditer(b"\xff[^\x00]", file)] for file in files]
    passed = 0
    for _ in range(count):
        which = rng.randrange(len(files))
        data = bytearray(files[which])
        for _ in range(rng.randint(1, 2)):
            at = min(rng.choice(markers[which]) + int(rng.expovariate(0.08)), len(data) - 1)
            data[at] = rng.choice([rng.randrange(256), rng.randrange(5), data[at] ^ 16, 255])
        try:
            image = Image.open(io.BytesIO(data))
        except (OSError, Image.DecompressionBombError):
            continue
        engine.input.clear()
        offset, memory = engine.input.take(len(data))
        memory[:] = data
        if image.width * image.height < 100_000 and not engine.check(offset, len(data)):
            image.load()
            passed += 1
    engine.stop()
    assert count / 10 < passed < count * 0.9


def test_placeholders_compute_themselves_in_inference_mode_and_below_python(paths):
    def get(dataset, path):
        whole, touched, hidden, noted = (plain(dataset, path) for _ in range(4))
        noted.origin = path
        with torch._C.DisableTorchFunctionSubclass():  # as in a C++ extension
            doubled = hidden.mul_(2) + 0
        return whole, touched.add_(1), hidden, doubled, noted

    def collate(items):
        assert [images[-1].origin for images, _ in items] == paths
        return items

    with torch.inference_mode():
        stock, ours, decoded = both_runs(
            lambda: Photos(paths, IMAGENET, get), batch_size=8, collate_fn=collate
        )
    assert_same(ours, stock)
    assert decoded == 8


def test_an_uncaught_error_is_the_first_that_the_stock_run_meets(paths, damaged):
    dataset = Photos([paths[0], damaged[1], paths[0].with_name("missing.jpg")], IMAGENET)
    with pytest.raises(OSError, match="broken data stream") as stock:
        list(DataLoader(dataset, batch_size=4))
    with pytest.raises(OSError, match="broken data stream") as ours:
        list(batches(dataset))
    in_dataset = {(frame.path, frame.lineno) for frame in stock.traceback[-4:]}
    assert in_dataset <= {(frame.path, frame.lineno) for frame in ours.traceback}


def test_the_trainers_process_sees_nothing_patched(paths):
    def functions():
        owners = Image.Image, JpegImagePlugin.JpegImageFile, ImageOps, ImageEnhance.Color
        owners += v1.functional, v1.functional.F_t, v2.functional
        kernels = v2.functional._utils._KERNEL_REGISTRY.values()
        return [dict(vars(owner)) for owner in owners], [dict(kernel) for kernel in kernels]

    seen = []

    def look():
        image = Image.open(paths[0]).convert("RGB")
        seen.append((type(image) is Image.Image, type(IMAGENET(image)) is torch.Tensor))

    def get(dataset, path):
        other = threading.Thread(target=look)
        other.start()
        other.join()
        dataset.kept[path] = image = Image.open(path).convert("RGB")
        dataset.kept["last"] = v1.ToTensor()(image)
        return dataset.transform(image)

    before = functions()
    dataset = Photos(paths, IMAGENET, get)
    for _ in batches(dataset):
        assert functions() == before
        assert all(type(x) is Image.Image or type(x) is torch.Tensor for x in dataset.kept.values())
    assert seen == [(True, True)] * 8


def test_hugging_face_with_transform(paths):
    import datasets

    rows = [{"bytes": path.read_bytes(), "path": None} for path in paths[:4]]
    rows += [{"bytes": None, "path": str(path)} for path in paths[4:]]
    table = datasets.Dataset.from_dict({"image": rows, "label": list(range(8))})

    def transform(batch):
        batch["pixel_values"] = [IMAGENET(image.convert("RGB")) for image in batch["image"]]
        return batch

    def collate(examples):
        return torch.stack([example["pixel_values"] for example in examples]), examples[0]["image"]

    dataset = table.cast_column("image", datasets.Image()).with_transform(transform)
    assert Deferral.of(dataset) is not None
    stock, ours, decoded = both_runs(lambda: dataset, collate_fn=collate)
    assert_same(ours, stock)
    assert decoded == 8


def report(dataset):
    return Deferral.of(dataset).findings(dataset)


def test_the_known_part_before_an_unknown_transform_is_native(paths):
    transform = v1.Compose([v1.RandomResizedCrop(32), v1.ElasticTransform(), v1.ToTensor()])
    stock, ours, decoded = both_runs(lambda: Photos(paths, transform))
    assert_same(ours, stock)
    assert decoded == 8
    assert report(Photos(paths, transform)).verdicts == [
        ("RandomResizedCrop", None),
        ("ElasticTransform", "the engine has no step for it"),
        ("ToTensor", "it comes after ElasticTransform"),
    ]


def test_the_report_tries_samples_and_leaves_no_trace(paths):
    def remembers(dataset, path):
        dataset.kept[path] = True
        return plain(dataset, path)

    dataset = Photos(paths, IMAGENET, remembers)
    state = torch.get_rng_state()
    assert report(dataset).reason is None
    assert not dataset.kept
    assert torch.get_rng_state().equal(state)
    touching = report(Photos(paths, IMAGENET, lambda d, path: plain(d, path) * 2))
    assert touching.reason == touching.verdicts[0].reason
    assert "uses the pixels itself" in touching.reason
    generated = report(Photos(paths, IMAGENET, lambda d, _: d.transform(Image.new("RGB", (9, 9)))))
    assert "does not open JPEG files" in generated.reason
    assert Deferral.of(TensorDataset(torch.zeros(4))) is None


def test_a_library_that_lacks_a_recorded_function_gets_torchs_loader(paths, monkeypatch):
    monkeypatch.delattr(ImageOps, "equalize")
    loader = cedar_engine.DataLoader(Photos(paths, IMAGENET), batch_size=4)
    assert not loader.native
    assert "equalize" in loader.explain()
    assert len(list(loader)) == 2


def engines():
    children = psutil.Process().children(recursive=True)
    return [child for child in children if child.cmdline()[1:2] == ["deferred"]]


def test_a_killed_engine_is_replaced_and_none_is_left(paths):
    dataset = Photos(paths * 2, v1.Compose([v1.CenterCrop(32), v1.ToTensor()]))
    others = engines()
    iterator = batches(dataset)
    ours = [next(iterator)]
    [engine] = set(engines()) - set(others)
    engine.kill()
    assert_same(ours + list(iterator), list(DataLoader(dataset, batch_size=4)))
    assert len(set(engines()) - set(others)) == 1
    del iterator
    assert set(engines()) <= set(others)


@pytest.mark.parametrize("command", [os.devnull + ".missing", "false"])
def test_an_engine_that_cannot_start_is_an_error(paths, command, monkeypatch):
    monkeypatch.setenv("CEDAR_ENGINE", command)
    with pytest.raises(EngineError, match="cannot start the engine"):
        next(batches(Photos(paths, IMAGENET, falls_back)))
