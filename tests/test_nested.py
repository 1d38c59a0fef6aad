"""Nested values against json.loads and pyarrow, and paths wherever a field is named."""

import itertools
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
from photos import png, samples

import cedar_engine as ce
from bench import workers
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")

NAMES = ["z", "a", "role", "é", "", "a.b", "key"]


def jsonl(folder, rows, **options):
    (folder / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return ce.jsonl(folder / "a.jsonl", **options)


def parquet(folder, rows, **options):
    pq.write_table(pa.Table.from_pylist(rows), folder / "a.parquet")
    return ce.parquet(folder / "a.parquet", **options)


def exact(value):
    """Text that tells 1 from 1.0 and from True, and one order of members from another."""
    return json.dumps(value, default=lambda array: array.tolist())


def any_json(draw, depth):
    match draw.randrange(9 if depth else 5):
        case 0:
            return draw.choice([None, True, False])
        case 1:
            return draw.choice([0, -3, 2**63, 2**53 + 1])
        case 2:
            return draw.choice([1.0, -0.5, 1e300])
        case 3:
            return draw.choice(["", "x", '"\n😀'])
        case 4:
            return draw.choice(
                [[1, 2], [[1.5], [2.5]], [1, 2.5], [[], []], [True], [[1], [2, 3]], [0, 4, "NAME"]]
            )
        case 5 | 6:
            return [any_json(draw, depth - 1) for _ in range(draw.randrange(4))]
    return {name: any_json(draw, depth - 1) for name in draw.sample(NAMES, draw.randrange(4))}


@pytest.mark.parametrize("stream", [False, True])
def test_json_is_what_json_loads_gives(stream, tmp_path):
    draw = random.Random(0)
    rows = [
        {"object": {"x": any_json(draw, 4), "y": 1}, "list": [{}, any_json(draw, 4)]}
        for _ in range(300)
    ]
    for row in rows[::3]:
        del row["object"]["y"]
    source = jsonl(tmp_path, rows, stream=stream)
    assert [exact([s["object"], s["list"]]) for s in samples(source)] == [
        exact([*row.values()]) for row in rows
    ]
    batches = samples(source.batch(7))
    for name in "object", "list":
        assert exact([value for batch in batches for value in batch[name]]) == exact(
            [row[name] for row in rows]
        )


def test_a_field_keeps_each_rows_type(tmp_path):
    rows = [
        {"id": 1, "content": "hi", "spans": [[0, 4, "NAME"], [5, 6, "X"]], "score": 1},
        {"id": 2, "content": [{"type": "text"}], "spans": [], "score": 2},
        {"id": "x3", "content": {"a": 1}, "spans": [[1, 2, "Y"]], "score": 0.5},
    ]
    first, second = samples(jsonl(tmp_path, rows).batch(2))
    for name in "id", "content", "spans":
        assert exact(first[name] + second[name]) == exact([row[name] for row in rows])
    assert first["score"].dtype == np.float64


def test_a_dotted_key_and_a_path_are_one_value(tmp_path):
    rows = [{"a": {"b": 1}}, {"a.b": 2.5}, {"a": {"b": 3}, "a.b": 3}]
    for pipeline in jsonl(tmp_path, rows), jsonl(tmp_path, rows).map(lambda sample: sample):
        (batch,) = samples(pipeline.batch(3))
        assert list(batch["a.b"]) == [1, 2.5, 3]
    with pytest.raises(ce.EngineError, match=r'"a\.b" is both a key and a path into "a"'):
        samples(jsonl(tmp_path, [{"a": {"b": 1}, "a.b": 2}]))


CLASHES = [
    {"a.b": 1, "a": {"b": 2}},
    {"a.b": {"x": 1}, "a": {"b": {"y": 2}}},
    {"a.b": {"x": 1}, "a": {"b.x": 2}},
]


@pytest.mark.parametrize("clash", CLASHES)
def test_a_name_that_is_also_a_path_loses_no_value(tmp_path, clash):
    (batch,) = samples(jsonl(tmp_path, [{"m": clash}] * 2).batch(2))
    assert batch["m"] == [clash, clash]
    with pytest.raises(ce.EngineError, match="is both a key and a path"):
        samples(jsonl(tmp_path, [clash]))
    for row in clash, {"m": clash}, {"m": [clash]}:
        table = pa.Table.from_pylist([{"id": 7, **row}])
        pq.write_table(table, tmp_path / "t.parquet")
        with pa.ipc.new_file(tmp_path / "t.arrow", table.schema) as file:
            file.write(table)
        for source, path in (ce.parquet, tmp_path / "t.parquet"), (ce.arrow, tmp_path / "t.arrow"):
            with pytest.raises(ce.PipelineError, match="two columns have the name"):
                samples(source(path))
            assert samples(source(path, columns=["id"]))[0]["id"] == 7


def test_values_nest_a_hundred_deep(tmp_path):
    deep = 1
    for level in range(99):
        deep = {"a": deep} if level % 2 else [deep, "x"]
    (batch,) = samples(jsonl(tmp_path, [{"tools": deep}]).map(lambda sample: sample).batch(1))
    assert batch["tools"] == [deep]
    with pytest.raises(ce.SampleError, match="limit of 100 levels"):
        samples(jsonl(tmp_path, [{"tools": 1}, {"tools": [deep]}]))


def any_type(draw, depth):
    match draw.randrange(6 if depth else 2):
        case 0:
            return draw.choice([pa.int32(), pa.float64(), pa.bool_()])
        case 1:
            return pa.string()
        case 2:
            return pa.list_(any_type(draw, depth - 1))
        case 3:
            return pa.map_(pa.string(), any_type(draw, depth - 1))
    return any_struct(draw, depth)


def any_struct(draw, depth):
    names = draw.sample(["z", "a", "role", "path"], draw.randint(1, 3))
    return pa.struct([(name, any_type(draw, depth - 1)) for name in names])


def any_value(draw, kind):
    if draw.random() < 0.2:
        return None
    if pa.types.is_map(kind):
        return [(f"k{i}", any_value(draw, kind.item_type)) for i in range(draw.randrange(3))]
    if pa.types.is_list(kind):
        return [any_value(draw, kind.value_type) for _ in range(draw.randrange(3))]
    if pa.types.is_struct(kind):
        return {member.name: any_value(draw, member.type) for member in kind}
    return {pa.int32(): 7, pa.float64(): 2.0, pa.bool_(): True, pa.string(): "é"}[kind]


def with_entries(value):
    """pyarrow gives the entries of a map as tuples."""
    if isinstance(value, tuple):
        return {"key": value[0], "value": with_entries(value[1])}
    if isinstance(value, dict):
        return {name: with_entries(member) for name, member in value.items()}
    return [*map(with_entries, value)] if isinstance(value, list) else value


@pytest.mark.parametrize("form", ["parquet", "streamed", "arrow"])
def test_tables_are_what_pyarrow_gives(form, tmp_path):
    draw = random.Random(1)
    kinds = [any_struct(draw, 4) for _ in range(20)] + [
        pa.list_(any_struct(draw, 3)) for _ in range(20)
    ]
    table = pa.table(
        {f"c{i}": pa.array([any_value(draw, k) for _ in range(60)], k) for i, k in enumerate(kinds)}
    )
    if form == "arrow":
        with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as file:
            file.write_table(table, max_chunksize=25)
        source = ce.arrow(tmp_path / "a.arrow")
    else:
        pq.write_table(
            table, tmp_path / "a.parquet", row_group_size=25, data_page_size=64, write_batch_size=8
        )
        source = ce.parquet(tmp_path / "a.parquet", stream=form == "streamed")
    for sample, row in zip(samples(source), table.to_pylist(), strict=True):
        assert exact({name: sample[name] for name in row}) == exact(with_entries(row))


def test_parquet_files_are_joined_by_member(tmp_path):
    files = [
        [{"meta": {"a": 1}, "objects": [{"id": 1}]}],
        [{"meta": {"b": "x", "a": 2}, "objects": [{"id": 2, "name": "n"}]}],
        [{"meta": None, "objects": []}],
    ]
    for i, rows in enumerate(files):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / f"{i}.parquet")
    assert [(s["meta"], s["objects"]) for s in samples(ce.parquet(tmp_path))] == [
        ({"a": 1, "b": None}, [{"id": 1, "name": None}]),
        ({"a": 2, "b": "x"}, [{"id": 2, "name": "n"}]),
        (None, []),
    ]


ROWS = [
    {
        "meta": {"url": f"u{n}", "kind": n % 2, "scores": {"a": n / 2, "b": n + 0.5}},
        "objects": [{"id": n + i, "name": f"o{i}"} for i in range(n % 3)],
    }
    for n in range(12)
]


@pytest.fixture(params=[jsonl, parquet])
def table(request, tmp_path):
    return lambda **options: request.param(tmp_path, ROWS, **options)


def test_a_batch_stacks_members_and_lists_objects(table):
    (batch,) = samples(table().batch(12))
    assert batch["meta.url"] == [row["meta"]["url"] for row in ROWS]
    assert batch["meta.scores.a"].tolist() == [n / 2 for n in range(12)]
    assert batch["objects"] == [row["objects"] for row in ROWS]
    assert batch["objects.name"][2] == ["o0", "o1"]


def test_batch_options_take_paths(table):
    ids = [[o["id"] for o in row["objects"]] for row in ROWS]
    (batch,) = samples(table().batch(12, fields={"objects.id": {"pad_value": -1}, "meta": "list"}))
    assert batch["objects.id"].tolist() == [[*row, -1, -1][:2] for row in ids]
    assert batch["meta"] == [row["meta"] for row in ROWS]
    (batch,) = samples(table().batch(12, fields={"objects.id": "jagged"}))
    assert batch["objects.id"].tolist() == [*itertools.chain(*ids)]
    assert batch["objects.id.lengths"].tolist() == [*map(len, ids)]


def test_steps_write_back_into_the_objects(table):
    changed = (
        table()
        .map(ce.clip(max=2, fields=["objects.id", "meta.scores.*"]))
        .cast("string", field="meta.kind")
    )
    sample = samples(changed)[5]
    assert exact(sample["meta"]) == exact(
        {"url": "u5", "kind": "1", "scores": {"a": 2.0, "b": 2.0}}
    )
    assert exact(sample["objects"]) == exact([{"id": 2, "name": "o0"}, {"id": 2, "name": "o1"}])
    assert [ids.tolist() for ids in samples(changed.batch(3))[0]["objects.id"]] == [[], [1], [2, 2]]
    (batch,) = samples(table().batch(12).map(ce.clip(max=2, fields=["meta.scores"])))
    assert batch["meta.scores.b"].max() == 2


def test_steps_choose_move_and_remove_members(table):
    for chosen in (
        table().select(["meta.scores.a", "objects.name"]),
        table(columns=["meta.scores.a", "objects.name"]),
    ):
        sample = samples(chosen)[1]
        assert (sample["meta"], sample["objects"]) == ({"scores": {"a": 0.5}}, [{"name": "o0"}])
    moved = (
        table()
        .rename({"url": "meta.url", "things": "objects"})
        .map(ce.stack(["meta.scores"], to="x"))
    )
    sample = samples(moved)[1]
    assert (sample["url"], sample["meta"], sample["x"].tolist()) == ("u1", {"kind": 1}, [0.5, 1.5])
    assert sample["things"] == ROWS[1]["objects"]
    with pytest.raises(ce.PipelineError, match=r"meta\.uri"):
        samples(table().select(["meta.uri"]))


def test_samples_are_chosen_by_paths(table):
    kept = samples(
        table().filter(field="meta.kind", equals=1).filter(field="objects.id", min_length=2)
    )
    assert [exact([s["meta"], s["objects"]]) for s in kept] == [
        exact([*ROWS[n].values()]) for n in (5, 11)
    ]
    assert set(kept[0]) == {"key", "meta", "objects"}
    held = samples(table().split("validation", fraction=0.5, stratify="meta.kind"))
    assert sorted(s["meta.kind"] for s in held) == [0, 0, 0, 1, 1, 1]
    assert all(s["meta.kind"] == 1 for s in samples(table().weighted(field="meta.kind")))
    batches = samples(table().bucket(field="objects.name", boundaries=[1, 2]).batch(4))
    assert sorted([*map(len, batch["objects"])] for batch in batches) == [[0] * 4, [1] * 4, [2] * 4]


def test_a_structs_members_stay_in_columns(run_pipeline, cli, tmp_path):
    parquet(
        tmp_path,
        [{"s": None if n == 3 else {"a": n, "in": {"b": 0.5}, "t": "x"}} for n in range(9)],
    )
    steps = [
        {"select": {"fields": ["s.a", "s.in"]}},
        {"fill_null": {"value": 7, "fields": ["s"]}},
        {"batch": {"size": 4}},
    ]
    document = {"source": {"parquet": {"path": "a.parquet"}}, "steps": steps}
    columns, rows = run_pipeline(document), run_pipeline(document, "--optimize", "none")
    assert columns.batches[0]["s.a"].tolist() == [0, 1, 2, 7]
    assert columns.summary["digest"] == rows.summary["digest"]
    assert "no row becomes a sample" in cli("explain", tmp_path / "pipeline0.yaml").stdout


def test_functions_see_and_change_paths(table):
    def edit(sample):
        sample["objects"] = [{**o, "id": o["id"] + 1} for o in sample["objects"]]
        sample["meta.kind"] = 9
        return sample

    edited = table().cast("int32", field="objects.id").map(edit).map(str.upper, field="meta.url")
    sample = samples(edited)[2]
    assert (sample["objects.id"].tolist(), sample["objects"][1]) == (
        [3, 4],
        {"id": 4, "name": "o1"},
    )
    assert (sample["meta"]["url"], sample["meta"]["kind"]) == ("U2", 9)


@pytest.fixture
def detection(tmp_path):
    """A centre crop of 40 cuts off the first object."""
    objects = [
        {"bbox": [0.0, 0, 10, 10], "name": "a", "size": 1},
        {"bbox": [50.0, 30, 60, 50], "name": "b", "size": 2},
    ]
    rows = [
        {"image": png(np.zeros((80, 120, 3), "u1")), "objects": some}
        for some in (objects, [], objects[:1])
    ]
    return parquet(tmp_path, rows).map(image.decode())


def test_objects_go_with_their_boxes(detection):
    cast = detection.cast("float32", role="boxes", field="objects.bbox").cast(
        "int32", field="objects.size"
    )
    kept = cast.map(image.center_crop(40), lambda sample: sample, image.sanitize_boxes())
    (batch,) = samples(kept.batch(3, fields={"objects.size": "list"}))
    assert batch["objects"] == [
        [{"bbox": [10.0, 10.0, 20.0, 30.0], "name": "b", "size": 2}],
        [],
        [],
    ]
    assert [boxes.shape for boxes in batch["objects.bbox"]] == [(1, 4), (0, 4), (0, 4)]
    assert [sizes.tolist() for sizes in batch["objects.size"]] == [[2], [], []]
    assert len(samples(kept.filter(field="objects.name", min_length=1))) == 1


def test_boxes_in_objects_follow_the_image_or_are_refused(detection):
    cast = detection.cast("float32", role="boxes", field="objects.bbox")
    flip = image.random_flip(p=1.0)
    for flipped in (
        cast.rename({"things": "objects"}).map(flip).batch(3),
        cast.rename({"things": "objects"}).batch(3).map(flip),
    ):
        assert samples(flipped)[0]["things"][2] == [
            {"bbox": [110.0, 0.0, 120.0, 10.0], "name": "a", "size": 1}
        ]
    for left in detection.map(flip), detection.map(flip).batch(3):
        with pytest.raises(ce.SampleError, match=r"objects.bbox.*no role"):
            samples(left)
    assert len(samples(detection.map(flip).select(["image", "objects.name"]))) == 3


def test_structs_pass_through_checkpoints_workers_and_servers(
    engine, tmp_path, monkeypatch, caplog
):
    draw = random.Random(2)
    rows = [
        {"text": "x" * draw.randrange(9), "tools": [{"n": n}, any_json(draw, 3)]} for n in range(40)
    ]
    (data := tmp_path / "data").mkdir()
    source = jsonl(data, rows).shuffle()
    pipeline = source.cast("bytes", field="text").bucket(field="text", pool=3).batch(4)
    by_key = {f"a.jsonl:{n}": exact(row["tools"]) for n, row in enumerate(rows)}

    def keys(batches):
        pairs = [
            pair for batch in batches for pair in zip(batch["key"], batch["tools"], strict=True)
        ]
        assert all(exact(tools) == by_key[key] for key, tools in pairs)
        return [key for key, _ in pairs]

    with pipeline.loader() as loader:
        batches = iter(loader)
        first = keys([next(batches)])
        state = loader.state_dict()
        rest = keys(batches)
    with pipeline.loader() as loader:
        loader.load_state_dict(state)
        assert keys(loader) == rest
    with (
        workers.worker([engine], "--workers", 1) as worker,
        pipeline.loader(remote=[worker.address], remote_only=True) as loader,
    ):
        assert keys(loader) == first + rest
    assert "going on without worker" not in caplog.text
    with servers.serve(
        engine, tmp_path, {"tenants": {"a": {"roots": [data]}}, "timeouts": {"drain": "100ms"}}
    ) as server:
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["a"])
        with pipeline.loader(server=server.address) as loader:
            assert keys(loader) == first + rest


def test_a_disk_cache_keeps_objects_and_their_boxes(detection, run_pipeline, tmp_path):
    steps = [
        {"cast": {"dtype": "float32", "role": "boxes"}, "field": "objects.bbox"},
        "image.decode",
        "image.random_flip",
    ]
    document = {
        "source": {"parquet": {"path": "a.parquet"}},
        "steps": steps,
        "tuning": {"cache": {"dir": "cache"}},
    }
    cold, warm, plain = (
        run_pipeline(document, "--epochs", 2, "--optimize", rules)
        for rules in ("all", "all", "none")
    )
    assert cold.summary["digest"] == warm.summary["digest"] == plain.summary["digest"]
    assert any(file.is_file() for file in (tmp_path / "cache").rglob("*"))


def test_a_selected_path_stays_in_objects_that_a_function_made(tmp_path):
    made = jsonl(tmp_path, ROWS).map(
        lambda sample: {"turns": [{"role": "user", "note": 1}], "extra": {"a": 1, "b": 2}}
    )
    sample = samples(made.select(["turns.role", "extra.b"]).filter(field="turns", min_length=1))[0]
    assert (sample["turns"], sample["extra"]) == ([{"role": "user"}], {"b": 2})


def test_a_mixture_renumbers_the_labels_in_objects(tmp_path):
    orders = ["cat", "dog"], ["dog", "cat"]
    for i, names in enumerate(orders):
        features = {"objects": [{"kind": {"_type": "ClassLabel", "names": names}}]}
        table = pa.table(
            {"objects": [[{"kind": 0, "name": names[0]}, {"kind": 1, "name": names[1]}]]}
        )
        described = table.replace_schema_metadata(
            {"huggingface": json.dumps({"info": {"features": features}})}
        )
        pq.write_table(described, tmp_path / f"{i}.parquet")
    with ce.mix([ce.parquet(tmp_path / f"{i}.parquet") for i in range(2)]).loader() as loader:
        objects = [o for sample in loader for o in sample["objects"]]
        assert [loader.classes[o["kind"]] for o in objects] == [o["name"] for o in objects]
    assert len(objects) == 4


def test_boxes_that_one_function_nests_are_watched_in_the_next(detection):
    def nest(sample):
        return {"image": sample["image"], "target": {"boxes": np.ones((2, 4), np.float32)}}

    def shrink(sample):
        return {**sample, "image": sample["image"][:40]}

    with pytest.raises(ce.SampleError, match=r"target\.boxes"):
        samples(detection.select(["image"]).map(nest, shrink))


def test_a_function_that_removes_an_object_removes_its_box(detection):
    cast = detection.cast("float32", role="boxes", field="objects.bbox")
    last = cast.map(
        lambda sample: {**sample, "objects": sample["objects"][1:]}, image.random_flip(p=1.0)
    )
    first, *others = samples(last)
    assert (first["objects.bbox"].tolist(), first["objects.name"]) == ([[60, 30, 70, 50]], ["b"])
    assert [sample["objects.bbox"].shape for sample in others] == [(0, 4), (0, 4)]


def test_one_member_of_objects_stays_in_columns(run_pipeline, cli, tmp_path):
    parquet(tmp_path, ROWS)
    steps = [
        {"select": {"fields": ["objects.id"]}},
        {"batch": {"size": 6, "fields": {"objects.id": "jagged"}}},
    ]
    document = {"source": {"parquet": {"path": "a.parquet"}}, "steps": steps}
    columns, rows = run_pipeline(document), run_pipeline(document, "--optimize", "none")
    assert columns.batches[0]["objects.id"].tolist() == [1, 2, 3, 4, 5, 6]
    assert columns.batches[0].keys() == rows.batches[0].keys()
    assert "no row becomes a sample" in cli("explain", tmp_path / "pipeline0.yaml").stdout


def test_members_of_parsed_json_are_named_by_paths_and_globs(tmp_path):
    texts = [{"json": json.dumps(row)} for row in ({"m": {"a": 1, "b": None}}, {"m": {"a": 2}}, {})]
    parsed = jsonl(tmp_path, texts).parse_json(columns=["m.a", "m.b"])
    (batch,) = samples(parsed.select(["m.a"]).map(ce.fill_null(0, fields=["m.a"])).batch(3))
    assert batch["m.a"].tolist() == [1, 2, 0]
    assert samples(parsed.take(1).map(ce.fill_null(0, fields=["m.*"])))[0]["m"] == {"a": 1, "b": 0}
    with pytest.raises(ce.SampleError, match=r"glob `m\.\*`"):
        samples(parsed.map(ce.fill_null(0, fields=["m"])))


def only_batch(pipeline, size):
    with pipeline.batch(size).loader(format="numpy", workers=0) as loader:
        (batch,) = loader
    return batch


def test_a_path_follows_objects_that_a_step_has_emptied(tmp_path):
    rows = [{"objects": [{"bbox": [0, 0, 2, 2]}]}]
    boxes = jsonl(tmp_path, rows).map(ce.cast(field="objects.bbox", dtype="float32", role="boxes"))
    batch = only_batch(boxes.map(lambda objects: [], field="objects"), 1)
    assert batch["objects.bbox"][0].shape == (0, 4)
    batch = only_batch(boxes.map(lambda objects: [{"name": "a"}], field="objects"), 1)
    assert dict(batch) == {"key": ["a.jsonl:0"], "objects": [[{"name": "a"}]]}


def test_whole_numbers_join_fractions_after_a_branch_and_a_mix(tmp_path):
    source = jsonl(tmp_path, [{"n": 0, "meta": {"score": score}} for score in (1, 0.5)])
    branch = ce.random_apply([ce.cast(field="n", dtype="int64")], p=0.5)
    assert only_batch(source.map(branch), 2)["meta.score"].tolist() == [1, 0.5]
    other = parquet(tmp_path, [{"n": 0, "meta": {"score": 2.5, "url": "a"}}] * 2)
    batch = only_batch(ce.mix([source, other]).select(["meta.score"]), 4)
    assert sorted(batch["meta.score"].tolist()) == [0.5, 1, 2.5, 2.5]


def test_views_of_a_path(tmp_path):
    views = ce.views([ce.cast(field="meta.n", dtype="float32")])
    batch = only_batch(jsonl(tmp_path, [{"meta": {"n": 3}}]).map(views), 1)
    assert exact(batch["meta"]) == exact({"n_0": [3.0], "n_1": [3.0]})


@pytest.mark.parametrize("source", [jsonl, parquet])
def test_pack_carries_members_that_are_as_long_as_the_tokens(source, tmp_path):
    turns = [{"loss_mask": 1}]
    rows = [{"encoded": {"ids": [n, n], "labels": [-100, n], "turns": turns}} for n in (1, 2)]
    batch = only_batch(source(tmp_path, rows).pack(5, field="encoded.ids"), 1)
    assert exact(batch["encoded"]) == exact(
        {"ids": [[1, 1, 2, 2, 0]], "labels": [[-100, 1, -100, 2, -100]]}
    )


SCORES = [{"meta": {"score": 1, "share": 0.5}}, {"meta": {"score": 2.0, "share": 1.5}}]


def unchanged(sample):
    return sample


def rounded(sample):
    return sample | {"meta.share": round(sample["meta.share"])}


@pytest.mark.parametrize(
    ("steps", "path", "expected"),
    [
        ([unchanged, ce.cast("int64", field="meta.score")], "meta.score", [1, 2]),
        ([ce.cast("int64", field="meta.score"), unchanged], "meta.score", [1, 2]),
        ([rounded], "meta.share", [0, 2]),
        ([unchanged, ce.select(["meta.score"])], "meta.score", [1.0, 2.0]),
        ([unchanged, ce.rename({"about": "meta"})], "about.score", [1.0, 2.0]),
        ([ce.rename({"about": "meta"}), unchanged], "about.score", [1.0, 2.0]),
    ],
)
def test_a_path_keeps_the_type_that_it_was_last_given(steps, path, expected, tmp_path):
    assert exact(only_batch(jsonl(tmp_path, SCORES).map(*steps), 2)[path]) == exact(expected)
