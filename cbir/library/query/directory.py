"""The files of pictures, remembered, since finding them would take as long as the search."""

import gc
import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from cbir.store import Connection, files
from cbir.store.files import Name
from cbir.util.paths import as_path

_MOST_REMEMBERED = 20_000
_PICTURE = attrgetter("picture_id")


class Entry(NamedTuple):
    """A `Name`, with its path as a match gives it."""

    picture_id: int
    path: bytes
    id: int
    state: str
    inode: str | None
    shown: Path


def entries(names: Iterable[Name]) -> list[Entry]:
    return [
        Entry(picture, path, file, sys.intern(state), inode, as_path(path))
        for picture, path, file, state, inode in names
    ]


class Directory:
    """It holds for one state of the library."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Entry, ...]] = {}

    def look_up(self, connection: Connection, rows: Sequence[int]) -> list[Entry]:
        """Return every name, in any state, of the given pictures."""
        if len(self._entries) > _MOST_REMEMBERED:
            self._entries = {}
        known = self._entries
        if new := [row for row in rows if row not in known]:
            found = entries(sorted(files.names(connection, new), key=_PICTURE))
            known.update((row, tuple(own)) for row, own in groupby(found, _PICTURE))
        return [entry for row in rows for entry in known.get(row, ())]

    def learn(self, connection: Connection, rows: Sequence[int]) -> None:
        if len(rows) <= _MOST_REMEMBERED:
            self.look_up(connection, rows)
            gc.collect()  # or so many new objects would set off a long collection in mid-query
