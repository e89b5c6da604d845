"""Store the pictures that were decoded, a second's worth to a transaction."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from cbir.library.index.read import Picture
from cbir.spaces.pyramid import Pyramid
from cbir.spaces.registry import PIXELS
from cbir.store import Connection, annotations, files, pictures, retouches
from cbir.store.database import Database
from cbir.store.files import File
from cbir.store.levels import levels_of

_COMMIT_SECONDS = 1.0  # what an interruption can cost, against the price of a commit
_COMMIT_BYTES = 24 << 20  # half of SQLite's cache while writing, which must hold a whole batch


def in_commits[T](results: Iterable[T], pyramid: Pyramid) -> Iterator[list[T]]:
    """Group results, as they arrive, into the batches to commit."""
    batch: list[T] = []
    due = time.monotonic() + _COMMIT_SECONDS
    for result in results:
        batch.append(result)
        if len(batch) >= _COMMIT_BYTES // pyramid.dimensions or time.monotonic() > due:
            yield batch
            batch, due = [], time.monotonic() + _COMMIT_SECONDS
    if batch:
        yield batch


@contextmanager
def writing_pictures(database: Database, pyramid: Pyramid) -> Iterator[PictureWriter]:
    """Open a transaction. New pictures' levels are written at its end, a chunk at a time."""
    with database.writing() as connection:
        yield (writer := PictureWriter(connection))
        for stored in levels_of(PIXELS, pyramid.layouts):
            records = {row: new.levels[stored.level] for row, new in writer.added.items()}
            stored.write_bytes(connection, records)


class PictureWriter:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.added: dict[int, Picture] = {}
        self.completed: set[int] = set()

    def store(self, file_digest: bytes, picture: Picture, old: File | None) -> File:
        """Return a record, with no name yet, of a decoded file. `old` is its earlier record."""
        picture_id = pictures.find(self.connection, picture.digest)
        if picture_id is None and old and self._completes(old, file_digest, picture.digest):
            picture_id = old.picture_id
        if picture_id is None:
            picture_id = pictures.add(self.connection, picture.digest)
            self.added[picture_id] = picture
        width, height = picture.size
        return File(
            picture_id,
            file_digest,
            width,
            height,
            picture.format,
            picture.quality,
            picture.loader,
            picture.taken,
            picture.camera,
        )

    def inherit(self, old: int, new: int) -> bool:
        """Give picture `new` all that was said of `old`; return whether nothing contradicts it."""
        digests = (pictures.digest_of(self.connection, each) for each in (old, new))
        retouches.share_originals(self.connection, *digests)
        return annotations.inherit(self.connection, old, new)

    def _completes(self, old: File, file_digest: bytes, digest: bytes) -> bool:
        """Complete a partial digest, if no unread file shares it. Its vectors are then kept."""
        partial = pictures.digest_of(self.connection, old.picture_id)
        if partial != pictures.pixel_hash(digest):
            return False
        sharers = files.of_pictures(self.connection, [old.picture_id])
        if any(file.id != old.id and file.digest != file_digest for file in sharers):
            return False
        retouches.share_originals(self.connection, partial, digest)
        pictures.set_digest(self.connection, old.picture_id, digest)
        self.completed.add(old.picture_id)
        return True
