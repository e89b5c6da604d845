"""The gallery, over real HTTP and in a real browser."""

import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser

import cbir
from benchmarks import harness
from benchmarks.harness import Corpus, require, time_each, timed
from benchmarks.table import Row
from support import CBIR
from support.gallery import CHROMIUM, browser, click, client, serving

_SCROLLED = 20_000
_LOADED = """() => {
    const seen = [...document.querySelectorAll(".tile")].filter((tile) => {
        const { top, bottom } = tile.getBoundingClientRect();
        return top < innerHeight && bottom > 0;
    });
    return seen.length && seen.every((tile) => tile.querySelector("img")?.naturalWidth);
}"""
_NEXT_SCREEN = """async (share) => {
    const isDone = scrollY + innerHeight >= share * document.querySelector(".grid").offsetHeight;
    scrollBy(0, innerHeight);
    await new Promise(requestAnimationFrame);
    return isDone;
}"""


def run(corpus: Corpus) -> Iterator[Row]:
    with cbir.Library(corpus.db) as library:
        ids = list(range(1, len(corpus.photos), max(1, len(corpus.photos) // 100)))[:100]
        images = list(map(library.images.pixels, ids))
        results = library.query_many(images)
    expected = [[(match.id, match.distance) for match in each.matches] for each in results]
    with serving(corpus.db) as address, client(address) as http:
        if CHROMIUM:
            yield from browsing(address, len(corpus.photos))
        require(time_each(partial(click, http), ids)[1] == expected, "the gallery is wrong")
        yield during_indexing(corpus, address, dict(zip(ids, expected, strict=True)))


def first_screen(chromium: Browser, address: str) -> float:
    with chromium.new_context(bypass_csp=True) as context:
        page = context.new_page()
        return timed(lambda: (page.goto(address), page.wait_for_function(_LOADED)))[0]


def browsing(address: str, images: int) -> Iterator[Row]:
    with browser() as chromium:
        seconds = [first_screen(chromium, address) for _ in range(5)]
        yield Row("First screen of the gallery, with its pictures", "s", seconds)
        page = chromium.new_page(bypass_csp=True, viewport={"width": 1920, "height": 1080})
        page.goto(address)
        page.wait_for_function(_LOADED)
        session, share = page.context.new_cdp_session(page), min(1, _SCROLLED / images)
        seconds, elements, heap = [], [], []
        while not (step := timed(lambda: page.evaluate(_NEXT_SCREEN, share)))[1]:
            seconds.append(step[0] + timed(lambda: page.wait_for_function(_LOADED))[0])
            elements.append(page.evaluate("document.querySelectorAll('*').length"))
            if len(seconds) % 20 == 1:
                session.send("HeapProfiler.collectGarbage")
                heap.append(session.send("Runtime.getHeapUsage")["usedSize"] / 1e6)
        yield Row("Each next screen of the first 20,000 photos", "s", seconds)
        yield Row("Most elements on the page meanwhile", "", [max(elements)])
        yield Row("Most script memory meanwhile, MB", "", [max(heap)])


def during_indexing(
    corpus: Corpus, address: str, expected: dict[int, list[tuple[int, float]]]
) -> Row:
    """New photos may join an answer. The old ones must stay, in order, unless pushed out."""
    arrivals = corpus.work / "arrivals"
    arrivals.mkdir(exist_ok=True)
    for number, photo in enumerate(corpus.queries):
        shutil.copyfile(photo, Path(arrivals, f"{number}{photo.suffix}"))

    def keep_asking(indexer: subprocess.Popen[bytes]) -> list[float]:
        seconds: list[float] = []
        with client(address) as http:
            while indexer.poll() is None:
                image = list(expected)[len(seconds) % len(expected)]
                elapsed, found = timed(partial(click, http, image))
                old = [match for match in found if match[0] <= len(corpus.photos)]
                require(len(found) == 10 and old == expected[image][: len(old)], "a wrong answer")
                seconds.append(elapsed)
        return seconds

    command = [CBIR, "index", str(arrivals), "--db", str(corpus.db)]
    try:
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL) as indexer,
            ThreadPoolExecutor(8) as pool,
        ):
            seconds = [each for some in pool.map(keep_asking, [indexer] * 8) for each in some]
        require(indexer.returncode == 0, "indexing failed")
    finally:
        harness.run(CBIR, "forget", arrivals, "--db", corpus.db)
    return Row("k=10 from eight clients during `index`, HTTP", "s", seconds)
