import numpy as np
import pytest
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression

from cbir.learn.calibration import ALONG_GRAPH, IN_FEATURES, IN_PIXELS, Calibration, Evidence
from cbir.learn.logistic import Belief, fit

in_every_space = pytest.mark.parametrize("prior", [IN_PIXELS, IN_FEATURES, ALONG_GRAPH])


def between_two(winners, lead=0.2, share=0.8):
    """The loser's examples are farther than the winner's by the logarithm `lead`."""
    is_winner = np.eye(2, dtype=bool)[winners]
    distances = np.where(is_winner, 1, np.exp(np.reshape(lead, (-1, 1))))
    return Evidence(winners, np.where(is_winner, share, 1 - share), distances, distances)


def outcomes(count):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(count, 2))
    return features, rng.random(count) < expit(features @ [1.5, -0.5])


def test_a_fit_from_zero_is_scikit_learns():
    features, right = outcomes(200)
    theirs = LogisticRegression(fit_intercept=False, tol=1e-9).fit(features, right)
    ours = fit(Belief.of([0, 0], [1, 1]), features, right)
    assert ours.belief.mean == pytest.approx(theirs.coef_[0], abs=1e-4)


def test_a_priors_support_is_the_mean_likelihood_of_weights_drawn_from_it():
    features, right = outcomes(60)
    drawn = np.random.default_rng(1).normal([1, 0], [0.5, 2], (20_000, 2))
    likelihoods = np.log(expit(drawn @ features.T * np.where(right, 1, -1))).sum(axis=1)
    support = fit(Belief.of([1, 0], [0.5, 2]), features, right).support
    assert support == pytest.approx(logsumexp(likelihoods, b=1 / len(drawn)), abs=0.1)


@in_every_space
@pytest.mark.parametrize(("base", "slope"), [(-1.5, 9), (0, 0), (3, 0)])
def test_confidence_matches_how_often_answers_are_right_whatever_is_usual(prior, base, slope):
    rng = np.random.default_rng(0)
    lead, winners = rng.uniform(0, 0.5, 5600), rng.integers(2, size=5600)
    right = rng.random(5600) < expit(base + slope * lead)
    evidence, held_out = between_two(winners, lead), np.arange(5600) < 600
    truth = np.where(right, winners, 1 - winners)
    chance = Calibration(evidence.take(held_out), truth[held_out], prior).chance(evidence)
    for part in np.array_split(lead.argsort(), 4):
        assert chance[part].mean() == pytest.approx(right[part].mean(), abs=0.06)


@in_every_space
def test_a_label_that_often_wins_wrongly_gets_less_confidence(prior):
    rng, winners = np.random.default_rng(0), np.arange(400) % 2
    right = rng.random(400) < np.where(winners, 0.5, 0.9)
    evidence = between_two(winners)
    chance = Calibration(evidence, np.where(right, winners, 1 - winners), prior).chance(evidence)
    assert chance[:2] == pytest.approx([0.9, 0.5], abs=0.07)


@in_every_space
def test_a_label_that_is_common_in_the_library_gets_the_confidence_that_it_earns(prior):
    def answers(truth):
        """Three in four are right, whatever the label."""
        return between_two(np.where(np.arange(len(truth)) % 4, truth, 1 - truth), 0.05, 0.7)

    known, truth = np.repeat([0, 1], 200), np.repeat([0, 1], [800, 200])
    calibration, library = Calibration(answers(known), known, prior), answers(truth)
    before = calibration.chance(library)
    calibration.adapt_to(library)
    for label in (0, 1):
        won = library.winners == label
        right = np.mean(truth[won] == label)
        errors = [abs(each[won].mean() - right) for each in (before, calibration.chance(library))]
        assert errors[1] < 0.7 * errors[0]


@in_every_space
def test_an_answer_that_nothing_has_checked_is_less_sure(prior):
    truth = np.arange(40) % 2
    evidence = between_two(truth, 0.05)
    unchecked = Calibration(between_two(truth[:0]), truth[:0], prior).chance(evidence)
    assert unchecked.max() < Calibration(evidence, truth, prior).chance(evidence).min() - 0.15


@in_every_space
def test_with_one_class_a_stranger_gets_no_confidence(prior):
    def alone(gaps):
        gaps = np.array(gaps)[:, None]
        return Evidence(np.zeros(len(gaps), int), np.ones_like(gaps), gaps, gaps)

    calibration = Calibration(alone(np.linspace(0.6, 0.8, 20)), np.zeros(20, int), prior)
    usual, stranger = calibration.chance(alone([0.7, 1.3]))
    assert stranger < 0.01 < 0.7 < usual < 1
