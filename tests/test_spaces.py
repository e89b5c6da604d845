"""Vector spaces: exact, pruned, current, and never mixed."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import cbir
from cbir.library.index import features
from cbir.search.batch import scan_all
from cbir.search.engine import search
from cbir.search.ladder import InMemory
from cbir.spaces import appearance
from cbir.spaces.pyramid import Pyramid
from cbir.spaces.vectors import VectorGeometry, fit_scaling
from tests.helpers import answer, photo, sql, write_photos

GROUPS = {"a": 40, "b": 17, "c": 1}


def oracle(features, query, scaling, weights, groups, metric="l2"):
    both = np.vstack([features, query]).astype(float)
    parts = np.split(
        (both - scaling["mean"]) * scaling["scale"], np.cumsum(list(groups.values()))[:-1], 1
    )
    unit = [
        w * z / np.sqrt((z**2).sum(1, keepdims=True) + 0.1)
        for w, z in zip(weights, parts, strict=True)
    ]
    points = np.hstack(unit)
    return np.linalg.norm(points[:-1] - points[-1], int(metric[1]), axis=1)


def clustered(rng, count):
    return (
        rng.normal(size=(count, 3)) @ rng.normal(size=(3, 58)) + rng.normal(0, 0.05, (count, 58))
    ).astype("f4")


@pytest.mark.parametrize("fitted_on", [1, 3, 300])
@pytest.mark.parametrize("weights", [(1, 1, 1), (0.2, 5, 0), (0, 0, 1)])
def test_search_equals_a_scan_however_stale_the_levels(fitted_on, weights):
    rng = np.random.default_rng(fitted_on)
    features = clustered(rng, 400)
    features[350:380], features[380:] = features[:30], 1000 * features[380:]
    sample, rows = features[:fitted_on], np.arange(400)
    scaling = fit_scaling(sample, GROUPS)
    space = VectorGeometry.fit("test", GROUPS, sample, scaling)
    space = replace(space, fitted={**space.fitted, "useful": np.array([3, 2, 1])})
    space = space.weighted(dict(zip(GROUPS, weights, strict=True)))
    levels = space.rederive(features.view(space.layouts[0]).ravel())
    for metric in ("l2", "l1"):
        ladder = space.ladder(metric)
        for query in features[::40]:
            asked = space.encode(query)
            *bounds, truth = (rung.measure(InMemory(levels), rows, asked)[0] for rung in ladder)
            assert truth == pytest.approx(oracle(features, query, scaling, weights, GROUPS, metric))
            assert all((bound <= truth).all() for bound in bounds)
            edge = np.sort(truth)[6]
            for k, radius in ((7, np.inf), (None, edge)):
                found = search(ladder, InMemory(levels), rows, asked, k, radius)
                assert sorted(found.rows) == np.flatnonzero(truth <= edge).tolist()
                assert found.distances.tolist() == truth[found.rows].tolist()


@pytest.mark.parametrize("fitted_on", [2, 300])
@pytest.mark.parametrize("weights", [(1, 1, 1), (0.01, 50, 0)])
def test_a_batch_equals_single_searches(fitted_on, weights):
    features = clustered(np.random.default_rng(1), 5000)
    features[4000:4500], features[4990:] = features[:500], 1000 * features[4990:]
    features[3000:3040] = features[7] * np.linspace(1, 1.00001, 40, dtype="f4")[:, None]
    space = VectorGeometry.fit("test", GROUPS, features[:fitted_on], {})
    space = replace(space, fitted={**space.fitted, "useful": np.array([3, 1])})
    space = space.weighted(dict(zip(GROUPS, weights, strict=True)))
    source = InMemory(space.rederive(features.view(space.layouts[0]).ravel()))
    queries, rows = [*features[:38], *features[-2:]], np.arange(3, 5000)
    asked = space.encode_each(queries)
    for k, radius in ((1, np.inf), (9, np.inf), (30, 1.0)):
        batch = scan_all(space.scan(queries), source, rows, k, radius)
        for query, found in zip(asked, batch, strict=True):
            scan = search(space.ladder("l2")[-1:], source, rows, query, k, radius)
            assert dict(zip(found.rows, found.distances, strict=True)) == dict(
                zip(scan.rows, scan.distances, strict=True)
            )


@pytest.mark.parametrize("grey", [0, 1500, 3000])
def test_a_batch_of_small_images_is_exact_in_grey_and_in_colour(grey):
    rng, pyramid = np.random.default_rng(grey), Pyramid.parse("8x6,4x3")
    images = rng.choice(np.array([0, 1, 128, 255], "u1"), (3000, 6, 8, 3))
    images[:grey], images[200:230] = images[:grey, ..., :1], images[0, ..., :1]
    source, rows, flat = (
        InMemory(pyramid.encode_all(images)),
        np.arange(3000),
        images.reshape(3000, -1),
    )
    for k, radius in ((1, np.inf), (40, np.inf), (9, 1500)):
        batch = scan_all(pyramid.scan(images[:40]), source, rows, k, radius)
        for found, truth in zip(batch, cdist(flat[:40], flat), strict=True):
            assert sorted(found.rows) == list(rows[truth <= min(radius, np.sort(truth)[k - 1])])
            assert found.distances.tolist() == sorted(truth[found.rows])


def test_a_query_far_out_on_a_few_axes_is_still_pruned_and_exact():
    rng = np.random.default_rng(2)
    features, rows = rng.normal(size=(2000, 58)).astype("f4"), np.arange(2000)
    space = VectorGeometry.fit("test", {"all": 58}, features, {}, for_words=True)
    source = InMemory(space.rederive(features.view(space.layouts[0]).ravel()))
    for query in rng.normal(size=(20, 58)) * rng.choice([1, 30], (20, 58), p=[0.9, 0.1]):
        asked, ladder = space.encode(query.astype("f4")), space.ladder("l2")
        bound, truth = (rung.measure(source, rows, asked)[0] for rung in ladder)
        assert (bound <= truth).all()
        found = search(ladder, source, rows, asked, 5)
        assert sorted(found.rows) == sorted(np.argsort(truth)[:5])
        assert found.measured[-1] < 100


def test_structure_is_pruned_and_noise_is_scanned():
    rng = np.random.default_rng(0)
    space = VectorGeometry.fit("test", GROUPS, features := clustered(rng, 2000), {})
    source = InMemory(space.rederive(features.view(space.layouts[0]).ravel()))
    found = search(space.ladder("l2"), source, np.arange(2000), space.encode(features[0]), 5)
    assert sum(found.compared) < features.size / 2
    noise = VectorGeometry.fit("test", {"x": 400}, rng.normal(size=(500, 400)).astype("f4"), {})
    assert [rung.coordinates for rung in noise.ladder("l2")] == [400, 400]


@pytest.mark.parametrize("memory", [0, 1 << 30])
def test_appearance_needs_no_originals_and_equals_an_oracle(db, tmp_path, memory):
    paths = write_photos(tmp_path / "many", 60, suffix="bmp")
    groups = {"colour": 324, "texture": 651, "shape": 180}
    features = appearance.describe(np.stack([photo(seed) for seed in [*range(60), 99]]))
    scaling = fit_scaling(features[:60], groups)
    with cbir.Library(db, memory=memory) as library:
        library.index(tmp_path / "many")
        (tmp_path / "many").rename(tmp_path / "unplugged")
        for weights in ((1, 1, 1), (2, 0, 0.5)):
            truth = oracle(features[:60], features[60], scaling, weights, groups)
            named = dict(zip(groups, weights, strict=True))
            found = answer(library.query(photo(99), 5, space="appearance", weights=named))
            assert found == [(paths[n], pytest.approx(truth[n])) for n in truth.argsort()[:5]]


def test_index_keeps_a_space_current_and_only_refit_changes_distances(library, photos):
    assert library.query(photo(0), space="appearance").matches == []
    library.index(photos, space="appearance")
    before = dict(answer(library.query(photo(0), space="appearance")))
    new = write_photos(photos, 30, first=10, suffix="bmp")
    library.index()
    assert sql(library.path, "SELECT built_through FROM spaces WHERE name != 'pixels'") == [(36,)]
    assert answer(library.query(new[3], 1, space="appearance")) == [(new[3], 0)]
    assert dict(answer(library.query(photo(0), 99, space="appearance"))).items() > before.items()
    library.refit("appearance")
    assert (
        not dict(answer(library.query(photo(0), 99, space="appearance"))).items() > before.items()
    )
    library.forget(new[0])
    assert library.check() == []


def test_an_interrupted_build_goes_on_from_where_it_stopped(library, tmp_path, monkeypatch):
    write_photos(tmp_path / "many", 70, suffix="bmp")
    monkeypatch.setattr(features, "_COMMIT_SECONDS", -1)

    def interrupt(job, done, total):
        if "features" in job and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        library.index(tmp_path / "many", space="appearance", progress=interrupt)
    assert library.check() == []
    totals = set()
    library.index(progress=lambda job, done, total: "features" in job and totals.add(total))
    assert totals == {70 - 32}


@pytest.mark.parametrize("level", [0, 1, 3])
def test_damaged_features_are_found_and_computed_again(library, photos, level):
    library.index(photos, space="appearance")
    before = answer(library.query(photo(9), space="appearance"))
    blank = "UPDATE chunks SET records = zeroblob(length(records))"
    sql(
        library.path,
        f"{blank} WHERE space = 'appearance' AND level = ?",
        level,
    )
    assert library.check()
    assert all(problem.repaired for problem in library.check(repair=True))
    assert answer(library.query(photo(9), space="appearance")) == before
    assert library.check() == []


def test_wrong_spaces_and_weights_are_refused(run, photos, monkeypatch):
    run("index", photos)
    query = "query", photos / "0.png", "--space"
    assert "colour, texture" in run(*query, "appearance", "--weights=smell=1", status=1).stderr
    assert "no groups" in run(*query, "pixels", "--weights=colour=1", status=1).stderr
    monkeypatch.setattr("cbir.spaces.models.torch_model.installed", lambda: False)
    assert "[semantic]" in run("index", "--model=someone/other", status=1).stderr
    assert list(run.json("info")["spaces"]) == ["appearance"]
