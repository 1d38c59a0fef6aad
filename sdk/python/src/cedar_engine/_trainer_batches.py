"""A loader's batches, as Hugging Face's Trainer takes them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import torch
from accelerate.utils import broadcast_object_list

from . import _formats
from ._causal_lm import NO_LOSS, has_token_labels
from ._loader import Loader
from ._session import Batch
from .plugin_sdk.tensors import as_tensor

Inputs: TypeAlias = Mapping[str, Any]
ToInputs: TypeAlias = Callable[[Batch], Inputs]


class Batches:
    """Stands where the Trainer expects a DataLoader."""

    def __init__(self, loader: Loader, to_inputs: ToInputs, accelerator: Any) -> None:
        self.loader = loader
        self.valid = torch.ones(0, dtype=torch.bool)  # of the latest batch
        self._to_inputs = to_inputs
        self._accelerator = accelerator
        self._to_torch = _formats.arrays(as_tensor)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Inputs]:
        batches = self.loader._dicts()
        if self.loader.world_size == 1 or not self.loader._cursor.uneven:
            return map(self._inputs, batches)
        batches.begin()
        batches.leave_accelerate()  # Its guard is for ranks that do not keep step.
        return self._in_step(map(self._inputs, batches))

    def set_epoch(self, epoch: int) -> None:
        # With no length, a resumed Trainer counts from 0 again, and only the loader knows better.
        if self.loader._length is not None:
            self.loader.set_epoch(epoch)

    def _inputs(self, fields: Batch) -> Inputs:
        batch = {name: self._to_torch(value) for name, value in fields.items()}
        batch["key"] = fields["key"]  # Its class says how the fields were padded.
        self.valid = batch.get("valid", torch.ones(len(batch["key"]), dtype=torch.bool))
        return self._to_inputs(batch)

    def _in_step(self, own: Iterator[Inputs]) -> Iterator[Inputs]:
        """Goes on until all ranks have ended. One that has gets another's batch, without loss."""
        while True:
            inputs = next(own, None)
            has_batch = torch.tensor([int(inputs is not None)], device=self._accelerator.device)
            have = self._accelerator.gather(has_batch).tolist()
            if not any(have):
                return
            if not all(have):
                lent, valid = broadcast_object_list([inputs, self.valid], have.index(1))
            if inputs is None:
                self.valid = torch.zeros_like(valid)
                inputs = _without_loss(lent)
            yield inputs


def _without_loss(inputs: Inputs) -> Inputs:
    """Only token labels have a value that says so. Other rows count again, as padding ones do."""
    if "labels" in inputs and has_token_labels(inputs):
        return {**inputs, "labels": torch.full_like(inputs["labels"], NO_LOSS)}
    return inputs
