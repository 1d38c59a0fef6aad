"""Opens loaders before a process group exists: `under_process_groups.py torch` or `jax`."""

import multiprocessing
import os
import sys

import numbered_rows
import pytest

import cedar_engine as ce

KIND = "endless python"


def numbers_of(loader):
    return [batch["n"].tolist() for batch in loader]


def check_ranks(rank, join, *sent):
    """Does all that a script might do early, and then has `join` make the group."""
    rows, options = numbered_rows.pipeline(KIND, 3)
    loader, alone = rows.loader(**options), numbered_rows.source().batch(4).loader(world_size=1)
    assert (len(loader), loader.world_size) == (4, 1)
    loader.load_state_dict(loader.state_dict())
    if rank == 0:
        next(iter(loader))
    join()
    with rows.loader(rank=rank, world_size=2, **options) as told:
        want = [numbers_of(told), numbers_of(told)]
    for each in (loader, *sent):
        assert (each.rank, each.world_size) == (rank, 2)
        assert [numbers_of(each), numbers_of(each)] == want
    assert len(numbers_of(alone)) == 12


def torch_rank(rank, sent):
    import torch.distributed as dist

    with pytest.raises(ce.EngineError, match="initialize its process group first"):
        iter(sent)
    address = "tcp://127.0.0.1:29500"
    check_ranks(rank, lambda: dist.init_process_group("gloo", address, None, 2, rank), sent)
    if (child := os.fork()) == 0:  # It inherits the group, and is no rank.
        with pytest.raises(ce.EngineError, match="after a fork"):
            iter(sent)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

    uneven = numbered_rows.loader("filtered", 4, even=False)
    batches = iter(uneven)
    list(batches) if rank == 0 else next(batches)
    state = ce.gather_state(uneven)
    rest = numbers_of(batches)
    uneven.load_state_dict(state)
    assert numbers_of(uneven) == rest
    dist.destroy_process_group()
    assert sent.rank == rank


def jax_rank(rank):
    import jax
    from jax._src import xla_bridge

    join = jax.distributed.initialize
    check_ranks(
        rank, lambda: join("127.0.0.1:29500", 2, rank, cluster_detection_method="deactivate")
    )
    assert not xla_bridge.backends_are_initialized() and "torch" not in sys.modules
    assert jax.process_index() == rank


if __name__ == "__main__" and sys.argv[1] == "torch":
    import torch

    with numbered_rows.loader(KIND, 3) as loader:
        torch.multiprocessing.spawn(torch_rank, (loader,), nprocs=2)
elif __name__ == "__main__":
    spawn = multiprocessing.get_context("spawn")
    ranks = [spawn.Process(target=jax_rank, args=(rank,)) for rank in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    assert [process.exitcode for process in ranks] == [0, 0]
