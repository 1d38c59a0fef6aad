"""Brings existing datasets and transforms into a pipeline unchanged."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._pipeline import Pipeline, from_source
from ._step import Call, Step, step

_MOST_CHANNELS = 4


def from_dataset(
    dataset: Any, *, fields: Sequence[str] | None = None, seed: int | None = None
) -> Pipeline:
    """Starts a pipeline from a map-style PyTorch or Hugging Face dataset, or a list.

    A sample's key is its index. A dict item gives its own fields, a tuple gives ``image``,
    ``label``, ``item2`` and so on, and anything else gives ``data``. ``fields`` names the parts of
    a tuple otherwise.
    """
    if isinstance(dataset, Mapping):
        raise TypeError('from_dataset takes one dataset: pick a split, as in dataset["train"]')
    streams = any(base.__name__ == "IterableDataset" for base in type(dataset).__mro__)
    if streams or not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
        raise TypeError(
            f"from_dataset needs len() and [index], which a {type(dataset).__name__} does not "
            "offer: pass a map-style dataset, and not a DataLoader or a stream"
        )
    if fields is not None:
        dataset = _Renamed(dataset, (fields,) if isinstance(fields, str) else tuple(fields))
    return from_source(Step("dataset", call=Call(dataset, "source")), seed)


class _Renamed:
    def __init__(self, dataset: Any, fields: tuple[str, ...]) -> None:
        self.dataset, self._fields = dataset, fields

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> dict[str, Any]:
        item = self.dataset[index]
        several = isinstance(item, tuple) or (isinstance(item, list) and len(self._fields) > 1)
        parts = item if several else (item,)
        if len(parts) != len(self._fields):
            raise ValueError(f"the item has {len(parts)} parts, but fields= is {self._fields}")
        return dict(zip(self._fields, parts, strict=True))


def from_torchvision(
    transform: Callable[[Any], Any],
    *,
    field: str = "image",
    as_tensor: bool = False,
    deterministic: bool = False,
) -> Step:
    """Makes a step of a torchvision transform, v1 or v2.

    The transform gets an encoded file or a uint8 image as a PIL image, as under ``ImageFolder``.
    It gets any other image, or with ``as_tensor`` every one, as a channels-first tensor, and the
    result then keeps the field's layout.
    """
    return step(_Torchvision(transform, as_tensor), field=field, deterministic=deterministic)


class _Torchvision:
    def __init__(self, transform: Callable[[Any], Any], as_tensor: bool) -> None:
        self._transform, self._as_tensor = transform, as_tensor
        self.__name__ = getattr(transform, "__name__", type(transform).__name__)

    def __call__(self, image: Any) -> Any:
        import numpy as np
        import PIL.Image
        import torch

        if isinstance(image, bytes):
            image = PIL.Image.open(io.BytesIO(image)).convert("RGB")
            if not self._as_tensor:
                return self._transform(image)
            image = np.array(image)
        if image.ndim == 2:
            image = image[..., None]
        if image.shape[-1] > _MOST_CHANNELS:
            return self._transform(torch.from_numpy(image))
        if image.ndim == 3 and image.dtype == np.uint8 and not self._as_tensor:
            pixels = image[..., 0] if image.shape[-1] == 1 else image
            return self._transform(PIL.Image.fromarray(pixels))
        result = self._transform(torch.from_numpy(image).movedim(-1, -3))
        is_image = isinstance(result, torch.Tensor) and result.ndim == image.ndim
        return result.movedim(-3, -1) if is_image else result


def from_albumentations(
    transform: Callable[..., Any], *, deterministic: bool = False, **targets: str
) -> Step:
    """Makes a step of an albumentations transform.

    It gets the fields ``image`` and ``mask``. If it has ``bbox_params`` or ``keypoint_params`` it
    also gets ``boxes`` (in the format ``pascal_voc``) or ``keypoints``, and their ``label_fields``.
    Keywords name other fields for its targets, as in ``mask="segmentation"``.
    """
    return step(_Albumentations(transform, targets), deterministic=deterministic)


class _Albumentations:
    def __init__(self, transform: Callable[..., Any], targets: dict[str, str]) -> None:
        self._transform = transform
        self.__name__ = type(transform).__name__
        self._required = {"image": "image"}
        for target, processor in getattr(transform, "processors", {}).items():
            self._required[target] = "boxes" if target == "bboxes" else target
            self._required |= {name: name for name in processor.params.label_fields or ()}
        self._rows = self._required.keys() - {"image"}
        self._required |= targets

    def __call__(self, sample: dict[str, Any]) -> dict[str, Any]:
        import numpy as np

        fields = {"mask": "mask"} | self._required if "mask" in sample else self._required
        result = self._transform(**{target: sample[name] for target, name in fields.items()})
        for target, name in fields.items():
            before, after = sample[name], result[target]
            # Boxes and labels may come back as lists or floats, and with no shape if none is left.
            if target in self._rows and isinstance(before, np.ndarray):
                after = np.asarray(after, before.dtype).reshape(-1, *before.shape[1:])
            sample[name] = after
        return sample
