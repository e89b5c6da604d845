"""The engine and the pyramid, held to an integer brute-force scan."""

import math
from dataclasses import replace
from functools import partial

import numkong
import numpy as np
import pytest

from cbir import ArgumentError
from cbir.search.engine import search
from cbir.search.jit.loading import load_compiled
from cbir.search.ladder import InMemory
from cbir.search.routines import PLAIN
from cbir.spaces.pyramid import CLASSIC_PYRAMID, DEFAULT_PYRAMID, Pyramid
from tests.helpers import distance, photo
from tests.pictures import SMALL_CHAINS, awkward_images

compiled = partial(load_compiled, wait=True)


class Streamed(InMemory):
    """Like a file, this holds no level, and gives a few rows at a time."""

    def held(self, level):
        return None

    def read(self, level, rows):
        for some in np.array_split(rows, min(3, len(rows))):
            yield self.levels[level][some], np.arange(len(some))


@pytest.mark.parametrize("metric", ["l2", "l1"])
@pytest.mark.parametrize("seed", range(15))
def test_search_equals_brute_force(seed, metric):
    rng = np.random.default_rng(seed)
    pyramid = Pyramid.parse(SMALL_CHAINS[seed % len(SMALL_CHAINS)])
    images = awkward_images(rng, 400, pyramid.top)
    source = InMemory(pyramid.encode_all(images))
    for query in images[rng.integers(0, 400, 12)]:
        rows = np.flatnonzero(rng.random(400) < rng.choice([0, 0.02, 0.5, 1, 1]))
        truth = sorted((distance(images[row], query, metric), row) for row in rows)
        edge = truth[rng.integers(len(truth))][0] if truth else 1.0
        ladder = pyramid.ladder(metric, spread=bool(rng.integers(4)))
        if ladder[-1].guide:  # images this small would not be worth cutting into strips
            ladder = *ladder[:-1], replace(ladder[-1], strips=pyramid.sizes[1].height)
        for k in (None, 1, 3, 40, 1000):
            for radius in (math.inf, edge, math.nextafter(edge, 0), 0.0):
                found = search(ladder, source, rows, pyramid.encode(query), k, radius)
                limit = min(radius, truth[k - 1][0]) if k and k <= len(truth) else radius
                expected = [pair for pair in truth if pair[0] <= limit]
                assert sorted(zip(found.distances, found.rows, strict=True)) == expected
                assert list(found.distances) == sorted(found.distances)
                for other in (
                    InMemory(source.levels, compiled()),
                    Streamed(source.levels, compiled()),
                ):
                    same = search(ladder, other, rows, pyramid.encode(query), k, radius)
                    assert list(map(list, same)) == list(map(list, found))


@pytest.mark.parametrize("metric", ["l2", "l1"])
@pytest.mark.parametrize("chain", [DEFAULT_PYRAMID, CLASSIC_PYRAMID, *SMALL_CHAINS])
@pytest.mark.parametrize("routines", [lambda: PLAIN, compiled], ids=["plain", "compiled"])
def test_every_rung_is_a_lower_bound_and_the_last_is_exact(chain, metric, routines):
    pyramid = Pyramid.parse(chain)
    images = awkward_images(np.random.default_rng(0), 30, pyramid.top)
    levels, rows = pyramid.encode_all(images), np.arange(len(images))
    for query in images:
        truth, asked = (
            [distance(image, query, metric) for image in images],
            pyramid.encode(query, routines()),
        )
        for rung in pyramid.ladder(metric):
            measured, _ = rung.measure(InMemory(levels, routines()), rows, asked)
            assert (measured <= truth).all()
        assert measured.tolist() == truth


@pytest.mark.parametrize("metric", ["l2", "l1"])
def test_bounds_are_tight_on_flat_images(metric):
    pyramid = Pyramid.parse(DEFAULT_PYRAMID)
    dark, light = (np.full((180, 240, 3), value, np.uint8) for value in (0, 255))
    for rung in pyramid.ladder(metric):
        (measured,), _ = rung.measure(
            InMemory(pyramid.encode(dark)), np.arange(1), pyramid.encode(light)
        )
        assert measured == pytest.approx(distance(dark, light, metric), rel=1e-8)


@pytest.mark.parametrize("chain", ["240x180", "1024x1024,1x1", "1024x1024,512x512"])
def test_black_against_white_does_not_overflow_on_any_instruction_set(chain):
    pyramid = Pyramid.parse(chain)
    shape = (pyramid.top.height, pyramid.top.width, 3)
    black, white = (pyramid.encode(np.full(shape, value, np.uint8)) for value in (0, 255))
    sets = [name for name, on in numkong.get_capabilities().items() if on and name != "serial"]
    try:
        for name in [None, *reversed(sets)]:
            if name:
                numkong.disable_capability(name)
            for metric, power in (("l2", 0.5), ("l1", 1)):
                expected = 255 * pyramid.dimensions**power
                for rung in pyramid.ladder(metric):
                    for routines in (PLAIN, compiled()):
                        measured, _ = rung.measure(InMemory(white, routines), np.arange(1), black)
                        assert measured == pytest.approx([expected], rel=1e-8)
    finally:
        for name in sets:
            numkong.enable_capability(name)


def test_levels_hold_block_means_and_spreads():
    image = np.asarray(photo(1))
    record = Pyramid.parse(CLASSIC_PYRAMID).encode(image)[2][0]
    blocks = image.reshape(6, 30, 8, 30, 3).astype(float)
    spread = np.sqrt(blocks.var(axis=(1, 3)).sum(axis=-1))
    exact = np.append(blocks.mean(axis=(1, 3)).transpose(2, 0, 1), spread)
    error = record["vector"] - exact
    assert np.abs(error).max() <= 0.5
    assert 1 <= record["l2_error"] / np.linalg.norm(error) < 1.00001
    assert 1 <= record["l1_error"] / np.abs(error[:144]).sum() < 1.00001


def test_search_prunes_and_the_spread_prunes_more():
    pyramid = Pyramid.parse("120x90,24x18,12x9,4x3")
    rng = np.random.default_rng(0)
    grain = rng.normal(size=(600, 90, 120, 1)) * rng.uniform(0, 30, (600, 1, 1, 1))
    images = np.stack([photo(seed, pyramid.top) for seed in range(600)]) + grain
    images = images.clip(0, 255).astype(np.uint8)
    source, rows = InMemory(pyramid.encode_all(images)), np.arange(20, 600)

    def full_comparisons(**how):
        ladder = pyramid.ladder("l2", **how)
        found = [search(ladder, source, rows, pyramid.encode(image), 5) for image in images[:20]]
        return np.mean([each.measured[-1] for each in found])

    assert full_comparisons() < full_comparisons(spread=False) < len(rows) / 4


@pytest.mark.parametrize("metric", ["l2", "l1"])
def test_strips_give_up_on_far_images_early_and_never_on_one_at_the_radius(metric):
    pyramid = Pyramid.parse(DEFAULT_PYRAMID)
    images = awkward_images(np.random.default_rng(1), 40, pyramid.top)
    source, rows = InMemory(pyramid.encode_all(images)), np.arange(len(images))
    true, compared = pyramid.ladder(metric)[-1], []
    for query in images:
        truth = np.array([distance(image, query, metric) for image in images])
        radius = np.sort(truth)[5]
        measured, count = true.measure(source, rows, pyramid.encode(query), radius)
        assert measured[truth <= radius].tolist() == truth[truth <= radius].tolist()
        assert (measured[truth > radius] > radius).all()
        compared.append(count)
    assert np.mean(compared) < 0.75 * images.size


def test_cost_counts_each_row_that_is_read_and_none_is_read_twice():
    pyramid = Pyramid.parse("24x18,12x9,4x3")
    images = awkward_images(np.random.default_rng(3), 500, pyramid.top)
    memory, seen = InMemory(pyramid.encode_all(images)), [[], [], []]

    class Spy:
        routines = PLAIN

        def read(self, level, rows):
            seen[level] += rows.tolist()
            return memory.read(level, rows)

    query = pyramid.encode(np.asarray(photo(9, pyramid.top)))
    found = search(pyramid.ladder("l2"), Spy(), np.arange(500), query, 3)
    assert found.measured == tuple(len(rows) for rows in reversed(seen))
    assert all(len(set(rows)) == len(rows) for rows in seen)


@pytest.mark.parametrize(
    ("chain", "reason"),
    [
        ("240x180,40x30,16x12", "16x12 does not nest in 40x30: 16 does not divide 40"),
        ("240x180,40x40", "40 does not divide 180"),
        ("4x3,240x180", "must get smaller"),
        ("8x6,8x6", "must get smaller"),
        ("240x180,0x0", "not a level"),
        ("big", "not a level"),
        ("", "not a level"),
        ("4000x3000,4x3", "over 1024"),
    ],
)
def test_a_chain_that_does_not_nest_is_refused_with_the_reason(chain, reason):
    with pytest.raises(ArgumentError, match=reason):
        Pyramid.parse(chain)
