"""Folders as they are, and as they change."""

import os
import shutil

import pytest
from PIL import PngImagePlugin

import cbir
from cbir.spaces import appearance
from cbir.store import files, filters
from cbir.store.connect import driver
from cbir.util import processes
from tests.helpers import (
    counts,
    encoded,
    everything,
    labels,
    needs_linux,
    obey_permissions,
    photo,
    run_process,
    sql,
    write_photos,
)


@pytest.fixture
def sabotage(monkeypatch):
    """Make workers run a statement before each decode, with the file's path as `name`."""

    def sabotage(statement):
        hook = (
            "import os, time, cbir.imaging.load as w\nreal = w.decode\n"
            f"def decode(stream, name, *how):\n {statement}\n return real(stream, name, *how)\n"
            "w.decode = decode\n"
        )
        monkeypatch.setattr(processes, "_BOOT", hook + processes._BOOT)

    return sabotage


def test_added_edited_moved_and_deleted_files_are_noticed(library, photos):
    assert counts(library.index(photos)) == {"added": 6}
    photo(10).save(photos / "10.png")
    photo(11).save(photos / "1.png")
    (photos / "2.png").rename(photos / "two.png")
    (photos / "3.png").unlink()
    expected = {"added": 1, "updated": 1, "moved": 1, "missing": 1, "unchanged": 3}
    assert counts(library.index()) == expected
    assert everything(library) == set(photos.iterdir())
    assert library.query(photo(11), 1).matches[0][:2] == (photos / "1.png", 0)
    assert library.query(photo(1), 1).matches[0].distance > 0
    assert counts(library.index()) == {"unchanged": 6}
    assert library.info().missing == 1


def test_an_unchanged_folder_is_neither_read_nor_written(library, photos, monkeypatch):
    library.index(photos)
    before = library.path.read_bytes()
    monkeypatch.setattr(processes, "_Worker", None)
    assert counts(library.index(photos)) == {"unchanged": 6}
    assert library.path.read_bytes() == before


def test_an_edit_that_keeps_size_and_time_is_noticed(library, tmp_path):
    (path,) = write_photos(tmp_path / "scans", 1, suffix="bmp")
    library.index(path.parent)
    before = path.stat()
    photo(1).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert counts(library.index()) == {"updated": 1}


def test_moves_copies_and_touches_cost_no_decode(library, photos, tmp_path, sabotage):
    library.index(photos)
    sabotage("os.abort()")
    (photos / "sub").mkdir()
    (photos / "0.png").rename(photos / "sub" / "renamed.png")
    shutil.copy(photos / "1.png", photos / "across-drives.png")
    (photos / "1.png").unlink()
    shutil.copy(photos / "2.png", photos / "copy.png")
    (photos / "3.png").touch()
    assert counts(library.index()) == {"moved": 2, "added": 1, "unchanged": 4}
    photos.rename(tmp_path / "renamed")
    assert counts(library.index(tmp_path / "renamed")) == {"moved": 7}
    assert everything(library) == set((tmp_path / "renamed").rglob("*.png"))
    assert not library.index().offline


def test_swapped_files_keep_their_pictures(library, photos, sabotage):
    library.index(photos)
    sabotage("os.abort()")
    for old, new in (("0", "x"), ("1", "0"), ("x", "1")):
        (photos / f"{old}.png").rename(photos / f"{new}.png")
    assert counts(library.index()) == {"updated": 2, "unchanged": 4}
    assert library.query(photo(0), 1).matches[0].path == photos / "1.png"


def test_overlapping_folders_index_a_file_once(library, photos, tmp_path):
    write_photos(photos / "inner", 2, first=10)
    (tmp_path / "alias").symlink_to(photos)
    assert counts(library.index(photos / "inner", photos, tmp_path / "alias")) == {"added": 8}
    assert counts(library.index(photos / "inner")) == {"unchanged": 2}
    shutil.rmtree(photos / "inner")
    assert counts(library.index()) == {"unchanged": 6, "missing": 2}


def test_links_are_one_image_and_loops_end(library, photos, tmp_path):
    (photos / "-soft.png").symlink_to("0.png")
    (photos / "hard.png").hardlink_to(photos / "1.png")
    (photos / "here").symlink_to(".")
    (photos / "up").symlink_to("..")
    (other := tmp_path / "other").mkdir()
    (other / "far.png").hardlink_to(photos / "2.png")
    assert counts(library.index(photos)) == {"added": 6}
    assert counts(library.index(other)) == {}
    assert everything(library) == {photos / f"{seed}.png" for seed in range(6)}
    assert [match.path for match in library.query(photo(0), within=other).matches] == [
        other / "far.png"
    ]
    assert len(library.query(photo(0), within=photos).matches) == 6
    assert library.query(photos / "hard.png", 1, exclude_self=True).matches[0].distance > 0
    for seed in (0, 2):
        (photos / f"{seed}.png").unlink()
    library.index(photos)
    assert everything(library) == {other / "far.png", *(photos / f"{n}.png" for n in (1, 3, 4, 5))}


def test_linked_folders_are_followed(library, photos, tmp_path):
    write_photos(tmp_path / "elsewhere", 1, first=10)
    (photos / "link").symlink_to(tmp_path / "elsewhere")
    library.index(photos)
    assert photos / "link" / "10.png" in everything(library)


def test_clutter_is_passed_over_and_images_are_found_under_any_name(library, tmp_path):
    folder = tmp_path / ".under-a-hidden-folder"
    names = [".a.jpg", ".cache/a.jpg", "@eaDir/a.jpg", "#recycle/a.jpg", "a.THM", "scan", "a.dat"]
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        photo(seed).save(folder / name, "JPEG")
    (folder / "cars.txt").write_text("BMW and others, at some length")
    os.mkfifo(folder / "pipe.jpg")
    assert counts(library.index(folder)) == {"added": 2}
    assert everything(library) == {folder / "scan", folder / "a.dat"}


def test_excludes_are_remembered_until_taken_back(library, photos):
    write_photos(photos / "Screenshots", 2, first=10)
    library.index(photos)
    report = library.index(exclude=["screenshots/", "[01].png"])
    assert counts(report) == {"unchanged": 4, "missing": 4}
    assert counts(library.index(photos)) == {"unchanged": 4}
    assert counts(library.index(include=["[01].png"])) == {"unchanged": 4, "added": 2}
    assert library.info().excludes == ["screenshots/"]


def test_an_exclude_never_matches_the_folders_above_the_one_indexed(library, tmp_path):
    write_photos(tmp_path / "old-disk" / "photos", 2)
    assert library.index(tmp_path / "old-disk" / "photos", exclude=["old*"]).added == 2


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unplugged_drive_removes_nothing(library, photos, tmp_path, leaves_mount_point):
    library.index(photos)
    photos.rename(tmp_path / "away")
    if leaves_mount_point:
        photos.mkdir()
    for report in (library.index(), library.index(photos)):
        assert (counts(report), report.offline) == ({}, [photos])
    assert len(everything(library)) == 6


def test_a_drive_mounted_inside_a_folder_may_be_unplugged_too(library, photos):
    inner = write_photos(photos / "nas", 2, first=10)
    library.index(photos)
    sql(library.path, "UPDATE files SET inode = '9' || inode WHERE instr(path, ?)", b"/nas/")
    for path in [*inner, photos / "0.png"]:
        path.unlink()
    report = library.index()
    assert (counts(report), report.offline) == ({"unchanged": 5, "missing": 1}, [photos / "nas"])


def test_deletions_are_noticed_after_device_numbers_change(library, photos):
    library.index(photos)
    sql(library.path, "UPDATE files SET inode = '9' || inode")
    (photos / "0.png").unlink()
    assert counts(library.index()) == {"unchanged": 5, "missing": 1}


def test_relocate_follows_a_collection(run, library, photos, tmp_path, sabotage):
    library.index(photos)
    new = shutil.copytree(photos, tmp_path / "new")
    shutil.rmtree(photos)
    (tmp_path / "wrong").mkdir()
    assert "none of the files" in run("relocate", photos, tmp_path / "wrong", status=1).stderr
    assert run("relocate", photos, new).stdout == "Relocated 6 images.\n"
    assert (everything(library), library.info().folders) == (set(new.iterdir()), [new])
    sabotage("os.abort()")
    assert counts(library.index()) == {"unchanged": 6}


def test_relocate_merges_with_a_place_that_is_indexed_already(library, photos, tmp_path):
    library.index(photos, shutil.copytree(photos, tmp_path / "new"))
    library.relocate(photos, tmp_path / "new")
    assert everything(library) == set((tmp_path / "new").iterdir())


def test_forget_destroys_records_and_pixels_but_no_photo(library, photos):
    library.index(photos)
    (photos / "0.png").unlink()
    library.index()
    assert library.forget(missing=True).files == 1
    assert library.forget(photos / "1.png").files == 1
    assert (library.info().missing, len(everything(library)), library.check()) == (0, 4, [])
    assert photo(1).tobytes()[60_000:61_000] not in library.path.read_bytes()
    assert photo(2).tobytes()[60_000:61_000] in library.path.read_bytes()
    library.forget(photos)
    assert (library.info().folders, sql(library.path, "SELECT * FROM chunks")) == ([], [])
    assert counts(library.index(photos)) == {"added": 5}
    assert sql(library.path, "SELECT min(id) FROM pictures") == [(7,)]


def test_failures_are_remembered_listed_and_retried(run, library, photos):
    whole = encoded(photo(9), "JPEG")
    (photos / "half.jpg").write_bytes(whole[:2000])
    (photos / "empty.jpg").touch()
    result = run("index", photos)
    assert all(f"{photos / name}: " in result.stderr for name in ("half.jpg", "empty.jpg"))
    again = library.index()
    assert (counts(again), again.failed_before) == ({"unchanged": 6}, 2)
    assert run.json("failures")[0] == {
        "path": str(photos / "empty.jpg"),
        "reason": "the file is empty",
    }
    assert len(run.json("index", "--retry")["failed"]) == 2
    (photos / "half.jpg").write_bytes(whole)
    (photos / "empty.jpg").unlink()
    assert counts(library.index()) == {"unchanged": 6, "added": 1}
    assert library.failures() == []


def test_a_photo_that_turns_unreadable_leaves_the_results(library, photos):
    library.index(photos)
    (photos / "0.png").write_bytes(b"ransom note")
    assert counts(library.index()) == {"unchanged": 5, "failed": 1}
    assert photos / "0.png" not in everything(library)


@pytest.mark.parametrize(
    ("fault", "reason"), [("os.abort()", "crashed"), ("time.sleep(99)", "hung")]
)
def test_a_decoder_that_crashes_or_hangs_costs_one_file(library, photos, sabotage, fault, reason):
    sabotage(f"name.endswith('2.png') and {fault}")
    report = library.index(photos, timeout=4)
    (failure,) = report.failed
    assert (report.added, failure.path, reason in failure.reason) == (5, photos / "2.png", True)


def test_a_refused_folder_changes_nothing(library, photos, tmp_path):
    library.index(photos)
    before = library.path.read_bytes()
    with pytest.raises(cbir.ArgumentError, match="no such folder"):
        library.index(tmp_path / "absent", space="appearance", exclude="*.png")
    assert library.path.read_bytes() == before


def test_jobs_limits_the_processes_that_compute_features_too(library, photos, monkeypatch):
    asked = []

    def run_all(function, tasks, jobs):
        asked.append(jobs)
        yield from map(function, tasks)

    monkeypatch.setattr(appearance, "_BATCHES_WORTH_WORKERS", 1)
    monkeypatch.setattr(processes, "run_all", run_all)
    library.index(photos, space="appearance", jobs=3)
    assert asked == [3]


def test_finding_a_path_takes_no_longer_in_a_large_library(library, photos):
    library.index(photos)

    def steps():
        with library._shards[0].database.reading() as connection:
            taken = []
            driver(connection).set_progress_handler(lambda: taken.append(1), 10)
            assert len(files.inside(connection, [bytes(photos / "1.png")])) == 1
            assert len(filters.picture_ids(connection, filters.in_folder(photos))) == 6
            driver(connection).set_progress_handler(None, 0)
            return len(taken)

    small = steps()
    with library._shards[0].database.writing() as connection:
        record = files.load(connection)[0]
        for number in range(2000):
            files.save(connection, record._replace(id=None, path=b"/elsewhere/%d" % number))
    assert steps() <= 2 * small


def test_workers_that_cannot_start_are_not_the_photos_fault(library, photos, monkeypatch):
    monkeypatch.setattr(processes, "_BOOT", "raise SystemExit(3)")
    with pytest.raises(cbir.CbirError, match="could not start"):
        library.index(photos)
    assert library.failures() == []


def test_a_file_that_vanishes_mid_run_is_reported(library, photos):
    report = library.index(photos, progress=lambda *_: (photos / "3.png").unlink(missing_ok=True))
    assert (report.added, [failure.path for failure in report.failed]) == (5, [photos / "3.png"])


@needs_linux
def test_an_unreadable_subfolder_is_reported_and_loses_nothing(library, photos):
    write_photos(photos / "locked", 2, first=10)
    library.index(photos)
    (photos / "locked").chmod(0)
    photo(20).save(photos / "20.png")
    done = run_process("index", "--db", library.path, preexec_fn=obey_permissions)
    (photos / "locked").chmod(0o700)
    assert (done.returncode, len(everything(library))) == (0, 9)
    assert f"{photos / 'locked'}: cannot read the folder" in done.stderr


def test_originals_are_never_written_to(library, photos):
    def state():
        return {path: (path.read_bytes(), path.stat().st_ctime_ns) for path in photos.iterdir()}

    before = state()
    library.index(photos)
    library.check(repair=True)
    library.forget(photos)
    assert state() == before


def test_labels_survive_a_move_a_metadata_edit_and_an_absence(library, photos, tmp_path):
    library.index(photos)
    for seed in range(3):
        library.annotations.set(f"is {seed}", photos / f"{seed}.png")
    (photos / "0.png").rename(photos / "moved.png")
    caption = PngImagePlugin.PngInfo()
    caption.add_text("Title", "Beach")
    photo(1).save(photos / "1.png", pnginfo=caption)
    (photos / "2.png").rename(tmp_path / "2.png")
    assert not library.index().replaced
    (tmp_path / "2.png").rename(photos / "2.png")
    library.index()
    assert labels(library) == {"moved.png": "is 0", "1.png": "is 1", "2.png": "is 2"}


def test_a_new_picture_inherits_labels_only_when_carried(run, library, photos):
    library.index(photos)
    library.annotations.set("cat", photos / "0.png")
    photo(50).save(photos / "0.png")
    assert "cbir carry" in run("index").stderr
    assert (labels(library), labels(library, missing=True)) == ({}, {"0.png": "cat"})
    assert run("carry").stdout == "Carried over 1 annotation.\n"
    assert labels(library) == {"0.png": "cat"}
    photo(0).save(photos / "original.png")
    library.index()
    assert labels(library) == {"0.png": "cat", "original.png": "cat"}


def test_forget_asks_before_destroying_annotations(run, library, photos):
    library.index(photos)
    library.annotations.set("cat", photos / "0.png")
    with pytest.raises(cbir.ArgumentError, match="1 annotation"):
        library.forget(photos)
    for reply in ("", "n\n"):
        assert "destroys 1 annotation" in run("forget", photos, input=reply, status=1).stderr
    assert labels(library) == {"0.png": "cat"}
    assert run("forget", photos, input="y\n").stdout == "Forgot 6 files and 1 annotation.\n"
