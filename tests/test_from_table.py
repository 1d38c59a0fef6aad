"""Tables in memory, checked against the tables themselves and against Parquet files of them."""

import datetime
import decimal
import os
import pickle
import random
import signal
import time

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")


def plain(value):
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items() if name != "key"}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), value.shape, value.tolist()
    return value


def read(pipeline, **options):
    with pipeline.loader(**{"workers": 1, **options}) as loader:
        return list(loader)


def rows_of(batches):
    return [int(key.removeprefix("row:")) for batch in batches for key in batch["key"]]


def random_table(seed, nested):
    """Has nulls, and chunks of uneven sizes that start inside their buffers."""
    rng = random.Random(seed)

    def some(make):
        return lambda: None if rng.random() < 0.2 else make()

    def listed(make):
        return lambda: [make() for _ in range(rng.randrange(3))]

    def number():
        return rng.randrange(100)

    def word():
        return "é" * rng.randrange(4)

    columns = {
        "small": (pa.int8(), number),
        "real": (pa.float32(), some(rng.random)),
        "flag": (pa.bool_(), some(lambda: rng.random() < 0.5)),
        "text": (pa.string(), some(word)),
        "key": (pa.large_string(), word),
        "site": (pa.dictionary(pa.int32(), pa.string()), some(word)),
        "ids": (pa.list_(pa.int32()), some(listed(number))),
        "pair": (pa.list_(pa.float64(), 2), lambda: [rng.random(), 1]),
        "day": (pa.date32(), lambda: datetime.date(2020, 1, 1 + number() % 28)),
        "price": (pa.decimal128(6, 2), lambda: decimal.Decimal(number()) / 4),
        "meta": (pa.struct({"n": pa.uint16()}), some(lambda: {"n": number()})),
    }
    if nested:
        box = pa.struct({"name": pa.string(), "at": pa.list_(pa.int16())})
        columns |= {
            "raw": (pa.binary(), some(lambda: rng.randbytes(2))),
            "words": (pa.list_(pa.string()), some(listed(some(word)))),
            "gaps": (pa.list_(pa.int64()), listed(some(number))),
            "grid": (pa.list_(pa.list_(pa.uint8())), listed(listed(number))),
            "boxes": (pa.list_(box), listed(lambda: {"name": word(), "at": [number(), 1]})),
            "counts": (pa.map_(pa.string(), pa.int32()), lambda: [("a", number())]),
        }
    whole = pa.table(
        {n: pa.array([make() for _ in range(90)], t) for n, (t, make) in columns.items()}
    )
    return pa.concat_tables([whole.slice(3, 40), whole.slice(50, 0), whole.slice(51, 37)])


@pytest.mark.parametrize("seed", range(2))
def test_samples_are_those_of_a_parquet_file(seed, tmp_path):
    table = random_table(seed, nested=True)
    pq.write_table(table, tmp_path / "t.parquet")
    expected = plain(read(ce.parquet(tmp_path / "t.parquet")))
    samples = read(ce.from_table(table, seed=seed).shuffle())
    rows = [int(sample["key"].removeprefix("row:")) for sample in samples]
    assert sorted(rows) == list(range(77)) != rows
    for row, sample in zip(rows, samples, strict=True):
        assert plain(sample) == expected[row]


def test_columns_give_the_batches_that_rows_do(tmp_path):
    table = random_table(2, nested=False)
    pq.write_table(table, tmp_path / "t.parquet")

    def steps(source):
        filled = source.fill_null(0, fields=["real", "flag", "meta.n"]).filter(field="small", min=9)
        hashed = filled.fill_null("?", fields=["text", "site"]).hash_bucket(50, fields=["site"])
        return hashed.log1p("real").batch(16, fields={"ids": "jagged"})

    ours = steps(ce.from_table(table))
    assert "no row becomes a sample" in ours.explain()
    batches = read(ours)
    assert plain(batches) == plain(read(ours, optimize="none"))
    assert plain(batches) == plain(read(steps(ce.parquet(tmp_path / "t.parquet"))))
    assert rows_of(batches) == [n for n, x in enumerate(table["small"].to_pylist()) if x >= 9]


def test_a_dataframe_and_a_dict_of_arrays():
    frame = pd.DataFrame(
        {
            0: np.arange(6, dtype=np.int16),
            "name": list("abcdef"),
            "kind": pd.Categorical(list("xyxyxy")),
            "maybe": pd.array([1, None] * 3, "Int32"),
            "vector": list(np.eye(6, dtype=np.float32)),
        }
    ).iloc[::-1]
    (batch,) = read(ce.from_table(frame).fill_null(-1, fields="maybe").batch(6))
    assert plain(batch["0"]) == ("int16", (6,), [5, 4, 3, 2, 1, 0])
    assert (batch["name"], batch["kind"]) == (list("fedcba"), list("yxyxyx"))
    assert batch["maybe"].tolist() == [-1, 1] * 3
    assert np.array_equal(batch["vector"], np.eye(6)[::-1])

    grid = np.arange(60, dtype=">f4").reshape(6, 5, 2)[:, ::2]
    arrays = {"x": grid, "y": [1, 0, 1, 0, 1, 1], "word": np.array(list("uvwxyz"))}
    pipeline = ce.from_table(arrays).shuffle().batch(4)
    assert "no row becomes a sample" in pipeline.explain()
    for batch in read(pipeline):
        rows = rows_of([batch])
        assert batch["x"].dtype == np.float32
        assert all(np.array_equal(batch[n], np.asarray(arrays[n])[rows]) for n in arrays)


def test_ranks_share_the_rows_and_a_state_fits_only_the_same_values():
    table = pa.table({"n": np.arange(1000), "text": [str(n) for n in range(1000)]})

    def shuffled(table):
        return ce.from_table(table, seed=5).shuffle().batch(50)

    parts = [rows_of(read(shuffled(table), rank=rank, world_size=2)) for rank in range(2)]
    assert sorted(parts[0] + parts[1]) == list(range(1000))
    assert np.ptp(parts[0][:50]) > 800, "a batch draws on the whole table"

    with shuffled(table).loader(workers=1) as loader:
        batches = iter(loader)
        next(batches)
        state, rest = loader.state_dict(), rows_of(batches)
    rechunked = pa.Table.from_batches(table.to_batches(max_chunksize=7))
    with pickle.loads(pickle.dumps(shuffled(rechunked))).loader(workers=1) as loader:
        loader.load_state_dict(state)
        assert [n for batch in loader for n in batch["n"]] == rest
    edited = table.set_column(1, "text", pa.array([*table["text"].to_pylist()[:-1], "x"]))
    with shuffled(edited).loader(workers=1) as loader, pytest.raises(ce.PipelineError):
        loader.load_state_dict(state)


def test_the_cache_follows_the_values_that_a_loader_opened_with(tmp_path):
    def slow(n):
        time.sleep(0.01)
        return [n, os.getpid()]

    values = np.arange(8)
    pipeline = ce.from_table({"n": values}).map(slow, field="n", deterministic=True)
    pipeline = pipeline.batch(8).tuning(cache={"dir": tmp_path})
    first = read(pipeline, epochs=1)[0]["n"]
    with pipeline.loader(workers=1, epochs=1) as loader:
        values += 100
        assert np.array_equal(next(iter(loader))["n"], first), "a hit has the first process's id"
    assert read(pipeline, epochs=1)[0]["n"][:, 0].tolist() == list(range(100, 108))


def test_the_table_is_not_copied_and_outlasts_a_killed_worker():
    def family():
        return set(psutil.Process().children(recursive=True))

    def opened(x):
        return ce.from_table({"x": x, "n": np.arange(len(x))}).batch(64).loader(workers=1)

    def own_bytes():
        return sum(process.memory_full_info().uss for process in family() - others)

    wide = np.ones((1 << 13, 1 << 13), np.float32)
    others = family()
    with opened(wide[:1024]) as loader:
        next(iter(loader))
        baseline = own_bytes()  # It depends on how much this process has imported.
    with opened(wide) as loader:
        batches = iter(loader)
        next(batches)
        assert own_bytes() - baseline < wide.nbytes / 2
        forks = [p for p in family() - others if p.exe() == psutil.Process().exe()]
        (worker,) = (process for process in forks if process.parent() in forks)
        worker.send_signal(signal.SIGKILL)
        assert [batch["n"][0] for batch in batches] == list(range(64, len(wide), 64))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "'b' has 1 rows, but 'a' has 2"),
        ({"a": [1, "x"]}, "column 'a' cannot be read"),
        ({"a": np.zeros(2, complex)}, "column 'a' cannot be read"),
        ({"a": "text"}, "a value for each row"),
        ({}, "has 0 columns"),
        ((np.zeros(2), np.zeros(2)), "dict of arrays"),
    ],
)
def test_what_is_no_table_is_refused(table, message):
    with pytest.raises((ce.PipelineError, TypeError), match=message):
        ce.from_table(table)


def test_a_table_stays_in_its_process():
    pipeline = ce.from_table({"n": [1]})
    for use in (pipeline.to_yaml, lambda: pipeline.loader(remote=[])):
        with pytest.raises(ce.PipelineError, match="as Parquet"):
            use()


def test_from_dataset_names_from_table_for_columns():
    x, y = np.zeros((4, 3)), np.zeros(4)
    for columns in (pd.DataFrame(x), pa.table({"y": y}), {"x": x, "y": y}, (x, y), [x, y], (y, y)):
        with pytest.raises(TypeError, match=r"ce\.from_table"):
            ce.from_dataset(columns)
    for samples in ([x, x], [(x, y)] * 2, x):
        assert "dataset" in repr(ce.from_dataset(samples))


def test_a_loader_sees_all_the_changes_that_were_made_before_it_opened():
    frame = pd.DataFrame({"x": [1, 2, 3], "label": ["a", "b", "c"]})
    pipeline = ce.from_table(frame).batch(3)
    frame.iloc[:] = frame.iloc[::-1].to_numpy()
    frame["z"] = frame.x * 100
    (batch,) = read(pipeline)
    assert {name: list(batch[name]) for name in frame} == frame.to_dict("list")


def test_series_that_pair_in_two_ways_are_refused():
    x = pd.Series([0, 1, 2], index=[7, 8, 9])
    with pytest.raises(ce.PipelineError, match="same index in different orders"):
        ce.from_table({"x": x, "y": x.iloc[::-1]})
    (batch,) = read(ce.from_table({"x": x, "y": x.reset_index(drop=True)}).batch(3))
    assert batch["x"].tolist() == batch["y"].tolist() == [0, 1, 2]
