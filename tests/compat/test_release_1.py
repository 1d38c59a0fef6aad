"""Opens what the first release wrote. The files in testdata/v1 never change."""

import json
import lzma
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from servers import serve

import cedar_engine as ce

FROZEN = Path(__file__).parent / "testdata/v1"
# Two epochs of train.yaml, and one of the plugins' pipeline.
TRAIN_DIGEST = "e79c75cc9924e2895f97a74398267103175afe866a7cbefa251c5adabb17cb59"
CUTOUT_DIGEST = "d27cc2c3d614cbffe475bdd1140ebbcc75f2381bbbcc805191189fcc247cc034"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder: a copy of the frozen files, unpacked."""
    folder = Path(shutil.copytree(FROZEN, tmp_path / "v1"))
    monkeypatch.chdir(folder)
    for packed in folder.glob("*.wasm.xz"):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    for packed in folder.glob("*.tar.xz"):
        shutil.unpack_archive(packed)
    return folder


@pytest.mark.parametrize("sdk", ["rust", "assemblyscript", "go", "python"])
def test_a_plugin_from_each_sdk(sdk, folder, run_pipeline, monkeypatch):
    """Each is a cutout. They draw the same numbers, so they give the same batches."""
    monkeypatch.delenv("PYTHONPATH")  # The Python plugin must use its own copy of the SDK.
    script = {"command": [sys.executable, folder / "python/plugin.py"]}
    document = {
        "plugins": {"aug": script if sdk == "python" else folder / f"{sdk}.wasm"},
        "source": {"image_folder": {"path": folder / "data"}},
        "steps": ["image.decode", {"aug.cutout": {"size": 3}}, {"batch": {"size": 4}}],
    }
    run = run_pipeline(document, "--workers", 1)
    for key, image in zip(run.column("key"), run.column("image"), strict=True):
        changed = (image != np.asarray(Image.open(folder / "data" / key))).any(axis=2)
        assert 1 <= changed.sum() <= 9
        assert not image[changed].any()
    assert run.digest == CUTOUT_DIGEST


def test_cases(folder, cli):
    assert "ok    cutout: refuses floats" in cli("plugin", "test", "rust.wasm").stdout


def test_a_checkpoint_and_a_plan(folder, cli):
    """The checkpoint is from the second batch, and holds the digest so far."""

    def run(*flags):
        done = cli("run", "train.yaml", "--epochs", 2, "--digest", "--json", *flags)
        return [json.loads(done.stdout)[key] for key in ("batches", "digest")]

    assert run("--checkpoint", "checkpoint.json") == [4, TRAIN_DIGEST]
    assert run("--plan", "plan.json") == [6, TRAIN_DIGEST]


def test_a_checkpoint_that_holds_tokens_without_their_labels(folder, run_pipeline):
    """It is from the second batch. The tokens that `pack` held back then get no loss."""
    whole = run_pipeline(folder / "text/packed.yaml")
    rest = run_pipeline(folder / "text/packed.yaml", "--checkpoint", "text/checkpoint.json")
    assert rest.column("tokens").tolist() == whole.column("tokens")[2:].tolist()
    labels = whole.column("labels")[2:]
    labels[0, whole.column("segment_ids")[2] == 1] = -100
    assert rest.column("labels").tolist() == labels.tolist() != whole.column("labels")[2:].tolist()


def test_a_servers_state(folder, engine, cli):
    """It is from one job of train.yaml, and holds that job's plugin and its audit records."""
    (folder.parent / "server").mkdir()
    state = Path(shutil.move("state", folder.parent / "server"))
    audit = (state / "audit.log").read_text()
    [upload] = state.glob("tenants-v1/vision/uploads/sha256/*")
    inode = upload.stat().st_ino
    with serve(engine, folder.parent, {"tenants": {"vision": {"roots": [folder]}}}) as server:
        flags = ["--server", server.address, "--epochs", 2, "--digest", "--json"]
        done = cli("run", "train.yaml", *flags, env=server.env("vision"))
    assert json.loads(done.stdout)["digest"] == TRAIN_DIGEST
    assert (state / "audit.log").read_text().startswith(audit)
    assert upload.stat().st_ino == inode, "the plugin was sent again"
    old, new = server.audit("job started")
    assert old.keys() <= new.keys()


@pytest.mark.parametrize("sdk", ["rust", "assemblyscript"])
def test_an_image_with_its_channels_first_is_refused(sdk, folder, run_pipeline):
    document = {
        "plugins": {"aug": folder / f"{sdk}.wasm"},
        "source": {"image_folder": {"path": folder / "data"}},
        "steps": ["image.decode", "image.channels_first", "aug.cutout"],
    }
    assert "before channels_first" in run_pipeline(document, status=1).stderr


FLAT_PLUGIN = """
from cedar_engine.plugin_sdk import serve, transform

@transform
def edit(sample):
    sample["names"] = " ".join(sorted(sample))
    sample["boxes"] = str(sample["objects.bbox"].tolist())
    sample["meta.url"] = sample["meta.url"].upper()
    del sample["meta.draft"]
    return sample

@transform(field="meta")
def whole(meta):
    return meta

serve(edit, whole)
"""
NESTED = [
    {
        "meta": {"url": "a", "draft": True, "more": {}},
        "objects": [{"name": "x", "bbox": [1, 2.5]}, {"bbox": [3, 4], "note": [{"by": "me"}]}],
        "spans": [[0, 4], "NAME"],
    },
    {"meta": {"url": "b"}, "objects": [{"bbox": [5, 6], "note": "text"}], "spans": []},
]


def test_a_plugin_without_structs_sees_dotted_fields(folder, engine, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    (folder / "python/flat.py").write_text(FLAT_PLUGIN)
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, NESTED)))

    def run(step):
        plugins = {"old": {"command": [sys.executable, "python/flat.py"]}}
        source = {"jsonl": {"path": "rows.jsonl"}}
        document = {"version": 1, "plugins": plugins, "source": source, "steps": [step]}
        (folder / "flat.yaml").write_text(json.dumps(document))
        with ce.load(folder / "flat.yaml").loader(workers=1) as loader:
            return list(loader)

    first, second = run("old.edit")
    assert first["names"] == second["names"]
    assert {"meta.draft", "objects.name", "objects.note.by"} < set(first["names"].split())
    assert (first["boxes"], second["boxes"]) == ("[[1.0, 2.5], [3.0, 4.0]]", "[[5.0, 6.0]]")
    assert (first["meta"], second["meta"]) == ({"url": "A", "more": {}}, {"url": "B"})
    for sample, row in zip((first, second), NESTED, strict=True):
        for name in ("objects", "spans"):
            assert json.dumps(sample[name]) == json.dumps(row[name])
    with pytest.raises(ce.SampleError, match="plugin upgrade"):
        run("old.whole")


@pytest.mark.parametrize("sdk", ["rust", "assemblyscript"])
def test_a_plugin_without_structs_takes_a_member(sdk, folder, engine):
    rows = [{"views": {"name": "a", "left": np.full((4, 4, 3), 9, np.uint8)}}]
    cutout = ce.plugin(folder / f"{sdk}.wasm").cutout(size=1, field="views.left")
    with ce.from_dataset(rows).map(cutout).loader(workers=0) as loader:
        (sample,) = loader
    assert list(sample["views"]) == ["name", "left"]
    assert (sample["views"]["left"] == 0).sum() == 3
