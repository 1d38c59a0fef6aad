"""Whose files a tenant finds, as names are given up and taken again."""

import json
import os
import signal
import time

import pytest
from servers import serve
from waiting import wait_for


@pytest.fixture
def server(engine, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rows.txt").write_text("one\ntwo")
    tenants = {name: {"roots": [tmp_path / "data"]} for name in ["ann", "bob"]}
    with serve(engine, tmp_path, {"tenants": tenants}) as running:
        yield running


@pytest.fixture
def work(cli, server, tmp_path):
    """Runs a job, and returns the inode of the index that it used and the id of its process."""
    document = {"version": 1, "source": {"lines": {"path": str(tmp_path / "data/rows.txt")}}}
    (tmp_path / "p.yaml").write_text(json.dumps(document))

    def run(tenant):
        cli("run", tmp_path / "p.yaml", "--server", server.address, env=server.env(tenant))
        [index] = (server.state / "tenants-v1" / tenant).rglob("*.index")
        return index.stat().st_ino, server.tenant_pid(tenant)

    return run


@pytest.mark.parametrize("how", ["in two edits", "in one edit", "while down"])
def test_the_next_holder_of_a_name_starts_empty(server, work, how):
    (index, process), (bobs_index, _) = work("ann"), work("bob")
    if how == "in two edits":
        entry = server.config["tenants"].pop("ann")
        server.reload()
        server.config["tenants"]["ann"] = entry
    del server.tokens["ann"]
    if how == "while down":
        server.stop(signal.SIGTERM)
        server.write()
        server.start()
    else:
        server.reload()

    assert not list((server.state / "tenants-v1/ann").rglob("*.index"))
    status, page = server.get("/api/status", server.tokens["ann"])
    assert status == 200 and not json.loads(page)["tenants"][0]["jobs"]
    next_index, next_process = work("ann")
    assert next_index != index and next_process != process
    assert work("bob")[0] == bobs_index
    [removal] = server.audit("tenant removed")
    assert removal["tenant"] == "ann" and os.path.isdir(removal["files"])


@pytest.mark.parametrize("order", [["issue", "revoke"], ["revoke", "issue"]])
def test_a_tenant_keeps_its_files_when_its_tokens_change(cli, server, work, order):
    index, _ = work("ann")
    server.stop(signal.SIGTERM)
    arguments = {"issue": "ann", "revoke": server.tokens["ann"]}
    done = {verb: cli("token", verb, arguments[verb], "-c", server.file) for verb in order}
    server.tokens["ann"] = done["issue"].stdout.strip()
    server.start()
    assert work("ann")[0] == index


def test_a_removal_can_be_undone_for_a_day(server, work):
    index, _ = work("ann")
    work("bob")
    server.stop(signal.SIGTERM)
    tenants, server.config["tenants"] = server.config["tenants"], {}
    server.write()
    server.start()
    server.stop(signal.SIGTERM)
    [anns], [bobs] = (list(server.state.glob(f"removed/*/{name}")) for name in tenants)

    anns.rename(server.state / "tenants-v1/ann")
    os.utime(bobs.parent, (0, time.time() - 25 * 3600))
    server.config["tenants"] = tenants
    server.write()
    server.start()
    assert work("ann")[0] == index
    wait_for(lambda: not bobs.parent.exists(), "the old files to go")
    assert anns.parent.exists()
