"""Labelling and scoring through a library."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import cbir
from tests.helpers import ROOT, photo, write_photos


@pytest.fixture
def taught(db, tmp_path):
    """Forty photos, the first thirty with random labels and scores."""
    paths = write_photos(tmp_path / "photos", 40, suffix="bmp")
    rng = np.random.default_rng(0)
    labels, scores = rng.choice(list("abc"), 30), rng.normal(size=30)
    rows = (f"{path},{a},{b}" for path, a, b in zip(paths, labels, scores, strict=False))
    (tmp_path / "t.csv").write_text("\n".join(["path,label,score", *rows]))
    with cbir.Library(db, pyramid="48x36,12x9,4x3") as library:
        library.index(tmp_path / "photos")
        library.annotations.from_table(tmp_path / "t.csv")
        points = np.array([cbir.load_image(path, (48, 36)).ravel() for path in paths], float)
        yield library, paths, points, labels, scores


@pytest.mark.parametrize("k", [1, 7, "all"])
def test_votes_and_means_agree_with_scikit_learn(taught, k):
    library, paths, points, labels, scores = taught
    peer = {"n_neighbors": 30 if k == "all" else k, "weights": lambda d: 1 / d**2}
    found = library.label(space="pixels", k=k, kernel="inverse")
    classifier = KNeighborsClassifier(**peer).fit(points[:30], labels)
    assert [each.path for each in found] == paths[30:]
    assert [each.label for each in found] == classifier.predict(points[30:]).tolist()
    assert [each.share for each in found] == pytest.approx(
        classifier.predict_proba(points[30:]).max(1)
    )
    found = library.score(space="pixels", k=k, method="mean")
    means = KNeighborsRegressor(peer["n_neighbors"]).fit(points[:30], scores).predict(points[30:])
    assert [each.score for each in found] == pytest.approx(means)


@pytest.mark.parametrize("k", [3, 20])
def test_lwr_agrees_with_a_weighted_ridge_on_pixels(taught, k):
    library, paths, points, _, scores = taught
    (found,) = library.score(paths[35], space="pixels", k=k, width=2000, ridge=0.1)
    squares = ((points[:30] - points[35]) ** 2).sum(axis=1)
    near = squares.argsort()[:k]
    weights = np.exp(-squares[near] / (2 * 2000**2))
    fit = Ridge(0.1 * weights @ squares[near]).fit(points[near], scores[near], weights)
    assert found.score == pytest.approx(fit.predict(points[35:36])[0])
    own = library.score(*(paths[n] for n in near[:5]), space="pixels", k=k, width=2000, ridge=0.1)
    errors = [each.score for each in own] - scores[near[:5]]
    assert found.uncertainty == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_images_need_not_be_indexed_and_never_vote_for_themselves(taught, tmp_path):
    library, paths, _, labels, _ = taught
    outside = shutil.copytree(tmp_path / "photos", tmp_path / "outside")
    (outside / "broken.jpg").touch()
    found = library.label(outside, k=1)
    assert [failure.path.name for failure in found.failed] == ["broken.jpg"]
    by_name = {each.path.name: each.label for each in found}
    assert [by_name[path.name] for path in paths[:30]] == labels.tolist()
    assert [by_name[path.name] for path in paths[30:]] == [
        each.label for each in library.label(k=1)
    ]
    assert library.label(photo(3), k=1, space="pixels")[0].label == labels[3]
    for each in library.label(*paths[:30], k="all", explain=True):
        assert {voter.path for voter in each.voters} == set(paths[:30]) - {each.path}
    assert library.info().images == 40


def test_a_changed_file_is_read_again(taught):
    library, paths, _, labels, _ = taught
    for seed in range(4):
        photo(seed).save(paths[39])
        assert library.label(paths[39], k=1)[0].label == labels[seed]


def test_abstaining(taught):
    library = taught[0]
    found = library.label(kernel="plain", explain=True)
    bar = np.median([each.confidence for each in found]) + 0.01
    sure = [each.label is not None for each in library.label(kernel="plain", min_confidence=bar)]
    assert sure == [each.confidence >= bar for each in found]
    reach = np.median([each.voters[0].distance for each in found])
    near = [each.label is not None for each in library.label(max_distance=reach)]
    assert near == [each.voters[0].distance <= reach for each in found]


def test_predictions_neither_overwrite_nor_vote_until_accepted(run, taught, tmp_path):
    library, paths, *_ = taught
    given, before = library.annotations.export(), library.label(photo(77), k="all")
    run("label", tmp_path / "photos", "--save")
    assert [each.path for each in library.annotations.export(predicted=True)] == paths[30:]
    assert (library.annotations.export(), library.label(photo(77), k="all")) == (given, before)
    library.annotations.set("mine", paths[30])
    assert run("annotate", "accept").stdout == "Accepted 9 predictions.\n"
    assert "mine" in [each.value for each in library.annotations.export()]
    assert len(library.label(photo(77), k="all", explain=True)[0].voters) == 40


def test_messages_say_what_to_do_next(run, photos, monkeypatch):
    run("index", photos)
    for command in ("label", "score", "tune", "audit --only=suspect"):
        assert "cbir annotate" in run(*command.split(), status=1).stderr
    run("annotate", "set", "cat", photos / "0.png")
    assert "Choose from: label" in run("label", "--field=colour", status=1).stderr
    assert "Use `cbir label`" in run("score", "--field=label", status=1).stderr
    assert "At least 5" in run("tune", status=1).stderr
    assert "k must be" in run("label", "-k0", status=1).stderr
    assert run.json("label", photos / "0.png")[0]["label"] is None
    run("annotate", "set", "--field=score", 3, photos / "0.png")
    assert {(row["score"], row["uncertainty"]) for row in run.json("score")} == {(3, None)}
    assert len(run.json("audit")) == 5
    monkeypatch.setattr("cbir.library.predict.predictor.MOST_FITTED", 0)
    assert "a fit may have up to" in run("score", status=1).stderr


def test_the_sample_photos_are_tuned_labelled_scored_and_audited(run, library, tmp_path):
    sample = tmp_path / "sample"
    subprocess.run([sys.executable, ROOT / "data" / "make_sample.py", sample], check=True)
    run("index", sample)
    for table in ("labels.csv", "scores.csv"):
        run("annotate", "import", ROOT / "data" / table)
    tuned = run.json("tune")
    assert tuned["error"] < 0.2 < tuned["baseline"]
    assert f"Tuned settings for label: {tuned['settings']['space']}" in run("label").stderr
    for how in ((), ("--prototypes", 2)):
        right = [f"/{row['label']}-" in row["path"] for row in run.json("label", *how)]
        assert (len(right), np.mean(right) > 0.9) == (96, True)
    assert library.tune("score").settings == library.score().settings
    assert "cat-03.jpg" in run("label", sample / "cat-01.jpg", "--explain").stdout
    run("annotate", "set", "coffee", sample / "retina-05.jpg")
    findings = run.json("audit", "--limit", 9)
    suspects = {
        each["path"]: each["suggested"] for each in findings if each["finding"] == "suspect"
    }
    assert suspects[str(sample / "retina-05.jpg")] != "coffee"
    assert [each["finding"] for each in findings[-3:]] == ["next"] * 3


def test_scores_stay_within_the_given_range_unless_asked_to_extrapolate(run, library, tmp_path):
    paths = [tmp_path / f"{step}.png" for step in range(10)]
    for step, path in enumerate(paths):
        photo(0).point(lambda value, step=step: value * (0.3 + 0.07 * step)).save(path)
    library.index(tmp_path)
    for stars, path in enumerate(paths[3:8], 1):
        library.annotations.set(stars, path)
    how = {"space": "pixels", "kernel": "plain", "ridge": 1e-4}
    assert [each.score for each in library.score(**how)] == [1, 1, 1, 5, 5]
    beyond = [each.score for each in library.score(**how, extrapolate=True)]
    assert beyond == pytest.approx([-2, -1, 0, 6, 7], abs=0.3)
    printed = run.json("score", "--space=pixels", "--kernel=plain", "--ridge=1e-4", "--extrapolate")
    assert [row["score"] for row in printed] == beyond


def test_a_unanimous_vote_has_all_the_share_but_is_never_certain(taught):
    library, paths, *_ = taught
    library.annotations.set("same", *paths[:30])
    for k in (3, 9, "all"):
        found = library.label(k=k)
        assert {(each.label, each.share, each.confidence < 1) for each in found} == {
            ("same", 1, True)
        }
