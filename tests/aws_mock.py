"""S3, STS, SSO and the metadata addresses on one port, with policies that no test server has.

`python aws_mock.py COMMAND...` runs a command beside them, in a network namespace of its own, and
prints its exit status, its output and the requests that came.
"""

import hashlib
import hmac
import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

PORT = 9000
URL = f"http://127.0.0.1:{PORT}"
OBJECTS = {"team/a.txt": b"one", "team/b.txt": b"two", "team/locked.bin": b"three"}
LATER = "2100-01-01T00:00:00Z"


def secret_of(key_id):
    return f"secret-of-{key_id}"


class Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.route, self.query = url.path, dict(parse_qsl(url.query, keep_blank_values=True))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.key_id, self.region = self.signer()
        service, (status, body, headers) = self.dispatch()
        self.server.seen.append({"service": service, "key_id": self.key_id, "status": status})
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_PUT = do_GET

    def signer(self):
        """The key and the region of a valid signature, which must cover every x-amz header."""
        pattern = r"Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)"
        if not (found := re.search(pattern, self.headers.get("Authorization", ""))):
            return None, None
        key_id, scope, names, signature = found.groups()
        amazons = {name.lower() for name in self.headers if name.lower().startswith("x-amz-")}
        request = [
            self.command,
            self.route,
            "&".join(f"{name}={quote(v, safe='')}" for name, v in sorted(self.query.items())),
            "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";")),
            names,
            self.headers.get("X-Amz-Content-Sha256", hashlib.sha256(self.body).hexdigest()),
        ]
        digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
        text = f"AWS4-HMAC-SHA256\n{self.headers['X-Amz-Date']}\n{scope}\n{digest}"
        key = f"AWS4{secret_of(key_id)}".encode()
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        valid = key.hex() == signature and amazons <= set(names.split(";"))
        return key_id if valid else "forged", scope.split("/")[1]

    def dispatch(self):
        if self.route.startswith(("/latest/", "/container")):
            return "metadata", (404, "", {})
        if self.route == "/token":
            good = json.loads(self.body)["refreshToken"] == "refresh"
            token = {"accessToken": "fresh", "expiresIn": 3600, "refreshToken": "next"}
            return "oidc", (200 if good else 400, json.dumps(token), {})
        if self.route == "/federation/credentials":
            good = self.headers["X-Amz-Sso_bearer_token"] == "fresh"
            keys = {"accessKeyId": "sso", "secretAccessKey": secret_of("sso"), "sessionToken": "t"}
            reply = {"roleCredentials": keys | {"expiration": 4102444800000}}
            return "sso", (200 if good else 401, json.dumps(reply), {})
        if self.command == "POST":
            action = dict(parse_qsl(self.body.decode()))["Action"]
            reply = f"""<{action}Response><{action}Result><Credentials>
                <AccessKeyId>role</AccessKeyId><SecretAccessKey>{secret_of("role")}</SecretAccessKey>
                <SessionToken>t</SessionToken><Expiration>{LATER}</Expiration>
                </Credentials></{action}Result></{action}Response>"""
            return "sts", (200, reply, {})
        return "s3", self.s3(*unquote(self.route[1:]).split("/", 1))

    def s3(self, bucket, key):
        """A bucket's name says how it behaves."""
        prefix = self.query.get("prefix", "")
        pays = self.headers.get("X-Amz-Request-Payer") == "requester"
        if bucket == "down":
            return 503, "", {}
        if bucket == "abroad" and self.region != "eu-west-1":
            return 301, "", {"X-Amz-Bucket-Region": "eu-west-1"}
        in_scope = (key or prefix).startswith("team/") and (not key or key in OBJECTS)
        if (
            self.key_id == "forged"
            or (bucket != "public" and not self.key_id)
            or pays != (bucket == "paid")
            or (bucket == "scoped" and (not in_scope or "locked" in key))
        ):
            return 403, "<Error><Code>AccessDenied</Code></Error>", {}
        if not key:
            entries = "".join(
                f"<Contents><Key>{name}</Key><Size>{len(data)}</Size><ETag>1</ETag></Contents>"
                for name, data in OBJECTS.items()
                if name.startswith(prefix)
            )
            return 200, f"<ListBucketResult>{entries}</ListBucketResult>", {}
        if key not in OBJECTS:
            return 404, "", {}
        return 200, OBJECTS[key], {"ETag": '"1"', "Last-Modified": self.date_time_string(0)}

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", PORT), Exchange) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        done = subprocess.run(sys.argv[1:], capture_output=True, text=True, check=False)
        result = {"status": done.returncode, "stdout": done.stdout, "stderr": done.stderr}
        print(json.dumps(result | {"seen": server.seen}))
