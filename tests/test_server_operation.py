"""Starting, reloading and stopping a server."""

import ctypes
import errno
import json
import os
import signal
import struct
import subprocess
from contextlib import contextmanager

import pytest
import servers
from registries import MAKE_CERTIFICATE
from server_calls import BATCH, NEXT, Call, Job
from waiting import PATIENCE, is_gone, wait_for

import cedar_engine as ce

LIBC = ctypes.CDLL(None)


def images(folder, size=8):
    steps = ["image.decode", {"image.resize": {"size": [size, size]}}, {"batch": {"size": 2}}]
    return {"version": 1, "source": {"image_folder": {"path": str(folder)}}, "steps": steps}


@pytest.fixture
def serve(engine, tmp_path, image_folder):
    def start(**config):
        return servers.serve(
            engine, tmp_path, {"tenants": {"a": {"roots": [image_folder]}}, **config}
        )

    return start


def test_with_no_file_the_folder_is_the_root(engine, cli, tmp_path, image_folder, monkeypatch):
    monkeypatch.delenv("CEDAR_TOKEN", raising=False)

    @contextmanager
    def plain(folder):
        command = [engine, "serve", "--listen", "127.0.0.1:0", "--json"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
            try:
                yield json.loads(process.stdout.readline())
            finally:
                process.terminate()
        assert process.returncode == 0

    def run(said, data, status=0):
        (tmp_path / "p.yaml").write_text(json.dumps(images(data)))
        env = {**os.environ, "CEDAR_TOKEN": said["token"]}
        command = ["run", tmp_path / "p.yaml", "--json", "--server", said["address"]]
        return cli(*command, env=env, status=status)

    with plain(image_folder) as first, plain(image_folder) as beside, plain(tmp_path) as other:
        assert json.loads(run(first, image_folder).stdout)["samples"] == 21
        assert "not granted" in run(other, image_folder, status=2).stderr
    with plain(image_folder) as restarted:
        assert first["token"] == beside["token"] == restarted["token"] != other["token"]


def test_refusals_to_start(cli, serve, tmp_path):
    def refusal(*flags):
        return cli("serve", *flags, status=2, cwd=tmp_path).stderr

    assert "needs a TLS certificate" in refusal("--listen", "0.0.0.0:0")
    (tmp_path / "open.yaml").write_text("version: 1\ntenants:\n  a: {roots: [.]}")
    assert "open.yaml:3:6: tenants.a could read the configuration" in refusal("-c", "open.yaml")
    with serve() as server:
        assert "another server is using" in refusal("-c", server.file, "--listen", "127.0.0.1:0")


def hide_landlock():
    """Makes landlock_create_ruleset, which is call 444 everywhere, fail as on an old kernel."""
    load, equals, verdict, fail, allow = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
    rules = [(load, 0, 0, 0), (equals, 0, 1, 444)]
    rules += [(verdict, 0, 0, fail | errno.ENOSYS), (verdict, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    program = struct.pack("HP", len(rules), ctypes.addressof(code))
    no_new_privileges, set_seccomp, as_filter = 38, 22, 2
    LIBC.prctl(no_new_privileges, *map(ctypes.c_ulong, [1, 0, 0, 0]))
    LIBC.prctl(set_seccomp, ctypes.c_ulong(as_filter), program)


def test_a_kernel_that_cannot_confine_is_refused(engine, cli, tmp_path, image_folder):
    config = {"tenants": {"a": {"roots": [image_folder]}}}
    server = servers.Server(engine, tmp_path, config, "--allow-unconfined")
    command = ["serve", "-c", server.file, "--listen", "127.0.0.1:0"]
    assert "Landlock" in cli(*command, status=2, preexec_fn=hide_landlock).stderr
    try:
        server.start(preexec_fn=hide_landlock)
        with Job(server, "a") as job:
            assert job.open(images(image_folder)) is None
            assert job.next() == BATCH
        wait_for(lambda: server.log("not confined"))
    finally:
        server.stop()


def test_tls_covers_both_protocols_and_its_certificate_is_renewed(serve, tmp_path):
    def renew():
        subprocess.run(MAKE_CERTIFICATE.split(), cwd=tmp_path, check=True, capture_output=True)

    renew()
    with serve(tls={"cert": tmp_path / "ca.pem", "key": tmp_path / "key.pem"}) as server:
        assert server.jobs() == []
        assert Call(server, server.operator, "Jobs").ending()[0] == "UNAVAILABLE"
        renew()
        server.reload(write=False)
        assert server.get("/metrics", server.operator)[0] == 200


def test_reloading_drops_no_job(cli, serve, tmp_path, image_folder):
    (tmp_path / "new").mkdir()
    (tmp_path / "new/a.txt").write_text("text")
    new = {"source": {"files": {"path": tmp_path / "new"}}}
    with serve() as server, Job(server, "a") as job:
        assert job.open(images(image_folder)) is None
        old = server.tenant_pid("a")

        added = cli("tenant", "add", "b", "--root", tmp_path / "new", "-c", server.file)
        server.tokens["b"] = added.stdout.strip()
        with Job(server, "b") as newcomer:
            assert newcomer.open(new) is None

        server.file.write_text("version: 1\ntenant: {}")
        assert 'did you mean "tenants"' in server.reload(write=False)["error"]
        assert server.get("/metrics", server.tokens["b"])[0] == 200

        server.config["tenants"]["a"] = {"roots": [tmp_path / "new"], "weight": 5}
        assert server.reload()["msg"] == "reloaded"
        assert server.get("/metrics", server.tokens["b"])[0] == 401
        with Job(server, "a") as later:
            assert "not granted" in later.open(images(image_folder))
            assert later.open(new) is None
            assert job.next() == BATCH
            job.close()
            wait_for(lambda: is_gone(old) and is_gone(server.tenant_pid("b")))
            assert later.next() == BATCH


def test_a_missing_root_does_not_hold_up_a_revocation(cli, serve, tmp_path):
    (root := tmp_path / "theirs").mkdir()
    with serve() as server:
        add = ["tenant", "add", "b", "--root", root, "-c", server.file]
        assert "at least 1" in cli(*add, "--weight", "0", status=2).stderr
        token = cli(*add).stdout.strip()
        assert server.get("/metrics", token)[0] == 200
        root.rmdir()
        assert len(cli("token", "list", "-c", server.file).stdout.splitlines()) == 4
        assert "only revocations" in cli("token", "revoke", token, "-c", server.file).stderr
        assert server.get("/metrics", token)[0] == 401
        assert server.get("/metrics", server.tokens["a"])[0] == 200
        new = cli("token", "issue", "a", "-c", server.file, status=1).stdout.strip()
        assert server.get("/metrics", new)[0] == 401


def test_what_is_abandoned_is_released(serve, image_folder):
    timeouts = {"abandoned": "1s", "idle": "0s"}
    with serve(timeouts=timeouts) as server, Job(server, "a") as silent, Job(server, "a") as deaf:
        # These batches are more than the buffers on their way can hold.
        deaf.ask_open(images(image_folder, size=700))
        for _ in range(15):
            deaf.ask(NEXT)
        wait_for(lambda: len(server.audit("job ended")) == 2)
        assert [event["state"] for event in server.audit("job ended")] == ["released"] * 2
        assert "its client read nothing for 1s" in silent.ending()[1]
        wait_for(lambda: is_gone(server.tenant_pid("a")))


def test_batches_that_a_client_holds_are_outside_the_quota(serve, image_folder, monkeypatch):
    pipeline = ce.image_folder(image_folder).map(ce.image.decode(), ce.image.resize([512, 512]))
    tenant = {"roots": [image_folder], "quota": {"memory": "160MiB", "cache": 0}}
    with serve(tenants={"a": tenant}) as server:
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["a"])
        with pipeline.batch(1).loader(format="numpy", server=server.address) as loader:
            epochs = [[batch["image"] for batch in loader] for _ in range(12)]
            assert server.jobs()[0]["shared_memory"]
        assert sum(image.nbytes for epoch in epochs for image in epoch) > 160 << 20
        assert all((a == b).all() for a, b in zip(epochs[0], epochs[-1], strict=True))
        assert len(server.log("process started")) == 1


def test_limits_on_calls_are_each_holders_own(serve):
    with serve(limits={"requests_per_second": 1}) as server:
        wait_for(lambda: server.get("/api/status", server.tokens["a"])[0] == 429)
        assert server.get("/api/status", server.operator)[0] == 200


def test_a_token_expires(cli, serve):
    with serve() as server:
        token = cli("token", "issue", "a", "--expires", "1ms", "-c", server.file).stdout.strip()
        wait_for(lambda: server.get("/metrics", token)[0] == 401)
        lasting = cli("token", "issue", "a", "--expires", "1h", "-c", server.file).stdout.strip()
        assert server.get("/metrics", lasting)[0] == 200


def test_sigterm_lets_jobs_finish_and_admits_none(serve, image_folder):
    with serve(timeouts={"drain": "1h"}) as server:
        with Job(server, "a") as job:
            assert job.open(images(image_folder)) is None
            server.process.terminate()
            wait_for(lambda: server.get("/readyz")[0] == 503)
            late = Call(server, server.tokens["a"], "Session", {})
            assert late.ending() == ("UNAVAILABLE", "the server is shutting down")
            assert [job.next() for _ in range(11)] == [BATCH] * 11
        assert server.process.wait(PATIENCE) == 0
        assert is_gone(server.tenant_pid("a"))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_that_outlasts_the_server_is_told_to_come_back(serve, how):
    with serve(timeouts={"drain": "10ms"}) as server, Job(server, "a") as job:
        assert server.stop(how) == (0 if how == signal.SIGTERM else -how)
        assert job.ending()[0] == "UNAVAILABLE"
        wait_for(lambda: is_gone(server.tenant_pid("a")))
