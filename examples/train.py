"""Trains a small classifier on a folder of images with one subfolder per class.

Build the plugin with `make cutout`, then run `python examples/train.py FOLDER`.
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import cedar_engine as ce
from cedar_engine import image

CUTOUT = Path(__file__).parent / "plugins/rust-cutout/plugin.wasm"


def classifier(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in [(3, 16), (16, 32), (32, 64)]:
        layers += [nn.Conv2d(inputs, outputs, 3, stride=2), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=15)
    args = parser.parse_args()

    aug = ce.plugin(CUTOUT)
    train = (
        ce.image_folder(args.folder, seed=42)
        .shuffle()
        .map(image.decode(), image.random_resized_crop(64), image.random_flip())
        .map(aug.cutout(size=12))
        .map(
            image.to_float(), image.normalize(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225])
        )
        .map(image.channels_first())
        .batch(16)
    )
    print(train.explain())

    torch.manual_seed(0)
    with train.loader(format="torch") as loader:
        model = classifier(len(loader.classes))
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
        for epoch in range(args.epochs):
            total = 0.0
            for batch in loader:
                loss = nn.functional.cross_entropy(model(batch["image"]), batch["label"])
                optimizer.zero_grad()
                torch.autograd.backward(loss)
                optimizer.step()
                total += loss.item()
            print(f"epoch {epoch}: loss {total / len(loader):.3f}")


if __name__ == "__main__":
    main()
