"""Kills, interrupts, full disks, rivals and damage."""

import json
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

import cbir
from tests.helpers import (
    answer,
    brute_force,
    command,
    needs_linux,
    obey_permissions,
    photo,
    run_process,
    sql,
    wait_for,
    write_photos,
)

COUNT = 150
# Commit after every few files, so that faults land inside transactions too.
EAGER = "import cbir.library.index.writer as w, cbir.cli as c; w._COMMIT_BYTES = 500_000; c.main()"
# Workers get far ahead on small files, and a reader could sleep through commits back to back.
PACED = f"""import time, cbir.library.index.run as r
commit = r._Run.commit
r._Run.commit = lambda *arguments: (commit(*arguments), time.sleep(0.03))
{EAGER}"""


@pytest.fixture(scope="module")
def roll(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roll")
    write_photos(folder, COUNT, suffix="jpg")
    return folder


@pytest.fixture(scope="module")
def truth(roll):
    return brute_force({path: cbir.load_image(path) for path in roll.iterdir()}, photo(999))


def start_indexing(folder, db, script=EAGER):
    arguments = [sys.executable, "-c", script, "index", folder, "--db", db]
    return psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def size(path):
    return path.stat().st_size if path.exists() else 0


def ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("seed", range(50))
def test_kill_at_a_random_moment_loses_nothing(roll, truth, db, seed):
    rng = random.Random(seed)
    # A tenth of the kills come while the library is being created.
    goal = rng.uniform(0, COUNT * 120_000) if seed % 10 else 0
    with start_indexing(roll, db) as process:
        wait_for(lambda: any(db.parent.iterdir()) and size(db) >= goal)
        time.sleep(rng.uniform(0, 0.01))
        workers = process.children()
        process.kill()
    wait_for(lambda: all(map(ended, workers)), 10)
    with cbir.Library(db, create=not db.exists()) as library:
        assert library.check() == []
        kept = library.info().images
        assert kept >= goal / 150_000 - 10
        report = library.index(roll)
        assert (report.unchanged, report.added) == (kept, COUNT - kept)
        assert answer(library.query(photo(999), COUNT)) == truth
    assert list(db.parent.iterdir()) == [db]


def test_interrupt_ends_the_run_and_its_workers(roll, db):
    with start_indexing(roll, db) as process:
        wait_for(lambda: size(db) > 1_000_000)
        workers = process.children()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert workers
    assert all(map(ended, workers))
    with cbir.Library(db) as library:
        assert (library.check(), library.failures()) == ([], [])


def test_a_full_disk_is_a_clear_error_and_leaves_the_file_sound(library, photos, roll):
    library.index(photos)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))

    done = run_process("index", roll, "--db", library.path, preexec_fn=small_disk)
    assert (done.returncode, done.stderr.count("\n"), "full" in done.stderr) == (1, 1, True)
    assert library.check() == []
    library.index(roll)
    assert library.info().images == COUNT + 6


@needs_linux
@pytest.mark.parametrize("locked", ["file", "folder"])
def test_a_read_only_library_is_queried_but_not_changed(tmp_path, photos, locked):
    db = tmp_path / "shelf" / "library.db"
    with cbir.Library(db) as library:
        library.index(photos)
    (db if locked == "file" else db.parent).chmod(0o500)
    before = db.read_bytes()
    photo(9).save(photos / "9.png")

    def run(*arguments):
        return run_process(*arguments, "--db", db, preexec_fn=obey_permissions)

    assert run("query", photos / "0.png", "-k1", "--format=paths").stdout == f"{photos}/0.png\n"
    assert run("check").returncode == 0
    refused = run("index", photos)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "read-only" in refused.stderr
    assert (db.read_bytes(), list(db.parent.iterdir())) == (before, [db])


@pytest.mark.parametrize("command", ["info", "index"])
def test_a_library_in_a_locked_folder_is_not_said_to_be_absent(tmp_path, photos, command):
    db = tmp_path / "shelf" / "library.db"
    with cbir.Library(db) as library:
        library.index(photos)
    db.parent.chmod(0)
    refused = run_process(command, "--db", db, preexec_fn=obey_permissions)
    db.parent.chmod(0o700)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "Permission denied" in refused.stderr


@pytest.mark.parametrize("memory", [0, 1 << 30])
def test_queries_during_indexing_see_one_state(roll, truth, db, memory):
    order, sizes = sorted(roll.iterdir()), set()
    with cbir.Library(db, memory=memory) as library, start_indexing(roll, db, PACED) as process:
        while process.poll() is None:
            result = library.query(photo(999), 5)
            indexed = set(order[: result.cost.full_scan // 129_600])
            assert answer(result) == [pair for pair in truth if pair[0] in indexed][:5]
            sizes.add(len(indexed))
    assert process.returncode == 0
    assert len(sizes) > 2


def test_a_second_indexer_waits_and_says_why(library, photos):
    inside, go_on = threading.Event(), threading.Event()
    pause = {"progress": lambda *_: (inside.set(), go_on.wait())}
    first = threading.Thread(target=library.index, args=[photos], kwargs=pause)
    first.start()
    inside.wait()
    arguments = command("index", photos, "--db", library.path, "--format=json")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as second:
        complaint = second.stderr.readline()
        go_on.set()
        assert b"Waiting for another" in complaint
        assert json.load(second.stdout)["unchanged"] == 6
    first.join()


DAMAGE = [
    "UPDATE chunks SET records = zeroblob(length(records)) WHERE level = 2",
    "UPDATE chunks SET records = randomblob(length(records)) WHERE level = 0 AND number = 3",
    "UPDATE chunks SET records = x'00' WHERE level = 4",
    "DELETE FROM chunks WHERE level = 1",
]


@pytest.mark.parametrize("damage", DAMAGE)
def test_check_finds_damage_and_repair_rebuilds_it(run, library, photos, damage):
    library.index(photos)
    before = answer(library.query(photo(2), 3))
    sql(library.path, damage)
    with suppress(cbir.LibraryError):
        library.warm()
    assert "--repair" in run("check", status=1).stderr
    assert "repaired" in run("check", "--repair").stdout
    run("check")
    assert answer(library.query(photo(2), 3)) == before


def test_an_image_with_no_original_left_cannot_be_repaired(run, library, photos):
    library.index(photos)
    sql(library.path, DAMAGE[1])
    (photos / "2.png").unlink()
    assert "2.png: the stored image is damaged" in run("check", "--repair", status=1).stdout


def test_check_reports_a_file_that_sqlite_finds_damaged(run, db, photos):
    run("index", photos)
    data = bytearray(db.read_bytes())
    data[5 * 16384 : 12 * 16384] = np.random.default_rng(0).bytes(7 * 16384)
    db.write_bytes(data)
    assert "damaged" in run("check", status=1).output
