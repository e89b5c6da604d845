"""What is done to one shard, by whichever process has it open. Each job is safe to repeat."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbir.library.query.query import Request
from cbir.library.query.searcher import Description, Searcher
from cbir.search.arrays import Rows
from cbir.search.batch import search_many
from cbir.search.engine import Found, scout, search
from cbir.util.progress import silent


class Lead(NamedTuple):
    """What the first round found out for one query."""

    radius: float
    measured: Rows
    """This shard's rows whose true distances are known already."""


class Searched(NamedTuple):
    found: list[Found]
    rungs: list[tuple[str, int]]
    files: int


def on_database(shard: Searcher, job: Callable[..., Any], *arguments: Any) -> Any:
    return job(shard.database, shard.pyramid, *arguments, silent)


def extract(shard: Searcher, space: str, jobs: int | None) -> None:
    shard.builder.extract(space, silent, jobs)


def finish(shard: Searcher, space: str, jobs: int | None) -> None:
    shard.builder.update(space, silent, jobs)


def look(
    shard: Searcher,
    descriptions: Sequence[Description],
    request: Request,
    among: Rows | None,
    plan: int | Sequence[Lead] | None,
) -> Searched:
    """Scout for `plan` pictures, or follow the leads in `plan`, or else just search."""
    if request.space == "pixels":
        shard.reader.heat(silent)
    with shard.reader.snapshot() as reader:
        scope = reader.scope(request.folder)
        if not len(rows := scope.rows if among is None else among):
            return Searched([Found(rows, np.empty(0)) for _ in descriptions], [], 0)
        view = reader.view(request.space, request.weights)
        ladder, queries = view.ladder(request.metric), view.encode(descriptions)
        rows = view.built(rows)
        if plan is None:
            found = search_many(ladder, view, rows, queries, request.count, request.radius)
        elif isinstance(plan, int):
            found = [scout(ladder, view, rows, query, plan) for query in queries]
        else:
            found = [
                search(
                    ladder,
                    view,
                    np.delete(rows, np.isin(rows, lead.measured)),
                    query,
                    request.count,
                    lead.radius,
                )
                for query, lead in zip(queries, plan, strict=True)
            ]
    return Searched(found, [(rung.name, rung.coordinates) for rung in ladder], scope.files)
