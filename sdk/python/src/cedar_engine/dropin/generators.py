"""Snapshots of the generators that the libraries draw from, cheap enough for every sample."""

from __future__ import annotations

import ctypes
import random
from typing import Any

import numpy as np
import torch

_WORDS = 624  # of a Mersenne Twister, which its position follows


class Snapshot:
    def __init__(self, earlier: Snapshot | None = None) -> None:
        # Most transforms draw only from torch, and then the earlier state still holds.
        generator: Any = random._inst
        self._python_object: tuple[bytes, Any] = _contents(generator), generator.gauss_next
        unused = earlier is not None and earlier._python_object == self._python_object
        self._python: Any = earlier._python if earlier and unused else generator.getstate()
        self._torch = torch.get_rng_state()
        # NumPy copies its state word by word, which takes as long as a sample's other bookkeeping.
        # So the words are read in one piece, and the rest only if the generator object has changed.
        twister = np.random.mtrand._rand._bit_generator
        self._words: bytes | None = None
        self._numpy_object: bytes = _contents(np.random.mtrand._rand)
        self._numpy: dict[str, Any]
        if (
            type(twister) is np.random.MT19937
            and earlier
            and earlier._numpy_object == self._numpy_object
        ):
            self._words = ctypes.string_at(twister.ctypes.state_address, 4 * (_WORDS + 1))
            self._numpy = earlier._numpy
        else:
            self._numpy = dict(np.random.get_state(legacy=False))

    def _numpy_state(self) -> dict[str, Any]:
        if self._words is None:
            return self._numpy
        words = np.frombuffer(self._words, np.uint32)
        return {**self._numpy, "state": {"key": words[:_WORDS], "pos": int(words[_WORDS])}}

    def restore(self) -> None:
        random.setstate(self._python)
        np.random.set_state(self._numpy_state())
        torch.set_rng_state(self._torch)

    def is_current(self) -> bool:
        now = Snapshot()
        same_numpy = _listed(now._numpy_state()) == _listed(self._numpy_state())
        return same_numpy and now._python == self._python and now._torch.equal(self._torch)


def _contents(value: object) -> bytes:
    """Returns an object's own fields as opaque bytes."""
    header = object.__basicsize__
    return ctypes.string_at(id(value) + header, type(value).__basicsize__ - header)


def _listed(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _listed(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state
