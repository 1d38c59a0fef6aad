"""The table of known transforms: its steps give the libraries' pixels and distributions."""

import functools

import numpy as np
import pytest
import timm.data
import torch
from deferring import MEAN, STD, assert_same, seed_all, write_jpegs
from PIL import Image
from scipy import stats
from torchvision import models
from torchvision import transforms as v1
from torchvision.transforms import InterpolationMode, v2

import cedar_engine as ce
from cedar_engine import image
from cedar_engine.dropin.table import translate

BILINEAR, BICUBIC = InterpolationMode.BILINEAR, InterpolationMode.BICUBIC
DRAWS = 400
timm_recipe = functools.partial(timm.data.create_transform, 32)
timm_training = functools.partial(timm_recipe, is_training=True)


@pytest.fixture(scope="module")
def photo(engine, tmp_path_factory):
    """One file, and a folder that holds it many times."""
    root = tmp_path_factory.mktemp("copies")
    path = write_jpegs(tmp_path_factory.mktemp("jpegs"))[1]
    (root / "class").mkdir()
    for number in range(DRAWS):
        (root / "class" / f"{number}.jpg").hardlink_to(path)
    return Image.open(path).convert("RGB"), root


def native(root, transform, count):
    translation = translate(transform)
    assert translation.reason is None
    pipeline = ce.image_folder(root).map(image.decode(exif=False), *translation.steps).batch(count)
    with pipeline.loader(format="torch") as loader:
        return next(iter(loader))["image"].clone()


def ending(lib, *transforms):
    return lib.Compose([*transforms, lib.PILToTensor()])


def certain(lib):
    """Chains whose random parameters can take only one value."""
    return [
        ending(lib, lib.Resize(40, BICUBIC, max_size=44), lib.CenterCrop((30, 50))),
        ending(
            lib,
            lib.Pad((1, 2, 3, 4), (9, 8, 7)),
            lib.Pad(3, padding_mode="reflect"),
            lib.RandomHorizontalFlip(1),
            lib.RandomApply([lib.RandomVerticalFlip(1), lib.RandomInvert(1)], 1),
            lib.Resize((20, 24)),
            lib.RandomCrop((26, 28), padding=(1, 2, 3, 4), fill=50),
            lib.RandomSolarize(100, 1),
        ),
        ending(
            lib,
            lib.RandomRotation((20, 20), BILINEAR, expand=True, fill=30),
            lib.RandomAffine((9, 9), None, (1.2, 1.2), (5, 5), BICUBIC, center=(9, 20)),
            lib.RandomAdjustSharpness(1.7, 1),
            lib.ColorJitter(hue=(0.1, 0.1)),
            lib.RandomPosterize(5, 1),
            lib.RandomAutocontrast(1),
            lib.RandomEqualize(1),
            lib.Grayscale(),
        ),
    ]


FIXED = [
    *certain(v1),
    *certain(v2),
    models.ResNet18_Weights.DEFAULT.transforms(crop_size=32, resize_size=40),
    v2.Compose([v2.ToImage(), v2.Resize(30), v2.ToDtype(torch.float32, scale=True)]),
    v1.Compose([v1.ToTensor(), v1.Resize(30), v1.GaussianBlur(5, 1.0), v1.Normalize(MEAN, STD)]),
    *(timm_recipe(crop_mode=mode, interpolation="bicubic") for mode in ("center", "border")),
    timm_recipe(crop_mode="squash", use_prefetcher=True),
]


@pytest.mark.parametrize("transform", FIXED)
def test_fixed_steps_give_the_librarys_pixels(photo, transform):
    picture, root = photo
    expected = transform(picture).as_subclass(torch.Tensor)
    assert_same(native(root, transform, 1)[0], expected, levels=1)


def preset(lib, *augmentations):
    """torchvision's preset for training classifiers."""
    crop = [lib.RandomResizedCrop(32), lib.RandomHorizontalFlip()]
    floats = [lib.PILToTensor(), lib.ConvertImageDtype(torch.float32), lib.Normalize(MEAN, STD)]
    return lib.Compose([*crop, *augmentations, *floats, lib.RandomErasing(0.3)])


def slow(*transforms):
    return [pytest.param(transform, marks=pytest.mark.slow) for transform in transforms]


RANDOM = [
    preset(v1),
    ending(v2, v2.RandomChoice([v2.RandomInvert(1), v2.RandomVerticalFlip(1)], [3, 1])),
    ending(v1, v1.RandomAffine(20, (0.1, 0.3), (0.7, 1.2), 10), v1.RandomPerspective(0.3, 0.7)),
    timm_training(auto_augment="rand-m7-n3-mstd0.5-inc1", re_prob=0.6, re_mode="pixel", re_count=2),
    *slow(*(preset(lib, lib.TrivialAugmentWide()) for lib in (v1, v2))),
    *slow(*(preset(lib, lib.RandAugment(3, 12, interpolation=BILINEAR)) for lib in (v1, v2))),
    *slow(*(preset(lib, lib.AutoAugment()) for lib in (v1, v2))),
    *slow(*(preset(lib, lib.AugMix()) for lib in (v1, v2))),
    *slow(*(timm_training(auto_augment=name) for name in ("v0", "originalr-mstd0.5", "3a"))),
    *slow(*(timm_training(auto_augment=name) for name in ("rand-tweights", "augmix-m5-w2"))),
    *slow(timm_training(train_crop_mode="rkrc", grayscale_prob=0.3, re_prob=0.5, re_mode="rand")),
]


def statistics(images):
    """Numbers that tell of each image's brightness, colour, sharpness and placement."""
    x = images.double()
    half = x.shape[2] // 2
    measures = [x, x * x, x[:, 0] - x[:, 2], x[:, :, :half], x[..., :half], x.diff().abs()]
    return np.stack([measure.flatten(1).mean(1).numpy() for measure in measures])


@pytest.mark.parametrize("transform", RANDOM)
def test_random_steps_have_the_librarys_distribution(photo, transform):
    picture, root = photo
    assert translate(transform).random
    seed_all(0)
    stock = statistics(torch.stack([transform(picture) for _ in range(DRAWS)]))
    ours = statistics(native(root, transform, DRAWS))
    assert stats.ks_2samp(ours, stock, axis=1).pvalue.min() > 1e-4


class OwnResize(v1.Resize):
    pass


def hooked():
    transform = v1.Resize(8)
    transform.register_forward_hook(lambda *_: None)
    return transform


@pytest.mark.parametrize(
    ("transform", "reason"),
    [
        (OwnResize(8), "not one of torchvision's or timm's own types"),
        (hooked(), "hook"),
        (v2.Lambda(abs), "Python function"),
        (v1.Resize(8, InterpolationMode.LANCZOS), "no lanczos interpolation"),
        (v2.Pad(2, fill={Image.Image: 3}), "fill depends on the input's type"),
        (v1.RandomApply([v1.Grayscale()]), "channels of only some images"),
        (v1.RandomApply([v1.ElasticTransform()]), "it holds ElasticTransform"),
        (v1.Normalize(MEAN, STD), "needs a float tensor"),
    ],
)
def test_what_has_no_steps_has_a_reason(transform, reason):
    translation = translate(v1.Compose([v1.CenterCrop(9), transform, v1.ToTensor()]))
    name = type(transform).__name__
    first, second, third = translation.verdicts
    assert translation.steps is None
    assert (first, third) == (("CenterCrop", None), ("ToTensor", f"it comes after {name}"))
    assert second.name == name
    assert reason in second.reason
