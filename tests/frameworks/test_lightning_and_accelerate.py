"""Lightning, Accelerate, mp.spawn and JAX, in real processes. The scripts hold the checks."""

import re
import sys
from pathlib import Path

import numbered_rows
import pytest

HERE = Path(__file__).parent
LIGHTNING = [sys.executable, HERE / "under_lightning.py"]
LIGHTNING_CASES = ["launcher", "limits", "stopped_early", "changed_between_epochs", "failed_step"]
ACCELERATE_CASES = ["opened_early", "metric_rows", "accumulation", "placement", "skipping"]


@pytest.fixture(autouse=True)
def rows(tmp_path):
    numbered_rows.write(tmp_path)


def accelerate(processes, script):
    if processes == 1:
        return [sys.executable, script]
    # With --cpu it starts no processes but through MPI. This starts them, and they find no GPU.
    flags = ["--multi_gpu", f"--num_processes={processes}", "--main_process_ip=127.0.0.1"]
    launcher = [sys.executable, "-m", "accelerate.commands.launch", *flags]
    return ["env", "ACCELERATE_USE_CPU=true", *launcher, script]


def check_cases(launch, command, ranks, *cases):
    output = launch(*command, *cases).stdout
    assert sorted(re.findall(r"passed (\w+)", output)) == sorted(ranks * cases)


def test_lightning_alone_resumes(launch):
    check_cases(launch, [*LIGHTNING, 1], 1, "resumes")


@pytest.mark.slow
def test_lightning_alone_stops_and_fails(launch):
    check_cases(launch, [*LIGHTNING, 1], 1, *LIGHTNING_CASES)


@pytest.mark.slow
def test_lightning_under_its_launcher(launch):
    check_cases(launch, [*LIGHTNING, 2], 2, "launcher", "data_module", "tuples")


@pytest.mark.slow
def test_lightning_stops_and_fails_on_two_ranks(launch):
    check_cases(launch, [*LIGHTNING, 2], 2, *LIGHTNING_CASES, "resumes")


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("kind", ["sized", "endless", "others"])
def test_lightning_resumes_under_every_setting(launch, ranks, kind):
    check_cases(launch, [*LIGHTNING, ranks], ranks, f"all_resumes_{kind}")


@pytest.mark.slow
def test_lightning_sends_loaders_to_new_processes(launch):
    check_cases(launch, [*LIGHTNING, 2], 1, "ddp_fork", "ddp_spawn", "table_under_ddp_spawn")


@pytest.mark.slow
def test_accelerate_under_its_launcher(launch):
    command = accelerate(2, HERE / "under_accelerate.py")
    states = ["resumes", "other_sizes", "stored_form", "evaluation_after_loading"]
    check_cases(launch, command, 2, *ACCELERATE_CASES, *states, "seeds", "tuples")


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2])
def test_accelerate_resumes_in_every_way(launch, ranks):
    command = accelerate(ranks, HERE / "under_accelerate.py")
    check_cases(launch, command, ranks, *ACCELERATE_CASES, "resumes", "all_resumes")


@pytest.mark.slow
def test_jax_distributed_names_the_ranks(launch):
    launch(sys.executable, HERE / "under_process_groups.py", "jax")


@pytest.mark.slow
def test_a_process_group_under_spawn_names_the_ranks(launch):
    launch(sys.executable, HERE / "under_process_groups.py", "torch")


def losses(done):
    return [float(loss) for loss in re.findall(r"loss (\d\S+)", done.stdout)]


@pytest.mark.slow
def test_the_examples_learn_and_resume(launch, image_folder):
    script = f"""
import sys
sys.path.append({str(HERE)!r})
import quick_lightning, accelerate_classifier, lightning_classifier, pathlib
for epochs, out in ((8, "a"), (3, "b"), (8, "b")):
    lightning_classifier.main({str(image_folder)!r}, 1, epochs, pathlib.Path("lightning", out))
for epochs, out in ((4, "a"), (2, "b"), (4, "b")):
    accelerate_classifier.main({str(image_folder)!r}, epochs, pathlib.Path("accelerate", out))
"""
    unbroken, stopped, resumed, *accelerated = losses(launch(sys.executable, "-c", script))
    assert resumed == unbroken < stopped
    assert accelerated[:4] == accelerated[4:] and accelerated[3] < accelerated[0]


@pytest.mark.slow
def test_the_examples_run_on_two_ranks(launch, repo, image_folder):
    examples = repo / "examples/frameworks"
    lightning = [sys.executable, examples / "lightning_classifier.py", "--devices=2"]
    assert losses(launch(*lightning, image_folder))[0] < 1
    first, *_, last = losses(
        launch(*accelerate(2, examples / "accelerate_classifier.py"), image_folder)
    )
    assert last < first
