"""Random chains of transforms, in datasets with odd habits, give the stock loader's batches."""

import collections
import copy
import dataclasses
import io
import pickle
import random

import numpy as np
import pytest
import timm.data.auto_augment as timm_augment
import timm.data.random_erasing as timm_erasing
import timm.data.transforms as timm_transforms
import torch
from deferring import MEAN, STD, Photos, assert_same, both_runs, plain, seed_all, write_jpegs
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2

NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR
FILTERS = [NEAREST, BILINEAR, InterpolationMode.BICUBIC]


@pytest.fixture(scope="module")
def paths(engine, tmp_path_factory):
    return write_jpegs(tmp_path_factory.mktemp("jpegs"))


class OwnFlip(v1.RandomHorizontalFlip):
    def forward(self, image):
        return ImageOps.flip(super().forward(image))


def threshold(image):
    """Magnifies any error in what comes before it."""
    return Image.fromarray(np.asarray(image) % 2 * 255)


def on_pillow(rng, lib):
    """Returns a transform of a Pillow image."""
    size = rng.choice([rng.randint(24, 60), (rng.randint(24, 60), rng.randint(24, 60))])
    mode = rng.choice(FILTERS)
    fill = rng.choice([0, 77, (10, 200, 30)])
    border = rng.choice(["constant", "edge", "reflect", "symmetric"])
    hparams = {"translate_const": 12, "img_mean": (124, 116, 104)}
    return rng.choice(
        [
            lambda: lib.Resize(size, mode),
            lambda: lib.Resize(30, InterpolationMode.LANCZOS, max_size=36),
            lambda: lib.CenterCrop(size),
            lambda: lib.RandomCrop(size, rng.choice([None, 3]), True, fill, border),
            lambda: lib.RandomResizedCrop(size, interpolation=mode),
            lambda: lib.Pad(rng.choice([2, (1, 5), (0, 1, 2, 3), -2]), fill, border),
            lambda: lib.RandomHorizontalFlip(),
            lambda: lib.RandomVerticalFlip(),
            lambda: lib.ColorJitter(0.4, 0.4, 0.4, rng.choice([0, 0.2])),
            lambda: lib.RandomRotation(rng.choice([30, (90, 90)]), mode, rng.random() < 0.5),
            lambda: lib.RandomAffine(20, (0.2, 0.1), (0.8, 1.3), 10, mode, fill),
            lambda: lib.RandomAffine(0, (0.2, 0.1), (0.8, 1.3), None, mode),
            lambda: lib.RandomPerspective(0.4, 0.8, mode, fill),
            lambda: lib.RandomGrayscale(0.5),
            lambda: lib.Grayscale(3),
            lambda: lib.GaussianBlur(rng.choice([3, (3, 7)])),
            lambda: lib.RandomInvert(),
            lambda: lib.RandomPosterize(rng.randint(1, 8)),
            lambda: lib.RandomSolarize(rng.randint(1, 250)),
            lambda: lib.RandomAdjustSharpness(rng.uniform(0, 3)),
            lambda: lib.RandomAutocontrast(),
            lambda: lib.RandomEqualize(),
            lambda: lib.RandAugment(interpolation=mode),
            lambda: lib.TrivialAugmentWide(interpolation=mode, fill=fill),
            lambda: lib.AutoAugment(interpolation=mode),
            lambda: lib.AugMix(mixture_width=1),
            lambda: lib.RandomApply([on_pillow(rng, lib)]),
            lambda: lib.RandomChoice([on_pillow(rng, lib), on_pillow(rng, lib)]),
            lambda: lib.RandomOrder([on_pillow(rng, lib), on_pillow(rng, lib)]),
            lambda: v2.Pad(3, fill={Image.Image: 200, "others": 0}),
            lambda: timm_transforms.RandomResizedCropAndInterpolation(size, interpolation="random"),
            lambda: timm_transforms.ResizeKeepRatio(40, 0.5, "bicubic", 0.5),
            lambda: timm_transforms.CenterCropOrPad(size, fill, border),
            lambda: timm_augment.rand_augment_transform("rand-m9-n3-mstd0.5-inc1", hparams),
            lambda: timm_augment.auto_augment_transform(rng.choice(["v0", "3a"]), hparams),
            lambda: lib.Lambda(threshold),
            lambda: lib.Lambda(lambda image: image.convert("RGB")),
            lambda: lambda image: image.filter(ImageFilter.MedianFilter(3)),
            lambda: OwnFlip(),
        ]
    )()


def on_tensor(rng, lib):
    return rng.choice(
        [
            lambda: lib.RandomResizedCrop(rng.randint(24, 60)),
            lambda: lib.Resize(rng.randint(24, 60), rng.choice(FILTERS)),
            lambda: lib.Resize(30, antialias=False),
            lambda: lib.CenterCrop(rng.randint(16, 50)),
            lambda: lib.RandomCrop(20, pad_if_needed=True),
            lambda: lib.RandomHorizontalFlip(),
            lambda: lib.RandomVerticalFlip(),
            lambda: lib.RandomErasing(0.7, value=rng.choice([0, 1, (1, 0, 1)])),
            lambda: lib.ColorJitter(0.4, 0.4),
            lambda: lib.RandomRotation(10),
        ]
    )()


def on_floats(rng, lib):
    in_place = rng.random() < 0.5
    return rng.choice(
        [
            lambda: lib.RandomErasing(0.7, value="random", inplace=in_place),
            lambda: timm_erasing.RandomErasing(
                0.7, mode=rng.choice(["pixel", "rand", "const"]), max_count=2, device="cpu"
            ),
            lambda: lambda x: x + 0.01 * torch.randn_like(x),
        ]
    )()


def random_chain(rng):
    lib = rng.choice([v1, v2])
    chain = [on_pillow(rng, lib) for _ in range(rng.randint(0, 4))]
    if lib is v1 and rng.random() < 0.7:
        chain.append(rng.choice([v1.ToTensor(), timm_transforms.MaybeToTensor()]))
    else:
        chain.append(v2.ToImage() if lib is v2 and rng.random() < 0.6 else lib.PILToTensor())
        chain += [on_tensor(rng, lib) for _ in range(rng.choice([0, 0, 1, 2]))]
        if rng.random() < 0.2:
            return lib.Compose(chain)
        by_type = {tv_tensors.Image: torch.float32, torch.Tensor: torch.float32, "others": None}
        to_dtype = v2.ToDtype(rng.choice([torch.float32, torch.float32, by_type]), scale=True)
        chain.append(to_dtype if lib is v2 else v1.ConvertImageDtype(torch.float32))
    chain += [on_tensor(rng, lib) for _ in range(rng.choice([0, 0, 1]))]
    if rng.random() < 0.8:
        chain.append(lib.Normalize(MEAN, STD, inplace=rng.random() < 0.3))
    chain += [on_floats(rng, lib) for _ in range(rng.choice([0, 0, 1]))]
    if lib is v2 and rng.random() < 0.3:
        chain.append(v2.ToPureTensor())
    return lib.Compose(chain)


Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Example:
    image: torch.Tensor
    size: tuple


def opened(path):
    return Image.open(path).convert("RGB")


def from_closed_file(d, path):
    with open(path, "rb") as file, Image.open(file) as image:
        converted = image.convert("RGB")
    return d.transform(converted), np.asarray(image)


def loads_first(d, path):
    image = Image.open(io.BytesIO(path.read_bytes()))
    image.load()
    image.draft("RGB", (10, 10))
    return d.transform(ImageOps.exif_transpose(image).convert("RGB")), image.format


def turns_in_place(d, path):
    image = opened(path)
    ImageOps.exif_transpose(image, in_place=True)
    return d.transform(image)


def drafts(d, path):
    image = Image.open(path)
    image.draft("RGB", (24, 24))
    return d.transform(image.convert("RGB"))


def writes_pixels(d, path):
    image = opened(path)
    before = d.transform(image)
    image.load()[3, 4] = (255, 0, 0)
    ImageDraw.Draw(image).rectangle((10, 10, 30, 20), fill="blue")
    return before, d.transform(image)


def pastes(d, path):
    image = opened(path)
    image.paste(image.rotate(180).crop((0, 0, 20, 20)), (5, 5))
    image.thumbnail((44, 44))
    return d.transform(image)


def edits_by_hand(d, path):
    image = opened(path).crop((-3, 2, 45, 44)).convert("L").resize((50, 40)).convert("RGB")
    return d.transform(ImageEnhance.Contrast(image).enhance(1.3))


def asks_about_it(d, path):
    image = opened(path)
    x = d.transform(image)
    facts = image.size, image.mode, image.format, sorted(image.info), image.getexif().get(0x0112)
    return x, facts, isinstance(x, torch.Tensor), tuple(x.shape), x.dtype, x.dim()


def returns_the_image_too(d, path):
    image = opened(path)
    return {"x": d.transform(image), "image": image, "small": image.resize((9, 9))}


def copies(d, path):
    image = opened(path)
    same = image == opened(path)
    x = d.transform(pickle.loads(pickle.dumps(image)))
    y, z = d.transform(copy.deepcopy(opened(path))), d.transform(opened(path))
    return same, x, copy.deepcopy(y), pickle.loads(pickle.dumps(z))


def touches(d, path):
    touch = random.choice(
        [
            lambda x: x.float().mean() > 0,
            lambda x: x[:2, ::2],
            lambda x: torch.from_numpy(x.numpy().copy()),
            lambda x: torch.from_numpy(np.array(x.tolist(), np.float32)),
            lambda x: torch.cat([x, x]),
            lambda x: x.unsqueeze_(0),
            lambda x: tv_tensors.Image(x),
            lambda x: torch.zeros(x.shape, dtype=x.dtype).copy_(x),
            lambda x: torch.from_dlpack(x),
            lambda x: torch.as_tensor(x, dtype=torch.float64),
        ]
    )
    x = d.transform(opened(path))
    return touch(x), x


def writes_through_a_view(d, path):
    x = d.transform(opened(path))
    v1.functional.crop(x, 1, 1, 5, 5).zero_()
    y = d.transform(opened(path))
    view = v2.functional.center_crop(y, [4, 4])
    y[:, 0:9, 0:9] = torch.ones(3, 1, 1)
    return x, view


def keeps_the_tensor(d, path):
    if path not in d.kept:
        d.kept[path] = {"x": d.transform(opened(path))}
    return d.kept[path]


def keeps_the_image(d, path):
    if path not in d.kept:
        d.kept[path] = opened(path)
    return d.transform(d.kept[path])


def makes_two_views(d, path):
    image = opened(path)
    x = d.transform(image)
    return Pair(x, Example(d.transform(image), image.size)), x


def reseeds_for_the_mask(d, path):
    seed = np.random.randint(1 << 30)
    seed_all(seed)
    image = d.transform(opened(path))
    seed_all(seed)
    return image, d.transform(threshold(opened(path)))


HABITS = [
    *(plain, plain, plain, from_closed_file, loads_first, turns_in_place, drafts, writes_pixels),
    *(pastes, edits_by_hand, asks_about_it, returns_the_image_too, copies, touches),
    *(writes_through_a_view, keeps_the_tensor, keeps_the_image, makes_two_views),
    reseeds_for_the_mask,
]


def inexact_steps(transform):
    """Counts the steps in which a level may differ: blurs, and resizes of tensors."""
    names = [type(member).__name__ for member in transform.transforms]
    first = next(n for n, name in enumerate(names) if name.endswith(("Tensor", "ToImage")))
    return repr(transform).count("GaussianBlur") + sum("Resize" in name for name in names[first:])


def check(paths, seed):
    rng = random.Random(seed)
    transform, habit = random_chain(rng), HABITS[seed % len(HABITS)]
    chosen = rng.sample(paths, 4)
    try:
        stock, ours, decoded = both_runs(
            lambda: Photos(chosen, transform, habit),
            seed,
            epochs=2 if "keeps" in habit.__name__ else 1,
            collate_fn=list,
        )
        assert_same(ours, stock, levels=inexact_steps(transform))
    except Exception as error:
        error.add_note(f"seed {seed}: {habit.__name__} with {transform}")
        raise
    return decoded


@pytest.mark.parametrize(
    "seeds",
    [range(76), pytest.param(range(95, 2000), marks=pytest.mark.slow)],
    ids=["some", "many"],
)
def test_any_chain_in_any_dataset_gives_the_stock_items(paths, seeds):
    native = sum(check(paths, seed) > 0 for seed in seeds)
    assert native > len(seeds) / 2
