"""A plain training script. Each script here has one import that the test changes."""

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets
from torchvision import transforms as T

torch.manual_seed(0)
finish = [T.ToTensor(), T.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]
augment = T.Compose([T.RandomResizedCrop(32), T.RandomHorizontalFlip(), *finish])
crop = T.Compose([T.Resize(36), T.CenterCrop(32), *finish])
train = DataLoader(datasets.ImageFolder("images", augment), 4, shuffle=True, num_workers=2)
validation = DataLoader(datasets.ImageFolder("images", crop), 8, num_workers=2)

model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, len(train.dataset.classes)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
seen = []
for _ in range(2):
    for images, labels in train:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        seen.append((images.shape, labels))  # The crops are the engine's own draws.
    seen += list(validation)
