"""audio.decode against libsndfile, and so libFLAC, libvorbis and libmpg123."""

import io
import struct

import numpy as np
import pytest
import soundfile

from bench.voices import voice

LOSSY = 1e-5
BATCH = {"batch": {"size": 1}}


def encode(form, rate=16000, channels=1, length=20000, samples=None, **options):
    out = io.BytesIO()
    samples = voice(length, rate, channels) if samples is None else samples
    soundfile.write(out, samples, rate, format=form, **options)
    return out.getvalue()


def oracle(data):
    samples, rate = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)
    return samples.T, rate


@pytest.fixture
def decode(run_pipeline, tmp_path_factory):
    """decode(files) returns each file's samples and rate. With status=1 it returns the error."""

    def run(files, status=0, **params):
        folder = tmp_path_factory.mktemp("clips")
        for i, data in enumerate(files):
            (folder / f"{i:03}.wav").write_bytes(data)
        steps = [{"audio.decode": params}, BATCH]
        done = run_pipeline({"source": {"files": {"path": folder}}, "steps": steps}, status=status)
        if status:
            return done.stderr
        assert all(set(batch) == {"key", "audio", "sample_rate"} for batch in done.batches)
        return [(batch["audio"][0], batch["sample_rate"][0]) for batch in done.batches]

    return run


@pytest.fixture
def check(decode):
    """check(files, tolerance) compares each with the oracle's reading of it, or of `like`."""

    def run(files, tolerance=0.0, like=None):
        for i, (got, rate) in enumerate(decode(files)):
            want, want_rate = oracle(like or files[i])
            assert (got.dtype, got.shape, rate) == (np.float32, want.shape, want_rate), i
            np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, err_msg=f"file {i}")

    return run


def test_wav_encodings(check):
    subtypes = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
    forms = [("WAV", 1), ("WAVEX", 6), ("RF64", 2)]
    files = [encode(form, 8000, n, 3001, subtype=s) for form, n in forms for s in subtypes]
    check([*files, encode("WAV", length=0)])


def test_wav_chunks_and_pipes(check):
    plain = encode("WAV", channels=2)
    head, samples = plain[12:36], plain[44:]

    def riff(*parts, size=None):
        body = b"WAVE" + b"".join(parts)
        return b"RIFF" + struct.pack("<I", len(body) if size is None else size) + body

    def data(size):
        return b"data" + struct.pack("<I", size) + samples

    odd = b"LIST\3\0\0\0abc\0"
    files = [
        riff(b"JUNK\4\0\0\0\0\0\0\0", head, odd, data(len(samples)), odd),
        *(riff(head, data(size), size=size) for size in (0xFFFFFFFF, 0x7FFFF000, 0)),
    ]
    check(files, like=plain)


def test_flac(check):
    noise = np.random.default_rng(0).uniform(-1, 1, (5000, 2))
    files = [
        encode("FLAC", rate, channels, subtype=subtype, compression_level=level)
        for rate, channels, subtype in [
            (16000, 1, "PCM_16"),
            (44100, 2, "PCM_16"),
            (12345, 2, "PCM_24"),
            (8000, 8, "PCM_S8"),
        ]
        for level in (0.0, 0.6, 1.0)
    ]
    spike = np.arange(5000) == 777
    special = [noise, noise * 0, np.round(noise * 8) / 16, noise * [1, 0.01], spike * 0.9]
    check([*files, *(encode("FLAC", samples=samples) for samples in special)])


def test_flac_of_unknown_length_or_with_tags(check):
    plain = encode("FLAC")
    piped = plain[:22] + bytes(4) + plain[26:]
    check([piped, b"ID3\4\0\0\0\0\1\0" + bytes(128) + plain + b"TAG" + bytes(125)], like=plain)


def test_vorbis(check):
    files = [
        encode("OGG", rate, channels, compression_level=level)
        for rate, channels in [(8000, 1), (16000, 1), (22050, 2), (44100, 2), (48000, 6)]
        for level in (0.0, 0.6, 1.0)
    ]
    check([*files, encode("OGG", length=10), encode("OGG", 44100, 2, 200000)], LOSSY)


@pytest.mark.parametrize("channels", [1, 2])
def test_mp3_at_every_rate(check, channels):
    files = [
        encode("MP3", rate, channels, bitrate_mode=mode, compression_level=level)
        for rate in (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
        for mode, level in [("CONSTANT", 0.0), ("CONSTANT", 0.7), ("VARIABLE", 0.4)]
    ]
    check(files, LOSSY)


def test_mp3_is_gapless(decode):
    [(samples, rate)] = decode([encode("MP3", 44100, 2, 4 * 44100)])
    assert (samples.shape, rate) == ((2, 176400), 44100)


def test_mp3_among_tags_and_junk(check):
    plain = encode("MP3", 44100)
    picture = np.random.default_rng(0).bytes(1 << 14)
    tag = b"ID3\3\0\0\0\1\0\0" + picture
    files = [tag + plain + b"TAG" + bytes(125), tag + bytes(99) + plain + b"APETAGEX" + picture]
    check(files, LOSSY, like=plain)


def test_real_files(check, real_data):
    """Where there are no recordings, the tests above are all there is to read."""
    recordings = (
        [*real_data.glob("audio-forms/*"), *real_data.glob("speech/*.flac")] if real_data else []
    )
    check([encode("FLAC"), *(file.read_bytes() for file in sorted(recordings)[:15])], LOSSY)


@pytest.mark.parametrize("form", ["WAV", "FLAC", "OGG", "MP3"])
def test_cut_and_oversized_files_are_errors(decode, form):
    whole = encode(form)
    for size in [len(whole) // 2, *([len(whole) - 1] if form in ("FLAC", "OGG") else [])]:
        assert "truncated" in decode([whole[:size]], status=1)
    assert "raise max_samples" in decode([whole], status=1, max_samples=19999)


def test_files_a_few_bytes_short_are_read_as_soundfile_reads_them(check):
    for form, tolerance in ("WAV", 0), ("MP3", LOSSY):
        files = [encode(form), encode(form, 44100, 2, 30000)]
        check([whole[:-lack] for whole in files for lack in (1, 2, 3, 7, 44, 100)], tolerance)


def test_what_cannot_be_read_is_named(decode):
    def damaged(data):
        return data[:-99] + bytes([data[-99] ^ 1]) + data[-98:]

    for data, words in [
        (b"", "empty"),
        (b"<html>", "not WAV, FLAC, MP3 or Ogg"),
        (encode("OGG", subtype="OPUS") * 2, "chain"),
        (encode("OGG") * 2, "chain"),
        (encode("MP3") + encode("MP3", 44100), "changes"),
        (encode("WAV", subtype="MS_ADPCM"), "not supported"),
        (damaged(encode("OGG")), "checksum"),
        (damaged(encode("FLAC")), "FLAC"),
    ]:
        assert words in decode([data], status=1)
