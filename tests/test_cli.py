import csv
import io
import os
import pty
import subprocess

import click
import pytest

from cbir.cli import cli
from cbir.util.text import defuse, restore
from tests.helpers import ROOT, command, distance, needs_linux, photo, sql, write_photos


def test_index_query_and_info_print_the_documented_json(run, photos):
    report = run.json("index", photos)
    counts = {"added": 6, "updated": 0, "moved": 0, "missing": 0, "unchanged": 0, "failed": []}
    assert report.items() >= counts.items()
    assert run.json("info")["images"] == 6
    first, second = run.json("query", photos / "2.png", photos / "3.png", "-k", 2)
    assert (first["query"], second["query"]) == (str(photos / "2.png"), str(photos / "3.png"))
    assert first["matches"][0] == {"path": str(photos / "2.png"), "distance": 0, "rms": 0}
    nearest = min(distance(photo(2), photo(seed)) for seed in (0, 1, 3, 4, 5))
    assert first["matches"][1]["distance"] == nearest
    assert first["matches"][1]["rms"] == nearest / 360
    assert first["cost"]["full_scan"] == 6 * 129_600


def test_radius_metric_and_stdin(run, photos):
    run("index", photos)
    image = photos / "0.png"
    (whole,) = run.json("query", "-", input=image.read_bytes())
    third = whole["matches"][2]
    for radius in (("--epsilon", third["distance"]), ("--rms", third["rms"])):
        assert run.json("query", image, *radius)[0]["matches"] == whole["matches"][:3]
    assert run.json("query", image, "--exclude-self")[0]["matches"] == whole["matches"][1:]
    farthest = run.json("query", image, "--metric", "l1")[0]["matches"][-1]
    assert farthest["distance"] == max(distance(photo(0), photo(seed), "l1") for seed in range(6))


def test_explain_shows_the_funnel_without_spoiling_piped_output(run, photos):
    run("index", photos)
    shown = run("query", photos / "0.png", "-k", 1, "--explain").stdout
    assert all(word in shown for word in ("4x3", "240x180", "full scan", "777,600"))
    piped = run("query", photos / "0.png", "-k", 1, "--explain", "--format", "paths")
    assert (piped.stdout, "full scan" in piped.stderr) == (f"{photos / '0.png'}\n", True)


def test_in_goes_from_nothing_to_an_answer_in_a_cache_library(run, photos, own_home):
    arguments = "query", photos / "0.png", "--in", photos
    assert len(run.json(*arguments, db=None)[0]["matches"]) == 6
    write_photos(photos, 1, first=9)
    assert len(run.json(*arguments, db=None)[0]["matches"]) == 7
    assert [path.parent for path in own_home.rglob("*.db")] == [own_home / "cache" / "cbir"]


def test_in_uses_the_default_library_where_that_covers_the_folder(run, photos, own_home):
    run("index", photos, db=None)
    inner = write_photos(photos / "trip", 2, first=10)
    (result,) = run.json("query", photos / "0.png", "--in", photos / "trip", db=None)
    assert {match["path"] for match in result["matches"]} == set(map(str, inner))
    assert run.json("info", db=None)["images"] == 8
    assert not (own_home / "cache").exists()
    assert (own_home / "data" / "cbir").stat().st_mode & 0o077 == 0


def test_a_smaller_pyramid_makes_a_smaller_file_and_cannot_be_changed(run, db, tmp_path):
    write_photos(tmp_path / "many", 40, suffix="bmp")
    run("index", tmp_path / "many")
    run("index", tmp_path / "many", "--pyramid", "80x60, 8x6", db=tmp_path / "small.db")
    assert (tmp_path / "small.db").stat().st_size < db.stat().st_size / 4 < 40 * 170_000 / 4
    assert "was made with" in run("index", "--pyramid", "80x60,8x6", status=1).stderr


BAD_INPUT = [
    ("query absent.jpg", "absent.jpg: No such file"),
    ("query notes.txt", "notes.txt: not a JPEG"),
    ("query photos", "photos: Is a directory"),
    ("query -", "standard input: the file is empty"),
    ("query photos/0.png -k 0", "k must be"),
    ("query photos/0.png --epsilon -1", "epsilon must be"),
    ("query photos/0.png --epsilon nan", "epsilon must be"),
    ("query photos/0.png --rms -2", "rms must be"),
    ("query photos/0.png --db new/absent.db", "there is no library"),
    ("query photos/0.png --db notes.txt", "not a cbir library"),
    ("query absent.jpg --in photos --db new.db", "No such file"),
    ("query photos/0.png -k 0 --in photos --db new.db", "k must be"),
    ("query photos/0.png --in absent --db new.db", "no such folder"),
    ("info --db photos", "not a cbir library"),
    ("index photos --db notes.txt", "not a cbir library"),
    ("index photos --db other.db", "not a cbir library"),
    ("index photos --db photos/0.png", "not a cbir library"),
    ("index absent --db new.db", "no such folder"),
    ("index absent", "no such folder"),
    ("index notes.txt", "not a folder"),
    ("index --db new.db", "there is no library"),
    ("index photos --pyramid 240x180,50x30 --db new.db", "50 does not divide 240"),
    ("forget absent", "has nothing there"),
    ("relocate absent photos", "has nothing there"),
]


def test_bad_input_gets_one_line_and_changes_nothing(run, photos, tmp_path, monkeypatch):
    run("index", photos)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("Dear diary\n" * 100)
    sql("other.db", "CREATE TABLE recipes (name)")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    for arguments, cause in BAD_INPUT:
        result = run(*arguments.split(), status=1)
        assert (result.stdout, result.stderr.count("\n")) == ("", 1), arguments
        assert cause in result.stderr
        assert contents() == before, arguments


NAMES = [
    b"two\nlines",
    b"f\xeate",
    b"\x1b[2Jclear",
    b'it\'s "a", b',
    b"=SUM(1)",
    "e\u0301".encode(),
]


@pytest.fixture
def odd_paths(run, tmp_path):
    paths = [os.path.join(os.fsencode(tmp_path), name + b".png") for name in NAMES]
    for seed, path in enumerate(paths):
        photo(seed).save(os.fsdecode(path))
    run("index", tmp_path)
    return paths


@needs_linux
def test_names_survive_byte_for_byte_in_every_format(run, odd_paths):
    query = "query", os.fsdecode(odd_paths[1])
    matches = run.json(*query)[0]["matches"]
    assert sorted(os.fsencode(match["path"]) for match in matches) == sorted(odd_paths)
    assert sorted(run(*query, "-0").stdout_bytes.split(b"\0")[:-1]) == sorted(odd_paths)
    text = os.fsdecode(run(*query, "--format", "csv").stdout_bytes)
    rows = csv.DictReader(io.StringIO(text, newline=""))
    assert sorted(os.fsencode(row["path"]) for row in rows) == sorted(odd_paths)
    shown = run(*query).stdout
    assert all(name in shown for name in (r"two\nlines", r"f\xeate", r"\x1b[2Jclear"))


@needs_linux
@pytest.mark.parametrize("format_", ["table", "csv", "paths", "json"])
def test_no_name_can_command_a_terminal(db, odd_paths, format_):
    screen, terminal = pty.openpty()
    arguments = "query", os.fsdecode(odd_paths[0]), "--db", db, "--format", format_
    subprocess.run(command(*arguments), stdout=terminal, check=True)
    shown = os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    assert b"[2Jclear" in shown
    assert b"\x1b[2J" not in shown


def test_csv_cells_never_become_formulas_and_come_back_unchanged():
    risky = ["=1+1", "+A1", "-2+3", "@x", "\tx", " =1", "'=1", "''-a"]
    assert [defuse(cell) for cell in risky] == [f"'{cell}" for cell in risky]
    safe = ["-1.5", "+3", "1e-5", "cat", "'tis", "", "a=b"]
    assert [defuse(cell) for cell in safe] == safe
    assert [restore(defuse(cell)) for cell in [*risky, *safe, "'-1"]] == [*risky, *safe, "'-1"]


def commands(group=cli, prefix=()):
    for name in group.list_commands(None):
        found = group.get_command(None, name)
        if isinstance(found, click.Group):
            yield from commands(found, (*prefix, name))
        else:
            yield " ".join((*prefix, name))


@pytest.mark.parametrize("name", list(commands()))
def test_each_command_has_an_example_and_is_in_the_docs(run, name):
    assert f"cbir {name}" in run(*name.split(), "--help").stdout.partition("Example")[2]
    assert any(f"cbir {name}" in page.read_text() for page in (ROOT / "docs").glob("*.md"))


def test_the_shell_completes_commands_and_options(run):
    assert "_CBIR_COMPLETE" in run("completion", "zsh").stdout
    asking = {"_CBIR_COMPLETE": "bash_complete", "COMP_WORDS": "cbir query --ex", "COMP_CWORD": "2"}
    offered = subprocess.check_output(command(), env=os.environ | asking, text=True)
    assert offered.split() == ["plain,--exclude-self", "plain,--explain"]
