"""Search shards as one corpus, with distances that mean the same in each."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import length_hint
from typing import Any

import numpy as np

from cbir.errors import LibraryError
from cbir.imaging.load import ImageLike
from cbir.library.cluster import jobs
from cbir.library.cluster.dask import Here, Runner
from cbir.library.index.features import SAMPLE, scaling_for
from cbir.library.index.models import reconcile_models
from cbir.library.query.corpus import Corpus
from cbir.library.query.directory import entries
from cbir.library.query.query import Request, as_matches, by_image, rows_of
from cbir.library.query.scope import admitted
from cbir.library.query.searcher import Description, Searcher, loaded, require_space
from cbir.library.results import Cost, QueryResult, Stage
from cbir.search.arrays import Rows
from cbir.search.engine import Found
from cbir.util.progress import Progress

_SCOUTED = 2.0  # pictures measured in the first round, for each one that is wanted


class Federation(Corpus):
    def __init__(self, searchers: Sequence[Searcher], runner: Runner) -> None:
        super().__init__(searchers)
        self.runner = runner
        self._require_same("pyramid", {shard: shard.pyramid for shard in searchers})

    def prepare(self, space: str, queries: int, progress: Progress) -> None:
        require_space(space)
        for shard in self.searchers if isinstance(self.runner, Here) else ():
            shard.expect(queries)
        if space != "pixels":
            self.build(space, progress)

    def build(
        self,
        space: str,
        progress: Progress,
        model: str | None = None,
        refit: bool = False,
        processes: int | None = None,
    ) -> None:
        """Bring a space up to date in every shard, under one model and one scaling."""
        if refit and model:
            self.searchers[0].builder.restart(space, model)
        elif space == "semantic":
            reconcile_models([shard.builder for shard in self.searchers])
        recipes = self.recipes(space)
        if not (refit and model):
            self._require_same("model", {s: _model(recipe) for s, recipe in recipes.items()})
        first = self.searchers[0] if refit and model else next(iter(recipes), self.searchers[0])
        recipe = first.builder.begin(space, model).recipe
        for shard in self.searchers:
            if shard is not first and (shard not in recipes or (refit and model)):
                shard.builder.adopt(space, recipe)
        scaled = {} if refit else {s: r for s, r in recipes.items() if "scaling" in r}
        self._require_same("feature scaling", {s: r["scaling"] for s, r in scaled.items()})
        if len(scaled) == len(self.searchers) and all(s.is_ready(space) for s in scaled):
            return
        everywhere = [(space, processes)] * len(self.searchers)
        self.runner.map(jobs.extract, everywhere, f"Computing {space} features", progress)
        if scaled:
            first, recipe = next(iter(scaled.items()))
            scaling, count = first.builder.scaling(space), recipe["scaled_on"]
        else:
            sample: dict[bytes, Any] = {}
            for shard in self.searchers:
                sample = dict(sorted((sample | shard.builder.sample(space)).items())[:SAMPLE])
            if not sample:
                return
            scaling, count = scaling_for(recipe, sample), sum(map(_picture_count, self.searchers))
        for shard in self.searchers:
            if shard not in scaled:
                shard.builder.rescale(space, scaling, count)
        self.runner.map(jobs.finish, everywhere, f"Finishing the {space} space", progress)

    def recipes(self, space: str) -> dict[Searcher, dict[str, Any]]:
        found = {}
        for shard in self.searchers:
            with shard.reader.snapshot() as reader:
                if space in reader.stored:
                    found[shard] = reader.stored[space].recipe
        return found

    def query(
        self, images: Iterable[ImageLike], request: Request, exclude_self: bool, progress: Progress
    ) -> list[QueryResult]:
        results: list[QueryResult] = []
        expected = length_hint(images)
        for pixels, skips in loaded(images, request, exclude_self, self.pyramid):
            if len(results) >= expected or not results:
                self.prepare(request.space, max(expected, len(skips)), progress)
            wider = replace(request, k=request.count and request.count + any(skips))
            rounds = self._rounds(self.describe(request.space, pixels), wider, None)
            searches, turns = self._merged(rounds, request.radius), len(pixels) // len(skips)
            with self.reading() as connections:
                for number, (own, skip) in enumerate(
                    zip(by_image(searches, skips), skips, strict=True)
                ):
                    names = admitted(entries(connections.names(rows_of(own))), request.folder)
                    matches = as_matches(
                        own, list({n.path: n for n in names}.values()), skip, request
                    )
                    results.append(
                        QueryResult(
                            matches, _cost(rounds, range(number * turns, (number + 1) * turns))
                        )
                    )
        return results

    def search(
        self, descriptions: Sequence[Description], request: Request, among: Rows
    ) -> list[Found]:
        return self._merged(self._rounds(descriptions, request, among), request.radius)

    def _rounds(
        self, descriptions: Sequence[Description], request: Request, among: Rows | None
    ) -> list[list[jobs.Searched]]:
        """Scout all shards for a radius to share, and then search them all within it."""
        count = len(self.searchers)
        shares = [
            None if among is None else among[among % count == n] // count for n in range(count)
        ]

        def ask(plans: Sequence[Any]) -> list[jobs.Searched]:
            pairs = zip(shares, plans, strict=True)
            return self.runner.map(jobs.look, [(descriptions, request, *pair) for pair in pairs])

        if request.count is None or count == 1:
            return [ask([None] * count)]
        scouted = ask([math.ceil(_SCOUTED * request.count / count)] * count)
        radii = []
        for found in self._merged([scouted], request.radius):
            distinct = np.unique(found.distances)  # a picture in two shards must count once
            radii.append(
                distinct[request.count - 1] if len(distinct) >= request.count else request.radius
            )
        leads = [
            [jobs.Lead(r, f.rows) for r, f in zip(radii, shard.found, strict=True)]
            for shard in scouted
        ]
        return [scouted, ask(leads)]

    def _merged(self, rounds: list[list[jobs.Searched]], radius: float) -> list[Found]:
        """Pool what the shards found, which includes every nearest picture and some more."""
        count, merged = len(self.searchers), []
        for query in range(len(rounds[0][0].found)):
            parts = [
                (place, shard.found[query]) for each in rounds for place, shard in enumerate(each)
            ]
            rows = np.concatenate([found.rows * count + place for place, found in parts])
            distances = np.concatenate([found.distances for _, found in parts])
            merged.append(Found(rows[distances <= radius], distances[distances <= radius]))
        return merged

    def _require_same(self, what: str, values: dict[Searcher, Any]) -> None:
        for shard, value in values.items():
            first, expected = next(iter(values.items()))
            if value != expected:
                cure = (
                    "" if what == "pyramid" else " `cbir refit` on them together makes them agree."
                )
                raise LibraryError(
                    f"{first.database.path} and {shard.database.path} differ in their {what} "
                    f"({expected} and {value}), so their distances do not compare.{cure}"
                )


def _model(recipe: dict[str, Any]) -> str | None:
    return (
        "{name} {fingerprint:.8} in {precision}".format(**recipe["model"])
        if "model" in recipe
        else None
    )


def _picture_count(shard: Searcher) -> int:
    with shard.reader.snapshot() as reader:
        return len(reader.scope().rows)


def _cost(rounds: list[list[jobs.Searched]], queries: range) -> Cost:
    measured: Counter[tuple[str, int]] = Counter()
    compared: Counter[tuple[str, int]] = Counter()
    for shard in (shard for each in rounds for shard in each):
        for query in queries:
            measured.update(dict(zip(shard.rungs, shard.found[query].measured, strict=True)))
            compared.update(dict(zip(shard.rungs, shard.found[query].compared, strict=True)))
    rungs = sorted(measured, key=lambda rung: rung[1])
    stages = tuple(Stage(rung[0], measured[rung], compared[rung]) for rung in rungs)
    full_scan = len(queries) * sum(
        shard.files * shard.rungs[-1][1] for shard in rounds[0] if shard.rungs
    )
    return Cost(sum(stage.coordinates for stage in stages), full_scan, stages)
