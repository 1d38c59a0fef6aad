"""What torchvision's calls on a tensor do, in the engine's terms. See ``pillow_calls``."""

from __future__ import annotations

from typing import Any

import torch
from torchvision.transforms.functional import _compute_resized_output_size

from .pillow_calls import finite, sized, whole_numbers
from .recipe import Change, Form, Operation


def to_image(form: Form) -> Change:
    return Change(form._replace(kind="tv_image"), view=True)


def to_dtype(form: Form, dtype: Any = torch.float32, scale: Any = False) -> Change | None:
    if dtype == form.dtype:
        return Change(form, in_place=True)
    if dtype != torch.float32 or not scale:
        return None
    return Change(form._replace(floats=True), ({"name": "to_float"},), exact=False)


def convert_image_dtype(form: Form, dtype: Any = torch.float32) -> Change | None:
    return to_dtype(form, dtype, scale=True)


def _per_channel(form: Form, values: Any) -> list[float] | None:
    listed = values.tolist() if hasattr(values, "tolist") else values
    listed = [listed] if finite(listed) else [float(value) for value in listed]
    return listed * (form.channels // len(listed)) if len(listed) in (1, form.channels) else None


def normalize(form: Form, mean: Any, std: Any, inplace: Any = False) -> Change | None:
    means, deviations = _per_channel(form, mean), _per_channel(form, std)
    if not form.floats or means is None or deviations is None:
        return None
    if not finite(*means, *deviations) or min(map(abs, deviations)) < 1e-30:
        return None
    operation = {"name": "normalize", "args": means + deviations}
    return Change(form, (operation,), exact=False, in_place=bool(inplace))


def erase(
    form: Form, i: Any, j: Any, h: Any, w: Any, v: Any, inplace: Any = False
) -> Change | None:
    if (
        type(v) is not torch.Tensor
        or v.requires_grad
        or not v.is_cpu
        or not _inside(form, i, j, h, w)
    ):
        return None
    operation: Operation = {"name": "erase", "args": [j, i, w, h]}
    values = v.to(form.dtype)
    if v.shape == (form.channels, h, w):
        operation["data"] = values.numpy().tobytes()
    elif v.shape in ((1, 1, 1), (form.channels, 1, 1)) and finite(*values.flatten().tolist()):
        operation["fill"] = values.flatten().tolist()
    else:
        return None
    return Change(form, (operation,), in_place=bool(inplace))


def assignment(form: Form, index: Any, values: Any) -> Change | None:
    """Describes ``tensor[:, top:bottom, left:right] = values``."""
    if type(index) is not tuple or [type(part) for part in index] != [slice] * 3:
        return None
    channels, rows, columns = index
    ends = rows.start, rows.stop, columns.start, columns.stop
    if channels != slice(None) or (rows.step, columns.step) != (None, None):
        return None
    if not whole_numbers(*ends):
        return None
    height, width = rows.stop - rows.start, columns.stop - columns.start
    return erase(form, rows.start, columns.start, height, width, values, inplace=True)


def _inside(form: Form, top: Any, left: Any, height: Any, width: Any) -> bool:
    return (
        whole_numbers(top, left, height, width)
        and 0 <= top < top + height <= form.height
        and 0 <= left < left + width <= form.width
    )


def crop(form: Form, top: Any, left: Any, height: Any, width: Any) -> Change | None:
    if not _inside(form, top, left, height, width):
        return None
    operation = {"name": "crop", "args": [left, top, width, height]}
    return Change(form._replace(height=height, width=width), (operation,), view=True)


def center_crop(form: Form, output_size: Any) -> Change | None:
    height, width = list(output_size) * (2 // max(len(output_size), 1))
    top, left = round((form.height - height) / 2), round((form.width - width) / 2)
    return crop(form, top, left, height, width)


def hflip(form: Form) -> Change:
    return Change(form, ({"name": "flip_x"},))


def vflip(form: Form) -> Change:
    return Change(form, ({"name": "flip_y"},))


def resize(
    form: Form,
    size: Any,
    interpolation: Any = "bilinear",
    max_size: Any = None,
    antialias: Any = True,
) -> Change | None:
    sides = [size] if isinstance(size, int) else list(size)
    if len(sides) not in (1, 2) or (max_size is not None and len(sides) == 2):
        return None
    height, width = _compute_resized_output_size((form.height, form.width), sides, max_size)
    result = sized(form, width, height)
    mode = getattr(interpolation, "value", interpolation)
    # For bicubic on bytes, torch clips between the passes on some processors and not on others.
    known = mode == "bilinear" or (mode == "bicubic" and form.floats)
    if result is None or not known or antialias is not True:
        return None
    if result == form:
        return Change(form, view=True)
    return Change(result, ({"name": "resize", "args": [width, height], "mode": mode},), exact=False)
