"""Tokenizing and packing text, without a cache."""

import itertools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from bench import contenders, corpus, report
from bench.contenders import Batches, Started
from bench.session import Session, timed

ROW, ROWS_IN_BATCH = 1024, 64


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


CASES = [packing]
