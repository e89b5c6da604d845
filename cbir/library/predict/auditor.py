"""Find likely wrong annotations, outliers, and the images most worth annotating next."""

from collections.abc import Iterator

import numpy as np

from cbir.errors import ArgumentError
from cbir.learn.coverage import most_useful
from cbir.learn.kernels import Floats, neighbour_weights
from cbir.learn.settings import Settings
from cbir.learn.validation import Indices
from cbir.learn.vote import vote
from cbir.library.annotations.tables import field_name
from cbir.library.core.shard_set import ShardSet
from cbir.library.duplicates.scanning import copy_families
from cbir.library.predict.choices import settle
from cbir.library.predict.examples import Examples, squares_among
from cbir.library.predict.predictor import Predictor
from cbir.library.predict.results import Finding
from cbir.library.predict.targets import Target, Targets
from cbir.library.query.describe import prepare
from cbir.store.annotations import StoredField
from cbir.util.batching import batched
from cbir.util.progress import Progress

CANDIDATES = 2000  # for what to annotate next; they are all compared with each other
_MOST_NEIGHBOURS = 100  # bounds the memory for k = all, where the rest have next to no weight
_SUSPECT_CONFIDENCE = 0.6  # a bare majority for another label is too common to report
_FAR_OUT = 3.5  # robust standard deviations: Iglewicz and Hoaglin's rule
_MAD_TO_SIGMA = 1.4826


def audit(
    shards: ShardSet,
    field: str | None,
    space: str | None,
    limit: int,
    with_next: bool,
    progress: Progress,
) -> list[Finding]:
    if limit < 1:
        raise ArgumentError(f"the limit must be at least 1, not {limit}")
    predictor = Predictor(shards, None, field, {"space": space}, (), progress)
    found = list(doubtful(predictor, limit))
    if not with_next:
        return found
    progress("Choosing what to annotate next", 0, None)
    return [
        *found,
        *worth_annotating(predictor.examples, predictor.targets.items, predictor.settings, limit),
    ]


def next_to_annotate(shards: ShardSet, name: str, limit: int, progress: Progress) -> list[Finding]:
    with shards.reading() as connections:
        known = connections.fields().get(field_name(name))
    field = known or StoredField(0, name, "label", None)
    settings, _ = settle(shards, field, {})
    targets = Targets.find(shards, (), field).items
    prepare(shards, settings.space, len(targets), progress)
    return list(worth_annotating(Examples(shards, field), targets, settings, limit))


def doubtful(predictor: Predictor, most: int) -> Iterator[Finding]:
    """Yield suspects, then outliers, each judged without itself or its copies."""
    examples, settings = predictor.examples, predictor.settings
    indices, distances = _other_families(predictor)
    judged = np.flatnonzero(np.isfinite(distances[:, 0]))
    if not len(judged):
        return
    indices, distances = indices[judged], distances[judged]
    if examples.field.kind == "label":
        classes = examples.numbers.astype(np.intp)
        votes = vote(classes[indices], neighbour_weights(distances, settings))
        suggested = [examples.labels[winner] for winner in votes.winners]
        # The only example of a label has nobody to agree with it.
        contested = (votes.winners != classes[judged]) & (np.bincount(classes)[classes[judged]] > 1)
        suspicion, bar = votes.share * contested, _SUSPECT_CONFIDENCE
    else:
        scores = predictor.fit(indices, distances)
        suggested = scores.tolist()
        suspicion, bar = abs(_robust_z(scores - examples.numbers[judged])), _FAR_OUT
    remoteness = _robust_z(distances[:, 0])
    for finding, strength, least in (
        ("suspect", suspicion, bar),
        ("outlier", remoteness, _FAR_OUT),
    ):
        for place in np.argsort(-strength, kind="stable")[:most]:
            if strength[place] >= least:
                path, given = examples.paths[judged[place]], examples.values[judged[place]]
                yield Finding(finding, path, given, suggested[place], float(strength[place]))


def worth_annotating(
    examples: Examples, targets: list[Target], settings: Settings, count: int
) -> Iterator[Finding]:
    """Yield images that are in doubt, typical of many others in doubt, and unlike each other."""
    with examples.shards.reading() as connections:
        digests = connections.digests(target.row or 0 for target in targets)
    distinct = list({digests.get(each.row or 0): each for each in reversed(targets)}.values())
    sample = np.random.default_rng(0).permutation(len(distinct))[:CANDIDATES]
    if not len(sample):
        return
    pool = [distinct[place] for place in sorted(sample, reverse=True)]  # in order of path
    rows = np.array([target.row for target in pool])
    to_known, doubt = np.full(len(rows), np.inf), np.ones(len(rows))
    suggested: list[str | None] = [None] * len(rows)
    k = min(len(examples), 9 if settings.k == "all" else settings.k)
    for part in map(np.array, batched(range(len(rows) if k else 0))):
        queries = examples.shards.descriptions(settings.space, rows[part])
        indices, distances = examples.nearest(queries, k, settings)
        to_known[part] = distances[:, 0]
        if examples.field.kind == "label":
            votes = vote(
                examples.numbers[indices].astype(np.intp), neighbour_weights(distances, settings)
            )
            # A unanimous vote may only mean that the right label has no examples yet.
            doubt[part] = 1.2 - votes.share
            suggested[part[0] : part[-1] + 1] = [examples.labels[n] for n in votes.winners]
    between = np.sqrt(squares_among(examples.shards, rows, settings))
    for place in most_useful(between, to_known, doubt, count):
        path = pool[place].path
        assert path
        yield Finding("next", path, None, suggested[place], float(min(1, doubt[place])))


def _other_families(predictor: Predictor) -> tuple[Indices, Floats]:
    examples, settings, progress = predictor.examples, predictor.settings, predictor.progress
    family = copy_families(examples.shards, examples.rows, progress)
    k = min(predictor.k, _MOST_NEIGHBOURS)
    prepare(examples.shards, settings.space, len(examples), progress)
    parts = []
    for batch in batched(range(len(examples))):
        parts.append(examples.nearest_others(batch, k, settings, family))
        progress("Checking each example", batch[-1] + 1, len(examples))
    indices, distances = map(np.concatenate, zip(*parts, strict=True))
    return indices, distances


def _robust_z(values: Floats) -> Floats:
    gaps = values - np.median(values)
    sigma = _MAD_TO_SIGMA * np.median(abs(gaps))
    if sigma <= 1e-9 * abs(gaps).max():  # most are equal, which says nothing of the spread
        sigma = gaps.std()
    scores: Floats = gaps / sigma if sigma > 1e-9 else np.zeros_like(gaps)
    return scores
