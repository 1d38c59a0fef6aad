"""How one tenant's jobs get along, and what the server says of each."""

import json
import subprocess
import sys

import psutil
import pytest
import servers
from server_calls import BATCH, ERROR, HOLD_MEMORY, LOOP, NEXT, Job
from waiting import PATIENCE, wait_for


@pytest.fixture(scope="module")
def root(tmp_path_factory, repo):
    folder = tmp_path_factory.mktemp("jobs") / "root"
    folder.mkdir()
    (folder / "fine.jsonl").write_text('{"label": 1}\n' * 64)
    (folder / "loop.jsonl").write_text(f'{{"label": {LOOP}}}\n' * 64)
    command = ["clang", "--target=wasm32", "-mreference-types", "-mbulk-memory", "-nostdlib"]
    command += ["-Wl,--no-entry", repo / "wasmhost/testdata/faults.c"]
    subprocess.run([*command, "-o", folder / "act.wasm"], check=True)
    subprocess.run([*command, HOLD_MEMORY, "-o", folder / "fill.wasm"], check=True)
    return folder


@pytest.fixture(scope="module")
def server(engine, root, image_folder):
    tenants = {name: {"roots": [root, image_folder]} for name in ["a", "history", "cache", "far"]}
    tenants["small"] = {"roots": [root], "quota": {"memory": "128MiB"}}
    with servers.serve(engine, root.parent, {"tenants": tenants}) as running:
        yield running


def pipeline(root, rows, module="act.wasm", **limits):
    return {
        "plugins": {"guest": {"path": str(root / module), "limits": limits}},
        "source": {"jsonl": {"path": str(root / f"{rows}.jsonl")}},
        "steps": ["guest.act", {"batch": {"size": 8}}],
    }


def write(path, document):
    path.write_text(json.dumps({"version": 1, **document}))
    return path


def status(server, tenant):
    return json.loads(server.get("/api/status", server.tokens[tenant])[1])["tenants"][0]


def test_a_job_runs_beside_its_tenants_spinning_one_which_shows_as_heavy(server, root, cli):
    def cores():
        return {job["id"]: job.get("cores", 0) for job in server.jobs("a")}

    with Job(server, "a") as spinning, Job(server, "a") as healthy:
        assert spinning.open(pipeline(root, "loop", time="1h")) is None
        spinning.ask(NEXT)
        wait_for(lambda: status(server, "a")["cores"] > 0.1)
        assert healthy.open(pipeline(root, "fine")) is None
        assert [healthy.next() for _ in range(8)] == [BATCH] * 8
        wait_for(lambda: cores()[spinning.id] > max(0.1, 5 * cores()[healthy.id]))
        heavy = next(job for job in server.jobs("a") if job["id"] == spinning.id)
        assert heavy["workers"] >= 1 and heavy["memory_bytes"] > 1 << 20
        table = cli("jobs", "list", "--server", server.address, env=server.env("a")).stdout
        assert table.split()[3:6] == ["cores", "memory", "workers"]


def test_a_sample_that_never_ends_fails_its_job(server, root):
    with Job(server, "a") as job:
        assert job.open(pipeline(root, "loop", time="100ms")) is None
        job.ask(NEXT)
        kind, body = job.answer()
        assert kind == ERROR and b"time limit exceeded" in body


def test_a_plugins_memory_stays_within_the_quota(server, root):
    with Job(server, "small") as job:
        refusal = job.open(pipeline(root, "fine", memory="1GiB"))
        assert "plugin guest: limits.memory is 1.0 GiB" in refusal and "128 MiB" in refusal
        # The default limit gives way to the quota, so the plugin fails and the process lives.
        assert "memory limit exceeded" in job.open(pipeline(root, "fine", "fill.wasm"))
        job.ask_open(pipeline(root, "fine", "fill.wasm", memory="128MiB", time="1h"))
        cause = job.ending()[1]
        assert "memory quota of 128 MiB" in cause and "plugins held: guest " in cause


def test_a_killed_client_is_not_done_and_failures_outlast_explain(engine, server, root, cli):
    def states():
        return sorted(job["state"] for job in status(server, "history")["jobs"])

    env, flags = server.env("history"), ["--server", server.address]
    fine = write(root / "fine.yaml", pipeline(root, "fine"))
    cli(
        "run",
        write(root / "l.yaml", pipeline(root, "loop", time="10ms")),
        *flags,
        env=env,
        status=1,
    )
    script = (
        "import sys, cedar_engine as ce\n"
        "with ce.load(sys.argv[1]).loader(format='numpy', server=sys.argv[2]) as loader:\n"
        "    next(iter(loader)), sys.stdin.read()"
    )
    python = [sys.executable, "-c", script, fine, server.address]
    for command in [[engine, "run", fine, "--epochs", "1000000000", *flags], python]:
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE) as client:
            wait_for(lambda: any(job["samples"] for job in server.jobs("history")))
            client.kill()
        wait_for(lambda: not server.jobs("history"))
    subprocess.run(python, env=env, input=b"", check=True, timeout=PATIENCE)
    cli("run", fine, *flags, env=env)
    for _ in range(8):
        cli("explain", fine, *flags, env=env)
    wait_for(lambda: "running" not in states())
    assert states() == ["disconnected"] * 2 + ["done"] * 2 + ["failed"]
    assert all(job["ended"] >= job["started"] for job in status(server, "history")["jobs"])


def test_the_cache_counts_after_its_last_job(server, root, image_folder, cli):
    source = {"image_folder": {"path": str(image_folder)}}
    file = write(root / "cached.yaml", {"source": source, "steps": ["image.decode"]})
    cli("run", file, "--epochs", 20, "--server", server.address, env=server.env("cache"))
    wait_for(lambda: not server.jobs("cache"))
    wait_for(lambda: status(server, "cache")["quotas"]["cache"]["used"] > 0)


def test_relaying_counts_as_the_tenants_cpu(server, root, image_folder, cli):
    def beyond_its_process():
        metrics = server.get("/metrics", server.tokens["far"])[1]
        charged = metrics.split('cedar_tenant_cpu_seconds_total{tenant="far"} ')[1].split()[0]
        return float(charged) - sum(psutil.Process(server.tenant_pid("far")).cpu_times()[:2])

    source = {"image_folder": {"path": str(image_folder)}}
    steps = ["image.decode", {"image.resize": {"size": [512, 512]}}, "image.to_float"]
    file = write(root / "large.yaml", {"source": source, "steps": steps})
    env = server.env("far") | {"CEDAR_SHARED_MEMORY": "0"}
    cli("run", file, "--epochs", 10, "--server", server.address, env=env)
    # The kernel rounds each of the process's two times down to a hundredth of a second.
    wait_for(lambda: beyond_its_process() > 0.03)


def test_only_its_tenant_or_the_operator_stops_a_job_over_http(server):
    with Job(server, "a") as job:
        path = f"/api/jobs/{job.id}/cancel"
        assert server.get(path, method="POST")[0] == 401
        assert server.get(path, server.tokens["small"], method="POST")[0] == 404
        assert server.get(path, server.tokens["a"])[0] == 404
        assert server.get(path, server.operator, method="POST")[0] == 204
        assert job.ending()[1] == f"job {job.id} was cancelled by the operator"
