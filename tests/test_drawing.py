"""balance, weighted and a stratified split, on real sources and against torch's sampler."""

import collections
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from PIL import Image
from scipy import stats

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")


def column(pipeline, field, **options):
    with pipeline.batch(512).loader(epochs=1, **options) as loader:
        return [value for batch in loader for value in np.asarray(batch[field]).tolist()]


def assert_like_torch(drawn, weights):
    """Both are samples of one distribution, by a chi-square test."""
    generator = torch.Generator().manual_seed(0)
    theirs = list(torch.utils.data.WeightedRandomSampler(weights, len(drawn), generator=generator))
    counts = np.array([np.bincount(some, minlength=len(weights)) for some in (drawn, theirs)])
    assert not counts[:, np.asarray(weights) == 0].any()
    assert stats.chi2_contingency(counts[:, np.asarray(weights) > 0]).pvalue > 1e-3


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    labels = np.repeat(["ant", "bee", "cow"], [170, 25, 5])
    weights = random.uniform(0.2, 3, 200) * (random.random(200) > 0.1)
    return pd.DataFrame({"id": np.arange(200), "label": labels, "weight": weights})


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl.gz", "table", "list"])
def test_draws_are_distributed_as_those_of_torch(kind, table, tmp_path):
    path = tmp_path / f"rows.{kind}"
    if kind == "parquet":
        table.to_parquet(path, row_group_size=10)
        source = ce.parquet(path)
    elif kind == "csv":
        table.to_csv(path, index=False)
        source = ce.csv(path)
    elif kind == "jsonl.gz":
        table.to_json(path, orient="records", lines=True)
        source = ce.jsonl(path)
    else:
        source = (
            ce.from_table(table) if kind == "table" else ce.from_dataset(table.to_dict("records"))
        )
    assert_like_torch(
        column(source.weighted(field="weight", count=6000), "id"), table.weight.to_numpy().copy()
    )
    kept = (table.id < 198).to_numpy()
    sizes = table.label.map(table.label[kept].value_counts()).to_numpy()
    balanced = source.filter(field="id", max=197).balance(field="label", count=6000)
    assert_like_torch(column(balanced, "id"), kept / sizes)


@pytest.fixture(scope="module")
def uneven_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("uneven")
    Image.new("RGB", (8, 8)).save(root / "one.png")
    for name, count in {"ant": 60, "bee": 16, "cow": 4}.items():
        (root / "train" / name).mkdir(parents=True)
        for number in range(count):
            shutil.copy(root / "one.png", root / "train" / name / f"{number}.png")
    return root / "train"


def test_a_document_balances_the_training_part_of_a_folder(uneven_folder, run_pipeline):
    def run(part, *more):
        split = {"split": {"part": part, "fraction": 0.25, "stratify": "label"}}
        steps = [split, *more, {"select": ["label"]}, {"batch": 900}]
        return run_pipeline({"source": {"image_folder": str(uneven_folder)}, "steps": steps})

    train, validation = (
        run("train", {"balance": {"count": 900}, "field": "label"}),
        run("validation"),
    )
    assert np.bincount(validation.column("label")).tolist() == [15, 4, 1]
    assert stats.chisquare(np.bincount(train.column("label"))).pvalue > 1e-3
    assert not set(train.column("key")) & set(validation.column("key"))


class Counting(torch.utils.data.Dataset):
    """Notes each item that is made."""

    def __init__(self, labels, log, **attributes):
        self._truth, self._log = labels, log
        vars(self).update(attributes)

    def __len__(self):
        return len(self._truth)

    def __getitem__(self, index):
        with self._log.open("a") as file:
            file.write("x")
        return index, self._truth[index]


def test_the_labels_of_a_dataset_come_from_its_attributes(uneven_folder, tmp_path):
    import datasets

    log = tmp_path / "log"

    def load(_):
        with log.open("a") as file:
            file.write("x")
        return 0

    labels = [0] * 60 + [1] * 16 + [2] * 4
    folder = torchvision.datasets.ImageFolder(uneven_folder, loader=load)
    names = pd.DataFrame({"label": np.array(["c", "a", "b"])[labels]})
    rows = datasets.Dataset.from_dict({"label": labels}).select(range(79, -1, -1))
    Subset, Concat = torch.utils.data.Subset, torch.utils.data.ConcatDataset
    cases = [
        (folder, 0),
        (Concat([Subset(folder, range(50, 80)), Subset(folder, torch.arange(50))]), 0),
        (rows.with_transform(lambda batch: batch | {"image": [load(0)]}), 10),
        (Counting(labels, log, targets=torch.tensor(labels)), 10),
        (Counting(labels, log, frame=names), 15),
        (Counting(labels, log, targets=[0] * 80), 90),  # It is wrong, so every item is read.
    ]
    for dataset, most in cases:
        log.write_text("")
        part = ce.from_dataset(dataset).split("validation", 0.25, stratify="label")
        got = collections.Counter(column(part, "label", workers=0))
        assert got == {0: 15, 1: 4, 2: 1}
        assert len(log.read_text()) - 20 <= most + 4


def test_a_repeated_sample_is_augmented_anew():
    def jitter(sample):
        return sample | {"noise": np.random.random()}

    drawn = ce.from_dataset([{"label": 0}, {"label": 1}]).balance(count=200).map(jitter)
    assert len(set(column(drawn, "noise"))) == 200


def test_a_bad_weight_is_named_by_its_sample(tmp_path):
    (tmp_path / "rows.jsonl").write_text("\n".join(json.dumps({"w": w}) for w in (1, 2, -3)))
    with pytest.raises(ce.PipelineError, match=r'"w" of sample rows.jsonl:2: it is -3'):
        ce.jsonl(tmp_path / "rows.jsonl").weighted(field="w").loader()
