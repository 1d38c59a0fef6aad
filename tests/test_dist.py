"""What a release ships, and the other ways to install: a git URL and a Go module."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from PIL import Image

import cedar_engine as ce

pytestmark = pytest.mark.slow

DIGEST = ["--epochs", "2", "--json", "--digest"]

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
def compilers():
    assert "CEDAR_COMPILERS" in os.environ, "run these tests with `make test-dist`"
    return Path(os.environ["CEDAR_COMPILERS"])


@pytest.fixture(scope="module")
def dist(repo, compilers, tmp_path_factory):
    """The release in CEDAR_DIST, or else a new one."""
    if built := os.environ.get("CEDAR_DIST"):
        return Path(built).resolve()
    folder = tmp_path_factory.mktemp("dist")
    output(sys.executable, repo / "scripts/dist.py", folder, compilers)
    return folder


def wheel_for(dist, platform):
    return dist / f"cedar_engine-{ce.__version__}-py3-none-{platform}.whl"


def sysroot(compilers, machine):
    """It has the libraries of glibc 2.28, and no other shared one."""
    return compilers / f"{machine}-conda-linux-gnu/sysroot"


@pytest.fixture(scope="module")
def pictures(image_folder, cli, tmp_path_factory):
    """A pipeline over JPEG and WebP files, and its digest by this checkout's engine."""
    folder = tmp_path_factory.mktemp("pictures")
    shutil.copytree(image_folder, folder / "data")
    for file in folder.glob("data/class0/*.jpg"):
        Image.open(file).save(file.with_suffix(".webp"))
    steps = ["shuffle", "image.decode", {"image.random_resized_crop": {"size": 32}}, {"batch": 4}]
    document = {"version": 1, "source": {"image_folder": {"path": "data"}}, "steps": steps}
    (folder / "p.yaml").write_text(json.dumps(document))
    return folder, json.loads(cli("run", folder / "p.yaml", *DIGEST).stdout)["digest"]


@pytest.mark.parametrize("platform", ["manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "any"])
def test_a_wheels_metadata_names_its_licences(dist, platform):
    wheel = zipfile.ZipFile(wheel_for(dist, platform))
    info = f"cedar_engine-{ce.__version__}.dist-info"
    named = re.findall(r"^License-File: (.+)$", wheel.read(f"{info}/METADATA").decode(), re.M)
    has_engine = "cedar_engine/bin/cedar-engine" in wheel.namelist()
    assert has_engine == (platform != "any")
    assert named == ["LICENSE", "THIRD-PARTY-LICENSES"][: 1 + has_engine]
    assert all(len(wheel.read(f"{info}/licenses/{name}")) > 10_000 for name in named)


def test_the_wheel_with_no_engine_imports(dist, tmp_path):
    environment = install(tmp_path, wheel_for(dist, "any"))
    where = output(
        sys.executable, "-c", "import cedar_engine as ce; print(ce.__file__)", env=environment
    )
    assert where.startswith(str(tmp_path))


def test_the_wheel_in_a_root_with_only_glibc_2_28_and_python(dist, compilers, pictures, tmp_path):
    folder, digest = pictures
    root = tmp_path / "root"
    libraries = sysroot(compilers, "x86_64") / "lib64"
    unwanted = shutil.ignore_patterns("*.a", "gconv", "locale")
    shutil.copytree(libraries, root / "lib64", symlinks=True, ignore=unwanted)
    shutil.copytree(folder, root / "work")
    wheel = Path(shutil.copy(wheel_for(dist, "manylinux_2_28_x86_64"), root))
    packages = ["python=3.10", "pip", "cloudpickle", "grpcio", "ml_dtypes", "numpy", "pyyaml"]
    create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", *packages]
    glibc = {**os.environ, "CONDA_OVERRIDE_GLIBC": "2.28"}
    output(*create, "--prefix", root / "python", "--no-pyc", env=glibc)
    for name in ["proc", "dev", "tmp"]:
        (root / name).mkdir()

    def python(*arguments):
        enter = 'mount --rbind /proc proc && mount --rbind /dev dev && exec chroot . "$@"'
        unshare = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", enter, "sh"]
        environment = {"PATH": "/usr/bin:/usr/sbin:/bin:/sbin", "HOME": "/tmp"}
        return output(*unshare, "/python/bin/python", *arguments, cwd=root, env=environment)

    assert python("-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))") == "glibc 2.28\n"
    python("-m", "pip", "install", "--quiet", "--no-index", "--no-compile", f"/{wheel.name}")
    assert python("-c", COUNT, "/work/data").split()[0] == "28"
    ran = python("-m", "cedar_engine", "run", "/work/p.yaml", *DIGEST)
    assert json.loads(ran)["digest"] == digest


def test_the_wheel_trains_the_example_with_no_compiler(dist, repo, cutout, photos, tmp_path):
    wheel = wheel_for(dist, "manylinux_2_28_x86_64")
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


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_an_archive_has_the_codecs_and_licences(dist, compilers, pictures, machine, tmp_path):
    output("sha256sum", "--check", "SHA256SUMS", cwd=dist)
    (archive,) = dist.glob(f"*-{machine}.tar.gz")
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.iterdir()
    engine = folder / "cedar-engine"
    dynamic = output("readelf", "--dynamic", engine)
    assert "PATH" not in dynamic
    for library in re.findall(r"Shared library: \[(.+)\]", dynamic):
        assert re.match(r"lib(c|m|dl|pthread|resolv)\.so|ld-linux", library)

    emulator = ["qemu-aarch64", "-L", sysroot(compilers, machine)] if machine == "aarch64" else []
    ran = output(*emulator, engine, "run", pictures[0] / "p.yaml", *DIGEST)
    assert json.loads(ran)["digest"] == pictures[1]
    doctor = subprocess.run([*emulator, engine, "doctor"], capture_output=True, text=True)
    assert "with the engine's Huffman decoder" in doctor.stdout

    parts = re.split(
        r"^===== (.+) =====$", (folder / "THIRD-PARTY-LICENSES").read_text(), flags=re.M
    )
    licences = dict(zip(parts[1::2], parts[2::2], strict=True))
    modules = re.findall(r"^\tdep\t(\S+)", output("go", "version", "-m", engine), re.MULTILINE)
    for name in ["Go", "libjpeg-turbo", "libwebp", *modules]:
        assert len(licences[name]) > 400, name

    assert "complete" in (folder / "completions/cedar-engine.bash").read_text()
    assert "explain" in output(*emulator, engine, "__complete", "ex", stderr=subprocess.DEVNULL)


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
        command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
        options = {"capture_output": True, "text": True, "env": {**os.environ, **environment}}
        return subprocess.run(command, cwd=repo / "sdk/python", **options)

    no_headers = build(CGO_CFLAGS="-nostdinc")
    assert no_headers.returncode == 1
    assert "sudo apt-get install libjpeg-dev libwebp-dev\n" in no_headers.stderr
    nothing = build(PATH="")
    assert "sudo apt-get install golang-go gcc libjpeg-dev libwebp-dev\n" in nothing.stderr
    assert "Traceback" not in nothing.stderr
