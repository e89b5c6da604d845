"""Measure how much a point, or its label, stands out from the rest."""

from dataclasses import replace

import numpy as np

from cbir.learn.coverage import Points, nearest
from cbir.learn.kernels import Floats, neighbour_weights
from cbir.learn.settings import DEFAULTS, Settings
from cbir.learn.validation import Indices, leave_out
from cbir.learn.vote import Classes, vote

_MAD_TO_SIGMA = 1.4826
# Strays that resemble each other hide one another unless they are fewer than this. A higher
# number finds larger groups, but also takes more of the rare subjects for strays.
_NEIGHBOURS = 15
# Every point is compared with this many, and this many are compared with every point. More make
# it likelier that the remotest points are all on the shortlist, and take longer.
_SAMPLE = 2048
# How much a reach counts for exceeding those around it. More finds groups of strays sooner, but
# lone ones later in a library of many small subjects.
_LOCAL = 0.5
# Robust standard deviations. It is low because, in a model's space, no two photos are much
# farther apart than two unrelated ones are.
_REMOTE = 1.0
# Deviations between a point whose neighbours all share its label and one with none. Less lists more
# of the rare subjects, and more hides strays that were all given one label.
_VOUCHED = 2.0
WIDE_VOTERS = 20  # more find support for more hard labels, and by chance for more wrong ones
_WIDE_VOTE = replace(DEFAULTS["label"], kernel="gaussian", focus=0.5)
_LEAST_SHARE = 0.01  # so that, where no neighbour agrees, a united opposition still ranks first


def robust_z(values: Floats, usual: Floats | None = None) -> Floats:
    """Return how many standard deviations each is above the `usual` values, ignoring extremes."""
    usual = values if usual is None else usual
    middle = np.median(usual)
    gaps = abs(usual - middle)
    sigma = _MAD_TO_SIGMA * np.median(gaps)
    if sigma <= 1e-9 * gaps.max():  # most are equal, which says nothing of the spread
        sigma = usual.std()
    scores: Floats = (values - middle) / sigma if sigma > 1e-9 else np.zeros_like(values)
    return scores


def remotest(points: Points, count: int, classes: Classes | None = None) -> tuple[Indices, Floats]:
    """Return up to `count` points that are most apart from the others, and by how many deviations.

    A lone stray has a long mean distance to its neighbours. One of a few like strays has a long
    *reach*, the distance to its last neighbour, and longer than the points around it have.
    A rare subject looks just like those, so labels vouch for it: `classes` has them, or -1.

    Comparing all pairs would take quadratic time. So each point is measured against a sample,
    and only those that seem remotest are measured against all.
    """
    everyone = np.arange(len(points))
    k = min(_NEIGHBOURS, len(points) // 5)
    sample = measured = everyone
    if len(points) > 2 * _SAMPLE:
        sample = np.sort(np.random.default_rng(0).permutation(len(points))[:_SAMPLE])
        _, rough = _others(points, everyone, sample, k)
        seeming = np.maximum(robust_z(rough.mean(axis=1)), robust_z(rough[:, -1]))
        shortlist = np.argsort(-seeming, kind="stable")[: max(count, _SAMPLE)]
        measured = np.union1d(sample, shortlist)
    neighbours, distances = _others(points, measured, everyone, k)
    usual = measured.searchsorted(sample)
    mean, reach = distances.mean(axis=1), distances[:, -1]
    around, _ = _others(points, measured, sample, 2 * k)
    apart = reach + _LOCAL * (reach - reach[usual][around].mean(axis=1))
    scores = np.maximum(robust_z(mean, mean[usual]), robust_z(apart, apart[usual]))
    if classes is not None:
        support = _support(classes, measured, neighbours)
        weighed = scores + _VOUCHED * (np.median(support[usual]) - support)
        # A wrong label alone makes no outlier.
        scores = np.where(scores < _REMOTE / 2, np.minimum(scores, weighed), weighed)
    order = np.argsort(-scores, kind="stable")[:count]
    order = order[scores[order] >= _REMOTE]
    return measured[order], scores[order]


def _support(classes: Classes, asked: Indices, neighbours: Indices) -> Floats:
    """Return how many of each one's neighbours share its label, as a share of how many could."""
    own = classes[asked]
    could = (np.bincount(classes + 1)[own + 1] - 1).clip(1, neighbours.shape[1])
    return np.where(own < 0, 0, (classes[neighbours] == own[:, None]).sum(axis=1) / could)


def _others(points: Points, asked: Indices, among: Indices, k: int) -> tuple[Indices, Floats]:
    """Return each one's `k` nearest places in `among`, other than its own, and their distances.

    `asked` and `among` are sorted.
    """
    queries, others = (
        points if len(each) == len(points) else points[each] for each in (asked, among)
    )
    indices, distances = nearest(queries, others, k + 1)
    return leave_out(indices, distances, among[indices] == asked[:, None], k)


def contest_labels(
    classes: Classes, neighbours: Indices, distances: Floats, settings: Settings, k: int
) -> tuple[Classes, Floats, Floats]:
    """Let each example's first `k` neighbours vote on it. Return winners, suspicions and weights.

    A hard but right label loses the vote too, yet has some support a little farther off, where a
    wrong one has none. So the suspicion comes from a wide vote between the two labels: it is the
    winner's share there, and 0 where the example's own label won.
    """
    ballots = classes[neighbours]
    weights = neighbour_weights(distances[:, :k], settings)
    winners = vote(ballots[:, :k], weights).winners
    wide = neighbour_weights(distances[:, :WIDE_VOTERS], _WIDE_VOTE)
    theirs, own = (
        (wide * (ballots[:, :WIDE_VOTERS] == each[:, None])).sum(axis=1)
        for each in (winners, classes)
    )
    # The only example of a label has nobody to agree with it.
    contested = (winners != classes) & (np.bincount(classes)[classes] > 1)
    return winners, contested * theirs / (theirs + own + _LEAST_SHARE), weights
