"""The shape of the package, where the import contracts cannot state it."""

import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter

import grimp
import pytest

import cbir
from cbir.library.annotations.annotations import Annotations
from cbir.library.browse import Images
from cbir.library.query import search
from cbir.spaces.registry import NAMES, get_space
from tests.helpers import answer, photo, write_photos


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("cbir", cache_dir=None)  # it sees imports inside functions too
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100


@pytest.mark.parametrize("public", [cbir.Library, cbir.Shards, Annotations, Images, cbir])
def test_public_docstrings_give_every_argument_and_an_example(public):
    members = [getattr(public, name) for name in dir(public) if not name.startswith("_")]
    functions = list(filter(inspect.isfunction, members))
    assert functions
    for function in functions:
        arguments, _, example = (function.__doc__ or "").partition("Example:")
        assert example, function
        for name in inspect.signature(function).parameters.keys() - {"self"}:
            assert any(f" {name}{end}" in arguments.partition("Args:")[2] for end in ":,"), function


@pytest.mark.parametrize("name", NAMES)
def test_every_space_is_registered_under_its_own_name(name):
    assert get_space(name).name == name


@pytest.mark.parametrize("warm", [False, True])
def test_threads_that_share_a_library_search_at_the_same_time(library, photos, monkeypatch, warm):
    library.index(photos)
    if warm:
        library.warm()
    expected = [answer(library.query(photo(seed))) for seed in range(4)]
    all_inside, real = threading.Barrier(4, timeout=30), search._searches

    def search_when_all_have_begun(*arguments):
        all_inside.wait()
        return real(*arguments)

    monkeypatch.setattr(search, "_searches", search_when_all_have_begun)
    with ThreadPoolExecutor(4) as threads:
        assert list(map(answer, threads.map(library.query, map(photo, range(4))))) == expected


def test_every_thread_sees_each_commit_of_another(library, photos, decodes):
    library.index(photos)
    library.warm()
    stop = threading.Event()

    def keep_searching():
        while not stop.is_set():
            assert library.query(photo(0), 1).matches[0].distance == 0

    with ThreadPoolExecutor(6) as threads:
        searchers = [threads.submit(keep_searching) for _ in range(3)]
        try:
            for seed in range(10, 25):
                (path,) = write_photos(photos, 1, first=seed)
                library.index()
                for found in threads.map(library.query, [photo(seed)] * 3):
                    assert answer(found)[0] == (path, 0)
        finally:
            stop.set()
        for searcher in searchers:
            searcher.result()
