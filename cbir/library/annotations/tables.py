"""Turn a sheet into annotations, or into a list of what is wrong with it."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args

from cbir.errors import ArgumentError
from cbir.learn.settings import Kind
from cbir.library.annotations import numbers
from cbir.library.annotations.columns import heading_of
from cbir.library.annotations.fields import field_name
from cbir.library.annotations.names import Names, UnknownNameError
from cbir.library.annotations.sheets import Cell, Sheet, text
from cbir.store.annotations import Value
from cbir.store.files import File

_KIND_BY_NAME: dict[str, Kind] = {
    **dict.fromkeys(("label", "class", "category"), "label"),
    **dict.fromkeys(("score", "rating"), "score"),
    **dict.fromkeys(("keywords", "tags"), "keywords"),
}
_MOST_FAULTS_SHOWN = 10
_SEVERAL_CHOICES = '{"choices"'  # as Label Studio writes them


class Entry(NamedTuple):
    file: File
    field: str
    value: Value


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
    def __init__(
        self,
        path: Path,
        sheet: Sheet,
        names: Names,
        kinds: Mapping[str, Kind],
        columns: Collection[int],
        skip_unknown: bool,
    ) -> None:
        self.columns = columns
        self.skip_unknown = skip_unknown
        self.path = path
        self.sheet = sheet
        self.names = names
        self.kinds = dict(kinds)
        self.faults: list[tuple[int, str]] = []
        self.unknown = 0
        """Rows about pictures that the library does not have."""
        self.is_export = {"field", "value"} <= set(map(heading_of, sheet.headings))
        self.is_exiftool = "sourcefile" in map(heading_of, sheet.headings)

    def entries(self, decimal: str | None) -> list[Entry]:
        """Return every value in the table, having filled in `kinds` for new fields."""
        columns: dict[str, list[tuple[int, File, Cell]]] = defaultdict(list)
        for line, file, field, cell in self.cells():
            columns[field].append((line, file, cell))
        entries = []
        for field, column in columns.items():
            cells = [cell for _, _, cell in column]
            if any(text(cell).startswith(_SEVERAL_CHOICES) for cell in cells):
                self.kinds.setdefault(field, "keywords")
            if self.kinds.setdefault(field, guess_kind(field, cells)) == "keywords":
                entries += [
                    Entry(file, field, k) for _, file, cell in column for k in self.keywords(cell)
                ]
                continue
            if self.kinds[field] == "label":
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

    def keywords(self, cell: Cell) -> list[str]:
        if text(cell).startswith(_SEVERAL_CHOICES):
            with suppress(ValueError, TypeError):
                return list(map(str, json.loads(text(cell))["choices"]))
        parts = [text(cell)] if self.is_export else re.split("[,;\n]", text(cell))
        return [part for part in parts if part.strip()]

    def cells(self) -> Iterator[tuple[int, File, str, Cell]]:
        """Yield the line, file, field and value of each filled cell, and note the faults."""
        headings = list(map(heading_of, self.sheet.headings))
        chosen = [headings[column] for column in self.columns]
        for heading in chosen:
            if heading and chosen.count(heading) > 1:
                raise ArgumentError(f'{self.path}: two columns are headed "{heading}"')
        for line, file, values in self.best_matches(list(self.rows(headings))):
            for field, cell in (
                self.from_export(line, values) if self.is_export else values
            ).items():
                if not self.is_exiftool:
                    yield line, file, field, cell
                elif cell != "-":  # which is how it writes an absent tag
                    yield line, file, "keywords" if field.endswith("subject") else field, cell

    def rows(self, headings: list[str]) -> Iterator[tuple[int, str, File, dict[str, Cell]]]:
        for line, row in self.sheet.rows:
            name = row[self.sheet.path_column] if self.sheet.path_column < len(row) else ""
            values, typed = (
                self.by_heading(row, headings),
                name if isinstance(name, str) else text(name),
            )
            try:
                if "" in values:
                    raise ValueError(f'has a value, "{text(values[""])}", under no heading')
                file = self.exported(typed, values) if self.is_export else self.names.picture(typed)
            except ValueError as error:
                self.refuse(line, typed, error)
                continue
            if file:
                yield line, typed.strip(), file, values
            else:
                self.unknown += 1

    def best_matches(
        self, rows: list[tuple[int, str, File, dict[str, Cell]]]
    ) -> Iterator[tuple[int, File, dict[str, Cell]]]:
        """Where train/1.jpg matches an image, test/1.jpg on the same machine is another."""
        most = max(self.names.agreement.values(), default=0)
        for line, name, file, values in rows:
            if most and self.names.agreement.get(name) == 0:
                self.refuse(line, name, UnknownNameError("matches no indexed image"))
            else:
                yield line, file, values

    def refuse(self, line: int, name: str, error: ValueError) -> None:
        if self.skip_unknown and isinstance(error, UnknownNameError):
            self.unknown += 1
        else:
            self.faults.append((line, f'"{name.strip()}" {error}'))

    def by_heading(self, row: list[Cell], headings: list[str]) -> dict[str, Cell]:
        """Return the filled cells of the chosen columns by heading, which may be empty."""
        values = {}
        for column, cell in enumerate(row):
            heading = headings[column] if column < len(headings) else ""
            is_row_number = column == 0 and not heading  # as R and pandas write them
            is_chosen = column in self.columns or column >= len(headings)
            if text(cell) and is_chosen and not is_row_number:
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
        for known in get_args(Kind):
            if kind == known:
                self.kinds.setdefault(field, known)
        return {field: values["value"]}

    def complaint(self) -> str:
        shown = sorted(self.faults)[:_MOST_FAULTS_SHOWN]
        sentences = [f"line {line}: {fault}." for line, fault in shown]
        if len(self.faults) > len(shown):
            sentences.append(f"And {len(self.faults) - len(shown):,} more.")
        return f"{self.path}, {' '.join(sentences)} Nothing was imported."
