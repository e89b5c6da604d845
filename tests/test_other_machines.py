"""Windows and Intel Macs, by simulation."""

import ctypes
import json
import mimetypes
import os
import struct
import subprocess
import sys
import threading
import tomllib
from pathlib import PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import click
import httpx
import pytest
from packaging.requirements import Requirement

import cbir
from cbir.cli import run as run_cbir
from cbir.cli import wildcards
from cbir.library.core.warm_up import ROWS_WORTH_COMPILED_CODE
from cbir.library.index import stamps, walk
from cbir.store.connect import connect, file_uri
from cbir.web.server import Server
from tests.helpers import ROOT, everything, labels, needs_linux, photo, write_photos


@pytest.fixture
def on_windows(db, photos, monkeypatch):
    """Run `cbir` in the photos' folder, with words that no shell has expanded."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["cbir", *words])
        with pytest.raises(SystemExit) as ended:
            run_cbir()
        return ended.value.code

    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(wildcards, "ON_WINDOWS", True)
    monkeypatch.setenv("CBIR_DB", str(db))
    monkeypatch.setenv("HOME", str(photos.parent))
    monkeypatch.chdir(photos)
    return run


def test_windows_expands_paths_but_no_option_or_label(on_windows, library, photos):
    for seed in (7, 8):
        photo(seed).save(photos / f"{seed}.gif")
    assert on_windows("index", "~/pho*", "--exclude", "*.gif") == 0
    assert (library.info().excludes, len(everything(library))) == (["*.gif"], 6)
    assert on_windows("annotate", "set", "*", "?.png") == 0
    assert on_windows("annotate", "set", "~", "~/photos/1.*") == 0
    assert labels(library) == {f"{n}.png": "~" if n == 1 else "*" for n in range(6)}


def test_windows_takes_brackets_and_existing_names_as_they_are(on_windows, library, photos):
    (photos / "0.png").rename(photos / "[1].png")
    (photos / "2.png").rename(photos / "?.png")
    library.index(photos)
    assert on_windows("annotate", "set", "odd", "[1].png", "?.png") == 0
    assert set(labels(library)) == {"[1].png", "?.png"}
    (photos / "[1].png").unlink()
    assert on_windows("annotate", "remove", "[1].png") == 0
    assert on_windows("forget", "--yes", "[1].png") == 0
    assert photos / "1.png" in everything(library)


def test_windows_refuses_several_matches_where_one_path_is_wanted(on_windows, library, capsys):
    assert on_windows("annotate", "import", "*.png") == 2
    assert "matches 6 names" in capsys.readouterr().err


def test_other_systems_leave_patterns_to_the_shell(run, photos):
    run("index", photos)
    assert "*.png" in run("query", photos / "*.png", status=1).stderr


@pytest.fixture
def http(library):
    server = Server(library, 0, print)
    (thread := threading.Thread(target=server.serve_forever)).start()
    base, token = server.address.split("/?token=")
    with httpx.Client(base_url=base, headers={"Authorization": f"Bearer {token}"}) as client:
        yield client
    server.should_exit = True
    thread.join()


def test_the_gallery_names_its_files_types_whatever_the_registry_says(http, monkeypatch):
    mimetypes.init()
    static = ROOT / "cbir" / "web" / "static"
    types = {".css": "text/css", ".html": "text/html", ".js": "text/javascript"}
    types[".svg"] = "image/svg+xml"
    for suffix in types:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("app.js")[0] == "text/plain"
    for file in set(static.rglob("*.*")) - {static / "vendor" / "README.md"}:
        served = http.get(f"/static/{file.relative_to(static).as_posix()}")
        assert served.headers["content-type"].partition(";")[0] == types[file.suffix]
    assert http.get("/").headers["content-type"].startswith("text/html")


def test_the_gallery_nests_and_accepts_windows_folders(http, library, monkeypatch):
    names = r"C:\Photos", r"C:\Photos\2019", r"C:\Photos\2019\May", "D:\\", r"D:\Scans"
    counts = dict.fromkeys(map(PureWindowsPath, names), 1)
    monkeypatch.setattr(library.images, "folders", lambda: counts)
    folders = http.get("/api/folders").json()
    assert [(each["name"], each["depth"]) for each in folders] == [
        (r"C:\Photos", 0), ("2019", 1), ("May", 2), ("D:\\", 0), ("Scans", 1),
    ]  # fmt: skip
    assert http.get("/api/images", params={"folder": folders[1]["key"]}).json()["total"] == 0


def test_numba_is_required_everywhere_but_on_intel_macs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (numba,) = (each for each in map(Requirement, project["dependencies"]) if each.name == "numba")
    machines = ("darwin", "x86_64"), ("darwin", "arm64"), ("linux", "x86_64"), ("win32", "AMD64")
    needed = [
        numba.marker.evaluate({"sys_platform": s, "platform_machine": m}) for s, m in machines
    ]
    assert needed == [False, True, True, True]


WITHOUT_NUMBA = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
sys.modules["numba"] = None
import cbir
db, out, *queries = sys.argv[1:]
with cbir.Library(db) as library, ThreadPoolExecutor(1) as server_thread:
    served = [server_thread.submit(library.query, query).result() for query in queries]
    library.warm()
    results = [*served, *library.query_many(queries * 100)]
    library.report("cost", out, samples=2)
print(json.dumps([[(match.id, match.distance) for match in each.matches] for each in results]))
"""


def test_warm_queries_batches_and_reports_answer_the_same_without_numba(db, tmp_path):
    write_photos(tmp_path / "many", ROWS_WORTH_COMPILED_CODE + 10, suffix="bmp")
    queries = write_photos(tmp_path / "asked", 3, first=9000)
    with cbir.Library(db, pyramid="48x36,12x9,4x3", memory=0) as library:
        library.index(tmp_path / "many")
        expected = [[[m.id, m.distance] for m in r.matches] for r in library.query_many(queries)]
    command = [sys.executable, "-c", WITHOUT_NUMBA, db, tmp_path / "report", *queries]
    assert json.loads(subprocess.check_output(command)) == expected * 101
    assert list((tmp_path / "report").rglob("*.html"))


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\nas\photos\my library.db", "file:////nas/photos/my%20library.db"),
        (r"C:\100% #1\a.db", "file:///C:/100%25%20%231/a.db"),
    ],
)
def test_a_windows_path_gives_sqlite_no_host(path, uri):
    assert file_uri(PureWindowsPath(path)) == uri


def test_sqlite_opens_the_uri_of_a_network_path(library):
    """POSIX, too, allows a path to start with two slashes."""
    with connect(PurePosixPath(f"/{library.path}")) as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
        assert connection.exec_driver_sql("SELECT name FROM spaces").scalar() == "pixels"


@pytest.fixture
def creation_times(monkeypatch):
    """Make `st_ctime` stand still, as on Windows."""
    see = stamps.see

    def without_change_time(path, status, symlink=False):
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return see(path, SimpleNamespace(**fields | {"st_ctime_ns": 1}), symlink)

    for module in (stamps, walk):
        monkeypatch.setattr(module, "see", without_change_time)


def test_files_of_one_size_and_time_that_swap_names_are_noticed(library, tmp_path, creation_times):
    first, second = write_photos(tmp_path / "scans", 2, suffix="bmp")
    for path in (first, second):
        os.utime(path, (1e9, 1e9))
    library.index(first.parent)
    spare = first.rename(tmp_path / "spare")
    second.rename(first)
    spare.rename(second)
    library.annotations.set("one", first)
    library.index()
    assert (labels(library), library.query(photo(1), 1).matches[0].path) == (
        {"0.bmp": "one"},
        first,
    )


def test_windows_is_asked_when_a_file_last_changed(library, tmp_path, creation_times, monkeypatch):
    def basic_info(handle, kind, info, size):
        times = 1, 2, 3, os.fstat(handle.value).st_ctime_ns  # created, read, written, changed
        assert (kind, size) == (0, 40)
        ctypes.memmove(info, struct.pack("<4q", *times), 32)

    winapi = SimpleNamespace(
        CreateFile=lambda name, *_: os.open(name, os.O_RDONLY),
        CloseHandle=os.close,
        OPEN_EXISTING=3,
    )
    kernel32 = SimpleNamespace(GetFileInformationByHandleEx=basic_info)
    monkeypatch.setitem(sys.modules, "_winapi", winapi)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
    monkeypatch.setattr(stamps, "sys", SimpleNamespace(platform="win32"))
    (path,) = write_photos(tmp_path / "scans", 1, suffix="bmp")
    os.utime(path, (1e9, 1e9))
    library.index(path.parent)
    photo(1).save(path)
    os.utime(path, (1e9, 1e9))
    assert library.index().updated == 1


@needs_linux
def test_meeting_the_library_among_the_photos_does_not_drop_its_locks(photos):
    def others_can_write():
        script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
        rival = subprocess.run([sys.executable, "-c", script, library.path], capture_output=True)
        return rival.returncode == 0

    with cbir.Library(photos / "library") as library, library._shards.writing():
        assert len(walk.walk([bytes(photos)], walk.Excludes([]), lambda *_: None).files) == 6
        for read in (cbir.load_image, library.annotations.from_table):
            with pytest.raises(cbir.CbirError, match="the library itself"):
                read(library.path)
        assert not others_can_write()
    assert others_can_write()
