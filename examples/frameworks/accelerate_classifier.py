"""Trains a linear classifier with Accelerate. Run it again after a kill, and it resumes exactly.

    accelerate launch examples/frameworks/accelerate_classifier.py FOLDER

FOLDER has one subfolder of images for each class.
"""

import argparse
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import nn

import cedar_engine as ce
from cedar_engine import image

SIDE = 16


def main(folder: Path, epochs: int, out: Path) -> None:
    images = ce.image_folder(folder, seed=42)
    decode = [image.decode(), image.resize([SIDE, SIDE]), image.to_float()]
    train = images.split("train", 0.2).shuffle().map(*decode, image.random_flip()).batch(2)
    validation = images.split("validation", 0.2).map(*decode).batch(2)

    torch.manual_seed(0)
    accelerator = Accelerator(gradient_accumulation_steps=2)
    loader = accelerator.prepare(train.loader("torch"))
    validation_loader = accelerator.prepare(validation.loader("torch"))
    model = nn.Sequential(nn.Flatten(), nn.Linear(SIDE * SIDE * 3, len(loader.classes)))
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.02))
    if out.exists():
        accelerator.load_state(out)

    for epoch in range(loader.epoch, epochs):
        for batch in loader:
            with accelerator.accumulate(model):
                loss = nn.functional.cross_entropy(model(batch["image"] - 0.5), batch["label"])
                accelerator.backward(loss)
                optimizer.step()
                optimizer.zero_grad()

        losses = []
        for batch in validation_loader:
            with torch.no_grad():
                scores = model(batch["image"] - 0.5)
            rows = nn.functional.cross_entropy(scores, batch["label"], reduction="none")
            losses += accelerator.gather_for_metrics(rows).tolist()
        accelerator.print(
            f"epoch {epoch}: {len(losses)} rows, loss {sum(losses) / len(losses):.4f}"
        )
        accelerator.save_state(out)
    accelerator.end_training()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path("checkpoint"))
    main(**vars(parser.parse_args()))
