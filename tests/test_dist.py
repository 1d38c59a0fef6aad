"""What a release ships, and the other ways to install: a git URL and a Go module."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

import cedar_engine as ce

pytestmark = pytest.mark.slow

COUNT = """
import sys, cedar_engine as ce
with ce.image_folder(sys.argv[1]).map(ce.image.decode()).loader() as loader:
    print(len(list(loader)), ce._engine.binary())
"""

PROGRAM = """
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/cedar-engine/cedar-engine/engine"
)

func main() {
	text := "{source: {image_folder: {path: .}}, steps: [image.decode]}"
	doc, _ := engine.Parse([]byte(text), os.Args[1]+"/p.yaml")
	loader, err := engine.Open(context.Background(), doc, engine.Options{})
	if err != nil {
		panic(err)
	}
	defer loader.Close()
	batch, err := loader.Next(context.Background())
	fmt.Println(batch.Get("image").Type(), err)
}
"""


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def install(site, what, *flags):
    """Returns an environment with nothing on its PATH, in which that is the only cedar_engine."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    output(*pip, "--no-compile", "--target", site, *flags, what)
    return {"PATH": "", "PYTHONPATH": str(site), "HOME": str(site)}


@pytest.fixture(scope="module")
def dist(repo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output(sys.executable, repo / "scripts/dist.py", folder)
    return folder


def test_the_wheel_trains_the_example_with_no_compiler(dist, repo, cutout, photos, tmp_path):
    (wheel,) = dist.glob(f"cedar_engine-{ce.__version__}-py3-none-linux_*.whl")
    assert "cedar_engine/py.typed" in zipfile.ZipFile(wheel).namelist()
    environment = install(tmp_path / "site", wheel)
    (tmp_path / "plugins/rust-cutout").mkdir(parents=True)
    shutil.copy(cutout, tmp_path / "plugins/rust-cutout")
    script = shutil.copy(repo / "examples/train.py", tmp_path)
    out = output(sys.executable, script, photos, cwd=tmp_path, env=environment)

    assert re.search(r"image\.decode \(region\)", out)
    assert re.search(r"cutout +wasm", out)
    losses = [float(loss) for loss in re.findall(r"^epoch \d+: loss (\S+)$", out, re.MULTILINE)]
    assert len(losses) == 15
    assert max(losses[-3:]) < 0.8 * losses[0]
    version = output(
        sys.executable, tmp_path / "site/bin/cedar-engine", "--version", env=environment
    )
    assert version == f"cedar-engine {ce.__version__}\n"


def test_the_archive_has_the_codecs_linked_in_and_their_licences(dist, tmp_path):
    output("sha256sum", "--check", "SHA256SUMS", cwd=dist)
    (archive,) = dist.glob("*.tar.gz")
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.iterdir()
    engine = folder / "cedar-engine"
    assert re.findall(r"(\S+) =>", output("ldd", engine)) == ["libc.so.6"]

    parts = re.split(
        r"^===== (.+) =====$", (folder / "THIRD-PARTY-LICENSES").read_text(), flags=re.M
    )
    licences = dict(zip(parts[1::2], parts[2::2], strict=True))
    modules = re.findall(r"^\tdep\t(\S+)", output("go", "version", "-m", engine), re.MULTILINE)
    for name in ["Go", "libjpeg-turbo", "libwebp", *modules]:
        assert len(licences[name]) > 400, name

    assert "complete" in (folder / "completions/cedar-engine.bash").read_text()
    assert "explain" in output(engine, "__complete", "ex", stderr=subprocess.DEVNULL)


def test_pip_installs_from_a_git_url(repo, image_folder, tmp_path):
    url = f"git+{repo.as_uri()}#subdirectory=sdk/python"
    environment = install(tmp_path, url, "--no-build-isolation")
    counted = output(sys.executable, "-c", COUNT, image_folder, env=environment)
    assert counted == f"21 {tmp_path}/cedar_engine/bin/cedar-engine\n"


def test_a_go_program_in_another_module(repo, image_folder, tmp_path):
    module = "github.com/cedar-engine/cedar-engine"
    (tmp_path / "main.go").write_text(PROGRAM)
    output("go", "mod", "init", "example.test/trainer", cwd=tmp_path)
    output(
        "go", "mod", "edit", f"-require={module}@v0.0.0", f"-replace={module}={repo}", cwd=tmp_path
    )
    shutil.copy(repo / "go.sum", tmp_path)
    assert output("go", "run", "-mod=mod", ".", image_folder, cwd=tmp_path) == "u8[64,96,3] <nil>\n"


def test_missing_tools_get_one_message_with_the_command(repo, tmp_path):
    def build(**environment):
        command = [sys.executable, repo / "scripts/dist.py", tmp_path]
        options = {"capture_output": True, "text": True, "env": {**os.environ, **environment}}
        return subprocess.run(command, **options)

    no_headers = build(CGO_CFLAGS="-nostdinc")
    assert no_headers.returncode == 1
    assert "sudo apt-get install libjpeg-dev libwebp-dev\n" in no_headers.stderr
    nothing = build(PATH="")
    assert "sudo apt-get install golang-go gcc libjpeg-dev libwebp-dev\n" in nothing.stderr
    assert "Traceback" not in nothing.stderr
