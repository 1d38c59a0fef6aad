"""What a large host needs: memory within the budget, one listing, and no serial bottleneck."""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from bench import dataset, programs, report
from bench.session import CORES, Session
from bench.suite_sources import engine_peak

WORKERS = 32
PHOTO, SCAN = (6000, 4000), (13_000, 13_000)
LISTED_FILES, RANKS = 1_300_000, 8
# The unit and its size, the target in it, and the scenarios of bench/serial.
SERIAL = [
    (
        "Images/s",
        1,
        200_000,
        {
            "images": "1 ms an image",
            "quick": "0.2 ms an image",
            "ragged": "Sizes that vary",
            "memory-cache": "From the memory cache",
            "disk-cache": "From the disk cache",
        },
    ),
    (
        "Million packed tokens/s",
        1_000_000,
        50,
        {"packed": "One lane", "lanes": "Four lanes", "streamed": "One lane, streamed"},
    ),
]

# Opens a loader when it is told to, takes one batch, and stays until its input ends.
RANK = """
import sys, cedar_engine as ce
print(flush=True)
path = sys.stdin.readline().strip()
with ce.image_folder(path).shuffle().batch(64).loader() as loader:
    next(iter(loader))
    print(flush=True)
    sys.stdin.read()
"""


def _write_copies(save: Callable[[Path], None], suffix: str, count: int, into: Path) -> None:
    (into / "class").mkdir()
    first = into / f"class/0{suffix}"
    save(first)
    for i in range(1, count):
        os.link(first, first.with_stem(str(i)))


def _save_photo(source: Path, progressive: bool, path: Path) -> None:
    """Tiles a photograph, so that the file is as dense as a camera's."""
    tile = np.asarray(Image.open(source).convert("RGB"))
    tiles = (PHOTO[1] // tile.shape[0] + 1, PHOTO[0] // tile.shape[1] + 1, 1)
    photo = Image.fromarray(np.tile(tile, tiles)[: PHOTO[1], : PHOTO[0]])
    photo.save(path, quality=85, progressive=progressive)


def _save_scan(mode: str, path: Path) -> None:
    Image.new(mode, SCAN).save(path, compress_level=1)


def _write_row_group(into: Path) -> None:
    rows, size = 10_000, 100_000
    data = pa.py_buffer(np.random.default_rng(0).bytes(rows * size))
    offsets = pa.py_buffer(np.arange(rows + 1, dtype=np.int32) * size)
    column = pa.Array.from_buffers(pa.binary(), rows, [None, offsets, data])
    pq.write_table(pa.table({"data": column}), into / "one.parquet", row_group_size=rows)


def _peak(source: dict[str, Any], steps: list[Any], budget_mib: int) -> float:
    """Returns the most resident MiB of two epochs."""
    tuning = {"memory": f"{budget_mib}MiB", "workers": WORKERS}
    document = {"version": 1, "source": source, "steps": ["shuffle", *steps], "tuning": tuning}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "pipeline.json")
        file.write_text(json.dumps(document))
        with mock.patch.dict(os.environ, CEDAR_CACHE_DIR=scratch):
            return engine_peak("run", file, "--json", "--epochs", 2)[0]


def memory(session: Session) -> Iterator[str]:
    """Peak memory with 32 workers"""

    def images(name: str, save: Callable[[Path], None], count: int) -> dict[str, Any]:
        write = partial(_write_copies, save, Path(name).suffix, count)
        return {"image_folder": {"path": str(dataset.stored(f"large-{name}", write))}}

    tile = session.data.files()[0]
    baseline = images("baseline.jpg", partial(_save_photo, tile, False), 48)
    progressive = images("progressive.jpg", partial(_save_photo, tile, True), 32)
    rgb = images("rgb.png", partial(_save_scan, "RGB"), 4)
    palette = images("palette.png", partial(_save_scan, "P"), 4)
    table = {"parquet": {"path": str(dataset.stored("row-group", _write_row_group))}}
    crop = ["image.decode", {"image.random_resized_crop": 224}, "image.to_float", {"batch": 16}]
    resize = ["image.decode", {"image.resize": 256}, {"batch": 2}]
    photo_mib, scan_mib = (width * height * 3 / 2**20 for width, height in (PHOTO, SCAN))
    cases: list[tuple[str, Any, Any, int, float]] = [
        ("24-megapixel JPEGs", baseline, crop, 512, 1.25),
        ("The same, progressive", progressive, crop, 512, 1.25),
        ("The same, delivered whole", baseline, ["image.decode", {"batch": 1}], 512, 1.25),
        ("A Parquet row group of 1 GB", table, [{"batch": 64}], 512, 1.25),
        # These have the budget and one sample as their target. A palette adds a byte a pixel.
        ("24-megapixel JPEGs", baseline, crop, 256, 1 + photo_mib / 256),
        ("PNGs of 13,000 x 13,000", rgb, resize, 512, 1 + scan_mib / 512),
        ("The same, with a palette", palette, resize, 512, 1 + scan_mib * 4 / 3 / 512),
    ]
    rows = []
    for name, source, steps, budget, target in cases:
        peaks = [_peak(source, steps, budget) for _ in range(session.rounds)]
        label = f"{name}, {budget} MiB: at most {max(peaks):,.0f} MiB"
        print(f"  {label}", file=sys.stderr)
        rows.append(report.at_most(label, [peak / budget for peak in peaks], round(target, 2)))
    yield "The whole process, against its budget, over two epochs with the cache at its default."
    yield report.targets(rows)


def _cpu_to_first_batch(folder: Path, ranks: int) -> float:
    """Returns the CPU seconds of the ranks and their engine, from when Python has started."""
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        job = {"WORLD_SIZE": str(ranks), "LOCAL_WORLD_SIZE": str(ranks), "CEDAR_CACHE_DIR": scratch}
        processes = []
        for rank in map(str, range(ranks)):
            env = os.environ | job | {"RANK": rank, "TORCHELASTIC_RUN_ID": scratch}
            command = [sys.executable, "-c", RANK]
            process = subprocess.Popen(
                command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            processes.append(stack.enter_context(process))

        def cpu_once_all_answer() -> float:
            if not all(process.stdout and process.stdout.readline() for process in processes):
                raise SystemExit("error: a rank failed; its message is above")
            # The engine of several ranks is not their child, but has their variables.
            return sum(
                sum(process.info["cpu_times"][:2])
                for process in psutil.process_iter(["environ", "cpu_times"])
                if (process.info["environ"] or {}).get("CEDAR_CACHE_DIR") == scratch
            )

        start = cpu_once_all_answer()
        for process in processes:
            print(folder, file=process.stdin, flush=True)
        return cpu_once_all_answer() - start


def listing(session: Session) -> Iterator[str]:
    """CPU to the first batch of 1.3 million files"""
    folder = dataset.STORE / f"listing-{LISTED_FILES}-1000"
    programs.output(programs.build("listing"), "-files", LISTED_FILES, "-create", folder)
    runs = [[_cpu_to_first_batch(folder, n) for n in (1, RANKS)] for _ in range(session.rounds)]
    one, all_ranks = (report.spread(column, ".2f", " s") for column in zip(*runs, strict=True))
    yield f"One rank takes {one}, and {RANKS} ranks with one engine take {all_ranks}."
    ratios = [many / single for single, many in runs]
    yield report.targets([report.at_most(f"{RANKS} ranks against one", ratios, 1.5)])


def serial(session: Session) -> Iterator[str]:
    """The serial sections of one rank, with 128 workers whose steps sleep"""
    program = programs.build("serial")
    for unit, scale, target, scenarios in SERIAL:
        costs, ceilings = [], []
        for scenario, label in scenarios.items():
            command = (program, "-scenario", scenario, "-span", f"{session.seconds}s")
            runs = [json.loads(programs.output(*command)) for _ in range(session.rounds)]
            # A short section has few samples in one profile, so the rounds are pooled.
            cost: defaultdict[str, float] = defaultdict(float)
            for run in runs:
                for name, nanoseconds in run["nanoseconds"].items():
                    cost[name] += nanoseconds / len(runs)
            slowest = max(cost, key=cost.__getitem__)
            ceiling = 1e9 / cost[slowest] / scale
            reached = report.spread([run["per_second"] / scale for run in runs], ",.0f")
            verdict = report.verdict(ceiling >= target)
            ceilings.append([label, slowest, f"{ceiling:,.0f}", f"{target:,}", verdict, reached])
            costs.append(cost)
        header = [unit, "Slowest section", "Its ceiling", "Target", "Verdict"]
        yield report.table([*header, f"Reached on {CORES} cores"], ceilings)
        form = ",.0f" if scale == 1 else ".2f"
        rows = [
            [name, *(format(cost[name], form) if name in cost else "" for cost in costs)]
            for name in sorted({name for cost in costs for name in cost})
        ]
        yield report.table(["CPU ns for each, in", *scenarios.values()], rows)


CASES = [memory, listing, serial]
UNTIMED = [memory, listing]
