"""The datasets whose ``__getitem__`` is known: a list of image files and targets, and a transform.

It imports neither torchvision nor timm. A dataset of theirs can exist only once they are imported.
"""

from __future__ import annotations

import bisect
import copy
import sys
from collections.abc import Iterator
from typing import Any

from torch.utils.data import ConcatDataset, Subset

_TORCHVISION = "torchvision.datasets.folder"


class NotWhole(Exception):
    """Says, in one clause, why the engine cannot stand in for all of ``__getitem__``."""


def folders(dataset: Any) -> Iterator[Any]:
    """Yields the known datasets that a dataset consists of, or raises NotWhole."""
    if type(dataset) is Subset:
        yield from folders(dataset.dataset)
    elif type(dataset) is ConcatDataset:
        for part in dataset.datasets:
            yield from folders(part)
    else:
        check(dataset)
        yield dataset


def locate(dataset: Any, index: Any) -> tuple[Any, Any, Any]:
    """Returns a sample's folder, its path and its target as the folder lists it."""
    if type(dataset) is Subset:
        return locate(dataset.dataset, dataset.indices[index])
    if type(dataset) is ConcatDataset:
        if index < 0:
            index = range(len(dataset))[index]
        part = bisect.bisect_right(dataset.cumulative_sizes, index)
        before = dataset.cumulative_sizes[part - 1] if part else 0
        return locate(dataset.datasets[part], index - before)
    path, target = _lister(dataset).samples[index]
    return dataset, path, target


def finish_target(folder: Any, target: Any) -> Any:
    """Returns a target as the folder's ``__getitem__`` would."""
    if target is None and _is_timm(folder):
        return -1
    return target if folder.target_transform is None else folder.target_transform(target)


def root(folder: Any) -> str:
    return str(getattr(_lister(folder), "root", ""))


def snapshot(dataset: Any) -> Any:
    """Returns a copy that later changes do not reach, as they do not reach a worker's."""
    kept = copy.copy(dataset)
    if type(dataset) is Subset:
        kept.dataset = snapshot(dataset.dataset)
        indices = dataset.indices
        kept.indices = list(indices) if isinstance(indices, list) else copy.deepcopy(indices)
    elif type(dataset) is ConcatDataset:
        kept.datasets = [snapshot(part) for part in dataset.datasets]
        kept.cumulative_sizes = list(dataset.cumulative_sizes)
    else:
        if _is_timm(dataset):
            kept.reader = copy.copy(dataset.reader)
        _lister(kept).samples = copy.copy(_lister(dataset).samples)
        kept.transform = copy.deepcopy(dataset.transform)
    return kept


def _lister(folder: Any) -> Any:
    return folder if "samples" in vars(folder) else folder.reader


def _is_timm(dataset: Any) -> bool:
    return _inherits_getitem(dataset, "timm.data.dataset", "ImageDataset")


def _inherits_getitem(value: Any, module: str, name: str) -> bool:
    """Is true of a subclass that only lists other files, such as torchvision's ImageNet."""
    return _is_function(getattr(type(value), "__getitem__", None), module, f"{name}.__getitem__")


def _is_function(value: Any, module: str, name: str) -> bool:
    """Goes by the function's code, which a wrapper does not copy as it does the name."""
    code = getattr(value, "__code__", None)
    return (
        code is not None
        and not hasattr(value, "__wrapped__")
        and (value.__globals__.get("__name__"), value.__qualname__) == (module, name)
    )


def check(dataset: Any) -> None:
    """Raises NotWhole unless a dataset is a known folder."""
    name = type(dataset).__name__
    if _inherits_getitem(dataset, _TORCHVISION, "DatasetFolder"):
        _check_torchvision(dataset)
    elif _is_timm(dataset):
        _check_timm(dataset)
    else:
        raise NotWhole(f"{name} has a __getitem__ of its own")
    if getattr(dataset, "__getitems__", None) or "transform" not in vars(dataset):
        raise NotWhole(f"{name} changes how its base class gets a sample")
    if hasattr(dataset, "__del__") or hasattr(_lister(dataset), "__del__"):
        raise NotWhole(f"{name} has a __del__, which a copy of it would run")


def _check_torchvision(dataset: Any) -> None:
    if "samples" not in vars(dataset):
        raise NotWhole("its samples are computed")
    loader = dataset.loader
    is_default = _is_function(loader, _TORCHVISION, "default_loader")
    if is_default and sys.modules["torchvision"].get_image_backend() == "PIL":
        loader = sys.modules[_TORCHVISION].pil_loader
    if not _is_function(loader, _TORCHVISION, "pil_loader"):
        raise NotWhole("its loader is not torchvision's pil_loader")


def _check_timm(dataset: Any) -> None:
    reader = dataset.reader
    in_folder = "timm.data.readers.reader_image_folder", "ReaderImageFolder"
    if "samples" in vars(dataset) or not _inherits_getitem(reader, *in_folder):
        raise NotWhole(f"it reads with a {type(reader).__name__}")
    if dataset.load_bytes or dataset.input_img_mode != "RGB":
        raise NotWhole("it does not convert its images to RGB")
    if getattr(dataset, "additional_features", None) is not None:
        raise NotWhole("it has additional features")
