"""The MDS source against mosaicml-streaming, and as a Wasm source everywhere that a source runs."""

import io
import json
import pickle
import shutil
import subprocess
import sys
from decimal import Decimal

import buckets
import numpy as np
import pytest
import servers
from PIL import Image

import cedar_engine as ce
from bench import workers


@pytest.fixture(scope="module")
def data(repo, loopback_only, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mds")
    oracle = [sys.executable, repo / "tests/mds_oracle.py", folder]
    subprocess.run([*loopback_only, *oracle], check=True)
    return folder


@pytest.fixture(scope="module")
def expected(data):
    return pickle.loads((data / "samples.pickle").read_bytes())


@pytest.fixture(scope="module")
def module(cli, repo):
    cli("plugin", "build", repo / "plugins/library/mds")
    return repo / "plugins/library/mds/plugin.wasm"


@pytest.fixture(scope="module")
def shards(module):
    return ce.plugin(module).shards


@pytest.fixture
def parts(data, tmp_path):
    """A copy to spoil."""
    return shutil.copytree(data / "parts", tmp_path / "parts")


def samples(pipeline):
    with pipeline.loader(format="numpy") as loader:
        return list(loader)


def ids(pipeline, **options):
    with pipeline.batch(10).loader(format="numpy", **options) as loader:
        return [int(i) for batch in loader for i in batch["id"]]


def assert_same(got, want):
    if isinstance(want, Image.Image):
        got = np.asarray(Image.open(io.BytesIO(got)) if isinstance(got, bytes) else got)
        channel_of_its_own = want.mode == "L"
        assert_same(got[..., 0] if channel_of_its_own else got, np.asarray(want))
    elif isinstance(want, np.ndarray | np.generic):
        np.testing.assert_array_equal(got, want, strict=True)
    elif isinstance(want, list) and want and isinstance(want[0], Image.Image):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif isinstance(want, dict):
        assert json.dumps(got, default=lambda array: array.tolist()) == json.dumps(want)
    else:
        got = got.tolist() if isinstance(got, np.ndarray | np.generic) else got
        assert repr(got) == repr(str(want) if isinstance(want, Decimal) else want)


@pytest.mark.parametrize("name", ["every", "every_zstd"])
def test_every_encoding_is_read_as_the_library_reads_it(shards, data, expected, name):
    for got, want in zip(samples(shards(data / name)), expected[name], strict=True):
        assert got.pop("key").startswith("shard.0000")
        got["key"] = got.pop("key_")
        assert got.keys() == want.keys()
        for column, value in want.items():
            assert_same(got[column], value)


def test_columns_feed_the_usual_steps(shards, data, expected):
    rows = shards(data / "every", columns=["png", "tokens"]).map(ce.image.decode(field="png"))
    (batch,) = samples(rows.batch(12, fields={"png": "list", "tokens": {"pad_value": -1}}))
    assert batch["tokens"][2].tolist() == [0, 1, 2] + [-1] * 9
    assert_same(batch["png"][4], expected["every"][4]["png"])


def test_the_outermost_index_gives_the_files_and_their_order(shards, parts, expected):
    in_order = [sample["id"] for sample in expected["parts"]]
    assert ids(shards(parts)) == in_order == list(range(400))

    # The library leaves a shard beside its compressed copy, and a rewrite leaves old shards.
    packed = parts / "2/shard.00000.mds.gz"
    subprocess.run(["gunzip", "--keep", packed], check=True)
    shutil.copy(parts / "9/shard.00000.mds", parts / "9/shard.00099.mds")
    assert ids(shards(parts)) == in_order

    (parts / "index.json").unlink()
    assert ids(shards(parts)) == [*range(100, 400), *range(100)]
    (parts / "2/index.json").unlink()
    with pytest.raises(ce.EngineError, match=r"mds\.gz seems to hold the same samples"):
        ids(shards(parts))


def test_what_cannot_be_read_says_why(shards, data, parts):
    def refused(message, path, **params):
        with pytest.raises(ce.EngineError, match=message):
            ids(shards(path, **params))

    refused('column "thing" is a pickle .*`columns`', data / "pickled")
    assert ids(shards(data / "pickled", columns=["id"])) == [0, 1, 2]
    refused('no column "label", only id, text', parts, columns=["label"])

    shard = parts / "9/shard.00001.mds"
    shard.write_bytes(shard.read_bytes()[:-5])
    refused(r"shard\.00001\.mds: .* cut short", parts)
    shard.write_bytes(b"something else entirely")
    refused("not an MDS shard", parts)
    shard.unlink()
    refused('index.json: it lists "9/shard.00001.mds", which is not among', parts)
    assert 300 < len(ids(shards(parts, exclude=["9/shard.00001.mds"]))) < 400

    index = json.loads((parts / "3/index.json").read_text())
    index["shards"][0]["raw_data"]["basename"] = "../9/shard.00000.mds"
    (parts / "3/index.json").write_text(json.dumps(index))
    refused("not among the files that `path` names", parts / "3")


def test_damaged_records_fail_alone(shards, data, tmp_path, caplog):
    sound = (data / "every/shard.00000.mds").read_bytes()
    count, first = np.frombuffer(sound[:8], "<u4").tolist()
    rng = np.random.default_rng(0)
    for n in range(100):
        spoilt = np.frombuffer(sound, np.uint8).copy()
        spoilt[rng.integers(first, len(sound), 20)] = rng.integers(0, 256, 20)
        spoilt.tofile(tmp_path / f"{n}.mds")
    read = samples(shards(tmp_path).on_error("skip", max_fraction=0.99))
    assert 0 < len(read) < 100 * count
    assert "panicked" not in caplog.text and "trapped" not in caplog.text


def test_shuffle_ranks_and_resume(shards, parts):
    rows = shards(parts).shuffle()
    first, second = (ids(rows, rank=rank, world_size=2) for rank in range(2))
    assert sorted(first + second) == list(range(400))
    assert len({i // 100 for i in first[:20]}) == 4

    with rows.batch(10).loader(format="numpy") as loader:
        assert len(loader) == 40
        batches = iter(loader)
        next(batches)
        state = loader.state_dict()
        rest = [batch["id"].tolist() for batch in batches]
    with rows.batch(10).loader(format="numpy") as loader:
        loader.load_state_dict(state)
        assert [batch["id"].tolist() for batch in loader] == rest

    shard = parts / "9/shard.00000.mds"
    shard.write_bytes(shard.read_bytes().replace(b"row 3", b"ROW 3"))
    assert samples(shards(parts))[3]["text"] == "ROW 3"
    with (
        pytest.raises(ce.EngineError, match="data"),
        rows.batch(10).loader(format="numpy") as loader,
    ):
        loader.load_state_dict(state)
        next(iter(loader))


@pytest.fixture
def run(cli, module, tmp_path):
    """run(path, *flags) gives the summary of a shuffled run."""

    def run(path, *flags, **options):
        source = {"mds.shards": {"path": str(path)}}
        steps = ["shuffle", {"cast": {"dtype": "float32"}, "field": "id"}, {"batch": {"size": 8}}]
        document = {"plugins": {"mds": str(module)}, "source": source, "steps": steps}
        (tmp_path / "mds.yaml").write_text(json.dumps({"version": 1, **document}))
        done = cli("run", tmp_path / "mds.yaml", "--json", "--digest", *flags, **options)
        return done.stderr if done.returncode else json.loads(done.stdout)

    return run


@pytest.mark.slow
def test_a_remote_worker_and_a_server_give_the_same(run, engine, data, tmp_path):
    digest = run(data / "parts")["digest"]
    with workers.worker([engine], "--workers", 1) as worker:
        remote = run(data / "parts", "--remote", worker.address, "--remote-only")
    assert remote["digest"] == digest and remote["remote_samples"] > 0
    with servers.serve(engine, tmp_path, {"tenants": {"a": {"roots": [data / "parts"]}}}) as server:
        flags, env = ("--server", server.address), server.env("a")
        assert run(data / "parts", *flags, env=env)["digest"] == digest
        assert "granted" in run(data / "every", *flags, env=env, status=2)


@pytest.mark.slow
def test_s3_gives_the_same(run, data, monkeypatch):
    with buckets.serve() as store:
        for file in (data / "parts").rglob("*.*"):
            store.put(f"bucket/{file.relative_to(data)}", file.read_bytes())
        monkeypatch.setenv("AWS_ENDPOINT_URL", store.endpoint)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", buckets.KEY_ID)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", buckets.SECRET)
        assert run("s3://bucket/parts")["digest"] == run(data / "parts")["digest"]
