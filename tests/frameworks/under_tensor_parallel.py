"""One of four ranks: two replicas of a model that two processes share."""

import json
from pathlib import Path

import torch.distributed as dist
import transformers

import cedar_engine as ce
from cedar_engine.huggingface import Trainer, causal_lm

dist.init_process_group("gloo")
sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
config = transformers.LlamaConfig(vocab_size=64, num_hidden_layers=1, **sizes)
rows, seen = ce.tokens("eleven.npy", length=4).shuffle().batch(2), {"keys": []}


class SharedModelTrainer(Trainer):
    """Reports groups of two, as for a model with a tensor-parallel plan."""

    def get_tp_size(self):
        return 2


def to_inputs(batch):
    seen["keys"] += batch["key"]
    return causal_lm(batch)


args = transformers.TrainingArguments("out", use_cpu=True, max_steps=2, save_steps=2)
with rows.loader() as loader, rows.loader() as held:
    model = transformers.LlamaForCausalLM(config)
    SharedModelTrainer(model, args, train_dataset=loader, to_inputs=to_inputs).train()
    predicted = SharedModelTrainer(model, args, to_inputs=causal_lm).predict(held)
    seen["labels"] = sorted(predicted.label_ids.ravel().tolist())
with rows.loader(rank=dist.get_rank() % 2, world_size=2) as wrong:
    if dist.get_rank() == 1:
        try:
            SharedModelTrainer(model, args, train_dataset=wrong, to_inputs=causal_lm).train()
        except ce.PipelineError as error:
            seen["refused"] = str(error)
Path(f"seen-{dist.get_rank()}.json").write_text(json.dumps(seen))
dist.barrier()
dist.destroy_process_group()
