"""What identifies a callable, in fresh processes with different hash seeds and folders."""

import json
import os
import subprocess
import sys

import pytest

PROGRAM = """
import dataclasses, enum, functools, logging, random, re, threading
import numpy as np
import helpers
from helpers import Scaler

WORDS = {"alpha", "beta", "gamma", "delta"}
TABLE = np.arange(5)
LOG, LOCK, PATTERN = logging.getLogger("x"), threading.Lock(), re.compile("a+")
RNG = np.random.default_rng()
UNUSED = "unused"

class Mode(enum.Enum):
    FAST = 11

@dataclasses.dataclass
class Config:
    size: int = 12
    @property
    def area(self):
        return self.size ** 2

@functools.lru_cache
def cached(x):
    return x + 13

def recurse(n):
    return recurse(n - 1) if n else 14

def make(offset):
    config, scaler, bound = Config(), Scaler(15), functools.partial(max, 16)
    def step(sample, gain=17):
        # a comment
        import lazy
        LOG.info(LOCK), PATTERN.match(""), RNG.random(), random.random(), sample in {"p", "q", "r"}
        parts = [helpers.double(w) for w in WORDS], TABLE, cached(1), recurse(1), Mode.FAST
        return parts, config.area, scaler(bound(offset)), 18
    return step

target = make(19)
"""
HELPERS = """
FACTOR = 21
def double(x):
    return x * FACTOR
def unrelated():
    return 22
class Base:
    def __call__(self, x):
        return x * self.by + 23
class Scaler(Base):
    def __init__(self, by):
        self.by = by
"""
FILES = {"main.py": PROGRAM, "helpers.py": HELPERS, "lazy.py": "X = 24"}
CHANGES = [(str(n), "99") for n in (*range(11, 20), 21, 23, 24)]
CHANGES += [("delta", "omega"), ("arange(5)", "arange(6)"), ("a+", "b+"), ("** 2", "** 3")]
NO_CHANGES = [("22", "99"), ("a comment", "other\n\n"), ('"unused"', "0")]

DIGESTS = """
import importlib, json, os, runpy, sys
from cedar_engine.callables.identity import Identity
digests = []
for folder in sys.argv[1:]:
    sys.path[0] = folder
    sys.modules.pop("helpers", None)
    scope = {"__name__": "__main__"}
    file = os.path.join(folder, "main.py")
    exec(compile(open(file).read(), file, "exec"), scope)
    digests.append(Identity(scope["target"]).digest)
print(json.dumps(digests))
"""


@pytest.fixture
def digests(tmp_path_factory):
    def compute(edits, hash_seed):
        folders = [tmp_path_factory.mktemp("code") for _ in edits]
        for folder, (old, new) in zip(folders, edits, strict=True):
            assert any(old in text for text in FILES.values())
            for name, text in FILES.items():
                (folder / name).write_text(text.replace(old, new))
        env = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        return json.loads(
            subprocess.check_output([sys.executable, "-c", DIGESTS, *folders], env=env)
        )

    return compute


def test_identity_follows_what_the_callable_uses_and_nothing_else(digests):
    base, *changed = digests([("", ""), *CHANGES], hash_seed=1)
    assert [edit for edit, digest in zip(CHANGES, changed, strict=True) if digest == base] == []
    assert digests([("", ""), *NO_CHANGES], hash_seed=2) == [base] * (1 + len(NO_CHANGES))
