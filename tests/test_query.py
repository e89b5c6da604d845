"""Queries through `Library`: from the file, from memory, and from some of each."""

import io
import math
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import cbir
from cbir.store.levels import StoredLevel
from tests.helpers import answer, brute_force, everything, photo, run_process, write_photos
from tests.pictures import awkward_images


@pytest.fixture(scope="module", params=[None, "48x36,8x6,4x3"])
def stocked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stocked")
    rng = np.random.default_rng(1)
    with cbir.Library(folder / "library.db", pyramid=request.param) as library:
        images = {
            folder / "ab"[number % 2] / f"{rng.integers(10**9)}.bmp": image
            for number, image in enumerate(awkward_images(rng, 90, library.pyramid.top))
        }
        for path, image in images.items():
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(image).save(path)
        library.index(folder)
    return library.path, images


@pytest.mark.parametrize("metric", ["l2", "l1"])
@pytest.mark.parametrize("memory", [0, 60_000, 1 << 30])
def test_every_memory_budget_equals_brute_force(stocked, memory, metric):
    db, images = stocked
    with cbir.Library(db, memory=memory) as library:
        stranger = np.asarray(photo(999, library.pyramid.top))
        for query in [stranger, *list(images.values())[:6]]:
            truth = brute_force(images, query, metric=metric)
            edge = truth[17][1]
            for k, epsilon in [(1, None), (7, None), (500, None), (None, edge), (5, edge), (50, 0)]:
                expected = [p for p in truth if epsilon is None or p[1] <= epsilon][:k]
                assert answer(library.query(query, k, epsilon=epsilon, metric=metric)) == expected


def test_search_within_a_folder_and_without_self_equal_brute_force(stocked):
    db, images = stocked
    inside = {path: image for path, image in images.items() if path.parent.name == "a"}
    with cbir.Library(db) as library:
        for path in list(images)[:8]:
            others = {other: image for other, image in images.items() if other != path}
            result = library.query(path, 4, within=db.parent / "a")
            assert answer(result) == brute_force(inside, images[path], 4)
            assert result.cost.full_scan == len(inside) * images[path].size
            result = library.query(path, 4, exclude_self=True)
            assert answer(result) == brute_force(others, images[path], 4)


def test_a_batch_equals_single_queries(stocked):
    db, images = stocked
    with cbir.Library(db) as library:
        batch = library.query_many(list(images) * 2, 3)
        assert list(map(answer, batch)) == [answer(library.query(path, 3)) for path in images] * 2


def test_threads_may_share_a_library(stocked):
    db, images = stocked
    with cbir.Library(db, memory=60_000) as library, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(library.query, list(images)[:16]))
    assert list(map(answer, results)) == [brute_force(images, x, 10) for x in images.values()][:16]


def test_a_reported_distance_or_rms_retrieves_its_image(library, photos):
    library.index(photos)
    for match in library.query(photo(77)).matches:
        for epsilon in (match.distance, library.epsilon_for_rms(library.rms(match.distance))):
            assert library.query(photo(77), epsilon=epsilon).matches[-1] == match
        below = library.query(photo(77), epsilon=math.nextafter(match.distance, 0))
        assert match not in below.matches


def test_an_empty_library_gives_no_matches(library):
    for _ in range(2):
        result = library.query(photo(0))
        assert (result.matches, result.cost.coordinates, result.cost.full_scan) == ([], 0, 0)


def test_every_kind_of_query_finds_its_own_file(library, tmp_path):
    path = tmp_path / "large.jpg"
    photo(1, (1200, 900)).save(path)
    library.index(tmp_path)
    with Image.open(path) as opened:
        for image in (path, str(path), path.read_bytes(), opened, cbir.load_image(path)):
            assert answer(library.query(image)) == [(path, 0)]
        assert np.asarray(opened).shape == (900, 1200, 3)
        assert library.rms(library.query(np.asarray(opened)).matches[0].distance) < 2


def test_a_first_query_reads_few_full_images_and_a_warm_one_none(library, tmp_path, monkeypatch):
    write_photos(tmp_path / "many", 120, suffix="bmp")
    library.index(tmp_path / "many")
    read, original = [], StoredLevel.read

    def spy(self, connection, rows):
        read.extend(rows if self.level == 0 else ())
        return original(self, connection, rows)

    monkeypatch.setattr(StoredLevel, "read", spy)
    cost = library.query(photo(500), 3).cost
    assert len(read) == cost.stages[-1].candidates < 15
    assert cost.coordinates < cost.full_scan / 5
    library.query(photo(501), 3)
    read.clear()
    library.query(photo(502), 3)
    assert not read


def test_the_memory_budget_is_honoured(stocked):
    db, _ = stocked
    held = {}
    for budget in (300_000, 1 << 30):
        with cbir.Library(db, memory=budget) as library:
            library.query(photo(0))
            tracemalloc.start()
            library.warm()
            held[budget] = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
    assert held[300_000] < 400_000 < held[1 << 30]


def test_a_warm_library_sees_what_another_process_indexes(library, photos):
    library.index(photos)
    library.warm()
    new = write_photos(photos, 90, first=10, suffix="bmp")
    shutil.copy(photos / "1.png", photos / "copy.png")
    (photos / "0.png").unlink()
    assert run_process("index", "--db", library.path).returncode == 0
    assert everything(library) == set(photos.iterdir())
    assert answer(library.query(new[-1], 1)) == [(new[-1], 0)]
    photo(0).save(photos / "back.png")
    assert run_process("index", "--db", library.path).returncode == 0
    assert answer(library.query(photo(0), 1)) == [(photos / "back.png", 0)]


@pytest.mark.parametrize(
    "settings",
    [{"k": 0}, {"k": -1}, {"k": 2.5}, {"epsilon": -1}, {"epsilon": math.nan}, {"metric": "cos"}],
)
def test_senseless_settings_are_refused_by_name(library, settings):
    with pytest.raises(cbir.ArgumentError, match=next(iter(settings))):
        library.query(photo(0), **settings)


@pytest.mark.parametrize("image", [b"text", np.zeros((9, 9, 3)), np.zeros(9, "u1"), io.BytesIO()])
def test_what_is_not_an_image_is_refused(library, image):
    with pytest.raises(cbir.ImageError):
        library.query(image)


def test_a_closed_library_says_so(library):
    library.close()
    with pytest.raises(cbir.LibraryError, match="closed"):
        library.query(photo(0))


def test_a_query_imports_nothing_heavy(library, photos):
    library.index(photos)
    arguments = "-m", "cbir", "query", photos / "0.png", "--db", library.path
    log = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True)
    imported = {line.split("|")[-1].strip() for line in log.stderr.decode().splitlines()}
    assert "sqlalchemy" in imported
    assert not imported & {"alembic", "rich", "scipy", "skimage", "sklearn", "pillow_heif"}


def test_a_script_needs_no_main_guard(db, photos):
    script = db.with_name("script.py")
    script.write_text(f"import cbir\nprint(cbir.Library({str(db)!r}).index({str(photos)!r}).added)")
    assert subprocess.check_output([sys.executable, script], text=True) == "6\n"
