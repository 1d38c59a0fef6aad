"""Who owns a batch's memory, and how long the engine lives."""

import contextlib
import gc
import os
import pickle
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from waiting import is_gone, wait_for

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")
MIB = 1 << 20


def images(folder, side, size):
    source = ce.image_folder(folder, seed=1).shuffle()
    return source.map(image.decode(), image.random_resized_crop(side)).batch(size, drop_last=True)


def endless(loader):
    while True:
        yield from loader


def engine_of(loader):
    return psutil.Process(loader._engine._process.pid)


def shared_bytes(descriptor):
    return os.fstat(descriptor).st_blocks * 512


def test_any_view_keeps_a_batch_valid_even_after_close(image_folder):
    with images(image_folder, 64, 3).loader() as loader:
        batches = endless(loader)
        views = [memoryview(next(batches)["image"][1:].T[::2]) for _ in range(5)]
        copies = [view.tobytes() for view in views]
        for _ in range(50):
            next(batches)["image"][...] = 0
    del loader, batches
    gc.collect()
    assert [view.tobytes() for view in views] == copies


def test_writing_to_a_batch_never_reaches_the_cache(image_folder):
    with ce.image_folder(image_folder).map(image.decode()).loader() as loader:
        sums = []
        for _ in range(3):
            sums.append([])
            for sample in loader:
                sums[-1].append(sample["image"].sum())
                sample["image"][...] = 0
    assert sums[0] == sums[1] == sums[2]


def test_2000_held_batches_take_few_descriptors_and_are_freed(image_folder):
    with images(image_folder, 64, 2).tuning(memory="16MiB").loader() as loader:
        before = psutil.Process().num_fds(), engine_of(loader).num_fds()
        held = [batch["image"] for _ in range(200) for batch in loader]
        assert len({array.ctypes.data for array in held}) == 2000
        assert psutil.Process().num_fds() < before[0] + 10
        assert engine_of(loader).num_fds() < before[1] + 50
        assert shared_bytes(loader._engine.memory) > 40 * MIB
        del held
        loader.stats()
        wait_for(lambda: shared_bytes(loader._engine.memory) < 4 * MIB)


def test_a_slow_consumer_reuses_a_few_buffers_without_faults(image_folder):
    size = 7 * 256 * 256 * 3
    with images(image_folder, 256, 7).loader(workers=2) as loader:
        batches, labels = endless(loader), []

        def consume(count):
            for _ in range(count):
                batch = next(batches)
                batch["image"][...] = 1
                labels.append(batch["label"])
                time.sleep(0.01)

        consume(20)
        faults = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        consume(40)
        faults = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - faults
        # A new buffer for each batch would come to 40 of them, on both counts.
        assert faults * resource.getpagesize() < 12 * size
        assert shared_bytes(loader._engine.memory) < 16 * size


def test_a_closed_loader_keeps_only_the_held_batches(image_folder):
    with images(image_folder, 256, 7).loader() as loader:
        memory = os.dup(loader._engine.memory)
        first, second, _ = (batch["image"] for batch in loader)
        del _
    assert shared_bytes(memory) == first.nbytes + second.nbytes
    del second
    assert shared_bytes(memory) == first.nbytes
    os.close(memory)


def test_a_forgotten_loader_ends_its_engine_and_leaks_nothing(image_folder):
    gc.collect()
    descriptors = psutil.Process().num_fds()
    loader = images(image_folder, 64, 3).loader()
    process, batches = engine_of(loader), iter(loader)
    del loader
    assert next(batches)["image"].shape == (3, 64, 64, 3)
    del batches
    assert is_gone(process.pid)
    assert psutil.Process().num_fds() == descriptors


def test_a_dead_engine_is_an_exception(image_folder, monkeypatch):
    with images(image_folder, 64, 3).loader() as loader:
        engine_of(loader).kill()
        with pytest.raises(ce.EngineError, match="killed"):
            list(loader)
        with pytest.raises(ce.EngineError, match="closed"):
            loader.stats()
    monkeypatch.setenv("CEDAR_ENGINE", str(image_folder / "missing"))
    with pytest.raises(ce.EngineError, match="cannot start the engine"):
        images(image_folder, 64, 3).loader()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_is_refused_and_harms_nothing(image_folder):
    with images(image_folder, 256, 7).loader() as loader:
        batches = iter(loader)
        held = next(batches)["image"]
        copy = held.copy()
        if (child := os.fork()) == 0:
            status = 1
            try:
                next(batches)
            except ce.EngineError as error:
                loader.close()
                del held
                status = int("fork" not in str(error))
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0
        assert len(list(batches)) + len(list(loader)) == 2 + 3
        assert np.array_equal(held, copy)
        with pytest.raises(TypeError, match="state_dict"):
            pickle.dumps(loader)


def test_an_interrupted_wait_loses_no_batch(image_folder):
    def interrupt(*_):
        raise KeyboardInterrupt

    pipeline = images(image_folder, 64, 3)
    with pipeline.loader() as reference, pipeline.loader() as loader:
        batches, process = iter(loader), engine_of(loader)
        keys = [next(batches)["key"]]
        previous = signal.signal(signal.SIGALRM, interrupt)
        try:
            for _ in range(3):
                process.suspend()
                wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
                with pytest.raises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_REAL, 0.1)
                    next(batches)
                process.resume()
                # The state is that of the batches that the trainer got.
                with pipeline.loader() as resumed:
                    resumed.load_state_dict(loader.state_dict())
                    assert len(list(resumed)) == 7 - len(keys)
                keys.append(next(batches)["key"])
        finally:
            process.resume()
            signal.signal(signal.SIGALRM, previous)
        assert keys + [batch["key"] for batch in batches] == [batch["key"] for batch in reference]


TRAINER = """
import ctypes, signal, sys, time
import cedar_engine as ce

signal.signal(signal.SIGINT, signal.default_int_handler)
loader = ce.load(sys.argv[1]).loader()
held = list(loader)
# A fork in native code runs none of Python's handlers, and so keeps the socket open.
if sys.argv[2] == "fork" and ctypes.PyDLL(None).fork() == 0:
    time.sleep(600)
try:
    print(loader._engine._process.pid, flush=True)
    sys.stdin.read()
except KeyboardInterrupt:
    print(len(list(loader)), flush=True)
"""


@pytest.fixture
def trainer(image_folder, tmp_path):
    """Starts a trainer in a process group of its own, and returns it and its engine."""
    (tmp_path / "p.yaml").write_text(images(image_folder, 64, 3).to_yaml())
    (tmp_path / "temp").mkdir()
    with contextlib.ExitStack() as stack:

        def stop(process):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        def start(mode):
            process = subprocess.Popen(
                [sys.executable, "-c", TRAINER, tmp_path / "p.yaml", mode],
                env={**os.environ, "TMPDIR": str(tmp_path / "temp")},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(stop, process)
            return process, psutil.Process(int(process.stdout.readline()))

        yield start


@pytest.mark.parametrize("mode", ["plain", "fork"])
def test_a_killed_trainer_leaves_nothing(trainer, tmp_path, mode):
    process, engine = trainer(mode)
    # Since nothing lies in /dev/shm, its size cannot matter.
    for pid in (process.pid, engine.pid):
        maps = Path(f"/proc/{pid}/maps").read_text()
        assert "/dev/shm" not in maps and "memfd:cedar-engine" in maps
    process.kill()
    wait_for(lambda: is_gone(engine.pid))
    assert not list((tmp_path / "temp").iterdir())


def test_the_engine_outlasts_ctrl_c_and_a_schedulers_signal(trainer):
    process, engine = trainer("plain")
    assert os.getpgid(engine.pid) != process.pid
    engine.terminate()
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == b"7\n"
    assert process.wait() == 0
    assert is_gone(engine.pid)
