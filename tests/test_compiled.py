"""Compiled code gives what plain code does, and is loaded only where it pays."""

import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

pytest.importorskip("numba")

from numba import njit

import cbir
from cbir.library.core.warm_up import ROWS_WORTH_COMPILED_CODE
from cbir.search import kernels
from cbir.search.jit import loops
from cbir.search.jit.compiled import ROUTINES, compiled, only_from_cache
from cbir.search.jit.loading import load_compiled
from cbir.spaces.pyramid import DEFAULT_PYRAMID, Pyramid
from cbir.util.threads import on_all_cores
from tests.helpers import photo, write_photos
from tests.pictures import SMALL_CHAINS, awkward_images


def test_gap_sums_equal_integer_arithmetic_in_both_forms():
    rng, loop = np.random.default_rng(0), njit(loops.gap_sums)
    for width, spans in [*product([1, 19, 48, 56, 63, 64, 65, 511, 1100], [1, 3]), (70_001, 2)]:
        table = rng.choice(np.array([0, 255, 255, 255, 7], np.uint8), (20, 5 + width * spans + 3))
        query, rows = rng.integers(0, 9, table.shape[1], np.uint8), rng.integers(0, 20, 30)
        gaps = np.abs(table[rows].astype(int) - query)[:, 5:-3].reshape(30, spans, width)
        for squared in (False, True):
            for form in (kernels.gap_sums, loop):
                sums = form(table, rows, query, 5, width, spans, squared)
                assert sums.tolist() == (gaps ** (1 + squared)).sum(axis=2).T.tolist()
    with pytest.raises(IndexError):
        loop(table, np.array([20]), query, 0, 1, 1, True)


def test_a_short_span_is_summed_alone_wherever_it_lies_in_a_row():
    rng, rows = np.random.default_rng(0), np.arange(4)
    table, query = kernels.as_table(np.frombuffer(rng.bytes(4 * 89), "V89")), rng.bytes(89)
    query = np.frombuffer(query, np.uint8)
    for start, width, squared in product((0, 12, 41, 42, 76), (1, 13, 47), (False, True)):
        span = start, min(width, 89 - start), 1, squared
        found = ROUTINES.gap_sums(table, rows, query, *span)
        assert found.tolist() == kernels.gap_sums(table, rows, query, *span).tolist()


def test_selection_equals_sorting_in_both_forms():
    rng, kth_least, between = np.random.default_rng(0), njit(loops.kth_least), njit(loops.between)
    for count in (0, 1, 2, 50, 300):
        drawn, rows = rng.integers(-3, 1 + count // 3, count) / 3, np.arange(count)
        for values in (drawn, np.sort(drawn), np.where(drawn > 5, np.inf, drawn)):
            for k in range(1, count + 2):
                expected = [*sorted(values), np.inf][k - 1]
                assert kth_least(values, k) == kernels.kth_least(values, k) == expected
            for form in (kernels.between, between):
                kept, distances = form((rows, values), 0.0, 2.0)
                assert kept.tolist() == [row for row in rows if 0 < values[row] <= 2]
                assert distances.tolist() == values[kept].tolist()


@pytest.mark.parametrize("chain", [DEFAULT_PYRAMID, *SMALL_CHAINS, "1024x1024,1x1", "9x300,9x1"])
def test_an_image_has_the_same_levels_in_both_forms(chain):
    pyramid = Pyramid.parse(chain)
    for image in awkward_images(np.random.default_rng(0), 8, pyramid.top):
        plain, warm = pyramid.encode(image)[1:], pyramid.encode(image, ROUTINES)[1:]
        for one, other in zip(plain, warm, strict=True):
            assert (one["vector"] == other["vector"]).all()
            for error in ("l2_error", "l1_error"):
                assert one[error] == pytest.approx(other[error], rel=2e-7)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    write_photos(folder, ROWS_WORTH_COMPILED_CODE + 10, suffix="bmp")
    with cbir.Library(folder / "library.db") as library:
        library.index(folder)
        return library.path


@pytest.mark.parametrize("full_images_held", [True, False])
def test_a_warm_library_answers_and_counts_as_a_cold_one(large, full_images_held):
    queries = [photo(seed) for seed in range(900, 912)]
    with cbir.Library(large) as warm, cbir.Library(large, memory=0) as cold:
        if not full_images_held:
            warm._shards.warm_up.level_bytes = 10_000_000
        warm.warm()
        assert warm._shards.warm_up.routines is ROUTINES
        edge = cold.query(queries[0], 20).matches[-1].distance
        for how in ({"k": 3}, {"epsilon": edge}, {"metric": "l1"}, {"any_orientation": True}):
            expected = cold.query_many(queries, **how)
            assert warm.query_many(queries, **how) == expected
            assert warm.query(queries[0], **how) == expected[0]


@pytest.mark.parametrize(
    ("queries", "memory", "loaded"), [(1, 1 << 31, False), (2, 1 << 31, True), (2, 10**8, False)]
)
def test_numba_is_spared_a_one_off_query_and_a_small_budget(large, queries, memory, loaded):
    script = f"""import cbir, sys, numpy
library = cbir.Library({str(large)!r}, memory={memory})
for _ in range({queries}):
    library.query(numpy.zeros((9, 9), "u1"))
print("numba" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{loaded}\n"


def test_no_query_waits_for_the_compiler_and_later_ones_gain_from_it(large, tmp_path):
    script = f"""import cbir, numpy, psutil, time
from cbir.search.jit import compiled
library, image = cbir.Library({str(large)!r}), numpy.zeros((9, 9), "u1")
expected = [library.query(image), *library.query_many([image] * 300)][0]
assert not compiled.ROUTINES.lower_bounds.signatures and psutil.Process().children()
while library._shards.warm_up.routines is not compiled.ROUTINES:
    assert library.query(image) == expected
    time.sleep(0.2)
assert library.query(image) == expected
assert all(each.stats.cache_hits for each in compiled.ROUTINES[:4])"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_no_kind_of_query_needs_anything_that_was_not_compiled_beforehand(large):
    with cbir.Library(large) as library:
        library.warm()
        image = np.asarray(photo(900))
        with only_from_cache():
            for query in (image, image.copy(), image[::-1], photo(901)):
                for how in ({}, {"metric": "l1"}, {"epsilon": 5000}, {"k": 10**6}, {"epsilon": 0}):
                    library.query(query, within=large.parent, **how)
            library.sample_distances(image)
    assert [len(each.signatures) for each in load_compiled(wait=True)[:4]] == [1] * 4


def double(number):
    return 2 * number


def test_code_is_compiled_even_where_it_cannot_be_kept(monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError

    monkeypatch.setattr(os, "makedirs", refuse)
    function = compiled(double)
    assert function(4) == 8
    assert function.stats.cache_path is None


def test_shared_work_keeps_its_order_and_its_errors():
    assert on_all_cores(double, range(500)) == list(range(0, 1000, 2))
    with pytest.raises(ZeroDivisionError):
        on_all_cores(lambda number: 1 / (number - 250), range(500))
