"""The csv source on files as people save them, against pandas and Python's own reader."""

import csv
import random

import numpy as np
import pandas as pd
import pytest

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")


def read(path, **options):
    with ce.csv(path, **options).loader(format="numpy") as loader:
        return [{k: v for k, v in row.items() if k != "key"} for row in loader]


@pytest.mark.parametrize(
    ("delimiter", "mark", "missing"),
    [(",", ".", "NA"), (";", ",", "#N/A"), (";", ",", ""), (";", ".", "n/a"), ("\t", ".", "NULL")],
)
def test_a_saved_sheet_equals_pandas(tmp_path, delimiter, mark, missing):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"town": ["NA", "Oslo, NO", 'a;"b"\nc'] * 20, "n": range(60)})
    table["x"] = np.where(rng.random(60) < 0.2, np.nan, rng.normal(0, 1000, 60).round(3))
    title = f"Towns{delimiter * 2}\r\n{delimiter * 2}\r\n"
    options = {"sep": delimiter, "decimal": mark}
    body = table.to_csv(index=False, na_rep=missing, lineterminator="\r\n", **options)
    (tmp_path / "t.csv").write_text(title + body + f"{delimiter * 2}\r\n", "utf-8-sig", newline="")
    options |= {"keep_default_na": False, "na_values": {"x": [missing]}}
    want = pd.read_csv(tmp_path / "t.csv", skiprows=2, nrows=60, **options)
    got = pd.DataFrame(read(tmp_path)).astype({"n": int, "x": float})
    pd.testing.assert_frame_equal(got, want, check_like=True, check_dtype=False)


def test_sentences_with_stray_quotes_equal_python(tmp_path):
    rng = random.Random(1)
    forms = ["{}."] * 20 + ['"{}.', '{}."', '"{}," she said.', '"{}"', 'He said "{}".']
    lines = [f"{i}.mp3\t{rng.choice(forms).format('Come in')}\t{i}\n" for i in range(2000)]
    (tmp_path / "t.tsv").write_text("path\tsentence\tvotes\n" + "".join(lines))
    with open(tmp_path / "t.tsv") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        assert read(tmp_path) == [row | {"votes": int(row["votes"])} for row in rows]


def test_a_checkpoint_fits_once_the_usual_reading_is_stated(tmp_path):
    (tmp_path / "t.csv").write_text('t,x\n"a",0.5\nb,1.5\n')
    with ce.csv(tmp_path).loader() as loader:
        next(iter(loader))
        state = loader.state_dict()
    with ce.csv(tmp_path, quotes=True, decimal=".").loader() as loader:
        loader.load_state_dict(state)
        assert [row["t"] for row in loader] == ["b"]
