"""Fixtures that all tests share: the engine, input data, and a way to run a pipeline."""

import atexit
import collections
import gc
import itertools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from bench import synthetic

ROOT = Path(__file__).resolve().parent.parent


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keeps the collector from walking torch and the other imports, which takes 0.3 s each time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # Native libraries would report their objects as leaks.


def pytest_terminal_summary(terminalreporter):
    """Shows where the time goes, fixtures included."""
    seconds = collections.Counter()
    for report in itertools.chain(*terminalreporter.stats.values()):
        if isinstance(report, pytest.TestReport):
            seconds[report.location[0]] += report.duration
    if len(seconds) > 1:
        terminalreporter.section("slowest files")
        for file, total in seconds.most_common(12):
            terminalreporter.line(f"{total:6.1f} s  {file}")


@pytest.fixture(scope="session")
def repo() -> Path:
    """The root of the checkout."""
    return ROOT


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Keeps the user's cache and launcher out of the tests, and lets children import the SDK."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CEDAR_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PYTHONPATH", str(ROOT / "sdk/python/src"), prepend=os.pathsep)
        home = tmp_path_factory.mktemp("registry")
        (home / "registry.yaml").write_text("version: 1")
        patch.setenv("CEDAR_REGISTRY_CONFIG", str(home / "registry.yaml"))
        patch.setenv("CEDAR_REGISTRY_DIR", str(home / "local"))
        patch.setenv("DOCKER_CONFIG", str(home))
        for name in ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "CEDAR_LOCKED", "CEDAR_OFFLINE"):
            patch.delenv(name, raising=False)
        for name in ("CEDAR_GCP_INSTANCE_ROLE", "GOOGLE_APPLICATION_CREDENTIALS"):
            patch.delenv(name, raising=False)
        patch.setenv("CLOUDSDK_CONFIG", str(home))
        yield


@pytest.fixture
def cache_dir(tmp_path_factory, monkeypatch) -> Path:
    """An empty CEDAR_CACHE_DIR for one test. Other tests share one."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("CEDAR_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(scope="session")
def engine():
    """The path of the binary: $CEDAR_ENGINE, else a fresh build. It sets CEDAR_ENGINE, so a test
    of the Python package asks for it too."""
    binary = Path(os.environ.get("CEDAR_ENGINE") or ROOT / "bin/cedar-engine").resolve()
    if not os.environ.get("CEDAR_ENGINE"):
        subprocess.run(["make", "build"], cwd=ROOT, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CEDAR_ENGINE", str(binary))
        yield binary


@pytest.fixture(scope="session")
def real_data() -> Path | None:
    """The folder that CEDAR_TEST_DATA names. Where it is None, a test generates its inputs."""
    folder = os.environ.get("CEDAR_TEST_DATA")
    return Path(folder).resolve() if folder else None


@pytest.fixture(scope="session")
def photos(real_data, tmp_path_factory) -> Path:
    """Some 50 JPEGs in class folders, 640 pixels wide or more: real photographs, else generated."""
    if real_data:
        return real_data / "photos"
    sizes = [(640, 427), (960, 720), (640, 853), (1280, 719)]
    return synthetic.write_folder(tmp_path_factory.mktemp("photos"), 8, 6, sizes)


@pytest.fixture(scope="session")
def image_folder(tmp_path_factory) -> Path:
    """21 small JPEGs of mixed sizes, class0/img0.jpg to class2/img6.jpg. Shared: never write."""
    sizes = [(96, 64), (64, 96), (81, 77), (130, 67)]
    return synthetic.write_folder(tmp_path_factory.mktemp("images"), 3, 7, sizes)


@pytest.fixture(scope="session")
def cli(engine):
    """cli("ops", "image.decode", status=0) runs the binary, checks its exit status, and returns
    the CompletedProcess with text output. Other keywords go to subprocess.run."""

    def run(*args, status=0, timeout=300, **options):
        command = [engine, *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
        assert done.returncode == status, f"exit status {done.returncode}:\n{done.stderr}"
        return done

    return run


@pytest.fixture(scope="session")
def cutout(cli) -> Path:
    """The example Rust plugin, built."""
    folder = ROOT / "examples/plugins/rust-cutout"
    cli("plugin", "build", folder)
    return folder / "plugin.wasm"


@pytest.fixture(scope="session")
def library(engine, tmp_path_factory) -> Path:
    """A local registry with what `make publish-library` publishes. Each push runs the cases."""
    folder = tmp_path_factory.mktemp("library")
    projects = [file.parent for file in ROOT.glob("plugins/library/*/cedar-plugin.yaml")]
    env = {**os.environ, "CEDAR_ENGINE": str(engine), "CEDAR_REGISTRY_DIR": str(folder)}
    script = ROOT / "scripts/publish-plugins.sh"
    subprocess.run([script, "cedar", "1.0.0", *projects], env=env, check=True)
    return folder


@pytest.fixture(scope="session")
def loopback_only() -> list[str]:
    """Put before a command, this runs it in a network namespace with nothing but loopback. Some
    frameworks probe cloud addresses or listen on every interface, and fixed ports cannot clash."""
    up = 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"'
    return ["unshare", "--net", "--map-root-user", "sh", "-c", up, "sh"]


@dataclass
class Run:
    """What `cedar-engine run --json --digest --out` gave."""

    summary: dict
    batches: list[dict[str, np.ndarray]]
    stderr: str

    @property
    def digest(self) -> str:
        return self.summary["digest"]

    def column(self, field: str) -> np.ndarray:
        """One field of all batches, joined along the first dimension."""
        return np.concatenate([batch[field] for batch in self.batches])


@pytest.fixture
def run_pipeline(cli, tmp_path):
    """run_pipeline(document, "--workers", 2) runs a pipeline and returns its Run.

    The document is a Path, YAML text, or a dict, whose `version` may be left out. Relative paths
    in the last two start at tmp_path. With status=1 or 2 the Run has an empty summary.
    """
    numbers = itertools.count()

    def run(document, *flags, status=0):
        name = f"pipeline{next(numbers)}"
        if isinstance(document, dict):
            document = json.dumps({"version": 1, **document}, default=str)
        if isinstance(document, str):
            text, document = document, tmp_path / f"{name}.yaml"
            document.write_text(text)
        out = tmp_path / f"{name}-out"
        done = cli("run", document, "--json", "--digest", "--out", out, *flags, status=status)
        batches = []
        for file in sorted(out.glob("*.npz")):
            with np.load(file, allow_pickle=False) as arrays:
                batches.append(dict(arrays))
        return Run(json.loads(done.stdout) if status == 0 else {}, batches, done.stderr)

    return run


@pytest.fixture
def augment(run_pipeline, photos, tmp_path):
    """augment(step, form, count) gives an image and count results, all with channels first."""
    import augmented

    return augmented.runner(run_pipeline, photos, tmp_path)
