"""Random chains of built-in, adapted and plugin steps keep every target on its mark."""

import random
import subprocess
import sys

import marked
import numpy as np
import pytest

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture(scope="module")
def plugins(cli, repo, tmp_path_factory):
    folders = {"rust": "sdk/rust/test-plugin", "ts": "sdk/assemblyscript/testdata/plugin"}
    made = {}
    for name, folder in folders.items():
        cli("plugin", "build", repo / folder)
        made[name] = ce.plugin(repo / folder / "plugin.wasm", name=name)
    program = tmp_path_factory.mktemp("go") / "plugin"
    build = ["go", "build", "-o", program, "./tests/testdata/go-half-turn"]
    subprocess.run(build, cwd=repo, check=True)
    return made | {"go": ce.plugin(command=[program], name="go")}


def python_steps():
    def mirror(sample):
        """Returns a new dict, with a PIL image, a tensor and lists."""
        import PIL.Image
        import torch

        width, points = sample["image"].shape[1], sample["keypoints"].copy()
        points[..., 0] = width - 1 - points[..., 0]
        return {
            "image": PIL.Image.fromarray(sample["image"][:, ::-1]),
            "masks": torch.from_numpy(sample["masks"]).flip(-1),
            "boxes": [np.array([width - b[2], b[1], width - b[0], b[3]]) for b in sample["boxes"]],
            "keypoints": points,
            "labels": sample["labels"].tolist(),
            "ids": sample["ids"],
        }

    def nest(sample):
        return {"image": sample.pop("image"), "target": sample}

    def unnest(sample):
        return {"image": sample["image"], **sample["target"]}

    def pad(array, *lead):
        return np.pad(array, [*lead, (0, 5), (0, 7)] + [(0, 0)] * (not lead))

    return [
        [mirror],
        [nest, image.random_flip(), unnest],
        [
            ce.step(pad, field="image", keeps_boxes=True),
            ce.step(lambda masks: pad(masks, (0, 0)), field="masks"),
        ],
    ]


def moves(plugins):
    """Each is a list of steps that belong together."""
    import albumentations as A
    from torchvision.transforms import v2

    def crop(**params):
        crops = [A.PadIfNeeded(80, 80, position="random"), A.RandomCrop(80, 80)]
        return A.Compose(crops, bbox_params=A.BboxParams(**params))

    single = [
        image.random_flip(),
        image.random_flip(direction="vertical"),
        image.random_crop(84, pad_if_needed=True),
        image.resize((90, 110)),
        image.pad([3, 9, 0, 4]),
        image.sanitize_boxes(min_size=6),
        v2.RandomHorizontalFlip(),
        ce.from_torchvision(v2.Resize((100, 92)), as_tensor=True),
        v2.Compose([v2.RandomCrop(76, pad_if_needed=True), v2.SanitizeBoundingBoxes(4)]),
        v2.RandomApply([v2.Pad((0, 0, 6, 2))]),
        A.Transpose(),
        ce.from_albumentations(A.Compose([A.RandomRotate90(), A.VerticalFlip()])),
        crop(format="coco", label_fields=["labels"], min_visibility=0.4),
        crop(format="yolo"),
        plugins["rust"].upside_down(),
        plugins["rust"].copy_floats(),
        plugins["ts"].transpose(),
        plugins["go"].half_turn(),
    ]
    return [[step] for step in single] + python_steps()


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")


def test_each_sample_takes_a_chain_of_its_own(plugins):
    pipeline = marked.source(300)
    for _ in range(5):
        choices = [ce.random_apply(steps, p=1) for steps in moves(plugins)]
        pipeline = pipeline.map(ce.random_choice(choices))
    samples = marked.read(pipeline)
    assert sum(marked.check(sample, tolerance=3) for sample in samples) > 2 * len(samples)


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_written_chain(plugins, seed):
    """The steps stand in the plan itself, where they are fused."""
    chain = moves(plugins)
    random.Random(seed).shuffle(chain)
    pipeline = marked.source(30, seed).map(*(step for steps in chain for step in steps))
    samples = marked.read(pipeline)
    assert sum(marked.check(sample, tolerance=3) for sample in samples) > len(samples) / 2


def test_warps_among_the_other_moves(plugins):
    """A box around a turned mark grows loose at a second turn or a cut, so a chain has one warp.

    It comes after steps that keep the marks whole, and in a border that keeps them in view.
    """
    warps = [
        image.random_rotation(180, expand=True),
        image.random_rotation(30, "bicubic", center=(80, 60), pillow=True),
        image.random_affine(20, (0.05, 0.05), (0.8, 1.1), (-9, 9, -5, 5), "bilinear"),
        image.random_affine(180, scale=(0.7, 0.9), pillow=True),
        image.random_perspective(0.3, p=1),
    ]
    whole = [image.random_flip(), image.resize((120, 140)), plugins["ts"].transpose()]
    others = [ce.random_choice(whole) for _ in range(2)]
    chain = [others[0], image.pad(40), ce.random_choice(warps), others[1]]
    samples = marked.read(marked.source(100).map(*chain))
    assert sum(marked.check(sample, tolerance=3) for sample in samples) == 3 * len(samples)


def test_a_plugin_that_resizes_only_the_image_is_refused(plugins):
    pipeline = marked.source(1).select(["image", "boxes"])
    with pytest.raises(ce.SampleError, match="keeps_boxes"):
        marked.read(pipeline.map(plugins["rust"].top_row()))
    (sample,) = marked.read(pipeline.map(plugins["rust"].top_row(keeps_boxes=True)))
    assert sample["image"].shape == (1, marked.WIDTH, 3)


def test_an_image_with_its_channels_first_is_refused_by_every_sdk(plugins, repo):
    script = repo / "examples/plugins/python-cutout/plugin.py"
    python = ce.plugin(command=[sys.executable, script])
    pipeline = marked.source(1).map(image.channels_first())
    steps = [plugins["rust"].top_row(), plugins["ts"].transpose(), plugins["go"].blank()]
    for step in [*steps, python.cutout()]:
        with pytest.raises(ce.SampleError, match="before channels_first"):
            marked.read(pipeline.map(step))
