"""The processes that decode video. plugins/builtin/internal/media holds their frames to PyAV's."""

import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import clips
import psutil
import pytest
import servers
from waiting import is_gone, wait_for

import cedar_engine as ce
from bench import workers
from cedar_engine import video

pytestmark = pytest.mark.usefixtures("engine")

PYAV = Path(sysconfig.get_path("platlib"), "av.libs")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos").resolve()
    clips.write(folder / "run/a.mp4", 12)
    return folder


def decoders(pid):
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        try:
            if child.name() == "cedar-decoder":
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found


def pipeline(folder):
    return ce.video_folder(folder).map(video.decode(frames=2, start="random"))


def test_python_finds_pyav_and_no_helper_outlives_its_engine(folder, monkeypatch):
    monkeypatch.delenv("CEDAR_FFMPEG", raising=False)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("CEDAR_PYTHON", "python3")
    with pipeline(folder).loader() as loader:
        next(iter(loader))
        helpers = decoders(os.getpid())
        assert str(PYAV.resolve()) in Path(f"/proc/{helpers[0].pid}/maps").read_text()
        helpers[0].parent().kill()
        wait_for(lambda: all(is_gone(helper.pid) for helper in helpers))


def test_without_ffmpeg_one_message_has_the_install_command(folder, cli, run_pipeline, monkeypatch):
    monkeypatch.setenv("CEDAR_FFMPEG", "none")
    document = {"source": {"video_folder": {"path": folder}}, "steps": ["video.decode"]}
    assert run_pipeline(document, status=2).stderr.count("pip install av") == 1
    assert "pip install av" in cli("doctor").stdout


def test_a_tenants_helper_is_confined_replaced_and_ended(engine, folder, tmp_path, monkeypatch):
    with servers.serve(engine, tmp_path, {"tenants": {"ann": {"roots": [folder]}}}) as server:
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["ann"])

        def first_clip():
            with pipeline(folder).loader(server=server.address, epochs=1) as loader:
                return [sample["video"].tobytes() for sample in loader]

        before = first_clip()
        for helper in (helpers := decoders(server.pid)):
            status = Path(f"/proc/{helper.pid}/status").read_text()
            assert "Seccomp:\t2" in status
            assert "NoNewPrivs:\t1" in status
            assert "CapEff:\t0000000000000000" in status
            helper.kill()
        assert helpers
        (folder / "run/a.mp4").touch()  # so that no cache has it
        assert first_clip() == before

        helpers = decoders(server.pid)
        assert helpers
        os.kill(server.tenant_pid("ann"), signal.SIGKILL)
        wait_for(lambda: not any(psutil.pid_exists(helper.pid) for helper in helpers))


def test_a_sandboxed_worker_decodes_for_a_tenant(
    engine, folder, tmp_path, run_pipeline, monkeypatch
):
    monkeypatch.setenv("CEDAR_WORKER_TOKEN", "w0rker")
    document = {
        "source": {"video_folder": {"path": folder}},
        "steps": ["video.decode", {"batch": 1}],
    }
    expected = run_pipeline(document).digest
    with workers.worker([engine], "--sandbox") as worker:
        grant = {"address": worker.address, "token": "w0rker"}
        tenant = {"roots": [folder], "workers": [grant], "remote_only": True}
        with servers.serve(engine, tmp_path, {"tenants": {"ann": tenant}}) as server:
            monkeypatch.setenv("CEDAR_TOKEN", server.tokens["ann"])
            done = run_pipeline(document, "--server", server.address)
    assert (done.digest, done.summary["remote_samples"]) == (expected, 1)


@pytest.mark.slow
@pytest.mark.parametrize("library", ["PyAV's", "the system's"])
def test_ten_thousand_requests_give_pyavs_frames(repo, library):
    system = next(Path("/usr").glob("lib*/**/libavformat.so")).parent
    chosen = {"CEDAR_FFMPEG": str(PYAV if library == "PyAV's" else system)}
    command = ["go", "test", "-vet=off", "./plugins/builtin/internal/media", "-requests=10000"]
    environment = {**os.environ, "CEDAR_PYTHON": sys.executable, **chosen}
    done = subprocess.run(command, cwd=repo, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
