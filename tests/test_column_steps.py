"""The column steps and jagged batches, against NumPy, pyarrow and xxhash."""

import csv
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash

import cedar_engine as ce

DENSE, SPARSE = [f"I{i}" for i in range(1, 14)], [f"C{i}" for i in range(1, 27)]
NUMBERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]


def bucket(value, buckets):
    if isinstance(value, int):
        value = (value % 2**64).to_bytes(8, "little")
    return xxhash.xxh64_intdigest(value.encode() if isinstance(value, str) else value) % buckets


@pytest.fixture
def table(tmp_path):
    """table(a=[1, 2]) starts a pipeline on a Parquet file of those columns."""

    def write(**columns):
        pq.write_table(pa.table(columns), tmp_path / "t.parquet")
        return ce.parquet(tmp_path / "t.parquet")

    return write


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    return [plain(item) for item in value] if isinstance(value, list) else value


def batch_of(pipeline, fields=None):
    """The one batch, which must be the same by rows and by columns."""
    batches = []
    for optimize in ("all", "none"):
        with pipeline.batch(4096, fields=fields).loader(optimize=optimize) as loader:
            batches += list(loader)
    first, second = ({name: plain(v) for name, v in batch.items()} for batch in batches)
    assert first == second
    return batches[0]


def same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def test_the_dlrm_example_agrees_with_numpy(repo, tmp_path, run_pipeline):
    rng, rows = np.random.default_rng(0), 5000
    counts = rng.geometric(0.01, (rows, 13)).astype(np.int32) - 4
    missing = rng.random((rows, 13)) < 0.2
    ids = rng.integers(-(2**63), 2**63, (rows, 26))
    history = [rng.integers(0, 2**40, n).tolist() for n in rng.integers(0, 6, rows)]
    columns = {name: pa.array(counts[:, i], mask=missing[:, i]) for i, name in enumerate(DENSE)}
    categories = [ids[:, i].tolist() if i % 2 else [f"{x:x}" for x in ids[:, i]] for i in range(26)]
    columns |= dict(zip(SPARSE, categories, strict=True))
    columns |= {"label": np.arange(rows), "history": [items or None for items in history]}
    (tmp_path / "build/dlrm/clicks").mkdir(parents=True)
    pq.write_table(pa.table(columns), tmp_path / "build/dlrm/clicks/a.parquet", row_group_size=900)
    (tmp_path / "examples").mkdir()
    example = shutil.copy(repo / "examples/dlrm.yaml", tmp_path / "examples")

    run = run_pipeline(tmp_path / example)
    order = run.column("label")
    assert sorted(order) == list(range(rows)) != order.tolist()
    assert sorted(run.batches[0]) == [
        "dense",
        "history",
        "history.lengths",
        "key",
        "label",
        "sparse",
    ]
    assert run.column("key").tolist() == [f"a.parquet:{row}" for row in order]
    dense = np.log1p(np.where(missing, 0, counts).clip(0).astype(np.float32))
    np.testing.assert_allclose(run.column("dense"), dense[order], rtol=3e-7, strict=True)
    same(run.column("sparse"), np.array([[bucket(c[i], 10**6) for c in categories] for i in order]))
    same(run.column("history"), np.array([bucket(x, 10**6) for i in order for x in history[i]]))
    same(run.column("history.lengths"), np.array([len(history[i]) for i in order], np.int32))
    assert run_pipeline(tmp_path / example, "--optimize", "none").digest == run.digest


def test_every_type_of_number(table):
    x = np.random.default_rng(1).integers(0, 120, 100)
    columns = {dtype: x.astype(dtype) for dtype in NUMBERS + FLOATS}
    source = table(**columns)
    logs, clipped = batch_of(source.log1p("*")), batch_of(source.clip(7, 90, "*"))
    buckets = batch_of(source.bucketize([3, 7, 7, 20.5, 100], "*"))
    hashes = batch_of(source.hash_bucket(97, NUMBERS))
    for dtype, column in columns.items():
        want = np.log1p(column.astype("float64" if dtype == "float64" else "float32"))
        np.testing.assert_allclose(
            logs[dtype], want, rtol=2 * np.finfo(want.dtype).eps, strict=True
        )
        same(clipped[dtype], column.clip(7, 90))
        same(buckets[dtype], np.digitize(column, [3, 7, 7, 20.5, 100]))
    for dtype in NUMBERS:
        same(hashes[dtype], np.array([bucket(int(n), 97) for n in x]))


@pytest.mark.parametrize("buckets", [1, 3, 2**20, 2**63 - 1])
def test_hashes_of_extremes_and_text(table, buckets):
    columns = {
        "signed": pa.array([-1, -(2**63), 2**63 - 1]),
        "narrow": pa.array([-1, -128, 0], pa.int8()),
        "unsigned": pa.array([2**64 - 1, 2**63, 0], pa.uint64()),
        "text": pa.array(["", "naïve", "x" * 100]),
        "raw": pa.array([b"\xff", b"", b"\0"]),
    }
    batch = batch_of(table(**columns).hash_bucket(buckets, "*"))
    for name, column in columns.items():
        same(batch[name], np.array([bucket(value, buckets) for value in column.to_pylist()]))


@pytest.mark.parametrize(
    "dtype, edge", [("i8", 2**53 + 1), ("i8", -(2**62) - 1), ("u8", 2**63 + 1)]
)
def test_buckets_of_large_integers_are_exact(table, dtype, edge):
    x = np.array([edge - 1, edge, edge + 1], dtype)
    got = batch_of(table(x=x).bucketize([edge, edge + 1], "x"))["x"]
    same(got, np.digitize(x, x[1:]))


def test_nan_and_infinity_go_as_in_numpy(table):
    x = np.array([np.nan, np.inf, -0.5, 0, 1e-30] * 8, np.float32)
    source = table(x=x)
    np.testing.assert_allclose(batch_of(source.log1p("x"))["x"], np.log1p(x), rtol=3e-7)
    same(batch_of(source.clip(0, 5, "x"))["x"], x.clip(0, 5))
    same(batch_of(source.bucketize([0, 1], "x"))["x"], np.digitize(x, [0, 1]))
    same(batch_of(source.fill_null(7, "x"))["x"], np.where(np.isnan(x), np.float32(7), x))


def test_a_type_widens_only_for_a_number_that_it_cannot_hold(table):
    source = table(x=pa.array([1, None, 200], pa.uint8()), big=[2**62 + 1, 2**62 + 3, 0])
    for value, dtype in [(9, "uint8"), (9.0, "uint8"), (-1, "int64"), (0.5, "float64")]:
        same(batch_of(source.fill_null(value, "x"))["x"], np.array([1, value, 200], dtype))
    source = source.fill_null(0, "x")
    same(batch_of(source.clip(-5, 1e9, "x"))["x"], np.array([1, 0, 200], "uint8"))
    same(batch_of(source.clip(0.5, 1e9, "x"))["x"], np.array([1, 0.5, 200]))
    same(batch_of(source.clip(300, None, "x"))["x"], np.array([300, 300, 300]))
    assert batch_of(source.clip(None, 2**62 + 2, "big"))["big"].tolist() == [
        2**62 + 1,
        2**62 + 2,
        0,
    ]


def test_lists_and_their_nulls(table):
    source = table(
        ids=pa.array([[1, None], None, [], [4]], pa.list_(pa.int32())),
        tags=[["a", None], [], None, ["b"]],
        word=["x", None, "", "z"],
        one=[5, None, 6, None],
    )
    filled = source.fill_null(9, "ids").fill_null("?", ["tags", "word"]).hash_bucket(50, "tags")
    batch = batch_of(filled, dict.fromkeys(["ids", "tags", "one"], "jagged"))
    same(batch["ids"], np.array([1, 9, 4], np.int32))
    same(batch["tags"], np.array([bucket(tag, 50) for tag in "a?b"]))
    assert batch["ids.lengths"].tolist() == batch["tags.lengths"].tolist() == [2, 0, 0, 1]
    assert batch["word"] == ["x", "?", "", "z"]
    assert (batch["one"].tolist(), batch["one.lengths"].tolist()) == ([5, 6], [1, 0, 1, 0])


def test_a_batch_of_null_lists_has_the_type_of_the_column(table):
    source = table(x=pa.array([None, None, [1.5]], pa.list_(pa.float32()))).take(2)
    same(batch_of(source, {"x": "jagged"})["x"], np.empty(0, np.float32))


def test_stack_orders_by_number_and_promotes(table):
    source = table(
        **{f"f{i}": np.array([i, 1], np.int16) for i in (10, 2, 1)}, g=np.float32([0.5, 2])
    )
    same(batch_of(source.stack("f*", "v"))["v"], np.array([[1, 2, 10], [1, 1, 1]], np.int16))
    batch = batch_of(source.stack(["g", "f1?", "f*"], "v"))
    assert sorted(batch) == ["key", "v"]
    same(batch["v"], np.array([[0.5, 10, 1, 2], [2, 1, 1, 1]], np.float32))
    with source.batch(2).log1p("g").stack(["f1", "g"], "v", "float64").loader() as loader:
        np.testing.assert_allclose(
            next(iter(loader))["v"], np.array([[1, np.log(1.5)], [1, np.log(3)]])
        )


def test_every_source_gives_the_same_batch(tmp_path, table):
    rows = [{"n1": 3, "n2": 0.5, "c": "a"}, {"n2": -4.0, "c": "b"}, {"n1": 9, "c": "a"}]
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with open(tmp_path / "t.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, ["n1", "n2", "c"])
        writer.writeheader()
        writer.writerows(rows)
    full = [{name: row.get(name) for name in rows[0]} for row in rows]
    sources = [
        table(**{name: [row[name] for row in full] for name in rows[0]}),
        ce.jsonl(tmp_path / "t.jsonl"),
        ce.csv(tmp_path / "t.csv"),
        ce.from_dataset(full),
    ]
    for source in sources:
        steps = source.fill_null(0, "n*").clip(0, None, "n*").stack("n*", "v", "float32")
        batch = batch_of(steps.log1p(field="v").hash_bucket(10, "c"))
        np.testing.assert_allclose(batch["v"], np.log1p([[3, 0.5], [0, 0], [9, 0]]), rtol=3e-7)
        assert batch["c"].tolist() == [bucket(c, 10) for c in "aba"]


@pytest.mark.parametrize(
    ("step", "column", "message"),
    [
        ({"log1p": "x"}, [1, -1, 2], "holds -1, and log1p needs numbers above -1; put `clip"),
        ({"clip": {"min": 0, "fields": "x"}}, [1, None, 2], "put `fill_null` first"),
        ({"hash_bucket": {"buckets": 5, "fields": "x"}}, ["a", None, "b"], "put `fill_null` first"),
        ({"stack": {"fields": "x", "to": "v"}}, [1, None, 2], "put `fill_null` first"),
        ({"stack": {"fields": "x", "to": "v"}}, [[1], [1, 2], [2]], "stack needs one number"),
        ({"stack": {"fields": "x", "to": "v", "dtype": "int32"}}, [1, 2**31, 2], "does not fit"),
    ],
)
def test_a_bad_row_is_named_or_skipped(table, run_pipeline, step, column, message):
    table(x=column)
    document = {"source": {"parquet": "t.parquet"}, "steps": [step, {"batch": 64}]}
    failed = run_pipeline(document, status=1).stderr
    assert message in failed and "t.parquet:1" in failed and 'field "x"' in failed
    skipping = run_pipeline(document | {"on_error": {"skip": {"max_fraction": 0.3}}})
    assert skipping.column("key").tolist() == ["t.parquet:0", "t.parquet:2"]


def test_what_cannot_work_is_refused_before_any_row_is_read(table):
    source = table(n=[1, None], x=[0.5, 1], s=["a", None], tags=[["a"], []])
    for pipeline, message in [
        (source.log1p("m*"), r'"m\*" matches no field; there are n, s, tags, x'),
        (source.log1p("xx"), 'did you mean "x"'),
        (source.log1p("[x"), "malformed"),
        (source.log1p(), "must name what the step works on"),
        (source.log1p("s"), "it is text"),
        (source.hash_bucket(5, "x"), "it holds floats"),
        (source.fill_null(0, "s"), "give a string"),
        (source.fill_null("", "n"), "give a number"),
        (source.clip(fields="x"), "`min`, `max` or both"),
        (source.clip(2, 1, "x"), "is above `max`"),
        (source.bucketize([2, 1], "x"), "rising order"),
        (source.stack(["x", "s"], "v"), "stack needs one number"),
        (source.stack("x", "n"), "names another field"),
        (source.batch(2, fields={"tags": "jagged"}), "hash_bucket"),
    ]:
        with pytest.raises(ce.PipelineError, match=message):
            pipeline.loader()
