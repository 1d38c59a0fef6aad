"""Masks and keypoints, on their way to another library's transform and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..plugin_sdk.values import UnusableValue

# Neither torch nor OpenCV can move the elements of the types on the left.
_WIDER = {
    np.dtype(a): np.dtype(b) for a, b in (("?", "u1"), ("u2", "i4"), ("u4", "i8"), ("u8", "i8"))
}


def check_size(name: str, mask: Any, size: tuple[int, ...] | None) -> None:
    """Refuses a mask that a crop would cut in another place than its image."""
    if size and mask.shape[-2:] != size:
        raise UnusableValue(
            f"the mask in field {name!r} is {list(mask.shape)}, but its image is {size[0]} high "
            f"and {size[1]} wide; give both one size before this step"
        )


def widened(mask: Any) -> Any:
    return mask.astype(_WIDER.get(mask.dtype, mask.dtype), copy=False)


def narrowed(mask: Any, dtype: np.dtype[Any]) -> Any:
    """Undoes ``widened``, unless the transform has chosen another type."""
    return mask.astype(dtype) if mask.dtype == _WIDER.get(dtype, dtype) != dtype else mask


def inside(points: Any, size: Any) -> Any:
    """Returns for each point whether it is in an image of this height and width."""
    return ((points[..., :2] >= 0) & (points[..., :2] < size[::-1])).all(-1)


def moved_points(old: Any, positions: Any, size: Any) -> Any:
    """Returns keypoints at new positions. One that has left the image becomes invisible."""
    points = old.copy()
    points[..., :2] = positions.reshape(points[..., :2].shape)
    if points.shape[-1] > 2:
        points[~inside(points, size), 2] = 0
    return points


def reordered(old: Any, new: Any) -> bool:
    """Reports whether the same points have come back in another order."""
    if old.shape != new.shape or np.array_equal(old, new):
        return False
    rows = [sorted(points[..., :2].reshape(-1, 2).tolist()) for points in (old, new)]
    return rows[0] == rows[1]
