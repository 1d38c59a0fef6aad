"""The wheel carries an engine, and its build says what is missing."""

import os
import subprocess
import sys
import zipfile

import cedar_engine as ce

RUN = """
import sys, cedar_engine as ce
with ce.image_folder(sys.argv[1]).map(ce.image.decode()).loader() as loader:
    print(len(list(loader)), ce._engine.binary())
"""


def build(repo, out, **environment):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", out]
    options = {"cwd": repo / "sdk/python", "env": {**os.environ, **environment}}
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_the_installed_wheel_runs_its_own_engine(repo, cli, image_folder, tmp_path, monkeypatch):
    done = build(repo, tmp_path)
    assert done.returncode == 0, done.stderr
    (wheel,) = tmp_path.glob(f"cedar_engine-{ce.__version__}-py3-none-linux_*.whl")
    assert "cedar_engine/py.typed" in zipfile.ZipFile(wheel).namelist()
    assert cli("--version").stdout == f"cedar-engine {ce.__version__}\n"

    site = tmp_path / "site"
    install = ["pip", "install", "--no-index", "--no-deps", "--target", site, wheel]
    subprocess.run([sys.executable, "-m", *install], check=True)
    monkeypatch.delenv("CEDAR_ENGINE")
    monkeypatch.setenv("PYTHONPATH", str(site))
    output = subprocess.check_output([sys.executable, "-c", RUN, image_folder], text=True)
    assert output == f"21 {site}/cedar_engine/bin/cedar-engine\n"


def test_missing_tools_get_one_message_with_the_command(repo, tmp_path):
    no_headers = build(repo, tmp_path, CGO_CFLAGS="-nostdinc")
    assert no_headers.returncode == 1
    assert "sudo apt-get install libjpeg-dev\n" in no_headers.stderr
    nothing = build(repo, tmp_path, PATH="")
    assert "sudo apt-get install golang-go gcc libjpeg-dev\n" in nothing.stderr
    assert "Traceback" not in nothing.stderr
