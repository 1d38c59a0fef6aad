"""Lightning on two processes, which builds each loader again around a DistributedSampler."""

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets
from torchvision import transforms as T

crop = T.Compose([T.Resize(36), T.CenterCrop(32), T.ToTensor()])
images = datasets.ImageFolder("images", crop)
seen = []


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3 * 32 * 32, 3)

    def training_step(self, batch, index):
        loss = nn.functional.cross_entropy(self.layer(batch[0].flatten(1)), batch[1])
        seen.append((batch, loss.detach()))
        return loss

    def validation_step(self, batch, index):
        seen.append(batch)

    def val_dataloader(self):
        return DataLoader(images, 4, num_workers=1, persistent_workers=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.001)


lightning.seed_everything(0, workers=True)
quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, **quiet)
trainer.fit(Classifier(), DataLoader(images, batch_size=4, shuffle=True, num_workers=1))
