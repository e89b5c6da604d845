"""The level that large libraries gain changes what is read, and no answer."""

import math
import shutil

import numpy as np
import pytest

import cbir
from cbir.imaging.types import Size
from cbir.library.index import detailing
from cbir.search.engine import search
from cbir.search.jit.loading import load_compiled
from cbir.search.ladder import InMemory
from cbir.spaces.details import DetailedPyramid, can_have_details
from cbir.spaces.pyramid import DEFAULT_PYRAMID, Pyramid
from tests.helpers import SMALL, answer, brute_force, distance, photo, sql, write_photos
from tests.pictures import awkward_images

CHAINS = [DEFAULT_PYRAMID, SMALL, "16x16,2x2", "14x12,2x3,1x1"]
DETAILS = "FROM chunks WHERE space = 'pixels' AND level = 5"


@pytest.fixture
def outgrow(monkeypatch, decodes):
    """After a call, every library counts as large."""
    return lambda: monkeypatch.setattr(detailing, "_BYTES_WORTH_DETAILS", 1)


def loaded(folder):
    return {path: cbir.load_image(path) for path in folder.iterdir()}


def assert_exact(library, images, *, in_detail):
    for query in (photo(99), *images.values()):
        result = library.query(query, 2)
        assert answer(result) == brute_force(images, query, 2)
        levels = [stage.level for stage in result.cost.stages]
        assert levels[3:] == ["48x36", *["48x36 in detail"] * in_detail, "240x180"]


@pytest.mark.parametrize("chain", CHAINS)
def test_details_bound_the_distance_and_search_equals_brute_force(chain):
    rng, pyramid = np.random.default_rng(0), DetailedPyramid.parse(chain)
    images = awkward_images(rng, 40, pyramid.top)
    # Such edges are steeper than a byte can hold.
    images[2:4], wide = 0, pyramid.top.width // pyramid.sizes[1].width
    images[2, :, np.arange(pyramid.top.width) % wide < wide / 2] = 255
    images[3] = 255 - images[2]
    levels, rows, ladder = pyramid.encode_all(images), np.arange(40), pyramid.ladder("l2")
    for source in (InMemory(levels), InMemory(levels, load_compiled(wait=True))):
        for image in images[:12]:
            truth, query = np.array([distance(x, image) for x in images]), pyramid.encode(image)
            assert (ladder[-2].measure(source, rows, query)[0] <= truth).all()
            found = search(ladder, source, rows, query, 5)
            assert set(found.rows) == set(np.flatnonzero(truth <= np.sort(truth)[4]))


def test_details_keep_the_whole_length_of_what_the_means_drop():
    pyramid = DetailedPyramid.parse("14x12,2x3")
    for image in awkward_images(np.random.default_rng(1), 20, pyramid.top):
        variances = image.reshape(3, 4, 2, 7, 3).var(axis=(1, 3)).sum(axis=2).ravel()
        assert (pyramid._exact_details(image) ** 2).sum(axis=0) == pytest.approx(variances)


def test_details_tell_apart_what_the_spread_cannot():
    pyramid = DetailedPyramid.parse("10x10,2x2")
    across = np.broadcast_to(np.uint8(np.arange(10) % 5 * 50)[:, None], (10, 10, 3)).copy()
    down = across.swapaxes(0, 1).copy()
    source, query = InMemory(pyramid.encode(across)), pyramid.encode(down)
    by_spread, in_detail, true = (
        rung.measure(source, np.arange(1), query)[0][0] for rung in pyramid.ladder("l2")
    )
    assert by_spread <= 0
    assert math.isclose(in_detail, true, rel_tol=0.01)


def test_only_blocks_of_a_middling_size_have_details():
    assert can_have_details(Pyramid.parse(DEFAULT_PYRAMID))
    for sizes in ([Size(8, 8)], [Size(8, 8), Size(4, 2)], [Size(36, 8), Size(4, 2)]):
        assert not can_have_details(Pyramid(tuple(sizes)))


def test_a_library_gains_details_without_its_originals(library, photos, outgrow, tmp_path):
    library.index(photos)
    library.warm()
    assert_exact(library, images := loaded(photos), in_detail=False)
    shutil.move(photos, tmp_path / "unplugged")
    outgrow()
    write_photos(later := tmp_path / "later", 2, first=6)
    with cbir.Library(library.path) as other:
        other.index(later)
    assert_exact(library, images | loaded(later), in_detail=True)
    assert answer(library.query(photo(0), 3, metric="l1")) == brute_force(
        images | loaded(later), photo(0), 3, metric="l1"
    )
    assert library.check() == []


def test_an_interrupted_start_is_not_searched_and_keeps_nothing_forgotten(
    library, photos, outgrow, monkeypatch
):
    library.index(photos)
    outgrow()
    monkeypatch.setattr(detailing, "_IN_A_COMMIT", 2)

    def interrupt(job, done, total):
        if job.startswith("Adding") and done > 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        library.index(progress=interrupt)
    assert_exact(library, loaded(photos), in_detail=False)
    ((begun,),) = sql(library.path, f"SELECT count(*) {DETAILS}")
    library.forget(photos / "0.png")
    assert sql(library.path, f"SELECT count(*) {DETAILS}") == [(begun - 1,)]
    library.index()
    assert_exact(library, loaded(photos), in_detail=True)


@pytest.mark.parametrize(
    "damage",
    [
        f"DELETE {DETAILS} AND number = 2",
        "UPDATE chunks SET records = zeroblob(length(records)) WHERE level = 5",
        "UPDATE chunks SET records = zeroblob(length(records)) WHERE level = 0 AND number = 3",
    ],
)
def test_check_repairs_details(library, photos, outgrow, damage):
    outgrow()
    library.index(photos)
    sql(library.path, damage)
    assert library.check()
    assert all(problem.repaired for problem in library.check(repair=True))
    assert library.check() == []
    assert_exact(library, loaded(photos), in_detail=True)


def test_shards_with_and_without_details_answer_as_one(photos, outgrow, tmp_path):
    write_photos(later := tmp_path / "later", 6, first=6)
    with cbir.Library(tmp_path / "small.db") as small:
        small.index(photos)
    outgrow()
    with cbir.Library(tmp_path / "large.db") as large:
        large.index(later)
    with cbir.Shards(small.path, large.path) as both:
        assert_exact(both, loaded(photos) | loaded(later), in_detail=True)


def test_wide_levels_never_push_another_space_out_of_memory(library, photos, outgrow):
    outgrow()
    library.index(photos, space="appearance")
    with cbir.Library(library.path, memory=6 * 21_000) as tight:

        def held(space):
            with tight._shards[0].snapshot() as snapshot:
                return [n for n in range(6) if snapshot.view(space).held(n) is not None]

        tight.warm()
        assert held("pixels") == [1, 2, 3, 4, 5]
        features = held("appearance")
        assert 0 in features
        tight.annotations.set("a change", photos / "0.png")
        assert (held("pixels"), held("appearance")) == ([1, 2, 3, 4], features)
