"""Optional and renamed fields of plugins' operators, under the optimizer and beside targets."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")

SCRIPT = Path(__file__).with_name("testdata") / "fields_plugin.py"
ROWS = [
    {"text": "a", "title": "b", "meta": {"by": "c"}},
    {"text": "d", "meta": {}},
    {"text": "e", "title": None, "meta": {"by": "f"}},
]


@pytest.fixture(scope="module")
def plugins(cli, repo):
    cli("plugin", "build", repo / "sdk/rust/test-plugin")
    return {
        "wasm": ce.plugin(repo / "sdk/rust/test-plugin/plugin.wasm", name="p"),
        "subprocess": ce.plugin(command=[sys.executable, SCRIPT], name="p"),
    }


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    return tmp_path / "rows.jsonl"


def read(pipeline, field):
    with pipeline.loader(workers=1) as loader:
        return [sample.get(field) for sample in loader]


def test_python_passes_the_cases_of_every_sdk(cli, repo):
    cli("plugin", "test", SCRIPT, "--cases", repo / "sdk/testdata/fields.yaml")


@pytest.mark.parametrize("place", ["wasm", "subprocess"])
def test_fused_steps_see_their_own_names_and_paths(plugins, place, rows):
    p = plugins[place]
    steps = p.sign(fields={"author": "meta.by"}), p.sign(fields={"length": "size"})
    with ce.jsonl(rows).map(*steps).loader(workers=1) as loader:
        got = [(s["text"], s["title"], s["length"], s["size"], "author" in s) for s in loader]
    assert got == [("ac", "B", 2, 2, False), ("d", None, 1, 1, False), ("ef", None, 2, 2, False)]


@pytest.mark.parametrize("stream", [False, True])
def test_a_filter_passes_no_step_that_adds_or_removes_its_field(plugins, rows, stream):
    source, untitled = ce.jsonl(rows, stream=stream), plugins["wasm"].untitled()
    assert read(source.filter(untitled), "text") == ["d", "e"]
    assert read(source.select("text").filter(untitled), "text") == ["a", "d", "e"]
    moved = source.rename({"head": "title"})
    assert read(moved.filter(untitled), "text") == ["a", "d", "e"]
    # Nothing needs `head`, yet the step that makes it must run.
    assert read(moved.filter(untitled).select("text"), "text") == ["a", "d", "e"]
    assert read(moved.filter(untitled.options(fields={"title": "head"})), "text") == ["d", "e"]


def test_the_source_reads_an_optional_field_that_no_batch_has(plugins, rows):
    signed = ce.jsonl(rows).map(
        plugins["wasm"].sign(fields={"author": "title", "title": "meta.by"})
    )
    assert read(signed.select("text"), "text") == ["ab", "d", "e"]


def test_names_are_part_of_a_document_and_of_its_checkpoint(plugins, rows, tmp_path):
    def signed(author):
        return ce.jsonl(rows).map(plugins["wasm"].sign(fields={"author": author}))

    (tmp_path / "signed.yaml").write_text(signed("meta.by").to_yaml())
    with ce.load(tmp_path / "signed.yaml").take(3).loader() as loader:
        assert [sample["text"] for sample in loader] == ["ac", "d", "ef"]
    with signed("meta.by").loader() as loader:
        state = loader.state_dict()
    other = ce.jsonl(rows).map(plugins["wasm"].sign())
    with pytest.raises(ce.EngineError, match="sign"), other.loader() as loader:
        loader.load_state_dict(state)
        next(iter(loader))


def test_a_built_in_takes_no_fields(run_pipeline, rows):
    steps = [{"batch": 2, "fields": {"text": "list"}}]
    run = run_pipeline({"source": {"jsonl": {"path": rows}}, "steps": steps}, status=2)
    assert "indent a parameter under batch" in run.stderr


def test_boxes_under_another_name_are_refused_until_the_step_names_them(plugins):
    item = {"image": np.zeros((8, 8, 3), np.uint8), "bboxes": np.float32([[2, 2, 6, 6]])}
    source, halve = ce.from_dataset([item]), plugins["subprocess"].halve
    with pytest.raises(ce.SampleError, match="bboxes"):
        read(source.map(halve()), "bboxes")
    (boxes,) = read(source.map(halve(fields={"boxes": "bboxes"})), "bboxes")
    assert boxes.tolist() == [[1, 1, 3, 3]]
