"""Plugins written with the Python and Go SDKs, and the guides' examples, from the command line."""

import re
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import cedar_engine as ce
from cedar_engine.plugin_sdk import transform

TYPED = """
from __future__ import annotations
from pathlib import Path
from typing import Annotated, Literal
from copied_sdk import Param, asset, flat_map, serve, source

print("x" * 100_000, end="")

class Words(list):
    classes = ["short", "long"]

@source
def words(file: Path, times: Annotated[int, Param(min=1)] = 1):
    return Words({"text": word} for word in file.read_text().split() * times)

@flat_map(field="text")
def show(text, scale: float = 1, mode: Literal["a", "b"] = "a", sizes: list[float] | None = None):
    import helper
    yield f"{text} {scale!r} {mode} {sizes} {asset('note').read_text()} {helper.VALUE}"

serve(words, show)
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_cutouts_of_both_languages_and_the_guide_agree(
    repo, tmp_path, run_pipeline, image_folder
):
    example = repo / "examples/plugins/go-cutout"
    assert blocks(repo / "docs/plugins-go.md", "go")[0] in (example / "main.go").read_text()
    subprocess.run(["go", "build", "-o", tmp_path / "cutout"], cwd=example, check=True)
    (tmp_path / "aug.py").write_text(blocks(repo / "docs/plugins-python.md", "python")[-1])

    def images(command, *steps):
        document = {
            "plugins": {"aug": {"command": command}},
            "source": {"image_folder": {"path": image_folder}},
            "steps": [
                "image.decode",
                {"image.resize": {"size": [20, 20]}},
                *steps,
                {"batch": {"size": 7}},
            ],
        }
        return run_pipeline(document).column("image")

    cutout = {"aug.cutout": {"size": 5}}
    plain, go = images(["./cutout"]), images(["./cutout"], cutout)
    changed = (plain != go).any(axis=3).sum(axis=(1, 2))
    assert changed.max() == 25
    assert not go[plain != go].any()
    for script in ("aug.py", repo / "examples/plugins/python-cutout/plugin.py"):
        assert np.array_equal(images([sys.executable, script], cutout), go)


def test_the_guides_callables(repo, engine):
    code = blocks(repo / "docs/python-steps.md", "python")[0]
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_example_filter(repo, engine):
    script = repo / "examples/plugins/python-cutout/plugin.py"
    aug = ce.plugin(command=[sys.executable, script])
    texts = ce.from_dataset([{"text": text} for text in ("a b", "a", "a b c")])
    with texts.filter(aug.has_words(at_least=2)).loader(workers=1) as loader:
        assert [sample["text"] for sample in loader] == ["a b", "a b c"]


@pytest.fixture
def typed(repo, tmp_path):
    shutil.copytree(repo / "sdk/python/src/cedar_engine/plugin_sdk", tmp_path / "copied_sdk")
    files = {"main.py": TYPED, "helper.py": "VALUE = 1", "words.txt": "p q", "note.txt": "hi"}
    for name, text in files.items():
        (tmp_path / name).write_text(textwrap.dedent(text))

    def document(**params):
        entry = {"command": [sys.executable, "main.py"], "assets": {"note": "note.txt"}}
        return {
            "plugins": {"my": entry},
            "source": {"my.words": {"file": "words.txt", "times": 2}},
            "steps": [{"my.show": params}, {"batch": {"size": 2}}],
        }

    return document


def test_parameters_are_typed_and_checked(typed, run_pipeline):
    texts = run_pipeline(typed(sizes=2)).column("text").tolist()
    assert texts == ["p 1.0 a [2.0] hi 1", "q 1.0 a [2.0] hi 1"] * 2
    assert 'unknown value "zzz"' in run_pipeline(typed(mode="zzz"), status=2).stderr


@pytest.mark.parametrize("file", ["helper.py", "note.txt", "words.txt"])
def test_a_checkpoint_is_refused_after_an_edit(typed, run_pipeline, tmp_path, cli, file):
    flags = "--checkpoint", tmp_path / "state.json", "--max-batches", 1
    run_pipeline(typed(), *flags)
    (tmp_path / file).write_text((tmp_path / file).read_text() + " ")
    assert "checkpoint" in run_pipeline(typed(), *flags, status=2).stderr


def test_an_import_error_shows_its_traceback(typed, run_pipeline, tmp_path):
    (tmp_path / "main.py").write_text("import no_such_module")
    stderr = run_pipeline(typed(), status=2).stderr
    assert "exited with status 1" in stderr
    assert "No module named 'no_such_module'" in stderr


def test_a_plugin_with_no_operators_is_refused(typed, run_pipeline, tmp_path):
    (tmp_path / "main.py").write_text("from copied_sdk import serve; serve()")
    assert "serves no operators" in run_pipeline(typed(), status=2).stderr


@pytest.mark.parametrize("dtype", ["float32", "f4", np.float32, np.dtype("float32")])
def test_a_dtype_is_any_of_numpys_spellings(dtype):
    operator = transform(field="x", dtype=dtype)(lambda x: x)
    assert operator.spec["reads"][0]["dtype"] == "float32"


def test_a_wrong_declaration_fails_where_it_is_written():
    with pytest.raises(TypeError, match="field='image'"):
        transform("image")
    with pytest.raises(TypeError, match="leave it out for str"):
        transform(field="text", dtype=str)(lambda text: text)
    for default in (np.ones(2), float("inf"), len):
        with pytest.raises(TypeError, match="cannot have the default limit="):
            transform(lambda sample, limit=default: sample)


HANGS = """
import time
from cedar_engine.plugin_sdk import serve, transform

@transform(field="text")
def hang(text):
    if text == "hang":
        with open("calls", "a") as calls:
            calls.write("call\\n")
        time.sleep(1000)
    return text

serve(hang)
"""


def test_samples_that_never_end_take_the_timeout_twice_in_all(run_pipeline, tmp_path):
    (tmp_path / "main.py").write_text(HANGS)
    (tmp_path / "rows.txt").write_text("fine\n" * 100 + "hang\n" * 300)
    document = {
        "plugins": {"my": {"command": [sys.executable, "main.py"], "timeout": 1, "processes": 1}},
        "source": {"lines": {"path": "rows.txt"}},
        "steps": ["my.hang", {"batch": {"size": 64}}],
    }
    error = run_pipeline(document, "--workers", 8, status=1).stderr
    assert "failed on rows.txt:100" in error and "did not answer within 1s" in error
    # One more may have begun as the run ended, or have reached the process before row 100 did.
    assert len((tmp_path / "calls").read_text().split()) <= 4
