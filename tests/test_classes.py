"""A label means one class, wherever folders and sources meet."""

import json
import random
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")


def folder(path, names):
    """Each file holds its class's name."""
    for name in names:
        (path / name).mkdir(parents=True)
        (path / name / "1.jpg").write_text(name)
    return path


def table(path, names, labels, dtype="int64"):
    """A Parquet file with class names as Hugging Face stores them, if there are any."""
    images = [(names[n] if names and n >= 0 else "none").encode() for n in labels]
    rows = pa.table({"image": images, "label": pa.array(labels, dtype)})
    info = {"info": {"features": {"label": {"names": list(names), "_type": "ClassLabel"}}}}
    pq.write_table(rows.replace_schema_metadata({"huggingface": json.dumps(info)}), path)
    return ce.parquet(path)


def read(pipeline):
    with pipeline.loader(format="numpy") as loader:
        return loader.classes, [(bytes(s["image"]).decode(), int(s["label"])) for s in loader]


def assert_named_rightly(pipeline):
    classes, pairs = read(pipeline)
    assert pairs
    assert [classes[n] if n >= 0 else "none" for _, n in pairs] == [name for name, _ in pairs]
    return classes


@pytest.mark.parametrize("seed", range(6))
def test_a_mix_joins_labels_by_name(tmp_path, seed):
    rng, sources, seen = random.Random(seed), [], set()
    for i in range(3):
        names = rng.sample("abcdef", rng.randint(1, 4))
        seen.update(names)
        if rng.random() < 0.5:
            sources.append(ce.image_folder(folder(tmp_path / str(i), names)))
        else:
            labels = [-1, *range(len(names))]
            dtype = rng.choice(["int32", "int64"])
            sources.append(table(tmp_path / f"{i}.parquet", names, labels, dtype))
    assert sorted(assert_named_rightly(ce.mix(sources))) == sorted(seen)


def test_mixed_folders_get_the_labels_of_one_folder_with_all_their_classes(tmp_path):
    parts = [ce.image_folder(folder(tmp_path / names, names)) for names in ("cd", "abc")]
    assert assert_named_rightly(ce.mix(parts)) == list("abcd")
    assert assert_named_rightly(ce.mix(parts, classes=list("dcxba"))) == list("dcxba")
    with pytest.raises(ce.PipelineError, match='classes lacks the class "d"'):
        read(ce.mix(parts, classes=list("abc")))


def test_a_filter_at_indexing_sees_the_joined_labels(tmp_path):
    parts = [ce.image_folder(folder(tmp_path / names, names)) for names in ("cd", "abc")]
    pipeline = ce.mix(parts, samples=2).filter(field="label", equals=2)
    with pipeline.loader() as loader:
        assert len(loader) == 2
    assert read(pipeline)[1] == [("c", 2), ("c", 2)]


def test_coco_files_in_a_mix(tmp_path):
    sources = []
    for name, ids in {"a": {1: "cat", 3: "dog"}, "b": {1: "dog", 7: "hen"}}.items():
        (tmp_path / f"{name}.jpg").write_text(" ".join(ids.values()))
        boxes = [{"id": n, "image_id": 1, "category_id": n, "bbox": [0, 0, 1, 1]} for n in ids]
        document = {
            "images": [{"id": 1, "file_name": f"{name}.jpg"}],
            "categories": [{"id": n, "name": text} for n, text in ids.items()],
            "annotations": boxes,
        }
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
        sources.append(ce.coco(tmp_path / f"{name}.json"))
    with ce.mix(sources).loader(format="numpy") as loader:
        named = {
            bytes(s["image"]).decode(): " ".join(loader.classes[n] for n in s["labels"])
            for s in loader
        }
    assert named == {"cat dog": "cat dog", "dog hen": "dog hen"}


def test_numbers_with_no_names_are_never_joined_by_guess(tmp_path):
    ab, b = (ce.image_folder(folder(tmp_path / names, names)) for names in ("ab", "b"))
    bare = table(tmp_path / "bare.parquet", [], [1])
    classes, pairs = read(ce.mix([ab, bare]))
    assert (classes, sorted(pairs)) == ([], [("a", 0), ("b", 1), ("none", 1)])
    with pytest.raises(ce.PipelineError, match=r"source 2 have no names.*`classes`"):
        read(ce.mix([ab, b, bare]))
    _, pairs = read(ce.mix([ab, b, bare], classes=["a", "b"]))
    assert sorted(pairs) == [("a", 0), ("b", 1), ("b", 1), ("none", 1)]


def test_labels_written_as_names_and_sources_with_none(tmp_path):
    images = ce.image_folder(folder(tmp_path / "x", "ab"))
    pq.write_table(pa.table({"image": [b"b"], "label": ["b"]}), tmp_path / "named.parquet")
    assert assert_named_rightly(ce.mix([images, ce.parquet(tmp_path / "named.parquet")]))
    pq.write_table(pa.table({"image": [b"z"], "label": ["z"]}), tmp_path / "other.parquet")
    with pytest.raises(ce.SampleError, match=r'"z" is none of the classes.*`classes`'):
        read(ce.mix([images, ce.parquet(tmp_path / "other.parquet")]))
    with ce.mix([images, ce.files(tmp_path / "x")]).loader() as loader:
        assert loader.classes == ["a", "b"]


def test_a_mix_in_a_mix_is_refused(tmp_path):
    with pytest.raises(ce.PipelineError, match="one mix cannot hold another"):
        read(ce.mix([ce.mix([ce.image_folder(folder(tmp_path / "x", "a"))])]))


@pytest.mark.parametrize("layout", ["{}", "{}/images"])
def test_val_lacks_a_class_of_train(tmp_path, layout):
    train = folder(tmp_path / layout.format("train"), "abc")
    val = folder(tmp_path / layout.format("val"), "ac")
    classes, _ = read(ce.image_folder(train))
    with pytest.raises(ce.PipelineError, match=r'"c" has the label 1 .* but 2 .*`classes`'):
        read(ce.image_folder(val))
    assert read(ce.image_folder(val, classes=classes)) == (classes, [("a", 0), ("c", 2)])
    assert read(ce.image_folder(train))[0] == classes
    with pytest.raises(ce.PipelineError, match='classes lacks the folder "c"'):
        read(ce.image_folder(val, classes=["a", "b"]))


def test_val_is_held_against_a_mix(tmp_path):
    parts = [ce.image_folder(folder(tmp_path / names, names)) for names in ("ac", "b")]
    read(ce.mix(parts))
    with pytest.raises(ce.PipelineError, match="`classes`"):
        read(ce.image_folder(folder(tmp_path / "val", "bc")))
    assert_named_rightly(ce.image_folder(folder(tmp_path / "test", "abc")))


def test_only_this_programs_unchanged_siblings_count(tmp_path):
    train, val = folder(tmp_path / "d/train", "abc"), folder(tmp_path / "d/val", "ac")
    with ce.image_folder(train).loader():
        program = f"import cedar_engine as ce; ce.image_folder({str(val)!r}).loader(format='numpy')"
        subprocess.run([sys.executable, "-c", program], check=True)
    assert_named_rightly(ce.image_folder(folder(tmp_path / "elsewhere/val", "ac")))
    assert_named_rightly(ce.image_folder(folder(tmp_path / "d/unrelated", "xy")))
    shutil.rmtree(train / "b")
    assert read(ce.image_folder(val))[0] == ["a", "c"]


def test_a_server_holds_a_client_only_to_its_own_folders(engine, tmp_path, monkeypatch):
    train, val = folder(tmp_path / "d/train", "abc"), folder(tmp_path / "d/val", "ac")
    config = {"tenants": {"a": {"roots": [tmp_path / "d"]}}, "timeouts": {"drain": "100ms"}}
    with servers.serve(engine, tmp_path, config) as server:
        monkeypatch.setenv("CEDAR_TOKEN", server.tokens["a"])
        with ce.image_folder(train).loader(format="numpy", server=server.address):
            program = "import sys, cedar_engine as ce\n"
            program += (
                "ce.image_folder(sys.argv[1]).loader(format='numpy', server=sys.argv[2]).close()"
            )
            subprocess.run([sys.executable, "-c", program, val, server.address], check=True)
        with pytest.raises(ce.PipelineError, match="`classes`"):
            ce.image_folder(val).loader(format="numpy", server=server.address)


def test_a_remote_worker_gives_the_joined_labels(engine, tmp_path):
    parts = [ce.image_folder(folder(tmp_path / names, names)) for names in ("cd", "abc")]
    pipeline = ce.mix(parts).map(ce.cast("int32", field="label"))
    command = [engine, "worker", "--listen=127.0.0.1:0", "--json", "--exit-with-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        address = json.loads(worker.stdout.readline())["address"]
        with pipeline.loader(format="numpy", remote=address, remote_only=True) as loader:
            while loader.stats()["remote_samples"] < 20:
                assert loader.epoch < 10_000
                assert all(loader.classes[s["label"]].encode() == s["image"] for s in loader)
