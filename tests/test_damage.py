"""A library that is replaced, or damaged, is no dead end."""

import os
import random
import shutil

import pytest

import cbir
from cbir.store.connect import PAGE_BYTES
from tests.helpers import SMALL, answer, labels, photo, sql, write_photos


@pytest.mark.parametrize("restore", [shutil.copyfile, os.replace])
@pytest.mark.parametrize("space", ["pixels", "appearance"])
def test_a_warm_library_follows_a_backup_into_another_history(
    db, photos, tmp_path, decodes, restore, space
):
    write_photos(tmp_path / "a", 1, first=10)
    write_photos(tmp_path / "b", 1, first=20)
    write_photos(tmp_path / "c", 1, first=30)
    with cbir.Library(db) as warm:
        warm.index(photos, space=space)
        backup = shutil.copy(db, tmp_path / "backup.db")
        warm.index(tmp_path / "a", tmp_path / "c")
        warm.warm(space)
        with cbir.Library(backup) as other:  # the same ids, commits and last picture
            other.index(tmp_path / "b", tmp_path / "c")
            expected = [answer(other.query(photo(seed), space=space)) for seed in (10, 20)]
        restore(backup, db)
        assert [answer(warm.query(photo(seed), space=space)) for seed in (10, 20)] == expected
        warm.annotations.set("cat", tmp_path / "b")
    with cbir.Library(db) as fresh:
        assert labels(fresh) == {"20.png": "cat"}


def test_a_library_that_is_deleted_or_of_another_shape_is_an_error(library, photos, tmp_path):
    library.index(photos)
    library.path.unlink()
    with pytest.raises(cbir.LibraryError, match="no library"):
        library.query(photo(0))
    cbir.Library(library.path, pyramid=SMALL).close()
    with pytest.raises(cbir.LibraryError, match="another pyramid"):
        library.index(photos)


@pytest.fixture
def annotated(db, photos, decodes):
    """Return the export of a library with a label on each photo, one of which is gone."""
    with cbir.Library(db, pyramid="120x90,24x18,4x3") as library:
        library.index(photos, exclude="*.gif")
        for seed in range(6):
            library.annotations.set(f"is {seed}", photos / f"{seed}.png")
        library.annotations.set(2, photos / "0.png")
        (photos / "5.png").unlink()
        library.index()
        return [each[:4] + each[5:6] for each in library.annotations.export()]


def overwrite(db, page, filler):
    with db.open("r+b") as file:
        file.seek(page * PAGE_BYTES)
        file.write(filler)


def root_page(db, table):
    return sql(db, "SELECT rootpage - 1 FROM sqlite_master WHERE name = ?", table)[0][0]


def repaired(run, db, photos):
    """Repair, and return the export, having checked that the library is sound and complete."""
    damaged = db.read_bytes()
    run("check", status=1)
    assert "is kept as library.db.damaged-1" in run("check", "--repair", status=None).stdout
    assert db.with_name("library.db.damaged-1").read_bytes() == damaged
    run("check")
    with cbir.Library(db) as library:
        for path in photos.iterdir():
            assert answer(library.query(path, 1)) == [(path, 0)]
        return [each[:4] + each[5:6] for each in library.annotations.export()]


@pytest.mark.parametrize(
    "table",
    ["chunks", "pictures", "spaces", "folders", "ix_files_path", "ix_annotations_picture_id"],
)
def test_every_annotation_outlives_the_loss_of_another_table(run, db, photos, annotated, table):
    overwrite(db, root_page(db, table), random.Random(0).randbytes(PAGE_BYTES))
    assert repaired(run, db, photos) == annotated


@pytest.mark.parametrize("lost_bytes", [PAGE_BYTES + 1000, PAGE_BYTES, 150_000])
def test_every_annotation_outlives_the_loss_of_the_end(run, db, photos, annotated, lost_bytes):
    os.truncate(db, db.stat().st_size - lost_bytes)
    assert [value for _, _, value, *_ in repaired(run, db, photos)] == [
        v for _, _, v, *_ in annotated
    ]


def test_every_annotation_outlives_the_loss_of_the_first_page(run, db, photos, annotated):
    overwrite(db, 0, bytes(PAGE_BYTES))
    assert repaired(run, db, photos) == annotated
    assert run.json("info")["excludes"] == ["*.gif"]


def test_values_whose_names_or_fields_are_lost_are_kept_under_others(run, db, photos, annotated):
    for page in [root_page(db, table) for table in ("files", "fields")]:
        overwrite(db, page, bytes(PAGE_BYTES))
    found = {value: (path.name, field) for path, field, value, *_ in repaired(run, db, photos)}
    assert found["is 4"] == ("4.png", "salvaged 1")
    assert found["is 5"] == ("picture-6", "salvaged 1")
    assert found[2] == ("0.png", "salvaged 2")


def test_one_bad_page_of_annotations_costs_only_its_own(run, db, photos, annotated):
    values = [(f"field {n}", f"is{n:03}" * 60) for n in range(300)]
    with cbir.Library(db) as library:
        for field, value in values:
            library.annotations.set(value, photos / "1.png", field=field)
    overwrite(db, root_page(db, "annotations"), bytes(PAGE_BYTES))  # it only leads to the others
    overwrite(db, db.read_bytes().index(values[150][1].encode()) // PAGE_BYTES, bytes(PAGE_BYTES))
    data = db.read_bytes()
    readable = {value for _, value in values if value.encode() in data}
    assert 200 < len(readable) < 300
    assert {value for _, _, value, *_ in repaired(run, db, photos)} >= readable


def test_a_lost_image_waits_for_its_file_with_its_values(run, library, photos, tmp_path):
    library.index(photos)
    library.annotations.set("cat", photos / "2.png")
    sql(library.path, "DELETE FROM chunks WHERE level = 0 AND number = 3")
    (photos / "2.png").rename(tmp_path / "2.png")
    assert "no original" in run("check", "--repair", status=1).stdout
    assert (library.check(), labels(library, missing=True)) == ([], {"2.png": "cat"})
    (tmp_path / "2.png").rename(photos / "back.png")
    library.index()
    assert (labels(library), labels(library, missing=True)) == ({"back.png": "cat"}, {})
    assert answer(library.query(photo(2), 1)) == [(photos / "back.png", 0)]


def test_repair_leaves_a_file_that_was_never_a_library_alone(run, photos):
    before = {path: path.read_bytes() for path in photos.iterdir()}
    assert "not a cbir library" in run("check", "--repair", db=photos / "0.png", status=1).stderr
    assert {path: path.read_bytes() for path in photos.iterdir()} == before
