"""Exact content-based image retrieval.

with cbir.Library("photos.db") as library:
    library.index("holiday/")
    for match in library.query("beach.jpg", k=10).matches:
        print(match.path, match.distance)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cbir.errors import ArgumentError, CbirError, ConflictError, ImageError, LibraryError
from cbir.results import Cost, Failure, IndexReport, Info, Match, QueryResult, Stage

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
    from cbir.cluster.shards import Shards, salvage
    from cbir.imaging import load_image
    from cbir.library import Library
else:
    # Imported on first use: decoding workers and shell completion need no database.
    _HOMES = {
        "Shards": "cbir.cluster.shards",
        "Library": "cbir.library",
        "load_image": "cbir.imaging",
        "salvage": "cbir.cluster.shards",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'cbir' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
