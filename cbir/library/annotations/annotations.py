"""`Library.annotations`."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cbir.errors import ArgumentError, ConflictError, UnknownImageError
from cbir.learn.settings import Kind
from cbir.library.annotations import numbers
from cbir.library.annotations.fields import find_field
from cbir.library.annotations.folders import labelled_by_folder
from cbir.library.annotations.names import Names, picture_tag
from cbir.library.annotations.sheets import read_sheet, text
from cbir.library.annotations.tables import Entry, TableReader, field_name, guess_kind
from cbir.library.index.indexer import Indexer
from cbir.store import annotations, files, listing, shard_connections
from cbir.store.annotations import Value
from cbir.store.files import File
from cbir.store.schema import State
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import PathLike, as_path, real
from cbir.util.progress import Progress, silent

_ROUNDING = 1e-12  # format 1 saved some unanimous votes a hair under 1


class Annotation(NamedTuple):
    path: Path
    field: str
    value: Value
    kind: Kind
    confidence: float | None = None
    missing: bool = False
    """Whether the picture is nowhere on disk. `path` is where it was, and may hold another."""
    picture: str = ""
    """Identifies a missing picture, so that importing the value cannot give it to another."""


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
    unknown: int = 0
    """Rows of an export about missing pictures that this library has never had."""
    encoding: str = ""


class Annotations:
    """Named fields of labels or scores. Every change is all or nothing.

    A path means the picture that is there now: whatever has changed there is indexed first.
    """

    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer
        self._databases = indexer.databases

    def fields(self) -> list[Field]:
        with shard_connections.reading(self._databases) as connections:
            return [
                Field(
                    name,
                    each.kind,
                    len(connections.values(name)),
                    len(connections.values(name, annotations.predicted)),
                )
                for name, each in connections.fields().items()
            ]

    def set(
        self,
        value: Value,
        *paths: PathLike,
        field: str | None = None,
        kind: Kind | None = None,
        progress: Progress = silent,
    ) -> Written:
        """Give `value` to these files and folders. The default field is `label` or `score`."""
        name = field_name(field or kind or ("label" if isinstance(value, str) else "score"))
        records = self._records(paths, progress)
        with shard_connections.writing(self._databases) as connections:
            known = connections.fields().get(name)
            kind = kind or (known.kind if known else guess_kind(name, [_cell(value)]))
            value = _checked(value, name, kind)
            return _write(connections, [Entry(file, name, value) for file in records], {name: kind})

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
        name = field_name(field)
        with shard_connections.reading(self._databases) as connections:
            records = _by_id(connections, values)
        self._indexer.split(records, silent)
        with shard_connections.writing(self._databases) as connections:
            kind = known.kind if (known := connections.fields().get(name)) else kind
            pictures = dict(
                zip(values, connections.pictures_of(_by_id(connections, values)), strict=True)
            )
            stored = connections.values(name)
            before = {number: stored.get(pictures[number]) for number in values}
            wanted, seen = (
                {n: None if value is None else _checked(value, name, kind) for n, value in each}
                for each in (values.items(), (expected or {}).items())
            )
            if len({(pictures[n], wanted[n]) for n in values}) > len(set(pictures.values())):
                raise ArgumentError("identical files share one value, but were given several")
            unseen = {
                number: before[number]
                for number in seen.keys() & values.keys()
                if before[number] not in (seen[number], wanted[number])
            }
            if unseen:
                raise ConflictError(name, unseen)
            new = {pictures[n]: value for n, value in wanted.items() if value is not None}
            connections.change(
                name, kind, dict.fromkeys(pictures.values()), annotations.delete_values
            )
            connections.change(name, kind, new, annotations.set_values)
        return before

    def remove(
        self,
        *paths: PathLike,
        field: str | None = None,
        predicted: bool = False,
        progress: Progress = silent,
    ) -> int:
        """Remove a field's values, or only its predictions, from files and folders.

        A path that is not on disk means the missing pictures that were there.
        """
        comparisons = self._indexer.refresh(paths, progress)
        with shard_connections.writing(self._databases) as connections:
            _, name, kind, _ = find_field(connections.fields(), field)
            records = []
            for path, found in zip(paths, comparisons, strict=True):
                records += [each.record for each in found.current] or _missing_at(connections, path)
            pictures = dict.fromkeys(connections.pictures_of(records))
            removed = len(pictures.keys() & connections.values(name, annotations.predicted))
            connections.change(name, kind, pictures, annotations.delete_predictions)
            if not predicted:
                removed += len(pictures.keys() & connections.values(name))
                connections.change(name, kind, pictures, annotations.delete_values)
            return removed

    def drop(self, field: str) -> None:
        """Destroy a field, with its values, predictions and tuned settings."""
        with shard_connections.writing(self._databases) as connections:
            for _, connection, stored in connections.having(
                find_field(connections.fields(), field).name
            ):
                annotations.drop_field(connection, stored)

    def from_folders(
        self, *folders: PathLike, field: str = "label", progress: Progress = silent
    ) -> Written:
        """Label each image by the subfolder that it is under, or the folder if there are none."""
        name = field_name(field)
        entries = [
            Entry(file, name, _checked(label, name, "label"))
            for folder in folders
            for file, label in labelled_by_folder(self._indexer, folder, progress)
        ]
        with shard_connections.writing(self._databases) as connections:
            return _write(connections, entries, {name: "label"})

    def from_table(
        self,
        table: PathLike,
        *,
        kinds: Mapping[str, Kind] | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        progress: Progress = silent,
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
        self._indexer.catch_up(progress)  # a bare name could be in any folder
        with shard_connections.reading(self._databases) as connections:
            records = connections.files(files.load)
            names = Names(records, connections.pictures_of(records), as_path(real(path.parent)))
            known = {name: each.kind for name, each in connections.fields().items()}
        stated = {field_name(name): kind for name, kind in (kinds or {}).items()}
        reader = TableReader(path, found, names, known | stated)
        entries = reader.entries(decimal)
        with shard_connections.writing(self._databases) as connections:
            written = _write(connections, entries, reader.kinds)
        written.encoding, written.unknown = found.encoding, reader.unknown
        return written

    def export(self, field: str | None = None, *, predicted: bool = False) -> list[Annotation]:
        """Return every given value, or every saved prediction, by path.

        The value of a picture that is nowhere on disk is marked `missing`.
        """
        found = []
        with shard_connections.reading(self._databases) as connections:
            every = connections.fields()
            listed = _places_to_list(connections)
            for _, name, kind, _ in [find_field(every, field)] if field else every.values():
                if predicted:
                    values = connections.values(name, annotations.predicted)
                else:
                    values = {
                        digest: (value, None) for digest, value in connections.values(name).items()
                    }
                for path, missing, picture in listed:
                    if picture in values:
                        value, confidence = values[picture]
                        tag = picture_tag(picture) if missing else ""
                        found.append(
                            Annotation(as_path(path), name, value, kind, confidence, missing, tag)
                        )
        return sorted(found, key=lambda each: (bytes(each.path), each.field, not each.missing))

    def accept(
        self,
        *paths: PathLike,
        field: str | None = None,
        min_confidence: float = 0,
        progress: Progress = silent,
    ) -> int:
        """Make saved predictions the user's own, so that they vote. Without `paths`, all."""
        if not 0 <= min_confidence <= 1:
            raise ArgumentError(f"the least confidence must be from 0 to 1, not {min_confidence}")
        records = self._records(paths, progress)
        with shard_connections.writing(self._databases) as connections:
            _, name, kind, _ = find_field(connections.fields(), field)
            if kind == "score" and min_confidence:
                raise ArgumentError(
                    f'the field "{name}" holds scores, which have no confidence. '
                    "Name the files to accept, or leave out --min-confidence."
                )
            chosen, given = set(connections.pictures_of(records)), connections.values(name)
            predictions = connections.values(name, annotations.predicted)
            values = {
                picture: value
                for picture, (value, confidence) in predictions.items()
                if picture not in given and (not paths or picture in chosen)
                if kind == "score" or confidence >= min_confidence - _ROUNDING
            }
            connections.change(name, kind, values, annotations.set_values)
            return len(values)

    def _records(self, paths: Sequence[PathLike], progress: Progress) -> list[File]:
        return [each.record for found in self._indexer.locate(paths, progress) for each in found]


def _by_id(connections: ShardConnections, ids: Collection[int]) -> list[File]:
    local = [number // len(connections) for number in ids]
    found = {file.id: file for file in connections.files(lambda each: listing.by_id(each, local))}
    if unknown := [number for number in ids if number not in found]:
        raise UnknownImageError(f"the library has no image {unknown[0]}")
    return [found[number] for number in ids]


def _missing_at(connections: ShardConnections, path: PathLike) -> list[File]:
    """A picture that is on disk elsewhere is not what a path without it can mean."""
    records = connections.indexed([path], missing=True)
    pictures = connections.pictures_of(records)
    on_disk = connections.holders(pictures)
    return [file for file, picture in zip(records, pictures, strict=True) if picture not in on_disk]


def _places_to_list(connections: ShardConnections) -> set[tuple[bytes, bool, bytes]]:
    """Return (path, missing, picture): each picture's files, or the last place that it had."""
    records = connections.files(files.load)
    pictures = list(zip(records, connections.pictures_of(records), strict=True))
    present = {(f.path, False, picture) for f, picture in pictures if f.state == State.PRESENT}
    on_disk = {picture for _, _, picture in present}
    last_paths = {picture: file.path for file, picture in pictures if picture not in on_disk}
    return present | {(path, True, picture) for picture, path in last_paths.items()}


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


def _write(
    connections: ShardConnections, entries: Sequence[Entry], kinds: Mapping[str, Kind]
) -> Written:
    by_field: dict[str, dict[bytes, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry, picture in zip(
        entries, connections.pictures_of([e.file for e in entries]), strict=True
    ):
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
        connections.change(name, kinds[name], agreed, annotations.set_values)
        written.fields[name], written.kinds[name] = len(agreed), kinds[name]
    return written
