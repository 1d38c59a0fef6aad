"""Python callables as steps."""

import functools
import os
import random
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path
from random import uniform

import numpy as np
import psutil
import pytest
from PIL import Image
from waiting import is_gone, wait_for

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")

SETTINGS = {"scale": 1}


def numbers(count=12):
    return ce.from_dataset([{"n": n} for n in range(count)], seed=3)


def collect(pipeline, workers=1, **options):
    with pipeline.loader(workers=workers, **options) as loader:
        return list(loader)


def plain(samples):
    def value(v):
        if isinstance(v, list):
            return [value(item) for item in v]
        return (str(v.dtype), v.tolist()) if isinstance(v, np.ndarray | np.generic) else v

    return [{name: value(v) for name, v in sample.items()} for sample in samples]


def script(folder, text, name="main.py"):
    (folder / name).write_text(textwrap.dedent(text))
    return [sys.executable, str(folder / name)]


def test_map_filter_and_flat_map():
    offset = 100
    pipeline = (
        numbers(6)
        .filter(lambda key: re.match("[^1]", key), field="key")
        .map(lambda s: {"n": s["n"] + offset, "was": s["key"]})
        .filter(lambda n: n % 2, field="n")
        .flat_map(lambda n: (n, -n), field="n")
        .flat_map(lambda s: [s] if s["n"] != -103 else [])
        .batch(3)
        .map(lambda b: {"n": b["n"] * 2, "was": b["was"], "count": len(b["key"])})
    )
    (batch,) = collect(pipeline)
    assert batch["n"].tolist() == [206, 210, -210]
    assert batch["was"] == ["3", "5", "5"]
    assert [key[0] for key in batch["key"]] == ["3", "5", "5"]
    assert batch["count"] == 3


def test_a_callable_sees_the_fields_that_earlier_steps_left_alone(image_folder):
    pipeline = ce.image_folder(image_folder).map(ce.image.decode(), lambda s: {"has": sorted(s)})
    assert collect(pipeline)[0]["has"] == ["image", "key", "label"]


def test_values_are_the_same_fused_or_not():
    constant = np.zeros(2, np.float32)

    def make(sample):
        return {
            "scalars": {"flag": True, "x": 1.5, "half": np.float16(2), "zero_d": np.array(7)},
            "text": "é",
            "raw": bytearray(b"\0a"),
            "nothing": None,
            "path": Path("a/b"),
            "ids": [1, 2],
            "mixed": ("a", [0.5, 1], []),
            "strided": np.arange(6, dtype=">i2").reshape(2, 3).T[::-1],
            "picture": Image.new("L", (2, 1), 9),
            "constant": constant,
        }

    def scribble(sample):
        sample["ids"][:] = 0
        return True

    def use(sample):
        sample["constant"] += 1
        sample["scalars"]["x"] *= 2
        kinds = [type(value).__name__ for value in sample["scalars"].values()]
        return sample | {"kinds": kinds, "dense": sample["strided"].flags.c_contiguous}

    pipeline = numbers(2).map(make).filter(scribble).map(use)
    samples = plain(collect(pipeline))
    assert samples == plain(collect(pipeline, optimize="none"))
    assert samples[1] == {
        "key": "1",
        "scalars": {"flag": True, "x": 3.0, "half": 2.0, "zero_d": 7},
        "text": "é",
        "raw": b"\0a",
        "nothing": None,
        "path": "a/b",
        "ids": ("int64", [1, 2]),
        "mixed": ["a", ("float64", [0.5, 1.0]), []],
        "strided": ("int16", [[2, 5], [1, 4], [0, 3]]),
        "picture": ("uint8", [[[9], [9]]]),
        "constant": ("float32", [1.0, 1.0]),
        "kinds": ["bool", "float", "Float", "int"],
        "dense": True,
    }


def test_a_mask_still_moves_with_its_image():
    ramp = np.arange(30, dtype=np.uint8).reshape(5, 6)
    pipeline = (
        ce.from_dataset([(Image.fromarray(ramp), Image.fromarray(ramp))])
        .map(lambda s: {"image": s["image"] + 1, "label": s["label"] + 2})
        .map(ce.image.random_flip(p=1))
    )
    (sample,) = collect(pipeline)
    assert np.array_equal(sample["image"][..., 0], ramp[:, ::-1] + 1)
    assert np.array_equal(sample["label"], ramp[:, ::-1] + 2)


def test_random_numbers_depend_on_sample_and_epoch_but_not_workers():
    own, legacy = np.random.default_rng(), random.Random()

    def draw(sample):
        assert "torch" not in sys.modules
        draws = [random.gauss(0, 1), np.random.randn(), uniform(0, 1), own.random()]
        return {"draws": [*draws, legacy.random()]}

    def epochs(workers):
        with numbers().map(draw).batch(4).loader(workers=workers) as loader:
            return np.concatenate([b["draws"] for _ in range(2) for b in loader])

    draws = epochs(1)
    assert np.array_equal(draws, epochs(3))
    assert len(np.unique(draws)) == draws.size


def test_an_exception_names_the_key_the_step_and_the_line():
    def fragile(sample):
        return {"n": 1 // (sample["n"] - 7)}

    pipeline = numbers().map(lambda s: s).map(fragile).map(lambda s: s)
    with pytest.raises(ce.SampleError) as caught:
        collect(pipeline)
    for part in ("python.fragile", " 7", "ZeroDivisionError", __file__, '1 // (sample["n"] - 7)'):
        assert part in str(caught.value)
    assert len(collect(pipeline.on_error("skip", max_fraction=0.1))) == 11


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "returned None"),
        ({"x": {1}}, "field 'x' cannot be stored: it is a set"),
        ({"x": [1, 2**63]}, "does not fit in int64"),
        ({"x": [{1: 1, "1": 2}]}, "two keys of a dict are the same"),
        ({"x": np.zeros(1, complex)}, "complex128 is not supported"),
    ],
)
def test_an_unusable_result_says_what_to_do(result, message):
    with pytest.raises(ce.SampleError, match=message):
        collect(numbers(1).map(lambda _: result), workers=0)


@pytest.mark.parametrize(
    ("function", "field", "message"),
    [
        (str.lower, None, "field= gives it one field"),
        (lambda array: array.fill(0), "x", "return field 'x' even after changing it in place"),
    ],
)
def test_a_mistaken_use_of_field_says_what_to_do(function, field, message):
    with pytest.raises(ce.SampleError, match=message):
        collect(ce.from_dataset([{"x": np.ones(3)}]).map(function, field=field), workers=0)


def test_what_cannot_be_sent_is_named():
    lock = threading.Lock()

    def guarded(sample):
        return lock and sample

    with pytest.raises(ce.PipelineError, match=r"guarded cannot be sent.*lock"):
        numbers().map(guarded).loader()


def test_a_mapped_array_is_not_copied(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.int32, (1 << 26, 2))
    rows[5:8] = [[1, 2], [3, 4], [5, 6]]
    view = rows[7:4:-1, 1]
    pipeline = numbers(3).map(lambda n: [view[n], rows[5, 0], rows.flags.writeable], field="n")
    assert [s["n"].tolist() for s in collect(pipeline)] == [[6, 1, 0], [4, 1, 0], [2, 1, 0]]


def scaled(sample):
    return {"n": sample["n"] * SETTINGS["scale"]}


def test_a_module_global_that_was_changed_reaches_the_workers(monkeypatch):
    monkeypatch.setitem(SETTINGS, "scale", 5)
    assert [sample["n"] for sample in collect(numbers(3).map(scaled))] == [0, 5, 10]


def faulty_step(how, marker=None):
    def misbehave(sample):
        if sample["n"] == 7 and not (marker and marker.exists()):
            if marker:
                marker.touch()
            if how == "hang":
                time.sleep(600)
            os.kill(os.getpid(), how)
        return {"n": sample["n"], "noise": random.random()}

    return misbehave


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP, "hang"])
def test_a_passing_fault_changes_nothing(how, tmp_path):
    step = faulty_step(how, tmp_path / "happened")
    pipeline = numbers().map(step).with_python(timeout=2 if how == "hang" else 60)
    faulty = collect(pipeline)
    assert (tmp_path / "happened").exists()
    assert faulty == collect(pipeline)


def test_a_sample_that_always_kills_fails_the_run_by_its_key():
    pipeline = numbers().map(faulty_step(signal.SIGSEGV))
    with pytest.raises(ce.SampleError, match=r"(?s) 7.*signal 11.*in misbehave"):
        collect(pipeline.on_error("skip", max_fraction=1))


def test_resuming_runs_nothing_on_consumed_samples(tmp_path):
    def build(factor):
        def record(sample):
            (tmp_path / sample["key"]).touch()
            return {"n": sample["n"] * factor}

        return numbers(100).map(record).batch(10)

    with build(2).loader(epochs=1) as loader:
        batches = iter(loader)
        for _ in range(9):
            next(batches)
        state = loader.state_dict()
    for file in tmp_path.iterdir():
        file.unlink()
    with build(2).loader(epochs=1) as loader:
        loader.load_state_dict(state)
        assert [batch["n"].tolist() for batch in loader] == [list(range(180, 200, 2))]
    assert sorted(int(file.name) for file in tmp_path.iterdir()) == list(range(90, 100))
    with build(3).loader() as loader, pytest.raises(ce.EngineError, match=r"python\.record"):
        loader.load_state_dict(state)


def test_the_cache_misses_when_a_captured_value_changes(tmp_path, image_folder):
    def labels(offset):
        def slow(label):
            time.sleep(0.01)
            return np.array([label + offset, os.getpid()])

        pipeline = ce.image_folder(image_folder).map(slow, field="label", deterministic=True)
        samples = collect(pipeline.tuning(cache={"dir": tmp_path}), epochs=1)
        return np.stack([sample["label"] for sample in samples])

    first = labels(0)
    assert np.array_equal(labels(0), first), "a hit has the first run's process ids"
    assert np.array_equal(labels(5)[:, 0], first[:, 0] + 5)


def test_importable_callables_round_trip(tmp_path, monkeypatch, run_pipeline):
    code = """
        import random
        print("importing", end="")
        def noisy(sample):
            return sample | {"noise": random.random()}
    """
    (tmp_path / "code").mkdir()
    script(tmp_path / "code", code, "round_trip_steps.py")
    for number, text in enumerate(["One", "2", "Three"]):
        (tmp_path / f"{number}.txt").write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "code")
    from round_trip_steps import noisy

    source = ce.files(tmp_path / "*.txt")
    pipeline = source.map(bytes.decode, str.upper, field="data").filter(str.isalpha, field="data")
    pipeline = pipeline.map(noisy).batch(2)
    saved = tmp_path / "saved.yaml"
    saved.write_text(pipeline.to_yaml())
    assert ce.load(saved).with_seed(0).to_yaml() == pipeline.with_seed(0).to_yaml()

    with pipeline.loader() as loader:
        state = loader.state_dict()
        (batch,) = loader
    run = run_pipeline(saved)
    assert run.column("data").tolist() == ["ONE", "THREE"]
    assert np.array_equal(run.column("noise"), batch["noise"])
    with ce.load(saved).loader() as loader:
        loader.load_state_dict(state)

    for unnamed in (source.map(lambda s: s), source.map(functools.partial(noisy)), numbers()):
        with pytest.raises(ce.PipelineError, match="cannot be imported by name"):
            unnamed.to_yaml()


def test_nothing_outlives_a_killed_trainer(tmp_path):
    code = """
        import time
        import cedar_engine as ce

        class Numbers:  # Like a notebook's, it can be imported from nowhere.
            def __len__(self): return 1000
            def __getitem__(self, i): return time.sleep(600 * (i > 300)) or i

        with ce.from_dataset(Numbers()).loader(workers=2) as loader:
            print(next(iter(loader))["data"], flush=True)
            time.sleep(600)
    """
    temp = tmp_path / "temp"
    temp.mkdir()
    env = os.environ | {"TMPDIR": str(temp)}
    with subprocess.Popen(script(tmp_path, code), stdout=subprocess.PIPE, env=env) as trainer:
        line = trainer.stdout.readline()
        family = psutil.Process(trainer.pid).children(recursive=True)
        trainer.kill()
    assert line == b"0\n"
    assert len(family) >= 3
    wait_for(lambda: all(is_gone(process.pid) for process in family))
    assert not list(temp.iterdir())


def test_an_empty_list_is_padded_like_any_other():
    rows = numbers(3).map(lambda sample: {"ids": list(range(sample["n"]))})
    with rows.batch(3, fields={"ids": {"pad_value": -1}}).loader() as loader:
        (batch,) = loader
    assert batch["ids"].tolist() == [[-1, -1], [0, -1], [0, 1]]
