"""Audits, confirmations and renaming labels."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.spatial.distance import cdist

import cbir
from cbir.learn import anomalies, coverage
from cbir.store.damaged_file import DamagedFile
from tests.helpers import SMALL, labels, photo, sql, write_photos


def write_tinted(folder, colour, count, first):
    """Photos that are near each other, but not copies."""
    folder.mkdir(parents=True)
    for seed in range(first, first + count):
        tint = Image.new("RGB", (240, 180), colour)
        Image.blend(photo(seed), tint, 0.6).save(folder / f"{seed}.bmp")


@pytest.fixture
def pets(tmp_path):
    write_tinted(tmp_path / "pets" / "cat", "red", 8, 0)
    write_tinted(tmp_path / "pets" / "dog", "blue", 8, 8)
    return tmp_path / "pets"


def mislabel(library, pets):
    library.index(pets)
    library.annotations.from_folders(pets)
    library.annotations.set("dog", pets / "cat/0.bmp")
    return pets / "cat/0.bmp"


def found(library, kind, **how):
    return [each.path.name for each in library.audit(only=kind, **{"space": "pixels"} | how)]


@pytest.mark.parametrize("sample", [2048, 100])
def test_strays_are_the_remotest_points_even_if_they_resemble_each_other(monkeypatch, sample):
    monkeypatch.setattr(anomalies, "_SAMPLE", sample)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 16)).astype(np.float32)
    points[:10] = 3 + 0.1 * points[:10]
    points[10:13] *= 3
    assert sorted(anomalies.remotest(points, 13)[0]) == list(range(13))


def test_labels_tell_a_rare_subject_from_strays_that_resemble_each_other():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 16)).astype(np.float32)
    points[:4], points[4:8] = 2 + 0.1 * points[:4], -2 - 0.1 * points[:4]
    points[154:] = -points[8:154]  # so that the two groups are equally remote
    for classes, strays in (([1] * 4 + [-1] * 4, [4, 5, 6, 7]), ([-1] * 4 + [1] * 4, [0, 1, 2, 3])):
        places, _ = anomalies.remotest(points, 4, np.array(classes + [0] * 292))
        assert sorted(places) == strays


def test_the_pairs_compared_grow_no_faster_than_the_points(monkeypatch):
    monkeypatch.setattr(anomalies, "_SAMPLE", 50)
    pairs = []

    def counting(queries, points, k):
        pairs.append(len(queries) * len(points))
        return coverage.nearest(queries, points, k)

    monkeypatch.setattr(anomalies, "nearest", counting)
    anomalies.remotest(np.random.default_rng(0).random((5000, 4), np.float32), 5)
    assert sum(pairs) < 4 * 50 * 5000


def test_each_further_pick_is_the_farthest_from_the_earlier_ones(monkeypatch):
    monkeypatch.setattr(coverage, "_BLOCK", 16)
    points = np.random.default_rng(0).normal(size=(100, 5)).astype(np.float32)
    expected = [3, 7]
    while len(expected) < 100:
        expected.append(int(cdist(points, points[expected]).min(axis=1).argmax()))
    assert coverage.farthest_first(points, [3, 7], 500) == expected[2:]


def test_odd_photos_are_found_in_a_library_with_no_field(either, pets):
    write_tinted(pets / "stray", "lime", 2, 50)
    noise = np.random.default_rng(0).normal(8, 5, (180, 240, 3)).clip(0).astype(np.uint8)
    Image.fromarray(noise).save(pets / "cap.png")
    Image.new("RGB", (240, 180), "white").save(pets / "white.png")
    moon = Image.new("RGB", (240, 180))
    ImageDraw.Draw(moon).ellipse((90, 90, 110, 110), "white")
    moon.save(pets / "moon.png")
    photo(60, (40, 30)).save(pets / "icon.png")
    either.index(pets)
    assert found(either, "blank") == ["white.png", "cap.png"]
    assert found(either, "tiny") == ["icon.png"]
    assert set(found(either, "outlier", limit=3)) == {"50.bmp", "51.bmp", "moon.png"}
    assert {each.finding for each in either.audit()} == {"outlier", "blank", "tiny", "next"}
    with pytest.raises(cbir.ArgumentError, match="Choose from"):
        either.audit(only="odd")


def test_a_diverse_subset_outgrows_its_sample_and_shards_choose_the_same(
    tmp_path, pets, monkeypatch, decodes
):
    monkeypatch.setattr("cbir.library.predict.next_up.CANDIDATES", 8)
    monkeypatch.setattr(anomalies, "_SAMPLE", 7)
    with (
        cbir.Library(tmp_path / "one.db", pyramid=SMALL) as one,
        cbir.Shards(tmp_path / "many", create=3, pyramid=SMALL) as many,
    ):
        one.index(pets)
        many.index(pets)
        assert len(set(found(one, "next", limit=13))) == 13
        assert len(found(one, "next", limit=99)) == 16
        assert one.audit() == many.audit()


def test_a_confirmed_suspect_stays_away_while_it_keeps_its_value(either, pets):
    wrong = mislabel(either, pets)
    assert found(either, "suspect") == ["0.bmp"]
    assert either.annotations.confirm(wrong) == 1
    either.annotations.rename("dog", "hound")
    either.index(pets)
    assert found(either, "suspect") == []
    either.annotations.set("fox", wrong, pets / "dog/8.bmp")
    assert "0.bmp" in found(either, "suspect")
    either.annotations.set("hound", wrong, pets / "dog")
    assert either.annotations.confirm(wrong, undo=True) == 1
    assert found(either, "suspect") == ["0.bmp"]


def test_confirmations_are_salvaged_and_go_with_their_photo_or_field(run, db, library, pets):
    wrong = mislabel(library, pets)
    assert run("annotate", "confirm", pets / "cat").stdout == "Confirmed 8 values.\n"
    assert run.json("audit", "--only=suspect", "--space=pixels") == []
    assert len(DamagedFile(db).rows["confirmations"]) == 8
    broken = db.with_name("broken.db")
    broken.write_bytes(bytes(200) + db.read_bytes()[200:])
    cbir.salvage(broken)
    assert sql(broken, "SELECT * FROM confirmations") == sql(db, "SELECT * FROM confirmations")
    library.forget(wrong, annotations=True)
    assert sql(db, "SELECT count(*) FROM confirmations") == [(7,)]
    library.annotations.drop("label")
    assert sql(db, "SELECT count(*) FROM confirmations") == [(0,)]


def test_a_photo_and_its_twin_get_the_suggestion_of_the_audit(either, pets):
    wrong = mislabel(either, pets)
    twin = shutil.copy(wrong, pets / "cat/twin.bmp")
    either.index(pets)
    assert [each.suggested for each in either.audit(only="suspect", space="pixels")] == ["cat"]
    assert [each.label for each in either.label(wrong, twin, space="pixels")] == ["cat"] * 2


def test_renaming_reaches_predictions_and_missing_files(either, photos):
    either.index(photos)
    either.annotations.set("cta", photos / "0.png", photos / "1.png")
    either.label(space="pixels", k=1, save=True)
    (photos / "0.png").unlink()
    either.index(photos)
    assert either.annotations.rename("cta", "cat") == (2, 4, {})
    assert labels(either, missing=True) == {"0.png": "cat"}
    assert {each.value for each in either.annotations.export(predicted=True)} == {"cat"}
    with pytest.raises(cbir.ArgumentError, match='Did you mean "cat"'):
        either.annotations.rename("CAT", "dog")
    with pytest.raises(cbir.ArgumentError, match="empty"):
        either.annotations.rename("cat", " ")


def test_a_merge_asks_first_and_a_new_case_is_pointed_out_once(run, library, tmp_path):
    a, b, c = write_photos(tmp_path / "photos", 3)
    library.index(a.parent)
    run("annotate", "set", "cat", a)
    assert '"Cat" differs from "cat"' in run("annotate", "set", "Cat", b).stderr
    assert "differs" not in run("annotate", "set", "Cat", c).stderr
    assert "2 photos" in run("annotate", "rename", "Cat", "cat", input="n\n", status=1).stderr
    assert '"CAT" differs from "cat"' in run("annotate", "rename", "Cat", "CAT").stderr
    run("annotate", "rename", "CAT", "cat", input="y\n")
    assert "differs" not in run("annotate", "rename", "cat", "Cat").stderr
    assert labels(library) == dict.fromkeys(["0.png", "1.png", "2.png"], "Cat")


def test_small_detail_is_not_blank_and_junk_is_not_worth_annotating(library, photos):
    note, moon = Image.new("L", (2000, 1500), "white"), Image.new("L", (2000, 1500))
    ImageDraw.Draw(note).text((700, 700), "Receipt total 12.50", "black", font_size=30)
    ImageDraw.Draw(moon).ellipse((900, 400, 930, 430), "white")
    others = {
        "note": note,
        "moon": moon,
        "cap": Image.new("L", (400, 300)),
        "dot": note.reduce(500),
    }
    for name, image in others.items():
        image.save(photos / f"{name}.png")
    library.index(photos)
    assert {each.path.stem for each in library.audit(only="blank")} == {"cap", "dot"}
    assert {each.path.stem for each in library.audit(only="next")} == {*"012345", "note", "moon"}
