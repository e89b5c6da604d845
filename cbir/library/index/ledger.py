"""Decide what each file that was read means for the records: added, updated, moved or the same."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from cbir.library.index.identity import Version, same_photo
from cbir.library.index.read import Read
from cbir.library.index.stamps import Seen, describes
from cbir.library.index.writer import PictureWriter
from cbir.store import files, pictures, retouches
from cbir.store.files import NO_LOADER, File
from cbir.store.retouches import Retouch
from cbir.store.schema import State

Change = Literal["added", "updated", "moved", "unchanged"]
_MOST_DIGESTS = 2000  # more would cost more to send to a worker than a small file costs to decode


class Ledger:
    """The library's file records, indexed for one run, and kept in step with what it writes."""

    def __init__(self, records: Sequence[File]) -> None:
        self.by_path: dict[bytes, File] = {}
        self.displaced: list[bytes] = []
        """The paths at which one picture has taken the place of another."""
        self._by_digest: dict[bytes, File] = {}
        self._by_inode: dict[str | None, list[File]] = defaultdict(list)
        self._digests_by_size: dict[int, set[bytes]] = defaultdict(set)
        self._vanished: dict[int, dict[int | None, File]] = defaultdict(dict)
        self._last_known = max((file.picture_id for file in records), default=0)
        for file in records:
            if file.loader != NO_LOADER:
                self._by_digest[file.digest] = file
                self._digests_by_size[file.size].add(file.digest)
            if file.state != State.REPLACED:
                self.by_path[file.path] = file
                self._by_inode[file.inode].append(file)
            if file.state == State.MISSING:
                self.vanish(file)

    def vanish(self, file: File) -> None:
        """Note that a file is gone from its path, so that its picture elsewhere is a move."""
        self._vanished[file.picture_id][file.id] = file

    def still_vanished(self) -> list[File]:
        return [file for group in self._vanished.values() for file in group.values()]

    def digests_like(self, seen: Seen) -> frozenset[bytes]:
        """Return known digests that `seen` could have, so that it need not be decoded."""
        same_size = self._digests_by_size.get(seen.size, set())
        if len(same_size) <= _MOST_DIGESTS:
            return frozenset(same_size)
        # Uncompressed files all have one size: offer only this path's and this inode's past.
        related = [self.by_path.get(seen.path), *self._by_inode.get(seen.inode or "", ())]
        return frozenset(same_size & {file.digest for file in related if file})

    def twin(self, seen: Seen) -> File | None:
        """Return a record of this very file, untouched, under any name."""
        same = self._by_inode.get(seen.inode, ()) if seen.inode else ()
        return next((file for file in same if describes(file, seen)), None)

    def enter(self, writer: PictureWriter, seen: Seen, read: Read) -> Change:
        """Record what the file `seen` holds."""
        old = self.by_path.pop(seen.path, None)
        if old:
            self._vanished[old.picture_id].pop(old.id, None)
        content = self._content(writer, read, old)
        record = content._replace(id=None, state=State.PRESENT, **seen._asdict())
        if old and (old.picture_id == record.picture_id or self._succeed(writer, old, record)):
            record = record._replace(id=old.id)
        elif origin := self._origin(record):
            del self.by_path[origin.path]
            self._vanished[origin.picture_id].pop(origin.id, None)
            record = record._replace(id=origin.id)
        files.save(writer.connection, record)
        if old and old.on_disk:
            return "unchanged" if old.digest == record.digest else "updated"
        return "added" if record.id is None or (old and record.id == old.id) else "moved"

    def _content(self, writer: PictureWriter, read: Read, old: File | None) -> File:
        if read.picture is None:
            return self._by_digest[read.digest]
        content = writer.store(read.digest, read.picture, old)
        if old and old.picture_id in writer.completed and old.digest != read.digest:
            # The picture now stands for the new bytes, so a copy of the old ones must be decoded.
            self._by_digest[old.digest] = old._replace(loader=NO_LOADER)
        return content

    def _succeed(self, writer: PictureWriter, old: File, new: File) -> bool:
        """Put a picture in another's place. Return whether it takes over that one's record."""
        connection = writer.connection
        before, after = (
            Version(file, pictures.digest_of(connection, file.picture_id)) for file in (old, new)
        )
        if same_photo(before, after) and writer.inherit(old.picture_id, new.picture_id):
            return True
        files.set_state(connection, [old.id], State.REPLACED)
        self.displaced.append(old.path)
        # A picture that the library knew already was only renamed, and is nobody's retouch.
        if new.picture_id > self._last_known:
            # One that came in another file is likely to be a retouch only if it looks like one.
            saved_over = old.on_disk and old.inode == new.inode
            retouches.save(connection, [Retouch(before.picture, after.picture, saved_over)])
        return False

    def _origin(self, record: File) -> File | None:
        """Return the record of the file that moved here, if any did."""
        # The very same file may come from a folder that is offline, or not in this run.
        for file in self._by_inode.get(record.inode, ()) if record.inode else ():
            unclaimed = self.by_path.get(file.path) is file
            same = file.picture_id == record.picture_id
            if unclaimed and same and not os.path.lexists(file.path):
                return file
        return next(iter(self._vanished.get(record.picture_id, {}).values()), None)
