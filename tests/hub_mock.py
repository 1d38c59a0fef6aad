"""A Hugging Face Hub on loopback, after its documentation. huggingface_hub can read it too.

Large files lie on a second server, behind signed addresses, as on the real one.
"""

import hashlib
import re
from contextlib import contextmanager
from urllib.parse import quote, unquote, urlencode

from loopback import as_json, ranged, serving

TOKEN = "hf_secretTokenOfTheTests"
_FILE = re.compile(r"/((?:datasets/)?[^/]+/[^/]+)/resolve/([^/]+)/(.+)")
_CACHED = re.compile(r"/api/resolve-cache/(?:models/)?((?:datasets/)?[^/]+/[^/]+)/(\w+)/(.+)")
_API = re.compile(
    r"/api/(?:models/)?((?:datasets/)?[^/]+/[^/]+)(?:/(revision|tree)/([^/]+)/?(.*))?"
)


def _git_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def _is_large(path):
    return not path.endswith((".json", ".jsonl", ".md", ".jinja"))


def _error(status, code, headers=None):
    return status, {"X-Error-Code": code, **(headers or {})}, b'{"error": "no"}'


class Hub:
    """Repositories are named as in an hf:// path: ORG/NAME, or datasets/ORG/NAME."""

    page_size = 3

    def __init__(self):
        self.url = self.storage_url = ""
        self.branches, self.commits, self.blobs = {}, {}, {}
        self.private, self.gated, self.renamed = set(), set(), {}
        self.requests, self.storage_requests = [], []
        self.signature = 1  # Raising it makes all signed addresses expire.
        self.intercept = lambda request: None

    def push(self, repository, files, branch="main"):
        """Makes a commit that has just these files, and returns its id."""
        files = {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}
        commit = hashlib.sha1(repr((repository, files)).encode()).hexdigest()
        self.commits[commit] = files
        self.branches.setdefault(repository, {}).update({branch: commit, commit: commit})
        return commit

    def answer(self, request):
        self.requests.append(request)
        if reply := self.intercept(request):
            return reply
        for form, handle in (_CACHED, self._cached), (_FILE, self._file), (_API, self._api):
            if found := form.fullmatch(request.path):
                repository, *rest = (unquote(part or "") for part in found.groups())
                return self._refusal(request, repository) or handle(request, repository, *rest)
        return 404, {}, b""

    def _refusal(self, request, repository):
        if repository in self.renamed:
            path = request.path.replace(repository, self.renamed[repository])
            return 307, {"Location": f"{path}?{urlencode(request.query)}"}, b""
        known = request.headers.get("Authorization") == f"Bearer {TOKEN}"
        if repository not in self.branches or (repository in self.private and not known):
            return _error(404, "RepoNotFound") if known else (401, {}, b"")
        if repository in self.gated and "/resolve" in request.path and not known:
            return _error(401, "GatedRepo")
        return None

    def _file(self, request, repository, revision, path):
        if (commit := self.branches[repository].get(revision)) is None:
            return _error(404, "RevisionNotFound")
        headers = {"X-Repo-Commit": commit}
        if (content := self.commits[commit].get(path)) is None:
            return _error(404, "EntryNotFound", headers)
        if path.endswith(".json"):  # as mirrors answer
            return self._cached(request, repository, commit, path)
        if not _is_large(path):
            kind = "" if repository.startswith("datasets/") else "models/"
            location = f"/api/resolve-cache/{kind}{repository}/{commit}/{quote(path, safe='')}"
            return 307, {**headers, "Location": location}, b""
        digest = hashlib.sha256(content).hexdigest()
        self.blobs[digest] = content
        headers["Location"] = f"{self.storage_url}/{digest}?Signature=signed{self.signature}"
        return 302, {**headers, "X-Linked-Etag": f'"{digest}"', "X-Linked-Size": len(content)}, b""

    def _cached(self, request, repository, commit, path):
        content = self.commits[commit][path]
        return ranged(request, content, {"X-Repo-Commit": commit, "ETag": f'"{_git_id(content)}"'})

    def _api(self, request, repository, what, revision, folder):
        if (commit := self.branches[repository].get(revision or "main")) is None:
            return _error(404, "RevisionNotFound")
        if what != "tree":
            return as_json({"id": repository.removeprefix("datasets/"), "sha": commit})
        entries = self._entries(
            commit, folder, request.query.get("recursive", "").lower() == "true"
        )
        if not entries:
            return _error(404, "EntryNotFound")
        start, headers = int(request.query.get("cursor", 0)), {}
        if (end := start + self.page_size) < len(entries):
            query = urlencode({**request.query, "cursor": end})
            headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
        return as_json(entries[start:end], headers)

    def _entries(self, commit, folder, recursive):
        prefix, entries = f"{folder}/".lstrip("/"), {}
        for path, content in self.commits[commit].items():
            if not path.startswith(prefix):
                continue
            for slash in re.finditer("/", path[len(prefix) :]):
                entries[path[: len(prefix) + slash.start()]] = {"type": "directory", "oid": commit}
            entries[path] = {"type": "file", "size": len(content), "oid": _git_id(content)}
            if _is_large(path):
                digest = hashlib.sha256(content).hexdigest()
                entries[path]["oid"] = _git_id(digest.encode())
                entries[path]["lfs"] = {"oid": digest, "size": len(content), "pointerSize": 130}
        listed = [path for path in entries if recursive or "/" not in path[len(prefix) :]]
        return [{"path": path, "size": 0, **entries[path]} for path in sorted(listed)]

    def answer_as_storage(self, request):
        self.storage_requests.append(request)
        if request.query.get("Signature") != f"signed{self.signature}":
            return 403, {}, b"expired"
        return ranged(request, self.blobs[request.path[1:]], {"ETag": '"of-the-storage"'})


@contextmanager
def running_hub():
    hub = Hub()
    with serving(hub.answer) as hub.url, serving(hub.answer_as_storage) as hub.storage_url:
        yield hub
