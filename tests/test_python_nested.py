"""Dicts and lists in Python's samples and batches, checked against what json.loads gives."""

import copy
import json
import pickle
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import serve

import cedar_engine as ce
from cedar_engine.plugin_sdk import frame
from cedar_engine.plugin_sdk.sample import Sample
from cedar_engine.plugin_sdk.values import Converter

pytestmark = pytest.mark.usefixtures("engine")

CHATS = [
    {
        "meta": {"url": "a", "score": 1, "tags": [1, 2]},
        "messages": [
            {"role": "user", "content": "é"},
            {"content": [{"type": "text", "span": [0, 4, "NAME"]}], "role": "assistant"},
        ],
    },
    {
        "meta": {"score": 0.5, "url": "b", "more": {}},
        "messages": [{"role": "assistant", "tool_calls": [{"arguments": {"z": 1 << 63, "a": []}}]}],
    },
]
DETECTIONS = [
    {"meta": {"n": 0}, "objects": [{"bbox": [1, 2, 3, 4], "name": "a"}]},
    {"meta": {"n": 1}, "objects": []},
    {"meta": {"n": 2}, "objects": [{"bbox": [0.5, 0, 1, 1], "name": "b"}] * 2},
]
PLUGIN = """
from cedar_engine.plugin_sdk import serve, transform

@transform(field="messages")
def tidy(messages):
    for message in messages:
        message["role"] = message["role"].upper()
        message.pop("draft", None)
    names = [name for message in messages for name in message]
    return [*messages, {"summary": {"names": names, "done": True, "note": None}}]

@transform
def lift(sample):
    return sample | {"url": sample["meta.a.b.url"]}

serve(tidy, lift)
"""


@pytest.fixture
def jsonl(tmp_path):
    def source(rows):
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data/rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return ce.jsonl(tmp_path / "data/rows.jsonl")

    return source


def read(pipeline, **options):
    with pipeline.loader(**{"workers": 0, **options}) as loader:
        return list(loader)


def texts(rows, names=("meta", "messages")):
    """JSON's text shows the order of members, and tells 1 from 1.0."""
    return [json.dumps([row[name] for name in names]) for row in rows]


def random_value(rng, depth):
    makers = [
        lambda: rng.choice([None, True, "é", "", -3, 1 << 63, 2.5, 1.0]),
        lambda: [rng.randrange(-5, 5) for _ in range(rng.randrange(3))],
        lambda: [random_value(rng, depth + 1) for _ in range(rng.randrange(3))],
        lambda: {n: random_value(rng, depth + 1) for n in rng.sample(["b", "a", "a.b", ""], 3)},
    ]
    return rng.choice(makers[: 1 if depth > 3 else 4])()


def test_any_json_survives_a_result_and_a_frame():
    rng, converter = random.Random(0), Converter(batched=False, copy=False)
    for _ in range(300):
        row = {"x": {"y": random_value(rng, 0)}}
        fields, roles = converter.convert(row, {}, {})
        (entry,) = frame.decode(frame.encode([frame.Entry("", 0, 0, fields, roles)]))
        assert json.dumps(entry.fields) == json.dumps(fields) == json.dumps(row)


@pytest.mark.parametrize("source", ["jsonl", "dataset", "iterable", "table"])
def test_functions_see_and_return_what_json_has(source, jsonl):
    start = {
        "jsonl": lambda: jsonl(CHATS),
        "dataset": lambda: ce.from_dataset(CHATS),
        "iterable": lambda: ce.from_iterable(lambda: iter(CHATS)),
        "table": lambda: ce.from_table({name: [row[name] for row in CHATS] for name in CHATS[0]}),
    }[source]()
    steps = start.map(lambda s: s | {"seen": texts([s])[0]}).map(lambda m: m, field="messages")
    samples = read(steps, workers=1)
    assert [sample["seen"] for sample in samples] == texts(samples) == texts(CHATS)
    assert samples[0]["messages.role"] == ["user", "assistant"]
    (batch,) = read(start.batch(2), workers=1)
    assert json.dumps(batch["messages"]) == json.dumps([row["messages"] for row in CHATS])
    assert batch["meta.url"] == ["a", "b"]
    assert batch["meta.score"].tolist() == [1, 0.5]


def test_dotted_keys_read_write_and_delete():
    sample = Sample(copy.deepcopy(DETECTIONS[2]))
    before = sample.copy()
    assert "meta.n" in sample and "meta.m" not in sample and sample.get("meta.m", 7) == 7
    with pytest.raises(KeyError, match="the fields are meta, objects"):
        sample["meta.m"]
    sample["meta.n"] += 1
    sample["objects.bbox"][:, 0] = 9
    sample["objects.area"] = np.array([1, 2])
    assert sample.pop("objects.name") == ["b", "b"]
    assert json.dumps(sample) == json.dumps(
        {"meta": {"n": 3}, "objects": [{"bbox": [9.0, 0.0, 1.0, 1.0], "area": n} for n in (1, 2)]}
    )
    assert before["meta"] == {"n": 2}
    meta = sample["meta"]
    sample["meta.m"] = 1
    meta["k"] = 2
    assert pickle.loads(pickle.dumps(sample))["meta"] == {"n": 3, "m": 1, "k": 2}


@pytest.mark.parametrize("optimize", ["none", "all"])
def test_paths_keep_their_types_in_rows_that_do_not_show_them(optimize, jsonl):
    def double(sample):
        sample["kind"] = str(sample["objects.bbox"].dtype)
        sample["objects.bbox"] *= 2
        return sample | {"meta.next": sample["meta.n"] + 1}

    def first(sample):
        del sample["objects"][1:]
        return sample

    options = {"optimize": "none"} if optimize == "none" else {}
    (batch,) = read(jsonl(DETECTIONS).map(double).map(first).batch(3), **options)
    assert batch["kind"] == ["float64"] * 3
    assert [boxes.tolist() for boxes in batch["objects.bbox"]] == [
        [[2, 4, 6, 8]],
        [],
        [[1, 0, 2, 2]],
    ]
    assert batch["objects"][2] == [{"bbox": [1, 0, 2, 2], "name": "b"}]
    assert {name: n.tolist() for name, n in batch["meta"].items()} == {
        "n": [0, 1, 2],
        "next": [1, 2, 3],
    }


def test_whole_numbers_still_join_fractions_after_a_function(jsonl):
    rows = [{"meta": {"score": score}} for score in (1, 2, 3, 0.5)]
    batches = read(jsonl(rows).map(lambda sample: sample).batch(2))
    assert [(b["meta.score"].dtype, b["meta.score"].tolist()) for b in batches] == [
        (np.float64, [1, 2]),
        (np.float64, [3, 0.5]),
    ]


def test_a_function_in_a_servers_client_knows_the_paths(engine, jsonl, tmp_path, monkeypatch):
    rows = [{"meta": {"a": 1}}, {"meta": {"b": 2}}]
    pipeline = jsonl(rows).map(lambda sample: {"a": sample["meta.a"], "meta": sample["meta"]})
    (tmp_path / "server").mkdir()
    with serve(
        engine, tmp_path / "server", {"tenants": {"t": {"roots": [tmp_path / "data"]}}}
    ) as server:
        for name, value in server.env("t").items():
            monkeypatch.setenv(name, str(value))
        samples = read(pipeline, server=server.address, workers=1)
    assert [(sample["a"], sample["meta"]) for sample in samples] == [
        (1, {"a": 1}),
        (None, {"b": 2}),
    ]


def test_an_object_goes_with_its_box():
    from torchvision.transforms import v2

    objects = [{"bbox": [6.0, 2, 9, 6], "name": "a"}, {"bbox": [26.0, 2, 29, 6], "name": "b"}]
    rows = [{"image": np.zeros((20, 30, 3), np.uint8), "objects": o} for o in (objects, [])]
    boxes = ce.from_dataset(rows).cast("float32", field="objects.bbox", role="boxes")

    def shift(sample):
        sample["image"] = sample["image"][:, 1:]
        sample["objects.bbox"][:, ::2] -= 1
        return sample

    crop = v2.Compose([v2.CenterCrop(20), v2.SanitizeBoundingBoxes()])
    (batch,) = read(boxes.map(crop, shift, ce.image.random_flip(p=1)).batch(2))
    assert batch["objects"] == [[{"bbox": [16, 2, 19, 6], "name": "a"}], []]
    assert [own.shape for own in batch["objects.bbox"]] == [(1, 4), (0, 4)]


def test_narrow_numbers_are_plain_and_keep_their_types(tmp_path):
    kind = pa.struct({"n": pa.int16(), "xs": pa.list_(pa.float32())})
    rows = [{"n": 1, "xs": [0.5, 2.0]}] * 2
    pq.write_table(pa.table({"meta": pa.array(rows, kind)}), tmp_path / "t.parquet")
    shown = ce.parquet(tmp_path / "t.parquet").map(lambda s: s | {"text": json.dumps(s["meta"])})
    (batch,) = read(shown.batch(2))
    assert batch["text"] == [json.dumps(row) for row in rows]
    assert (batch["meta.n"].dtype, batch["meta.xs"].dtype) == (np.int16, np.float32)


def test_a_collate_function_takes_and_returns_dicts(jsonl):
    def collate(batch):
        counts = np.array([len(objects) for objects in batch["objects"]])
        return {"inputs": {"z": counts, "a": batch["meta"]["n"]}}

    (batch,) = read(jsonl(DETECTIONS).batch(3).map(collate))
    assert [(name, x.tolist()) for name, x in batch["inputs"].items()] == [
        ("z", [1, 0, 2]),
        ("a", [0, 1, 2]),
    ]
    assert batch["inputs.z"].tolist() == [1, 0, 2]


def test_a_collate_function_may_edit_rows_whose_members_are_columns_too(jsonl):
    def edit(batch):
        batch["meta"][0]["score"] = 7.0
        return batch

    (batch,) = read(jsonl(CHATS).batch(2).map(edit))
    assert [meta["score"] for meta in batch["meta"]] == batch["meta.score"].tolist() == [7, 0.5]


def test_a_plugin_passes_the_cases_that_all_sdks_share(cli, repo, tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    cli("plugin", "test", tmp_path / "plugin.py", "--cases", repo / "sdk/testdata/structs.yaml")


def test_batches_work_with_torch(jsonl):
    import torch
    from torch.utils import _pytree

    pipeline = jsonl(DETECTIONS).batch(3)
    (batch,) = read(pipeline, device="cpu")
    assert [type(boxes) for boxes in batch["objects.bbox"]] == [torch.Tensor] * 3
    moved = _pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), batch)
    assert moved["meta"]["n"].is_meta and moved["objects.bbox"][0].is_meta
    ((meta, boxes),) = read(pipeline, format="torch", fields=("meta", "objects.bbox"))
    assert torch.equal(meta["n"], torch.arange(3))
    assert (boxes[0].dtype, boxes[1].dtype) == (torch.float64, torch.float64)
    with pytest.raises(ce.PipelineError, match=r"meta\.m"):
        read(pipeline, fields=("meta.m",))


@pytest.mark.slow
def test_batches_are_pytrees_to_jax(jsonl):
    import jax

    (batch,) = read(jsonl(DETECTIONS).select("meta").batch(3), format="jax")
    del batch["key"]
    assert jax.jit(lambda batch: batch["meta"]["n"].sum() + batch["meta.n"][1])(batch) == 4


def test_hugging_face_chat_columns():
    import datasets

    rows = [{"messages": row["messages"], "tools": [row["meta"]]} for row in CHATS]
    rows[1]["messages"] = [{"role": "assistant", "tool_calls": [{"arguments": {"z": 1, "a": []}}]}]
    as_json = datasets.List(datasets.Json())
    loose = datasets.Dataset.from_list(rows, datasets.Features(messages=as_json, tools=as_json))
    typed = datasets.Dataset.from_list(
        [{"messages": [{"role": "a"}, {"name": "b"}], "tools": None}]
    )
    names = "messages", "tools"
    calls = datasets.Features(messages=datasets.List({"n": datasets.Value("int8"), "a": as_json}))
    parsed = datasets.Dataset.from_list(
        [{"messages": [{"n": 1, "a": [{"z": 1, "y": [2]}]}]}], calls
    )
    assert texts(read(ce.from_table(parsed.data.table)), names[:1]) == texts(parsed, names[:1])
    for dataset in (loose, typed):
        assert texts(read(ce.from_dataset(dataset)), names) == texts(dataset, names)
    assert texts(read(ce.from_iterable(loose.to_iterable_dataset())), names) == texts(loose, names)
