"""Fast, reproducible input pipelines for training jobs.

Importing this package loads neither NumPy nor torch.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._adapters import from_albumentations as from_albumentations
from ._adapters import from_dataset as from_dataset
from ._adapters import from_torchvision as from_torchvision
from ._builtins import *  # noqa: F403
from ._gather import gather_state as gather_state
from ._iterable import from_iterable as from_iterable
from ._pipeline import Pipeline as Pipeline
from ._pipeline import load as load
from ._plugin import Plugin as Plugin
from ._plugin import plugin as plugin
from ._step import Step as Step
from ._step import any_order as any_order
from ._step import step as step
from ._step import warp as warp
from ._table import from_table as from_table
from .errors import EngineError as EngineError
from .errors import PipelineError as PipelineError
from .errors import SampleError as SampleError

__version__ = "0.1.0"  # `make generate` copies it from engine/engine.go

if TYPE_CHECKING:
    from ._loader import Loader as Loader
    from .dropin.loader import DataLoader as DataLoader
else:

    def __getattr__(name: str) -> Any:
        if name == "Loader":
            from ._loader import Loader

            return Loader
        if name == "DataLoader":
            from .dropin.loader import DataLoader

            return DataLoader
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
