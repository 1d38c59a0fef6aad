"""Hugging Face's Trainer on images, through with_transform."""

import glob

import datasets
import torch
import transformers
from torchvision import transforms as T
from transformers import Trainer

augment = T.Compose([T.RandomResizedCrop(32), T.RandomHorizontalFlip(), T.ToTensor()])
seen = []


def preprocess(batch):
    batch["pixel_values"] = [augment(image.convert("RGB")) for image in batch["image"]]
    return batch


def collate(items):
    pixels = torch.stack([item["pixel_values"] for item in items])
    return {"pixel_values": pixels, "labels": torch.tensor([item["label"] for item in items])}


paths = sorted(glob.glob("images/*/*.jpg"))
photos = datasets.Dataset.from_dict({"image": paths, "label": [n // 7 for n in range(len(paths))]})
photos = photos.cast_column("image", datasets.Image()).with_transform(preprocess)

torch.manual_seed(0)
sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
model = transformers.ViTForImageClassification(
    transformers.ViTConfig(image_size=32, num_labels=3, **sizes)
)
model.register_forward_hook(
    lambda _, args, inputs, out: seen.append((inputs["pixel_values"], inputs["labels"], out.loss)),
    with_kwargs=True,
)
settings = {"remove_unused_columns": False, "dataloader_num_workers": 1, "num_train_epochs": 2}
args = transformers.TrainingArguments("out", use_cpu=True, save_strategy="no", **settings)
trainer = Trainer(model, args, collate, train_dataset=photos, eval_dataset=photos)
trainer.train()
trainer.evaluate()
