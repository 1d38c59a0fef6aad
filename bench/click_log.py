"""Tables for the column benchmarks, and the same work on them in pyarrow and NumPy."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

BATCH, GROUP_ROWS, GROUPS, FILES, BUCKETS = 4096, 32 * 4096, 2, 4, 1_000_000
DENSE, SPARSE = [f"I{i}" for i in range(1, 14)], [f"C{i}" for i in range(1, 27)]

Columns = dict[str, Any]


def numbers(rng: np.random.Generator, rows: int) -> Columns:
    floats = {f"x{i}": rng.standard_normal(rows, np.float32) for i in range(20)}
    return floats | {f"n{i}": rng.integers(0, 10 ** (2 + i % 6), rows) for i in range(20)}


def clicks(rng: np.random.Generator, rows: int) -> Columns:
    columns: Columns = {"label": rng.integers(0, 2, rows, np.int32)}
    for name in DENSE:
        counts = rng.geometric(0.02, rows).astype(np.int32) - 3
        columns[name] = pa.array(counts, mask=rng.random(rows) < 0.2)
    for i, name in enumerate(SPARSE):  # from 100 to ten million categories, most of them rare
        columns[name] = rng.zipf(1.1, rows) % 10 ** (2 + i % 6) * 2654435761 % 2**32
    offsets = np.concatenate([[0], rng.integers(0, 11, rows).cumsum()]).astype(np.int32)
    columns["history"] = pa.ListArray.from_arrays(offsets, rng.integers(0, 10**7, offsets[-1]))
    return columns


def prepare(store: Path, make: Callable[[np.random.Generator, int], Columns]) -> Path:
    """Writes the files once, with pyarrow's default encodings and compression."""
    folder = store / make.__name__
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        for i in range(FILES):
            table = pa.table(make(np.random.default_rng(i), GROUPS * GROUP_ROWS))
            pq.write_table(table, partial / f"part-{i}.parquet", row_group_size=GROUP_ROWS)
        partial.rename(folder)
    return folder


def _rotate(h: Any, bits: int) -> None:
    high = h >> (64 - bits)
    h <<= bits
    h |= high


def hash_bucket(ids: Any, out: Any) -> None:
    """XXH64 in place, on pieces that fit the CPU's cache."""
    for start in range(0, len(ids), 1 << 14):
        h = ids[start : start + (1 << 14)].view(np.uint64) * 0xC2B2AE3D27D4EB4F
        _rotate(h, 31)
        h *= 0x9E3779B185EBCA87
        h ^= 0x27D4EB2F165667C5 + 8
        _rotate(h, 27)
        h *= 0x9E3779B185EBCA87
        h += 0x85EBCA77C2B2AE63
        for bits, prime in ((33, 0xC2B2AE3D27D4EB4F), (29, 0x165667B19E3779F9)):
            h ^= h >> bits
            h *= prime
        h ^= h >> 32
        h -= h // BUCKETS * BUCKETS  # NumPy has a vector loop for this division, and none for %.
        out[start : start + len(h)] = h


def as_arrays(table: pa.Table) -> Columns:
    return {name: table[name].to_numpy() for name in table.column_names}


def dlrm(table: pa.Table) -> Columns:
    """The steps of examples/dlrm.yaml."""
    dense = np.empty((len(DENSE), len(table)), np.float32)
    for row, name in zip(dense, DENSE, strict=True):
        row[:] = pc.fill_null(table[name], 0).to_numpy()
        np.log1p(np.maximum(row, 0, out=row), out=row)
    sparse = np.empty((len(SPARSE), len(table)), np.int64)
    for buckets, name in zip(sparse, SPARSE, strict=True):
        hash_bucket(table[name].to_numpy(), buckets)
    lists = table["history"].combine_chunks()
    history = np.empty(len(lists.flatten()), np.int64)
    hash_bucket(lists.flatten().to_numpy(), history)
    return {
        "label": table["label"].to_numpy(),
        "dense": np.ascontiguousarray(dense.T),
        "sparse": np.ascontiguousarray(sparse.T),
        "history": history,
        "history.lengths": pc.list_value_length(lists).to_numpy(),
    }


def slices(columns: Columns) -> Iterator[Columns]:
    """Cuts whole batches, which are views."""
    history = columns.pop("history", None)
    taken = 0
    for start in range(0, len(next(iter(columns.values()))), BATCH):
        batch = {name: column[start : start + BATCH] for name, column in columns.items()}
        if history is not None:
            batch["history"] = history[taken : taken + batch["history.lengths"].sum()]
            taken += len(batch["history"])
        yield batch


def row_groups(folder: Path, steps: Callable[[pa.Table], Columns], threads: int) -> Iterator[Any]:
    """Reads, permutes and slices row groups without end. Each thread takes whole groups."""
    groups = [(file, n) for file in sorted(folder.iterdir()) for n in range(GROUPS)]

    def load(group: int) -> Columns:
        file, n = groups[group]
        table = pq.ParquetFile(file).read_row_group(n, use_threads=False)
        return steps(table.take(np.random.default_rng().permutation(len(table))))

    ahead: deque[Future[Columns]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while True:
            for group in np.random.permutation(len(groups)):
                ahead.append(pool.submit(load, group))
                if len(ahead) > threads:
                    yield from slices(ahead.popleft().result())
