"""What a trainer was given stays its own: after the engine's death, in a handler, and in a fork."""

import itertools
import os
import signal

import numpy as np
import psutil
import pytest
from waiting import is_gone, wait_for

import cedar_engine as ce
from cedar_engine import image

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore:.*fork")]


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.txt").write_text("".join(f"{'x' * (n % 5)}{n}\n" for n in range(47)))
    return ce.lines(tmp_path / "rows.txt", seed=3).shuffle()


@pytest.fixture(autouse=True)
def own_engines(monkeypatch):
    monkeypatch.setenv("CEDAR_SHARE_ENGINE", "0")


def in_lanes(rows):
    return rows.filter(field="text", min_length=3).shuffle(window=5)


def keys(batches):
    return [batch["key"] for batch in batches]


def take(loader, count):
    return keys(itertools.islice((batch for _ in range(9) for batch in loader), count))


def kill_engine(loader):
    process = loader._engine._process
    process.kill()
    wait_for(lambda: is_gone(process.pid))


@pytest.mark.parametrize("delivered", [0, 3, 15])
@pytest.mark.parametrize("kind", ["one to one", "lanes", "endless lanes"])
def test_the_state_outlives_the_engine(rows, kind, delivered):
    pipeline = (rows if kind == "one to one" else in_lanes(rows)).batch(4)
    options = {"steps_per_epoch": 6} if kind == "endless lanes" else {}
    with pipeline.loader(**options) as loader, pipeline.loader(**options) as unharmed:
        assert take(loader, delivered) == take(unharmed, delivered)
        kill_engine(loader)
        assert loader.state_dict() == unharmed.state_dict()


def test_the_state_after_a_failed_pass_resumes_on_all_ranks(rows):
    def ranks():
        pipeline = in_lanes(rows).batch(2)
        return [pipeline.loader(rank=rank, world_size=2, steps_per_epoch=8) for rank in range(2)]

    want = [keys(loader)[3:] for loader in ranks()]
    loaders = ranks()
    for loader in loaders:
        batches = iter(loader)
        list(itertools.islice(batches, 3))
        kill_engine(loader)
        with pytest.raises(ce.EngineError, match="killed"):
            next(batches)
    state = ce.gather_state(loaders[0], [loader.state_dict() for loader in loaders])
    for loader, rest in zip(ranks(), want, strict=True):
        loader.load_state_dict(state)
        assert keys(loader) == rest


def test_a_handler_that_interrupts_a_wait_gets_the_state_and_the_pass_goes_on(rows):
    pipeline = in_lanes(rows).batch(4)
    with pipeline.loader() as loader, pipeline.loader() as resumed:
        batches, process = iter(loader), psutil.Process(loader._engine._process.pid)
        next(batches)

        def save(*_):
            resumed.load_state_dict(loader.state_dict())
            process.resume()

        previous = signal.signal(signal.SIGALRM, save)
        try:
            process.suspend()
            wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            assert keys(batches) == keys(resumed)
        finally:
            process.resume()
            signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("slower", [0, 2, 11])
@pytest.mark.parametrize("lanes", [False, True])
def test_gather_state_after_one_rank_ended_an_exact_pass(rows, lanes, slower):
    def ranks():
        pipeline = (in_lanes(rows) if lanes else rows).batch(2)
        return [pipeline.loader(rank=rank, world_size=2, even=False) for rank in range(2)]

    want = [[keys(loader), keys(loader)] for loader in ranks()]
    a, b = ranks()
    list(b)
    done = len(list(itertools.islice(a, min(slower, len(want[0][0])))))
    state = ce.gather_state(a, [a.state_dict(), b.state_dict()])
    a, b = ranks()
    for loader in (a, b):
        loader.load_state_dict(state)
    assert [keys(a), keys(a)] == [want[0][0][done:], want[0][1]]
    assert [keys(b), keys(b)] == [[], want[1][1]]


@pytest.mark.parametrize("parent", ["goes on", "closes"])
def test_a_forked_child_keeps_the_batch_that_it_inherited(image_folder, parent):
    crops = ce.image_folder(image_folder).map(image.decode(), image.random_resized_crop(128))
    with crops.batch(3).loader() as loader:
        held = next(iter(loader))["image"]
        address, copy = held.ctypes.data, held.copy()
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            os.close(writing)
            os.read(reading, 1)
            os._exit(0 if np.array_equal(held, copy) else 1)
        try:
            if parent == "closes":
                loader.close()
            del held
            for _ in range(5 if parent == "goes on" else 0):
                for batch in loader:
                    batch["image"][...] = 0
        finally:
            os.close(reading)
            os.close(writing)
        assert os.waitpid(child, 0)[1] == 0
        if parent == "goes on":  # With the child gone, the buffer is used again.
            later = [batch["image"] for _ in range(20) for batch in loader]
            assert address in [array.ctypes.data for array in later]
