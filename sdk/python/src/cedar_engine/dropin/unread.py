"""Pillow images that have no pixels yet, and become ordinary ones when anything asks for those."""

from __future__ import annotations

import abc
import io
import weakref
from typing import Any

from PIL import Image, ImageFile
from PIL.JpegImagePlugin import JpegImageFile

from .recipe import Form, Recipe, Recording, Source, StandIn

_BLANK = {name: value for name, value in vars(Image.Image()).items() if name != "info"}
_FILES = (io.BufferedReader, io.BytesIO, io.FileIO)


class _ImageStandIn(StandIn, abc.ABCMeta):
    pass


class _Unread:
    """Pillow reaches all pixels through the property ``im``, so that is where they are made."""

    stock: type
    _recipe: Recipe

    def settle(self) -> None:
        raise NotImplementedError

    def _become_stock(self) -> Recipe:
        recipe: Recipe = vars(self).pop("_recipe")
        self.__class__ = self.stock
        return recipe

    @property
    def im(self) -> Any:
        self.settle()
        return self.im

    @im.setter
    def im(self, core: Any) -> None:
        self.settle()
        self.im = core

    def load(self) -> Any:
        return _PixelAccess(self)

    def close(self) -> None:
        self._become_stock()
        self.close()

    def __eq__(self, other: object) -> bool:
        self.settle()
        settle(other)
        return self == other

    def __reduce_ex__(self, protocol: Any) -> Any:
        self.settle()
        return self.__reduce_ex__(protocol)


class _PixelAccess:
    """What ``load`` returns. Most callers drop it."""

    def __init__(self, image: Any) -> None:
        self._image = image
        self._access: Any = None

    def _real(self) -> Any:
        if self._access is None:
            settle(self._image)
            self._access = self._image.load()
        return self._access

    def __getitem__(self, xy: Any) -> Any:
        return self._real()[xy]

    def __setitem__(self, xy: Any, color: Any) -> None:
        self._real()[xy] = color


class UnreadJpeg(_Unread, JpegImageFile, metaclass=_ImageStandIn):
    """What ``Image.open`` returned, from the moment when Pillow would have loaded it."""

    stock = JpegImageFile

    def settle(self) -> None:
        source = self._become_stock().source
        self.fp = io.BytesIO(source.data)
        ImageFile.ImageFile.load(self)

    def draft(self, *arguments: Any, **keywords: Any) -> None:
        """Does nothing, as for an image that is loaded."""


class UnreadImage(_Unread, Image.Image, metaclass=_ImageStandIn):
    """The result of a recorded call."""

    stock = Image.Image

    def __init__(self, recipe: Recipe, info: dict[Any, Any] | None, recording: Recording) -> None:
        form = recipe.form
        size = form.width, form.height
        vars(self).update(_BLANK, _recipe=recipe, _mode=form.mode, _size=size)
        if info is not None:
            self.info = info.copy()
        recording.lazy.append(weakref.ref(self))

    def settle(self) -> None:
        real = self._recipe.compute()
        self._become_stock()
        self.im = real.im
        self.readonly = real.readonly
        vars(self).setdefault("info", real.info)

    def __getattr__(self, name: str) -> Any:
        if name != "info":
            raise AttributeError(f"'Image' object has no attribute {name!r}")
        self.settle()  # Only the library knows what its call leaves of the info.
        return self.info


def settle(image: object) -> None:
    """Makes an unread image an ordinary one, and leaves anything else alone."""
    if isinstance(image, _Unread):
        image.settle()


def recipe_of_image(image: object, recording: Recording) -> Recipe | None:
    """Returns the recipe of an unread image, or of a JPEG that Pillow has only opened."""
    if type(image) is JpegImageFile:
        _take_file(image, recording)
    return image._recipe if isinstance(image, _Unread) else None


def _take_file(image: JpegImageFile, recording: Recording) -> None:
    """Reads the file where Pillow would, and keeps its bytes in place of its pixels."""
    file = image.fp
    drafted = bool(image.decoderconfig)
    if (
        not isinstance(file, _FILES)
        or len(image.tile) != 1
        or drafted
        or image.mode not in ("RGB", "L")
    ):
        return
    if image._im is not None or image.size != tuple(image.tile[0][1] or ())[2:]:
        return
    position = file.tell()
    file.seek(0, io.SEEK_END)
    offset, data = recording.files.take(file.tell())
    file.seek(0)
    complete = file.readinto(data) == len(data)
    # Pillow must raise for a damaged file now, where the dataset expects that and may catch it.
    if not complete or not recording.may_defer(offset, len(data)):
        file.seek(position)
        return
    if image._exclusive_fp:
        file.close()
    image.fp = None
    source = Source(data, offset)
    form = Form(len(image.mode), image.height, image.width)
    vars(image)["_recipe"] = Recipe(source, form)
    image.__class__ = UnreadJpeg
    assert isinstance(image, _Unread)
    recording.sources.append(source)
    recording.lazy.append(weakref.ref(image))
