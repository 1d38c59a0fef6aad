"""Finding this process's rank, and what ranks do together."""

from __future__ import annotations

import os
import sys
from typing import Any, NamedTuple

from .errors import PipelineError


class Ranks(NamedTuple):
    rank: int
    world_size: int
    local_ranks: int  # the ranks that share this machine's cores and memory
    origin: str


def process_group() -> Any:
    """Returns torch.distributed if it is initialized. It never imports torch."""
    distributed = sys.modules.get("torch.distributed")
    ready = distributed is not None and distributed.is_available() and distributed.is_initialized()
    return distributed if ready else None


def discover(rank: int | None, world_size: int | None) -> Ranks:
    """Takes the rank from the arguments, else torch.distributed, else the environment."""
    _refuse_dataloader_worker(rank)
    local_ranks = _from_environment("LOCAL_WORLD_SIZE") or 1
    if world_size == 1 and rank is None:
        rank = 0
    if rank is not None and world_size is not None:
        return Ranks(int(rank), int(world_size), local_ranks, "the arguments")
    if (group := process_group()) is not None:
        found, origin = (group.get_rank(), group.get_world_size()), "torch.distributed"
    else:
        found = (_from_environment("RANK"), _from_environment("WORLD_SIZE"))
        origin = "default" if found == (None, None) else "the environment"
    rank = found[0] if rank is None else rank
    world_size = found[1] if world_size is None else world_size
    if world_size is None:
        world_size = 1
    if rank is None and world_size > 1:
        raise PipelineError(
            f"the world size is {world_size} but the rank is not known: pass rank=, or set RANK"
        )
    return Ranks(int(rank or 0), int(world_size), local_ranks, origin)


def _from_environment(name: str) -> int | None:
    text = os.environ.get(name)
    try:
        return int(text) if text else None
    except ValueError:
        raise PipelineError(f"{name} must be an integer, not {text!r}") from None


def _refuse_dataloader_worker(rank: int | None) -> None:
    data = sys.modules.get("torch.utils.data")
    worker = data.get_worker_info() if data is not None else None
    if worker is not None and worker.num_workers > 1 and rank is None:
        raise PipelineError(
            f"each of this DataLoader's {worker.num_workers} workers would repeat every sample. "
            "Iterate over the loader directly; it has workers of its own"
        )
