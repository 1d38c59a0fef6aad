"""Which files a source reads, against the libraries that write and list them."""

import bz2
import json
import lzma
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import webdataset

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")
PACKERS = {"xz": lzma.compress, "BZ2": bz2.compress}


def column(pipeline, name):
    with pipeline.loader(format="numpy") as loader:
        return [sample[name] for sample in loader]


@pytest.mark.parametrize("extension", PACKERS)
def test_xz_and_bzip2_give_the_rows_of_the_plain_file(tmp_path, extension):
    rng, pack = random.Random(0), PACKERS[extension]
    texts = [rng.randbytes(300).hex() for _ in range(1000)]
    lines = [json.dumps({"text": text}).encode() + b"\n" for text in texts]
    (tmp_path / "a.jsonl").write_bytes(lines[0])
    # Parallel compressors write several streams in a row.
    streams = pack(b"".join(lines[1:400])) + pack(b"".join(lines[400:]))
    (tmp_path / f"b.jsonl.{extension}").write_bytes(streams)
    (tmp_path / f"c.jsonl.{extension}").write_bytes(pack(b""))
    assert column(ce.jsonl(tmp_path), "text") == texts
    assert sorted(column(ce.jsonl(tmp_path).shuffle(), "text")) == sorted(texts)


@pytest.mark.parametrize("extension", PACKERS)
def test_a_packed_file_that_is_cut_or_damaged_is_refused(tmp_path, extension):
    whole, path = PACKERS[extension](b"a line\n" * 50), tmp_path / f"a.txt.{extension}"
    flipped = whole[:40] + bytes([whole[40] ^ 1]) + whole[41:]
    for content in [flipped, *(whole[:size] for size in range(12, len(whole), 4))]:
        path.write_bytes(content)
        with pytest.raises(ce.PipelineError, match=r"cut short|damaged"):
            ce.lines(path).loader()


def test_packed_shards_and_tokens(tmp_path):
    with webdataset.TarWriter(str(tmp_path / "plain")) as writer:
        writer.write({"__key__": "a", "cls": 7})
    shard = (tmp_path / "plain").read_bytes()
    (tmp_path / "plain").unlink()
    (tmp_path / "0.tar.xz").write_bytes(lzma.compress(shard))
    (tmp_path / "1.tbz2").write_bytes(bz2.compress(shard))
    for stream in (False, True):
        assert column(ce.webdataset(tmp_path, stream=stream), "cls") == [7, 7]
    (tmp_path / "t.bin.xz").write_bytes(lzma.compress(np.arange(4, dtype="<u2").tobytes()))
    (tokens,) = column(ce.tokens(tmp_path, length=4, dtype="uint16"), "tokens")
    assert tokens.tolist() == [0, 1, 2, 3]


def test_a_parquet_folder_gives_the_rows_that_pyarrow_reads(tmp_path):
    rng = random.Random(1)
    parts = ["a", "b", "_staging", "_temporary", ".hidden", "c_"]
    for n in range(60):
        path = tmp_path.joinpath(*rng.choices(parts, k=rng.randint(0, 2)))
        path.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"n": [n]}), path / f"{rng.choice(['', '', '_', '.'])}{n}.parquet")
    want = sorted(pq.read_table(tmp_path)["n"].to_pylist())
    assert 5 < len(want) < 40
    assert sorted(column(ce.parquet(tmp_path), "n")) == want
    assert sorted(column(ce.parquet(tmp_path / "**/*.parquet"), "n")) == want


def test_a_checkpoint_fits_while_exclude_keeps_the_samples(tmp_path):
    (tmp_path / "a.txt").write_text("1\n2\n3\n")
    with ce.lines(tmp_path).loader() as loader:
        next(iter(loader))
        state = loader.state_dict()
    (tmp_path / "b.txt").write_text("4\n")
    with ce.lines(tmp_path, exclude="b.txt").loader() as loader:
        loader.load_state_dict(state)
        assert [sample["text"] for sample in loader] == ["2", "3"]
    with ce.lines(tmp_path, exclude="a.txt").loader() as loader, pytest.raises(ce.PipelineError):
        loader.load_state_dict(state)
