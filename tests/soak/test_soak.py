"""Mixed pipelines under a seeded schedule of kills and damage.

With CEDAR_SOAK_MINUTES it runs for that long, as `make soak` does. Without, it meets each
disturbance once, under the race detector. CEDAR_SOAK_SEED picks the schedule.
"""

import gzip
import hashlib
import json
import os
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest
from servers import serve
from vitals import Vitals

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.slow

MINUTES = float(os.environ.get("CEDAR_SOAK_MINUTES", 0))
SEED = int(os.environ.get("CEDAR_SOAK_SEED", 0))
EPOCHS = 8 if MINUTES else 2  # They repeat, so that the undisturbed run can be short.


def digest(loader, epoch):
    loader.set_epoch(epoch)
    hashed = hashlib.sha256()
    for batch in loader:
        for value in batch.values():
            hashed.update(repr(value).encode() if isinstance(value, list) else value.tobytes())
    return hashed.hexdigest()


def pipelines(folder, pictures, cutout):
    rng = random.Random(0)
    rows = ({"tokens": rng.choices(range(50000), k=rng.randint(1, 99))} for _ in range(400))
    lines = [json.dumps(row) + "\n" for row in rows]
    for shard in range(20):
        (folder / f"{shard}.jsonl.gz").write_bytes(
            gzip.compress("".join(lines[shard::20]).encode())
        )
    shards = folder / "*.jsonl.gz"
    decoded = ce.image_folder(pictures, seed=1).shuffle().map(image.decode())
    crops = decoded.map(image.random_resized_crop(48), image.random_flip())
    wasm = crops.map(ce.plugin(cutout).cutout(size=8), image.to_float()).batch(4)
    packed = ce.jsonl(shards, shuffle_by="block", seed=2).shuffle().pack(256).batch(4)
    streamed = ce.jsonl(shards, stream=True, seed=3).shuffle().pack(256).batch(4)
    uncached = {"cache": {"memory": 0}}
    return {
        "cached": wasm.tuning(cache={"memory": 0, "dir": str(folder / "cache")}),
        "python": crops.map(lambda pixels: 255 - pixels, field="image").batch(4),
        "remote": wasm.tuning(**uncached),
        "tenant": wasm,
        "server": packed,
        "streamed": streamed,
    }


class Worker:
    def __init__(self, engine):
        self.engine, self.address = engine, "127.0.0.1:0"
        self.start()

    def start(self):
        command = [self.engine, "worker", f"--listen={self.address}", "--json", "--workers=1"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        with self.process.stdout as stdout:
            self.address = json.loads(stdout.readline())["address"]

    def kill(self):
        self.process.kill()
        self.process.wait()


class Site:
    """The processes. One worker and one server are never killed, so that their growth can show."""

    def __init__(self, stack, engine, folder, pictures, monkeypatch):
        self.cache, self.loaders, self.engines = folder / "data/cache", {}, {}
        self.worker, self.steady_worker = Worker(engine), Worker(engine)
        stack.callback(self.worker.kill)
        stack.callback(self.steady_worker.kill)
        config = {"tenants": {"team": {"roots": [folder / "data", pictures]}}}
        self.server = stack.enter_context(serve(engine, folder / "killed", config))
        self.steady_server = stack.enter_context(serve(engine, folder / "steady", config))
        self.stack, self.monkeypatch, self.plugins_killed = stack, monkeypatch, 0

    def open(self, name, pipeline):
        options = {}
        servers = {"tenant": self.steady_server, "server": self.server, "streamed": self.server}
        if server := servers.get(name):
            self.monkeypatch.setenv("CEDAR_TOKEN", server.tokens["team"])
            options = {"server": server.address}
        if name == "remote":
            addresses = [self.worker.address, self.steady_worker.address]
            options = {"remote": addresses, "remote_only": True}
        before = set(psutil.Process().children())
        self.loaders[name] = self.stack.enter_context(pipeline.loader(**options))
        (self.engines[name],) = set(psutil.Process().children()) - before

    def lasting(self):
        loaders = {f"loader {name}": process.pid for name, process in self.engines.items()}
        return {
            **loaders,
            "worker": self.steady_worker.process.pid,
            "server": self.steady_server.pid,
        }

    def tenant(self):
        return psutil.Process(self.steady_server.pid).children()


def kill_plugins(site, rng):
    for process in site.engines["python"].children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "python" in process.name():
                process.kill()
                site.plugins_killed += 1


def kill_worker(site, rng):
    site.worker.kill()
    site.worker.start()


def freeze_worker(site, rng):
    site.worker.process.send_signal(signal.SIGSTOP)
    time.sleep(rng.uniform(0.2, 1))
    site.worker.process.send_signal(signal.SIGCONT)


def kill_tenant(site, rng):
    for process in site.tenant():
        process.kill()


def kill_server(site, rng):
    site.server.restart(signal.SIGKILL)


def damage_cache(site, rng):
    files = sorted(file for file in site.cache.rglob("*") if file.is_file())
    for file in rng.sample(files, len(files) // 3):
        with suppress(FileNotFoundError), file.open("r+b") as entry:
            at = rng.randrange(entry.seek(0, 2) + 1)
            entry.seek(at)
            rng.choice([entry.truncate, file.unlink, lambda e=entry: e.write(rng.randbytes(9))])()


DISTURBANCES = [kill_plugins, kill_worker, freeze_worker, kill_tenant, kill_server, damage_cache]


@pytest.fixture
def soaked_engine(engine, repo, tmp_path):
    if MINUTES:
        return engine
    command = ["go", "build", "-race", "-ldflags=-s -w", "-o", tmp_path / "race"]
    hasty = {**os.environ, "GOGC": "400"}
    subprocess.run([*command, "./cmd/cedar-engine"], cwd=repo, env=hasty, check=True)
    return tmp_path / "race"


def test_soak(soaked_engine, photos, image_folder, cutout, cache_dir, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    pictures = photos if MINUTES else image_folder
    work, wanted = pipelines(tmp_path / "data", pictures, cutout), {}
    for name, pipeline in work.items():
        with pipeline.loader(optimize="none") as loader:
            wanted[name] = [digest(loader, epoch) for epoch in range(EPOCHS)]

    vitals, rng = Vitals(soaked_engine, tmp_path / "logs"), random.Random(SEED)
    monkeypatch.setenv("CEDAR_ENGINE", str(vitals.engine))
    with ExitStack() as stack, ThreadPoolExecutor(len(work)) as trainers:
        site = Site(stack, vitals.engine, tmp_path, pictures, monkeypatch)
        for name, pipeline in work.items():
            site.open(name, pipeline)

        def train(name, calm):
            """Runs epochs until the disturbance is over, and then a whole one."""
            loader, last = site.loaders[name], False
            while not last:
                last, epoch = calm.is_set(), loader.epoch % EPOCHS
                assert digest(loader, epoch) == wanted[name][epoch], f"{name}, epoch {epoch}"

        def meet(disturb):
            calm = threading.Event()
            running = [trainers.submit(train, name, calm) for name in work]
            try:
                time.sleep(rng.uniform(0.05, 0.3))
                disturb(site, random.Random(rng.random()))
            finally:
                calm.set()
            for trainer in running:
                trainer.result()
            for name, pid in site.lasting().items():
                vitals.record(name, pid)

        meet(lambda *_: None)
        end, met = time.monotonic() + 60 * MINUTES, 0
        while not met or time.monotonic() < end:
            for disturb in rng.sample(DISTURBANCES, len(DISTURBANCES)):
                meet(disturb)
                met += 1
        offloaded = site.loaders["remote"].stats()["remote_samples"]

    assert not vitals.crashes()
    assert offloaded and site.plugins_killed and any(site.cache.iterdir())
    print(f"\n{met} disturbances with seed {SEED}")
    grown = []
    for name, unit, early, late, grew in vitals.trends():
        print(f"{name}: {early:.0f}, then {late:.0f} {unit}")
        # Seconds are too few for a heap to settle.
        if grew and (MINUTES or unit == "descriptors"):
            grown.append(f"{name}: {unit}")
    assert not grown
