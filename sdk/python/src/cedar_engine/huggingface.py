"""Hugging Face's Trainer on a loader. Importing this imports torch and transformers."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import torch
import transformers
from accelerate.utils import recursively_apply
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR, get_last_checkpoint

from . import _formats
from ._causal_lm import causal_lm
from ._gather import gather_state
from ._loader import Loader
from ._session import Batch
from .dropin.loader import adopt
from .errors import PipelineError
from .plugin_sdk.tensors import as_tensor

__all__ = ["Trainer", "causal_lm"]

if not hasattr(transformers.Trainer, "get_resumed_dataloader"):
    raise ImportError(
        f"transformers {transformers.__version__} cannot resume without replaying batches: "
        "upgrade it, to 5.27 for example"
    )

_STATE_FILE = "cedar_engine_state.json"
_ToInputs: TypeAlias = Callable[[Batch], Mapping[str, Any]]


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """A Trainer whose ``train_dataset`` and ``eval_dataset`` may be loaders.

    It reads an ordinary dataset through ``cedar_engine.DataLoader``. For a pipeline's loader,
    it leaves sharding and batching to the loader, and keeps the loader's state in each checkpoint.
    ``to_inputs`` makes the model's keyword arguments of a batch of torch tensors. By default they
    are the fields that its ``forward`` names, with ``label`` as ``labels``; for a language
    model and ``input_ids``, they include those of ``causal_lm``.
    """

    def __init__(self, *args: Any, to_inputs: _ToInputs | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._to_inputs = to_inputs or self._named_by_model

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Trains, after moving the loader to where the checkpoint left it."""
        if isinstance(loader := self.train_dataset, Loader):
            if self.args.auto_find_batch_size:
                raise PipelineError("auto_find_batch_size cannot change a pipeline's batch size")
            self._place(loader)
            self._check_ranks(loader, "train_dataset")
            size = self._batch_size(loader)
            self.args.per_device_train_batch_size = self._train_batch_size = size
            if resume_from_checkpoint is True:  # With none there, the base class raises.
                resume_from_checkpoint = get_last_checkpoint(self.args.output_dir) or True
            if not isinstance(resume_from_checkpoint, bool | None):
                self._restore(loader, Path(resume_from_checkpoint))
        return super().train(resume_from_checkpoint, *args, **kwargs)

    def get_train_dataloader(self) -> Any:
        """Returns the loader's batches, which accelerate never gets to shard."""
        if isinstance(self.train_dataset, Loader):
            self._place(self.train_dataset)
            return _Batches(self.train_dataset, self._to_inputs)
        return super().get_train_dataloader()

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        """Skips nothing of a loader, whose state is already past the consumed batches."""
        if isinstance(dataloader, _Batches):
            return dataloader
        return super().get_resumed_dataloader(dataloader, num_batches)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        """Returns a loader's first epoch, so that all evaluations see the same batches."""
        chosen = self.eval_dataset if eval_dataset is None else eval_dataset
        chosen = self.eval_dataset[chosen] if isinstance(chosen, str) else chosen
        if isinstance(chosen, Loader):
            return self._evaluation_batches(chosen)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        """Returns a loader's first epoch."""
        if isinstance(test_dataset, Loader):
            return self._evaluation_batches(test_dataset)
        return super().get_test_dataloader(test_dataset)

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        """Evaluates, counting each of a loader's samples once."""
        if isinstance(dataloader, _Batches):  # The base class puts its own back afterwards.
            self.gather_function = functools.partial(self._gather_real_rows, dataloader)
        return super().evaluation_loop(dataloader, *args, **kwargs)

    def _get_dataloader(self, *args: Any, **kwargs: Any) -> Any:
        prepared = super()._get_dataloader(*args, **kwargs)
        adopt(getattr(prepared, "base_dataloader", prepared))
        return prepared

    def _save_checkpoint(self, model: Any, trial: Any, *args: Any, **kwargs: Any) -> None:
        # The state goes first, so that a checkpoint which the base class completed always has it.
        if isinstance(self.train_dataset, Loader):
            state = gather_state(self.train_dataset)
            if self.args.should_save:
                name = f"{PREFIX_CHECKPOINT_DIR}-{self.state.global_step}"
                folder = Path(self._get_output_dir(trial), name)
                folder.mkdir(parents=True, exist_ok=True)
                saved = {"accumulation": self.args.gradient_accumulation_steps, "loader": state}
                (folder / _STATE_FILE).write_text(json.dumps({"version": 1, **saved}))
        super()._save_checkpoint(model, trial, *args, **kwargs)

    def _restore(self, loader: Loader, checkpoint: Path) -> None:
        if self.args.ignore_data_skip:
            return
        way_out = "To start the epoch's data anew, set ignore_data_skip=True"
        file = checkpoint / _STATE_FILE
        if not file.is_file():
            raise PipelineError(f"{file} does not exist, so the loader cannot resume. {way_out}")
        saved = json.loads(file.read_text())
        if saved["version"] != 1:
            raise PipelineError(f"{file} is from a newer cedar-engine. {way_out}")
        if saved["accumulation"] != self.args.gradient_accumulation_steps:
            # The base class would count its steps to another place than where the loader stands.
            was = saved["accumulation"]
            raise PipelineError(f"the checkpoint has gradient_accumulation_steps={was}. {way_out}")
        try:
            loader.load_state_dict(saved["loader"])
        except PipelineError as error:
            cause = str(error).partition(". To keep its position")[0]
            raise PipelineError(f"{cause}. {way_out}") from None

    def _evaluation_batches(self, loader: Loader) -> _Batches:
        if loader is self.train_dataset:
            raise PipelineError("evaluating would move the training loader: open a second one")
        if self.args.batch_eval_metrics:
            raise PipelineError("batch_eval_metrics does not work with a loader: turn it off")
        self._place(loader)
        if loader.world_size > 1:
            self._check_ranks(loader, "eval_dataset")
        self.args.per_device_eval_batch_size = self._batch_size(loader)
        loader.set_epoch(0)
        return _Batches(loader, self._to_inputs)

    def _gather_real_rows(self, batches: _Batches, values: Any) -> Any:
        valid = batches.valid.to(self.args.device)
        # The base class repeats the loss to a full batch's length, even for a short batch.
        values = recursively_apply(lambda rows: rows[: len(valid)], values)
        if batches.loader.world_size > 1:
            if self.args.process_index % self._group_size():
                valid = torch.zeros_like(valid)  # The group's first process has the same rows.
            values, valid = self.accelerator.gather((values, valid))
        return recursively_apply(
            lambda rows: rows[valid] if len(rows) == len(valid) else rows, values
        )

    def _group_size(self) -> int:
        """Returns how many consecutive processes work on the same batches."""
        return int(self.get_tp_size() * self.get_cp_size() * self.get_sp_size())

    def _data_parallel(self) -> tuple[int, int]:
        size = self._group_size()
        return self.args.process_index // size, self.args.world_size // size

    def _place(self, loader: Loader) -> None:
        if self._group_size() > 1:
            loader._cursor.set_data_parallel(*self._data_parallel())

    def _check_ranks(self, loader: Loader, role: str) -> None:
        rank, replicas = self._data_parallel()
        if loader.world_size != replicas:
            raise PipelineError(
                f"the loader of {role} has world_size={loader.world_size}, but there are "
                f"{replicas} data-parallel ranks: leave rank= and world_size= out of loader()"
            )
        if self._group_size() > 1 and loader.rank != rank:
            raise PipelineError(
                f"the loader of {role} has rank={loader.rank}, but the processes that share this "
                f"model are data-parallel rank {rank}: leave rank= out of loader()"
            )
        if loader.world_size > 1 and loader._cursor.uneven:
            raise PipelineError(
                f"with even=False in {role}, ranks would wait for each other for ever. Train with "
                "steps_per_epoch=, and evaluate with world_size=1"
            )

    def _batch_size(self, loader: Loader) -> int:
        if size := loader._cursor.output().batch_size:
            return size
        raise PipelineError("the Trainer takes whole batches: end the pipeline with batch()")

    def _named_by_model(self, batch: Batch) -> dict[str, Any]:
        if {"input_ids", "positions", "segment_ids"} <= batch.keys():
            return self._packed_inputs(batch)
        if self._generates() and _has_token_labels(batch):
            return {**self._fields_named_by_model(batch), **causal_lm(batch)}
        return self._fields_named_by_model(batch)

    def _generates(self) -> bool:
        model = self.accelerator.unwrap_model(self.model)
        return hasattr(model, "generate") and not model.config.is_encoder_decoder

    def _fields_named_by_model(self, batch: Batch) -> dict[str, Any]:
        self._set_signature_columns_if_needed()
        named = {"labels" if name == "label" else name: value for name, value in batch.items()}
        inputs = {name: value for name, value in named.items() if name in self._signature_columns}
        if not inputs.keys() - {"labels"}:
            raise PipelineError(
                f"the model takes none of the fields {', '.join(batch)}: rename them, or pass "
                "to_inputs=, such as cedar_engine.huggingface.causal_lm"
            )
        return inputs

    def _packed_inputs(self, batch: Batch) -> dict[str, Any]:
        if self._generates():
            return causal_lm(batch)
        raise PipelineError(
            "the sequences of a packed row would attend to each other in this model: pass "
            "to_inputs=, with a function that makes its attention mask of `segment_ids`"
        )


def _has_token_labels(batch: Batch) -> bool:
    """Reports whether a batch has ``input_ids``, with a label for each of them or with none."""
    shape = getattr(batch.get("input_ids"), "shape", None)
    return shape is not None and getattr(batch.get("labels"), "shape", shape) == shape


class _Batches:
    """Stands where the Trainer expects a DataLoader."""

    def __init__(self, loader: Loader, to_inputs: _ToInputs) -> None:
        self.loader = loader
        self.valid = torch.ones(0, dtype=torch.bool)  # of the latest batch
        self._to_inputs = to_inputs
        self._to_torch = _formats.arrays(as_tensor)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        for fields in self.loader._dicts():
            batch = {name: self._to_torch(value) for name, value in fields.items()}
            batch["key"] = fields["key"]  # Its class says how the fields were padded.
            self.valid = batch.get("valid", torch.ones(len(batch["key"]), dtype=torch.bool))
            yield self._to_inputs(batch)

    def set_epoch(self, epoch: int) -> None:
        # With no length, a resumed Trainer counts from 0 again, and only the loader knows better.
        if self.loader._length is not None:
            self.loader.set_epoch(epoch)
