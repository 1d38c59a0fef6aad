"""The scheduler and the demand controller, driven by simulated workers."""

from collections.abc import Iterator

from bench import programs
from bench.session import Session


def scaling(session: Session) -> Iterator[str]:
    """Simulated: one trainer core with 1 to 1,000 workers, and what limits it"""
    yield programs.printed("fleet", "-part", "scaling")


def demand(session: Session) -> Iterator[str]:
    """Simulated: the workers held as the trainer's pace changes"""
    yield programs.printed("fleet", "-part", "demand")


CASES = [scaling, demand]
UNTIMED = CASES
