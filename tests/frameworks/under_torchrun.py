"""What test_torchrun.py launches: the examples, with a log of the batches that each rank takes.

Starting a process costs more than training, so one launch does several runs.
"""

import contextlib
import json
import os
import signal
import sys
from pathlib import Path

import psutil
import torch.distributed as dist

import cedar_engine as ce
from cedar_engine._pass import Pass

FILES = [Path("a.jsonl"), Path("b.jsonl")]


@contextlib.contextmanager
def logged(name, kill_after=None):
    """Writes NAME-RANK.jsonl. Rank 1 dies when it asks for a batch past kill_after."""
    original, rank, taken = Pass._next, os.environ["RANK"], []

    def spy(batches):
        if len(taken) == kill_after and rank == "1":
            os.kill(os.getpid(), signal.SIGKILL)
        batch = original(batches)
        if batch is not None:
            taken.append(batch["key"])
            print(json.dumps([batch["key"], batch["tokens"].tolist()]), file=log, flush=True)
        return batch

    with open(f"{name}-{rank}.jsonl", "w") as log:
        Pass._next = spy
        yield
        Pass._next = original


def count_engines():
    """Saves how many engines run below torchrun while both ranks have a loader."""
    with ce.jsonl(FILES[0]).loader():
        dist.barrier()
        commands = [p.cmdline() for p in psutil.Process().parent().children(recursive=True)]
        Path(f"engines-{dist.get_rank()}").write_text(str(sum("attach" in c for c in commands)))
        dist.barrier()


def ddp_killed():
    import torch_ddp

    dist.init_process_group("gloo")
    count_engines()
    with logged("unbroken"):
        torch_ddp.train(FILES, Path("unbroken.pt"))
    with logged("killed", kill_after=17):
        torch_ddp.train(FILES, Path("run.pt"))


def ddp_resumed():
    import torch_ddp

    sys.argv[1:] = [*map(str, FILES), "--checkpoint", "run.pt"]
    with logged("resumed"):
        torch_ddp.main()


def trainer():
    import huggingface_lm

    sys.argv[1:] = ["a.jsonl", "--output", "unbroken"]
    with logged("unbroken"):
        huggingface_lm.main()
    if dist.get_rank() == 0:
        Path("resumed").mkdir()
        Path("unbroken/checkpoint-4").rename("resumed/checkpoint-4")
    dist.barrier()
    sys.argv[1:] = ["a.jsonl", "--output", "resumed", "--resume"]
    with logged("resumed"):
        huggingface_lm.main()
    predict()
    dist.destroy_process_group()


def predict():
    """Saves the labels that an evaluation of 11 samples sees, and what it refuses."""
    import transformers

    from cedar_engine.huggingface import Trainer, causal_lm

    model = transformers.LlamaForCausalLM.from_pretrained("unbroken/checkpoint-12")
    args = transformers.TrainingArguments("predicted", use_cpu=True)
    rows, seen = ce.tokens("eleven.npy", length=4).batch(4), {}
    for name, options in {
        "shared": {},
        "whole": {"world_size": 1},
        "uneven": {"even": False},
    }.items():
        with rows.loader(**options) as loader:
            try:
                result = Trainer(model, args, to_inputs=causal_lm).predict(loader)
                seen[name] = result.label_ids.ravel().tolist()
            except ce.PipelineError as error:
                seen[name] = str(error)
    Path(f"predicted-{dist.get_rank()}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
