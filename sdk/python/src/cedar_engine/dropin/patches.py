"""Lets the libraries' own code run on unread images, by recording the calls that need pixels.

The functions are replaced only while a batch is fetched. For any other thread, and for any image
that has pixels, the replacements call the originals.
"""

from __future__ import annotations

import copy
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from torchvision import tv_tensors

from . import pillow_calls, tensor_calls
from .placeholder import Placeholder, new_placeholder, pending_of
from .recipe import Change, Recipe, Stage, active
from .unread import UnreadImage, recipe_of_image, settle

Function = Callable[..., Any]
Describe = Callable[..., Change | None]

_METHODS = ("convert", "copy", "crop", "filter", "point", "resize", "transform", "transpose")
_MUTABLE = frozenset({list, np.ndarray, ImageFilter.GaussianBlur})
_ENHANCERS: dict[type, str] = {
    ImageEnhance.Brightness: "brightness",
    ImageEnhance.Color: "saturation",
    ImageEnhance.Contrast: "contrast",
    ImageEnhance.Sharpness: "sharpness",
}


def _recorded(
    original: Function, pillow: Describe | None = None, tensor: Describe | None = None
) -> Function:
    """Wraps a function whose first argument is an image."""

    @functools.wraps(original)
    def record(*args: Any, **kwargs: Any) -> Any:
        result = _record(original, pillow, tensor, args, kwargs) if args else None
        return original(*args, **kwargs) if result is None else result

    return record


def _record(
    original: Function,
    pillow: Describe | None,
    tensor: Describe | None,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Returns what stands for the result of a call, or None if the library must make it now."""
    recording = active()
    if recording is None:
        return None
    image = args[0]
    pending = pending_of(image)
    recipe = recipe_of_image(image, recording) if pending is None else pending.recipe
    describe = pillow if pending is None else tensor
    if recipe is None or describe is None:
        return None
    stage = _stage(recipe, describe, original, args[1:], kwargs)
    if stage is None:
        return None
    change = stage.change
    if pending is not None and change.in_place:
        return image if not change.operations or pending.change_in_place(stage) else None
    if change.form.kind != "pillow":
        return new_placeholder(recipe.then(stage), recording, pending if change.view else None)
    info = vars(image).get("info") if change.keeps_info else None
    return UnreadImage(recipe.then(stage), info, recording)


def _stage(
    recipe: Recipe,
    describe: Describe,
    original: Function,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Stage | None:
    try:
        change = describe(recipe.form, *args, **kwargs)
    except (TypeError, ValueError, ArithmeticError):  # arguments of another number or kind
        return None
    if change is None or (change.magnifies and not recipe.exact):
        return None
    kwargs = {name: _snapshot(value) for name, value in kwargs.items()} if kwargs else kwargs
    return Stage(change, original, [*map(_snapshot, args)], kwargs)


def _snapshot(argument: Any) -> Any:
    """Copies an argument that its owner could change before the call is made again."""
    cls = type(argument)
    if cls is torch.Tensor:
        return argument.clone()
    return copy.copy(argument) if cls in _MUTABLE else argument


def _lazy_load(original: Function) -> Function:
    @functools.wraps(original)
    def load(image: JpegImageFile) -> Any:
        recording = active()
        if recording is not None and recipe_of_image(image, recording) is not None:
            return image.load()
        return original(image)

    return load


class _Enhancer:
    """What an enhancer of ``ImageEnhance`` is while its image is unread."""

    image: Image.Image
    stock: type

    def enhance(self, factor: float) -> Any:
        stock = self.stock

        def enhance(image: Image.Image, factor: float) -> Any:
            settle(image)
            return stock(image).enhance(factor)

        describe = pillow_calls.enhancement(_ENHANCERS[stock])
        return _record(enhance, describe, None, (self.image, factor), {}) or enhance(
            self.image, factor
        )

    def __getattr__(self, name: str) -> Any:
        settle(self.image)
        return getattr(self.stock(self.image), name)


def _lazy_enhancer(original: Function) -> Function:
    @functools.wraps(original)
    def init(enhancer: Any, image: Image.Image) -> None:
        recording = active()
        stock = type(enhancer)
        if recording is None or stock not in _ENHANCERS or not recipe_of_image(image, recording):
            original(enhancer, image)
        else:
            enhancer.__class__ = _Enhancer
            enhancer.image = image
            enhancer.stock = stock

    return init


def _in_two_steps(original: Function) -> Function:
    """Splits v2's ``resized_crop`` of a tensor, since the crop alone is exact."""

    @functools.wraps(original)
    def resized_crop(image: Any, *args: Any, **kwargs: Any) -> Any:
        box = ("top", "left", "height", "width")
        if not isinstance(image, Placeholder) or args or not kwargs.keys() >= set(box):
            return original(image, *args, **kwargs)
        functional = sys.modules["torchvision.transforms.v2.functional"]
        cropped = functional.crop(image, *(kwargs.pop(name) for name in box))
        return functional.resize(cropped, **kwargs)

    return resized_crop


class _Site:
    """A place where a library finds one of its functions: a dict, a module or a class."""

    def __init__(self, owner: Any, key: Any, wrap: Callable[[Function], Function]) -> None:
        self._owner = owner
        self._key = key
        self._wrap = functools.lru_cache(maxsize=1)(wrap)
        self._replaced: Function | None = None  # None where a class inherits the function

    def current(self) -> Any:
        owner, key = self._owner, self._key
        return owner[key] if isinstance(owner, dict) else getattr(owner, key)

    def replace(self) -> None:
        owner, key, wrapper = self._owner, self._key, self._wrap(self.current())
        if isinstance(owner, dict):
            self._replaced = owner[key]
            owner[key] = wrapper
        else:
            self._replaced = vars(owner).get(key)
            setattr(owner, key, wrapper)

    def restore(self) -> None:
        if isinstance(self._owner, dict):
            self._owner[self._key] = self._replaced
        elif self._replaced is None:
            delattr(self._owner, self._key)
        else:
            setattr(self._owner, self._key, self._replaced)


def _site(
    owner: Any, key: Any, pillow: Describe | None = None, tensor: Describe | None = None
) -> _Site:
    return _Site(owner, key, functools.partial(_recorded, pillow=pillow, tensor=tensor))


def _pillow_sites() -> Iterator[_Site]:
    for name in _METHODS:
        for cls in (JpegImageFile, UnreadImage):
            yield _site(cls, name, getattr(pillow_calls, name))
    yield _Site(JpegImageFile, "load", _lazy_load)
    for enhancer in _ENHANCERS:
        yield _Site(enhancer, "__init__", _lazy_enhancer)
    for name in ("autocontrast", "equalize"):
        yield _site(ImageOps, name, pillow_calls.adjustment(name))
    yield _site(ImageOps, "expand", pillow_calls.expand)


def _v1_sites() -> Iterator[_Site]:
    functional = sys.modules["torchvision.transforms.functional"]
    for name in ("to_tensor", "pil_to_tensor", "gaussian_blur"):
        yield _site(functional, name, getattr(pillow_calls, name))
    for name in ("adjust_hue", "pad", "to_grayscale"):
        yield _site(functional.F_pil, name, getattr(pillow_calls, name))
    for name in ("convert_image_dtype", "crop", "erase", "hflip", "normalize", "resize", "vflip"):
        yield _site(functional.F_t, name, tensor=getattr(tensor_calls, name))


def _v2_sites(functional: ModuleType) -> Iterator[_Site]:
    def kernels(name: str) -> Any:
        return functional._utils._KERNEL_REGISTRY[getattr(functional, name)]

    yield _site(functional, "to_image", pillow_calls.to_image, tensor_calls.to_image)
    yield _site(functional, "pil_to_tensor", pillow_calls.pil_to_tensor)
    for name in ("adjust_hue", "gaussian_blur", "pad"):
        yield _site(kernels(name), Image.Image, getattr(pillow_calls, name))
    for kind in (torch.Tensor, tv_tensors.Image):
        for name in ("center_crop", "crop", "erase", "normalize", "resize", "to_dtype"):
            yield _site(kernels(name), kind, tensor=getattr(tensor_calls, name))
        yield _site(kernels("horizontal_flip"), kind, tensor=tensor_calls.hflip)
        yield _site(kernels("vertical_flip"), kind, tensor=tensor_calls.vflip)
        yield _Site(kernels("resized_crop"), kind, _in_two_steps)


def check() -> None:
    """Raises AttributeError or KeyError if a library lacks one of the functions."""
    for site in _sites():
        site.current()


def _sites() -> list[_Site]:
    v2 = sys.modules.get("torchvision.transforms.v2.functional")
    return _sites_with(v2 if hasattr(v2, "to_image") else None)


@functools.cache
def _sites_with(v2: ModuleType | None) -> list[_Site]:
    return [*_pillow_sites(), *_v1_sites(), *(() if v2 is None else _v2_sites(v2))]


class _Patches:
    """Keeps the functions replaced for as long as any thread fetches."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._users = 0
        self._replaced: list[_Site] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self._users:
                self._replace()
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self._users -= 1
            if not self._users:
                self._restore()

    def _replace(self) -> None:
        try:
            for site in _sites():
                site.replace()
                self._replaced.append(site)
        except BaseException:
            self._restore()
            raise

    def _restore(self) -> None:
        while self._replaced:
            self._replaced.pop().restore()


patched = _Patches()
os.register_at_fork(
    before=patched.lock.acquire,
    after_in_parent=patched.lock.release,
    after_in_child=patched.lock.release,
)
