"""Applies a run of steps to a chunk of samples."""

from __future__ import annotations

import copy
import errno
import os
import re
import traceback
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import datasets, frame, paths, targets
from .operators import Operator
from .ports import Ports
from .rand import Rng, derive
from .sample import Sample, leaf_of
from .seeding import Seeder
from .values import Converter, UnusableValue, quits_debugger, type_name

Result = tuple[dict[str, Any], frame.Roles]

_LASTING_ERRORS = (None, errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR, errno.EINVAL)
_SAMPLE_CLASS = re.compile(rf"\b{Sample.__name__}\b")


class Step:
    """An operator with its parameters."""

    def __init__(self, operator: Operator, setup: dict[str, Any], seeder: Seeder) -> None:
        spec = operator.spec
        self._kind: str = spec["kind"]
        self._salt, self._batched = int(setup["salt"]), setup["batched"] and not spec.get("warp")
        self._moves_pixels = spec.get("moves_pixels", False)
        self._seed, self._takes_rng = seeder.seed, operator.takes_rng
        self._ports = Ports(spec, setup) if operator.takes_fields else None
        read, written = (spec.get("reads") or [{}])[0], (spec.get("writes") or [{}])[0]
        self._field: str | None = setup["field"] or read.get("field")
        if spec.get("warp"):
            self._field = setup.get("fields", {}).get("image", self._field)
        self._opaque = spec.get("opaque", False)
        self._dtype, self._same_type = read.get("dtype"), written.get("same_type")
        self._channels_last = read.get("role") == "image"
        self.with_targets: bool = spec.get("with_targets", False)
        self._declared = {path: paths.declared(m) for path, m in setup.get("members", {}).items()}
        self._converters = Converter(self._batched, False), Converter(self._batched, True)

        self._seed(self._salt)  # What set-up draws must be the same in every process.
        self._function = operator.bind(setup["params"])
        self.dataset: Any = self._function() if self._kind == "source" else None
        self._reader = datasets.Reader(self.dataset, seeder) if self._kind == "source" else None
        self._fetched: list[Any] = []  # the items of the chunk's next samples, from the last

    def begin_chunk(self, entries: list[frame.Entry]) -> frame.Columns | None:
        """Lets a source fetch all samples at once. Returns them if they need no more work."""
        if self._reader is None or "index" not in entries[0].fields:
            return None
        items = self._reader.read([entry.fields["index"] for entry in entries])
        self._fetched = items[::-1] if isinstance(items, list) else []
        return items if isinstance(items, frame.Columns) else None

    def apply(
        self, key: str, seed: int, given: Result, followed: bool, alone: bool
    ) -> list[Result]:
        """Returns the samples that one becomes. ``followed`` means that another step will run."""
        fields, roles = given
        convert = self._converters[followed].convert
        if self._kind == "source" and "indexes" in fields:
            return [(self.dataset.gather(fields["indexes"], fields["fields"]), {})]
        if self._fetched:
            return [convert(datasets.as_sample(self._fetched.pop()), {}, {})]
        self._seed(derive(seed, self._salt))
        if self._kind == "source":
            item = datasets.item(self.dataset, fields["index"])
            return [convert(datasets.as_sample(item), {}, {})]

        data = self._input(key, fields, roles)
        if self.with_targets:
            return [self._move_targets(given, self._converters[followed])]
        if self._kind == "filter" and not alone:
            data = copy.deepcopy(data)  # Alone, what it changes is never sent back.
        if self._takes_rng:
            result = self._function(data, rng=Rng(seed, self._salt))
        else:
            result = self._function(data)

        if self._kind == "map":
            if self._ports:
                written = self._ports.written(result, fields)
                return [self._with_fields(convert(written, fields, roles), given)]
            if result is None and isinstance(data, np.ndarray):
                raise UnusableValue(
                    f"the function returned None; return field {self._field!r} even after "
                    "changing it in place. To make it null, leave field= out"
                )
            if self._field is None:
                return [self._from_whole(result, data, given, followed)]
            return [self._with_fields(convert({self._field: result}, fields, roles), given)]
        if self._kind == "filter":
            return [given] if result else []
        return self._children(result, data, given)

    def _move_targets(self, given: Result, converter: Converter) -> Result:
        """An adapter sees each member as a field. The engine stores those that it has changed."""
        fields, roles = given
        leaves = paths.leaves(fields)
        sample = targets.Annotated(dict(leaves), dict(roles), self._field, self._batched)
        self._function(sample)
        changed = {n: v for n, v in sample.fields.items() if n not in leaves or v is not leaves[n]}
        return converter.convert(fields | changed, fields, sample.roles, merge=False)

    def _sample(self, key: str, fields: dict[str, Any]) -> Sample:
        """Hides the fields that repeat a member, but in a batch, where they are its columns."""
        sample = Sample(fields)
        if self._declared:
            sample.declared = self._declared
        for name in () if self._batched else fields:
            step = paths.parent(fields, name) if "." in name else None
            if step and paths.repeats(fields[step[0]], step[1], fields[name]):
                sample.members = {**sample.members, name: leaf_of(dict.pop(sample, name))}
        dict.setdefault(sample, "key", key)  # A batch has its keys as a field.
        return sample

    def _input(self, key: str, fields: dict[str, Any], roles: frame.Roles) -> Any:
        if self._opaque:
            return self._sample(key, fields)
        if self._ports:
            return self._ports.read(fields)
        if self._field is None:
            return key
        if self._field not in fields:
            raise UnusableValue(f"the sample has no field {self._field!r}")
        value = fields[self._field]
        if self._dtype and type_name(value).partition("[")[0] != self._dtype:
            hint = "; decode it first" if isinstance(value, bytes) else ""
            have = f"field {self._field!r} is {type_name(value)}"
            raise UnusableValue(f"{have}, but the step needs {self._dtype}{hint}")
        if self._channels_last and roles.get(self._field) == targets.PLANAR:
            raise UnusableValue(
                "the image has its channels first; put this step before channels_first"
            )
        return value

    def _from_whole(self, result: Any, sample: Sample, given: Result, copy: bool) -> Result:
        """Converts what the function has made of ``sample``."""
        sample.settle()
        if result is not sample and type(result) is Sample:
            sample = result
            sample.settle()
        result = self._whole(result, given[0])
        roles = targets.with_renamed(result, *given)
        convert = self._converters[copy].convert
        fields, new_roles = convert(result, given[0], roles, anew=self._kind == "flat_map")
        for name, leaf in sample.members.items():
            step = None if name in fields else paths.parent(fields, name)
            if step and (value := paths.column(fields[step[0]], step[1], leaf)) is not None:
                fields[name] = value
                new_roles |= {name: roles[name]} if name in roles else {}
        if rewritten := targets.rewritten(result, fields, given[0], self._moves_pixels):
            fields[targets.MOVED] = "\n".join(rewritten)
        return fields, new_roles

    def _whole(self, result: Any, fields: dict[str, Any]) -> Mapping[str, Any]:
        if type(result) is not Sample and not isinstance(result, Mapping):
            raise UnusableValue(
                f"the function returned {_described(result)}; "
                "return the sample as a dict, or pass field= to work on one field"
            )
        if self._batched:
            # A batch keeps its keys, and the mask without which padding would count as data.
            kept = {name: fields[name] for name in ("key", "valid") if name in fields}
            return kept | {name: value for name, value in result.items() if name != "key"}
        return result

    def _with_fields(self, changed: Result, given: Result) -> Result:
        name = str(self._field)
        if self._same_type:
            before, after = type_name(given[0][name]), type_name(changed[0][name])
            if before != after:
                raise UnusableValue(
                    f"field {name!r} went from {before} to {after}, against same_type"
                )
        written = changed[0] if self._ports else (name,)
        others = {
            path: role
            for path, role in given[1].items()
            if not any(_lies_in(path, field, given[0]) for field in written)
        }
        return given[0] | changed[0], others | changed[1]

    def _children(self, results: Any, data: Any, given: Result) -> list[Result]:
        if isinstance(results, (Mapping, str, bytes)) or not isinstance(results, Iterable):
            raise UnusableValue(
                f"the function returned {_described(results)}; return a list, or yield"
            )
        # Each is copied at once, since a generator may change and yield the same array again.
        if self._ports:
            changes = (self._ports.written(result, given[0]) for result in results)
        elif self._field is None:
            return [self._from_whole(result, data, given, True) for result in results]
        else:
            changes = ({self._field: result} for result in results)
        convert, roles = self._converters[True].convert, given[1]
        return [self._with_fields(convert(changed, {}, roles), given) for changed in changes]


def _described(result: Any) -> str:
    if result is None:
        return "None"
    return f"one {'dict' if isinstance(result, Sample) else type(result).__name__}"


def _lies_in(path: Any, field: str, fields: dict[str, Any]) -> bool:
    if isinstance(path, tuple):
        return _lies_in(path[0], field, fields)
    return bool(path == field or (path not in fields and path.startswith(f"{field}.")))


def run(
    steps: list[Step],
    entries: list[frame.Entry],
    reply: list[str] | None,
    writer: frame.Writer,
    in_trainer: bool,
) -> list[dict[str, Any]]:
    """Writes each sample's results, and returns the failures."""
    failures = []
    last = len(steps) - 1
    with_targets = any(step.with_targets for step in steps)
    if (columns := steps[0].begin_chunk(entries)) is not None:
        writer.add_columns(columns)
        return []
    for index, (key, seed, _, given, roles) in enumerate(entries):
        results = [(given, roles)]
        try:
            for position, step in enumerate(steps):
                results = step.apply(key, seed, results[0], position < last, not last)
                if not results:
                    break
                if position < last:
                    results[0][0].pop(targets.MOVED, None)
        except BaseException as error:  # sys.exit() too fails only its sample
            if in_trainer and interrupts(error):
                raise
            failure = {"index": index, "step": position, "error": explain(error)}
            failures.append(failure | {"transient": may_pass(error)})
            continue
        for fields, roles in results:
            if reply is not None:
                changed = (
                    (n for n in fields if fields[n] is not given.get(n)) if with_targets else ()
                )
                fields = {name: fields[name] for name in (*reply, *changed) if name in fields}
            writer.add("", 0, index, fields, roles)
    return failures


def interrupts(error: BaseException) -> bool:
    """Tells Ctrl-C, an exit and quitting the debugger from the failure of a sample."""
    return not isinstance(error, Exception) or quits_debugger(error)


def may_pass(error: BaseException) -> bool:
    """Tells a fault of the machine from one of the sample. Pillow's OSErrors have no errno."""
    if isinstance(error, (MemoryError, TimeoutError, ConnectionError)):
        return True
    return isinstance(error, OSError) and error.errno not in _LASTING_ERRORS


def explain(error: BaseException) -> str:
    """Returns an exception's summary, and then its traceback from the user's first frame."""
    if isinstance(error, UnusableValue):
        return str(error)
    trace, here = error.__traceback__, os.path.dirname(__file__)
    while trace and os.path.dirname(trace.tb_frame.f_code.co_filename) == here:
        trace = trace.tb_next
    summary = "".join(traceback.format_exception_only(error)).strip()
    details = "".join(traceback.format_exception(type(error), error, trace)).strip()
    lines = [summary, details.removesuffix(summary).strip()]
    # Python and libraries name the class of an argument that they cannot use.
    if isinstance(error, (TypeError, AttributeError)) and _SAMPLE_CLASS.search(summary):
        lines.append("the function got the whole sample, as a dict; field= gives it one field")
    if quits_debugger(error):
        lines.append("a worker has no terminal for a debugger; pass workers=0 to loader()")
    return "\n".join(filter(None, lines))
