"""Keywords and ratings pass both ways, as ExifTool writes and reads them."""

import json
import shutil
import subprocess

import pytest

from tests.helpers import photo

pytestmark = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")


def exiftool(*arguments):
    return subprocess.check_output(["exiftool", "-q", *map(str, arguments)])


def tags(path):
    (found,) = json.loads(exiftool("-json", "-sep", "/", "-xmp:all", path))
    return found


def values(library):
    return {(each.path.name, each.value) for each in library.annotations.export()}


def save(folder, *names):
    for seed, name in enumerate(names):
        photo(seed).save(folder / name)
    return [folder / name for name in names]


def test_embedded_xmp_and_iptc_are_read_and_a_sidecar_wins(library, tmp_path, decodes):
    *plain, old, beside = save(tmp_path, "a.jpg", "b.png", "c.tif", "d.webp", "old.jpg", "e.jpg")
    said = "-xmp:subject=caf\xe9", "-xmp:hierarchicalsubject=A|B", "-xmp:rating=3"
    exiftool("-overwrite_original", *said, *plain, beside)
    exiftool("-overwrite_original", "-iptc:keywords=caf\xe9", old)
    exiftool("-xmp:subject=side", tmp_path / "e.xmp")
    exiftool("-xmp:rating=5", tmp_path / "e.jpg.xmp")
    library.index(tmp_path)
    library.annotations.set(1, plain[0], field="rating")
    (conflict,) = library.annotations.read_xmp().conflicts
    assert [each.value for each in conflict] == [1, 3]
    expected = {(path.name, each) for path in plain for each in ("caf\xe9", "A|B", "B", 3)}
    expected |= {("old.jpg", "caf\xe9"), ("e.jpg", "side"), ("e.jpg", 5)}
    assert values(library) == expected - {("a.jpg", 3)} | {("a.jpg", 1)}
    library.annotations.read_xmp(overwrite=True)
    assert values(library) == expected


def test_writing_keeps_the_rest_and_takes_back_only_its_own(run, library, tmp_path, decodes):
    (a,), sidecar = save(tmp_path, "a.jpg"), tmp_path / "a.xmp"
    exiftool("-xmp-crs:exposure2012=0.5", "-xmp:subject=theirs", "-xmp:rating=2", sidecar)
    library.index(tmp_path)
    library.annotations.set("<cat> & co", a)
    library.annotations.add("Places|Oslo", a)
    library.annotations.set(4.6, a, field="rating")
    before = a.read_bytes(), sidecar.read_bytes()
    assert "rating 5, was 2" in run("annotate", "write-xmp", "--dry-run").stdout
    assert sidecar.read_bytes() == before[1]
    run("annotate", "write-xmp")
    assert tags(sidecar)["Subject"] == "theirs/<cat> & co/Oslo"
    library.annotations.set("dog", a)
    run("annotate", "write-xmp")
    found = tags(sidecar)
    assert (found["Subject"], found["Rating"], found["Exposure2012"]) == ("theirs/Oslo/dog", 5, 0.5)
    assert "Places|Oslo" in found["HierarchicalSubject"]
    assert (library.annotations.write_xmp().written, a.read_bytes()) == ({}, before[0])


def test_a_round_trip_loses_nothing_and_a_sidecar_can_clear_a_rating(library, tmp_path, decodes):
    a, b = save(tmp_path, "a.jpg", "b.jpg")
    exiftool("-overwrite_original", "-xmp:rating=0", b)
    library.index(tmp_path)
    library.annotations.set("dog", a)
    library.annotations.add("sea", a)
    library.annotations.set(2.5, a, b, field="rating")
    before = values(library)
    library.annotations.write_xmp(a)
    assert library.annotations.write_xmp(a, fields=["keywords"]).written == {}
    assert library.annotations.read_xmp(overwrite=True).conflicts == []
    assert values(library) == before
    exiftool("-overwrite_original", "-xmp:rating=0", tmp_path / "a.jpg.xmp")
    (conflict,) = library.annotations.read_xmp().conflicts
    assert [each.value for each in conflict] == [2.5, 0]
    library.annotations.read_xmp(overwrite=True)
    assert values(library) == before - {("a.jpg", 2.5)}


def test_namesakes_get_their_own_and_what_cannot_be_parsed_is_left(library, tmp_path, decodes):
    paths = save(tmp_path, "a.jpg", "a.png", "b.jpg", "c.jpg")
    exiftool("-xmp:subject=whose", tmp_path / "a.xmp")
    exiftool("-overwrite_original", "-xmp:subject=inside", paths[0])
    bad = {"b.xmp": "<x:xmpmeta", "c.xmp": '<!DOCTYPE r [<!ENTITY e "x">]><r>&e;</r>'}
    for name, content in bad.items():
        (tmp_path / name).write_text(content)
    library.index(tmp_path)
    for path in paths:
        library.annotations.add(path.suffix, path)
    assert {path.name for path in library.annotations.write_xmp().left} == set(bad)
    assert {name: (tmp_path / name).read_text() for name in bad} == bad
    subjects = [tags(tmp_path / f"a{ending}.xmp")["Subject"] for ending in (".jpg", ".png", "")]
    assert subjects == ["inside/.jpg", ".png", "whose"]
    assert {path.name for path in library.annotations.read_xmp().unread} == {"a.xmp", *bad}
