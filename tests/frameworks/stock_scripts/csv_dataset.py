"""A Dataset of the user's own over a CSV file, one of whose images is broken."""

# ruff: noqa: I001
import csv

import torch
from PIL import Image
from torch.utils.data import DataLoader
from torch.utils.data import Dataset, WeightedRandomSampler
from torchvision import transforms as T


class Photos(Dataset):
    def __init__(self, table, transform):
        with open(table) as file:
            self.rows = list(csv.DictReader(file))
        self.transform = transform

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        row = self.rows[index]
        try:
            image = Image.open(row["path"]).convert("RGB")
        except OSError:
            return None
        return {"image": self.transform(image), "label": int(row["label"]), "path": row["path"]}


def collate(items):
    items = [item for item in items if item is not None]
    images = torch.stack([item["image"] for item in items])
    return images, torch.tensor([item["label"] for item in items]), [i["path"] for i in items]


torch.manual_seed(0)
augment = T.Compose([T.RandomResizedCrop(32), T.RandomHorizontalFlip(), T.ToTensor()])
photos = Photos("photos.csv", augment)
sampler = WeightedRandomSampler([1 + int(row["label"]) for row in photos.rows], 48)
loader = DataLoader(photos, batch_size=8, sampler=sampler, collate_fn=collate, num_workers=2)
seen = [batch for _ in range(2) for batch in loader]
assert sum(len(labels) for _, labels, _ in seen) < 96, "the broken file was never drawn"
