"""Answer queries from one consistent state of the library."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import get_args

import numpy as np

from cbir.errors import ArgumentError
from cbir.paths import PathLike, as_path, is_under, spellings
from cbir.results import Cost, Match, QueryResult, Stage
from cbir.retrieval.cache import LevelCache
from cbir.search.engine import Found, search
from cbir.search.ladder import Encoded, Ladder, Metric, Rows
from cbir.spaces.pyramid import Pyramid
from cbir.store import Connection, files
from cbir.store.database import Database
from cbir.store.files import Name
from cbir.store.levels import StoredLevel, stored_spaces
from cbir.store.schema import State

DEFAULT_K = 10


@dataclass(frozen=True)
class Request:
    """What to retrieve, for any number of images."""

    k: int | None = None
    epsilon: float | None = None
    metric: Metric = "l2"
    folder: bytes | None = None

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


class Scope:
    """The files that a search covers, and their distinct pictures."""

    def __init__(self, connection: Connection, folder: bytes | None) -> None:
        self.folder = folder
        self._pictures = files.searchable(connection, folder)
        self.files = len(self._pictures)

    @cached_property
    def rows(self) -> Rows:
        return self._pictures[np.diff(self._pictures, prepend=-1) > 0]

    def admits(self, names: list[Name]) -> list[Name]:
        if self.folder is None:
            return [name for name in names if name.state == State.PRESENT]
        # A link stands in for a file whose main name lies outside the folder.
        distinct: dict[object, Name] = {}
        for state in (State.PRESENT, State.LINK):
            for name in names:
                if name.state == state and is_under(name.path, self.folder):
                    distinct.setdefault((name.inode or name.id, name.picture_id), name)
        return list(distinct.values())


class Searcher:
    """Reads from the file until it is told to `warm` up, and from memory after that."""

    def __init__(self, database: Database, pyramid: Pyramid, budget: int) -> None:
        self._database = database
        self._pyramid = pyramid
        self._ladders = {metric: pyramid.ladder(metric) for metric in get_args(Metric)}
        self._budget = budget
        self._warm = False
        self._revision: object = None
        self._version: int | None = None
        self._cache = LevelCache(())
        self._scopes: dict[bytes | None, Scope] = {}

    def want_warm(self) -> None:
        self._warm = True

    def warm(self) -> None:
        self.want_warm()
        with self._snapshot():
            pass

    def release(self) -> None:
        self._cache = LevelCache(())

    def query(self, image: Encoded, request: Request, skip: PathLike | None) -> QueryResult:
        """Search for one image, leaving out the file `skip`."""
        ladder, k = self._ladders[request.metric], request.count
        with self._snapshot() as connection:
            scope = self._scope(connection, request.folder)
            source = self._cache.source(connection)
            # Every picture has a file, so the k nearest files are among the k nearest pictures.
            found = search(ladder, source, scope.rows, image, k and k + bool(skip), request.radius)
            names = scope.admits(files.names(connection, found.rows.tolist()))
        if skip:
            names = _without(names, skip)
        cost = _cost(ladder, found, scope.files)
        return QueryResult(_matches(found, names, k), cost)

    @contextmanager
    def _snapshot(self) -> Iterator[Connection]:
        with self._database.reading() as connection:
            if (revision := (self._database.revision(), self._warm)) != self._revision:
                self._catch_up(connection)
                self._revision = revision
            yield connection

    def _catch_up(self, connection: Connection) -> None:
        self._scopes = {}
        version = stored_spaces(connection)["pixels"].version
        if version != self._version:
            levels = [StoredLevel("pixels", *level) for level in enumerate(self._pyramid.layouts)]
            self._cache, self._version = LevelCache(levels), version
        if self._warm:
            self._cache.fill(connection, self._scope(connection, None).rows, self._budget)

    def _scope(self, connection: Connection, folder: bytes | None) -> Scope:
        if folder not in self._scopes:
            # Keep the whole library and the latest folder: callers repeat one, or roam over many.
            self._scopes = {key: scope for key, scope in self._scopes.items() if key is None}
            self._scopes[folder] = Scope(connection, folder)
        return self._scopes[folder]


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
