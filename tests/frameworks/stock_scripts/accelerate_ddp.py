"""Accelerate on two processes, which builds a loader of torch's own class from the user's."""

import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets
from torchvision import transforms as T

accelerator = Accelerator(cpu=True)
assert accelerator.num_processes == 2
torch.manual_seed(0)
crop = T.Compose([T.Resize(36), T.CenterCrop(32), T.ToTensor()])
loader = DataLoader(datasets.ImageFolder("images", crop), 4, shuffle=True, num_workers=1)
model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 3))
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)

seen = []
for epoch in range(2):
    for images, labels in accelerator.skip_first_batches(loader, 1) if epoch == 0 else loader:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        accelerator.backward(loss)
        optimizer.step()
        seen.append((images, accelerator.gather_for_metrics(labels), loss.detach()))
