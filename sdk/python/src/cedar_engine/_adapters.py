"""Brings existing datasets and transforms into a pipeline unchanged."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._pipeline import Pipeline, from_source
from ._step import Call, Step
from .callables import adapted

_TABLE_TYPES = ("DataFrame", "LazyFrame", "_Tabular")  # The last is the base of Arrow's two.


def from_dataset(
    dataset: Any, *, fields: Sequence[str] | None = None, seed: int | None = None
) -> Pipeline:
    """Starts a pipeline from a map-style PyTorch or Hugging Face dataset, or a list.

    A sample's key is its index. A dict item gives its own fields, a tuple gives ``image``,
    ``label``, ``item2`` and so on, and anything else gives ``data``. ``fields`` names the parts of
    a tuple otherwise.
    """
    if _is_table(dataset):
        raise TypeError(
            f"from_dataset takes samples by index, and this {type(dataset).__name__} holds "
            'columns: use ce.from_table(table), or ce.from_table({"x": X, "y": y}) for arrays'
        )
    if isinstance(dataset, Mapping):
        raise TypeError('from_dataset takes one dataset: pick a split, as in dataset["train"]')
    streams = any(base.__name__ == "IterableDataset" for base in type(dataset).__mro__)
    indexed = hasattr(dataset, "__getitem__") or hasattr(dataset, "__getitems__")
    if streams or not (hasattr(dataset, "__len__") and indexed):
        raise TypeError(
            f"from_dataset needs len() and [index], which a {type(dataset).__name__} does not "
            "offer: pass a map-style dataset, and not a DataLoader. For a stream, use from_iterable"
        )
    if fields is not None:
        dataset = _Renamed(dataset, (fields,) if isinstance(fields, str) else tuple(fields))
    return from_source(Step("dataset", call=Call(dataset, "source")), seed)


def _is_table(value: Any) -> bool:
    """Tells a DataFrame, an Arrow table, a dict of columns or a pair such as ``(X, y)``."""
    if any(kind.__name__ in _TABLE_TYPES for kind in type(value).__mro__):
        return True
    if isinstance(value, Mapping):
        return bool(value) and all(map(_is_column, value.values()))
    # A list of two arrays is two samples, but nobody writes a dataset as a tuple of them.
    if type(value) is tuple and len(value) > 1 and all(map(_is_column, value)):
        return len(set(map(len, value))) == 1 and (len(value) == 2 or _differ_in_rank(value))
    is_pair = type(value) is list and len(value) == 2
    return is_pair and _differ_in_rank(value) and len(value[0]) == len(value[1])


def _is_column(value: Any) -> bool:
    return getattr(value, "ndim", 0) > 0 or type(value) is list


def _differ_in_rank(arrays: Sequence[Any]) -> bool:
    ranks = {getattr(array, "ndim", 0) for array in arrays}
    return len(ranks) > 1 and 0 not in ranks


class _Renamed:
    def __init__(self, dataset: Any, fields: tuple[str, ...]) -> None:
        self.dataset, self._fields = dataset, fields

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> dict[str, Any]:
        from .plugin_sdk import datasets  # It imports NumPy, which a builder does without.

        return datasets.named(datasets.item(self.dataset, index), self._fields)

    @property
    def __getitems__(self) -> Callable[[list[int]], Any] | None:
        from .plugin_sdk import datasets

        if (read_many := datasets.many_reader(self.dataset)) is None:
            return None

        def read(indexes: list[int]) -> Any:
            items = read_many(indexes)
            if type(items) is not list:
                return None
            return [datasets.named(item, self._fields) for item in items]

        return read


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
