"""Batches as tuples, and on a device. No GPU is used: `cpu` and `meta` stand in for one."""

import threading

import numpy as np
import pytest

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture
def rows(tmp_path):
    def source(count):
        path = tmp_path / f"{count}.jsonl"
        path.write_text(
            "".join(f'{{"n": {n}, "ids": {[n] * (n % 3 + 1)}}}\n' for n in range(count))
        )
        return ce.jsonl(path)

    return source


def test_tuples_have_the_named_fields_in_order(rows):
    with rows(5).select("n").batch(3).loader(fields=("key", "n", "valid")) as loader:
        (keys, n, valid), last = loader
    assert type(last) is tuple
    assert (len(keys), n.tolist(), valid.tolist()) == (3, [0, 1, 2], [True] * 3)
    with rows(2).loader(fields=["n"]) as loader:
        assert list(loader) == [(0,), (1,)]


def test_wrong_fields_say_what_there_is(rows):
    with pytest.raises(ce.PipelineError, match="a tuple of names"):
        rows(2).loader(fields="n")
    with rows(2).loader(fields=("m",)) as loader, pytest.raises(ce.PipelineError, match="ids, key"):
        next(iter(loader))
    with pytest.raises(ce.PipelineError, match='only "valid" tells'):
        rows(2).batch(4, pad=True).loader(fields=("n",))


def of_ranks(pipeline, ranks, **options):
    def read(rank):
        with pipeline.loader(rank=rank, world_size=ranks, **options) as loader:
            return list(loader)

    return [read(rank) for rank in range(ranks)]


def test_without_the_mask_each_sample_comes_once_in_equal_steps(rows):
    pipeline = rows(11).batch(4, fields={"ids": "jagged"})
    ranks = of_ranks(pipeline, 2, fields=("n", "ids", "ids.lengths"))
    assert list(map(len, ranks)) == [2, 2]
    assert sorted(n for rank in ranks for batch in rank for n in batch[0]) == list(range(11))
    for n, ids, lengths in (batch for rank in ranks for batch in rank):
        assert np.array_equal(ids, np.repeat(n, n % 3 + 1))
        assert np.array_equal(lengths, n % 3 + 1)

    masked = [batch for rank in of_ranks(pipeline, 2, fields=("n", "valid")) for batch in rank]
    assert {len(n) for n, _ in masked} == {4}
    assert sorted(np.concatenate([n[valid] for n, valid in masked])) == list(range(11))


def test_a_rank_with_no_sample_left_says_so(rows):
    with pytest.warns(UserWarning, match="repeats one"):
        ranks = of_ranks(rows(9).select("n").batch(4), 2, fields=("n",))
    assert [[len(n) for (n,) in rank] for rank in ranks] == [[4, 1], [4, 1]]


def test_copies_run_ahead_on_another_thread(rows, monkeypatch):
    import torch

    copies, to = [], torch.Tensor.to
    second_copied = threading.Event()

    def spy(tensor, device):
        copies.append((threading.get_ident(), tensor.tolist()))
        if len(copies) == 2:
            second_copied.set()
        return to(tensor, device)

    monkeypatch.setattr(torch.Tensor, "to", spy)
    pipeline = rows(8).batch(2, fields={"ids": "list"})
    with pipeline.loader(device="meta", fields=("n",)) as loader:
        (n,) = next(iter(loader))
        assert second_copied.wait(60)
    assert (n.device.type, n.shape) == ("meta", (2,))
    assert [values for _, values in copies] == [[0, 1], [2, 3]]
    assert threading.get_ident() not in dict(copies)
    with pipeline.loader("torch", device=torch.device("meta")) as loader:
        assert all(ids.is_meta for batch in loader for ids in batch["ids"])


@pytest.mark.parametrize("filtered", [False, True])
def test_a_state_counts_only_delivered_batches(rows, filtered):
    source = rows(14).select("n").shuffle()
    pipeline = (source.filter(field="n", min=2) if filtered else source).batch(4)

    def trace(**options):
        seen = []
        with pipeline.loader(**options) as loader:
            for stop in (None, 1, None):
                for index, batch in enumerate(loader):
                    seen.append((batch["n"], loader.state_dict(), loader.stats()["batches"]))
                    if index == stop:
                        break
            loader.load_state_dict(seen[1][1])
            seen += [(batch["n"], loader.state_dict(), 0) for batch in loader]
        return [(n.tolist(), *rest) for n, *rest in seen]  # None may have been overwritten since.

    assert trace(device="cpu") == trace()


def test_a_failure_waits_for_its_turn(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"n": 1}\n{"n": 2}\n{"n": -5}\n')
    with ce.jsonl(tmp_path / "rows.jsonl").log1p("n").batch(1).loader(device="cpu") as loader:
        batches = iter(loader)
        assert np.allclose([next(batches)["n"].item() for _ in range(2)], np.log([2, 3]))
        with pytest.raises(ce.SampleError):
            next(batches)


def test_a_device_that_is_not_there_is_refused(rows, monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    for options, message in [
        ({"device": "cuda"}, "torch finds none"),
        ({"device": "gpu"}, "no device of torch's"),
        ({"device": "cpu", "format": "jax"}, "is for torch"),
    ]:
        with pytest.raises(ce.PipelineError, match=message):
            rows(1).loader(**options)
