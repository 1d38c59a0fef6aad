"""Plugins that cosign 3 signed.

cosign 3.0.4 made the files of FROZEN. With the module of MODULE pushed as REF to a docker-registry,
they are from these commands, each with `--use-signing-config=false --tlog-upload=false`:

    cosign sign --key signer.key REF
    cosign attest --key attester.key --predicate any.json --type custom REF
"""

import base64
import json
import lzma
import os
from pathlib import Path

import pytest
import registries
from registries import INDEX, MANIFEST, digest_of

FROZEN = Path(__file__).parent / "compat/testdata/cosign-3"
MODULE = FROZEN.parent / "v1/assemblyscript.wasm.xz"
BUNDLE = "application/vnd.dev.sigstore.bundle.v0.3+json"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with registries.serve(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture
def trust(tmp_path, monkeypatch, cache_dir):
    monkeypatch.setenv("CEDAR_REGISTRY_CONFIG", str(tmp_path / "registry.yaml"))

    def only(key):
        settings = {"version": 1, "trust": {"*": [str(FROZEN / key)]}}
        (tmp_path / "registry.yaml").write_text(json.dumps(settings))

    only("signer.pub")
    return only


@pytest.fixture
def publish(cli, server, tmp_path):
    """Pushes the module with a suffix and what cosign added, but for the list of referrers."""

    def push(name, suffix=b""):
        (tmp_path / "p.wasm").write_bytes(lzma.decompress(MODULE.read_bytes()) + suffix)
        done = cli("plugin", "push", tmp_path / "p.wasm", f"oci://{server.host}/{name}:1")
        server.put_blob(name, "", b"{}")
        for kind in ["signature", "attestation"]:
            server.put_blob(name, BUNDLE, (FROZEN / f"{kind}.bundle.json").read_bytes())
            manifest = (FROZEN / f"{kind}.manifest.json").read_bytes()
            server.put_manifest(name, digest_of(manifest), manifest)
        return done.stdout.strip().split("@")[1]

    return push


def tag_referrers(server, name, digest, index):
    path = f"/v2/{name}/manifests/{digest.replace(':', '-')}"
    assert server.request("PUT", path, index, {"Content-Type": INDEX})[0] == 201


def test_a_signature_under_the_tag_is_verified_and_kept(cli, server, publish, trust):
    digest, repository = publish("tagged"), f"oci://{server.host}/tagged"
    assert "not signed" in cli("plugin", "pull", f"{repository}:1", status=1).stderr
    tag_referrers(server, "tagged", digest, (FROZEN / "index.json").read_bytes())
    cli("plugin", "pull", f"{repository}:1")
    cli("plugin", "pull", f"{repository}@{digest}", env={**os.environ, "CEDAR_OFFLINE": "1"})
    assert cli("plugin", "list", repository).stdout.split() == [f"{repository}:1"]

    trust("attester.pub")
    assert "not by a key" in cli("plugin", "pull", f"{repository}:1", status=1).stderr


def test_a_signature_from_the_referrers_api_is_verified(cli, server, publish, trust):
    digest = publish("listed")
    index = json.loads((FROZEN / "index.json").read_text())
    for entry in index["manifests"]:
        entry["artifactType"] = BUNDLE
    lost = {"mediaType": MANIFEST, "digest": digest_of(b"lost"), "size": 4, "artifactType": BUNDLE}
    index["manifests"].insert(0, lost)
    with registries.proxy(server) as proxy:
        proxy.fault = lambda exchange: (
            exchange.path == f"/v2/listed/referrers/{digest}"
            and exchange.answer(200, {"Content-Type": INDEX}, json.dumps(index).encode())
        )
        cli("plugin", "pull", f"oci://{proxy.host}/listed:1")


def test_a_signature_does_not_pass_to_another_plugin(cli, server, publish, trust):
    digest, reference = publish("other", b"\0\2\1e"), f"oci://{server.host}/other:1"
    tag_referrers(server, "other", digest, (FROZEN / "index.json").read_bytes())
    assert "not signed" in cli("plugin", "pull", reference, status=1).stderr

    bundle = json.loads((FROZEN / "signature.bundle.json").read_text())
    statement = json.loads(base64.b64decode(bundle["dsseEnvelope"]["payload"]))
    statement["subject"][0]["digest"]["sha256"] = digest.removeprefix("sha256:")
    bundle["dsseEnvelope"]["payload"] = base64.b64encode(json.dumps(statement).encode()).decode()
    layer = server.put_blob("other", BUNDLE, json.dumps(bundle).encode())
    changed = json.loads((FROZEN / "signature.manifest.json").read_text()) | {"layers": [layer]}
    manifest = json.dumps(changed).encode()
    server.put_manifest("other", digest_of(manifest), manifest)
    entry = {"mediaType": MANIFEST, "digest": digest_of(manifest), "size": len(manifest)}
    index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": [entry]}
    tag_referrers(server, "other", digest, json.dumps(index).encode())
    assert "not by a key" in cli("plugin", "pull", reference, status=1).stderr
