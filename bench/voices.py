"""Generated sound, for tests and for benchmarks on a machine that has no recordings."""

import numpy as np
from numpy.typing import NDArray


def voice(length: int, rate: int, channels: int = 1, seed: int = 0) -> NDArray[np.float32]:
    """Returns time x channel: a gliding buzz in syllables, with bursts of noise and with pauses.
    The channels are alike but not the same. All this makes an encoder use each of its tools."""
    rng, t = np.random.default_rng(seed), np.arange(length) / rate
    phase = 2 * np.pi * np.cumsum(150 + 50 * np.sin(2 * t + seed)) / rate
    buzz = sum(np.sin(k * phase) / k for k in range(1, 16)) * np.maximum(np.sin(17 * t), 0) / 4
    bursts = rng.uniform(-0.4, 0.4, length) * (t % 0.23 > 0.21)
    own = rng.normal(0, 0.01, (length, channels)) * (t % 1 < 0.8)[:, None]
    mixed = (buzz + bursts)[:, None] * np.linspace(1, 0.7, channels) + own
    return np.asarray(mixed, np.float32)
