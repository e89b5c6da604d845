"""The deletion list can be piped to `rm`."""

import csv
import io
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import skimage.data
from PIL import Image

from cbir.library.duplicates import deletion, extras, mounts
from cbir.library.duplicates.deletion import Withheld
from cbir.library.duplicates.keeper import Judge, Reason
from cbir.matching.copy_pair import CopyPair, Side
from cbir.store.files import File
from cbir.util.places import in_trash
from support.gallery import client, serving
from tests.helpers import ROOT, command, encoded, needs_linux, photo

CAT = Image.fromarray(skimage.data.chelsea())
SMALL = CAT.resize((300, 200))
JPEG = encoded(CAT, "JPEG", quality=90)
VIDEO = b"\0\0\0\x18ftypmp42\0\0\0\0isommp42" + b"\0\0\0\x10mdat" + bytes(8)


@pytest.fixture
def put(tmp_path):
    """Write a file. Each is younger than the last, so the first would be kept."""
    clock = iter(range(10**9, 2 * 10**9, 10))

    def put(name, data=JPEG):
        path = tmp_path / "p" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        os.utime(path, (next(clock),) * 2)
        return path

    return put


@pytest.fixture
def decide(library, tmp_path):
    """Index, and return each copy's name with its reason for staying, or None."""

    def decide(strictness="identical", **where):
        library.index(tmp_path / "p")
        decided = library.duplicates(strictness, **where).deletion_list()
        reasons = {each.path: None for each in decided.listed} | decided.withheld
        return {path.relative_to(tmp_path / "p").as_posix(): why for path, why in reasons.items()}

    return decide


def test_a_copy_in_another_programs_library_is_kept_and_never_listed(put, decide):
    put("a.jpg")
    put("One.photoslibrary/originals/A/a.jpg")
    put("Two.aplibrary/Masters/a.jpg")
    assert decide() == {"a.jpg": None, "Two.aplibrary/Masters/a.jpg": Withheld.OTHER_PROGRAM}


LONG = "Screenshot_20200501-120000_Some very long application"


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("a.jpg", "a.xmp"),
        ("a.jpg", "A.JPG.XMP"),
        ("a.b.jpg", "a.b.jpg.out.pp3"),
        ("a.jpg", "a_01.jpg.xmp"),
        ("a.jpg", "a.txt"),
        ("caf\xe9.jpg", "cafe\u0301.on1"),
        ("IMG_1234.JPG", "IMG_1234.MOV"),
        ("IMG_1234.JPG", "IMG_1234_HEVC.MOV"),
        ("IMG_1234.JPG", "IMG_O1234.AAE"),
        ("PXL_1.MP.jpg", "PXL_1.MP"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a.jpg.supplemental-me(1).json"),
        (f"{LONG}.jpg", f"{LONG[:46]}.json"),
        ("a.jpg", "CaptureOne/Settings166/a.jpg.cos"),
    ],
)
def test_no_sidecar_is_orphaned(put, decide, name, sidecar):
    put(f"bare/{name}")
    for folder in ("one", "two"):
        put(f"{folder}/{name}")
        put(f"{folder}/{sidecar}", b"edits")
    assert decide() == {f"bare/{name}": None, f"two/{name}": Withheld.SIDECAR}


def test_another_photos_sidecar_withholds_nothing(put, decide):
    for name in ("keep.jpg", "a.jpg", "b.img"):
        put(name)
    for name in ("a1.xmp", "a.b.xmp", "a.png.xmp", "metadata.json", "a/notes.txt"):
        put(name, b"edits")
    assert decide() == {"a.jpg": None, "b.img": None}


def test_each_folder_is_listed_once(put, library, monkeypatch):
    paths = [put(f"{number}.jpg") for number in range(20)]
    library.index(paths[0].parent)
    groups, listings, scandir = library.duplicates("identical"), [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listings.append(path) or scandir(path))
    assert (groups.surplus(), len(listings)) == (sorted(paths[1:]), 1)


def test_trash_is_never_kept_and_goes_only_if_it_is_no_better(put, decide, library):
    put("Trash/large.jpg")
    put("Recently Deleted/same.jpg", encoded(SMALL, "JPEG"))
    put("small.jpg", encoded(SMALL, "JPEG"))
    expected = {"Trash/large.jpg": Withheld.BETTER, "Recently Deleted/same.jpg": None}
    assert decide("copies") == expected
    assert library.duplicates()[0].reason == "not in a trash folder"


def test_trash_stands_in_for_nothing(put, decide, library, tmp_path):
    put("home/Trash/a.jpg")
    put("home/Trash/b.jpg")
    assert decide() == {"home/Trash/b.jpg": Withheld.LAST}
    keeper, last = put("card/a.jpg"), put("card/b.jpg")
    assert decide(within=tmp_path / "p/card", against=tmp_path / "p/home") == {}
    keeper.unlink()
    assert {each.keep for each in library.duplicates().deletion_list().listed} == {last}
    last.unlink()
    assert library.duplicates().surplus() == []


def frames(kind, second, first=SMALL):
    return encoded(first, kind, save_all=True, append_images=[photo(second, first.size)])


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF", "MPO", "HEIF", "AVIF"])
def test_frames_and_videos_that_the_keeper_lacks_stay(put, decide, kind):
    pillow_heif.register_heif_opener()
    still = encoded(SMALL, kind)
    put("keeper.png", encoded(CAT, "PNG"))
    put("still", still)
    put("several", frames(kind, 1))
    put("motion", still + len(VIDEO + bytes(8)).to_bytes(4) + b"mpvd" + VIDEO)
    expected = {"still": None, "motion": Withheld.VIDEO}
    if kind in ("MPO", "HEIF"):  # other views of one photo; pages and frames make another picture
        expected["several"] = Withheld.FRAMES
    assert decide("copies") == expected


def test_as_many_pages_are_not_the_same_pages(put, decide):
    put("a.tif", frames("TIFF", 1))
    put("other.tif", frames("TIFF", 2))
    put("padded.tif", frames("TIFF", 1) + bytes(4))
    put("twin.tif", frames("TIFF", 1))
    assert decide("copies") == {"padded.tif": None, "twin.tif": None}
    assert decide("similar")["other.tif"] == Withheld.FRAMES


def record(kind, picture=1, path="/a"):
    path = os.fsencode(path)
    return File(picture, path, 40, 30, kind, None, 1, path=path, stamp="0:0:0")


def test_frames_are_found_in_jpeg_xl(put):
    pixels = np.stack([photo(seed, (40, 30)) for seed in range(2)])
    still = record("JXL", path=put("a.jxl", imagecodecs.jpegxl_encode(pixels[0])))
    moving = record("JXL", path=put("b.jxl", imagecodecs.jpegxl_encode(pixels)))
    assert extras.has_other_frames(moving, still)
    assert not extras.has_other_frames(still, moving)


def test_equal_pixels_are_known_across_pictures_and_any_format_is_ranked():
    side = Side([[1, 0, 0.5], [0, 1, 0.5]], None, False, False, 100, 50)
    link, jpeg, tiff = CopyPair(True, 0, False, side, side), record("JPEG"), record("TIFF", 2, "/b")
    assert Judge({1: bytes(32), 2: bytes(32) + b"more"}).verdict(jpeg, tiff, link).first_wins
    assert not Judge({1: bytes(32), 2: b"1" * 32}).verdict(jpeg, tiff, link).first_wins
    standing = Judge({}).standing
    assert standing(jpeg) < standing(record("JXL")) < standing(record("unheard of"))


def test_bytes_are_checked_where_size_and_times_show_no_change(put, library, monkeypatch):
    a, b, c, d = (put(f"{name}.jpg") for name in "abcd")
    library.index(a.parent)
    monkeypatch.setattr(deletion, "is_unchanged", lambda file: True)
    for path in (a, d):
        path.write_bytes(JPEG[::-1])
    decided = library.duplicates("identical").deletion_list()
    assert [(each.keep, each.path) for each in decided.listed] == [(b, c)]
    assert decided.withheld == {b: Withheld.LAST, d: Withheld.CHANGED}


@needs_linux
@pytest.mark.parametrize(
    "mount",
    [
        "-t overlay overlay -o lowerdir=$PWD/empty,upperdir=$PWD/p,workdir=$PWD/work",
        "-t overlay overlay -o lowerdir=$PWD/p:$PWD/empty",
        "--bind p",
    ],
)
def test_a_second_mount_is_no_copy_but_a_backup_on_another_device_is(put, tmp_path, db, mount):
    put("a.jpg")
    for name in ("empty", "work", "m", "backup"):
        (tmp_path / name).mkdir()
    script = f"""mount {mount} m && mount -t tmpfs tmpfs backup || exit 77
        sleep 0.05; cp -p p/a.jpg backup; "$@" index p m backup >&2; "$@" duplicates -0"""
    isolated = ["unshare", "-m", "sh", "-ec"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs a private mount namespace")
    environment = os.environ | {"CBIR_DB": str(db), "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [*isolated, script, "sh", *command()], cwd=tmp_path, env=environment, capture_output=True
    )
    if done.returncode == 77:
        pytest.skip("cannot mount here")
    assert done.stdout == os.fsencode(tmp_path / "backup/a.jpg") + b"\0", done.stderr


@needs_linux
@pytest.mark.parametrize(
    ("kind", "change_time", "same"),
    [
        ("cifs", lambda real: real.st_ctime_ns // 100 * 100, True),
        ("nfs4", lambda real: real.st_ctime_ns + 10**8, False),
        ("fuse.sshfs", lambda real: real.st_mtime_ns, True),
        ("exfat", lambda real: real.st_mtime_ns, False),
    ],
)
def test_change_times_tell_a_share_from_a_copy(put, tmp_path, monkeypatch, kind, change_time, same):
    here, there = os.fsencode(put("here/a.jpg")), os.fsencode(put("there/a.jpg"))
    real, stat = os.stat(here), os.stat
    times = {"st_mtime_ns": real.st_mtime_ns, "st_ctime_ns": change_time(real)}
    remote = os.stat_result((real.st_mode, 7, os.makedev(0, 999), *real[3:]), times)
    table = put("mountinfo", f"1 2 0:999 / /there rw - {kind} host rw\n".encode())
    monkeypatch.setattr(mounts, "_MOUNT_TABLE", table)
    monkeypatch.setattr(os, "stat", lambda p, **how: remote if p == there else stat(p, **how))
    staying = mounts.StayingFiles()
    staying.add(here, b"digest")
    assert staying.may_include(there, b"digest") == same


def test_following_the_whole_list_leaves_every_picture_outside_the_trash(library, tmp_path):
    folders = ["a", "b", "Trash", "X.photoslibrary/originals"]
    contents = [encoded(photo(seed, (64, 48)), "JPEG") for seed in range(4)]
    deleted = 0
    for seed in range(12):
        rng, root, paths = random.Random(seed), tmp_path / str(seed), []
        for number in range(14):
            path = root / rng.choice(folders) / f"{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            if paths and rng.random() < 0.25:
                rng.choice([path.symlink_to, path.hardlink_to])(rng.choice(paths).resolve())
            else:
                path.write_bytes(rng.choice(contents))
            paths.append(path)
        library.index(root)
        for path in rng.sample(paths, 3):
            path.unlink()

        def safe(paths=paths):
            real = (path.resolve() for path in paths if path.exists())
            return {path.read_bytes() for path in real if not in_trash(bytes(path))}

        def anywhere(paths=paths):
            return {path.read_bytes() for path in paths if path.exists()}

        before = safe(), anywhere()
        for path in library.duplicates("identical", within=root).surplus():
            path.unlink()
            deleted += 1
        assert (safe(), anywhere()) == before
    assert deleted > 20


def test_every_client_gives_the_same_list(put, run, library):
    gone, _, spare = put("a.jpg"), put("b.jpg"), put("c.jpg")
    small = put("small.jpg", encoded(SMALL, "JPEG"))
    run("index", gone.parent)
    gone.unlink()

    def paths(table):
        rows = csv.DictReader(io.StringIO(table))
        return [Path(row["path"]) for row in rows if not row.get("withheld")]

    with serving(library.path) as address, client(address) as http:
        assert http.post("duplicates/scan", json={}).status_code == httpx.codes.OK
        for chosen, expected in ({}, [spare]), ({"strictness": "copies"}, [spare, small]):
            options = [f"--strictness={each}" for each in chosen.values()]
            printed = run("duplicates", "--format=paths", *options)
            (group,) = run.json("duplicates", *options)
            assert list(map(Path, printed.stdout.splitlines())) == expected
            assert f"b.jpg: {Withheld.LAST}" in printed.stderr
            assert paths(run("duplicates", "--format=csv", *options).stdout) == expected
            assert [Path(c["path"]) for c in group["copies"] if not c["withheld"]] == expected
            assert paths(http.get("duplicates.csv", params=chosen).text) == expected
            assert library.duplicates(chosen.get("strictness", "identical")).surplus() == expected


def test_the_manual_gives_every_reason_in_order():
    manual = (ROOT / "docs/duplicates.md").read_text()

    def first_column(heading):
        table = manual.partition(f"| {heading} |")[2].partition("\n\n")[0]
        return re.findall(r"^\| `(.+?)` \|", table, re.MULTILINE)

    assert first_column("Reason") == list(Reason)
    assert set(first_column("Withheld as")) >= set(Withheld)
