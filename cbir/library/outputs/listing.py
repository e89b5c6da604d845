"""List the photos that a filter admits."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cbir.errors import ReadOnlyError
from cbir.library.core.shard_set import ShardSet
from cbir.library.index.dates import read_dates
from cbir.store import listing
from cbir.store.filters import Filter
from cbir.util.paths import as_path
from cbir.util.progress import silent


class Listed(NamedTuple):
    name: bytes
    """Its whole path. Making a `Path` of each would take longer than the listing."""
    taken: str | None
    """By the camera's clock, as 2019-06-30T18:05:00."""
    camera: str | None

    @property
    def path(self) -> Path:
        return as_path(self.name)


def list_photos(shards: ShardSet, wanted: Filter) -> list[Listed]:
    def rows() -> list[tuple[bytes, str | None, str | None]]:
        with shards.reading() as connections:
            return [row for connection in connections for row in listing.dates(connection, wanted)]

    found = rows()
    if any(camera is None for _, _, camera in found):
        with suppress(ReadOnlyError):
            read_dates(shards, silent)
            found = rows()
    by_path = {row[0]: row for row in found}
    return [Listed(path, taken, camera or None) for path, taken, camera in sorted(by_path.values())]
