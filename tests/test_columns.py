"""Tables that stay in columns give what their rows give, and keys that are made only when read."""

import copy
import json
import pickle
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cedar_engine as ce
from cedar_engine import _keys

ROWS = 700


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Three files. One lacks a column, one has wider ids, and a few rows are bad."""
    folder, rng = tmp_path_factory.mktemp("tables"), np.random.default_rng(0)
    for n, rows in enumerate([300, 250, 150]):
        columns = {
            "id": np.arange(rows, dtype=np.int32 if n else np.int64) + 1000 * n,
            "count": pa.array(rng.integers(0, 50, rows, np.int16), mask=rng.random(rows) < 0.2),
            "rare": np.where(rng.random(rows) < 0.015, -2, rng.random(rows)).astype(np.float32),
            "score": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "flag": rng.random(rows) < 0.5,
            "word": [rng.choice(["a", "", "naïve", None]) for _ in range(rows)],
            "ids": [None if k == 4 else list(range(k)) for k in rng.integers(0, 5, rows)],
            "holes": [[1, None] if (n, i) == (1, 77) else [i] for i in range(rows)],
        }
        if n == 2:
            del columns["count"]
        (folder / f"part={n}").mkdir()
        pq.write_table(pa.table(columns), folder / f"part={n}/t.parquet", row_group_size=40)
    return folder


def workload(rng, folder):
    """Draws a document and a loader's options."""

    def some(*steps):
        return [step for step in steps if rng.random() < 0.5]

    streamed = rng.random() < 0.25
    source = {"parquet": {"path": str(folder), "stream": streamed}}
    if not streamed and rng.random() < 0.15:
        source = {"mix": {"sources": [source, source], "weights": [2, 1]}}
    steps = some("shuffle") + some(
        {"filter": {"min": -0.5}, "field": "score"},
        {"fill_null": {"value": rng.choice([0, -1, 0.5]), "fields": ["score", "ids", "holes"]}},
        {"log1p": "rare"},
        {"cast": "int8", "field": "flag"},
        {"bucketize": {"boundaries": [-1, 0, 1], "fields": "score"}},
    )
    steps.append({"fill_null": {"value": rng.choice([0, 7]), "fields": "count"}})
    steps += some({"clip": {"min": 3, "max": 30.5, "fields": ["count", "ids"]}})
    if rng.random() < 0.6:
        steps.append(
            rng.choice(
                [{"fill_null": {"value": "?", "fields": "word"}}, {"filter": {}, "field": "word"}]
            )
        )
        steps += some({"hash_bucket": {"buckets": 11, "fields": ["word", "part"]}})
    kept = ["id", "word", "ids", "part", *some("holes")]
    if rng.random() < 0.5:
        steps.append({"stack": {"fields": ["count", "rare", "flag", "s*"], "to": "dense"}})
        kept.append("dense")
    else:
        steps.append({"rename": {"a": "count", "b": "count", "count": "rare"}})
        kept += ["a", "b", "count", "score", "flag"]
    joins = {"ids": rng.choice(["jagged", "jagged", "list", {"lengths": "n"}])}
    joins |= {"holes": "list"} if "holes" in kept else {}
    batch = {"size": rng.choice([2, 16, 90, 300]), "fields": joins, "drop_last": rng.random() < 0.2}
    steps += [{"select": kept}, {"batch": batch | ({"pad": True} if rng.random() < 0.3 else {})}]
    steps += some({"cast": "float32", "field": "id"})
    document = {"seed": rng.randrange(99), "source": source, "steps": steps, "lanes": 2}
    if rng.random() < 0.75:
        document["on_error"] = {"skip": {"max_fraction": rng.choice([0.004, 0.5, 0.5])}}
    world = rng.choice([1, 1, 2])
    options = {"world_size": world, "rank": rng.randrange(world)}
    if rng.random() < (0.8 if world > 1 else 0.2):
        options["steps_per_epoch"] = 5
    return document, options


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    return [plain(item) for item in value] if isinstance(value, list) else value


def history(loader, limit=14):
    """What a trainer sees, up to the first error: batches, ends of epochs and checkpoints."""
    events = []
    try:
        while len(events) < limit:
            for batch in loader:
                events.append(({name: plain(v) for name, v in batch.items()}, loader.state_dict()))
                if len(events) == limit:
                    break
            else:
                events.append(("end", loader.stats()["skipped"]))
    except ce.SampleError as error:
        events.append(("error", str(error)))
    return events


@pytest.mark.parametrize("seed", range(40))
def test_columns_give_what_rows_give(tables, tmp_path, seed):
    rng = random.Random(seed)
    document, options = workload(rng, tables)
    (tmp_path / "p.json").write_text(json.dumps(document))
    pipeline = ce.load(tmp_path / "p.json")
    try:
        rows = pipeline.loader(optimize="none", workers=1, **options)
    except ce.PipelineError as error:
        assert "steps_per_epoch" in str(error)  # Several ranks need it after a filter.
        options["steps_per_epoch"] = 3
        rows = pipeline.loader(optimize="none", workers=1, **options)
    with rows, pipeline.loader(workers=rng.choice([1, 3]), **options) as columns:
        want = history(rows)
        assert history(columns) == want
        assert "no row becomes a sample" in str(columns.explain())
        if isinstance(want[0][0], dict) and isinstance(want[1][0], dict):
            columns.load_state_dict(want[0][1])
            assert history(columns, 1) == want[1:2]


def test_explain_says_why_rows_are_needed(tables):
    ids = ce.parquet(tables).select(["id", "word"])
    assert "no row becomes a sample" in ids.batch(8).explain()
    assert "no row becomes a sample" not in ids.batch(8).explain(optimize="none")
    assert "there is no batch step" in ids.explain()
    assert (
        "bucket works on single samples"
        in ids.fill_null("", "word").bucket(field="word").batch(8).explain()
    )


@pytest.fixture
def unread(tables):
    """unread() gives a new batch's keys, and unread.want lists them."""
    with ce.parquet(tables).select("id").batch(ROWS).loader() as loader:

        def keys():
            (batch,) = loader
            return batch["key"]

        sizes = enumerate([300, 250, 150])
        keys.want = [f"part={n}/t.parquet:{row}" for n, rows in sizes for row in range(rows)]
        yield keys


def test_counting_keys_makes_no_string(unread, monkeypatch):
    monkeypatch.setattr(_keys, "_strings", None)
    keys = unread()
    assert isinstance(keys, list) and keys and len(keys) == ROWS


def test_unread_keys_act_as_a_list(unread):
    def extended(keys):
        first = alias = ["x"]
        alias += keys
        return first

    uses = [
        lambda keys: (keys[3], keys[-1], keys[10:20]),
        lambda keys: (keys == unread.want, keys != unread.want),
        lambda keys: unread.want == keys,
        lambda keys: keys == unread(),
        lambda keys: keys + unread(),
        lambda keys: ["x"] + keys,  # noqa: RUF005
        lambda keys: 2 * keys,
        lambda keys: unread.want[5] in keys,
        lambda keys: keys.index(unread.want[5]),
        lambda keys: (keys.append("x"), keys.sort(reverse=True), keys),
        lambda keys: pickle.loads(pickle.dumps(keys)),
        lambda keys: json.dumps({"key": keys}),
        lambda keys: json.dumps(keys, indent=1),
        lambda keys: list(reversed(keys)),
        lambda keys: type(keys)(key for key in keys),  # as Accelerate rebuilds a batch
        lambda keys: np.array(keys).tolist(),
        lambda keys: pa.array(keys).to_pylist(),
        lambda keys: pa.table({"key": keys})["key"].to_pylist(),
        lambda keys: pd.DataFrame({"key": keys})["key"].tolist(),
        *(extended, list, tuple, set, sorted, repr, str, ",".join, copy.copy, copy.deepcopy),
    ]
    for use in uses:
        assert use(unread()) == use(list(unread.want))
    assert type(pickle.loads(pickle.dumps(unread()))) is list
