"""Find the values that their neighbours disagree with."""

import numpy as np

from cbir.learn.anomalies import WIDE_VOTERS, contest_labels, robust_z
from cbir.learn.kernels import Floats
from cbir.learn.regression import score_weights
from cbir.learn.validation import Indices
from cbir.library.core.shard_set import ShardSet
from cbir.library.duplicates.scanning import copy_families
from cbir.library.predict.predictor import Predictor
from cbir.library.predict.results import Finding, Voter
from cbir.library.predict.targets import Chosen
from cbir.library.query.describe import prepare
from cbir.store import annotations
from cbir.store.annotations import StoredField
from cbir.util.batching import batched
from cbir.util.progress import Progress

_MOST_NEIGHBOURS = 100  # bounds the memory for k = all, where the rest have next to no weight
_CLEAR_MAJORITY = 0.6  # a bare majority for another label is too common to report
_FAR_OUT = 3.5  # robust standard deviations: Iglewicz and Hoaglin's rule


def suspects(
    shards: ShardSet, field: StoredField, space: str | None, limit: int, progress: Progress
) -> list[Finding]:
    """Judge each example without itself or its copies. A confirmed value is never a suspect."""
    with shards.reading() as connections:
        given = connections.values(field.name)
        confirmed = connections.values(field.name, annotations.confirmed)
        if len(connections.holders(given)) < 2:
            return []
    predictor = Predictor(shards, None, field.name, {"space": space}, Chosen(), progress)
    examples, settings = predictor.examples, predictor.settings
    is_confirmed = np.array(
        [confirmed.get(digest) == examples.values[n] for digest, n in examples.index_of.items()]
    )
    k = min(predictor.k, _MOST_NEIGHBOURS)
    depth = max(k, WIDE_VOTERS) if field.kind == "label" else k
    indices, distances = _other_families(predictor, min(depth, len(examples)))
    if np.isinf(distances[:, 0]).any():  # they are all copies of one photo
        return []
    if field.kind == "label":
        classes = examples.numbers.astype(np.intp)
        winners, strength, weights = contest_labels(classes, indices, distances, settings, k)
        suggested, least = [examples.labels[winner] for winner in winners], _CLEAR_MAJORITY
    else:
        scores, weights = predictor.fit(indices, distances), score_weights(distances, settings)
        strength = abs(robust_z(scores - examples.numbers))
        suggested, least = scores.tolist(), _FAR_OUT
    strength[is_confirmed] = 0

    def finding(place: int) -> Finding:
        neighbours = (each[place, :k].tolist() for each in (indices, distances, weights))
        voters = tuple(
            Voter(examples.paths[index], examples.values[index], distance, weight)
            for index, distance, weight in zip(*neighbours, strict=True)
            if distance < np.inf
        )
        path, value = examples.paths[place], examples.values[place]
        return Finding("suspect", path, value, suggested[place], float(strength[place]), voters)

    strongest = np.argsort(-strength, kind="stable")[:limit]
    return [finding(place) for place in strongest if strength[place] >= least]


def _other_families(predictor: Predictor, k: int) -> tuple[Indices, Floats]:
    examples, settings, progress = predictor.examples, predictor.settings, predictor.progress
    family = copy_families(examples.shards, examples.rows, progress)
    prepare(examples.shards, settings.space, len(examples), progress)
    parts = []
    for batch in batched(range(len(examples)), examples.batch_size(settings)):
        parts.append(examples.nearest_others(batch, k, settings, family))
        progress("Checking each example", batch[-1] + 1, len(examples))
    indices, distances = map(np.concatenate, zip(*parts, strict=True))
    return indices, distances
