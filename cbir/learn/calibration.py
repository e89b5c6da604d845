"""Turn what a vote saw into the chance that it is right.

A logistic regression is fitted to examples that were held out. A hundred of those leave much
doubt, so it starts from what is usual in such a space, unless they speak against that. Each label
then gets an offset, since some win wrongly more often than others, and some are far more common in
the library than among the examples.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats
from cbir.learn.logistic import Belief, fit, sigmoid
from cbir.learn.strangers import Familiarity
from cbir.learn.vote import Classes


class Prior(NamedTuple):
    weights: Belief
    """Of a constant, the winner's odds, its lead in `to_nearest` and in `to_few`, and its pull."""
    adaptation: float
    """How far to believe an estimate of how common each label is, from 0 to 1."""


IN_PIXELS = Prior(Belief.of([-0.7, 1.2, 0, 2.5, -0.7], [0.2, 0.2, 0.5, 1.5, 0.5]), 0.7)
IN_FEATURES = Prior(Belief.of([0, 1.2, 2.5, 6, -0.7], [0.15, 0.15, 2, 1, 0.5]), 0.65)
ALONG_GRAPH = Prior(Belief.of([0.45, 0.95, 4, 8.5, -0.1], [0.1, 0.15, 2, 1, 0.5]), 0.65)
# Pull is held still: leaving a wrong answer out lowers it, which a free weight would learn.
_UNUSUAL = Belief.of([0, 0.5, 0, 0, 0], [1.5, 0.5, 5, 5, 0.05])
_PROOF = 4  # nats by which the examples must prefer that to the usual prior
_OFFSET_VARIANCE = 0.15  # in log odds; more lets a label's few held-out answers say more
# Log odds taken off an answer that nothing has checked, and more for each nat of choice.
_CAUTION, _CAUTION_PER_NAT = 1.2, 0.2
_DISSENT = 0.01  # a unanimous vote is not infinitely good evidence
_OPEN_MIND = 0.1  # a share that is spread over all the labels
_FARTHEST = np.e  # as a ratio of distances; an identical picture would make it infinite
_AS_NEAR_AS_A_COPY = 0.2  # as a share of the typical gap
_ASSUMED_PHOTOS = 3  # of every label, so that one or two more say little of how common it is
_ROUNDS = 20  # of estimating that


class Evidence(NamedTuple):
    """What is known of each answer. All but the winners have a column for each label."""

    winners: Classes
    shares: Floats
    to_nearest: Floats
    """The distance to the label's nearest example."""
    to_few: Floats
    """The mean distance to its nearest few."""

    def take(self, chosen: NDArray[np.bool_]) -> Evidence:
        return Evidence._make(part[chosen] for part in self)

    @property
    def gap(self) -> Floats:
        return np.asarray(self.to_nearest.min(axis=1))

    @property
    def open_shares(self) -> Floats:
        return np.asarray(self.shares + _OPEN_MIND / self.shares.shape[1])

    def of_winner(self, values: Floats) -> Floats:
        return values[np.arange(len(values)), self.winners]

    def nearness(self, distances: Floats) -> Floats:
        """Return 0 for as near as the nearest example, down to -1 for far."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.nan_to_num(distances / self.gap[:, None], nan=1)
        return np.asarray(-np.log(ratios.clip(1, _FARTHEST)))

    def among_rivals(self, weights: Floats) -> Floats:
        """Share each row out among the labels that lost."""
        is_winner = np.arange(weights.shape[1]) == self.winners[:, None]
        return _normalised(np.where(is_winner, 0, weights))

    def lead(self, values: Floats) -> Floats:
        """Return the winner's value less its rivals', of which the strongest count most."""
        rivals = self.among_rivals((self.shares + _DISSENT / self.shares.shape[1]) ** 2)
        return np.asarray(self.of_winner(values) - np.vecdot(rivals, values))


class Calibration:
    def __init__(self, held_out: Evidence, truth: Classes, prior: Prior) -> None:
        """`held_out` has only examples that could be right: their label has another."""
        count, labels = held_out.shares.shape
        self._prior, self._familiarity = prior, Familiarity(held_out.gap, truth, labels)
        held_out = self._blunted(held_out)
        self._caution = (_CAUTION + _CAUTION_PER_NAT * np.log(labels)) / (1 + count / labels) ** 2
        # A label's *pull* is its share in photos of other labels, as a blank one's is in pixels.
        is_other = truth[:, None] != np.arange(labels)
        drawn = held_out.shares * is_other
        total, others = drawn.sum(axis=0) + 0.5 / labels, is_other.sum(axis=0) + 0.5
        self._pulls = total / others
        features = _features(held_out, (total - drawn) / (others - is_other))
        right = held_out.winners == truth
        usual, unusual = (fit(each, features, right) for each in (prior.weights, _UNUSUAL))
        self._weights = (unusual if unusual.support > usual.support + _PROOF else usual).belief
        fitted = sigmoid(features @ self._weights.mean)
        self._offsets = _offsets(held_out.winners, fitted, right, labels)
        self._among_examples = self._likelihoods(held_out).sum(axis=0)
        self._commonness = np.ones(labels)

    def adapt_to(self, unlabelled: Evidence) -> None:
        """Estimate how much more common each label is among these (Saerens et al., 2002)."""
        if not self._among_examples.any():
            return
        before = (self._among_examples + 0.5) / (self._among_examples + 0.5).sum()
        likelihoods, assumed = self._likelihoods(unlabelled), _ASSUMED_PHOTOS * len(before)
        for _ in range(_ROUNDS):
            counts = _normalised(likelihoods * self._commonness).sum(axis=0)
            self._commonness = (counts / before + assumed) / (len(likelihoods) + assumed)

    def chance(self, evidence: Evidence) -> Floats:
        familiarity = self._familiarity.of(evidence.gap, evidence.winners)
        evidence = self._blunted(evidence)
        features = _features(evidence, np.broadcast_to(self._pulls, evidence.shares.shape))
        shift = self._offsets[evidence.winners] + self._shift(evidence) - self._caution
        chance = self._weights.chance(features, shift) * familiarity
        return np.where(np.isfinite(evidence.gap), chance, 0)

    def _blunted(self, evidence: Evidence) -> Evidence:
        """Of two copies with different labels, it means nothing that one is twice as near."""
        least = _AS_NEAR_AS_A_COPY * self._familiarity.typical
        return evidence._replace(
            to_nearest=evidence.to_nearest.clip(least), to_few=evidence.to_few.clip(least)
        )

    def _likelihoods(self, evidence: Evidence) -> Floats:
        """Return a rough chance for every label, were they as common as among the examples."""
        _, of_share, _, of_few, _ = self._prior.weights.mean
        nearness = evidence.nearness(evidence.to_few)
        return _normalised(evidence.open_shares**of_share * np.exp(of_few * nearness))

    def _shift(self, evidence: Evidence) -> Floats:
        """Return what the winner's log odds gain by its being more common than its rivals."""
        if len(self._commonness) == 1:
            return np.zeros(len(evidence.winners))
        rivals = evidence.among_rivals(self._likelihoods(evidence))
        ratios = self._commonness[evidence.winners] / (rivals @ self._commonness)
        return np.asarray(self._prior.adaptation * np.log(ratios))


def _features(evidence: Evidence, pulls: Floats) -> Floats:
    count, labels = evidence.shares.shape
    if labels == 1:  # a vote with no rival is no evidence at all
        return np.tile([1.0, 0, 0, 0, 0], (count, 1))
    share = evidence.of_winner(evidence.shares)
    return np.column_stack([
        np.ones(count),
        np.log(share.clip(_DISSENT) / (1 - share + _DISSENT)),
        evidence.lead(evidence.nearness(evidence.to_nearest)),
        evidence.lead(evidence.nearness(evidence.to_few)),
        evidence.lead(np.log(pulls + _OPEN_MIND / labels)),
    ])  # fmt: skip


def _offsets(winners: Classes, chance: Floats, right: NDArray[np.bool_], labels: int) -> Floats:
    """Return what each label adds to the log odds: one Newton step from zero."""
    surprise = np.bincount(winners, right - chance, labels)
    return surprise / (np.bincount(winners, chance * (1 - chance), labels) + 1 / _OFFSET_VARIANCE)


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
