"""Runs cases under `accelerate launch`, or alone. Each rank checks its own results."""

import gc
import itertools
import json
import os
import sys
from pathlib import Path

import numbered_rows
import pytest
import torch
from torch.utils.data import DataLoader

import cedar_engine as ce

EARLY = numbered_rows.loader("sized", 4)  # before Accelerate is even imported
next(iter(EARLY))

from accelerate import Accelerator, DataLoaderConfiguration, skip_first_batches  # noqa: E402

EPOCHS = 3
numbers = itertools.count()


def stock(size, **options):
    return DataLoader([{"n": n, "key": str(n)} for n in range(numbered_rows.ROWS)], size, **options)


def numbers_of(batches):
    return [batch["n"].tolist() for batch in batches]


def plain_epochs(accelerator, kind, size, **options):
    place = {"rank": accelerator.process_index, "world_size": accelerator.num_processes}
    return numbered_rows.epochs(kind, size, EPOCHS, **place, **options)


def opened_early():
    accelerator = Accelerator(cpu=True)
    assert accelerator.num_processes == int(os.environ.get("WORLD_SIZE", 1))
    loader, oracle = accelerator.prepare(EARLY, stock(4))
    assert [numbers_of(loader) for _ in range(EPOCHS)] == plain_epochs(accelerator, "sized", 4)
    for name in ("total_batch_size", "total_dataset_length"):
        assert getattr(loader, name) == getattr(oracle, name)
    assert (len(loader), len(loader.dataset)) == (len(oracle), len(oracle.dataset))
    assert accelerator.prepare(loader) is loader
    assert ce.gather_state(loader)["epoch"] == EPOCHS


def fail_on_tens(sample):
    assert sample["n"] % 10
    return sample


def metric_rows():
    accelerator = Accelerator(cpu=True)

    def rows(loader):
        seen = [[], []]
        for batch in loader:
            seen[0] += accelerator.gather_for_metrics({"n": batch["n"]})["n"].tolist()
            seen[1] += accelerator.gather_for_metrics(batch["n"].tolist())
        return seen

    for size, drop_last in [(5, False), (16, False), (47, False), (1, False), (5, True)]:
        want = rows(accelerator.prepare(stock(size, drop_last=drop_last)))
        assert drop_last or want[0] == list(range(47))
        loader = numbered_rows.source().batch(size, drop_last=drop_last).loader("torch")
        assert rows(loader) == rows(accelerator.prepare(loader)) == want, size
    skipping = numbered_rows.source().map(fail_on_tens).on_error("skip", max_fraction=0.5)
    real = [n for n in range(47) if n % 10]
    assert rows(accelerator.prepare(skipping.batch(5, pad=True).loader("torch"))) == [real, real]
    if accelerator.num_processes > 1:
        uneven = accelerator.prepare(numbered_rows.loader("filtered", 4, even=False))
        with pytest.raises(ce.PipelineError, match="gather that after the loop"):
            rows(uneven)
        own = [n for batch in uneven for n in batch["n"].tolist()]
        assert sorted(accelerator.gather_for_metrics(own)) == [n for n in range(47) if n % 4]
    else:
        padded = numbered_rows.source().filter(field="text", min_length=1).batch(8, pad=True)
        assert rows(accelerator.prepare(padded.loader("torch")))[0] == [
            n for n in range(47) if n % 4
        ]


def tuples():
    accelerator = Accelerator(cpu=True)
    table = ce.from_table({"n": range(47), "twice": range(0, 94, 2)})
    for size, options in [(5, {}), (23, {"device": "cpu"})]:
        with table.batch(size).loader("torch", fields=("twice", "n"), **options) as loader:
            gathered = [accelerator.gather_for_metrics(b) for b in accelerator.prepare(loader)]
        twice, n = map(torch.cat, zip(*gathered, strict=True))
        assert (n.tolist(), twice.tolist()) == (list(range(47)), list(range(0, 94, 2)))


def accumulation():
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=3)
    model = accelerator.prepare(torch.nn.Linear(1, 1))
    evaluation = accelerator.prepare(numbered_rows.loader("sized", 16))

    def syncs(loader):
        seen = []
        for _ in range(2):
            for _ in loader:
                next(iter(evaluation))  # A pass inside another does not hide the outer one's end.
                with accelerator.accumulate(model):
                    seen.append(accelerator.sync_gradients)
        return seen

    for kind in ("sized", "endless", "python")[: 4 - accelerator.num_processes]:
        steps = len(plain_epochs(accelerator, kind, 5)[0])
        rows = range(steps * accelerator.num_processes)
        oracle = accelerator.prepare(DataLoader(rows))
        assert syncs(accelerator.prepare(numbered_rows.loader(kind, 5))) == syncs(oracle), kind


def placement():
    class Elsewhere(Accelerator):
        device = torch.device("meta")

    def devices(loader):
        return {batch["n"].device.type for batch in loader}

    accelerator, open_loader = Elsewhere(cpu=True), lambda: numbered_rows.loader("sized", 16)
    moved, left = accelerator.prepare(open_loader(), open_loader(), device_placement=[True, False])
    assert (devices(moved), devices(left)) == ({"meta"}, {"cpu"})
    assert devices(skip_first_batches(moved, 1)) == {"meta"}
    assert devices(accelerator.prepare_data_loader(open_loader())) == {"meta"}
    if accelerator.num_processes > 1:
        split = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(split_batches=True))
        with pytest.raises(ce.PipelineError, match="split_batches"):
            split.prepare(open_loader())


def skipping():
    accelerator = Accelerator(cpu=True)
    for kind in ("sized", "endless", "filtered")[: 4 - accelerator.num_processes]:
        want = plain_epochs(accelerator, kind, 6)
        for count in (0, 2, 99):
            loader = accelerator.prepare(numbered_rows.loader(kind, 6))
            loader.set_epoch(1)
            rest = accelerator.skip_first_batches(loader, count)
            assert [numbers_of(rest), numbers_of(loader)] == [want[1][count:], want[2]], kind
            if kind == "sized" and count == 2:
                assert len(rest) == len(loader) - 2
                assert loader.stats()["batches"] == 2 * len(loader) - 2
    rest = skip_first_batches(
        accelerator.prepare(numbered_rows.source().batch(5).loader("torch")), 2
    )
    rows = [n for batch in rest for n in accelerator.gather_for_metrics(batch["n"]).tolist()]
    assert rows == list(range(10 * accelerator.num_processes, 47))


def train(kind, size, resume=None, style="plain", main_only=False):
    """Returns the batches, and the checkpoints that were saved after each step and epoch."""
    accelerator = Accelerator(cpu=True)
    loader, evaluation = accelerator.prepare(
        *(numbered_rows.loader(k, size) for k in (kind, "sized"))
    )
    trained, saved, first_epoch, skip = [], [], 0, 0

    def save(epoch, step):
        if resume is None:
            saved.append((f"state{next(numbers)}", epoch, step, len(trained)))
            if accelerator.is_main_process or not main_only:
                accelerator.save_state(saved[-1][0])
            accelerator.wait_for_everyone()

    if resume is not None:
        folder, first_epoch, skip, done = resume
        accelerator.load_state(folder)
        if style == "plain":
            first_epoch = loader.epoch
        elif style == "divmod":
            first_epoch, skip = divmod(done, len(loader))
    for epoch in range(first_epoch, EPOCHS):
        if style == "set_epoch":
            loader.set_epoch(epoch)
        skips = style in ("skip", "divmod") and epoch == first_epoch
        for step, batch in enumerate(skip_first_batches(loader, skip) if skips else loader):
            trained.append(batch["n"].tolist())
            save(epoch, step + 1)
        with torch.no_grad():
            assert len(list(itertools.islice(evaluation, 3))) == 3
        save(epoch + 1, 0)
    return trained, saved


def check_resumes(kind, styles, every=1, **options):
    accelerator = Accelerator(cpu=True)
    size = 12 // accelerator.num_processes
    unbroken, saved = train(kind, size, **options)
    assert unbroken == [rows for epoch in plain_epochs(accelerator, kind, size) for rows in epoch]
    second_epoch = [checkpoint for checkpoint in saved if checkpoint[1] == 1]
    for checkpoint, style in itertools.product(second_epoch[::every], styles):
        assert train(kind, size, checkpoint, style)[0] == unbroken[checkpoint[3] :], (
            checkpoint,
            style,
        )
    return second_epoch


def resumes():
    check_resumes("sized", ["plain", "skip", "divmod", "set_epoch"], every=2)
    check_resumes("endless", ["plain"], every=2, main_only=True)
    if Accelerator(cpu=True).num_processes == 1:
        check_resumes("filtered", ["plain", "skip"])


def evaluation_after_loading():
    accelerator = Accelerator(cpu=True)
    loader = accelerator.prepare(numbered_rows.loader("sized", 5))
    next(iter(loader))
    accelerator.save_state("best")
    accelerator.wait_for_everyone()
    accelerator.load_state("best")
    with torch.no_grad():
        rows = [n for batch in loader for n in accelerator.gather_for_metrics(batch["n"]).tolist()]
    assert sorted(rows) == list(range(47))


def seeds():
    accelerator = Accelerator(cpu=True)
    for seed in (1, 2):
        assert list(numbered_rows.source().with_seed(seed).shuffle().batch(4).loader())
    own = numbered_rows.source().with_seed(42 + accelerator.process_index)
    assert list(own.batch(4).loader())
    if accelerator.process_index == 0:
        assert list(own.shuffle().batch(4).loader())
    accelerator.wait_for_everyone()
    if accelerator.process_index == 1:
        with pytest.raises(ce.PipelineError, match="rank 1 has the seed 43 and rank 0 has 42"):
            list(own.shuffle().batch(4).loader())


def all_resumes():
    for kind in ("sized", "endless", "endless python"):
        check_resumes(kind, ["plain", "skip", "divmod", "set_epoch"])
    if Accelerator(cpu=True).num_processes == 1:
        check_resumes("python", ["plain", "skip", "set_epoch"])


def other_sizes():
    """The ranks' files also resume in one process, and between epochs at any batch size."""
    accelerator = Accelerator(cpu=True)
    ranks = accelerator.num_processes
    start, _, middle, *_ = check_resumes("endless", [])
    places = [{"rank": rank, "world_size": ranks} for rank in range(ranks)]
    steps = [numbered_rows.epochs("endless", 12 // ranks, 2, **place)[1] for place in places]
    accelerator.prepare(alone := numbered_rows.loader("endless", 12, world_size=1))
    kept = accelerator.prepare(numbered_rows.loader("sized", 12, world_size=1))
    accelerator.load_state(middle[0])
    assert numbers_of(alone) == [sum(parts, []) for parts in zip(*steps, strict=True)][2:]  # noqa: RUF017
    assert kept.epoch == 1

    accelerator = Accelerator(cpu=True)
    smaller = accelerator.prepare(numbered_rows.loader("endless", 2))
    with pytest.raises(ce.PipelineError, match=r"global batch size.*remove the files"):
        accelerator.load_state(middle[0])
    accelerator.load_state(start[0])
    assert numbers_of(smaller) == plain_epochs(accelerator, "endless", 2)[1]


def stored_form():
    """Version 1 of the file, which later releases must read."""
    accelerator = Accelerator(cpu=True)
    folder = Path(f"stored{accelerator.process_index}")
    loader = accelerator.prepare(numbered_rows.loader("sized", 4, world_size=1))
    batches = iter(loader)
    next(batches)
    saved = {"version": 1, "world_size": 1, "ended": False, "state": loader.state_dict()}
    rest = numbers_of(batches)
    accelerator.save_state(folder)
    (folder / "cedar_engine_loader0_rank0.json").write_text(json.dumps(saved))
    accelerator.load_state(folder)
    assert numbers_of(loader) == rest


if __name__ == "__main__":
    gc.freeze()  # Accelerate runs full collections, which would walk all of torch each time.
    for case in sys.argv[1:]:
        globals()[case]()
        print(f"passed {case}\n", end="", flush=True)  # One write, so that ranks do not mix.
