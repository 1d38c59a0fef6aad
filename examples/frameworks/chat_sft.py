"""Fine-tunes a chat model on packed conversations, under TRL's SFTTrainer.

    torchrun --nproc-per-node 2 examples/frameworks/chat_sft.py CHATS.jsonl --output runs/chat

Each line of the file is like {"messages": [{"role": "user", "content": "Hello"}, ...]}. Plain
`python` runs it too. `--resume` goes on from the last checkpoint, on one, two or four ranks.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from trl import SFTConfig

import cedar_engine as ce
from cedar_engine.trl import SFTTrainer

ROWS_IN_STEP = 8  # of all ranks together


def train(
    file: Path, model: str, output: Path, length: int, lora: bool, resume: bool, save_steps: int
) -> Any:
    args = SFTConfig(
        output_dir=str(output),
        num_train_epochs=2,
        per_device_train_batch_size=ROWS_IN_STEP // int(os.environ.get("WORLD_SIZE", 1)),
        packing=True,
        max_length=length,
        assistant_only_loss=True,
        learning_rate=2e-4 if lora else 2e-5,
        logging_steps=1,
        save_steps=save_steps,
        use_cpu=not torch.cuda.is_available(),
        bf16=torch.cuda.is_available(),
    )
    trainer = SFTTrainer(
        model,
        args,
        train_dataset=ce.jsonl(file).with_lanes(4),
        peft_config=LoraConfig(r=8, target_modules="all-linear") if lora else None,
    )
    trainer.train(resume_from_checkpoint=resume)
    trainer.save_model()
    return trainer


def main() -> Any:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--length", type=int, default=2048, help="the tokens in a row")
    parser.add_argument("--lora", action="store_true")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--save-steps", type=int, default=500)
    return train(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
