"""The video suite's case for sound: cuts from long files, and whole Opus files."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile
from torchcodec.decoders import AudioDecoder

from bench import dataset, report, video_peers, voices
from bench.contenders import Engine, Started
from bench.session import CORES, Session, timed

BATCH, ROWS, SECONDS, LONG = 16, 20_000, 5, 300
OURS = "cedar-engine"
RATES = {"long.flac": 16000, "long.mp3": 48000, "long.opus": 48000, "short.opus": 48000}


def _write(into: Path) -> None:
    for name, rate in RATES.items():
        piece = voices.voice(SECONDS * rate, rate)
        options = {"format": "OGG", "subtype": "OPUS"} if name.endswith("opus") else {}
        with soundfile.SoundFile(into / name, "w", rate, 1, **options) as out:
            for _ in range(LONG // SECONDS if name.startswith("long") else 1):
                out.write(piece)
        rows = ({"path": name, "offset": _offset(into / name)} for _ in range(ROWS))
        (into / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))


def _offset(file: Path) -> int:
    return random.randrange(1, LONG - SECONDS) if file.stem == "long" else 0


def _soundfile(file: Path) -> Any:
    rate = RATES[file.name]
    samples, _ = soundfile.read(file, SECONDS * rate, _offset(file) * rate, dtype="float32")
    return samples[None]


def _torchcodec(file: Path) -> Any:
    start = _offset(file)
    return AudioDecoder(file).get_samples_played_in_range(start, start + SECONDS).data


def _pyav(file: Path) -> Any:
    """Seeks with no lead-in and takes whole frames, so it does less than an exact cut needs."""
    parts, left = [], SECONDS * RATES[file.name]
    with av.open(file) as container:
        if start := _offset(file):
            container.seek(start * av.time_base)
        for frame in container.decode(audio=0):
            parts.append(frame.to_ndarray()[:, :left])
            if (left := left - frame.samples) <= 0:
                break
    return np.concatenate(parts, axis=1).astype(np.float32, copy=False)


def sound(session: Session) -> Iterator[str]:
    """Five seconds of sound, cut from a file of five minutes or as a file of their own"""
    folder, rows = dataset.stored("sound-cuts", _write), []
    peers = {"soundfile": _soundfile, "TorchCodec": _torchcodec, "PyAV": _pyav}
    for name, rate in RATES.items():
        shape = (1, SECONDS * rate)
        cut = {"offset": "offset", "duration": SECONDS} if name.startswith("long") else {}
        source = {"jsonl": {"path": str(folder / f"{name}.jsonl")}}
        steps: list[Any] = [{"read_file": {"root": str(folder)}}, {"audio.decode": cut}]
        ours = Engine(Path(), steps, shape, source=source, batch_size=BATCH, output="audio")
        tried = {
            peer: timed(
                Started(video_peers.loader, ([folder / name], read, BATCH, CORES), shape, CORES)
            )
            for peer, read in peers.items()
        }
        (best,) = session.fastest(tried, 1, 0.5)
        results = session.race({OURS: timed(ours), best: tried[best]})
        cpu = [[run.cpu_ms_per_image for run in results[who]] for who in (OURS, best)]
        ratio = report.spread(report.ratios(results[OURS], results[best]), ".2f")
        rows.append([name, best, ratio, *(report.spread(times, ".2f") for times in cpu)])
    columns = ["File", "Fastest peer", "Speed against it", "Our CPU ms per clip", "Its CPU ms"]
    yield report.table(columns, rows)
