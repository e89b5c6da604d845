"""Different pictures are not copies, and of real copies the original is kept."""

import io
import os

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFilter, ImageOps

from cbir.library.duplicates import originals
from cbir.library.duplicates.deletion import Withheld
from support import lookalikes
from tests.helpers import encoded, photo
from tests.pictures import CAT, SCENES, camera, fill

COFFEE = SCENES["coffee"]


def groups(library, strictness="copies"):
    found = library.duplicates(strictness)
    return {frozenset([g.keep.name, *(copy.path.name for copy in g.copies)]) for g in found}


def test_only_the_smaller_copy_among_lookalikes_is_one(library, tmp_path):
    sources = sorted(fill(tmp_path / "scenes", **SCENES, more=photo(3)).iterdir())
    pairs = lookalikes.make_set(sources[::-1], tmp_path / "set", seed=1)
    library.index(tmp_path / "set")
    assert groups(library) == pairs


def test_a_copy_is_found_among_many_forms_without_comparing_them_all(
    library, tmp_path, monkeypatch
):
    for number in range(24):
        pen = ImageDraw.Draw(page := Image.new("L", (500, 700), "white"))
        for row in range(12):
            pen.text((30, 30 + 50 * row), f"Line {row} of the invoice", font_size=20)
        pen.text((300, 640), f"Total {number:03}", font_size=14)
        page.save(tmp_path / f"{number}.png")
    Image.open(tmp_path / "17.png").save(tmp_path / "sent.jpg", quality=80)
    library.index(tmp_path)
    looks, real = [], originals._confirmed
    monkeypatch.setattr("cbir.util.processes._FEWEST_TO_SHARE", 10**6)
    monkeypatch.setattr(originals, "_confirmed", lambda *pair: looks.append(1) or real(*pair))
    assert groups(library) == {frozenset({"17.png", "sent.jpg"})}
    assert len(looks) < 5 * 25
    assert [m.path.name for m in library.copies_of(tmp_path / "sent.jpg")] == ["sent.jpg", "17.png"]


@pytest.mark.parametrize(
    ("tags", "are_copies"),
    [
        ({}, True),
        ({ExifTags.Base.DateTimeOriginal: "2020:05:01 12:00:01"}, False),
        ({ExifTags.Base.SubsecTimeOriginal: "75"}, False),
        ({ExifTags.Base.SubsecTimeOriginal: "250"}, True),
        ({ExifTags.Base.ExposureTime: 0.02}, False),
    ],
)
def test_one_camera_at_two_moments_took_two_pictures(library, tmp_path, tags, are_copies):
    usual = {ExifTags.Base.SubsecTimeOriginal: "25", ExifTags.Base.ExposureTime: 0.01}
    CAT.save(tmp_path / "a.jpg", quality=90, exif=camera(tags=usual))
    CAT.save(tmp_path / "b.jpg", quality=70, exif=camera(tags=usual | tags))
    library.index(tmp_path)
    assert (len(groups(library)), len(groups(library, "similar"))) == (are_copies, 1)


def test_offline_originals_leave_a_pair_unconfirmed_until_they_are_back(run, library, tmp_path):
    folder = fill(tmp_path / "disk", a=CAT, b=CAT.reduce(2))
    library.index(folder)
    folder.rename(tmp_path / "unplugged")
    offline = library.duplicates()
    assert "resized, unconfirmed" in run("duplicates").stdout
    (tmp_path / "unplugged").rename(folder)
    assert offline.deletion_list().withheld == {folder / "b.jpg": Withheld.UNCONFIRMED}
    assert library.duplicates().surplus() == [folder / "b.jpg"]
    folder.rename(tmp_path / "unplugged")
    assert library.duplicates()[0].copies[0].confirmed


def faintly_marked(picture):
    veil = Image.new("L", picture.size)
    ImageDraw.Draw(veil).text((140, 20), "Studio proof", 60, font_size=26)
    return Image.composite(Image.new("RGB", picture.size, "white"), picture, veil)


JPEG = encoded(COFFEE, "JPEG", quality=85)
OPENED = Image.open(io.BytesIO(JPEG)).convert("RGB")
VIDEO = b"\0\0\0\x18ftypmp42" + bytes(100)
RIVALS = {
    "enlarged": (JPEG, OPENED.resize((960, 720)), "the real detail"),
    "enlarged and marked": (JPEG, faintly_marked(OPENED).resize((720, 540)), "no watermark"),
    "enlarged in blocks": (JPEG, encoded(OPENED.resize((960, 720), 0), "PNG"), "the real detail"),
    "captionless": (encoded(COFFEE, "JPEG", quality=85, comment="Gran"), JPEG, "more metadata"),
    "an enlarged thumbnail": (JPEG, OPENED.reduce(3).resize((600, 450)), "the real detail"),
    "shrunk and sharpened": (
        JPEG,
        OPENED.resize((400, 300)).filter(ImageFilter.UnsharpMask(1, 60, 0)),
        "more pixels",
    ),
    "at quality 100": (JPEG, encoded(OPENED, "JPEG", quality=100), "the first generation"),
    "mirrored": (JPEG, ImageOps.mirror(OPENED), "the first generation"),
    "tilted": (JPEG, OPENED.rotate(2, Image.Resampling.BICUBIC), "the first generation"),
    "made a PNG": (JPEG, encoded(OPENED, "PNG"), "the first generation"),
    "exported": (
        encoded(COFFEE, "PNG"),
        encoded(COFFEE, "JPEG", quality=92),
        "the first generation",
    ),
    "faintly marked": (JPEG, faintly_marked(OPENED), "no watermark"),
    "thinly bordered": (JPEG, ImageOps.expand(OPENED, 10, "white"), "no border"),
    "stripped": (encoded(COFFEE, "JPEG", quality=85, exif=camera()), JPEG, "camera metadata"),
    "a still": (JPEG + VIDEO, JPEG, "a motion photo"),
}


@pytest.mark.parametrize("rival", RIVALS)
def test_the_original_is_kept_though_its_rival_is_older(library, tmp_path, rival):
    original, copy, reason = RIVALS[rival]
    (tmp_path / "original").write_bytes(original)
    (tmp_path / "copy").write_bytes(
        copy if isinstance(copy, bytes) else encoded(copy, "JPEG", quality=95)
    )
    os.utime(tmp_path / "copy", (1e9, 1e9))
    library.index(tmp_path)
    (group,) = library.duplicates()
    assert (group.keep.name, group.reason) == ("original", reason)


@pytest.mark.parametrize("share", [0.7, 0.5, 0.33])
def test_a_crop_finds_its_original_and_its_box(library, tmp_path, share):
    library.index(fill(tmp_path / "p", **SCENES))
    rng = np.random.default_rng(0)
    for name in ("astronaut", "chelsea", "coffee"):
        size = np.multiply(SCENES[name].size, share)
        start = rng.uniform(0.2, 0.8, 2) * (SCENES[name].size - size)
        box = tuple(np.concatenate([start, start + size]).round())
        (match,) = library.copies_of(encoded(ImageOps.scale(SCENES[name].crop(box), 1.5), "JPEG"))
        assert (match.path.stem, match.box) == (name, pytest.approx(box, abs=3))
        assert library.copies_of(SCENES[name], box=tuple(map(int, box)))[0].path.stem == name
    assert library.copies_of(photo(1).crop((0, 0, 120, 90))) == []


def test_a_screenshot_finds_the_photo_in_it(run, tmp_path):
    run("index", fill(tmp_path / "p", **SCENES))
    pen = ImageDraw.Draw(screen := Image.new("RGB", (750, 1334), "white"))
    pen.rectangle((0, 0, 750, 110), "teal")
    pen.text((24, 40), "9:41   Shared album", font_size=26)
    screen.paste(CAT.resize((640, 480)), (60, 300))
    pen.text((24, 800), "look at this one", "black", font_size=26)
    screen.save(tmp_path / "screen.jpg")
    (match,) = run.json("query", tmp_path / "screen.jpg", "--copies")[0]["matches"]
    assert match["path"].endswith("chelsea.jpg")
    assert match["box"] == pytest.approx([0, 0, 480, 360], abs=4)


def test_a_dark_product_in_three_shades_is_three_pictures(library, tmp_path):
    cloth = np.asarray(COFFEE.convert("L"))[..., None] / 850 + 0.7
    ImageDraw.Draw(shape := Image.new("L", COFFEE.size)).ellipse((90, 40, 390, 320), 255)
    for name, colour in {"black": (25, 25, 25), "navy": (20, 30, 80), "grey": (120,) * 3}.items():
        shot = Image.new("RGB", COFFEE.size, "white")
        shot.paste(Image.fromarray((cloth * colour).astype("u1")), mask=shape)
        shot.save(tmp_path / f"{name}.png")
    library.index(tmp_path)
    assert groups(library) == set()
