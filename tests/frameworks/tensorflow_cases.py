"""Tests of the tf.data adapter. test_keras_and_jax.py runs them in a process with no network."""

import json
import os
import re

import keras
import keras_classifier
import numpy as np
import pytest
import tensorflow as tf

import cedar_engine as ce
from cedar_engine import image
from cedar_engine.tensorflow import as_dataset

FOLDER = os.environ["IMAGE_FOLDER"]
SAMPLES = ce.image_folder(FOLDER).shuffle().map(image.decode(), image.random_resized_crop(8))


def keys(dataset):
    return [[key.decode() for key in batch["key"]] for batch in dataset.as_numpy_iterator()]


def epochs(pipeline, count):
    with pipeline.loader() as loader:
        return [[batch["key"] for batch in loader] for _ in range(count)]


def test_the_example_learns(capsys):
    keras_classifier.main(FOLDER)
    losses = [float(loss) for loss in re.findall(r" loss: (\S+)", capsys.readouterr().out)]
    assert len(losses) == 10 and losses[-1] < losses[0] / 2


def test_spec_and_cardinality_come_from_the_plan():
    with SAMPLES.batch(8, pad=True).loader() as loader:
        dataset = as_dataset(loader, "image", "label", sample_weight="valid")
        assert dataset.element_spec == (
            tf.TensorSpec([None, 8, 8, 3], tf.uint8),
            tf.TensorSpec([None], tf.int64),
            tf.TensorSpec([None], tf.float32),
        )
        assert len(dataset) == 3 and loader.stats()["batches"] == 0
        batches = list(dataset)
    with SAMPLES.batch(8, pad=True).loader() as loader:
        for got, want in zip(batches, loader, strict=True):
            for tensor, name in zip(got, ("image", "label", "valid"), strict=True):
                np.testing.assert_array_equal(tensor, want[name])


def test_fit_sees_epoch_after_epoch_and_a_state_counts_only_those():
    seen, states = [], []

    class Spy(keras.Model):
        def call(self, x):
            return x

        def train_step(self, data):
            seen.append([key.decode() for key in data["key"].numpy()])
            return {}

    with SAMPLES.batch(8).loader() as loader:
        model = Spy()
        model.compile(run_eagerly=True)
        save = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: states.append(loader.state_dict())
        )
        dataset = as_dataset(loader, ["key", "label"])
        model.fit(dataset, epochs=3, shuffle=False, callbacks=[save], verbose=0)
        stream = [batch for epoch in epochs(SAMPLES.batch(8), 4) for batch in epoch]
        assert seen == stream[:9]
        for taken, state in enumerate(states, 1):
            loader.load_state_dict(state)
            assert keys(dataset) == stream[taken : taken + 3]


def test_passes_advance_under_repeat_and_prefetch():
    first, second, third, fourth = epochs(SAMPLES.batch(8), 4)
    with SAMPLES.batch(8).loader() as loader:
        dataset = as_dataset(loader)
        assert keys(dataset.repeat(2)) == first + second
        assert keys(dataset.prefetch(1).take(1)) == third[:1]
        assert keys(dataset.prefetch(1)) == fourth


def test_what_the_plan_does_not_know_stays_unknown(tmp_path):
    rows = [{"ids": list(range(n)), "text": "é" * n} for n in range(1, 8)]
    (tmp_path / "d.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pipeline = (
        ce.jsonl(tmp_path / "d.jsonl")
        .flat_map(lambda sample: [sample | {"padded": np.ones(len(sample["ids"]), "float16")}])
        .batch(4, fields={"ids": "list", "padded": {"pad_value": 0}})
    )
    with pipeline.loader() as loader:
        dataset = as_dataset(loader)
        assert dataset.cardinality() == tf.data.UNKNOWN_CARDINALITY
        assert dataset.element_spec == {
            "ids": tf.RaggedTensorSpec([None, None], tf.int64, 1),
            "key": tf.TensorSpec([None], tf.string),
            "padded": tf.TensorSpec([None, None], tf.float16),
            "text": tf.TensorSpec([None], tf.string),
        }
        batches = list(dataset.take(2))
        assert [ids for b in batches for ids in b["ids"].to_list()] == [row["ids"] for row in rows]
        assert [b["padded"].shape for b in batches] == [(4, 4), (3, 7)]
        assert batches[0]["text"][1].numpy().decode() == "éé"
        loader.load_state_dict(loader.state_dict())  # from an epoch's last batch
        assert len(list(dataset)) == 2


def test_samples_come_singly_with_no_batch_step():
    with SAMPLES.loader() as loader:
        dataset = as_dataset(loader)
        assert dataset.element_spec["key"] == tf.TensorSpec([], tf.string)
        assert dataset.element_spec["image"].shape == (8, 8, 3)
        assert keys(dataset.batch(8)) == epochs(SAMPLES.batch(8), 1)[0]


def test_tensorflow_shards_only_what_the_loader_has_not():
    policies = tf.data.experimental.AutoShardPolicy
    for world_size, policy in (1, policies.AUTO), (2, policies.OFF):
        with SAMPLES.batch(4).loader(rank=0, world_size=world_size) as loader:
            assert as_dataset(loader).options().experimental_distribute.auto_shard_policy == policy


def test_bad_selections_are_refused():
    ragged = ce.image_folder(FOLDER).map(image.decode()).batch(2, fields={"image": "list"})
    with ragged.loader() as loader:
        with pytest.raises(ce.PipelineError, match="no field 'lable', only image, key, label"):
            as_dataset(loader, "image", "lable")
        with pytest.raises(ce.PipelineError, match="'image' fits no tensor"):
            as_dataset(loader)
        with pytest.raises(ce.PipelineError, match="y= needs x="):
            as_dataset(loader, y="label")


def test_objects_give_their_members(tmp_path):
    row = {"meta": {"score": 0.5}, "objects": [{"label": 1}, {"label": 2}]}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    rows = ce.jsonl(tmp_path / "rows.jsonl")
    for pipeline, labels in (rows, [1, 2]), (rows.batch(1), [[1, 2]]):
        with pipeline.loader(workers=1) as loader:
            (element,) = as_dataset(loader).as_numpy_iterator()
        assert sorted(element) == ["key", "meta.score", "objects.label"]
        assert element["objects.label"].tolist() == labels
