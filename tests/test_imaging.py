"""Each kind of file gives the picture that a viewer would show."""

import io
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageFile

import cbir
from cbir.imaging.load import FULL_SIZE, decode
from support.raw import dng
from tests.helpers import SHARED, encoded, needs_linux, needs_shared, rms
from tests.pictures import SCENE, tiff

pillow_heif.register_heif_opener()
GREY = SCENE.convert("L")
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"]
T = Image.Transpose
STORED_AS = [T.FLIP_LEFT_RIGHT, T.ROTATE_180, T.FLIP_TOP_BOTTOM, T.TRANSPOSE, T.ROTATE_90]
STORED_AS += [T.TRANSVERSE, T.ROTATE_270]


def assert_shows(data, expected, tolerance=3):
    assert (
        rms(cbir.load_image(data), np.asarray(expected.convert("RGB").resize(FULL_SIZE)))
        < tolerance
    )


def png(width, height, depth, colour_type, rows, *extra):
    header = struct.pack(">IIBB3x", width, height, depth, colour_type)
    chunks = [(b"IHDR", header), *extra, (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)
        for name, body in chunks
    )


@pytest.mark.parametrize("kind", FORMATS)
def test_formats_are_decoded_by_content(kind, tmp_path):
    (tmp_path / "misnamed.jpg").write_bytes(encoded(SCENE, kind))
    assert_shows(tmp_path / "misnamed.jpg", SCENE, 5)


@pytest.mark.parametrize("kind", ["EPS", "PPM", "TGA", "ICO"])
def test_other_formats_are_never_opened(kind):
    with pytest.raises(cbir.ImageError, match="not a JPEG"):
        cbir.load_image(encoded(SCENE, kind))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_orientation_is_applied_exactly_once(kind):
    small = SCENE.resize((192, 128))
    for tag, turn in enumerate(STORED_AS, 2):
        exif = Image.Exif()
        exif[0x0112] = tag
        data = encoded(small.transpose(turn), kind, exif=exif.tobytes(), quality=90)
        assert_shows(data, SCENE, 4)
        assert decode(io.BytesIO(data), "", FULL_SIZE).size == small.size


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_picture_is_a_failure_whatever_the_host_program_set(kind, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    data = encoded(SCENE, kind)
    with pytest.raises(cbir.ImageError):
        cbir.load_image(data[: len(data) * 2 // 3])
    assert ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_whose_end_was_never_written_is_a_failure(progressive):
    data = encoded(SCENE, "JPEG", progressive=progressive)
    with pytest.raises(cbir.ImageError, match="its end is blank"):
        cbir.load_image(data[: len(data) // 2].ljust(len(data), b"\0"))
    assert_shows(data + bytes(5000), SCENE)


@pytest.mark.parametrize("size", [(480, 320), (2001, 1503)])
def test_a_cut_jpeg_that_was_closed_again_is_a_failure_but_a_grey_one_is_not(size):
    scene = SCENE.resize(size)
    data = encoded(scene, "JPEG")
    with pytest.raises(cbir.ImageError, match="truncated"):
        cbir.load_image(data[: len(data) // 2] + b"\xff\xd9")
    scene.paste((128, 128, 128), (0, size[1] // 2, *size))
    assert_shows(encoded(scene, "JPEG"), scene)


@pytest.mark.parametrize(
    "metadata", [{"exif": b"Exif\0\0II*\0\xff\xff\xff\x7f"}, {"icc_profile": b"nonsense" * 30}]
)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_broken_metadata_does_not_cost_the_picture(kind, metadata):
    assert_shows(encoded(SCENE, kind, **metadata), SCENE)


def test_a_png_with_a_damaged_text_chunk_is_still_read():
    data = png(1, 1, 8, 0, b"\0\x80", (b"tEXt", b"Title\0Beach"))
    assert (cbir.load_image(data.replace(b"Beach", b"Peach")) == 128).all()


def test_profiles_are_converted_and_an_srgb_tag_changes_nothing():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    tagged = encoded(SCENE, "PNG", icc_profile=srgb)
    assert np.array_equal(cbir.load_image(tagged), cbir.load_image(SCENE))
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    stored = Image.merge("RGB", SCENE.split()[::-1])
    for kind in ("JPEG", "PNG", "TIFF", "HEIF"):
        assert_shows(encoded(stored, kind, icc_profile=swapped, quality=90), SCENE)


@pytest.mark.parametrize("scene", [GREY, SCENE], ids=["grey", "rgb"])
@pytest.mark.parametrize(
    ("dtype", "white"),
    [("<u2", 65535), (">u2", 65535), ("f2", 1), ("f4", 1), ("f4", 255), ("f8", 1), ("u4", 2**32)],
)
def test_deep_samples_are_scaled_not_clipped_or_stretched(scene, dtype, white):
    samples = (np.asarray(scene) / 255 * white).astype(dtype)
    assert_shows(tiff(samples, photometric="rgb" if scene is SCENE else "minisblack"), scene, 1)


def test_other_colour_models():
    lab = ImageCms.profileToProfile(
        SCENE, ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), outputMode="LAB"
    )
    assert_shows(encoded(lab, "TIFF"), SCENE)
    assert_shows(encoded(SCENE.convert("CMYK"), "JPEG"), SCENE)
    assert_shows(encoded(Image.fromarray(np.asarray(GREY, np.uint16) * 257), "PNG"), GREY, 1)
    assert_shows(encoded(GREY.resize((2400, 1600)).convert("1"), "TIFF"), GREY)


@pytest.mark.parametrize("size", [(480, 320), (3000, 2000)])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_shows_white(mode, size):
    stored = SCENE.resize(size).convert("RGBA")
    stored.paste((0, 0, 0, 0), (0, 0, size[0] // 2, size[1]))
    stored = stored.convert(mode)
    white = Image.alpha_composite(Image.new("RGBA", size, "white"), stored.convert("RGBA"))
    assert_shows(encoded(stored, "PNG", compress_level=0), white)


@pytest.mark.parametrize(
    ("depth", "colour_type", "pixel", "clear"),
    [
        (4, 0, b"\x50", b"\0\5"),
        (2, 0, b"\x40", b"\0\1"),
        (16, 0, b"\x12\x34", b"\x12\x34"),
        (16, 2, b"\x12\x34" * 3, b"\x12\x34" * 3),
    ],
)
def test_a_transparent_colour_is_found_at_every_depth(depth, colour_type, pixel, clear):
    data = png(1, 1, depth, colour_type, b"\0" + pixel, (b"tRNS", clear))
    assert (cbir.load_image(data) == 255).all()


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "TIFF"])
def test_an_animation_gives_its_first_frame(kind):
    later = [Image.new("RGB", SCENE.size, "red")]
    assert_shows(encoded(SCENE, kind, save_all=True, append_images=later), SCENE, 5)


def test_the_pixel_limit_admits_phones_and_is_read_from_the_header():
    with pytest.raises(cbir.ImageError, match="over the limit of 500 megapixels"):
        cbir.load_image(png(30_000, 30_000, 8, 2, b""))
    phone = png(16_320, 12_240, 1, 0, bytes(12_240 * (1 + 16_320 // 8)))
    assert not cbir.load_image(phone).any()


@pytest.mark.parametrize("quality", [30, 75, 95])
def test_jpeg_quality_is_recovered(quality):
    assert (
        decode(io.BytesIO(encoded(SCENE, "JPEG", quality=quality)), "", FULL_SIZE).quality
        == quality
    )


def test_raw_files_are_developed(tmp_path):
    scene = SCENE.copy()
    scene.paste("white", (0, 0, 96, 64))  # gives the automatic exposure its white point
    (tmp_path / "shot.DNG").write_bytes(dng(scene))
    assert_shows(tmp_path / "shot.DNG", scene, 6)
    assert_shows(dng(scene), scene, 6)


def test_without_the_extra_raw_files_get_one_note(run, photos, monkeypatch):
    for name in ("a.dng", "b.NEF"):
        (photos / name).write_bytes(dng(SCENE))
    monkeypatch.setattr("cbir.library.index.walk.raw_supported", lambda: False)
    result = run("index", photos)
    assert result.stdout.startswith("6 added")
    (line,) = result.stderr.splitlines()
    assert "2 RAW files" in line
    assert "[raw]" in line


@needs_shared
def test_the_public_format_samples():
    formats = SHARED / "data" / "formats"
    pairs = [(p, p.with_name("Landscape_1.jpg"), 10) for p in formats.glob("exif*/*.jpg")]
    pairs += [(p, p.with_name("kimono.png"), 5) for p in formats.glob("avif/*.avif")]
    pairs += [(p, p.with_name("basn" + p.name[4:]), 0) for p in formats.glob("pngsuite/basi*")]
    for path in formats.glob("heif/*.heif"):
        with Image.open(path.with_name(path.name.split("_")[0] + "_8__128x128.png")) as gradient:
            # The 10-bit and 12-bit samples store the gradient transposed, with no tag to say so.
            pairs.append(
                (
                    path,
                    gradient.copy() if "_8_" in path.name else gradient.transpose(T.TRANSPOSE),
                    2,
                )
            )
    assert len(pairs) > 25
    for path, reference, tolerance in pairs:
        assert rms(cbir.load_image(path), cbir.load_image(reference)) <= tolerance, path
    for path in formats.glob("pngsuite/t[bp][1bgrwy]*"):
        assert (cbir.load_image(path)[0, 0] == 255).all(), path


@needs_shared
@needs_linux
def test_the_messy_folder(library, tmp_path):
    tool, out = SHARED / "tools" / "make_messy_folder.py", tmp_path / "messy"
    subprocess.run([sys.executable, tool, SHARED / "data/photos/corel1k", out], check=True)
    cases = json.loads((out / "expected.json").read_text())
    failed = {failure.path for failure in library.index(out / "photos").failed}
    assert failed == {out / case["path"] for case in cases if case["expect"] == "failed"}
    readable = [case for case in cases if case["expect"] == "match"]
    assert library.info().images == len(readable)
    for case in readable:
        (match,) = library.query(out / case["clean"], 1).matches
        assert match.path.samefile(out / case["path"]), case
        assert library.rms(match.distance) <= case["max_rms"], case
