"""Brings existing datasets and transforms into a pipeline unchanged."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._pipeline import Pipeline, from_source
from ._step import Call, Step
from .callables import adapted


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
    keeps_boxes: bool = False,
) -> Step:
    """Makes a step of a torchvision transform, v1 or v2. Only v2 moves masks, boxes and keypoints.

    The transform gets an encoded file or a uint8 image as a PIL image, as under ``ImageFolder``.
    It gets any other image, or with ``as_tensor`` every one, as a channels-first tensor, and the
    result then keeps the field's layout.
    """
    wrapped = _Torchvision(transform, as_tensor)
    call = Call(wrapped, "map", deterministic)
    return Step(wrapped.__name__, field=field, keeps_boxes=keeps_boxes, call=call)


# Checkpoints know a step by the module, the name and the attributes of these two classes.


class _Torchvision(adapted.Wrapped):
    def __init__(self, transform: Callable[[Any], Any], as_tensor: bool) -> None:
        self._transform, self._as_tensor = transform, as_tensor
        self.__name__ = getattr(transform, "__name__", type(transform).__name__)

    def adapter(self) -> adapted.Adapter:
        return adapted.for_torchvision(self._transform, self._as_tensor, False)


class _Albumentations(adapted.Wrapped):
    def __init__(self, transform: Callable[..., Any], targets: dict[str, str]) -> None:
        self._transform = transform
        self.__name__ = type(transform).__name__
        self._required = {"image": "image"}
        for target, processor in getattr(transform, "processors", {}).items():
            self._required[target] = "boxes" if target == "bboxes" else target
            self._required |= {name: name for name in processor.params.label_fields or ()}
        self._rows = self._required.keys() - {"image"}
        self._required |= targets

    def adapter(self) -> adapted.Adapter:
        return adapted.for_albumentations(self._transform, self._required)


def from_albumentations(
    transform: Callable[..., Any], *, deterministic: bool = False, **targets: str
) -> Step:
    """Makes a step of an albumentations transform.

    It gets the field ``image``, and all masks, boxes and keypoints, in the formats that it asks
    for. Fields with no role are passed as they are: ``mask``, and if it has ``bbox_params`` or
    ``keypoint_params``, ``boxes`` or ``keypoints`` and their ``label_fields``. Keywords name other
    fields for its targets, as in ``mask="segmentation"``.
    """
    wrapped = _Albumentations(transform, targets)
    return Step(wrapped.__name__, call=Call(wrapped, "map", deterministic))
