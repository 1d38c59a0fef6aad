"""Hugging Face's audio columns, checked against the library's own decoding."""

import io

import datasets
import numpy as np
import pytest
import soundfile

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")

TONE = np.sin(np.arange(8000)[:, None] * [0.05, 0.11]) / 2
FORMATS = [("WAV", "PCM_16"), ("FLAC", "PCM_16"), ("OGG", "VORBIS"), ("MP3", "MPEG_LAYER_III")]


def encoded(form, subtype):
    file = io.BytesIO()
    soundfile.write(file, TONE, 16000, format=form, subtype=subtype)
    return file.getvalue()


def column(stored, **asked):
    rows = datasets.Dataset.from_list([{"audio": value} for value in stored])
    return rows.cast_column("audio", datasets.Audio(**asked))


def read(pipeline):
    with pipeline.loader(workers=0) as loader:
        return list(loader)


def test_a_file_that_needs_no_change_is_passed_on(tmp_path):
    files = [encoded(*form) for form in FORMATS]
    (tmp_path / "a.wav").write_bytes(files[0])
    stored = [{"bytes": file, "path": None} for file in files]
    dataset = column(
        [*stored, {"bytes": None, "path": str(tmp_path / "a.wav")}], sampling_rate=16000
    )
    for source in (ce.from_dataset(dataset), ce.from_iterable(dataset.to_iterable_dataset())):
        assert [sample["audio"] for sample in read(source)] == [*files, files[0]]


@pytest.mark.parametrize(
    ("form", "asked"),
    [
        (FORMATS[1], {"sampling_rate": 8000}),
        (FORMATS[3], {"num_channels": 1}),
        (("AIFF", "PCM_16"), {}),
    ],
)
def test_any_other_is_decoded_as_the_library_does(form, asked):
    dataset = column([{"bytes": encoded(*form), "path": None}], **asked)
    want = dataset[0]["audio"].get_all_samples()
    for source in (ce.from_dataset(dataset), ce.from_iterable(dataset.to_iterable_dataset())):
        (sample,) = read(source.map(ce.audio.decode(field="audio")))
        assert sample["sample_rate"] == want.sample_rate
        np.testing.assert_array_equal(sample["audio"], want.data.numpy())
