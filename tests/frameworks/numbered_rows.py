"""The data of the scripts that run under Lightning, Accelerate, mp.spawn and JAX."""

import json
import os

import cedar_engine as ce

ROWS = 47


def write(folder):
    lines = [json.dumps({"n": n, "text": "x" * (n % 4)}) + "\n" for n in range(ROWS)]
    (folder / "rows.jsonl").write_text("".join(lines))


def source():
    return ce.jsonl(os.path.abspath("rows.jsonl"), seed=5)


def not_a_third(sample):
    return sample["n"] % 3 > 0


def pipeline(kind, size):
    """Returns a pipeline and its loader's arguments."""
    rows = source().shuffle()
    if "python" in kind:
        rows = rows.filter(not_a_third, deterministic=True)
    elif kind != "sized":
        rows = rows.filter(field="text", min_length=1).shuffle(window=4)
    return rows.batch(size), {"steps_per_epoch": 4} if "endless" in kind else {}


def loader(kind, size, **options):
    rows, own = pipeline(kind, size)
    return rows.loader("torch", workers=1, **own, **options)


def epochs(kind, size, count, **options):
    """Returns each epoch's batches, as a loader gives them with no framework."""
    with loader(kind, size, **options) as plain:
        return [[batch["n"].tolist() for batch in plain] for _ in range(count)]
