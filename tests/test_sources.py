"""The sources, against the libraries that write and read the same files."""

import csv
import gzip
import io
import json
import os
import random
import re
import struct
import zlib

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import webdataset
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from torchvision.datasets import ImageFolder

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")


def samples(pipeline):
    with pipeline.loader(format="numpy") as loader:
        return list(loader)


def test_image_folder_equals_torchvision(tmp_path):
    rng = random.Random(0)
    names = ["a", "a b", "a-b", "a.b", "B", "é", "10", "9", "[x]", "猫"]
    for i in range(200):
        folder = tmp_path.joinpath("data", *rng.choices(names, k=rng.randint(1, 3)))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{rng.choice(names)}{i}.{rng.choice(['jpg', 'PNG', 'webp', 'txt'])}").touch()
    (tmp_path / "data/linked").symlink_to(tmp_path / "data/a")
    want = ImageFolder(tmp_path / "data")
    with ce.image_folder(tmp_path / "data").loader(format="numpy") as loader:
        got = [(str(tmp_path / "data" / s["key"]), int(s["label"])) for s in loader]
        assert (got, list(loader.classes)) == (want.samples, want.classes)


def random_text(rng):
    return "".join(rng.choices("ab ,;\t\"'\\\né\u2028😀", k=rng.randint(0, 8))) + "z"


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_csv_equals_python(tmp_path, delimiter, quoting):
    rng = random.Random(1)
    rows = [
        {"text": random_text(rng), "n": rng.getrandbits(62), "x": rng.gauss(0, 1) ** 21}
        for _ in range(100)
    ]
    with open(tmp_path / "t.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter, quoting=quoting)
        writer.writeheader()
        writer.writerows(rows)
    assert [{name: s[name] for name in rows[0]} for s in samples(ce.csv(tmp_path))] == rows


@pytest.mark.parametrize("ascii_only", [True, False])
def test_jsonl_equals_python(tmp_path, ascii_only):
    rng = random.Random(2)
    special = [float("nan"), float("inf"), -float("inf"), -0.0, 5e-324]
    rows = [
        {
            "text": random_text(rng),
            "ids": [rng.getrandbits(64) - 2**63 for _ in range(rng.randint(0, 5))],
            "x": rng.choice([*special, rng.gauss(0, 1) ** 21]),
        }
        for _ in range(100)
    ]
    text = "\n".join(json.dumps(row, ensure_ascii=ascii_only) for row in rows)
    (tmp_path / "t.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    for got, row in zip(samples(ce.jsonl(tmp_path)), rows, strict=True):
        assert (got["text"], got["ids"].tolist()) == (row["text"], row["ids"])
        assert struct.pack("<d", got["x"]) == struct.pack("<d", row["x"])


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_equals_python(tmp_path, indent):
    rng = random.Random(6)
    rows = [{"text": random_text(rng) + "]}", "n": i} for i in range(3000)]
    (tmp_path / "t.json").write_text(json.dumps(rows, indent=indent))
    (batch,) = samples(ce.jsonl(tmp_path).batch(len(rows)))
    assert [{"text": t, "n": n} for t, n in zip(batch["text"], batch["n"], strict=True)] == rows


@pytest.mark.parametrize("pattern", ["", "*", "*.json"])
def test_jsonl_leaves_out_the_metadata_of_datasets(tmp_path, pattern):
    data = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "n": [1, 2, 3]})
    data.to_json(tmp_path / "train.json")
    data.info.write_to_directory(tmp_path)
    (tmp_path / "README.md").write_text("# About")
    (tmp_path / "stats.json").write_text(json.dumps({"rows": 3}, indent=1))
    want = [{"key": f"train.json:{i}", **row} for i, row in enumerate(data)]
    with pytest.raises(ce.PipelineError, match=r"stats\.json.*exclude"):
        samples(ce.jsonl(tmp_path / pattern))
    assert samples(ce.jsonl(tmp_path / pattern, exclude="stats.json")) == want


def test_a_bad_row_obeys_on_error(run_pipeline, tmp_path):
    (tmp_path / "t.jsonl").write_text('{"n": 1}\n\n{"n": \n{"n": 3}\n')
    document = {"source": {"jsonl": "t.jsonl"}, "steps": [{"batch": 3}]}
    assert "t.jsonl line 3" in run_pipeline(document, status=1).stderr
    run = run_pipeline({**document, "on_error": {"skip": {"max_fraction": 0.5}}})
    assert (run.column("n").tolist(), run.summary["skipped"]) == ([1, 3], 1)


def test_webdataset_reads_back_equal(tmp_path, real_data):
    rng = random.Random(3)
    paths = [tmp_path / "s-0.tar", tmp_path / "s-1.tar.gz"]
    for path in paths:
        with webdataset.TarWriter(str(path)) as writer:
            for i in range(20):
                extra = {"seg.png": rng.randbytes(rng.randint(0, 40000)), "json": {"i": i}}
                writer.write({"__key__": f"v1.0/é{i}", "cls": i, "txt": random_text(rng), **extra})
    for path in [*paths, *(real_data.glob("webdataset/*gz") if real_data else [])]:
        want = list(webdataset.WebDataset(str(path), shardshuffle=False))
        indexed = samples(ce.webdataset(path, decode=False))
        assert samples(ce.webdataset(path, decode=False, stream=True)) == indexed
        for got, sample in zip(indexed, want, strict=True):
            fields = {name: data for name, data in sample.items() if not name.startswith("__")}
            assert got == {"key": sample["__key__"], **fields}


def arrays():
    cube = np.arange(24).reshape(2, 3, 4)
    kinds = ["?", "u1", "i1", "u2", ">i2", "u4", "i4", "u8", ">i8", "f2", ">f4", "f8"]
    odd = [np.asfortranarray(cube), cube.astype(">f4").T, np.array(2.5), np.zeros((0, 4))]
    return [*(cube.astype(kind) for kind in kinds), *odd, np.arange(9000)]


def assert_same_array(got, want):
    np.testing.assert_array_equal(got, want.astype(want.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize("stream", [False, True])
def test_npy_members_equal_webdataset(tmp_path, stream):
    path = str(tmp_path / "s.tar")
    with webdataset.TarWriter(path) as writer:
        for i, array in enumerate(arrays()):
            writer.write({"__key__": str(i), "depth.npy": array})
    want = webdataset.WebDataset(path, shardshuffle=False).decode()
    for got, sample in zip(samples(ce.webdataset(path, stream=stream)), want, strict=True):
        assert_same_array(got["depth.npy"], sample["depth.npy"])


def test_npy_members_are_cast_and_stacked(tmp_path):
    with webdataset.TarWriter(str(tmp_path / "s.tar")) as writer:
        for i in range(3):
            writer.write({"__key__": str(i), "npy": np.full((2, 2), i)})
        writer.write({"__key__": "words", "npy": np.array(["a"])})
    pipeline = ce.webdataset(tmp_path).take(3).map(ce.cast("float32", field="npy")).batch(3)
    assert_same_array(samples(pipeline)[0]["npy"], np.float32([[[i] * 2] * 2 for i in range(3)]))
    with pytest.raises(ce.SampleError, match=r"words\.npy: its elements are .*<U1.*decode: false"):
        samples(ce.webdataset(tmp_path))


def test_parse_npy_equals_numpy(tmp_path):
    for i, array in enumerate(arrays()):
        np.save(tmp_path / f"{i:02}.npy", array)
        np.savez_compressed(tmp_path / f"{i:02}.npz", x=array, y=[i])
    single = samples(ce.files(tmp_path / "*.npy").parse_npy())
    zipped = samples(ce.files(tmp_path / "*.npz").parse_npy("x", to="x").parse_npy("y"))
    for i, (a, b, want) in enumerate(zip(single, zipped, arrays(), strict=True)):
        assert_same_array(a["data"], want)
        assert_same_array(b["x"], want)
        assert b["data"].tolist() == [i]


def saved(save, *args, **named):
    file = io.BytesIO()
    save(file, *args, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(np.save, np.zeros(4))[:-1], "promises 32 bytes of elements, but it has 31"),
        (saved(np.save, np.array([{}])), "pickled Python objects"),
        (saved(np.savez, a=[1], b=[2]), "choose one with `name`"),
        (saved(np.savez, a=[1])[:-9], "damaged or cut short"),
        (b"text", "not a .npy file"),
    ],
    ids=["cut", "objects", "several", "cut zip", "text"],
)
def test_parse_npy_names_the_cause(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(ce.SampleError, match=message):
        samples(ce.files(tmp_path).parse_npy())


def test_shards_sorted_by_class_mix(run_pipeline, tmp_path):
    for label in range(12):
        with webdataset.TarWriter(str(tmp_path / f"s-{label:02}.tar")) as writer:
            for i in range(16):
                writer.write({"__key__": f"{label}-{i}", "cls": label})
    source = {"webdataset": {"path": "s-{00..11}.tar", "shuffle_by": "block"}}
    run = run_pipeline({"source": source, "steps": ["shuffle", {"batch": 16}]}, "--epochs", 2)
    assert all(len(set(batch["cls"])) > 2 for batch in run.batches)
    first, second = np.split(run.column("cls"), 2)
    assert np.bincount(first).tolist() == [16] * 12
    assert set(first[:128]) != set(second[:128])


def test_tfrecord_written_by_tensorflow(real_data):
    if not real_data:
        pytest.skip("CEDAR_TEST_DATA is not set")
    path = real_data / "tfrecord/mnist.tfrecord"
    data, got = path.read_bytes(), samples(ce.tfrecord(path))
    # Each feature's bytes follow its name and a header that is the same in every record.
    labels = re.findall(rb"image_class\x12\x05\x1a\x03\x0a\x01(.)", data, re.DOTALL)
    pixels = re.findall(rb"image_floats.{9}(.{3136})", data, re.DOTALL)
    assert len(got) == 1000
    assert [int(s["image_class"]) for s in got] == [label[0] for label in labels]
    assert [s["image_floats"].tobytes() for s in got] == pixels


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "uint32", "int64"])
def test_tokens_equal_numpy(tmp_path, dtype):
    tokens = np.random.default_rng(4).integers(0, np.iinfo(dtype).max, (10, 101), dtype=dtype)
    np.save(tmp_path / "a.npy", tokens)
    tokens.tofile(tmp_path / "b.bin")
    windows = np.lib.stride_tricks.sliding_window_view(tokens.ravel(), 65)[::64]
    (batch,) = samples(ce.tokens(tmp_path, length=65, stride=64, dtype=dtype).batch(100))
    np.testing.assert_array_equal(batch["tokens"], np.concatenate([windows, windows]))


def write_coco(folder):
    rng = np.random.default_rng(5)
    images, annotations = [], []
    for image_id in rng.permutation(40).tolist():
        height, width = rng.integers(1, 60, 2).tolist()
        Image.new("RGB", (width, height)).save(folder / f"{image_id}.png")
        images.append(
            {"id": image_id, "file_name": f"{image_id}.png", "height": height, "width": width}
        )
        for _ in range(image_id % 8):
            points = rng.uniform(-0.3, 1.3, (2, rng.integers(3, 9), 2)) * [width, height]
            outline = points.round(rng.integers(3)).reshape(2, -1).tolist()
            if rng.random() < 0.2:
                pixels = np.asfortranarray(rng.random((height, width)) < 0.02, np.uint8)
                outline = coco_mask.encode(pixels)
                outline["counts"] = outline["counts"].decode()
            box, area = rng.uniform(0, 30, 4).tolist(), rng.uniform(0, 99)
            facts = {"id": len(annotations), "image_id": image_id, "category_id": 1, "iscrowd": 0}
            annotations.append({**facts, "bbox": box, "area": area, "segmentation": outline})
    categories = [{"id": 1, "name": "thing"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances.json").write_text(json.dumps(document))
    return folder / "instances.json"


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_coco_equals_pycocotools(tmp_path, real_data):
    for path in [write_coco(tmp_path), *([real_data / "coco/instances.json"] if real_data else [])]:
        want = COCO(path)
        with ce.coco(path, masks=True).loader(format="numpy") as loader:
            for got, image_id in zip(loader, sorted(want.imgs), strict=True):
                objects = want.imgToAnns[image_id]
                assert (got["key"], got["image_id"]) == (want.imgs[image_id]["file_name"], image_id)
                for field, name in {
                    "labels": "category_id",
                    "ids": "id",
                    "iscrowd": "iscrowd",
                }.items():
                    assert got[field].tolist() == [o[name] for o in objects]
                boxes = np.array([o["bbox"] for o in objects], np.float32).reshape(-1, 4)
                boxes[:, 2:] += boxes[:, :2]
                np.testing.assert_array_equal(got["boxes"], boxes)
                np.testing.assert_array_equal(got["area"], np.float32([o["area"] for o in objects]))
                for mask, o in zip(got["masks"], objects, strict=True):
                    if isinstance(o["segmentation"], list) and len(o["segmentation"][0]) == 4:
                        assert not mask.any()  # pycocotools cannot take a polygon of two points.
                    else:
                        assert np.array_equal(mask, want.annToMask(o)), o


def test_coco_with_text_ids_equals_pycocotools(tmp_path):
    names = ["b7", "007", "1e3", "é", "10"]
    images = [{"id": name, "file_name": f"{name}.jpg"} for name in names]
    categories = [{"id": "dog", "name": "Dog"}, {"id": "cat", "name": "Cat"}]
    annotations = [
        {"id": f"a-{i}", "image_id": names[i % 4], "category_id": categories[i % 3 % 2]["id"]}
        | {"bbox": [i, 0, 1, 1]}
        for i in range(9)
    ]
    for entry in images:
        (tmp_path / entry["file_name"]).touch()
    document = {"images": images, "annotations": annotations, "categories": categories}
    (tmp_path / "a.json").write_text(json.dumps(document))
    want = COCO(tmp_path / "a.json")
    with ce.coco(tmp_path / "a.json").loader(format="numpy") as loader:
        got, classes = list(loader), list(loader.classes)
    assert classes == ["N/A", "Cat", "Dog"]
    assert [s["image_id"] for s in got] == ["10", "007", "1e3", "b7", "é"]
    for s in got:
        objects = want.imgToAnns[s["image_id"]]
        assert [annotations[i] for i in s["ids"]] == objects
        assert s["boxes"][:, 0].tolist() == [o["bbox"][0] for o in objects]
        assert [classes[i] for i in s["labels"]] == [
            want.cats[o["category_id"]]["name"] for o in objects
        ]


@pytest.mark.parametrize("scratch", [".", "missing"])
def test_coco_groups_many_scattered_annotations(tmp_path, monkeypatch, scratch):
    """They outgrow the scan's buffer, with and without a folder for its temporary file."""
    images = [{"id": i, "file_name": "a.jpg", "width": 9, "height": 9} for i in range(7)]
    box = {"category_id": 1, "bbox": [1 / 3] * 4}
    boxes = [{"id": i, "image_id": i % 7, **box} for i in range(9000)]
    (tmp_path / "a.jpg").touch()
    (tmp_path / "a.json").write_text(json.dumps({"images": images, "annotations": boxes}))
    monkeypatch.setenv("TMPDIR", str(tmp_path / scratch))
    with ce.coco(tmp_path / "a.json").batch(1).loader(format="numpy") as loader:
        ids = [batch["ids"][0].tolist() for batch in loader]
    assert ids == [list(range(i, 9000, 7)) for i in range(7)]


def test_coco_boxes_and_masks_follow_the_image(tmp_path):
    source = ce.coco(write_coco(tmp_path), masks=True).map(image.decode())
    for plain, flipped in zip(
        samples(source), samples(source.map(image.random_flip(p=1))), strict=True
    ):
        np.testing.assert_array_equal(flipped["masks"], plain["masks"][:, :, ::-1])
        np.testing.assert_allclose(
            flipped["boxes"][:, 0], plain["image"].shape[1] - plain["boxes"][:, 2], atol=1e-4
        )


@pytest.mark.slow
def test_the_ssd_example(repo, engine, tmp_path, real_data):
    path = real_data / "coco/instances.json" if real_data else write_coco(tmp_path)
    text = (repo / "examples/ssd.yaml").read_text()
    document = tmp_path / "ssd.yaml"
    document.write_text(text.replace("coco/annotations/instances_train2017.json", str(path)))
    want, counts, digests = COCO(path), {}, []
    labels = {
        entry["file_name"]: {o["category_id"] for o in want.imgToAnns[image_id]}
        for image_id, entry in want.imgs.items()
    }
    for options in [{}, {"workers": 1, "optimize": "none"}]:
        digests.append([])
        with ce.load(document).loader(format="numpy", **options) as loader:
            for batch in loader:
                fields = [batch[name] for name in ("key", "image", "boxes", "labels")]
                for key, pixels, boxes, kept in zip(*fields, strict=True):
                    assert (pixels.dtype, len(pixels)) == (np.float32, 3)
                    assert 0 <= pixels.min() <= pixels.max() <= 1
                    assert boxes.shape == (len(kept), 4)
                    assert set(kept) <= labels[key]
                    assert (boxes[:, :2] >= 0).all()
                    assert (boxes[:, 2:] - boxes[:, :2] >= 1).all()
                    assert (boxes[:, 2:] <= pixels.shape[:0:-1]).all()
                    counts[key] = len(boxes)
                    digests[-1].append((key, zlib.crc32(pixels), boxes.tolist()))
    assert digests[0] == digests[1]
    assert counts.keys() == labels.keys()
    assert len(set(counts.values())) > 1


def test_read_file_finds_a_name_as_macos_spells_it(tmp_path):
    (tmp_path / "e\u0301.bin").write_bytes(b"x")
    (tmp_path / "m.jsonl").write_text(json.dumps({"path": "\u00e9.bin"}))
    assert samples(ce.jsonl(tmp_path).read_file(root=tmp_path))[0]["data"] == b"x"


def test_examples_in_the_manual(repo, run_pipeline, tmp_path):
    (tmp_path / "reviews.csv").write_text("Reviews\nzip;stars\n12345;4\n")
    os.mkdir(tmp_path / "shards")
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg")
    for i in range(4):
        with webdataset.TarWriter(str(tmp_path / f"shards/train-{i:03}.tar")) as writer:
            writer.write({"__key__": "a", "jpg": (tmp_path / "a.jpg").read_bytes(), "cls": i})
    os.makedirs(tmp_path / "photos/cats")
    Image.new("RGB", (8, 8)).save(tmp_path / "photos/cats/1.jpg")
    (tmp_path / "manifest.jsonl").write_text('{"file": "cats/1.jpg", "label": 0}\n' * 2)
    objects = {"bbox": [[1, 1, 2, 2]], "category": [3], "keypoints": [[1, 1, 2] * 3]}
    table = pa.table({"image": [(tmp_path / "a.jpg").read_bytes()], "objects": [objects]})
    pq.write_table(table, tmp_path / "detection.parquet")
    pages = {"sources": [4, 4], "tables": [1], "annotations": [1], "stores": [2]}
    for page, samples in pages.items():
        examples = re.findall(
            r"```yaml\n(.*?)```", (repo / f"docs/{page}.md").read_text(), re.DOTALL
        )
        assert [run_pipeline(example).summary["samples"] for example in examples] == samples
