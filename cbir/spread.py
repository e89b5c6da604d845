"""Several libraries read or written as one. A single library is the case of one.

A picture's id is local to its library. Here it gets a *global row*, `id * libraries + place`,
and is recognised in other libraries by the digest of its pixels.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from cbir.errors import ArgumentError, LibraryError
from cbir.paths import PathLike, as_path, spellings
from cbir.store import Connection, annotations, files, pictures
from cbir.store.annotations import StoredField
from cbir.store.database import Database
from cbir.store.files import File, Name
from cbir.store.schema import State

T = TypeVar("T")
Record = TypeVar("Record", File, Name)


@contextmanager
def reading(databases: Sequence[Database]) -> Iterator["Spread"]:
    with ExitStack() as stack:
        yield Spread(databases, [stack.enter_context(each.reading()) for each in databases])


@contextmanager
def writing(databases: Sequence[Database]) -> Iterator["Spread"]:
    """An error undoes the changes in every library."""
    with ExitStack() as stack:
        yield Spread(databases, [stack.enter_context(each.writing()) for each in databases])


class Spread:
    def __init__(self, databases: Sequence[Database], connections: Sequence[Connection]) -> None:
        self.databases = databases
        self.connections = connections

    def files(self, load: Callable[[Connection], list[File]]) -> list[File]:
        return [
            self._global(file, place)
            for place, connection in enumerate(self.connections)
            for file in load(connection)
        ]

    def names(self, rows: Iterable[int]) -> list[Name]:
        return [
            self._global(name, place)
            for place, ids in enumerate(self._local(rows))
            for name in files.names(self.connections[place], ids)
        ]

    def indexed(self, paths: Sequence[PathLike], missing: bool = False) -> list[File]:
        """Return the records of these files and folders, each of which must have some."""
        states = (State.PRESENT, State.LINK, *[State.MISSING][:missing])

        def at(name: bytes) -> list[File]:
            found = self.files(lambda connection: files.inside(connection, [name]))
            return [file for file in found if file.state in states]

        found = []
        for path in paths:
            if not (inside := next(filter(None, map(at, names := spellings(path))), None)):
                raise ArgumentError(f"{as_path(names[0])} is not indexed. Run `cbir index` first.")
            found += inside
        return found

    def digests(self, rows: Iterable[int]) -> dict[int, bytes]:
        return {
            picture * len(self.connections) + place: digest
            for place, ids in enumerate(self._local(rows))
            for picture, digest in pictures.digests(self.connections[place], ids).items()
        }

    def holders(self, digests: Iterable[bytes]) -> dict[bytes, list[Name]]:
        """Return the present files of those pictures that have any, in order of path."""
        wanted = set(digests)
        rows = {
            picture * len(self.connections) + place: digest
            for place, connection in enumerate(self.connections)
            for digest in wanted
            if (picture := pictures.find(connection, digest))
        }
        found: dict[bytes, list[Name]] = {}
        present = {name.path: name for name in self.names(rows) if name.state == State.PRESENT}
        for path in sorted(present):
            found.setdefault(rows[present[path].picture_id], []).append(present[path])
        return found

    def fields(self) -> dict[str, StoredField]:
        merged: dict[str, StoredField] = {}
        for database, connection in zip(self.databases, self.connections, strict=True):
            for name, field in annotations.all_fields(connection).items():
                if (first := merged.setdefault(name, field)).kind != field.kind:
                    raise LibraryError(f'{database.path}: "{name}" holds {field.kind}s only here')
                merged[name] = first if first.tuned else field
        return dict(sorted(merged.items()))

    def values(
        self,
        name: str,
        load: Callable[[Connection, StoredField], dict[int, Any]] = annotations.given,
    ) -> dict[bytes, Any]:
        """Return a field's values by digest. Libraries must not contradict each other."""
        merged: dict[bytes, Any] = {}
        for database, connection, field in self.having(name):
            values = load(connection, field)
            for picture, digest in pictures.digests(connection, list(values)).items():
                if (
                    merged.setdefault(digest, values[picture]) != values[picture]
                    and load is annotations.given
                ):
                    path = as_path(files.names(connection, [picture])[0].path)
                    raise LibraryError(
                        f'{database.path}: {path} has another "{name}" in another shard. '
                        "Settle it with `cbir annotate set`."
                    )
        return merged

    def having(self, name: str) -> Iterator[tuple[Database, Connection, StoredField]]:
        for database, connection in zip(self.databases, self.connections, strict=True):
            if field := annotations.all_fields(connection).get(name):
                yield database, connection, field

    def change(
        self,
        name: str,
        kind: str,
        values: Mapping[bytes, T],
        apply: Callable[[Connection, StoredField, dict[int, T]], Any],
    ) -> None:
        """Apply a change to a field wherever its pictures are, adding the field if it is new."""
        for connection in self.connections:
            field = annotations.all_fields(connection).get(name)
            field = field or annotations.add_field(connection, name, kind)
            if field.kind != kind:
                raise ArgumentError(f'the field "{name}" holds {field.kind}s; choose another name')
            found = ((pictures.find(connection, digest), value) for digest, value in values.items())
            apply(connection, field, {picture: value for picture, value in found if picture})

    def _global(self, record: Record, place: int) -> Record:
        if (count := len(self.connections)) == 1:
            return record
        return record._replace(
            picture_id=record.picture_id * count + place, id=(record.id or 0) * count + place
        )

    def _local(self, rows: Iterable[int]) -> list[list[int]]:
        ids: list[list[int]] = [[] for _ in self.connections]
        for row in rows:
            ids[row % len(ids)].append(row // len(ids))
        return ids
