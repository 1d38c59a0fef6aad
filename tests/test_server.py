"""What keeps a server's tenants apart: tokens, quotas, and a process each."""

import json
import os
import signal
import socket
import subprocess

import pytest
import servers
from server_calls import BATCH, CALL, HEADER, HOLD_MEMORY, LOOP, NEXT, Call, Job, manifest, upload
from waiting import PATIENCE, wait_for

METHODS = ["Session", "Upload", "Jobs", "Cancel", "Plugins"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared-server")
    (folder / "rough").mkdir()
    (folder / "rough/loop.jsonl").write_text(json.dumps({"label": LOOP}) + "\n")
    return folder


@pytest.fixture(scope="module")
def server(engine, home, image_folder):
    rough = {"memory": "128MiB", "disk": "16MiB", "pipelines": 2}
    tenants = {
        "calm": {"roots": [image_folder]},
        "rough": {"roots": [home / "rough"], "quota": rough},
    }
    config = {"tenants": tenants, "limits": {"upload": "3MiB", "message": "1MiB"}}
    with servers.serve(engine, home, config) as running:
        yield running


@pytest.fixture(autouse=True)
def leaves_no_job(server):
    yield
    started = {event["job"] for event in server.log("job started")}
    wait_for(lambda: started <= {event["job"] for event in server.log("job ended")})


@pytest.fixture(scope="module")
def images(image_folder):
    crop = {"image.random_resized_crop": {"size": 32}}
    steps = ["shuffle", "image.decode", crop, {"batch": {"size": 4}}]
    return {"source": {"image_folder": {"path": str(image_folder)}}, "steps": steps}


@pytest.fixture(scope="module")
def calm_is_unharmed(cli, server, home, images):
    """Checks a run against the embedded engine's, and that it never had to resume."""
    (home / "calm.yaml").write_text(json.dumps({"version": 1, **images}))
    command = ["run", home / "calm.yaml", "--epochs", 3, "--json", "--digest"]
    want = json.loads(cli(*command).stdout)["digest"]

    def check():
        done = cli(*command, "--server", server.address, env=server.env("calm"))
        assert json.loads(done.stdout)["digest"] == want
        assert [e["tenant"] for e in server.log("process started")].count("calm") == 1

    return check


@pytest.fixture(scope="module")
def guest(repo):
    def build(*flags):
        command = ["clang", "--target=wasm32", "-mreference-types", "-mbulk-memory", "-nostdlib"]
        source = repo / "wasmhost/testdata/faults.c"
        return subprocess.check_output([*command, *flags, "-Wl,--no-entry", "-o", "-", source])

    return build


def faulty(home):
    plugin = {"path": "./aug.wasm", "limits": {"time": "1h", "memory": "128MiB"}}
    source = {"jsonl": {"path": home / "rough/loop.jsonl"}}
    return {"plugins": {"aug": plugin}, "source": source, "steps": ["aug.act"]}


def view(server, token):
    status, text = server.get("/api/status", token)
    assert status == 200
    return text


def test_every_route_wants_a_valid_token(cli, server):
    revoked = cli("token", "issue", "calm", "-c", server.file).stdout.strip()
    assert Call(server, revoked, "Jobs").ending()[0] == "OK"
    assert server.get("/metrics", revoked)[0] == 200
    assert server.get("/metrics", headers={"Authorization": f"bearer {revoked}"})[0] == 200
    cli("token", "revoke", revoked, "-c", server.file)

    stored = server.file.read_text()
    its_hash = stored.split('"sha256": "')[1][:64]
    for token in [None, "wrong", server.tokens["calm"][:-1], its_hash, revoked]:
        for method in METHODS:
            assert Call(server, token, method, {}).ending()[0] == "UNAUTHENTICATED"
        for path in ["/metrics", "/api/status", "/api/other", "/debug/pprof/"]:
            assert server.get(path, token)[0] == 401
    assert server.get(f"/metrics?token={server.operator}")[0] == 401
    for path in ["/healthz", "/readyz", "/"]:
        status, text = server.get(path)
        assert (status, "calm" in text) == (200, False)

    assert server.audit("call refused")[0]["route"] == "Session"
    written = (
        stored + (server.folder / "log").read_text() + (server.state / "audit.log").read_text()
    )
    assert not [t for t in [revoked, server.operator, *server.tokens.values()] if t in written]


def test_revoking_a_token_ends_only_its_jobs(cli, server, images):
    server.tokens["guest"] = cli("token", "issue", "calm", "-c", server.file).stdout.strip()
    with Job(server, "calm") as stays, Job(server, "guest") as goes:
        assert stays.open(images) is goes.open(images) is None
        cli("token", "revoke", server.tokens.pop("guest"), "-c", server.file)
        assert goes.ending() == ("UNAUTHENTICATED", "the token has been revoked or has expired")
        assert stays.next() == BATCH


def test_the_operator_runs_nothing(server):
    for method in ["Session", "Upload"]:
        assert "runs no pipelines" in Call(server, server.operator, method, {}).ending()[1]


def test_another_tenants_job_does_not_exist(cli, server, images):
    def cancel(job, tenant, status):
        command = ["jobs", "cancel", job, "--server", server.address]
        return cli(*command, env=server.env(tenant), status=status).stderr.replace(job, "ID")

    with Job(server, "calm", name="plans\x1b[2J") as job:
        assert job.open(images) is None
        assert server.jobs("rough") == []
        assert cancel(job.id, "rough", 1) == cancel("abcdefghijkl", "rough", 1)
        Job(server, "rough", resumes=job.id).close()
        assert job.next() == BATCH
        for path in ["/api/status", "/metrics"]:
            assert job.id in server.get(path, server.operator)[1]
            assert job.id in server.get(path, server.tokens["calm"])[1]
            theirs = server.get(path, server.tokens["rough"])[1]
            assert (job.id in theirs, "calm" in theirs) == (False, False)
        assert [(j["id"], j["name"]) for j in server.jobs("calm")] == [(job.id, "plans\ufffd[2J")]

        cancel(job.id, None, 0)
        assert job.ending()[1] == f"job {job.id} was cancelled by the operator"
    again = Call(server, server.tokens["calm"], "Session", {"resumes": job.id})
    assert again.ending() == ("PERMISSION_DENIED", f"job {job.id} was cancelled")
    assert [(e["job"], e["operator"]) for e in server.audit("job cancelled")] == [(job.id, True)]


def test_another_tenants_files_do_not_exist(server, home, images, image_folder, guest):
    module = guest('-DKIND="filter"')
    assert upload(server, "calm", module)
    assert not upload(server, "calm", module)
    [stored] = server.state.glob("*/calm/uploads/sha256/*")

    def refusal(document, **more):
        with Job(server, "rough") as job:
            return job.open(document, **more)

    for path in [image_folder, stored, server.file, server.state / "audit.log"]:
        real, made_up = (refusal({"source": {"files": {"path": p}}}) for p in [path, f"{path}x"])
        assert real == made_up.replace(f"{path}x", str(path))
    assert refusal({**faulty(home), "plugins": {"aug": stored}})
    assert "not been uploaded" in refusal(faulty(home), bundle=manifest(module))
    assert upload(server, "rough", module), "the answer shows what another tenant has"

    wait_for(lambda: "not been uploaded" in view(server, server.tokens["rough"]))
    assert "not been uploaded" not in view(server, server.tokens["calm"])


def test_oversized_input_is_refused_before_it_is_sent(server):
    token = server.tokens["rough"]
    with Job(server, "rough") as job:
        job.send(HEADER.pack(CALL, 1, 2 << 20))
        assert "2.0 MiB is past the server's limit of 1.0 MiB" in job.ending()[1]
    huge = Call(server, token, "Upload", manifest(b"x", size=4 << 20))
    assert "one file may have 3.0 MiB" in huge.ending()[1]
    assert upload(server, "rough", bytes(3 << 20))
    more = Call(server, token, "Upload", manifest(b"x", size=2 << 20))
    assert "disk quota of 16 MiB" in more.ending()[1]

    forged = Call(server, token, "Upload", manifest(b"said"))
    forged.send(b"sent")
    assert "does not have its digest" in forged.ending()[1]
    program = Call(server, token, "Upload", {"version": 1, "plugins": {"p": {"command": ["sh"]}}})
    assert "only Wasm" in program.ending()[1]

    assert Call(server, token, "Session", bytes(5 << 20)).ending()[0] == "RESOURCE_EXHAUSTED"
    assert "past the limit" in Call(server, token, "Session", {"name": "x" * 20000}).ending()[1]
    assert server.get("/healthz", headers={"Padding": "x" * 30000})[0] == 431


def test_junk_on_the_port_is_dropped(server):
    host, port = server.address.split(":")
    for junk in [b"\0" * 64 + b"\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\nXX\r\n\r\n"]:
        with socket.create_connection((host, port), PATIENCE) as connection:
            connection.sendall(junk)
            while connection.recv(4096):
                pass
    assert server.get("/healthz") == (200, "ok\n")


def test_a_job_past_the_quota_is_refused_by_name(cli, server, home, calm_is_unharmed):
    with Job(server, "rough") as first, Job(server, "rough"):
        command = ["run", home / "calm.yaml", "--server", server.address]
        refused = cli(*command, env=server.env("rough"), status=1)
        assert "quota of 2 concurrent pipelines" in refused.stderr
        calm_is_unharmed()
        # A client that has lost its job takes that job's place.
        Job(server, "rough", resumes=first.id).close()
        assert "resumed by another connection" in first.ending()[1]
    assert server.audit("over quota")[-1]["quota"] == "pipelines"


def test_a_neighbour_loops_and_is_killed(server, home, guest, calm_is_unharmed):
    module = guest()
    upload(server, "rough", module)
    with Job(server, "rough") as job:
        job.ask_open(faulty(home), bundle=manifest(module))
        job.ask(NEXT)
        job.answer()
        calm_is_unharmed()
        os.kill(server.tenant_pid("rough"), signal.SIGKILL)
        assert job.ending() == ("ABORTED", "the tenant's process ended (signal: killed)")
    calm_is_unharmed()
    with Job(server, "rough") as job:
        assert job.open({"source": faulty(home)["source"]}) is None
        assert job.next() == BATCH


def test_a_neighbour_exhausts_its_memory(server, home, guest, images, calm_is_unharmed):
    module = guest(HOLD_MEMORY)
    upload(server, "rough", module)
    with Job(server, "calm") as bystander, Job(server, "rough") as job:
        assert bystander.open(images) is None
        job.ask_open(faulty(home), bundle=manifest(module))
        job.ask(NEXT)
        calm_is_unharmed()
        assert "memory quota of 128 MiB" in job.ending()[1]
        assert bystander.next() == BATCH


def test_a_neighbour_fills_its_disk(server, calm_is_unharmed):
    with Job(server, "rough") as job:
        [work] = server.state.glob("*/rough/caches/work")
        (work / "junk").write_bytes(os.urandom(17 << 20))
        calm_is_unharmed()
        assert "disk quota of 16 MiB" in job.ending()[1]
    wait_for(lambda: not work.exists())
