"""The cedar paper's speech pipeline on MP3 clips, without a cache."""

import json
import multiprocessing
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import soundfile
import torch
import yaml
from torch.utils import data
from torchaudio import functional, transforms

import cedar_engine as ce
from bench import ROOT, dataset, report, voices
from bench.contenders import Batches
from bench.session import CORES, Session, timed

RATE = 48000
SPEED = 0.8
BATCH = 32
Recipe = Callable[[], Callable[[torch.Tensor], torch.Tensor]]


class Clips(dataset.Dataset):
    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.mp3"))


def prepare(recordings: Path | None, count: int) -> Clips:
    """Returns count mono MP3s of 48 kHz and 64 kbit/s, as Common Voice has. They are the FLAC files
    in recordings, else those of the test data, else generated, and repeat as often as needed."""
    test_data = Path(os.environ.get("CEDAR_TEST_DATA") or ROOT.parent / "shared/data")
    folder = (recordings or test_data / "speech").resolve()
    files = sorted(folder.rglob("*.flac"))[:count]
    if recordings and not files:
        raise SystemExit(f"error: {recordings} holds no FLAC files")

    def write(into: Path) -> None:
        distinct = len(files) or 16
        for i in range(count):
            if i >= distinct:
                os.link(into / f"{i % distinct}.mp3", into / f"{i}.mp3")
                continue
            samples, rate = voices.voice(RATE * (2 + i % 9), RATE, seed=i), RATE
            if files:
                samples, rate = soundfile.read(files[i], dtype="float32", always_2d=True)
            mono = functional.resample(torch.from_numpy(samples).mean(1), rate, RATE).numpy()
            options = {"bitrate_mode": "CONSTANT", "compression_level": 0.888}
            soundfile.write(into / f"{i}.mp3", mono, RATE, **options)

    origin = f"MP3s of {len(files)} recordings" if files else "MP3s of GENERATED sound"
    return Clips(dataset.stored(f"clips-{count}-{folder.name}-{len(files)}", write), origin)


@dataclass(frozen=True)
class Engine:
    """examples/speech.yaml. A batch is cut to its first frame, whose shape is known."""

    folder: Path
    decode_only: bool = False
    burst: int = 1

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,) if self.decode_only else (1, 256)

    @contextmanager
    def open(self) -> Iterator[Batches]:
        document = yaml.safe_load((ROOT / "examples/speech.yaml").read_text())
        document["source"] = {"files": {"path": str(self.folder)}}
        document["tuning"] = {"cache": {"memory": 0}}
        if self.decode_only:
            document["steps"][2:-1] = [{"audio.pad_or_trim": {"length": 1}}]
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["CEDAR_CACHE_DIR"] = scratch
            path = Path(scratch, "pipeline.json")
            path.write_text(json.dumps(document))
            with ce.load(path).loader(format="torch") as loader:
                yield (batch["audio"][..., 0] for _ in iter(int, 1) for batch in loader)


def _pipeline(stretch: Callable[[torch.Tensor], torch.Tensor]) -> Callable[..., torch.Tensor]:
    before = torch.nn.Sequential(transforms.Resample(RATE, 8000), transforms.Spectrogram(400))
    after = torch.nn.Sequential(
        transforms.TimeMasking(80), transforms.FrequencyMasking(80), transforms.MelScale(256, 8000)
    )
    return lambda samples: after(stretch(before(samples)))


def torchaudio_transforms() -> Callable[[torch.Tensor], torch.Tensor]:
    vocoder = transforms.TimeStretch(fixed_rate=SPEED)
    return _pipeline(lambda spectra: vocoder(spectra).abs())


def stretch_without_phases() -> Callable[[torch.Tensor], torch.Tensor]:
    """Gives the same values, and like the engine works out no phases only to drop them."""

    def stretch(spectra: torch.Tensor) -> torch.Tensor:
        steps = torch.arange(0, spectra.shape[-1], SPEED)
        padded, at = torch.nn.functional.pad(spectra.mT, (0, 0, 0, 2)), steps.long()
        left, right = padded.index_select(1, at), padded.index_select(1, at + 1)
        return torch.lerp(left, right, (steps % 1)[:, None]).mT

    return _pipeline(stretch)


def only_decoding() -> Callable[[torch.Tensor], torch.Tensor]:
    return lambda samples: samples[:, :1].clone()


@dataclass(frozen=True)
class DataLoader:
    """PyTorch's DataLoader. It decodes with libmpg123, through soundfile."""

    clips: list[Path]
    recipe: Recipe
    burst: int  # one batch from each worker

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,) if self.recipe is only_decoding else (1, 256)

    @contextmanager
    def open(self) -> Iterator[Batches]:
        warnings.filterwarnings("ignore", "This DataLoader will create|At least one mel|The input")
        transform = self.recipe()

        def load(paths: list[Path]) -> torch.Tensor:
            decoded = (soundfile.read(path, dtype="float32")[0] for path in paths)
            features = [transform(torch.from_numpy(samples)[None]) for samples in decoded]
            longest = max(features, key=lambda f: f.shape[-1])
            batch = torch.zeros(len(features), *longest.shape)
            for row, f in zip(batch, features, strict=True):
                row[..., : f.shape[-1]] = f
            return batch

        clips: Any = self.clips
        loader = data.DataLoader(
            clips,
            batch_size=BATCH,
            sampler=data.RandomSampler(clips, num_samples=10**12),
            collate_fn=load,
            num_workers=self.burst,
            multiprocessing_context="fork",
        )
        yield (batch[..., 0] for batch in loader)
        for worker in multiprocessing.active_children():
            worker.terminate()


def speech(session: Session) -> Iterator[str]:
    """The speech pipeline"""
    clips = session.data.files()
    contenders = {"cedar-engine": timed(Engine(session.data.folder))}
    for name, recipe in [
        ("DataLoader with torchaudio", torchaudio_transforms),
        ("DataLoader with torchaudio and a stretch without phases", stretch_without_phases),
    ]:
        peers = {
            f"{name}, {n} workers": timed(DataLoader(clips, recipe, n))
            for n in sorted({CORES, CORES + 1, 2 * CORES})
        }
        [best] = session.fastest(peers, 1, 0.5)
        contenders[best] = peers[best]
    ours, *theirs = contenders
    contenders["cedar-engine, only decoding"] = timed(Engine(session.data.folder, decode_only=True))
    contenders["libmpg123, only decoding"] = timed(DataLoader(clips, only_decoding, CORES))
    results = session.race(contenders)
    yield report.targets(
        report.at_least(f"Against {name}", report.ratios(results[ours], results[name]), 5)
        for name in theirs
    )
    yield report.speeds(results).replace("Images/s", "Clips/s").replace("per image", "per clip")


CASES = [speech]
ROUNDS = 3
