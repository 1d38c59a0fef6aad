"""Ranks on one machine, as plain processes with torchrun's variables, share one engine."""

import contextlib
import json
import os
import socket
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import psutil
import pytest
from PIL import Image
from waiting import is_gone, wait_for

import cedar_engine as ce
from cedar_engine import _ranks, _rendezvous, image

pytestmark = pytest.mark.usefixtures("engine")

# Answers each line of input, a Python expression, with a line of JSON.
RANK = """
import json, os, sys, zlib
import cedar_engine as ce

def whereabouts(sample):
    return {"rank": os.environ["RANK"], "folder": os.getcwd(), "captured": captured}

for line in sys.stdin:
    print(json.dumps(eval(line), default=lambda _: None), flush=True)
"""
EPOCH = "[zlib.crc32(batch['image']) for batch in loader]"


class Rank:
    def __init__(self, process):
        self.process = process

    def send(self, expression):
        print(expression, file=self.process.stdin, flush=True)

    def answer(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, expression):
        self.send(expression)
        return self.answer()


@pytest.fixture
def job(tmp_path, tmp_path_factory, monkeypatch):
    """Sets what torchrun gives all ranks. Its engines are those that have its run's id."""
    for name, value in {
        "WORLD_SIZE": 3,
        "LOCAL_WORLD_SIZE": 3,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": 29500,
        "TORCHELASTIC_RUN_ID": tmp_path,
        "TMPDIR": tmp_path_factory.mktemp("t"),
    }.items():
        monkeypatch.setenv(name, str(value))

    def engines():
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                attached = process.cmdline()[1:2] == ["attach"]
                if attached and process.environ().get("TORCHELASTIC_RUN_ID") == str(tmp_path):
                    found.append(process)
        return found

    return engines


@pytest.fixture
def ranks(job, tmp_path):
    started = []
    for rank in range(3):
        (folder := tmp_path / f"rank{rank}").mkdir()
        options = {"cwd": folder, "env": {**os.environ, "RANK": str(rank)}, "text": True}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(Rank(subprocess.Popen([sys.executable, "-c", RANK], **options, **pipes)))
    yield started
    for rank in started:
        with rank.process:
            rank.process.kill()


@pytest.fixture
def crops(image_folder, tmp_path):
    source = ce.image_folder(image_folder, seed=3).shuffle()
    pipeline = source.map(image.decode(), image.random_resized_crop(16)).batch(1)
    (tmp_path / "crops.yaml").write_text(pipeline.to_yaml())
    return pipeline


def test_ranks_share_seek_indexes(ranks, tmp_path):
    (folder := tmp_path / "noise/a").mkdir(parents=True)
    for i in range(9):
        Image.effect_noise((256, 256), 50 + i).save(folder / f"{i}.jpg", quality=95)
    source = ce.image_folder(folder.parent, seed=3).shuffle()
    pipeline = source.map(image.decode(), image.random_crop(16)).batch(1)
    (tmp_path / "indexed.yaml").write_text(pipeline.to_yaml())
    for rank in ranks:
        rank.send("(loader := ce.load('../indexed.yaml').loader(optimize='index,fuse'))")
    for rank in ranks:
        rank.answer()
    for _ in range(2):
        assert [len(rank(EPOCH)) for rank in ranks] == [3, 3, 3]
    # The second epoch deals ranks files that others have indexed.
    assert [rank("loader.stats()['cache']['index_hits']") for rank in ranks] == [3, 3, 3]


def test_ranks_share_a_cache_and_outlive_the_first(job, ranks, crops, monkeypatch):
    opening = "(loader := ce.load('../crops.yaml').loader(optimize='cache,fuse'))"
    ranks[0](opening)
    for rank in ranks[1:]:
        rank.send(opening)
    for rank in ranks[1:]:
        rank.answer()
    [engine] = job()
    assert engine.ppid() == ranks[0].process.pid

    got = [[rank(EPOCH)] for rank in ranks]
    ranks[0]("next(iter(loader))")
    ranks[0].process.kill()
    assert ranks[0].process.communicate(timeout=60)[0] == ""
    for rank, epochs in zip(ranks[1:], got[1:], strict=True):
        epochs.append(rank(EPOCH))
        # The second epoch deals each rank samples that only other ranks have decoded.
        cache = rank("loader.stats()['cache']")
        assert (cache["misses"], cache["hits"]) == (7, 7)

    monkeypatch.setenv("CEDAR_SHARE_ENGINE", "0")
    for rank, epochs in enumerate(got):
        with crops.loader(rank=rank) as loader:
            assert len(job()) == 2
            assert epochs == [[zlib.crc32(batch["image"]) for batch in loader] for _ in epochs]

    ranks[1]("loader.close()")
    assert len(ranks[2](EPOCH)) == 7
    # A fork that Python does not know of holds the socket open.
    holder = ranks[2]("(libc := __import__('ctypes').CDLL(None)).fork() or libc.sleep(120)")
    try:
        ranks[2].process.kill()
        wait_for(lambda: is_gone(engine.pid))
    finally:
        os.kill(holder, 9)


def test_each_rank_keeps_its_own_folder_variables_and_callables(job, ranks, tmp_path):
    for number, rank in enumerate(ranks):
        (tmp_path / f"rank{number}" / "rows.txt").write_text(f"{number}\n")
        rank(f"(captured := {10 * number})")
    for rank in ranks:  # They race to start the engine.
        rank.send("(loader := ce.lines('rows.txt').map(whereabouts).loader(world_size=1))")
    for rank in ranks:
        rank.answer()
    [engine] = job()
    for number, rank in enumerate(ranks):
        seen = rank("[(s['rank'], s['folder'], int(s['captured'])) for s in loader]")
        assert seen == [[str(number), str(tmp_path / f"rank{number}"), 10 * number]]

    family = [engine, *engine.children(recursive=True)]
    for rank in ranks:
        rank.process.kill()
    wait_for(lambda: all(is_gone(process.pid) for process in family))
    wait_for(lambda: not any(Path(os.environ["TMPDIR"]).iterdir()))


def test_only_the_same_job_joins(job, crops, engine, monkeypatch):
    with crops.loader(rank=0) as loader:
        layout = _ranks.find(loader._engine, 0, None)
        name = _rendezvous.address(_rendezvous.job_key(str(engine), layout.job))
        with socket.socket(socket.AF_UNIX) as stranger:
            stranger.connect(name)
            socket.send_fds(stranger, [struct.pack("<I", 6) + b"guess\0"], [loader._engine.memory])
            assert stranger.recv(1) == b""
        with crops.loader(rank=1):
            assert len(job()) == 1
        monkeypatch.setenv("MASTER_PORT", "29501")
        with crops.loader(rank=1):
            assert len(job()) == 2
        assert len(list(loader)) == 7
    wait_for(lambda: not job())


def test_a_killed_engine_fails_every_rank_and_a_new_one_starts(job, crops):
    with crops.loader(rank=0) as first, crops.loader(rank=1) as second:
        [engine] = job()
        engine.kill()
        wait_for(lambda: is_gone(engine.pid))
        for loader in (first, second):
            with pytest.raises(ce.EngineError, match="the engine of this machine's ranks"):
                list(loader)
    for _ in range(5):  # Each meets an engine that is on its way out.
        with crops.loader(rank=0) as loader:
            assert len(list(loader)) == 7
