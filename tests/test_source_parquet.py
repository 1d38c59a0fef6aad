"""The parquet source, against pyarrow."""

import datetime
import decimal
import io
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")


def leaves(name, kind, values):
    """Flattens a column as the source should: a field for each leaf, inside the same lists."""
    if pa.types.is_map(kind):
        values = [v and [{"key": k, "value": x} for k, x in v] for v in values]
        kind = pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type}))
    inner = kind
    while hasattr(inner, "value_type"):
        inner = inner.value_type
    if not pa.types.is_struct(inner):
        return {name: values}

    def pick(value, member):
        return (
            [pick(v, member) for v in value] if isinstance(value, list) else value and value[member]
        )

    fields = {}
    for member in inner:
        fields |= leaves(f"{name}.{member.name}", member.type, pick(values, member.name))
    return fields


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, decimal.Decimal):
        return float(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def as_stored(kind):
    """Times are integers, in the unit that they are stored in."""
    if pa.types.is_struct(kind):
        return pa.struct([member.with_type(as_stored(member.type)) for member in kind])
    return getattr(pa, f"int{kind.bit_width}")() if pa.types.is_temporal(kind) else kind


def read(path, fields, **options):
    source = ce.parquet(path, **options).batch(4096, fields=dict.fromkeys(fields, "list"))
    with source.loader(format="numpy") as loader:
        batches = list(loader)
    assert set(batches[0]) == {"key", *fields}
    return {name: [plain(v) for batch in batches for v in batch[name]] for name in fields}


def check(path):
    table, want = pq.read_table(path), {}
    for field, column in zip(table.schema, table.columns, strict=True):
        values = plain(column.cast(as_stored(field.type)).to_pylist())
        want |= leaves(field.name, field.type, values)
    for stream in (False, True):
        got = read(path, want, stream=stream)
        for name, values in want.items():
            assert got[name] == values, f"{path.name}: {name}"


def every_type():
    numbers = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
    columns = {n: pa.array([np.iinfo(n).min, None, np.iinfo(n).max], n) for n in numbers}
    columns |= {n: pa.array(np.array([0.5, -np.inf, 1e-3], n)) for n in ["f2", "f4", "f8"]}
    money = [decimal.Decimal("-12.34"), None, decimal.Decimal("99999.01")]
    return pa.table(
        {
            **columns,
            "bool": [True, None, False],
            "text": ["é", "", None],
            "bytes": [b"\xff", None, b""],
            "fixed": pa.array([b"ab", None, b"cd"], pa.binary(2)),
            "nothing": [None] * 3,
            "money": pa.array(money, pa.decimal128(7, 2)),
            "day": [datetime.date(1960, 1, 2), None, datetime.date(2030, 3, 4)],
            "time": pa.array([-5, None, 10**15], pa.timestamp("us")),
            "ids": [[1, 2], [], None],
            "holes": [[1, None], [None], [3]],
            "boxes": [[[1.0, 2.0], [3.0, 4.0]], [[], None, [5.0]], []],
            "vector": pa.array([[1, 2]] * 3, pa.list_(pa.float32(), 2)),
            "meta": [{"a": {"b": 1}, "c": ["x"]}, None, {"a": None, "c": []}],
            "chat": [[{"role": "a", "ids": [1]}, None], [], [{"role": None, "ids": []}]],
            "map": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int32())),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zstd", "data_page_version": "2.0", "row_group_size": 2},
        {"compression": "gzip", "use_dictionary": False, "store_decimal_as_integer": True},
        {"compression": "lz4", "use_compliant_nested_type": False, "write_statistics": False},
        {"compression": "brotli", "write_page_checksum": True},
    ],
)
def test_every_type(tmp_path, options):
    pq.write_table(every_type(), tmp_path / "t.parquet", **options)
    check(tmp_path / "t.parquet")


def tensors(array, permutation=None):
    kind = pa.fixed_shape_tensor(pa.float32(), array.shape[1:], permutation=permutation)
    flat = pa.array(array.reshape(len(array), -1).tolist(), kind.storage_type)
    return pa.ExtensionArray.from_storage(kind, flat)


CUBES = np.arange(4 * 24, dtype=np.float32).reshape(4, 2, 3, 4)


@pytest.mark.parametrize("permutation", [None, [0, 2, 1], [2, 0, 1]])
def test_fixed_shape_tensors(tmp_path, permutation):
    column = tensors(CUBES, permutation)
    table = {
        "before": [{"a": 1, "b": ["x"]}] * 4,
        "t": column,
        "inside": pa.StructArray.from_arrays([pa.array("abcd"), column], ["name", "t"]),
        "several": pa.ListArray.from_arrays([0, 1, 1, 4, 4], column),
    }
    pq.write_table(pa.table(table), tmp_path / "t.parquet")
    want = CUBES.transpose(0, *(1 + i for i in permutation or range(3)))
    if permutation != [2, 0, 1]:
        stored = pq.read_table(tmp_path / "t.parquet")["t"].combine_chunks()
        np.testing.assert_array_equal(stored.to_numpy_ndarray(), want)
    with ce.parquet(tmp_path).batch(4, fields={"several": "list"}).loader(format="numpy") as loader:
        (batch,) = loader
    np.testing.assert_array_equal(batch["t"], want, strict=True)
    np.testing.assert_array_equal(batch["inside.t"], want, strict=True)
    for got, rows in zip(batch["several"], [want[:1], want[:0], want[1:], want[:0]], strict=True):
        np.testing.assert_array_equal(got, rows, strict=True)


def test_each_file_has_its_own_tensor_shape(tmp_path):
    parts = [CUBES, CUBES.reshape(4, 6, 4)]
    for i, part in enumerate(parts):
        pq.write_table(pa.table({"t": tensors(part)}), tmp_path / f"{i}.parquet")
    assert read(tmp_path, ["t"])["t"] == parts[0].tolist() + parts[1].tolist()


def write_extension(path, storage, name, metadata):
    marks = {"ARROW:extension:name": name, "ARROW:extension:metadata": metadata}
    pq.write_table(pa.table([storage], pa.schema([pa.field("t", storage.type, True, marks)])), path)


@pytest.mark.parametrize("metadata", [b"[2, 300]", pickle.dumps((2, 300))])
def test_tensors_of_ray(tmp_path, metadata):
    want = np.arange(600).reshape(2, 300)
    storage = pa.array([want.ravel(), None, [1]], pa.large_list(pa.int64()))
    write_extension(tmp_path / "a.parquet", storage[:2], "ray.data.arrow_tensor_v2", metadata)
    assert read(tmp_path, ["t"])["t"] == [want.tolist(), None]
    write_extension(tmp_path / "a.parquet", storage, "ray.data.arrow_tensor_v2", metadata)
    with pytest.raises(ce.SampleError, match=r"row 2.*has 1 elements, but the shape \[2 300\]"):
        read(tmp_path, ["t"])


@pytest.mark.parametrize(
    ("name", "metadata"),
    [("arrow.variable_shape_tensor", "{}"), ("ray.data.arrow_variable_shaped_tensor", "2")],
)
def test_variable_shape_tensors(tmp_path, name, metadata):
    want = [np.arange(6).reshape(2, 3), np.arange(4).reshape(4, 1), np.zeros((0, 4), int)]
    kind = pa.struct({"data": pa.list_(pa.int64()), "shape": pa.list_(pa.int32(), 2)})
    storage = pa.array([{"data": a.ravel(), "shape": a.shape} for a in want], kind)
    write_extension(tmp_path / "a.parquet", storage, name, metadata)
    with ce.parquet(tmp_path).select("t").loader(format="numpy") as loader:
        for got, array in zip(loader, want, strict=True):
            np.testing.assert_array_equal(got["t"], array, strict=True)


def test_files_of_other_writers(real_data):
    if not real_data:
        pytest.skip("CEDAR_TEST_DATA is not set")
    paths = sorted(real_data.glob("parquet/*.parquet"))
    assert paths
    for path in paths:
        check(path)


@pytest.mark.parametrize("options", [{}, {"data_page_version": "2.0"}, {"write_page_index": True}])
def test_one_huge_row_group_is_read_by_page(tmp_path, options):
    rows = 12000
    ids = np.arange(rows)
    table = pa.table(
        {
            "id": ids,
            "text": [f"{i:08}" * (i % 900) for i in ids],
            "ids": [np.arange(i, i + i % 50) for i in ids],
            "word": [f"w{i % 7}" for i in ids],
        }
    )
    pq.write_table(
        table, tmp_path / "t.parquet", data_page_size=100_000, write_batch_size=100, **options
    )
    source = ce.parquet(tmp_path).shuffle().batch(1000, fields={"ids": {"pad_value": 0}})
    seen = []
    with source.loader(format="numpy") as loader:
        for batch in loader:
            seen += batch["id"].tolist()
            want = table.take(batch["id"])
            assert batch["text"] == want["text"].to_pylist()
            assert batch["word"] == want["word"].to_pylist()
            assert batch["ids"].sum(1).tolist() == [sum(v) for v in want["ids"].to_pylist()]
    assert sorted(seen) == ids.tolist()
    # The first samples come from a few runs of rows, and not from all over the row group.
    assert len({i // 100 for i in seen[:1000]}) < rows // 100 * 0.7


@pytest.fixture(scope="module")
def large_values():
    """Some 20 MB of noise, text, nulls and repeats."""
    rng = np.random.default_rng(0)
    values = [rng.bytes(30_000) + b"%d, " % i * 8000 for i in range(320)]
    values[5::40], values[7::40], values[9::40] = [None] * 8, [b""] * 8, [values[1]] * 8
    return values


@pytest.mark.parametrize(
    ("lists", "options"),
    [
        (False, {}),
        (False, {"use_dictionary": False, "write_page_checksum": True, "write_page_index": True}),
        (True, {"use_dictionary": False, "compression": "zstd", "data_page_version": "2.0"}),
        (True, {"compression": "none"}),
        pytest.param(
            False, {"compression": "gzip", "compression_level": 1}, marks=pytest.mark.slow
        ),
        pytest.param(False, {"compression": "lz4"}, marks=pytest.mark.slow),
        (True, {"use_dictionary": False, "column_encoding": "DELTA_LENGTH_BYTE_ARRAY"}),
    ],
)
def test_a_page_larger_than_the_budget(tmp_path, cli, large_values, lists, options):
    values = large_values
    if lists:
        values = [None, [], *(values[i : i + 2] for i in range(0, len(values), 2))]
    pq.write_table(pa.table({"v": values}), tmp_path / "t.parquet", **options)
    assert read(tmp_path / "t.parquet", ["v"]) == {"v": values}
    assert read(tmp_path / "t.parquet", ["v"], stream=True) == {"v": values}

    def shuffled(memory):
        source = {"parquet": {"path": "t.parquet", "shuffle_by": "block"}}
        steps = ["shuffle", {"batch": {"size": 8, "fields": {"v": "list"}}}]
        document = {"version": 1, "source": source, "steps": steps, "tuning": {"memory": memory}}
        (tmp_path / "p.json").write_text(json.dumps(document))
        done = cli("run", tmp_path / "p.json", "--json", "--digest", "--verbose")
        return json.loads(done.stdout)["digest"], done.stderr

    (tight, log), (ample, ample_log) = shuffled("16MiB"), shuffled("1GiB")
    assert tight == ample
    assert "wait on disk" in log and "wait on disk" not in ample_log


@pytest.mark.parametrize("encoding", ["PLAIN", "BYTE_STREAM_SPLIT"])
def test_a_large_page_of_numbers(tmp_path, encoding):
    want = np.random.default_rng(0).random((600, 4000))
    table = pa.table({"v": pa.FixedSizeListArray.from_arrays(want.ravel(), 4000)})
    options = {"use_dictionary": False, "column_encoding": encoding, "data_page_size": 1 << 30}
    pq.write_table(table, tmp_path / "t.parquet", **options)
    for stream in (False, True):
        with ce.parquet(tmp_path, stream=stream).batch(600).loader(format="numpy") as loader:
            (batch,) = loader
        np.testing.assert_array_equal(batch["v"], want, strict=True)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_encodings_with_nulls_over_many_pages(tmp_path, version):
    rng, rows = np.random.default_rng(0), 3000
    numbers = rng.integers(-100, 100, rows)

    def column(values):
        return pa.array(values, mask=rng.random(rows) < 0.3)

    table = pa.table(
        {
            "flag": column(numbers > 0),
            "small": column(numbers.astype(np.int8)),
            "delta": column(numbers),
            "split": column(numbers.astype(np.float32)),
            "prefixed": column([f"row {n}" for n in numbers]),
            "overflowing": column(rng.integers(0, 1 << 40, rows)),
            "money": column([decimal.Decimal(int(n)) / 4 for n in numbers]),
            "lists": column([[None if k == 3 else k for k in range(n % 5)] for n in numbers]),
        }
    )
    encodings = {
        "delta": "DELTA_BINARY_PACKED",
        "split": "BYTE_STREAM_SPLIT",
        "prefixed": "DELTA_BYTE_ARRAY",
    }
    pq.write_table(
        table,
        tmp_path / "t.parquet",
        data_page_version=version,
        column_encoding=encodings,
        use_dictionary=["small", "overflowing", "money"],
        dictionary_pagesize_limit=2000,
        data_page_size=200,
        write_batch_size=77,
    )
    check(tmp_path / "t.parquet")


def test_damage_in_a_large_page(tmp_path, run_pipeline, large_values):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"v": large_values}), path, write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(large_values[-1][:8], b"12345678"))
    error = run_pipeline({"source": {"parquet": "t.parquet"}}, status=1).stderr
    assert 'column "v": a page fails its checksum' in error


def test_a_portable_index_keeps_no_large_page_of_an_edited_copy(tmp_path, large_values):
    original, copy = tmp_path / "t.parquet", tmp_path / "copy/t.parquet"
    encoding = {"use_dictionary": False, "column_encoding": "DELTA_LENGTH_BYTE_ARRAY"}
    pq.write_table(pa.table({"v": large_values}), original, compression="none", **encoding)
    read(original, ["v"], index_dir=tmp_path / "indexes")
    copy.parent.mkdir()
    copy.write_bytes(original.read_bytes().replace(large_values[80][:8], b"12345678"))
    assert read(copy, ["v"], index_dir=tmp_path / "indexes") == pq.read_table(copy).to_pydict()


def test_hugging_face_images_feed_decode(tmp_path):
    pixels, file = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8), io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    table = pa.table({"image": [{"bytes": file.getvalue(), "path": None}], "label": [1]})
    features = {"label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "t.parquet")
    with ce.parquet(tmp_path).map(image.decode()).batch(1).loader(format="numpy") as loader:
        (batch,) = loader
        assert loader.classes[batch["label"][0]] == "dog"
    np.testing.assert_array_equal(batch["image"][0], pixels)


def test_files_are_joined_by_name(tmp_path, run_pipeline):
    pq.write_table(pa.table({"a": [None], "b": [1], "c": [1]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"c": ["one"], "a": ["x"]}), tmp_path / "1.parquet")
    assert read(tmp_path, ["a", "b"], columns=["a", "b"]) == {"a": [None, "x"], "b": [1, None]}
    error = run_pipeline({"source": {"parquet": "."}}, status=2).stderr
    assert 'column "c" is string here, but i64 in 0.parquet' in error


def test_damage(tmp_path, run_pipeline):
    path = tmp_path / "t.parquet"
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    pq.write_table(pa.table({"good": [1, 2], "bad": ["needle", "x"]}), path, **options)
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b"needle", b"noodle"))
    assert read(path, ["good"], columns="good") == {"good": [1, 2]}
    error = run_pipeline({"source": {"parquet": "t.parquet"}}, status=1).stderr
    assert 't.parquet, rows 0 to 1: column "bad"' in error
    path.write_bytes(whole[:-9])
    assert "cut short" in run_pipeline({"source": {"parquet": "t.parquet"}}, status=2).stderr


@pytest.mark.parametrize("options", [{}, {"data_page_version": "2.0", "write_page_checksum": True}])
def test_dictionaries_that_do_not_fit_the_budget(tmp_path, options):
    rng, rows = np.random.default_rng(0), 240_000
    table = {"id": np.arange(rows), "real": rng.standard_normal(rows, np.float32)}
    table |= {f"n{i}": rng.integers(0, 10 ** (2 + i), rows) for i in range(12)}
    missing = rng.random(rows) < 0.2
    stored = pa.table(table | {"n5": pa.array(table["n5"], mask=missing)})
    table["n5"][missing] = -1
    pq.write_table(stored, tmp_path / "t.parquet", row_group_size=rows // 2, **options)

    def shuffled(memory):
        steps = ["shuffle", {"fill_null": {"value": -1, "fields": "n5"}}, {"batch": {"size": 8000}}]
        source = {"parquet": {"path": "t.parquet"}}
        document = {"version": 1, "source": source, "steps": steps, "tuning": {"memory": memory}}
        (tmp_path / "p.json").write_text(json.dumps(document))
        with ce.load(tmp_path / "p.json").loader(format="numpy") as loader:
            batches = [{name: batch[name].copy() for name in table} for batch in loader]
        return {name: np.concatenate([batch[name] for batch in batches]) for name in table}

    tight, ample = shuffled("32MiB"), shuffled("1GiB")
    np.testing.assert_array_equal(np.sort(tight["id"]), table["id"])
    for name, column in table.items():
        np.testing.assert_array_equal(tight[name], column[ample["id"]])
