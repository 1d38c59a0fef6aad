"""The arrow source, against pyarrow, Hugging Face's datasets and the parquet source."""

import decimal
import io
import itertools
import json
import os
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import buckets
import datasets
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from PIL import Image

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")


def write(path, table, form="stream", rows=None, **options):
    new = pa.ipc.new_stream if form == "stream" else pa.ipc.new_file
    with new(str(path), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return path


def plain(value):
    if isinstance(value, dict):
        return {name: plain(member) for name, member in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def samples(pipeline, **options):
    """Without their keys, and with the type of each array."""
    with pipeline.loader(format="numpy", **options) as loader:
        return [
            {k: (plain(v), getattr(v, "dtype", None)) for k, v in sample.items() if k != "key"}
            for sample in loader
        ]


def column(pipeline, name, **options):
    with pipeline.batch(512, fields={name: "list"}).loader(format="numpy", **options) as loader:
        return [plain(value) for batch in loader for value in batch[name]]


def random_column(rng, depth=0):
    """Returns a type, and a function that draws a value of it."""
    leaves = [
        (pa.bool_(), lambda: rng.random() < 0.5),
        (rng.choice([pa.int8(), pa.int32(), pa.int64()]), lambda: rng.randint(-128, 127)),
        (rng.choice([pa.uint8(), pa.uint16(), pa.uint64()]), lambda: rng.randint(0, 255)),
        (rng.choice([pa.float16(), pa.float32(), pa.float64()]), lambda: rng.randint(-9, 9) / 4),
        (rng.choice([pa.string(), pa.large_string()]), lambda: "é" * rng.randrange(12)),
        (rng.choice([pa.binary(), pa.large_binary()]), lambda: rng.randbytes(rng.randrange(20))),
        (pa.binary(3), lambda: rng.randbytes(3)),
        (pa.decimal128(9, 2), lambda: decimal.Decimal(rng.randint(-999, 999)) / 100),
        (pa.decimal256(50, 0), lambda: decimal.Decimal(rng.randint(-999, 999))),
        (rng.choice([pa.date32(), pa.timestamp("us"), pa.duration("s")]), lambda: rng.randrange(9)),
        (pa.dictionary(pa.int8(), pa.string()), lambda: rng.choice(["", "a", "bc"])),
        (pa.null(), lambda: None),
    ]
    form = rng.choice(["leaf", "leaf", "list", "struct", "map"]) if depth < 3 else "leaf"
    inner = [random_column(rng, depth + 1) for _ in range(2 * (form != "leaf"))]
    if form == "leaf":
        kind, draw = rng.choice(leaves)
    elif form == "list":
        kind = rng.choice([pa.list_, pa.large_list])(inner[0][0])
        draw = lambda: [inner[0][1]() for _ in range(rng.randrange(4))]  # noqa: E731
    elif form == "map":
        kind = pa.map_(pa.string(), inner[0][0])
        draw = lambda: [(str(k), inner[0][1]()) for k in range(rng.randrange(3))]  # noqa: E731
    else:
        kind = pa.struct({"b": inner[0][0], "a": inner[1][0]})
        draw = lambda: {"b": inner[0][1](), "a": inner[1][1]()}  # noqa: E731
    nulls = rng.choice([0, 0.3])
    return kind, lambda: None if rng.random() < nulls else draw()


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("stream", {}),
        ("stream", {"compression": "zstd", "rows": 7}),
        ("stream", {"use_legacy_format": True, "metadata_version": pa.ipc.MetadataVersion.V4}),
        ("file", {"compression": "lz4"}),
        ("file", {"rows": 13}),
    ],
)
def test_random_tables_give_what_parquet_gives(tmp_path, form, options):
    rng = random.Random(f"{form}{list(options)}")
    made = [random_column(rng) for _ in range(60)]
    arrays = [pa.array([draw() for _ in range(40)], kind) for kind, draw in made]
    table = pa.table(arrays, names=["key", *(f"c{n}" for n in range(59))])
    pq.write_table(table, tmp_path / "t.parquet")
    path = write(tmp_path / "t.arrow", table, form, **options)
    want = samples(ce.parquet(tmp_path / "t.parquet"))
    assert samples(ce.arrow(path)) == want
    assert samples(ce.arrow(path, stream=True)) == want


def test_an_empty_object_in_a_list_of_objects_is_not_null(tmp_path):
    """A tool that takes no arguments has one."""
    calls = [{"f": {"arguments": {}, "all": [{}, None]}}, {"f": {"all": []}}, {"f": None}, None]
    table = pa.Table.from_pylist([{"calls": calls[i:]} for i in range(5)] + [{"calls": calls}])
    got = samples(ce.arrow(write(tmp_path / "t.arrow", table, rows=4)))
    assert [sample["calls"][0] for sample in got] == table["calls"].to_pylist()


def test_layouts_that_only_arrow_has(tmp_path):
    texts = ["short", None, "a text that is too long to lie in its view", "", "x" * 13] * 3
    lists = [[1, 2], None, [], [3], [1, 2]] * 3
    arrays = {
        "views": pa.array(texts, pa.string_view()),
        "list_views": pa.ListViewArray.from_arrays([3, 0, 1] * 5, [1, 4, 0] * 5, [5, 6, 7, 8]),
        "large_list_views": pa.array(lists, pa.large_list_view(pa.int8())),
        "fixed": pa.array([[1, 2], None, [3, None]] * 5, pa.list_(pa.int16(), 2)),
        "runs": pa.RunEndEncodedArray.from_arrays([2, 9, 15], ["a", None, "b"]),
        "coded_lists": pa.DictionaryArray.from_arrays([3, 0, None, 1, 2] * 3, lists),
        "wide_index": pa.DictionaryArray.from_arrays(pa.array([200] * 15, pa.uint8()), range(256)),
    }
    times = {"days": pa.date64(), "seconds": pa.timestamp("s"), "clock": pa.time64("ns")}
    numbers = [86_400_000 * n for n in range(15)]
    table = pa.table(arrays | {name: pa.array(numbers, kind) for name, kind in times.items()})
    want = {name: array.to_pylist() for name, array in arrays.items()}
    want |= dict.fromkeys(times, numbers)
    got = samples(ce.arrow(write(tmp_path / "t.arrow", table, rows=4)))
    assert {name: [sample[name][0] for sample in got] for name in want} == want


@pytest.mark.parametrize("deltas", [False, True])
def test_a_dictionary_may_change_between_batches(tmp_path, deltas):
    parts = [pa.DictionaryArray.from_arrays([n, 0, n - 1], list("abcd")[: n + 1]) for n in (1, 3)]
    parts.append(pa.DictionaryArray.from_arrays([0], ["z"]))
    table = pa.table({"x": pa.chunked_array(parts)})
    path = write(tmp_path / "t.arrow", table, emit_dictionary_deltas=deltas)
    assert column(ce.arrow(path), "x") == table["x"].to_pylist()


def test_tensors_and_files_that_differ(tmp_path):
    cubes = np.arange(48, dtype=np.float32).reshape(2, 2, 3, 4)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(cubes)
    (tmp_path / "lang=en").mkdir()
    pyarrow.feather.write_feather(pa.table({"t": tensors}), tmp_path / "lang=en/a.feather")
    assert column(ce.arrow(tmp_path), "t") == cubes.tolist()
    assert column(ce.arrow(tmp_path), "lang") == ["en"] * 2
    for name, dtype in ("a", np.int32), ("b", np.int64):
        write(tmp_path / f"{name}.arrow", pa.table({"n": np.arange(20_000, dtype=dtype)}))
    assert column(ce.arrow(tmp_path / "*.arrow"), "n") == [*range(20_000)] * 2


@pytest.fixture(scope="module")
def tokens():
    """Row n has the id n, and 12 MB make several blocks."""
    lengths = np.random.default_rng(0).integers(0, 2000, 1500)
    ids = pa.ListArray.from_arrays([0, *lengths.cumsum()], np.repeat(np.arange(1500), lengths))
    blobs = [None if n % 7 == 0 else bytes([n % 256]) * 200 for n in range(1500)]
    return pa.table({"id": np.arange(1500), "ids": ids, "blob": blobs})


def check_tokens(source, tokens, **options):
    rows = source.shuffle().batch(100, fields={"ids": "jagged"})
    lengths, seen = pa.compute.list_value_length(tokens["ids"]).to_numpy(), []
    with rows.loader(format="numpy", **options) as loader:
        for batch in loader:
            assert np.array_equal(batch["ids"], np.repeat(batch["id"], lengths[batch["id"]]))
            if "blob" in batch:
                assert list(batch["blob"]) == tokens["blob"].take(batch["id"]).to_pylist()
            seen += batch["id"].tolist()
    return seen


@pytest.mark.parametrize(
    "options", [{}, {"rows": 100}, {"rows": 3}, {"compression": "lz4"}, {"compression": "zstd"}]
)
def test_large_and_small_batches(tmp_path, tokens, options):
    path = write(tmp_path / "t.arrow", tokens, **options)
    order = check_tokens(ce.arrow(path), tokens)
    assert sorted(order) == [*range(1500)] != order
    assert check_tokens(ce.arrow(path, columns=["id", "ids"]), tokens) == order


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_compressed_batch_of_several_blocks(tmp_path, compression):
    table = pa.table({"x": [bytes([n]) * 500_000 for n in range(80)]})
    path = write(tmp_path / "t.arrow", table, "file", compression=compression)
    assert column(ce.arrow(path), "x") == table["x"].to_pylist()


@pytest.mark.parametrize("options", [{"shuffle_by": "block"}, {"stream": True}])
def test_ranks_and_resume(tmp_path, tokens, options):
    for n in range(2):
        write(tmp_path / f"{n}.arrow", tokens[750 * n :][:750], rows=100)
    source = ce.arrow(tmp_path, columns=["id", "ids"], **options)
    parts = [check_tokens(source, tokens, rank=rank, world_size=2, even=False) for rank in (0, 1)]
    assert sorted(parts[0] + parts[1]) == [*range(1500)]
    rows = source.shuffle().select("id").batch(100)
    with rows.loader() as loader:
        batches = iter(loader)
        first = next(batches)
        assert first["key"][0] == "{}.arrow:{}".format(*divmod(int(first["id"][0]), 750))
        state = loader.state_dict()
        rest = [batch["id"].tolist() for batch in batches]
    with rows.loader() as loader:
        loader.load_state_dict(state)
        assert [batch["id"].tolist() for batch in loader] == rest


def test_a_server_is_asked_only_for_the_chosen_columns(tmp_path, tokens):
    content, sent = write(tmp_path / "t.arrow", tokens, "file").read_bytes(), []

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, re.findall(r"\d+", self.headers["Range"] or "0-0"))
            part = content[first : last + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(content)}")
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            sent.append(self.wfile.write(part))

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/t.arrow"
        assert column(ce.arrow(url, columns="id"), "id") == [*range(1500)]
        assert sum(sent) < len(content) / 10
        local = check_tokens(ce.arrow(tmp_path / "t.arrow"), tokens)
        assert check_tokens(ce.arrow(url), tokens) == local
        server.shutdown()


@pytest.fixture(scope="module")
def saved():
    def png(n):
        Image.new("RGB", (3, 2), (n, 0, 0)).save(out := io.BytesIO(), "PNG")
        return {"bytes": out.getvalue(), "path": f"{n}.png"}

    features = {
        "id": datasets.Value("int64"),
        "label": datasets.ClassLabel(names=["no", "yes"]),
        "image": datasets.Image(),
        "images": datasets.List(datasets.Image()),
        "audio": datasets.Audio(decode=False),
        "grid": datasets.Array2D((2, 2), "int16"),
        "extra": datasets.Json(),
        "messages": datasets.List({"role": datasets.Value("string"), "more": datasets.Json()}),
    }
    rows = [
        {
            "id": n,
            "label": n % 2,
            "image": png(n),
            "images": [png(n)] * (n % 3),
            "audio": {"bytes": b"RIFF", "path": "a.wav"},
            "grid": [[n, 1], [2, 3]],
            "extra": {"n": [n, "a"]},
            "messages": [{"role": "user", "more": {"k": n}}],
        }
        for n in range(9)
    ]
    datasets.disable_progress_bars()
    return datasets.Dataset.from_list(rows, datasets.Features(features))


def test_a_saved_dataset(tmp_path, saved):
    saved.save_to_disk(tmp_path / "saved", num_shards=3)
    saved.to_parquet(tmp_path / "t.parquet")
    source = ce.arrow(tmp_path / "saved")
    assert samples(source) == samples(ce.parquet(tmp_path / "t.parquet"))
    decoded = source.map(image.decode(), ce.each([image.decode()])).batch(9)
    with decoded.loader(format="numpy") as loader:
        assert (len(loader), loader.classes) == (1, ["no", "yes"])
        (batch,) = loader
    for name in "label", "image", "images", "grid":
        assert plain(batch[name]) == [np.array(value).tolist() for value in saved[name]]


def test_state_says_which_files_are_read_and_in_which_order(tmp_path, saved):
    saved.select_columns("id").save_to_disk(tmp_path, num_shards=3)
    datasets.load_from_disk(tmp_path).map(lambda row: {"id": -1})
    assert list(tmp_path.glob("cache-*.arrow"))
    state = json.loads((tmp_path / "state.json").read_text())
    state["_data_files"].reverse()
    (tmp_path / "state.json").write_text(json.dumps(state))
    assert column(ce.arrow(tmp_path), "id") == list(datasets.load_from_disk(tmp_path)["id"])
    (tmp_path / "data-00001-of-00003.arrow").unlink()
    with pytest.raises(ce.PipelineError, match=r"lists data-00001-of-00003\.arrow, which is miss"):
        column(ce.arrow(tmp_path), "id")
    assert column(ce.arrow(tmp_path, exclude="data-00001*"), "id") == [6, 7, 8, 0, 1, 2]


def test_splits_are_never_mixed(tmp_path, saved):
    ids = saved.select_columns("id")
    datasets.DatasetDict(train=ids, test=ids.take(2)).save_to_disk(tmp_path / "both")
    for folder in tmp_path, tmp_path / "both":
        with pytest.raises(ce.PipelineError, match=r"splits train, test; open .*both/train"):
            column(ce.arrow(folder), "id")
    assert column(ce.arrow(tmp_path / "both/test"), "id") == [0, 1]
    (cache := tmp_path / "cache").mkdir()
    (cache / "dataset_info.json").write_text('{"splits": {"train": {}, "test": {}}}')
    for split in "train", "test":
        write(cache / f"set-{split}.arrow", pa.table({"id": [1]}))
    with pytest.raises(ce.PipelineError, match="splits test, train"):
        column(ce.arrow(cache), "id")
    assert column(ce.arrow(cache / "*-train*.arrow"), "id") == [1]


@pytest.mark.slow
def test_a_saved_dataset_on_s3(tmp_path, saved, monkeypatch):
    saved.save_to_disk(tmp_path, num_shards=2)
    (tmp_path / "cache-1.arrow").write_bytes(b"not read")
    with buckets.serve() as store:
        for file in tmp_path.iterdir():
            store.put(f"bucket/saved/{file.name}", file.read_bytes())
        monkeypatch.setenv("AWS_ENDPOINT_URL", store.endpoint)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", buckets.KEY_ID)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", buckets.SECRET)
        assert samples(ce.arrow("s3://bucket/saved")) == samples(ce.arrow(tmp_path))


def test_files_that_cannot_be_read_say_why(tmp_path, run_pipeline):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    table = pa.table({"u": union, "n": [1]})
    stream = write(tmp_path / "union.arrow", table).read_bytes()
    file = write(tmp_path / "file.arrow", table, "file").read_bytes()
    assert column(ce.arrow(tmp_path / "union.arrow", columns="n"), "n") == [1]
    for content, columns, message in [
        (stream, None, 'column "u" is a union'),
        (stream[:-8], "n", "its writer was not closed"),
        (stream[:-12], "n", "cut short"),
        (stream * 2, "n", "more bytes after the end"),
        (file[:-3], "n", "cut short"),
        (b"FEA1" + bytes(20), "n", "version 1"),
        (b"PAR1" + bytes(20), "n", "not an Arrow file"),
        (b"", "n", "not an Arrow file"),
    ]:
        (tmp_path / "bad.arrow").write_bytes(content)
        source = {"arrow": {"path": "bad.arrow", "columns": columns}}
        assert re.search(f"bad.arrow.*{message}", run_pipeline({"source": source}, status=2).stderr)


@pytest.mark.parametrize("columns", [["id", "ids"], None], ids=["columns", "rows"])
@pytest.mark.parametrize("cut", [True, False], ids=["cut", "overwritten"])
def test_a_mapped_file_that_changes_ends_the_run(tmp_path, tokens, columns, cut):
    path = write(tmp_path / "t.arrow", tokens)
    rows = ce.arrow(path, columns=columns).shuffle().batch(10, fields={"ids": "jagged"})
    with rows.tuning(cache={"memory": 0}).loader() as loader:
        batches = itertools.chain(*[loader] * 50)
        next(batches)
        if cut:
            os.truncate(path, 0)
        else:
            with path.open("r+b") as file:
                file.write(b"\xff" * path.stat().st_size)
        with pytest.raises(ce.EngineError, match="changed during the run"):
            for batch in batches:
                assert (batch["ids"] >= 0).all()
