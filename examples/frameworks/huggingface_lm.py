"""Trains a small Llama from random weights on packed tokens, under Hugging Face's Trainer.

    torchrun --nproc-per-node 2 examples/frameworks/huggingface_lm.py DATA.jsonl --output runs/lm

Each line of the file is like {"tokens": [5, 17, 3]}. Plain `python` runs it too. `--resume` goes on
from the last checkpoint.
"""

import argparse
from pathlib import Path

import transformers

import cedar_engine as ce
from cedar_engine.huggingface import Trainer, causal_lm

LENGTH = 32


def train(file: Path, output: Path, resume: bool = False, vocabulary: int = 256) -> None:
    transformers.set_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=LENGTH,
    )
    args = transformers.TrainingArguments(
        output_dir=str(output),
        num_train_epochs=2,
        learning_rate=0.01,
        gradient_accumulation_steps=2,
        logging_steps=2,
        save_steps=4,
        ddp_find_unused_parameters=False,
        use_cpu=True,
    )
    rows = ce.jsonl(file, seed=42).shuffle().pack(LENGTH).batch(4)
    with rows.loader(format="torch", steps_per_epoch=12) as loader:
        model = transformers.LlamaForCausalLM(config)
        trainer = Trainer(model, args, train_dataset=loader, to_inputs=causal_lm)
        trainer.train(resume_from_checkpoint=resume)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--vocabulary", type=int, default=256)
    train(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
