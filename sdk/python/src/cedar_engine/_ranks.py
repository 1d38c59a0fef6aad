"""What only this process can know of its rank. The engine completes it: see internal/launcher."""

from __future__ import annotations

import os
import sys
from typing import Any, NamedTuple

from ._engine import Engine
from ._platform import register_at_fork
from .errors import PipelineError

_inherited_group = False


class Layout(NamedTuple):
    rank: int
    world_size: int
    local_ranks: int  # the job's processes on this machine; 0 for several, of unknown number
    job: str  # empty unless a launcher names the job
    origin: str
    provisional: bool  # It is a guess, by which no pass may run.

    @property
    def settled(self) -> bool:
        """Whether anything has named the ranks. If not, a process group may be about to."""
        return not self.provisional and self.origin != "default"

    def options(self) -> dict[str, int]:
        """Returns the layout as the engine's ``open`` takes it."""
        return {"rank": self.rank, "world_size": self.world_size, "local_ranks": self.local_ranks}

    def opens_like(self, other: Layout) -> bool:
        """Returns whether a pipeline that was opened for one serves the other."""
        return (self.options(), self.job) == (other.options(), other.job)


def process_group() -> Any:
    """Returns torch.distributed if it is initialized. It never imports torch."""
    distributed = sys.modules.get("torch.distributed")
    ready = distributed is not None and distributed.is_available() and distributed.is_initialized()
    return distributed if ready else None


def has_own_group() -> bool:
    """Returns whether this process has joined a group, and not inherited one by a fork."""
    return not _inherited_group and _group() is not None


def known(rank: int | None, world_size: int | None) -> dict[str, Any]:
    """Returns all that the layout depends on."""
    return {
        "rank": None if rank is None else int(rank),
        "world_size": None if world_size is None else int(world_size),
        "group": _group(),
        "environ": [f"{name}={value}" for name, value in os.environ.items()],
    }


def find(
    engine: Engine, rank: int | None, world_size: int | None, provisional: bool = False
) -> Layout:
    """Returns the layout as of this moment. Any engine will do, with or without a pipeline."""
    _refuse_dataloader_worker(rank)
    return Layout(**engine.call("layout", **known(rank, world_size), provisional=provisional))


def connect(
    server: str | None,
    rank: int | None,
    world_size: int | None,
    provisional: bool = False,
    may_share: bool = True,
) -> tuple[Engine, Layout]:
    """Returns the layout, and a new session with the engine that should run its pipeline."""
    engine = Engine(server)
    try:
        layout = find(engine, rank, world_size, provisional)
    except BaseException:
        engine.close()
        raise
    if may_share and server is None and layout.local_ranks != 1:
        engine.close()
        engine = Engine(job=layout.job)
    return engine, layout


def _group() -> dict[str, Any] | None:
    if (group := process_group()) is not None:
        rank, world_size = group.get_rank(), group.get_world_size()
        return {"rank": rank, "world_size": world_size, "origin": "torch.distributed"}
    # jax.process_index() would start JAX's back ends, and wait for all processes to do the same.
    jax = getattr(sys.modules.get("jax._src.distributed"), "global_state", None)
    if jax is not None and jax.client is not None:
        rank, world_size = jax.process_id, jax.num_processes
        return {"rank": rank, "world_size": world_size, "origin": "jax.distributed"}
    return None


def _note_fork() -> None:
    global _inherited_group
    _inherited_group = _group() is not None


register_at_fork(after_in_child=_note_fork)


def _refuse_dataloader_worker(rank: int | None) -> None:
    data = sys.modules.get("torch.utils.data")
    worker = data.get_worker_info() if data is not None else None
    if worker is not None and worker.num_workers > 1 and rank is None:
        raise PipelineError(
            f"each of this DataLoader's {worker.num_workers} workers would repeat every sample. "
            "Iterate over the loader directly; it has workers of its own"
        )
