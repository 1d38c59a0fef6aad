"""A loader that is opened before anything names its rank. One that is told it is the oracle."""

import itertools
import os
import random
import subprocess
import sys

import pytest

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")

SRUN = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": 1}
MPIRUN = {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_LOCAL_SIZE": 2}


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.txt").write_text("".join(f"{'x' * (n % 5)}{n}\n" for n in range(47)))
    return ce.lines(tmp_path / "rows.txt", seed=3).shuffle()


@pytest.fixture
def launch(monkeypatch):
    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_variables


def keys(batches):
    return [batch["key"] for batch in batches]


def epochs_of(pipeline, rank, count=2, **options):
    with pipeline.loader(rank=rank, world_size=2, **options) as loader:
        return [keys(loader) for _ in range(count)]


def in_lanes(rows):
    return rows.filter(field="text", min_length=3)


EARLY = {
    "len": len,
    "peek": lambda loader: next(iter(loader)),
    "classes": lambda loader: (loader.classes, loader.rank, loader.explain()),
    "state": lambda loader: loader.state_dict(),
    "reload": lambda loader: loader.load_state_dict(loader.state_dict()),
}


@pytest.mark.parametrize("lanes", [False, True])
@pytest.mark.parametrize("early", EARLY)
def test_nothing_that_is_done_early_settles_the_rank(rows, launch, early, lanes):
    pipeline = (in_lanes(rows) if lanes else rows).batch(4)
    options = {"steps_per_epoch": 3} if lanes else {}
    want = epochs_of(pipeline, 1, **options)
    with pipeline.loader(**options) as loader:
        EARLY[early](loader)
        launch(RANK=1, WORLD_SIZE=2)
        assert [keys(loader), keys(loader)] == want
        assert (loader.rank, loader.world_size, len(loader)) == (1, 2, len(want[0]))


def test_the_length_and_the_state_follow_before_any_pass(rows, launch):
    with rows.batch(4).loader() as loader, rows.batch(4).loader(rank=1, world_size=2) as told:
        early, peek = loader.state_dict(), iter(loader)
        next(peek)
        assert len(loader) == 12
        launch(RANK=1, WORLD_SIZE=2)
        assert (len(loader), loader.state_dict()) == (6, told.state_dict())
        with pytest.raises(ce.EngineError, match="a change of rank"):
            next(peek)
        loader.load_state_dict(early)
        assert keys(loader) == keys(told)


def test_ranks_that_have_gone_count_until_the_next_pass(rows, launch, monkeypatch):
    with rows.batch(4).loader() as loader:
        launch(RANK=1, WORLD_SIZE=2)
        next(iter(loader))
        monkeypatch.delenv("RANK")
        monkeypatch.delenv("WORLD_SIZE")
        assert (loader.rank, loader.state_dict()["batch"]) == (1, 1)
        assert len(list(loader)) == 12


def test_world_size_1_wins_and_keeps_its_place_when_the_job_appears(rows, launch):
    pipeline = in_lanes(rows).batch(4)
    with pipeline.loader(world_size=1, steps_per_epoch=3) as loader:
        want = [keys(loader) for _ in range(3)]
    with pipeline.loader(world_size=1, steps_per_epoch=3) as loader:
        got = [keys(loader)]
        launch(RANK=1, WORLD_SIZE=2, LOCAL_WORLD_SIZE=2, MASTER_PORT=os.getpid(), **SRUN)
        loader._cursor.set_data_parallel(1, 2)
        assert [*got, keys(loader), keys(loader)] == want


def test_an_adapter_outranks_the_launcher_but_not_the_arguments(rows, launch):
    launch(RANK=3, WORLD_SIZE=4)
    with rows.batch(4).loader() as loader, rows.batch(4).loader(rank=0, world_size=3) as told:
        for each in (loader, told):
            each._cursor.set_data_parallel(1, 2)
        assert keys(loader) == epochs_of(rows.batch(4), 1)[0]
        assert (told.rank, told.world_size) == (0, 3)


@pytest.mark.parametrize("lanes", [None, 2, 8])
@pytest.mark.parametrize("before", [{}, SRUN], ids=["alone", "srun"])
def test_a_state_that_is_loaded_early_goes_to_the_later_ranks(rows, launch, lanes, before):
    pipeline = (in_lanes(rows).with_lanes(lanes) if lanes else rows).batch(4)
    a, b = (pipeline.loader(rank=rank, world_size=2, steps_per_epoch=5) for rank in range(2))
    with a, b:
        a.set_epoch(1)
        b.set_epoch(1)
        steps = zip(a, b, strict=True)
        next(steps)
        state = ce.gather_state(a, [a.state_dict(), b.state_dict()])
        want = [keys(first for first, _ in steps), keys(a)]
    launch(**before)
    with pipeline.loader(steps_per_epoch=5) as loader:
        loader.load_state_dict(state)
        loader.set_epoch(1)
        assert (loader.epoch, loader.state_dict()) == (1, state)
        launch(RANK=0, WORLD_SIZE=2)
        assert [keys(loader), keys(loader)] == want


def test_a_state_is_refused_as_soon_as_it_cannot_fit(rows):
    with rows.batch(4).loader(rank=0, world_size=2) as loader:
        next(iter(loader))
        state = loader.state_dict()
    for other in (rows.with_seed(9).batch(4), rows.batch(3)):
        with other.loader() as loader, pytest.raises(ce.PipelineError, match="does not fit"):
            loader.load_state_dict(state)
    with rows.batch(4).loader() as loader:
        loader.load_state_dict(state)
        for _ in range(2):
            with pytest.raises(ce.PipelineError, match="global batch size"):
                list(loader)
        loader.load_state_dict(state, strict=False)
        assert len(list(loader)) == 10


def test_lanes_that_no_rank_comes_to_share_are_refused(rows):
    with in_lanes(rows).with_lanes(8).batch(4).loader(steps_per_epoch=2) as loader:  # noqa: SIM117
        with pytest.raises(ce.PipelineError, match="shared among 8 lanes"):
            list(loader)


@pytest.mark.parametrize("variables", [SRUN, MPIRUN], ids=["srun", "mpirun"])
def test_tasks_that_nothing_calls_ranks_are_refused_as_a_pass_starts(rows, launch, variables):
    launch(**variables)
    with rows.batch(4).loader() as loader:
        assert len(loader) and loader.state_dict()["batch"] == 0
        with pytest.raises(ce.PipelineError, match=r"rank=.*world_size=1"):
            next(iter(loader))
        launch(RANK=0, WORLD_SIZE=2)
        assert keys(loader) == epochs_of(rows.batch(4), 0)[0]


def test_a_peek_after_a_resume_keeps_the_position(rows):
    with rows.batch(4).loader() as loader:
        batches = iter(loader)
        next(batches)
        state, rest = loader.state_dict(), keys(batches)
        for set_epoch in (loader.set_epoch, loader.sampler.set_epoch):
            loader.load_state_dict(state)
            next(iter(loader))
            set_epoch(0)
            assert keys(loader) == rest


def test_the_sampler_sets_the_epoch_as_a_distributed_sampler_does(rows):
    want = epochs_of(rows.batch(4), 0, 3)
    with rows.batch(4).loader(rank=0, world_size=2) as loader:
        for epoch in (2, 2, 0):
            loader.sampler.set_epoch(epoch)
            assert keys(itertools.islice(loader, 2)) == want[epoch][:2]
        loader.sampler.set_epoch(1)
        batches = iter(loader)
        first = next(batches)
        loader.sampler.set_epoch(1)
        assert keys([first, *batches]) == want[1]


@pytest.mark.parametrize("seed", range(6))
def test_any_early_calls_leave_the_batches_of_a_loader_that_knew(rows, launch, seed):
    rng = random.Random(seed)
    pipeline = rows.batch(4)
    with pipeline.loader(rank=1, world_size=2) as told:
        states = [told.state_dict() for _ in range(2) for _ in told]
    with pipeline.loader() as loader, pipeline.loader(rank=1, world_size=2) as told:
        for _ in range(6):
            epoch, state = rng.randrange(3), rng.choice(states)
            call = rng.choice(["set_epoch", "load_state_dict", "len", "classes", "state"])
            for each in (loader, told):
                if call in EARLY:
                    EARLY[call](each)
                else:
                    getattr(each, call)(epoch if call == "set_epoch" else state)
        launch(RANK=1, WORLD_SIZE=2)
        assert [keys(loader), keys(loader)] == [keys(told), keys(told)]


def test_a_loader_imports_no_framework(rows, tmp_path):
    script = """
import sys, cedar_engine as ce
assert len(list(ce.lines("rows.txt").batch(4).loader())) == 12
assert not {"torch", "jax", "accelerate", "lightning"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
