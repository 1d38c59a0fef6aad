"""Hugging Face's Trainer on a loader. Importing this imports torch and transformers."""

from __future__ import annotations

import copy
import functools
import json
import math
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.utils import recursively_apply
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR, get_last_checkpoint

from ._causal_lm import causal_lm, has_token_labels
from ._gather import gather_state
from ._loader import Loader
from ._packed_attention import check_sequences_stay_apart
from ._pipeline import Pipeline
from ._session import Batch
from ._trainer_batches import Batches, ToInputs
from ._trainer_epochs import CountedEpochs
from .dropin.loader import adopt
from .errors import PipelineError

__all__ = ["Trainer", "causal_lm"]

if not hasattr(transformers.Trainer, "get_resumed_dataloader"):
    raise ImportError(
        f"transformers {transformers.__version__} cannot resume without replaying batches: "
        "upgrade it, to 5.27 for example"
    )

_STATE_FILE = "cedar_engine_state.json"


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """A Trainer whose ``train_dataset`` and ``eval_dataset`` may be pipelines or loaders.

    It reads an ordinary dataset through ``cedar_engine.DataLoader``. For a pipeline's loader,
    it leaves sharding and batching to the loader, and keeps the loader's state in each checkpoint.
    ``to_inputs`` makes the model's keyword arguments of a batch of torch tensors. By default they
    are the fields that its ``forward`` names, with ``label`` as ``labels``; for a language
    model and ``input_ids``, or ``tokens`` with ``labels``, they include those of ``causal_lm``.
    """

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        *more: Any,
        to_inputs: ToInputs | None = None,
        **kwargs: Any,
    ) -> None:
        is_ours = isinstance(train_dataset, Pipeline | Loader)
        dataset = self._stand_in(train_dataset) if is_ours else train_dataset
        super().__init__(model, args, data_collator, dataset, *more, **kwargs)
        self._to_inputs = to_inputs or self._named_by_model
        self._counted: CountedEpochs | None = None
        self._must_check_packing = False
        self._opened: Loader | None = None  # the loader of a train_dataset that was a pipeline
        if is_ours:
            self.train_dataset = train_dataset

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Trains, after moving the loader to where the checkpoint left it."""
        if loader := self._train_loader():
            if self.args.auto_find_batch_size:
                raise PipelineError("auto_find_batch_size cannot change a pipeline's batch size")
            self._check_ranks(loader, "train_dataset", opened_here=loader is self._opened)
            size = self._batch_size(loader)
            self.args.per_device_train_batch_size = self._train_batch_size = size
            if resume_from_checkpoint is True:  # With none there, the base class raises.
                resume_from_checkpoint = get_last_checkpoint(self.args.output_dir) or True
            self._restore(loader, resume_from_checkpoint)
            if self._count_epochs(loader):
                self._restore(loader, resume_from_checkpoint)
        return super().train(resume_from_checkpoint, *args, **kwargs)

    def set_initial_training_values(self, args: Any, dataloader: Any) -> Any:
        """Takes the number of steps from the count of the epochs' batches, if there is one."""
        if self._counted is None:
            return super().set_initial_training_values(args, dataloader)
        args = copy.copy(args)
        args.max_steps = self._counted.steps
        _, *others = super().set_initial_training_values(args, dataloader)
        return math.ceil(args.num_train_epochs), *others

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Computes the loss, once the model is known to keep packed sequences apart."""
        if self._must_check_packing and "cu_seq_lens_q" in inputs:
            # A sharded model runs only as a whole, through its wrapper.
            sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled or self._group_size() > 1
            if not sharded and self._generates():
                check_sequences_stay_apart(self.model, inputs["cu_seq_lens_q"].device)
            self._must_check_packing = False
        return super().compute_loss(model, inputs, *args, **kwargs)

    def get_train_dataloader(self) -> Any:
        """Returns the loader's batches, which accelerate never gets to shard."""
        if loader := self._train_loader():
            return Batches(loader, self._to_inputs, self.accelerator)
        return super().get_train_dataloader()

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        """Skips nothing of a loader, whose state is already past the consumed batches."""
        if isinstance(dataloader, Batches):
            return dataloader
        return super().get_resumed_dataloader(dataloader, num_batches)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        """Returns a loader's first epoch, so that all evaluations see the same batches."""
        chosen = self.eval_dataset if eval_dataset is None else eval_dataset
        chosen = self.eval_dataset[chosen] if isinstance(chosen, str) else chosen
        if isinstance(chosen, Pipeline | Loader):
            return self._evaluation_batches(chosen)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        """Returns a loader's first epoch."""
        if isinstance(test_dataset, Pipeline | Loader):
            return self._evaluation_batches(test_dataset)
        return super().get_test_dataloader(test_dataset)

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        """Evaluates, counting each of a loader's samples once."""
        if isinstance(dataloader, Batches):  # The base class puts its own back afterwards.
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

    def _stand_in(self, data: Pipeline | Loader) -> Any:
        """Returns what the base class gets as its train_dataset while it is set up."""
        return None

    def _train_loader(self) -> Loader | None:
        data = self.train_dataset
        if not isinstance(data, Pipeline | Loader):
            return None
        if data is self._opened:
            return self._opened
        loader = self.train_dataset = self._open(data, training=True)
        if loader is not data:
            self._opened = loader
        return loader

    def _open(self, data: Pipeline | Loader, training: bool) -> Loader:
        """Returns a loader for this data-parallel rank. A pipeline's gives each sample once."""
        self._must_check_packing = True
        if isinstance(data, Loader):
            self._place(data)
            return data
        rank, replicas = self._data_parallel()
        epochs = None if self.args.max_steps > 0 else math.ceil(self.args.num_train_epochs)
        open_loader = functools.partial(
            data.loader, rank=rank, world_size=replicas, epochs=epochs if training else 1
        )
        loader = open_loader(even=replicas == 1)
        if replicas > 1 and loader._length is not None:  # Ranks can keep step by themselves.
            loader.close()
            return open_loader()
        return loader

    def _count_epochs(self, loader: Loader) -> bool:
        """Finds the steps of num_train_epochs, if that takes reading. Returns whether it did."""
        self.remove_callback(CountedEpochs)
        self._counted = None
        if loader._length is not None or self.args.max_steps > 0:
            return False
        if loader is not self._opened:
            raise PipelineError(
                "num_train_epochs needs a length, which this loader does not have: pass the "
                "pipeline itself as train_dataset, or set max_steps"
            )
        self._counted = CountedEpochs(loader, self.args, self.accelerator)
        self.add_callback(self._counted)
        return True

    def _restore(self, loader: Loader, checkpoint: Any) -> None:
        if isinstance(checkpoint, bool | None) or self.args.ignore_data_skip:
            if loader is self._opened:
                loader._cursor.seek(0)
            return
        way_out = "To start the epoch's data anew, set ignore_data_skip=True"
        file = Path(checkpoint, _STATE_FILE)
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

    def _evaluation_batches(self, data: Pipeline | Loader) -> Batches:
        if isinstance(data, Loader) and data is self.train_dataset:
            raise PipelineError("evaluating would move the training loader: open a second one")
        if self.args.batch_eval_metrics:
            raise PipelineError("batch_eval_metrics does not work with a loader: turn it off")
        loader = self._open(data, training=False)
        if loader.world_size > 1:
            self._check_ranks(loader, "eval_dataset", opened_here=loader is not data)
        self.args.per_device_eval_batch_size = self._batch_size(loader)
        loader.set_epoch(0)
        return Batches(loader, self._to_inputs, self.accelerator)

    def _gather_real_rows(self, batches: Batches, values: Any) -> Any:
        valid = batches.valid.to(self.args.device)
        # The base class repeats the loss to a full batch's length, even for a short batch.
        values = recursively_apply(lambda rows: rows[: len(valid)], values)
        if batches.loader.world_size > 1:
            if self.args.process_index % self._group_size():
                valid = torch.zeros_like(valid)  # The group's first process has the same rows.
            alike = self.accelerator.pad_across_processes((values, valid.int()))
            values, valid = self.accelerator.gather(alike)
            valid = valid.bool()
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

    def _check_ranks(self, loader: Loader, role: str, opened_here: bool) -> None:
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
        if loader.world_size > 1 and loader._cursor.uneven and not opened_here:
            raise PipelineError(
                f"with even=False in {role}, ranks would wait for each other for ever. Train with "
                "steps_per_epoch=, and evaluate with world_size=1, or pass the pipeline itself"
            )

    def _batch_size(self, loader: Loader) -> int:
        if size := loader._cursor.output().batch_size:
            return size
        raise PipelineError("the Trainer takes whole batches: end the pipeline with batch()")

    def _named_by_model(self, batch: Batch) -> dict[str, Any]:
        if {"input_ids", "positions", "segment_ids"} <= batch.keys():
            return self._packed_inputs(batch)
        if self._generates() and has_token_labels(batch):
            return {**self._fields_named_by_model(batch), **causal_lm(batch)}
        if self._generates() and {"tokens", "labels"} <= batch.keys() and "input_ids" not in batch:
            return causal_lm(batch)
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
