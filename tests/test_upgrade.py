"""A library that format 1 made, with its photos, opens whole and is put right by `index`."""

import random
import resource
import shutil
import subprocess
import time
import zipfile

import pytest
from PIL import ExifTags, Image, PngImagePlugin

import cbir
from cbir.spaces.models import torch_model
from tests.helpers import (
    ROOT,
    answer,
    command,
    counts,
    labels,
    needs_linux,
    obey_permissions,
    run_process,
    sql,
)

GIVEN = {f"{n}.jpg": "xy"[n % 2] for n in range(6)} | {
    "twin.jpg": "x",
    "plain.png": "plain",
    "negative.tif": "scan",
    **dict.fromkeys(["A.tif", "B.tif"], "document"),
    **dict.fromkeys(["ellipse.png", "rectangle.png"], "icon"),
}
MISSING = {"deleted.png": "gone", "retouched.png": "before"}


@pytest.fixture
def old(tmp_path):
    """Unpack the library, and move its paths here without changing its format."""
    with zipfile.ZipFile(ROOT / "tests/libraries/v1-with-photos.zip") as archive:
        archive.extractall(tmp_path)
    db = tmp_path / "library.db"
    for table in ("files", "folders", "failures"):
        sql(db, f"UPDATE {table} SET path = CAST(? || path AS BLOB)", bytes(tmp_path))
    for path in (tmp_path / "photos").iterdir():
        status = path.stat()
        stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        current = "path = ? AND state = 'present'"
        inode = f"{status.st_dev}:{status.st_ino}"
        sql(db, f"UPDATE files SET stamp = ?, inode = ? WHERE {current}", stamp, inode, bytes(path))
        sql(db, "UPDATE failures SET stamp = ? WHERE path = ?", stamp, bytes(path))
    rename = "json_set(recipe, '$.model.name', ?)"
    sql(db, f"UPDATE spaces SET recipe = {rename} WHERE name = 'semantic'", f"{tmp_path}/model")
    return db


def assert_whole(library):
    photos = library.path.with_name("photos")
    assert (labels(library, "label"), labels(library, "label", missing=True)) == (GIVEN, MISSING)
    assert labels(library, "score")["5.jpg"] == 5
    assert len(library.annotations.export(predicted=True)) >= 8
    assert library.duplicates("identical") == []  # the twins were dismissed
    assert library.check() == []
    (scored,) = scores = library.score(photos / "plain.png")
    assert (scores.tuned, scores.settings.k) == (True, 2)
    assert scored.score == pytest.approx(3.4892, abs=1e-3)
    for space, distance in (("appearance", 2.11994), ("semantic", 0.00957)):
        nearest = library.query(photos / "3.jpg", 20, space=space).matches
        assert nearest[0].distance == 0
        assert pytest.approx(distance, abs=1e-5) in [match.distance for match in nearest]


def test_reading_an_old_library_changes_nothing(old):
    before = old.read_bytes()
    with cbir.Library(old) as library:
        assert_whole(library)
    assert old.read_bytes() == before


@needs_linux
@pytest.mark.parametrize("locked", ["file", "folder"])
def test_a_read_only_old_library_opens_whole(old, locked):
    (old if locked == "file" else old.parent).chmod(0o500)
    before = sorted(old.parent.iterdir()), old.read_bytes()

    def run(*arguments):
        return run_process(*arguments, "--db", old, preexec_fn=obey_permissions)

    assert "rectangle.png" in run("annotate", "export").stdout
    assert run("label", old.with_name("photos")).returncode == run("duplicates").returncode == 0
    assert "read-only" in run("annotate", "set", "z", old.parent / "photos/1.jpg").stderr
    assert (sorted(old.parent.iterdir()), old.read_bytes()) == before


@pytest.mark.skipif(not torch_model.installed(), reason="needs the semantic extra")
def test_index_splits_what_was_shared_and_decodes_no_more_than_it_must(old, decodes):
    photos = old.with_name("photos")
    with cbir.Library(old) as library:
        report = library.index()
        assert (counts(report), report.stale_spaces) == (
            {"added": 1, "updated": 3, "unchanged": 11},
            {},
        )
        redrawn = ["ellipse.png", "negative.tif", "rectangle.png"]
        assert sorted(decodes) == ["A.tif", "B.tif", *redrawn, "unended.jpg"]
        assert_whole(library)
        for path in photos.iterdir():
            assert (path, 0) in answer(library.query(path, epsilon=0))
        library.annotations.set("other", photos / "B.tif", photos / "ellipse.png")
        assert labels(library, "label") == GIVEN | {"B.tif": "other", "ellipse.png": "other"}
        decodes.clear()
        assert (counts(library.index()), decodes) == ({"unchanged": 15}, [])
        library.carry()
        assert labels(library, "label")["retouched.png"] == "before"
    assert sql(old.with_name("library.db.v1.backup"), "PRAGMA user_version") == [(1,)]


def test_a_shared_record_is_split_before_a_value_is_given(old, decodes):
    with cbir.Library(old) as library:
        library.annotations.set("other", old.parent / "photos/B.tif")
        (icon,) = library.images.get([old.parent / "photos/ellipse.png"])
        library.annotations.update("label", {icon.id: "round"})
        assert labels(library, "label") == GIVEN | {"B.tif": "other", "ellipse.png": "round"}


def test_values_survive_metadata_edits_made_before_or_after_the_upgrade(old, decodes):
    photos, caption = old.with_name("photos"), PngImagePlugin.PngInfo()
    caption.add_text("Title", "Beach")
    with cbir.Library(old) as library:
        with Image.open(photos / "plain.png") as image:
            image.save(photos / "plain.png", pnginfo=caption)
        library.index()
        data = (photos / "1.jpg").read_bytes()
        (photos / "renamed.jpg").write_bytes(data[:2] + b"\xff\xfe\0\4hi" + data[2:])
        (photos / "1.jpg").unlink()
        library.index()
        expected = {name.replace("1.", "renamed."): label for name, label in GIVEN.items()}
        assert (labels(library, "label"), labels(library, "label", missing=True)) == (
            expected,
            MISSING,
        )


def test_values_survive_a_turn_by_tag(old, decodes):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    path, segment = old.parent / "photos/1.jpg", exif.tobytes()
    tag = b"\xff\xe1" + (len(segment) + 2).to_bytes(2) + segment
    with cbir.Library(old) as library:
        library.index()
        path.write_bytes(path.read_bytes()[:2] + tag + path.read_bytes()[2:])
        assert library.index().replaced == []
        assert (labels(library, "label"), labels(library, "label", True)) == (GIVEN, MISSING)


def test_a_copy_in_another_shard_shares_the_values_of_an_old_picture(old, decodes):
    photos, empty = old.with_name("photos"), old.with_name("empty.db")
    cbir.Library(empty, pyramid="24x18,4x3").close()
    sql(old, "DELETE FROM spaces WHERE name != 'pixels'")
    copies = [shutil.copy(photos / "1.jpg", photos / f"copy{n}.jpg").name for n in range(12)]
    with cbir.Shards(old, empty) as shards:
        shards.index()
        assert labels(shards, "label") == GIVEN | dict.fromkeys(copies, "y")


def test_a_new_file_that_only_shrinks_to_an_old_picture_does_not_share_its_values(old, decodes):
    photos = old.with_name("photos")
    with cbir.Library(old) as library, Image.open(photos / "plain.png") as image:
        library.index()
        image.save(photos / "book.tif", save_all=True, append_images=[image.rotate(180)])
        image.save(photos / "same.bmp")
        library.index()
        assert labels(library, "label") == GIVEN | {"same.bmp": "plain"}


def test_shards_of_format_1_are_split_too(old, decodes):
    other = shutil.copy(old, old.with_name("other.db"))
    sql(old, "DELETE FROM files WHERE instr(path, ?)", b"B.tif")
    sql(other, "DELETE FROM files WHERE NOT instr(path, ?)", b"B.tif")
    sql(other, "DELETE FROM annotations")
    with cbir.Shards(old, other) as shards:
        shards.index()
        assert labels(shards, "label") == GIVEN
        shards.annotations.set("other", old.parent / "photos/A.tif")
        assert labels(shards, "label") == GIVEN | {"A.tif": "other"}


@pytest.mark.parametrize("seed", range(6))
def test_a_kill_during_the_upgrade_loses_nothing(old, seed):
    sql(old, "DELETE FROM spaces WHERE name = 'semantic'")  # loading the model would take longest
    with subprocess.Popen(command("index", "--db", old), stdout=subprocess.DEVNULL) as process:
        while not list(old.parent.glob("*backup*")) and process.poll() is None:
            time.sleep(0.001)
        time.sleep(random.Random(seed).uniform(0, 0.2 * seed))
        process.kill()
    with cbir.Library(old) as library:
        assert labels(library, "label") == GIVEN
        library.index()
        assert (labels(library, "label"), library.check()) == (GIVEN, [])
        assert library.info().pictures == 14


@pytest.mark.parametrize("room", [100_000, 1_970_000])
def test_a_full_disk_during_the_upgrade_loses_nothing(old, room):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = run_process("index", "--db", old, preexec_fn=small_disk)
    assert (done.returncode, done.stderr.count("\n"), "full" in done.stderr) == (1, 1, True)
    assert not list(old.parent.glob("*-new*"))
    with cbir.Library(old) as library:
        assert_whole(library)
