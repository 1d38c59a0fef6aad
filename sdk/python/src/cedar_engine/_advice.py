"""Tells users of PyTorch and tf.data what to write in place of what they are used to."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

_RANKS = "each rank gets its share by rank= and world_size=, and .shuffle() shuffles"
_DATALOADER_ARGUMENTS = {
    "batch_size": "add .batch(size) to the pipeline",
    "collate_fn": "give .batch() its fields=, or add .map(function) after it",
    "drop_last": "add .batch(size, drop_last=True) to the pipeline",
    "generator": "give the source a seed=",
    "num_workers": "leave it out, as the number is automatic, or pass workers=",
    "persistent_workers": "leave it out, as workers last as long as the loader",
    "prefetch_factor": "leave it out, as prefetching is automatic",
    "sampler": _RANKS,
    "shuffle": "add .shuffle() to the pipeline",
    "worker_init_fn": "leave it out, as every step is seeded for each sample",
}
DATALOADER_ATTRIBUTES = {
    "batch_size": 'a batch has len(batch["key"]) samples',
    "dataset": 'use loader.classes, and count samples by len(batch["key"]) or batch["valid"]',
}
TF_DATA_METHODS = {
    "bucket_by_sequence_length": "use .bucket()",
    "cache": "leave it out, as caching is automatic, or see .tuning(cache=)",
    "interleave": "give the source a glob or a list of paths",
    "padded_batch": 'use .batch(size, fields={"tokens": {"pad_value": 0}})',
    "prefetch": "leave it out, as prefetching is automatic",
    "shard": "leave it out, as each rank gets its share by loader(rank=, world_size=)",
}


def refuses_dataloader_arguments(function: _Function) -> _Function:
    """Makes a function answer each argument of ``DataLoader`` with what replaces it."""

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        lines = [f"{n}=: {advice}" for n, advice in _DATALOADER_ARGUMENTS.items() if n in keywords]
        if lines:
            raise TypeError("\n  ".join([f"{function.__name__}() does not take", *lines]))
        return function(*arguments, **keywords)

    return cast(_Function, checked)


def no_operator(
    family: str, name: str, names: Sequence[str], counterparts: Mapping[str, str]
) -> AttributeError:
    """Returns the error for a name that a family's module lacks."""
    known = {valid: f"did you mean {family}.{valid}?" for valid in names} | dict(counterparts)
    folded = {_fold(valid): advice for valid, advice in known.items()}
    # A lower cutoff would offer one random_ transform for another.
    near = difflib.get_close_matches(_fold(name), folded, n=1, cutoff=0.85)
    advice = folded[near[0]] if near else "ce.from_torchvision(transform) runs any of torchvision's"
    # With no name, the traceback adds no guess of its own.
    return AttributeError(f"there is no {family}.{name}; {advice}", name="")


def _fold(name: str) -> str:
    return name.replace("_", "").lower()
