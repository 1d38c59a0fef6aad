"""Writes small videos with PyAV, and reads them back with its plain sequential decode."""

from fractions import Fraction

import av
import numpy as np


def pictures(count, width, height, seed=0):
    """Smooth colours that drift, so that no two frames are alike."""
    y, x = np.mgrid[:height, :width]
    phases = np.random.default_rng(seed).uniform(0, 6, 3)
    for n in range(count):
        waves = [np.sin(x / (5 + c) + y / (9 - 2 * c) + n / (2 + c) + phases[c]) for c in range(3)]
        yield (np.stack(waves, axis=-1) * 110 + 128).astype(np.uint8)


def write(path, count=24, size=(48, 32), seed=0, rate=30, codec="libx264", turn=None, **settings):
    """Settings are those of the encoder, such as pix_fmt. Turn is degrees and mirroring."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=rate)
        stream.width, stream.height = size
        for name, value in {"pix_fmt": "yuv420p", "thread_count": 1, **settings}.items():
            setattr(stream.codec_context, name, value)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for n, picture in enumerate(pictures(count, *size, seed)):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = n, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read(path):
    """Returns all frames as they are stored, and their times."""
    with av.open(path) as container:
        decoded = [(f.to_ndarray(format="rgb24"), f.time) for f in container.decode(video=0)]
    return np.stack([frame for frame, _ in decoded]), np.array([time for _, time in decoded])
