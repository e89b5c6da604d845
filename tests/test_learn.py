"""Voting, regression and tuning, against scikit-learn."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from cbir.learn.coverage import most_useful
from cbir.learn.kernels import neighbour_weights
from cbir.learn.lvq import fit_prototypes
from cbir.learn.regression import regress
from cbir.learn.settings import Settings
from cbir.learn.tuning import tune
from cbir.learn.validation import Trial, Validator
from cbir.learn.vote import vote

KERNELS = {
    "plain": np.ones_like,
    "inverse": lambda d: 1 / d**2,
    "shifted": lambda d: 1 / (0.8 + d) ** 2,
    "gaussian": lambda d: np.exp(-(d**2) / (2 * 0.8**2)),
}


def neighbours(queries, points, k):
    distances = cdist(queries, points)
    order = distances.argsort(axis=1)[:, :k]
    between = np.array([cdist(points[row], points[row], "sqeuclidean") for row in order])
    return order, np.take_along_axis(distances, order, 1), between


@pytest.mark.parametrize("k", [1, 5, 60])
@pytest.mark.parametrize("kernel", KERNELS)
def test_votes_and_means_agree_with_scikit_learn(kernel, k):
    rng = np.random.default_rng(k)
    points, queries = rng.normal(size=(60, 4)), rng.normal(size=(30, 4))
    classes, targets = rng.integers(0, 3, 60), rng.normal(size=60)
    settings = Settings(kernel=kernel, width=0.8, method="weighted")
    order, distances, _ = neighbours(queries, points, k)
    votes = vote(classes[order], neighbour_weights(distances, settings))
    shares = (
        KNeighborsClassifier(k, weights=KERNELS[kernel]).fit(points, classes).predict_proba(queries)
    )
    assert votes.share == pytest.approx(shares.max(axis=1))
    assert shares[np.arange(30), votes.winners] == pytest.approx(shares.max(axis=1))
    means = KNeighborsRegressor(k, weights=KERNELS[kernel]).fit(points, targets).predict(queries)
    assert regress(distances, targets[order], None, settings) == pytest.approx(means)


def test_a_tie_goes_to_the_nearer_neighbour():
    votes = vote(np.array([[2, 0, 0, 2], [1, 2, 0, 3]]), np.full((2, 4), 0.25))
    assert (votes.winners.tolist(), votes.share.tolist()) == ([2, 1], [0.5, 0.25])


def test_extreme_distances_give_sound_weights():
    inverse = neighbour_weights(np.array([[0.0, 0, 3]]), Settings(kernel="inverse"))
    assert inverse.tolist() == [[0.5, 0.5, 0]]
    far = neighbour_weights(np.array([[1e5, 1e5 + 1, np.inf]]), Settings(width=1e-3))
    assert far.tolist() == [[1, 0, 0]]


@pytest.mark.parametrize("basis", ["linear", "quadratic"])
@pytest.mark.parametrize("method", ["linear", "lwr"])
@pytest.mark.parametrize("dimensions", [2, 25])
def test_fits_agree_with_a_primal_weighted_ridge(dimensions, method, basis):
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(40, dimensions)), rng.normal(size=(6, dimensions))
    targets = rng.normal(size=40)
    settings = Settings(width=2.0, method=method, basis=basis, ridge=0.05)
    order, distances, between = neighbours(queries, points, 10)
    found = regress(distances, targets[order], between, settings)
    for query, rows, gaps, ours in zip(queries, order, distances, found, strict=True):
        weights = np.exp(-(gaps**2) / 8) if method == "lwr" else np.ones(10)
        weights /= weights.sum()
        x = np.vstack([points[rows], query]) - query
        if basis == "quadratic":
            x /= np.sqrt(weights @ gaps**2)
            x = np.array([np.r_[1, 2**0.5 * row, np.outer(row, row).ravel()] for row in x])
        fit = Ridge(0.05 * weights @ (x[:-1] ** 2).sum(axis=1)).fit(x[:-1], targets[rows], weights)
        assert ours == pytest.approx(fit.predict(x[-1:])[0])


@pytest.mark.parametrize("ridge", [0, 0.01])
@pytest.mark.parametrize("basis", ["linear", "quadratic"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("places", [[0], [5], [0, 0, 0], [5, 5, 5], [0, 0, 7]])
def test_fits_stay_in_range_with_repeated_lone_or_coincident_neighbours(
    places, kernel, basis, ridge
):
    order, distances, between = neighbours([[0.0]], np.array(places, float)[:, None], 3)
    settings = Settings(kernel=kernel, basis=basis, ridge=ridge)
    (score,) = regress(distances, np.array([1.0, 3, 2])[order], between, settings)
    assert 0.999 <= score <= 3


def validator(groups, values, family=None):
    squares = {name: cdist(x, x, "sqeuclidean").astype("f4") for name, x in groups.items()}
    return Validator(
        {"test": squares}, values, np.arange(len(values)) if family is None else family
    )


@pytest.mark.parametrize("kind", ["label", "score"])
def test_tuning_removes_an_irrelevant_group(kind):
    rng = np.random.default_rng(0)
    signal = rng.uniform(-1, 1, (200, 1))
    values = (signal[:, 0] > 0).astype(int) if kind == "label" else signal[:, 0]
    tuned = tune(
        validator({"signal": signal, "noise": 3 * rng.normal(size=(200, 9))}, values), kind
    )
    assert tuned.by_space["test"][0].weights == {"signal": 1, "noise": 0}
    assert tuned.errors.mean() < 0.05


def test_the_reported_error_is_not_flattered_by_the_choice():
    reported, seen = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        groups = {name: rng.normal(size=(40, 2)) for name in "abc"}
        tuned = tune(validator(groups, rng.integers(0, 2, 40)), "label")
        reported.append(tuned.errors.mean())
        seen.append(tuned.by_space["test"][1])
    assert np.mean(seen) < 0.42 < np.mean(reported)


def test_copies_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    family = np.arange(120) // 2
    points, classes = {"x": rng.normal(size=(60, 3))[family]}, rng.integers(0, 4, 60)[family]
    assert tune(validator(points, classes), "label").errors.mean() < 0.1
    assert tune(validator(points, classes, family), "label").errors.mean() > 0.5


def test_prototypes_follow_classes_with_several_clusters():
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 2, (400, 2))
    points, classes = (corners + rng.normal(0, 0.1, (400, 2))).astype("f4"), corners.sum(axis=1) % 2
    prototypes, owners = fit_prototypes(points, classes, 2)
    assert owners.tolist() == [0, 0, 1, 1]
    assert (owners[cdist(points, prototypes).argmin(axis=1)] == classes).all()


def test_the_most_useful_images_come_one_from_each_unexplored_cluster():
    cluster = np.repeat([0, 1, 2, 3], [30, 20, 10, 1])
    points = 10 * np.eye(4)[cluster] + np.random.default_rng(0).normal(0, 0.3, (61, 4))
    chosen = most_useful(cdist(points, points), cdist(points, points[:1])[:, 0], np.ones(61), 2)
    assert cluster[chosen].tolist() == [1, 2]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("k", [3, 7, 10, 49, 100_000])
def test_a_unanimous_vote_is_exactly_one(kernel, k):
    distances = np.sort(np.random.default_rng(k).uniform(1, 2, (20, k)))
    weights = neighbour_weights(distances, Settings(kernel=kernel))
    assert vote(np.ones((20, k), int), weights).share.tolist() == [1] * 20


def test_eight_votes_in_ten_reach_a_threshold_of_four_fifths():
    assert vote(np.array([[1] * 8 + [0] * 2]), np.full((1, 10), 0.1)).share == 0.8


def test_validation_holds_scores_to_the_range_of_the_known_examples():
    line = validator({"x": np.arange(10.0)[:, None]}, np.arange(10.0))
    last = Trial(np.array([9]), np.arange(10) < 9)
    assert line.scores(Settings("test", 5, "plain"), last) == 8
    assert line.scores(Settings("test", 5, "plain", extrapolate=True), last) > 8.5
