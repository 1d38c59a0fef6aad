"""Reads an object with ``len()`` and ``[index]`` as a source."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from . import arrow_rows, sounds
from .frame import Columns
from .seeding import Seeder
from .values import quits_debugger

ReadMany: TypeAlias = Callable[[list[int]], Any]

# A list of one or two may also be a collated batch, or its inputs and its labels.
_FEWEST_TO_TELL = 3


def describe(dataset: Any) -> dict[str, Any]:
    """Returns the dataset's length and the names of its labels."""
    return {"len": len(dataset), "classes": classes(dataset), "lists": True}


def classes(dataset: Any) -> list[str]:
    """Returns the names of a dataset's labels, if it has any."""
    return [str(name) for name in _classes(dataset)]


def _classes(dataset: Any) -> Any:
    if hasattr(classes := getattr(dataset, "classes", None), "__iter__"):
        return classes
    if isinstance(features := getattr(dataset, "features", None), Mapping):  # Hugging Face
        return getattr(features.get("label"), "names", ())
    inner = getattr(dataset, "dataset", None)  # as in torch's Subset
    return () if inner is None else _classes(inner)


def as_sample(item: Any) -> Mapping[str, Any]:
    """Names the parts of one item."""
    if isinstance(item, Mapping):
        # Every sample's key is its index, so a dataset's own must make way.
        return {"dataset_key" if name == "key" else name: value for name, value in item.items()}
    if not isinstance(item, tuple):
        return {"data": item}
    if hasattr(item, "_fields"):
        return as_sample(dict(zip(item._fields, item, strict=True)))
    names = ["image", "label", *(f"item{i}" for i in range(2, len(item)))]
    return dict(zip(names, item, strict=False))


def named(item: Any, fields: tuple[str, ...]) -> dict[str, Any]:
    """Gives the parts of one item the names that the user has chosen."""
    several = isinstance(item, tuple) or (isinstance(item, list) and len(fields) > 1)
    parts = item if several else (item,)
    if len(parts) != len(fields):
        raise ValueError(f"the item has {len(parts)} parts, but fields= is {fields}")
    return dict(zip(fields, parts, strict=True))


class Reader:
    """Fetches a chunk's items in one call, for as long as that gives what single reads would."""

    def __init__(self, dataset: Any, seeder: Seeder) -> None:
        self._seeder = seeder
        self._read_many = many_reader(dataset)
        self._gives_items = False

    def read(self, indexes: list[int]) -> Columns | list[Any] | None:
        """Returns the items, or None if each has to be read alone, with its own seed."""
        if self._read_many is None:
            return None
        asked = indexes
        if not self._gives_items:
            asked = indexes + indexes[-1:] * (_FEWEST_TO_TELL - len(indexes))
        has_drawn = self._seeder.watch_draws()
        try:
            items = self._read_many(asked)
        except Exception as error:
            if quits_debugger(error):
                raise
            return None  # Single reads find the sample that is to blame.
        if isinstance(items, Columns):
            self._gives_items = True
            return items if items.samples == len(indexes) else self.read(indexes)
        # What one call draws would depend on which samples share a chunk.
        if has_drawn() or type(items) is not list or len(items) != len(asked):
            self._read_many = None
            return None
        self._gives_items = True
        return items[: len(indexes)]


def item(dataset: Any, index: int) -> Any:
    """Reads one item, also of a dataset that implements only ``__getitems__``."""
    try:
        return dataset[index]
    except (NotImplementedError, TypeError):
        if (read_many := many_reader(dataset)) is None:
            raise
    (only,) = read_many([index])
    return only


def many_reader(dataset: Any) -> ReadMany | None:
    """Returns the dataset's way to read several items, if that stands for ``[index]``."""
    if arrow_rows.is_hugging_face(dataset):
        # A format or a transform sees the whole batch, and may pad to its longest row.
        if (columns := arrow_rows.reader(dataset)) or dataset.format["type"] is not None:
            return columns
        rows: ReadMany = sounds.reader(dataset) or dataset.__getitems__
        return rows
    for kind in type(dataset).__mro__:
        if "__getitems__" in vars(kind):
            break
        if "__getitem__" in vars(kind):  # A base class's __getitems__ would pass it by.
            return None
    if kind.__module__ == "torch.utils.data.dataset" and kind.__name__ == "Subset":
        inner = many_reader(dataset.dataset)
        return inner and (lambda indexes: inner([int(dataset.indices[i]) for i in indexes]))
    if kind is object or kind.__module__ == "datasets.arrow_dataset":
        return None
    read_many: ReadMany | None = dataset.__getitems__
    return read_many
