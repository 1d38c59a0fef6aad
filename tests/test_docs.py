"""Runs the marked examples of README.md and docs/, and checks the manual's links.

The mark follows the language in a block's opening fence:

    ```yaml file=train.yaml    is written to that file, whatever the language
    ```sh run                  runs under `bash -e`, in the page's order
    ```python run              joins the page's other such blocks in one script, which runs last

A guide and the reference page of the same name run as one page, the guide first.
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
DOCS = ROOT / "docs"
FILES = [ROOT / "README.md", *sorted(DOCS.glob("*.md")), *sorted(DOCS.glob("reference/*.md"))]


def page_text(name):
    return "\n".join(file.read_text() for file in FILES if file.name == name)


PAGES = sorted({file.name for file in FILES if MARKED_BLOCK.search(file.read_text())})


# The first trains a real model. The quick suite runs it on a tiny one, in
# tests/frameworks/test_sft.py. The second compiles a project twice.
SLOW_PAGES = ["chat.md", "plugins-sources.md"]


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=[pytest.mark.slow] * (p in SLOW_PAGES)) for p in PAGES],
)
def test_examples_run(page, engine, cutout, image_folder, tmp_path, request, monkeypatch):
    content = page_text(page)
    if "make publish-library" in content and "cedar/" in content:
        monkeypatch.setenv("CEDAR_REGISTRY_DIR", str(request.getfixturevalue("library")))
    for split in ("train", "val"):
        shutil.copytree(image_folder, tmp_path / "data" / split)
    if "data/videos" in content:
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
    for language, mark, indented in MARKED_BLOCK.findall(content):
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


def anchors(page):
    prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    broken = []
    for page in [*FILES, ROOT / "CHANGELOG.md", ROOT / "bench/RESULTS.md"]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert not broken


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    pages = {str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md") if page != index}
    assert not {page for page in pages if f"({page})" not in index.read_text()}


def test_the_commands_page_is_fresh(engine):
    command = [sys.executable, ROOT / "scripts/reference.py", engine]
    fresh = subprocess.check_output(command, text=True)
    assert (DOCS / "reference/commands.md").read_text() == fresh, "run `make generate`"
