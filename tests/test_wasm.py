"""Wasm plugins in a whole pipeline, against Pillow."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/plugins"


@pytest.fixture(scope="module")
def plugins(cli):
    folders = {"rust": EXAMPLES / "rust-solarize", "c": EXAMPLES / "c-invert"}
    for folder in folders.values():
        cli("plugin", "build", folder)
    return {name: folder / "plugin.wasm" for name, folder in folders.items()}


@pytest.mark.parametrize("optimize", ["all", "none"])
def test_solarize_and_invert_equal_pillow(run_pipeline, plugins, image_folder, optimize):
    steps = ["image.decode", {"rust.solarize": {"threshold": 100}}, "c.invert", "rust.solarize"]
    document = {
        "plugins": plugins,
        "source": {"image_folder": {"path": image_folder}},
        "steps": [*steps, {"batch": {"size": 1}}],
    }
    batches = run_pipeline(document, "--optimize", optimize).batches
    assert len(batches) == 21
    for batch in batches:
        image = Image.open(image_folder / batch["key"][0]).convert("RGB")
        want = ImageOps.solarize(ImageOps.invert(ImageOps.solarize(image, 100)))
        np.testing.assert_array_equal(batch["image"][0], want)


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ({"limits": {"output": "1KiB", "time": 2.5}}, 1, "wrote over 1.0 KiB for one sample"),
        ({"limits": {"memory": "64KiB"}}, 2, "memory limit exceeded"),
        ({"limits": {"module_size": 1000}}, 2, "module size limit exceeded"),
        ({"limits": {"stack": "16B"}}, 2, "stack limit exceeded"),
        ({"limits": {"table": 1}}, 2, "table limit exceeded"),
        ({"limits": {"lograte": 5}}, 2, 'did you mean "log_rate"?'),
        ({"limits": {"time": "soon"}}, 2, "limits.time must be a time such as 30s"),
        ({"limits": {"memory": -1}}, 2, "limits.memory must be a size"),
        ({"limits": "1GiB"}, 2, "limits must be a map"),
        ({"assets": {"vocab": "missing.txt"}}, 2, "asset vocab: open"),
        ({"path": __file__}, 2, "not a WebAssembly module"),
        ({"path": __file__}, 2, "takes a `command` in place of a path: [python3, "),
        ({"path": "/bin/sh"}, 2, "takes a `command` in place of a path: [/bin/sh]"),
        ({"path": "missing.wasm"}, 2, "plugin build"),
    ],
)
def test_settings(run_pipeline, plugins, image_folder, settings, status, message):
    document = {
        "plugins": {"aug": {"path": plugins["rust"], **settings}},
        "source": {"image_folder": {"path": image_folder}},
        "steps": ["image.decode", "aug.solarize"],
    }
    assert message in run_pipeline(document, status=status).stderr
