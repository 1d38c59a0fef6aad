"""Parquet tables through the column steps, against pyarrow, NumPy and Ray Data."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import cedar_engine as ce
from bench import ROOT, click_log, dataset, isolation, measure, report
from bench.click_log import BATCH, FILES, GROUP_ROWS, GROUPS, Columns
from bench.contenders import Batches, Started
from bench.session import CORES, Results, Session, timed

OURS = "cedar-engine"
# A timed window holds whole epochs, since every contender loads row groups in bursts.
EPOCH = FILES * GROUPS * GROUP_ROWS // BATCH


def prepare(source: Path | None, images: int) -> dataset.Dataset:
    isolation.enter()
    return dataset.prepare(source, min(images, 16))  # The harness wants some, and no case does.


@contextmanager
def _engine(pipeline: ce.Pipeline, field: str) -> Iterator[Batches]:
    with pipeline.loader() as loader:
        yield (batch[field] for batch in itertools.chain.from_iterable(itertools.repeat(loader)))


@contextmanager
def _pyarrow(folder: Path, steps: Callable[[pa.Table], Columns], field: str) -> Iterator[Batches]:
    with closing(batch[field] for batch in click_log.row_groups(folder, steps, CORES)) as batches:
        yield batches


@contextmanager
def _ray(folder: Path) -> Iterator[Batches]:
    import ray.data  # Ray reads its variables as it is imported.

    def convert(table: pa.Table) -> pa.Table:
        # Permuting each block here is much faster than Ray Data's shuffle buffer.
        columns = click_log.dlrm(table.take(np.random.default_rng().permutation(len(table))))
        offsets = np.concatenate([[0], columns.pop("history.lengths").cumsum()])
        columns["history"] = pa.LargeListArray.from_arrays(offsets, columns["history"])
        for name in ("dense", "sparse"):
            matrix = columns[name]
            columns[name] = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
        return pa.table(columns)

    # One pass is many epochs long, which hides the start of Ray Data's executor.
    files = [str(file) for file in sorted(folder.iterdir())] * 16
    rows = ray.data.read_parquet(files, shuffle="files", override_num_blocks=len(files))
    blocks = rows.map_batches(convert, batch_size=None, batch_format="pyarrow")

    def dense() -> Any:
        while True:
            for block in blocks.iter_batches(batch_size=None, batch_format="pyarrow"):
                values = block["dense"].combine_chunks().flatten().to_numpy()
                yield from np.split(values.reshape(len(block), -1), range(BATCH, len(block), BATCH))

    with closing(dense()) as batches:
        yield batches


def _cpu_ratios(results: Results, over: str, under: str) -> list[float]:
    pairs = zip(results[over], results[under], strict=True)
    return [a.cpu_ms_per_image / b.cpu_ms_per_image for a, b in pairs]


def _speeds(results: Results) -> str:
    rows = [
        [
            name,
            report.spread([run.images_per_second for run in runs], ",.0f"),
            report.spread([1e6 * run.cpu_ms_per_image for run in runs], ",.0f"),
        ]
        for name, runs in results.items()
    ]
    return report.table(["Contender", "Rows/s", "CPU ns per row"], rows)


def numbers(session: Session) -> Iterator[str]:
    """40 numeric Parquet columns, shuffled, in batches of 4,096"""
    folder = click_log.prepare(dataset.STORE, click_log.numbers)
    yield from _numbers(session, folder)


def numbers_large(session: Session) -> Iterator[str]:
    """The same, on 16 times the data, whose dictionaries do not fit the engine's cache"""
    files = sorted(click_log.prepare(dataset.STORE, click_log.numbers).iterdir())
    folder = dataset.STORE / "numbers-large"
    folder.mkdir(exist_ok=True)
    for i, file in enumerate(files * 16):
        if not (link := folder / f"part-{i}.parquet").exists():
            link.hardlink_to(file)
    yield from _numbers(session, folder)


def _numbers(session: Session, folder: Path) -> Iterator[str]:
    ours = Started(_engine, (ce.parquet(folder).shuffle().batch(BATCH), "x0"), (), EPOCH)
    peer = Started(_pyarrow, (folder, click_log.as_arrays, "x0"), (), EPOCH)
    results = session.race({OURS: timed(ours), "pyarrow": timed(peer)})
    cpu = _cpu_ratios(results, OURS, "pyarrow")
    yield report.targets([report.at_most("CPU against pyarrow", cpu, 1.5)])
    yield _speeds(results)


def _dlrm(session: Session, name: str, peer: Any, target: float) -> Iterator[str]:
    folder = click_log.prepare(dataset.STORE, click_log.clicks)
    example = (ROOT / "examples/dlrm.yaml").read_text().replace("../build/dlrm/clicks", str(folder))
    (dataset.STORE / "dlrm.yaml").write_text(example)
    ours = Started(_engine, (ce.load(dataset.STORE / "dlrm.yaml"), "dense"), (13,), EPOCH)
    results = session.race({OURS: timed(ours), name: peer})
    speed, cpu = report.ratios(results[OURS], results[name]), _cpu_ratios(results, name, OURS)
    yield report.targets(
        [
            report.at_least(f"Rows/s against {name}", speed, target),
            report.at_least(f"Rows for each CPU second against {name}", cpu, target),
        ]
    )
    yield _speeds(results)


def dlrm(session: Session) -> Iterator[str]:
    """examples/dlrm.yaml against the same steps in pyarrow and NumPy"""
    folder = click_log.prepare(dataset.STORE, click_log.clicks)
    peer = Started(_pyarrow, (folder, click_log.dlrm, "dense"), (13,), EPOCH)
    yield from _dlrm(session, "pyarrow and NumPy", timed(peer), 1.5)


def dlrm_ray(session: Session) -> Iterator[str]:
    """examples/dlrm.yaml against the same steps in Ray Data"""
    folder = click_log.prepare(dataset.STORE, click_log.clicks)
    peer = partial(_on_ray, Started(_ray, (folder,), (13,), EPOCH))
    yield from _dlrm(session, "Ray Data", peer, 4)


def _on_ray(loader: Started, seconds: float) -> measure.Speed:
    """Each run has its own cluster, so that none is left to take CPU from the next contender."""
    with measure.trainer("spawn", _time_on_ray, loader, seconds) as pipe:
        speed: measure.Speed = pipe.recv()
        return speed


def _time_on_ray(pipe: Any, loader: Started, seconds: float) -> None:
    from bench.peers import with_ray

    with with_ray.cluster():
        pipe.send(measure.time_batches(loader, seconds))


CASES = [numbers, numbers_large, dlrm, dlrm_ray]
