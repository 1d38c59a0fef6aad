"""Streamed sources, against the same sources with an index."""

import csv
import gzip
import io
import json
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")

FILES, ROWS = 3, 40


def table(file):
    ids = range(file * ROWS, (file + 1) * ROWS)
    return [{"id": i, "score": i / 4, "text": f'row "{i}",\n'} for i in ids]


def write_csv(path, rows):
    with path.with_suffix(".csv").open("w", newline="") as out:
        writer = csv.DictWriter(out, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def write_tar(path, rows):
    with tarfile.open(path.with_suffix(".tar"), "w") as tar:
        for row in rows:
            member = tarfile.TarInfo(f"{row['id']}.id")
            member.size = len(str(row["id"]))
            tar.addfile(member, io.BytesIO(str(row["id"]).encode()))


WRITERS = {
    "lines": lambda path, rows: path.with_suffix(".txt").write_text("\n".join(map(str, rows))),
    "jsonl": lambda path, rows: path.with_suffix(".jsonl.gz").write_bytes(
        gzip.compress("\n".join(map(json.dumps, rows)).encode())
    ),
    "csv": write_csv,
    "parquet": lambda path, rows: pq.write_table(
        pa.Table.from_pylist(rows), path.with_suffix(".parquet"), row_group_size=16
    ),
    "arrow": lambda path, rows: feather.write_feather(
        pa.Table.from_pylist(rows), path.with_suffix(".arrow"), chunksize=16
    ),
    "webdataset": write_tar,
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streamed")
    for source, write in WRITERS.items():
        (folder / source).mkdir()
        for file in range(FILES):
            write(folder / source / str(file), table(file))
    return folder


@pytest.mark.parametrize("source", WRITERS)
def test_a_stream_gives_the_batches_of_an_index(data, run_pipeline, source):
    def digest(stream):
        read = {source: {"path": str(data / source), "stream": stream}}
        return run_pipeline({"source": read, "steps": [{"batch": 7}]}).digest

    assert digest(stream=True) == digest(stream=False)


def keys(loader):
    return [key for batch in loader for key in batch["key"]]


def test_streamed_sources_mix_and_resume(data):
    sources = [getattr(ce, name)(data / name, stream=True) for name in ("jsonl", "csv", "parquet")]
    mixed = ce.mix(sources).shuffle().batch(9)
    with mixed.loader(format="numpy") as loader:
        batches = iter(loader)
        first = [next(batches) for _ in range(5)]
        state = loader.state_dict()
        rest = list(batches)
    for batch in first + rest:
        places = [key.split("/")[1].partition(":") for key in batch["key"]]
        assert batch["id"].tolist() == [int(name[0]) * ROWS + int(row) for name, _, row in places]
    assert len(set(keys(first + rest))) == len(keys(first + rest)) == 3 * FILES * ROWS
    assert {key[0] for key in keys(first)} == set("012")
    with mixed.loader(format="numpy") as loader:
        loader.load_state_dict(state)
        assert keys(loader) == keys(rest)


def test_a_mix_is_streamed_in_all_its_sources_or_none(data):
    mixed = ce.mix([ce.csv(data / "csv"), ce.csv(data / "csv", stream=True)])
    with pytest.raises(ce.PipelineError, match="set `stream` alike"):
        mixed.batch(1).loader()


def test_streamed_parquet_files_must_name_the_same_classes(tmp_path):
    def write(file, names):
        features = {"label": {"names": names, "_type": "ClassLabel"}}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        rows = pa.table({"label": np.arange(2)}).replace_schema_metadata(metadata)
        pq.write_table(rows, tmp_path / f"{file}.parquet")

    for file in range(7):
        write(file, ["cat", "dog"])
    write(7, ["dog", "cat"])
    with (
        pytest.raises(ce.SampleError, match=r"7\.parquet row 0.*other classes.*remove `stream`"),
        ce.parquet(tmp_path, stream=True).batch(2).loader(format="numpy") as loader,
    ):
        list(loader)
