"""Choose the images that are most worth annotating next. With no examples, a diverse subset."""

from itertools import compress
from pathlib import Path

import numpy as np

from cbir.learn.coverage import farthest_first, most_useful
from cbir.learn.kernels import Floats, neighbour_weights
from cbir.learn.settings import Settings
from cbir.learn.vote import vote
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.examples import Examples, points_of, squares_among
from cbir.library.predict.oddities import are_usable
from cbir.library.predict.results import Finding
from cbir.library.predict.targets import Chosen, Targets
from cbir.library.query.describe import prepare
from cbir.search.arrays import Rows
from cbir.store.annotations import StoredField
from cbir.store.filters import EVERYTHING, Filter, HasValue
from cbir.util.batching import batched
from cbir.util.progress import Progress

CANDIDATES = 2000  # for the first picks; they are all compared with each other
_TYPICAL_SHARE = 0.25  # of a sample; later picks would stand for little but themselves


def worth_annotating(
    shards: ShardSet,
    field: StoredField,
    settings: Settings,
    count: int,
    progress: Progress,
    wanted: Filter = EVERYTHING,
) -> list[Finding]:
    """Return images that are in doubt, typical of many others in doubt, and unlike each other.

    Those come from a sample. When it has no more to tell, each further image is the one in the
    whole library that is farthest from the earlier picks and the examples.
    """
    paths, rows = _open_pictures(shards, field, wanted)
    if not paths:
        return []
    prepare(shards, settings.space, len(rows), progress)
    progress("Choosing what to annotate next", 0, None)
    examples, rng = Examples(shards, field), np.random.default_rng(0)
    sample = np.sort(rng.permutation(len(rows))[:CANDIDATES])
    # Blank and tiny photos are left out. A short list needs only the sample checked for them.
    usable = np.ones(len(rows), bool)
    checked = sample if count <= _TYPICAL_SHARE * len(sample) else np.arange(len(rows))
    usable[checked] = are_usable(shards, rows[checked])
    if usable[sample].any():
        sample = (usable.cumsum() - 1)[sample[usable[sample]]]
        paths, rows = list(compress(paths, usable)), rows[usable]
    to_known, doubt, _ = _guesses(examples, rows[sample], settings)
    between = np.sqrt(squares_among(shards, rows[sample], settings))
    typical = count if len(sample) == len(rows) else min(count, int(_TYPICAL_SHARE * len(sample)))
    chosen = sample[most_useful(between, to_known, doubt, typical)].tolist()
    if len(chosen) < min(count, len(rows)):
        known = rng.permutation(examples.rows)[:CANDIDATES]
        points = points_of(shards, np.concatenate([rows, known]), settings)
        taken = [*chosen, *range(len(rows), len(points))]
        chosen += farthest_first(points, taken, count - len(chosen))
    _, doubt, suggested = _guesses(examples, rows[chosen], settings)
    return [
        Finding("next", paths[place], None, label, min(1.0, strength))
        for place, label, strength in zip(chosen, suggested, doubt.tolist(), strict=True)
    ]


def _open_pictures(shards: ShardSet, field: StoredField, wanted: Filter) -> tuple[list[Path], Rows]:
    """Return the first path and the row of each picture that has no value, in order of path."""
    unset = wanted._replace(values=(*wanted.values, HasValue(field.name, negated=True)))
    targets = Targets.find(shards, Chosen(wanted=unset), None).items
    with shards.reading() as connections:
        digests = connections.digests(target.row for target in targets if target.row)
    first: dict[bytes, tuple[Path, int]] = {}
    for target in targets:
        if target.path and target.row:
            first.setdefault(digests[target.row], (target.path, target.row))
    rows = np.array([row for _, row in first.values()], np.intp)
    return [path for path, _ in first.values()], rows


def _guesses(
    examples: Examples, rows: Rows, settings: Settings
) -> tuple[Floats, Floats, list[str | None]]:
    """Return each picture's distance to the nearest example, its doubt, and its likely label."""
    to_known, doubt = np.full(len(rows), np.inf), np.ones(len(rows))
    suggested: list[str | None] = [None] * len(rows)
    k = min(len(examples), 9 if settings.k == "all" else settings.k)
    if not k:
        return to_known, doubt, suggested
    for part in batched(range(len(rows))):
        queries = examples.shards.descriptions(settings.space, rows[part])
        indices, distances = examples.nearest(queries, k, settings)
        to_known[part] = distances[:, 0]
        if examples.field.kind == "label":
            classes = examples.numbers[indices].astype(np.intp)
            votes = vote(classes, neighbour_weights(distances, settings))
            # A unanimous vote may only mean that the right label has no examples yet.
            doubt[part] = 1.2 - votes.share
            suggested[part[0] : part[-1] + 1] = [examples.labels[n] for n in votes.winners]
    return to_known, doubt, suggested
