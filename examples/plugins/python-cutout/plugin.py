"""A plugin with an image transform and a text filter."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from cedar_engine.plugin_sdk import Param, Rng, sample_filter, serve, transform


@transform(field="image", dtype="uint8", channels_last=True, same_type=True)
def cutout(
    image: NDArray[np.uint8],
    rng: Rng,
    size: Annotated[int, Param("Side of the square, in pixels.", min=1)] = 32,
) -> NDArray[np.uint8]:
    """Blanks a random square."""
    x, y = rng.below(image.shape[1]), rng.below(image.shape[0])
    image[y : y + size, x : x + size] = 0
    return image


@sample_filter(field="text", deterministic=True)
def has_words(text: str, at_least: int = 3) -> bool:
    """Keeps the texts that have enough words."""
    return len(text.split()) >= at_least


if __name__ == "__main__":
    serve(cutout, has_words)
