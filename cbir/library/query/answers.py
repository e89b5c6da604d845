"""Answer queries with files."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter, length_hint

import numpy as np

from cbir.imaging.load import TURNS, ImageLike
from cbir.imaging.types import Pixels
from cbir.library.core.scope import Named
from cbir.library.core.shard_set import ShardSet
from cbir.library.query.describe import describe, prepare
from cbir.library.query.loading import QueryLoader
from cbir.library.query.request import Request
from cbir.library.query.search import Nearest, batch_size, cost_of, merged, search
from cbir.library.results import Match, QueryResult
from cbir.util.batching import batched
from cbir.util.paths import PathLike, spellings
from cbir.util.progress import Progress, silent

_DISTANCE = attrgetter("distance")


def query(
    shards: ShardSet,
    images: Iterable[ImageLike],
    request: Request,
    any_orientation: bool,
    exclude_self: bool,
    progress: Progress,
) -> list[QueryResult]:
    results: list[QueryResult] = []
    expected, turns = length_hint(images), len(TURNS) if any_orientation else 1
    loaded = _loaded(images, QueryLoader(shards), any_orientation, exclude_self)
    for batch in batched(loaded, batch_size(shards, request.space) // turns):
        if not results or len(results) >= expected:  # only now, so that a bad image builds nothing
            prepare(shards, request.space, max(expected, len(batch)), progress, named=True)
        pixels = [each for turned, _ in batch for each in turned]
        queries = describe(shards, request.space, pixels, progress)
        # Every picture has a file, so the k nearest files are among the k nearest pictures.
        wider = replace(request, k=request.count + 1) if exclude_self and request.count else request
        found = search(shards, queries, wider)
        for number, (_, own_paths) in enumerate(batch):
            by_turn = found[number * turns : (number + 1) * turns]
            matches = matches_of(by_turn, own_paths, len(shards) > 1)[: request.count]
            results.append(QueryResult(matches, cost_of(merged(by_turn))))
    return results


def sample_distances(shards: ShardSet, image: ImageLike, space: str, count: int) -> list[float]:
    request, pixels = Request(epsilon=math.inf, space=space), QueryLoader(shards)(image)
    prepare(shards, space, 1, silent, named=True)
    sample = np.sort(np.random.default_rng(0).permutation(shards.searchable_rows())[:count])
    (found,) = search(shards, describe(shards, space, [pixels], silent), request, sample)
    return sorted(found.distances.tolist())


def without(files: Sequence[Named], paths: Sequence[PathLike]) -> list[Named]:
    """Drop the files at `paths`, by whichever of their names they were indexed."""
    own = {name for path in paths for name in spellings(path)}
    inodes = {f"{status.st_dev}:{status.st_ino}" for status in map(os.stat, paths)}

    def is_own(file: Named) -> bool:
        return bytes(file.path) in own or (file.inode in inodes and os.path.exists(file.path))

    return [file for file in files if not is_own(file)]


def _loaded(
    images: Iterable[ImageLike], load: QueryLoader, any_orientation: bool, exclude_self: bool
) -> Iterator[tuple[list[Pixels], Sequence[PathLike]]]:
    """Yield each image in all its turns, and the file that its answer must leave out."""
    # An iterator may fill the same buffer again, so nothing of it can be kept.
    may_be_reused = not isinstance(images, list | tuple | np.ndarray)
    for image in images:
        own = [image] if exclude_self and isinstance(image, str | os.PathLike) else []
        if may_be_reused and isinstance(image, np.ndarray):
            image = image.copy()
        yield load.turned(image) if any_orientation else [load(image)], own


def matches_of(
    by_turn: Sequence[Nearest], own_paths: Sequence[PathLike], overlap: bool
) -> list[Match]:
    """List one image's files, each at its least distance. Libraries that `overlap` repeat some."""
    matches = []
    for turn, found in zip(TURNS if len(by_turn) > 1 else [None], by_turn, strict=True):
        distances = dict(zip(found.rows.tolist(), found.distances.tolist(), strict=True))
        files = without(found.files, own_paths) if own_paths else found.files
        matches += [Match(file.path, distances[file.picture_id], file.id, turn) for file in files]
    matches.sort(key=_DISTANCE)
    if len(by_turn) > 1 or overlap:
        first = {match.path: match for match in reversed(matches)}
        matches = [match for match in matches if first[match.path] is match]
    if len({match.distance for match in matches}) < len(matches):  # only ties need their paths read
        matches.sort(key=lambda match: (match.distance, bytes(match.path)))
    return matches
