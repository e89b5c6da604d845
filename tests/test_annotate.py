"""Annotations, and tables as people really save them."""

import os
import shutil

import openpyxl
import pytest

import cbir
from tests.helpers import needs_linux, photo, run_process

CLEAN = "path,label,score\nphotos/0.png,caf\u00e9,1.5\nphotos/1.png,007,-2\nphotos/2.png,NA,\n"
RIGHT = [("0.png", "label", "caf\u00e9"), ("0.png", "score", 1.5), ("1.png", "label", "007")]
RIGHT += [("1.png", "score", -2), ("2.png", "label", "NA")]
SAVED_AS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": CLEAN.replace("/", "\\").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "decimal commas": ("sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5")).encode(),
    "quoted comma": CLEAN.replace("1.5", '"1,5"').encode(),
    "title": ("Ratings, spring 2026;\n,,\n\n" + CLEAN.replace("\n", "\n,,\n\n")).encode(),
    "headings": CLEAN.replace("path,label,score", "File Name , LABEL,Score,").encode(),
    "padded": CLEAN.replace(",", " , ").encode(),
    "bare names": CLEAN.replace("photos/", "").replace("png", "PNG").encode(),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.split())).encode(),
}


@pytest.fixture
def book(library, photos):
    library.index(photos)
    return library.annotations


def values(book):
    return [(each.path.name, each.field, each.value) for each in book.export()]


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_of_a_table_gives_the_same_values(book, tmp_path, form):
    (tmp_path / "table.csv").write_bytes(SAVED_AS[form])
    book.from_table(tmp_path / "table.csv")
    assert values(book) == RIGHT


def test_a_workbook_gives_the_same_values(book, photos, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    rows = [["My ratings"], [], [None, "Path", "Label", "Score"]]
    rows += [[None, str(photos / "0.png"), "caf\u00e9", 1.5], [None, "1.png", "007", -2]]
    sheet = workbook.create_sheet("Ratings")
    for row in [*rows, [None, "2.png", "NA"], [None, "3.png", 7]]:
        sheet.append(row)
    sheet.append([None, "4.png"])
    sheet.merge_cells("C7:C8")
    workbook.save(tmp_path / "table.xlsx")
    book.from_table(tmp_path / "table.xlsx")
    assert values(book) == [*RIGHT, ("3.png", "label", "7"), ("4.png", "label", "7")]


def test_another_encoding_can_be_named(book, tmp_path):
    (tmp_path / "t.csv").write_bytes("path,label\n0.png,\u017c\u00f3\u0142w\n".encode("cp1250"))
    book.from_table(tmp_path / "t.csv", encoding="windows-1250")
    assert values(book) == [("0.png", "label", "\u017c\u00f3\u0142w")]


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("path,label\n1.png,a\n\n0.png,b", 'line 4: "0.png" matches 2 indexed images'),
        ("Title\npath,label\n1.png,a\nx.png,b", 'line 4: "x.png" matches no indexed image'),
        ("path,label\n/elsewhere/x.png,a", "matches no indexed image"),
        ("path,score\n1.png,3\n2.png,good", 'line 3: the score "good" is not a number'),
        ("path,stars\n1.png,3\n2.png,nan\n3.png,4", 'line 3: the stars "nan" is not a number'),
        ("path,score\n1.png,1e999", "not a number"),
        ("path,score\n1.png,3,5", 'line 2: "1.png" has a value, "5", under no heading'),
        ("path;score\n1.png;1.234", "could be 1.234 or 1234"),
        ('path,score\n1.png,"1,234"', "--decimal"),
        ('path,label\n1.png,"cat\n2.png,dog\n', "line 2: a quote is left open"),
        ("path,label,Label\n1.png,a,b", 'two columns are headed "label"'),
        ("x.png,cat\ny.png,dog", "no header row"),
        ("", "no header row"),
    ],
)
def test_a_bad_table_is_reported_and_imports_nothing(run, book, photos, tmp_path, table, complaint):
    (photos / "other").mkdir()
    photo(50).save(photos / "other" / "0.png")
    run("index")
    (tmp_path / "t.csv").write_text(table)
    assert complaint in run("annotate", "import", tmp_path / "t.csv", status=1).stderr
    assert book.fields() == []


def test_an_ambiguous_number_is_read_as_its_column_is(book, tmp_path):
    (tmp_path / "t.csv").write_text("path;a;b\n0.png;1.234;1.234\n1.png;2,5;2.5\n")
    book.from_table(tmp_path / "t.csv")
    assert [value for *_, value in values(book)] == [1234, 1.234, 2.5, 2.5]


def test_identical_pictures_with_different_values_are_left_out(run, book, photos, tmp_path):
    shutil.copy(photos / "0.png", photos / "copy.png")
    run("index")
    (tmp_path / "t.csv").write_text("path,label\n0.png,cat\ncopy.png,dog\n1.png,dog\n")
    assert "copy.png = dog" in run("annotate", "import", tmp_path / "t.csv").stderr
    assert values(book) == [("1.png", "label", "dog")]


@needs_linux
def test_an_export_imports_back_unchanged(run, book, photos, tmp_path):
    names = ["f\udceate.png", "two\nlines.png", 'a;"b".png', "back\\slash.png", " gone .png"]
    labels = ["=cmd()", "12", "-", "'=x", "a,b\nc"]
    for seed, name in enumerate(names, 10):
        photo(seed).save(photos / name)
    run("index")
    for name, label in zip(names, labels, strict=True):
        book.set(label, photos / name)
    book.set("12", photos / "0.png", field="code", kind="label")
    run("annotate", "set", "--field", "score", "-1.234", photos / "0.png")
    book.set(0.1 + 0.2, photos / "1.png")
    (photos / names[-1]).unlink()
    run("index")
    before, table = book.export(), run("annotate", "export", "--format=csv").stdout_bytes
    assert len(before) == 8
    assert b",=cmd" not in table
    (tmp_path / "t.csv").write_bytes(table)
    for field in book.fields():
        run("annotate", "drop", field.name, "--yes")
    run("annotate", "import", tmp_path / "t.csv")
    assert book.export() == before


def test_folders_set_and_remove(run, book, photos):
    for seed, folder in enumerate(["cats", "cats/2019", "dogs"]):
        (photos / folder).mkdir()
        (photos / f"{seed}.png").rename(photos / folder / f"{seed}.png")
    run("index")
    run("annotate", "folders", photos)
    assert [value for *_, value in values(book)] == ["cats", "cats", "dogs"]
    run("annotate", "set", "pets", photos / "dogs", photos / "4.png")
    run("annotate", "remove", photos / "cats")
    exported = run.json("annotate", "export")
    assert [(row["field"], row["value"]) for row in exported] == [("label", "pets")] * 2
    with pytest.raises(cbir.ArgumentError, match="not indexed"):
        book.set("cat", photos / "5.png", photos / "absent.png")
    with pytest.raises(cbir.ArgumentError, match="not a number"):
        book.set(float("nan"), photos / "5.png")
    assert len(values(book)) == 2


def test_a_bare_ascii_locale_changes_nothing(book, db, photos, tmp_path):
    (photos / "0.png").rename(photos / "Zo\u00eb.png")
    (tmp_path / "t.csv").write_bytes("path,label\nZo\u00eb.png,caf\u00e9".encode())
    bare = os.environ | {"LC_ALL": "POSIX", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments in (
        ["index"],
        ["annotate", "import", tmp_path / "t.csv"],
        ["annotate", "export"],
    ):
        done = run_process(*arguments, "--db", db, env=bare, check=True, encoding="utf-8")
    assert "caf\u00e9" in done.stdout
    assert values(book) == [("Zo\u00eb.png", "label", "caf\u00e9")]
