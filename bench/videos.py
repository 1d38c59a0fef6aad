"""The videos of the video suite. Encoding is slow, so a few files each have many names."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench import dataset

FPS, FRAMES = 30, 300
H264 = ["-c:v", "libx264"]
# As LeRobot encodes, but for the preset, which trades only size for the encoder's time.
AV1 = ["-c:v", "libsvtav1", "-g", "2", "-crf", "30", "-preset", "10"]


@dataclass(frozen=True)
class Videos:
    """A folder of class folders, each of which has one file under several names."""

    folder: Path
    origin: str

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*/*.mp4"))

    def describe(self) -> str:
        sizes = [next(folder.iterdir()).stat().st_size for folder in self.folder.iterdir()]
        listed = " and ".join(f"{size / 1000:,.0f}" for size in sorted(sizes))
        return f"Data: {len(self.files()):,} names for {self.origin}, of {listed} KB."


def make(width: int, height: int, codec: list[str], names: int, frames: int = FRAMES) -> Videos:
    """Returns the test data's footage at that size, or else a generated pattern."""
    footage = sorted((dataset.test_data() / "video").glob("*.mp4"))[:2] if frames == FRAMES else []
    inputs = [["-stream_loop", "-1", "-i", str(file)] for file in footage]
    pattern = ["-f", "lavfi", "-i", f"testsrc2=size={width}x{height}"]

    def encode(into: Path) -> None:
        for i, source in enumerate(inputs or [pattern]):
            filters = f"setpts=N/{FPS}/TB,scale={width}:{height},format=yuv420p"
            output = ["-an", "-vf", filters, "-r", str(FPS), "-frames:v", str(frames), *codec]
            command = ["ffmpeg", "-v", "error", *source, *output, str(into / f"{i}.mp4")]
            subprocess.run(command, check=True, env={**os.environ, "SVT_LOG": "0"})

    name = f"video-{width}x{height}-{frames}-{codec[1]}-{len(footage)}"
    files = sorted(dataset.stored(name, encode).iterdir())

    def link(into: Path) -> None:
        for file in files:
            (into / file.stem).mkdir()
            first = shutil.copy(file, into / file.stem / "0.mp4")
            for i in range(1, names // len(files)):
                os.link(first, into / file.stem / f"{i}.mp4")

    origin = "real footage" if footage else "a GENERATED pattern"
    return Videos(dataset.stored(f"{name}-x{names}", link), f"{len(files)} file(s) of {origin}")
