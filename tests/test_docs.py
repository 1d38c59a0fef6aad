"""Runs the marked examples of README.md and docs/*.md.

The mark follows the language in a block's opening fence:

    ```yaml file=train.yaml    is written to that file, whatever the language
    ```sh run                  runs under `bash -e`, in the page's order
    ```python run              joins the page's other such blocks in one script, which runs last

Each page gets a folder of its own. It holds data/train and data/val, two image folders,
data/videos, and aug.wasm, the Rust cutout. `cedar-engine` and `python` are on PATH. A page that
says `make publish-library` and names a plugin under cedar/ has the library in its local registry.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import clips
import pytest

ROOT = Path(__file__).resolve().parent.parent
MARKED_BLOCK = re.compile(r"^ *```(\w+) +(run|file=\S+)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
    if MARKED_BLOCK.search(page.read_text())
]


# The first trains a real model. The quick suite runs it on a tiny one, in
# tests/frameworks/test_sft.py. The second compiles a project twice.
SLOW_PAGES = ["chat.md", "plugins-sources.md"]


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=[pytest.mark.slow] * (p.name in SLOW_PAGES), id=p.name) for p in PAGES],
)
def test_examples_run(page, engine, cutout, image_folder, tmp_path, request, monkeypatch):
    if "make publish-library" in page.read_text() and "cedar/" in page.read_text():
        monkeypatch.setenv("CEDAR_REGISTRY_DIR", str(request.getfixturevalue("library")))
    for split in ("train", "val"):
        shutil.copytree(image_folder, tmp_path / "data" / split)
    if "data/videos" in page.read_text():
        for name in ("run/a.mp4", "walk/b.mp4"):
            clips.write(tmp_path / "data/videos" / name)
    shutil.copy(cutout, tmp_path / "aug.wasm")
    path = os.pathsep.join(
        [str(engine.parent), os.path.dirname(sys.executable), os.environ["PATH"]]
    )

    def run(*command):
        env = {**os.environ, "PATH": path, "HF_HUB_DISABLE_TELEMETRY": "1"}
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"

    script = ""
    for language, mark, indented in MARKED_BLOCK.findall(page.read_text()):
        text = textwrap.dedent(indented)
        if mark != "run":
            file = tmp_path / mark.removeprefix("file=")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        elif language == "python":
            script += text
        else:
            assert language == "sh", f"cannot run a {language} block"
            run("bash", "-e", "-o", "pipefail", "-c", text)
    if script:
        (tmp_path / "example.py").write_text(script)
        run(sys.executable, "example.py")


def test_links_lead_to_files():
    broken = [
        f"{page.name}: {target}"
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert not broken


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]


def test_the_reference_is_fresh(engine):
    command = [sys.executable, ROOT / "scripts/reference.py", engine]
    fresh = subprocess.check_output(command, text=True)
    assert (ROOT / "docs/reference.md").read_text() == fresh, "run `make generate`"
