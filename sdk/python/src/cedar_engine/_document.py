"""Turns a pipeline's steps into the document that the engine reads, and back."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _yaml
from ._step import ANY_ORDER, STEP_KEYS, Step, StepLike, walk
from .errors import PipelineError

if TYPE_CHECKING:
    from .callables.hosting import Hosting, Mode

VERSION = 1
_BARE = ""  # names the value of a step such as `batch: 64`
PYTHON_SETTINGS = "<python>"  # among the settings, but no key of the document
_KEY_ORDER = ("version", "seed", "plugins", "source", "steps")


@dataclasses.dataclass(frozen=True)
class Document:
    """A pipeline as the engine gets it."""

    text: str
    directory: str  # relative paths start here
    path: str | None = None  # the file that holds exactly this text, if one does
    hostings: tuple[Hosting, ...] = ()  # of the callables and the table that the text names
    pinning: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # lock, locked, offline
    on_all_ranks: str | None = None  # as in its source's Call


def write(
    source: Step, steps: Sequence[Step], settings: Mapping[str, Any], directory: str, mode: Mode
) -> Document:
    """Returns a pipeline as YAML. A saved one must make sense to another process, later."""
    every = list(walk([source, steps]))
    settings = dict(settings)
    python = settings.pop(PYTHON_SETTINGS, {})
    plugins = dict(settings.get("plugins") or {})
    for step in every:
        if step.plugin is not None:
            _add_plugin(plugins, *step.plugin._entry(directory))
    hosted: dict[int, Step] = {}
    hostings: tuple[Hosting, ...] = ()
    if calls := [step for step in every if step.call is not None]:
        from .callables.hosting import host  # It imports NumPy, which a builder does without.

        hosted, hostings = host(calls, plugins, python, mode, directory)
    writer = _Writer(hosted)
    document = {"version": VERSION, **settings, "source": writer.step(source)}
    if isinstance(document["source"], str):  # Unlike a step, a source cannot be a bare name.
        document["source"] = {document["source"]: {}}
    document["steps"] = writer.steps(steps)
    if plugins:
        document["plugins"] = plugins
    text = _yaml.dump({key: document[key] for key in _KEY_ORDER if key in document} | document)
    on_all_ranks = source.call.on_all_ranks if source.call else None
    return Document(text, directory, hostings=hostings, on_all_ranks=on_all_ranks)


def _add_plugin(plugins: dict[str, Any], name: str, entry: Any) -> None:
    if plugins.setdefault(name, entry) != entry:
        raise PipelineError(f"two plugins are named {name}: give one a name= in ce.plugin()")


class _Writer:
    """Writes steps in order, and numbers their ids as the engine does."""

    def __init__(self, hosted: Mapping[int, Step]) -> None:
        self._hosted = hosted
        self._uses: collections.Counter[str] = collections.Counter()

    def steps(self, steps: Sequence[Any]) -> list[Any]:
        """Writes a list, whose steps can name one another in ``after``."""
        entries, ids = [], []
        for step in steps:
            ids.append(self._next_id(step) if isinstance(step, Step) else "")
            entries.append(self.step(step) if isinstance(step, Step) else self._value(step))
        for step, entry in zip(steps, entries, strict=True):
            if isinstance(step, Step) and step.after:
                entry["after"] = [_find_id(earlier, steps, ids, step) for earlier in step.after]
        return entries

    def step(self, step: Step) -> Any:
        step = self._hosted.get(id(step), step)
        if step.op == ANY_ORDER:
            keeps = {"keeps_boxes": True} if step.keeps_boxes else {}
            return {ANY_ORDER: self.steps(step.params["steps"]), **keeps}
        keys = {key: value for key in STEP_KEYS if (value := getattr(step, key))}
        if not step.params and not keys:
            return step.op
        if _BARE in step.params:
            return {step.op: step.params[_BARE], **keys}
        nested = any(walk(step.params))
        return {step.op: self._value(step.params) if nested else _yaml.Inline(step.params), **keys}

    def _value(self, value: Any) -> Any:
        if isinstance(value, Step):
            return self.steps([value])
        if isinstance(value, Mapping):
            return {key: self._value(item) for key, item in value.items()}
        return self.steps(value) if isinstance(value, list) else value

    def _next_id(self, step: Step) -> str:
        step = self._hosted.get(id(step), step)
        if step.id:
            return step.id
        self._uses[step.op] += 1
        uses = self._uses[step.op]
        return step.op if uses == 1 else f"{step.op}#{uses}"


def _find_id(wanted: str | StepLike, steps: Sequence[Any], ids: list[str], user: Step) -> str:
    if isinstance(wanted, str):
        return wanted
    candidates = [pair for pair in zip(steps, ids, strict=True) if isinstance(pair[0], Step)]
    # Of equal steps, the very object comes first.
    for step, step_id in sorted(candidates, key=lambda pair: pair[0] is not wanted):
        if step == wanted or (step.call is not None and step.call.function is wanted):
            return step_id
    raise PipelineError(f"{user.op} must come after {wanted!r}, which is not in its any_order")


def read(text: str, path: str) -> tuple[Step, tuple[Step, ...], dict[str, Any]]:
    """Splits a document into its source, its steps and its other keys.

    Only the outline is checked here. The engine checks the rest, with lines and columns.
    """
    try:
        settings = _yaml.parse(text)
        if not isinstance(settings, dict) or "source" not in settings:
            raise ValueError("a pipeline is a map with the keys version, source and steps")
        plugins = settings.get("plugins") or {}
        source = _read_step(settings.pop("source"), plugins)
        return source, tuple(_read_steps(settings.pop("steps", None) or [], plugins)), settings
    except ValueError as error:
        raise PipelineError(f"{path}: {error}") from None


def _read_steps(entries: Any, plugins: Container[str]) -> list[Step]:
    if not isinstance(entries, list):
        raise ValueError(f"steps are written as a list, not as {entries!r}")
    return [_read_step(entry, plugins) for entry in entries]


def _read_step(entry: Any, plugins: Container[str]) -> Step:
    if isinstance(entry, str):
        return Step(entry)
    names = [key for key in entry if key not in STEP_KEYS] if isinstance(entry, dict) else []
    if len(names) != 1:
        raise ValueError(
            f"a step is a name, or one operator with keys such as id and field, not {entry!r}"
        )
    op, params = names[0], entry[names[0]]
    if op == ANY_ORDER:
        params = {"steps": _read_steps(params, plugins)}
    elif not isinstance(params, dict | None):
        params = {_BARE: params}
    elif params and isinstance(params.get("steps"), list) and op.split(".")[0] not in plugins:
        params = {**params, "steps": _read_steps(params["steps"], plugins)}
    return Step(op, params or {}).options(**{key: entry.get(key) for key in STEP_KEYS})
