"""What the rows of the table of known transforms work with: the image's state, and parameters."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from .._step import Step, new_step

Output: TypeAlias = Literal["pillow", "tensor", "tv_image", "numpy"]
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming"}


class Unsupported(Exception):
    """A transform has no steps. The message is the reason that ``explain`` gives."""


@dataclasses.dataclass
class Chain:
    """The steps so far, and what the library would hold after them."""

    steps: list[Step] = dataclasses.field(default_factory=list)
    output: Output = "pillow"
    floats: bool = False
    channels: int = 3

    @property
    def pillow(self) -> bool:
        return self.output == "pillow"

    def add(self, op: str, **params: Any) -> None:
        """Adds the image step ``op``."""
        self.steps.append(new_step(f"image.{op}", params))

    def add_either(self, op: str, **params: Any) -> None:
        """Adds a step that has both Pillow's arithmetic and that of tensors."""
        self.add(op, **params, pillow=self.pillow or None)

    def need_pillow(self) -> None:
        if not self.pillow:
            raise Unsupported("it needs a Pillow image, and gets a tensor")

    def need_tensor(self) -> None:
        if self.pillow:
            raise Unsupported("it needs a tensor, and gets a Pillow image")

    def to_float(self) -> None:
        if not self.floats:
            self.add("to_float")
        self.floats = True

    def resize_filter(self, mode: Any) -> str:
        """Returns the engine's name for the interpolation of a resize."""
        name = _filter_name(mode)
        # On tensors, plain nearest is half a pixel off.
        nearest = ("nearest", "nearest-exact") if self.pillow else ("nearest-exact",)
        return "nearest" if name in nearest else _one_of(name, "bilinear", "bicubic")

    def warp_filter(self, mode: Any) -> str:
        """Returns the engine's name for the interpolation of a rotation or the like."""
        more = ("bicubic",) if self.pillow else ()
        return _one_of(_filter_name(mode), "nearest", "bilinear", *more)

    def fill(self, fill: Any) -> list[float] | None:
        """Returns a border's value as the library would use it."""
        if isinstance(fill, dict):
            raise Unsupported("its fill depends on the input's type")
        if fill is None:
            return None
        values = self.per_channel(fill, "fill")
        return values if self.floats else [int(value) for value in values]

    def per_channel(self, value: Any, name: str) -> list[float]:
        """Returns one number, or one for each channel."""
        value = value.tolist() if hasattr(value, "tolist") else value
        values = [value] if isinstance(value, numbers.Real) else list(value)
        if len(values) not in (1, self.channels):
            raise Unsupported(f"its {name} has {len(values)} values for {self.channels} channels")
        return [float(item) for item in values]


Row: TypeAlias = Callable[[Any, Chain], None]


def type_name(value: object) -> str:
    """Names an exact type by its library and class, so that no library has to be imported."""
    module = str(type(value).__module__)
    for prefix, library in (
        ("torchvision.transforms.v2.", "v2"),
        ("torchvision.transforms.", "v1"),
        ("timm.data.", "timm"),
    ):
        if module.startswith(prefix):
            return f"{library}.{type(value).__qualname__}"
    return ""


def _filter_name(mode: Any) -> str:
    if isinstance(mode, int):
        return _PILLOW_FILTERS.get(mode, str(mode))
    return str(getattr(mode, "value", mode))


def _one_of(name: str, *known: str) -> str:
    if name not in known:
        raise Unsupported(f"the engine has no {name} interpolation for it")
    return name
