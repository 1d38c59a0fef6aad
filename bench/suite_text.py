"""Tokenizing, embedding and packing text, without a cache."""

import itertools
import json
import multiprocessing
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch.utils import data

import cedar_engine as ce
from bench import ROOT, dataset, measure, report
from bench.contenders import Batches
from bench.programs import Unavailable
from bench.session import CORES, Contender, Results, Session

END, LENGTH, WIDTH, BATCH = 50256, 256, 764, 32
ROW, ROWS_IN_BATCH = 1024, 64
REPEATS = 40


class TextLoader:
    """A contender for the harness, whose batches must have the given type and shape."""

    def __init__(
        self,
        start: Callable[[], AbstractContextManager[Batches]],
        shape: tuple[int, ...],
        dtype: torch.dtype = torch.float32,
        burst: int = 1,
    ) -> None:
        self.open, self.shape, self.dtype, self.burst = start, shape, dtype, burst


def _write_inputs(corpus: Path, into: Path) -> None:
    text = corpus.read_text()
    (into / "wiki.txt").write_text(text * REPEATS)
    rows = [json.dumps({"text": line}) + "\n" for line in text.splitlines() if line.strip()]
    (into / "wiki.jsonl").write_text("".join(rows) * REPEATS)
    shutil.copy(hf_hub_download("openai-community/gpt2", "tokenizer.json"), into)
    np.save(into / "embeddings.npy", np.random.default_rng(0).random((END + 1, WIDTH), np.float32))


def _inputs() -> Path:
    test_data = Path(os.environ.get("CEDAR_TEST_DATA") or ROOT.parent / "shared/data")
    corpus = test_data / "text/wikitext-2-valid.txt"
    if not corpus.exists():
        raise Unavailable("CEDAR_TEST_DATA must name a folder with text/wikitext-2-valid.txt")
    return dataset.stored("wikitext", partial(_write_inputs, corpus))


@contextmanager
def _engine(document: dict[str, Any], field: str) -> Iterator[Batches]:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CEDAR_CACHE_DIR"] = scratch
        path = Path(scratch, "pipeline.json")
        path.write_text(json.dumps({**document, "tuning": {"cache": {"memory": 0}}}))
        with ce.load(path).loader(format="torch") as loader:
            yield (batch[field] for _ in itertools.count() for batch in loader)


class WikiText(data.Dataset[Any]):
    """Tokenizes a batch in one call, and looks it up straight into shared memory."""

    def __init__(self, folder: Path) -> None:
        text = (folder / "wiki.txt").read_text()
        self.lines = [line for line in text.splitlines() if line.strip()]
        self.table = torch.from_numpy(np.load(folder / "embeddings.npy"))
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(LENGTH - 2)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitems__(self, indices: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        ids = np.full((len(indices), LENGTH), END)
        mask = np.zeros_like(ids)
        for i, encoding in enumerate(
            self.tokenizer.encode_batch_fast([self.lines[i] for i in indices])
        ):
            ids[i, 1 : len(encoding) + 1] = encoding.ids
            mask[i, : len(encoding) + 2] = 1
        # default_collate gets its shared memory in the same way.
        storage = self.table._typed_storage()._new_shared(ids.size * WIDTH)  # type: ignore[no-untyped-call]
        rows = self.table.new(storage).view(-1, WIDTH)
        torch.index_select(self.table, 0, torch.from_numpy(ids).view(-1), out=rows)
        return rows.view(-1, LENGTH, WIDTH), torch.from_numpy(mask)


@contextmanager
def _data_loader(lines: WikiText, workers: int) -> Iterator[Batches]:
    warnings.filterwarnings("ignore", "This DataLoader will create")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    loader = data.DataLoader(
        lines,
        batch_size=BATCH,
        sampler=data.RandomSampler(lines, num_samples=10**12),
        collate_fn=lambda batch: batch,
        num_workers=workers,
        multiprocessing_context="fork",
    )
    yield (rows for rows, _ in loader)
    for worker in multiprocessing.active_children():
        worker.terminate()


def _timed(*args: Any, **options: Any) -> Contender:
    return partial(measure.speed, TextLoader(*args, **options))


def _verdict(results: Results, target: float, unit: str) -> Iterator[str]:
    ours, theirs = results
    gain = report.ratios(results[ours], results[theirs])
    yield report.targets([report.at_least(f"Against {theirs}", gain, target)])
    yield report.table(
        ["Contender", f"{unit.capitalize()}s/s", f"CPU µs per {unit}"],
        [
            [
                name,
                report.spread([run.images_per_second for run in runs], ",.0f"),
                report.spread([1000 * run.cpu_ms_per_image for run in runs], ".1f"),
            ]
            for name, runs in results.items()
        ],
    )


def wikitext(session: Session) -> Iterator[str]:
    """WikiText: GPT-2 tokens, padded to 256 and embedded"""
    folder, shape = _inputs(), (LENGTH, WIDTH)
    example = (ROOT / "examples/wikitext.yaml").read_text()
    document = yaml.safe_load(example.replace("../build/wikitext", str(folder)))
    lines = WikiText(folder)
    peers = {
        f"DataLoader, {n} workers": _timed(partial(_data_loader, lines, n), shape, burst=n)
        for n in sorted({CORES, CORES + 1, 2 * CORES})
    }
    [best] = session.fastest(peers, 1, 0.5)
    ours = _timed(partial(_engine, document, "embeddings"), shape)
    yield from _verdict(session.race({"cedar-engine": ours, best: peers[best]}), 4, "line")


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
                    pending.append(END)
                while len(pending) >= size:
                    yield torch.from_numpy(np.array(pending[:size])).view(-1, ROW)
                    del pending[:size]


def packing(session: Session) -> Iterator[str]:
    """JSON lines, tokenized for GPT-2 and packed into rows of 1,024"""
    folder = _inputs()
    document = {
        "version": 1,
        "source": {"jsonl": {"path": str(folder / "wiki.jsonl")}},
        "steps": [
            {"text.tokenize": {"path": str(folder), "end": "<|endoftext|>"}},
            {"pack": {"length": ROW}},
            {"batch": {"size": ROWS_IN_BATCH}},
        ],
    }
    contenders = {
        "cedar-engine": _timed(partial(_engine, document, "tokens"), (ROW,), torch.int64),
        "tokenizers' encode_batch_fast": _timed(
            lambda: nullcontext(_packed_rows(folder)), (ROW,), torch.int64
        ),
    }
    yield from _verdict(session.race(contenders), 1.5, "row")


CASES = [wikitext, packing]
