"""The geometric and converting image operators against Pillow and torchvision."""

import os

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
FILTERS = {"nearest": 0, "bilinear": 2, "bicubic": 3}  # Pillow's numbers


@pytest.fixture(scope="module")
def folder(tmp_path_factory, photos):
    """A photograph, and the hardest cases for a resize: noise, hard edges and extreme shapes."""
    root, rng = tmp_path_factory.mktemp("ops"), np.random.default_rng(0)
    (root / "a").mkdir()
    Image.open(sorted(photos.glob("*/*"))[0]).convert("RGB").save(root / "a/photo.bmp")
    for height, width in [(1, 1), (3, 10000), (10000, 3), (75, 50), (200, 375)]:
        noise = rng.integers(0, 256, (height, width, 3), np.uint8)
        Image.fromarray(noise).save(root / f"a/noise-{width}.bmp")
    Image.fromarray((noise > 127).astype(np.uint8) * 255).save(root / "a/edges.bmp")
    return root


@pytest.fixture
def results(run_pipeline, folder):
    """results(*steps) returns, for each file, its Pillow image and what the steps make of it."""

    def run(*steps):
        source = {"image_folder": {"path": folder}}
        steps = ["image.decode", *steps, {"batch": {"size": 1}}]
        batches = run_pipeline({"source": source, "steps": steps}).batches
        assert len(batches) == 7
        return [(Image.open(folder / str(b["key"][0])), b["image"][0]) for b in batches]

    return run


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize(
    "params", [{"size": [300, 500]}, {"size": [5, 7]}, {"size": 100, "max_size": 3400}]
)
def test_resize_is_within_one_level_of_pillow(results, interpolation, params):
    resize = v2.Resize(**params, interpolation=FILTERS[interpolation])
    for image, got in results({"image.resize": {**params, "interpolation": interpolation}}):
        want = np.asarray(resize(image), int)
        assert got.shape == want.shape
        assert np.abs(got - want).max() <= (interpolation == "bilinear"), image.filename


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_planar_float_resize_matches_torchvision(results, interpolation, antialias):
    step = {"size": [96, 130], "interpolation": interpolation, "antialias": antialias}
    resize = v2.Resize((96, 130), FILTERS[interpolation], antialias=antialias)
    for image, got in results("image.to_float", "image.channels_first", {"image.resize": step}):
        want = resize(functional.pil_to_tensor(image).double() / 255)
        np.testing.assert_allclose(got, want, atol=2e-6)


def test_exact_operators_equal_torchvision(results):
    for step, transform in [
        ({"image.center_crop": {"size": [60, 57]}}, v2.CenterCrop((60, 57))),
        ({"image.random_flip": {"p": 1}}, v2.RandomHorizontalFlip(1)),
        ({"image.random_flip": {"p": 1, "direction": "vertical"}}, v2.RandomVerticalFlip(1)),
        ("image.grayscale", v2.Grayscale()),
        ({"image.grayscale": {"num_output_channels": 3}}, v2.Grayscale(3)),
    ]:
        for image, got in results(step):
            np.testing.assert_array_equal(got, np.atleast_3d(transform(image)), str(step))


def test_float_steps_equal_torchvision(results):
    normalize = {"image.normalize": {"mean": MEAN, "std": STD}}
    for image, got in results("image.to_float", normalize, "image.channels_first"):
        want = functional.normalize(functional.pil_to_tensor(image) / 255, MEAN, STD)
        np.testing.assert_array_equal(got, want)
    for image, got in results("image.to_float", "image.grayscale", "image.channels_first"):
        want = functional.rgb_to_grayscale(functional.pil_to_tensor(image) / 255)
        np.testing.assert_allclose(got, want, atol=2e-7)


HEIGHT, WIDTH, DRAWS = 60, 100, 2000


@pytest.fixture(scope="module")
def rulers(tmp_path_factory):
    """Many names for one image, whose red is its x + 1 and whose green is its y + 1."""
    folder = tmp_path_factory.mktemp("rulers") / "a"
    folder.mkdir()
    y, x = np.mgrid[1 : HEIGHT + 1, 1 : WIDTH + 1].astype(np.uint8)
    Image.fromarray(np.dstack([x, y, x])).save(folder / "0.png")
    for i in range(1, DRAWS):
        os.link(folder / "0.png", folder / f"{i}.png")
    return folder


def windows(images):
    """What each image shows of the ruler: its corners, extent, shape and share of padding."""
    x, y = images[..., 0].astype(float), images[..., 1].astype(float)
    width, height = np.ptp(x, (1, 2)) + 1, np.ptp(y, (1, 2)) + 1
    corners = [x[:, 0, 0], y[:, 0, 0], x[:, -1, -1], y[:, -1, -1]]
    return [*corners, width * height, width / height, (x == 0).mean((1, 2))]


@pytest.mark.parametrize(
    ("name", "params", "transform"),
    [
        (
            "random_resized_crop",
            {"size": 32, "interpolation": "nearest"},
            v2.RandomResizedCrop(32, interpolation=0),
        ),
        ("random_crop", {"size": [50, 80], "padding": 4}, v2.RandomCrop((50, 80), 4)),
        ("random_crop", {"size": 70, "pad_if_needed": True}, v2.RandomCrop(70, pad_if_needed=True)),
        ("random_flip", {}, v2.RandomHorizontalFlip()),
    ],
)
def test_random_steps_follow_torchvision(run_pipeline, rulers, name, params, transform):
    steps = ["image.decode", {f"image.{name}": params}, {"batch": {"size": 500}}]
    run = run_pipeline({"source": {"image_folder": {"path": rulers.parent}}, "steps": steps})
    torch.manual_seed(0)
    image = Image.open(rulers / "0.png")
    theirs = np.stack([transform(image) for _ in range(DRAWS)])
    for got, want in zip(windows(run.column("image")), windows(theirs), strict=True):
        assert stats.ks_2samp(got, want, method="asymp").pvalue > 1e-4


def test_the_fused_recipe_gives_the_same_bytes_on_photographs(run_pipeline, photos):
    steps = [
        "image.decode",
        {"image.random_resized_crop": {"size": 64}},
        "image.random_flip",
        "image.to_float",
        {"image.normalize": {"mean": MEAN, "std": STD}},
        "image.channels_first",
        {"batch": {"size": 16}},
    ]
    document = {"source": {"image_folder": {"path": photos}}, "steps": steps}
    assert run_pipeline(document).digest == run_pipeline(document, "--optimize", "none").digest


def test_a_palette_mask_keeps_its_ids_through_a_resize(run_pipeline, tmp_path):
    (tmp_path / "masks/a").mkdir(parents=True)
    ids = np.random.default_rng(0).choice(np.array([0, 1, 255], np.uint8), (30, 40))
    mask = Image.fromarray(ids).convert("P")
    mask.putpalette(bytes(reversed(range(256))) * 3)
    mask.save(tmp_path / "masks/a/0.png")
    resize = {"image.resize": {"size": [17, 55], "interpolation": "nearest"}}
    steps = [{"image.decode": {"mode": "mask"}}, resize, {"batch": {"size": 1}}]
    run = run_pipeline({"source": {"image_folder": {"path": "masks"}}, "steps": steps})
    np.testing.assert_array_equal(run.column("image")[0], mask.resize((55, 17), 0))


def test_images_of_two_sizes_cannot_share_a_batch(run_pipeline, image_folder):
    steps = ["image.decode", {"batch": {"size": 2}}]
    document = {"source": {"image_folder": {"path": image_folder}}, "steps": steps}
    message = run_pipeline(document, status=1).stderr
    assert all(part in message for part in ("64,96,3", "96,64,3", "resize", "list")), message
