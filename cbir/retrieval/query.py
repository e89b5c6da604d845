"""Answer a query with files."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, get_args

from numpy.typing import NDArray

from cbir.errors import ArgumentError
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
    reader: Reader, description: NDArray[Any], request: Request, skip: PathLike | None
) -> QueryResult:
    """Search for one image, given as its pixels or features, leaving out the file `skip`."""
    k = request.count
    with reader.snapshot():
        scope = reader.scope(request.folder)
        if not scope.files:
            return QueryResult([], Cost(0, 0, ()))
        view = reader.view(request.space, request.weights)
        ladder, query = view.ladder(request.metric), view.space.encode(description)
        # Every picture has a file, so the k nearest files are among the k nearest pictures.
        wanted = k and k + bool(skip)
        found = search(ladder, view, view.built(scope.rows), query, wanted, request.radius)
        names = scope.admits(files.names(reader.connection, found.rows.tolist()))
    if skip:
        names = _without(names, skip)
    return QueryResult(_matches(found, names, k), _cost(ladder, found, scope.files))


def _without(names: Sequence[Name], path: PathLike) -> list[Name]:
    """Drop the file at `path`, by whichever of its names it was indexed."""
    status, own = os.stat(path), spellings(path)
    inode = f"{status.st_dev}:{status.st_ino}"

    def is_own(name: Name) -> bool:
        return name.path in own or (name.inode == inode and os.path.exists(name.path))

    return [name for name in names if not is_own(name)]


def _matches(found: Found, names: Sequence[Name], k: int | None) -> list[Match]:
    distances = dict(zip(found.rows.tolist(), found.distances.tolist(), strict=True))
    ranked = sorted((distances[name.picture_id], name.path, name.id) for name in names)
    return [Match(as_path(path), distance, file_id) for distance, path, file_id in ranked[:k]]


def _cost(ladder: Ladder, found: Found, images: int) -> Cost:
    stages = tuple(
        Stage(rung.name, count, count * rung.coordinates)
        for rung, count in zip(ladder, found.measured, strict=True)
    )
    return Cost(sum(stage.coordinates for stage in stages), images * ladder[-1].coordinates, stages)
