"""Gives a batch's arrays the type that the trainer asked for, without a copy."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ._keys import Keys
from .errors import PipelineError
from .plugin_sdk.plain import Numbers
from .plugin_sdk.tensors import as_tensor

Convert: TypeAlias = Callable[[Any], Any]


def converter(format: str, pin_memory: bool = False) -> Convert | None:
    """Returns the function that converts one field, or None if NumPy's arrays will do."""
    if format not in ("numpy", "torch", "jax"):
        raise PipelineError(f'format must be "numpy", "torch" or "jax", not {format!r}')
    if pin_memory and format != "torch":
        raise PipelineError('pin_memory=True needs format="torch"')
    if format == "numpy":
        return None
    try:
        library = importlib.import_module(format)
    except ModuleNotFoundError as error:
        if error.name != format:
            raise
        advice = f'format="{format}" needs {format}: run `pip install {format}`'
        raise ModuleNotFoundError(f'{advice}, or use format="numpy"', name=format) from None
    if format == "jax":
        # On a CPU this views the buffer. On an accelerator it holds it until the transfer ends.
        return arrays(library.device_put)
    if pin_memory and library.cuda.is_available():
        # Only torch's pinned allocator knows which streams copy from a buffer, and it reuses one
        # only after they finish. Pinning the shared buffers in place would lose that.
        return arrays(lambda array: as_tensor(array).pin_memory())
    if pin_memory:
        warnings.warn("pin_memory=True does nothing, since torch finds no GPU", stacklevel=6)
    return arrays(as_tensor)


def to_device(device: Any) -> Convert:
    """Returns the function that makes a field's arrays tensors on one of torch's devices."""
    return arrays(lambda array: as_tensor(array).to(device))


def arrays(convert: Convert, kind: type = np.ndarray) -> Convert:
    """Returns a function that applies ``convert`` to each array of a field."""

    def field(value: Any) -> Any:
        if isinstance(value, kind):
            return convert(value)
        if isinstance(value, dict):
            return {name: v if type(v) is str else field(v) for name, v in value.items()}
        if isinstance(value, list) and not isinstance(value, Keys | Numbers):
            return [item if type(item) is str else field(item) for item in value]
        return value

    return field
