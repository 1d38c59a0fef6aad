"""The builder writes the document that a person would, and reads one back."""

import enum
import inspect
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import yaml

import cedar_engine as ce
from cedar_engine import image


def document(pipeline):
    return yaml.safe_load(pipeline.to_yaml())


def test_writes_only_what_was_chosen():
    flip = image.random_flip()
    pipeline = (
        ce.image_folder("data", seed=42)
        .shuffle()
        .map(image.decode(), image.resize((32, 48), id="shrink"))
        .any_order(image.grayscale(after=flip), flip)
        .map(image.to_float(), field="image")
        .batch(64, drop_last=True)
        .on_error("skip", max_fraction=1e-5)
        .tuning(workers=2)
        .tuning(cache={"memory": "1GiB"})
    )
    assert document(pipeline) == {
        "version": 1,
        "seed": 42,
        "source": {"image_folder": {"path": "data"}},
        "steps": [
            "shuffle",
            "image.decode",
            {"image.resize": {"size": [32, 48]}, "id": "shrink"},
            {
                "any_order": [
                    {"image.grayscale": {}, "after": ["image.random_flip"]},
                    "image.random_flip",
                ]
            },
            {"image.to_float": {}, "field": "image"},
            {"batch": {"size": 64, "drop_last": True}},
        ],
        "on_error": {"skip": {"max_fraction": 1e-5}},
        "tuning": {"workers": 2, "cache": {"memory": "1GiB"}},
    }


def test_a_pipeline_never_changes():
    mean = [0.5]
    base = ce.files("a").map(image.normalize(mean, [1]))
    before = base.to_yaml()
    base.shuffle().batch(2).tuning(workers=1).with_seed(3)
    mean[0] = 9
    assert base.to_yaml() == before


def test_filter_takes_conditions_in_place_of_steps():
    rows = ce.jsonl("rows.jsonl")
    short = rows.filter(field="lang", equals="en")
    assert short.to_yaml() == rows.filter(ce.filter(equals="en", field="lang")).to_yaml()
    with pytest.raises(TypeError, match="either steps or equals="):
        rows.filter(len, equals="en")


def test_takes_the_values_that_training_scripts_have(tmp_path):
    class Mode(enum.Enum):
        BICUBIC = "bicubic"

    pipeline = ce.files(tmp_path, seed=np.int64(1)).map(
        image.resize(np.int32(8), interpolation=Mode.BICUBIC),
        image.normalize(np.array([0.5]), (np.float64(2),)),
    )
    assert document(pipeline)["source"] == {"files": {"path": str(tmp_path)}}
    assert document(pipeline)["steps"] == [
        {"image.resize": {"size": 8, "interpolation": "bicubic"}},
        {"image.normalize": {"mean": [0.5], "std": [2.0]}},
    ]
    with pytest.raises(TypeError, match=r"image\.resize: parameter size cannot be a set"):
        image.resize({1})
    with pytest.raises(TypeError, match=r"write image\.decode\(\)"):
        pipeline.map(image.decode)


def test_after_names_the_repeat_that_was_meant(engine, image_folder):
    first, second = image.random_flip(), image.random_flip()
    pipeline = (
        ce.image_folder(image_folder)
        .map(image.decode(), ce.random_apply([image.random_flip()]))
        .any_order(first, second, image.grayscale(after=second))
    )
    assert document(pipeline)["steps"][2]["any_order"][2]["after"] == ["image.random_flip#3"]
    assert "image.random_flip#3" in pipeline.explain()
    with pytest.raises(ce.PipelineError, match="not in its any_order"):
        pipeline.any_order(image.grayscale(after=first)).to_yaml()


AWKWARD = """
seed: 0x10
source:
  image_folder: 007
steps:
  - shuffle
  - image.decode:
  - random_apply:
      p: 5e-1
      steps: [image.random_flip]
    id: no
  - image.resize: [8, 8]
  - batch: 4
"""


def test_a_loaded_document_keeps_its_meaning(run_pipeline, image_folder, tmp_path, monkeypatch):
    (tmp_path / "007").symlink_to(image_folder)
    (tmp_path / "awkward.yaml").write_text(AWKWARD)
    monkeypatch.chdir("/")
    loaded = ce.load(tmp_path / "awkward.yaml")
    original = run_pipeline(tmp_path / "awkward.yaml")
    assert run_pipeline(loaded.to_yaml()).digest == original.digest
    with loaded.tuning(workers=1).loader() as loader:
        assert np.array_equal(next(iter(loader))["image"], original.batches[0]["image"])

    (tmp_path / "again.yaml").write_text(loaded.to_yaml())
    assert ce.load(tmp_path / "again.yaml").to_yaml() == loaded.to_yaml()


@pytest.mark.parametrize("name", ["1e3", "no", "null", "a: b #c", "naïve 😀", "2024-01-01"])
def test_a_path_stays_text(engine, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    (tmp_path / name / "file").write_bytes(b"x")
    (tmp_path / "p.yaml").write_text(ce.files(name).to_yaml())
    with ce.load("p.yaml").loader() as loader:
        assert [sample["key"] for sample in loader] == ["file"]


@pytest.mark.parametrize(
    "text", ["", "[", "- a", "source: {a: 1, b: 2}", "{source: files, steps: x}"]
)
def test_load_refuses_what_is_no_pipeline(tmp_path, text):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(ce.PipelineError, match=r"p\.yaml"):
        ce.load(tmp_path / "p.yaml")


def test_an_error_points_at_the_file_or_quotes_the_step(engine, image_folder, tmp_path):
    pipeline = ce.image_folder(image_folder).map(image.decode(field="imag"))
    with pytest.raises(ce.PipelineError, match=r'(?s)^image.decode: .*"image"\?\n  in: image.dec'):
        pipeline.loader()
    (tmp_path / "p.yaml").write_text("# a comment\n" + pipeline.to_yaml())
    with pytest.raises(ce.PipelineError, match=r"p\.yaml:6:5: "):
        ce.load(tmp_path / "p.yaml").loader()


def test_every_operator_has_a_function_with_its_parameters_in_order(cli):
    for spec in json.loads(cli("ops", "--json").stdout):
        family, _, name = spec["name"].rpartition(".")
        function = getattr(getattr(ce, family) if family else ce, name)
        names = [param["name"] for param in spec.get("params", [])]
        assert list(inspect.signature(function).parameters)[: len(names)] == names
        assert spec["kind"] != "stream" or family or hasattr(ce.Pipeline, name)


def test_a_plugins_operators_are_its_attributes(engine, cutout, image_folder, monkeypatch):
    monkeypatch.chdir(cutout.parent)
    aug = ce.plugin(cutout.name, name="aug")
    monkeypatch.chdir(image_folder)
    assert "cutout" in dir(aug)
    with pytest.raises(AttributeError, match="did you mean cutout"):
        aug.cutuot  # noqa: B018
    with pytest.raises(TypeError, match="sise"):
        aug.cutout(sise=3)
    pipeline = ce.image_folder(".").map(image.decode(), aug.cutout(16))
    assert document(pipeline)["plugins"] == {"aug": str(cutout)}
    assert document(pipeline)["steps"][1] == {"aug.cutout": {"size": 16}}
    with pipeline.loader() as loader:
        assert all((sample["image"] == 0).all(axis=2).any() for sample in loader)


def test_explain_and_preview(engine, image_folder, tmp_path):
    pipeline = ce.image_folder(image_folder).map(image.decode(), image.resize((8, 6))).batch(2)
    assert "image.resize" in pipeline.explain()
    assert json.loads(pipeline.explain(format="json"))
    assert pipeline.explain(format="graphviz").startswith("digraph")
    text = pipeline.preview(key="class1/img3.jpg", out=tmp_path / "sheet.png")
    assert re.search(r"^class1/img3.jpg\n(.*\n)* +image.resize +image: u8\[8,6,3\]", text)
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")


def test_the_import_is_light():
    code = "import sys, cedar_engine; print({'numpy', 'torch', 'grpc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_pipeline_prints_no_secret_of_a_url():
    urls = ["https://ann:p@ss@example.test/a.csv?sig=abc&x=1", "http://example.test/b.csv"]
    assert "['https://example.test/a.csv', 'http://example.test/b.csv']" in repr(ce.csv(urls))
