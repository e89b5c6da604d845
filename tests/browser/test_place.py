"""The gallery keeps the user's place, focus and typing."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import button, labels, names, press, says, scroll_to
from tests.helpers import write_photos

HOLD_RIGHT = """async (times) => {
    for (let n = 0; n < times; n++) {
        const held = { key: "ArrowRight", repeat: true, bubbles: true };
        document.activeElement.dispatchEvent(new KeyboardEvent("keydown", held));
        await new Promise((resolve) => setTimeout(resolve));
    }
}"""


def test_holding_right_reaches_the_last_photo_and_closes_onto_it(many, page):
    large = []
    page.on("request", lambda request: "/large" in request.url and large.append(request))
    page.visit("browse")
    page.get_by_title("001.jpg").click()
    expect(page.locator(".counter")).to_have_text("1 of 804")
    page.evaluate(HOLD_RIGHT, 810)
    expect(page.locator(".counter")).to_have_text("804 of 804")
    expect(page.locator(".viewer h2")).to_have_text("804.jpg")
    assert len(large) < 200
    press(page, "Escape")
    expect(page.get_by_title("804.jpg")).to_be_focused()
    expect(page.get_by_title("804.jpg")).to_be_in_viewport()


def test_the_larger_view_shows_the_thumbnail_at_once_and_fetches_its_neighbours(many, page):
    held = []
    page.route("**/large?*", lambda route: held.append(route))
    page.visit("browse?view=5")
    expect(page.locator(".stage img:visible")).to_have_js_property("naturalWidth", 240)
    page.unroute("**/large?*")
    press(page, "End", "ArrowLeft")
    expect(page.locator(".stage img[src^=blob]")).to_have_count(3)


def test_back_closes_the_larger_view_and_then_finds_the_same_place(many, library, page):
    library.annotations.update("label", {1: "which makes the bar of filters wrap"})
    page.visit("browse")
    scroll_to(page, 500)
    tile = page.get_by_title("500.jpg")
    tile.click()
    top = tile.bounding_box()["y"]
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    tile.click()
    button(page, "Find similar").click()
    expect(page.locator(".funnel")).to_be_visible()
    for step in (page.go_back, page.reload):
        step()
        expect(page.get_by_label("Folder").locator("option")).to_have_count(2)
        expect(tile).to_be_in_viewport()
        for _ in range(3):
            page.evaluate("new Promise(requestAnimationFrame)")
        assert tile.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_indexing_shifts_nothing_and_what_is_new_is_offered(many, library, page, tmp_path):
    page.visit("browse")
    scroll_to(page, 100)
    write_photos(tmp_path / "new", 30, first=1000)
    library.index(tmp_path / "new")
    expect(page.locator(".toast")).to_contain_text("30 new photos")
    scroll_to(page, 300)
    numbers = [int(name[:3]) for name in names(page)]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert len(numbers) < 100
    button(page, "Update the list").click()
    expect(page.locator(".toolbar")).to_contain_text("834 photos")
    expect(page.get_by_title("300.jpg")).to_be_in_viewport()


def test_the_key_after_an_undo_is_for_the_restored_photo(many, library, page):
    library.annotations.update("label", {803: "cat", 804: "dog"})
    page.visit("label?list=open")
    expect(page.locator(".photo").first).to_be_focused()
    press(page, "End")
    name = page.locator(".current img").get_attribute("alt")
    press(page, "1", "Home", "z", "2")
    says(page, "Saved: “dog”")
    assert labels(library) == {"803.jpg": "cat", "804.jpg": "dog", name: "dog"}


def test_a_redraw_takes_neither_the_focus_nor_the_text(page, library, photos):
    library.index(photos)
    library.annotations.update("rating", {1: 4, 2: 4.5, 3: 5}, "score")
    page.visit("browse?with=rating")
    page.get_by_label("From").fill("4")
    press(page, "Enter")
    page.keyboard.type(".")
    expect(page.locator(".sheet:not(.stale) .tile")).to_have_count(3)
    press(page, "5", "Enter")
    expect(page.locator(".tile")).to_have_count(2)
    expect(page.get_by_label("From")).to_have_value("4.5")
    page.visit("label?field=label")
    expect(page.locator(".tile")).to_have_count(6)
    box = page.get_by_label("Label", exact=True)
    button(page, "Select all").click()
    box.click()
    page.keyboard.type("cat\nze")
    expect(page.locator("main")).to_contain_text("All done")
    page.keyboard.type("bra")
    expect(box).to_have_value("zebra")
    assert library.images.labels("label") == {"cat": 6}


def test_an_undo_leads_back_to_its_page_field_and_photo(many, library, page):
    library.annotations.update("label", {803: "cat", 804: "dog"})
    page.visit("label?list=open")
    expect(page.locator(".photo").first).to_be_focused()
    press(page, "End")
    name = page.locator(".current img").get_attribute("alt")
    press(page, "1")
    says(page, f"“cat” for {name}")
    page.get_by_role("link", name="Browse").click()
    page.get_by_label("Sort").wait_for()
    page.get_by_label("Field", exact=True).select_option("score")
    press(page, "z")
    expect(page.get_by_title(name)).to_be_focused()
    press(page, "2")
    says(page, f"Saved: “dog” for {name}, in “label”")
