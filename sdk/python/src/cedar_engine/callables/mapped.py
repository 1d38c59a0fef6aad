"""Arrays that map a file, which may be far too large to copy to each worker or to hash whole."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np

_HASHED_BYTES = 256 << 20
_SAMPLES = 4096


def recipe(array: Any) -> Any:
    """Returns how to unpickle an array by mapping its file again, or None if there is no way."""
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    # In mode "c", the array may hold changes that its file does not.
    if (
        not isinstance(root.base, mmap.mmap)
        or getattr(root, "mode", "c") == "c"
        or not root.filename
    ):
        return None
    offset = root.offset + array.ctypes.data - root.ctypes.data
    return _open, (str(root.filename), offset, array.shape, array.dtype, array.strides)


def _open(file: str, offset: int, shape: Any, dtype: Any, strides: Any) -> Any:
    with open(file, "rb") as opened:
        data = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
    return np.ndarray(shape, dtype, data, offset, strides)


def content(array: Any) -> Any:
    """Returns the elements that identify an array: all, or an even sample of a large mapped one."""
    if array.nbytes <= _HASHED_BYTES or recipe(array) is None:
        return array
    return array.flat[:: max(array.size // _SAMPLES, 1)]
