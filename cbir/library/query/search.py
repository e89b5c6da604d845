"""The one search path. Queries, votes, tuning and workers all come through `search_shard`.

Shards that are in one process are searched together, in two rounds. Each *scouts* its few most
promising pictures, the k-th best of all those becomes the radius, and each then searches within it.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cbir.library.core.scope import Named
from cbir.library.core.shard import Shard
from cbir.library.core.shard_set import ShardSet
from cbir.library.core.view import View
from cbir.library.query.request import Request
from cbir.library.results import Cost, Stage
from cbir.search import engine
from cbir.search.arrays import Distances, Rows
from cbir.search.batch import FEWEST_QUERIES, WIDEST, is_worth_a_scan, scan_all
from cbir.search.engine import Found
from cbir.search.ladder import Ladder
from cbir.spaces.geometry import Description
from cbir.spaces.pyramid import Pyramid
from cbir.spaces.registry import feature_space
from cbir.util.threads import on_all_cores

_SCOUTED = 2.0  # for each picture wanted: more find a tighter radius, but are compared in full


class Part(NamedTuple):
    """One shard's part of a search."""

    place: int
    shards: int
    among: Rows | None = None
    """The only pictures to search, in order. Their files are then not named."""
    scout: int = 0
    """If not 0, only measure so many pictures that look near."""
    leads: Sequence[tuple[float, Rows]] = ()
    """After scouting: each query's radius, and the pictures that were measured for it."""


class Nearest(NamedTuple):
    """What was found for one query: every picture of its answer, and perhaps a few more."""

    rows: Rows
    distances: Distances
    files: list[Named]
    stages: dict[float, Stage]
    """By the ranks of their rungs, of which a shard may lack some."""
    full_scan: int


def search(
    shards: ShardSet, queries: Sequence[Description], request: Request, among: Rows | None = None
) -> list[Nearest]:
    """Search all that the request's filter admits, or else the pictures `among`, in order."""
    count = len(shards)
    parts = [
        Part(place, count, None if among is None else among[among % count == place] // count)
        for place in range(count)
    ]
    found = shards.runner.search(partial(_search_together, queries, request), parts)
    return found[0] if len(found) == 1 else list(map(merged, zip(*found, strict=True)))


def _search_together(
    queries: Sequence[Description], request: Request, shards: Sequence[Shard], parts: Sequence[Part]
) -> list[Nearest]:
    def ask(plans: Sequence[Part]) -> list[list[Nearest]]:
        pairs = zip(shards, plans, strict=True)
        return [search_shard(shard, queries, request, plan) for shard, plan in pairs]

    # A scan costs the same under any radius.
    are_scanned = _are_scanned(shards[0], request, len(queries))
    if len(shards) == 1 or request.count is None or are_scanned:
        return list(map(merged, zip(*ask(parts), strict=True)))
    each = math.ceil(_SCOUTED * request.count / len(shards))
    scouted = ask([part._replace(scout=each) for part in parts])
    radii = [_radius(merged(found), request) for found in zip(*scouted, strict=True)]
    plans = [
        part._replace(leads=[(r, f.rows // part.shards) for r, f in zip(radii, own, strict=True)])
        for part, own in zip(parts, scouted, strict=True)
    ]
    found = map(merged, zip(*scouted, *ask(plans), strict=True))
    return [_within(nearest, request.radius) for nearest in found]


def search_shard(
    shard: Shard, queries: Sequence[Description], request: Request, part: Part
) -> list[Nearest]:
    """Take a snapshot, filter it, go down the space's ladder, and name the files."""
    with shard.snapshot() as snapshot:
        scope = snapshot.scope(request.filter)
        rows = scope.rows if part.among is None else part.among
        if not len(rows):
            return [Nearest(rows, np.empty(0), [], {}, 0) for _ in queries]
        wants_code = not _are_scanned(shard, request, len(queries))
        if wants_code and shard.warm_up.load_compiled(len(scope.rows)):
            scope.paths.fill(snapshot.connection, scope.rows)
        view = snapshot.view(request.space, request.weights)
        # A running `index` may have yet to compute the features of the newest pictures.
        rows = snapshot.spaces[request.space].built(rows)
        ladder = view.ladder(request.metric)
        searches = _searches(view, rows, queries, request, part)
        full_scan = 0 if part.scout else scope.file_count * ladder[-1].coordinates
        results = []
        for found in searches:
            named = part.among is None
            files = scope.paths.look_up(snapshot.connection, found.rows.tolist()) if named else []
            stages = {
                rung.rank: Stage(rung.name, *tally)
                for rung, *tally in zip(ladder, found.measured, found.compared, strict=True)
            }
            nearest = Nearest(found.rows, found.distances, files, stages, full_scan)
            results.append(nearest if part.shards == 1 else _global(nearest, part))
    return results


def _searches(
    view: View, rows: Rows, queries: Sequence[Description], request: Request, part: Part
) -> list[Found]:
    ladder, k, radius = view.ladder(request.metric), request.count, request.radius
    is_plain = request.metric == "l2" and not (part.scout or part.leads)
    if is_plain and k and is_worth_a_scan(len(queries), len(rows), k):
        scan = view.geometry.scan(queries)
        if scan and (found := scan_all(scan, view, rows, k, radius)):
            return [_with_cost(each, ladder, scan.level, len(rows)) for each in found]
    encoded = view.geometry.encode_each(queries, view.routines)
    if part.scout:
        return [engine.scout(ladder, view, rows, query, part.scout) for query in encoded]
    if part.leads:
        return [
            engine.search(ladder, view, rows[~np.isin(rows, done)], query, k, radius)
            for query, (radius, done) in zip(encoded, part.leads, strict=True)
        ]
    each = partial(engine.search, ladder, view, rows, k=k, radius=radius)
    threaded = len(queries) > 1 and view.routines.parallel
    return on_all_cores(each, encoded) if threaded else list(map(each, encoded))


def _with_cost(found: Found, ladder: Ladder, scanned: int, rows: int) -> Found:
    """A scan measures every row at one level, and then a few in full."""
    counts = {0: found.measured[0], scanned: rows}
    measured = tuple(counts.get(rung.level, 0) for rung in ladder)
    compared = tuple(n * rung.coordinates for n, rung in zip(measured, ladder, strict=True))
    return Found(found.rows, found.distances, measured, compared)


def batch_size(shards: ShardSet, space: str) -> int:
    """Queries share matrix products, but a batch holds the file against writers."""
    if not _may_be_scanned(shards.pyramid, space):
        return 64
    return 1024 if feature_space(space) else 4096


def _are_scanned(shard: Shard, request: Request, queries: int) -> bool:
    """Whether they are likely to be. A scan needs neither scouting nor compiled code."""
    is_batch = queries >= FEWEST_QUERIES and request.metric == "l2" and bool(request.count)
    return is_batch and _may_be_scanned(shard.pyramid, request.space)


def _may_be_scanned(pyramid: Pyramid, space: str) -> bool:
    return bool(feature_space(space)) or pyramid.dimensions <= WIDEST


def merged(parts: Sequence[Nearest]) -> Nearest:
    """Pool what several searches found, and what they cost."""
    if len(parts) == 1:
        return parts[0]
    rows, distances, files, tallies, full_scans = zip(*parts, strict=True)
    stages: dict[float, Stage] = {}
    for rank, stage in sorted(item for each in tallies for item in each.items()):
        _, candidates, coordinates = stages.get(rank, ("", 0, 0))
        stages[rank] = Stage(
            stage.level, candidates + stage.candidates, coordinates + stage.coordinates
        )
    every_file = [named for own in files for named in own]
    return Nearest(
        np.concatenate(rows), np.concatenate(distances), every_file, stages, sum(full_scans)
    )


def cost_of(nearest: Nearest) -> Cost:
    stages = tuple(nearest.stages.values())
    return Cost(sum(stage.coordinates for stage in stages), nearest.full_scan, stages)


def _radius(scouted: Nearest, request: Request) -> float:
    distinct = np.unique(scouted.distances)  # a picture in two shards must count once
    enough = request.count is not None and len(distinct) >= request.count
    return min(request.radius, distinct[: request.count][-1]) if enough else request.radius


def _within(nearest: Nearest, radius: float) -> Nearest:
    """Drop the scouted pictures that are beyond the radius."""
    near = nearest.distances <= radius
    rows = set(nearest.rows[near].tolist())
    files = [named for named in nearest.files if named.picture_id in rows]
    return nearest._replace(rows=nearest.rows[near], distances=nearest.distances[near], files=files)


def _global(nearest: Nearest, part: Part) -> Nearest:
    def number(local: int) -> int:
        return local * part.shards + part.place

    files = [
        each._replace(picture_id=number(each.picture_id), id=number(each.id))
        for each in nearest.files
    ]
    return nearest._replace(rows=nearest.rows * part.shards + part.place, files=files)
