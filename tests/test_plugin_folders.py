"""A document that names a project's folder gets a module that is built from its present sources."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cedar_engine as ce


def edit(path, old, new):
    """Keeps the file's time, as a copy from another machine may."""
    before, text = path.stat(), path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def source(repo, tmp_path):
    (tmp_path / "aug").mkdir()
    return tmp_path / shutil.copy(repo / "examples/plugins/c-invert/invert.c", tmp_path / "aug")


def document(image_folder, operator="invert"):
    steps = ["image.decode", f"aug.{operator}"]
    source = {"image_folder": {"path": str(image_folder)}}
    return {"version": 1, "plugins": {"aug": "./aug"}, "source": source, "steps": steps}


def test_ranks_build_once_and_only_when_stale(source, cli, image_folder, run_pipeline, tmp_path):
    path = tmp_path / "train.yaml"
    path.write_text(json.dumps(document(image_folder)))
    with ThreadPoolExecutor() as pool:
        ranks = pool.map(lambda r: cli("run", path, "--rank", r, "--world-size", 3), range(3))
    assert sum("building" in rank.stderr for rank in ranks) == 1
    assert sorted(os.listdir(source.parent)) == ["invert.c", "plugin.wasm"]

    source.touch()
    (source.parent / "notes.md").write_text("It is no source.")
    checkpoint = ["--checkpoint", tmp_path / "state"]
    cli("run", path, *checkpoint, env=os.environ | {"PATH": ""})
    before = run_pipeline(path).batches[0]["image"]
    edit(source, "255 - pixels[i]", "254 - pixels[i]")
    np.testing.assert_array_equal(run_pipeline(path).batches[0]["image"], before - 1)
    assert "aug.invert" in cli("run", path, *checkpoint, status=2).stderr

    edit(source, "254 - pixels[i]", "254 - pixles[i]")
    message = run_pipeline(path, status=2).stderr
    assert "plugin aug: building" in message
    assert "invert.c:39" in message


def test_python_names_a_folder(source, engine, image_folder, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    aug = ce.plugin("aug")
    monkeypatch.chdir(image_folder)
    plain = ce.image_folder(image_folder).map(ce.image.decode())

    def first(pipeline):
        with pipeline.loader(format="numpy", workers=1) as loader:
            return np.array(next(iter(loader))["image"])

    np.testing.assert_array_equal(first(plain.map(aug.invert())), 255 - first(plain))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "file", "outside"),
    [("assemblyscript", "index.ts", "most.ts"), ("go", "main.go", "most/most.go")],
)
def test_other_languages(language, file, outside, cli, image_folder, run_pipeline, tmp_path):
    project = tmp_path / "aug"
    cli("plugin", "new", project, "--lang", language)
    if language == "go":
        (tmp_path / "most").mkdir()
        (tmp_path / "most/go.mod").write_text("module example.test/most\n")
        (tmp_path / outside).write_text("package most\n\nconst Value = 255\n")
        with (project / "go.mod").open("a") as module:
            module.write("require example.test/most v0.0.0\nreplace example.test/most => ../most\n")
        edit(project / file, "package main\n", 'package main\nimport "example.test/most"\n')
        edit(project / file, "255 -", "most.Value -")
    else:
        (tmp_path / outside).write_text("export const most: u8 = 255;\n")
        edit(project / file, "255 -", "most -")
        (project / file).write_text(
            'import {most} from "../most";\n' + (project / file).read_text()
        )
    pipeline = document(image_folder, "aug")
    before = run_pipeline(pipeline).batches[0]["image"]
    assert "building" not in run_pipeline(pipeline).stderr
    cli("plugin", "build", "--dev", project)
    edit(tmp_path / outside, "255", "254")
    np.testing.assert_array_equal(run_pipeline(pipeline).batches[0]["image"], before - 1)
