"""Tokenizing and packing text, without a cache."""

import itertools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
from tokenizers import Regex, Tokenizer, pre_tokenizers
from transformers.integrations.gguf.gguf_tokenizer_mapping import GGUF_PRE_TOKENIZER_SPLITS

import cedar_engine as ce
from bench import contenders, corpus, report
from bench.contenders import Batches, Started
from bench.session import Session, timed

ROW, ROWS_IN_BATCH = 1024, 64
TEXTS_IN_BATCH = 1000


def _packed_rows(folder: Path) -> Batches:
    """Makes only the tokens, and neither the segment ids nor the positions that pack adds."""
    os.environ["TOKENIZERS_PARALLELISM"] = "true"
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    size, pending = ROW * ROWS_IN_BATCH, list[int]()
    while True:
        with (folder / "wiki.jsonl").open() as file:
            while texts := [json.loads(line)["text"] for line in itertools.islice(file, 1000)]:
                for encoding in tokenizer.encode_batch_fast(texts):
                    pending += encoding.ids
                    pending.append(corpus.END)
                while len(pending) >= size:
                    yield np.array(pending[:size]).reshape(-1, ROW)
                    del pending[:size]


def packing(session: Session) -> Iterator[str]:
    """JSON lines, tokenized for GPT-2 and packed into rows of 1,024"""
    folder = corpus.wikitext()
    document = {
        "version": 1,
        "source": {"jsonl": {"path": str(folder / "wiki.jsonl")}},
        "steps": [
            {"text.tokenize": {"path": str(folder), "end": "<|endoftext|>"}},
            {"pack": {"length": ROW}},
            {"batch": {"size": ROWS_IN_BATCH}},
        ],
        "tuning": {"cache": {"memory": 0}},
    }
    starts: dict[str, Callable[[], AbstractContextManager[Batches]]] = {
        "cedar-engine": lambda: contenders.run_document(json.dumps(document), field="tokens"),
        "tokenizers' encode_batch_fast": lambda: nullcontext(_packed_rows(folder)),
    }
    results = session.race(
        {name: timed(Started(start, (), (ROW,), dtype="int64")) for name, start in starts.items()}
    )
    ours, theirs = results
    gain = report.ratios(results[ours], results[theirs])
    yield report.targets([report.at_least(f"Against {theirs}", gain, 1.5)])
    yield report.speeds(results).replace("Images/s", "Rows/s").replace("per image", "per row")


def _encoded(folder: Path, tokenizer_file: Path) -> Batches:
    os.environ["TOKENIZERS_PARALLELISM"] = "true"
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    with (folder / "wiki.jsonl").open() as file:
        texts = [json.loads(line)["text"] for line in file]
    for start in itertools.cycle(range(0, len(texts), TEXTS_IN_BATCH)):
        encodings = tokenizer.encode_batch_fast(texts[start : start + TEXTS_IN_BATCH])
        yield np.array([len(encoding) for encoding in encodings], np.int32)


def o200k(session: Session) -> Iterator[str]:
    """The o200k pattern, with GPT-2's vocabulary"""
    folder = corpus.wikitext()
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    split = pre_tokenizers.Split(Regex(GGUF_PRE_TOKENIZER_SPLITS["gpt-4o"]), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    file = folder / "o200k.json"
    tokenizer.save(str(file))
    document = {
        "version": 1,
        "source": {"jsonl": {"path": str(folder / "wiki.jsonl")}},
        "steps": [
            {"text.tokenize": {"path": str(file)}},
            {"select": "tokens"},
            {"batch": {"size": TEXTS_IN_BATCH, "fields": {"tokens": "jagged"}}},
        ],
        "tuning": {"cache": {"memory": 0}},
    }
    text = json.dumps(document)
    starts: dict[str, Callable[[], AbstractContextManager[Batches]]] = {
        "cedar-engine": lambda: contenders.run_document(text, field="tokens.lengths"),
        "tokenizers' encode_batch_fast": lambda: nullcontext(_encoded(folder, file)),
    }
    results = session.race(
        {name: timed(Started(start, (), (), dtype="int32")) for name, start in starts.items()}
    )
    ours, theirs = results
    gain = report.ratios(results[ours], results[theirs])
    yield "The engine also reads and parses the texts, which the library has in memory."
    yield report.targets([report.at_least(f"Against {theirs}", gain, 5)])
    yield report.speeds(results).replace("Images/s", "Texts/s").replace("per image", "per text")


def fill(_: Session) -> Iterator[str]:
    """The share of a row of 2,048 that whole sequences fill"""
    length, rows = 2048, []
    for median, sigma in (150, 1), (400, 0.6), (400, 1), (800, 0.8):
        drawn = np.random.default_rng(0).lognormal(np.log(median), sigma, 50_000)
        lengths = drawn.astype(int).clip(1, length)
        table = ce.from_table({"tokens": [np.ones(n, np.int32) for n in lengths]})
        shares = []
        for packed in table.pack(length, split=False), table.pack(length, fit="best"):
            with packed.batch(ROWS_IN_BATCH).loader(epochs=1) as loader:
                shares.append(lengths.sum() / length / sum(len(b["key"]) for b in loader))
        rows.append(f"| {median} | {sigma} | {shares[0]:.1%} | {shares[1]:.2%} |")
    yield "The lengths of 50,000 sequences are log-normal, and truncated to the row's."
    header = ['| Median | Sigma | `split=False` | `fit="best"` |', "| --- | --- | --- | --- |"]
    yield "\n".join([*header, *rows])


CASES = [packing, o200k, fill]
UNTIMED = [fill]
