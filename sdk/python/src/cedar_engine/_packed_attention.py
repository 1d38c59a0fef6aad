"""Finds models that would let the sequences of a packed row see each other.

Nothing in a model's signature or configuration tells: many accept ``position_ids`` and build
their mask without it, and recurrent layers start anew only with kernels that may be missing.
"""

from __future__ import annotations

from typing import Any

import torch

from ._causal_lm import boundaries
from .errors import PipelineError

_LENGTH = 3  # of each of the two sequences that are tried
# Of the effect within one sequence. Rounding, as when experts get other tokens, stays below it.
_NOISE = 0.1


def check_sequences_stay_apart(model: Any, device: torch.device) -> None:
    """Changes one sequence of a packed row, and raises if the next one's logits change."""
    ids = torch.arange(1, 1 + 3 * _LENGTH) % model.config.get_text_config().vocab_size
    first, other, second = ids.split(_LENGTH)
    apart, joined = torch.arange(_LENGTH).repeat(2), torch.arange(2 * _LENGTH)

    def logits(before: torch.Tensor, positions: torch.Tensor) -> Any:
        tokens = torch.cat([before, second])[None].to(device)
        outputs = model.forward(input_ids=tokens, **boundaries(positions[None].to(device)))
        return outputs["logits"][0, -_LENGTH:].float()

    def effect(positions: torch.Tensor) -> float:
        return float((logits(first, positions) - logits(other, positions)).abs().mean())

    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        with torch.no_grad():
            leaks = effect(apart) > _NOISE * effect(joined)
    finally:
        for module, training in modes.items():
            module.training = training
    if leaks:
        raise PipelineError(
            f"in this {model.config.model_type} model, the sequences of a packed row would see "
            "each other, whatever their position_ids: train without packing, or pass to_inputs= "
            "with a function that keeps them apart"
        )
