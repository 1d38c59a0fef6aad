"""Writes small files of sound with PyAV, and reads them back with its plain sequential decode."""

from fractions import Fraction

import av
import clips
import numpy as np

from bench.voices import voice

LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1"}
FPS = 25


def write(path, codec, rate=48000, channels=2, seconds=3.0, starts=None, gap=0, **options):
    """Starts are the seconds at which a picture and the sound start. Gap is lost after 1 s."""
    samples = voice(int(seconds * rate) + 17, rate, channels, seed=len(path.name))
    with av.open(path, "w") as container:
        bit_rate = options.pop("bit_rate", 48000 * channels)
        sound = container.add_stream(codec, rate, options, layout=LAYOUTS[channels])
        sound.bit_rate = bit_rate
        if starts:
            _write_pictures(container, int(seconds * FPS), round(starts[0] * FPS))
        first = round(starts[1] * rate) if starts else 0
        for at in range(0, len(samples), rate):
            part = np.ascontiguousarray(samples[at : at + rate].T)
            frame = av.AudioFrame.from_ndarray(part, "fltp", LAYOUTS[channels])
            frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
            frame.pts = first + at + (round(gap * rate) if at else 0)
            container.mux(sound.encode(frame))
        container.mux(sound.encode())
    return path


def _write_pictures(container, count, first):
    stream = container.add_stream("libx264", rate=FPS)
    stream.width = stream.height = 16
    for n, picture in enumerate(clips.pictures(count, 16, 16)):
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts, frame.time_base = first + n, Fraction(1, FPS)
        container.mux(stream.encode(frame))
    container.mux(stream.encode())


def frames(path):
    """Returns the time and the samples of each frame, and the rate."""
    with av.open(path) as container:
        to_float = av.AudioResampler("fltp")
        decoded = [(f.time, to_float.resample(f)[0]) for f in container.decode(audio=0)]
    return [(time, f.to_ndarray()) for time, f in decoded], decoded[0][1].sample_rate


def read(path):
    """Returns channel x time, and the rate."""
    parts, rate = frames(path)
    return np.concatenate([samples for _, samples in parts], axis=1), rate
