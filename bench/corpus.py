"""WikiText as lines and as JSON lines, with GPT-2's tokenizer and a table of embeddings."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from bench import dataset
from bench.programs import Unavailable

END, WIDTH = 50256, 764
REPEATS = 40


def wikitext_file() -> Path:
    corpus = dataset.test_data() / "text/wikitext-2-valid.txt"
    if not corpus.exists():
        raise Unavailable("CEDAR_TEST_DATA must name a folder with text/wikitext-2-valid.txt")
    return corpus


def wikitext() -> Path:
    return dataset.stored("wikitext", partial(_write, wikitext_file()))


def _write(corpus: Path, into: Path) -> None:
    text = corpus.read_text()
    (into / "wiki.txt").write_text(text * REPEATS)
    rows = [json.dumps({"text": line}) + "\n" for line in text.splitlines() if line.strip()]
    (into / "wiki.jsonl").write_text("".join(rows) * REPEATS)
    shutil.copy(hf_hub_download("openai-community/gpt2", "tokenizer.json"), into)
    np.save(into / "embeddings.npy", np.random.default_rng(0).random((END + 1, WIDTH), np.float32))
