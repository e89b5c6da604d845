"""`duplicates --move-to` and `restore` lose nothing, wherever they are cut short."""

import errno
import json
import os
import shutil
from contextlib import suppress
from itertools import count
from types import SimpleNamespace

import pytest

import cbir
from cbir.library.duplicates.deletion import Withheld
from tests.helpers import labels
from tests.pictures import CAT, fill


class Killed(BaseException):
    pass


def contents(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


@pytest.fixture
def shoebox(library, tmp_path, decodes):
    folder = fill(tmp_path / "p", a=CAT)
    fill(folder / "sent", small=CAT.reduce(2))
    shutil.copy(folder / "a.jpg", folder / "sent" / "f\udceate.jpg")
    library.index(folder)
    return folder


def test_a_move_asks_keeps_paths_and_values_and_is_undone(run, library, shoebox):
    before, held = contents(shoebox), shoebox / "surplus"
    library.annotations.set("cat", shoebox / "sent/small.jpg")
    move = "duplicates", "--strictness=copies", "--move-to", held
    assert "surplus/sent/small.jpg" in run(*move, input="n\n", status=1).stderr
    assert not held.exists()
    run(*move, input="y\n")
    assert set(contents(held)) == {"cbir-moved.json", "sent/small.jpg", "sent/f\udceate.jpg"}
    assert (library.index().added, labels(library)) == (0, {"a.jpg": "cat"})
    assert "never indexed" in run("index", held / "sent", status=1).stderr
    run("restore", held)
    assert (contents(shoebox), held.exists(), library.info().images) == (before, False, 3)


def test_only_identical_files_move_by_default_and_nothing_is_overwritten(run, shoebox, tmp_path):
    (held := tmp_path / "held" / "sent").mkdir(parents=True)
    (held / "f\udceate.jpg").write_text("mine")
    run("duplicates", "--move-to", held.parent, "--yes")
    assert set(contents(held)) == {"f\udceate.jpg", "f\udceate (2).jpg"}
    (newcomer := shoebox / "sent" / "f\udceate.jpg").write_text("new")
    assert "another file is now at" in run("restore", held.parent, status=1).stderr
    assert newcomer.read_text() == "new"
    newcomer.unlink()
    run("restore", held.parent, db=tmp_path / "lost.db")
    assert contents(held) == {"f\udceate.jpg": b"mine"}
    assert newcomer.read_bytes() == (shoebox / "a.jpg").read_bytes()


def test_a_folder_with_indexed_photos_is_refused(run, shoebox):
    for folder in (shoebox, shoebox / "sent", shoebox.parent):
        assert "indexed photos" in run("duplicates", "--move-to", folder, "-y", status=1).stderr


def test_a_copy_stays_if_its_keeper_has_gone_since_the_list_was_made(library, shoebox, tmp_path):
    decided = library.duplicates().deletion_list()
    (shoebox / "a.jpg").unlink()
    done = library.move_surplus(decided, tmp_path / "held")
    assert (done.moved, set(done.left.values())) == ({}, {Withheld.LAST})


def test_a_manifest_cannot_reach_outside_its_folder(library, shoebox, tmp_path):
    (held := tmp_path / "held").mkdir()
    entry = {"origin": str(tmp_path / "x.jpg"), "root": str(tmp_path), "held": "../p/a.jpg"}
    (held / "cbir-moved.json").write_text(json.dumps([entry]))
    with pytest.raises(cbir.ArgumentError, match="not in this folder"):
        library.restore(held)


@pytest.mark.parametrize("fault", [Killed(), OSError(errno.ENOSPC, "full")], ids=["kill", "full"])
@pytest.mark.parametrize("other_disk", [False, True])
def test_a_fault_at_any_step_loses_nothing(
    library, shoebox, tmp_path, monkeypatch, fault, other_disk
):
    before, held = contents(shoebox), tmp_path / "held"

    def failing(name, steps, at):
        def call(*arguments, **options):
            step = next(steps)
            # Nothing runs after a kill, not even what would tidy up.
            if step == at or (step > at and isinstance(fault, Killed)):
                raise fault
            if other_disk and len({str(held) in str(each) for each in arguments}) == 2:
                raise OSError(errno.EXDEV, "another disk")
            return getattr(os, name)(*arguments, **options)

        return call

    for at in count():
        decided, steps = library.duplicates().deletion_list(), count()
        assert len(decided.listed) == 2
        calls = {n: failing(n, steps, at) for n in ("link", "rename", "replace", "unlink", "fsync")}
        with monkeypatch.context() as patch, suppress(Killed, OSError):
            patch.setattr("cbir.util.moving.os", SimpleNamespace(**vars(os) | calls))
            library.move_surplus(decided, held)
            library.restore(held)
        if (held / "cbir-moved.json").exists():
            assert not library.restore(held).left
        assert contents(shoebox) == before
        library.index()
        if next(steps) <= at:
            break
    assert at > 15
