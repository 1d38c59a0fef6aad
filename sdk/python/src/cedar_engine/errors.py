"""The exceptions that the engine's failures arrive as."""

from __future__ import annotations


class EngineError(RuntimeError):
    """The engine failed while it ran, or could not be started."""


class PipelineError(EngineError, ValueError):
    """The pipeline, or the way it was opened, is not valid."""


class SampleError(EngineError):
    """A step failed on a sample. ``step``, ``key`` and ``epoch`` say where."""

    def __init__(self, message: str, step: str = "", key: str = "", epoch: int = 0) -> None:
        super().__init__(message)
        self.step = step
        self.key = key
        self.epoch = epoch
