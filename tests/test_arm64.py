"""The arm64 engine, under qemu, gives the bytes that this machine's gives."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
import yaml
from huggingface_hub import hf_hub_download
from PIL import Image

pytestmark = pytest.mark.slow

MODULE = "github.com/cedar-engine/cedar-engine/"
# What these compute steers only speed, or is only shown.
MAY_FUSE = re.compile(
    r"cmd/|service/|core/internal/(cache|control|exec|fleet|memory|profile)"
    r"|core/internal/optimize\.(CachePrefix|SeekIndex|stageCosts)|core/internal/collate.*mayAllocate"
    r"|plugins/builtin/internal/portable\.(wide|NearestSincos)"  # by math.FMA, which is exact
)


@pytest.fixture(scope="module")
def arm64():
    assert "CEDAR_ARM64_ENGINE" in os.environ, "run these tests with `make test-arm64`"
    return Path(os.environ["CEDAR_ARM64_ENGINE"]).resolve()


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def test_no_product_is_fused_with_a_sum_where_it_could_change_a_byte(arm64):
    """Go fuses them on arm64, unless the product is wrapped in float32() or float64()."""
    section = re.search(r"\.text +PROGBITS +(\w+) (\w+) (\w+)", output("readelf", "-SW", arm64))
    address, offset, size = (int(number, 16) for number in section.groups())
    code = np.fromfile(arm64, "<u4", size // 4, offset=offset)
    fused = address + 4 * np.flatnonzero(code >> 24 == 0x1F)  # FMADD, FMSUB, FNMADD and FNMSUB
    lines = output("go", "tool", "addr2line", arm64, input="\n".join(map(hex, fused))).splitlines()
    ours = {
        (function.removeprefix(MODULE), place.removeprefix(MODULE))
        for function, place in zip(lines[::2], lines[1::2], strict=True)
        if function.startswith(MODULE)
    }
    assert any("portable.wide" in function or "Sincos" in function for function, _ in ours)
    wrong = sorted(f"{place} in {name}" for name, place in ours if not MAY_FUSE.match(name))
    assert not wrong, "\n".join(wrong)


@pytest.fixture(scope="module")
def data(tmp_path_factory, repo, image_folder, cutout):
    """A folder in which each example finds its inputs."""
    root, rng = tmp_path_factory.mktemp("arm64"), np.random.default_rng(0)
    for folder in "clips", "wikitext", "dlrm/clicks", "demo":
        (root / "build" / folder).mkdir(parents=True)
    shutil.copytree(image_folder, root / "build/demo/images")
    for name in "a.webp", "b.png", "c.tif", "d.gif":
        Image.open(image_folder / "class0/img0.jpg").save(root / "build/demo/images/class0" / name)
    (root / "examples/plugins/rust-cutout").mkdir(parents=True)
    shutil.copy(cutout, root / "examples/plugins/rust-cutout")

    for i, name in enumerate(["a.wav", "b.flac", "c.wav"]):
        sound = rng.uniform(-0.5, 0.5, (12000 + i, 1 + i % 2))
        soundfile.write(root / "build/clips" / name, sound, [44100, 16000, 22050][i])

    shutil.copy(repo / "README.md", root / "build/wikitext/wiki.txt")
    shutil.copy(hf_hub_download("openai-community/gpt2", "tokenizer.json"), root / "build/wikitext")
    np.save(root / "build/wikitext/embeddings.npy", rng.random((50257, 2), np.float32))

    columns = {f"I{i}": rng.geometric(0.01, 500) - 4 for i in range(3)}
    columns |= {"I3": rng.random(500), "C0": rng.integers(-(2**63), 2**63, 500)}
    columns |= {"history": [[i, i * i][: i % 3] for i in range(500)]}
    pq.write_table(pa.table(columns), root / "build/dlrm/clicks/a.parquet")

    files = sorted(image_folder.glob("class0/*"))
    coco = root / "examples/coco"
    (coco / "annotations").mkdir(parents=True)
    shutil.copytree(files[0].parent, coco / "train2017")
    images, objects = [], []
    for i, file in enumerate(files):
        width, height = Image.open(file).size
        images.append({"id": i, "file_name": file.name, "width": width, "height": height})
        for box in rng.uniform(5, 30, (3, 4)).tolist():
            objects.append({"id": len(objects), "image_id": i, "category_id": 1, "bbox": box})
    listed = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "a"}]}
    (coco / "annotations/instances_train2017.json").write_text(json.dumps(listed))
    return root


@pytest.fixture
def assert_same(engine, arm64, data):
    def check(document, epochs):
        file = data / "examples/pipeline.yaml"
        file.write_text(json.dumps({"version": 1, **document}))
        arguments = ["run", file, f"--epochs={epochs}", "--json", "--digest"]
        here = json.loads(output(engine, *arguments))
        there = json.loads(output("qemu-aarch64", arm64, *arguments))
        assert here["samples"] > 0
        assert there["digest"] == here["digest"]

    return check


@pytest.mark.parametrize(
    "name", ["imagenet", "simclr", "two-views", "ssd", "speech", "wikitext", "dlrm"]
)
def test_an_example(assert_same, repo, name):
    assert_same(yaml.safe_load((repo / f"examples/{name}.yaml").read_text()), epochs=1)


def image_steps(pillow):
    like = {"pillow": pillow}
    affine = {"degrees": 30, "translate": [0.1, 0.2], "scale": [0.8, 1.2], "shear": 10}
    steps = {
        "resize": {"size": 41, "interpolation": "bicubic", **like},
        "resize_keep_ratio": {"size": 50, "random_scale_prob": 1, "random_aspect_prob": 1, **like},
        "random_affine": {**affine, "interpolation": "bilinear", **like},
        "random_rotation": {"degrees": 90, "expand": True, **like},
        "random_perspective": {"p": 1, **like},
        "color_jitter": {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.2, **like},
        "gaussian_blur": {"kernel_size": 7},
        "random_adjust_sharpness": {"sharpness_factor": 1.7, "p": 1, **like},
        "random_autocontrast": {"p": 1, **like},
        "random_equalize": {"p": 1},
        "random_erasing": {"p": 1, "value": "random"},
        "rand_augment": like,
        "trivial_augment_wide": like,
        "auto_augment": like,
        "augmix": {},
    }
    return [{f"image.{name}": params} for name, params in steps.items()]


@pytest.mark.parametrize("form", ["uint8", "float", "pillow"])
def test_image_steps(assert_same, form):
    steps = image_steps(pillow=form == "pillow")
    if form == "pillow":
        steps.append({"image.timm_augment": {"config": "rand-m9-mstd0.5-inc1"}})
    first = ["image.decode", "image.to_float"][: 1 + (form == "float")]
    last = [{"image.resize": {"size": [30, 40]}}, {"image.to_float": {}, "id": "last"}]
    mixes = [{"image.mixup": {"num_classes": 3}}, {"image.cutmix": {"num_classes": 3}}]
    steps = [*first, {"random_choice": {"steps": steps}}, *last, {"batch": {"size": 5}}]
    source = {"image_folder": {"path": "../build/demo/images"}}
    steps = ["balance", *steps, {"random_choice": {"steps": mixes}, "id": "mix"}]
    assert_same({"source": source, "steps": steps}, epochs=8)


def test_a_draft_in_half_precision(assert_same):
    steps = [{"image.decode": {"draft": True}}, {"image.random_resized_crop": {"size": 8}}]
    steps += [{"image.to_float": {"dtype": "float16"}}, {"batch": {"size": 5}}]
    source = {"image_folder": {"path": "../build/demo/images"}}
    assert_same({"source": source, "steps": steps}, epochs=3)


def test_numbers_from_text(assert_same, data):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000)
    rows = [f'{{"x": {x:.{i % 20}e}, "y": {x:.{1 + i % 9}f}}}' for i, x in enumerate(numbers)]
    (data / "build/numbers.jsonl").write_text("\n".join(rows))
    source = {"jsonl": {"path": "../build/numbers.jsonl"}}
    assert_same({"source": source, "steps": [{"batch": {"size": 500}}]}, epochs=1)


def test_whisper_features(assert_same):
    steps = ["audio.decode", "audio.to_mono", {"audio.resample": {"new_freq": 16000}}]
    steps += [{"audio.pad_or_trim": {"length": 16000}}, "audio.log_mel", {"batch": {"size": 3}}]
    assert_same({"source": {"files": {"path": "../build/clips"}}, "steps": steps}, epochs=1)
