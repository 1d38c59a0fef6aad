"""The augmentations against torchvision v2.

The engine's random numbers are its own. So a test fixes a step's ranges, or finds the parameters
that explain each result, and then compares their distribution.
"""

import itertools

import numpy as np
import pytest
import torch
from augmented import assert_close, assert_odds, errors, every_format, explain
from scipy import stats
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional as F


def adjusted(image, amounts):
    for name, amount in amounts:
        image = getattr(F, f"adjust_{name}")(image, amount)
    return image


AMOUNTS = {"brightness": 1.37, "contrast": 1.43, "saturation": 1.71, "hue": -0.13}
FIXED = {name: [amount, amount] for name, amount in AMOUNTS.items()}


@every_format
@pytest.mark.parametrize(
    ("name", "amount"), [*AMOUNTS.items(), ("contrast", 0.3), ("saturation", 0), ("hue", 0.5)]
)
def test_one_jitter(augment, form, name, amount):
    image, got = augment({"image.color_jitter": {name: [amount, amount]}}, form)
    assert_close(got, adjusted(image, [(name, amount)]))


@every_format
def test_jitters_come_in_any_order(augment, form):
    image, got = augment({"image.color_jitter": FIXED}, form, 480)
    orders = itertools.permutations(AMOUNTS.items())
    picks = explain(got, torch.stack([adjusted(image, order) for order in orders]), levels=8)
    if form == "u8x3":  # Elsewhere some orders give the same pixels.
        assert_odds(picks, [1] * 24)


def test_one_number_is_a_range_around_one(augment):
    image, got = augment({"image.color_jitter": {"brightness": 1.5}}, "f32x1", 300)
    dark = (image > 0.05) & (image < 0.3)
    factors = got[:, dark].sum(1) / image[dark].sum()
    assert stats.kstest(factors, stats.uniform(0, 2.5).cdf).pvalue > 1e-4


@every_format
def test_photometric_distort(augment, form):
    image, got = augment({"image.photometric_distort": FIXED}, form, 200)
    candidates = [
        F.permute_channels(adjusted(image, itertools.compress(order, used)), list(channels))
        for b, c, s, h in [AMOUNTS.items()]
        for order in [(b, c, s, h), (b, s, h, c)]
        for used in itertools.product([False, True], repeat=4)
        for channels in itertools.permutations(range(len(image)))
    ]
    explain(got, torch.stack(candidates), levels=8)


def test_photometric_distort_has_torchvisions_distribution(augment):
    image, got = augment("image.photometric_distort", "f32x3", 600, size=(8, 8))
    torch.manual_seed(0)
    want = torch.stack([v2.RandomPhotometricDistort()(image) for _ in got])
    for measure in (lambda x: x.mean((1, 2, 3)), lambda x: errors(x, image).mean((1, 2, 3))):
        assert stats.ks_2samp(*(measure(x).round(decimals=4) for x in (got, want))).pvalue > 1e-4


@pytest.mark.parametrize("form", ["u8x3", "f32x3"])
def test_random_grayscale(augment, form):
    image, got = augment("image.random_grayscale", form, 300)
    assert_odds(explain(got, torch.stack([image, F.rgb_to_grayscale(image, 3)])), [9, 1])


@every_format
@pytest.mark.parametrize(("kernel", "sigma"), [([11, 11], 1.7), ([23, 3], 6.0), ([1, 9], 0.4)])
def test_gaussian_blur(augment, form, kernel, sigma):
    step = {"image.gaussian_blur": {"kernel_size": kernel, "sigma": sigma}}
    image, got = augment(step, form, size=(71, 38))
    assert_close(got, F.gaussian_blur(image, kernel, [sigma]))


def test_blur_draws_sigma_evenly(augment):
    image, got = augment({"image.gaussian_blur": {"kernel_size": 11}}, "f32x1", 300)
    sigmas = np.linspace(0.1, 2, 191)
    blurred = torch.stack([F.gaussian_blur(image, [11, 11], [sigma]) for sigma in sigmas])
    drawn = sigmas[explain(got, blurred, floats=0.02)]
    # Below about 0.25 a blur changes almost nothing, so its sigma cannot be told.
    assert stats.kstest(drawn[drawn > 0.3], stats.uniform(0.3, 1.7).cdf).pvalue > 1e-4


@pytest.mark.parametrize("form", ["u8x3", "f32x1"])
@pytest.mark.parametrize(
    "params",
    [
        {"padding": 3, "fill": 1},
        {"padding": [-2, 5]},
        *({"padding": [1, 2, 3, 4], "padding_mode": m} for m in ("edge", "reflect", "symmetric")),
    ],
)
def test_pad(augment, form, params):
    image, got = augment({"image.pad": params}, form)
    assert_close(got, F.pad(image, **params), levels=0, floats=0)


def rectangles(changed):
    """The top, left, height and width of what is set in each mask, which must be a rectangle."""
    rows, columns = changed.any(2).int(), changed.any(1).int()
    assert torch.equal(changed.sum((1, 2)), rows.sum(1) * columns.sum(1))
    return rows.argmax(1), columns.argmax(1), rows.sum(1), columns.sum(1)


def test_random_erasing_has_torchvisions_distribution(augment):
    value = [2.0, 3.0, 4.0]
    image, got = augment({"image.random_erasing": {"value": value}}, "f32x3", 1000, size=(40, 16))
    erased = got[:, 0] == 2
    assert torch.equal(got, torch.where(erased[:, None], torch.tensor(value)[:, None, None], image))
    torch.manual_seed(0)
    want = torch.stack([v2.RandomErasing(value=value)(image)[0] == 2 for _ in got])
    for ours, theirs in zip(rectangles(erased), rectangles(want), strict=True):
        assert stats.ks_2samp(ours, theirs).pvalue > 1e-4


def test_random_erasing_with_noise(augment):
    image, got = augment({"image.random_erasing": {"p": 1, "value": "random"}}, "f32x3", 20)
    assert stats.kstest(got[got != image], "norm").pvalue > 1e-4


def outcomes(policy, image, bins):
    """Every result of one operation, its odds, and two more with a nudged magnitude.

    Nearest-neighbour sampling may go either way in a tie, and the nudges give both ways.
    """
    results, odds = [], []
    for name, (magnitudes, signed) in policy._AUGMENTATION_SPACE.items():
        table = magnitudes(policy.num_magnitude_bins, *image.shape[-2:])
        values = [0.0] if table is None else [float(table[i]) for i in bins]
        values += [-value for value in values] if signed else []
        nudge = 1e-4 if name in ("ShearX", "ShearY", "Rotate") else 0
        for value in values:
            results.append(
                [
                    policy._apply_image_or_video_transform(
                        image, name, value * (1 + n), policy.interpolation, policy._fill
                    )
                    for n in (0, nudge, -nudge)
                ]
            )
            odds.append(1 / len(values))
    return torch.stack([torch.stack(result) for result in results]), odds


def explain_outcomes(got, candidates):
    distances = torch.cdist(got.flatten(1).double(), candidates.flatten(0, 1).flatten(1).double())
    picks = distances.argmin(1) // 3
    worst = errors(got[:, None], candidates[picks]).amin(1).max()
    assert worst <= (1 if got.dtype == torch.uint8 else 2e-5)
    return picks.numpy()


@every_format
@pytest.mark.parametrize(
    ("interpolation", "fill"), [("nearest", None), ("bilinear", None), ("bilinear", 1)]
)
def test_rand_augment(augment, form, interpolation, fill):
    params = {"num_ops": 1, "interpolation": interpolation, "fill": fill}
    image, got = augment({"image.rand_augment": params}, form, 300)
    policy = v2.RandAugment(interpolation=InterpolationMode(interpolation), fill=fill)
    candidates, odds = outcomes(policy, image, [9])
    picks = explain_outcomes(got, candidates)
    if form == "u8x3":
        assert_odds(picks, odds)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["u8x3", "f32x3"])
def test_trivial_augment_wide(augment, form):
    image, got = augment({"image.trivial_augment_wide": {"fill": 1}}, form, 700, size=(36, 22))
    candidates, odds = outcomes(v2.TrivialAugmentWide(fill=1), image, range(31))
    change = errors(candidates[:, 0], image).mean((1, 2, 3)).numpy()
    want = np.random.default_rng(0).choice(change, 20000, p=np.array(odds) / np.sum(odds))
    assert stats.ks_2samp(change[explain_outcomes(got, candidates)], want).pvalue > 1e-4


def test_rand_augment_chains_its_operations(augment):
    image, got = augment({"image.rand_augment": {"magnitude": 7}}, "f32x3", 200, size=(24, 16))
    policy = v2.RandAugment()
    first = outcomes(policy, image, [7])[0][:, 0]
    second = torch.cat([outcomes(policy, once, [7])[0][:, 0] for once in first])
    # Posterize, solarize and equalize turn a difference in the last bit into a visible one.
    nearest = torch.cdist(got.flatten(1), second.flatten(1), p=1).amin(1)
    assert nearest.max() / image.numel() < 2e-3
