"""from_iterable, against what the iterable itself gives."""

import itertools
import json
import os
import random
import signal
import subprocess
import sys
import time

import datasets
import numpy as np
import pytest
import torch

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")
COUNT = 300
EVERYTHING = list(range(COUNT))


def ids(batches):
    return [i for batch in batches for i in np.asarray(batch["id"]).tolist()]


def one_pass(pipeline, rank=0, world_size=1, **options):
    options = {"rank": rank, "world_size": world_size, "even": False, "epochs": 1, **options}
    with pipeline.batch(16).loader(**options) as loader:
        return ids(loader)


class Whole(torch.utils.data.IterableDataset):
    """Knows nothing of workers or ranks, and shuffles in every way that has no seed."""

    def __init__(self):
        self.items, self.generator = list(EVERYTHING), np.random.default_rng()

    def __iter__(self):
        for shuffler in (
            random,
            np.random,
            random.Random(),
            np.random.default_rng(),
            self.generator,
        ):
            shuffler.shuffle(self.items)
        for position in torch.randperm(COUNT).tolist():
            yield {"id": self.items[position], "noise": random.random()}


class ByWorkerAndRank(Whole):
    """Asks as it runs."""

    def __iter__(self):
        worker, group = torch.utils.data.get_worker_info(), torch.distributed
        ranks = (group.get_rank(), group.get_world_size()) if group.is_initialized() else (0, 1)
        assert ranks == (int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1")))
        own = itertools.islice(super().__iter__(), ranks[0], None, ranks[1])
        return itertools.islice(own, worker.id, None, worker.num_workers)


class MadeForARank(torch.utils.data.IterableDataset):
    def __init__(self, rank, world_size):
        self.rank, self.world_size = rank, world_size

    def __iter__(self):
        return ({"id": i} for i in range(self.rank, COUNT, self.world_size))


def in_parts(shard, shards):
    return ({"id": i} for i in range(shard, COUNT, shards))


def stream(shards=6):
    return datasets.Dataset.from_dict({"id": EVERYTHING}).to_iterable_dataset(num_shards=shards)


def by_node(rank, world_size):
    from datasets.distributed import split_dataset_by_node

    return split_dataset_by_node(stream(), rank, world_size)


# Each makes what one rank would, with nothing in common with the others.
SOURCES = {
    "whole": lambda *_: ce.from_iterable(Whole()),
    "by worker": lambda *_: ce.from_iterable(ByWorkerAndRank()),
    "by worker, in shards": lambda *_: ce.from_iterable(ByWorkerAndRank(), shards=4),
    "function": lambda *_: ce.from_iterable(in_parts, shards=5),
    "hugging face": lambda *_: ce.from_iterable(
        stream().map(lambda r: r, batched=True, batch_size=7)
    ),
    "hugging face, one shard": lambda *_: ce.from_iterable(stream(1)),
    "hugging face, shuffled": lambda *_: ce.from_iterable(stream().shuffle(buffer_size=20)),
    "own part, found": lambda *ranks: ce.from_iterable(MadeForARank(*ranks)),
    "own part, said": lambda *_: ce.from_iterable(ByWorkerAndRank(), split_by_rank=True, shards=2),
    "own part, hugging face": lambda *ranks: ce.from_iterable(by_node(*ranks)),
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_ranks_read_each_sample_once(name):
    parts = [one_pass(SOURCES[name](rank, 3), rank, 3, workers=0) for rank in range(3)]
    assert sorted(itertools.chain(*parts)) == EVERYTHING
    assert min(map(len, parts)) >= COUNT // 5


def resumes(name, seed):
    """Stops a job at random steps, and starts it again with other workers and other ranks."""
    chance, own = random.Random(f"{name} {seed}"), name.startswith("own")
    shuffled, steps = chance.random() < 0.5, 7

    def start(world_size, workers):
        def loader(rank):
            source = SOURCES[name](rank, world_size).with_seed(seed).with_lanes(2)
            pipeline = (source.shuffle() if shuffled else source).batch(64 // world_size, pad=True)
            options = {"rank": rank, "world_size": world_size, "steps_per_epoch": steps}
            return pipeline.loader(workers=workers, **options)

        return [loader(rank) for rank in range(world_size)]

    def global_batches(loaders):
        for _ in itertools.count():
            for batches in zip(*loaders, strict=True):
                yield [
                    row
                    for b in batches
                    for row in zip(
                        b["id"].tolist(), np.asarray(b.get("noise", b["id"])).tolist(), strict=True
                    )
                ]

    def run(loaders, count):
        got = list(itertools.islice(batches := global_batches(loaders), count))
        states = [json.loads(json.dumps(loader.state_dict())) for loader in loaders]
        batches.close()
        for loader in loaders:
            loader.close()
        return got, states

    first = chance.randrange(1, 2 * steps - 2)
    first += first == steps
    expected, _ = run(start(2 if own else 1, 0), 2 * steps)
    got, states = run(start(2 if own else 1, 0), first)
    resumed = start(2, chance.choice([0, 2]))
    for loader, state in zip(resumed, itertools.cycle(states), strict=False):
        loader.load_state_dict(state)
    assert got + run(resumed, 2 * steps - first)[0] == expected


QUICK = ["whole", "by worker, in shards", "hugging face", "own part, found"]


@pytest.mark.parametrize("name", QUICK)
def test_resuming_changes_no_global_batch(name):
    resumes(name, 0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 4))
@pytest.mark.parametrize("name", SOURCES)
def test_resuming_changes_no_global_batch_for_more_seeds(name, seed):
    resumes(name, seed)


def test_samples_come_as_the_iterable_gives_them():
    def pairs():
        generator = np.random.default_rng(3)
        return ((generator.random((2, 3)), f"text {i}") for i in range(150))

    with ce.from_iterable(pairs, fields=("x", "y")).batch(32).loader(workers=2) as loader:
        for _ in range(2):
            got = [(x.tolist(), y) for b in loader for x, y in zip(b["x"], b["y"], strict=True)]
            assert got == [(x.tolist(), y) for x, y in pairs()]


def test_a_hugging_face_stream_keeps_its_own_samples_and_order():
    shuffled = stream().shuffle(seed=1, buffer_size=30)
    for dataset in (
        datasets.concatenate_datasets([stream(2), stream(3)]).filter(lambda row: row["id"] % 3),
        shuffled.skip(40),
        stream(1).shuffle(seed=2, buffer_size=30),
        stream().map(lambda _, index: {"id": -index}, with_indices=True),
        datasets.interleave_datasets([stream(2), stream(3).take(9)], [0.7, 0.3], seed=0),
    ):
        assert one_pass(ce.from_iterable(dataset), workers=0) == [row["id"] for row in dataset]
    with ce.from_iterable(shuffled.take(40)).batch(8).loader(workers=0) as loader:
        assert sorted(ids(loader)) == sorted(ids(loader))


def test_each_epoch_has_other_randomness_and_is_told_its_number():
    class Epochs(Whole):
        def set_epoch(self, epoch):
            self.items = [item + 1000 * epoch for item in self.items]

    with ce.from_iterable(Epochs()).batch(50).loader(workers=0) as loader:
        first, second = ids(loader), [i - 1000 for i in ids(loader)]
    assert first != second
    assert sorted(first) == sorted(second) == EVERYTHING


def resumed(pipeline, batches, **options):
    with pipeline.loader(epochs=1, **options) as loader:
        got = list(itertools.islice(rest := iter(loader), batches))
        state = loader.state_dict()
        del rest

    def go_on():
        with pipeline.loader(epochs=1, **options) as loader:
            loader.load_state_dict(state)
            return ids(got) + ids(loader)

    return go_on


def test_a_hugging_face_stream_resumes_without_mapping_its_rows_again(tmp_path):
    log = tmp_path / "log"

    def note(row):
        with log.open("a") as file:
            file.write(f"{row['id']} ")
        return row

    go_on = resumed(ce.from_iterable(stream(1).map(note)).batch(10), 20, workers=0)
    log.write_text("")
    assert go_on() == EVERYTHING
    assert min(map(int, log.read_text().split())) == 128


def test_a_state_that_is_not_exact_is_not_believed():
    class Forgetful:
        position = 0

        def __iter__(self):
            while self.position < COUNT:
                self.position += 100
                yield from ({"id": i} for i in range(self.position - 100, self.position))

        def state_dict(self):
            return {"position": self.position}

        def load_state_dict(self, state):
            self.position = state["position"]

    assert resumed(ce.from_iterable(Forgetful()).batch(10), 15, workers=0)() == EVERYTHING


def by_the_clock():
    return ({"id": i} for i in random.Random(time.time_ns()).sample(EVERYTHING, COUNT))


def test_an_order_that_cannot_be_repeated_is_neither_shared_nor_resumed():
    source = ce.from_iterable(by_the_clock)
    assert sorted(one_pass(source, workers=0)) == EVERYTHING
    with pytest.raises(ce.EngineError, match="two runs gave other samples"):
        one_pass(source, 1, 2, workers=0)
    for batches in (1, 15):
        with pytest.raises(ce.EngineError, match="run again, it gives other samples"):
            resumed(source.batch(10), batches, workers=0)()


def test_the_costs_are_told(caplog):
    slow = ce.from_iterable(lambda: (time.sleep(0.002) or i for i in range(40)))
    explained = json.loads(slow.explain(workers=1, format="json"))
    assert explained["steps"][0]["estimated_nanos"] > 2e6
    source = ce.from_iterable(lambda: in_parts(0, 1))
    plan = " ".join(explained["hints"])
    assert "every rank reads all of it" in plan
    assert "resuming runs the iterable again" in plan
    one_pass(source, 0, 2, workers=0)
    assert "reads all of it and keeps its share" in caplog.text
    resumed(source.batch(10), 15, workers=0)()
    assert "128 samples of shard 0" in caplog.text


def test_the_shards_of_a_table_do_not_each_bring_all_of_it():
    from cedar_engine.callables import shipping

    table = datasets.Dataset.from_dict({"id": np.arange(100_000)})
    assert len(shipping._dumps(table.to_iterable_dataset(16))) < 2 * table.data.nbytes


def test_a_killed_worker_loses_no_sample(tmp_path):
    def fragile():
        for i in EVERYTHING:
            if i == 200 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            yield {"id": i}

    assert one_pass(ce.from_iterable(fragile), workers=2) == EVERYTHING
    assert (tmp_path / "died").exists()


def test_faults_name_their_place():
    def faulty(end):
        yield from ({"id": object() if i % 100 == 7 else i} for i in EVERYTHING)
        if end:
            raise end

    with pytest.raises(ce.SampleError, match=r"(?s)failed on 7 .*cannot be stored"):
        one_pass(ce.from_iterable(lambda: faulty(None)), workers=0)
    skipping = ce.from_iterable(lambda: faulty(None)).on_error("skip", max_fraction=0.01)
    assert len(one_pass(skipping, workers=0)) == COUNT - 3
    with pytest.raises(ce.EngineError, match=r"(?s)after 300 samples.*KeyError.*in faulty"):
        one_pass(
            ce.from_iterable(lambda: faulty(KeyError)).on_error("skip", max_fraction=1), workers=0
        )


def test_what_cannot_be_right_is_refused():
    for given, advice in [
        (in_parts(0, 1), "pass the function that makes it"),
        (in_parts, "pass shards="),
        (torch.utils.data.DataLoader(Whole()), "DataLoader's dataset"),
        (datasets.IterableDatasetDict(train=stream()), "pick a split"),
    ]:
        with pytest.raises(TypeError, match=advice):
            ce.from_iterable(given)
    with pytest.raises(ce.EngineError, match="each shard would repeat every sample"):
        one_pass(ce.from_iterable(Whole(), shards=2), workers=0)
    with pytest.raises(ce.EngineError, match="made for rank 0 of 2"):
        one_pass(ce.from_iterable(MadeForARank(0, 2)), 1, 2, workers=0)
    with pytest.raises(ce.EngineError, match="has no seed"):
        one_pass(ce.from_iterable(stream().shuffle().take(9)), 1, 2, workers=0)
    with pytest.raises(ce.PipelineError, match="which an iterable lacks"):
        one_pass(ce.from_iterable(Whole()).balance(), workers=0)


IN_A_GROUP = """
import sys, torch.distributed as dist, cedar_engine as ce
rank = int(sys.argv[1])
dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=2)
part = [{"id": i} for i in range(rank, 10, 2)]
for said in (None, True):
    try:
        with ce.from_iterable(part, split_by_rank=said).batch(5).loader(even=False) as loader:
            print(*(batch["id"].tolist() for batch in loader))
            state = ce.gather_state(loader) if said else None
    except ce.PipelineError as error:
        print(error)
"""


@pytest.mark.slow
def test_ranks_whose_iterables_differ_must_say_why(tmp_path, loopback_only):
    (tmp_path / "job.py").write_text(IN_A_GROUP)
    both = f"for rank in 0 1; do {sys.executable} job.py $rank {tmp_path}/store & done; wait"
    command = [*loopback_only, "sh", "-c", both]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.stdout.count("pass split_by_rank=True") == 1, done.stderr
    assert "[0, 2, 4, 6, 8]" in done.stdout
    assert "[1, 3, 5, 7, 9]" in done.stdout
    assert "Traceback" not in done.stderr
