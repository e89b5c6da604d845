"""Files that are less common than a plain JPEG, and just as ordinary to their owners."""

import io
import itertools
import os
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageDraw

import cbir
from cbir.imaging.kinds import IMAGE_SUFFIXES, RAW_SUFFIXES, UNREAD_SUFFIXES
from cbir.imaging.load import FULL_SIZE, decode, load_turned
from cbir.imaging.preview import preview
from cbir.imaging.revisions import size_if_unchanged
from tests.helpers import encoded, photo, rms

pillow_heif.register_heif_opener()
SCENE = photo(5, (96, 64))
LIGHT = ((np.asarray(SCENE) / 255 + 0.055) / 1.055) ** 2.4
RAMP = np.tile(np.linspace(0, 1, 96), (64, 1))[..., None]
T = Image.Transpose
# Linear sRGB to other primaries, as the standards tabulate it.
TO_P3 = [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]
TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
TO_ADOBE = [[0.7152, 0.2848, 0], [0, 1, 0], [0, 0.0412, 0.9588]]


def read(data, name=""):
    return decode(io.BytesIO(data), name, FULL_SIZE)


def error(data, expected, name=""):
    return rms(read(data, name).pixels, cbir.load_image(expected))


def unchanged(data, name=""):
    return size_if_unchanged(io.BytesIO(data), name)


def picture(fractions):
    return Image.fromarray((255 * fractions).round().astype(np.uint8).squeeze())


def as_tiff(samples, **options):
    tifffile.imwrite(file := io.BytesIO(), samples, **options)
    return file.getvalue()


def tagged(orientation=1, colour_space=None, index=None):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    if colour_space:
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: colour_space}
    if index:
        exif[ExifTags.IFD.Exif][ExifTags.IFD.Interop] = {ExifTags.Interop.InteropIndex: index}
    return exif.tobytes()


def with_chunk(png, name, body, before):
    place = png.index(before) - 4
    chunk = len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)
    return png[:place] + chunk + png[place:]


def icon(shape, ink="white", size=400, **options):
    image = Image.new("RGBA", (size, size))
    getattr(ImageDraw.Draw(image), shape)(
        (size / 5, size / 5, size * 0.8, size * 0.8), ink, **options
    )
    return image


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("PNG", "RGBA"),
        ("PNG", "LA"),
        ("PNG", "P"),
        ("GIF", "RGBA"),
        ("WEBP", "RGBA"),
        ("TIFF", "LA"),
    ],
)
def test_light_artwork_on_transparency_keeps_its_shape(kind, mode):
    disc, square = (encoded(icon(shape).convert(mode), kind) for shape in ("ellipse", "rectangle"))
    assert error(disc, square) > 30
    assert np.asarray(Image.open(io.BytesIO(preview(disc, 100)))).std() > 50
    assert unchanged(disc) is None


def test_a_thin_white_line_drawing_is_not_lost():
    assert cbir.load_image(icon("ellipse", None, 2000, outline="white", width=6)).std() > 3


def test_other_artwork_stays_on_white():
    page = Image.new("RGBA", (400, 400))
    ImageDraw.Draw(page).rounded_rectangle((0, 0, 399, 399), 20, "white")
    page.paste("black", (100, 100, 300, 130))
    cut_out = photo(1, (400, 400)).convert("RGBA")
    cut_out.putalpha(icon("ellipse").getchannel("A"))
    outlined = icon("ellipse", outline="black", width=2)
    for image in (page, cut_out, outlined, icon("ellipse", "black"), icon("ellipse", "yellow")):
        assert (cbir.load_image(image)[0, 0] == 255).all()


def test_a_tiff_is_read_from_a_file_that_is_named_by_bytes(tmp_path):
    SCENE.save(tmp_path / "scan.tif")
    with open(os.fsencode(tmp_path / "scan.tif"), "rb") as file:
        assert np.array_equal(decode(file, "scan.tif", FULL_SIZE).pixels, cbir.load_image(SCENE))


@pytest.mark.parametrize("model", ["rgb", "minisblack", "miniswhite", "separated"])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "i2", ">f4"])
def test_tiffs_of_every_layout_show_the_same_picture(model, dtype):
    grey = model.startswith("min")
    shown = np.atleast_3d(SCENE.convert("L") if grey else SCENE) / 255
    inks = {"miniswhite": 1 - shown, "separated": np.dstack([1 - shown, 0 * RAMP])}
    layouts = [(), (0,), (1,), (2,), (0, 2), (1, 0)], ["contig", "separate"], [None, "zlib"]
    for extras, planes, compression in itertools.product(*layouts):
        colours = inks.get(model, shown) * (RAMP if 1 in extras else 1)
        samples = np.dstack([colours, *(RAMP if extra else 1 - RAMP for extra in extras)])
        samples = samples if "f" in dtype else (samples * np.iinfo(dtype).max).round()
        samples = np.moveaxis(samples, 2, 0) if planes == "separate" else samples
        options = {"planarconfig": planes, "extrasamples": extras} if extras or not grey else {}
        data = as_tiff(
            samples.astype(dtype).squeeze(), photometric=model, compression=compression, **options
        )
        expected = picture(shown * RAMP + 1 - RAMP if any(extras) else shown)
        assert error(data, expected) < 1.5, (extras, planes, compression)


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("scene", [SCENE, SCENE.convert("L")], ids=["rgb", "grey"])
def test_one_hot_sample_does_not_darken_a_float_picture(scene, white):
    samples = np.asarray(scene, np.float32) * (white / 255)
    samples[0, 0] = 1e6
    data = as_tiff(samples, photometric="rgb" if scene is SCENE else "minisblack")
    assert error(data, scene) < 3
    assert unchanged(data) is None


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True}]
)
def test_a_jpeg_may_lack_its_end_marker_but_nothing_more(options):
    grain = np.random.default_rng(0).integers(0, 40, (64, 96, 3), np.uint8)
    data = encoded(Image.fromarray(np.asarray(SCENE) // 2 + grain), "JPEG", quality=90, **options)
    whole = read(data)
    for cut in (1, 2):
        assert np.array_equal(read(data[:-cut]).pixels, whole.pixels)
        assert read(data[:-cut]).content == whole.content
    markers = [at for at in range(700, len(data) - 2) if data[at] == 255 and data[at + 1]]
    for end in [*markers, *range(700, len(data) - 8, 97)]:
        with pytest.raises(cbir.ImageError):
            read(data[:end])


def test_a_grey_jpeg_without_its_end_marker_is_not_taken_for_a_cut_one():
    grey = Image.new("RGB", (64, 64), (128, 128, 128))
    assert error(encoded(grey, "JPEG", comment=b"\xff\xd9")[:-2], grey) == 0


def cropped_avif(orientation, *box):
    """Put a crop box in place of an ICC profile's, which is made just as long."""
    data = encoded(SCENE, "AVIF", quality=95, icc_profile=bytes(28), exif=tagged(orientation))
    fractions = struct.pack(">8i", *(term for number in box for term in (number, 1)))
    data = bytearray(data.replace(b"colrprof" + bytes(28), b"clap" + fractions))
    names = [b"ispe", b"pixi", b"av1C", b"clap", b"colr"]
    number = sorted(names, key=data.index).index(b"clap") + 1
    data[data.index(bytes([number]), data.index(b"ipma") + 15)] |= 0x80  # marks it as essential
    return bytes(data)


@pytest.mark.parametrize(
    ("orientation", "turn"), [(3, T.ROTATE_180), (6, T.ROTATE_270), (5, T.TRANSPOSE)]
)
def test_an_avif_is_cropped_before_it_is_turned(orientation, turn):
    data = cropped_avif(orientation, 40, 32, -20, 10)
    expected = SCENE.crop((8, 26, 48, 58)).transpose(turn)
    assert error(data, expected) < 4
    assert read(data).size == expected.size
    assert unchanged(data) is None
    assert read(data).content != read(cropped_avif(orientation, 40, 32, 20, 10)).content


def srgb_signal(light):
    return 1.055 * light ** (1 / 2.4) - 0.055


def pq_signal(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg_signal(light):
    shown = light * 0.203
    scene = shown * (shown @ [0.2627, 0.6780, 0.0593])[..., None] ** (-1 / 6)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def with_codes(kind, image, primaries, transfer):
    if kind == "PNG":
        return with_chunk(
            encoded(image, kind), b"cICP", bytes([primaries, transfer, 0, 1]), b"IDAT"
        )
    data = encoded(image, kind, quality=95)
    place = data.index(b"nclx") + 4
    return data[:place] + struct.pack(">2H", primaries, transfer) + data[place + 4 :]


@pytest.mark.parametrize("kind", ["AVIF", "HEIF", "PNG"])
@pytest.mark.parametrize(
    ("primaries", "transfer", "matrix", "signal"),
    [
        (12, 13, TO_P3, srgb_signal),
        (9, 13, TO_BT2020, srgb_signal),
        (9, 16, TO_BT2020, pq_signal),
        (9, 18, TO_BT2020, hlg_signal),
    ],
)
def test_colour_that_is_named_by_codes_is_converted(kind, primaries, transfer, matrix, signal):
    stored = picture(signal(LIGHT @ np.transpose(matrix)))
    data = with_codes(kind, stored, primaries, transfer)
    assert error(data, SCENE) < min(6, error(encoded(stored, "PNG"), SCENE) / 2)
    assert unchanged(data) is None
    for codes in ((1, 13), (1, 1), (2, 2)):
        assert unchanged(with_codes(kind, stored, *codes)) == SCENE.size


def test_hdr_highlights_are_compressed_not_clipped():
    steps = np.tile(np.repeat([0.18, 1, 2, 8], 24)[None, :, None], (64, 1, 3))
    levels = read(with_codes("PNG", picture(pq_signal(steps)), 9, 16)).pixels[0, 30::60, 0]
    assert abs(int(levels[0]) - 118) <= 2
    assert 230 < levels[1] < levels[2] < levels[3] == 255


@pytest.mark.parametrize("marks", [(2, None), (65535, "R03")])
def test_the_adobe_rgb_mark_is_heeded_unless_there_is_a_profile(marks):
    stored = picture((LIGHT @ np.transpose(TO_ADOBE)) ** (256 / 563))
    data = encoded(stored, "JPEG", quality=98, subsampling=0, exif=tagged(1, *marks))
    assert error(data, SCENE) < 1.5 < error(data, stored)
    assert rms(load_turned(data, FULL_SIZE, lambda *_: None)[1], cbir.load_image(data)[:, ::-1]) < 1
    assert unchanged(data) is None
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for options in (
        {"exif": tagged(1, *marks), "icc_profile": srgb},
        {"exif": tagged(1, 65535, "R98")},
    ):
        data = encoded(stored, "JPEG", quality=98, subsampling=0, **options)
        assert error(data, stored) < 1.5
        assert unchanged(data) == SCENE.size


@pytest.mark.parametrize("container", [False, True])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_jpeg_xl_is_read(mode, container):
    image = SCENE.convert(mode)
    if "A" in mode:
        image.putalpha(picture(RAMP))
    data = imagecodecs.jpegxl_encode(np.asarray(image), lossless=True, usecontainer=container)
    assert error(data, image) == 0
    assert (read(data).format, read(data).size) == ("JXL", SCENE.size)
    with pytest.raises(cbir.ImageError, match="cut short"):
        read(data[: len(data) // 2])


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize(("dtype", "bits"), [("u2", 10), ("u2", 16), ("f4", None)])
def test_deep_jpeg_xl_is_read_in_its_own_colour_space(dtype, bits, lossless):
    samples = (LIGHT * (2**bits - 1 if bits else 1)).astype(dtype)
    data = imagecodecs.jpegxl_encode(
        samples, bitspersample=bits, lossless=lossless, transfer="linear"
    )
    assert error(data, SCENE) < 3


def red_for_blue():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")


def test_jpeg_xl_keeps_the_orientation_and_profile_of_the_jpeg_it_was_made_from():
    stored = Image.merge("RGB", SCENE.split()[::-1]).transpose(T.ROTATE_90)
    jpeg = encoded(stored, "JPEG", quality=95, icc_profile=red_for_blue(), exif=tagged(6))
    data = imagecodecs.jpegxl_encode_jpeg(jpeg)
    assert read(data).size == SCENE.size
    assert error(data, SCENE) < 4


@pytest.mark.parametrize("lossless", [False, True])
def test_jpeg_xl_is_read_through_its_profile(lossless):
    stored = np.asarray(SCENE)[..., ::-1].copy()
    data = imagecodecs.jpegxl_encode(stored, iccprofile=red_for_blue(), lossless=lossless)
    assert error(data, SCENE) < 4


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("others", [1, 2])
def test_a_depth_map_in_a_jpeg_xl_is_not_seen(mode, others):
    image = SCENE.convert(mode)
    if "A" in mode:
        image.putalpha(picture(RAMP))
    samples = np.dstack([image, *[np.asarray(photo(1, SCENE.size).convert("L"))] * others])
    data = imagecodecs.jpegxl_encode(
        samples,
        photometric="rgb" if "RGB" in mode else "gray",
        extrasample="unassalpha" if "A" in mode else "unspecified",
        frames=False,
    )
    assert error(data, image) == 0


def test_every_frame_of_a_jpeg_xl_is_content():
    first, second = (
        read(imagecodecs.jpegxl_encode(np.stack([SCENE, photo(seed, SCENE.size)]), lossless=True))
        for seed in (0, 1)
    )
    assert np.array_equal(first.pixels, cbir.load_image(SCENE))
    assert first.content != second.content


def test_the_pixel_limit_is_read_from_a_jpeg_xl_header():
    square_of_30_000 = 0b1_001 << 21 | 29_999 << 3 | 0b10_0
    with pytest.raises(cbir.ImageError, match="30000x30000 pixels is over the limit"):
        read(b"\xff\x0a" + square_of_30_000.to_bytes(8, "little"))


def raw_file(seed=0, orientation=1, decodable=True, **preview_options):
    """Return a DNG whose first page is a preview, as a camera writes it."""
    mosaic = np.random.default_rng(seed).integers(0, 65536, (128, 192), np.uint16)
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (274, "H", 1, orientation)]
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(np.asarray(SCENE), subfiletype=1, subifds=1, extratags=tags, **preview_options)
        compression = None if decodable else "zstd"
        writer.write(mosaic, photometric="cfa", extratags=pattern, compression=compression)
    return file.getvalue()


def test_a_raw_file_has_its_full_size_and_its_sensor_data_for_content():
    upright, sideways = raw_file(), raw_file(orientation=6, compression="zlib")
    assert read(upright).size == unchanged(upright) == (192, 128)
    assert read(sideways).size == unchanged(sideways) == (128, 192)
    assert read(upright).content == read(sideways).content != read(raw_file(seed=1)).content


@pytest.mark.parametrize("coding", [{}, {"compression": "jpeg", "rowsperstrip": 16}])
def test_a_raw_file_that_libraw_cannot_decode_gives_its_preview_upright(coding):
    data = raw_file(orientation=6, decodable=False, **coding)
    assert error(data, SCENE.transpose(T.ROTATE_270)) < 4
    assert read(data).format == "RAW"
    assert read(data).content == read(raw_file(decodable=False)).content
    assert read(data).content != read(raw_file(seed=1, decodable=False, **coding)).content


def test_the_largest_whole_jpeg_in_an_unknown_raw_file_is_its_preview():
    small, cut = encoded(photo(1, (32, 24)), "JPEG"), encoded(photo(2), "JPEG")[:-900]
    wanted = encoded(SCENE.transpose(T.ROTATE_90), "JPEG", quality=95, exif=tagged(6))
    header = b"FUJIFILMCCD-RAW " + bytes(200)
    assert error(header + small + wanted + cut, SCENE) < 4
    with pytest.raises(cbir.ImageError, match="LibRaw"):
        read(header)


def test_no_suffix_is_both_read_and_unread():
    assert {".psd", ".jp2", ".exr"} <= UNREAD_SUFFIXES
    assert not UNREAD_SUFFIXES & (IMAGE_SUFFIXES | RAW_SUFFIXES)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_plain_files_are_known_to_be_unchanged_without_decoding(kind, orientation, monkeypatch):
    data = encoded(SCENE, kind, exif=tagged(orientation))
    size = read(data).size
    monkeypatch.setattr(type(Image.open(io.BytesIO(data))), "load", None)
    assert unchanged(data) == size


def test_an_orientation_that_follows_the_pixels_of_a_png_is_found():
    data = with_chunk(encoded(SCENE, "PNG"), b"eXIf", tagged(6)[6:], b"IEND")
    assert unchanged(data) == read(data).size == (64, 96)


@pytest.mark.parametrize("data", [b"", b"text", b"\xff\xd8\xff\xe0", b"II*\0\xff\xff\xff\0"])
def test_an_unreadable_header_is_an_error(data):
    with pytest.raises(cbir.ImageError):
        unchanged(data)
