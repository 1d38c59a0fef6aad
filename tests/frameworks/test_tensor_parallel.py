"""The Trainer gives the processes that share a model the same batches."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.slow
def test_a_group_gets_its_data_parallel_ranks_batches(launch, tmp_path):
    np.save(tmp_path / "eleven.npy", np.arange(44, dtype=np.uint16))
    flags = ["--nproc-per-node=4", "--master-addr=127.0.0.1", "--master-port=29500"]
    script = Path(__file__).with_name("under_tensor_parallel.py")
    launch(sys.executable, "-m", "torch.distributed.run", *flags, script)
    seen = [json.loads((tmp_path / f"seen-{rank}.json").read_text()) for rank in range(4)]
    assert seen[0]["keys"] == seen[1]["keys"] and seen[2]["keys"] == seen[3]["keys"]
    assert len({*seen[0]["keys"], *seen[2]["keys"]}) == 8
    assert all(own["labels"] == list(range(44)) for own in seen)
    assert "data-parallel rank 0" in seen[1]["refused"]
