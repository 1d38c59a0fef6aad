"""Imports Lightning in half the time. Its torchmetrics would load libraries that no test uses."""

import gc
from unittest import mock

from lightning_utilities.core.imports import RequirementCache

UNUSED = ("matplotlib", "scipy", "torchaudio", "torchvision", "transformers")


def is_available(cache, ask=RequirementCache.__bool__):
    return not str(cache.requirement).startswith(UNUSED) and ask(cache)


gc.disable()
with mock.patch.object(RequirementCache, "__bool__", is_available):
    import lightning as lightning
gc.freeze()
gc.enable()
