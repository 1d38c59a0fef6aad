"""The video suite's other loaders, each a function that DataLoader's workers call for a sample."""

import functools
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import decord
import numpy as np
import torch
from torchcodec import transforms
from torchcodec.decoders import VideoDecoder
from torchvision.transforms import v2

from bench.contenders import Batches, endless
from bench.videos import FPS, FRAMES

CLIP, STRIDE, SIDE = 16, 4, 224
MEAN, STD = [0.45, 0.45, 0.45], [0.225, 0.225, 0.225]
# A robot's sample is a frame and the one this many before it.
HISTORY = 3

Sample = Callable[[Path], Any]

_crop = v2.RandomResizedCrop(SIDE)
_to_float = v2.ToDtype(torch.float32, scale=True)
_finish = v2.Compose([v2.RandomHorizontalFlip(), _to_float, v2.Normalize(MEAN, STD, inplace=True)])


@dataclass(frozen=True)
class _Files:
    files: Sequence[Path]
    sample: Sample

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Any:
        return self.sample(self.files[index])


@contextmanager
def loader(files: Sequence[Path], sample: Sample, size: int, workers: int) -> Iterator[Batches]:
    with endless(_Files(files, sample), size, workers) as batches:
        yield iter(batches)


def _clip() -> list[int]:
    start = random.randrange(FRAMES - (CLIP - 1) * STRIDE)
    return list(range(start, start + CLIP * STRIDE, STRIDE))


def _pair() -> list[int]:
    now = random.randrange(HISTORY, FRAMES)
    return [now - HISTORY, now]


def _channels_first(frames: Any) -> torch.Tensor:
    """The channels stay last in memory, which torch resizes fastest."""
    return torch.from_numpy(frames).permute(0, 3, 1, 2)


def torchcodec(file: Path, seek_mode: Any = "approximate") -> Any:
    decoder = VideoDecoder(file, num_ffmpeg_threads=1, seek_mode=seek_mode)
    return _finish(_crop(decoder.get_frames_at(_clip()).data))


def torchcodec_cropping(file: Path, height: int, width: int) -> Any:
    """FFmpeg's filters crop and resize, inside the decoder."""
    part = _crop.make_params([torch.empty(1, 1, 1).expand(1, height, width)])
    steps = [transforms.RandomCrop((part["height"], part["width"])), transforms.Resize((SIDE,) * 2)]
    decoder = VideoDecoder(file, num_ffmpeg_threads=1, seek_mode="approximate", transforms=steps)
    return _finish(decoder.get_frames_at(_clip()).data)


def with_decord(file: Path) -> Any:
    frames = decord.VideoReader(str(file), num_threads=1).get_batch(_clip())
    return _finish(_crop(_channels_first(frames.asnumpy())))


def _open(file: Path) -> Any:
    container = av.open(file)
    container.streams.video[0].thread_count = 1
    return container


_kept_open = functools.cache(_open)


def _decode(container: Any, wanted: list[int], skip: bool = False) -> Iterator[Any]:
    """Yields the wanted frames. With skip, those that nothing needs are not decoded."""
    stream = container.streams.video[0]
    left = {round(n / FPS / stream.time_base) for n in wanted}
    container.seek(min(left), stream=stream)
    for packet in container.demux(stream):
        if skip:
            stream.codec_context.skip_frame = "DEFAULT" if packet.pts in left else "NONREF"
        for frame in packet.decode():
            if frame.pts in left:
                left.remove(frame.pts)
                yield frame
            if not left:
                return
    raise ValueError(f"{container.name} lacks the frames at {left}")


def _rgb(frames: Iterator[Any]) -> torch.Tensor:
    scaler = av.video.reformatter.VideoReformatter()
    arrays = [scaler.reformat(f, format="rgb24", threads=1).to_ndarray() for f in frames]
    return _channels_first(np.stack(arrays))


def pyav(file: Path) -> Any:
    with _open(file) as container:
        return _finish(_crop(_rgb(_decode(container, _clip()))))


def floor(file: Path, skip: bool, pair: bool = False) -> Any:
    """Only seeks and decodes, in a file that is already open."""
    container = _kept_open(file.with_name("0.mp4"))
    parts = [[n] for n in _pair()] if pair else [_clip()]
    return torch.tensor([float(f.pts) for part in parts for f in _decode(container, part, skip)])


@functools.cache
def _kept_decoder(file: Path) -> Any:
    return VideoDecoder(file, num_ffmpeg_threads=1, seek_mode="approximate")


def torchcodec_pair(file: Path) -> Any:
    """Decoders stay open, as in LeRobot."""
    return _to_float(_kept_decoder(file).get_frames_at(_pair()).data)


def pyav_pair(file: Path) -> Any:
    container = _kept_open(file)
    return _to_float(_rgb(frame for n in _pair() for frame in _decode(container, [n])))
