"""TensorFlow and JAX start threads that a fork must not inherit, so each gets its own process."""

import re
import subprocess
import sys
from pathlib import Path


def test_tensorflow_cases(launch, image_folder):
    cases = Path(__file__).with_name("tensorflow_cases.py")
    command = [sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider", cases]
    launch("env", f"IMAGE_FOLDER={image_folder}", *command)


def test_the_jax_example_learns(launch, repo, image_folder):
    done = launch(sys.executable, repo / "examples/frameworks/jax_classifier.py", image_folder)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", done.stdout)]
    assert len(losses) == 10 and losses[-1] < losses[0] / 2


def test_the_package_imports_no_framework():
    code = "import sys, cedar_engine; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jax", "numpy", "tensorflow", "torch", "transformers"} & set(modules)
