"""Exact content-based image retrieval.

with cbir.Library("photos.db") as library:
    library.index("holiday/")
    for match in library.query("beach.jpg", k=10).matches:
        print(match.path, match.distance)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cbir.errors import ArgumentError, CbirError, ConflictError, ImageError, LibraryError
from cbir.library.results import Cost, Failure, IndexReport, Info, Match, QueryResult, Stage

__all__ = [
    "ArgumentError",
    "CbirError",
    "ConflictError",
    "Cost",
    "Failure",
    "ImageError",
    "IndexReport",
    "Info",
    "Library",
    "LibraryError",
    "Match",
    "QueryResult",
    "Shards",
    "Stage",
    "load_image",
    "salvage",
]

if TYPE_CHECKING:
    from cbir.imaging.load import load_image
    from cbir.library.library import Library
    from cbir.library.shards import Shards, salvage
else:
    # Imported on first use: decoding workers and shell completion need no database.
    _HOMES = {
        "Shards": "cbir.library.shards",
        "Library": "cbir.library.library",
        "load_image": "cbir.imaging.load",
        "salvage": "cbir.library.shards",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'cbir' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
