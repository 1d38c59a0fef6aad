"""What a plugin from a registry costs at start-up, once it is locked and stored."""

import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench import ROOT, report
from bench.session import Session

RUNS_PER_ROUND = 7


class Cost(NamedTuple):
    """Of one command, in milliseconds."""

    wall: float
    cpu: float


def locked(session: Session) -> Iterator[str]:
    """Start-up with a locked, stored and signed plugin"""
    module = ROOT / "examples/plugins/rust-cutout/plugin.wasm"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "images/a").mkdir(parents=True)
        (folder / "images/a/0.jpg").symlink_to(session.data.files()[0])
        (folder / "registry.yaml").write_text("version: 1\ntrust: {acme: [cedar.pub]}")
        _engine(folder, "plugin", "keygen")
        _engine(folder, "plugin", "push", str(module), "acme/aug:1.0.0", "--key", "cedar.key")
        plugins = {"none": None, "file": str(module), "locked": "acme/aug:^1"}
        for name, plugin in plugins.items():
            (folder / f"{name}.yaml").write_text(_document(plugin))
        _engine(folder, "lock", "locked.yaml")
        times: dict[str, list[Cost]] = {name: [] for name in plugins}
        # The first turn fills the cache of compiled modules, and does not count.
        for turn in range(1 + RUNS_PER_ROUND * session.rounds):
            for name in list(plugins)[:: -1 if turn % 2 else 1]:
                times[name].append(_engine(folder, "run", f"{name}.yaml", "--locked", "--offline"))

    rows = []
    for other, words in [("none", "no plugin"), ("file", "the module as a file")]:
        pairs = list(zip(times["locked"][1:], times[other][1:], strict=True))
        for kind, added in [
            ("Time", [ours.wall - theirs.wall for ours, theirs in pairs]),
            ("CPU", [ours.cpu - theirs.cpu for ours, theirs in pairs]),
        ]:
            rows.append(report.at_most(f"{kind} added to a run with {words}", added, 100, " ms"))
    yield report.targets(rows)


def _document(plugin: str | None) -> str:
    document = {
        "version": 1,
        "plugins": {"aug": plugin} if plugin else {},
        "source": {"image_folder": {"path": "images"}},
        "steps": ["image.decode", *(["aug.cutout"] if plugin else [])],
    }
    return json.dumps(document)


def _engine(folder: Path, *arguments: str) -> Cost:
    """Runs a command as a user whose files are all in the folder."""
    env = {
        **os.environ,
        "CEDAR_CACHE_DIR": str(folder / "cache"),
        "CEDAR_REGISTRY_DIR": str(folder / "local"),
        "CEDAR_REGISTRY_CONFIG": str(folder / "registry.yaml"),
    }
    command = [os.environ.get("CEDAR_ENGINE") or str(ROOT / "bin/cedar-engine"), *arguments]
    began, used = time.perf_counter(), _cpu_seconds()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return Cost(1000 * (time.perf_counter() - began), 1000 * (_cpu_seconds() - used))


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
