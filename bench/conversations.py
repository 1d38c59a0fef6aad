"""Conversations cut from WikiText, and a model folder with SmolLM2's tokenizer and template."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import transformers

from bench import corpus, dataset

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MEDIAN_WORDS = {"system": 15, "user": 25, "assistant": 90}


def chats(count: int, copies: int = 1) -> Path:
    """Returns a folder whose JSON-lines files each hold the same conversations."""
    folder = dataset.stored(f"chats-{count}", partial(_write, count))

    def link(into: Path) -> None:
        for copy in range(copies):
            os.link(folder / "chats.jsonl", into / f"{copy}.jsonl")

    return folder if copies == 1 else dataset.stored(f"chats-{count}-x{copies}", link)


def _write(count: int, into: Path) -> None:
    words = corpus.wikitext_file().read_text().split()
    rng = np.random.default_rng(0)

    def message(role: str) -> dict[str, str]:
        length = 1 + int(rng.lognormal(np.log(MEDIAN_WORDS[role]), 0.6))
        start = rng.integers(len(words) - length)
        return {"role": role, "content": " ".join(words[start : start + length])}

    with (into / "chats.jsonl").open("w") as file:
        for _ in range(count):
            roles = ["system"] * rng.integers(2) + ["user", "assistant"] * rng.integers(2, 5)
            print(json.dumps({"messages": [message(role) for role in roles]}), file=file)


def model() -> str:
    """Returns the folder of a tiny model. Nothing is trained, so only its tokenizer counts."""

    def write(into: Path) -> None:
        tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        tokenizer.save_pretrained(into)
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
        config = transformers.LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
        transformers.LlamaForCausalLM(config).save_pretrained(into)

    return str(dataset.stored("chat-model", write))
