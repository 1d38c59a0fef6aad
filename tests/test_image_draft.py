"""image.decode's draft against Pillow's, and under every plan."""

import json
import subprocess
import tarfile

import numpy as np
import pytest
from PIL import Image

DRAFT = {"image.decode": {"draft": True}}
SIZE = (40, 30)
RESIZE = {"image.resize": {"size": SIZE[::-1], "pillow": True}}
ONE = {"batch": {"size": 1}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, photos):
    """Sizes for each reduction, most of them no multiple of it, in each coding."""
    folder = tmp_path_factory.mktemp("draft")
    (folder / "all").mkdir()
    photo = Image.open(sorted(photos.glob("*/*.jpg"))[0]).convert("RGB")
    sizes = [(637, 421), (640, 424), (301, 203), (150, 410), (79, 90)]
    for i, size in enumerate(sizes * 3):
        image = photo.crop((0, 0, *size)).convert("L" if i == 5 else "RGB")
        image.save(folder / f"all/{i:02}.jpg", subsampling=i % 3, progressive=i % 4 == 0)
    return folder


def document(folder, *steps, **more):
    return {"source": {"image_folder": {"path": folder}}, "steps": [*steps, ONE], **more}


def drafted(file, crop=None):
    image = Image.open(file)
    width, height = image.size
    w, h = crop or image.size
    x, y = round((width - w) / 2), round((height - h) / 2)
    fits = max(min(w // SIZE[0], h // SIZE[1]), 1)
    _, whole = image.draft("RGB", (max(width // min(fits, 8), 1), max(height // min(fits, 8), 1)))
    scale = round(width / whole[2])
    if scale == 1:
        return image.convert("RGB").crop((x, y, x + w, y + h)).resize(SIZE, Image.BILINEAR)
    box = (x / scale, y / scale, (x + w) / scale, (y + h) / scale)
    return image.convert("RGB").resize(SIZE, Image.BILINEAR, box=box)


def test_a_resize_equals_pillows_draft(run_pipeline, folder):
    got = run_pipeline(document(folder, DRAFT, RESIZE)).column("image")
    for i, file in enumerate(sorted(folder.glob("*/*"))):
        tall = i % 5 == 3  # Pillow then resizes the height first, which rounds otherwise.
        assert np.abs(got[i].astype(int) - np.asarray(drafted(file))).max() <= tall, file


def test_a_crop_is_the_box_of_pillows_resize(run_pipeline, folder):
    crop = {"image.center_crop": {"size": [131, 171]}}
    got = run_pipeline(document(folder, DRAFT, crop, RESIZE)).column("image")
    for i, file in enumerate(sorted(folder.glob("*/*"))):
        if i % 5 < 3:  # The others are padded.
            assert np.array_equal(got[i], drafted(file, (171, 131))), file


@pytest.mark.parametrize("orientation", [2, 3, 6, 7])
def test_a_turned_photo_is_the_stored_one_turned(run_pipeline, folder, tmp_path, orientation):
    (tmp_path / "in/all").mkdir(parents=True)
    file, exif = tmp_path / "in/all/0.jpg", Image.Exif()
    exif[0x0112] = orientation
    Image.open(folder / "all/00.jpg").save(file, exif=exif)
    square = {"image.resize": {"size": [40, 40], "pillow": True}}
    (got,) = run_pipeline(document(tmp_path / "in", DRAFT, square)).column("image")
    image = Image.open(file)
    _, box = image.draft("RGB", (40, 40))
    turn = {2: Image.FLIP_LEFT_RIGHT, 3: Image.ROTATE_180, 6: Image.ROTATE_270, 7: Image.TRANSVERSE}
    want = image.resize((40, 40), Image.BILINEAR, box=box).transpose(turn[orientation])
    assert np.abs(got.astype(int) - np.asarray(want)).max() <= 1


def test_every_plan_gives_the_same_bytes(run_pipeline, engine, folder, cache_dir):
    crops = [{"image.center_crop": {"size": 200}}, "image.random_flip"]
    other_field = {"cast": {"dtype": "int32"}, "field": "label"}
    steps = [*crops, other_field, {"image.random_resized_crop": {"size": 16}}, "image.to_float"]
    pipeline = document(folder, DRAFT, *steps, tuning={"cache": {"dir": cache_dir / "samples"}})

    def digest(*flags):
        return run_pipeline(pipeline, "--epochs=2", *flags).digest

    want = digest("--optimize=none")
    assert want != run_pipeline(document(folder, "image.decode", *steps), "--epochs=2").digest
    assert digest() == digest() == digest("--optimize=cache") == want
    command = [engine, "worker", "--listen=127.0.0.1:0", "--json", "--exit-with-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        address = json.loads(worker.stdout.readline())["address"]
        assert digest("--remote", address, "--remote-only") == want


def test_explain_says_where_draft_would_pay_and_where_it_does_nothing(cli, photos, tmp_path):
    def explained(*steps):
        file = tmp_path / "explained.yaml"
        file.write_text(json.dumps({"version": 1, **document(photos, *steps)}, default=str))
        return " ".join(cli("explain", file).stdout.split())

    assert "`draft: true` in image.decode" in explained("image.decode", RESIZE)
    assert "`draft" not in explained("image.decode", {"image.resize": {"size": 400}})
    assert "image.decode (draft)" in explained(DRAFT, RESIZE)
    assert "`draft` does nothing" in explained(DRAFT, "image.grayscale", RESIZE)


def test_with_no_resize_it_changes_nothing(run_pipeline, folder):
    plain = run_pipeline(document(folder, "image.decode", "image.random_flip"))
    assert run_pipeline(document(folder, DRAFT, "image.random_flip")).digest == plain.digest


@pytest.mark.parametrize("optimize", ["all", "none"])
def test_a_mask_decoded_on_the_way_follows_a_turned_photo(run_pipeline, folder, tmp_path, optimize):
    photo, exif = Image.open(folder / "all/00.jpg"), Image.Exif()
    exif[0x0112] = 6
    photo.save(tmp_path / "a.jpg", exif=exif)
    photo.convert("L").save(tmp_path / "a.png")
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name in "a.jpg", "a.png":
            tar.add(tmp_path / name, name)

    def run(draft):
        steps = [
            {"image.decode": {"draft": draft}, "field": "jpg"},
            {"image.decode": {"mode": "mask"}, "field": "png", "id": "mask"},
            {"image.random_resized_crop": {"size": 24}, "field": "jpg"},
        ]
        source = {"webdataset": {"path": "a.tar"}}
        flags = "--epochs=4", f"--optimize={optimize}"
        return run_pipeline({"source": source, "steps": [*steps, ONE]}, *flags)

    got, want = run(True), run(False)
    assert np.array_equal(got.column("png"), want.column("png"))
    assert 0 < np.abs(got.column("jpg").astype(int) - want.column("jpg")).mean() < 4
