"""Which files a search covers."""

from functools import cached_property

import numpy as np

from cbir.library.query.directory import Entry
from cbir.search.arrays import Rows
from cbir.store import Connection, files
from cbir.store.schema import State
from cbir.util.paths import is_under

_PRESENT = State.PRESENT.value  # looking up a member is slow, for every match


class Scope:
    """The searchable files of the library or of one folder, and their distinct pictures."""

    def __init__(self, connection: Connection, folder: bytes | None) -> None:
        self.folder = folder
        self._pictures = files.searchable(connection, folder)
        self.files = len(self._pictures)

    @cached_property
    def rows(self) -> Rows:
        return self._pictures[np.diff(self._pictures, prepend=-1) > 0]

    def admits(self, names: list[Entry]) -> list[Entry]:
        return admitted(names, self.folder)


def admitted(names: list[Entry], folder: bytes | None) -> list[Entry]:
    """Return one name for each of these files that is searchable, in `folder` if one is given."""
    if folder is None:
        return [name for name in names if name.state == _PRESENT]
    # A link stands in for a file whose main name lies outside the folder.
    distinct: dict[object, Entry] = {}
    for state in (State.PRESENT, State.LINK):
        for name in names:
            if name.state == state and is_under(name.path, folder):
                distinct.setdefault((name.inode or name.id, name.picture_id), name)
    return list(distinct.values())
