"""What the sources of this process have noted for those that it opens later.

An engine ends with its last loader and may serve other programs, so the notes stay here, and go
to the engine with each pipeline that is opened.
"""

from __future__ import annotations

from collections.abc import Mapping

_MOST_CHARACTERS = 1 << 20
# It is replaced and never changed, so that threads and forks need no lock.
_notes: dict[str, str] = {}


def arguments() -> dict[str, dict[str, str]]:
    """Returns the arguments that carry the notes to an engine."""
    return {"notes": _notes} if _notes else {}


def keep(written: Mapping[str, str]) -> None:
    """Adds the notes that an engine has written, and forgets the oldest where there are many."""
    global _notes
    notes = {key: text for key, text in _notes.items() if key not in written} | dict(written)
    size = sum(len(key) + len(text) for key, text in notes.items())
    for key in list(notes)[: len(notes) - len(written)]:
        if size <= _MOST_CHARACTERS:
            break
        size -= len(key) + len(notes.pop(key))
    _notes = notes
