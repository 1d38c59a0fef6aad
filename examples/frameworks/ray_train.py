"""Trains a small classifier with Ray Train, while other nodes of the cluster prepare its batches.

python ray_train.py /shared/data/train --storage /shared/runs
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import ray.train
import ray.train.torch
import torch
from torch import nn

import cedar_engine as ce
from cedar_engine import image


def crops(folder: str) -> ce.Pipeline:
    return (
        ce.image_folder(folder, seed=0)
        .shuffle()
        .map(image.decode(), image.random_resized_crop(32), image.random_flip())
        .map(image.to_float(), image.channels_first())
        .batch(8, drop_last=True)
    )


def classifier(classes: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Flatten(), nn.Linear(512, classes))


def train(config: dict[str, Any]) -> None:
    """Runs on each rank. The loader finds its rank in the torch.distributed that Ray set up."""
    with crops(config["data"]).loader(
        "torch",
        cluster="ray",
        max_workers=config["max_workers"],
        worker_options={"num_cpus": config["worker_cpus"]},
    ) as loader:
        torch.manual_seed(0)
        model = classifier(len(loader.class_to_idx))
        trained = ray.train.torch.prepare_model(model)
        optimizer = torch.optim.Adam(trained.parameters(), lr=0.003)
        parts: dict[str, Any] = {"model": model, "optimizer": optimizer, "loader": loader}
        restore(parts)
        device = ray.train.torch.get_device()
        for _ in range(loader.epoch, config["epochs"]):
            total = 0.0
            for batch in loader:
                logits = trained(batch["image"].to(device))
                loss = nn.functional.cross_entropy(logits, batch["label"].to(device))
                optimizer.zero_grad()
                torch.autograd.backward(loss)
                optimizer.step()
                total += loss.item()
            metrics = {"epoch": loader.epoch, "loss": total / len(loader)}
            report(metrics | {"remote_samples": loader.stats()["remote_samples"]}, parts)


def restore(parts: dict[str, Any]) -> None:
    """Goes on from the last checkpoint, after Ray Train has restarted the ranks."""
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            saved = torch.load(Path(folder, "state.pt"), map_location="cpu", weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(saved[name])


def report(metrics: dict[str, Any], parts: dict[str, Any]) -> None:
    """Rank 0 saves for all, since the ranks of a one-to-one pipeline have the same state."""
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = None
        if ray.train.get_context().get_world_rank() == 0:
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save(state, Path(folder, "state.pt"))
            checkpoint = ray.train.Checkpoint.from_directory(folder)
        ray.train.report(metrics, checkpoint)


def main(arguments: list[str] | None = None) -> ray.train.Result:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of images for each class")
    parser.add_argument("--storage", type=Path, required=True, help="a folder that all nodes see")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--gpu", action="store_true", help="give each rank a GPU")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--max-workers", type=int, default=4, help="for each rank")
    parser.add_argument("--worker-cpus", type=float, default=1)
    args = parser.parse_args(arguments)
    result = ray.train.torch.TorchTrainer(
        train,
        train_loop_config=vars(args) | {"data": str(args.data.resolve())},
        scaling_config=ray.train.ScalingConfig(num_workers=args.ranks, use_gpu=args.gpu),
        run_config=ray.train.RunConfig(
            storage_path=str(args.storage.resolve()),
            failure_config=ray.train.FailureConfig(max_failures=2),
        ),
    ).fit()
    print(result.metrics)
    return result


if __name__ == "__main__":
    main()
