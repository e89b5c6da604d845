"""The names of pictures, remembered, since finding them would take as long as the search."""

from collections.abc import Sequence
from functools import lru_cache

from cbir.paths import as_path
from cbir.store import Connection, files
from cbir.store.files import Name

MOST_REMEMBERED = 20_000

remembered_path = lru_cache(MOST_REMEMBERED)(as_path)


class Directory:
    """It holds for one state of the library."""

    def __init__(self) -> None:
        self._names: dict[int, list[Name]] = {}

    def names(self, connection: Connection, rows: Sequence[int]) -> list[Name]:
        """Return every name, in any state, of the given pictures."""
        if len(self._names) > MOST_REMEMBERED:
            self._names = {}
        if found := {row: list[Name]() for row in rows if row not in self._names}:
            for name in files.names(connection, list(found)):
                found[name.picture_id].append(name)
            self._names |= found
        return [name for row in rows for name in self._names[row]]

    def learn(self, connection: Connection, rows: Sequence[int]) -> None:
        if len(rows) <= MOST_REMEMBERED:
            for name in self.names(connection, rows):
                remembered_path(name.path)
