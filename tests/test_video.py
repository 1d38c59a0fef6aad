"""video.decode and the video sources, against PyAV's plain decode from the start."""

import hashlib
import io
import json
import os
import re
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import clips
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
from PIL import Image

import cedar_engine as ce
from bench import workers
from cedar_engine import image, video

pytestmark = pytest.mark.usefixtures("engine")

LEVELS = 3  # the most that a value may differ from PyAV's, where that repeats chroma
LENGTHS = {"run/a.mp4": 40, "run/b.mkv": 31, "walk/c.mp4": 24, "walk/short.mp4": 5}
RECIPE = [
    "shuffle",
    {"video.decode": {"frames": 4, "stride": 3, "start": "random"}},
    {"image.random_resized_crop": {"size": 20}},
    "image.random_flip",
    {"image.color_jitter": {"contrast": 0.3}},
    "image.to_float",
    "image.channels_first",
    {"batch": {"size": 2}},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for seed, (name, count) in enumerate(LENGTHS.items()):
        clips.write(folder / name, count, seed=seed, gop_size=12, turn=(90, False) * (seed == 2))
    return folder


@pytest.fixture(scope="module")
def oracle(folder):
    files = {name: clips.read(folder / name) for name in LENGTHS}
    frames, times = files["walk/c.mp4"]
    return {**files, "walk/c.mp4": (np.rot90(frames, axes=(1, 2)), times)}


def samples(pipeline, epochs=1, **options):
    def copied(sample):
        return {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in sample.items()}

    with pipeline.loader(epochs=epochs, **options) as loader:
        return [copied(sample) for _ in range(epochs) for sample in loader]


def distance(got, want):
    assert got.shape == want.shape
    return np.abs(got.astype(int) - want)


def numbers(sample, frames, times, field="video"):
    """Returns the frames that the sample's times name, after checking that it shows those."""
    found = np.abs(times - sample[f"{field}_times"][:, None]).argmin(axis=1)
    np.testing.assert_allclose(sample[f"{field}_times"], times[found], atol=1e-9)
    assert distance(sample[field], frames[found]).max() <= LEVELS
    return found.tolist()


@pytest.mark.parametrize(
    ("choice", "want"),
    [
        ({}, range),
        ({"stride": 7, "start": 2}, lambda n: range(2, n, 7)),
        ({"frames": 3, "stride": 4, "start": 1}, lambda n: [1, min(5, n - 1), min(9, n - 1)]),
        ({"frames": 3, "start": "center"}, lambda n: range((n - 3) // 2, (n - 3) // 2 + 3)),
        ({"frames": 6, "uniform": True}, lambda n: np.linspace(0, n - 1, 6).round()),
        ({"indices": [4, 0, -1, 4]}, lambda n: [4, 0, n - 1, 4]),
        ({"fps": 30}, range),  # although Matroska rounds its times
        ({"frames": 4, "fps": 12}, lambda n: np.minimum([0, 2, 5, 7], n - 1)),
    ],
)
def test_the_parameters_choose_frames(folder, oracle, choice, want):
    got = samples(ce.video_folder(folder).map(video.decode(**choice)))
    assert [(s["key"], s["label"]) for s in got] == list(zip(LENGTHS, [0, 0, 1, 1], strict=True))
    for sample in got:
        assert numbers(sample, *oracle[sample["key"]]) == list(want(LENGTHS[sample["key"]]))


@pytest.mark.parametrize("pace", [{"stride": 10}, {"fps": 3}])
def test_a_random_start_is_any_at_which_the_clip_fits(folder, oracle, pace):
    starts = {name: set() for name in LENGTHS}
    decode = video.decode(frames=4, start="random", **pace)
    for sample in samples(ce.video_folder(folder).map(decode), epochs=80):
        first, *rest = numbers(sample, *oracle[sample["key"]])
        assert rest == [min(first + n, LENGTHS[sample["key"]] - 1) for n in (10, 20, 30)]
        starts[sample["key"]].add(first)
    assert starts == {name: set(range(max(n - 30, 1))) for name, n in LENGTHS.items()}


def test_times_pick_the_frames_on_show_of_each_camera(folder, oracle, tmp_path):
    shown = np.random.default_rng(0).integers(0, 40, (12, 2))
    times = np.float32((shown + np.array([0, 0.96])) / 30)
    rows = {"path": ["run/a.mp4"] * 13, "at": [*times, np.float32([0, 9])]}
    pq.write_table(pa.table(rows), tmp_path / "rows.parquet")
    cameras = ce.parquet(tmp_path / "rows.parquet").map(
        *(ce.read_file(root=folder, id="a"), video.decode(times="at", output="top", id="b")),
        *(ce.read_file(root=folder), video.decode(indices=[3])),
    )
    got = samples(cameras.take(12))
    assert [numbers(s, *oracle["run/a.mp4"], "top") for s in got] == shown.tolist()
    assert [numbers(s, *oracle["run/a.mp4"]) for s in got] == [[3]] * 12
    with pytest.raises(ce.SampleError, match=r"time 9 s, but the file runs from 0 to 1\.33"):
        samples(cameras)


@pytest.mark.parametrize(("name", "rate"), [("a.mkv", 30), ("a.mkv", 240), ("a.mp4", 30)])
def test_a_time_that_the_file_or_the_table_rounded_means_its_frame(tmp_path, name, rate):
    file = clips.read(clips.write(tmp_path / name, 12, rate=rate))
    exact = np.arange(12) / rate
    rows = {"path": [name] * 3, "at": [exact, exact.round(4), exact.round(3)]}
    pq.write_table(pa.table(rows), tmp_path / "rows.parquet")
    table = ce.parquet(tmp_path / "rows.parquet").read_file(root=tmp_path)
    got = samples(table.map(video.decode(times="at")))
    assert [numbers(sample, *file) for sample in got] == [list(range(12))] * 3


def test_a_file_may_be_a_shard_member_or_a_cell(folder, oracle, tmp_path):
    data = (folder / "run/a.mp4").read_bytes()
    pq.write_table(pa.table({"video": [data]}), tmp_path / "a.parquet")
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        member = tarfile.TarInfo("a.mp4")
        member.size = len(data)
        tar.addfile(member, io.BytesIO(data))
    for source, field in [
        (ce.parquet(tmp_path / "a.parquet"), None),
        (ce.webdataset(tmp_path / "a.tar"), "mp4"),
        (ce.files(folder / "run/a.mp4"), None),
        (ce.files(folder / "run/a.mp4").map(lambda s: {"data": bytes(s["data"])}), None),
    ]:
        (got,) = samples(source.map(video.decode(frames=2, start=20, field=field)))
        assert numbers(got, *oracle["run/a.mp4"]) == [20, 21]
        assert not {"data", "mp4"} & got.keys()
    assert bytes(samples(ce.video_folder(folder))[0]["video"]) == data


def test_a_clip_of_a_long_remote_file_takes_few_of_its_bytes(tmp_path):
    lossless = {"qp": "0", "preset": "ultrafast"}
    file = clips.write(tmp_path / "long.mp4", 400, (128, 96), gop_size=10, options=lossless)
    data, sent = file.read_bytes(), []

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            part = data[first : last + 1]
            sent.append(len(part))
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(data)}")
            self.send_header("Content-Length", len(part))
            self.end_headers()
            self.wfile.write(part)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            source = ce.files(f"http://127.0.0.1:{server.server_port}/long.mp4")
            (got,) = samples(source.map(video.decode(frames=2, start=300)))
        finally:
            server.shutdown()
    assert got["video_times"] == pytest.approx([10, 10 + 1 / 30])
    assert sum(sent) < len(data) / 4


def test_video_clips_gives_every_clip_of_every_file(folder, oracle):
    source = ce.video_clips(folder, frames=3, stride=4, step=10)
    want = [f"{name}:{s}" for name, n in LENGTHS.items() for s in range(0, max(n - 8, 1), 10)]
    with source.loader() as loader:
        assert len(loader) == len(want)
    got = samples(source.shuffle().map(video.decode()))
    assert sorted(s["key"] for s in got) == sorted(want) != [s["key"] for s in got]
    for sample in got:
        name, start = sample["key"].split(":")
        frames = [min(int(start) + n, LENGTHS[name] - 1) for n in (0, 4, 8)]
        assert numbers(sample, *oracle[name]) == frames
        assert sample["label"] == name.startswith("walk")
    unlabelled = samples(ce.video_clips(folder / "run", frames=16).select("video_times"))
    assert [s["key"] for s in unlabelled] == ["a.mp4:0", "a.mp4:16", "b.mkv:0"]


def test_a_bad_file_obeys_on_error(folder, tmp_path, run_pipeline):
    shutil.copytree(folder / "run", tmp_path / "data/run")
    (tmp_path / "data/run/empty.mp4").touch()
    for source, steps in [
        ({"video_folder": {"path": "data"}}, RECIPE[1:2]),
        ({"video_clips": {"path": "data", "frames": 30}}, []),
    ]:
        document = {"source": source, "steps": steps}
        assert "run/empty.mp4" in run_pipeline(document, status=1).stderr
        run = run_pipeline({**document, "on_error": {"skip": {"max_fraction": 0.5}}}, "--epochs", 2)
        assert run.summary["skipped"] == 2


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (video.decode(frames=2, stride=2, fps=3), "fps cannot go with stride"),
        (video.decode(start="random"), "frames is needed"),
        (video.decode(frames=2, start="end"), "random, center or a frame number"),
        (video.decode(indices=[40]), "frame 40, but the file has 40 frames"),
        (video.decode(frames=1, start=40), "frame 40, but the file has 40 frames"),
        (video.decode(frames=2_000_000), "limit for a clip is 4.0 GiB"),
        (video.decode(times="when"), 'unknown field "when"'),
        (video.decode(frames=2, start=0.5), "for seconds.*`times`"),
        (video.decode(field="path"), "A path needs `read_file` first"),
        (image.resize(8), "decode it first"),
    ],
)
def test_mistakes_are_named(folder, step, message):
    with pytest.raises(ce.EngineError, match=message):
        samples(ce.video_folder(folder).map(step))


def test_a_path_in_place_of_a_file_points_to_read_file(tmp_path):
    (tmp_path / "rows.csv").write_text("path,label\na.mp4,0\n")
    for decode in (video.decode, image.decode):
        with pytest.raises(ce.PipelineError, match="put `read_file` before"):
            samples(ce.csv(tmp_path / "rows.csv").map(decode(field="path")))


def test_a_torchvision_recipe_takes_a_clip(folder, oracle):
    from torchvision.transforms import v2

    recipe = v2.Compose([v2.ToImage(), v2.CenterCrop([32, 46])])
    clip = ce.video_folder(folder).take(1).map(video.decode(frames=3))
    (got,) = samples(clip.map(recipe, field="video").map(image.random_flip(p=1)), workers=0)
    want = oracle["run/a.mp4"][0][:3, :, -2:0:-1].transpose(0, 3, 1, 2)
    assert distance(got["video"], want).max() <= LEVELS
    with pytest.raises(ce.PipelineError, match="name the field to transform with `field`"):
        samples(clip.map(recipe), workers=0)


def test_a_plugin_for_images_gets_no_clip(folder, cutout, run_pipeline):
    document = {"plugins": {"aug": cutout}, "source": {"video_folder": {"path": folder}}}
    for step, message in [({}, 'unknown field "image"'), ({"field": "video"}, "needs u8[?,?,?]")]:
        steps = ["video.decode", {"aug.cutout": {}, **step}]
        assert message in run_pipeline({**document, "steps": steps}, status=2).stderr


def test_image_steps_go_on_after_a_python_step(folder, oracle):
    def reverse(sample):
        return {**sample, "video": sample["video"][::-1]}

    steps = video.decode(frames=3), image.channels_first(), reverse
    clip = ce.video_folder(folder).take(1).map(*steps)
    (got,) = samples(clip.map(image.center_crop([32, 46], field="video"), image.random_flip(p=1)))
    want = oracle["run/a.mp4"][0][2::-1, :, -2:0:-1].transpose(0, 3, 1, 2)
    assert distance(got["video"], want).max() <= LEVELS
    with pytest.raises(ce.SampleError, match="give this step `field: video`"):
        samples(clip.map(image.random_flip()))


VP9 = {"codec": "libvpx-vp9", "options": {"cpu-used": "8", "deadline": "realtime"}}
# With the most that any value differs. For the last few, FFmpeg interpolates chroma.
FORMATS = {
    **{
        f"{name}-{span}": ({"colorspace": matrix, "color_range": code}, LEVELS)
        for name, matrix in {"601": 6, "709": 1, "2020": 9}.items()
        for span, code in {"limited": 1, "full": 2}.items()
    },
    "422": ({"pix_fmt": "yuv422p"}, LEVELS),
    "444-odd": ({"pix_fmt": "yuv444p", "size": (49, 33)}, 1),
    "444-10": ({"pix_fmt": "yuv444p10le", "colorspace": 9}, 1),
    "444-10-full": ({"pix_fmt": "yuv444p10le", "colorspace": 1, "color_range": 2}, 2),
    "grey": ({"pix_fmt": "gray"}, 1),
    "rgb": ({"pix_fmt": "rgb24", "codec": "libx264rgb"}, 0),
    "mjpeg": ({"pix_fmt": "yuvj420p", "codec": "mjpeg"}, LEVELS),
    "odd-width": ({"size": (49, 32), **VP9}, LEVELS),
    "odd-height": ({"size": (48, 33), **VP9}, 5),
    "odd-both": ({"size": (49, 33), **VP9}, LEVELS),
    "420-10": ({"pix_fmt": "yuv420p10le", "options": {"x264-params": "chromaloc=1"}}, 5),
}


def test_pixels_agree_with_pyav(tmp_path):
    for name, (settings, _) in FORMATS.items():
        clips.write(tmp_path / f"{name}.mp4", 2, **settings)
    got = samples(ce.files(tmp_path).map(video.decode()))
    assert len(got) == len(FORMATS)
    for sample in got:
        apart = distance(sample["video"], clips.read(tmp_path / sample["key"])[0])
        most = FORMATS[sample["key"].removesuffix(".mp4")][1]
        assert apart.max() <= most, sample["key"]


def test_frames_are_turned_as_the_file_asks(tmp_path):
    turns = [(degrees, mirror) for degrees in (0, 90, 180, 270) for mirror in (False, True)]
    for i, turn in enumerate(turns):
        clips.write(tmp_path / f"{i}.mp4", 2, turn=turn)
    for sample, (degrees, mirror) in zip(
        samples(ce.files(tmp_path).map(video.decode())), turns, strict=True
    ):
        want = np.rot90(clips.read(tmp_path / sample["key"])[0], degrees // 90, axes=(1, 2))
        assert distance(sample["video"], want[:, :, :: -1 if mirror else 1]).max() <= LEVELS


def test_real_files_agree_with_pyav(real_data, folder):
    source = real_data / "video/forms" if real_data else folder
    for sample in samples(ce.files(source).map(video.decode(indices=[0]))):
        with av.open(source / sample["key"]) as container:
            # Some have several streams.
            sides = set(sample["video"].shape[1:3])
            stream = next(s for s in container.streams.video if {s.width, s.height} == sides)
            frame = next(container.decode(stream))
            want = np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)
        apart = distance(sample["video"][0], want)
        assert apart.mean() < 4 if frame.format.components[0].bits > 8 else apart.max() <= LEVELS


@pytest.fixture(scope="module")
def job(cli, folder, tmp_path_factory):
    """job(*flags) runs the recipe, checks it against a run with no optimization, and reports."""
    path = tmp_path_factory.mktemp("job") / "train.yaml"
    source = {"video_folder": {"path": str(folder)}}
    path.write_text(json.dumps({"version": 1, "source": source, "steps": RECIPE}))

    def summary(*flags, **options):
        return json.loads(
            cli("run", path, "--epochs", 30, "--json", "--digest", *flags, **options).stdout
        )

    plain = summary("--optimize", "none")["digest"]

    def run(*flags, **options):
        got = summary(*flags, **options)
        assert got["digest"] == plain
        return got

    run.path = path
    return run


def test_fusion_and_the_cache_change_no_bit(cli, job):
    job("--optimize", "fuse")
    for _ in ("by declared costs", "by the stored profile"):
        job()
    assert "inside video.decode" in cli("explain", job.path).stdout


def test_cached_clips_need_no_file(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "data")
    pipeline = ce.video_folder(tmp_path / "data").map(video.decode(frames=2, start="random"))
    with pipeline.loader(workers=1) as loader:
        for epoch in range(200):
            assert len(list(loader)) == len(LENGTHS)
            if epoch == 50:
                shutil.rmtree(tmp_path / "data")


def test_remote_workers_and_the_server_give_the_same_batches(engine, job, folder, tmp_path):
    with workers.worker([engine], "--workers", 1) as worker:
        assert job("--remote", worker.address, "--remote-only")["remote_samples"] > 0
    with servers.serve(engine, tmp_path, {"tenants": {"a": {"roots": [folder]}}}) as server:
        job("--server", server.address, env=server.env("a"))


def test_ranks_share_the_clips_and_a_loader_resumes(folder):
    def digests(batches):
        return [hashlib.sha256(batch["video"].tobytes()).digest() for batch in batches]

    steps = image.random_resized_crop(8), image.random_flip()
    pipeline = ce.video_clips(folder, frames=2, step=10).shuffle().map(*steps).batch(1)
    whole = digests(samples(pipeline))
    parts = [digests(samples(pipeline, rank=rank, world_size=2)) for rank in (0, 1)]
    assert {*parts[0], *parts[1]} == set(whole)
    with pipeline.loader() as loader:
        next(iter(loader))
        state = loader.state_dict()
    with pipeline.loader() as loader:
        loader.load_state_dict(state)
        assert digests(loader) == whole[1:]


def test_clips_of_different_lengths_are_padded_in_time(folder):
    padded = {"video": {"pad_value": 0, "lengths": "frames"}, "video_times": {"pad_value": -1}}
    steps = video.decode(), image.resize([6, 6]), image.channels_first()
    (batch,) = samples(ce.video_folder(folder).map(*steps).batch(4, fields=padded))
    assert batch["video"].shape == (4, 40, 3, 6, 6)
    assert batch["frames"].tolist() == list(LENGTHS.values())


def test_the_example_runs_and_its_preview_shows_frames(cli, repo, folder, tmp_path):
    shutil.copy(repo / "examples/video.yaml", tmp_path)
    (tmp_path / "data").mkdir()
    os.symlink(folder, tmp_path / "data/videos")
    text = cli("preview", "video.yaml", "--key", "run/a.mp4", cwd=tmp_path).stdout
    assert "f32[16,3,224,224]" in text
    sheet = np.asarray(Image.open(tmp_path / "preview.png").convert("RGB"))
    # The column of the crop has four frames, of which the last two lie past the end of the file.
    squares = [sheet[40 + 249 * row :, 10 + 234 * 2 :][:224, :224] for row in range(4)]
    assert len({square.tobytes() for square in squares}) == 3
    assert all(square.std() > 30 for square in squares)
