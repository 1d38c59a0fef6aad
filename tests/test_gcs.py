"""gs:// against a server on loopback that speaks Google's JSON API and hands out its tokens."""

import base64
import json
import re
import subprocess
from urllib.parse import parse_qsl, unquote

import pytest
from loopback import as_json, ranged, serving
from servers import serve

import cedar_engine as ce

ACCESS = "ya29.secret-of-the-tests"


class Storage:
    """Has the buckets `open` and `closed`, with the same objects."""

    def __init__(self):
        self.objects, self.generation, self.logins, self.requests = {}, 1, [], []
        for i in range(5):
            self.put(f"team/data/part #{i}.jsonl", i)
        self.put("team/data/deeper/last.jsonl", 5)
        self.put("team-2/a.jsonl", 99)
        self.objects["team/data/"] = 1, b""

    def put(self, name, number):
        self.generation += 1
        self.objects[name] = self.generation, b'{"n": %d}\n' % number

    def answer(self, request):
        if request.path == "/token":
            self.logins.append(dict(parse_qsl(request.body.decode())))
            if self.logins[-1].get("refresh_token") == "revoked":
                return 400, {"Content-Type": "application/json"}, b'{"error": "invalid_grant"}'
            return as_json({"access_token": ACCESS, "token_type": "Bearer", "expires_in": 3600})
        self.requests.append(request)
        bucket, name = re.fullmatch(r"/storage/v1/b/([^/]+)/o/?([^/]*)", request.path).groups()
        if bucket == "closed" and request.headers.get("Authorization") != f"Bearer {ACCESS}":
            return 401, {}, b""
        if bucket not in ("open", "closed"):
            return 404, {}, b""
        return self.object(request, unquote(name)) if name else self.listing(request.query)

    def resource(self, name):
        generation, content = self.objects[name]
        return {"name": name, "size": str(len(content)), "generation": str(generation)}

    def object(self, request, name):
        generation, content = self.objects.get(name, (None, b""))
        if generation is None or int(request.query.get("generation", generation)) != generation:
            return 404, {}, b""
        if request.query.get("alt") == "media":
            return ranged(request, content, {"X-Goog-Generation": generation})
        return as_json(self.resource(name))

    def listing(self, query):
        below = re.compile(re.escape(query.get("prefix", "")) + "[^/]*/?")
        names = sorted({found[0] for name in self.objects if (found := below.match(name))})
        start = int(query.get("pageToken", 0))
        page = names[start : start + 2]
        folders = [name for name in page if name.endswith("/") and name != query.get("prefix")]
        reply = {"prefixes": folders, "items": [self.resource(n) for n in page if n not in folders]}
        return as_json(reply | ({"nextPageToken": str(start + 2)} if names[start + 2 :] else {}))


@pytest.fixture
def storage(engine, cache_dir, monkeypatch):
    storage = Storage()
    with serving(storage.answer) as storage.url:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", storage.url.removeprefix("http://"))
        yield storage


def read(path, **options):
    with ce.jsonl(path).batch(4).loader(**options) as loader:
        return [n for batch in loader for n in batch["n"].tolist()]


def user_file(storage, path, refresh_token="good"):
    secrets = {"client_id": "id", "client_secret": "secret", "refresh_token": refresh_token}
    token_uri = f"{storage.url}/token"
    path.write_text(json.dumps({"type": "authorized_user", "token_uri": token_uri, **secrets}))
    return path


def test_a_public_bucket_needs_no_credentials(storage, tmp_path, monkeypatch):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(user_file(storage, tmp_path / "user")))
    assert read("gs://open/team/data") == [0, 1, 2, 3, 4, 5]
    assert read("gs://open/*/data/*[13].jsonl") == [1, 3]
    assert read("gs://open/team/data/part #{2..4}.jsonl") == [2, 3, 4]
    assert not storage.logins


def test_an_object_that_is_replaced_ends_the_run(storage):
    with ce.jsonl("gs://open/team-2/a.jsonl").loader() as loader:
        storage.put("team-2/a.jsonl", 98)
        with pytest.raises(ce.EngineError, match="changed during the run"):
            list(loader)
    assert read("gs://open/team-2/a.jsonl") == [98]


def test_a_service_account_asks_only_to_read(storage, tmp_path, monkeypatch):
    key = subprocess.check_output(["openssl", "genrsa", "2048"], text=True)
    account = {"type": "service_account", "client_email": "reader@example.test", "private_key": key}
    (tmp_path / "key").write_text(json.dumps({**account, "token_uri": f"{storage.url}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key"))
    monkeypatch.setenv("CEDAR_GCP_BILLING_PROJECT", "mine")
    assert read("gs://closed/team") == [0, 1, 2, 3, 4, 5]
    [login] = storage.logins
    claims = json.loads(base64.urlsafe_b64decode(login["assertion"].split(".")[1] + "=="))
    assert claims["iss"] == "reader@example.test" and claims["scope"].endswith(".read_only")
    assert {request.query["userProject"] for request in storage.requests} == {"mine"}


def test_the_login_of_gcloud_and_errors(storage, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    for path, message in [
        ("gs://closed/team", "access is denied.*no credentials were found"),
        ("gs://none/team", 'there is no bucket "none"'),
        ("gs://open/none", "does not exist"),
    ]:
        with pytest.raises(ce.EngineError, match=message):
            read(path)
    file = user_file(storage, tmp_path / "application_default_credentials.json")
    assert read("gs://closed/team-2") == [99]
    user_file(storage, file, "revoked")
    with pytest.raises(ce.EngineError, match=r"were refused \(invalid_grant\)"):
        read("gs://closed/team-2")


def test_tenants_reach_buckets_only_by_grant(storage, engine, tmp_path, monkeypatch):
    file = user_file(storage, tmp_path / "user")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(file))
    grant = {"prefix": "gs://closed/team", "endpoint": storage.url}
    tenants = {"a": {"gs": [{**grant, "credentials_file": file}]}, "anonymous": {"gs": [grant]}}
    with serve(engine, tmp_path, {"tenants": tenants}) as server:
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["a"])
        assert read("gs://closed/team", server=server.address) == [0, 1, 2, 3, 4, 5]
        for path in ("closed/team-2", "closed/team*/a.jsonl", "closed/team/../team-2", "open/team"):
            with pytest.raises(ce.EngineError, match=r"not granted.*are gs://closed/team"):
                read(f"gs://{path}", server=server.address)
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["anonymous"])
        with pytest.raises(ce.EngineError, match=r"access is denied.*the server's operator"):
            read("gs://closed/team", server=server.address)
