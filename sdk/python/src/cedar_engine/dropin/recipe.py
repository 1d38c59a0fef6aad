"""An image that has not been computed: a file's bytes, and what the library did to it since."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageFile, JpegImagePlugin
from torchvision import tv_tensors

from .buffers import Arena
from .chain import Output
from .table import is_sequence

# As plugins/builtin/drawn takes it. Under "data" it may hold the bytes of its values.
Operation: TypeAlias = dict[str, Any]


class Form(NamedTuple):
    """Everything about an image but its pixels."""

    channels: int
    height: int
    width: int
    kind: Output = "pillow"
    floats: bool = False

    @property
    def mode(self) -> str:
        return "RGB" if self.channels == 3 else "L"

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the engine's result."""
        if self.kind == "pillow":
            return self.height, self.width, self.channels
        return self.channels, self.height, self.width

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32 if self.floats else torch.uint8

    @property
    def nbytes(self) -> int:
        return self.channels * self.height * self.width * (4 if self.floats else 1)


class Change(NamedTuple):
    """What one call of the library does, in the engine's terms."""

    form: Form
    operations: tuple[Operation, ...] = ()
    exact: bool = True  # the engine's pixels are the library's to the bit
    magnifies: bool = False  # a difference of one level in the input may grow
    view: bool = False  # the result shares the input's memory
    in_place: bool = False
    keeps_info: bool = False  # the result has a copy of the Pillow image's info


class Stage(NamedTuple):
    change: Change
    function: Callable[..., Any]
    args: Sequence[Any] = ()  # after the image
    kwargs: Mapping[str, Any] | None = None

    def replay(self, image: Any) -> Any:
        """Makes the library's call, on real pixels."""
        return self.function(image, *self.args, **self.kwargs or {})


@dataclasses.dataclass(eq=False)
class Source:
    """A JPEG file that Pillow is sure to load."""

    data: bytes | memoryview
    offset: int | None  # of the data in the engine's input, while it lies there
    pixels: Image.Image | None = None

    def detach(self) -> None:
        """Copies the data out of memory that the next batch overwrites."""
        self.data = bytes(self.data)
        self.offset = None

    def decode(self) -> Image.Image:
        """Returns Pillow's pixels, which the caller must not change."""
        if self.pixels is None:
            image = JpegImagePlugin.JpegImageFile(io.BytesIO(self.data))
            ImageFile.ImageFile.load(image)
            self.pixels = image
        return self.pixels


class Recipe(NamedTuple):
    source: Source
    stored: Form
    stages: tuple[Stage, ...] = ()

    @property
    def form(self) -> Form:
        return self.stages[-1].change.form if self.stages else self.stored

    @property
    def exact(self) -> bool:
        return all(stage.change.exact for stage in self.stages)

    def then(self, stage: Stage) -> Recipe:
        return Recipe(self.source, self.stored, (*self.stages, stage))

    def operations(self) -> list[Operation]:
        """Returns what the engine must do to the file, which it decodes to RGB."""
        start = [{"name": "grayscale", "args": [1]}] if self.stored.channels == 1 else []
        return start + [op for stage in self.stages for op in stage.change.operations]

    def compute(self) -> Any:
        """Returns what the library would have made."""
        value, done = self._known_prefix()
        if value is None:
            value = self.source.decode()
        for stage in self.stages[done:]:
            value = stage.replay(value)
        pixels = self.source.pixels
        return Image.Image.copy(pixels) if pixels is not None and value is pixels else value

    def _known_prefix(self) -> tuple[Any, int]:
        """Lets the engine compute the stages before a transform that needs pixels.

        It takes only those that are exact, since nobody knows what that transform magnifies.
        """
        recording = active()
        if recording is None or self.source.pixels is not None or not _inside_compose():
            return None, 0
        count = 0
        while count < len(self.stages) and self.stages[count].change.exact:
            count += 1
        prefix = self._replace(stages=self.stages[:count])
        # The library's tensors of bytes are interleaved too.
        operations = [op for op in prefix.operations() if op["name"] != "to_tensor"]
        form = prefix.form
        if all(op["name"] == "grayscale" for op in operations):
            return None, 0
        pixels = recording.compute_now(Job(self.source, operations, form._replace(kind="pillow")))
        if pixels is None:
            return None, 0
        if form.kind == "pillow":
            return Image.frombytes(form.mode, (form.width, form.height), pixels.data), count
        return as_kind(torch.from_numpy(pixels.copy()).permute(2, 0, 1), form), count


class Job(NamedTuple):
    """One image for the engine."""

    source: Source
    operations: list[Operation]
    form: Form


def as_kind(tensor: torch.Tensor, form: Form) -> torch.Tensor:
    """Gives a plain tensor the type that the library would return."""
    return tensor.as_subclass(tv_tensors.Image) if form.kind == "tv_image" else tensor


@dataclasses.dataclass
class Recording:
    """What one call of a dataset has put off."""

    files: Arena
    # Takes the offset and size of one of those files.
    may_defer: Callable[[int, int], bool]
    # Returns memory that the next call overwrites, or None if the engine fails.
    compute_now: Callable[[Job], NDArray[np.uint8] | None]
    sources: list[Source] = dataclasses.field(default_factory=list)
    # The unread images, and the states of the placeholders.
    lazy: list[weakref.ref[Any]] = dataclasses.field(default_factory=list)


class _Thread(threading.local):
    recording: Recording | None = None


_thread = _Thread()


def active() -> Recording | None:
    """Returns this thread's recording. Without one, nothing is put off."""
    return _thread.recording


@contextlib.contextmanager
def activated(recording: Recording | None) -> Iterator[None]:
    outer, _thread.recording = _thread.recording, recording
    try:
        yield
    finally:
        _thread.recording = outer


def _inside_compose() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        library = str(frame.f_globals.get("__name__")).startswith("torchvision.transforms.")
        if library and is_sequence(frame.f_locals.get("self")):
            return True
        frame = frame.f_back
    return False


class StandIn(type):
    """The metaclass of a class that equals its ``stock`` class.

    torchvision looks up kernels, fills and dtypes in dicts by an input's exact type.
    """

    stock: type

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.stock

    def __hash__(cls) -> int:
        return hash(cls.stock)
