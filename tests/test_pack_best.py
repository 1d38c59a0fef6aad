"""pack(fit="best") keeps every sequence whole, with its labels, on any ranks and after a resume."""

import itertools
import json

import numpy as np
import pytest

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")


def source(path, lengths):
    """All tokens of sequence n are n + 1, and its labels count its positions."""
    rows = ({"tokens": [n + 1] * k, "labels": list(range(k))} for n, k in enumerate(lengths))
    path.write_text("\n".join(map(json.dumps, rows)))
    return ce.jsonl(path)


def sequences(batch):
    for row, tokens in enumerate(batch["tokens"]):
        used = batch["segment_ids"][row] > 0
        assert (batch["labels"][row] == np.where(used, batch["positions"][row], -100)).all()
        for token, run in itertools.groupby(tokens[used].tolist()):
            yield token - 1, len(list(run))


@pytest.mark.parametrize("length, ranks", [(256, 1), (256, 3), (20_000, 1)])
def test_each_sequence_comes_once_and_rows_are_full(tmp_path, length, ranks):
    lengths = np.random.default_rng(length).lognormal(4, 0.7, 3000).astype(int).clip(1, 256)
    packed = source(tmp_path / "a.jsonl", lengths.tolist()).shuffle().pack(length, fit="best")
    batches = []
    for rank in range(ranks):
        with packed.batch(4).loader(rank=rank, world_size=ranks, even=False) as loader:
            batches += loader
    assert sorted(s for batch in batches for s in sequences(batch)) == list(enumerate(lengths))
    rows = sum(len(batch["key"]) for batch in batches)
    assert rows <= lengths.sum() / length / 0.99 + ranks


def test_a_resume_on_other_ranks_gives_the_same_global_batches(tmp_path):
    lengths = np.random.default_rng(0).integers(1, 60, 500).tolist()
    packed = source(tmp_path / "a.jsonl", lengths).shuffle().pack(64, fit="best", window=4)

    def opened(rank, ranks):
        batched = packed.batch(8 // ranks).with_lanes(4)
        return batched.loader(rank=rank, world_size=ranks, steps_per_epoch=40)

    with opened(0, 1) as loader:
        batches = iter(loader)
        list(itertools.islice(batches, 7))
        state = loader.state_dict()
        expected = [batch["tokens"].tolist() for batch in batches]
    parts = []
    for rank in range(4):
        with opened(rank, 4) as loader:
            loader.load_state_dict(state)
            parts.append([batch["tokens"].tolist() for batch in loader])
    assert [[*itertools.chain(*step)] for step in zip(*parts, strict=True)] == expected


def test_drop_last_drops_only_a_short_last_row(tmp_path):
    for lengths, rows in ([3, 3, 3], 2), ([3, 4], 2):
        packed = source(tmp_path / "a.jsonl", lengths).pack(4, fit="best", drop_last=True)
        with packed.loader() as loader:
            assert len(list(loader)) == rows


def test_a_sequence_longer_than_a_row_fails_its_sample(tmp_path):
    packed = source(tmp_path / "a.jsonl", [2, 5, 2]).pack(4, fit="best").batch(2)
    with packed.loader() as loader, pytest.raises(ce.SampleError, match=r"5 tokens.*max_length"):
        list(loader)
    with packed.on_error("skip", max_fraction=1).loader() as loader:
        assert [s for batch in loader for s in sequences(batch)] == [(0, 2), (2, 2)]
