"""Compare what is at a path now with what the library has recorded there."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cbir.library.core.shard_set import ShardSet
from cbir.library.index import absence
from cbir.library.index.stamps import Seen, describes, is_unchanged, look
from cbir.library.index.survey import Survey
from cbir.library.index.walk import Excludes, Walk, walk
from cbir.store import files, folders
from cbir.store.files import File
from cbir.util.paths import PathLike, is_under, outermost, spellings, stem
from cbir.util.progress import silent


class Located(NamedTuple):
    record: File
    below: bytes
    """The rest of its path, after the one that was asked for. It is empty for that file itself."""


@dataclass
class Comparison:
    """One path, on disk and in the library."""

    current: list[Located] = field(default_factory=list)
    """The records that are right, or whose files are on a drive that is unplugged."""
    unread: list[Seen] = field(default_factory=list)
    """The files that `index` would read."""
    deleted: list[File] = field(default_factory=list)
    """The records that `index` would mark missing."""
    failures: list[str] = field(default_factory=list)
    """Why other files there could not be read."""

    @property
    def stale(self) -> bool:
        return bool(self.unread or self.deleted)


class Lookup:
    """Its transactions are short, so that no writer waits while it walks the disk."""

    def __init__(self, shards: ShardSet) -> None:
        self._shards = shards
        with shards.reading() as connections:
            self.known = connections.known_folders()
            self._excludes = Excludes(connections.excludes())
            stored = (each for library in connections for each in folders.failures(library))
            self._failures = {failure.path: failure for failure in stored}

    def compare(self, paths: Sequence[PathLike]) -> list[Comparison]:
        names = list(map(spellings, paths))
        with self._shards.reading() as connections:
            recorded = [
                {f.path: f for f in connections.inside(each) if f.on_disk} for each in names
            ]
        comparisons = [Comparison() for _ in paths]
        strays = [
            (comparison, *stray)
            for comparison, spelled, records in zip(comparisons, names, recorded, strict=True)
            for stray in self._by_name(comparison, spelled, records)
        ]
        # A link, or a change of case, may lead to a file that was indexed under another name.
        twins = self._twins([seen for _, seen, _ in strays])
        for comparison, seen, below in strays:
            if twin := twins.get((seen.inode, seen.stamp)):
                comparison.current.append(Located(twin, below))
            elif name := self._name_to_index(seen.path):
                self._note_unread(comparison, name)
        return comparisons

    def any_changed(self, records: Sequence[File]) -> bool:
        """Whether any of these files was edited, moved or deleted. An unplugged one was not."""
        changed = [file for file in records if file.on_disk and not is_unchanged(file)]
        if any(os.path.exists(file.path) for file in changed):
            return True
        return bool(changed and absence.sort_out(changed, Walk(), self._unplugged)[0])

    def survey(self, comparisons: Sequence[Comparison]) -> Survey:
        """Cover what is stale, and the paths that it may have come from, so that moves show."""
        unread = {seen.path: seen for each in comparisons for seen in each.unread}
        roots = {*unread, *(file.path for each in comparisons for file in each.deleted)}
        by_clue = defaultdict(list)
        with self._shards.reading() as connections:
            for file in connections.files(files.load):
                for clue in _clues(file) if file.on_disk else ():
                    by_clue[clue].append(file)
        pending = [clue for seen in unread.values() for clue in _clues(seen)]
        while pending:
            for file in by_clue.pop(pending.pop(), ()):
                if not os.path.lexists(file.path):
                    roots.add(file.path)
                elif (seen := look(file.path)) and _may_differ(file, seen):
                    roots.add(file.path)
                    unread[file.path] = seen
                    pending += _clues(seen)
        return Survey(roots, self._unplugged, Walk(unread))

    def _by_name(
        self, comparison: Comparison, names: list[bytes], records: dict[bytes, File]
    ) -> list[tuple[Seen, bytes]]:
        """Sort out the `records` at one path. Return the files there that have none."""
        typed, strays = names[0], []
        found = walk([typed] if os.path.exists(typed) else [], self._excludes, silent)
        for seen in found.files.values():
            below = seen.path.removeprefix(typed)
            own = [records.pop(name + below) for name in names if name + below in records]
            if not own:
                strays.append((seen, below))
                continue
            if describes(own[0], seen):
                comparison.current.append(Located(own[0], below))
            if _may_differ(own[0], seen):
                self._note_unread(comparison, own[0].path)
        if absent := [file for file in records.values() if not os.path.exists(file.path)]:
            comparison.deleted, _ = absence.sort_out(absent, found, self._unplugged)
        deleted = set(comparison.deleted)
        for file in (file for file in records.values() if file not in deleted):
            if (other := look(file.path)) and not describes(file, other):
                self._note_unread(comparison, file.path)
            else:
                name = next(name for name in names if is_under(file.path, name))
                comparison.current.append(Located(file, file.path.removeprefix(name)))
        return strays

    def _note_unread(self, comparison: Comparison, path: bytes) -> None:
        seen, failure = look(path), self._failures.get(path)
        if failure:
            comparison.failures.append(failure.reason)
        if seen and not (failure and failure.stamp == seen.stamp):
            comparison.unread.append(seen)

    def _twins(self, strays: Sequence[Seen]) -> dict[tuple[str | None, str], File]:
        if not (inodes := [seen.inode for seen in strays if seen.inode]):
            return {}
        with self._shards.reading() as connections:
            records = connections.files(lambda connection: files.with_inodes(connection, inodes))
        return {(file.inode, file.stamp): file for file in records if is_unchanged(file)}

    def _name_to_index(self, path: bytes) -> bytes | None:
        """Return the name under which a walk of the known folders would find a file, if any."""
        typed, *resolved = spellings(os.fsdecode(path))
        for name in (*resolved, typed):
            for folder in self.known:
                if is_under(name, folder) and not self._excludes.hide(name, folder):
                    return name
        return None

    @cached_property
    def _unplugged(self) -> set[bytes]:
        return absence.unplugged_folders(outermost(self.known), self.known)


def _may_differ(record: File, seen: Seen) -> bool:
    """Where renaming changes no time, a new inode is the only sign of another file."""
    return not describes(record, seen) or record.inode != seen.inode


def _clues(file: Seen | File) -> set[object]:
    """Return what a file is likely to keep when it is moved, and perhaps edited as well."""
    return {file.size, file.inode or file.path, stem(file.path)}
