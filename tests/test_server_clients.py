"""Clients of a real server, against embedded runs of the same pipelines."""

import hashlib
import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import registries
import servers
from waiting import PATIENCE, wait_for

import cedar_engine as ce
from cedar_engine import image

IMAGES = """
version: 1
seed: 5
plugins: {aug: aug.wasm}
source: {image_folder: {path: images}}
steps:
  - shuffle
  - image.decode
  - image.random_resized_crop: {size: 112}
  - aug.cutout: {size: 8}
  - batch: {size: 4}
"""
PACKED = """
version: 1
lanes: 2
source: {jsonl: {path: tokens.jsonl}}
steps: [shuffle, pack: {length: 7}, batch: {size: 2}]
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory, image_folder, cutout):
    folder = tmp_path_factory.mktemp("clients") / "root"
    shutil.copytree(image_folder, folder / "images")
    shutil.copy(cutout, folder / "aug.wasm")
    rows = ({"tokens": list(range(n, n + 1 + n % 11))} for n in range(60))
    (folder / "tokens.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "images.yaml").write_text(IMAGES)
    (folder / "packed.yaml").write_text(PACKED)
    return folder


@pytest.fixture(scope="module")
def running(engine, root):
    config = {"tenants": {"a": {"roots": [root]}}, "timeouts": {"drain": "100ms"}}
    with servers.serve(engine, root.parent, config) as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setenv("CEDAR_TOKEN", running.tokens["a"])
    if running.process.poll() is not None:
        running.start()
    return running


@pytest.fixture(params=["shared memory", "frames"])
def transport(request, monkeypatch):
    monkeypatch.setenv("CEDAR_SHARED_MEMORY", str(int(request.param == "shared memory")))
    return request.param


def plain(batches):
    def value(array):
        return array.dtype, array.shape, hashlib.sha256(array.tobytes()).hexdigest()

    return [{name: value(np.asarray(v)) for name, v in batch.items()} for batch in batches]


def epochs(pipeline, count=1, **options):
    with pipeline.loader(format="numpy", workers=1, **options) as loader:
        return plain([batch for _ in range(count) for batch in loader]), loader.state_dict()


def counts(run):
    return [(e["samples"], e["batches"], e["skipped"]) for e in run.summary["epochs"]]


def test_run_gives_the_embedded_bytes(server, transport, root, run_pipeline):
    flags = ["--epochs", 2, "--seed", 9, "--rank", 1, "--world-size", 2]
    here = run_pipeline(root / "images.yaml", *flags)
    there = run_pipeline(root / "images.yaml", *flags, "--server", server.address, "-v")
    assert transport in there.stderr
    assert (there.digest, counts(there)) == (here.digest, counts(here))
    assert plain(there.batches) == plain(here.batches)


def test_only_the_client_builds_a_project(server, root, run_pipeline, repo, tmp_path):
    """This plugin uses getrandom, so the tenant also restores its memory, inside the sandbox."""
    for folder in (root / "project", tmp_path / "mine"):
        folder.mkdir()
        shutil.copy(repo / "wasmhost/testdata/random.c", folder)
    document = {"source": {"image_folder": {"path": root / "images"}}, "steps": ["p.draw"]}
    mine, flags = {**document, "plugins": {"p": "mine"}}, ["--server", server.address]
    assert run_pipeline(mine, *flags).digest == run_pipeline(mine).digest
    refusal = run_pipeline({**document, "plugins": {"p": "project"}}, *flags, status=2)
    assert "builds no project" in refusal.stderr
    assert not (root / "project/plugin.wasm").exists()


def test_a_document_from_elsewhere_reads_the_root(server, root, run_pipeline, tmp_path):
    shutil.copy(root / "aug.wasm", tmp_path / "mine.wasm")
    there = run_pipeline(IMAGES.replace("aug.wasm", "mine.wasm"), "--server", server.address)
    assert there.digest == run_pipeline(root / "images.yaml").digest


def test_the_clients_lock_file_pins_what_the_server_pulls(server, root, cli, tmp_path):
    document, flags = tmp_path / "locked.yaml", ["--server", server.address]
    with registries.serve(tmp_path) as registry:
        reference = f"oci://{registry.host}/acme/aug:1"
        server.config["tenants"]["a"]["registries"] = [{"prefix": f"oci://{registry.host}"}]
        server.reload()
        document.write_text(IMAGES.replace("aug.wasm", f'"{reference}"'))
        cli("plugin", "push", root / "aug.wasm", reference)
        for prefix in [[], [reference.removesuffix(":1")]]:
            assert cli("plugin", "list", *prefix, *flags).stdout.split() == [reference]
        assert cli("plugin", "list", "oci://127.0.0.1:1/other", *flags).stdout == ""
        assert "cutout" in cli("ops", "--plugin", reference, *flags).stdout
        assert "does not pin" in cli("run", document, *flags, "--locked", status=2).stderr
        cli("lock", document)
        broken = (root / "aug.wasm").read_bytes().replace(b'"cutout"', b'"cutoff"')
        (tmp_path / "broken.wasm").write_bytes(broken)
        cli("plugin", "push", tmp_path / "broken.wasm", reference, "--force")
        cli("run", document, *flags, "--locked")
        document.with_suffix(".lock").unlink()
        assert "rebuild it" in cli("run", document, *flags, status=2).stderr


def test_checkpoints_move_between_server_and_embedded(server, root, run_pipeline, tmp_path):
    flags = [root / "packed.yaml", "--epochs", 2, "--checkpoint", tmp_path / "state.json"]
    run_pipeline(*flags, "--max-batches", 9, "--server", server.address)
    run_pipeline(*flags, "--max-batches", 3)
    assert (
        run_pipeline(*flags, "--server", server.address).digest == run_pipeline(*flags[:3]).digest
    )


def test_explain_and_preview(server, root, cli, tmp_path):
    document, flags = root / "images.yaml", ["--server", server.address]
    assert "aug.cutout" in cli("explain", document, *flags, "--save", tmp_path / "plan").stdout
    assert json.loads(cli("explain", document, *flags, "--json").stdout)
    cli("run", document, *flags, "--plan", tmp_path / "plan")
    there = cli("preview", document, *flags, "--out", tmp_path / "there.png").stdout
    assert there == cli("preview", document, "--out", tmp_path / "here.png").stdout
    assert (tmp_path / "there.png").read_bytes() == (tmp_path / "here.png").read_bytes()


def test_ops_describes_what_the_server_has(server, root, cli):
    for arguments in [[], ["--pipeline", root / "images.yaml"], ["--plugin", root / "aug.wasm"]]:
        served = cli("ops", "--json", *arguments, "--server", server.address).stdout
        assert json.loads(served) == json.loads(cli("ops", "--json", *arguments).stdout)


def test_errors_keep_their_status_and_skips_their_count(server, root, run_pipeline):
    shutil.copytree(root / "images", root / "damaged")
    (root / "damaged/class0/img1.jpg").write_text("no image")
    steps = ["image.decode", {"image.resize": {"size": [8, 8]}}, {"batch": 2}]
    document = {"source": {"image_folder": {"path": root / "damaged"}}, "steps": steps}
    flags = ["--server", server.address]
    failed = run_pipeline(document, *flags, status=1).stderr
    assert failed.count("replay:") == 1
    assert f"--key class0/img1.jpg --epoch 0 --server {server.address}" in failed
    document["on_error"] = {"skip": {"max_fraction": 0.2}}
    assert counts(run_pipeline(document, *flags, "--epochs", 2)) == [(20, 11, 1)] * 2
    document["steps"] = ["image.decod"]
    assert 'did you mean "image.decode"' in run_pipeline(document, *flags, status=2).stderr


def test_python_steps_at_the_end_run_in_the_client(server, root):
    def noise(sample):
        assert "CEDAR_TOKEN" in os.environ, "this is not the client"
        return {**sample, "image": sample["image"][:4, :5] + np.random.randint(9, dtype=np.uint8)}

    pipeline = (
        ce.image_folder(root / "images", seed=3)
        .shuffle()
        .map(image.decode(), noise)
        .filter(lambda label: label != 1, field="label")
        .flat_map(lambda pixels: (pixels, pixels[::-1]), field="image")
        .batch(3)
        .map(lambda labels: labels + np.random.rand(), field="label")
    )
    assert epochs(pipeline, 2, server=server.address) == epochs(pipeline, 2)


def test_python_steps_run_anywhere(server, root):
    def copy(data):
        return bytes(data)

    def jitter(pixels):
        return pixels // np.random.randint(1, 4, dtype=np.uint8)

    def mirror(pixels):
        return pixels[:, ::-1]

    def shift(tokens):
        return np.asarray(tokens) + np.random.randint(9)

    def double(tokens):
        return 2 * tokens

    pictures = (
        ce.image_folder(root / "images", seed=3)
        .shuffle()
        .map(copy, field="image")
        .map(image.decode())
        .map(ce.random_apply([ce.step(jitter, field="image")], p=0.5))
        .any_order(ce.step(mirror, field="image"), image.random_resized_crop(16))
        .map(image.to_float())
        .batch(3)
    )
    packed = ce.jsonl(root / "tokens.jsonl").map(shift, field="tokens").pack(7)
    for pipeline in [pictures, packed.map(double, field="tokens").bucket(pool=2).batch(2)]:
        assert epochs(pipeline, 2, server=server.address) == epochs(pipeline, 2)


def test_a_plugin_in_the_client_takes_optional_and_renamed_fields(server, root, repo):
    (root / "notes.jsonl").write_text('{"body": "a", "title": "b"}\n{"body": "c"}\n')
    plugin = ce.plugin(command=[sys.executable, repo / "tests/testdata/fields_plugin.py"])
    signed = ce.jsonl(root / "notes.jsonl").map(plugin.sign(fields={"text": "body", "length": "n"}))
    with signed.loader(server=server.address) as loader:
        assert [(s["body"], s["title"], s["n"]) for s in loader] == [("a", "B", 1), ("c", None, 1)]


def test_a_python_step_that_fails_names_its_sample(server, root):
    pipeline = ce.image_folder(root / "images").map(lambda n: 1 // (int(n) - 1), field="label")
    with pytest.raises(ce.SampleError, match="ZeroDivisionError") as raised:
        epochs(pipeline, server=server.address)
    assert raised.value.key == "class1/img0.jpg"


def test_a_python_source_is_refused_by_name(server):
    with pytest.raises(ce.PipelineError, match=r"source .* cannot run on a server"):
        ce.from_dataset([{"n": 1}]).loader(server=server.address)


@pytest.mark.parametrize(
    ("document", "transport"),
    [("images.yaml", "shared memory"), ("images.yaml", "frames"), ("packed.yaml", "shared memory")],
    indirect=["transport"],
)
def test_a_loader_resumes_exactly_and_held_batches_last(server, transport, root, document, caplog):
    faults = {
        2: server.restart,
        7: lambda: os.kill(server.tenant_pid("a"), signal.SIGKILL),
        10: lambda: server.restart(signal.SIGTERM),
    }
    pipeline, held = ce.load(root / document), []
    caplog.set_level(logging.INFO)
    with pipeline.loader(format="numpy", server=server.address) as loader:
        for _ in range(3):
            for batch in loader:
                held.append(batch)
                if fault := faults.get(len(held)):
                    fault()
                    wait_for(
                        lambda: (
                            loader.stats()["batches"] == len(held)
                            and caplog.text.count("resumed") == 1 + list(faults).index(len(held))
                        )
                    )
        state = loader.state_dict()
    assert (plain(held), state) == epochs(pipeline, 3)


def test_a_lost_job_leaves_no_pages_behind(server, root):
    def pages():
        files = [f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd")]
        ours = [f for f in files if "cedar-engine-batches" in os.path.realpath(f)]
        return {os.stat(f).st_ino: os.stat(f).st_blocks * 512 for f in ours}

    before = pages()
    pipeline = ce.image_folder(root / "images").map(image.decode(), image.resize([256, 256]))
    with pipeline.batch(4).loader(format="numpy", server=server.address) as loader:
        kept = next(iter(loader))["image"]
        copy = kept.copy()
        server.stop()
    (size,) = [size for file, size in pages().items() if file not in before]
    assert kept.nbytes <= size <= 2 * kept.nbytes
    np.testing.assert_array_equal(kept, copy)


@pytest.fixture
def endless(engine, server, root):
    """Starts a run that does not end by itself, and returns what waits for its last words."""
    started = []

    def start(**env):
        command = [engine, "run", root / "packed.yaml", "--epochs", "1000000000", "-v"]
        run = subprocess.Popen(
            [*command, "--server", server.address],
            env={**os.environ, **env},
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(run)
        job = run.stderr.readline().split()[1]

        def last_words():
            error = run.communicate(timeout=PATIENCE)[1]
            assert run.returncode == 1, error
            return error

        return job, last_words

    yield start
    for run in started:
        run.kill()
        run.communicate()


def test_a_client_gives_up_on_a_server_that_stays_away(server, endless):
    _, last_words = endless(CEDAR_RECONNECT="200ms")
    server.stop()
    assert "did not come back within 200ms" in last_words()


def test_a_cancelled_job_ends(server, endless, cli):
    job, last_words = endless()
    cli("jobs", "cancel", job, "--server", server.address)
    assert "cancelled" in last_words()


def test_a_state_can_be_taken_after_the_job_has_failed(server, root, cli):
    pipeline = ce.load(root / "packed.yaml")
    with pipeline.loader(format="numpy", server=server.address) as loader:
        batches = iter(loader)
        seen = plain(next(batches) for _ in range(3))
        cli("jobs", "cancel", server.jobs()[-1]["id"], "--server", server.address)
        with pytest.raises(ce.EngineError, match="cancelled"):
            for batch in batches:
                seen += plain([batch])
        state = loader.state_dict()
    for place in (None, server.address):
        with pipeline.loader(format="numpy", server=place) as loader:
            loader.load_state_dict(state)
            assert seen + plain(loader) == epochs(pipeline)[0]


def test_a_revoked_token_ends_its_job(server, endless):
    _, last_words = endless()
    del server.tokens["a"]
    server.reload()
    assert "the token in CEDAR_TOKEN was refused" in last_words()


def test_mistakes_in_reaching_a_server(server, root, cli):
    def refusal(address, status, **env):
        command = ["run", root / "packed.yaml", "--server", address]
        return cli(*command, status=status, env={**os.environ, **env}).stderr

    assert "set CEDAR_TOKEN" in refusal(server.address, 1, CEDAR_TOKEN="")
    assert "was refused" in refusal(server.address, 1, CEDAR_TOKEN="wrong")
    assert "HOST:PORT" in refusal("nowhere", 2)
    assert "such as 30s" in refusal(server.address, 2, CEDAR_RECONNECT="soon")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert "cannot connect" in refusal(address, 1, CEDAR_RECONNECT="0s")


def test_two_ranks_cannot_share_an_out_folder(root, cli, tmp_path):
    command = ["run", root / "images.yaml", "--out", tmp_path, "--world-size", 2, "--rank"]
    cli(*command, 0)
    written = {file: file.read_bytes() for file in tmp_path.glob("*.npz")}
    assert "give each rank its own folder" in cli(*command, 1, status=2).stderr
    assert written == {file: file.read_bytes() for file in tmp_path.glob("*.npz")}
    cli(*command, 0)
