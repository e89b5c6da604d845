"""The stored images of pictures, and what goes with a picture when it is destroyed."""

from sqlalchemy import Connection

from cbir.imaging.types import Pixels
from cbir.search.arrays import Rows
from cbir.spaces.pyramid import Pyramid
from cbir.spaces.registry import PIXELS
from cbir.store import pictures, sketches, spaces
from cbir.store.levels import StoredLevel


def stored_images(connection: Connection, pyramid: Pyramid, rows: Rows) -> Pixels:
    """Read pictures straight from the file, past any cache."""
    return pyramid.images(StoredLevel(PIXELS, 0, pyramid.layouts[0]).gather(connection, rows))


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
