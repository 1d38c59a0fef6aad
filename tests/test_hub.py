"""hf:// against a Hub on loopback, with huggingface_hub as the oracle of files and cache."""

import io
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hub_mock import TOKEN, running_hub
from servers import serve
from tokenizers import Tokenizer, models, pre_tokenizers

import cedar_engine as ce
from bench import workers

DATA, MODEL = "datasets/acme/rows", "acme/tiny"


@pytest.fixture
def hub(engine, cache_dir, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
        monkeypatch.delenv(name)
    with running_hub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        hub.cache = tmp_path / "hf/hub"
        hub.client = {"endpoint": hub.url, "cache_dir": hub.cache, "token": False}
        yield hub


def rows(first, count=4):
    return "".join(f'{{"n": {n}, "text": "a b"}}\n' for n in range(first, first + count))


def shards(first=0):
    return {f"data/part {i}.jsonl": rows(first + 4 * i) for i in range(5)} | {"README.md": "#"}


def parquet(numbers):
    file = io.BytesIO()
    pq.write_table(pa.table({"n": numbers}), file, row_group_size=5)
    return file.getvalue()


def tokenizer(**vocabulary):
    made = Tokenizer(models.WordLevel({"?": 0, **vocabulary}, "?"))
    made.pre_tokenizer = pre_tokenizers.Whitespace()
    return {"tokenizer.json": made.to_str(), "model.safetensors": b"weights"}


def read(pipeline, field="n", **options):
    with pipeline.batch(4).loader(**options) as loader:
        return [value for batch in loader for value in batch[field].tolist()]


def tokenized(tmp_path, model=f"hf://{MODEL}"):
    (tmp_path / "text.jsonl").write_text(rows(0, 1))
    return ce.jsonl(tmp_path / "text.jsonl").map(ce.text.tokenize(model))


def test_a_dataset_has_the_files_that_huggingface_hub_finds(hub, tmp_path):
    files = {f"data/{s}/{i}.parquet": parquet([i, len(s)]) for s in ("a", "bb") for i in range(4)}
    hub.push(DATA, {**files, "data-2/0.parquet": parquet([99]), "README.md": "#"})
    client = {**hub.client, "cache_dir": tmp_path / "other"}
    local = huggingface_hub.snapshot_download("acme/rows", repo_type="dataset", **client)
    for path in ("data", "data/*/[12].parquet", "**/0.parquet", "data/bb/{1..3}.parquet"):
        remote = read(ce.parquet(f"hf://{DATA}/{path}"))
        assert remote == read(ce.parquet(f"{local}/{path}")) and len(remote) > 1
    assert not hub.cache.exists()


def test_revisions(hub):
    first = hub.push(DATA, {"a.parquet": parquet([1])})
    for number, branch in enumerate(["main", "v1", "refs/convert/parquet", "try/this"], 2):
        hub.push(DATA, {"a.parquet": parquet([number])}, branch)
    hub.renamed["datasets/acme/old"] = DATA
    names = [f"rows@{first}", "old", "rows@v1", "rows@refs/convert/parquet", "rows@try%2Fthis"]
    found = [read(ce.parquet(f"hf://datasets/acme/{name}/*.parquet")) for name in names]
    assert found == [[1], [2], [3], [4], [5]]


def test_images_and_manifests_stay_in_their_repository(hub, image_folder):
    files = {str(f.relative_to(image_folder)): f.read_bytes() for f in image_folder.glob("*/*")}
    hub.push(DATA, files)
    labels = read(ce.image_folder(f"hf://{DATA}").select("label"), "label")
    assert labels == [label for label in range(3) for _ in range(7)]
    hub.push("datasets/acme/private", {"x.jpg": b"x"})
    listed = '{"path": "class0/img1.jpg"}\n{"path": "../private/x.jpg"}\n'
    hub.push(DATA, {**files, "list.jsonl": listed})
    steps = ce.jsonl(f"hf://{DATA}/list.jsonl").read_file(root=f"hf://{DATA}")
    with steps.loader() as loader:
        samples = iter(loader)
        assert bytes(next(samples)["data"]) == files["class0/img1.jpg"]
        with pytest.raises(ce.SampleError, match="outside the folders"):
            next(samples)


def test_the_token_goes_only_to_the_hub(hub, run_pipeline, tmp_path):
    hub.push(DATA, {"a.parquet": parquet([1, 2])})
    hub.private.add(DATA)
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/token").write_text(TOKEN + "\n")
    document = {"source": {"parquet": f"hf://{DATA}"}, "steps": [{"batch": 2}]}
    run = run_pipeline(document, "--verbose", "--checkpoint", tmp_path / "state")
    assert run.column("n").tolist() == [1, 2]
    assert hub.storage_requests
    assert not any("Authorization" in request.headers for request in hub.storage_requests)
    written = run.stderr + (tmp_path / "state").read_text()
    assert TOKEN not in written and "signed" not in written


def test_signed_addresses_are_reused_until_they_expire(hub):
    hub.push(DATA, {"a.parquet": parquet(list(range(20)))})
    with ce.parquet(f"hf://{DATA}/a.parquet").batch(20).loader() as loader:
        assert [r.method for r in hub.requests] == ["HEAD"]
        hub.signature += 1
        assert next(iter(loader))["n"].tolist() == list(range(20))
    assert [r.method for r in hub.requests][:2] == ["HEAD", "GET"]


@pytest.mark.parametrize(
    ("path", "token", "message"),
    [
        ("datasets/acme/none/*", "", "no such repository.*no token was found"),
        ("acme/rows/data", TOKEN, "no such repository.*starts with hf://datasets/"),
        ("datasets/acme/gated/a.jsonl", "hf_other", "is gated.*is valid and may read it"),
        (f"{DATA}@v9", "", 'no branch, tag or commit "v9"'),
        (f"{DATA}/none.jsonl", "", "none.jsonl: file does not exist"),
        (f"{DATA}/none/*.jsonl", "", "matches nothing"),
        ("datasets/rows", "", "must be like hf://ORG/NAME"),
        (DATA, "two words", "has spaces"),
    ],
)
def test_errors_name_the_way_out(hub, monkeypatch, path, token, message):
    hub.push(DATA, shards())
    hub.push("datasets/acme/gated", {"a.jsonl": rows(0)})
    hub.gated.add("datasets/acme/gated")
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(ce.EngineError, match=message) as caught:
        read(ce.jsonl(f"hf://{path}"))
    assert not token or token not in str(caught.value)


def test_the_model_cache_is_shared_with_huggingface_hub(hub, tmp_path, monkeypatch):
    commit = hub.push(MODEL, tokenizer(a=1, b=2))
    pipeline = tokenized(tmp_path)
    with ThreadPoolExecutor(4) as ranks:
        assert list(ranks.map(lambda _: read(pipeline, "tokens"), range(4))) == [[[1, 2]]] * 4
    assert [r.path for r in hub.requests if r.method == "GET"] == [
        f"/{MODEL}/resolve/{commit}/tokenizer.json"
    ]
    found = huggingface_hub.hf_hub_download(
        MODEL, "tokenizer.json", local_files_only=True, **hub.client
    )
    assert Path(found).read_bytes() == hub.commits[commit]["tokenizer.json"]
    scanned = huggingface_hub.scan_cache_dir(hub.cache)
    assert not scanned.warnings and [set(repo.refs) for repo in scanned.repos] == [{"main"}]

    hub.push(MODEL, tokenizer(a=3, b=4))
    huggingface_hub.hf_hub_download(MODEL, "tokenizer.json", **hub.client)
    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name in (MODEL, f"{MODEL}/tokenizer.json"):
        assert read(tokenized(tmp_path, f"hf://{name}"), "tokens") == [[3, 4]]
    assert read(tokenized(tmp_path, f"hf://{MODEL}@{commit}"), "tokens") == [[1, 2]]
    with pytest.raises(ce.EngineError, match=r"not in the cache.*HF_HUB_OFFLINE is set"):
        read(tokenized(tmp_path, "hf://acme/other"), "tokens")
    assert not hub.requests


def test_a_model_outlasts_an_outage_and_a_cache_that_cannot_be_written(hub, tmp_path, monkeypatch):
    hub.push(MODEL, {f"text/{name}": content for name, content in tokenizer(a=1, b=2).items()})
    (tmp_path / "file").touch()
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "file/hub"))
    pipeline = tokenized(tmp_path, f"hf://{MODEL}/text")
    assert read(pipeline, "tokens") == [[1, 2]]
    with pytest.raises(ce.EngineError, match=r"has no tokenizer.json"):
        read(tokenized(tmp_path), "tokens")
    hub.intercept = lambda _: (503, {}, b"")
    monkeypatch.setenv("CEDAR_STORAGE_TIMEOUT", "10ms")
    assert read(pipeline, "tokens") == [[1, 2]]


def test_offline_a_dataset_is_read_whole_or_not_at_all(hub, monkeypatch):
    hub.push(DATA, shards())
    pipeline, client = ce.jsonl(f"hf://{DATA}/data"), {"repo_type": "dataset", **hub.client}
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    huggingface_hub.hf_hub_download("acme/rows", "data/part 1.jsonl", **client)
    assert read(ce.jsonl(f"hf://{DATA}/data/part 1.jsonl")) == [4, 5, 6, 7]
    with pytest.raises(ce.EngineError, match="no listing to show that it holds all"):
        read(pipeline)
    huggingface_hub.snapshot_download("acme/rows", allow_patterns="*[0-3].jsonl", **client)
    with pytest.raises(ce.EngineError, match=r"part 4.jsonl is not in the cache"):
        read(pipeline)
    huggingface_hub.snapshot_download("acme/rows", **client)
    hub.requests.clear()
    assert read(pipeline) == list(range(20)) and not hub.requests
    monkeypatch.delenv("HF_HUB_OFFLINE")
    assert read(pipeline) == list(range(20)) and len(hub.requests) == 1


def test_a_resume_reads_the_same_commits(hub, cache_dir):
    commits = {f"hf://{DATA}@main": hub.push(DATA, shards())}
    commits[f"hf://{MODEL}@main"] = hub.push(MODEL, tokenizer(a=1, b=2))
    pipeline = ce.jsonl(f"hf://{DATA}/data").shuffle().map(ce.text.tokenize(f"hf://{MODEL}"))

    def rest(batches):
        return [(batch["n"].tolist(), batch["tokens"].tolist()) for batch in batches]

    with pipeline.batch(4).loader() as loader:
        hub.push(DATA, {"data/new.jsonl": rows(100, 8)})
        hub.push(MODEL, tokenizer(a=3, b=4))
        batches = iter(loader)
        next(batches)
        state, expected = loader.state_dict(), rest(batches)
    assert state["revisions"] == commits and len(expected) == 4
    with pipeline.batch(4).loader() as loader:
        later = rest(loader)
        with pytest.raises(ce.PipelineError, match="the seed was"):
            loader.load_state_dict({**state, "seed": 7})
        loader.set_epoch(0)
        assert rest(loader) == later and len(later) == 2
        loader.load_state_dict(state)
        assert len(loader) == 5 and rest(loader) == expected
        assert loader.state_dict()["revisions"] == commits

    del hub.branches[DATA][commits[f"hf://{DATA}@main"]]
    shutil.rmtree(cache_dir / "hub-listings")
    with pipeline.batch(4).loader() as loader:
        with pytest.raises(ce.PipelineError, match=r"has moved from .* cannot be read"):
            loader.load_state_dict(state)
        loader.load_state_dict(state, strict=False)
        assert len(rest(loader)) == 1


def test_run_resumes_after_the_files_have_left_the_branch(hub, run_pipeline, tmp_path):
    hub.push(DATA, shards())
    document = {"source": {"jsonl": f"hf://{DATA}/data"}, "steps": [{"batch": 4}]}
    run_pipeline(document, "--checkpoint", tmp_path / "state", "--max-batches", 2)
    hub.push(DATA, {"README.md": "#"})
    run = run_pipeline(document, "--checkpoint", tmp_path / "state")
    assert run.column("n").tolist() == list(range(8, 20))


def test_ranks_that_share_a_cache_folder_read_one_commit(hub, tmp_path, monkeypatch):
    hub.push(DATA, shards())
    pipeline = ce.jsonl(f"hf://{DATA}/data")
    with pipeline.batch(2).loader(rank=0, world_size=2) as first:
        hub.push(DATA, shards(100))
        assert max(read(pipeline, rank=1, world_size=2)) < 20
        assert min(read(pipeline)) == 100
        with monkeypatch.context() as patch:
            patch.setenv("CEDAR_CACHE_DIR", str(tmp_path / "another machine"))
            with pipeline.batch(2).loader(rank=1, world_size=2) as far:
                states = [first.state_dict(), far.state_dict()]
        with pytest.raises(ce.PipelineError, match="the ranks read different commits"):
            ce.gather_state(first, states)
    assert min(read(pipeline, rank=1, world_size=2)) >= 100


RANK = """
import sys, torch.distributed, cedar_engine as ce
torch.distributed.init_process_group("gloo", sys.argv[2], rank=int(sys.argv[1]), world_size=2)
input()
with ce.jsonl(sys.argv[3]).batch(10).loader() as loader:
    print(next(iter(loader))["n"].tolist(), flush=True)
torch.distributed.barrier()
"""


@pytest.mark.slow
def test_a_process_group_reads_one_commit(hub, tmp_path):
    arguments, ranks = [(tmp_path / "group").as_uri(), f"hf://{DATA}/data"], []
    for rank in "01":
        env = {**os.environ, "CEDAR_CACHE_DIR": str(tmp_path / rank), "GLOO_SOCKET_IFNAME": "lo"}
        command = [sys.executable, "-c", RANK, rank, *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        ranks.append(subprocess.Popen(command, env=env, **pipes))
    with ranks[0], ranks[1]:
        numbers = []
        for first, rank in zip((0, 100), ranks, strict=True):
            hub.push(DATA, shards(first))
            print(file=rank.stdin, flush=True)
            numbers += json.loads(rank.stdout.readline())
    assert sorted(numbers) == list(range(20))


def test_remote_workers_get_the_model_of_the_run(hub, engine, tmp_path):
    hub.push(MODEL, tokenizer(a=1, b=2))
    (tmp_path / "text.jsonl").write_text(rows(0, 400))
    pipeline = ce.jsonl(tmp_path / "text.jsonl").map(ce.text.tokenize(f"hf://{MODEL}")).batch(4)
    with pipeline.loader() as loader:
        state = loader.state_dict()
    hub.push(MODEL, tokenizer(a=3, b=4))
    env = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    with (
        workers.worker([engine], "--workers", 1, env=env) as worker,
        pipeline.loader(remote=worker.address, remote_only=True) as loader,
    ):
        loader.load_state_dict(state)
        assert {tuple(row) for batch in loader for row in batch["tokens"].tolist()} == {(1, 2)}
        assert loader.stats()["remote_samples"] > 0


def test_tenants_reach_the_hub_only_by_grant(hub, engine, tmp_path, monkeypatch):
    hub.push(DATA, {"a.parquet": parquet([1, 2]), **shards()})
    hub.push(f"{DATA}-2", shards())
    hub.push(MODEL, tokenizer(a=1, b=2))
    hub.private |= {DATA, MODEL}
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    text = ce.jsonl(f"hf://{DATA}/data").map(ce.text.tokenize(f"hf://{MODEL}"))
    assert read(text, "tokens") == [[1, 2]] * 20  # The operator's cache now has the model.

    (tmp_path / "token").write_text(TOKEN)
    granted = [
        {"prefix": f"hf://{DATA}", "endpoint": hub.url, "token": TOKEN},
        {"prefix": "hf://acme/", "endpoint": hub.url, "token_file": tmp_path / "token"},
    ]
    anonymous = [{"prefix": "hf://", "endpoint": hub.url}]
    tenants = {"granted": {"hf": granted}, "anonymous": {"hf": anonymous}, "none": {}}
    with serve(engine, tmp_path, {"tenants": tenants}) as server:

        def as_tenant(name, pipeline, field="n"):
            monkeypatch.setenv("CEDAR_TOKEN", server.tokens[name])
            return read(pipeline, field, server=server.address)

        assert as_tenant("granted", ce.parquet(f"hf://{DATA}/*.parquet")) == [1, 2]
        assert as_tenant("granted", text, "tokens") == [[1, 2]] * 20
        other = ce.jsonl(f"hf://{DATA}-2/data")
        assert as_tenant("anonymous", other) == list(range(20))
        for name, pipeline, message in [
            ("granted", other, f"not granted.*hf://{DATA}, hf://acme/"),
            ("anonymous", text, "is private.*the server's operator"),
            ("none", text, "not granted to this tenant, who has no hf://"),
        ]:
            with pytest.raises(ce.EngineError, match=message):
                as_tenant(name, pipeline)

        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["anonymous"])
        with other.batch(4).loader(server=server.address) as loader:
            state = loader.state_dict()
        hub.push(f"{DATA}-2", shards(100))
        with other.batch(4).loader(server=server.address) as loader:
            loader.load_state_dict(state)
            assert next(iter(loader))["n"].tolist() == [0, 1, 2, 3]
    assert not any("Authorization" in request.headers for request in hub.storage_requests)
    assert TOKEN not in (server.folder / "log").read_text()


def test_a_chat_model_with_optional_files(hub, engine, tmp_path, monkeypatch):
    template = "{% for m in messages %}{{ m.content }} {% endfor %}"
    config = {"chat_template": "{{ raise_exception('the file replaces this') }}"}
    files = {"tokenizer_config.json": json.dumps(config), "chat_template.jinja": template}
    commit = hub.push(MODEL, tokenizer(a=1, b=2) | files)
    messages = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    (tmp_path / "data").mkdir()
    (tmp_path / "data/chat.jsonl").write_text(json.dumps({"messages": messages}))

    def tokens(model, **options):
        chats = ce.jsonl(tmp_path / "data/chat.jsonl").map(ce.text.chat(model, loss="all"))
        return read(chats.select("tokens"), "tokens", **options)

    assert tokens(f"hf://{MODEL}") == [[1, 2]]
    assert not any("/api/models" in request.path for request in hub.requests)
    absent = huggingface_hub.try_to_load_from_cache(MODEL, "special_tokens_map.json", hub.cache)
    assert absent is huggingface_hub._CACHED_NO_EXIST
    hub.requests.clear()
    assert tokens(f"hf://{MODEL}@{commit}") == [[1, 2]] and not hub.requests

    tenant = {"roots": [tmp_path / "data"]}
    granted = {**tenant, "hf": [{"prefix": f"hf://{MODEL}", "endpoint": hub.url}]}
    with serve(engine, tmp_path, {"tenants": {"a": tenant, "b": granted}}) as server:
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["b"])
        assert tokens(f"hf://{MODEL}", server=server.address) == [[1, 2]]
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["a"])
        folder = hub.cache / "models--acme--tiny/snapshots" / commit
        assert tokens(folder, server=server.address) == [[1, 2]]
        with pytest.raises(ce.EngineError, match="not granted"):
            tokens(f"hf://{MODEL}", server=server.address)


def test_a_real_model_by_name(engine, tmp_path, monkeypatch):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    ids = read(tokenized(tmp_path, f"hf://{name}"), "tokens")
    file = huggingface_hub.try_to_load_from_cache(name, "tokenizer.json", tmp_path / "hub")
    assert ids == [Tokenizer.from_file(file).encode("a b").ids]
