"""The engine's per-sample random stream."""

from __future__ import annotations

_GOLDEN = 0x9E3779B97F4A7C15
_MASK = (1 << 64) - 1


def _mix(z: int) -> int:
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & _MASK
    return z ^ z >> 31


def derive(seed: int, salt: int) -> int:
    """Hashes a sample's seed with a step's salt."""
    return _mix(_mix(seed + _GOLDEN & _MASK) ^ salt)


class Rng:
    """The random numbers of one step on one sample. Every SDK gives the same ones."""

    __slots__ = ("_state",)

    def __init__(self, seed: int, salt: int) -> None:
        self._state = derive(seed, salt)

    def next(self) -> int:
        """Returns the next 64 bits."""
        self._state = self._state + _GOLDEN & _MASK
        return _mix(self._state)

    def random(self) -> float:
        """Returns a number in [0, 1)."""
        return (self.next() >> 11) / (1 << 53)

    def uniform(self, low: float, high: float) -> float:
        """Returns a number between low and high."""
        return low + (high - low) * self.random()

    def below(self, n: int) -> int:
        """Returns an integer in [0, n), or 0 if n is 0."""
        return self.next() * int(n) >> 64

    def chance(self, p: float) -> bool:
        """Returns True with probability p."""
        return self.random() < p
