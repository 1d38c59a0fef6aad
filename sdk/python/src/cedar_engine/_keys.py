"""A batch's keys, whose strings are made only if they are read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# A packed key is its row, and above those bits the number of its file's name.
_ROW_BITS = 40
# This many strings cost less to make than a batch costs to receive.
_FEW = 256
_UNREAD: Any = object()


class Keys(list[str]):
    """A list that fills itself at any use but ``len``.

    Being a list, it works with ``json`` and wherever ``isinstance`` is asked. Until it is filled it
    holds placeholders, so C code that looks straight into it fails rather than finds it empty.
    """

    _packed: tuple[list[str], Any] | None = None

    def _fill(self) -> None:
        if (packed := self._packed) is not None:
            list.__setitem__(self, slice(None), _strings(*packed))
            self._packed = None

    def __getattr__(self, name: str) -> Any:
        self._fill()  # pyarrow and pandas ask for attributes of their own, and then look inside.
        raise AttributeError(f"'list' object has no attribute {name!r}")

    def __radd__(self, other: object) -> Any:
        self._fill()
        return NotImplemented  # Python then lets the list on the left join the two.

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(self),)


def _filling(method: Callable[..., Any]) -> Callable[..., Any]:
    def filled(*arguments: Any, **keywords: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, Keys):
                argument._fill()
        return method(*arguments, **keywords)

    return filled


for _name in vars(list).keys() - vars(object).keys() - {"__len__", "__class_getitem__"}:
    setattr(Keys, _name, _filling(getattr(list, _name)))
for _name in ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__repr__"):
    setattr(Keys, _name, _filling(getattr(list, _name)))


def _strings(files: list[str], codes: Any) -> list[str]:
    numbers, rows = (codes >> _ROW_BITS).tolist(), (codes & ((1 << _ROW_BITS) - 1)).tolist()
    return [f"{files[number]}:{row}" for number, row in zip(numbers, rows, strict=True)]


def unpack(keys: Any) -> Any:
    """Takes a batch's ``key`` as the engine sent it: strings, or files' names and packed rows."""
    if not (isinstance(keys, list) and keys and isinstance(keys[0], list)):
        return keys
    files, codes = keys
    if len(codes) <= _FEW:
        return _strings(files, codes)
    unread = Keys([_UNREAD] * len(codes))
    unread._packed = files, codes.copy()  # The copy lets the engine have its buffer back.
    return unread
