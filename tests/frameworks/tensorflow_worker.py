"""One of two workers of a MultiWorkerMirroredStrategy. It saves the keys that each way gives it."""

import json
import os
import sys
from pathlib import Path

index, folder = int(sys.argv[1]), sys.argv[2]
cluster = {"worker": ["127.0.0.1:20000", "127.0.0.1:20001"]}
os.environ["TF_CONFIG"] = json.dumps(
    {"cluster": cluster, "task": {"type": "worker", "index": index}}
)

import tensorflow as tf  # noqa: E402

import cedar_engine as ce  # noqa: E402
from cedar_engine.tensorflow import as_dataset  # noqa: E402

strategy = tf.distribute.MultiWorkerMirroredStrategy()
samples, seen = ce.image_folder(folder).take(16).shuffle().select(["label"]).batch(4), {}
for ranks, options in {"given": {"rank": index, "world_size": 2}, "absent": {}}.items():
    with samples.loader(**options) as loader:
        dataset = as_dataset(loader, "key")
        distributed = strategy.experimental_distribute_dataset(dataset)
        steps = [strategy.experimental_local_results(keys)[0].numpy() for keys in distributed]
        # Keras takes as many steps as the cardinality says.
        assert dataset.cardinality() in (len(steps), tf.data.UNKNOWN_CARDINALITY)
        seen[ranks] = [[key.decode() for key in keys] for keys in steps]
Path(f"worker-{index}.json").write_text(json.dumps(seen))
