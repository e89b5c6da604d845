"""Workbooks are read by their filled cells, wherever those lie."""

import datetime
import random
import re
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from cbir.errors import ArgumentError
from tests.helpers import needs_linux, read_sheet

TABLE = {"A1": "path", "B1": "label", "A2": "0.png", "B2": "cup", "A4": "1.png", "B4": "cat"}
ROWS = [(2, ["0.png", "cup"]), (4, ["1.png", "cat"])]


def xlsx(path, cells, rewrite=lambda xml: xml):
    book = openpyxl.Workbook()
    for address, value in cells.items():
        book.active[address] = value
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, rewrite(xml) if "worksheets/" in name else xml)
    return path


def ods(path, *rows):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    table = f'<table:table table:name="One">{"".join(rows)}</table:table>'
    body = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        content = f"<office:document-content {spaces}>{body}</office:document-content>"
        archive.writestr("content.xml", content)
    return path


def row(*cells, times=1):
    opening = f'<table:table-row table:number-rows-repeated="{times}">'
    return f"{opening}{''.join(cells)}</table:table-row>"


def cell(text="", attributes="", times=1):
    opening = f'<table:table-cell table:number-columns-repeated="{times}" {attributes}>'
    return f"{opening}<text:p>{text}</text:p></table:table-cell>"


def rows_of(path):
    return read_sheet(path).rows


@needs_linux
def test_far_cells_and_huge_merges_take_little_memory(tmp_path):
    far = ("XFD1", "A1048576", "CQ1048576", "XFD1048576")
    books = [xlsx(tmp_path / f"{each}.xlsx", TABLE | {each: " "}) for each in far]
    merge = '</sheetData><mergeCells><mergeCell ref="B4:XFD1048576"/></mergeCells>'
    books.append(xlsx(tmp_path / "m.xlsx", TABLE, lambda xml: xml.replace("</sheetData>", merge)))
    top = row(cell("path"), cell("label")), row(cell("0.png"), cell("cup")), row()
    bottom = row(cell("1.png"), cell("cat")), row(times=10**6), row(cell(times=90), cell(" "))
    books.append(ods(tmp_path / "far.ods", *top, *bottom))
    script = """if True:
        import pathlib, resource, sys
        from cbir.library.annotations.sheets import parse_sheet, read_table
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 3 * 10**8,) * 2)
        for path in map(pathlib.Path, sys.argv[1:]):
            print(parse_sheet(path, read_table(path), None, None, lambda _: 0).rows)
    """
    printed = subprocess.check_output([sys.executable, "-c", script, *books], text=True)
    assert printed.splitlines() == [str(ROWS)] * len(books)


def test_an_error_names_the_line_of_a_far_cell(run, photos, tmp_path):
    run("index", photos)
    table = xlsx(tmp_path / "t.xlsx", TABLE | {"XFD1048576": "oops"})
    message = run("annotate", "import", table, status=1).stderr
    assert re.findall(r"line (\d+)", message) == ["1048576"]
    assert "oops" in message


def test_scattered_cells_keep_their_rows_and_headings(tmp_path):
    for seed in range(10):
        rng = random.Random(seed)
        header, *lines = sorted(rng.sample(range(1, 2**20), 12))
        columns = map(openpyxl.utils.get_column_letter, rng.sample(range(1, 2**14), 4))
        headings = dict(zip(columns, ("path", "a", "b", "c"), strict=True))
        cells, expected = {f"{c}{header}": name for c, name in headings.items()}, {}
        for line in lines:
            for column in rng.sample(sorted(headings), 2):
                value = rng.choice([0, 2.5, f"<c r='A1'> {line}"])
                cells[f"{column}{line}"] = expected[line, headings[column]] = value
        sheet = read_sheet(xlsx(tmp_path / "t.xlsx", cells))
        found = {
            (line, sheet.headings[place]): value
            for line, values in sheet.rows
            for place, value in enumerate(values)
            if value != ""
        }
        assert found == expected


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda xml: re.sub(r'<c r="\w+"', "<c", xml),
        lambda xml: re.sub(r'<row r="\d+"', "<row", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: xml.replace('<row r="4"', '<row r="3"/><row r="4"'),
        lambda xml: xml.replace('<row r="4"', '<row r="3"><c r="A3" s="0"/></row><row r="4"'),
    ],
)
def test_each_way_of_writing_an_xlsx_gives_the_same_rows(tmp_path, rewrite):
    assert rows_of(xlsx(tmp_path / "t.xlsx", TABLE, rewrite)) == ROWS


def test_xlsx_and_ods_agree_on_values_and_merges(tmp_path):
    merge = '</sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells>'
    cells = {"A1": "path", "B1": "label", "A2": "a  b", "B2": 0.5, "A3": True}
    cells["A4"] = datetime.date(2020, 5, 1)
    first = xlsx(tmp_path / "t.xlsx", cells, lambda xml: xml.replace("</sheetData>", merge))
    second = ods(
        tmp_path / "t.ods",
        row(cell("path"), cell("label")),
        row(
            cell("a <text:s/><text:span>b</text:span>"),
            cell("50%", 'office:value="0.5" table:number-rows-spanned="2"'),
        ),
        row(cell("WAHR", 'office:boolean-value="true"'), "<table:covered-table-cell/>"),
        row(cell("1.5.20", 'office:date-value="2020-05-01"')),
    )
    expected = [(2, ["a  b", 0.5]), (3, ["True", 0.5]), (4, ["2020-05-01"])]
    assert rows_of(first) == rows_of(second) == expected


def test_a_damaged_or_endless_workbook_is_refused(tmp_path):
    cut = xlsx(tmp_path / "cut.xlsx", TABLE)
    cut.write_bytes(cut.read_bytes()[:900])
    endless = ods(tmp_path / "t.ods", row(cell("x", times=2**14), times=2**20))
    for path in (cut, endless):
        with pytest.raises(ArgumentError, match="cannot read the workbook"):
            rows_of(path)


def test_a_failed_formula_is_neither_a_label_nor_skipped(tmp_path):
    (tmp_path / "t.csv").write_text("path,label\n0.png,cup\n\n1.png,#N/A\n")
    for path in (tmp_path / "t.csv", xlsx(tmp_path / "t.xlsx", TABLE | {"B4": "#N/A"})):
        with pytest.raises(ArgumentError, match='line 4: "#N/A"'):
            rows_of(path)
