"""A table's header tells its delimiter."""

import csv

import pytest

from tests.helpers import read_sheet


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    "heading", ["label", "size, cm", "a;b|c;d|e", '5" or 7", framed', "my\nlabel"]
)
@pytest.mark.parametrize("path_first", [True, False])
def test_a_heading_may_hold_any_delimiter(tmp_path, delimiter, quoting, heading, path_first):
    rows = [["path", heading], ["a.jpg", "1,5"]]
    if not path_first:
        rows = [row[::-1] for row in rows]
    with open(tmp_path / "table.csv", "w", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(rows)
    sheet = read_sheet(tmp_path / "table.csv")
    assert (sheet.delimiter, sheet.headings) == (delimiter, rows[0])
    assert sheet.rows == [(2 + heading.count("\n"), rows[1])]


@pytest.mark.parametrize("header", ['file;"name,path,size"', "name, first;file"])
def test_part_of_a_heading_is_not_taken_for_the_path_column(tmp_path, header):
    (tmp_path / "table.csv").write_text(f"{header}\n")
    sheet = read_sheet(tmp_path / "table.csv")
    assert sheet.headings[sheet.path_column] == "file"
