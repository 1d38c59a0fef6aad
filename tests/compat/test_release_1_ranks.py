"""Checkpoints of four ranks of the first release, with what that release delivered after them.

Each file has the ranks' own checkpoints, their merge, and a digest of each later global batch.
"""

import gzip
import hashlib
import io
import json
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import cedar_engine as ce

FROZEN = Path(__file__).parent / "testdata/v1/ranks"
GLOBAL_BATCH = 8
STEPS_PER_EPOCH = {"blocks": None, "packed": 20, "streamed": 150}


def write_data(folder):
    for shard in range(40):
        ids = [1000 * shard + i for i in range(5 + shard % 7)]
        rows = [json.dumps({"id": n, "tokens": list(range(n, n + 1 + n % 9))}) + "\n" for n in ids]
        (folder / f"{shard:02}.jsonl.gz").write_bytes(
            gzip.compress("".join(rows).encode(), mtime=0)
        )
    for shard in range(12):
        with tarfile.open(folder / f"{shard:02}.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
            for i in range(300 if shard % 4 == 0 else 20 + shard):
                text = str(1000 * shard + i).encode()
                member = tarfile.TarInfo(f"{shard}-{i}.id")
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text))


def open_rank(name, folder, rank, world):
    rows = ce.jsonl(folder / "*.jsonl.gz", shuffle_by="block", seed=5).shuffle()
    pipeline = {
        "blocks": rows.select("id"),
        "packed": rows.pack(16),
        "streamed": ce.webdataset(folder / "*.tar", stream=True, seed=5).shuffle(),
    }[name]
    return pipeline.batch(GLOBAL_BATCH // world).loader(
        rank=rank, world_size=world, steps_per_epoch=STEPS_PER_EPOCH[name]
    )


def global_batches(loaders):
    """Digests the real rows of each step, to the end of the epoch."""
    for batches in zip(*loaders, strict=True):
        rows = [
            (key, batch["tokens" if "tokens" in batch else "id"][i].tolist())
            for batch in batches
            for i, key in enumerate(batch["key"])
            if batch["valid"][i]
        ]
        yield hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:8]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    write_data(folder)
    return folder


@pytest.mark.parametrize("world", [4, 2])
@pytest.mark.parametrize("name", STEPS_PER_EPOCH)
def test_they_resume_to_the_same_global_batches(name, world, folder):
    frozen = json.loads((FROZEN / f"{name}.json").read_text())
    states = frozen["ranks"] if world == 4 else [frozen["merged"]] * world
    with ExitStack() as stack:
        loaders = [stack.enter_context(open_rank(name, folder, r, world)) for r in range(world)]
        for loader, state in zip(loaders, states, strict=True):
            loader.load_state_dict(state)
        assert " ".join(global_batches(loaders)) == frozen["rest_of_epoch"]
        # A checkpoint of this release must carry the order on.
        states = [loader.state_dict() for loader in loaders]
        loaders = [stack.enter_context(open_rank(name, folder, r, world)) for r in range(world)]
        for loader, state in zip(loaders, states, strict=True):
            loader.load_state_dict(state)
        assert " ".join(global_batches(loaders)) == frozen["next_epoch"]
