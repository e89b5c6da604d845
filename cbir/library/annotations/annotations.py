"""`Library.annotations`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cbir.errors import ArgumentError
from cbir.learn.settings import Kind
from cbir.library.annotations import editing, reviewing
from cbir.library.annotations.columns import choose_columns
from cbir.library.annotations.editing import Held, Renamed
from cbir.library.annotations.export import Annotation, export
from cbir.library.annotations.fields import field_name, find_field
from cbir.library.annotations.folders import labelled_by_folder
from cbir.library.annotations.keywords import replace_keyword
from cbir.library.annotations.names import Names
from cbir.library.annotations.sheets import parse_sheet, read_table
from cbir.library.annotations.tables import Entry, TableReader, guess_kind
from cbir.library.annotations.writing import Written, as_cell, checked, write
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.store import annotations, files
from cbir.store.annotations import Value
from cbir.store.files import File
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import PathLike, as_path, real, to_bytes
from cbir.util.progress import Progress, silent

if TYPE_CHECKING:
    from cbir.library.annotations.sidecars import Sidecars


class Field(NamedTuple):
    name: str
    kind: Kind
    given: int
    predicted: int


class Annotations:
    """Named fields of labels or scores. Every change is all or nothing.

    A path means the picture that is there now: whatever has changed there is indexed first.
    """

    def __init__(self, shards: ShardSet) -> None:
        self._shards = shards

    def fields(self) -> list[Field]:
        """List the fields, and how many pictures have a value in each.

        Example:
            names = [field.name for field in library.annotations.fields()]
        """
        with self._shards.reading() as connections:
            return [
                Field(
                    name,
                    each.kind,
                    len(connections.values(name)),
                    len(connections.values(name, annotations.predicted)),
                )
                for name, each in connections.fields().items()
            ]

    def labels(self, field: str | None = None) -> list[str]:
        """List the labels that were given in a field, also to missing files.

        Args:
            field: The field, if there are several. One of scores, or a new one, has no labels.

        Example:
            is_new = "cat" not in library.annotations.labels()
        """
        with self._shards.reading() as connections:
            name = field_name(field) if field else find_field(connections.fields(), None).name
            return sorted(connections.labels(name))

    def set(
        self,
        value: Value,
        *paths: PathLike,
        field: str | None = None,
        kind: Kind | None = None,
        progress: Progress = silent,
    ) -> Written:
        """Give one value to files and folders.

        Args:
            value: A label or a score.
            paths: The files and folders.
            field: The default is `label` for text, and `score` for a number.
            kind: What the field holds, if it is new and the value does not show it.
            progress: See `Library`.

        Example:
            library.annotations.set(4.5, "a.jpg", "best/", field="rating")
        """
        name = field_name(field or kind or ("label" if isinstance(value, str) else "score"))
        records = self._records(paths, progress)
        with self._shards.writing() as connections:
            known = connections.fields().get(name)
            kind = kind or (known.kind if known else guess_kind(name, [as_cell(value)]))
            value = checked(value, name, kind)
            return write(connections, [Entry(file, name, value) for file in records], {name: kind})

    def add(
        self, keyword: str, *paths: PathLike, field: str = "keywords", progress: Progress = silent
    ) -> Written:
        """Give a keyword to files and folders, beside those that they have.

        Args:
            keyword: A word or phrase, or a path in a hierarchy such as `"Animals|Cat"`.
            paths, field, progress: See `set`.

        Example:
            library.annotations.add("beach", "holiday/")
        """
        return self.set(keyword, *paths, field=field, kind="keywords", progress=progress)

    def discard(
        self, keyword: str, *paths: PathLike, field: str | None = None, progress: Progress = silent
    ) -> int:
        """Take one keyword off files and folders; return how many had it.

        Args:
            keyword, paths, field, progress: See `add`.

        Example:
            library.annotations.discard("beach", "holiday/hotel.jpg")
        """
        records = self._records(paths, progress)
        with self._shards.writing() as connections:
            name = find_field(connections.fields(), field, "keywords").name
            old = str(checked(keyword, name, "keywords"))
            return replace_keyword(connections, name, connections.pictures_of(records), old)

    def read_xmp(
        self, *paths: PathLike, overwrite: bool = False, progress: Progress = silent
    ) -> Written:
        """Take `keywords` and a `rating` from photos' XMP and IPTC, and from their sidecars.

        Args:
            paths: Files and folders. The default is all.
            overwrite: Replace a rating that was given here, and do not just report the conflict.
            progress: See `Library`.

        Example:
            print(library.annotations.read_xmp().conflicts)
        """
        from cbir.library.annotations.sidecars import read_xmp

        return read_xmp(self._shards, paths, overwrite, progress)

    def write_xmp(
        self,
        *paths: PathLike,
        fields: Iterable[str] = (),
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> "Sidecars":  # noqa: UP037 (`inspect.signature` could not find the name)
        """Write keywords, labels and ratings to sidecars. The photos are not touched.

        Args:
            paths: Files and folders. The default is all.
            fields: The default is `keywords`, `label` and `rating`, where the library has them.
            dry_run: Only say what would be written.
            progress: See `Library`.

        Example:
            print(library.annotations.write_xmp(dry_run=True).written)
        """
        from cbir.library.annotations.sidecars import write_xmp

        names = [fields] if isinstance(fields, str) else list(fields)
        return write_xmp(self._shards, paths, names, dry_run, progress)

    def update(
        self,
        field: str,
        values: Mapping[int, Held],
        kind: Kind = "label",
        expected: Mapping[int, Held] | None = None,
    ) -> dict[int, Held]:
        """Set or clear values by image id, and return the values that those images had.

        Args:
            field: Its name.
            values: The new value of each image, a list of all its keywords, or None for none.
            kind: What the field holds, if it is new.
            expected: The values that the caller last saw. If an image has another by now, and
                not the one to be written, this raises `ConflictError` and changes nothing.

        Example:
            before = library.annotations.update("label", {17: "cat"}, expected={17: None})
        """
        name = field_name(field)
        with self._shards.reading() as connections:
            records = connections.by_id(values)
        indexer.split(self._shards, records, silent)
        with self._shards.writing() as connections:
            return editing.update(connections, name, kind, values, expected or {})

    def holders(self, field: str, label: str) -> dict[int, Held]:
        """Return the values of the files that have a label or a keyword, by id, missing ones too.

        Args:
            field: Its name.
            label: In its exact case.

        Example:
            cats = list(library.annotations.holders("label", "cat"))
        """
        with self._shards.reading() as connections:
            return editing.holders(connections, field, label)

    def remove(
        self,
        *paths: PathLike,
        field: str | None = None,
        predicted: bool = False,
        progress: Progress = silent,
    ) -> int:
        """Take a field's values off files and folders; return how many.

        Args:
            paths: One that is not on disk means the missing pictures that were there.
            field: The field, if there are several.
            predicted: Remove only the saved predictions.
            progress: See `Library`.

        Example:
            library.annotations.remove("a.jpg", field="rating")
        """
        comparisons = indexer.refresh(self._shards, paths, progress)
        with self._shards.writing() as connections:
            name, records = find_field(connections.fields(), field).name, []
            for path, found in zip(paths, comparisons, strict=True):
                records += [each.record for each in found.current] or _missing_at(connections, path)
            return reviewing.remove(connections, name, records, predicted)

    def rename(
        self, old: str, new: str, *, field: str | None = None, merge: bool = True
    ) -> Renamed:
        """Rename a label everywhere: in saved predictions too, and on missing files.

        Args:
            old: The label, in its exact case.
            new: If photos have this label already, the two are merged, which cannot be undone.
            field: The field, if there are several.
            merge: If false, a merge raises `MergeError` and changes nothing.

        Example:
            library.annotations.rename("Cat", "cat")
        """
        with self._shards.writing() as connections:
            return editing.rename(connections, field, old, new, merge)

    def confirm(
        self,
        *paths: PathLike,
        field: str | None = None,
        undo: bool = False,
        progress: Progress = silent,
    ) -> int:
        """Say that values are right, so that no audit suspects them; return how many.

        A confirmation counts for as long as the picture has that value.

        Args:
            paths: The files and folders.
            field: The field, if there are several.
            undo: Take their confirmations back instead.
            progress: See `Library`.

        Example:
            library.annotations.confirm("odd-looking-cat.jpg")
        """
        records = self._records(paths, progress)
        with self._shards.writing() as connections:
            return reviewing.confirm(connections, field, records, undo)

    def update_confirmed(
        self, field: str, values: Mapping[int, Value | None]
    ) -> dict[int, Value | None]:
        """Confirm values by image id, and return what was confirmed for those images before.

        Args:
            field: Its name.
            values: The value that is right for each image, or None to take a confirmation back.

        Example:
            before = library.annotations.update_confirmed("label", {17: "cat"})
        """
        with self._shards.writing() as connections:
            return reviewing.update_confirmed(connections, field, values)

    def drop(self, field: str) -> None:
        """Destroy a field, with its values, predictions and tuned settings.

        Args:
            field: Its name.

        Example:
            library.annotations.drop("old ratings")
        """
        with self._shards.writing() as connections:
            for _, connection, stored in connections.having(
                find_field(connections.fields(), field).name
            ):
                annotations.drop_field(connection, stored)

    def from_folders(
        self, *folders: PathLike, field: str = "label", progress: Progress = silent
    ) -> Written:
        """Label each image by the subfolder that it is under, or the folder if there are none.

        Args:
            folders: Folders with a subfolder for each label.
            field: The field to fill.
            progress: See `Library`.

        Example:
            library.annotations.from_folders("pets/")  # pets/cats/..., pets/dogs/...
        """
        name = field_name(field)
        entries = [
            Entry(file, name, checked(label, name, "label"))
            for folder in folders
            for file, label in labelled_by_folder(self._shards, folder, progress)
        ]
        with self._shards.writing() as connections:
            return write(connections, entries, {name: "label"})

    def from_table(
        self,
        table: PathLike,
        *,
        kinds: Mapping[str, Kind] | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        columns: Iterable[str] = (),
        skip_unknown: bool = False,
        progress: Progress = silent,
    ) -> Written:
        """Import a table with a path column and a column for each field.

        Args:
            table: A CSV, TSV or workbook.
            kinds: Whether a new field holds labels or scores, where its values do not show it.
            decimal: `"."` or `","`, for numbers such as 1,234 that could be read either way.
            encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
            sheet: For a workbook with several tables.
            columns: Import only these. The default is all but other tools' bookkeeping.
            skip_unknown: Leave out the rows that name no indexed image, and import the rest.
            progress: See `Library`.

        Example:
            library.annotations.from_table("ratings.xlsx")
        """
        to_bytes(table)  # which refuses what is no path
        path = Path(table).expanduser()
        data = read_table(path)
        indexer.catch_up(self._shards, progress)  # a bare name could be in any folder
        with self._shards.reading() as connections:
            records = connections.files(files.load)
            names = Names(records, connections.pictures_of(records), as_path(real(path.parent)))
            known = {name: each.kind for name, each in connections.fields().items()}
        stated = {field_name(name): kind for name, kind in (kinds or {}).items()}
        found = parse_sheet(path, data, encoding, sheet, names.likeness)
        chosen = choose_columns(found, columns, names.likeness)
        reader = TableReader(path, found, names, known | stated, chosen, skip_unknown)
        entries = reader.entries(decimal)
        with self._shards.writing() as connections:
            written = write(connections, entries, reader.kinds)
        written.encoding, written.unknown = found.encoding, reader.unknown
        written.skipped_columns = [
            h for n, h in enumerate(found.headings) if h and n not in (*chosen, found.path_column)
        ]
        return written

    def export(self, field: str | None = None, *, predicted: bool = False) -> list[Annotation]:
        """Return every value, by path. That of a picture which is nowhere on disk is `missing`.

        Args:
            field: Only this field.
            predicted: The saved predictions, instead of the given values.

        Example:
            labels = {each.path: each.value for each in library.annotations.export("label")}
        """
        return export(self._shards, field, predicted)

    def accept(
        self,
        *paths: PathLike,
        field: str | None = None,
        min_confidence: float = 0,
        progress: Progress = silent,
    ) -> int:
        """Make saved predictions the user's own, so that they vote; return how many.

        Args:
            paths: Only these files and folders. The default is all.
            field: The field, if there are several.
            min_confidence: Only the labels that are at least so sure.
            progress: See `Library`.

        Example:
            library.annotations.accept(min_confidence=0.9)
        """
        if not 0 <= min_confidence <= 1:
            raise ArgumentError(f"the least confidence must be from 0 to 1, not {min_confidence}")
        records = self._records(paths, progress)
        with self._shards.writing() as connections:
            return reviewing.accept(connections, field, records if paths else None, min_confidence)

    def _records(self, paths: Sequence[PathLike], progress: Progress) -> list[File]:
        return [each.record for each in indexer.locate(self._shards, paths, progress)]


def _missing_at(connections: ShardConnections, path: PathLike) -> list[File]:
    """A picture that is on disk elsewhere is not what a path without it can mean."""
    records = connections.indexed([path], missing=True)
    pictures = connections.pictures_of(records)
    on_disk = connections.holders(pictures)
    return [file for file, picture in zip(records, pictures, strict=True) if picture not in on_disk]
