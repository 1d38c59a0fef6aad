"""`each` runs steps on the items of a list, and `pack` keeps such lists with their sequences."""

import itertools
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")

LOAD = [ce.read_file(to="image"), image.decode()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Image n is noise whose first pixel is n."""
    folder = tmp_path_factory.mktemp("each")
    for n in range(40):
        pixels = np.random.default_rng(n).integers(0, 256, (12, 16, 3), np.uint8)
        pixels[0, 0] = n
        Image.fromarray(pixels).save(folder / f"{n}.png")
    return folder


def paths(folder, numbers):
    return [str(folder / f"{n}.png") for n in numbers]


def table(folder, name, rows):
    (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return ce.jsonl(folder / f"{name}.jsonl")


def read(pipeline, **options):
    with pipeline.loader(format="numpy", **options) as loader:
        return list(loader)


@pytest.mark.parametrize("form", ["paths", "bytes", "parquet files", "python files"])
def test_items_are_decoded_as_pillow_does(folder, form):
    wanted = [paths(folder, numbers) for numbers in ([0, 1], [], [2], [3, 4, 5])]

    def file(path):
        with open(path, "rb") as opened:
            return {"bytes": opened.read(), "path": path}

    source, steps = table(folder, "plain", ({"photos": p} for p in wanted)), [image.decode()]
    if form == "paths":
        steps = LOAD
    elif form == "python files":
        source = source.map(lambda row: {"photos": [file(path) for path in row["photos"]]})
    else:
        rows = [[file(p)["bytes"] if form == "bytes" else file(p) for p in row] for row in wanted]
        pq.write_table(pa.table({"photos": rows}), folder / f"{form}.parquet")
        source = ce.parquet(folder / f"{form}.parquet")
    (batch,) = read(source.map(ce.each(steps, field="photos")).batch(4))
    for got, row in zip(batch["photos"], wanted, strict=True):
        assert [a.tolist() for a in got] == [np.asarray(Image.open(p)).tolist() for p in row]


def test_each_item_has_its_own_draws_whatever_the_plan(folder, run_pipeline):
    content = (folder / "0.png").read_bytes()
    pq.write_table(pa.table({"images": [[content] * 3] * 8}), folder / "same.parquet")
    crop = [{"image.random_resized_crop": {"size": 6}}, "image.random_flip", "image.to_float"]
    document = {
        "source": {"parquet": {"path": folder / "same.parquet"}},
        "steps": [
            {"each": {"steps": ["image.decode"]}},
            {"each": {"steps": crop}},
            {"batch": {"size": 4, "fields": {"images": "jagged"}}},
        ],
    }
    run = run_pipeline(document, "--epochs", 2, "--workers", 3)
    assert run.column("images").shape == (48, 6, 6, 3)
    assert len({crop.tobytes() for crop in run.column("images")}) > 40
    assert run.digest == run_pipeline(document, "--epochs", 2, "--optimize=none").digest
    document["steps"][:2] = [{"each": {"steps": ["image.decode", *crop]}}]
    fused, apart = (run_pipeline(document, *flags) for flags in ([], ["--optimize=none"]))
    assert fused.digest == apart.digest


def test_nulls_stay_and_a_batch_with_no_item_keeps_its_shape(folder):
    rows = [{"images": [None, *paths(folder, [7])]}, {"images": []}, {}]
    source = table(folder, "nulls", rows).map(ce.each([*LOAD, image.center_crop(12)]))
    (batch,) = read(source.batch(3))
    (gap, picture), empty, null = batch["images"]
    assert (gap, picture.shape, empty, null) == (None, (12, 12, 3), [], None)
    empties = source.filter(lambda row: not row["images"]).map(ce.each([image.center_crop(4)]))
    (batch,) = read(empties.batch(2, fields={"images": "jagged"}))
    assert (len(batch["images"]), batch["images.lengths"].tolist()) == (0, [0, 0])


def test_boxes_follow_their_item_or_are_refused(folder):
    item = {"path": paths(folder, [1])[0], "boxes": [[1, 2, 4, 5]]}
    flip = image.random_flip(p=1)
    source = table(folder, "objects", [{"images": [item]}])
    cast = ce.cast("float32", role="boxes", field="boxes")
    (sample,) = read(source.map(ce.each([*LOAD, cast, flip])))
    assert sample["images"][0]["boxes"].tolist() == [[12, 2, 15, 5]]
    assert sample["images"][0]["image"][0, 15, 0] == 1
    beside = table(folder, "beside", [{"images": [item["path"]], "boxes": item["boxes"]}])
    for unmoved in source, beside, beside.map(cast):
        with pytest.raises(ce.EngineError, match='field "boxes"'):
            read(unmoved.map(ce.each([*LOAD, flip])))


def test_errors_name_the_item(folder):
    rows = [{"images": paths(folder, [0]), "n": 1}]
    rows.append({"images": [*paths(folder, [0]), str(folder / "bad.jsonl")], "n": 2})
    source = table(folder, "bad", rows)
    with pytest.raises(ce.SampleError, match=r'(?s)image.decode.*bad.jsonl:1.*item 1 of field "im'):
        read(source.map(ce.each(LOAD)))
    assert len(read(source.map(ce.each(LOAD)).on_error("skip", max_fraction=1))) == 1
    with pytest.raises(ce.PipelineError, match="no list"):
        read(source.map(ce.each(LOAD, field="n")))


@pytest.fixture(scope="module")
def documents(folder):
    """All tokens of document n are n + 1, and it has image n n % 3 times."""
    lengths = np.random.default_rng(0).integers(1, 9, 40).tolist()
    rows = (
        {"tokens": [n + 1] * k, "photos": paths(folder, [n] * (n % 3)), "tags": ["a"]}
        for n, k in enumerate(lengths)
    )
    return table(folder, "documents", rows).shuffle()


@pytest.mark.parametrize(("fit", "decode_first"), [("best", True), ("best", False), ("next", True)])
def test_a_row_has_the_images_of_its_documents_across_a_resume(documents, fit, decode_first):
    decode = ce.each(LOAD, field="photos")
    rows = (documents.map(decode) if decode_first else documents).pack(10, fit=fit, window=3)
    rows = (rows if decode_first else rows.map(decode)).batch(2)
    with rows.loader(format="numpy") as loader:
        batches = list(itertools.islice(loader, 3))
        state = json.loads(json.dumps(loader.state_dict()))
    with rows.loader(format="numpy") as loader:
        loader.load_state_dict(state)
        batches += loader
    seen = []
    for batch in batches:
        assert "tags" not in batch
        for tokens, photos in zip(batch["tokens"], batch["photos"], strict=True):
            numbers = [token - 1 for token, _ in itertools.groupby(tokens.tolist()) if token]
            assert [p[0, 0, 0] for p in photos] == [n for n in numbers for _ in range(n % 3)]
            seen += [photo[0, 0, 0] for photo in photos]
    assert sorted(seen) == [n for n in range(40) for _ in range(n % 3)]


def test_which_lists_are_packed(folder, documents):
    with pytest.raises(ce.SampleError, match=r'a cut would part some of them from its "photos"'):
        read(documents.map(ce.each(LOAD, field="photos")).pack(4))
    for source in documents, documents.map(lambda row: row):
        (row,) = read(source.pack(400, fields=["tags"]))
        assert (row["tags"], "photos" in row) == (["a"] * 40, False)
    named = table(folder, "named", [{"tokens": [1], "images": ["a"]}, {"tokens": [2]}] * 2)
    assert read(named.pack(4, fit="best"))[0]["images"] == ["a", "a"]
    assert "images" not in read(named.pack(4))[0]


def test_a_function_gets_the_items_of_a_list_inside_an_object(folder):
    source = table(folder, "inside", [{"meta": {"tags": ["a", "bcd"], "n": 1}}])
    count = ce.each([lambda item: {"meta.tags": len(item["meta.tags"])}], field="meta.tags")
    (sample,) = read(source.map(count), workers=0)
    assert sample["meta"] == {"tags": [1, 3], "n": 1}


def test_an_item_gets_the_members_that_its_steps_make_and_no_others(folder):
    source = table(folder, "made", [{"n": 5, "id": 0, "turns": [{"calls": [{"n": 7}]}]}])
    steps = [ce.clip(max=1, fields=["calls.n"]), lambda item: item | {"n": item["n"] + 1}]
    (sample,) = read(source.map(ce.each(steps, field="turns")), workers=0)
    assert (sample["n"], sample["turns"]) == (5, [{"calls": [{"n": 1}], "n": 6}])
