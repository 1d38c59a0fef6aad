"""Two ranks under torch's launchers: the DDP and Trainer examples, and the command."""

import json
import re
import runpy
import sys
from pathlib import Path

import launched
import numpy as np
import pytest
import torch

FLAGS = ["--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=29500"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", *FLAGS]


@pytest.fixture
def torchrun(launch):
    script = Path(__file__).with_name("under_torchrun.py")
    return lambda run, status=0: launch(*TORCHRUN, script, run, status=status)


def global_batches(folder, name):
    """Each step's (key, tokens) rows, rank after rank."""
    logs = [(folder / f"{name}-{rank}.jsonl").read_text().splitlines() for rank in range(2)]
    return [
        [row for line in step for row in zip(*json.loads(line), strict=True)]
        for step in zip(*logs, strict=True)
    ]


def test_ddp_is_killed_and_resumes_at_any_world_size(torchrun, documents, repo, tmp_path):
    killed = torchrun("ddp_killed", status=1)
    assert "SIGKILL" in killed.stderr
    assert [(tmp_path / f"engines-{rank}").read_text() for rank in range(2)] == ["1", "1"]
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", killed.stdout)]
    assert losses[5] < losses[0] / 2
    unbroken, saved = global_batches(tmp_path, "unbroken"), torch.load(tmp_path / "run.pt")
    assert (len(unbroken), saved["step"]) == (30, 15)
    assert {key[0] for batch in unbroken for key, _ in batch} == {"0", "1"}

    torchrun("ddp_resumed")
    assert global_batches(tmp_path, "resumed") == unbroken[15:]
    got, want = (torch.load(tmp_path / name)["model"] for name in ("run.pt", "unbroken.pt"))
    torch.testing.assert_close(got, want, rtol=0, atol=0)

    packed_rows = runpy.run_path(repo / "examples/frameworks/torch_ddp.py")["packed_rows"]
    for world in (1, 4):
        steps = [[] for _ in range(15)]
        for rank in range(world):
            rows = packed_rows(documents, world)
            with rows.loader(rank=rank, world_size=world, steps_per_epoch=10) as loader:
                loader.load_state_dict(saved["loader"])
                batches = [batch for _ in range(loader.epoch, 3) for batch in loader]
            for step, batch in zip(steps, batches, strict=True):
                step += zip(batch["key"], batch["tokens"].tolist(), strict=True)
        assert steps == unbroken[15:]


@pytest.mark.slow
def test_trainer_shards_once_and_resumes_without_replay(torchrun, documents, tmp_path):
    np.save(tmp_path / "eleven.npy", np.arange(44, dtype=np.uint16))
    torchrun("trainer")

    # 12 steps of 2 batches. A second sharding, or a replay, would take more from the loader.
    unbroken = global_batches(tmp_path, "unbroken")
    assert len(unbroken) == 24
    assert all(batch[:4] != batch[4:] and len(batch) == 8 for batch in unbroken)
    assert global_batches(tmp_path, "resumed") == unbroken[8:]
    ends = [tmp_path / run / "checkpoint-12" for run in ("unbroken", "resumed")]
    assert len({(end / "model.safetensors").read_bytes() for end in ends}) == 1
    history = json.loads((ends[0] / "trainer_state.json").read_text())["log_history"]
    assert history[-1]["loss"] < 0.8 * history[0]["loss"]

    for rank in range(2):
        seen = json.loads((tmp_path / f"predicted-{rank}.json").read_text())
        assert seen["shared"] == seen["whole"] == list(range(44))
        assert "evaluate with world_size=1" in seen["uneven"]


@pytest.mark.slow
def test_spawned_ranks_that_open_before_their_group_share_an_engine(launch, tmp_path):
    launched.write_rows(tmp_path)
    launch(sys.executable, launched.__file__, 2, "spawn")
    launched.check_reports(tmp_path, 2)


@pytest.mark.slow
def test_torchrun_starts_the_command(launch, engine, cli, tmp_path):
    launched.write_rows(tmp_path)
    run = ["run", tmp_path / "rows.yaml", "--json", "--digest"]
    lines = launch(*TORCHRUN, "--no-python", engine, *run).stdout.splitlines()
    apart = [cli(*run, "--rank", rank, "--world-size", 2).stdout for rank in range(2)]
    got, want = ({json.loads(line)["digest"] for line in group} for group in (lines, apart))
    assert got == want and len(got) == 2
