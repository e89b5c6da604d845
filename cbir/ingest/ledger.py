"""Decide what each file that was read means for the records: added, updated, moved or the same."""

import os
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from cbir.ingest.walk import Seen
from cbir.store import Connection, files
from cbir.store.files import File
from cbir.store.schema import State

Change = Literal["added", "updated", "moved", "unchanged"]
_MOST_DIGESTS = 2000


class Ledger:
    """The library's file records, indexed for one run, and kept in step with what it writes."""

    def __init__(self, records: Iterable[File]) -> None:
        self.by_path: dict[bytes, File] = {}
        self.by_digest: dict[bytes, File] = {}
        self._by_inode: dict[str | None, list[File]] = defaultdict(list)
        self._digests_by_size: dict[int, set[bytes]] = defaultdict(set)
        self._vanished: dict[bytes, dict[int | None, File]] = defaultdict(dict)
        self.displaced: list[File] = []
        for file in records:
            self.by_digest[file.digest] = file
            self._digests_by_size[file.size].add(file.digest)
            if file.state != State.REPLACED:
                self.by_path[file.path] = file
                self._by_inode[file.inode].append(file)
            if file.state == State.MISSING:
                self.vanish(file)

    def vanish(self, file: File) -> None:
        """Note that a file is gone from its path, so that its content elsewhere is a move."""
        self._vanished[file.digest][file.id] = file

    def still_vanished(self) -> list[File]:
        return [file for group in self._vanished.values() for file in group.values()]

    def digests_like(self, seen: Seen) -> frozenset[bytes]:
        """Return known digests that `seen` could have, so that it need not be decoded."""
        same_size = self._digests_by_size.get(seen.size, set())
        if len(same_size) <= _MOST_DIGESTS:
            return frozenset(same_size)
        # Uncompressed files all have one size: offer only this path's and this inode's past.
        related = [self.by_path.get(seen.path), *self._by_inode.get(seen.inode or "", ())]
        return frozenset(file.digest for file in related if file)

    def twin(self, seen: Seen) -> File | None:
        """Return a record of this very file, untouched, under another name."""
        same = self._by_inode.get(seen.inode, ()) if seen.inode else ()
        return next((file for file in same if file.stamp == seen.stamp), None)

    def enter(self, connection: Connection, seen: Seen, content: File) -> Change:
        """Record that the file `seen` has the digest, picture and format of `content`."""
        record = content._replace(id=None, state=State.PRESENT, **seen._asdict())
        change: Change
        if old := self.by_path.pop(seen.path, None):
            self._vanished[old.digest].pop(old.id, None)
            if old.picture_id != record.picture_id:
                files.set_state(connection, [old.id], State.REPLACED)
                self.displaced.append(old)
            else:
                record = record._replace(id=old.id)
            same = old.digest == record.digest
            change = "added" if old.state == State.MISSING else "unchanged" if same else "updated"
        elif origin := self._origin(record):
            del self.by_path[origin.path]
            self._vanished[origin.digest].pop(origin.id, None)
            record, change = record._replace(id=origin.id), "moved"
        else:
            change = "added"
        files.save(connection, record)
        return change

    def _origin(self, record: File) -> File | None:
        """Return the record of the file that moved here, if any did."""
        # The very same file may come from a folder that is offline, or not in this run.
        for file in self._by_inode.get(record.inode, ()) if record.inode else ():
            unclaimed = self.by_path.get(file.path) is file
            if unclaimed and file.digest == record.digest and not os.path.lexists(file.path):
                return file
        return next(iter(self._vanished.get(record.digest, {}).values()), None)
