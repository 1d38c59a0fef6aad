"""What calls on a Pillow image do, in the engine's terms.

Each function takes the image's form and then the arguments of the library's function of that name.
It returns None for a call that the library must make itself, which includes all that would fail.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageFilter

from .recipe import Change, Form, Operation

_FILTERS = {
    Image.Resampling.NEAREST: "nearest",
    Image.Resampling.BILINEAR: "bilinear",
    Image.Resampling.BICUBIC: "bicubic",
}
_FLIP_X: Operation = {"name": "flip_x"}
_FLIP_Y: Operation = {"name": "flip_y"}
_TURN: Operation = {"name": "rotate", "args": [90, 1], "mode": "nearest"}
_TRANSPOSITIONS = {
    Image.Transpose.FLIP_LEFT_RIGHT: (_FLIP_X,),
    Image.Transpose.FLIP_TOP_BOTTOM: (_FLIP_Y,),
    Image.Transpose.ROTATE_180: (_FLIP_X, _FLIP_Y),
    Image.Transpose.ROTATE_90: (_TURN,),
    Image.Transpose.ROTATE_270: (_TURN, _FLIP_X, _FLIP_Y),
    Image.Transpose.TRANSPOSE: (_TURN, _FLIP_Y),
    Image.Transpose.TRANSVERSE: (_TURN, _FLIP_X),
}
_WARPS = {Image.Transform.AFFINE: ("affine", 6), Image.Transform.PERSPECTIVE: ("perspective", 8)}
_INT = frozenset({int})
_NUMBERS = frozenset({int, float, np.float64})
_LARGEST = 1 << 26  # pixels; Pillow may have something to say of more


def whole_numbers(*values: Any) -> bool:
    return _INT.issuperset(map(type, values))


def finite(*values: Any) -> bool:
    return _NUMBERS.issuperset(map(type, values)) and math.isfinite(sum(values))


def sized(form: Form, width: Any, height: Any) -> Form | None:
    """Returns the form with another size, if that is an ordinary one."""
    if whole_numbers(width, height) and min(width, height) > 0 and width * height <= _LARGEST:
        return Form(form.channels, height, width, form.kind, form.floats)
    return None


def _color(form: Form, color: Any) -> list[int] | None:
    if color is None or color == 0:
        return [0]
    values = list(color) if type(color) is tuple else [color]
    valid = len(values) == form.channels and whole_numbers(*values)
    return values if valid and min(values) >= 0 and max(values) <= 255 else None


def _gray(channels: int) -> Operation:
    return {"name": "grayscale", "args": [channels]}


def copy(form: Form) -> Change:
    return Change(form, keeps_info=True)


def convert(form: Form, mode: Any = None) -> Change | None:
    if mode is None or mode == form.mode:
        return copy(form)
    if mode not in ("RGB", "L"):
        return None
    return Change(form._replace(channels=len(mode)), (_gray(len(mode)),), keeps_info=True)


def crop(form: Form, box: Any = None) -> Change | None:
    if box is None:
        return copy(form)
    left, top, right, bottom = box
    result = sized(form, right - left, bottom - top)
    if result is None or not whole_numbers(left, top):
        return None
    operation = {"name": "crop", "args": [left, top, result.width, result.height]}
    return Change(result, (operation,), keeps_info=True)


def resize(form: Form, size: Any, resample: Any = None) -> Change | None:
    width, height = size
    result = sized(form, width, height)
    mode = "bicubic" if resample is None else _FILTERS.get(resample)
    if result is None or mode is None:
        return None
    operation = {"name": "resize", "args": [width, height], "mode": mode}
    return Change(result, (operation,), keeps_info=True)


def transpose(form: Form, method: Any) -> Change | None:
    operations = _TRANSPOSITIONS.get(method)
    if operations is None:
        return None
    if operations[0] is _TURN:
        form = form._replace(width=form.height, height=form.width)
    return Change(form, operations, keeps_info=True)


def transform(
    form: Form,
    size: Any,
    method: Any,
    data: Any = None,
    resample: Any = Image.Resampling.NEAREST,
    *,
    fillcolor: Any = None,
) -> Change | None:
    if method not in _WARPS:
        return None
    name, count = _WARPS[method]
    result, mode, fill = sized(form, *size), _FILTERS.get(resample), _color(form, fillcolor)
    if result is None or mode is None or fill is None or len(data) != count or not finite(*data):
        return None
    if name == "perspective" and result != form:
        return None
    args = [*data, *size] if name == "affine" else list(data)
    operation = {"name": name, "args": args, "mode": mode, "fill": fill}
    return Change(result, (operation,), keeps_info=True)


def point(form: Form, lut: Any) -> Change | None:
    """``ImageOps`` inverts, posterizes and solarizes by this."""
    if type(lut) is not list or len(lut) != 256 * form.channels:
        return None
    return Change(form, ({"name": "lut", "data": bytes(lut)},), magnifies=True, keeps_info=True)


def filter(form: Form, filter: Any) -> Change | None:
    if type(filter) is not ImageFilter.GaussianBlur or not finite(filter.radius):
        return None
    radius: Any = filter.radius
    operation = {"name": "box_blur", "args": [radius]}
    return Change(form, (operation,), keeps_info=True) if radius > 0 else None


def adjustment(name: str) -> Callable[..., Change | None]:
    """Describes a function that takes only the image."""
    return lambda form: Change(form, ({"name": name},), magnifies=True)


def enhancement(name: str) -> Callable[..., Change | None]:
    """Describes ``enhance`` of one of the classes of ``ImageEnhance``."""

    def enhance(form: Form, factor: Any) -> Change | None:
        if not finite(factor) or factor < 0:
            return None
        return Change(form, ({"name": name, "args": [factor]},), magnifies=True)

    return enhance


def adjust_hue(form: Form, hue_factor: Any) -> Change | None:
    if form.channels != 3 or not finite(hue_factor) or abs(hue_factor) > 0.5:
        return None
    return Change(form, ({"name": "hue", "args": [hue_factor]},), magnifies=True)


def to_grayscale(form: Form, num_output_channels: Any) -> Change | None:
    return Change(form._replace(channels=3), (_gray(3),)) if num_output_channels == 3 else None


def _padded(form: Form, border: Any, mode: str, fill: list[int] | None) -> Change | None:
    sides = [border] if isinstance(border, int) else list(border)
    left, top, right, bottom = sides = sides * (4 // max(len(sides), 1))
    result = sized(form, left + form.width + right, top + form.height + bottom)
    if result is None or fill is None or not whole_numbers(*sides) or min(sides) < 0:
        return None
    mirrors = mode in ("reflect", "symmetric")
    if mirrors and (max(left, right) >= form.width or max(top, bottom) >= form.height):
        return None
    return Change(result, ({"name": "pad", "args": sides, "mode": mode, "fill": fill},))


def expand(form: Form, border: Any = 0, fill: Any = 0) -> Change | None:
    if type(border) is not int and (type(border) is not tuple or len(border) == 1):
        return None
    return _padded(form, border, "constant", _color(form, fill))


def pad(form: Form, padding: Any, fill: Any = 0, padding_mode: Any = "constant") -> Change | None:
    """torchvision makes a constant border by ``expand``."""
    known = padding_mode in ("edge", "reflect", "symmetric")
    return _padded(form, padding, padding_mode, [0]) if known else None


def gaussian_blur(form: Form, kernel_size: Any, sigma: Any = None) -> Change | None:
    (width, height), (across, down) = kernel_size, sigma
    if not whole_numbers(width, height) or not finite(across) or across != down or across <= 0:
        return None
    if not (0 < width < form.width and 0 < height < form.height and width % 2 and height % 2):
        return None
    operation = {"name": "gaussian_blur", "args": [width, height, across]}
    return Change(form, (operation,), exact=False)


def pil_to_tensor(form: Form) -> Change:
    return Change(form._replace(kind="tensor"), ({"name": "to_tensor"},))


def to_image(form: Form) -> Change:
    return Change(form._replace(kind="tv_image"), ({"name": "to_tensor"},))


def to_tensor(form: Form) -> Change | None:
    if torch.get_default_dtype() != torch.float32:
        return None
    operations = {"name": "to_tensor"}, {"name": "to_float"}
    return Change(Form(*form[:3], "tensor", floats=True), operations, exact=False)
