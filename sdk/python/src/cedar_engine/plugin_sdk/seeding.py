"""Seeds the global generators of ``random``, NumPy and torch, without ever importing torch."""

from __future__ import annotations

import contextlib
import importlib.abc
import importlib.util
import random
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

import numpy.random

_WATCHED = 0x9E3779B97F4A7C15  # a seed that no dataset is likely to set itself


class States(NamedTuple):
    """Those of the global generators."""

    python: Any
    numpy: Any
    torch: Any  # None if it is not imported

    @classmethod
    def now(cls) -> States:
        torch = sys.modules.get("torch")
        of_torch = torch.default_generator.get_state() if torch else None
        return cls(random.getstate(), numpy.random.get_state(legacy=False), of_torch)

    def restore(self, seed_torch: bool = True) -> None:
        """If torch has been imported since, ``seed_torch`` gives it a seed from the system."""
        random.setstate(self.python)
        numpy.random.set_state(self.numpy)
        if self.torch is not None:
            sys.modules["torch"].default_generator.set_state(self.torch)
        elif seed_torch and (torch := sys.modules.get("torch")):
            torch.default_generator.seed()

    def same(self, other: States) -> bool:
        """Reports whether nothing was drawn between the two."""
        ours, theirs = self.numpy["state"], other.numpy["state"]
        if self.python != other.python or any(numpy.any(ours[k] != theirs[k]) for k in ours):
            return False
        return other.torch is None if self.torch is None else bool(self.torch.equal(other.torch))


def _draw_from_each() -> tuple[Any, ...]:
    torch = sys.modules.get("torch")
    of_torch = torch.randint(1 << 62, (), device="cpu").item() if torch else None
    return random.random(), numpy.random.random(), of_torch


class Seeder(importlib.abc.MetaPathFinder):
    """Also watches imports, for a function that first imports torch in the middle of a sample."""

    def __init__(self) -> None:
        self._bits = 0
        self._seed_torch: Callable[[int], Any] | None = None

    def attach(self) -> None:
        """Takes over torch's generator, now or when torch is imported."""
        if "torch" in sys.modules:
            self._seed_torch = sys.modules["torch"].default_generator.manual_seed
        else:
            sys.meta_path.insert(0, self)

    @contextlib.contextmanager
    def borrowing(self) -> Iterator[None]:
        """Attaches for a block, and then leaves the generators as the program had them."""
        before = States.now()
        self.attach()
        try:
            yield
        finally:
            if self in sys.meta_path:
                sys.meta_path.remove(self)
            before.restore()

    def watch_draws(self) -> Callable[[], bool]:
        """Returns a function that reports whether any generator has been used since."""
        self.seed(_WATCHED)
        expected = _draw_from_each()
        self.seed(_WATCHED)
        return lambda: _draw_from_each() != expected

    def seed(self, bits: int) -> None:
        """Seeds each generator from 64 bits."""
        self._bits = bits
        random.seed(bits)
        # NumPy and torch run the same algorithm on 32 bits, so each gets its own half.
        numpy.random.seed(bits >> 32)
        if self._seed_torch:
            self._seed_torch(bits & 0xFFFFFFFF)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)  # A library may look for torch and not import it.
        if spec is None or spec.loader is None:
            return spec
        run_module = spec.loader.exec_module

        def run_and_seed(torch: ModuleType) -> None:
            # Other samples will not see whatever the import draws.
            states = random.getstate(), numpy.random.get_state()
            run_module(torch)
            random.setstate(states[0])
            numpy.random.set_state(states[1])
            self._seed_torch = torch.default_generator.manual_seed
            torch.default_generator.manual_seed(self._bits & 0xFFFFFFFF)

        spec.loader.exec_module = run_and_seed  # type: ignore[method-assign, assignment]
        return spec
