"""The audio operators against torchaudio and Whisper's feature extractor."""

import numpy as np
import pytest
import soundfile
import torch
import yaml
from scipy import stats
from torchaudio import transforms

from bench.voices import voice

pytestmark = pytest.mark.filterwarnings("ignore:At least one mel filterbank")
CLIPS = [(16000, 1, 40000), (44100, 2, 30011), (48000, 1, 100000), (8000, 3, 1100)]
SPECTROGRAM = "audio.spectrogram"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    for i, (rate, channels, length) in enumerate(CLIPS):
        soundfile.write(root / f"{i}.wav", voice(length, rate, channels, i), rate, "FLOAT")
    return root


@pytest.fixture
def run(run_pipeline, folder):
    def start(*steps, flags=(), status=0):
        steps = ["audio.decode", *steps, {"batch": {"size": 1}}]
        document = {"seed": 1, "source": {"files": {"path": folder}}, "steps": steps}
        return run_pipeline(document, *flags, status=status)

    return start


@pytest.fixture
def results(run, folder):
    """results(*steps) yields, for each file, its waveform, its rate and what the steps make."""

    def each(*steps):
        batches = run(*steps).batches
        assert len(batches) == len(CLIPS)
        for batch in batches:
            samples, rate = soundfile.read(folder / batch["key"][0], always_2d=True)
            yield torch.tensor(samples.T, dtype=torch.float32), rate, batch["audio"][0]

    return each


def assert_close(got, want, share):
    """The tolerance is a share of the largest value."""
    want = np.asarray(want)
    assert (got.dtype, got.shape) == (np.float32, want.shape)
    np.testing.assert_allclose(got, want, rtol=0, atol=share * np.abs(want).max())


@pytest.mark.parametrize(
    "params",
    [
        {"new_freq": 8000},
        {"new_freq": 16000},
        {"new_freq": 22050, "lowpass_filter_width": 16, "rolloff": 0.85},
        {"new_freq": 16000, "resampling_method": "sinc_interp_kaiser", "lowpass_filter_width": 64},
    ],
    ids=str,
)
def test_resample(results, params):
    for samples, rate, got in results({"audio.resample": params}):
        exact = transforms.Resample(rate, **params, dtype=torch.float64)
        assert_close(got, exact(samples.double()), 2e-6)
        assert_close(got, transforms.Resample(rate, **params)(samples), 1e-4)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_fft": 512, "win_length": 401, "hop_length": 160, "power": 1, "normalized": True},
        {"n_fft": 2048, "pad_mode": "constant", "normalized": "frame_length"},
        {"n_fft": 551, "center": False, "pad": 30, "window": "hamming"},
        {"n_fft": 97, "pad_mode": "replicate", "hop_length": 300, "power": 1.5},
        {"n_fft": 6, "pad_mode": "circular", "window": "rectangular"},
    ],
    ids=str,
)
def test_spectrogram(results, params):
    theirs = dict(params)
    windows = {
        "hann": torch.hann_window,
        "hamming": torch.hamming_window,
        "rectangular": torch.ones,
    }
    theirs["window_fn"] = windows[theirs.pop("window", "hann")]
    for samples, _, got in results({SPECTROGRAM: params}):
        assert_close(got, transforms.Spectrogram(**theirs)(samples), 2e-6)


@pytest.mark.parametrize(
    "params",
    [{}, {"n_mels": 40, "f_min": 20, "f_max": 3800, "norm": "slaney", "mel_scale": "slaney"}],
    ids=str,
)
def test_mel_scale(results, params):
    for samples, rate, got in results(SPECTROGRAM, {"audio.mel_scale": params}):
        assert_close(got, transforms.MelSpectrogram(rate, **params)(samples), 5e-5)


@pytest.mark.parametrize("speed", [0.8, 1.0, 1.3, 3.0])
def test_time_stretch(results, speed):
    steps = [{SPECTROGRAM: {"power": 1}}, {"audio.time_stretch": {"fixed_rate": speed}}]
    for samples, _, got in results(*steps):
        spectra = transforms.Spectrogram(power=None)(samples).to(torch.complex128)
        assert_close(got, transforms.TimeStretch(fixed_rate=speed)(spectra).abs(), 2e-6)


def test_to_mono_and_pad_or_trim(results):
    for samples, _, got in results("audio.to_mono", {"audio.pad_or_trim": {"length": 35000}}):
        want = torch.nn.functional.pad(samples.mean(0, True), (0, 35000 - samples.shape[1]))
        assert_close(got, want, 2e-7)


@pytest.mark.parametrize("mels", [80, 128])
def test_log_mel_is_whispers(results, mels):
    from transformers import WhisperFeatureExtractor

    before = [{"audio.to_mono": {"keepdim": False}}, "audio.resample"]
    features = results(*before, "audio.pad_or_trim", {"audio.log_mel": {"feature_size": mels}})
    for (*_, samples), (*_, got) in zip(results(*before), features, strict=True):
        want = WhisperFeatureExtractor(mels)(samples, sampling_rate=16000).input_features[0]
        assert got.shape == (mels, 3000)
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "params", "theirs", "across"),
    [
        ("audio.time_mask", {"time_mask_param": 12}, transforms.TimeMasking, 1),
        ("audio.time_mask", {"time_mask_param": 80, "p": 0.3}, transforms.TimeMasking, 1),
        ("audio.frequency_mask", {"freq_mask_param": 9}, transforms.FrequencyMasking, 2),
        ("audio.frequency_mask", {"freq_mask_param": 30}, transforms.FrequencyMasking, 2),
    ],
)
def test_masks_are_drawn_as_torchaudios(run_pipeline, tmp_path, name, params, theirs, across):
    soundfile.write(tmp_path / "a.wav", voice(400, 8000, 2), 8000)
    steps = [
        {"repeat": {"count": 1000}},
        "audio.decode",
        {SPECTROGRAM: {"n_fft": 32}},
        {name: {**params, "mask_value": -1}},
        {"batch": {"size": 1000}},
    ]
    source = {"files": {"path": tmp_path / "a.wav"}}
    got = run_pipeline({"seed": 1, "source": source, "steps": steps}).column("audio")
    masked = got == -1
    assert (masked[:, 0] == masked[:, 1]).all()
    assert (np.where(masked, got.max(0), got) == got.max(0)).all()
    assert (masked[:, 0].any(across) == masked[:, 0].all(across)).all()

    torch.manual_seed(0)
    want = np.stack([theirs(**params)(torch.ones(got.shape[2:])) == 0 for _ in got])
    for measure in (np.sum, np.argmax):
        ours, expected = (measure(runs.all(across), axis=1) for runs in (masked[:, 0], want))
        assert stats.ks_2samp(ours, expected, method="asymp").pvalue > 0.001


def test_iid_masks_differ_by_channel(results):
    mask = {"freq_mask_param": 100, "iid_masks": True, "mask_value": -1}
    *_, (_, _, got) = results(SPECTROGRAM, {"audio.frequency_mask": mask})
    assert len({(channel == -1).tobytes() for channel in got}) == 3


def test_other_field_names(run, run_pipeline, folder):
    steps = [
        {"rename": {"fields": {"wav": "data"}}},
        {"audio.decode": {"output": "noise"}, "field": "wav"},
        {"audio.resample": {"new_freq": 8000}, "field": "noise"},
        {"batch": {"size": 1}},
    ]
    renamed = run_pipeline({"source": {"files": {"path": folder}}, "steps": steps}).batches
    usual = run({"audio.resample": {"new_freq": 8000}}).batches
    for got, want in zip(renamed, usual, strict=True):
        assert set(got) == {"key", "noise", "noise_sample_rate"}
        assert got["noise_sample_rate"] == 8000
        np.testing.assert_array_equal(got["noise"], want["audio"])


def test_mistakes_say_what_to_do(run):
    for steps, status, words in [
        (["audio.log_mel"], 1, "put audio.resample first"),
        (["audio.mel_scale"], 2, "put audio.spectrogram before it"),
        ([{SPECTROGRAM: {"n_fft": 4096}}], 1, "audio.pad_or_trim"),
        ([{SPECTROGRAM: {"win_length": 401}}], 2, "at most n_fft"),
        ([{"audio.resample": {"orig_freq": 16000}}], 1, "leave orig_freq out"),
        ([{SPECTROGRAM: {"n_fft": 2048, "hop_length": 1, "pad": 10**9}}], 1, "over the limit"),
    ]:
        assert words in run(*steps, status=status).stderr


def test_the_example_gives_the_same_bytes_under_any_plan(run_pipeline, repo, tmp_path):
    (tmp_path / "clips").mkdir()
    for i in range(9):
        soundfile.write(tmp_path / f"clips/{i}.mp3", voice(48000 + i, 48000, 1 + i % 2, i), 48000)
    document = yaml.safe_load((repo / "examples/speech.yaml").read_text())
    document["source"]["files"]["path"] = "clips"
    plain = run_pipeline(document, "--epochs", 3, "--workers", 1, "--optimize", "none")
    assert run_pipeline(document, "--epochs", 3, "--workers", 3).digest == plain.digest

    assert plain.column("audio").shape == (27, 1, 256, 52)
