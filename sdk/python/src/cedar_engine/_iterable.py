"""Starts a pipeline from something that can only be iterated over."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ._pipeline import Pipeline, from_source
from ._step import Call, Step


def from_iterable(
    iterable: Any,
    *,
    shards: int | None = None,
    split_by_rank: bool | None = None,
    fields: Sequence[str] | None = None,
    seed: int | None = None,
) -> Pipeline:
    """Starts a pipeline from an IterableDataset, a Hugging Face stream, or a function that returns
    an iterator. Items become samples as in ``from_dataset``.

    Args:
        iterable: It is iterated anew in each epoch, in a worker process.
        shards: Reads it in this many parts, which ranks and workers share. It must then split
            itself by ``get_worker_info()``, or be a function of ``(shard, shards)``. A Hugging
            Face stream has shards of its own.
        split_by_rank: True says that it gives only this rank's part, and False that it is the same
            on all ranks. The default is True if it holds and uses a rank and a world size.
        fields: Names the parts of a tuple.
        seed: The pipeline's seed.
    """
    # These import NumPy, which a builder does without.
    from .callables import hugging_face_streams, iterables
    from .callables.identity import Identity

    _check(iterable, shards)
    names = None if fields is None else (fields,) if isinstance(fields, str) else tuple(fields)
    stream: hugging_face_streams.HuggingFaceStream | iterables.PlainStream
    if hugging_face_streams.is_stream(iterable):
        stream = hugging_face_streams.HuggingFaceStream(iterable, shards, split_by_rank, names)
        sharing, identity, shuffles = stream.sharing, Identity(stream), stream.needs_shuffle
    else:
        identity, shuffles = Identity(iterable), False
        sharing = iterables.plain_sharing(iterable, identity, shards or 1, split_by_rank)
        stream = iterables.PlainStream(iterable, sharing, names)
    if sharing.per_rank or split_by_rank is not None:
        name = getattr(iterable, "__qualname__", type(iterable).__qualname__)
        stream.code = f"{name} {names} {sharing.per_rank}"
    call = Call(
        stream, "source", on_all_ranks=None if sharing.per_rank else stream.code or identity.digest
    )
    pipeline = from_source(Step("iterable", call=call), seed)
    return pipeline.shuffle(id="stream_shuffle") if shuffles else pipeline


def _check(iterable: Any, shards: int | None) -> None:
    kind = type(iterable).__name__
    bases = {base.__name__ for base in type(iterable).__mro__}
    if shards is not None and (type(shards) is not int or not 1 <= shards <= 1 << 20):
        raise ValueError(f"shards must be an integer from 1 to 1,048,576, not {shards!r}")
    if "IterableDatasetDict" in bases:
        raise TypeError('from_iterable takes one dataset: pick a split, as in dataset["train"]')
    if "DataLoader" in bases:
        raise TypeError("from_iterable takes samples, not batches: pass the DataLoader's dataset")
    if isinstance(iterable, Mapping) or "DataFrame" in bases:
        raise TypeError(f"iterating over a {kind} gives the names of its columns: use from_table")
    if isinstance(iterable, Iterator) and "IterableDataset" not in bases:
        raise TypeError(
            f"a {kind} can be read only once, and only in this process: pass the function that "
            "makes it, as in from_iterable(read) or from_iterable(lambda: read(path))"
        )
    if isinstance(iterable, str | bytes) or not (
        isinstance(iterable, Iterable) or callable(iterable)
    ):
        raise TypeError(
            f"from_iterable needs an iterable or a function that returns one, not a {kind}; "
            "for a dataset with len() and [index], use from_dataset"
        )
    if isinstance(iterable, Iterable):
        return
    try:
        signature = inspect.signature(iterable)
    except ValueError:  # a built-in
        return
    if not any(_accepts(signature, *given) for given in ((), (0, 1))):
        raise TypeError(
            f"the function must take no arguments, or (shard, shards), and not {signature}: "
            "give it the others with functools.partial"
        )
    if shards is None and not _accepts(signature):
        raise TypeError(
            f"the function takes {signature}, so pass shards= to say how many there are"
        )


def _accepts(signature: inspect.Signature, *arguments: int) -> bool:
    try:
        signature.bind(*arguments)
    except TypeError:
        return False
    return True
