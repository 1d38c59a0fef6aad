"""The loader's batches, epochs, ranks and checkpoints, with the command line as the oracle."""

import itertools
import logging
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")


def recipe(folder, size=4, **batching):
    return (
        ce.image_folder(folder, seed=7)
        .shuffle()
        .map(image.decode(), image.random_resized_crop(32), image.random_flip())
        .map(image.to_float(), image.channels_first())
        .batch(size, **batching)
    )


@pytest.fixture
def train(image_folder):
    return recipe(image_folder)


def frozen(batches):
    """Batches from the loader or from .npz files, in a form that compares by value."""
    return [
        {name: (a.dtype, a.shape, a.tobytes()) for name in b for a in [np.asarray(b[name])]}
        for b in batches
    ]


def epochs(loader, count):
    return frozen(batch for _ in range(count) for batch in loader)


def test_one_result_at_any_worker_count_from_either_face(train, run_pipeline):
    first = run_pipeline(train.to_yaml(), "--epochs", 2)
    assert len(first.batches) == 12
    for workers, optimize in itertools.product([1, 2, 7], ["all", "none"]):
        flags = ["--epochs", 2, "--workers", workers, "--optimize", optimize]
        assert run_pipeline(train.to_yaml(), *flags).digest == first.digest
        with train.loader(workers=workers, optimize=optimize) as loader:
            assert epochs(loader, 2) == frozen(first.batches)


def test_length_classes_and_stats(train, image_folder):
    with train.loader() as loader:
        assert loader.classes == ["class0", "class1", "class2"]
        assert len(loader) == 6
        for batch in loader:
            assert [loader.class_to_idx[key[:6]] for key in batch["key"]] == list(batch["label"])
        assert loader.stats()["samples"] == 21
        assert "wait" in str(loader.stats())
    with recipe(image_folder, drop_last=True).loader() as loader:
        assert len(loader) == len(list(loader)) == 5


def test_lists_and_single_samples(image_folder):
    source = ce.image_folder(image_folder)
    with source.batch(21).loader() as loader:
        (batch,) = loader
    assert batch["image"] == [(image_folder / key).read_bytes() for key in batch["key"]]
    decoded = source.map(image.decode())
    with decoded.batch(21, fields={"image": "list"}).loader() as a, decoded.loader() as b:
        (batch,), samples = a, list(b)
    for key, pixels, sample in zip(batch["key"], batch["image"], samples, strict=True):
        want = np.asarray(Image.open(image_folder / key))
        assert np.array_equal(pixels, want) and np.array_equal(sample["image"], want)
        assert (sample["key"], sample["label"]) == (key, int(key[5]))


def test_a_list_of_large_and_small_items(tmp_path):
    rng = np.random.default_rng(0)
    want = [rng.integers(0, 256, (side, side, 3), np.uint8) for side in (4, 400, 300, 4, 80, 500)]
    (tmp_path / "a").mkdir()
    for i, pixels in enumerate(want):
        Image.fromarray(pixels).save(tmp_path / f"a/{i}.png", compress_level=0)
    pipeline = ce.image_folder(tmp_path).map(image.decode())
    with pipeline.batch(9, pad=True, fields={"image": "list"}).loader(format="numpy") as loader:
        batches = [batch["image"] for _ in range(3) for batch in loader]
    for images in batches:
        for got, pixels in zip(images, want + want[:3], strict=True):
            np.testing.assert_array_equal(got, pixels)
            got.fill(0)  # A repeated row has memory of its own.


def test_break_starts_a_new_whole_epoch_and_set_epoch_picks_one(train):
    with train.loader() as reference, train.loader() as loader:
        want = [epochs(reference, 1) for _ in range(4)]
        assert want[0] != want[1]
        iter(loader)  # An iterator that is never used spends no epoch.
        abandoned = iter(loader)
        assert frozen([next(abandoned)]) == want[0][:1]
        assert frozen(itertools.islice(loader, 6)) == want[1]  # ends without a StopIteration
        assert epochs(loader, 1) == want[2]
        with pytest.raises(ce.EngineError, match="ended by a newer one"):
            next(abandoned)
        for epoch in (1, 1, 3, 0):
            loader.set_epoch(epoch)
            assert frozen(itertools.islice(loader, 2)) == want[epoch][:2]
            assert loader.epoch == epoch


def test_stop_at_each_step(train):
    with train.loader() as loader:
        want, states = [], [(0, 0, loader.state_dict())]
        for epoch in range(2):
            for batch in loader:
                want += frozen([batch])
                states.append((epoch, len(want), loader.state_dict()))
            states.append((epoch + 1, len(want), loader.state_dict()))
    for (epoch, done, state), uses_set_epoch in itertools.product(states, [False, True]):
        with train.loader(workers=3) as loader:
            loader.load_state_dict(state)
            assert loader.state_dict() == state
            got = []
            for number in range(epoch, 2):
                if uses_set_epoch:
                    loader.set_epoch(number)
                got += frozen(loader)
            assert got == want[done:]


def test_a_resume_touches_no_consumed_sample(image_folder, tmp_path):
    folder = shutil.copytree(image_folder, tmp_path / "data")
    with recipe(folder, 2).loader() as loader:
        consumed = [key for batch in itertools.islice(loader, 9) for key in batch["key"]]
        state = loader.state_dict()
    for key in consumed:
        (folder / key).write_bytes(bytes((folder / key).stat().st_size))
    with recipe(folder, 2).loader() as loader:
        loader.load_state_dict(state, strict=False)
        assert len({key for batch in loader for key in batch["key"]} - set(consumed)) == 3


def test_a_state_from_other_steps_or_data_is_refused(train, image_folder, tmp_path):
    with train.loader() as loader:
        batches = iter(loader)
        next(batches)
        state, keys = loader.state_dict(), next(batches)["key"]
    changed = ce.image_folder(image_folder, seed=7).shuffle().batch(4)
    with changed.loader() as loader:
        with pytest.raises(ce.PipelineError, match=r"image\.decode"):
            loader.load_state_dict(state)
        loader.load_state_dict(state, strict=False)
        assert next(iter(loader))["key"] == keys

    moved = shutil.copytree(image_folder, tmp_path / "moved")
    with recipe(moved).loader() as loader:
        loader.load_state_dict(state)
    (moved / "class0/img0.jpg").unlink()
    with recipe(moved).loader() as loader, pytest.raises(ce.PipelineError, match="data"):
        loader.load_state_dict(state)


def test_21_samples_over_2_ranks(train):
    real = []
    for rank in range(2):
        with train.loader(rank=rank, world_size=2) as loader:
            batches = list(loader)
            assert len(batches) == len(loader) == 3
        for batch in batches:
            assert len(batch["key"]) == 4
            real += itertools.compress(batch["key"], batch["valid"])
    assert len(real) == len(set(real)) == 21


def test_a_gathered_state_resumes_at_another_world_size(train, image_folder):
    with train.loader(rank=0, world_size=2) as a, train.loader(rank=1, world_size=2) as b:
        passes = zip(a, b, strict=True)
        next(passes)
        state = ce.gather_state(a, [a.state_dict(), b.state_dict()])
        with pytest.raises(ce.EngineError, match=r"torch\.distributed"):
            ce.gather_state(a)
        left, right = next(passes)
    with recipe(image_folder, 8).loader() as loader:
        loader.load_state_dict(state)
        assert np.array_equal(next(iter(loader))["image"], [*left["image"], *right["image"]])


def test_the_rank_comes_from_the_arguments_or_else_the_environment(train, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "cedar_engine")
    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "3")
    for arguments, want in [
        ({}, (2, 3, 2)),
        ({"rank": 1}, (1, 3, 2)),
        ({"world_size": 1}, (0, 1, 6)),
    ]:
        with train.loader(**arguments) as loader:
            assert (loader.rank, loader.world_size, len(loader)) == want
    assert "rank 2 of 3, by the environment" in caplog.text
    with pytest.raises(ce.PipelineError, match="rank"):
        train.loader(world_size=2)
    monkeypatch.delenv("RANK")
    with train.loader() as loader, pytest.raises(ce.PipelineError, match="the rank is not known"):
        list(loader)


@pytest.mark.parametrize(
    "arguments",
    [{"format": "tf"}, {"workers": -1}, {"optimize": "fsue"}, {"pin_memory": True}],
    ids=str,
)
def test_bad_arguments(train, arguments):
    with pytest.raises(ce.PipelineError):
        train.loader(**arguments)


@pytest.fixture
def damaged(image_folder, tmp_path):
    folder = shutil.copytree(image_folder, tmp_path / "damaged")
    (folder / "class1/it's $(cut).jpg").write_bytes(b"")
    return recipe(folder)


def test_a_bad_sample_is_an_exception_that_can_be_replayed(damaged, cli, tmp_path):
    with damaged.loader() as loader, pytest.raises(ce.SampleError) as caught:
        loader.set_epoch(3)
        list(loader)
    error = caught.value
    assert (error.step, error.key, error.epoch) == ("image.decode", "class1/it's $(cut).jpg", 3)
    assert f'pipeline.preview(key="{error.key}", epoch=3)' in str(error)
    assert "failed" in damaged.preview(key=error.key, epoch=3)

    (tmp_path / "my train.yaml").write_text(damaged.to_yaml())
    with ce.load(tmp_path / "my train.yaml").loader() as loader:  # noqa: SIM117
        with pytest.raises(ce.SampleError) as caught:
            list(loader)
    command = shlex.split(str(caught.value).rpartition("replay: ")[2])
    assert error.key in cli(*command[1:], status=1, cwd=tmp_path).stderr


def test_a_skip_is_counted_and_logged(damaged, caplog):
    with damaged.on_error("skip", max_fraction=0.1).loader() as loader:
        assert sum(len(batch["key"]) for batch in loader) == 21
        assert loader.stats()["skipped"] == 1
    (record,) = [r for r in caplog.records if r.levelno == logging.WARNING]
    assert record.name == "cedar_engine" and "it's $(cut).jpg" in record.message


def not_class_1(sample):
    return sample["image"].size > 0 and sample["label"] != 1


def test_ranks_of_a_filtered_pipeline_choose_how_their_epochs_end(image_folder):
    def filtered(size):
        source = ce.image_folder(image_folder).shuffle().map(image.decode(), image.resize((4, 4)))
        return source.filter(not_class_1).batch(size)

    def ranks(**options):
        return [filtered(2).loader(workers=1, rank=r, world_size=2, **options) for r in range(2)]

    with pytest.raises(ce.PipelineError, match=r"(?s)steps_per_epoch.*even=False"):
        ranks()

    keys = []
    for loader in ranks(even=False):
        with loader:
            with pytest.raises(TypeError, match="steps_per_epoch"):
                len(loader)
            keys += [key for batch in loader for key in batch["key"]]
    assert len(keys) == len(set(keys)) == 14

    a, b = ranks(steps_per_epoch=5)
    with a, b, filtered(4).loader(workers=1, steps_per_epoch=5) as alone:
        steps = zip(a, b, strict=True)
        next(steps)
        alone.load_state_dict(ce.gather_state(a, [a.state_dict(), b.state_dict()]))
        assert len(a) == len(alone) == 5
        assert [batch["key"] for batch in alone] == [x["key"] + y["key"] for x, y in steps]
