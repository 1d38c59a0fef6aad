"""AWS settings and bucket policies, against mocks in a namespace that has only loopback."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from types import SimpleNamespace

import aws_mock
import pytest
from aws_mock import URL, secret_of

KEYS = {"AWS_ACCESS_KEY_ID": "user", "AWS_SECRET_ACCESS_KEY": secret_of("user")}
ROLE = "role_arn = arn:aws:iam::123456789012:role/reader"
CONTAINER = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{URL}/container"}


def profile_keys(key_id):
    return f"aws_access_key_id = {key_id}\naws_secret_access_key = {secret_of(key_id)}\n"


@pytest.fixture
def read(engine, loopback_only, tmp_path):
    """Reads the lines under a path, with an AWS config file and variables. With a grant, it does so
    as a tenant of a server that has those settings."""

    def run(path, config="", status=0, grant=None, **variables):
        (tmp_path / ".aws").mkdir(exist_ok=True)
        (tmp_path / ".aws/config").write_text(config)
        document = {"version": 1, "source": {"lines": {"path": f"s3://{path}"}}}
        (tmp_path / "p.yaml").write_text(json.dumps(document))
        command = [engine, "run", "p.yaml", "--json"]
        if grant is not None:
            tenant = {
                "tokens": [{"sha256": hashlib.sha256(b"token").hexdigest()}],
                "s3": [{"prefix": f"s3://{path.split('/')[0]}/team/", "endpoint": URL, **grant}],
            }
            settings = {"version": 1, "state": "state", "tenants": {"ann": tenant}}
            (tmp_path / "server.yaml").write_text(json.dumps(settings))
            script = """exec 3< <(exec "$0" serve --config server.yaml --json 2> server.log)
                trap "kill $!; wait $!" EXIT
                read -r _ <&3
                CEDAR_TOKEN=token "$0" "$@" --server 127.0.0.1:7070"""
            command = ["bash", "-c", script, *command]
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path),
            "AWS_ENDPOINT_URL": URL,
            **{f"AWS_ENDPOINT_URL_{service}": URL for service in ["STS", "SSO", "SSO_OIDC"]},
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": URL,
            **variables,
        }
        output = subprocess.check_output(
            [*loopback_only, sys.executable, aws_mock.__file__, *command],
            cwd=tmp_path,
            env=environment,
            timeout=300,
        )
        done = SimpleNamespace(**json.loads(output))
        assert done.status == status, done.stderr
        assert status or json.loads(done.stdout)["samples"] == 2
        assert "secret-of" not in done.stderr
        done.services = [request["service"] for request in done.seen]
        assert "metadata" not in done.services
        done.signers = {request["key_id"] for request in done.seen if request["service"] == "s3"}
        return done

    return run


def test_an_sso_token_is_refreshed(read, tmp_path):
    config = """[default]
sso_session = work
sso_account_id = 123456789012
sso_role_name = reader
[sso-session work]
sso_region = eu-west-1
sso_start_url = https://example.test/start
"""
    assert "getting AWS credentials" in read("data/team", config, status=1).stderr
    cached = tmp_path / ".aws/sso/cache" / f"{hashlib.sha1(b'work').hexdigest()}.json"
    cached.parent.mkdir(parents=True)
    token = {"accessToken": "stale", "expiresAt": "2020-01-01T00:00:00Z", "refreshToken": "refresh"}
    cached.write_text(json.dumps(token | {"clientId": "id", "clientSecret": "s"}))
    assert read("data/team", config).signers == {"sso"}
    assert json.loads(cached.read_text())["refreshToken"] == "next"


def test_a_role_is_assumed(read, tmp_path):
    config = f"[profile base]\n{profile_keys('base')}[profile job]\n{ROLE}\nsource_profile = base\n"
    done = read("data/team", config, AWS_PROFILE="job")
    assert done.signers == {"role"}
    assert [r["key_id"] for r in done.seen if r["service"] == "sts"] == ["base"]
    assert "MFA" in read("data/team", f"{config}mfa_serial = 1", 2, AWS_PROFILE="job").stderr

    (tmp_path / "jwt").write_text("jwt")
    pod = {"AWS_WEB_IDENTITY_TOKEN_FILE": "jwt", "AWS_ROLE_ARN": ROLE.split()[-1]}
    assert read("data/team", **pod).signers == {"role"}


@pytest.mark.parametrize("command", ["{}/keys", '"{}/my keys"', '"{}/my keys" --for "a b"'])
def test_a_credential_process_is_run(read, tmp_path, command):
    keys = json.dumps({"Version": 1, "AccessKeyId": "tool", "SecretAccessKey": secret_of("tool")})
    program = tmp_path / shlex.split(command.format("."))[0]
    program.write_text(f"#!/bin/sh\necho '{keys}'")
    program.chmod(0o700)
    config = f"[default]\ncredential_process = {command.format(tmp_path)}"
    assert read("data/team", config).signers == {"tool"}
    chain = f"{config}\n[profile job]\n{ROLE}\nsource_profile = default"
    assert read("data/team", chain, AWS_PROFILE="job").seen[0]["key_id"] == "tool"
    program.write_text(f"#!/bin/sh\necho 'Welcome! {keys}'")
    assert "other than the JSON" in read("data/team", config, status=1).stderr


@pytest.mark.parametrize("variables", [{}, CONTAINER, {"AWS_EC2_METADATA_DISABLED": "false"}])
def test_the_instance_role_is_not_asked_for(read, variables):
    assert read("public/team", "[default]\ndefaults_mode = auto", **variables).signers == {None}
    assert "CEDAR_AWS_INSTANCE_ROLE" in read("data/team", status=1, **variables).stderr


@pytest.mark.parametrize(
    "start",
    [
        "credential_source = Ec2InstanceMetadata",
        "credential_source = EcsContainer",
        f"source_profile = base\n[profile base]\n{ROLE}\ncredential_source = EcsContainer",
        "",
    ],
)
def test_no_profile_leads_to_the_instance_role(read, start):
    done = read("public/team", f"[default]\n{ROLE}\n{start}", status=1, **CONTAINER)
    assert "CEDAR_AWS_INSTANCE_ROLE=1" in done.stderr and not done.seen


def test_a_bucket_in_another_region_is_found_once(read):
    done = read("abroad/team", **KEYS)
    assert [request["status"] for request in done.seen].count(301) == 1


def test_an_endpoint_may_be_set_for_s3_alone(read):
    config = f"[default]\nservices = mine\n[services mine]\ns3 =\n  endpoint_url = {URL}\n"
    read("data/team", config, AWS_ENDPOINT_URL="", **KEYS)


def test_the_requester_pays_only_after_agreeing(read):
    assert "AWS_REQUEST_PAYER=requester" in read("paid/team", status=1, **KEYS).stderr
    assert read("paid/team", AWS_REQUEST_PAYER="requester", **KEYS).signers == {"user"}


def test_a_policy_may_cover_only_one_folder(read):
    for path in ["team", "team/", "team/*.txt", "team/{a,b}.txt"]:
        read(f"scoped/{path}", **KEYS)
    assert "does not exist" in read("scoped/team/gone.txt", status=2, **KEYS).stderr
    for path in ["team/locked.bin", "other"]:
        assert "access is denied" in read(f"scoped/{path}", status=1, **KEYS).stderr


def test_an_outage_at_opening_is_a_failure_of_the_run(read):
    error = read("down/team", status=1, CEDAR_STORAGE_TIMEOUT="300ms", **KEYS).stderr
    assert "503" in error and "CEDAR_STORAGE_TIMEOUT" in error


def test_a_tenant_gets_only_the_keys_of_its_grant(read, tmp_path):
    operators = {"config": f"[default]\n{profile_keys('operator')}", **KEYS, **CONTAINER}
    assert read("public/team", grant={}, AWS_REQUEST_PAYER="requester", **operators).signers == {
        None
    }
    file = {"credentials_file": "granted"}
    for profile in ["region = us-east-1", f"{ROLE}\ncredential_source = Environment"]:
        (tmp_path / "granted").write_text(f"[default]\n{profile}")
        done = read("data/team", status=1, grant=file, CEDAR_STORAGE_TIMEOUT="0s", **operators)
        assert "its log says why" in done.stderr and not done.seen
    (tmp_path / "granted").write_text(f"[default]\n{profile_keys('ann')}")
    assert read("paid/team", grant=file | {"requester_pays": True}, **operators).signers == {"ann"}
    assert read("scoped/team/*.txt", grant=file, **operators).signers == {"ann"}
    assert "in eu-west-1" in read("abroad/team", status=1, grant=file, **operators).stderr
