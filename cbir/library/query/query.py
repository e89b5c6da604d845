"""Answer a query with files."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from operator import attrgetter
from typing import Any, get_args

from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.imaging.load import TURNS
from cbir.library.query.directory import Entry
from cbir.library.query.reader import Reader
from cbir.library.results import Cost, Match, QueryResult, Stage
from cbir.search.arrays import Metric
from cbir.search.batch import search_many
from cbir.search.engine import Found
from cbir.search.ladder import Ladder
from cbir.util.paths import PathLike, spellings

DEFAULT_K = 10
_DISTANCE = attrgetter("distance")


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
    reader: Reader,
    descriptions: Sequence[NDArray[Any]],
    request: Request,
    skips: Sequence[PathLike | None],
) -> list[QueryResult]:
    """Search for some images, each described in all its turns, leaving out the files `skips`."""
    with reader.snapshot():
        scope = reader.scope(request.folder)
        if not scope.files:
            return [QueryResult([], Cost(0, 0, ())) for _ in skips]
        view = reader.view(request.space, request.weights)
        ladder, queries = view.ladder(request.metric), view.encode(descriptions)
        # Every picture has a file, so the k nearest files are among the k nearest pictures.
        wanted = request.count and request.count + any(skips)
        searches = search_many(
            ladder, view, view.built(scope.rows), queries, wanted, request.radius
        )
        results = []
        for own, skip in zip(by_image(searches, skips), skips, strict=True):
            names = scope.admits(reader.entries(rows_of(own)))
            matches = as_matches(own, names, skip, request)
            results.append(QueryResult(matches, _cost(ladder, own, scope.files)))
    return results


def by_image(searches: Sequence[Found], skips: Sequence[object]) -> list[Sequence[Found]]:
    turns = len(searches) // len(skips)
    return [searches[start : start + turns] for start in range(0, len(searches), turns)]


def rows_of(searches: Sequence[Found]) -> list[int]:
    return list({row for found in searches for row in found.rows.tolist()})


def _nearest_turns(searches: Sequence[Found]) -> tuple[dict[int, float], dict[int, str]]:
    """Return each picture's least distance, and the turn that gave it where there were several."""
    if len(searches) == 1:
        return dict(zip(searches[0].rows.tolist(), searches[0].distances.tolist(), strict=True)), {}
    nearest: dict[int, float] = {}
    turns = {}
    for turn, found in zip(TURNS, searches, strict=True):
        for row, distance in zip(found.rows.tolist(), found.distances.tolist(), strict=True):
            if distance < nearest.get(row, math.inf):
                nearest[row], turns[row] = distance, turn
    return nearest, turns


def as_matches(
    searches: Sequence[Found], names: Sequence[Entry], skip: PathLike | None, request: Request
) -> list[Match]:
    """Turn one image's searches, and the names of the pictures that they found, into files."""
    (nearest, turns), names = _nearest_turns(searches), without(names, skip) if skip else names
    found = [Match(n.shown, nearest[n.picture_id], n.id, turns.get(n.picture_id)) for n in names]
    found.sort(key=_DISTANCE)
    if len({match.distance for match in found}) < len(found):  # only ties need their paths read
        found.sort(key=lambda match: (match.distance, bytes(match.path)))
    return found[: request.count]


def without(names: Sequence[Entry], path: PathLike) -> list[Entry]:
    """Drop the file at `path`, by whichever of its names it was indexed."""
    status, own = os.stat(path), spellings(path)
    inode = f"{status.st_dev}:{status.st_ino}"

    def is_own(name: Entry) -> bool:
        return name.path in own or (name.inode == inode and os.path.exists(name.path))

    return [name for name in names if not is_own(name)]


def _cost(ladder: Ladder, searches: Sequence[Found], images: int) -> Cost:
    measured = map(sum, zip(*(found.measured for found in searches), strict=True))
    compared = map(sum, zip(*(found.compared for found in searches), strict=True))
    stages = tuple(map(Stage, (rung.name for rung in ladder), measured, compared))
    full_scan = len(searches) * images * ladder[-1].coordinates
    return Cost(sum(stage.coordinates for stage in stages), full_scan, stages)
