"""Compiled code gives what plain code does, and is loaded only where it pays."""

import os
import subprocess
import sys

import numpy as np
import psutil
import pytest

pytest.importorskip("numba")

from numba import njit

import cbir
from cbir.search import kernels
from cbir.search.descent import descend
from cbir.search.jit import loops
from cbir.search.jit.compiled import compiled, is_kept
from cbir.search.jit.loading import rehearse
from cbir.search.ladder import HOT_ROWS
from cbir.spaces.pyramid import DEFAULT_PYRAMID, Pyramid
from cbir.util.threads import on_all_cores
from tests.helpers import photo, write_photos
from tests.pictures import SMALL_CHAINS, awkward_images


def test_gap_sums_equal_integer_arithmetic_in_both_forms():
    rng, loop = np.random.default_rng(0), njit(loops.gap_sums)
    for width, spans in [(1, 1), (48, 1), (48, 3), (511, 2), (512, 1), (1100, 3), (70_001, 2)]:
        table = rng.choice(np.array([0, 255, 255, 255, 7], np.uint8), (20, 5 + width * spans + 3))
        query, rows = rng.integers(0, 9, table.shape[1], np.uint8), rng.integers(0, 20, 30)
        gaps = np.abs(table[rows].astype(int) - query)[:, 5:-3].reshape(30, spans, width)
        for squared in (False, True):
            for form in (kernels.gap_sums, loop):
                sums = form(table, rows, query, 5, width, spans, squared)
                assert sums.tolist() == (gaps ** (1 + squared)).sum(axis=2).T.tolist()
    with pytest.raises(IndexError):
        loop(table, np.array([20]), query, 0, 1, 1, True)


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
        plain, hot = pyramid.encode(image)[1:], pyramid.encode(image, hot=True)[1:]
        for one, other in zip(plain, hot, strict=True):
            assert (one["vector"] == other["vector"]).all()
            for error in ("l2_error", "l1_error"):
                assert one[error] == pytest.approx(other[error], rel=2e-7)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    write_photos(folder, HOT_ROWS + 10, suffix="bmp")
    with cbir.Library(folder / "library.db") as library:
        library.index(folder)
        return library.path


@pytest.mark.parametrize("full_images_held", [True, False])
def test_a_hot_library_answers_and_counts_as_a_cold_one(large, full_images_held):
    queries = [photo(seed) for seed in range(900, 912)]
    with cbir.Library(large) as hot, cbir.Library(large, memory=0) as cold:
        if not full_images_held:
            hot._searcher.reader._budget = 10_000_000
        hot.warm()
        assert hot._searcher.reader._hot
        edge = cold.query(queries[0], 20).matches[-1].distance
        for how in ({"k": 3}, {"epsilon": edge}, {"metric": "l1"}, {"any_orientation": True}):
            expected = cold.query_many(queries, **how)
            assert hot.query_many(queries, **how) == expected
            assert hot.query(queries[0], **how) == expected[0]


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


def test_a_server_answers_while_another_process_compiles_and_may_leave_it(large, tmp_path):
    script = f"""import cbir, numpy, psutil, time, concurrent.futures
library, threads = cbir.Library({str(large)!r}), concurrent.futures.ThreadPoolExecutor(1)
while not psutil.Process().children():
    assert len(threads.submit(library.query, numpy.zeros((9, 9), "u1")).result().matches) == 10
    assert not library._searcher.reader._hot
print(psutil.Process().children()[0].pid)"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiler = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert not psutil.pid_exists(int(compiler))
    assert not list(tmp_path.rglob("*descend*"))


def test_what_one_process_compiles_is_kept_for_the_next():
    rehearse()
    assert is_kept(descend)
    assert not is_kept(on_all_cores)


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
