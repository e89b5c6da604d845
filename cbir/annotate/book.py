"""`Library.annotations`."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cbir import spread
from cbir.annotate import numbers
from cbir.annotate.fields import find_field
from cbir.annotate.names import Names
from cbir.annotate.sheets import read_sheet, text
from cbir.annotate.tables import Entry, TableReader, field_name, guess_kind
from cbir.errors import ArgumentError, ConflictError, UnknownImageError
from cbir.learn.settings import Kind
from cbir.paths import PathLike, as_path, real, spellings
from cbir.spread import Spread
from cbir.store import annotations, files, listing
from cbir.store.annotations import Value
from cbir.store.database import Database
from cbir.store.files import File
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

    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases

    def fields(self) -> list[Field]:
        with spread.reading(self._databases) as books:
            return [
                Field(
                    name,
                    each.kind,
                    len(books.values(name)),
                    len(books.values(name, annotations.predicted)),
                )
                for name, each in books.fields().items()
            ]

    def set(
        self, value: Value, *paths: PathLike, field: str | None = None, kind: Kind | None = None
    ) -> Written:
        """Give `value` to these files and folders. The default field is `label` or `score`."""
        name = field_name(field or kind or ("label" if isinstance(value, str) else "score"))
        with spread.writing(self._databases) as books:
            known = books.fields().get(name)
            kind = kind or (known.kind if known else guess_kind(name, [_cell(value)]))
            value = _checked(value, name, kind)
            entries = [Entry(file, name, value) for file in books.indexed(paths)]
            return _write(books, entries, {name: kind})

    def update(
        self,
        field: str,
        values: Mapping[int, Value | None],
        kind: Kind = "label",
        expected: Mapping[int, Value | None] | None = None,
    ) -> dict[int, Value | None]:
        """Set or clear a value for each image id, and return the values that they had.

        Args:
            kind: What the field holds, if it is new.
            expected: The values that the caller last saw. If an image has another by now, and
                not the one to be written, this raises `ConflictError` and changes nothing.
        """
        name, ids = field_name(field), [n // len(self._databases) for n in values]
        with spread.writing(self._databases) as books:
            kind = known.kind if (known := books.fields().get(name)) else kind
            found = books.files(lambda connection: listing.by_id(connection, ids))
            digests = books.digests(file.picture_id for file in found)
            pictures = {file.id: digests[file.picture_id] for file in found if file.id in values}
            if unknown := values.keys() - pictures.keys():
                raise UnknownImageError(f"the library has no image {unknown.pop()}")
            stored = books.values(name)
            before = {number: stored.get(pictures[number]) for number in values}
            wanted = {n: None if v is None else _checked(v, name, kind) for n, v in values.items()}
            if len({(pictures[n], wanted[n]) for n in values}) > len(set(pictures.values())):
                raise ArgumentError("identical files share one value, but were given several")
            unseen = {
                number: before[number]
                for number, seen in (expected or {}).items()
                if number in values and before[number] not in (seen, wanted[number])
            }
            if unseen:
                raise ConflictError(name, unseen)
            new = {pictures[n]: value for n, value in wanted.items() if value is not None}
            books.change(name, kind, dict.fromkeys(pictures.values()), annotations.take)
            books.change(name, kind, new, annotations.give)
        return before

    def remove(self, *paths: PathLike, field: str | None = None, predicted: bool = False) -> int:
        """Remove a field's values, or only its predictions, from files and folders."""
        with spread.writing(self._databases) as books:
            _, name, kind, _ = find_field(books.fields(), field)
            pictures = dict.fromkeys(_pictures(books, books.indexed(paths, missing=True)))
            removed = len(pictures.keys() & books.values(name, annotations.predicted))
            books.change(name, kind, pictures, annotations.withdraw)
            if not predicted:
                removed += len(pictures.keys() & books.values(name))
                books.change(name, kind, pictures, annotations.take)
            return removed

    def drop(self, field: str) -> None:
        """Destroy a field, with its values, predictions and tuned settings."""
        with spread.writing(self._databases) as books:
            for _, connection, stored in books.having(find_field(books.fields(), field).name):
                annotations.drop_field(connection, stored)

    def from_folders(self, *folders: PathLike, field: str = "label") -> Written:
        """Label each image by the subfolder that it is under, or the folder if there are none."""
        name, entries = field_name(field), []
        with spread.writing(self._databases) as books:
            for folder in folders:
                inside = books.indexed([folder])
                root = as_path(next(filter(inside[0].path.startswith, spellings(folder))))
                below = [as_path(file.path).relative_to(root).parts for file in inside]
                if not all(below):
                    raise ArgumentError(f"{root}: not a folder")
                nested = any(len(parts) > 1 for parts in below)
                entries += [
                    Entry(file, name, _checked(parts[0] if nested else root.name, name, "label"))
                    for file, parts in zip(inside, below, strict=True)
                    if len(parts) > 1 or not nested
                ]
            return _write(books, entries, {name: "label"})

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
        with spread.reading(self._databases) as books:
            names = Names(books.files(files.load), as_path(real(path.parent)))
            known = {name: each.kind for name, each in books.fields().items()}
        stated = {field_name(name): kind for name, kind in (kinds or {}).items()}
        reader = TableReader(path, found, names, known | stated)
        entries = reader.entries(decimal)
        with spread.writing(self._databases) as books:
            written = _write(books, entries, reader.kinds)
        written.encoding = found.encoding
        return written

    def export(self, field: str | None = None, *, predicted: bool = False) -> list[Annotation]:
        """Return the given values, or the saved predictions, by path. Missing files count too."""
        found = {}
        with spread.reading(self._databases) as books:
            records = books.files(lambda each: files.in_state(each, State.PRESENT, State.MISSING))
            pictures, every = _pictures(books, records), books.fields()
            for _, name, kind, _ in [find_field(every, field)] if field else every.values():
                if predicted:
                    values = books.values(name, annotations.predicted)
                else:
                    values = {
                        picture: (value, None) for picture, value in books.values(name).items()
                    }
                for file, picture in zip(records, pictures, strict=True):
                    if picture in values:
                        value, confidence = values[picture]
                        found[file.path, name] = Annotation(
                            as_path(file.path), name, value, kind, confidence
                        )
        return [found[key] for key in sorted(found)]

    def accept(self, *paths: PathLike, field: str | None = None, min_confidence: float = 0) -> int:
        """Make saved predictions the user's own, so that they vote. Without `paths`, all."""
        with spread.writing(self._databases) as books:
            _, name, kind, _ = find_field(books.fields(), field)
            chosen, given = set(_pictures(books, books.indexed(paths))), books.values(name)
            values = {
                picture: value
                for picture, (value, confidence) in books.values(
                    name, annotations.predicted
                ).items()
                if picture not in given and (not paths or picture in chosen)
                if confidence is None or confidence >= min_confidence
            }
            books.change(name, kind, values, annotations.give)
            return len(values)


def _pictures(books: Spread, records: Sequence[File]) -> list[bytes]:
    digests = books.digests(file.picture_id for file in records)
    return [digests[file.picture_id] for file in records]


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


def _write(books: Spread, entries: Sequence[Entry], kinds: Mapping[str, Kind]) -> Written:
    by_field: dict[str, dict[bytes, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry, picture in zip(entries, _pictures(books, [e.file for e in entries]), strict=True):
        by_field[entry.field][picture].append(entry)
    written = Written()
    for name, by_picture in by_field.items():
        agreed = {}
        for picture, said in by_picture.items():
            if len({entry.value for entry in said}) == 1:
                agreed[picture] = said[0].value
            else:
                rows = [Annotation(as_path(e.file.path), name, e.value, kinds[name]) for e in said]
                written.conflicts.append(rows)
        books.change(name, kinds[name], agreed, annotations.give)
        written.fields[name], written.kinds[name] = len(agreed), kinds[name]
    return written
