"""Publishing, pinning and loading plugins, against a real registry."""

import base64
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import registries
from registries import PASSWORD, USER, digest_of

import cedar_engine as ce

WASM_CONFIG = "application/vnd.wasm.config.v0+json"
TITLE = "org.opencontainers.image.title"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with registries.serve(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with registries.serve(tmp_path_factory.mktemp("registry"), secure=True) as registry:
        yield registry


@pytest.fixture
def proxy(server):
    with registries.proxy(server) as running:
        yield running


@pytest.fixture(autouse=True)
def store(tmp_path, cache_dir, monkeypatch):
    """A user with nothing set up. Whatever a test does, the store must be whole afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("CEDAR_REGISTRY_DIR", str(tmp_path / "local"))
    monkeypatch.setenv("CEDAR_REGISTRY_CONFIG", str(tmp_path / "registry.yaml"))
    configure()
    yield cache_dir / "plugins-v1"
    for blob in cache_dir.glob("plugins-v1/blobs/sha256/*"):
        assert digest_of(blob.read_bytes()) == f"sha256:{blob.name}"
    assert not list(cache_dir.glob("plugins-v1/ingest/*"))


@pytest.fixture
def name(request):
    """A repository that no other test uses."""
    return "acme/" + re.sub(r"[^a-z0-9]+", "-", request.node.name.lower()).strip("-")


@pytest.fixture
def push(cli, cutout):
    """push(reference, edition) publishes the cutout with a custom section, and gives its digest."""

    def run(reference, edition=0, *flags):
        Path("edition.wasm").write_bytes(cutout.read_bytes() + b"\0\3\1e" + bytes([edition]))
        return cli("plugin", "push", "edition.wasm", reference, *flags).stdout.strip().split("@")[1]

    return run


@pytest.fixture
def pipeline(image_folder):
    def write(plugin, step="aug.cutout"):
        steps = ["image.decode", {"image.resize": {"size": [48, 48]}}, step, {"batch": 8}]
        source = {"image_folder": {"path": str(image_folder)}}
        document = {"version": 1, "plugins": {"aug": plugin}, "source": source, "steps": steps}
        Path("train.yaml").write_text(json.dumps(document))
        return Path("train.yaml")

    return write


@pytest.fixture
def refusal(cli):
    return lambda reference: cli("plugin", "pull", reference, status=1).stderr


def configure(**settings):
    Path("registry.yaml").write_text(json.dumps({"version": 1, **settings}))


def log_in(host, secret):
    auths = {host: {"auth": base64.b64encode(secret.encode()).decode()}}
    Path("config.json").write_text(json.dumps({"auths": auths}))


def pins(path="train.lock"):
    return json.loads(Path(path).read_text())["plugins"]


def test_a_published_plugin_gives_the_batches_of_its_file(
    cli, server, name, cutout, pipeline, run_pipeline
):
    expected = run_pipeline(pipeline(str(cutout))).digest
    remote = cli("plugin", "push", cutout, f"oci://{server.host}/{name}:1.2.0").stdout.strip()
    local = cli("plugin", "push", cutout, "acme/aug:1.2.0").stdout.strip()
    assert remote.split("@")[1] == local.split("@")[1]
    for reference in (remote.replace(":1.2.0", ""), "acme/aug:^1.1"):
        assert run_pipeline(pipeline(reference)).digest == expected
    assert cli("plugin", "list").stdout == "acme/aug:1.2.0\n"
    assert (
        f"oci://{server.host}/{name}:1.2.0\n"
        in cli("plugin", "list", f"oci://{server.host}").stdout
    )
    described = cli("plugin", "inspect", remote).stdout
    assert local.split("@")[1] in described and cli("plugin", "inspect", cutout).stdout in described


def test_another_tool_can_copy_a_signed_plugin_from_the_local_layout(cli, server, name, push):
    cli("plugin", "keygen", "acme")
    digest = push("acme/aug:1", 0, "--key", "acme.key")

    def blob(descriptor):
        return Path("local/blobs", *descriptor["digest"].split(":")).read_bytes()

    assert json.loads(Path("local/oci-layout").read_text()) == {"imageLayoutVersion": "1.0.0"}
    manifests = {}
    for entry in json.loads(Path("local/index.json").read_text())["manifests"]:
        tag = entry["annotations"]["org.opencontainers.image.ref.name"].removeprefix("acme/aug:")
        manifest = manifests[tag] = json.loads(blob(entry))
        for part in [manifest["config"], *manifest["layers"]]:
            server.put_blob(name, part["mediaType"], blob(part))
        server.put_manifest(name, tag, blob(entry))
    assert manifests["1"]["config"]["mediaType"] == WASM_CONFIG
    assert [layer["mediaType"] for layer in manifests["1"]["layers"]] == ["application/wasm"]
    configure(trust={"*": ["acme.pub"]})
    assert digest in cli("plugin", "pull", f"oci://{server.host}/{name}:1").stdout

    [signed] = manifests[digest.replace(":", "-") + ".sig"]["layers"]
    assert json.loads(blob(signed))["critical"]["image"]["docker-manifest-digest"] == digest
    Path("sig").write_bytes(
        base64.b64decode(signed["annotations"]["dev.cosignproject.cosign/signature"])
    )
    verify = ["openssl", "dgst", "-sha256", "-verify", "acme.pub", "-signature", "sig"]
    subprocess.run(verify, input=blob(signed), check=True, capture_output=True)


def test_a_lock_holds_until_it_is_updated(cli, server, proxy, name, push, pipeline, store):
    reference = f"oci://{proxy.host}/{name}:^1.2"
    first = push(f"oci://{server.host}/{name}:1.2.0")
    document = pipeline(reference)
    assert "train.lock does not pin" in cli("run", document, "--locked", status=2).stderr
    assert "cannot be resolved" in cli("run", document, "--offline", status=2).stderr
    assert not proxy.seen
    assert "(1.2.0)" in cli("lock", document).stdout

    moved = push(f"oci://{server.host}/{name}:1.2.0", 1, "--force")
    proxy.seen.clear()
    cli("run", document)
    cli("run", document, "--locked", "--offline")
    cli("lock", document)
    assert not proxy.seen and pins() == {reference: first}

    shutil.rmtree(store)
    assert "not in the store" in cli("run", document, "--offline", status=2).stderr
    cli("run", document, "--locked")
    assert any(first in path for path in proxy.seen)
    assert not any(moved in path or "tags" in path for path in proxy.seen)

    assert f"and was {first}" in cli("lock", document, "--update").stdout
    assert pins() == {reference: moved}
    cli("lock", pipeline(f"oci://{server.host}/{name}:9"), status=1)
    assert pins() == {reference: moved}
    cli("lock", pipeline(exact := f"oci://{server.host}/{name}:1.2.0"))
    assert pins() == {exact: moved}


def test_python_pins_a_reference_on_first_use(cli, push, image_folder):
    first = push("acme/aug:1.0")
    with pytest.raises(ce.PipelineError, match="does not pin"):
        dir(ce.plugin("acme/aug:^1", lock="plugins.lock", locked=True))
    start = ce.image_folder(image_folder).map(ce.image.decode())
    with pytest.raises(ce.PipelineError, match="lock= file"):
        start.map(ce.plugin("acme/aug:^1").cutout()).loader(locked=True)
    train = start.map(ce.plugin("acme/aug:^1", lock="plugins.lock").cutout())
    second = push("acme/aug:1.1", 1)
    with train.loader(locked=True, offline=True) as loader:
        assert len(list(loader)) == 21
    assert "aug.cutout" in train.to_yaml() and pins("plugins.lock") == {"acme/aug:^1": first}
    cli("lock", "plugins.lock", "--update")
    assert pins("plugins.lock") == {"acme/aug:^1": second}


def test_a_loaded_pipeline_keeps_its_lock_when_python_changes_it(cli, push, pipeline):
    push("acme/aug:1")
    cli("lock", pipeline("acme/aug:1"))
    shutil.rmtree("local")
    with ce.load("train.yaml").with_seed(3).loader(locked=True) as loader:
        assert len(list(loader)) == 3


def test_push_stamps_a_module_and_refuses_other_files(cli, cutout):
    Path("bare.wasm").write_bytes(cutout.read_bytes().replace(b"cedar.specs", b"other.specs"))
    cli("plugin", "push", "bare.wasm", "acme/aug:1")
    specs = cli("plugin", "inspect", "acme/aug:1", "--json").stdout
    assert specs == cli("plugin", "inspect", cutout, "--json").stdout
    assert "--subprocess" in cli("plugin", "push", "registry.yaml", "acme/aug:2", status=2).stderr
    assert "plain tag" in cli("plugin", "push", cutout, "acme/aug:^2", status=2).stderr
    cli("plugin", "push", cutout, "acme/aug:2", "--key", "registry.yaml", status=2)
    assert "no tag" in cli("plugin", "list", "acme/aug:1", status=2).stderr
    elsewhere = {**os.environ, "CEDAR_REGISTRY_DIR": "mistyped"}
    assert "mistyped does not exist" in cli("plugin", "list", env=elsewhere).stderr
    assert cli("plugin", "list").stdout == "acme/aug:1\n"


def test_an_unwritable_store_names_the_fix(push, refusal, monkeypatch):
    push("acme/aug:1")
    monkeypatch.setenv("CEDAR_CACHE_DIR", "registry.yaml/cache")
    assert "CEDAR_CACHE_DIR can name another folder" in refusal("acme/aug:1")


def test_assets_travel_with_a_module(cli, repo, run_pipeline):
    Path("words.txt").write_text("spam")
    Path("other.txt").write_text("ham")
    Path("lines.txt").write_text("buy spam\nbuy ham\n")
    project = repo / "sdk/rust/test-plugin"
    cli("plugin", "push", project, "acme/text:1", "--asset", "blocklist=words.txt")
    Path("words.txt").unlink()
    rest = {"source": {"lines": {"path": "lines.txt"}}, "steps": ["text2.blocklist", {"batch": 2}]}
    for assets, kept in [({}, "lines.txt:1"), ({"blocklist": "other.txt"}, "lines.txt:0")]:
        plugins = {"text2": {"path": "acme/text:1", "assets": assets}}
        assert list(run_pipeline({"plugins": plugins, **rest}).column("key")) == [kept]
    cli("plugin", "pull", "acme/text:1", "--out", "out")
    assert Path("out/assets/blocklist/words.txt").read_text() == "spam"


def test_a_policy_refuses_before_compiling(cli, server, name, push, pipeline, cache_dir):
    reference = f"oci://{server.host}/{name}:1"
    for key in ("acme", "other"):
        cli("plugin", "keygen", key)
    assert "never replaced" in cli("plugin", "keygen", "acme", status=2).stderr
    configure(trust={f"oci://{server.host}/acme": ["acme.pub"]})
    document = pipeline(reference)
    push(reference)
    assert "is not signed" in cli("run", document, status=2).stderr
    push(reference, 0, "--key", "other.key")
    assert "not by a key" in cli("run", document, status=2).stderr
    assert not (cache_dir / "wasm").exists()

    signed = push(reference, 0, "--key", "acme.key")
    cli("lock", document)
    cli("run", document, "--offline")
    assert cli("plugin", "list", reference[:-2]).stdout == reference + "\n"
    configure(trust={"*": ["other.pub"]})
    cli("plugin", "pull", f"{reference}@{signed}", env={**os.environ, "CEDAR_OFFLINE": "1"})
    cli("plugin", "keygen", "third")
    configure(trust={"*": ["third.pub"]})
    assert "no trusted signature" in cli("run", document, "--offline", status=2).stderr

    # A good signature does not carry over to other bytes.
    configure(trust={"*": ["acme.pub"]})
    tags = [digest.replace(":", "-") + ".sig" for digest in (signed, push(reference, 1, "--force"))]
    server.put_manifest(name, tags[1], server.get(name, "manifests", tags[0]))
    assert "not by a key" in cli("plugin", "pull", reference, status=1).stderr


def test_a_program_runs_only_if_it_is_trusted(cli, server, name, repo, pipeline, store):
    script = repo / "examples/plugins/python-cutout/plugin.py"
    Path("program").write_text(f'#!/bin/sh\ntouch "$PWD/ran"\nexec "{sys.executable}" "{script}"\n')
    Path("program").chmod(0o755)
    Path("foreign").write_text("for another machine")
    reference = f"oci://{server.host}/{name}:1"
    flags = ["--subprocess", "--platform", "plan9/arm=foreign"]
    digest = cli("plugin", "push", "program", reference, *flags).stdout.strip().split("@")[1]
    Path("ran").unlink()
    entries = json.loads(server.get(name, "manifests", "1"))["manifests"]
    assert [entry["platform"]["os"] for entry in entries] == [platform.system().lower(), "plan9"]

    described = cli("plugin", "inspect", reference).stdout
    assert "plan9/arm" in described and "cutout" in described and "size" in described
    document = pipeline({"path": reference, "processes": 1})
    assert f"allow: [{digest}]" in cli("run", document, status=2).stderr
    assert not Path("ran").exists() and not (store / "unpacked").exists()

    configure(allow=[digest])
    cli("lock", document)
    [unpacked] = store.glob("unpacked/*/plugin")
    unpacked.write_text("#!/bin/sh\nexit 1\n")
    cli("run", document, "--offline")
    assert Path("ran").exists()


def test_a_signed_python_project_brings_its_files(cli, pipeline, monkeypatch):
    cli("plugin", "new", "invert", "--lang", "python")
    cli("plugin", "keygen")
    cli("plugin", "push", "invert", "acme/invert:1", "--key", "cedar.key")
    shutil.rmtree("invert")
    monkeypatch.delenv("PYTHONPATH")
    configure(trust={"acme": ["cedar.pub"]})
    cli("run", pipeline("acme/invert:1", "aug.invert"), "--workers", 1)


def test_tls_and_passwords(cli, secure, push, refusal, monkeypatch):
    reference = f"oci://{secure.host}/acme/aug:1"
    assert "unknown authority" in refusal(reference)
    configure(hosts={secure.host: {"ca": str(secure.folder / "ca.pem")}})
    assert f"needs a password: run `docker login {secure.host}`" in refusal(reference)
    for wrong, words in [(f"{USER}:hunter2", "refused access"), ("hunter2", "config.json")]:
        log_in(secure.host, wrong)
        assert words in (message := refusal(reference)) and "hunter2" not in message
    inline = cli("plugin", "pull", reference.replace("//", f"//{USER}:hunter2@"), status=2).stderr
    assert "docker login" in inline and "hunter2" not in inline
    log_in(secure.host, f"{USER}:{PASSWORD}")
    digest = push(reference)

    helper = Path("docker-credential-test")
    helper.write_text(f"#!/bin/sh\necho '{json.dumps({'Username': USER, 'Secret': PASSWORD})}'\n")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    Path("config.json").write_text(json.dumps({"credHelpers": {secure.host: "test"}}))
    assert digest in cli("plugin", "pull", reference).stdout


def test_tokens_work_and_stay_out_of_errors(cli, server, proxy, name, push, refusal):
    digest = push(f"oci://{server.host}/{name}:1")
    log_in(proxy.host, f"{USER}:{PASSWORD}")

    def fault(exchange):
        given = exchange.headers["Authorization"]
        if exchange.path.startswith("/token"):
            return exchange.answer(200, body=b'{"token": "t0ken"}')
        if given != "Bearer t0ken":
            return exchange.answer(
                401, {"Www-Authenticate": f'Bearer realm="http://{proxy.host}/token"'}
            )
        if exchange.path.endswith("/echo"):
            return exchange.answer(307, {"Location": "/bucket?signature=s1gned"})
        errors = {"errors": [{"code": "BAD", "message": f"got {given} for {PASSWORD}"}]}
        return "bucket" in exchange.path and exchange.answer(400, body=json.dumps(errors).encode())

    proxy.fault = fault
    assert digest in cli("plugin", "pull", f"oci://{proxy.host}/{name}:1").stdout
    message = refusal(f"oci://{proxy.host}/{name}:echo")
    assert "400" in message and not re.search(f"t0ken|s1gned|{PASSWORD}", message)


def test_a_changed_blob(cli, server, name, push, refusal, store):
    reference = f"oci://{server.host}/{name}:1"
    reference += "@" + push(reference, 99)
    module = Path("edition.wasm").read_bytes()
    hexadecimal = digest_of(module).removeprefix("sha256:")
    [served] = server.folder.glob(f"data/**/blobs/sha256/*/{hexadecimal}/data")
    served.write_bytes(module[::-1])
    assert f"the copy in {server.host} was changed" in refusal(reference)
    served.write_bytes(module)
    cli("plugin", "pull", reference)

    (store / "blobs/sha256" / hexadecimal).write_bytes(module[::-1])
    offline = {**os.environ, "CEDAR_OFFLINE": "1"}
    assert "is damaged" in cli("plugin", "pull", reference, status=1, env=offline).stderr
    assert "replaced a damaged file" in cli("plugin", "pull", reference).stderr


def test_what_is_not_there(server, name, push, refusal):
    for repository in (f"oci://{server.host}/{name}", name):
        assert f"has no plugin named {name}" in refusal(f"{repository}:1")
        push(f"{repository}:1.0")
        assert "no such tag; its highest tags are 1.0" in refusal(f"{repository}:2")
        assert "no release in that range" in refusal(f"{repository}:^2")
        assert "does not have it" in refusal(f"{repository}@{digest_of(b'')}")


def test_what_cannot_be_loaded(server, name, cutout, refusal):
    def image(module, *more, config=WASM_CONFIG):
        return server.put_image(
            name, config, [server.put_blob(name, "application/wasm", module), *more]
        )

    module = cutout.read_bytes()
    container = image(b"tar", config="application/vnd.oci.image.config.v1+json")
    assert "not a cedar-engine plugin" in refusal(container)
    assert "not a cedar-engine plugin" in refusal(image(b"\0asm\1\0\0\0"))
    assert 'ABI version "cedar_v2"' in refusal(image(module.replace(b"cedar_v1", b"cedar_v2")))
    newer = image(module, config="application/vnd.cedar-engine.subprocess.config.v2+json")
    assert "upgrade the engine" in refusal(newer)
    for title in ("../../../escaped", str(Path("escaped").resolve())):
        asset = server.put_blob(
            name, "application/vnd.cedar-engine.asset.v1", b"x", annotations={TITLE: title}
        )
        assert "not a path inside" in refusal(image(module, asset))
    configure(max_size="1KiB")
    assert "raise max_size" in refusal(image(module))


def test_an_oversized_manifest(proxy, refusal):
    headers = {"Content-Type": registries.MANIFEST, "Docker-Content-Digest": digest_of(b"")}
    proxy.fault = lambda exchange: exchange.answer(200, headers, b" " * (5 << 20))
    assert "larger than the limit of 4.0 MiB" in refusal(f"oci://{proxy.host}/acme/aug:1")


@pytest.mark.parametrize("how", ["closes", "stalls", "killed"])
def test_a_pull_that_stops_half_way(how, cli, engine, server, proxy, name, push, refusal, store):
    push(f"oci://{server.host}/{name}:1")
    reference = f"oci://{proxy.host}/{name}:1"

    def fault(exchange):
        if "/blobs/" in exchange.path:
            exchange.answer(*exchange.upstream(), cut=1000)
            return how == "closes" or proxy.over.wait(60)

    proxy.fault = fault
    if how == "killed":
        with subprocess.Popen([engine, "plugin", "pull", reference]) as pull:
            # Once it asks for the module, the only file that it can be writing is that.
            while "/blobs/" not in str(proxy.seen) or not (left := list(store.glob("ingest/*"))):
                assert pull.poll() is None
                time.sleep(0.01)
            pull.kill()
        os.utime(left[0], (0, 0))  # old enough to be swept
    else:
        configure(hosts={proxy.host: {"timeout": "1s"}})
        assert "stopped after 1000 of" in refusal(reference)
    proxy.fault = lambda _: False
    cli("plugin", "pull", reference, "--out", "out")
    assert Path("out/plugin.wasm").read_bytes() == Path("edition.wasm").read_bytes()


def test_eight_processes_push_and_pull_at_once(cli, server, name, push):
    digest = push(f"oci://{server.host}/{name}:1")
    with ThreadPoolExecutor(8) as pool:
        pulls = pool.map(lambda _: cli("plugin", "pull", f"oci://{server.host}/{name}:1"), range(8))
        assert all(digest in done.stdout for done in pulls)
        list(pool.map(lambda i: cli("plugin", "push", "edition.wasm", f"acme/aug:{i}"), range(8)))
    assert cli("plugin", "list", "acme").stdout.split() == [f"acme/aug:{i}" for i in range(8)]


def test_tags_are_paged_and_refusals_retried(cli, server, proxy, name, push):
    for tag in ("1.10.0", "1.2.0", "1.9.0", "2.0.0"):
        push(f"oci://{server.host}/{name}:{tag}")
    statuses = [429, 503, 500]

    def fault(exchange):
        if statuses:
            return exchange.answer(statuses.pop())
        if "/tags/list" in exchange.path:
            page = int(parse_qs(urlsplit(exchange.path).query).get("page", [0])[0])
            tags = sorted(json.loads(exchange.upstream()[2])["tags"], reverse=True)
            link = (
                {"Link": f'</v2/{name}/tags/list?page={page + 1}>; rel="next"'} if page < 3 else {}
            )
            return exchange.answer(200, link, json.dumps({"tags": [tags[page]]}).encode())

    proxy.fault = fault
    assert ":1.10.0@" in cli("plugin", "pull", f"oci://{proxy.host}/{name}:^1.2").stdout
    assert not statuses and sum("/tags/list" in path for path in proxy.seen) == 3 + 4


def test_the_example_loads_from_the_local_registry(cli, repo, cutout, image_folder):
    subprocess.run(
        [repo / "scripts/publish-plugins.sh", "examples", "1.0.0", cutout.parent], check=True
    )
    Path("examples").mkdir()
    shutil.copy(repo / "examples/from-registry.yaml", "examples")
    shutil.copytree(image_folder, "build/demo/images")
    cli("lock", "examples/from-registry.yaml")
    done = cli("run", "examples/from-registry.yaml", "--locked", "--offline", "--json")
    assert json.loads(done.stdout)["samples"] == 21


def describe(**metadata):
    Path("cedar-plugin.yaml").write_text(json.dumps({"version": 1, **metadata}))


def test_a_plugin_carries_its_description_readme_and_cases(cli, server, name, push, cutout):
    reference = f"oci://{server.host}/{name}:1"
    Path("README.md").write_text("# Cutout\n")
    bare = push(reference)
    assert "no README.md" in cli("plugin", "inspect", reference, "--readme", status=1).stderr
    assert "annotations" not in json.loads(server.get(name, "manifests", bare))

    describe(description="Hides a square", license="MIT", source="https://example.com/aug")
    Path("inputs").mkdir()
    Path("inputs/a.txt").write_text("no image")
    Path("inputs/link.txt").symlink_to(cutout.parent / "Cargo.toml")
    cases = (cutout.parent / "cases.yaml").read_text()
    for file in ("a.txt", "link.txt"):
        cases += f"  - {{input: {{image: {{text_file: inputs/{file}}}}}, error: image}}\n"
    Path("cases.yaml").write_text(cases + "  - {input: {image: text}, dropped: true}\n")
    failed = cli("plugin", "push", "edition.wasm", reference, "--force", status=1).stderr
    assert "FAIL" in failed and "nothing was pushed" in failed
    assert digest_of(server.get(name, "manifests", "1")) == bare

    Path("cases.yaml").write_text(cases)
    log = cli("plugin", "push", "edition.wasm", reference, "--force").stderr
    assert "ok    cutout: gives the same result twice" in log
    assert "link.txt, which is not published" in log
    annotations = json.loads(server.get(name, "manifests", "1"))["annotations"]
    assert annotations["org.opencontainers.image.licenses"] == "MIT"
    shown = cli("plugin", "inspect", reference).stdout
    assert all(text in shown for text in ("Hides a square", "MIT", "example.com/aug", "cases.yaml"))
    assert cli("plugin", "inspect", reference, "--readme").stdout == "# Cutout\n"
    cli("plugin", "pull", reference, "--out", "out")
    assert Path("out/cases.yaml").read_text() == cases and os.listdir("out/inputs") == ["a.txt"]


def test_a_version_moves_only_by_force(cli, server, name, push):
    for repository in (f"oci://{server.host}/{name}", name):
        first = push(f"{repository}:1.0.0")
        assert push(f"{repository}:1.0.0") == push(f"{repository}:latest") == first
        second = push(f"{repository}:latest", 1)
        refused = cli("plugin", "push", "edition.wasm", f"{repository}:1.0.0", status=1).stderr
        assert first in refused and "--force" in refused
        assert first in cli("plugin", "pull", f"{repository}:1.0.0").stdout
        assert push(f"{repository}:1.0.0", 1, "--force") == second != first


def test_search(cli, server, proxy, name, push):
    def search(*words):
        done = cli("plugin", "search", *words)
        return re.findall(r"^\S+", done.stdout, re.MULTILINE), done.stderr

    prefix = f"oci://{server.host}/{name}"
    push("acme/plain:1")
    describe(description="Hides a Square")
    for tag in ("1.9.0", "1.10.0", "2.0.0-rc1"):
        push(f"{prefix}/holes:{tag}")
    layer = server.put_blob(f"{name}/container", "application/tar", b"tar")
    server.put_image(f"{name}/container", "application/vnd.oci.image.config.v1+json", [layer])
    holes = f"{prefix}/holes:1.10.0"
    configure(search=[prefix])
    assert search("CUTOUT") == (["acme/plain:1", holes], "")
    assert search("square", "holes") == ([holes], "")
    assert search("squares", "cut-out")[0] == [holes]
    assert search("plain")[0] == ["acme/plain:1"]
    assert f"in the local registry, {prefix}" in search("container")[1]

    proxy.fault = lambda exchange: "_catalog" in exchange.path and exchange.answer(404)
    configure(hosts={proxy.host: {"plain_http": True}})
    found, log = search("cutout")
    assert found == ["acme/plain:1"] and f"cannot list the repositories of {proxy.host}" in log
    cli("plugin", "search", "cutout", "--in", f"oci://{proxy.host}", status=1)
    whole = f"oci://{proxy.host}/{name}/holes"
    assert search("square", "--in", whole) == ([f"{whole}:1.10.0"], "")


def test_a_registrys_text_stays_text(cli, server, proxy, name, push):
    noise = "\x1b[2J\x9b\u202e\r\nforged " * 2000
    push(f"oci://{server.host}/{name}:1")
    manifest = json.loads(server.get(name, "manifests", "1"))
    keys = [f"org.opencontainers.image.{key}" for key in ("description", "licenses", "source")]
    manifest["annotations"] = dict.fromkeys([*keys, "cedar-engine.operators"], noise)
    kind, title = "application/vnd.cedar-engine.asset.v1", {TITLE: "README.md"}
    for tag, readme in [("1", noise), ("large", noise * 10)]:
        manifest["layers"][1:] = [server.put_blob(name, kind, readme.encode(), annotations=title)]
        server.put_manifest(name, tag, json.dumps(manifest).encode())
    errors = json.dumps({"errors": [{"code": "BAD", "message": noise[:2000]}]}).encode()
    proxy.fault = lambda exchange: exchange.answer(400, body=errors)

    repository = f"oci://{server.host}/{name}"
    short = [
        cli("plugin", "search", "forged", "--in", repository).stdout,
        cli("plugin", "inspect", f"{repository}:1").stdout,
        cli("plugin", "pull", f"oci://{proxy.host}/{name}:1", status=1).stderr,
    ]
    assert all(len(text) < 3000 and "\nforged" not in text for text in short)
    for text in [*short, cli("plugin", "inspect", f"{repository}:1", "--readme").stdout]:
        assert "forged" in text and text.replace("\n", "").isprintable()
    assert "256 KiB" in cli("plugin", "inspect", f"{repository}:large", "--readme", status=1).stderr


def test_an_update_that_does_not_bind_leaves_the_lock(cli, push, pipeline, cutout):
    first = push("acme/aug:1.0")
    document = pipeline("acme/aug:^1", {"aug.cutout": {"size": 4}})
    cli("lock", document)
    Path("renamed.wasm").write_bytes(cutout.read_bytes().replace(b"size", b"side"))
    cli("plugin", "push", "renamed.wasm", "acme/aug:1.1")
    refused = cli("lock", document, "--update", status=2).stderr
    assert '"size"' in refused and "acme/aug:^1 (1.1)" in refused
    assert pins() == {"acme/aug:^1": first}
    cli("lock", document, "--update", "--force")
    assert pins() != {"acme/aug:^1": first}


def test_a_python_plugin_names_the_packages_that_are_missing(cli, repo, pipeline, monkeypatch):
    shutil.copy(repo / "examples/plugins/python-cutout/plugin.py", ".")
    describe(dependencies=["numpy>=1", "acme-lib>=2", "absent; python_version < '3'"])
    refused = cli("plugin", "push", "plugin.py", "acme/aug:1", status=1).stderr
    assert "lacks: acme-lib>=2 (not installed). " in refused and "install 'acme-lib>=2'" in refused

    for version in (1, 2):
        Path(f"v{version}/acme_lib-{version}.dist-info").mkdir(parents=True)
        metadata = f"Name: acme-lib\nVersion: {version}\n"
        Path(f"v{version}/acme_lib-{version}.dist-info/METADATA").write_text(metadata)
    monkeypatch.setenv("PYTHONPATH", str(Path("v2").resolve()), prepend=os.pathsep)
    configure(allow=[cli("plugin", "push", "plugin.py", "acme/aug:1").stdout.strip().split("@")[1]])
    assert "acme-lib>=2" in cli("plugin", "inspect", "acme/aug:1").stdout
    older = {"path": "acme/aug:1", "env": {"PYTHONPATH": str(Path("v1").resolve())}}
    assert "acme-lib>=2 (1 is installed)" in cli("run", pipeline(older), status=2).stderr
