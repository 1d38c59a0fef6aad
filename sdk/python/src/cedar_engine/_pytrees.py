"""Has JAX, torch and Keras look inside a nested batch. They take a subclass of dict for a leaf."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

from ._nested_batch import NestedBatch


def install(name: str) -> None:
    if name == "jax":
        trees = importlib.import_module("jax.tree_util")
        trees.register_pytree_with_keys(NestedBatch, _keyed(trees.DictKey), _rebuild, _flatten)
    elif name == "torch":
        trees = importlib.import_module("torch.utils._pytree")
        trees.register_pytree_node(
            NestedBatch,
            _flatten,
            lambda values, names: _rebuild(names, values),
            serialized_type_name="cedar_engine.NestedBatch",
            flatten_with_keys_fn=_keyed(trees.MappingKey),
        )
    else:
        optree = importlib.import_module("optree")
        optree.register_pytree_node(NestedBatch, _flatten, _rebuild, namespace="keras")


def _flatten(batch: NestedBatch) -> tuple[list[Any], tuple[str, ...]]:
    names = tuple(sorted(batch))
    return [batch[name] for name in names], names


def _keyed(key: Any) -> Any:
    def flatten(batch: NestedBatch) -> tuple[list[Any], tuple[str, ...]]:
        values, names = _flatten(batch)
        return list(zip(map(key, names), values, strict=True)), names

    return flatten


def _rebuild(names: Iterable[str], values: Iterable[Any]) -> NestedBatch:
    return NestedBatch(zip(names, values, strict=True))
