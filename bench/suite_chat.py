"""From conversations in JSON lines to packed rows with loss masks, against TRL's preparation."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import datasets
import psutil
import pyarrow.compute as pc
import transformers
import trl

import cedar_engine as ce
from bench import conversations, measure, report
from bench.session import CORES, Session
from cedar_engine.trl import SFTTrainer

ROUNDS = 1
CONVERSATIONS = int(os.environ.get("CONVERSATIONS", 50_000))
ROW, ROWS_IN_BATCH = 2048, 4


class Run(NamedTuple):
    first_batch: float  # seconds
    epoch: float
    cpu: float
    tokens: int


Contender = Callable[[Path, str, "Clock"], Run]


class Clock:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._wall, self._cpu = time.perf_counter(), measure.tree_cpu_seconds()

    def seconds(self) -> float:
        return time.perf_counter() - self._wall

    def cpu(self) -> float:
        return measure.tree_cpu_seconds() - self._cpu


def _rows(folder: Path, model: str) -> ce.Pipeline:
    samples = ce.jsonl(folder).shuffle().map(ce.text.chat(model, max_length=ROW))
    return samples.pack(ROW, fit="best").batch(ROWS_IN_BATCH)


def _pipeline(folder: Path, model: str, clock: Clock) -> Run:
    first, tokens = 0.0, 0
    with _rows(folder, model).loader(epochs=1) as loader:
        for batch in loader:
            first = first or clock.seconds()
            tokens += int((batch["segment_ids"] != 0).sum())
        return Run(first, clock.seconds(), clock.cpu(), tokens)


def _trainer_arguments(model: str, **settings: Any) -> dict[str, Any]:
    args = trl.SFTConfig(
        os.environ["CEDAR_CACHE_DIR"],
        packing=True,
        max_length=ROW,
        assistant_only_loss=True,
        per_device_train_batch_size=ROWS_IN_BATCH,
        use_cpu=True,
        bf16=False,
        **settings,
    )
    return {
        "model": transformers.AutoModelForCausalLM.from_pretrained(model),
        "processing_class": transformers.AutoTokenizer.from_pretrained(model),
        "args": args,
    }


def _our_trainer(folder: Path, model: str, clock: Clock) -> Run:
    arguments = _trainer_arguments(model)
    clock.restart()
    trainer = SFTTrainer(train_dataset=ce.jsonl(folder), **arguments)
    first, tokens = 0.0, 0
    for inputs in trainer.get_train_dataloader():
        first = first or clock.seconds()
        # Padding has the position 0 throughout, and a conversation has one token at 0 and one at 1.
        positions = inputs["position_ids"].numpy()
        tokens += int((positions > 0).sum() + (positions == 1).sum())
    return Run(first, clock.seconds(), clock.cpu(), tokens)


def _trl(processes: int | None, folder: Path, model: str, clock: Clock) -> Run:
    """Its epoch ends with the first batch: reading and collating the others is not counted."""
    arguments = _trainer_arguments(model, dataset_num_proc=processes)
    datasets.disable_progress_bars()
    clock.restart()
    files, cache = str(folder / "*.jsonl"), os.environ["CEDAR_CACHE_DIR"]
    data = datasets.Dataset.from_json(files, cache_dir=cache)
    trainer = trl.SFTTrainer(train_dataset=data, **arguments)
    next(iter(trainer.get_train_dataloader()))
    seconds, cpu = clock.seconds(), clock.cpu()
    ids = trainer.train_dataset.data["input_ids"]
    return Run(seconds, seconds, cpu, pc.sum(pc.list_value_length(ids)).as_py())


def _from_nothing(pipe: Connection, contender: Contender, folder: Path, model: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(CEDAR_CACHE_DIR=cache, CI="1")  # In CI, TRL sends no telemetry.
        pipe.send(contender(folder, model, Clock()))


def _run(name: str, contender: Contender, folder: Path) -> Run:
    with measure.trainer("fork", _from_nothing, contender, folder, conversations.model()) as pipe:
        run: Run = pipe.recv()
    print(f"  {name}: {run}", file=sys.stderr)
    return run


def epoch(session: Session) -> Iterator[str]:
    """Conversations to packed rows of 2,048, with no index or cache yet"""
    folder, sample = conversations.chats(CONVERSATIONS), conversations.chats(CONVERSATIONS // 10)
    peers: dict[str, Contender] = {
        f"TRL, `dataset_num_proc={n}`": partial(_trl, n) for n in (None, CORES)
    }
    peer = min(peers, key=lambda name: _run(name, peers[name], sample).epoch)
    ours: dict[str, Contender] = {"Pipeline": _pipeline, "Our `SFTTrainer`": _our_trainer}
    contenders = {**ours, peer: peers[peer]}
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    for i in range(session.rounds):
        for name in list(contenders)[:: -1 if i % 2 else 1]:
            runs[name].append(_run(name, contenders[name], folder))
    tokens = {run.tokens for own in runs.values() for run in own}
    if len(tokens) != 1:
        raise SystemExit(f"error: the contenders made different numbers of tokens: {tokens}")

    targets = []
    for name in ours:
        pairs = list(zip(runs[name], runs[peer], strict=True))
        sooner = [theirs.first_batch / own.first_batch for own, theirs in pairs]
        targets += [
            report.at_least(f"{name}: the epoch", [b.epoch / a.epoch for a, b in pairs], 10),
            report.at_most(f"{name}: the first batch", [a.first_batch for a, _ in pairs], 2, " s"),
            report.at_least(f"{name}: the first batch, against TRL's wait", sooner, 20),
        ]
    yield (
        f"{CONVERSATIONS:,} conversations of 4 to 9 messages, with {tokens.pop():,} tokens of "
        f"SmolLM2's and loss on the answers. Rounds: {session.rounds}. TRL {trl.__version__} has "
        "the setting that is faster on a tenth of them. Its epoch is only its preparation and one "
        "batch. The trainers' times are without imports and without loading the model and its "
        "tokenizer. Without `max_steps`, ours also reads each epoch once before its first step."
    )
    yield report.targets(targets)
    rows = [
        [name, *(report.spread(column, ".2f") for column in list(zip(*own, strict=True))[:3])]
        for name, own in runs.items()
    ]
    yield report.table(["Contender", "First batch, s", "Epoch, s", "CPU, s"], rows)


def _peak_mib(pipe: Connection, folder: Path, model: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CEDAR_CACHE_DIR"] = cache
        with _rows(folder, model).loader(epochs=1) as loader:
            for _ in loader:
                pass
            engines = psutil.Process().children(recursive=True)
            pipe.send(sum(measure.peak_rss(process.pid) for process in engines) / 2**20)


def memory(_: Session) -> Iterator[str]:
    """The engine's peak memory in one epoch, at ten times the conversations"""
    peaks = []
    for copies in 1, 10:
        folder = conversations.chats(CONVERSATIONS, copies)
        with measure.trainer("fork", _peak_mib, folder, conversations.model()) as pipe:
            peaks.append(pipe.recv())
    small, large = peaks
    label = f"{CONVERSATIONS:,} to {10 * CONVERSATIONS:,}: {small:.0f} to {large:.0f} MiB"
    yield report.targets([report.at_most(label, [large / small], 1.25)])


CASES = [epoch, memory]
UNTIMED = CASES
