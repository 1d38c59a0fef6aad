"""No optimization changes a byte, whatever mix of built-in, Wasm and subprocess steps it meets."""

import itertools
import json
import random
import shutil
import subprocess

import pytest

BYTE_STEPS = [
    "image.random_flip",
    {"image.resize": {"size": 56}},
    {"image.center_crop": {"size": 48}},
    {"image.random_crop": {"size": 40, "pad_if_needed": True}},
    {"image.random_resized_crop": {"size": 52}},
    {"image.color_jitter": {"brightness": 0.3, "hue": 0.1}},
    {"random_apply": {"steps": [{"wasm.cutout": {"size": 5}}, "sun.solarize"]}},
    {"wasm.cutout": {"size": 9}},
    {"sun.solarize": {"threshold": 100}},
    "sun.solarize",
    {"native.cutout": {"size": 7}},
]
FLOAT_STEPS = ["image.to_float", {"image.normalize": {"mean": [0.4], "std": [0.2]}}]
SUBSETS = [
    ",".join(names)
    for size in (1, 2, 3)
    for names in itertools.combinations(["fuse", "cache", "prefetch"], size)
]


@pytest.fixture(scope="module")
def plugins(cli, cutout, repo, tmp_path_factory):
    solarize = repo / "examples/plugins/rust-solarize"
    cli("plugin", "build", solarize)
    native = tmp_path_factory.mktemp("plugin") / "cutout"
    build = ["go", "build", "-o", native, "./examples/plugins/go-cutout"]
    subprocess.run(build, cwd=repo, check=True)
    return {"wasm": cutout, "sun": solarize / "plugin.wasm", "native": {"command": [native]}}


@pytest.fixture
def summarize(cli, tmp_path):
    def run(document, *flags):
        path = tmp_path / "pipeline.json"
        path.write_text(json.dumps(document, default=str))
        return json.loads(cli("run", path, "--epochs", 2, "--json", "--digest", *flags).stdout)

    return run


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))]
)
def test_random_pipelines_have_one_digest(seed, plugins, summarize, image_folder, tmp_path):
    draw = random.Random(seed)
    steps = ["shuffle", "image.decode", *draw.choices(BYTE_STEPS, k=draw.randint(3, 6))]
    steps += [{"image.center_crop": 32}, *FLOAT_STEPS[: draw.randint(0, 2)], {"batch": 4}]
    source = {"image_folder": {"path": image_folder}}
    document = {"seed": seed, "plugins": plugins, "source": source, "steps": steps}
    want = summarize(document, "--optimize", "none", "--workers", 1)["digest"]

    folder = tmp_path / "cache"
    for optimize in [*SUBSETS, "reorder", "all"]:
        caches = [{}]
        if "cache" in optimize:
            shutil.rmtree(folder, ignore_errors=True)
            partial = {"memory": "40KB", "dir": folder, "disk": "100KB"}
            # The first fills a part of each tier, the second the rest, and the third finds it warm.
            caches = [partial, {"dir": folder}, {"memory": 0, "dir": folder}]
        for cache in caches:
            flags = ["--optimize", optimize, "--workers", draw.choice([1, 2, 7])]
            got = summarize({**document, "tuning": {"cache": cache}}, *flags)
            assert got["digest"] == want, (steps, optimize, cache)


def test_any_order_picks_one_order_everywhere(plugins, cli, summarize, photos, tmp_path):
    free = ["sun.solarize", {"image.gaussian_blur": 5}, {"image.random_resized_crop": 64}]
    steps = [{"take": 6}, "image.decode", {"any_order": free}, {"batch": 3}]
    source = {"image_folder": {"path": photos}}
    document = {"plugins": {"sun": plugins["sun"]}, "source": source, "steps": steps}

    digests = {summarize(document, "--workers", workers)["digest"] for workers in (1, 7)}
    plan = json.loads(cli("explain", tmp_path / "pipeline.json", "--json").stdout)
    chosen = [step["id"] for step in plan["steps"]]
    assert chosen[2:4] == ["image.decode", "image.random_resized_crop"]
    assert len(digests) == 1
    assert summarize(document, "--optimize", "fuse,cache,prefetch")["digest"] not in digests


def test_a_changed_parameter_or_file_misses_the_cache(plugins, summarize, image_folder, tmp_path):
    data = shutil.copytree(image_folder, tmp_path / "data")
    steps = ["image.decode", {"sun.solarize": 100}, {"image.center_crop": 32}, {"batch": 4}]
    document = {
        "plugins": {"sun": plugins["sun"]},
        "source": {"image_folder": {"path": data}},
        "steps": steps,
        "tuning": {"cache": {"dir": tmp_path / "cache"}},
    }

    def checked_digest():
        digest = summarize(document)["digest"]
        assert digest == summarize(document, "--optimize", "none")["digest"]
        return digest

    digests = [checked_digest()]
    assert any((tmp_path / "cache").rglob("label"))
    steps[1] = {"sun.solarize": 50}
    digests.append(checked_digest())
    shutil.copy(data / "class1/img0.jpg", data / "class0/img0.jpg")
    digests.append(checked_digest())
    assert len(set(digests)) == 3
