"""Turns Hugging Face's audio into a file that ``audio.decode`` reads as the library would.

That is the stored file, if it has the rate and the channels that the column asks for. Any other is
decoded by the library, and wrapped as WAV.
"""

from __future__ import annotations

import copy
import os
import struct
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_WAV_FLOAT = 3
_WAV_EXTENSIBLE = 0xFFFE
_WAV_FORMATS = (1, _WAV_FLOAT, 6, 7)
_MP3_RATES = (44100, 48000, 32000)
_MP3_DIVISORS = {3: 1, 2: 2, 0: 4}  # by the version in a frame's header
_FIRST_WITH_DECODERS = 4  # Earlier releases of datasets give a dict of an array and its rate.


def is_decoder(value: Any) -> bool:
    """Tells torchcodec's ``AudioDecoder``, which is what such a column gives."""
    decoders = sys.modules.get("torchcodec.decoders")
    return decoders is not None and isinstance(value, decoders.AudioDecoder)


def as_file(decoder: Any) -> bytes:
    """Returns the file for a decoder's sound."""
    if stored := getattr(decoder, "_hf_encoded", None):
        asked = decoder.get_samples_played_in_range(0, 0)
        if file := _stored_file(stored, asked.sample_rate, len(asked.data)):
            return file
    sound = decoder.get_all_samples()
    data = np.asarray(sound.data, "<f4").T.tobytes()
    channels, rate = len(sound.data), sound.sample_rate
    form = struct.pack("<HHIIHH", _WAV_FLOAT, channels, rate, 4 * channels * rate, 4 * channels, 32)
    return _chunk(b"RIFF", b"WAVE" + _chunk(b"fmt ", form) + _chunk(b"data", data))


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content


def reader(dataset: Any) -> Callable[[list[int]], list[Any]] | None:
    """Returns a function that reads a dataset's rows without opening a decoder for each sound."""
    library = sys.modules["datasets"]
    columns = {
        name: feature
        for name, feature in dataset.features.items()
        if type(feature) is library.Audio and feature.decode
    }
    if not columns or int(library.__version__.partition(".")[0]) < _FIRST_WITH_DECODERS:
        return None
    for name, feature in columns.items():
        undecoded = copy.copy(feature)
        undecoded.decode = False
        dataset = dataset.cast_column(name, undecoded)

    def read(indexes: list[int]) -> list[Any]:
        rows: list[Any] = dataset.__getitems__(indexes)
        for row in rows:
            for name, feature in columns.items():
                if (stored := row.get(name)) is not None:
                    channels = getattr(feature, "num_channels", None)
                    file = _stored_file(stored, feature.sampling_rate, channels)
                    row[name] = file or feature.decode_example(stored)
        return rows

    return read


def _stored_file(stored: Mapping[str, Any], rate: int | None, channels: int | None) -> bytes | None:
    file: bytes | None = stored["bytes"]
    if file is None:
        if not os.path.isfile(stored["path"] or ""):
            return None
        with open(stored["path"], "rb") as opened:
            file = opened.read()
    try:
        has = _rate_and_channels(file)
    except (struct.error, LookupError):
        return None
    return file if has and has == (rate or has[0], channels or has[1]) else None


def _rate_and_channels(file: bytes) -> tuple[int, int] | None:
    """Reads the header of a file in one of the formats of ``audio.decode``."""
    if file.startswith((b"RIFF", b"RF64")) and file.startswith(b"WAVE", 8):
        return _of_wav(file)
    if file.startswith(b"fLaC"):
        (bits,) = struct.unpack_from(">I", file, 18)
        return bits >> 12, (bits >> 9 & 7) + 1
    if file.startswith(b"OggS"):
        codec, channels, rate = struct.unpack_from("<7s4xBI", file, 27 + file[26])
        return (rate, channels) if codec == b"\x01vorbis" else None
    return _of_mp3(file)


def _of_wav(file: bytes) -> tuple[int, int] | None:
    at = 12
    while not file.startswith(b"fmt ", at):
        (size,) = struct.unpack_from("<I", file, at + 4)
        at += 8 + size + size % 2
    form, channels, rate = struct.unpack_from("<HHI", file, at + 8)
    if form == _WAV_EXTENSIBLE:
        (form,) = struct.unpack_from("<H", file, at + 32)
    return (rate, channels) if form in _WAV_FORMATS else None


def _of_mp3(file: bytes) -> tuple[int, int] | None:
    at = 0
    if file.startswith(b"ID3"):
        at = 10 + sum(file[9 - i] << 7 * i for i in range(4))
    (head,) = struct.unpack_from(">I", file, at)
    is_layer_3 = head >> 21 == 0x7FF and head >> 17 & 3 == 1
    if not is_layer_3:
        return None
    rate = _MP3_RATES[head >> 10 & 3] // _MP3_DIVISORS[head >> 19 & 3]
    return rate, 1 if head >> 6 & 3 == 3 else 2
