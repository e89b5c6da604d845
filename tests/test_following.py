"""A value goes to the picture that is at a path now, stays with it, and can be got out."""

import csv
import io
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import ExifTags, Image

import cbir
from tests.helpers import answer, counts, encoded, everything, labels, photo, write_photos


def swap(first, second):
    spare = first.rename(first.with_name("spare"))
    second.rename(first)
    spare.rename(second)


def retouch(path, seed, brighter=12):
    photo(seed).point(lambda level: level + brighter).save(path)


@pytest.fixture
def indexed(either, photos):
    either.index(photos)
    return either


def test_files_that_shrink_to_the_same_pixels_keep_their_own_values(either, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    page = Image.new("L", (1200, 1600), 255)
    for name in ("a.png", "b.jpg", "c.png", "d.jpg"):
        page.putpixel((600, 800), 255 if name < "c" else 200)
        page.save(folder / name, quality=95)
    either.index(folder)
    assert len(either.query(folder / "a.png", epsilon=0).matches) == 4
    for path in folder.iterdir():
        either.annotations.set(path.stem, path)
    assert labels(either) == {path.name: path.stem for path in folder.iterdir()}


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize("edit", ["orientation", "repacked"])
def test_values_survive_a_turn_by_tag_and_a_lossless_repacking(either, photos, edit, moved):
    photo(9).save(old := photos / "a.jpg")
    either.index(photos)
    either.annotations.set("cat", old)
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    old.unlink()
    (new := photos / ("2020" if moved else "") / "a.jpg").parent.mkdir(exist_ok=True)
    photo(9).save(new, **({"exif": exif} if edit == "orientation" else {"progressive": True}))
    assert either.index().replaced == []
    assert [(each.path, each.missing) for each in either.annotations.export()] == [(new, False)]
    assert answer(either.query(new, 1)) == [(new, 0)]
    assert either.check() == []


def test_each_command_takes_the_picture_that_is_at_the_path_now(indexed, photos, tmp_path):
    book = indexed.annotations
    book.set("zero", photos / "0.png")
    book.set("one", photos / "1.png")
    swap(photos / "0.png", photos / "1.png")
    book.remove(photos / "0.png")
    assert labels(indexed) == {"1.png": "zero"}

    indexed.label(space="pixels", save=True)
    swap(photos / "2.png", photos / "3.png")
    book.accept(photos / "2.png")
    assert labels(indexed) == {"1.png": "zero", "2.png": "zero"}

    swap(photos / "4.png", photos / "5.png")
    (tmp_path / "t.csv").write_text("path,label\n4.png,five\n")
    book.from_table(tmp_path / "t.csv")
    swap(photos / "1.png", photos / "4.png")
    assert indexed.forget(photos / "4.png", annotations=True).annotations == 1
    indexed.index()
    assert labels(indexed) == {"1.png": "five", "2.png": "zero"}


def test_a_new_file_in_a_known_folder_is_indexed_and_others_are_refused(indexed, photos, tmp_path):
    indexed.index(exclude="private")
    (new,) = write_photos(photos / "new", 1, first=10)
    indexed.annotations.set("new", new)
    (photos / "0.png").unlink()
    (photos / "1.png").write_bytes(b"ransom note")
    for path, cause in (
        (*write_photos(tmp_path / "elsewhere", 1, first=11), "Run `cbir index`"),
        (*write_photos(photos / "private", 1, first=12), "not indexed"),
        (photos / "0.png", "no such file"),
        (photos / "1.png", "cannot be read"),
    ):
        with pytest.raises(cbir.ArgumentError, match=cause):
            indexed.annotations.set("wrong", path)
    assert (labels(indexed), labels(indexed, missing=True)) == ({"10.png": "new"}, {})


def test_photos_on_an_unplugged_drive_can_be_annotated(indexed, photos, tmp_path):
    photos.rename(tmp_path / "away")
    indexed.annotations.set("cat", photos / "0.png")
    assert (labels(indexed), indexed.info().images) == ({"0.png": "cat"}, 6)


def test_folders_give_the_names_that_they_have_now(indexed, photos):
    write_photos(photos / "sorted/cats", 2, first=10)
    write_photos(photos / "sorted/dogs", 1, first=12)
    write_photos(photos / "2020/best", 2, first=13)
    indexed.index()
    (photos / "sorted/cats/11.png").rename(photos / "sorted/dogs/11.png")
    (photos / "sorted/cats").rename(photos / "sorted/kittens")
    (photos / "sorted/birds").symlink_to("../2020")
    (photos / "sorted/loop").symlink_to("..")
    indexed.annotations.from_folders(photos / "sorted")
    names = ["kittens", "dogs", "dogs", "birds", "birds"]
    assert labels(indexed) == {f"{n}.png": name for n, name in enumerate(names, 10)}
    (photos / "sorted/best").symlink_to("../2020/best")
    assert len(indexed.annotations.from_folders(photos / "sorted").conflicts) == 2


def test_a_photo_that_was_only_renamed_is_no_retouch(indexed, photos):
    indexed.annotations.set("reject", photos / "0.png")
    (photos / "1.png").replace(photos / "0.png")
    assert indexed.carry() == indexed.carry(photos) == indexed.carry(photos / "0.png") == 0
    assert (labels(indexed), labels(indexed, missing=True)) == ({}, {"0.png": "reject"})


@pytest.mark.parametrize("original", ["moved", "deleted earlier"])
def test_a_new_photo_that_reuses_a_name_is_carried_to_only_by_name(indexed, photos, original):
    indexed.annotations.set("cat", photos / "0.png")
    if original == "moved":
        (photos / "0.png").rename(photos / "z.png")
    else:
        (photos / "0.png").unlink()
        indexed.index()
    photo(50).save(photos / "0.png")
    indexed.index()
    (photos / "z.png").unlink(missing_ok=True)
    assert indexed.carry() == indexed.carry(photos) == 0
    assert (indexed.carry(photos / "0.png"), labels(indexed)) == (1, {"0.png": "cat"})


def test_a_retouch_is_found_in_another_folder_but_a_namesake_is_not(indexed, photos):
    indexed.annotations.set("cat", photos / "0.png", photos / "1.png")
    (photos / "done").mkdir()
    retouch(photos / "done/0.tif", 0)
    photo(50).save(photos / "done/1.png")
    for name in ("0.png", "1.png"):
        (photos / name).unlink()
    assert (indexed.carry(), labels(indexed)) == (1, {"0.tif": "cat"})
    assert indexed.carry(photos / "done/1.png", source=photos / "1.png") == 1
    with pytest.raises(cbir.ArgumentError, match="no annotated photo"):
        indexed.carry(photos / "2.png", source=photos / "3.png")


def test_a_value_that_was_carried_and_removed_does_not_come_back(indexed, photos):
    indexed.annotations.set("cat", photos / "0.png")
    retouch(photos / "0.png", 0)
    indexed.carry()
    indexed.annotations.remove(photos / "0.png")
    assert (indexed.carry(), labels(indexed)) == (0, {})


def test_the_values_of_replaced_pictures_export_and_import_back_to_them(run, library, photos):
    library.index(photos)
    for turn in range(3):
        retouch(photos / "0.png", 0, 10 * turn)
        library.annotations.set(f"version {turn}", photos / "0.png")
    before, table = library.annotations.export(), run("annotate", "export", "--format=csv").stdout
    rows = [(row["value"], row["missing"]) for row in csv.DictReader(io.StringIO(table))]
    assert sorted(rows) == [("version 0", "yes"), ("version 1", "yes"), ("version 2", "")]
    (file := photos / "t.csv").write_text(table)
    assert "destroys 3 annotations" in run("annotate", "drop", "label", input="y\n").stderr
    run("annotate", "import", file)
    assert set(library.annotations.export()) == set(before)

    run("index", photos, db=(fresh := photos / "fresh.db"))
    assert "Left out 2 rows" in run("annotate", "import", file, db=fresh).stderr
    assert [row["value"] for row in run.json("annotate", "export", db=fresh)] == ["version 2"]

    library.annotations.remove(photos / "0.png")
    assert run("annotate", "export", "--format=paths").stdout == ""


def test_an_export_imports_back_to_its_pictures_whatever_they_are_called(run, library, photos):
    library.index(photos)
    for seed, label in enumerate(["zero", "#N/A", "two"]):
        library.annotations.set(label, photos / f"{seed}.png")
    (table := photos / "t.csv").write_text(run("annotate", "export", "--format=csv").stdout)
    swap(photos / "0.png", photos / "1.png")
    (photos / "2.png").rename(photos / "moved.png")
    expected = {"0.png": "#N/A", "1.png": "zero", "moved.png": "two"}
    assert labels(library) == expected
    run("index", photos, "--pyramid=24x18", db=(fresh := photos / "fresh.db"))
    for db in (library.path, fresh):
        run("annotate", "import", table, db=db)
        with cbir.Library(db) as each:
            assert labels(each) == expected


def test_libraries_that_disagree_export_both_values(photos, tmp_path, decodes):
    for name in ("cat", "dog"):
        with cbir.Library(tmp_path / f"{name}.db") as library:
            library.index(photos)
            library.annotations.set(name, photos / "0.png")
    with cbir.Shards(tmp_path / "cat.db", tmp_path / "dog.db") as both:
        assert [each.value for each in both.annotations.export()] == ["cat", "dog"]


def test_retouches_that_were_renumbered_get_their_own_originals_values(indexed, photos):
    for seed in range(4):
        indexed.annotations.set(f"is {seed}", photos / f"{seed}.png")
    for seed in (1, 2):
        retouch(photos / f"{seed - 1}.png", seed)
    (photos / "2.png").unlink()
    write_photos(photos, 1, first=50)[0].replace(photos / "3.png")  # never indexed, and no retouch
    indexed.carry()
    assert labels(indexed) == {"0.png": "is 1", "1.png": "is 2"}


def test_an_id_stays_with_its_picture_when_names_are_swapped(indexed, photos):
    ids = [image.id for image in indexed.images.get([photos / "0.png", photos / "1.png"])]
    swap(photos / "0.png", photos / "1.png")
    indexed.index()
    assert [image.path.name for image in indexed.images.get(ids)] == ["1.png", "0.png"]


@pytest.mark.parametrize("blank", [0.02, 0.08, 0.5])
def test_a_jpeg_whose_end_was_never_written_is_a_failure(library, photos, blank):
    whole = encoded(photo(9, (640, 480)), "JPEG", quality=95)
    (photos / "padded.jpg").write_bytes(whole[:-2] + bytes(999))
    lost = int(blank * len(whole))
    (photos / "half.jpg").write_bytes(whole[:-lost] + bytes(lost))
    assert [failure.path.name for failure in library.index(photos).failed] == ["half.jpg"]


def test_forget_spares_a_photo_that_is_back_or_has_moved(indexed, photos, tmp_path):
    write_photos(photos / "old", 1, first=10)
    indexed.annotations.set("cat", photos / "0.png", photos / "old")
    (photos / "0.png").rename(tmp_path / "0.png")
    indexed.index()
    (tmp_path / "0.png").rename(photos / "0.png")
    assert indexed.forget(missing=True, annotations=True).files == 0
    (photos / "old").rename(photos / "new")
    with pytest.raises(cbir.ArgumentError, match="nothing there"):
        indexed.forget(photos / "old", annotations=True)
    assert labels(indexed) == {"0.png": "cat", "10.png": "cat"}


def test_a_copy_in_another_shard_keeps_the_value_when_one_shard_forgets(photos, tmp_path, decodes):
    with cbir.Shards(tmp_path / "shards", create=4) as shards:
        shards.index(photos)
        shards.annotations.set("cat", photos / "0.png")
        copies = [shutil.copy(photos / "0.png", photos / f"copy{n}.png") for n in range(12)]
        shards.index()
        for path in shards.paths:
            with cbir.Library(path) as library:
                held = everything(library).intersection(copies)
                assert {each.path for each in library.annotations.export()} >= held


def test_scores_have_no_confidence_to_accept_by(indexed, photos):
    indexed.annotations.set(3, photos / "0.png")
    indexed.score(space="pixels", save=True)
    with pytest.raises(cbir.ArgumentError, match="no confidence"):
        indexed.annotations.accept(min_confidence=0.9)
    assert indexed.annotations.accept() == 5


def test_a_write_that_expects_another_value_changes_nothing(library, photos):
    library.index(photos)
    library.annotations.update("label", {1: "cat"})
    with pytest.raises(cbir.ConflictError) as raised:
        library.annotations.update("label", {1: "dog", 2: "dog"}, expected={1: None, 2: None})
    assert (raised.value.current, labels(library)) == ({1: "cat"}, {"0.png": "cat"})


@pytest.mark.parametrize(("typed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_an_exclude_matches_accents_in_either_form(library, photos, typed, stored):
    write_photos(photos / unicodedata.normalize(stored, "\u00c9t\u00e9"), 1, first=10)
    assert library.index(photos, exclude=unicodedata.normalize(typed, "\u00e9t?")).added == 6
    assert library.index(include=unicodedata.normalize(stored, "\u00c9t?")).added == 1


def test_other_types_of_image_are_counted_and_previews_are_not_indexed(run, library, photos):
    for name in ("a.psd", "b.PSD", "c.exr", "notes.txt"):
        (photos / name).write_bytes(b"8BPS")
    write_photos(photos / "Catalog Previews.lrdata/A", 1, first=10)
    assert (
        "3 images of types that cbir does not read: 2 .psd, 1 .exr" in run("index", photos).stderr
    )
    assert counts(library.index()) == {"unchanged": 6}


@pytest.mark.parametrize("kind", ["array", "image", "file"])
def test_a_batch_takes_each_image_as_it_is_when_yielded(indexed, photos, tmp_path, kind):
    buffer, image = np.empty((36, 48, 3), np.uint8), photo(0)

    def frames():
        for seed in range(6):
            buffer[:] = cbir.load_image(photo(seed), (48, 36))
            image.paste(photo(seed))
            image.save(tmp_path / "frame.bmp")
            yield {"array": buffer, "image": image, "file": tmp_path / "frame.bmp"}[kind]

    found = [answer(result) for result in indexed.query_many(frames(), 1)]
    assert found == [[(photos / f"{seed}.png", 0)] for seed in range(6)]
