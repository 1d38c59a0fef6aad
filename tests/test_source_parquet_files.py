"""Parquet tables whose files differ, or whose values a careless reader would change."""

import datetime
import decimal
import itertools
import json
import os
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")


def write(folder, *files, features=(), **options):
    """Each of files is a dict of columns."""
    folder.mkdir(exist_ok=True)
    for i, (columns, described) in enumerate(itertools.zip_longest(files, features)):
        metadata = described and {"huggingface": json.dumps({"info": {"features": described}})}
        pq.write_table(pa.table(columns, metadata=metadata), folder / f"{i}.parquet", **options)
    return folder


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def read(path, **options):
    with ce.parquet(path, **options).loader(format="numpy") as loader:
        rows = list(loader)
    return {name: [plain(row[name]) for row in rows] for name in rows[0] if name != "key"}


def test_times_get_the_finest_unit(tmp_path):
    units = ["ms", "ns", "s", "us"]
    day, noon = datetime.datetime.fromisoformat("1969-03-04"), datetime.time(12, 0, 1)
    files = [
        {
            "at": pa.array([day, None], pa.timestamp(unit)),
            "day": pa.array([day, None], pa.timestamp("us") if unit == "s" else pa.date32()),
            "time": pa.array([noon, None], (pa.time32 if unit in "ms" else pa.time64)(unit)),
            "took": pa.array([datetime.timedelta(seconds=-90), None], pa.duration(unit)),
            "laps": pa.array([[datetime.timedelta(seconds=2)], []], pa.list_(pa.duration(unit))),
        }
        for unit in units
    ]
    since = int(np.datetime64(day, "ns").astype("i8"))
    assert read(write(tmp_path, *files)) == {
        "at": [since, None] * 4,
        "day": [since // 1000, None] * 4,
        "time": [43201 * 10**9, None] * 4,
        "took": [-90 * 10**9, None] * 4,
        "laps": [[2 * 10**9], []] * 4,
    }
    assert read(tmp_path / "0.parquet")["at"] == [since // 10**6, None]
    pq.write_table(pa.table(files[0]), tmp_path / "1.parquet", use_deprecated_int96_timestamps=True)
    assert read(tmp_path)["at"] == [since, None] * 4


def test_times_that_cannot_be_joined(tmp_path):
    never = {"t": pa.array([datetime.datetime.fromisoformat("9999-01-01")], pa.timestamp("us"))}
    with pytest.raises(ce.SampleError, match="does not fit 64 bits"):
        read(write(tmp_path / "a", never, {"t": pa.array([1], pa.timestamp("ns"))}))
    with pytest.raises(ce.SampleError, match="INT96"):
        read(write(tmp_path / "b", never, use_deprecated_int96_timestamps=True))
    for other in [pa.int64(), pa.duration("us")]:
        with pytest.raises(ce.PipelineError, match="but a date or timestamp"):
            read(write(tmp_path / "c", never, {"t": pa.array([1], other)}))


@pytest.mark.parametrize("as_integer", [False, True])
def test_decimals_are_exact_or_the_nearest_float(tmp_path, as_integer):
    rng = random.Random(0)
    ids = [2**53 + 1, -(2**53) - 1, *(rng.randrange(-(10**18) + 1, 10**18) for _ in range(200))]
    long = [2**63 - 1, -(2**63), *ids[2:]]
    whole = [n // 2**10 for n in ids]
    fine = [decimal.Decimal(f"{n}{rng.randrange(10**9):09}e-18") for n in ids]
    columns = {
        "id": pa.array(ids, pa.decimal128(18, 0)),
        "long": pa.array(long, pa.decimal128(38, 0)),
        "whole": pa.array(whole, pa.decimal128(38, 9)),
        "fine": pa.array(fine, pa.decimal256(50, 18)),
    }
    got = read(write(tmp_path, columns, store_decimal_as_integer=as_integer))
    assert got == {"id": ids, "long": long, "whole": whole, "fine": [float(x) for x in fine]}


@pytest.mark.parametrize(("n", "scale"), [(2**63, 0), (-(2**63) - 1, 0), (2**53 + 1, 9)])
def test_a_decimal_that_would_be_rounded_fails_its_row(tmp_path, n, scale):
    write(tmp_path, {"id": pa.array([1, n, 3], pa.decimal128(38, scale))})
    with pytest.raises(ce.SampleError, match=r"row 1.*too many digits"):
        read(tmp_path)


def test_every_pair_of_widths(tmp_path):
    def extremes(dtype):
        if dtype.kind == "f":
            return np.array([-0.1, np.finfo(dtype).max], dtype)
        return np.array(
            [max(np.iinfo(dtype).min, -(2**53)), min(np.iinfo(dtype).max, 2**53)], dtype
        )

    dtypes = [
        np.dtype(d) for d in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
    ]
    pairs = {f"{a}_{b}": (a, b) for a, b in itertools.product(dtypes, repeat=2)}
    files = [{name: extremes(pair[i]) for name, pair in pairs.items()} for i in range(2)]
    with ce.parquet(write(tmp_path, *files)).batch(4).loader(format="numpy") as loader:
        (batch,) = loader
    for name, (a, b) in pairs.items():
        assert batch[name].tolist() == extremes(a).tolist() + extremes(b).tolist(), name
        floats, want = {a.kind == "f", b.kind == "f"}, np.result_type(a, b)
        if floats == {True, False}:
            want = np.float64
        elif floats == {False} and want.kind == "f":
            want = np.int64
        assert batch[name].dtype == want, name


@pytest.mark.parametrize("other", ["i1", "f4"])
def test_widening_never_rounds(tmp_path, other):
    write(tmp_path, {"n": np.array([2**64 - 1], "u8")}, {"n": np.array([-1], other)})
    with pytest.raises(ce.SampleError, match="cannot hold 18446744073709551615 exactly"):
        read(tmp_path)


@pytest.mark.parametrize("statistics", [True, False])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_column_of_nulls_takes_the_type_of_other_files(tmp_path, statistics, version):
    filled = {"s": ["a"], "n": [2**60 + 1], "ids": [[1]], "tags": [["x"]], "t": [5]}
    void = {
        "s": pa.array([None], pa.int32()),
        "n": pa.array([None], pa.float64()),
        "ids": pa.array([None], pa.string()),
        "tags": pa.array([[]], pa.list_(pa.int64())),
        "t": pa.array([None], pa.timestamp("ms")),
    }
    no_rows = {"s": pa.array([], pa.bool_())}
    options = {"write_statistics": statistics, "data_page_version": version}
    assert read(write(tmp_path, void, no_rows, filled, void, **options)) == {
        "s": [None, "a", None],
        "n": [None, 2**60 + 1, None],
        "ids": [None, [1], None],
        "tags": [[], ["x"], []],
        "t": [None, 5, None],
    }


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "lz4", "brotli"])
def test_pages_of_nulls_in_version_2(tmp_path, compression):
    def around(value, gap):
        return ([gap] * 10 + [value] * 10) * 2 + [gap] * 10

    columns = {"n": around(1, None), "s": around("a" * 50, None), "ids": around([1, 2], [])}
    columns["none"] = pa.array([None] * 50, pa.float32())
    options = {"data_page_version": "2.0", "max_rows_per_page": 10, "compression": compression}
    path = write(tmp_path, columns, **options) / "0.parquet"
    want = pq.read_table(path).to_pydict()
    assert read(path) == want

    # pyarrow says that such a page is not compressed, and Spark that it is. This sets the flag that
    # follows the levels' lengths in the header of each page with 10 values, 10 nulls and 10 rows.
    counts, stored = b"\x5c\x15\x14\x15\x14\x15\x14\x15", bytearray(path.read_bytes())
    flags = [at + len(counts) + 5 for at in range(len(stored)) if stored.startswith(counts, at)]
    assert len(flags) == 14
    for at in flags:
        assert stored[at] == 0x12
        stored[at] = 0x11
    path.write_bytes(stored)
    assert read(path) == want


def class_label(*names):
    return {"names": list(names), "_type": "ClassLabel"}


def test_classes_are_joined_by_name(tmp_path):
    columns = {"label": [0, 1, -1], "tags": [[0, 1], [], None], "objects": [{"kind": [1]}] * 3}
    lists = [("cat", "dog"), ("dog", "cat"), ("ant", "cat")]
    features = [
        {
            "label": class_label(*names),
            "tags": {"feature": class_label(*names), "_type": "List"},
            "objects": {"kind": [class_label(*names)]},
        }
        for names in lists
    ]
    write(tmp_path, columns, columns, columns, features=features)
    with ce.parquet(tmp_path).loader() as loader:
        classes = list(loader.classes)
    assert sorted(classes) == ["ant", "cat", "dog"]
    numbers = [[classes.index(name) for name in names] for names in lists]
    assert read(tmp_path) == {
        "label": [n for pair in numbers for n in [*pair, -1]],
        "tags": [tags for pair in numbers for tags in [pair, [], None]],
        "objects": [{"kind": pair[1:]} for pair in numbers for _ in range(3)],
    }


def test_a_file_that_does_not_name_its_classes(tmp_path):
    columns, cat_dog = {"label": [1]}, {"label": class_label("cat", "dog")}
    write(tmp_path, columns, columns, features=[None, cat_dog])
    with ce.parquet(tmp_path).loader() as loader:
        assert [loader.classes[row["label"]] for row in loader] == ["dog", "dog"]
    write(tmp_path, *[columns] * 3, features=[None, cat_dog, {"label": class_label("dog", "cat")}])
    with pytest.raises(ce.PipelineError, match=r"0\.parquet: it does not name the classes"):
        read(tmp_path)


def test_an_image_that_is_only_a_path(tmp_path):
    for name in ["train", "val"]:
        beside, held = {"bytes": None, "path": "a.png"}, {"bytes": b"held", "path": "gone.png"}
        absolute = {"bytes": None, "path": str(tmp_path / "train/a.png")}
        rows = [beside, held, None] if name == "train" else [beside, absolute, beside]
        write(tmp_path / name, {"image": rows, "views": [rows, [], None]})
        (tmp_path / name / "a.png").write_text(name)
    got = read(tmp_path)
    assert got["image"] == [b"train", b"held", None, b"val", b"train", b"val"]
    assert got["views"] == [got["image"][:3], [], None, got["image"][3:], [], None]
    with ce.parquet(tmp_path).select("image").loader() as loader:
        assert [row["image"] for row in loader] == got["image"]


def test_a_path_stays_within_the_data(tmp_path):
    secret = tmp_path / "secret.png"
    secret.write_text("secret")
    (tmp_path / "data").mkdir()
    os.symlink(secret, tmp_path / "data/link.png")
    for path in ["../secret.png", str(secret), "link.png", "gone.png"]:
        write(tmp_path / "data", {"image": [{"bytes": None, "path": path}]})
        with pytest.raises(ce.SampleError, match="no file" if path == "gone.png" else "outside"):
            read(tmp_path / "data")
        assert read(tmp_path / "data", columns="image.path") == {"image.path": [path]}
