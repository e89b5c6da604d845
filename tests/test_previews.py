"""HEIC and RAW files are read from their previews, where those are faithful."""

import io
import struct

import pytest
from PIL import Image, ImageOps

import cbir
from cbir.imaging.heif import read_items
from cbir.imaging.load import load_whole
from cbir.imaging.raw_extent import Extent, extent_of
from cbir.library.index import read, run
from support.raw import dng
from tests.helpers import encoded, labels, needs_linux, photo, rms, sql
from tests.pictures import camera

pytest.importorskip("rawpy")
SCENE = photo(0, (960, 720))
PREVIEW = photo(1, (480, 360))  # another picture, which shows whether it was the one read


def heic(image=SCENE, **options):
    import pillow_heif

    pillow_heif.register_heif_opener()
    return encoded(image, "HEIF", enc_params={"preset": "ultrafast"}, quality=80, **options)


def index_whole(library, folder):
    """As the first release did."""
    with pytest.MonkeyPatch.context() as earlier:
        task = run._Run.task
        earlier.setattr(run._Run, "task", lambda *given: task(*given)._replace(previews=False))
        library.index(folder)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_raw_files_preview_is_turned_as_its_sensor_data_is(tmp_path, orientation):
    (path := tmp_path / "a.dng").write_bytes(dng(SCENE, SCENE.reduce(2), orientation))
    others = [load_whole(path)[::down, ::across] for down in (1, -1) for across in (1, -1)]
    errors = [rms(cbir.load_image(path), each) for each in others]
    assert 0 < errors[0] < min(errors[1:])


@pytest.mark.parametrize(
    ("preview", "is_used"),
    [
        (PREVIEW, True),
        (PREVIEW.reduce(3), False),
        (PREVIEW.crop((0, 45, 480, 315)), False),
        (PREVIEW.transpose(Image.Transpose.ROTATE_90), False),
        (ImageOps.grayscale(PREVIEW).convert("RGB"), False),
    ],
)
def test_a_small_cropped_turned_or_monochrome_preview_is_passed_over(preview, is_used):
    expected = cbir.load_image(preview if is_used else dng(SCENE))
    assert rms(cbir.load_image(dng(SCENE, preview)), expected) == 0


@pytest.mark.parametrize(
    "name", ["a.dng", "München.dng", pytest.param("\udcfc.dng", marks=needs_linux)]
)
@pytest.mark.parametrize("preview", [PREVIEW, None])
def test_a_raw_file_read_in_place_is_what_its_bytes_are(
    library, tmp_path, decodes, monkeypatch, name, preview
):
    monkeypatch.setattr(read, "_READ_WHOLE_BYTES", 0)
    (path := tmp_path / name).write_bytes(data := dng(SCENE, preview))
    library.index(tmp_path)
    assert [library.query(each).matches[0].distance for each in (path, data)] == [0, 0]
    path.write_bytes(cut := data[: len(data) // 2])
    assert outcome_of(path) == outcome_of(cut)


def outcome_of(image):
    try:
        return cbir.load_image(image).tobytes()
    except cbir.ImageError as error:
        return error.reason


@pytest.mark.parametrize(("side", "is_used"), [(320, True), (160, False)])
def test_a_heic_thumbnail_is_read_if_it_is_large_enough(library, tmp_path, side, is_used):
    (path := tmp_path / "a.heic").write_bytes(heic(thumbnails=[side]))
    error = rms(cbir.load_image(path), load_whole(path))
    assert (error > 0, error < 3) == (is_used, True)
    library.index(tmp_path)
    (image,) = library.images.get([path])
    assert (image.width, image.height) == SCENE.size
    with Image.open(path) as opened:
        assert [library.query(each).matches[0].distance for each in (path, opened)] == [0, 0]


@pytest.mark.parametrize("blank", [0, 40])
def test_a_heic_that_was_half_copied_is_not_vouched_for_by_its_thumbnail(tmp_path, blank):
    (path := tmp_path / "a.heic").write_bytes(heic(thumbnails=[320])[:-40] + bytes(blank))
    assert (cbir.load_image(path) == load_whole(path)).all()


def test_a_file_that_was_decoded_whole_stays_at_distance_0_and_keeps_its_label(library, tmp_path):
    (path := tmp_path / "a.heic").write_bytes(heic(thumbnails=[320]))
    index_whole(library, tmp_path)
    library.annotations.set("kept", path)
    path.write_bytes(heic(thumbnails=[320], exif=camera().tobytes()))
    assert library.index().replaced == []
    assert (library.images.pixels(path) == load_whole(path)).all()
    for query in (path, path.read_bytes()):
        for turning in (False, True):
            assert library.query(query, any_orientation=turning).matches[0].distance == 0
    assert library.images.labels() == {"kept": 1}


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.99])
@pytest.mark.parametrize("coded", [False, True])
def test_a_raw_file_that_is_cut_short_or_blank_is_not_vouched_for_by_its_preview(kept, coded):
    data = dng(SCENE, PREVIEW, coded=coded)
    cut = data[: int(kept * len(data))]
    assert extent_of(io.BytesIO(data)) is Extent.WHOLE
    assert extent_of(io.BytesIO(cut)) is Extent.CUT_SHORT
    assert outcome_of(cut) != outcome_of(data)
    if kept == 0.5:
        assert outcome_of(cut) == "the RAW file is cut short"
        assert extent_of(io.BytesIO(cut.ljust(len(data), b"\0"))) is Extent.UNSURE


@pytest.mark.parametrize(
    "header",
    [
        b"FUJIFILMCCD-RAW ".ljust(100, b"\0") + struct.pack(">II", 108, 9000),
        struct.pack(">I8sI4s", 12, b"ftypcrx ", 9008, b"mdat"),
    ],
)
def test_the_extent_of_a_raf_or_cr3_file_is_in_its_header(header):
    bodies = b"x" * 9000, b"x" * 8999, b"x" + bytes(8999)
    assert [extent_of(io.BytesIO(header + body)) for body in bodies] == list(Extent)


@pytest.mark.parametrize("suffix", ["heic", "dng"])
@pytest.mark.parametrize("damage", [0.01, 0.6])
def test_a_damaged_file_with_a_sound_preview_is_nobodys_copy(library, tmp_path, suffix, damage):
    spoilt = SCENE.copy()
    spoilt.paste("grey", (0, 0, SCENE.width, int(damage * SCENE.height)))
    if suffix == "dng":
        good, broken = (dng(each, SCENE.reduce(2)) for each in (SCENE, spoilt))
    else:
        good = heic(thumbnails=[320])
        (extent,) = read_items(io.BytesIO(good))[0].extents
        start = extent.end - int(damage * (extent.end - extent.start)) - 60
        broken = good[:start] + b"\x55" * 20 + good[start + 20 :]
    (tmp_path / f"a.{suffix}").write_bytes(broken)
    (tmp_path / f"b.{suffix}").write_bytes(good)
    SCENE.save(tmp_path / "c.jpg", quality=95)
    library.index(tmp_path)
    assert library.query(broken, 2).matches[1].distance == 0
    groups = [{g.keep.stem, *(c.path.stem for c in g.copies)} for g in library.duplicates()]
    # Damage that cannot be seen may leave it a copy of the export, but never of the sound file.
    assert groups in ([{"b", "c"}], [{"a" if damage < 0.5 else "b", "c"}])


@pytest.mark.parametrize("original_stays", [False, True])
def test_a_file_that_was_decoded_whole_is_known_again_renamed_and_retagged(
    either, tmp_path, original_stays
):
    (folder := tmp_path / "photos").mkdir()
    (path := folder / "a.heic").write_bytes(heic(thumbnails=[320], exif=camera().tobytes()))
    index_whole(either, folder)
    either.annotations.set("kept", path)
    tags = camera(model="Two") if original_stays else camera("2001:01:01 01:01:01")
    (folder / "b.heic").write_bytes(heic(thumbnails=[320], exif=tags.tobytes()))
    if not original_stays:
        path.unlink()
    either.index()
    assert labels(either)["b.heic"] == "kept"
    assert either.query(folder / "b.heic").matches[0].distance == 0


def test_a_new_photo_is_still_read_from_its_preview_beside_ones_that_were_not(library, tmp_path):
    (tmp_path / "a.heic").write_bytes(heic(thumbnails=[320], exif=camera().tobytes()))
    index_whole(library, tmp_path)
    later = camera("2021:01:01 01:01:01").tobytes()
    (path := tmp_path / "b.heic").write_bytes(heic(PREVIEW, thumbnails=[320], exif=later))
    library.index()
    assert (library.images.pixels(path) == cbir.load_image(path)).all()


@pytest.mark.parametrize("suffix", ["heic", "dng"])
def test_a_file_of_format_1_keeps_its_label_when_renamed_and_padded(library, tmp_path, suffix):
    data = heic(thumbnails=[320]) if suffix == "heic" else dng(SCENE, PREVIEW)
    (path := tmp_path / f"a.{suffix}").write_bytes(data)
    index_whole(library, tmp_path)
    library.annotations.set("kept", path)
    sql(library.path, "UPDATE pictures SET digest = substr(digest, 1, 32)")
    path.rename(path.with_stem("b")).write_bytes(data + b"\0\0\0\x08free")
    library.index()
    assert (labels(library), labels(library, missing=True)) == ({f"b.{suffix}": "kept"}, {})


def test_a_heic_with_a_blank_end_is_nobodys_copy(library, tmp_path):
    (tmp_path / "a.heic").write_bytes(heic(thumbnails=[320])[:-40] + bytes(40))
    (tmp_path / "b.heic").write_bytes(heic(thumbnails=[320]))
    assert library.index(tmp_path).added == 2
    assert not list(library.duplicates())
