"""A causal language model's inputs, with loss and attention only where they belong."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from ._padding import Padding, padding_of
from .errors import PipelineError

NO_LOSS = -100
_LOSS_MASKS = ("loss_mask", "completion_mask", "assistant_masks")


def causal_lm(batch: Mapping[str, Any], field: str | None = None) -> dict[str, Any]:
    """Makes a causal language model's inputs of packed, padded or full rows of tokens.

    The ids are in ``field``, by default ``input_ids`` or else ``tokens``. The labels are the
    batch's ``labels``, or else those ids. No loss falls on a packed sequence's first token, on
    padding, on a row that pads the batch, or where a ``loss_mask``, ``completion_mask`` or
    ``assistant_masks`` is 0.
    """
    field = field or ("input_ids" if "input_ids" in batch else "tokens")
    if not isinstance(batch.get(field), torch.Tensor) or batch[field].ndim != 2:
        raise PipelineError(
            f"causal_lm needs `{field}` as a tensor with a row for each sample: tokenize, end the "
            'pipeline with batch(), and open it with loader("torch")'
        )
    tokens = batch[field].long()
    labels = batch.get("labels", tokens)
    if getattr(labels, "shape", None) != tokens.shape:
        raise PipelineError(
            f"`labels` must have the shape of `{field}`, {tuple(tokens.shape)}: pad both alike in "
            "batch(fields=), or drop `labels` if it is not one label for each token"
        )
    inputs: dict[str, Any] = {"input_ids": tokens}
    has_loss = torch.ones_like(tokens, dtype=torch.bool)
    real = _real_tokens(batch, field)
    if real is None:
        has_loss &= ~_unmarked_padding(batch, field)
    else:
        has_loss &= real
    if "positions" in batch:  # which are 0 on padding too
        has_loss &= batch["positions"] != 0
        inputs |= boundaries(batch["positions"])
    elif real is not None:
        inputs["attention_mask"] = real.long()
        has_loss[:, 1:] &= real[:, :-1]  # After padding on the left, nothing predicts the first.
    for name in _LOSS_MASKS:
        if name in batch:
            has_loss &= batch[name].bool()
    if "valid" in batch:
        has_loss &= batch["valid"][:, None]
    return {**inputs, "labels": labels.long().masked_fill(~has_loss, NO_LOSS)}


def has_token_labels(batch: Mapping[str, Any]) -> bool:
    """Reports whether a batch has ``input_ids``, with a label for each of them or with none."""
    shape = getattr(batch.get("input_ids"), "shape", None)
    return shape is not None and getattr(batch.get("labels"), "shape", shape) == shape


def _real_tokens(batch: Mapping[str, Any], field: str) -> torch.Tensor | None:
    """Returns where tokens are not padding, if a mask or the lengths say so."""
    padding = padding_of(batch)
    own = padding.get(field, Padding())
    mask: torch.Tensor | None = batch.get(own.mask or "attention_mask")
    if mask is not None:
        mask = mask.bool()
    # The last two are those that batch adds when it pads unasked.
    names = (
        own.lengths,
        padding.get("labels", Padding()).lengths,
        f"{field}.lengths",
        "labels.lengths",
    )
    lengths = next((batch[name] for name in names if name and name in batch), None)
    if lengths is None:
        return mask
    within: torch.Tensor = torch.arange(batch[field].shape[1]).to(lengths) < lengths[:, None]
    return within if mask is None else within & mask


def _unmarked_padding(batch: Mapping[str, Any], field: str) -> torch.Tensor:
    """With no mask and no lengths, the padding is the run of the pad value that ends a row."""
    tokens, padding = batch[field], padding_of(batch)
    if field not in padding or padding.get("labels", Padding()).value == NO_LOSS:
        return torch.zeros_like(tokens, dtype=torch.bool)
    if (value := padding[field].value) is None:
        raise PipelineError(
            f"text.tokenize pads `{field}`, and nothing shows where, so there would be loss on "
            'the padding: give it mask="attention_mask", and keep that field'
        )
    at_the_end: torch.Tensor = (tokens.long() == value).flip(1).cummin(1).values.flip(1)
    return at_the_end


def boundaries(positions: torch.Tensor) -> dict[str, Any]:
    """Returns the inputs that keep attention within each packed sequence.

    Most back ends find the sequences by their positions, given no mask and no cache. FlashAttention
    does that only in a batch of one row, so it gets their offsets. Convolutions get their numbers.
    """
    starts = (positions.flatten() == 0).nonzero().flatten()
    offsets = torch.cat([starts, starts.new_tensor([positions.numel()])]).int()
    longest = int(offsets.diff().max()) if len(starts) else 0
    return {
        "position_ids": positions,
        "use_cache": False,
        "cu_seq_lens_q": offsets,
        "cu_seq_lens_k": offsets,
        "max_length_q": longest,
        "max_length_k": longest,
        "seq_idx": ((positions.flatten() == 0).cumsum(0) - 1).int().view_as(positions),
    }
