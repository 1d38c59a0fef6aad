"""Fits a pipeline to TRL's ``SFTConfig``: adds the steps that it lacks, and finds conflicts."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any

from . import _document, text
from ._loader import Loader
from ._pipeline import Pipeline
from ._step import walk
from .errors import PipelineError

_CHAT = "text.chat"
_ORDERS = {"shuffle", "balance", "weighted"}
_PAD_VALUES = {"labels": -100, "loss_mask": 0, "completion_mask": 0, "assistant_masks": 0}


def steps_of(data: Pipeline | Loader) -> dict[str, Mapping[str, Any]]:
    """Returns the parameters of each operator in use."""
    if isinstance(data, Loader):
        steps = _document.read(data._session.recipe.document.text, "")[1]
    else:
        steps = data._steps
    return {step.op: step.params for step in walk(steps)}


def fields_of(data: Pipeline | Loader) -> Mapping[str, type]:
    """Returns the types in the first sample of a pipeline that may still need ``text.chat``."""
    if isinstance(data, Loader) or steps_of(data).keys() & {_CHAT, "pack", "batch"}:
        return {}
    with data.with_lanes(1).loader(rank=0, world_size=1, optimize="none") as loader:
        sample: dict[str, Any] = next(iter(loader), {})
    fields = {name: type(value) for name, value in sample.items() if value is not None}
    if not (fields.keys() & {"tokens", "input_ids"} or holds_conversations(fields)):
        raise PipelineError(
            f"the samples have the fields {sorted(fields)}, and "
            "SFTTrainer needs `messages`, `conversations`, `prompt` with `completion`, or "
            "`tokens`. For plain text, add ce.text.tokenize"
        )
    return fields


def holds_conversations(fields: Collection[str]) -> bool:
    """Returns whether samples with these fields are yet to be rendered."""
    if "tokens" in fields or "input_ids" in fields:
        return False
    return "messages" in fields or "conversations" in fields or holds_completions(fields)


def holds_completions(fields: Collection[str]) -> bool:
    return "prompt" in fields and "completion" in fields


def complete(
    pipeline: Pipeline, fields: Collection[str], args: Any, tokenizer: str, training: bool
) -> Pipeline:
    """Adds what TRL does to a dataset, where the pipeline has no such step and no ``batch``."""
    steps = steps_of(pipeline)
    if "batch" in steps:
        return pipeline
    shuffles = args.train_sampling_strategy != "sequential" or args.shuffle_dataset
    if training and shuffles and not steps.keys() & {*_ORDERS, "pack"}:
        if "seed" not in pipeline._settings:
            pipeline = pipeline.with_seed(args.seed if args.data_seed is None else args.data_seed)
        pipeline = pipeline.shuffle()
    packs = _packs(args, training) and "pack" not in steps
    joins: dict[str, Any] | None = None
    if holds_conversations(fields):
        pipeline = pipeline.map(_chat(tokenizer, fields, args, packs)).select(["tokens", "labels"])
    ids = "input_ids" if "input_ids" in fields else "tokens"
    if ids in fields:
        joins = {
            name: {"pad_value": value} for name, value in _PAD_VALUES.items() if name in fields
        }
        joins[ids] = {"lengths": f"{ids}.lengths"}
        pipeline = pipeline.select(list(joins))
    if packs:
        pipeline = _packed(pipeline, args, ids)
    size = args.per_device_train_batch_size if training else args.per_device_eval_batch_size
    return pipeline.batch(size, args.dataloader_drop_last, fields=None if packs else joins)


def _packs(args: Any, training: bool) -> bool:
    return bool(args.packing if training or args.eval_packing is None else args.eval_packing)


def _chat(tokenizer: str, fields: Collection[str], args: Any, packs: bool) -> Any:
    completions = holds_completions(fields) and args.completion_only_loss is not False
    if holds_completions(fields) and args.assistant_only_loss and not completions:
        raise PipelineError(
            "text.chat puts no loss on the assistant's turns within a `prompt`: join `prompt` and "
            "`completion` into `messages` in a map() step, or remove completion_only_loss=False"
        )
    only_assistant = args.assistant_only_loss or completions
    truncates = not packs or args.packing_strategy == "bfd"
    if truncates and args.truncation_mode != "keep_start":
        raise PipelineError("text.chat keeps the start of a conversation: remove truncation_mode")
    longest = args.max_length if truncates else None
    return text.chat(tokenizer, loss="assistant" if only_assistant else "all", max_length=longest)


def _packed(pipeline: Pipeline, args: Any, ids: str) -> Pipeline:
    if args.max_length is None:
        raise PipelineError("packing=True needs max_length, the length of a row")
    if args.packing_strategy == "bfd":
        return pipeline.pack(args.max_length, fit="best", field=ids)
    return pipeline.pack(args.max_length, split=args.packing_strategy == "wrapped", field=ids)


def check(data: Pipeline | Loader, args: Any, training: bool) -> None:
    """Refuses a setting that the user's own steps contradict, and that would so be ignored."""
    steps = steps_of(data)
    chat, pack = steps.get(_CHAT), steps.get("pack")
    if _packs(args, training) and pack is None and "batch" in steps:
        raise PipelineError(
            'SFTConfig asks for packing, but the pipeline has none: put pack(LENGTH, fit="best") '
            "before batch(), or turn packing off"
        )
    if chat is None:
        return
    if chat.get("loss") == "all" and (args.assistant_only_loss or args.completion_only_loss):
        raise PipelineError(
            'SFTConfig keeps the loss off the prompts, but text.chat has loss="all": remove one'
        )
    if args.chat_template_path is not None and "template" not in chat:
        raise PipelineError(
            "SFTConfig has a chat_template_path, which text.chat would not use: give it the same "
            "template=, or leave text.chat out of the pipeline, and the trainer adds it"
        )
    cuts = pack is not None and pack.get("fit") != "best" and pack.get("split", True)
    if cuts and args.packing_strategy != "wrapped":
        raise PipelineError(
            'this pack() would cut answers off from their questions: give it fit="best", or set '
            'packing_strategy="wrapped" if that is meant'
        )
    if pack is None:
        check_length(chat.get("max_length") or math.inf, args)


def check_length(longest: float, args: Any) -> None:
    """Refuses rows past a ``max_length`` that the script chose. The default is no choice."""
    if args.max_length not in (None, type(args).max_length) and longest > args.max_length:
        raise PipelineError(
            f"SFTConfig has max_length={args.max_length}, but the pipeline's rows can be longer: "
            "give that max_length to text.chat or text.tokenize, and that length to pack()"
        )
