"""Write a cedar-engine plugin in Python.

    @transform(field="image", dtype="uint8", same_type=True)
    def cutout(image, rng: Rng, size: int = 32):
        y, x = rng.below(image.shape[0]), rng.below(image.shape[1])
        image[y : y + size, x : x + size] = 0
        return image

    serve(cutout)

This package needs only NumPy and grpcio, and works under any name, as projects carry a copy.
"""

from .operators import Operator, flat_map, sample_filter, source, transform, warp
from .params import Param
from .rand import Rng
from .server import asset, serve
from .warps import Size, Warp

__all__ = [
    "Operator",
    "Param",
    "Rng",
    "Size",
    "Warp",
    "asset",
    "flat_map",
    "sample_filter",
    "serve",
    "source",
    "transform",
    "warp",
]
