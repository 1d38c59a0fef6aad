"""Tells whether a forked process, which may still read what it inherited, has ended."""

from __future__ import annotations

import os
import select
import weakref


class Fork:
    """A pipe whose writing end only the child keeps, until it exits or runs another program."""

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe()
        weakref.finalize(self, os.close, self._reading)

    def leave_to_child(self) -> None:
        """Must be called in the parent, after the fork."""
        os.close(self._writing)

    def running(self) -> bool:
        """Returns whether the child, or a process that it forked in turn, is still there."""
        hangup = select.poll()
        hangup.register(self._reading, select.POLLHUP)
        return not hangup.poll(0)
