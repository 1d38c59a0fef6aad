"""A loader as a ``tf.data.Dataset``, for Keras. Importing this imports TensorFlow."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from ._loader import Loader
from ._session import Batch
from .errors import PipelineError
from .plugin_sdk import paths

__all__ = ["as_dataset"]

_Fields: TypeAlias = str | Sequence[str]


def as_dataset(
    loader: Loader,
    x: _Fields | None = None,
    y: _Fields | None = None,
    sample_weight: str | None = None,
) -> tf.data.Dataset:
    """Returns a dataset whose every pass is the loader's next epoch.

    Its elements are ``x``, ``(x, y)`` or ``(x, y, sample_weight)``, as ``Model.fit`` takes them.

    Args:
        loader: One in the "numpy" format.
        x: A field's name, or a list of names for a dict. The default is a dict of all fields.
        y: The targets, named likewise.
        sample_weight: A field that is given as float32. "valid" keeps padding out of the loss.
    """
    if not loader._delivery.gives_numpy:
        raise PipelineError('as_dataset needs a loader with format="numpy"')
    if x is None and y is not None:
        raise PipelineError("y= needs x=, or the targets would be among the inputs")
    if y is None and sample_weight is not None:
        raise PipelineError("sample_weight= needs x= and y=")
    parts = [part for part in (x, y, sample_weight) if part is not None]
    specs = _specs(loader, [name for part in parts for name in _names(part)])

    def select(batch: Mapping[str, Any]) -> Any:
        chosen = [batch[p] if isinstance(p, str) else {n: batch[n] for n in p} for p in parts]
        if sample_weight is not None:
            chosen[2] = tf.cast(chosen[2], tf.float32)
        return chosen[0] if y is None else tuple(chosen)

    dataset = tf.data.Dataset.from_generator(_Passes(loader, specs), output_signature=specs)
    if parts:
        dataset = dataset.map(select)
    # A strategy with several workers makes several steps of each batch.
    shared = loader.world_size > 1
    if loader._length is not None and not (shared and _has_workers()):
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(loader._length))
    # The engine prefetches. What TensorFlow read ahead would count as delivered in a checkpoint.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    if shared:
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.with_options(options)


def _has_workers() -> bool:
    cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver().cluster_spec()
    return bool(cluster) or bool(tf.distribute.get_strategy().extended._in_multi_worker_mode())


class _Passes:
    """Makes the generator of each pass."""

    def __init__(self, loader: Loader, specs: Mapping[str, Any]) -> None:
        self._loader = loader
        self._specs = specs
        # Under a prefetch, an abandoned pass may still be reading when the next one starts.
        self._turn = threading.Lock()

    def __call__(self) -> Iterator[Batch]:
        batches = self._batches()
        while True:
            with self._turn:
                batch = next(batches, None)
            if batch is None:
                return
            yield {name: _tensor(batch[name], spec) for name, spec in self._specs.items()}

    def _batches(self) -> Iterator[Batch]:
        loader, length = self._loader, self._loader._length
        if length is None:
            # A state from an epoch's last batch leaves an empty pass, which would stop Keras.
            batches = loader._dicts()
            first = next(batches, None)
            yield from loader._dicts() if first is None else [first]
            yield from batches
            return
        # The cardinality is a promise, so a pass that resumes part way runs on into the next epoch.
        batches = loader._dicts()
        for _ in range(length):
            batch = next(batches, None)
            if batch is None:
                batches = loader._dicts()
                batch = next(batches)
            yield batch


def _names(fields: _Fields) -> Sequence[str]:
    return [fields] if isinstance(fields, str) else fields


def _specs(loader: Loader, names: Sequence[str]) -> dict[str, Any]:
    """Takes each field's spec from the plan, and only where that is silent from a batch."""
    output = loader._cursor.output()
    members = {name: _members(name, type_) for name, type_ in output.fields.items()}
    types = {path: type_ for leaves in members.values() for path, type_ in leaves.items()}
    types |= {name: type_ for name, type_ in output.fields.items() if not members[name]}
    declared = {name: _declared(type_) for name, type_ in types.items()}
    declared["key"] = tf.TensorSpec([None] if output.batch_size else [], tf.string)
    specs = {name: declared.get(name) for name in names or declared}
    if all(spec is not None for spec in specs.values()) and (names or not output.open):
        return specs
    batch = _peek(loader)
    if missing := [name for name in names if name not in batch]:
        raise PipelineError(f"a batch has no field {missing[0]!r}, only {', '.join(batch)}")
    leaves = [
        path
        for name, value in batch.items()
        for path in members.get(name) or paths.leaves({name: value})
    ]
    return {
        name: declared.get(name) or _observed(name, batch[name], types.get(name, {}))
        for name in names or leaves
    }


def _members(name: str, type_: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the types of the leaves of a field's objects, which take the field's place."""
    members = type_.get("present", type_).get("members", {})
    return {
        f"{name}.{path}": member.get("type", {})
        for path, member in members.items()
        if not member.get("objects")
    }


def _declared(type_: Mapping[str, Any]) -> Any:
    if type_.get("kind") in ("string", "bytes"):
        return tf.TensorSpec([], tf.string)
    if "dtype" not in type_ or "shape" not in type_:
        return None
    return tf.TensorSpec([None if size < 0 else size for size in type_["shape"]], type_["dtype"])


def _observed(name: str, value: Any, type_: Mapping[str, Any]) -> Any:
    """One batch shows a field's dtype and rank. It cannot show that a size never changes."""
    if isinstance(value, str | bytes):
        return tf.TensorSpec([], tf.string)
    if isinstance(value, np.ndarray | np.generic):
        sizes = type_.get("shape") or [-1] * value.ndim
        return _declared({"dtype": value.dtype.name, "shape": sizes})
    first = value[0] if isinstance(value, list) and value else None
    if isinstance(first, str | bytes):
        return tf.TensorSpec([None], tf.string)
    if isinstance(first, np.ndarray) and (first.ndim == 1 or type_.get("role") == "boxes"):
        return tf.RaggedTensorSpec([None, None, *first.shape[1:]], first.dtype, ragged_rank=1)
    raise PipelineError(
        f"the field {name!r} fits no tensor: pad it with batch(fields=), or name the fields "
        "that you need in x= and y="
    )


def _peek(loader: Loader) -> Batch:
    """Returns a batch, and leaves the loader where it stood."""
    state = loader.state_dict()
    try:
        batch: Batch | None = next(loader._dicts(), None) or next(loader._dicts(), None)
    finally:
        loader.load_state_dict(state)
    if batch is None:
        raise PipelineError("the loader gives no batch, so the types of its fields are not known")
    return batch


def _tensor(value: Any, spec: Any) -> Any:
    if isinstance(spec, tf.RaggedTensorSpec):
        lengths = [len(rows) for rows in value]
        return tf.RaggedTensor.from_row_lengths(np.concatenate(value), lengths, validate=False)
    return value
