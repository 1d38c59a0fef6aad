"""What a tenant of a server can reach, on files and loopback servers that these tests set up."""

import functools
import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import buckets
import pytest
import registries
import servers
from waiting import is_gone, wait_for

SECRET = "the-hidden-text"
NOT_GRANTED = "not granted to this tenant"
CUTOUT = ["image.decode", {"image.resize": {"size": [48, 48]}}, "aug.cutout", {"batch": 8}]
PLUGIN = """
import os
from pathlib import Path
from cedar_engine.plugin_sdk import serve, transform

@transform(field="text")
def sign(text, suffix: Path = Path()):
    return text + os.environ["MARK"] + (suffix.read_text() if suffix.name else "")

@transform(field="text")
def follow(text):
    return Path(text).read_text()

serve(sign, follow)
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text, default=str))
    return path


class Site(SimpleHTTPRequestHandler):
    """Serves a folder, and redirects /open/to/PATH to /PATH."""

    def do_GET(self):
        self.server.seen.append(self.path)
        if not self.path.startswith("/open/to/"):
            return super().do_GET()
        self.send_response(302)
        self.send_header("Location", self.path.removeprefix("/open/to"))
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def s3():
    with buckets.serve() as store:
        yield store


@pytest.fixture(scope="module")
def files(tmp_path_factory, image_folder, cutout):
    """`root` is granted. `outside` is not, and its name starts as the root's does."""
    top = tmp_path_factory.mktemp("walls").resolve()
    root, outside = top / "data", top / "database"
    write(root / "rows.txt", "one\ntwo\n")
    write(top / "second/rows.txt", "three\n")
    write(outside / "secret.txt", SECRET)
    for folder in (root, outside):
        shutil.copytree(image_folder, folder / "images")
        shutil.copy(cutout, folder / "aug.wasm")
    links = {
        "file.txt": outside / "secret.txt",
        "missing.txt": outside / "missing.txt",
        "up.txt": "../../database/secret.txt",
        "chain.txt": "up.txt",
        "folder": outside,
        "back.txt": "../../database/../data/rows.txt",
        "aug.wasm": outside / "aug.wasm",
        "tokenizer/tokenizer.json": outside / "secret.txt",
        "0.jpg": outside / "images/class0/img0.jpg",
    }
    (root / "links/tokenizer").mkdir(parents=True)
    for name, target in links.items():
        (root / "links" / name).symlink_to(target)
    (top / "alias").symlink_to("second")
    (root / "second.txt").symlink_to(top / "alias/rows.txt")
    return SimpleNamespace(top=top, root=root, outside=outside)


@pytest.fixture(scope="module")
def site(files):
    write(files.top / "www/open/rows.txt", "one\ntwo\n")
    write(files.top / "www/opened/rows.txt", SECRET)
    handler = functools.partial(Site, directory=files.top / "www")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        web.seen, web.url = [], f"http://127.0.0.1:{web.server_port}"
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield web
        web.shutdown()


@pytest.fixture(scope="module")
def server(s3, engine, cli, files, repo):
    """It asks for s3 so that that starts meanwhile."""
    plugin = write(files.top / "plugin/plugin.py", PLUGIN)
    sdk = repo / "sdk/python/src"
    installed = {
        "command": [sys.executable, plugin],
        "read": [plugin.parent, sdk, sys.prefix, sys.base_prefix],
        "env": {"PYTHONPATH": sdk, "MARK": "!"},
    }
    tenants = {
        "ann": {
            "roots": [files.root, files.top / "alias"],
            "quota": {"memory": "1GiB", "cache": "64MiB", "disk": "256MiB"},
        },
        "bob": {"roots": [files.root], "plugins": {"words": installed}},
    }
    flags = ["--allow-unconfined"] if "installed plugins need" in cli("doctor").stdout else []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(files.top))
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        with servers.serve(engine, files.top, {"tenants": tenants}, *flags) as running:
            patch.undo()
            yield running


@pytest.fixture
def grant(server):
    """grant(urls=[...]) adds to ann's grants for one test."""
    before = server.config["tenants"]["ann"]

    def add(**more):
        server.config["tenants"]["ann"] = before | more
        assert server.reload()["msg"] == "reloaded"

    yield add
    add()


@pytest.fixture
def run(server, run_pipeline, monkeypatch):
    """Runs a document, which lies outside the roots, as a tenant."""

    def on_server(source, *steps, tenant="ann", status=0, **document):
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens[tenant])
        document = {"source": source, "steps": [*steps] or [{"batch": 8}], **document}
        done = run_pipeline(document, "--server", server.address, "-v", status=status)
        assert SECRET not in done.stderr
        return done

    return on_server


def lines(path, **more):
    return {"lines": {"path": path, **more}}


def images(files):
    return {"image_folder": {"path": files.root / "images"}}


def texts(done):
    return done.column("text").tolist()


def test_paths_inside_the_roots_work_in_every_form(run, files):
    for path in ["rows.txt", "~/data/rows.txt", f"file://{files.root}/links/../r*.txt"]:
        assert texts(run(lines(path))) == ["one", "two"]
    assert texts(run(lines("{rows,second}.txt"))) == ["one", "two", "three"]


@pytest.mark.parametrize(
    "path",
    [
        "OUTSIDE/secret.txt",
        "OUTSIDE",
        "file://OUTSIDE/secret.txt",
        "~/database/secret.txt",
        "ROOT/../database/secret.txt",
        "../database/secret.txt",
        "ROOT*/secret.txt",
        "ROOT/{rows,../database/secret}.txt",
        "ROOT/../database/secret{0..3}.txt",
        "links/file.txt",
        "links/up.txt",
        "links/chain.txt",
        "links/back.txt",
        "links/folder/secret.txt",
        "links/f*/*.txt",
        "links/**/secret.txt",
        "links",
    ],
)
def test_a_source_cannot_leave_the_roots(run, files, path):
    path = path.replace("OUTSIDE", str(files.outside)).replace("ROOT", str(files.root))
    error = run(lines(path), status=2).stderr
    assert NOT_GRANTED in error and f"must stay in {files.root}" in error


def test_a_refusal_does_not_say_what_exists(run, files):
    def refusal(path):
        error = run(lines(path), status=2).stderr
        return re.sub(r"job \w+|pipeline\d+|(file|missing|secret)\.txt", "", error)

    assert refusal(files.outside / "secret.txt") == refusal(files.outside / "missing.txt")
    assert refusal("links/file.txt") == refusal("links/missing.txt")
    assert "database" not in refusal("links/file.txt")


@pytest.mark.parametrize(
    "path", ["OUTSIDE/secret.txt", "../database/secret.txt", "links/file.txt", "SITE/open/rows.txt"]
)
def test_a_path_in_a_manifest_is_checked(run, files, site, path):
    path = path.replace("OUTSIDE", str(files.outside)).replace("SITE", site.url)
    source = {"jsonl": {"path": write(files.root / "manifest.jsonl", {"path": path})}}
    read_file = {"read_file": {"allow": "http://"}}
    assert NOT_GRANTED in run(source, read_file, {"batch": 1}, status=1).stderr
    assert not site.seen


def test_a_coco_file_name_is_checked(run, files):
    def coco(name, **more):
        image = {"id": 1, "file_name": name, "width": 96, "height": 64}
        content = {"images": [image], "annotations": [], "categories": []}
        return {"coco": {"path": write(files.root / "coco.json", content), **more}}

    assert run(coco("class0/img0.jpg")).summary["samples"] == 1
    assert "`images`" in run(coco("../database/secret.txt"), status=2).stderr
    assert NOT_GRANTED in run(coco("0.jpg", images="links"), status=1).stderr
    assert NOT_GRANTED in run(coco("secret.txt", images=files.outside), status=2).stderr


def test_plugins_assets_and_indexes_cannot_leave_the_roots(run, files):
    """The client uploads what it finds itself, and finds none of these beside its document."""
    assert run(images(files), *CUTOUT, plugins={"aug": "aug.wasm"}).summary["samples"] == 21
    for plugin in ["links/aug.wasm", {"path": "aug.wasm", "assets": {"a": "links/file.txt"}}]:
        assert NOT_GRANTED in run(images(files), *CUTOUT, plugins={"aug": plugin}, status=2).stderr
    for path in ["links/file.txt", "links/tokenizer"]:
        step = {"text.tokenize": {"path": path}}
        assert NOT_GRANTED in run(lines("rows.txt"), step, status=2).stderr
    assert NOT_GRANTED in run(lines("rows.txt", index_dir=files.outside), status=2).stderr


def test_nothing_is_written_but_to_the_tenants_own_folder(run, files, server):
    before = set(files.top.glob("data*/**/*"))
    assert texts(run(lines("rows.txt", index_dir="indexes"))) == ["one", "two"]
    tuning = {"cache": {"memory": 0, "dir": files.outside / "cache"}}
    run(images(files), *CUTOUT[:2], {"batch": 8}, tuning=tuning)
    assert set(files.top.glob("data*/**/*")) == before
    [indexes] = server.state.glob("**/ann/**/work/indexes")
    assert any(indexes.iterdir())


@pytest.mark.parametrize(
    ("tuning", "quota"),
    [
        ({"memory": "2GiB"}, "memory quota is 1.0 GiB"),
        ({"cache": {"memory": "65MiB"}}, "cache quota is 64 MiB"),
        ({"cache": {"dir": "c", "disk": "1GiB"}}, "disk quota is 256 MiB"),
    ],
)
def test_tuning_cannot_pass_a_quota(run, tuning, quota):
    assert quota in run(lines("rows.txt"), tuning=tuning, status=2).stderr


def test_there_is_no_network_by_default(run, site):
    assert "who has no URLs" in run(lines(f"{site.url}/open/rows.txt"), status=2).stderr
    assert "who has no S3 prefixes" in run(lines("s3://data/ann/"), status=2).stderr
    plugins = {"aug": site.url.replace("http", "oci") + "/acme/aug:1"}
    assert "who has no registries" in run(lines("rows.txt"), plugins=plugins, status=2).stderr
    assert not site.seen


def test_urls_and_their_redirects_stay_under_a_prefix(run, grant, site):
    grant(urls=[f"{site.url}/open"])
    for path in ["open/rows.txt", "open/to/open/rows.txt"]:
        assert texts(run(lines(f"{site.url}/{path}"))) == ["one", "two"]
    for path in ["opened", "open/../opened", "open/%2e%2e/opened", "open/to/opened"]:
        error = run(lines(f"{site.url}/{path}/rows.txt"), status=2).stderr
        assert f"{NOT_GRANTED}, whose URLs are {site.url}/open" in error
    assert f"redirects to {site.url}/opened/rows.txt" in error
    assert {path for path in site.seen if "opened" in path} == {"/open/to/opened/rows.txt"}
    grant()
    assert NOT_GRANTED in run(lines(f"{site.url}/open/rows.txt"), status=2).stderr
    site.seen.clear()


def test_the_server_signs_only_for_a_granted_prefix(run, grant, s3, server):
    for key, text in {"ann/a.txt": "one", "ann/b/c+d=e.txt": "two", "anna/a.txt": SECRET}.items():
        s3.put(f"data/{key}", text.encode())
    access = {"prefix": "s3://data/ann/", "endpoint": s3.endpoint, "access_key_id": buckets.KEY_ID}
    grant(s3=[access | {"secret_access_key": buckets.SECRET}])
    assert texts(run(lines("s3://data/ann"))) == ["one", "two"]
    for path in ["anna/a.txt", "anna/", "", "ann*/a.txt", "ann/../anna/a.txt", "{ann,anna}/a.txt"]:
        assert NOT_GRANTED in run(lines(f"s3://data/{path}"), status=2).stderr
    assert NOT_GRANTED in run(lines("s3://data/ann"), tenant="bob", status=2).stderr

    profile = f"[ann]\naws_access_key_id={buckets.KEY_ID}\naws_secret_access_key={buckets.SECRET}"
    file = write(server.folder / "aws", profile)
    grant(s3=[access | {"access_key_id": "", "credentials_file": file, "profile": "ann"}])
    assert texts(run(lines("s3://data/ann/a.txt"))) == ["one"]
    grant(s3=[access | {"secret_access_key": "wrong"}])
    error = run(lines("s3://data/ann/"), status=1).stderr
    assert "access is denied" in error and buckets.KEY_ID not in error


def test_registries_and_their_keys_decide_what_runs(run, grant, cli, files, cutout, tmp_path):
    def load(plugin, status=2):
        return run(images(files), *CUTOUT, plugins={"aug": plugin}, status=status)

    cli("plugin", "keygen", tmp_path / "acme")
    unsigned = tmp_path / "unsigned.wasm"
    unsigned.write_bytes(cutout.read_bytes() + b"\0\2\1e")
    script = write(tmp_path / "plugin.py", PLUGIN)
    with registries.serve(tmp_path) as registry:
        acme = f"oci://{registry.host}/acme"
        key = ["--key", tmp_path / "acme.key"]
        cli("plugin", "push", cutout, f"{acme}/aug:1", *key)
        cli("plugin", "push", cutout, f"{acme}-not/aug:1", *key)
        cli("plugin", "push", unsigned, f"{acme}/aug:2")
        cli("plugin", "push", script, f"{acme}/script:1", *key)
        expected = load(cutout, 0).digest
        grant(registries=[{"prefix": acme, "keys": [tmp_path / "acme.pub"]}], registry_only=True)
        assert load(f"{acme}/aug:1", 0).digest == expected
        assert NOT_GRANTED in load(f"{acme}-not/aug:1").stderr
        assert NOT_GRANTED in load("acme/aug:1").stderr
        assert "it is not signed" in load(f"{acme}/aug:2").stderr
        assert "plugin aug" in (error := load(f"{acme}/script:1").stderr) and "only Wasm" in error
        assert "only from its registries" in load(cutout).stderr

        with registries.proxy(registry) as proxy:
            proxy.fault = lambda get: get.answer(
                307, {"Location": f"http://{registry.host}{get.path}"}
            )
            mirror = {"prefix": f"oci://{proxy.host}"}
            grant(registries=[mirror])
            assert f"leads to {registry.host}" in load(f"oci://{proxy.host}/acme/aug:1").stderr
            grant(registries=[mirror | {"hosts": [registry.host]}])
            assert load(f"oci://{proxy.host}/acme/aug:1", 0).digest == expected

    # All names of the server's local registry share their blobs.
    ours = cli("plugin", "push", cutout, "ann/aug:1").stdout.strip().split("@")[1]
    theirs = cli("plugin", "push", unsigned, "bob/aug:1").stdout.strip().split("@")[1]
    grant(registries=[{"prefix": "ann"}])
    assert load(f"ann/aug@{ours}", 0).digest == expected
    assert "no tag of that name has this digest" in load(f"ann/aug@{theirs}").stderr


def test_an_installed_plugin_runs_inside_the_walls(run, files):
    def use(step, source="rows.txt", plugin="installed://words", tenant="bob", status=0):
        options = {"plugins": {"p": plugin}, "tenant": tenant, "status": status}
        return run(lines(source), step, {"batch": 2}, **options)

    write(files.root / "suffix", "?")
    done = use({"p.sign": {"suffix": "suffix"}})
    assert texts(done) == ["one!?", "two!?"] and "warning" not in done.stderr
    assert NOT_GRANTED in use({"p.sign": {"suffix": "links/file.txt"}}, status=2).stderr
    # Only the kernel stands in the way of a path that the plugin finds for itself.
    paths = write(files.root / "paths", f"{files.outside}/secret.txt")
    assert "PermissionError" in use("p.follow", paths, status=1).stderr
    assert "no plugins for this tenant" in use("p.sign", tenant="ann", status=2).stderr
    for more, why in [
        ({"env": {"A": "b"}}, "only the server's operator can set"),
        ({"assets": {"a": "links/file.txt"}}, NOT_GRANTED),
    ]:
        assert why in use("p.sign", plugin={"path": "installed://words", **more}, status=2).stderr


def test_a_tenant_finds_only_its_own_installed_plugins(cli, server):
    def shown(tenant, *command):
        return cli(*command, "--server", server.address, env=server.env(tenant)).stdout

    assert shown("bob", "plugin", "list", "installed://") == "installed://words\n"
    assert shown("ann", "plugin", "list", "installed://") == ""
    assert "words.sign" in shown("bob", "ops") and "words.sign" not in shown("ann", "ops")


def assert_confined(pid):
    threads = [task.read_text() for task in Path(f"/proc/{pid}").glob("task/*/status")]
    assert len(threads) > 1
    for status in threads:
        for fact in ["Seccomp:\t2", "NoNewPrivs:\t1", f"CapPrm:\t{0:016}", f"CapEff:\t{0:016}"]:
            assert fact in status


def test_every_thread_is_confined_and_holds_no_secret(run, server, files):
    run(images(files), *CUTOUT[:2], {"batch": 8})
    assert_confined(pid := server.tenant_pid("ann"))
    assert SECRET.encode() not in Path(f"/proc/{pid}/environ").read_bytes()


def test_even_a_stopped_process_dies_with_the_server(run, server):
    run(lines("rows.txt"))
    os.kill(pid := server.tenant_pid("ann"), signal.SIGSTOP)
    server.restart()
    wait_for(lambda: is_gone(pid), "the tenant's process to die")


@pytest.fixture
def worker(engine, tmp_path):
    """worker(*flags) starts one, and returns the grant of it. worker.process is the last one."""
    started = []

    def start(*flags):
        env = {**os.environ, "CEDAR_WORKER_TOKEN": "w0rker", "CEDAR_CACHE_DIR": str(tmp_path / "w")}
        command = [engine, "worker", "--listen", "127.0.0.1:0", "--json", *flags]
        started.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
        start.process = Path(f"/proc/{started[-1].pid}")
        return {"address": json.loads(started[-1].stdout.readline())["address"], "token": "w0rker"}

    yield start
    for process in started:
        with process:
            process.kill()


def test_a_remote_worker_keeps_the_walls(run, grant, worker, files, cutout, site):
    def load():
        return run(images(files), *CUTOUT, plugins={"aug": cutout})

    expected, plain, walled = load().digest, worker(), worker("--sandbox")
    grant(workers=[plain, walled | {"token": "wrong"}])
    for why in ["it has no sandbox", "does not accept the token"]:
        # A short run may end before a worker has answered.
        wait_for(lambda why=why: why in load().stderr, why)
    grant(workers=[walled], remote_only=True)
    done = load()
    assert done.digest == expected and done.summary["remote_samples"] == 21, done.stderr
    [guest] = "".join(c.read_text() for c in worker.process.glob("task/*/children")).split()
    assert_confined(guest)
    assert b"w0rker" not in Path(f"/proc/{guest}/environ").read_bytes()

    # The worker makes these requests itself, by the grants that the server sent it.
    shutil.copytree(files.root / "images/class0", files.top / "www/open/images")
    grant(workers=[walled], remote_only=True, urls=[f"{site.url}/open"])
    source = {"files": {"path": site.url + "/open/images/img{0..3}.jpg"}}
    steps = [{"image.decode": {}, "field": "data"}, {"image.resize": [8, 8], "field": "data"}]
    done = run(source, *steps, {"batch": 2})
    assert done.summary["remote_samples"] == 4 and "reads the source itself" in done.stderr
    site.seen.clear()


@pytest.fixture
def secure_site(files, tmp_path):
    """An HTTPS server. Its certificate and key are ca.pem and key.pem in tmp_path."""
    subprocess.run(
        registries.MAKE_CERTIFICATE.split(), cwd=tmp_path, check=True, capture_output=True
    )
    keys = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    keys.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    write(files.top / "www/open/words.txt", "one two\ntwo six\n")
    handler = functools.partial(Site, directory=files.top / "www")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        web.seen, web.socket = [], keys.wrap_socket(web.socket, server_side=True)
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{web.server_port}/open/"
        web.shutdown()


def test_a_tokenizer_runs_with_tls_on_every_link(
    engine, secure_site, worker, run_pipeline, tmp_path, monkeypatch
):
    cert, key = tmp_path / "ca.pem", tmp_path / "key.pem"
    model = {"type": "WordLevel", "vocab": {"?": 0, "one": 1, "two": 2}, "unk_token": "?"}
    tokenizer = write(
        tmp_path / "tokenizer.json", {"model": model, "pre_tokenizer": {"type": "Whitespace"}}
    )
    document = {
        "source": lines(secure_site + "words.txt"),
        "steps": [{"text.tokenize": {"path": tokenizer}}, {"batch": 2}],
    }
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    walled = worker("--sandbox", "--tls-cert", cert, "--tls-key", key) | {"ca": cert}
    near = {"urls": [secure_site]}
    tenants = {"near": near, "far": near | {"workers": [walled], "remote_only": True}}
    config = {"tls": {"cert": cert, "key": key}, "tenants": tenants}
    with servers.serve(engine, tmp_path, config) as server:
        monkeypatch.setenv("CEDAR_CA", str(cert))
        for tenant, offloaded in [("near", 0), ("far", 2)]:
            monkeypatch.setenv("CEDAR_TOKEN", server.tokens[tenant])
            done = run_pipeline(document, "--server", server.address)
            assert done.column("tokens").tolist() == [[1, 2], [2, 0]]
            assert done.summary["remote_samples"] == offloaded
