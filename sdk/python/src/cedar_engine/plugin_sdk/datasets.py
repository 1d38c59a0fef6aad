"""Reads an object with ``len()`` and ``[index]`` as a source."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def describe(dataset: Any) -> dict[str, Any]:
    """Returns the dataset's length and the names of its labels."""
    return {"len": len(dataset), "classes": [str(name) for name in _classes(dataset)]}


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
