"""The dict that a function gets, in which a dotted key is a path."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import paths
from .paths import Leaf

_ABSENT: Any = object()


class Sample(dict[str, Any]):
    """Fields by name. ``["a.b"]`` is also the member b of the dict a, or of each dict in the list.

    Where there are only fields such as ``a.b``, ``["a"]`` makes a dict of them.
    """

    declared: Mapping[str, Leaf] = {}
    """The paths that other samples may have, and which therefore give None in this one."""
    members: Mapping[str, Leaf] = {}
    """The paths that the engine holds as fields too, such as boxes that have a role."""
    _exposed: frozenset[str] = frozenset()  # fields whose dicts the function may hold on to
    # What reading a path has made, and a copy that shows whether it was changed in place.
    _made: Mapping[str, tuple[Any, Any]] = {}

    def __getitem__(self, name: str) -> Any:
        value = dict.get(self, name, _ABSENT)
        if value is _ABSENT:
            return self._by_path(name)
        if isinstance(value, paths.CONTAINERS):
            self.settle()
            self._exposed |= {name}
        return value

    def __contains__(self, name: object) -> bool:
        if dict.__contains__(self, name) or not isinstance(name, str):
            return dict.__contains__(self, name)
        if step := paths.parent(self, name):
            known = name in self.members or name in self.declared
            if known or paths.has(dict.get(self, step[0]), step[1]):
                return True
        return bool(self._under(name))

    def __setitem__(self, name: str, value: Any) -> None:
        step = paths.parent(self, name) if isinstance(name, str) and "." in name else None
        if step is None or not self._writes_into(*step, value):
            dict.__setitem__(self, name, value)
            return
        field = self._writable(step[0])
        paths.put(field, step[1], value)
        self._forget(name)
        if dict.__contains__(self, name):  # A batch has some members both ways.
            dict.__setitem__(self, name, value)
        elif paths.in_list(field, step[1]):
            self.declared = {**self.declared, name: leaf_of(value)}
            if name in self.members:
                self.members = {**self.members, name: leaf_of(value)}

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        is_field = dict.pop(self, name, _ABSENT) is not _ABSENT
        if not isinstance(name, str):
            return
        if step := paths.parent(self, name):
            if paths.has(dict.get(self, step[0]), step[1]):
                paths.remove(self._writable(step[0]), step[1])
            self._forget(name)
            self.members = _without(self.members, name)
            self.declared = _without(self.declared, name)
        for inner in () if is_field else self._under(name):
            dict.__delitem__(self, inner)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def pop(self, name: str, default: Any = _ABSENT) -> Any:
        if default is not _ABSENT and name not in self:
            return default
        value = self[name]
        if name in self:
            del self[name]
        return value

    def setdefault(self, name: str, default: Any = None) -> Any:
        if name not in self:
            self[name] = default
        return self[name]

    def update(self, *others: Any, **named: Any) -> None:
        for name, value in dict(*others, **named).items():
            self[name] = value

    def copy(self) -> Sample:
        self.settle()
        other = type(self)(self)
        vars(other).update(vars(self), _exposed=frozenset(), _made={})
        return other

    __copy__ = copy

    def __or__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        joined = self.copy()
        joined.update(other)
        return joined

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        self.settle()
        return type(self), (dict(self),), {"declared": self.declared, "members": dict(self.members)}

    def settle(self) -> None:
        """Stores the changes that were made in place to what reading a path gave."""
        for name, (value, original) in self._made.items():
            step = paths.parent(self, name)
            if step is None or _same(value, original):
                continue
            field = dict.get(self, step[0])
            if not paths.fits(field, step[1], value):
                dict.__setitem__(self, name, value)
            else:
                paths.put(field, step[1], _snapshot(value))
            self._made = {**self._made, name: (value, _snapshot(value))}

    def _by_path(self, name: Any) -> Any:
        if isinstance(name, str):
            step = paths.parent(self, name)
            if step and self._leads_into(name, *step):
                return self._member(name, *step)
            if names := self._under(name):
                group = type(self)({n[len(name) + 1 :]: dict.pop(self, n) for n in names})
                dict.__setitem__(self, name, group)
                return self[name]
        raise KeyError(f"{name}; the fields are {', '.join(sorted(map(str, self)))}")

    def _leads_into(self, name: str, field: str, rest: str) -> bool:
        value = dict.get(self, field)
        if name in self.members or name in self.declared or paths.has(value, rest):
            return True
        # The next sample's list may have an item with that member.
        return paths.is_vacant(value) or (paths.in_list(value, rest) and paths.holds_dict(value))

    def _member(self, name: str, field: str, rest: str) -> Any:
        self.settle()
        if dict.__contains__(self, name):
            return self[name]
        holder = dict.get(self, field)
        found = paths.follow(holder, rest)
        value = paths.pack(found, self._leaf(name, found))
        if paths.holds_dict(value):
            self._exposed |= {field}
        if value is found and not paths.in_list(holder, rest):
            return value
        if name in self._made and _same(value, self._made[name][1]):
            return self._made[name][0]
        self._made = {**self._made, name: (value, _snapshot(value))}
        return value

    def _leaf(self, name: str, found: Any) -> Leaf:
        """Where nothing is declared, rows that are empty or whole numbers follow the others."""
        if leaf := self.members.get(name) or self.declared.get(name):
            return leaf
        rows = paths.pack(found, Leaf())
        arrays = [row for row in rows if isinstance(row, np.ndarray)] if type(rows) is list else []
        if not arrays:
            return Leaf()
        return Leaf(
            np.result_type(*{array.dtype for array in arrays}), (0, 0, *arrays[0].shape[1:])
        )

    def _writes_into(self, field: str, rest: str, value: Any) -> bool:
        holder = dict.get(self, field)
        return paths.takes_members(holder) and paths.fits(holder, rest, value)

    def _writable(self, field: str) -> Any:
        """Copies of the sample must not see an assignment, but a dict that was asked for must."""
        self.settle()
        if field not in self._exposed:
            dict.__setitem__(self, field, paths.copied(dict.get(self, field)))
        return dict.get(self, field)

    def _forget(self, name: str) -> None:
        self._made = _without(self._made, name)

    def _under(self, name: str) -> list[str]:
        prefix = f"{name}."
        return [field for field in self if isinstance(field, str) and field.startswith(prefix)]


def leaf_of(value: Any) -> Leaf:
    """Describes the value of a path, so that it keeps its type when it has no rows."""
    if isinstance(value, np.ndarray) and value.ndim:
        return Leaf(value.dtype, (0, *value.shape[1:]))
    return Leaf()


def _without(named: Mapping[str, Any], path: str) -> dict[str, Any]:
    return {n: v for n, v in named.items() if n != path and not n.startswith(f"{path}.")}


def _snapshot(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.copy()
    return list(map(_snapshot, value)) if type(value) is list else value


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()
    if type(a) is list and type(b) is list:
        return len(a) == len(b) and all(map(_same, a, b))
    return a is b or (isinstance(a, float | np.generic) and type(a) is type(b) and bool(a == b))
