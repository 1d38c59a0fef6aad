"""Seeds the random generators that a callable holds itself, as albumentations' transforms do.

Left alone, each worker's copy would give the same numbers, to whichever samples came its way.
"""

from __future__ import annotations

import random
import sys
from typing import Any

import numpy as np


def is_generator(value: Any) -> bool:
    """Reports whether ``seed`` can seed a value."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Generator):
        return True
    return isinstance(value, (random.Random, np.random.Generator, np.random.RandomState))


def seed(generators: list[Any]) -> None:
    """Seeds each from ``random``, which has just been seeded for the sample."""
    for generator in generators:
        bits = random.getrandbits(63)
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(bits).state
        elif isinstance(generator, np.random.RandomState):
            generator.seed(bits & 0xFFFFFFFF)
        elif isinstance(generator, random.Random):
            generator.seed(bits)
        else:
            generator.manual_seed(bits)
