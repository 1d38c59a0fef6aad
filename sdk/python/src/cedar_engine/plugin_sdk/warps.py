"""Warps: operators that give a matrix, by which the engine moves an image and its targets."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .values import UnusableValue

SPEC = {
    "kind": "map",
    "warp": True,
    "reads": [{"field": "image", "kind": "tensor", "dtype": "int64", "shape": [2]}],
    "writes": [{"field": "image", "kind": "tensor", "dtype": "float64", "shape": [11]}],
}


class Size(NamedTuple):
    """The size of an image, which is all that a warp sees of it."""

    width: int
    height: int


class Warp:
    """How to move an image. ``Warp(size)`` leaves it as it is, and each method adds a move.

    ``size`` is the new image's width and height. ``matrix`` takes (x, y, 1) in the old image to a
    multiple of (x, y, 1) in the new one. Positions count pixels from the top left corner, with y
    downwards, so the first pixel's centre is (0.5, 0.5).
    """

    def __init__(self, size: tuple[int, int], matrix: ArrayLike | None = None) -> None:
        self.size = Size(*size)
        self.matrix = np.eye(3) if matrix is None else np.array(matrix, np.float64)
        if self.matrix.shape == (2, 3):
            self.matrix = np.vstack([self.matrix, [0, 0, 1]])
        if self.matrix.shape != (3, 3):
            raise ValueError(f"a warp's matrix is 3 x 3 or 2 x 3, not {self.matrix.shape}")

    def then(self, matrix: ArrayLike) -> Warp:
        """Moves by any matrix, such as one with a perspective."""
        # A BLAS would round this in one way or another, by the machine.
        products = Warp(self.size, matrix).matrix[:, :, None] * self.matrix
        return Warp(self.size, products.sum(axis=1))

    def translate(self, x: float, y: float) -> Warp:
        """Shifts to the right and down."""
        return self.then([[1, 0, x], [0, 1, y]])

    def rotate(self, degrees: float) -> Warp:
        """Turns anticlockwise about the centre."""
        sin, cos = math.sin(math.radians(degrees)), math.cos(math.radians(degrees))
        return self._about_centre([[cos, sin, 0], [-sin, cos, 0]])

    def scale(self, x: float, y: float) -> Warp:
        """Zooms about the centre. A negative factor mirrors."""
        return self._about_centre([[x, 0, 0], [0, y, 0]])

    def shear(self, x: float, y: float) -> Warp:
        """Shifts each row by ``x`` times its distance below the centre, and columns likewise."""
        return self._about_centre([[1, x, 0], [y, 1, 0]])

    def resize(self, width: int, height: int) -> Warp:
        """Stretches the image to a new size."""
        x, y = width / self.size.width, height / self.size.height
        return self.then([[x, 0, 0], [0, y, 0]]).crop(0, 0, width, height)

    def crop(self, x: float, y: float, width: int, height: int) -> Warp:
        """Keeps the rectangle whose top left is (x, y). It may reach outside the image."""
        return Warp((width, height), self.matrix).translate(-x, -y)

    def _about_centre(self, matrix: ArrayLike) -> Warp:
        x, y = self.size.width / 2, self.size.height / 2
        return self.translate(-x, -y).then(matrix).translate(x, y)


def on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a warp's function as one of the arrays that the engine sends and takes."""

    def call(sides: Any, **keywords: Any) -> Any:
        warp = function(Size(*sides.tolist()), **keywords)
        if not isinstance(warp, Warp):
            raise UnusableValue(
                f"the function returned {type(warp).__name__}; return Warp(size, matrix)"
            )
        return np.array([*warp.matrix.flat, *warp.size], np.float64)

    return call
