"""Real worker processes. Whatever happens to them, a run has the digest of a local one."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest
from registries import MAKE_CERTIFICATE

import cedar_engine as ce
from bench import workers

STEPS = [
    "shuffle",
    "image.decode",
    {"image.random_resized_crop": {"size": 64}},
    "image.random_flip",
    "image.to_float",
    {"batch": {"size": 7}},
]
EPOCHS = 40


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(engine, stack):
    """Starts a worker, which finds the folder `without` empty."""

    def start(*flags, env=None, without=None, binary=engine):
        hide = 'mount -t tmpfs none "$0" && exec "$@"'
        prefix = ["unshare", "--mount", "--map-root-user", "sh", "-c", hide, without]
        command = [*prefix, binary] if without else [binary]
        return stack.enter_context(workers.worker(command, "--workers", 1, *flags, env=env))

    return start


@pytest.fixture
def relay(stack):
    return lambda worker: stack.enter_context(workers.Relay(worker and worker.address))


class Job:
    """A document, and the digest of a local run."""

    def __init__(self, cli, path, document, *flags):
        path.write_text(json.dumps({"version": 1, **document}, default=str))
        self.cli, self.path = cli, path
        self.command = "run", path, "--json", "--digest", "--workers", 1, *flags
        self.digest = json.loads(cli(*self.command).stdout)["digest"]

    def run(self, *remotes, only=True, **variables):
        flags = ["--remote", ",".join(r.address for r in remotes), *["--remote-only"] * only]
        done = self.cli(*self.command, *flags, env={**os.environ, **variables})
        summary = json.loads(done.stdout)
        assert summary["digest"] == self.digest
        return {**summary, "log": done.stderr}


@pytest.fixture(scope="module")
def job(cli, image_folder, tmp_path_factory):
    document = {"source": {"image_folder": {"path": image_folder}}, "steps": STEPS}
    return Job(cli, tmp_path_factory.mktemp("job") / "train.yaml", document, "--epochs", EPOCHS)


@pytest.fixture
def new_job(cli, tmp_path):
    return lambda document, *flags: Job(cli, tmp_path / "train.yaml", document, *flags)


def midway(link, fault):
    """Calls fault once, past the 2 MB that measure the link and early in the 10 MB of results."""
    happened = threading.Event()

    def check():
        if link.moved["down"] > 4_000_000 and not happened.is_set():
            happened.set()
            fault()

    link.on_reply = check
    return happened


def kill(worker, link):
    """The link goes too, or the replies that are under way might still arrive whole."""
    worker.process.kill()
    link.cut()


def freeze(worker, link):
    """The link falls silent too, since the sockets' buffers may already hold all the replies."""
    worker.process.send_signal(signal.SIGSTOP)
    link.silent = True


@pytest.mark.parametrize("only", [True, False])
def test_two_workers(job, start, only):
    run = job.run(start(), start(), only=only)
    assert run["remote_samples"] > 0 or not only
    assert "warning" not in run["log"]


def test_a_worker_rounds_where_the_chain_ends(new_job, start, image_folder):
    half = [{"image.to_float": {"dtype": "bfloat16"}}, {"image.normalize": {"mean": 0.4, "std": 3}}]
    steps = [*STEPS[:4], *half, STEPS[-1]]
    job = new_job({"source": {"image_folder": {"path": image_folder}}, "steps": steps})
    assert job.run(start())["remote_samples"] > 0


def test_a_worker_without_the_data_is_sent_it(job, start, relay, image_folder):
    seeing, blind = relay(start()), relay(start(without=image_folder))
    assert job.run(seeing)["remote_samples"] > 0
    assert job.run(blind)["remote_samples"] > 0
    size = sum(file.stat().st_size for file in image_folder.rglob("*.jpg"))
    assert blind.moved["up"] > seeing.moved["up"] + size / 2


def test_other_files_at_the_same_path_are_not_read(job, engine, image_folder, stack, tmp_path):
    shutil.copytree(image_folder, tmp_path / "other")
    for file in (tmp_path / "other").rglob("*.jpg"):
        data = bytearray(file.read_bytes())
        data[data.index(b"\xff\xdb") + 5] += 9  # The same size, and other pixels.
        file.write_bytes(data)
    swap = f'mount --bind "$0" "{image_folder}" && exec "$@"'
    prefix = ["unshare", "--mount", "--map-root-user", "sh", "-c", swap, tmp_path / "other"]
    assert job.run(stack.enter_context(workers.worker([*prefix, engine])))["remote_samples"] > 0


@pytest.mark.parametrize("fault", ["killed", "frozen", "slow", "cut off", "cut for a moment"])
def test_the_only_worker_fails(job, start, relay, fault):
    worker = start()
    link = relay(worker)

    def cut_off():
        link.target = None
        link.cut()

    faults = {
        "killed": lambda: kill(worker, link),
        "frozen": lambda: freeze(worker, link),
        "slow": lambda: setattr(link, "bytes_per_second", 20_000),
        "cut off": cut_off,
        "cut for a moment": link.cut,
    }
    happened = midway(link, faults[fault])
    run = job.run(link)
    assert happened.is_set()
    assert run["remote_samples"] > 0
    assert run["retries"] > 0


def test_another_worker_takes_over(job, start, relay):
    doomed = {relay(worker): worker for worker in (start(), start())}
    first = threading.Lock()
    for link, worker in doomed.items():
        midway(link, lambda doom=(worker, link): first.acquire(blocking=False) and kill(*doom))
    run = job.run(*doomed)
    assert first.locked()
    assert run["retries"] > 0


def test_no_worker_is_there(job, relay):
    run = job.run(relay(None))
    assert run["remote_samples"] == 0
    assert run["log"].count("going on without worker") == 1


def test_another_version_is_refused(job, start, cli, engine, tmp_path):
    ours = cli("--version").stdout.split()[-1]
    theirs = "9" * len(ours)
    other = tmp_path / "other-engine"
    other.write_bytes(engine.read_bytes().replace(ours.encode(), theirs.encode()))
    other.chmod(0o700)
    run = job.run(start(binary=other))
    assert run["remote_samples"] == 0
    assert f"runs version {theirs}" in run["log"] and f"loader version {ours}" in run["log"]


def epoch_digest(loader):
    return hashlib.sha256(b"".join(batch["image"].tobytes() for batch in loader)).hexdigest()


def test_a_worker_joins_late_and_again_after_a_restart(job, start, relay):
    link, pipeline = relay(None), ce.load(job.path)
    with (
        pipeline.loader(format="numpy", workers=1) as local,
        pipeline.loader(format="numpy", remote=[link.address], remote_only=True) as loader,
    ):
        assert epoch_digest(loader) == epoch_digest(local)
        for _ in range(2):
            before, deadline = loader.stats()["remote_samples"], time.monotonic() + 120
            worker = start()
            link.target = worker.address
            while loader.stats()["remote_samples"] < before + 500:
                assert time.monotonic() < deadline
                assert epoch_digest(loader) == epoch_digest(local)
                time.sleep(0.01)
            worker.process.kill()


def test_workers_are_swapped_in_mid_run(job, start):
    pipeline, pair = ce.load(job.path), (start(), start())
    with (
        pipeline.loader(format="numpy", workers=1) as local,
        pipeline.loader(format="numpy", remote=[pair[0].address], remote_only=True) as loader,
    ):
        for turn in range(1, 5):
            before, deadline = loader.stats()["remote_samples"], time.monotonic() + 120
            loader.set_remote([pair[turn % 2].address])
            while loader.stats()["remote_samples"] < before + 200:
                assert time.monotonic() < deadline
                assert epoch_digest(loader) == epoch_digest(local)


def test_tls_and_the_token(job, start, tmp_path):
    subprocess.run(MAKE_CERTIFICATE.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "token").write_text("open-sesame\n")
    flags = "--token-file", tmp_path / "token", "--tls-cert", tmp_path / "ca.pem"
    worker = start(*flags, env={"CEDAR_TLS_KEY": (tmp_path / "key.pem").read_text()})
    good = {"CEDAR_CA": str(tmp_path / "ca.pem"), "CEDAR_WORKER_TOKEN": "open-sesame"}
    assert job.run(worker, **good)["remote_samples"] > 0
    for name, value in ("CEDAR_WORKER_TOKEN", ""), ("CEDAR_WORKER_TOKEN", "x"), ("CEDAR_CA", ""):
        run = job.run(worker, **{**good, name: value})
        assert run["remote_samples"] == 0
        assert f"set {name}" in run["log"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--listen", "0.0.0.0:0"], "a TLS certificate with its key and a token"),
        (["--listen", "7400"], "HOST:PORT"),
        (["--tls-cert", "cert.pem"], "both a certificate and its key"),
        (["--token-file", os.devnull], "holds no token"),
        (["--memory", "lots"], "a size such as"),
        (["--memory", "1GiB", "--cache-memory", "2GiB"], "less than --memory"),
    ],
)
def test_bad_flags(engine, loopback_only, flags, message):
    command = [*loopback_only, engine, "worker", "--exit-with-stdin", *flags]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr


def test_a_worker_ends_with_its_input_or_a_signal(start):
    first, second = start().process, start().process
    first.stdin.close()
    second.terminate()
    assert first.wait(60) == second.wait(60) == 0


@pytest.mark.parametrize("reference", ["aug.wasm", "acme/remote-aug:1"])
def test_wasm_is_sent_once(new_job, start, relay, cli, cutout, image_folder, tmp_path, reference):
    # A large custom section tells the module's bytes from the tasks'.
    (tmp_path / "aug.wasm").write_bytes(cutout.read_bytes() + b"\0\x80\x80\x80\1" + bytes(1 << 21))
    if reference != "aug.wasm":
        cli("plugin", "push", tmp_path / "aug.wasm", reference)
    steps = [*STEPS[:3], {"aug.cutout": {"size": 9}}, STEPS[-1]]
    source = {"image_folder": {"path": image_folder}}
    job = new_job({"plugins": {"aug": reference}, "source": source, "steps": steps})
    link = relay(start(without=tmp_path, env={"CEDAR_REGISTRY_DIR": str(tmp_path)}))
    run = job.run(link)
    assert run["remote_samples"] > 0 and "warning" not in run["log"]
    first, link.moved["up"] = link.moved["up"], 0
    assert job.run(link)["remote_samples"] > 0
    assert link.moved["up"] < first - (1 << 20)


@pytest.mark.parametrize("rank", [0, 1])
def test_text_assets_and_lanes(new_job, start, tmp_path, rank):
    words = [f"w{i}" for i in range(30)]
    model = {"type": "WordLevel", "vocab": {w: i for i, w in enumerate(words)}, "unk_token": "w0"}
    (tmp_path / "model").mkdir()
    (tmp_path / "model/tokenizer.json").write_text(
        json.dumps({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}})
    )
    rng = np.random.default_rng(0)
    lines = (" ".join(rng.choice(words, rng.integers(1, 40))) for _ in range(600))
    (tmp_path / "text.txt").write_text("\n".join(lines))
    steps = ["shuffle", {"text.tokenize": "model"}, {"pack": 16}, {"batch": 4}]
    document = {"source": {"lines": {"path": "text.txt"}}, "steps": steps, "lanes": 4}
    job = new_job(document, "--rank", rank, "--world-size", 2, "--steps-per-epoch", 80)
    assert job.run(start(without=tmp_path))["remote_samples"] > 0


def test_a_chat_model_and_its_template_are_sent(new_job, start, tmp_path):
    model = {"type": "BPE", "vocab": {c: i for i, c in enumerate("0123456789")}, "merges": []}
    (tmp_path / "model").mkdir()
    (tmp_path / "model/tokenizer.json").write_text(json.dumps({"model": model}))
    (tmp_path / "model/special_tokens_map.json").write_text('{"eos_token": "</s>"}')
    (tmp_path / "own.jinja").write_text(
        "{{ strftime_now('%Y%j') }}{% for m in messages %}{{ m.content + eos_token }}{% endfor %}"
    )
    rows = ({"messages": [{"role": "assistant", "content": str(n)}]} for n in range(300))
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    steps = [{"text.chat": {"path": "model", "template": "own.jinja"}}, {"pack": 32}, {"batch": 4}]
    job = new_job(
        {"source": {"jsonl": {"path": "chats.jsonl"}}, "steps": steps}, "--epochs", EPOCHS
    )
    assert job.run(start(without=tmp_path))["remote_samples"] > 0


PLUGIN = """
import os
from cedar_engine.plugin_sdk import asset, serve, transform
import helper

@transform(field="text")
def mark(text):
    open(os.environ.get("RAN_HERE", os.devnull), "a").close()
    return text + helper.SUFFIX + asset("note").read_text()

serve(mark)
"""


def test_a_subprocess_runs_only_where_it_is_allowed(new_job, start, tmp_path, tmp_path_factory):
    files = {"main.py": PLUGIN, "helper.py": "SUFFIX = '!'", "note": "?", "text": "a\nb\n" * 100}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    plugin = {"command": [sys.executable, "main.py"], "assets": {"note": "note"}}
    steps = ["my.mark", {"batch": 4}]
    job = new_job({"plugins": {"my": plugin}, "source": {"lines": "text"}, "steps": steps})
    witness = tmp_path_factory.mktemp("witness") / "ran"
    env = {"RAN_HERE": str(witness)}

    closed = start(env=env)
    assert "--allow-subprocess" in job.run(closed)["log"]
    assert not witness.exists()
    assert not [path for path in (closed.cache / "uploads").rglob("*") if path.is_file()]

    assert job.run(start("--allow-subprocess", env=env, without=tmp_path))["remote_samples"] > 0
    assert witness.exists()


@pytest.mark.parametrize("tier", ["memory", "disk"])
def test_a_workers_cache_outlives_the_loader(start, image_folder, tmp_path, tier):
    def costly(data):
        time.sleep(0.002)
        with open(os.environ.get("RAN_HERE", os.devnull), "a") as tally:
            tally.write(".")
        return data[:200]

    pipeline = ce.image_folder(image_folder).map(costly, field="image", deterministic=True)
    flags = ["--cache-memory", 0, "--cache-dir", tmp_path / "cache"] if tier == "disk" else []
    worker, tally = None, tmp_path / "tally"
    for _ in range(2):
        if tier == "disk" or not worker:
            worker = start("--allow-subprocess", *flags, env={"RAN_HERE": str(tally)})
        with pipeline.loader(remote=[worker.address], remote_only=True, workers=1) as loader:
            deadline = time.monotonic() + 120
            while loader.stats()["remote_samples"] < 63:
                assert time.monotonic() < deadline
                assert len(list(loader)) == 21
        if tier == "disk":
            worker.process.terminate()
            worker.process.wait()
    assert 0 < tally.stat().st_size < 2 * 21


def test_a_callable_runs_only_with_the_same_libraries(start, image_folder, tmp_path):
    def brighten(image):
        with open(os.environ.get("RAN_HERE", os.devnull), "a"):
            return image // 2 + np.uint8(np.random.randint(100))

    start_of = ce.image_folder(image_folder).map(ce.image.decode(), ce.image.resize([16, 16]))
    pipeline = start_of.map(brighten, field="image").batch(7)

    def digests(**options):
        with pipeline.loader(format="numpy", workers=1, **options) as loader:
            return [epoch_digest(loader) for _ in range(5)]

    (tmp_path / "sitecustomize.py").write_text("import numpy; numpy.__version__ = '9.9'")
    other = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{os.environ['PYTHONPATH']}"}
    local = digests()
    for name, env in ("same", {}), ("other", other):
        worker = start("--allow-subprocess", env={**env, "RAN_HERE": str(tmp_path / name)})
        assert digests(remote=[worker.address], remote_only=True) == local
        assert (tmp_path / name).exists() == (name == "same")
