"""What ``explain`` says of the level "deferred"."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data._utils.fetch import _MapDatasetFetcher

from .chain import Chain, type_name
from .table import Verdict, is_sequence, members, name_of, try_row, why_unknown

_TRIED_SAMPLES = 4
_TRIAL_SECONDS = 20
_CONTAINERS = ("RandomApply", "RandomChoice", "RandomOrder")
_ONLY_DEFERRED = ("RandomCropOrPad", "RandomPad", "TrimBorder")  # They have no pipeline step.
_ON_TENSORS = frozenset(
    {"Resize", "CenterCrop", "RandomCrop", "RandomResizedCrop", "RandomErasing", "Normalize"}
    | {"RandomHorizontalFlip", "RandomVerticalFlip", "ImageClassification", "Identity"}
    | {"ToDtype", "ConvertImageDtype", "ToImage", "ToPureTensor", "ToTensor", "PILToTensor"}
    | {"MaybeToTensor", "MaybePILToTensor"}
)
_NEEDS_PIXELS = {
    "AugMix": "it mixes several copies of the image",
    "AugMixAugment": "it mixes several copies of the image",
    "ToNumpy": "only a tensor can be computed later",
}


class Outcome(NamedTuple):
    """What became of the samples that were fetched."""

    whole: int  # images that the engine computed to the end
    prefix: int  # and up to a transform that it does not know
    reason: str | None = None  # why there were none


class Findings(NamedTuple):
    verdicts: list[Verdict]
    reason: str | None  # why nothing is native


def explain(transforms: list[Any], outcome: Outcome | None) -> Findings:
    """Without an outcome, it goes by the transforms alone."""
    whole = outcome is not None and outcome.whole > 0 and not outcome.prefix
    verdicts = [verdict for transform in transforms for verdict in _judge(transform, whole)]
    if outcome is None:
        native = any(verdict.reason is None for verdict in verdicts)
        return Findings(verdicts, None if native else "no transform is known")
    if outcome.reason is None:
        return Findings(verdicts, None)
    verdicts = [Verdict(name, reason or outcome.reason) for name, reason in verdicts]
    return Findings(verdicts, outcome.reason)


def _judge(transform: Any, whole: bool) -> list[Verdict]:
    """``whole`` means that the unknown transforms have turned out to need no pixels."""
    chain = Chain()
    if not is_sequence(transform) and try_row(transform, Chain()):
        chain = Chain(output="tensor", floats=True)  # The dataset decides what it is given.
    verdicts = []
    blocker = None
    for member in members(transform):
        reason = _reason(member, chain)
        if blocker is not None:
            reason = reason if why_unknown(member) else f"it comes after {blocker}"
        elif reason is not None and not whole:
            blocker = name_of(member)
        verdicts.append(Verdict(name_of(member), reason))
    return verdicts


def _reason(transform: Any, chain: Chain) -> str | None:
    name = type_name(transform).partition(".")[2]
    if name in _CONTAINERS:
        for member in (inner for outer in transform.transforms for inner in members(outer)):
            if reason := _reason(member, chain):
                return f"it holds {name_of(member)}, and {reason}"
        return None
    if name in _ONLY_DEFERRED and chain.pillow:
        return None
    on_tensor = not chain.pillow
    reason = try_row(transform, chain) or _NEEDS_PIXELS.get(name)
    if reason is None and on_tensor and name not in _ON_TENSORS:
        return "it gets a tensor, and the engine matches it exactly only on a Pillow image"
    return reason


def try_samples(dataset: Any) -> Outcome | None:
    """Fetches a few samples in a fork, so that the dataset and the generators stay as they are.

    Returns None if that fails, as it does for a dataset that needs its ``worker_init_fn``.
    """
    from .fetcher import Fetcher

    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forks beside threads
        child = os.fork()
    if not child:
        try:
            torch.set_num_threads(1)
            counters = np.zeros(2, np.int64)
            fetcher = Fetcher(_MapDatasetFetcher(dataset, True, len, False), 1, counters)
            count = len(dataset)
            fetcher.fetch(sorted({count * n // _TRIED_SAMPLES for n in range(_TRIED_SAMPLES)}))
            reason = None if counters.any() else fetcher.why_idle()
            fetcher.close()
            os.write(writing, json.dumps([*counters.tolist(), reason]).encode())
        finally:
            os._exit(0)
    os.close(writing)
    try:
        ready = select.poll()
        ready.register(reading, select.POLLIN)
        text = os.read(reading, 1 << 16) if ready.poll(1000 * _TRIAL_SECONDS) else b""
    finally:
        os.close(reading)
        with contextlib.suppress(OSError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    return Outcome(*json.loads(text)) if text else None
