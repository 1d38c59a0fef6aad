"""image.decode on AVIF, against Pillow."""

import io
import itertools
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps
from test_image_decode import decode, encode, exif_of, picture  # noqa: F401
from test_image_tiff import SKIP, assert_survives_damage

# ruff: noqa: F811 (decode is a fixture)


def avif(image, **options):
    return encode(image, "AVIF", speed=10, max_threads=1, **options)


def box(name, *parts):
    body = b"".join(parts)
    return struct.pack(">I", 8 + len(body)) + name + body


def grid(image, side=64):
    """Stores the image in tiles, as phones do."""
    corners = list(itertools.product(range(0, image.height, side), range(0, image.width, side)))
    files = [avif(image.crop((x, y, x + side, y + side))) for y, x in corners]
    layout = struct.pack(">2xBBHH", corners[-1][0] // side, corners[-1][1] // side, *image.size)
    items = [layout, *(file.partition(b"mdat")[2] for file in files)]
    ids, full = range(1, len(items) + 1), bytes(4)
    starts = itertools.accumulate(map(len, items), initial=0)
    places = zip(ids, starts, items, strict=False)
    kinds = (b"grid", *[b"av01"] * len(files))
    meta = [
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", struct.pack(">4xH", 1)),
        box(
            b"iloc",
            struct.pack(">B3xBxH", 1, 0x44, len(items)),
            *(struct.pack(">4H2I", i, 1, 0, 1, at, len(item)) for i, at, item in places),
        ),
        box(
            b"iinf",
            struct.pack(">4xH", len(items)),
            *(box(b"infe", struct.pack(">B3xH2x4sx", 2, i, kinds[i - 1])) for i in ids),
        ),
        box(b"iref", full, box(b"dimg", struct.pack(f">{len(ids) + 1}H", 1, len(files), *ids[1:]))),
        box(
            b"iprp",
            box(
                b"ipco",
                *(box(b"ispe", struct.pack(">4x2I", *s)) for s in (image.size, (side, side))),
                box(b"av1C", files[0].partition(b"av1C")[2][:4]),
            ),
            box(
                b"ipma",
                struct.pack(">4xIHBB", len(items), 1, 1, 1),
                *(struct.pack(">H3B", i, 2, 2, 0x83) for i in ids[1:]),
            ),
        ),
        box(b"idat", *items),
    ]
    return box(b"ftyp", b"avif", full, b"avifmif1") + box(b"meta", full, *meta)


@pytest.fixture(scope="module")
def forms():
    files = {}
    for sampling, span in itertools.product(
        ("4:0:0", "4:2:0", "4:2:2", "4:4:4"), ("full", "limited")
    ):
        files[f"{sampling}-{span}"] = avif(picture(), subsampling=sampling, range=span)
    for size in ((1, 1), (2, 3), (17, 16), (16, 33)):
        files[f"size-{size}"] = avif(picture(size=size))
    for n in range(1, 9):
        files[f"turned-{n}"] = avif(picture(), exif=exif_of(n))
    rgba = np.asarray(picture("RGBA"))
    for bits, matrix, sampling in itertools.product((8, 10, 12), (1, 9), ("yuv420", "yuv444")):
        values = (rgba / 255 * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)
        values = values[..., : 4 if sampling == "yuv444" else 3]
        options = {"bitspersample": bits, "matrix": matrix, "pixelformat": sampling}
        files[f"bits-{bits}-{matrix}-{sampling}"] = imagecodecs.avif_encode(
            values, 80, speed=10, **options
        )
    for matrix in (1, 2, 9):
        data = files["4:2:0-limited"]
        at = data.index(b"nclx") + 9
        files[f"limited-{matrix}"] = data[:at] + bytes([matrix]) + data[at + 1 :]
    clear = picture("RGBA")
    clear.putalpha(clear.getchannel("A").point(lambda level: 128 + level // 2))
    return files | {
        "alpha": avif(picture("RGBA")),
        "premultiplied": avif(clear, alpha_premultiplied=True),
        "lossless": imagecodecs.avif_encode(rgba, 100, speed=10),
        "grain": avif(picture(), advanced={"film-grain-test": "1"}),
        "animated": avif(picture("RGBA"), save_all=True, append_images=[picture("RGBA")]),
        "xmp": avif(picture(), xmp=b'<x tiff:Orientation="6"/>'),
        "grid": grid(picture(size=(150, 100))),
    }


@pytest.mark.parametrize(("mode", "pillow_mode"), [("rgb", "RGB"), ("rgb_alpha", "RGBA")])
def test_every_form_is_close_to_pillow(decode, forms, mode, pillow_mode):
    wrong = {}
    got = decode(forms, mode=mode)
    for name, data in forms.items():
        want = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert(pillow_mode)
        error = np.abs(got[name] - np.asarray(want, int))
        most = 0 if name == "lossless" else 4
        if error.max() > most or error.mean() > 1 or error[..., 3:].max(initial=0) > 1:
            wrong[name] = (int(error.max()), round(float(error.mean()), 2))
    assert not wrong


def test_exif_false_keeps_the_stored_pixels_and_masks_their_levels(decode):
    ids = np.asarray(picture("L"))
    data = avif(Image.fromarray(ids), quality=100, subsampling="4:0:0", exif=exif_of(6))
    np.testing.assert_array_equal(decode({"a": data}, mode="mask", exif=False)["a"], ids)


def test_a_picture_larger_than_its_header_says_is_refused(decode):
    data = avif(picture(size=(200, 150)))
    small = data.replace(struct.pack(">2I", 200, 150), struct.pack(">2I", 20, 15))
    assert "two sizes" in decode({"a": small}, status=1)
    assert "AV1 data" in decode({"a": small}, status=1, max_pixels=1000)
    assert "max_pixels" in decode({"a": data}, status=1, max_pixels=1000)


def test_without_ffmpeg_only_avif_fails_and_is_never_skipped(decode, forms, monkeypatch):
    monkeypatch.setenv("CEDAR_FFMPEG", "none")
    files = {"a": encode(picture(), "TIFF")}
    assert list(decode(files)) == ["a"]
    assert "pip install av" in decode(files | {"b": forms["alpha"]}, status=1, on_error=SKIP)


def test_damaged_files_fail_only_their_samples(decode, forms):
    assert_survives_damage(decode, list(forms.values()), 120, mode="rgb_alpha")
