"""Tone steps, policies and timm's transforms against the libraries themselves."""

import pytest
import timm.data
import torch
from augmented import (
    assert_alike,
    assert_close,
    assert_odds,
    assert_same_outcomes,
    drawn_by,
    explain,
    measures,
)
from PIL import Image
from timm.data import auto_augment, random_erasing
from timm.data import transforms as timm_transforms
from torchvision import transforms as v1
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional as F

import cedar_engine as ce
from cedar_engine import image as steps

SMALL = (26, 22)
FILL = (124, 116, 104)
BICUBIC = InterpolationMode.BICUBIC


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize("form", ["u8x3", "f32x1", slow("u8x1"), slow("f32x3")])
def test_tone_steps(augment, form):
    threshold = 0.4 if form.startswith("f32") else 100
    kinds = {
        "invert": {},
        "solarize": {"threshold": threshold},
        "posterize": {"bits": 3},
        "autocontrast": {},
        "equalize": {},
        "adjust_sharpness": {"sharpness_factor": 1.8},
    }
    for name, params in kinds.items():
        step = {f"image.random_{name}": {"p": 0.75, **params}}
        image, got = augment(step, form, 60, SMALL)
        candidates = torch.stack([image, getattr(F, name)(image, **params)])
        picks = explain(got, candidates, floats=2e-5)
        if not torch.equal(*candidates):
            assert_odds(picks, [1, 3])


JITTER = {
    "brightness": [1.3] * 2,
    "contrast": [0.7] * 2,
    "saturation": [1.6] * 2,
    "hue": [-0.2] * 2,
}


@pytest.mark.parametrize(
    ("name", "params", "transform"),
    [
        ("color_jitter", JITTER, v1.ColorJitter(**JITTER)),
        ("random_grayscale", {"p": 0.3}, v2.RandomGrayscale(0.3)),
        ("random_autocontrast", {}, v1.RandomAutocontrast()),
        ("random_adjust_sharpness", {"sharpness_factor": 0.3}, v2.RandomAdjustSharpness(0.3)),
        slow("rand_augment", {"num_ops": 1}, v1.RandAugment(1)),
        (
            "rand_augment",
            {"num_ops": 1, "interpolation": "bicubic", "fill": FILL},
            v2.RandAugment(1, interpolation=BICUBIC, fill=FILL),
        ),
        (
            "trivial_augment_wide",
            {"num_magnitude_bins": 3, "interpolation": "bilinear"},
            v2.TrivialAugmentWide(3, InterpolationMode.BILINEAR),
        ),
        ("auto_augment", {}, v2.AutoAugment()),
        slow("auto_augment", {"policy": "cifar10"}, v2.AutoAugment(v2.AutoAugmentPolicy.CIFAR10)),
        slow("auto_augment", {"policy": "svhn"}, v2.AutoAugment(v2.AutoAugmentPolicy.SVHN)),
    ],
)
def test_pillow_gives_torchvisions_very_images(augment, name, params, transform):
    image, got = augment({f"image.{name}": {"pillow": True, **params}}, "u8x3", 700, SMALL)
    assert_same_outcomes(got, drawn_by(transform, image, 1500, pillow=True))


@pytest.mark.parametrize(
    ("form", "step", "transform"),
    [
        slow("f32x3", "image.auto_augment", v2.AutoAugment()),
        ("u8x3", "image.augmix", v2.AugMix()),
        slow(
            "f32x3",
            {"image.augmix": {"severity": 9, "chain_depth": 1, "alpha": 0.3, "all_ops": False}},
            v2.AugMix(9, chain_depth=1, alpha=0.3, all_ops=False),
        ),
        (
            "f32x3",
            {"image.color_jitter": dict.fromkeys(JITTER, 0.4)},
            v2.ColorJitter(0.4, 0.4, 0.4, 0.4),
        ),
    ],
)
@pytest.mark.slow
def test_distributions_on_tensors(augment, form, step, transform):
    image, got = augment(step, form, 600, SMALL)
    assert_alike(measures(got, image), measures(drawn_by(transform, image, 600), image))


def timms(config, interpolation="random"):
    """The step, and the policy that create_transform makes of the same string."""
    whole = timm.data.create_transform(
        224, is_training=True, auto_augment=config, interpolation=interpolation
    )
    params = {"config": config, "interpolation": interpolation, "fill": FILL}
    if config.startswith("augmix"):
        params["translate_pct"] = 0.3
    return {"image.timm_augment": params}, whole.transforms[2]


@pytest.mark.parametrize(
    ("config", "interpolation"),
    [
        ("rand-m9-n1-inc1", "bicubic"),
        ("rand-m3-n1-p0.9", "random"),
        slow("rand-m17-mmax15-n1-p1-inc1", "bilinear"),
        slow("rand-m6-n1-p1-tweights", "nearest"),
        slow("rand-m7-n2-p1-t3aw", "bicubic"),
        ("original", "bicubic"),
        slow("v0", "bilinear"),
        slow("rand-m4-t3a", "random"),
        slow("originalr", "random"),
        slow("v0r", "random"),
    ],
)
def test_timm_gives_its_very_images(augment, config, interpolation):
    step, policy = timms(config, interpolation)
    image, got = augment(step, "u8x3", 700, SMALL)
    assert_same_outcomes(got, drawn_by(policy, image, 1500, pillow=True))


def test_each_of_timms_operations(augment):
    names, hparams = list(auto_augment.NAME_TO_OP), {"translate_const": 7, "translate_pct": 0.2}
    names.remove("GaussianBlurRand")  # Its radius is drawn.
    params = {"config": "rand-m4-n1-p1", "operations": names, **hparams}
    image, got = augment({"image.timm_augment": params}, "u8x3", 700, SMALL)
    policy = auto_augment.rand_augment_transform(params["config"], hparams, names)
    assert_same_outcomes(got, drawn_by(policy, image, 1500, pillow=True))


@pytest.mark.parametrize(
    "config",
    [
        "rand-m9-mstd0.5-inc1",
        slow("rand-m8-mstd101-n3"),
        "3a",
        "augmix-m5-w4",
        slow("original-mstd2"),
    ],
)
def test_timms_distributions(augment, config):
    step, policy = timms(config)
    image, got = augment(step, "u8x3", 800, SMALL)
    want = drawn_by(policy, image, 800, pillow=True)
    assert_alike(measures(got, image), measures(want, image))


@pytest.mark.parametrize(
    ("mode", "value"), [("const", 0), slow("rand", "random_color"), ("pixel", "random")]
)
def test_timms_erasing(augment, mode, value):
    params = {"p": 0.8, "scale": [0.02, 1 / 3], "ratio": [0.3, 1 / 0.3], "count": [1, 3]}
    image, got = augment({"image.random_erasing": params | {"value": value}}, "f32x3", 800, SMALL)
    erase = random_erasing.RandomErasing(0.8, mode=mode, max_count=3, device="cpu")

    def described(results):
        erased = (results != image).any(1)
        spans = [erased.sum((1, 2)), erased.any(1).sum(1), erased.any(2).sum(1)]
        return torch.cat([torch.stack(spans, 1), measures(results, image)], 1)

    assert_alike(described(got), described(drawn_by(erase, image, 800)))


def test_timms_crop(augment):
    params = {"size": 9, "interpolation": "random", "pillow": True}
    crop = timm_transforms.RandomResizedCropAndInterpolation(9, interpolation="random")
    image, got = augment({"image.random_resized_crop": params}, "u8x3", 1500, (6, 5))
    assert_same_outcomes(got, drawn_by(crop, image, 4000, pillow=True))


def test_timms_crop_or_pad(augment):
    params = {"size": [25, 24], "padding_mode": "reflect"}
    image, got = augment({"image.random_crop_or_pad": params}, "u8x3", 200, SMALL)
    crop = timm_transforms.RandomCropOrPad(**params)
    assert_same_outcomes(got, drawn_by(crop, image, 400, pillow=True))


@pytest.mark.parametrize(
    ("options", "chain"),
    [
        ({"crop_pct": 0.9}, [steps.resize(35, "bicubic"), steps.center_crop(32)]),
        (
            {"crop_pct": 1, "crop_mode": "border"},
            [steps.resize_keep_ratio(32, 1, "bicubic"), steps.center_crop(32, FILL)],
        ),
        (
            {"crop_pct": 1, "input_size": (3, 24, 40), "interpolation": "bilinear"},
            [steps.resize_keep_ratio((24, 40), pillow=True), steps.center_crop((24, 40))],
        ),
    ],
)
def test_timms_evaluation(engine, image_folder, options, chain):
    theirs = timm.data.create_transform(**{"input_size": 32, "interpolation": "bicubic"} | options)
    mean, std = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    end = [steps.to_float(), steps.normalize(mean, std), steps.channels_first()]
    with ce.image_folder(image_folder).map(steps.decode(), *chain, *end).loader() as loader:
        got = [torch.tensor(sample["image"]) for sample in loader]
    for ours, path in zip(got, sorted(image_folder.glob("*/*")), strict=True):
        assert_close(ours, theirs(Image.open(path).convert("RGB")), floats=0)


def test_resize_keep_ratio_draws_timms_sizes(engine, tmp_path):
    (tmp_path / "class").mkdir()
    picture = Image.new("RGB", (50, 30))
    for i in range(400):
        picture.save(tmp_path / f"class/{i}.bmp")
    params = {"random_scale_prob": 0.5, "random_scale_area": True, "random_aspect_prob": 0.7}
    pipeline = ce.image_folder(tmp_path).map(steps.decode(), steps.resize_keep_ratio(64, **params))
    with pipeline.loader() as loader:
        ours = [sample["image"].shape[1::-1] for sample in loader]
    resize = timm_transforms.ResizeKeepRatio(64, **params)
    sizes = drawn_by(lambda _: torch.tensor(resize(picture).size), torch.empty(0), 1000)
    assert_alike(ours, sizes)


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
def test_label_smoothing_is_timms(run_pipeline, image_folder, name):
    def labels(smoothing):
        mix = {f"image.{name}": {"num_classes": 5, "label_smoothing": smoothing}}
        chain = ["shuffle", "image.decode", {"image.resize": {"size": [8, 8]}}]
        chain += [{"batch": {"size": 7}}, mix]
        source = {"image_folder": {"path": image_folder}}
        return torch.from_numpy(run_pipeline({"source": source, "steps": chain}).column("label"))

    smoothed = timm.data.mixup.mixup_target(torch.arange(5), 5, smoothing=0.1)
    assert torch.allclose(labels(0.1), labels(0) @ smoothed, atol=1e-6)
