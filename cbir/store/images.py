"""The stored images of pictures, and what goes with a picture when it is destroyed."""

from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from cbir.imaging.types import Pixels
from cbir.search.arrays import Rows
from cbir.spaces.pyramid import Pyramid
from cbir.spaces.registry import PIXELS
from cbir.store import pictures, sketches, spaces
from cbir.store.database import Database
from cbir.store.levels import StoredLevel


def stored_images(connection: Connection, pyramid: Pyramid, rows: Rows) -> Pixels:
    """Read pictures straight from the file, past any cache."""
    return pyramid.images(StoredLevel(PIXELS, 0, pyramid.layouts[0]).gather(connection, rows))


class ImageReader:
    """Reads a library's stored images by id. It can be sent to a worker, which opens the file."""

    def __init__(self, database: Database, pyramid: Pyramid) -> None:
        self._database, self._pyramid = database, pyramid

    def __call__(self, rows: Rows) -> Pixels:
        with self._database.reading() as connection:
            return stored_images(connection, self._pyramid, rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reader_in_worker, (self._database.path,)


@cache
def _reader_in_worker(path: Path) -> ImageReader:
    database = Database(path)
    return ImageReader(database, Pyramid.parse(database.pyramid))


def destroy_orphans(connection: Connection) -> None:
    """Delete the pictures that no file refers to, with their values and their records."""
    if not len(orphans := pictures.delete_orphans(connection)):
        return
    levels = [
        level for each in spaces.load(connection).values() for level in each.levels(connection)
    ]
    if sketches.extent(connection).sketched:
        levels.append(sketches.LEVEL)
    remaining = pictures.all_ids(connection)
    for level in levels:
        level.erase(connection, orphans, remaining)
