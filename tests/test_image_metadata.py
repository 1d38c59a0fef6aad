"""Image folders with a metadata file, against Hugging Face's imagefolder."""

import json
import pathlib
import random

import datasets
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from datasets.packaged_modules.imagefolder.imagefolder import ImageFolder

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")


def describe(folder, rows, form="jsonl", images=None):
    """Writes the metadata, and images that each hold their own name."""
    folder.mkdir(parents=True, exist_ok=True)
    named = [v for row in rows for k, v in row.items() if k.endswith("file_name") and v]
    for name in named if images is None else images:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    path = folder / f"metadata.{form}"
    if form == "jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        write = pyarrow.csv.write_csv if form == "csv" else pq.write_table
        write(pa.Table.from_pylist(rows), path)
    return folder


def samples(pipeline):
    with pipeline.loader(format="numpy") as loader:
        return list(loader)


def imagefolder(folder, cache):
    """The builder is used directly, since load_dataset reports each use to a server."""
    files = {"train": [str(path) for path in sorted(folder.rglob("*")) if path.is_file()]}
    builder = ImageFolder(data_files=files, cache_dir=str(cache))
    builder.download_and_prepare()
    data = builder.as_dataset("train")
    images = [name for name, kind in data.features.items() if isinstance(kind, datasets.Image)]
    for row in data.data.to_pylist():
        yield row | {name: pathlib.Path(row[name]["path"]).read_bytes() for name in images}


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("masks", [False, True])
def test_columns_equal_imagefolder(tmp_path, form, masks):
    rng = random.Random(0)
    rows = [
        {"file_name": f"{rng.choice(['', 'more/'])}é {n}.png", "text": f"a, {n}", "label": n % 3}
        | ({"mask_file_name": f"masks/{n}.png"} if masks else {})
        for n in rng.sample(range(20), 20)
    ]
    rows.append(rows[0] | {"text": "a second caption"})
    train = describe(tmp_path / "data/train", rows, form)
    got = samples(ce.image_folder(train))
    assert [s.pop("key") for s in got] == [row["file_name"] for row in rows]
    assert got == list(imagefolder(train, tmp_path / "cache"))


def test_splits_never_become_classes_or_one_set(tmp_path):
    describe(tmp_path / "train", [{"file_name": "1.png", "text": "a"}])
    assert samples(ce.image_folder(tmp_path)) == [
        {"key": "train/1.png", "image": b"1.png", "text": "a"}
    ]
    describe(tmp_path / "test", [{"file_name": "1.png", "text": "b"}])
    with pytest.raises(ce.PipelineError, match=r"named as splits.*/train, .*`classes`"):
        samples(ce.image_folder(tmp_path))
    got = samples(ce.image_folder(tmp_path, classes=["train", "test"]))
    assert [(s["text"], s["label"]) for s in got] == [("b", 1), ("a", 0)]


def test_class_folders_keep_their_labels_order_and_checkpoints(tmp_path):
    names = ["dog/1.png", "cat/2.png", "cat/1.png"]
    describe(tmp_path, [{"file_name": name, "text": name} for name in names], "csv")
    with ce.image_folder(tmp_path, exclude="metadata.csv").loader(format="numpy") as loader:
        assert next(iter(loader)).keys() == {"key", "image", "label"}
        state = loader.state_dict()
    with ce.image_folder(tmp_path).loader(format="numpy") as loader:
        loader.load_state_dict(state)
        assert [(s["text"], s["label"]) for s in loader] == [("cat/2.png", 0), ("dog/1.png", 1)]
        assert loader.classes == ["cat", "dog"]


def test_classes_number_a_column_of_names(tmp_path):
    rows = [{"file_name": f"{name}.png", "label": name} for name in ("dog", "cat")]
    describe(tmp_path, rows, "csv")
    assert [s["label"] for s in samples(ce.image_folder(tmp_path))] == ["dog", "cat"]
    (batch,) = samples(ce.image_folder(tmp_path, classes=["cat", "dog"]).batch(2))
    assert batch["label"].tolist() == [1, 0]


def test_steps_can_name_the_columns(tmp_path):
    rows = [{"file_name": f".\\a\\{n}.png", "n": n, "image": "url"} for n in range(3)]
    describe(tmp_path, rows, images=[f"a/{n}.png" for n in range(3)])
    got = samples(ce.image_folder(tmp_path).filter(field="n", equals=1))
    assert got == [{"key": "a/1.png", "image": b"a/1.png", "image_": "url", "n": 1}]


def test_an_image_with_no_row_is_refused(tmp_path):
    describe(tmp_path, [{"file_name": "1.png"}], images=["1.png", "2.png"])
    with pytest.raises(ce.PipelineError, match=r"no row in metadata.jsonl, such as 2.png"):
        samples(ce.image_folder(tmp_path))
    assert len(samples(ce.image_folder(tmp_path, exclude="2.png"))) == 1


def test_a_row_with_no_image_fails_its_sample(tmp_path, run_pipeline):
    data = describe(tmp_path / "d", [{"file_name": f"{n}.png"} for n in range(3)], "csv")
    (data / "1.png").unlink()
    with pytest.raises(ce.SampleError, match=r"names 1.png, which is not among the images"):
        samples(ce.image_folder(data))
    assert [s["key"] for s in samples(ce.image_folder(data, exclude="[01].png"))] == ["2.png"]
    document = {"source": {"image_folder": "d"}, "on_error": {"skip": {"max_fraction": 0.5}}}
    summary = run_pipeline({**document, "steps": [{"batch": 3}]}).summary
    assert (summary["samples"], summary["skipped"]) == (2, 1)


def test_a_row_reaches_no_file_outside_the_folder(tmp_path):
    (tmp_path / "secret.png").write_text("secret")
    rows = [{"file_name": "1.png"}, {"file_name": "../secret.png"}]
    with pytest.raises(ce.SampleError, match="not among the images"):
        samples(ce.image_folder(describe(tmp_path / "d", rows, images=["1.png"])))


def test_a_table_that_names_no_images(tmp_path):
    rows = [{"id": 1, "original_file_name": "DSC1.JPG"}]
    classes = describe(tmp_path / "x", rows, "csv", images=["a/1.png"])
    assert samples(ce.image_folder(classes))[0].keys() == {"key", "image", "label"}
    with pytest.raises(ce.PipelineError, match="has no column file_name"):
        samples(ce.image_folder(describe(tmp_path / "y", rows, "csv", images=["1.png"])))
