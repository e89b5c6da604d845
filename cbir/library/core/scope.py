"""The files that a filter admits, in one state of one library."""

import gc
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cbir.search.arrays import Rows
from cbir.store import Connection, filters
from cbir.store.filters import Filter
from cbir.util.paths import as_path

_MOST_CACHED = 20_000  # pictures, whose paths take 10 MB; a larger library's searches dwarf a miss
_PICTURE = attrgetter("picture_id")


class Named(NamedTuple):
    """Just enough of a file to list it in an answer."""

    picture_id: int
    path: Path
    id: int
    inode: str | None


class Scope:
    def __init__(self, connection: Connection, wanted: Filter) -> None:
        self._pictures = filters.picture_ids(connection, wanted)
        self.file_count = len(self._pictures)
        self.paths = PathCache(wanted)

    @cached_property
    def rows(self) -> Rows:
        """The files' distinct pictures, in order."""
        return self._pictures[np.diff(self._pictures, prepend=-1) > 0]


class PathCache:
    """The files of pictures, since finding them each time would take as long as the search."""

    def __init__(self, wanted: Filter) -> None:
        self._wanted = wanted
        self._known: dict[int, tuple[Named, ...]] = {}

    def look_up(self, connection: Connection, rows: Sequence[int]) -> list[Named]:
        if len(self._known) > _MOST_CACHED:
            self._known = {}
        known = self._known
        if new := [row for row in rows if row not in known]:
            names = sorted(filters.names(connection, self._wanted, new), key=_PICTURE)
            found = (Named(n.picture_id, as_path(n.path), n.id, n.inode) for n in names)
            known.update({row: tuple(own) for row, own in groupby(found, _PICTURE)})
        return [named for row in rows for named in known.get(row, ())]

    def fill(self, connection: Connection, rows: Rows) -> None:
        if len(rows) <= _MOST_CACHED:
            self.look_up(connection, rows.tolist())
            gc.collect()  # or so many new objects would set off a long collection in mid-query
