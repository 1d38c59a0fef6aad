"""TRL's SFTTrainer on a pipeline. Importing this imports torch, transformers and trl."""

from __future__ import annotations

import copy
import functools
import tempfile
from collections.abc import Mapping
from typing import Any

import datasets
import torch
import trl

from . import _sft_pipeline
from ._causal_lm import causal_lm
from ._loader import Loader
from ._pipeline import Pipeline
from ._session import Batch
from .errors import PipelineError
from .huggingface import Trainer

__all__ = ["SFTTrainer"]

_QUESTION = {"role": "user", "content": "?"}
_ANSWER = {"role": "assistant", "content": "."}


class SFTTrainer(Trainer, trl.SFTTrainer):  # type: ignore[misc]
    """An SFTTrainer whose ``train_dataset`` and ``eval_dataset`` may be pipelines or loaders.

    A pipeline with no ``batch`` gets the steps that it lacks from the ``SFTConfig``: the shuffle,
    ``text.chat`` with the trainer's tokenizer, ``pack`` and ``batch``. A setting that the
    pipeline's own steps contradict is refused. TRL prepares an ordinary dataset as it always does.
    """

    def __init__(
        self, model: Any, args: Any = None, data_collator: Any = None, *more: Any, **kwargs: Any
    ) -> None:
        self._has_own_collator = data_collator is not None
        # By id, with the pipeline itself, which keeps that id from being used again.
        self._peeked: dict[int, tuple[object, Mapping[str, type]]] = {}
        super().__init__(model, args, data_collator, *more, **kwargs)

    def _stand_in(self, data: Pipeline | Loader) -> Any:
        """TRL takes only its own datasets, and sets the model's stop tokens by their kind."""
        fields = self._fields_of(data)
        has_turns = (
            _sft_pipeline.holds_conversations(fields) and fields.get("completion") is not str
        )
        if has_turns or "text.chat" in _sft_pipeline.steps_of(data):
            return _StandIn.from_dict({"messages": [[_QUESTION, _ANSWER]]})
        return _StandIn.from_dict({"input_ids": [[0]]})

    def _prepare_dataset(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dataset, Pipeline | Loader | _StandIn):
            return dataset
        return super()._prepare_dataset(dataset, *args, **kwargs)

    def _reject_skip_prepare_without_labels(self, named: dict[str, Any], collator: Any) -> None:
        ordinary = {k: data for k, data in named.items() if not isinstance(data, Pipeline | Loader)}
        super()._reject_skip_prepare_without_labels(ordinary, collator)

    def _open(self, data: Pipeline | Loader, training: bool) -> Loader:
        if self._has_own_collator or self._formatting_func is not None:
            raise PipelineError(
                "a pipeline makes its batches without data_collator and formatting_func: move "
                "their work to a map() step, or to to_inputs="
            )
        _sft_pipeline.check(data, self.args, training)
        if isinstance(data, Pipeline):
            fields = self._fields_of(data)
            renders = _sft_pipeline.holds_conversations(fields)
            tokenizer = self._tokenizer_folder.name if renders else ""
            data = _sft_pipeline.complete(data, fields, self.args, tokenizer, training)
        return super()._open(data, training)

    def _fields_of(self, data: Pipeline | Loader) -> Mapping[str, type]:
        if id(data) not in self._peeked:
            self._peeked[id(data)] = data, _sft_pipeline.fields_of(data)
        return self._peeked[id(data)][1]

    @functools.cached_property
    def _tokenizer_folder(self) -> tempfile.TemporaryDirectory[str]:
        """The tokenizer as the script and TRL have left it, with the template that TRL chose."""
        folder = tempfile.TemporaryDirectory(prefix="cedar-engine-tokenizer-")
        tokenizer = copy.copy(self._tokenizer)
        tokenizer.chat_template = self.chat_template or self.processing_class.chat_template
        tokenizer.save_pretrained(folder.name)
        return folder

    def _named_by_model(self, batch: Batch) -> dict[str, Any]:
        if not batch.keys() & {"input_ids", "tokens"}:
            raise PipelineError(
                f"the batch has no tokens, only {', '.join(batch)}: put ce.text.chat before batch()"
            )
        inputs = causal_lm(batch)
        mask = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))
        _sft_pipeline.check_length(int(mask.sum(1).max()), self.args)
        if "position_ids" not in inputs:  # TRL counts tokens by one of the two.
            return {**inputs, "attention_mask": mask}
        if self.get_cp_size() > 1:
            raise PipelineError(
                "context parallelism would let packed sequences see each other: leave pack() out"
            )
        if self.padding_free or self._has_recurrent_layers():  # Their kernels take only one row.
            return {k: v.reshape(1, -1) if _is_rows(v) else v for k, v in inputs.items()}
        return inputs

    def _has_recurrent_layers(self) -> bool:
        kinds = getattr(self.model.config.get_text_config(), "layer_types", None) or ()
        return any(kind not in ("full_attention", "sliding_attention") for kind in kinds)


class _StandIn(datasets.Dataset):  # type: ignore[misc]
    """One made-up sample, which nothing trains on."""


def _is_rows(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.ndim == 2
