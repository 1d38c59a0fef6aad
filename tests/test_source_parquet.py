"""The parquet source, against pyarrow."""

import datetime
import decimal
import io
import json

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
    got = read(path, want)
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
