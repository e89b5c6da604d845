"""Spreading, the labels' names, and a confidence that is a chance."""

import numpy as np
import pytest
import skimage.data
from PIL import Image
from sklearn.datasets import make_moons

import cbir
from cbir.learn.names import as_words, trust_in_names
from cbir.learn.spreading import IN_MODELS, NeighbourGraph, squared_distances
from cbir.learn.strangers import Familiarity, Strangers
from tests.helpers import SMALL, write_photos


def test_a_label_reaches_the_far_end_of_its_own_cluster():
    points, truth = make_moons(400, noise=0.04, random_state=0)
    points = points.astype("f4")
    examples = points[[np.flatnonzero(truth == label)[0] for label in (0, 1)]]
    squares = squared_distances(points, examples.astype(float))
    graph = NeighbourGraph(points, IN_MODELS)
    reach, sparseness = graph.spread(examples), graph.sparseness(examples)
    spread = graph.weights(points, reach, squares, sparseness).argmax(axis=1)
    assert (spread != truth).sum() < (squares.argmin(axis=1) != truth).sum() / 2


@pytest.mark.parametrize("share", [0, 0.5, 0.8])
def test_the_share_of_strangers_is_estimated_from_the_gaps(share):
    rng = np.random.default_rng(0)
    is_stranger = rng.random(2000) < share
    library = np.where(is_stranger, rng.normal(1.25, 0.05, 2000), rng.normal(0.8, 0.12, 2000))
    strangers = Strangers(rng.normal(0.8, 0.12, 40), rng.normal(1.25, 0.05, 40), library)
    assert strangers.chance(library).mean() == pytest.approx(share, abs=0.2)
    assert strangers.chance(np.array([0.8])) < 0.01


def test_tune_needs_a_label_with_two_examples(library, photos):
    library.index(photos)
    for path in photos.iterdir():
        library.annotations.set(f"n{path.stem}", path)
    with pytest.raises(cbir.ArgumentError, match="only one example"):
        library.tune()


def test_a_labels_popularity_grows_with_its_photos_and_not_with_its_examples():
    points = np.random.default_rng(0).normal(size=(330, 8)).astype("f4")
    points[300:] += 10
    examples, classes = points[[0, 300, 301, 302]], np.array([0, 1, 1, 1])
    graph = NeighbourGraph(points, IN_MODELS)
    factors = graph.popularity(
        examples, classes, graph.spread(examples), graph.sparseness(examples)
    )
    assert factors == pytest.approx(np.array([301, 31, 31, 31]) ** IN_MODELS.popularity, rel=0.01)


def test_a_gap_that_suits_a_loose_label_is_strange_for_a_tight_one():
    gaps = np.concatenate([np.linspace(0.9, 1.1, 30), np.linspace(1.8, 2.2, 30)])
    familiarity = Familiarity(gaps, np.repeat([0, 1], 30), 2)
    tight, loose = familiarity.of(np.array([2.15, 2.15]), np.arange(2))
    assert (tight < 0.5, loose) == (True, 1)


def test_names_count_only_where_they_explain_the_examples():
    truth, undecided = np.arange(30) % 3, np.full((30, 3), 1 / 3)
    assert trust_in_names(undecided, 0.05 * np.eye(3)[truth], truth) > 0.5
    assert trust_in_names(undecided, 0.05 * np.eye(3)[(truth + 1) % 3], truth) == 0
    assert list(map(as_words, ["n0211", "A", "017_sea_lion"])) == [None, None, "sea lion"]


def test_shards_spread_as_one_library_does_and_k_asks_for_the_plain_vote(tmp_path, decodes):
    paths, answers = write_photos(tmp_path / "photos", 40), []
    one = cbir.Library(tmp_path / "one.db", pyramid=SMALL)
    for library in (one, cbir.Shards(tmp_path / "shards", create=3, pyramid=SMALL)):
        with library:
            library.index(tmp_path / "photos")
            for label, some in (("a", paths[:4]), ("b", paths[4:8])):
                library.annotations.set(label, *some)
                found = library.label()
            assert (found.settings.spread, library.label(k=3).settings.spread) == (True, False)
            answers.append([(each.label, pytest.approx(each.confidence)) for each in found])
    assert answers[0] == answers[1]


@pytest.fixture
def subjects(tmp_path):
    """A library of eight crops of each of three subjects, three of which are labelled."""
    rng = np.random.default_rng(0)
    with cbir.Library(tmp_path / "subjects.db") as library:
        for name in ("chelsea", "rocket", "coffee"):
            whole = getattr(skimage.data, name)()
            for number, (top, left) in enumerate(rng.integers((170, 290), size=(8, 2))):
                crop = whole[top : top + 130, left : left + 160]
                Image.fromarray(crop).save(tmp_path / f"{name}-{number}.png")
            library.index(tmp_path)
            library.annotations.set(name, *sorted(tmp_path.glob(f"{name}-*"))[:3])
        yield library


@pytest.mark.parametrize("how", [{}, {"k": 9}, {"space": "pixels"}])
def test_copies_among_the_examples_do_not_make_other_photos_strangers(subjects, tmp_path, how):
    before = subjects.label(**how)
    for path in list(tmp_path.glob("*-[012].png")):
        Image.open(path).save(copy := path.with_suffix(".jpg"), quality=90)
        subjects.index(tmp_path)
        subjects.annotations.set(path.stem.partition("-")[0], copy)
    means = [np.mean([e.confidence for e in found]) for found in (before, subjects.label(**how))]
    assert means[1] == pytest.approx(means[0], abs=0.2)
    assert means[0] > 0.4


@pytest.mark.parametrize("how", [{"k": 1}, {"k": "all", "kernel": "plain"}, {"prototypes": 1}])
def test_an_answer_is_as_sure_whichever_vote_gave_it(subjects, how):
    pairs = zip(subjects.label(k=9), subjects.label(**how), strict=True)
    agreed = [
        (usual.confidence, own.confidence) for usual, own in pairs if usual.label == own.label
    ]
    assert len(agreed) > 7
    assert all(usual == own <= 9 / 10 for usual, own in agreed)


def test_classes_need_no_examples(run, tmp_path, models):
    for name, sample in (("cat", "chelsea"), ("rocket", "rocket"), ("other", "coffee")):
        Image.fromarray(getattr(skimage.data, sample)()).save(tmp_path / f"{name}.jpg")
    run("index", tmp_path)
    cat, other, rocket = run.json("label", "--classes", "cat, rocket", "--save")
    assert (cat["label"], rocket["label"]) == ("cat", "rocket")
    assert other["confidence"] < 0.5 < cat["confidence"]
    assert len(run.json("annotate", "export", "--predicted")) == 3
    assert "no words" in run("label", "--classes=n0211,cat", status=1).stderr
