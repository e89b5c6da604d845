"""Turn a sheet into annotations, or into a list of what is wrong with it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from cbir.errors import ArgumentError
from cbir.learn.settings import Kind
from cbir.library.annotations import numbers
from cbir.library.annotations.names import Names
from cbir.library.annotations.sheets import Cell, Sheet, text
from cbir.store.annotations import Value
from cbir.store.files import File

_KIND_BY_NAME: dict[str, Kind] = {
    **dict.fromkeys(("label", "class", "category"), "label"),
    **dict.fromkeys(("score", "rating"), "score"),
}
_MOST_FAULTS_SHOWN = 10


class Entry(NamedTuple):
    file: File
    field: str
    value: Value


def field_name(name: str) -> str:
    if not name.strip():
        raise ArgumentError("a field needs a name")
    return " ".join(name.split()).lower()


def guess_kind(field: str, cells: list[Cell]) -> Kind:
    """Guess a new field's kind from its name, or else from its values.

    It holds scores if most of them are numbers, and none is a code like 007.
    """
    if field in _KIND_BY_NAME:
        return _KIND_BY_NAME[field]
    numeric = sum(1 for cell in cells if numbers.readings(cell))
    coded = any(re.match(r"0\d", text(cell)) for cell in cells)
    return "score" if 2 * numeric > len(cells) and not coded else "label"


class TableReader:
    def __init__(self, path: Path, sheet: Sheet, names: Names, kinds: Mapping[str, Kind]) -> None:
        self.path = path
        self.sheet = sheet
        self.names = names
        self.kinds = dict(kinds)
        self.faults: list[tuple[int, str]] = []
        self.unknown = 0
        """Rows of an export about missing pictures that the library does not have."""

    def entries(self, decimal: str | None) -> list[Entry]:
        """Return every value in the table, having filled in `kinds` for new fields."""
        columns: dict[str, list[tuple[int, File, Cell]]] = defaultdict(list)
        for line, file, field, cell in self.cells():
            columns[field].append((line, file, cell))
        entries = []
        for field, column in columns.items():
            cells = [cell for _, _, cell in column]
            if self.kinds.setdefault(field, guess_kind(field, cells)) == "label":
                entries += [Entry(file, field, text(cell)) for _, file, cell in column]
                continue
            reader = numbers.Column(cells, self.sheet.delimiter, decimal)
            for line, file, cell in column:
                try:
                    entries.append(Entry(file, field, reader.number(cell)))
                except ValueError as error:
                    self.faults.append((line, f'the {field} "{text(cell)}" {error}'))
        if self.faults:
            raise ArgumentError(self.complaint())
        return entries

    def cells(self) -> Iterator[tuple[int, File, str, Cell]]:
        """Yield the line, file, field and value of each filled cell, and note the faults."""
        headings = [field_name(heading) if heading else "" for heading in self.sheet.headings]
        for heading in headings:
            if heading and headings.count(heading) > 1:
                raise ArgumentError(f'{self.path}: two columns are headed "{heading}"')
        is_export = "field" in headings and "value" in headings
        for line, row in self.sheet.rows:
            name = row[self.sheet.path_column] if self.sheet.path_column < len(row) else ""
            values = self.by_heading(row, headings)
            try:
                if "" in values:
                    raise ValueError(f'has a value, "{text(values[""])}", under no heading')
                typed = name if isinstance(name, str) else text(name)
                file = self.exported(typed, values) if is_export else self.names.picture(typed)
            except ValueError as error:
                self.faults.append((line, f'"{text(name)}" {error}'))
                continue
            if file is None:
                self.unknown += 1
                continue
            if is_export:
                values = self.from_export(line, values)
            yield from ((line, file, field, cell) for field, cell in values.items())

    def by_heading(self, row: list[Cell], headings: list[str]) -> dict[str, Cell]:
        """Return the filled cells of `row` by heading, which may be empty. Skip the path."""
        values = {}
        for column, cell in enumerate(row):
            heading = headings[column] if column < len(headings) else ""
            is_row_number = column == 0 and not heading  # as R and pandas write them
            if text(cell) and column != self.sheet.path_column and not is_row_number:
                values[heading] = cell
        return values

    def exported(self, name: str, values: dict[str, Cell]) -> File | None:
        """Find the picture that a row of an export is about, which may have been renamed since."""
        if file := self.names.tagged(text(values.get("picture", "")), name):
            return file
        return None if "missing" in values else self.names.picture(name)

    def from_export(self, line: int, values: dict[str, Cell]) -> dict[str, Cell]:
        """Read a row of the form that `export` writes: path, field, value and kind."""
        if "value" not in values:
            return {}
        if "field" not in values:
            self.faults.append((line, "the value has no field"))
            return {}
        field, kind = field_name(text(values["field"])), values.get("kind")
        if kind in ("label", "score"):
            self.kinds.setdefault(field, "label" if kind == "label" else "score")
        return {field: values["value"]}

    def complaint(self) -> str:
        shown = sorted(self.faults)[:_MOST_FAULTS_SHOWN]
        sentences = [f"line {line}: {fault}." for line, fault in shown]
        if len(self.faults) > len(shown):
            sentences.append(f"And {len(self.faults) - len(shown):,} more.")
        return f"{self.path}, {' '.join(sentences)} Nothing was imported."
