"""Opus, AAC and the sound of videos against PyAV, and cuts of every format against whole files."""

import http.server
import json
import re
import tarfile
import threading

import clips
import numpy as np
import pytest
import soundfile
import sounds

import cedar_engine as ce
from bench.voices import voice
from cedar_engine import audio, video

SPEECH = {"channels": 1, "application": "voip"}
# Noise that a decoder makes up depends on all that it has decoded before.
EXACT_AAC = {"aac_pns": "0"}
THROUGH_FFMPEG = {
    "celt.opus": ("libopus", {}),
    "silk.opus": ("libopus", {**SPEECH, "rate": 16000, "bit_rate": 12000}),
    "hybrid.opus": ("libopus", {**SPEECH, "bit_rate": 24000}),
    "surround.opus": ("libopus", {"channels": 6, "frame_duration": "60"}),
    "silk.webm": ("libopus", {**SPEECH, "rate": 16000, "bit_rate": 12000}),
    "opus.mp4": ("libopus", {"channels": 1}),
    "aac.m4a": ("aac", {**EXACT_AAC, "rate": 22050}),
    "adts.aac": ("aac", {**EXACT_AAC, "rate": 16000, "channels": 1}),
    "late.mp4": ("aac", {**EXACT_AAC, "rate": 16000, "starts": (0, 0.3)}),
    "aac.mkv": ("aac", {**EXACT_AAC, "rate": 16000, "starts": (0, 0)}),
    "mp3.avi": ("libmp3lame", {"rate": 22050, "starts": (0, 0)}),
    "pcm.mov": ("pcm_s16le", {"rate": 8000, "starts": (0, 0)}),
    "flac.mkv": ("flac", {"rate": 8000}),
}
IN_GO = {
    "a.wav": (16000, 2, {"subtype": "PCM_24"}),
    "a.flac": (44100, 2, {}),
    "small.flac": (16000, 1, {"compression_level": 0.0}),
    "a.ogg": (44100, 2, {}),
    "a.mp3": (44100, 2, {"bitrate_mode": "VARIABLE", "compression_level": 0.5}),
    "thin.mp3": (24000, 2, {"bitrate_mode": "CONSTANT", "compression_level": 0.99}),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sounds")
    for name, (codec, options) in THROUGH_FFMPEG.items():
        sounds.write(folder / name, codec, **options)
    for name, (rate, channels, options) in IN_GO.items():
        soundfile.write(folder / name, voice(6 * rate, rate, channels), rate, **options)
    flac = (folder / "a.flac").read_bytes()
    tag = b"ID3\4\0\0\0\0\1\0" + bytes(128)
    (folder / "piped.flac").write_bytes(tag + flac[:22] + bytes(4) + flac[26:])
    (folder / "tagged.mp3").write_bytes(tag + bytes(9) + (folder / "a.mp3").read_bytes())
    return folder


def samples_of(pipeline):
    with pipeline.batch(1).loader() as loader:
        return [{name: np.array(v[0]) for name, v in batch.items()} for batch in loader]


def document(folder, rows, step, root=None, **more):
    """Each row gets its number."""
    manifest = folder / "rows.jsonl"
    manifest.write_text("\n".join(json.dumps({**row, "row": i}) for i, row in enumerate(rows)))
    steps = [{"read_file": {"root": root or folder}}, step, {"select": ["audio", "row"]}]
    source = {"jsonl": {"path": manifest}}
    return {"source": source, "steps": [*steps, {"batch": {"size": 1}}], **more}


@pytest.fixture
def cut(run_pipeline, folder):
    """cut(rows) decodes (path, offset, duration). It returns the clips by row, or the error."""

    def run(rows, status=0, root=None, skip=False, **params):
        rows = [dict(zip(("path", "offset", "duration"), row, strict=True)) for row in rows]
        step = {"audio.decode": {"offset": "offset", "duration": "duration", **params}}
        more = {"on_error": {"skip": {"max_fraction": 1.0}}} if skip else {}
        done = run_pipeline(document(folder, rows, step, root, **more), status=status)
        return done.stderr if status else {b["row"][0]: b["audio"][0] for b in done.batches}

    return run


def test_whole_files_are_as_pyav_decodes_them(folder):
    extensions = sorted({name.partition(".")[2] for name in THROUGH_FFMPEG})
    decoded = samples_of(ce.files(folder, extensions=extensions).map(audio.decode()))
    assert len(decoded) == len(THROUGH_FFMPEG)
    for sample in decoded:
        want, rate = sounds.read(folder / str(sample["key"]))
        assert (sample["audio"].shape, sample["sample_rate"]) == (want.shape, rate), sample["key"]
        np.testing.assert_allclose(sample["audio"], want, atol=1e-6, err_msg=str(sample["key"]))


def test_opus_is_gapless_and_in_step_with_libopus(cut, folder):
    want = soundfile.read(folder / "celt.opus", dtype="float32")[0].T
    got = cut([("celt.opus", None, None)])[0]
    assert got.shape == want.shape
    assert np.std(got - want) < np.std(got - np.roll(want, 1)) / 20


def test_a_cut_is_a_slice_of_the_whole(cut, folder):
    rng = np.random.default_rng(0)
    like = {"piped.flac": "a.flac", "tagged.mp3": "a.mp3"}
    rows, wanted = [], []
    for name in [*THROUGH_FFMPEG, *IN_GO, *like]:
        if name in THROUGH_FFMPEG:
            whole, rate = sounds.read(folder / name)
        else:
            whole, rate = soundfile.read(folder / like.get(name, name), dtype="f4", always_2d=True)
            whole = whole.T
        length, first_row = whole.shape[1], len(rows)
        spans = [(0, 2 * length), (0, 1), (length - 1, 9), (4096, 4096), (1152, 960)]
        spans += zip(rng.integers(length, size=15), rng.integers(1, rate, size=15), strict=True)
        for start, count in spans:
            rows.append((name, start / rate, count / rate))
            wanted.append((whole, first_row, slice(start, start + count)))
    got = cut(rows)
    for i, (row, (whole, first_row, part)) in enumerate(zip(rows, wanted, strict=True)):
        is_opus = THROUGH_FFMPEG.get(row[0], [""])[0] == "libopus"
        assert got[i].shape == whole[:, part].shape, row
        np.testing.assert_allclose(got[i], whole[:, part], atol=1e-4, err_msg=str(row))
        assert is_opus or np.array_equal(got[i], got[first_row][:, part]), row


def test_substituted_noise_differs_in_a_cut_but_nothing_moves(cut, tmp_path):
    whole, rate = sounds.read(sounds.write(tmp_path / "noisy.m4a", "aac", 44100, 1, seconds=2))
    got = cut([("noisy.m4a", 1, 0.5)], root=tmp_path)[0][0]
    errors = {by: np.std(got - whole[0, rate + by :][: len(got)]) for by in range(-3, 4)}
    assert min(errors, key=errors.get) == 0
    assert np.std(got) == pytest.approx(np.std(whole[0, rate:][: len(got)]), rel=0.02)


def test_numbers_cut_bytes_in_memory_too(run_pipeline, folder, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as shard:
        shard.add(folder / "a.flac", "0.sound")
    step = {"audio.decode": {"offset": 2, "duration": 0.25}, "field": "sound"}
    source = {"webdataset": {"path": tmp_path / "a.tar"}}
    [batch] = run_pipeline({"source": source, "steps": [step, {"batch": {"size": 1}}]}).batches
    want, _ = soundfile.read(folder / "a.flac", 11025, 88200, dtype="float32")
    np.testing.assert_array_equal(batch["audio"][0], want.T)


def test_bad_spans_and_files_are_named(cut, folder, tmp_path):
    for row, words in [
        (("a.wav", 6, 1), "the sound ends at 6 s"),
        (("piped.flac", 7, 1), "the sound ends at 6 s"),
        (("celt.opus", 9, None), "the sound ends at 3"),
        (("a.wav", -1, 1), "must be 0 or more seconds"),
        (("a.wav", 0, 0), "must be more than 0 seconds"),
    ]:
        assert words in cut([row], status=1)
    assert "more than 0 seconds" in cut([("a.wav", 0, 1)], status=2, duration=-1)
    assert "raise max_samples" in cut([("celt.opus", 0, 1)], status=1, max_samples=95999)
    assert cut([("celt.opus", 0, 1)], max_samples=96000)[0].shape == (2, 48000)
    clips.write(tmp_path / "mute.mp4", 2)
    assert "has no sound" in cut([("mute.mp4", 0, 1)], status=1, root=tmp_path)


def test_only_the_new_formats_need_ffmpeg(cut, monkeypatch):
    monkeypatch.setenv("CEDAR_FFMPEG", "none")
    assert len(cut([(name, 1, 1) for name in IN_GO])) == len(IN_GO)
    assert "pip install av" in cut([("celt.opus", 1, 1)], status=1)


def test_damage_fails_only_its_sample(cut, folder, tmp_path):
    rng, rows, must_fail = np.random.default_rng(0), [], set()
    for name in THROUGH_FFMPEG:
        whole = (folder / name).read_bytes()
        for n in range(10):
            data = bytearray(whole)
            if n < 3:
                must_fail.add(len(rows))
                del data[rng.integers(len(data) * 9 // 10) if n else 0 :]
            else:
                for at in rng.integers(len(data), size=3):
                    data[at] ^= 1 << rng.integers(8)
            (tmp_path / f"{n}{name}").write_bytes(data)
            rows.append((f"{n}{name}", None, None))
    (tmp_path / "sound").write_bytes((folder / "aac.m4a").read_bytes())
    got = cut([*rows, ("sound", None, None)], root=tmp_path, skip=True)
    assert len(rows) in got
    assert not [rows[i] for i in must_fail & set(got)]


def test_a_cut_fetches_a_small_part_of_a_remote_file(cut, tmp_path):
    rate, fetched = 16000, []
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 120 * rate)
    for name in "long.wav", "long.flac":
        soundfile.write(tmp_path / name, noise, rate)

    class Ranges(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            whole = (tmp_path / self.path[1:]).read_bytes()
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            part = whole[first : last + 1]
            fetched.append(len(part))
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(whole)}")
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            self.wfile.write(part)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}/"
        got = cut([("long.wav", 77, 1), ("long.flac", 77, 1)], root=root)
        server.shutdown()
    for clip in got.values():
        np.testing.assert_allclose(clip[0], noise[77 * rate : 78 * rate], atol=1e-4)
    assert sum(fetched) < (tmp_path / "long.wav").stat().st_size / 2


def heard(path, start, count):
    """Lays PyAV's frames on the file's clock. Their times are rounded, so only jumps count."""
    parts, rate = sounds.frames(path)
    clock, at = np.zeros((len(parts[0][1]), 10 * rate), np.float32), -rate
    for time, samples in parts:
        if abs(time * rate - at) > rate / 20:
            at = round(time * rate)
        clock[:, at : at + samples.shape[1]] = samples
        at += samples.shape[1]
    return clock[:, round(start * rate) :][:, :count]


def test_a_clip_has_the_sound_of_its_span(tmp_path):
    rate, label = 16000, tmp_path / "class"
    label.mkdir()
    for name, starts in {"a.mp4": (0, 0), "b.mp4": (0, 1), "c.mp4": (1, 0.4)}.items():
        sounds.write(label / name, "aac", rate, 1, 2, starts, **EXACT_AAC)
    sounds.write(label / "d.mkv", "pcm_s16le", rate, 2, 2, (2, 2.2), gap=0.3)
    step = video.decode(frames=8, stride=3, start="random", sound=True)
    random = samples_of(ce.video_folder(tmp_path).repeat(5).map(step))
    every = samples_of(ce.video_clips(tmp_path, frames=8, stride=3, step=7, sound=True))
    assert len({(str(s["key"]), s["video_times"][0]) for s in random}) > 10
    for sample in random + every:
        path = tmp_path / str(sample["key"]).partition(":")[0]
        want = heard(path, sample["video_times"][0], 22 * rate // sounds.FPS)
        assert sample["sample_rate"] == rate
        np.testing.assert_allclose(sample["audio"], want, atol=1e-6, err_msg=str(sample["key"]))
