"""Windows and Intel Macs, by simulation."""

import json
import mimetypes
import os
import subprocess
import sys
import threading
import tomllib
from pathlib import PureWindowsPath
from types import SimpleNamespace

import click
import httpx
import pytest
from packaging.requirements import Requirement

import cbir
from cbir.cli import main, wildcards
from cbir.search.ladder import HOT_ROWS
from cbir.web.app import Server
from tests.helpers import ROOT, everything, photo, write_photos


@pytest.fixture
def on_windows(db, photos, monkeypatch):
    """Run `cbir` in the photos' folder, with words that no shell has expanded."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["cbir", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code

    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(wildcards, "ON_WINDOWS", True)
    monkeypatch.setattr("cbir.cli.gc", SimpleNamespace(set_threshold=int, freeze=int))
    monkeypatch.setenv("CBIR_DB", str(db))
    monkeypatch.setenv("HOME", str(photos.parent))
    monkeypatch.chdir(photos)
    return run


def labels(library):
    return {each.path.name: each.value for each in library.annotations.export()}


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
    server = Server(library, 0)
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
    for file in static.rglob("*.*"):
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
    write_photos(tmp_path / "many", HOT_ROWS + 10, suffix="bmp")
    queries = write_photos(tmp_path / "asked", 3, first=9000)
    with cbir.Library(db, pyramid="48x36,12x9,4x3", memory=0) as library:
        library.index(tmp_path / "many")
        expected = [[[m.id, m.distance] for m in r.matches] for r in library.query_many(queries)]
    command = [sys.executable, "-c", WITHOUT_NUMBA, db, tmp_path / "report", *queries]
    assert json.loads(subprocess.check_output(command)) == expected * 101
    assert list((tmp_path / "report").rglob("*.html"))
