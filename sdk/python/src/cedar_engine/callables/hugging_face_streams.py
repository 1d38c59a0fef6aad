"""A streaming dataset of Hugging Face's, by its own shards and states.

Such a dataset is a tree of iterables. Their types tell whether its shards, read one by one, give
the samples that the whole does, and whether its ``state_dict`` is exact.
"""

from __future__ import annotations

import copy
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..plugin_sdk import datasets
from ..plugin_sdk.rand import derive
from ..plugin_sdk.seeding import Seeder
from ..plugin_sdk.streams import Start, Stream
from . import isolation
from .identity import Identity
from .iterables import Reading, Sharing

# These do the same to each shard, whatever the others hold.
_SEPARABLE = {
    *("", "Arrow", "RebatchedArrow", "SelectColumnsIterable", "Mapped", "Filtered", "Formatted"),
    *("BufferShuffled", "InterleavedShards", "VerticallyConcatenatedMultiSources"),
}
_LARGEST_SEED = 1 << 64  # NumPy takes 128 bits from the system where it is given none.


def is_stream(value: Any) -> bool:
    """Reports whether a value is one, without importing the library."""
    library = sys.modules.get("datasets")
    return hasattr(library, "DatasetDict") and type(value) is vars(library)["IterableDataset"]


class HuggingFaceStream(Stream):
    """Holds the dataset's parts without its position, which would change its identity."""

    def __init__(
        self,
        dataset: Any,
        shards: int | None,
        per_rank: bool | None,
        fields: tuple[str, ...] | None,
    ) -> None:
        if dataset._starting_state_dict:
            raise ValueError(
                "the stream has loaded a state; pass it as it starts, and use the loader's "
                "state_dict() and load_state_dict() to resume"
            )
        self._kind, self._fields = type(dataset), fields
        self._parts = {name: v for name, v in vars(dataset).items() if "hffs_cache" not in name}
        tree = _fresh(dataset._ex_iterable)
        self._parts |= {"_ex_iterable": tree, "_state_dict": None, "_epoch": dataset.epoch}
        self._classes = datasets.classes(dataset)
        nodes = list(_nodes(tree))
        kinds = set(map(_kind, nodes))
        held = [node.generator for node in nodes if hasattr(node, "generator")]
        unseeded = any(
            getattr(g.bit_generator.seed_seq, "entropy", 0) >= _LARGEST_SEED for g in held
        )

        self.sharing = Sharing(per_rank=bool(per_rank))
        if (split := dataset._distributed) is not None and split.world_size > 1:
            self.sharing = Sharing(1, True, (split.rank, split.world_size))
        obstacle = next(filter(None, map(_obstacle, nodes)), None)
        separable = obstacle is None and self.sharing.made_for is None
        if shards is not None and (shards > dataset.num_shards or self.sharing.made_for):
            raise ValueError(f"this stream cannot be cut into {shards} shards; leave shards= out")
        self.sharing.shards = shards or (dataset.num_shards if separable else 1)
        self.sharing.advice = (
            f"With its {obstacle}, single shards would give other samples; shards= accepts that"
            if obstacle
            else "Give it more files, or call its reshard()"
        )

        self._buffered = "BufferShuffled" in kinds
        # Which samples take and skip keep depends on the order, so that must stay as it is.
        self._follows_epoch = self._buffered and not kinds & {"Take", "Skip"}
        self._reseeded = self._buffered and separable and (self.sharing.shards > 1 or unseeded)
        if self._reseeded:
            _sort_shards(tree)
        else:
            self._seeds = [repr(generator.bit_generator.state) for generator in held]
            if unseeded:
                self.sharing.unshareable = "its shuffle or interleave has no seed. Give that one"

    @property
    def needs_shuffle(self) -> bool:
        """Whether the pipeline has to shuffle the shards, in the dataset's place."""
        return self._reseeded and self._parts["_ex_iterable"].num_shards > 1

    def describe(self) -> dict[str, Any]:
        return {
            "len": 0,
            "classes": self._classes,
            "stream": self.sharing.describe(not self._buffered),
        }

    def open(self, start: Start, seeder: Seeder) -> Reading:
        def make() -> Any:
            tree = _fresh(self._parts["_ex_iterable"])
            for node in _nodes(tree) if self._reseeded else ():
                if hasattr(node, "generator"):
                    node.generator = np.random.default_rng(random.getrandbits(63))
            dataset = object.__new__(self._kind)
            dataset.__setstate__(self._parts | {"_ex_iterable": tree})
            if self.sharing.shards > 1:
                dataset = dataset.shard(self.sharing.shards, start.shard)
            if self._follows_epoch:
                dataset.set_epoch(start.epoch)
            return dataset

        seed = derive(derive(start.seed, start.shard), start.rank if self.sharing.per_rank else 0)
        reading = Reading(
            make, start, self.sharing, isolation.Randomness(seeder, seed), self._fields
        )
        reading.uses_state = not self._buffered  # Its state leaves out what is in the buffer.
        return reading


def _kind(node: Any) -> str:
    return type(node).__name__.removesuffix("ExamplesIterable")


def _obstacle(node: Any) -> str | None:
    """Names what makes a step's result depend on more than one shard."""
    if (kind := _kind(node)) not in _SEPARABLE:
        return "interleave" if "Cycling" in kind else kind.lower()
    flags = ("with_indices", "drop_last_batch", "is_batch_accumulate_arrow_table_function")
    return next((flag for flag in flags if getattr(node, flag, False)), None)


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    inner = (
        [node.ex_iterable] if hasattr(node, "ex_iterable") else getattr(node, "ex_iterables", ())
    )
    for child in inner:
        yield from _nodes(child)


def _fresh(node: Any) -> Any:
    """Copies a tree, as it is before anything has been read."""
    node = copy.copy(node)
    for name in ("_state_dict", "_original_state_dict", "_interleaved"):
        setattr(node, name, None)
    if hasattr(node, "ex_iterable"):
        node.ex_iterable = _fresh(node.ex_iterable)
    elif hasattr(node, "ex_iterables"):
        node.ex_iterables = list(map(_fresh, node.ex_iterables))
    return node


def _sort_shards(tree: Any) -> None:
    """Undoes the shuffle of a tree's shards, which may have had another seed on each rank."""
    for node in reversed(list(_nodes(tree))):
        if hasattr(node, "ex_iterables"):
            node.ex_iterables.sort(key=lambda child: Identity(child).digest)
        elif hasattr(node, "kwargs"):
            lists = {name: value for name, value in node.kwargs.items() if isinstance(value, list)}
            shards = sorted(zip(*lists.values(), strict=True), key=lambda s: Identity(s).digest)
            node.kwargs = node.kwargs | dict(
                zip(lists, map(list, zip(*shards, strict=True)), strict=False)
            )
