"""image.decode on the forms of TIFF, against Pillow and the arrays that tifffile wrote."""

import io
import itertools

import numpy as np
import pytest
import tifffile
from PIL import Image
from test_image_decode import assert_as_pillow, decode, encode, exif_of, picture  # noqa: F401

# ruff: noqa: F811 (decode is a fixture)

RNG = np.random.default_rng(0)
SKIP = {"skip": {"max_fraction": 1}}


def written(array, **options):
    out = io.BytesIO()
    if array.ndim == 3:
        options.setdefault("photometric", "rgb")
    if options.get("planarconfig") == "separate":
        array = np.moveaxis(array, 2, 0)
    tifffile.imwrite(out, array, **options)
    return out.getvalue()


def pillows_forms():
    files = {}
    for mode in ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK"):
        for scheme in ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits", "lzma", "zstd"):
            files[f"{mode}-{scheme}"] = encode(picture(mode), "TIFF", compression=scheme)
    for mode, rows in itertools.product(("L", "LA", "RGB", "RGBA", "CMYK", "YCbCr"), (16, 64)):
        options = {"compression": "jpeg", "tiffinfo": {278: rows}}
        files[f"{mode}-jpeg-{rows}"] = encode(picture(mode), "TIFF", **options)
    for scheme, order, zero in itertools.product(("group3", "group4", "tiff_lzw"), (1, 2), (0, 1)):
        options = {"compression": scheme, "tiffinfo": {266: order, 262: zero, 278: 9}}
        files[f"bits-{scheme}-{order}-{zero}"] = encode(picture("1"), "TIFF", **options)
    rgb, cmyk, grey = (np.asarray(picture(mode)) for mode in ("RGB", "CMYK", "L"))
    for sampling, tile in itertools.product([(1, 1), (2, 1), (2, 2)], [None, (16, 32)]):
        options = {"subsampling": sampling, "tile": tile, "rowsperstrip": 16}
        files[f"jpeg-{sampling}-{tile}"] = written(rgb, compression="jpeg", **options)
    for bits in (2, 4):
        files[f"{bits}-bits"] = written(grey >> 8 - bits, bitspersample=bits)
    flat = Image.new("RGB", (300, 200), (7, 7, 7))
    noise = Image.fromarray(RNG.integers(0, 4, (200, 300, 3), np.uint8))
    return files | {
        "long-strings": encode(flat, "TIFF", compression="tiff_lzw"),
        "full-tables": encode(noise, "TIFF", compression="tiff_lzw", tiffinfo={317: 2}),
        "big-turned": encode(picture(), "TIFF", big_tiff=True, exif=exif_of(6)),
        "premultiplied": written(cmyk, extrasamples=["assocalpha"]),
        "no-alpha": written(cmyk, extrasamples=["unspecified"]),
        "deep-cmyk": written(cmyk.astype(np.uint16) * 251, photometric="separated"),
        "inverted": written(grey, photometric="miniswhite"),
    }


@pytest.mark.parametrize(("mode", "pillow_mode"), [("rgb", "RGB"), ("rgb_alpha", "RGBA")])
def test_pillows_forms_equal_pillow(decode, mode, pillow_mode):
    assert_as_pillow(decode, pillows_forms(), pillow_mode, mode=mode)


def test_ycbcr_without_jpeg_is_within_a_level(decode):
    data = encode(picture("YCbCr"), "TIFF", compression="tiff_lzw")
    want = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"), int)
    assert np.abs(decode({"a": data})["a"] - want).max() <= 1


def layouts(count):
    """Yields seeded files of every layout, each with the pixels that it holds."""
    rng = np.random.default_rng(1)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    for _ in range(count):
        shape = (*rng.integers(5, 50, 2), *pick((), (3,), (4,)))
        want = rng.integers(0, 256, shape, np.uint8)
        dtype = pick("u1", "u1", "u2", "i2", "u4", "i4", "f2", "f4", "f8")
        array = want / 255 if dtype[0] == "f" else want.astype(int) * (257 if dtype == "u2" else 1)
        compression = pick(None, "lzw", "zlib", "packbits", "zstd", "lzma")
        data = written(
            array.astype(dtype),
            compression=compression,
            predictor=compression not in (None, "packbits") and pick(False, True),
            planarconfig=pick("contig", "separate") if len(shape) == 3 else None,
            tile=pick(None, (16, 16), (32, 64)),
            rowsperstrip=pick(1, 7, 100),
            byteorder=pick("<", ">"),
            bigtiff=pick(False, True),
        )
        yield data, np.asarray(Image.fromarray(want).convert("RGBA"))


def test_every_layout_gives_what_was_written(decode):
    cases = list(layouts(100))
    got = decode({str(i): data for i, (data, _) in enumerate(cases)}, mode="rgb_alpha")
    assert [i for i, (_, want) in enumerate(cases) if not np.array_equal(got[str(i)], want)] == []


def test_floats_are_never_clipped_or_black_in_silence(decode):
    ramp = np.linspace(0, 1, 60, dtype=np.float32).reshape(6, 10)
    levels = written(ramp * 255)
    got = decode({"unit": written(ramp), "levels": levels}, mode="gray")
    np.testing.assert_array_equal(got["unit"][..., 0], np.floor(ramp.astype(float) * 255 + 0.5))
    np.testing.assert_array_equal(
        got["levels"][..., 0], Image.open(io.BytesIO(levels)).convert("L")
    )

    holed = np.where(ramp > 0, ramp, np.nan)
    unclear = [ramp * 1.2, ramp * 3000, ramp - 0.5, holed, (ramp * 900 - 300).astype(np.int16)]
    files = {str(i): written(array) for i, array in enumerate(unclear)}
    assert list(decode(files | {"ok": levels}, on_error=SKIP)) == ["ok"]
    message = decode({"a": files["1"]}, status=1)
    assert "from 0 to 3000" in message and "value_range" in message
    got = decode(files, mode="gray", value_range=[-100, 500])
    for i, array in enumerate(unclear):
        want = np.nan_to_num((array.astype(float) + 100) * 255 / 600).clip(0, 255)
        assert np.abs(got[str(i)][..., 0] - want).max() <= 0.501
    assert "value_range" in decode(files, status=2, value_range=[1, 1])


def test_masks_keep_their_ids(decode):
    ids = RNG.integers(0, 200, (5, 7))
    arrays = {kind: ids.astype(kind) for kind in ("u1", "f4")}
    arrays |= {"u2": (ids * 300).astype("u2"), "i4": (ids * 1000 - 1).astype("i4")}
    files = {kind: written(array, compression="lzw") for kind, array in arrays.items()}
    files["palette"] = written(arrays["u1"], colormap=RNG.integers(0, 65536, (3, 256), np.uint16))
    for name, got in decode(files, mode="mask").items():
        assert got.dtype == (np.uint8 if name in ("u1", "palette") else np.int32)
        np.testing.assert_array_equal(got, arrays.get(name, ids))
    assert "whole numbers" in decode({"a": written(ids / 7)}, status=1, mode="mask")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"photometric": "cielab"}, "Lab"),
        ({"photometric": "minisblack", "planarconfig": "contig"}, "3 channels"),
        ({"compression": "jpeg2000"}, "JPEG 2000"),
        ({"tile": (16, 4096), "compression": "zlib"}, "tiles of 4096 x 16"),
    ],
)
def test_other_forms_are_refused_by_name(decode, options, cause):
    assert cause in decode({"a": written(np.asarray(picture()), **options)}, status=1)


def assert_survives_damage(decode, originals, count, **params):
    """A cut file is whole or an error. Flipped bits may change pixels, but always in one way."""
    rng = np.random.default_rng(2)
    files = {f"whole-{i}": data for i, data in enumerate(originals)}
    for n in range(count):
        i = n % len(originals)
        data = bytearray(originals[i])
        files[f"cut{n}-{i}"] = bytes(data[: rng.integers(len(data))])
        for at in rng.integers(0, len(data) if n % 2 else min(len(data), 400), 3):
            data[at] ^= 1 << rng.integers(8)
        files[f"flipped{n}-{i}"] = bytes(data)
    got, again = (decode(files, on_error=SKIP, max_pixels=1 << 20, **params) for _ in range(2))
    assert len(originals) < len(got) < len(files) and got.keys() == again.keys()
    for name, pixels in got.items():
        whole = got["whole-" + name.partition("-")[2]]
        assert np.array_equal(pixels, again[name] if "flipped" in name else whole), name


def test_damaged_files_fail_only_their_samples(decode):
    originals = [*pillows_forms().values(), *(data for data, _ in layouts(40))]
    assert_survives_damage(decode, originals, 200)
