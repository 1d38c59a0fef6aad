"""Under every launcher, ranks read different data, take the same steps and share the machine."""

import contextlib
import json
import os
import shlex
import subprocess
import sys

import launched
import psutil
import pytest
import servers
from waiting import PATIENCE

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")
PYTHON = [sys.executable, launched.__file__]
RANKS = 3
# Each launcher's variables, for the first of the job's nodes, and the arguments that it calls for.
SLURM = (
    "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=3 SLURM_STEP_NUM_TASKS=3 SLURM_NODEID=0 "
    "SLURM_STEP_TASKS_PER_NODE=3 SLURM_PROCID={0} SLURM_LOCALID={0} SLURM_TASK_PID=10000{0}"
)
HYDRA = "PMI_SIZE=3 PMI_RANK={0} MPI_LOCALNRANKS=3 MPI_LOCALRANKID={0}"
DEEPSPEED = "RANK={0} LOCAL_RANK={0} WORLD_SIZE=3 LOCAL_SIZE=3 MASTER_ADDR=node1 MASTER_PORT=29500"
LAUNCHERS = {
    "deepspeed": (DEEPSPEED, []),
    "slurm": (SLURM, ["rank"]),
    "hydra": (HYDRA, ["world_size"]),
    "none": ("CUDA_VISIBLE_DEVICES={0}", ["rank", "world_size"]),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    launched.write_rows(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def variables(template, rank):
    return dict(item.split("=") for item in template.format(rank).split())


def arguments(names, rank):
    return {name: {"rank": rank, "world_size": RANKS}[name] for name in names}


def rows_of(cli, *flags, **options):
    """Runs the command, and returns its summary's counts and digest."""
    summary = json.loads(cli("run", "rows.yaml", "--json", "--digest", *flags, **options).stdout)
    return summary["samples"], summary["batches"], summary["digest"]


def alone(cli, rank, ranks):
    return rows_of(cli, "--rank", rank, "--world-size", ranks)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_python_ranks_divide_the_data_and_share_an_engine(folder, launcher):
    template, names = LAUNCHERS[launcher]
    with contextlib.ExitStack() as stack:
        ranks = []
        for rank in range(RANKS):
            command = [*PYTHON, str(RANKS), json.dumps(arguments(names, rank))]
            process = subprocess.Popen(command, env={**os.environ, **variables(template, rank)})
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)
        assert [rank.wait(PATIENCE) for rank in ranks] == [0] * RANKS
    launched.check_reports(folder, RANKS)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_commands_divide_the_data_and_the_memory(cli, launcher):
    template, names = LAUNCHERS[launcher]
    runs, budget = [], 0
    for rank in range(RANKS):
        flags = [f"--{name.replace('_', '-')}={n}" for name, n in arguments(names, rank).items()]
        env = {**os.environ, **variables(template, rank)}
        runs.append(rows_of(cli, *flags, env=env))
        plan = cli("explain", "rows.yaml", "--json", *flags, env=env)
        budget += json.loads(plan.stdout)["memory_budget"]
    samples, steps, digests = zip(*runs, strict=True)
    assert (sum(samples), set(steps), len(set(digests))) == (launched.ROWS, {4}, RANKS)
    assert budget <= psutil.virtual_memory().total / 2


@pytest.mark.parametrize("template", [SLURM, HYDRA], ids=["slurm", "hydra"])
def test_tasks_must_say_whether_they_are_ranks(cli, template, monkeypatch):
    for name, value in variables(template, 0).items():
        monkeypatch.setenv(name, value)
    refusal = cli("run", "rows.yaml", status=2).stderr
    assert "--rank" in refusal and "--world-size 1" in refusal
    pipeline = ce.load("rows.yaml")
    with pytest.raises(ce.PipelineError, match=r"rank=.*world_size=1"), pipeline.loader() as loader:
        list(loader)
    assert rows_of(cli, "--world-size", 1)[0] == launched.ROWS
    with pipeline.loader(world_size=1) as loader:
        assert sum(len(batch["text"]) for batch in loader) == launched.ROWS


def test_plain_python_under_sbatch_or_in_a_job_array_is_one_task(cli, monkeypatch):
    sbatch = "SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_TASKS_PER_NODE=8 SLURM_PROCID=0 SLURM_LOCALID=0"
    for name, value in variables(sbatch + " SLURM_ARRAY_TASK_ID={0}", 5).items():
        monkeypatch.setenv(name, value)
    assert rows_of(cli)[0] == launched.ROWS
    with ce.load("rows.yaml").loader() as loader:
        assert sum(len(batch["text"]) for batch in loader) == launched.ROWS


@pytest.fixture
def mpirun(loopback_only):
    def run(*command, check=True):
        flags = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", "2"]
        done = subprocess.run(
            [*loopback_only, "mpirun", *flags, *map(str, command)],
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert (done.returncode == 0) == check, done.stdout + done.stderr
        return done

    return run


def test_open_mpi(mpirun, folder, engine, cli):
    mpirun(*PYTHON, 2, '{"world_size": 2}')
    launched.check_reports(folder, 2)

    run = [engine, "run", "rows.yaml", "--json", "--digest"]
    summaries = map(json.loads, mpirun(*run, "--world-size", 2).stdout.splitlines())
    assert {s["digest"] for s in summaries} == {alone(cli, rank, 2)[2] for rank in range(2)}
    assert "Open MPI started this process" in mpirun(*run, check=False).stderr


@pytest.mark.slow
def test_open_mpi_ranks_on_their_own_cores_have_their_own_engines(mpirun, folder):
    cores = sorted(os.sched_getaffinity(0))
    pin = f'exec taskset -c $(( OMPI_COMM_WORLD_RANK ? {cores[0]} : {cores[-1]} )) "$@"'
    mpirun("sh", "-c", pin, "sh", *PYTHON, 2, '{"world_size": 2}')
    launched.check_reports(folder, 2, engines=min(len(cores), 2))


@pytest.mark.parametrize("interface", ["python", "command"])
def test_a_rank_divides_its_cores_unless_they_are_its_own(engine, interface):
    cores = sorted(os.sched_getaffinity(0))
    explain = [str(engine), "explain", "rows.yaml", "--json"]
    if interface == "python":  # It would share the cores by turns, but for its Python step.
        pipeline = "ce.lines('rows.txt').map(lambda sample: sample)"
        code = f"import cedar_engine as ce; print({pipeline}.loader().explain(format='json'))"
        explain = [sys.executable, "-c", code]

    def workers(launchers_cores, local_ranks):
        # The launcher is the one with the narrow mask, so that two cores can show the difference.
        rank = f"RANK=0 WORLD_SIZE=1 LOCAL_WORLD_SIZE={local_ranks} taskset -c {listed(cores)}"
        launcher = ["sh", "-c", f"{rank} {shlex.join(explain)}; exit"]
        plan = subprocess.check_output(["taskset", "-c", listed(launchers_cores), *launcher])
        return json.loads(plan)["workers"]

    def listed(numbers):
        return ",".join(map(str, numbers))

    everything = workers(cores, 1)
    assert workers(cores, 8) == max(everything // 8, 1)
    assert workers(cores[:1], 8) == everything


def test_processes_of_no_named_job_share_only_if_all_else_is_equal(folder, monkeypatch):
    pipeline = ce.load("rows.yaml")
    with contextlib.ExitStack() as stack:

        def engines_with(rank):
            stack.enter_context(pipeline.loader(rank=rank, world_size=4))
            return len(launched.engines(folder)) + len(launched.engines(folder / "other"))

        assert [engines_with(0), engines_with(1)] == [1, 1]
        monkeypatch.setenv("VAULT_TOKEN", "another user's")
        assert engines_with(2) == 2
        (folder / "other").mkdir()
        monkeypatch.chdir(folder / "other")
        assert engines_with(3) == 3


def test_a_servers_own_variables_play_no_part(engine, folder, cli, monkeypatch):
    data = folder / "data"
    data.mkdir()
    launched.write_rows(data)
    monkeypatch.chdir(data)
    want = alone(cli, 1, RANKS)
    with monkeypatch.context() as patch, contextlib.ExitStack() as stack:
        for name, value in variables(f"{SLURM} {DEEPSPEED}", 2).items():
            patch.setenv(name, value)
        config = {"tenants": {"ann": {"roots": [data]}}}
        server = stack.enter_context(servers.serve(engine, folder, config))
        patch.undo()
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["ann"])
        assert rows_of(cli, "--server", server.address)[0] == launched.ROWS

        for name, value in variables(SLURM, 1).items():
            monkeypatch.setenv(name, value)
        assert rows_of(cli, "--server", server.address, "--rank", 1) == want
        with ce.load("rows.yaml").loader(server=server.address, rank=1) as loader:
            assert sum(batch["valid"].sum() for batch in loader) == want[0]


@pytest.mark.parametrize(("available", "cached"), [(50, True), (15, False)])
def test_a_cache_leaves_the_last_of_the_memory_alone(folder, image_folder, available, cached):
    pipeline = ce.image_folder(image_folder).map(image.decode(), image.random_resized_crop(8))
    (folder / "crops.yaml").write_text(pipeline.batch(3).to_yaml())
    (folder / "meminfo").write_text(f"MemTotal: {100 << 20} kB\nMemAvailable: {available << 20} kB")
    # Only this command sees the file, in a mount namespace of its own.
    mount = 'mount --bind meminfo /proc/meminfo && exec "$@"'
    code = (
        "import cedar_engine as ce; loader = ce.load('crops.yaml').loader()\n"
        "print(sum(len(list(loader)) for _ in range(4)), loader.stats()['cache']['memory_bytes'])"
    )
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", mount, "sh"]
    steps, held = map(int, subprocess.check_output([*command, sys.executable, "-c", code]).split())
    assert (steps, held > 0) == (28, cached)
