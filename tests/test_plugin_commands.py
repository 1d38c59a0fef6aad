"""Takes each language from `plugin new`, outside the checkout, to a running pipeline."""

import json
import os
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image, ImageOps

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/plugins"


@pytest.fixture(autouse=True)
def outside_the_checkout(monkeypatch):
    """A project must get by with its own copy of the SDK."""
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.delenv("CEDAR_PYTHON", raising=False)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


def pixels(run, folder):
    """Pairs each image of a run that has no batch step with its file, as Pillow reads it."""
    assert len(run.batches) == 21
    return [(b["image"], Image.open(folder / str(b["key"])).convert("RGB")) for b in run.batches]


def assert_inverts(run_pipeline, lines, folder):
    run = run_pipeline({"source": {"image_folder": {"path": folder}}, **lines})
    for got, original in pixels(run, folder):
        np.testing.assert_array_equal(got, ImageOps.invert(original))


@pytest.mark.parametrize(
    "language",
    [
        "rust",
        "python",
        *(pytest.param(x, marks=pytest.mark.slow) for x in ("assemblyscript", "go")),
    ],
)
def test_new_project_runs_in_a_pipeline(language, cli, run_pipeline, image_folder, tmp_path):
    # The project lies inside workspaces that do not know it, in a folder whose name needs quotes.
    (tmp_path / "Cargo.toml").write_text("[workspace]\nmembers = []\n")
    (tmp_path / "go.mod").write_text("module outer\n\ngo 1.26\n")
    (tmp_path / "go.work").write_text("go 1.26\n\nuse .\n")
    (tmp_path / "package.json").write_text('{"type": "commonjs"}')
    folder = "our plugins/my-aug"

    advice = cli("plugin", "new", folder, "--lang", language, cwd=tmp_path).stdout
    assert f"cedar-engine plugin build '{folder}'" in advice
    assert "is ready: my_aug" in cli("plugin", "build", folder, cwd=tmp_path).stdout
    built = tmp_path / folder / ("plugin.py" if language == "python" else "plugin.wasm")
    report = cli("plugin", "test", built).stdout
    assert "ok    my_aug: is deterministic" in report
    assert "µs per sample" in report
    assert "Inverts an image." in cli("plugin", "inspect", built).stdout
    assert "up to date" in cli("plugin", "upgrade", cwd=tmp_path / folder).stdout

    lines = yaml.safe_load(textwrap.dedent(advice.split("pipeline:\n")[1]))
    assert_inverts(run_pipeline, lines, image_folder)
    if language == "go":
        cli("plugin", "test", "--subprocess", folder, cwd=tmp_path)
        lines["plugins"]["aug"] = {"command": [f"./{folder}/plugin"]}
        assert_inverts(run_pipeline, lines, image_folder)


@pytest.mark.slow
def test_new_source_runs_in_a_pipeline(cli, run_pipeline, tmp_path):
    """docs/plugins-sources.md does as much in Rust."""
    new = "plugin", "new", "--source", "--lang"
    assert "rust or assemblyscript" in cli(*new, "go", "notes", cwd=tmp_path, status=2).stderr
    advice = cli(*new, "assemblyscript", "notes", cwd=tmp_path).stdout
    assert "ok    notes: reads each note" in cli("plugin", "test", "notes", cwd=tmp_path).stdout
    built = tmp_path / "notes/plugin.wasm"
    assert "path: paths, required" in cli("plugin", "inspect", built).stdout
    lines = yaml.safe_load(textwrap.dedent(advice.split("pipeline:\n")[1]))
    run = run_pipeline({**lines, "steps": [{"batch": {"size": 2}}]})
    assert run.column("text").tolist() == ["hello", "two\nlines"]

    (tmp_path / "short.notes").write_text("0009 cut")
    report = cli("plugin", "test", built, tmp_path / "short.notes", status=1).stdout
    assert "record 0 at bytes 5 to 14, but there are only 8" in report


@pytest.fixture
def python_project(cli, tmp_path):
    """python_project(body) makes a project whose operator has that body."""

    def make(body):
        cli("plugin", "new", tmp_path / "aug", "--lang", "python")
        script = tmp_path / "aug/plugin.py"
        script.write_text(script.read_text().replace("return 255 - image", body))
        return script.parent

    return make


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("return 254 - image", "cases.yaml:4: image[0,0,0] is 254, not 255"),
        ("np.n = getattr(np, 'n', 0) + 1; return image + np.n % 9", "keeps state between samples"),
        ("return 255 - image if np.random.rand() < 0.95 else image", "Declare it random"),
    ],
)
def test_faults_are_caught_in_the_real_host(body, advice, cli, python_project):
    assert advice in cli("plugin", "test", python_project(body), status=1).stdout


def test_real_files(cli, python_project, image_folder):
    project = python_project("assert image.shape[1] != 81, 'odd width'; return image")
    report = cli("plugin", "test", project, image_folder, status=1).stdout
    assert "FAIL  aug: runs on 21 samples" in report
    assert "odd width" in report
    refusal = cli("plugin", "test", project, image_folder, "--param", "size=3", status=2)
    assert 'unknown parameter "size"' in refusal.stderr


def test_a_script_that_does_not_load_fails_the_build(cli, python_project):
    assert "SyntaxError" in cli("plugin", "build", python_project("return ("), status=1).stderr


@pytest.mark.slow
def test_build_names_a_missing_import_and_keeps_the_last_module(cli, repo, tmp_path):
    config = {"extends": str(repo / "sdk/assemblyscript/asconfig.json"), "entries": ["./index.ts"]}
    (tmp_path / "asconfig.json").write_text(json.dumps(config))
    (tmp_path / "index.ts").write_text(
        "@filter function coin(text: string): bool { return Math.random() < 0.5; }"
    )
    (tmp_path / "plugin.wasm").write_text("the last build")
    message = cli("plugin", "build", tmp_path, status=1).stderr
    assert '"seed"' in message
    assert "instead of Math.random" in message
    assert (tmp_path / "plugin.wasm").read_text() == "the last build"


def test_bad_usage(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not empty" in cli("plugin", "new", tmp_path, status=2).stderr
    assert "not a plugin project" in cli("plugin", "build", tmp_path, status=2).stderr
    assert 'did you mean "build"' in cli("plugin", "biuld", status=2).stderr
    cli("plugin", "inspect", tmp_path / "gone.wasm", status=2)
    assert "notes.txt" in cli("plugin", "inspect", tmp_path / "notes.txt", status=1).stderr


def example_case(cases):
    """AssemblyScript takes long to compile, and the guide's example covers it."""
    name = cases.parent.name
    return pytest.param(cases, id=name, marks=[pytest.mark.slow] * ("assemblyscript" in name))


@pytest.mark.parametrize("example", [*map(example_case, sorted(EXAMPLES.glob("*/cases.yaml")))])
def test_examples_pass_their_cases(example, cli, repo, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(repo / "sdk/python/src"))
    assert "was not checked" not in cli("plugin", "test", example.parent).stdout
