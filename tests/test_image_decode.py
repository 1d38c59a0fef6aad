"""image.decode against Pillow, on every form of file that it reads, and on broken ones."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

import cedar_engine as ce

RNG = np.random.default_rng(0)


def picture(mode="RGB", size=(53, 38)):
    coarse = Image.fromarray(RNG.integers(0, 256, (9, 11, 4), np.uint8))
    bands = [band.resize(size, Image.Resampling.BICUBIC) for band in coarse.split()]
    return Image.merge("RGBA", bands).convert(mode) if "A" in mode else _opaque(bands, mode)


def _opaque(bands, mode):
    if mode == "CMYK":
        return Image.merge("CMYK", bands)
    return Image.merge("RGB", bands[:3]).convert(mode)


def encode(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


@pytest.fixture
def decode(run_pipeline, tmp_path_factory):
    """decode({name: bytes}, **params) returns {name: array} for the files that were not skipped."""

    def run(files, status=0, on_error="fail", **params):
        folder = tmp_path_factory.mktemp("files")
        for name, data in files.items():
            (folder / name).write_bytes(data)
        steps = [{"image.decode": params, "field": "data"}, {"batch": {"size": 1}}]
        document = {"source": {"files": {"path": folder}}, "steps": steps, "on_error": on_error}
        done = run_pipeline(document, status=status)
        if status:
            return done.stderr
        assert "panic" not in done.stderr
        return {str(b["key"][0]): b["data"][0] for b in done.batches if len(b.get("key", ()))}

    return run


def assert_as_pillow(decode, files, pillow_mode="RGB", **params):
    got = decode(files, **params)
    wrong = []
    for name, data in files.items():
        image = Image.open(io.BytesIO(data))
        if image.mode.startswith("I"):  # Pillow would clip these, where they need scaling.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if params.get("exif", True):
            image = ImageOps.exif_transpose(image)
        if not np.array_equal(got[name], np.atleast_3d(image.convert(pillow_mode))):
            wrong.append(name)
    assert not wrong


def resampled(jpeg, factors, size):
    """Relabels a JPEG's blocks as another subsampling, one that Pillow cannot write."""
    data, at = bytearray(jpeg), jpeg.index(b"\xff\xc0")
    data[at + 5 : at + 9] = struct.pack(">HH", size[1], size[0])
    data[at + 11] = factors
    return bytes(data)


def jpegs():
    files = {
        f"{subsampling}-{name}": encode(picture(), "JPEG", subsampling=subsampling, **options)
        for subsampling in range(3)
        for name, options in {
            "baseline": {},
            "best": {"quality": 100, "optimize": True},
            "progressive": {"progressive": True},
            "restarts": {"restart_marker_blocks": 3},
        }.items()
    }
    cmyk = encode(picture("CMYK"), "JPEG")
    transform = cmyk.index(b"Adobe") + 11
    return files | {
        "grey": encode(picture("L"), "JPEG"),
        "rgb": encode(picture(), "JPEG", keep_rgb=True),
        "cmyk": cmyk,
        "ycck": cmyk[:transform] + b"\x02" + cmyk[transform + 1 :],
        "440": resampled(encode(picture(size=(64, 32)), "JPEG", subsampling=1), 0x12, (31, 61)),
        "411": resampled(encode(picture(size=(64, 32)), "JPEG", subsampling=2), 0x41, (61, 31)),
        "1x1": encode(picture(size=(1, 1)), "JPEG"),
        "10000x3": encode(picture(size=(10000, 3)), "JPEG"),
        "bytes-after": encode(picture(), "JPEG") + b"\0trailer",
    }


def bmp(depth, rows, width, height, storage=0, table=b"", core=False):
    info = struct.pack("<IiiHHI20x", 40, width, height, 1, depth, storage)
    if core:
        info = struct.pack("<IHHHH", 12, width, height, 1, depth)
    start = 14 + len(info) + len(table)
    return struct.pack("<2sI4xI", b"BM", start + len(rows), start) + info + table + rows


def bmps():
    noise, masks565 = RNG.bytes(1024), struct.pack("<3I", 0xF800, 0x7E0, 0x1F)
    runs = bytes([3, 0x17, 0, 4, 1, 2, 3, 4, 1, 9, 0, 0, 8, 0x5A, 0, 1])
    runs4 = bytes([4, 0x17, 0, 4, 0x12, 0x34, 0, 0, 8, 0x5A, 0, 1])
    return {
        "555": bmp(16, noise, 7, 9),
        "565": bmp(16, noise, 7, 9, 3, masks565),
        "top-down": bmp(24, noise, 7, -9),
        "4-bit": bmp(4, noise, 7, 9, table=noise[:64]),
        "os2": bmp(8, noise, 7, 9, table=noise[:768], core=True),
        "rle8": bmp(8, runs, 8, 2, 1, noise),
        "rle4": bmp(4, runs4, 8, 2, 2, noise[:64]),
    }


def netpbms():
    noise = RNG.bytes(7 * 5 * 6)
    return {
        "plain-pbm": b"P1\n# made by hand\n4 2\n0110\n1 0 0 1",
        "plain-pgm": b"P2 3 2 15\n0 3 7 # a row\n8 14 15\n",
        "plain-ppm": b"P3\r\n2 1\r\n1000\r\n0 100 500 900 999 1000\r\n",
        "ppm-starting-with-spaces": b"P6 2 1 255\n \n\t#ab",
        "ppm-of-6-bits": b"P6 7 5 63\n" + bytes(byte % 64 for byte in noise),
        "ppm-of-16-bits": b"P6 7 5 65535\n" + noise,
        "pgm-of-16-bits": b"P5 7 5 65535\n" + noise,
    }


def other_formats():
    modes = {
        "PNG": ["1", "L", "LA", "P", "RGB", "RGBA"],
        "BMP": ["1", "L", "P", "RGB", "RGBA"],
        "GIF": ["L", "P"],
        "TIFF": ["1", "L", "P", "RGB", "RGBA"],
        "PPM": ["1", "L", "RGB"],
        "WEBP": ["RGB", "RGBA"],
    }
    files = {f"{k}-{m}.JPEG": encode(picture(m), k) for k in modes for m in modes[k]}
    frames = {"save_all": True, "append_images": [picture()]}
    wide = Image.fromarray(RNG.integers(0, 65536, (9, 7), np.uint16))
    palette = picture("P")
    for compression in ("tiff_lzw", "tiff_adobe_deflate", "packbits"):
        files[compression] = encode(picture(), "TIFF", compression=compression)
    for size in ((1, 1), (2, 2), (17, 16), (16, 33)):
        files[f"webp-{size}"] = encode(picture(size=size), "WEBP", quality=30)
    return files | {
        "lossless-webp": encode(picture("RGBA"), "WEBP", lossless=True),
        "animated-webp": encode(picture(), "WEBP", **frames),
        "noisy-gif": encode(Image.fromarray(RNG.integers(0, 256, (150, 200), np.uint8)), "GIF"),
        "flat-gif": encode(Image.new("L", (300, 200), 9), "GIF", interlace=False),
        "animated-gif": encode(picture(), "GIF", **frames),
        "animated-png": encode(picture(), "PNG", **frames),
        "transparent-gif": encode(palette, "GIF", transparency=palette.getpixel((0, 0))),
        "transparent-png": encode(palette, "PNG", transparency=bytes(range(200))),
        "no-end-png": encode(picture(), "PNG")[:-12],
        "fax": encode(picture("1"), "TIFF", compression="group4"),
        "16-bit-png": encode(wide, "PNG"),
        "16-bit-tiff": encode(wide, "TIFF"),
    }


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
@pytest.mark.parametrize(
    ("mode", "pillow_mode"), [("rgb", "RGB"), ("gray", "L"), ("rgb_alpha", "RGBA")]
)
def test_every_form_equals_pillow(decode, mode, pillow_mode):
    assert_as_pillow(decode, jpegs() | bmps() | netpbms() | other_formats(), pillow_mode, mode=mode)


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
def test_real_files_equal_pillow(decode, photos, real_data):
    paths = sorted(photos.glob("*/*"))[::4]
    if real_data:
        paths += real_data.glob("image-forms/*/*.[jp][pn]g")
    assert_as_pillow(decode, {path.name: path.read_bytes() for path in paths})


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def oriented(image, n):
    """The image with the orientation n, in each place where Pillow finds one."""

    def png_text(add, keyword, text, **options):
        info = PngImagePlugin.PngInfo()
        add(info, keyword, text, **options)
        return encode(image, "PNG", pnginfo=info)

    def entry(kind, count, value):
        tiff = b"II*\0" + struct.pack("<IHHHII4xII", 8, 1, 0x0112, kind, count, value, 2 * n, 2)
        return encode(image, "JPEG", exif=b"Exif\0\0" + tiff)

    exif, text, itxt = exif_of(n), PngImagePlugin.PngInfo.add_text, PngImagePlugin.PngInfo.add_itxt
    attribute, element = f'<x tiff:Orientation="{n}"/>', f"<tiff:Orientation>{n}</tiff:Orientation>"
    profile = f"\nexif\n{len(exif.tobytes()):8}\n{exif.tobytes().hex(chr(10), -9)}\n"
    files = {kind: encode(image, kind, exif=exif) for kind in ("JPEG", "PNG", "WEBP", "TIFF")}
    files |= {
        "mpo": encode(image, "MPO", exif=exif, save_all=True, append_images=[image]),
        "long": entry(4, 1, n),
        "signed": entry(8, 1, n),
        "rational": entry(5, 1, 26),
        "jpeg-xmp": encode(image, "JPEG", xmp=attribute.encode()),
        "exif-before-xmp": encode(image, "JPEG", exif=exif, xmp=b'tiff:Orientation="3"'),
        "webp-xmp": encode(image, "WEBP", xmp=element.encode()),
        "png-xmp": png_text(itxt, "XML:com.adobe.xmp", element),
        "png-packed-xmp": png_text(itxt, "XML:com.adobe.xmp", attribute, zip=True),
        "png-profile": png_text(text, "Raw profile type exif", profile),
        "png-packed-profile": png_text(text, "Raw profile type exif", profile, zip=True),
    }
    return {f"{name}-{n}": data for name, data in files.items()}


def test_photos_are_turned_upright_unless_exif_is_false(decode):
    image = picture()
    files = {name: data for n in range(10) for name, data in oriented(image, n).items()}
    assert_as_pillow(decode, files)
    assert_as_pillow(decode, files, "L", mode="gray")
    stored = decode(files, exif=False)
    for name in files:  # Pillow turns a TIFF as it loads it.
        unturned = files[name.rpartition("-")[0] + "-1"]
        np.testing.assert_array_equal(stored[name], Image.open(io.BytesIO(unturned)), name)

    garbled = [b"junk", b"MM\0*\xff\xff\xff\xff", b"II*\0\x08\0\0\0\xff\xff\x12\x01"]
    files = {str(i): encode(image, "JPEG", exif=b"Exif\0\0" + g) for i, g in enumerate(garbled)}
    for got in decode(files).values():
        np.testing.assert_array_equal(got, Image.open(io.BytesIO(files["0"])))


def test_a_region_of_a_turned_photo_equals_pillows_crop(run_pipeline, tmp_path):
    """Both settings use one disk cache, which must not confuse them."""
    image = picture(size=(210, 150))
    for n in range(1, 9):
        (tmp_path / f"{n}.jpg").write_bytes(encode(image, "JPEG", exif=exif_of(n)))
    for params in ({"exif": False}, {}):
        steps = [{"image.decode": params}, {"image.pad": [-17, -70, -50, -9]}]
        document = {
            "source": {"files": {"path": "*.jpg"}},
            "steps": [*({**step, "field": "data"} for step in steps), {"batch": 1}],
            "tuning": {"cache": {"dir": tmp_path / "cache"}},
        }
        for batch in run_pipeline(document, "--epochs", 3).batches:
            want = Image.open(tmp_path / str(batch["key"][0]))
            want = np.asarray(want if params else ImageOps.exif_transpose(want))
            np.testing.assert_array_equal(batch["data"][0], want[70:-9, 17:-50])


@pytest.mark.parametrize("mode", ["rgb", "rgb_alpha"])
def test_regions_of_webps_equal_whole_decodes_and_fail_alike(run_pipeline, tmp_path, mode):
    rng = np.random.default_rng(1)
    for i in range(60):
        size = tuple(rng.integers(24, 90, 2).tolist())
        image = picture("RGBA" if i % 2 else "RGB", size)
        data = bytearray(encode(image, "WEBP", lossless=i % 3 == 0, quality=i, method=0))
        if i >= 12:  # Late damage, which a crop near the top does not reach.
            at = int(len(data) * rng.uniform(0.5, 0.95))
            data[at:] = rng.bytes(len(data) - at)
        (tmp_path / f"{i}.webp").write_bytes(data)
    steps = [{"image.decode": {"mode": mode}}, {"image.random_crop": {"size": [9, 12]}}]
    document = {
        "source": {"files": {"path": "*.webp"}},
        "steps": [*({**step, "field": "data"} for step in steps), {"batch": 60}],
        "on_error": {"skip": {"max_fraction": 1}},
    }
    whole = run_pipeline(document, "--epochs=8", "--optimize=none")
    parts = run_pipeline(document, "--epochs=8", "--optimize=fuse,index")
    assert 12 * 8 < len(whole.column("key")) < 55 * 8
    assert parts.digest == whole.digest

    steps = [
        ce.image.decode(mode=mode, field="data"),
        ce.image.random_crop([9, 12], field="data"),
    ]
    sound = ce.files(tmp_path / "?.webp").map(*steps)
    with sound.loader(optimize="fuse,index") as loader:
        assert sum(1 for _ in range(3) for _ in loader) == 30
        assert loader.stats()["cache"]["index_hits"] > 10


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
def test_a_gif_frame_may_be_larger_than_its_screen(decode):
    files, palette = {}, picture("P")
    for name, options in {"plain": {}, "clear": {"transparency": 3, "comment": "x" * 300}}.items():
        whole = encode(palette, "GIF", **options)
        frame = whole.index(b"," + struct.pack("<4H", 0, 0, *palette.size))
        for screen, corner in [((9, 9), (0, 0)), ((80, 9), (3, 5)), ((53, 38), (7, 0))]:
            data = bytearray(whole)
            struct.pack_into("<2H", data, 6, *screen)
            struct.pack_into("<2H", data, frame + 1, *corner)
            files[f"{name}-{screen}"] = bytes(data)
    assert_as_pillow(decode, files)
    assert_as_pillow(decode, files, "RGBA", mode="rgb_alpha")


def test_a_jpeg_may_lack_its_end_marker(decode):
    whole = {str(p): encode(picture(), "JPEG", progressive=p) for p in (False, True)}
    got = decode({name: data[:-2] for name, data in whole.items()})
    for name, data in whole.items():
        np.testing.assert_array_equal(got[name], Image.open(io.BytesIO(data)))


def test_sixteen_bits_are_scaled_and_mask_ids_kept(decode):
    ids = np.array([[0, 1], [255, 1]], np.uint8)
    palette = Image.fromarray(ids).convert("P")
    palette.putpalette(RNG.bytes(768))
    wide = {"wide": encode(Image.fromarray(np.full((2, 2), 40000, np.uint16)), "PNG")}
    assert (decode(wide)["wide"] == 156).all()
    assert (decode(wide, mode="mask")["wide"] == 40000).all()
    files = {"palette": encode(palette, "PNG"), "grey": encode(Image.fromarray(ids), "PNG")}
    masks = decode(files, mode="mask")
    assert [masks[name].tolist() for name in files] == [ids.tolist()] * 2
    assert "use mode rgb" in decode({"colour": encode(picture(), "PNG")}, status=1, mode="mask")


def huge_png():
    data = bytearray(encode(picture(), "PNG"))
    data[16:24] = struct.pack(">II", 60000, 60000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def cut(kind, **options):
    data = encode(picture(size=(200, 150)), kind, **options)
    return data[: len(data) * 6 // 10]


BROKEN = {
    "empty.jpg": (b"", "empty"),
    "page.jpg": (b"<html>Not found</html>", "<html>"),
    "huge.jpg": (resampled(encode(picture(), "JPEG"), 0x22, (60000, 60000)), "178956970 pixels"),
    "cut.avif": (cut("AVIF"), "cut short"),
    "b.jpg": (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic", "is HEIC"),
    "c.jpg": (encode(picture(), "JPEG2000"), "is JPEG 2000"),
    "huge.ppm": (b"P6 60000 60000 255\n", "max_pixels"),
    "cut.ppm": (cut("PPM"), "cut short"),
    "huge.png": (huge_png(), "max_pixels"),
    "progressive.jpg": (cut("JPEG", progressive=True), "cut short"),
    **{f"cut.{k}": (cut(k), "cut short") for k in ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")},
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_its_step_and_cause(decode, name):
    data, cause = BROKEN[name]
    message = decode({name: data}, status=1)
    assert name in message and "image.decode" in message and cause in message


def test_broken_files_can_be_skipped(decode):
    files = {name: data for name, (data, _) in BROKEN.items()} | {"ok": encode(picture(), "PNG")}
    assert list(decode(files, on_error={"skip": {"max_fraction": 1}})) == ["ok"]
