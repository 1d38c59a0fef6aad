"""Later epochs decode a JPEG by its seek index, to Pillow's pixels, wherever the index is kept."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

import cedar_engine as ce
from cedar_engine import image

SIDE, CROP = 320, 100
FORMS = [
    {"subsampling": "4:4:4"},
    {"subsampling": "4:2:0", "optimize": True},
    {"subsampling": "4:2:2", "restart_marker_blocks": 5},
    {"mode": "L", "restart_marker_rows": 1},
    {"progressive": True},  # It gets no index.
]
COPIES = 8
FILES, INDEXED = COPIES * len(FORMS), COPIES * (len(FORMS) - 1)
PIXEL_BYTES = SIDE * SIDE * 3
# Without prefetch, epochs do not overlap, so the counts are exact.
IN_TURN = "fuse,index,cache"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("indexed"), np.random.default_rng(0)
    (root / "a").mkdir()
    for i, form in enumerate(FORMS * COPIES):
        options = {"mode": "RGB", "quality": 95, **form}
        noise = Image.fromarray(rng.integers(0, 256, (SIDE, SIDE, 3), np.uint8))
        noise.convert(options.pop("mode")).save(root / f"a/{i:02}.jpg", **options)
    return root


def crops(folder, **cache):
    pipeline = ce.image_folder(folder).map(image.decode(), image.random_crop(CROP)).batch(8)
    return pipeline.tuning(cache=cache)


def epochs(pipeline, count, optimize=IN_TURN):
    """Returns the images, and the cache's counts."""
    with pipeline.loader(optimize=optimize) as loader:
        images = [np.array(batch["image"]) for _ in range(count) for batch in loader]
        return np.concatenate(images), loader.stats()["cache"]


def data_bytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*.jpg"))


@pytest.fixture(scope="module")
def plain(engine, folder):
    return epochs(crops(folder), 3, "none")[0]


def test_an_indexed_crop_has_pillows_pixels(engine, folder):
    pipeline = ce.image_folder(folder).map(image.decode(), image.center_crop(CROP)).batch(8)
    got, counts = epochs(pipeline, 2, "fuse,index")
    box = [(SIDE - CROP) // 2] * 2 + [(SIDE + CROP) // 2] * 2
    want = [Image.open(file).convert("RGB").crop(box) for file in sorted(folder.rglob("*.jpg"))]
    np.testing.assert_array_equal(got, np.stack(want * 2))
    assert (counts["index_hits"], counts["hits"]) == (INDEXED, 0)
    assert 0 < counts["memory_bytes"] < 0.03 * data_bytes(folder)


@pytest.mark.parametrize("cached", [0, 10, FILES])
def test_indexes_get_room_before_pixels_unless_those_all_fit(cached, folder, plain):
    room = int(0.035 * data_bytes(folder) + (cached + 0.5) * (PIXEL_BYTES + 1000))
    got, counts = epochs(crops(folder, memory=room), 3)
    np.testing.assert_array_equal(got, plain)
    assert counts["memory_bytes"] <= room
    assert 2 * cached - 2 <= counts["hits"] <= 2 * cached
    # A few files are first decoded whole, for a cache that then proves full.
    wanted = 2 * (FILES - cached) * INDEXED // FILES
    assert 0.8 * wanted <= counts["index_hits"] <= 1.2 * wanted


def test_no_memory_means_no_index(folder, plain):
    got, counts = epochs(crops(folder, memory=0), 3)
    np.testing.assert_array_equal(got, plain)
    assert not any(counts.values())


def test_indexes_on_disk_serve_later_runs_and_never_change_a_pixel(folder, plain, tmp_path):
    data = shutil.copytree(folder, tmp_path / "data")
    pipeline = crops(data, memory=0, dir=tmp_path / "cache")

    def hits(want):
        got, counts = epochs(pipeline, 1, "fuse,index")
        np.testing.assert_array_equal(got, want)
        return counts["index_hits"]

    assert [hits(plain[:FILES]), hits(plain[:FILES])] == [0, INDEXED]

    slab = max((tmp_path / "cache").rglob("*.slab"), key=os.path.getsize)
    slab.write_bytes(bytes(8) + slab.read_bytes()[8:])
    assert hits(plain[:FILES]) == INDEXED - 1

    # The size and the time stay, and so only the content shows the change.
    file = data / "a/00.jpg"
    before, content = file.stat(), file.read_bytes()
    file.write_bytes(content[:2000] + bytes(50) + content[2050:])
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert hits(epochs(pipeline, 1, "none")[0]) == INDEXED - 1


def test_explain_shows_the_choice(cli, folder, tmp_path):
    def decision(cache):
        steps = ["image.decode", {"image.random_crop": CROP}, {"batch": 8}]
        document = {"source": {"image_folder": {"path": str(folder)}}, "steps": steps}
        path = tmp_path / "pipeline.json"
        path.write_text(json.dumps({**document, "tuning": {"cache": cache}}))
        rules = json.loads(cli("explain", path, "--json").stdout)["rules"]
        (rule,) = (rule for rule in rules if rule["rule"] == "seek_index")
        return rule["applied"], rule["reason"]

    assert decision({"memory": "1MB"})[1].endswith("kB a sample; 100% of the samples fit")
    assert "only for samples that are not cached" in decision({})[1]
    assert decision({"memory": 0}) == (False, "no memory or folder is set aside for it")
