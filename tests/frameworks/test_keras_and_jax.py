"""TensorFlow and JAX start threads that a fork must not inherit, so each gets its own process."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_tensorflow_cases(launch, image_folder):
    cases = Path(__file__).with_name("tensorflow_cases.py")
    command = [sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider", cases]
    launch("env", f"IMAGE_FOLDER={image_folder}", *command)


@pytest.mark.slow
def test_tensorflows_workers_share_the_samples_out_once(launch, image_folder, tmp_path):
    script = Path(__file__).with_name("tensorflow_worker.py")
    both = '"$1" "$2" 0 "$3" & "$1" "$2" 1 "$3" && wait $!'
    launch("sh", "-c", both, "sh", sys.executable, script, image_folder)
    first, second = (json.loads((tmp_path / f"worker-{i}.json").read_text()) for i in range(2))
    files = sorted(str(file.relative_to(image_folder)) for file in image_folder.glob("*/*"))
    for ranks in first:
        assert len(first[ranks]) == len(second[ranks])
        assert sorted(key for step in first[ranks] + second[ranks] for key in step) == files[:16]


def test_the_jax_example_learns(launch, repo, image_folder):
    done = launch(sys.executable, repo / "examples/frameworks/jax_classifier.py", image_folder)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", done.stdout)]
    assert len(losses) == 10 and losses[-1] < losses[0] / 2


def test_the_package_imports_no_framework():
    code = "import sys, cedar_engine; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jax", "numpy", "tensorflow", "torch", "transformers"} & set(modules)
