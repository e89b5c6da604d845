"""The gallery's pages, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

from benchmarks import harness
from tests.helpers import photo
from tests.test_duplicates import CAT, fill

pytestmark = pytest.mark.skipif(not harness.CHROMIUM, reason="Chromium is not installed")
MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with harness.browser() as browser:
        yield browser


@pytest.fixture
def page(browser, library):
    with harness.serving(library.path) as address, browser.new_context() as context:
        page, faults, origin = context.new_page(), [], address.partition("?")[0]
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request))
        page.visit = lambda route: page.goto(f"{address}#/{route}")
        page.faults = faults
        yield page
        assert faults == []


def names(page):
    return page.locator(".tile img").evaluate_all("images => images.map(image => image.alt)")


def test_an_empty_library_explains_how_to_index(page):
    page.visit("browse")
    expect(page.locator("main")).to_contain_text("cbir index FOLDER")


def test_browsing_shows_any_name_as_text_at_phone_width(page, library, photos):
    for seed, name in enumerate([MARKUP, "f\udceate", "two\nlines"]):
        (photos / f"{seed}.png").rename(photos / f"{name}.png")
    library.index(photos)
    library.annotations.set(MARKUP, photos / "3.png")
    page.set_viewport_size({"width": 360, "height": 700})
    page.visit("browse")
    expect(page.locator(".tile")).to_have_count(6)
    assert names(page)[3:] == [f"{MARKUP}.png", "f\\xeate.png", "two\\nlines.png"]
    page.locator(".photo").first.focus()
    for key in ("ArrowRight", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("dialog h2")).to_have_text("5.png")
    page.keyboard.press("Escape")
    page.get_by_label("With").select_option("label")
    expect(page.locator(".caption")).to_have_text([MARKUP])
    for route, landmark in (
        ("search?id=1", ".funnel"),
        ("label", ".dock"),
        ("duplicates", ".empty"),
        ("api", "article"),
    ):
        page.visit(route)
        expect(page.locator(landmark)).to_be_visible()
        assert page.locator("html").evaluate("html => html.scrollWidth") <= 360


def test_searching_by_click_upload_and_slider_and_going_back(page, library, photos, tmp_path):
    library.index(photos)
    page.visit("search")
    page.get_by_title("2.png").click()
    expect(page.locator(".funnel")).to_contain_text("240x180")
    ranking = [match.path.name for match in library.query(photos / "2.png").matches]
    assert names(page) == ranking
    expect(page.locator(".bars i").first).to_be_attached()
    page.get_by_label("Epsilon").press("Home")
    expect(page.locator(".tile")).to_have_count(1)
    page.go_back()
    expect(page.locator(".tile")).to_have_count(6)
    photo(4).save(tmp_path / "asked.jpg")
    page.locator("[type=file]").set_input_files(tmp_path / "asked.jpg")
    expect(page.locator(".tile img").first).to_have_attribute("alt", "4.png")
    page.locator("main").evaluate("""main => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(["text"], "notes.jpg"));
        main.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }""")
    expect(page.get_by_role("alert")).to_contain_text("not a JPEG")
    assert "not a JPEG" in page.faults.pop()


def test_labelling_from_nothing_by_keyboard_with_bulk_accept_and_undo(page, library, photos):
    def labelled(count):
        expect(page.locator(".toolbar")).to_contain_text(f"{count} of 6 photos")
        return {each.path.name: each.value for each in library.annotations.export()}

    library.index(photos)
    page.visit("label")
    expect(page.locator(".photo").first).to_be_focused()
    offered = names(page)
    for key in ("Space", "Shift+ArrowRight", *"lcat", "Enter"):
        page.keyboard.press(key)
    assert labelled(2) == dict.fromkeys(offered[:2], "cat")
    page.keyboard.press("1")
    assert labelled(3) == dict.fromkeys(offered[:3], "cat")
    page.get_by_role("button", name="Suggestions").click()
    page.get_by_role("button", name="Accept all").wait_for()
    page.locator(".tile").first.hover()
    expect(page.locator(".voters figure")).to_have_count(3)
    page.get_by_role("button", name="Accept all").click()
    assert len(labelled(6)) == 6
    page.keyboard.press("z")
    assert labelled(3) == dict.fromkeys(offered[:3], "cat")
    page.get_by_label("Field").select_option("score")
    expect(page.get_by_placeholder("Score")).to_be_visible()
    page.locator(".photo").first.click()
    page.keyboard.press("4")
    assert 4 in labelled(1).values()


def test_duplicates_are_shown_exported_and_dismissed(page, library, photos):
    fill(photos, cat=CAT, small=CAT.reduce(2))
    shutil.copy(photos / "0.png", photos / "twin.png")
    library.index(photos)
    page.visit("duplicates")
    expect(page.locator(".group")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_text("Export list").click()
    assert "small.jpg,resized" in download.value.path().read_text()
    cats = page.locator(".group", has_text="Keep: more pixels")
    cats.get_by_role("button", name="Not duplicates").click()
    expect(cats.get_by_role("button", name="Undo")).to_be_visible()
    assert [group.keep.name for group in library.duplicates()] == ["0.png"]
