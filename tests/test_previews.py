"""HEIC and RAW files are read from their previews, where those are faithful."""

import pytest
from PIL import Image, ImageOps

import cbir
from cbir.imaging.load import load_whole
from cbir.library.index import read, run
from support.raw import dng
from tests.helpers import encoded, needs_linux, photo, rms
from tests.pictures import camera

pytest.importorskip("rawpy")
SCENE = photo(0, (960, 720))
PREVIEW = photo(1, (480, 360))  # another picture, which shows whether it was the one read


def heic(image=SCENE, **options):
    import pillow_heif

    pillow_heif.register_heif_opener()
    return encoded(image, "HEIF", enc_params={"preset": "ultrafast"}, quality=80, **options)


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


def test_a_file_that_was_decoded_whole_stays_at_distance_0_and_keeps_its_label(
    library, tmp_path, monkeypatch
):
    (path := tmp_path / "a.heic").write_bytes(heic(thumbnails=[320]))
    with monkeypatch.context() as earlier:
        task = run._Run.task
        earlier.setattr(run._Run, "task", lambda *given: task(*given)._replace(previews=False))
        library.index(tmp_path)
    library.annotations.set("kept", path)
    path.write_bytes(heic(thumbnails=[320], exif=camera().tobytes()))
    assert library.index().replaced == []
    assert (library.images.pixels(path) == load_whole(path)).all()
    for query in (path, path.read_bytes()):
        for turning in (False, True):
            assert library.query(query, any_orientation=turning).matches[0].distance == 0
    assert library.images.labels() == {"kept": 1}
