"""Warp operators of plugins and of Python, against OpenCV and torchvision, and moves_pixels."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import marked
import numpy as np
import pytest
import servers

import cedar_engine as ce
from cedar_engine import image
from cedar_engine.plugin_sdk import Warp

pytestmark = pytest.mark.usefixtures("engine")

SCRIPT = Path(__file__).with_name("testdata") / "fields_plugin.py"
WIDER = ["rust", pytest.param("python", marks=pytest.mark.slow)]
IDENTITY = "1 0 0 0 1 0 0 0 1"
# OpenCV counts from the first pixel's centre, and a warp from its corner.
HALF = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])


@pytest.fixture(scope="module")
def root(tmp_path_factory, cli, repo):
    folder = tmp_path_factory.mktemp("warps") / "root"
    folder.mkdir()
    cli("plugin", "build", repo / "sdk/rust/test-plugin")
    shutil.copy(repo / "sdk/rust/test-plugin/plugin.wasm", folder)
    return folder


@pytest.fixture(scope="module")
def rust(root):
    return ce.plugin(root / "plugin.wasm", name="rust")


@pytest.fixture(scope="module")
def python():
    return ce.plugin(command=[sys.executable, SCRIPT], name="py")


@pytest.fixture(scope="module")
def coco(root):
    return marked.coco(root, count=4)


def assert_same(got, want):
    assert len(got) == len(want) > 0
    for one, other in zip(got, want, strict=True):
        np.testing.assert_equal(dict(one), dict(other))


@pytest.mark.parametrize(
    "matrix",
    [
        [[0.9, 0.4, -10.2], [-0.4, 0.9, 30.1], [0, 0, 1]],
        [[-1.3, 0.11, 150.3], [0.07, 0.7, 3.3], [0, 0, 1]],
        [[-2.2, -0.4, 6.1], [0.2, -1.8, -14.3], [-0.004, -0.002, -2]],
    ],
    ids=["turn", "mirror", "perspective"],
)
def test_a_matrix_moves_everything_as_in_opencv(rust, matrix):
    matrix, size = np.array(matrix, float), (140, 100)
    (before,) = marked.read(marked.source(1))
    step = rust.given(numbers=" ".join(map(str, [*matrix.flat, *size])), fill=[0, 0, 0])
    (after,) = marked.read(marked.source(1).map(step))

    def moved(plane, flags):
        return cv2.warpPerspective(plane, np.linalg.inv(HALF) @ matrix @ HALF, size, flags=flags)

    def points(xy):
        return cv2.perspectiveTransform(xy.reshape(-1, 1, 2).astype(float), matrix)[:, 0]

    # Some versions of OpenCV round positions to a 32nd of a pixel, which shows at a sharp edge.
    difference = after["image"].astype(int) - moved(before["image"], cv2.INTER_LINEAR)
    assert np.abs(difference).max() <= 8
    for got, mask in zip(after["masks"], before["masks"], strict=True):
        assert (got != moved(mask, cv2.INTER_NEAREST)).sum() <= 2
    assert after["masks"].any()
    for got, box in zip(after["boxes"], before["boxes"], strict=True):
        corners = points(box[[0, 1, 2, 1, 2, 3, 0, 3]]).clip(0, size)
        np.testing.assert_allclose(got, [*corners.min(0), *corners.max(0)], atol=1e-3)
    want = points(before["keypoints"][..., :2])
    np.testing.assert_allclose(after["keypoints"][:, 0, :2], want, atol=1e-3)


def test_a_rotation_is_the_built_in_one_in_every_language(rust, python, coco):
    def turn(size):
        return Warp(size).rotate(25)

    want = marked.read(coco.map(image.random_rotation([25, 25], interpolation="bilinear")))
    for step in (rust.rotate(degrees=[25, 25]), python.rotate(degrees=[25, 25]), ce.warp(turn)):
        for got, one in zip(marked.read(coco.map(step)), want, strict=True):
            np.testing.assert_allclose(got["image"], one["image"], atol=1)
            np.testing.assert_allclose(got["boxes"], one["boxes"], atol=1e-3)
            np.testing.assert_array_equal(got["masks"], one["masks"])


@pytest.mark.parametrize("language", ["rust", "python"])
def test_fusion_changes_nothing(language, coco, request):
    rotate = request.getfixturevalue(language).rotate(degrees=[-180, 180], fill=[1, 2, 3])
    before, after = image.random_resized_crop(70), [image.random_crop(33), image.resize(40)]
    steps = [before, rotate, *after, image.random_flip(), image.to_float(), image.channels_first()]
    pipeline = coco.map(*steps).batch(2)
    assert_same(marked.read(pipeline), marked.read(pipeline, optimize="none"))


@pytest.mark.parametrize("language", WIDER)
def test_frames_of_a_clip_and_images_of_a_batch_move_alike(language, request):
    rotate = request.getfixturevalue(language).rotate(degrees=[10, 80])
    pixels, boxes = marked.draw(np.random.default_rng(1))

    def moved(field, value):
        source = ce.from_dataset([{field: value, "boxes": boxes}])
        source = source.cast("float32", role="boxes", field="boxes")
        return marked.read(source.map(rotate.options(field=field)))[0]

    still, clip = moved("image", pixels), moved("video", np.stack([pixels] * 3))
    np.testing.assert_array_equal(clip["video"], [still["image"]] * 3)
    np.testing.assert_array_equal(clip["boxes"], still["boxes"])
    (batch,) = marked.read(ce.from_dataset([{"image": pixels}] * 2).batch(2).map(rotate))
    np.testing.assert_array_equal(batch["image"][0], batch["image"][1])
    assert (batch["image"][0] != pixels).any()


def test_a_warp_may_read_the_boxes_as_earlier_steps_left_them(rust, coco):
    for sample in marked.read(coco.map(image.random_flip(p=1), rust.around_box())):
        assert (sample["image"][..., 0] == 255).all()
        assert sample["boxes"][0].tolist() == [0, 0, *sample["image"].shape[1::-1]]


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ("1 0 NaN 0 1 0 0 0 1 8 8", "must be finite"),
        ("1 0 0 0 inf 0 0 0 1 8 8", "must be finite"),
        ("0.1 0.2 0 0.3 0.6 0 0 0 1 8 8", "singular"),
        ("0 0 0 0 0 0 0 0 0 8 8", "singular"),
        ("1 0 0 0 1 0 -0.01 0 1 8 8", "behind the horizon"),
        ("0 0 1 0 1 0 1 0 0 8 8", "behind the horizon"),
        (f"{IDENTITY} 0 8", "the size 0 x 8"),
        (f"{IDENTITY} 30000 30000", "the size 30000 x 30000"),
    ],
)
def test_a_false_warp_fails_only_its_sample(rust, coco, numbers, message, caplog):
    pipeline = coco.map(image.random_flip(), rust.given(numbers=numbers, p=0.5))
    with pytest.raises(ce.SampleError, match=rf"(?s)rust\.given.*png.*{message}"):
        marked.read(pipeline)
    kept = marked.read(pipeline.on_error("skip", max_fraction=1))
    assert 0 < len(kept) < 4
    assert all(marked.check(sample) == 3 for sample in kept)


def test_a_function_that_returns_no_warp(coco):
    with pytest.raises(ce.SampleError, match=r"returned ndarray; return Warp\(size, matrix\)"):
        marked.read(coco.map(ce.warp(lambda _: np.eye(3))))
    with pytest.raises(ce.SampleError, match=r"the size 2\.5 x 3"):
        marked.read(coco.map(ce.warp(lambda _: Warp((2.5, 3)))))


def test_plugin_test_finds_the_seed_of_a_false_warp(cli, root, tmp_path):
    params = {"numbers": "1 0 0 0 1 0 -0.01 0 1 8 8"}  # The horizon lies at x = 100.
    pixel = {"image": {"uint8": [[[1]]]}}
    case = {"operator": "given", "params": params, "input": pixel, "output": {}}
    (tmp_path / "cases.yaml").write_text(json.dumps({"version": 1, "cases": [case]}))
    done = cli("plugin", "test", root / "plugin.wasm", "--cases", tmp_path / "cases.yaml", status=1)
    assert "17 high and 200 wide" in done.stdout


def test_a_worker_and_a_server_give_the_same_batches(engine, root, rust, python, coco, monkeypatch):
    steps = rust.rotate(degrees=[-40, 40]), image.center_crop(64)
    wasm = coco.map(*steps).batch(2)
    both = coco.map(*steps, python.rotate(degrees=[0, 9], fill=7)).batch(2)
    command = [engine, "worker", "--listen=127.0.0.1:0", "--json", "--exit-with-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        address = json.loads(worker.stdout.readline())["address"]
        with wasm.loader(remote=[address], remote_only=True) as loader:
            assert_same(list(loader), marked.read(wasm))
            assert loader.stats()["remote_samples"] >= 4
    with servers.serve(engine, root.parent, {"tenants": {"a": {"roots": [root]}}}) as server:
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["a"])
        assert_same(marked.read(both, server=server.address), marked.read(both))


@pytest.mark.slow
def test_python_passes_the_cases_of_every_sdk(cli, repo, tmp_path):
    cases = (repo / "sdk/testdata/warps.yaml").read_text().partition("  - name: typed targets")[0]
    (tmp_path / "cases.yaml").write_text(cases)
    cli("plugin", "test", SCRIPT, "--cases", tmp_path / "cases.yaml")


@pytest.mark.parametrize("language", WIDER)
def test_moves_pixels_is_refused_beside_targets(language, coco, request):
    step = request.getfixturevalue(language).reverse_pixels()
    with pytest.raises(ce.PipelineError, match='moves_pixels does not write field "boxes"'):
        marked.read(coco.map(step))
    # After a function, only the samples show which fields there are.
    with pytest.raises(ce.SampleError, match='moves_pixels does not write field "masks"'):
        marked.read(coco.select(["image", "masks"]).map(lambda sample: sample, step))
    assert len(marked.read(coco.select(["image", "labels"]).map(step))) == 4


def test_a_function_of_the_whole_sample_writes_what_it_assigns():
    def mirror(sample, names=("image", "boxes")):
        moved = {"image": sample["image"][:, ::-1], "boxes": sample["boxes"].copy()}
        return sample | {name: moved[name] for name in names}

    item = {
        "image": np.arange(24, dtype=np.uint8).reshape(2, 4, 3),
        "boxes": np.array([[1, 0, 3, 2]]),
    }
    source = ce.from_dataset([item]).cast("float32", role="boxes", field="boxes")
    for function in (mirror, lambda sample: sample):
        assert len(marked.read(source.map(ce.step(function, moves_pixels=True)))) == 1
    with pytest.raises(ce.SampleError, match='does not write field "boxes"'):
        marked.read(source.map(ce.step(lambda s: mirror(s, ["image"]), moves_pixels=True)))
