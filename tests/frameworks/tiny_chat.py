"""A chat model of a few thousand weights, with SmolLM2's template, and conversations for it."""

import json
from importlib import resources

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

TEMPLATES = resources.files("trl") / "chat_templates"
WORDS = ["one", "two", "three", "café", "你好", "\n", "42", "?"]


def save_model(folder):
    """Its weights are large, so that attention to a wrong token shows in the loss."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<|im_start|>", "<|im_end|>", "<|endoftext|>"])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|endoftext|>", pad_token="<|endoftext|>"
    )
    tokenizer.chat_template = (TEMPLATES / "smollm2.jinja").read_text()
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer), num_hidden_layers=1, initializer_range=0.5, **sizes
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)


def conversations(count):
    """Each starts with a system message that holds its number."""
    rng = np.random.default_rng(0)
    return [
        [{"role": "system", "content": f"#{number}#"}]
        + [
            {"role": role, "content": " ".join(rng.choice(WORDS, rng.integers(1, 5)))}
            for role in ["user", "assistant"] * rng.integers(1, 3)
        ]
        for number in range(count)
    ]


def write(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file
