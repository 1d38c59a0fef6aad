"""Trains a bigram model with PyTorch DDP. Run it again after a kill, and it resumes exactly.

    torchrun --nproc-per-node 2 examples/frameworks/torch_ddp.py A.jsonl B.jsonl --checkpoint run.pt

Each line of the files is like {"tokens": [5, 17, 3]}. A resume may have 1, 2 or 4 processes.
"""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import cedar_engine as ce

GLOBAL_BATCH = 8


def packed_rows(files: list[Path], world_size: int) -> ce.Pipeline:
    return (
        ce.mix([ce.jsonl(file) for file in files], seed=42)
        .shuffle()
        .filter(ce.filter(min_length=4), field="tokens")
        .pack(32)
        .batch(GLOBAL_BATCH // world_size)
        .with_lanes(4)  # Any world size that divides the lanes reads the same stream.
    )


def train(files: list[Path], checkpoint: Path, epochs: int = 3, vocabulary: int = 256) -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(vocabulary, 16), nn.Linear(16, vocabulary))
    replica = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.03)

    rows = packed_rows(files, dist.get_world_size())
    with rows.loader(format="torch", steps_per_epoch=10) as loader:
        step = 0
        if checkpoint.exists():
            saved = torch.load(checkpoint, weights_only=True)
            model.load_state_dict(saved["model"])
            optimizer.load_state_dict(saved["optimizer"])
            loader.load_state_dict(saved["loader"])
            step = saved["step"]

        for _ in range(loader.epoch, epochs):
            for batch in loader:
                tokens = batch["tokens"].long()
                # Position 0 starts another sequence, which the token before it cannot predict.
                targets = tokens.masked_fill(batch["positions"] == 0, -100)[:, 1:]
                loss = nn.functional.cross_entropy(replica(tokens[:, :-1]).mT, targets)
                optimizer.zero_grad()
                torch.autograd.backward(loss)
                optimizer.step()
                step += 1
                if step % 5 == 0:
                    state = ce.gather_state(loader)  # Every rank must call it.
                    if loader.rank == 0:
                        parts = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                        save({**parts, "loader": state, "step": step}, checkpoint)
                        print(f"step {step}: loss {loss.item():.3f}")


def save(state: object, file: Path) -> None:
    """Writes beside the file and renames, so that a kill leaves the last checkpoint whole."""
    partial = file.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--checkpoint", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--vocabulary", type=int, default=256)
    args = parser.parse_args()
    dist.init_process_group("gloo")
    train(**vars(args))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
