"""Tables as pandas and Spark leave them, and the steps that work on their columns."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")


def samples(pipeline):
    with pipeline.loader() as loader:
        return [{name: value for name, value in row.items() if name != "key"} for row in loader]


@pytest.fixture
def jsonl(tmp_path):
    def write(rows):
        path = tmp_path / "rows.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return ce.jsonl(path)

    return write


@pytest.mark.parametrize(
    ("box_format", "box"),
    [(None, [1, 2, 5, 8]), ("xywh", [1, 2, 4, 6]), ("cxcywh", [3, 5, 4, 6])],
)
def test_boxes_of_a_table_follow_the_image(box_format, box, tmp_path):
    png = io.BytesIO()
    Image.new("RGB", (20, 10)).save(png, "PNG")
    objects = [{"bbox": [[0, 0, 0, 0], box], "category": [7, 8]}, {"bbox": [], "category": []}]
    mask = [[1] + [0] * 19] * 10
    rows = [{"image": png.getvalue(), "objects": each, "mask": mask} for each in objects]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    pipeline = ce.parquet(tmp_path).map(
        ce.cast("float32", role="boxes", box_format=box_format, field="objects.bbox"),
        ce.cast("int64", role="box_values", field="objects.category"),
        ce.cast("uint8", role="mask", field="mask"),
        image.decode(),
        image.random_flip(1),
        image.sanitize_boxes(),
    )
    (batch,) = samples(pipeline.batch(2))
    assert batch["objects.bbox"][0].tolist() == [[15, 2, 19, 8]]
    assert batch["objects.bbox"][1].shape == (0, 4)
    assert [labels.tolist() for labels in batch["objects.category"]] == [[8], []]
    assert batch["mask"][0].tolist() == [[0] * 19 + [1]] * 10


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"dtype": "float32", "role": "boxes"}, "boxes are count x 4"),
        ({"dtype": "int64", "role": "boxes"}, "float32 or float64"),
        ({"dtype": "uint8", "role": "mask"}, "a mask is height x width"),
        ({"dtype": "float32", "box_format": "xywh"}, "role: boxes"),
        ({"dtype": "string"}, "only a single number"),
    ],
)
def test_casts_that_do_not_fit(params, message, jsonl):
    with pytest.raises(ce.EngineError, match=message):
        samples(jsonl([{"x": [1, 2, 3, 4, 5]}]).map(ce.cast(**params), field="x"))


@pytest.mark.parametrize("first", [-(2**62), 1_700_000_000_000_000_000, 2**63 - 2])
def test_bounds_are_exact_for_large_integers(first, jsonl):
    rows = jsonl({"t": first + i} for i in range(6))
    kept = samples(rows.filter(ce.filter(min=first + 1, max=first + 3), field="t"))
    assert [int(row["t"]) for row in kept] == [first + 1, first + 2, first + 3]


def test_select_takes_a_nested_object(jsonl):
    rows = jsonl([{"meta": {"a": 1, "b": {"c": 2}}, "metal": 3}])
    assert samples(rows.select("meta")) == [{"meta": {"a": 1, "b": {"c": 2}}}]


def test_field_steps_are_methods(jsonl, tmp_path):
    (tmp_path / "a.json").write_text('{"n": "7"}')
    rows = jsonl([{"path": "a.json"}]).read_file(to="json", root=tmp_path).parse_json()
    assert samples(rows.cast("int64", field="n").rename({"m": "n"}).select("m")) == [{"m": 7}]


def test_partition_columns(tmp_path):
    rows = [
        {"i": 0, "lang": "a b/é=%", "year": 2024, "zip": "007"},
        {"i": 1, "lang": None, "year": -1, "zip": "12"},
        {"i": 2, "lang": "en", "year": 2024, "zip": "12"},
    ]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path, ["lang", "year", "zip"])
    (tmp_path / "_SUCCESS").touch()
    for path in (tmp_path, tmp_path / "**/*"):
        assert sorted(samples(ce.parquet(path)), key=lambda row: row["i"]) == rows
    years = samples(ce.parquet(tmp_path, columns=["year"]).batch(3))
    assert [(list(batch), sorted(batch["year"])) for batch in years] == [
        (["year"], [-1, 2024, 2024])
    ]


@pytest.mark.parametrize(
    ("types", "joined"),
    [("int32 int64", "int64"), ("float64 int64", "float64"), ("int32 int64 float32", "float64")],
)
def test_files_with_numbers_of_different_types(types, joined, tmp_path):
    for name in types.split():
        schema = pa.schema({"x": name, "xs": pa.list_(pa.type_for_alias(name))})
        pq.write_table(pa.table({"x": [-3], "xs": [[-1, 2]]}, schema), tmp_path / f"{name}.parquet")
    count = len(types.split())
    (batch,) = samples(ce.parquet(tmp_path).batch(count))
    assert batch["x"].dtype == batch["xs"].dtype == joined
    assert (batch["x"].tolist(), batch["xs"].tolist()) == ([-3] * count, [[-1, 2]] * count)


def test_joining_files_rounds_no_integer(tmp_path):
    pq.write_table(pa.table({"x": [0.5]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [2**53 + 1]}), tmp_path / "b.parquet")
    with pytest.raises(ce.SampleError, match=r"b\.parquet row 0.*cannot hold 9007199254740993"):
        samples(ce.parquet(tmp_path))


@pytest.mark.parametrize(("other", "advice"), [("null", "`filter`"), ("0.5", "`cast`")])
def test_batch_advises_on_unlike_values(other, advice, jsonl):
    rows = jsonl([{"json": '{"x": 1}'}, {"json": f'{{"x": {other}}}'}])
    with pytest.raises(ce.SampleError, match=advice):
        samples(rows.parse_json().batch(2))
