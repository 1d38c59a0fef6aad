"""Runs cases under Lightning: `under_lightning.py DEVICES CASE...`.

With two devices Lightning's launcher runs this again as rank 1, and both check their own batches.
"""

import itertools
import json
import logging
import sys
import warnings
from pathlib import Path

import quick_lightning  # noqa: F401

# isort: split
import lightning
import numbered_rows
import pytest
import torch
from lightning.pytorch.utilities import CombinedLoader
from torch.utils.data import DataLoader

import cedar_engine as ce

DEVICES = int(sys.argv[1])
SIZE = 12 // DEVICES  # An epoch has 4 batches, or 3 after a filter.
EPOCHS = 3
HOOKS = [
    "on_train_epoch_start",
    "on_train_batch_start",
    "on_train_batch_end",
    "on_validation_end",
    "on_train_epoch_end",
]
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
numbers = itertools.count()


class Model(lightning.LightningModule):
    def __init__(self, one_cycle=False):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.one_cycle = one_cycle
        self.trained, self.validated = [], []

    def training_step(self, batch, index):
        parts = batch if isinstance(batch, list) else [batch]
        rows = torch.cat([part["n"] for part in parts])
        self.trained.append((self.current_epoch, index, rows.tolist()))
        return (self.weight - rows.float().mean()).square()

    def validation_step(self, batch):
        self.validated.append(batch["n"].tolist())
        self.log("mean", batch["n"].float().mean(), batch_size=len(batch["n"]), sync_dist=True)

    def predict_step(self, batch):
        return batch["n"].tolist()

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), lr=0.1)
        if not self.one_cycle:
            return optimizer
        assert self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=50)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


class Everywhere(lightning.Callback):
    """Saves a checkpoint in each hook."""

    def __init__(self, most=99):
        self.most = most
        self.saved = []  # each file, and the number of batches trained before it
        for hook in HOOKS:
            setattr(
                self, hook, lambda trainer, model, *_, hook=hook: self.save(trainer, model, hook)
            )

    def save(self, trainer, model, hook):
        if not trainer.sanity_checking and len(self.saved) < self.most:
            file = f"{next(numbers)}-{hook}.ckpt"
            trainer.save_checkpoint(file)
            self.saved.append((file, len(model.trained)))


class Data(lightning.LightningDataModule):
    def __init__(self, kind):
        super().__init__()
        self.kind = kind

    def train_dataloader(self):
        return numbered_rows.loader(self.kind, SIZE)

    def val_dataloader(self):
        return validation()


def validation(size=24):
    return numbered_rows.source().batch(size).loader("torch", workers=1)


def stock(size, **options):
    return DataLoader([{"n": n} for n in range(numbered_rows.ROWS)], size, **options)


def new_trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    defaults = {"max_epochs": EPOCHS, "enable_checkpointing": False, **quiet}
    return lightning.Trainer(accelerator="cpu", devices=DEVICES, **defaults | options)


def fit(loaders, checkpoint=None, one_cycle=False, **options):
    model, trainer = Model(one_cycle), new_trainer(**options)
    if isinstance(loaders, Data):
        trainer.fit(model, datamodule=loaders, ckpt_path=checkpoint)
    else:
        trainer.fit(model, *loaders, ckpt_path=checkpoint)
    return model, trainer


def plain_batches(kind, trainer, limit=None):
    place = {"rank": trainer.global_rank, "world_size": DEVICES}
    epochs = numbered_rows.epochs(kind, SIZE, EPOCHS, **place)
    return [(e, i, rows) for e, epoch in enumerate(epochs) for i, rows in enumerate(epoch[:limit])]


def check_resumes(kind, every=1, validate=True, make=None, **options):
    """Resumes from each kind of checkpoint, and again from those that a resumed run saves."""
    if make is None:
        loaders = [numbered_rows.loader(kind, SIZE), validation() if validate else None]
        make = lambda: loaders  # noqa: E731
    saver = Everywhere(16)
    unbroken, trainer = fit(make(), callbacks=[saver], **options)
    if kind is not None:
        want = plain_batches(kind, trainer, options.get("limit_train_batches"))
        assert unbroken.trained == want[: options.get("max_steps")], (kind, options)

    def resume(file, done, callbacks=()):
        model, resumed = fit(make(), file, callbacks=list(callbacks), **options)
        case = kind, options, file, model.trained, unbroken.trained[done:]
        assert model.trained == unbroken.trained[done:], case
        assert resumed.global_step == trainer.global_step, case
        if "accumulate_grad_batches" not in options:  # A checkpoint holds no gradients.
            assert torch.equal(model.weight, unbroken.weight), case

    first_epoch = sum(epoch == 0 for epoch, _, _ in unbroken.trained)
    chosen = [saved for saved in saver.saved if saved[1] in (2, first_epoch, first_epoch + 1)]
    for file, done in chosen[::every]:
        again = Everywhere(4)
        resume(file, done, [again] if done == first_epoch else [])
        for later, more in again.saved[-2::every]:
            resume(later, done + more)


def launcher():
    """It must come first, since only the first fit starts without a process group."""
    train, validate = numbered_rows.loader("sized", SIZE), validation(16)
    assert len(train) and next(iter(train))["key"]
    model, trainer = fit([train, validate])
    assert model.trained == plain_batches("sized", trainer)

    oracle, stock_trainer = fit([stock(SIZE, shuffle=True), stock(16)])
    assert trainer.global_step == stock_trainer.global_step
    assert list(map(len, model.validated)) == list(map(len, oracle.validated))
    assert set(gathered(model.validated)) == set(range(47))
    predicted = new_trainer().predict(Model(), validation(16))
    assert sorted(gathered(predicted)) == list(range(47))


class OnTuples(Model):
    def on_before_batch_transfer(self, batch, index):
        n, _ = batch
        return {"n": n}


def tuples():
    """Validation and prediction get each row once, with no mask to look at."""
    model, trainer = OnTuples(), new_trainer()
    rows = ce.from_table({"n": range(47), "twice": range(0, 94, 2)}).batch(SIZE - 1)
    train, validate = (rows.loader(fields=("n", "twice"), device="cpu") for _ in range(2))
    trainer.fit(model, train, validate)
    assert [epoch for epoch, _, _ in model.trained] == sorted(len(train) * list(range(EPOCHS)))
    model.validated.clear()
    trainer.validate(model, validate, verbose=False)
    assert sorted(gathered(model.validated)) == list(range(47))
    assert sorted(gathered(trainer.predict(model, validate))) == list(range(47))


def gathered(batches):
    every = [batches] * DEVICES
    if DEVICES > 1:
        torch.distributed.all_gather_object(every, batches)
    return [n for own in every for batch in own for n in batch]


def limits():
    for options in (
        {"limit_train_batches": 0.5, "limit_val_batches": 1, "accumulate_grad_batches": 3},
        {"val_check_interval": 3, "check_val_every_n_epoch": None, "num_sanity_val_steps": 1},
        {"fast_dev_run": 2},
    ):
        model, trainer = fit([numbered_rows.loader("sized", SIZE), validation(8)], **options)
        oracle, stock_trainer = fit([stock(SIZE), stock(8)], **options)
        assert trainer.global_step == stock_trainer.global_step, options
        assert [step[:2] for step in model.trained] == [step[:2] for step in oracle.trained]
        assert list(map(len, model.validated)) == list(map(len, oracle.validated)), options
    model, _ = fit([numbered_rows.loader("sized", SIZE)], overfit_batches=1)
    assert [rows for _, _, rows in model.trained] == [model.trained[0][2]] * EPOCHS


def resumes():
    check_resumes("sized")
    check_resumes("python" if DEVICES == 1 else "endless python")


def stopped_early():
    """`max_steps` ends an epoch part way, and a longer run goes on from there."""
    for kind in ("sized", "endless", "filtered")[: 4 - DEVICES]:
        _, trainer = fit([numbered_rows.loader(kind, SIZE)], max_steps=5)
        trainer.save_checkpoint(file := f"{next(numbers)}.ckpt")
        for options in ({}, {"max_steps": 99}):
            model, trainer = fit([numbered_rows.loader(kind, SIZE)], file, **options)
            assert model.trained == plain_batches(kind, trainer)[5:], (kind, options)


def changed_between_epochs():
    saver = Everywhere()
    fit([numbered_rows.loader("sized", SIZE * 2)], callbacks=[saver], max_epochs=1)
    middle, end = saver.saved[2][0], saver.saved[-1][0]
    model, trainer = fit([numbered_rows.loader("sized", SIZE)], end)
    assert model.trained == plain_batches("sized", trainer)[4:]
    with pytest.raises(ce.PipelineError, match=r"global batch size.*at an epoch's end"):
        fit([numbered_rows.loader("sized", SIZE - 1)], middle)
    if DEVICES > 1:
        with pytest.raises(ce.PipelineError, match="pass steps_per_epoch="):
            fit([numbered_rows.loader("filtered", SIZE, even=False)])


def failed_step():
    class Failing(lightning.Callback):
        def on_before_backward(self, trainer, *_):
            if trainer.global_step == 5:
                raise InterruptedError

    for kind in ("sized", "endless", "filtered")[: 4 - DEVICES]:
        name = str(next(numbers))
        saver = lightning.pytorch.callbacks.OnExceptionCheckpoint(".", name)
        with pytest.raises(InterruptedError):
            fit(
                [numbered_rows.loader(kind, SIZE)],
                callbacks=[Failing(), saver],
                enable_checkpointing=True,
            )
        model, trainer = fit([numbered_rows.loader(kind, SIZE)], f"{name}.ckpt")
        assert model.trained == plain_batches(kind, trainer)[5:], kind


def data_module():
    kind = "filtered" if DEVICES == 1 else "endless"
    check_resumes(kind, every=2, make=lambda: Data(kind), reload_dataloaders_every_n_epochs=1)


def check_settings(kind):
    for options in (
        {},
        {"validate": False},
        {"val_check_interval": 2},
        {"limit_train_batches": 2},
        {"limit_train_batches": 9, "validate": False},
        {"max_steps": 8},
        {"max_steps": 8, "validate": False},
        {"check_val_every_n_epoch": 2, "accumulate_grad_batches": 2},
        {"one_cycle": True},
    ):
        check_resumes(kind, **options)
    for reload in (0, 1):
        check_resumes(kind, make=lambda: Data(kind), reload_dataloaders_every_n_epochs=reload)


def all_resumes_sized():
    check_settings("sized")


def all_resumes_endless():
    check_settings("endless")


def all_resumes_others():
    check_resumes("endless python")
    if DEVICES == 1:  # Several ranks cannot train without a length.
        check_settings("filtered")
    for mode in ("max_size_cycle", "min_size"):
        pair = [numbered_rows.loader("sized", SIZE), numbered_rows.loader("sized", SIZE * 2)]
        combined = [CombinedLoader(pair, mode)]
        check_resumes(None, make=lambda combined=combined: combined)


class Reporting(Model):
    def on_train_end(self):
        Path(f"{self.name}-{self.global_rank}.json").write_text(json.dumps(self.trained))


def in_new_processes(strategy):
    """The loaders reach the ranks by pickling or by a fork."""
    kind = "endless python"
    with numbered_rows.loader(kind, SIZE) as train, validation() as validate:
        next(iter(train))
        model = Reporting()
        model.name = strategy
        new_trainer(strategy=strategy).fit(model, train, validate)
    for rank in range(DEVICES):
        trained = json.loads(Path(f"{strategy}-{rank}.json").read_text())
        want = numbered_rows.epochs(kind, SIZE, EPOCHS, rank=rank, world_size=DEVICES)
        assert [rows for _, _, rows in trained] == sum(want, [])  # noqa: RUF017


def table_under_ddp_spawn():
    with ce.from_table({"n": range(24)}).batch(SIZE).loader("torch") as train:
        model = Reporting()
        model.name = "table"
        new_trainer(strategy="ddp_spawn", limit_val_batches=0).fit(model, train)
    trained = [json.loads(Path(f"table-{rank}.json").read_text()) for rank in range(DEVICES)]
    seen = [n for own in trained for _, _, rows in own for n in rows]
    assert sorted(seen) == sorted(EPOCHS * list(range(24)))


def ddp_fork():
    in_new_processes("ddp_fork")


def ddp_spawn():
    in_new_processes("ddp_spawn")


if __name__ == "__main__":
    for case in sys.argv[2:]:
        globals()[case]()
        print(f"passed {case}\n", end="", flush=True)  # One write, so that ranks do not mix.
