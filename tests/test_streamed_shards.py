"""Shards that are read with no index, against the same shards with one."""

import numpy as np
import pytest
import webdataset

STEPS = [
    "shuffle",
    {"rename": {"image": ["jpg", "png"]}},
    "image.decode",
    {"any_order": ["image.to_float", {"image.random_resized_crop": {"size": 16}}]},
]
SKIP = {"skip": {"max_fraction": 0.5}}


def write_shards(folder, image_folder, bad=()):
    files = sorted(image_folder.glob("*/*.jpg"))
    for shard in range(3):
        with webdataset.TarWriter(str(folder / f"s-{shard}.tar")) as writer:
            for i in range(shard, len(files), 3):
                data = b"no image" if i in bad else files[i].read_bytes()
                writer.write({"__key__": f"{i:02}", "jpg": data, "cls": i})


def document(*steps, stream=True, **more):
    source = {"webdataset": {"path": "s-{0..2}.tar", "stream": stream}}
    return {"source": source, "steps": [*STEPS, *steps], **more}


@pytest.mark.parametrize("more", [[], [{"filter": {"min": 2}, "field": "cls"}]])
def test_samples_get_the_values_that_an_index_gives(
    run_pipeline, tmp_path, image_folder, cache_dir, more
):
    write_shards(tmp_path, image_folder, bad={4})
    steps, flags = [*more, {"batch": 4}], ["--epochs", 2]
    fast = run_pipeline(document(*steps, on_error=SKIP), *flags, "--workers", 3)
    assert not (cache_dir / "indexes").exists()
    slow = run_pipeline(document(*steps, on_error=SKIP), *flags, "--optimize", "reorder")
    assert fast.digest == slow.digest
    indexed = run_pipeline(document(*steps, on_error=SKIP, stream=False), *flags)
    assert fast.summary["skipped"] == indexed.summary["skipped"] == 2
    got, want = (
        run.column("image")[np.argsort(run.column("key"), kind="stable")] for run in (fast, indexed)
    )
    np.testing.assert_array_equal(got, want)


def test_ranks_keep_step_when_a_whole_batch_is_skipped(run_pipeline, tmp_path, image_folder):
    write_shards(tmp_path, image_folder, bad={3, 4, 5})
    for rank in range(2):
        flags = ["--rank", rank, "--world-size", 2, "--steps-per-epoch", 14]
        run = run_pipeline(document({"batch": 1}, on_error=SKIP), *flags)
        assert len(run.batches) == 14
        assert (~run.column("valid")).sum() == run.summary["skipped"] > 0
