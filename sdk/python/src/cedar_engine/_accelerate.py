"""A loader as ``Accelerator.prepare`` returns it. Importing this imports torch and Accelerate."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device

from . import _rank_files
from ._loader import Adapted, Batch, Loader, Pass
from ._states import State
from .errors import PipelineError


def install(package: str) -> None:
    """Wraps the two methods that prepare a DataLoader."""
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
            loader._set_data_parallel(rank, accelerator.num_processes // shared)
        loader._forget_peek()
        if device_placement is None:
            device_placement = accelerator.device_placement
        self.device = accelerator.device if device_placement else None
        self.generator = torch.Generator()  # so that a resumed run draws nothing from torch's own
        self._non_blocking = accelerator.non_blocking
        self._models = accelerator._models
        self._evaluating = False  # in the latest pass
        self._running = False
        self._ended: State | None = None  # a loaded state, if it was at its epoch's end
        self._stay_ended = False
        _keep_in_checkpoints(self, accelerator)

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
        return self._loader._global_batch()

    @property
    def total_dataset_length(self) -> int:
        batches = len(self)
        state = self._loader._session.start()
        return (
            batches * self.total_batch_size if "steps_per_epoch" in state else int(state["samples"])
        )

    def __iter__(self) -> Iterator[Batch]:
        return self._batches(None)

    def set_epoch(self, epoch: int) -> None:
        self._stay_ended = self._ended is not None and epoch == self._ended["epoch"]
        if not self._stay_ended:
            self._ended = None
            self._loader.set_epoch(epoch)

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        self._loader.load_state_dict(state, strict)
        self._ended = None

    def _batches(self, first: int | None) -> Iterator[Batch]:
        """Yields a pass. ``first`` counts from the epoch's start, wherever the loader stands."""
        ended, self._ended = self._ended, None
        if ended is not None and (self._stay_ended or (first or 0) >= ended["batch"]):
            return
        batches = Pass(self._loader)
        batches.begin()
        if first is not None:
            self._loader._session.skip_to(first)
        idle = self._models and not any(model.training for model in self._models)
        self._evaluating = bool(idle) or not torch.is_grad_enabled()
        self._running = True
        try:
            for batch in batches:
                if self.device is not None:
                    batch = send_to_device(batch, self.device, non_blocking=self._non_blocking)
                yield batch
        finally:
            self._running = False

    def _save(self, stem: Path) -> None:
        loader = self._loader
        if loader._session.closed:
            return
        # An evaluation that was cut short does not go on after a resume, as training does.
        left = loader._pass is not None and self._evaluating and not self._running
        state = loader.state_dict()
        ended = state["batch"] > 0 and (left or loader._session.at_end())
        _rank_files.save(stem, loader, {"state": state, "ended": ended})

    def _load(self, stem: Path) -> None:
        loader = self._loader
        if loader._session.closed or (saved := _rank_files.load(stem, loader)) is None:
            return
        state = saved["state"]
        self._stay_ended = False
        if saved["ended"] or state["batch"] == 0:
            # A script may count that epoch as done, or come back to it and skip all its batches.
            self._ended = state if saved["ended"] else None
            loader._resume_between_epochs(state, state["epoch"] + saved["ended"])
            return
        try:
            self.load_state_dict(state)
        except PipelineError as error:
            cause = str(error).partition(". To keep its position")[0]
            way_out = f"To start the data anew, remove the files {stem}*"
            raise PipelineError(f"{cause}. {way_out}") from None


class _BatchSampler:
    """Yields a way to read each batch, so that one which is skipped is never made."""

    def __init__(self, prepared: _Prepared) -> None:
        self._prepared = prepared

    def __len__(self) -> int:
        return len(self._prepared)

    def __iter__(self) -> Iterator[Callable[[], Batch]]:
        batches: Iterator[Batch] | None = None

        def read(index: int) -> Batch:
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

    def __getitems__(self, read: Callable[[], Batch]) -> Batch:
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


_prepared: weakref.WeakKeyDictionary[Any, list[weakref.ref[_Prepared]]] = (
    weakref.WeakKeyDictionary()
)


def _keep_in_checkpoints(prepared: _Prepared, accelerator: Any) -> None:
    """Has ``save_state`` and ``load_state`` cover a loader, which goes by its number."""
    if accelerator not in _prepared:
        references = _prepared[accelerator] = []

        def each(action: Callable[[_Prepared, Path], None], *arguments: Any) -> None:
            for number, reference in enumerate(references):
                if (loader := reference()) is not None:
                    action(loader, Path(arguments[-1], f"cedar_engine_loader{number}"))

        accelerator.register_save_state_pre_hook(functools.partial(each, _Prepared._save))
        accelerator.register_load_state_pre_hook(functools.partial(each, _Prepared._load))
    _prepared[accelerator].append(weakref.ref(prepared))
