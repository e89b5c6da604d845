"""`Library.annotations`."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cbir.annotate import numbers
from cbir.annotate.fields import find_field
from cbir.annotate.names import Names
from cbir.annotate.sheets import read_sheet, text
from cbir.annotate.tables import Entry, TableReader, field_name, guess_kind
from cbir.catalogue import by_ids, indexed
from cbir.errors import ArgumentError
from cbir.learn.settings import Kind
from cbir.paths import PathLike, as_path, real, spellings
from cbir.store import Connection, annotations, files
from cbir.store.annotations import Value
from cbir.store.database import Database
from cbir.store.schema import State


class Annotation(NamedTuple):
    path: Path
    field: str
    value: Value
    kind: Kind
    confidence: float | None = None


class Field(NamedTuple):
    name: str
    kind: Kind
    given: int
    predicted: int


@dataclass
class Written:
    """How many values each field received, and what was left out."""

    fields: dict[str, int] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    conflicts: list[list[Annotation]] = field(default_factory=list)
    """Groups of identical pictures that were given different values."""
    encoding: str = ""


class Annotations:
    """Named fields of labels or scores. Every change is all or nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def fields(self) -> list[Field]:
        with self._database.reading() as connection:
            return [
                Field(
                    each.name,
                    each.kind,
                    len(annotations.given(connection, each)),
                    len(annotations.predicted(connection, each)),
                )
                for each in annotations.all_fields(connection).values()
            ]

    def set(
        self, value: Value, *paths: PathLike, field: str | None = None, kind: Kind | None = None
    ) -> Written:
        """Give `value` to these files and folders. The default field is `label` or `score`."""
        name = field_name(field or kind or ("label" if isinstance(value, str) else "score"))
        with self._database.writing() as connection:
            known = annotations.all_fields(connection).get(name)
            kind = kind or (known.kind if known else guess_kind(name, [_cell(value)]))
            value = _checked(value, name, kind)
            entries = (Entry(file, name, value) for file in indexed(connection, paths))
            return _write(connection, entries, {name: kind})

    def update(
        self, field: str, values: Mapping[int, Value | None], kind: Kind = "label"
    ) -> dict[int, Value | None]:
        """Set or clear a value for each image id. Passing back what this returns undoes it."""
        name = field_name(field)
        with self._database.writing() as connection:
            stored = annotations.all_fields(connection).get(name)
            stored = stored or annotations.add_field(connection, name, kind)
            pictures = {n: f.picture_id for n, f in by_ids(connection, list(values)).items()}
            before = annotations.given(connection, stored)
            new = {
                pictures[n]: _checked(v, name, stored.kind)
                for n, v in values.items()
                if v is not None
            }
            annotations.take(connection, stored, pictures.values())
            annotations.give(connection, stored, new)
        return {number: before.get(pictures[number]) for number in values}

    def remove(self, *paths: PathLike, field: str | None = None, predicted: bool = False) -> int:
        """Remove a field's values, or only its predictions, from files and folders."""
        with self._database.writing() as connection:
            stored = find_field(connection, field)
            pictures = [file.picture_id for file in indexed(connection, paths, missing=True)]
            removed = annotations.withdraw(connection, stored, pictures)
            if not predicted:
                removed += annotations.take(connection, stored, pictures)
            return removed

    def drop(self, field: str) -> None:
        """Destroy a field, with its values, predictions and tuned settings."""
        with self._database.writing() as connection:
            annotations.drop_field(connection, find_field(connection, field))

    def from_folders(self, *folders: PathLike, field: str = "label") -> Written:
        """Label each image by the subfolder that it is under, or the folder if there are none."""
        name, entries = field_name(field), []
        with self._database.writing() as connection:
            for folder in folders:
                inside = indexed(connection, [folder])
                root = next(filter(inside[0].path.startswith, spellings(folder)))
                below = [as_path(file.path).relative_to(as_path(root)).parts for file in inside]
                if not all(below):
                    raise ArgumentError(f"{as_path(root)}: not a folder")
                nested = any(len(parts) > 1 for parts in below)
                entries += [
                    Entry(
                        file,
                        name,
                        _checked(parts[0] if nested else as_path(root).name, name, "label"),
                    )
                    for file, parts in zip(inside, below, strict=True)
                    if len(parts) > 1 or not nested
                ]
            return _write(connection, entries, {name: "label"})

    def from_table(
        self,
        table: PathLike,
        *,
        kinds: Mapping[str, Kind] | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Written:
        """Import a CSV, TSV or workbook with a path column and a column for each field.

        Args:
            kinds: Whether a new field holds labels or scores, where its values do not show it.
            decimal: `"."` or `","`, for numbers such as 1,234 that could be read either way.
            encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
            sheet: For a workbook with several tables.
        """
        path = Path(table).expanduser()
        found = read_sheet(path, encoding, sheet)
        with self._database.reading() as connection:
            names = Names(files.load(connection), as_path(real(path.parent)))
            known = {name: each.kind for name, each in annotations.all_fields(connection).items()}
        stated = {field_name(name): kind for name, kind in (kinds or {}).items()}
        reader = TableReader(path, found, names, known | stated)
        entries = reader.entries(decimal)
        with self._database.writing() as connection:
            written = _write(connection, entries, reader.kinds)
        written.encoding = found.encoding
        return written

    def export(self, field: str | None = None, *, predicted: bool = False) -> list[Annotation]:
        """Return the given values, or the saved predictions, by path. Missing files count too."""
        found = []
        with self._database.reading() as connection:
            records = files.in_state(connection, State.PRESENT, State.MISSING)
            every = annotations.all_fields(connection).values()
            for each in [find_field(connection, field)] if field else every:
                if predicted:
                    values = annotations.predicted(connection, each)
                else:
                    values = {p: (v, None) for p, v in annotations.given(connection, each).items()}
                for file in records:
                    if file.picture_id in values:
                        value, confidence = values[file.picture_id]
                        path = as_path(file.path)
                        found.append(Annotation(path, each.name, value, each.kind, confidence))
        return sorted(found, key=lambda each: (os.fsencode(each.path), each.field))

    def accept(self, *paths: PathLike, field: str | None = None, min_confidence: float = 0) -> int:
        """Make saved predictions the user's own, so that they vote. Without `paths`, all."""
        with self._database.writing() as connection:
            stored = find_field(connection, field)
            chosen = {file.picture_id for file in indexed(connection, paths)} if paths else None
            given = annotations.given(connection, stored)
            values = {
                picture: value
                for picture, (value, confidence) in annotations.predicted(
                    connection, stored
                ).items()
                if picture not in given and (chosen is None or picture in chosen)
                if confidence is None or confidence >= min_confidence
            }
            annotations.give(connection, stored, values)
            return len(values)


def _cell(value: Value) -> str | float:
    return value if isinstance(value, str) else float(value)


def _checked(value: Value, field: str, kind: Kind) -> Value:
    cell = _cell(value)
    if kind == "label":
        if not text(cell):
            raise ArgumentError("a label cannot be empty")
        return text(cell).encode(errors="surrogateescape").decode(errors="backslashreplace")
    try:
        number = numbers.Column([], "", None).number(cell)
        if not math.isfinite(number):
            raise ValueError("is not a number")
    except ValueError as error:
        raise ArgumentError(f'the {field} "{value}" {error}') from error
    return number


def _write(connection: Connection, entries: Iterable[Entry], kinds: Mapping[str, Kind]) -> Written:
    by_field: dict[str, dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        by_field[entry.field][entry.file.picture_id].append(entry)
    written, known = Written(), annotations.all_fields(connection)
    for name, by_picture in by_field.items():
        stored = known.get(name) or annotations.add_field(connection, name, kinds[name])
        if stored.kind != kinds[name]:
            raise ArgumentError(f'the field "{name}" holds {stored.kind}s; choose another name')
        agreed = {}
        for picture, said in by_picture.items():
            if len({entry.value for entry in said}) == 1:
                agreed[picture] = said[0].value
            else:
                rows = [Annotation(as_path(e.file.path), name, e.value, stored.kind) for e in said]
                written.conflicts.append(rows)
        annotations.give(connection, stored, agreed)
        written.fields[name], written.kinds[name] = len(agreed), stored.kind
    return written
