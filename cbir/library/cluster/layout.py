"""Which files make up a set of shards. Their names say how many there should be."""

import re
from collections.abc import Sequence
from pathlib import Path

from cbir.errors import ArgumentError, LibraryError

MOST_SHARDS = 4096
_NAME = re.compile(r"shard-\d+-of-(\d+)\.db")


def names(folder: Path, count: int) -> list[Path]:
    return [folder / f"shard-{number:04}-of-{count:04}.db" for number in range(1, count + 1)]


def existing(places: Sequence[Path]) -> list[Path]:
    """Return the libraries at `places`, each a file or a folder of them. None may be missing."""
    found = []
    for place in places:
        inside = _libraries_in(place) if place.is_dir() else [place]
        if not inside:
            raise LibraryError(f"{place}: not a cbir library, nor a folder of shards")
        for count in _counts(inside) if place.is_dir() else ():
            if absent := next((path for path in names(place, count) if path not in inside), None):
                raise LibraryError(f"{absent}: this shard is missing")
        found += inside
    return sorted({path.resolve() for path in found})


def to_create(places: Sequence[Path], count: int) -> list[Path]:
    if not 1 <= count <= MOST_SHARDS:
        raise ArgumentError(f"there may be from 1 to {MOST_SHARDS:,} shards, not {count}")
    if len(places) != 1 or places[0].is_file():
        raise ArgumentError("shards are made in one folder; give --db a folder")
    inside = _libraries_in(places[0])
    if inside and (_counts(inside) != {count} or not set(inside) <= set(names(places[0], count))):
        raise ArgumentError(f"{places[0]} holds other libraries; the number of shards is fixed")
    return names(places[0], count)


def _libraries_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*.db") if not path.name.startswith(".")]


def _counts(paths: Sequence[Path]) -> set[int]:
    matches = filter(None, (_NAME.fullmatch(path.name) for path in paths))
    return {min(int(match[1]), MOST_SHARDS) for match in matches}
