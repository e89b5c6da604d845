"""Every test here runs in each browser that is installed."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

import cbir
from support import gallery
from tests.helpers import SMALL, photo
from tests.pictures import camera

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module", params=gallery.BROWSERS)
def browser(request):
    if not gallery.BROWSERS[request.param]:
        pytest.skip(f"{request.param} is not installed")
    with gallery.browser(request.param) as browser:
        yield browser


@pytest.fixture
def open_page(browser, db):
    """Serve the test's library, and open a page that may raise nothing and go nowhere else."""
    faults = []

    def open_page(**options):
        address = stack.enter_context(gallery.serving(db))
        page = stack.enter_context(browser.new_context(**options)).new_page()
        origin = address.partition("?")[0]
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda each: origin in each.url or faults.append(each.url))
        page.visit = lambda route: page.goto(f"{address}#/{route}")
        return page

    with ExitStack() as stack:
        yield open_page
    assert faults == []


@pytest.fixture
def page(library, open_page):
    return open_page()


@pytest.fixture(scope="session")
def _many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for seed in range(804):
        taken = camera(f"{2010 + seed // 100}:06:01 12:00:00")
        photo(seed, (48, 36)).save(folder / f"{seed + 1:03}.jpg", exif=taken)
    with cbir.Library(folder / "library.db", pyramid=SMALL) as library:
        library.index(folder, space="appearance")
    return folder / "library.db"


@pytest.fixture
def many(_many, db):
    """804 photos, 001.jpg to 804.jpg, a hundred to each year from 2010. Name it before `page`."""
    shutil.copy(_many, db)
