"""Plugins, whose operators are found when they are first used."""

from __future__ import annotations

import difflib
import inspect
import keyword
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _requests, _yaml
from ._document import VERSION, Document
from ._pipeline import from_source
from ._step import STEP_KEYS, PathLike, new_step, plain

# Names of files and folders that say nothing of the plugin.
_GENERIC = ("", "plugin", "main", "__main__", "bin", "build")


class Plugin:
    """A Wasm module or a subprocess. Each of its operators is an attribute that makes a step."""

    def __init__(self, name: str, settings: dict[str, Any], server: str | None = None) -> None:
        self._name = name
        self._settings = settings
        self._server = server
        self._directory = os.getcwd()
        self._found: dict[str, dict[str, Any]] | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        specs = self._specs()
        if name not in specs:
            near = difflib.get_close_matches(name, specs, 1)
            hint = f"did you mean {near[0]}?" if near else f"it has {', '.join(specs)}"
            raise AttributeError(f"plugin {self._name} has no operator {name}; {hint}")
        return _operator(self, specs[name])

    def __dir__(self) -> list[str]:
        return list(self._specs())

    def __repr__(self) -> str:
        return f"<Plugin {self._name}: {self._settings}>"

    def _specs(self) -> dict[str, dict[str, Any]]:
        if self._found is None:
            plugins = dict([self._entry(self._directory)])
            # A document needs a source, though this one is never opened.
            source = {"files": {"path": "."}}
            text = _yaml.dump({"version": VERSION, "plugins": plugins, "source": source})
            prefix = self._name + "."
            self._found = {
                _python_name(spec["name"].removeprefix(prefix)): spec
                for spec in _requests.describe(Document(text, self._directory), self._server)
                if spec["name"].startswith(prefix)
            }
        return self._found

    def _entry(self, directory: str) -> tuple[str, Any]:
        """Returns the name and the entry in a document whose relative paths start at directory."""
        settings = self._settings
        if directory != self._directory:
            settings = {key: self._anchor(value) for key, value in settings.items()}
            if "path" in settings:  # A project's folder need not look like a path.
                folder = os.path.join(self._directory, settings["path"])
                settings["path"] = folder if os.path.isdir(folder) else settings["path"]
            if "lock" in settings:  # It may not exist yet.
                settings["lock"] = os.path.join(self._directory, settings["lock"])
        return self._name, settings["path"] if list(settings) == ["path"] else settings

    def _anchor(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._anchor(item) for item in value]
        if isinstance(value, dict):
            return {key: self._anchor(item) for key, item in value.items()}
        if isinstance(value, str) and re.search(r"[./]", value):
            path = os.path.join(self._directory, value)
            return path if os.path.exists(path) else value
        return value


def plugin(
    path: PathLike | None = None,
    *,
    command: Sequence[PathLike] | None = None,
    name: str | None = None,
    server: str | None = None,
    **settings: Any,
) -> Plugin:
    """Names a Wasm module by its ``path``, or a subprocess plugin by its ``command``.

    ``path`` may be a project's folder, which is built whenever its sources have changed.

    It may also be a reference to a registry, such as ``"oci://HOST/acme/aug:^1.2"``. Then ``lock``
    names a lock file, which pins it from its first use. ``locked=True`` refuses what that file
    lacks, and ``offline=True`` refuses to contact a server.

    ``server`` has a shared server list the operators, for a plugin that only it can load, such as
    ``"installed://NAME"``.

    ``name`` prefixes the ids of its steps, and so takes part in their random numbers. It defaults
    to the file's name, or to its folder's for ``plugin.wasm``. Other keywords, such as limits and
    assets, are the keys of the plugin's entry in a pipeline document.
    """
    if (path is None) == (command is None):
        raise TypeError("ce.plugin() takes either the path of a Wasm module or command=[...]")
    if isinstance(command, str):
        raise TypeError('command is a list of words, such as ["python", "aug.py"]')
    if server is None and str(path).startswith("installed://"):
        raise TypeError(f"only a server knows the operators of {path}: pass server= here too")
    entry = {"command": command} if path is None else {"path": path}
    entry = plain(entry | settings, "a setting of ce.plugin()")
    return Plugin(name or _default_name(entry.get("command") or [entry["path"]]), entry, server)


def _default_name(words: list[str]) -> str:
    """Names a plugin after its module, its script, or else the last word of its command."""
    word = next((word for word in words[1:] if os.path.isfile(word)), words[-1])
    if not word.endswith((".wasm", ".py")):
        word = re.sub(r"(@sha256)?:[^/]*$", "", word)  # a tag, a range or a digest
    parts = os.path.splitext(os.path.abspath(word))[0].split(os.sep)
    name = next((part for part in reversed(parts) if part not in _GENERIC), "plugin")
    return re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)


def _python_name(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name.replace(".", "_")


def _operator(owner: Plugin, spec: Mapping[str, Any]) -> Callable[..., Any]:
    """Makes the function of a Spec, with the signature that a generated one would have."""
    names = {_python_name(param["name"]): param["name"] for param in spec.get("params", ())}
    is_source = spec["kind"] == "source"
    keys = [key for key in (("seed",) if is_source else STEP_KEYS) if key not in names]
    signature = _signature(spec.get("params", ()), keys)

    def operator(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{spec['name']}{signature}: {error}") from None
        options = {key: given.pop(key, None) for key in keys}
        params = {names[name]: value for name, value in given.items()}
        if not is_source:
            return new_step(spec["name"], params, plugin=owner, **options)
        return from_source(new_step(spec["name"], params, plugin=owner), options.get("seed"))

    operator.__name__ = operator.__qualname__ = spec["name"]
    operator.__doc__ = spec.get("doc")
    vars(operator).update(__signature__=signature, _cedar_operator=spec["name"])
    return operator


def _signature(params: Sequence[Mapping[str, Any]], keys: list[str]) -> inspect.Signature:
    parameters = []
    kind: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
    after_optional = False
    for param in params:
        required = param.get("required", False)
        if required and after_optional:
            kind = inspect.Parameter.KEYWORD_ONLY
        after_optional = after_optional or not required
        default = inspect.Parameter.empty if required else param.get("default")
        parameters.append(inspect.Parameter(_python_name(param["name"]), kind, default=default))
    for key in keys:
        parameters.append(inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature(parameters)
