"""The work that is measured, as the engine's steps and as torchvision's transforms."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torchvision import io, transforms
from torchvision.datasets.folder import pil_loader
from torchvision.transforms import v2

Step = str | dict[str, Any]
Transform = Callable[[Any], Any]

RGB = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
GREY = {"mean": [0.449], "std": [0.226]}
IMAGENET_SHAPE = (3, 224, 224)
SIMCLR_SHAPE = (1, 244, 244)


def imagenet(*extra: Step) -> list[Step]:
    """Returns the ImageNet training recipe, with extra steps on the cropped uint8 image."""
    return [
        "image.decode",
        {"image.random_resized_crop": {"size": 224}},
        "image.random_flip",
        *extra,
        "image.to_float",
        {"image.normalize": RGB},
        "image.channels_first",
    ]


def validation() -> list[Step]:
    crop: list[Step] = [{"image.resize": {"size": 256}}, {"image.center_crop": {"size": 224}}]
    return ["image.decode", *crop, *imagenet()[3:]]


def validation_v2() -> list[Transform]:
    return [decode, v2.Resize(256), v2.CenterCrop(224), *imagenet_v2()[3:]]


def imagenet_pillow() -> list[Transform]:
    return [
        pil_loader,
        transforms.RandomResizedCrop(224),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize(**RGB, inplace=True),
    ]


def imagenet_v2() -> list[Transform]:
    return [
        decode,
        v2.RandomResizedCrop(224),
        v2.RandomHorizontalFlip(),
        # Decoding gives interleaved channels, on which the float steps and collation are slower.
        torch.Tensor.contiguous,
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(**RGB, inplace=True),
    ]


# SimCLR's augmentations, in the order in which they are written.
_SIMCLR: dict[str, dict[str, Any]] = {
    "crop": {"image.random_resized_crop": {"size": 244}},
    "flip": {"image.random_flip": {}},
    "jitter": {
        "image.color_jitter": {"brightness": 0.1, "contrast": 0.1, "saturation": 0.1, "hue": 0.1}
    },
    "grayscale": {"image.grayscale": {}},
    "blur": {"image.gaussian_blur": {"kernel_size": 11}},
}


def simclr(order: Iterable[str] | None = None) -> list[Step]:
    """Returns SimCLR in one of simclr_orders, or with the order left to the optimizer."""
    free = {**_SIMCLR, "flip": {**_SIMCLR["flip"], "after": ["image.random_resized_crop"]}}
    middle = [_SIMCLR[name] for name in order] if order else [{"any_order": list(free.values())}]
    return [
        "image.decode",
        "image.to_float",
        *middle,
        {"image.normalize": GREY},
        "image.channels_first",
    ]


def simclr_orders() -> list[tuple[str, ...]]:
    return [o for o in itertools.permutations(_SIMCLR) if o.index("crop") < o.index("flip")]


def simclr_as_written() -> list[Transform]:
    return _simclr_as_written(transforms)


def simclr_by_hand() -> list[Transform]:
    """Crops while the image is still uint8, and drops to one channel before the costly steps."""
    read, to_float, crop, flip, jitter, grayscale, blur, normalize = _simclr_as_written(v2)
    return [read, crop, grayscale, flip, to_float, jitter, blur, normalize]


def _simclr_as_written(library: Any) -> list[Transform]:
    return [
        decode,
        library.ConvertImageDtype(torch.float32),
        library.RandomResizedCrop(244),
        library.RandomHorizontalFlip(),
        library.ColorJitter(0.1, 0.1, 0.1, 0.1),
        library.Grayscale(),
        library.GaussianBlur(11),
        library.Normalize(**GREY, inplace=True),
    ]


def decode(path: str) -> Any:
    return io.decode_image(path, mode=io.ImageReadMode.RGB)
