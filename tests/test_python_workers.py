"""Where Python steps run: in forks of a warm process, or with workers=0 in the caller."""

import bdb
import json
import os
import random
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest

import cedar_engine as ce
from cedar_engine.plugin_sdk import arrow_rows
from cedar_engine.plugin_sdk.frame import Columns

pytestmark = pytest.mark.usefixtures("engine")


def read(pipeline, workers):
    with pipeline.loader(workers=workers) as loader:
        return [{name: np.asarray(v).tolist() for name, v in batch.items()} for batch in loader]


def test_the_caller_gives_the_workers_bytes_and_keeps_its_own_generators():
    own = np.random.default_rng()

    def draw(sample):
        return sample | {"draws": [random.random(), np.random.rand(), own.random()]}

    source = ce.from_dataset(range(20), seed=1).shuffle()
    pipeline = source.filter(lambda n: n % 5, field="data").map(draw).batch(4)
    random.seed(1)
    np.random.seed(1)
    batches = read(pipeline, 0)
    assert random.random() == random.Random(1).random()
    assert np.random.rand() == np.random.RandomState(1).rand()
    assert batches == read(pipeline, 2)


def test_the_caller_runs_live_objects_on_its_own_thread(capsys):
    lock, threads = threading.Lock(), set()

    def step(sample):
        with lock:
            threads.add((os.getpid(), threading.get_ident()))
        print("saw", sample["key"])
        return sample

    assert read(ce.from_dataset([5, 6]).map(step).batch(2), 0)[0]["data"] == [5, 6]
    assert threads == {(os.getpid(), threading.get_ident())}
    assert "saw 1\n" in capsys.readouterr().out
    with pytest.raises(ce.SampleError, match="ZeroDivisionError"):
        read(ce.from_dataset([0]).map(lambda n: 1 / n, field="data"), 0)
    with pytest.raises(ce.PipelineError, match="workers=0"):
        ce.from_dataset([0]).loader(workers=0, remote=[])


@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, bdb.BdbQuit])
def test_a_pass_goes_on_after_an_interrupt_in_a_step(interrupt):
    armed = []

    def add_one(array):
        array += 1
        if array[0] == 6 and armed:
            raise armed.pop()
        return array

    pipeline = ce.from_dataset([np.array([n]) for n in range(8)]).map(add_one, field="data")
    with pipeline.batch(2).loader(workers=0) as loader:
        batches = iter(loader)
        seen = [next(batches), next(batches)]
        armed.append(interrupt())
        with pytest.raises(interrupt):
            next(batches)
        assert loader.state_dict()["batch"] == 2
        assert np.concatenate([b["data"][:, 0] for b in [*seen, *batches]]).tolist() == [
            *range(1, 9)
        ]


def start(folder, code, *arguments, **options):
    (folder / "main.py").write_text(textwrap.dedent(code))
    return subprocess.Popen(
        [sys.executable, "main.py", *arguments], cwd=folder, text=True, **options
    )


def test_a_debugger_stops_in_a_step_and_a_print_shows_at_once(tmp_path):
    code = """
        import sys, time
        import cedar_engine as ce

        def stop(sample):
            breakpoint()
            return sample

        def hang(sample):
            print("out")
            print("err", file=sys.stderr)
            time.sleep(600)

        with ce.from_dataset([41]).map(stop).loader(workers=0, optimize="none") as loader:
            print("got", next(iter(loader))["data"], flush=True)
        next(iter(ce.from_dataset([0]).map(hang).loader(workers=1)))
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start(tmp_path, code, **pipes) as trainer:
        try:
            trainer.stdin.write("sample['data'] += 1\n" + "continue\n" * 5)
            trainer.stdin.flush()
            shown = "".join(iter(trainer.stdout.readline, "out\n"))
            assert trainer.stderr.readline() == "err\n"
        finally:
            trainer.kill()
    assert "got 42" in shown


class Batched:
    def __init__(self, draws=False):
        self.draws = draws

    def __len__(self):
        return 200

    def __getitems__(self, indexes):
        if 77 in indexes:
            raise ValueError("unreadable")
        return [(n, random.random() if self.draws else len(indexes)) for n in indexes]


def test_a_dataset_is_read_by_getitems_and_a_bad_sample_is_found():
    pipeline = ce.from_dataset(Batched(), fields=("n", "together")).batch(50)
    with pytest.raises(ce.SampleError, match=r"(?s) 77.*unreadable"):
        read(pipeline, 0)
    batches = read(pipeline.on_error("skip", max_fraction=0.1), 0)
    assert [n for batch in batches for n in batch["n"]] == [*range(77), *range(78, 200)]
    assert max(batches[-1]["together"]) > 3


def test_what_getitems_draws_does_not_depend_on_the_chunk():
    pipeline = ce.from_dataset(Batched(draws=True)).on_error("skip", max_fraction=0.1)
    whole, single = read(pipeline.batch(200), 0)[0]["label"], read(pipeline, 0)
    assert whole == [sample["label"] for sample in single]
    assert len(set(whole)) == 199


def test_a_getitems_that_collates_or_is_overridden_is_passed_by():
    class Collates(list):
        def __getitems__(self, indexes):
            return [np.array(indexes), np.array(indexes)]

    class Overrides(Batched):
        def __getitem__(self, index):
            return -index

    assert read(ce.from_dataset(Collates([7, 8])).batch(2), 0)[0]["data"] == [7, 8]
    assert read(ce.from_dataset(Overrides()).batch(3), 0)[0]["data"] == [0, -1, -2]


@pytest.mark.parametrize("form", [None, "numpy", "torch"])
def test_hugging_face_rows_are_those_of_single_reads(form):
    import datasets

    class OneByOne:
        def __len__(self):
            return len(rows)

        def __getitem__(self, index):
            return rows[index]

    def typed(dataset):
        lists = dict.fromkeys(rows.column_names, "list") | {"dataset_key": "list"}
        del lists["key"]
        with ce.from_dataset(dataset).batch(16, fields=lists).loader(workers=0) as loader:
            return [repr(batch) for batch in loader]

    columns = {
        "input_ids": [list(range(n % 4)) for n in range(40)],
        "weights": [[n / 3] for n in range(40)],
        "score": [n / 7 for n in range(40)],
        "label": [n % 2 if n != 30 else None for n in range(40)],
        "key": ["é" * (n % 3) for n in range(40)],
        "flag": [True] * 40,
    }
    columns |= {"narrow": np.arange(40, dtype=np.int8), "mask": np.ones((40, 2), np.int8)}
    rows = datasets.Dataset.from_dict(columns).shuffle(seed=0).with_format(form)
    assert isinstance(arrow_rows.reader(rows)([0]), Columns)
    assert typed(rows) == typed(OneByOne())
    rows = rows.filter(lambda ids: len(ids) > 0, input_columns="input_ids").remove_columns("label")
    assert typed(rows) == typed(OneByOne())


FORKS = """
    import json, os, random, signal, sys, time
    import psutil, torch
    import cedar_engine as ce

    TRAINER = psutil.Process().cmdline()
    torch.ones(300, 300) @ torch.ones(300, 300)  # It starts threads, which a fork will lack.

    class Rows(torch.utils.data.Dataset):
        def __len__(self):
            return 12

        def __getitem__(self, index):
            if index == 7 and os.path.exists("crash"):
                os.remove("crash")
                os.kill(os.getppid() if open("victim").read() == "server" else 0, signal.SIGKILL)
                time.sleep(600)
            with open("/proc/self/cmdline") as file:
                forked = file.read().split("\\0")[:-1] == TRAINER
            total = (torch.rand(300, 300) @ torch.rand(300, 300)).sum().item()
            return {"total": total + random.random(), "forked": forked}

    def run(pipeline, workers=2, victim=None):
        if victim:
            open("crash", "w").close()
            with open("victim", "w") as file:
                file.write(victim)
        with pipeline.batch(12).loader(workers=workers) as loader:
            (batch,) = loader
        return batch["total"].tolist(), sorted(set(batch["forked"].tolist()))

    rows = ce.from_dataset(Rows())
    results = {
        "forks": run(rows),
        "caller": run(rows, workers=0),
        "worker": run(rows, victim="worker"),
    }
    if sys.argv[1:]:
        results["server"] = run(rows, victim="server")
    print(json.dumps([results, [p.cmdline() for p in psutil.Process().children(recursive=True)]]))
"""


@pytest.mark.parametrize("arguments", [[], pytest.param(["kill server"], marks=pytest.mark.slow)])
def test_forks_of_the_trainer_agree_with_it_and_with_new_processes(tmp_path, arguments):
    with start(tmp_path, FORKS, *arguments, stdout=subprocess.PIPE) as trainer:
        results, left = json.loads(trainer.communicate()[0])
    totals, _ = results["forks"]
    if arguments:
        new_totals, forked = results.pop("server")
        assert new_totals == totals
        assert False in forked, "a new warm process took the place of the killed one"
    assert results == {name: [totals, [True]] for name in ("forks", "caller", "worker")}
    assert left == []


def test_workers_share_a_large_array_and_may_write_to_it():
    large = np.arange(1 << 23)

    def probe(n):
        large[n] += 1
        total = large.sum()
        return [large[n], total, sum(m.anonymous for m in psutil.Process().memory_maps())]

    (sample,) = read(ce.from_dataset([5]).map(probe, field="data"), 1)
    value, total, private = sample["data"]
    assert (value - 5, large[5]) == (total - large.sum(), 5)
    assert value > 5
    assert private < large.nbytes


WORDS = {"a", "b"}
LOCK = threading.Lock()


def locked(sample):
    with LOCK:
        return sample


def test_what_a_fork_could_change_gets_a_new_process():
    import torch

    from cedar_engine.callables.hosted import Hosted
    from cedar_engine.callables.shipping import ship

    def forks(function):
        return ship({Hosted("f", "map", ()): function}).may_fork_trainer

    assert forks(lambda s: torch.tensor(s["text"] in {"a", "b"}))
    assert not forks(lambda s: s), "it would save no import"
    assert not forks(lambda s: torch.tensor(s).to("cuda:0"))
    assert not forks(lambda s: locked(torch.tensor(s)))
    assert not forks(lambda s: torch.tensor(psutil.cpu_count()))
    if sys.flags.hash_randomization:
        assert not forks(lambda s: (torch, list(set(s))))
        assert not forks(lambda s: (torch, list(WORDS)))


def test_workers_share_one_warm_process(tmp_path):
    def family(_):
        (tmp_path / str(os.getpid())).write_text(str(os.getppid()))
        while len(list(tmp_path.iterdir())) < 2:  # Two must be at work at once.
            threading.Event().wait(0.01)
        return {"parent": os.getppid()}

    pipeline = ce.from_dataset(range(8)).map(family).batch(8)
    with pipeline.loader(workers=2, optimize="prefetch") as loader:
        (parent,) = set(next(iter(loader))["parent"].tolist())
        assert Path(psutil.Process(parent).exe()).name.startswith("python")
