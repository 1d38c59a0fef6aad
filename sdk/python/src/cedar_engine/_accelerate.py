"""A loader as ``Accelerator.prepare`` returns it. Importing this imports torch and Accelerate."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import recursively_apply, send_to_device

from ._accelerate_state import Checkpoints
from ._gradient_state import Progress
from ._loader import Adapted, Loader
from .errors import PipelineError


def install(package: str) -> None:
    """Wraps the two methods that prepare a DataLoader, and the one that drops its padding."""
    prepare, prepare_data_loader = Accelerator.prepare, Accelerator.prepare_data_loader

    @functools.wraps(prepare)
    def prepare_all(self: Any, *args: Any, device_placement: Any = None) -> Any:
        placements = itertools.chain(device_placement or [], itertools.repeat(None))
        adapted = [
            _Prepared(item, self, placement) if isinstance(item, Loader) else item
            for item, placement in zip(args, placements, strict=False)
        ]
        return prepare(self, *adapted, device_placement=device_placement)

    @functools.wraps(prepare_data_loader)
    def prepare_one(
        self: Any, data_loader: Any, device_placement: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if isinstance(data_loader, Loader):
            return _Prepared(data_loader, self, device_placement)
        if isinstance(data_loader, _Prepared):
            return data_loader
        return prepare_data_loader(self, data_loader, device_placement, *args, **kwargs)

    Accelerator.prepare = prepare_all
    Accelerator.prepare_data_loader = prepare_one
    Accelerator.gather_for_metrics = _with_real_rows(Accelerator.gather_for_metrics)


def _with_real_rows(gather: Callable[..., Any]) -> Callable[..., Any]:
    """Covers what a count of the last batch's rows, which is all that Accelerate knows, cannot."""

    @functools.wraps(gather)
    def gather_for_metrics(self: Any, *args: Any, **kwargs: Any) -> Any:
        progress = self.gradient_state.active_dataloader
        if not isinstance(progress, Progress):
            return gather(self, *args, **kwargs)
        if progress.uneven:
            raise PipelineError(
                "with even=False, ranks that gather each batch would wait for each other for ever: "
                "collect each rank's results in a list, and gather that after the loop"
            )
        gathered = gather(self, *args, **kwargs)
        if progress.valid is None:
            return gathered
        valid = self.gather(torch.as_tensor(progress.valid, device=self.device))
        if isinstance(gathered, list) and not any(map(torch.is_tensor, gathered)):
            real = itertools.compress(gathered, valid.tolist())
            return list(real) if len(gathered) == len(valid) else gathered
        return recursively_apply(
            lambda rows: rows[valid] if rows.shape[:1] == valid.shape else rows, gathered
        )

    return gather_for_metrics


class _Prepared(Adapted):
    """Puts batches on the device, and keeps its position in the accelerator's checkpoints."""

    # `skip_first_batches` builds a DataLoader of these, `dataset` and `batch_sampler`.
    prefetch_factor = None
    collate_fn = staticmethod(lambda batch: batch)

    def __init__(self, loader: Loader, accelerator: Any, device_placement: bool | None) -> None:
        super().__init__(loader)
        if accelerator.num_processes > 1:
            if accelerator.split_batches:
                raise PipelineError(
                    "split_batches cannot divide a loader's batches: turn it off, and give "
                    "batch() the size for one process"
                )
            shared = _processes_per_replica(accelerator)
            rank = accelerator.process_index // shared
            loader._cursor.set_data_parallel(rank, accelerator.num_processes // shared)
        loader._cursor.forget_peek()
        if device_placement is None:
            device_placement = accelerator.device_placement
        self.device = accelerator.device if device_placement else None
        self.generator = torch.Generator()  # so that a resumed run draws nothing from torch's own
        self._non_blocking = accelerator.non_blocking
        self._models = accelerator._models
        self._checkpoints = Checkpoints(loader, accelerator)
        self._epoch: int | None = None  # that `set_epoch` has named for the next pass

    @property
    def dataset(self) -> _Dataset:
        return _Dataset(self)

    @property
    def batch_sampler(self) -> _BatchSampler:
        return _BatchSampler(self)

    @property
    def sampler(self) -> _Prepared:
        return self  # for `set_epoch`

    @property
    def total_batch_size(self) -> int:
        return self._loader._cursor.global_batch()

    @property
    def total_dataset_length(self) -> int:
        batches = len(self)
        state = self._loader._session.start()
        return (
            batches * self.total_batch_size if "steps_per_epoch" in state else int(state["samples"])
        )

    def __iter__(self) -> Iterator[Any]:
        return self._batches(None)

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch
        ended = self._checkpoints.ended
        if ended is None or epoch != ended["epoch"]:
            self._checkpoints.ended = None
            self._loader.set_epoch(epoch)

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        self._loader.load_state_dict(state, strict)
        self._checkpoints.ended = None
        self._checkpoints.in_epoch = False

    def _batches(self, first: int | None) -> Iterator[Any]:
        """Yields a pass. ``first`` counts from the epoch's start, wherever the loader stands."""
        ended, self._checkpoints.ended = self._checkpoints.ended, None
        epoch, self._epoch = self._epoch, None
        # After a checkpoint on an epoch's last batch, the loader stands at the next epoch. Some
        # scripts go on there, and others first come back to the old one for what is left of it.
        if ended is not None and (epoch == ended["epoch"] or (first or 0) >= ended["batch"]):
            return
        trains = not self._models or any(model.training for model in self._models)
        evaluates = not trains or not torch.is_grad_enabled()
        if evaluates and first is None and self._checkpoints.in_epoch:
            self._loader._cursor.seek(self._loader.epoch)  # A metric needs all rows.
        self._checkpoints.in_epoch = False
        batches = self._loader._begin_pass()
        if first is not None:
            self._loader._session.skip_to(first)
        self._checkpoints.evaluated = False
        try:
            for batch in batches:
                if self.device is not None:
                    batch = send_to_device(batch, self.device, non_blocking=self._non_blocking)
                yield batch
        finally:
            self._checkpoints.evaluated = evaluates


class _BatchSampler:
    """Yields a way to read each batch, so that one which is skipped is never made."""

    def __init__(self, prepared: _Prepared) -> None:
        self._prepared = prepared

    def __len__(self) -> int:
        return len(self._prepared)

    def __iter__(self) -> Iterator[Callable[[], Any]]:
        batches: Iterator[Any] | None = None

        def read(index: int) -> Any:
            nonlocal batches
            batches = batches or self._prepared._batches(index)
            return next(batches)  # Its StopIteration ends the DataLoader's pass.

        for index in itertools.count():
            yield functools.partial(read, index)


class _Dataset:
    def __init__(self, prepared: _Prepared) -> None:
        self._prepared = prepared

    def __len__(self) -> int:
        return self._prepared.total_dataset_length

    def __getitems__(self, read: Callable[[], Any]) -> Any:
        return read()


def _processes_per_replica(accelerator: Any) -> int:
    """Returns how many neighbouring processes share one model, and so need the same batches."""
    if (config := getattr(accelerator, "parallelism_config", None)) is not None:
        return int(config.non_data_parallel_size)
    if (deepspeed := accelerator.state.deepspeed_plugin) is not None:
        return max(
            1, int(deepspeed.deepspeed_config.get("tensor_parallel", {}).get("autotp_size", 1))
        )
    return 1
