"""Several libraries read or written as one. A single library is the case of one.

The id of a picture or a file is local to its library. Here it gets a *global* number,
`id * libraries + place`. A picture is recognised in other libraries by its digest.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError, LibraryError, UnknownImageError
from cbir.imaging.types import Pixels
from cbir.search.arrays import Records, Rows
from cbir.spaces.pyramid import Pyramid
from cbir.spaces.registry import PIXELS
from cbir.store import Connection, annotations, files, folders, listing, pictures, retouches
from cbir.store.annotations import StoredField
from cbir.store.files import File, Name
from cbir.store.levels import StoredLevel
from cbir.store.retouches import Retouch
from cbir.store.schema import State
from cbir.util.paths import PathLike, as_path, spellings
from cbir.util.text import contents


def gather[Array: NDArray[Any]](
    count: int, rows: Rows, read: Callable[[int, Rows], Array]
) -> Array:
    """Join what `read(place, ids)` gives for each of `count` libraries, in the order of `rows`."""
    if count == 1 or not len(rows):
        return read(0, rows)
    ids, places = np.divmod(rows, count)
    parts = [read(place, ids[places == place]) for place in np.unique(places).tolist()]
    return cast(Array, np.concatenate(parts).take(places.argsort(kind="stable").argsort(), axis=0))


class ShardConnections:
    """A transaction in each library. It is a sequence of their connections too."""

    def __init__(self, paths: Sequence[Path], connections: Sequence[Connection]) -> None:
        self._paths = paths
        self._connections = connections

    def __iter__(self) -> Iterator[Connection]:
        return iter(self._connections)

    def __len__(self) -> int:
        return len(self._connections)

    def __getitem__(self, place: int) -> Connection:
        return self._connections[place]

    def files(self, load: Callable[[Connection], list[File]]) -> list[File]:
        return [
            self._global(file, place)
            for place, connection in enumerate(self)
            for file in load(connection)
        ]

    def names(self, rows: Iterable[int]) -> list[Name]:
        return [
            self._global(name, place)
            for place, ids in enumerate(self._local(rows))
            if ids
            for name in files.names(self[place], ids)
        ]

    def known_ids(self, ids: Iterable[int]) -> dict[int | None, File]:
        """Return the records of those of these global ids that have one."""
        return {
            file.id: file
            for place, own in enumerate(self._local(ids))
            if own
            for file in (self._global(each, place) for each in files.by_id(self[place], own))
        }

    def by_id(self, ids: Collection[int]) -> list[File]:
        """Return the records with these global ids, in the same order."""
        found = self.known_ids(ids)
        if unknown := [number for number in ids if number not in found]:
            raise UnknownImageError(f"the library has no image {unknown[0]}")
        return [found[number] for number in ids]

    def images(self, pyramid: Pyramid, rows: Rows) -> Pixels:
        return pyramid.images(self.level(pyramid, 0, rows))

    def level(self, pyramid: Pyramid, level: int, rows: Rows) -> Records:
        """Read straight from the files, past any cache."""
        stored = StoredLevel(PIXELS, level, pyramid.layouts[level])
        return gather(len(self), rows, lambda place, ids: stored.gather(self[place], ids))

    def inside(self, paths: Sequence[bytes]) -> list[File]:
        """Return the records, in any state, at or under any of `paths`."""
        return self.files(lambda connection: files.inside(connection, paths))

    def indexed(self, paths: Sequence[PathLike], missing: bool = False) -> list[File]:
        """Return the records of these files and folders, each of which must have some."""

        def at(name: bytes) -> list[File]:
            found = self.inside([name])
            on_disk = [file for file in found if file.on_disk]
            return on_disk + [file for file in found if missing and file.state == State.MISSING]

        found = []
        for path in paths:
            if not (inside := next(filter(None, map(at, names := spellings(path))), None)):
                raise ArgumentError(f"{as_path(names[0])} is not indexed. Run `cbir index` first.")
            found += inside
        return found

    def digests(self, rows: Iterable[int]) -> dict[int, bytes]:
        return {
            picture * len(self) + place: digest
            for place, ids in enumerate(self._local(rows))
            if ids
            for picture, digest in pictures.digests(self[place], ids).items()
        }

    def pictures_of(self, records: Sequence[File]) -> list[bytes]:
        """Return the digest of each record's picture."""
        digests = self.digests(file.picture_id for file in records)
        if any(file.picture_id not in digests for file in records):
            raise LibraryError("another command has just changed the library; try again")
        return [digests[file.picture_id] for file in records]

    def rows(self, digests: Iterable[bytes]) -> dict[int, bytes]:
        """Return the global rows of these pictures, in every library that has them."""
        wanted = set(digests)
        return {
            picture * len(self) + place: digest
            for place, connection in enumerate(self)
            for digest, picture in pictures.find_all(connection, wanted).items()
        }

    def files_of(self, rows: Iterable[int]) -> list[File]:
        return [
            self._global(file, place)
            for place, ids in enumerate(self._local(rows))
            if ids
            for file in files.of_pictures(self[place], ids)
        ]

    def values_of(self, rows: Iterable[int]) -> list[tuple[int, str, Any]]:
        """Return these pictures' annotations, as (row, field, value)."""
        return [
            (picture * len(self) + place, field, value)
            for place, ids in enumerate(self._local(rows))
            if ids
            for picture, field, value in listing.values_of(self[place], ids)
        ]

    def remove_files(self, records: Iterable[File]) -> None:
        by_library = self._local(file.id or 0 for file in records)
        for connection, ids in zip(self, by_library, strict=True):
            if ids:
                files.remove(connection, ids)

    def known_folders(self) -> set[bytes]:
        return {folder for each in self for folder in folders.folders.all(each)}

    def excludes(self) -> set[bytes]:
        return {glob for each in self for glob in folders.excludes.all(each)}

    def annotated(self) -> set[bytes]:
        return {digest for each in self for digest in annotations.annotated(each)}

    def retouches(self) -> list[Retouch]:
        return [retouch for each in self for retouch in retouches.load(each)]

    def holders(self, digests: Iterable[bytes]) -> dict[bytes, list[Name]]:
        """Return the present files of those pictures that have any, in order of path."""
        rows = self.rows(digests)
        found: dict[bytes, list[Name]] = {}
        present = {name.path: name for name in self.names(rows) if name.state == State.PRESENT}
        for path in sorted(present):
            found.setdefault(rows[present[path].picture_id], []).append(present[path])
        return found

    def fields(self) -> dict[str, StoredField]:
        merged: dict[str, StoredField] = {}
        for library, connection in zip(self._paths, self, strict=True):
            for name, field in annotations.all_fields(connection).items():
                if (first := merged.setdefault(name, field)).kind != field.kind:
                    raise LibraryError(
                        f'{library}: "{name}" holds {contents(field.kind)} only here'
                    )
                merged[name] = first if first.tuned else field
        return dict(sorted(merged.items()))

    def values(
        self,
        name: str,
        load: Callable[[Connection, StoredField], dict[int, Any]] = annotations.given,
        *,
        agreed: bool = True,
    ) -> dict[bytes, Any]:
        """Return a field's values by digest. If `agreed`, libraries must not differ on any."""
        merged: dict[bytes, Any] = {}
        for library, connection, field in self.having(name):
            values = load(connection, field)
            for picture, digest in pictures.digests(connection, list(values)).items():
                if (
                    merged.setdefault(digest, values[picture]) != values[picture]
                    and load is annotations.given
                    and agreed
                ):
                    path = as_path(files.names(connection, [picture])[0].path)
                    raise LibraryError(
                        f'{library}: {path} has another "{name}" in another shard. '
                        "`cbir annotate export` lists both, and `cbir annotate set` settles it."
                    )
        return merged

    def values_by_row(
        self,
        name: str,
        load: Callable[[Connection, StoredField], dict[int, Any]] = annotations.given,
    ) -> dict[int, Any]:
        """Return a field's values as each library holds them."""
        return {
            picture * len(self) + place: value
            for place, connection in enumerate(self)
            if (field := annotations.all_fields(connection).get(name))
            for picture, value in load(connection, field).items()
        }

    def labels(self, name: str) -> set[str]:
        return {
            label
            for _, connection, field in self.having(name)
            for label in annotations.labels(connection, field)
        }

    def having(self, name: str) -> Iterator[tuple[Path, Connection, StoredField]]:
        for library, connection in zip(self._paths, self, strict=True):
            if field := annotations.all_fields(connection).get(name):
                yield library, connection, field

    def change[T](
        self,
        name: str,
        kind: str,
        values: Mapping[bytes, T],
        apply: Callable[[Connection, StoredField, dict[int, T]], Any],
    ) -> None:
        """Apply a change to a field wherever its pictures are, adding the field if it is new."""
        for connection in self:
            field = annotations.all_fields(connection).get(name)
            field = field or annotations.add_field(connection, name, kind)
            if field.kind != kind:
                raise ArgumentError(
                    f'the field "{name}" holds {contents(field.kind)}; choose another name'
                )
            ids = pictures.find_all(connection, values)
            apply(connection, field, {ids[d]: value for d, value in values.items() if d in ids})

    def copy_values(self, pairs: Sequence[tuple[bytes, bytes]]) -> int:
        """Give the second picture of each pair the first one's values; return how many.

        A value that it has already, or gets from an earlier pair, stays. Keywords add up.
        """
        count = 0
        for name, field in self.fields().items() if pairs else ():
            values, new = self.values(name, agreed=False), dict[bytes, Any]()
            for source, target in pairs:
                if field.kind == "keywords" and source in values:
                    held = new.get(target) or values.get(target, ())
                    if not set(values[source]) <= set(held):
                        new[target] = (*held, *values[source])
                elif source in values and target not in values:
                    new.setdefault(target, values[source])
            self.change(name, field.kind, new, annotations.set_values)
            count += len(new)
        return count

    def share_values(self) -> None:
        """Give each library the values that only others hold for its pictures."""
        for name, field in self.fields().items() if len(self) > 1 else ():
            self.change(name, field.kind, self.values(name, agreed=False), _set_if_lacking)
            confirmed = self.values(name, annotations.confirmed)
            self.change(name, field.kind, confirmed, annotations.set_confirmed)

    def _global[Record: (File, Name)](self, record: Record, place: int) -> Record:
        if (count := len(self)) == 1:
            return record
        return record._replace(
            picture_id=record.picture_id * count + place, id=(record.id or 0) * count + place
        )

    def _local(self, rows: Iterable[int]) -> list[list[int]]:
        ids: list[list[int]] = [[] for _ in self]
        for row in rows:
            ids[row % len(ids)].append(row // len(ids))
        return ids


def _set_if_lacking(connection: Connection, field: StoredField, values: dict[int, Any]) -> None:
    lacking = values.keys() - annotations.given(connection, field).keys()
    annotations.set_values(connection, field, {picture: values[picture] for picture in lacking})
