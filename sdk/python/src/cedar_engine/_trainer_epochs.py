"""``num_train_epochs`` for a pipeline whose number of batches is known only once it has run."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
import transformers

from ._connection import log
from ._loader import Loader
from .errors import PipelineError


class CountedEpochs(transformers.TrainerCallback):  # type: ignore[misc]
    """Reads each epoch once, since a schedule needs the steps ahead, and each shuffle packs anew.

    It moves the loader. As a callback it keeps the epoch that the Trainer logs.
    """

    def __init__(self, loader: Loader, args: Any, accelerator: Any) -> None:
        if not loader._session.start()["samples"]:
            raise PipelineError(
                "num_train_epochs needs the length of the data, which a stream does not tell: "
                "set max_steps"
            )
        log.info("counting the batches of each epoch; with max_steps, training starts at once")
        counts = []
        for epoch in range(math.ceil(args.num_train_epochs)):
            loader._cursor.seek(epoch)  # set_epoch would keep a loaded position.
            counts.append(sum(1 for _ in loader))
        of_ranks = accelerator.gather(torch.tensor([counts], device=accelerator.device))
        steps = -(-of_ranks.amax(0).cpu().numpy() // args.gradient_accumulation_steps)
        self._ends = np.cumsum([0, *steps])
        self.steps = math.ceil(np.interp(args.num_train_epochs, range(len(self._ends)), self._ends))
        if not self.steps:
            raise PipelineError("train_dataset gives no batch: look at it with preview()")

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.epoch = float(np.interp(state.global_step, self._ends, range(len(self._ends))))
