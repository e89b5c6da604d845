"""Answer a query with files."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, get_args

from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.imaging.load import TURNS
from cbir.paths import PathLike, as_path, spellings
from cbir.results import Cost, Match, QueryResult, Stage
from cbir.retrieval.reader import Reader
from cbir.search.engine import Found, search
from cbir.search.ladder import Ladder, Metric
from cbir.store import files
from cbir.store.files import Name

DEFAULT_K = 10


@dataclass(frozen=True)
class Request:
    """What to retrieve, for any number of images."""

    k: int | None = None
    epsilon: float | None = None
    metric: Metric = "l2"
    folder: bytes | None = None
    space: str = "pixels"
    weights: Mapping[str, float] | None = None
    any_orientation: bool = False

    def __post_init__(self) -> None:
        if self.k is not None and not (isinstance(self.k, Integral) and self.k >= 1):
            raise ArgumentError(f"k must be a whole number of at least 1, not {self.k!r}")
        if self.epsilon is not None and not (isinstance(self.epsilon, Real) and self.epsilon >= 0):
            raise ArgumentError(f"epsilon must be a number of at least 0, not {self.epsilon!r}")
        if self.metric not in get_args(Metric):
            raise ArgumentError(f'the metric must be "l2" or "l1", not {self.metric!r}')

    @property
    def count(self) -> int | None:
        return DEFAULT_K if self.k is None and self.epsilon is None else self.k

    @property
    def radius(self) -> float:
        return math.inf if self.epsilon is None else float(self.epsilon)


def answer(
    reader: Reader, descriptions: Sequence[NDArray[Any]], request: Request, skip: PathLike | None
) -> QueryResult:
    """Search for one image, described in each of its turns, leaving out the file `skip`."""
    k = request.count
    with reader.snapshot():
        scope = reader.scope(request.folder)
        if not scope.files:
            return QueryResult([], Cost(0, 0, ()))
        view = reader.view(request.space, request.weights)
        ladder, rows = view.ladder(request.metric), view.built(scope.rows)
        # Every picture has a file, so the k nearest files are among the k nearest pictures.
        wanted, radius = k and k + bool(skip), request.radius
        searches = []
        for description in descriptions:
            searches.append(
                found := search(ladder, view, rows, view.space.encode(description), wanted, radius)
            )
            if wanted and len(found.rows) >= wanted:
                radius = found.distances[-1]  # later turns can only bring images nearer
        nearest: dict[int, tuple[float, int]] = {}
        for turn, found in enumerate(searches):
            for row, distance in zip(found.rows.tolist(), found.distances.tolist(), strict=True):
                if row not in nearest or distance < nearest[row][0]:
                    nearest[row] = distance, turn
        names = scope.admits(files.names(reader.connection, list(nearest)))
    ranked = sorted(
        (nearest[n.picture_id][0], n.path, n.id, nearest[n.picture_id][1])
        for n in (without(names, skip) if skip else names)
    )
    changes = TURNS if request.any_orientation else [None]
    matches = [
        Match(as_path(path), d, file_id, changes[turn]) for d, path, file_id, turn in ranked[:k]
    ]
    return QueryResult(matches, _cost(ladder, searches, scope.files))


def without(names: Sequence[Name], path: PathLike) -> list[Name]:
    """Drop the file at `path`, by whichever of its names it was indexed."""
    status, own = os.stat(path), spellings(path)
    inode = f"{status.st_dev}:{status.st_ino}"

    def is_own(name: Name) -> bool:
        return name.path in own or (name.inode == inode and os.path.exists(name.path))

    return [name for name in names if not is_own(name)]


def _cost(ladder: Ladder, searches: Sequence[Found], images: int) -> Cost:
    counts = map(sum, zip(*(found.measured for found in searches), strict=True))
    stages = tuple(Stage(r.name, n, n * r.coordinates) for r, n in zip(ladder, counts, strict=True))
    full_scan = len(searches) * images * ladder[-1].coordinates
    return Cost(sum(stage.coordinates for stage in stages), full_scan, stages)
