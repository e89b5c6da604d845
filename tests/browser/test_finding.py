"""The gallery's searches by words and examples, and the spaces that it offers to build."""

import os
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cbir.spaces.models.dinov2 import Dinov2
from cbir.web.builds import Builds
from support.gallery import client, serving
from tests.helpers import encoded, photo, sql

MARKUP = "<img src=x onerror=alert(1)> & a=b#c"


class Hub(BaseHTTPRequestHandler):
    """Serves DINOv2's weights. It pauses after 3 MB, until `proceed` is set."""

    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.down:
            self.send_error(503)
            return
        self.send_response(200)
        self.end_headers()
        with suppress(ConnectionError), (self.server.folder / Path(self.path).name).open("rb") as f:
            self.wfile.write(f.read(3_000_000))
            self.server.proceed.wait(60)
            shutil.copyfileobj(f, self.wfile)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(models):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.requests = Dinov2.checkpoint.folder, []
        server.down, server.proceed = False, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.proceed.set()
        server.shutdown()


@contextmanager
def serving_without_models(library, hub):
    folder = library.path.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CBIR_MODELS", os.fspath(folder / "models"))
        patch.setenv("HF_HUB_CACHE", os.fspath(folder / "hub"))
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.delenv("HF_HUB_OFFLINE", raising=False)
        with serving(library.path) as address:
            yield address


@contextmanager
def visiting(browser, address):
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(address)
        yield page
        assert faults == []


def wait_for_build(http, space, reached):
    deadline = time.monotonic() + 60
    while not reached(state := http.get(f"builds/{space}").json()):
        assert time.monotonic() < deadline, state
        time.sleep(0.05)
    return state


def expect_results(page, result):
    wanted = [each.path.name for each in result.matches]
    expect(page.locator(".tile")).to_have_count(len(wanted))
    for image, name in zip(page.locator(".tile img").all(), wanted, strict=True):
        expect(image).to_have_attribute("alt", name)


def test_only_the_button_downloads_a_model_and_it_does_so_for_a_built_space(library, photos, hub):
    library.index(photos, space="semantic")
    library.annotations.update("label", {1: "cat", 2: "dog"})
    shutil.rmtree(photos)
    hub.proceed.set()
    with serving_without_models(library, hub) as address, client(address) as http:
        best = http.get("spaces").json()[0]
        assert (best["name"], best["built"], best["download"]) == ("semantic", True, 88_249_960)
        found = http.get("find", params={"like": [1, 2], "unlike": 3, "k": 2}).json()["matches"]
        one, two, three = map(library.images.pixels, (1, 2, 3))
        others = [m for m in library.find(like=[one, two], unlike=three).matches if m.id > 3]
        assert [(each["photo"]["id"], each["distance"]) for each in found] == [
            (match.id, match.distance) for match in others[:2]
        ]
        key = http.post("uploads", content=encoded(photo(30), "PNG")).json()["key"]
        for asked in ({"upload": key}, {"words": "a dog"}):
            assert http.get("find", params=asked).status_code == 409
        for bad, message in (({"words": ""}, "no words"), ({"unlike": 1}, "say what to find")):
            assert message in http.get("find", params=bad).json()["detail"]
        assert http.get("search", params={"upload": key, "space": "semantic"}).status_code == 400
        assert hub.requests == []
        http.post("builds/semantic").raise_for_status()
        assert wait_for_build(http, "semantic", lambda state: not state["running"])["error"] is None
        assert len(http.get("find", params={"upload": key}).json()["matches"]) == 6


def test_catching_up_downloads_nothing_and_a_stalled_download_does_not_hold_the_server(
    library, photos, hub
):
    library.index(photos, space="semantic")
    sql(library.path, "UPDATE spaces SET built_through = 4 WHERE name = 'semantic'")
    with serving_without_models(library, hub) as address, client(address) as http:
        assert "not on this machine" in http.post("build?space=semantic").json()["detail"]
        http.post("duplicates/scan", json={"strictness": "similar"}).raise_for_status()
        assert hub.requests == []
        for _ in range(2):
            assert http.post("builds/semantic").json()["running"]
        assert wait_for_build(http, "semantic", lambda state: state["done"] >= 2)["total"] == 89
        assert http.post("build?space=appearance").status_code == 409
    assert len(hub.requests) == 1


def test_stopping_ends_a_build_at_its_next_report():
    def minute_of_work(progress):
        for done in range(6000):
            progress("Working", done, 6000)
            time.sleep(0.01)

    builds = Builds(threading.Event())
    builds.start("text", minute_of_work)
    builds.stop()
    assert (builds.running(), builds.state("text").error) == ([], "the gallery is shutting down")


def test_a_better_space_is_offered_retried_followed_after_a_reload_and_used(
    browser, library, photos, hub
):
    library.index(photos)
    hub.down = True
    with (
        serving_without_models(library, hub) as address,
        visiting(browser, f"{address}#/search?id=1") as page,
    ):
        expect(page.get_by_label("Space")).to_have_value("pixels")
        expect(page.locator(".offer")).to_contain_text("6 photos. Its model is a download of 89 MB")
        assert hub.requests == []
        page.get_by_role("button", name="Download and build").click()
        expect(page.get_by_role("alert")).to_contain_text("Cannot download the model")
        hub.down = False
        page.get_by_role("button", name="Try again").dblclick()
        expect(page.locator(".offer")).to_contain_text("of 89, about")
        page.get_by_role("link", name="Label").click()
        expect(page.locator(".sheet .tile")).to_have_count(6)
        expect(page.get_by_role("alert")).to_have_count(0)
        page.go_back()
        page.reload()
        expect(page.locator(".offer")).to_contain_text("3 of 89")
        hub.proceed.set()
        expect(page.get_by_label("Space")).to_have_value("semantic")
        expect(page.locator(".offer")).to_have_count(0)
        expect_results(page, library.query(library.images.pixels(1), space="semantic"))
        assert len(hub.requests) == 2


def test_words_and_examples_make_one_search_that_lives_at_its_address(
    browser, library, photos, models
):
    def search(words):
        page.get_by_role("searchbox").fill(words)
        page.keyboard.press("Enter")

    def press(button, name):
        page.locator(".tile", has=page.get_by_alt_text(name)).get_by_label(button).click()

    library.index(photos)
    like, unlike = photos / "1.png", photos / "2.png"
    with serving(library.path) as address, visiting(browser, address) as page:
        search("")
        expect(page.get_by_role("alert")).to_contain_text("There are no words")
        search(MARKUP)
        page.get_by_role("button", name="Build").click()
        expect(page.locator(".funnel")).to_be_visible()
        expect(page.locator(".terms span")).to_have_text(MARKUP)
        expect_results(page, library.find(MARKUP))
        press("More like this", like.name)
        expect_results(page, library.find(MARKUP, like=like))
        press("Less like this", unlike.name)
        page.reload()
        expect_results(page, library.find(MARKUP, like=like, unlike=unlike))
        expect(page.get_by_role("searchbox")).to_have_value(MARKUP)
        page.get_by_label("Remove the words").click()
        expect(page.locator(".better")).to_contain_text("semantic")
        expect_results(page, library.find(like=like, unlike=unlike, space="text"))
        page.get_by_role("list", name="Like", exact=True).get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("Say what to find")
        page.go_back()
        expect(page.locator(".tile")).to_have_count(4)
        search("dog " * 100)
        expect(page.get_by_role("alert")).to_contain_text("too long")
