"""Finds one field of all of a dataset's items in its attributes, without making the items.

What is found in a known place of a known class is believed. Anything else is a guess, which must
agree with a few real items.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import arrow_rows, datasets

_LABEL_ATTRIBUTES = ("targets", "labels", "_labels", "y")
_WRAPPED = ("dataset", "subset", "_target")
_SPREAD_CHECKS = 4
_CLASS_CHECKS = 6
_MOST_TRANSLATED = 64
# Where torchvision's datasets take their labels from.
_KNOWN = {"DatasetFolder": "samples", "CIFAR10": "targets", "MNIST": "targets"}


class _Column(NamedTuple):
    values: np.ndarray[Any, Any]
    certain: bool


def list_field(dataset: Any, field: str, seed: Callable[[int], None]) -> Any:
    """Returns the field as a frame takes it, or None if only the items have it."""
    made: dict[int, Any] = {}

    def actual(index: int) -> Any:
        if index not in made:
            seed(index)
            try:
                value = datasets.as_sample(datasets.item(dataset, index))[field]
                made[index] = np.asarray(value).item()
            except Exception:  # A damaged image is for the run to report.
                made[index] = None
        return made[index]

    for values, certain in _candidates(dataset, field):
        found = values if certain else _confirmed(values, actual)
        if found is not None:
            return found if found.dtype.kind in "biuf" else found.tolist()
    return None


def _confirmed(values: Any, actual: Callable[[int], Any]) -> Any:
    """Returns a guess that fits the items, as it is or with its classes renamed."""
    if values.dtype.hasobject or not len(values):
        return None
    distinct, firsts, classes = np.unique(values, return_index=True, return_inverse=True)
    spread = np.linspace(0, len(values) - 1, _SPREAD_CHECKS).astype(int).tolist()
    of_classes = firsts[:: math.ceil(len(firsts) / _CLASS_CHECKS)].tolist()
    checked = [index for index in (*of_classes, *spread) if actual(index) is not None]

    def fits(guess: Any) -> bool:
        return bool(checked) and all(_same(guess[i].item(), actual(i)) for i in checked)

    if fits(values):
        return values
    if not 1 < len(distinct) <= min(_MOST_TRANSLATED, len(values) // 4):
        return None
    names = [actual(index) for index in firsts.tolist()]
    if None in names or len(set(names)) < len(names):
        return None
    renamed = np.asarray(names)[classes]
    # The first of each class fits by construction, so the last has to as well.
    lasts = len(values) - 1 - np.unique(classes[::-1], return_index=True)[1]
    checked += [index for index in lasts[:_CLASS_CHECKS].tolist() if actual(index) is not None]
    return renamed if fits(renamed) else None


def _same(listed: Any, actual: Any) -> bool:
    if isinstance(listed, float) and isinstance(actual, float):
        return math.isclose(listed, actual, rel_tol=1e-6)  # One may be a float32.
    return bool(listed == actual)


def _candidates(dataset: Any, field: str) -> Iterator[_Column]:
    reader = getattr(type(dataset), "__getitem__", None)
    library = getattr(reader, "__module__", "").partition(".")[0]
    owner = getattr(reader, "__qualname__", "").partition(".")[0]
    certain = library in ("torch", "cedar_engine") and owner != "Dataset"
    if owner == "_Renamed" and library == "cedar_engine":
        if field in dataset._fields and len(dataset._fields) > 1:
            yield from _candidates(dataset.dataset, _name_at(dataset._fields.index(field)))
            yield from _guesses(dataset.dataset, [field, f"{field}s"], field)
    elif type(dataset) is list:
        values = [datasets.as_sample(item).get(field) for item in dataset]
        if len(set(map(type, values))) == 1:
            yield from _columns(values, len(dataset), True)
    elif arrow_rows.is_hugging_face(dataset):
        yield from _from_arrow(dataset, field)
    elif owner == "TensorDataset" and certain:
        for position, tensor in enumerate(dataset.tensors):
            if _name_at(position) == field:
                yield from _columns(tensor, len(dataset), True)
    elif owner == "ConcatDataset" and certain:
        parts = [next(_candidates(part, field), None) for part in dataset.datasets]
        if None not in parts and len({p.values.dtype.kind for p in parts if p}) == 1:
            joined = np.concatenate([part.values for part in parts if part])
            yield _Column(joined, all(part and part.certain for part in parts))
    elif library == "torchvision" and owner in _KNOWN and field == "label":
        held = getattr(dataset, _KNOWN[owner])
        labels = [label for _, label in held] if _KNOWN[owner] == "samples" else held
        if (transform := dataset.target_transform) is not None:
            labels = [transform(int(label)) for label in labels]
        yield from _columns(labels, len(dataset), transform is None)
    else:
        names = [field, f"{field}s", *(_LABEL_ATTRIBUTES if field == "label" else ())]
        yield from _guesses(dataset, names, field)
        yield from _from_wrapped(dataset, field, certain)


def _name_at(position: int) -> str:
    return list(datasets.as_sample((None,) * (position + 1)))[position]


def _from_arrow(dataset: Any, field: str) -> Iterator[_Column]:
    import pyarrow.types

    plain = dataset.format["type"] != "custom" and field in dataset.format["columns"]
    for name in dict.fromkeys((field, field.removesuffix("s"))):
        if name not in dataset.column_names:
            continue
        kind = dataset.data.schema.field(name).type
        if not pyarrow.types.is_nested(kind) and "binary" not in str(kind):
            column = dataset.select_columns([name]).with_format("arrow")[:].column(name)
            if pyarrow.types.is_primitive(kind) and not column.null_count:
                yield from _columns(column.to_numpy(), len(dataset), plain and name == field)
            elif "string" in str(kind) and not column.null_count:
                yield _Column(np.asarray(column.to_pylist()), plain and name == field)


def _from_wrapped(dataset: Any, field: str, certain: bool) -> Iterator[_Column]:
    indices = getattr(dataset, "indices", None)
    for name in _WRAPPED:
        inner: Any = getattr(dataset, "__dict__", {}).get(name)
        if not (hasattr(inner, "__getitem__") and hasattr(inner, "__len__")):
            continue
        for values, known in _candidates(inner, field):
            if isinstance(indices, Sequence | np.ndarray) or hasattr(indices, "numpy"):
                values = values[np.asarray(indices, dtype=np.int64)]
            yield from _columns(values, len(dataset), certain and known)


def _guesses(dataset: Any, names: list[str], field: str) -> Iterator[_Column]:
    count = len(dataset)
    for name in names:
        yield from _columns(getattr(dataset, name, None), count, False)
    for held in getattr(dataset, "__dict__", {}).values():
        if type(held).__name__ == "DataFrame":
            for name in (name for name in (*names, "target") if name in held.columns):
                yield from _columns(held[name].to_list(), count, False)
        elif isinstance(held, list) and count and len(held) == count:
            if all(isinstance(row, Mapping) and field in row for row in held):
                yield from _columns([row[field] for row in held], count, False)
            elif field == "label" and all(isinstance(r, tuple) and len(r) == 2 for r in held):
                yield from _columns([row[1] for row in held], count, False)


def _columns(values: Any, count: int, certain: bool) -> Iterator[_Column]:
    """Yields the values if they are one number or one text for each item."""
    if not hasattr(values, "__len__") or isinstance(values, str | Mapping):
        return
    if isinstance(values, list) and values and np.ndim(values[0]):
        return  # Stacking them could take as much memory as the data.
    try:
        array = np.asarray(values)
        if array.dtype.hasobject:
            array = np.asarray(array.tolist())
    except (TypeError, ValueError, RuntimeError):
        return
    if array.shape in ((count,), (count, 1)) and array.dtype.kind in "biufU":
        yield _Column(array.reshape(count), certain)
