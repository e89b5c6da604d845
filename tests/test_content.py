"""Files share a content hash exactly when all that they show is the same."""

import io
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

import cbir
from cbir.imaging.load import FULL_SIZE, decode
from cbir.imaging.preview import preview
from cbir.imaging.types import Size
from tests.helpers import encoded, photo

pillow_heif.register_heif_opener()
COVER, SECOND, OTHER = (photo(seed, (96, 64)) for seed in range(3))
DEEP = np.random.default_rng(0).integers(0, 65536, (40, 48, 4), np.uint16)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def content(data, size=FULL_SIZE):
    return decode(io.BytesIO(data), "", size).content


def frames(kind, *later, **options):
    return encoded(
        COVER, kind, save_all=True, append_images=[each.copy() for each in later], **options
    )


def as_tiff(samples, **options):
    tifffile.imwrite(file := io.BytesIO(), samples, photometric="rgb", **options)
    return file.getvalue()


def metadata(kind, orientation):
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = orientation, "A photographer"
    (text := PngImagePlugin.PngInfo()).add_text("Title", "Beach")
    tags = {"exif": exif.tobytes(), "icc_profile": PROFILE, "xmp": b"<x:xmpmeta/>"}
    if kind == "AVIF":
        del tags["icc_profile"]  # with one, the encoder writes a different AV1 stream
    return {**tags, "comment": b"\xff\xd9 Beach", "pnginfo": text}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "AVIF", "HEIF"])
def test_metadata_and_the_size_of_the_library_are_not_content(kind):
    plain = content(encoded(COVER, kind))
    assert len(plain) == 32
    assert plain != content(encoded(OTHER, kind))
    for orientation in (1, 2, 6, 7):
        assert content(encoded(COVER, kind, **metadata(kind, orientation)), Size(12, 9)) == plain


@pytest.mark.parametrize("kind", ["MPO", "PNG", "WEBP", "GIF", "TIFF", "AVIF", "HEIF"])
def test_every_frame_is_content(kind):
    files = [frames(kind, *later) for later in ([], [SECOND], [SECOND, OTHER], [OTHER, SECOND])]
    assert len({content(file) for file in files}) == 4
    assert content(frames(kind, SECOND, **metadata(kind, 1))) == content(files[1])


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "GIF", "AVIF"])
def test_the_timing_of_an_animation_is_content(kind):
    quick, slow = (frames(kind, SECOND, duration=[100, last]) for last in (100, 900))
    assert content(quick) != content(slow)


@pytest.mark.parametrize("kind", ["MPO", "PNG", "GIF", "TIFF"])
def test_a_damaged_later_frame_does_not_cost_the_picture(kind):
    whole = frames(kind, SECOND, OTHER)
    assert content(whole[: len(whole) * 3 // 4]) not in (content(whole), content(frames(kind)))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("channel", range(4))
def test_one_step_in_one_sample_is_content(kind, channel):
    samples = np.array(photo(1, (700, 500)).convert("RGBA"))
    options = {"lossless": True, "method": 0, "quality": 0, "compress_level": 0}
    before = content(encoded(Image.fromarray(samples), kind, **options))
    samples[-1, -1, channel] ^= 1
    assert content(encoded(Image.fromarray(samples), kind, **options)) != before


@pytest.mark.parametrize(
    ("write", "channels"),
    [*((imagecodecs.png_encode, count) for count in (1, 2, 3, 4)), (as_tiff, 3), (as_tiff, 4)],
)
def test_the_low_bits_of_deep_samples_are_content(write, channels):
    samples = DEEP[..., :channels].copy()
    seen = {content(write(samples))}
    for channel in range(channels):
        samples[-1, -1, channel] ^= 1
        seen.add(content(write(samples)))
    assert len(seen) == channels + 1


def test_lossless_files_are_hashed_by_their_samples_not_their_compression():
    few_colours = COVER.quantize(64)
    same = few_colours.convert("RGB")
    files = [encoded(few_colours, "GIF"), encoded(same.convert("RGBA"), "PNG")]
    files += [encoded(same, "PNG", compress_level=level) for level in (0, 9)]
    files += [encoded(same, "BMP"), encoded(same, "TIFF", compression="tiff_lzw")]
    assert len({content(file) for file in [*files, encoded(same, "WEBP", lossless=True)]}) == 1

    deep = DEEP[..., :3].copy()
    layouts = [{}, {"byteorder": ">"}, {"tile": (16, 16)}, {"compression": 8, "rowsperstrip": 7}]
    assert len({content(as_tiff(deep, **layout)) for layout in layouts}) == 1
    levels = (zlib.Z_NO_COMPRESSION, zlib.Z_BEST_COMPRESSION)
    assert len({content(imagecodecs.png_encode(deep, level)) for level in levels}) == 1


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_what_follows_a_jpeg_is_not_content(options):
    data = encoded(COVER, "JPEG", **options)
    assert content(data + b"\0\0\0\x18ftypmp42" + encoded(OTHER, "JPEG")) == content(data)
    touched = COVER.copy()
    touched.paste("red", (88, 56, 96, 64))
    assert content(encoded(touched, "JPEG", **options)) != content(data)


def test_queries_and_previews_do_not_pay_for_the_hash(monkeypatch):
    monkeypatch.setattr("cbir.imaging.content.blake3", None)
    assert cbir.load_image(encoded(COVER, "PNG")).any()
    assert preview(encoded(COVER, "PNG"), 100)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "I;16", "I", "F", "CMYK", "YCbCr"])
def test_pictures_of_every_mode_are_told_apart(mode):
    first, second = (image.convert("L").convert(mode) for image in (COVER, OTHER))
    assert content(encoded(first, "TIFF")) != content(encoded(second, "TIFF"))
