"""Trains a linear classifier with Lightning. Run it again after a kill, and it resumes exactly.

    python examples/frameworks/lightning_classifier.py FOLDER --devices 2

FOLDER has one subfolder of images for each class.
"""

import argparse
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

import cedar_engine as ce
from cedar_engine import image

SIDE = 16


class Classifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(SIDE * SIDE * 3, classes))

    def training_step(self, batch: dict[str, Any]) -> torch.Tensor:
        return nn.functional.cross_entropy(self.layers(batch["image"] - 0.5), batch["label"])

    def validation_step(self, batch: dict[str, Any]) -> None:
        loss = self.training_step(batch)
        self.log("val_loss", loss, batch_size=len(batch["key"]), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.02)


def main(folder: Path, devices: int, epochs: int, out: Path) -> None:
    images = ce.image_folder(folder, seed=42)
    decode = [image.decode(), image.resize([SIDE, SIDE]), image.to_float()]
    train = images.split("train", 0.2).shuffle().map(*decode, image.random_flip()).batch(4)
    validation = images.split("validation", 0.2).map(*decode).batch(4)

    lightning.seed_everything(0)
    checkpoints = ModelCheckpoint(out, every_n_train_steps=5, save_last=True)
    trainer = lightning.Trainer(devices=devices, max_epochs=epochs, callbacks=[checkpoints])
    with train.loader("torch") as train_loader, validation.loader("torch") as validation_loader:
        model = Classifier(len(train_loader.classes))
        trainer.fit(model, train_loader, validation_loader, ckpt_path="last")
        loss = trainer.validate(model, validation_loader, verbose=False)[0]["val_loss"]
    trainer.print(f"step {trainer.global_step}: loss {loss:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path("checkpoints"))
    main(**vars(parser.parse_args()))
