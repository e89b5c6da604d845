"""The gallery says what happened, and goes on."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import SAVING, Line, button, labels, names, press, says, scroll_to, select


def test_an_unsaved_photo_stays_and_a_failed_save_or_undo_is_tried_again(page, library, photos):
    library.index(photos)
    library.annotations.set("cat", photos / "0.png")
    server, saving = Line(page, "**/api/**"), Line(page, SAVING)
    page.visit("label")
    expect(page.locator(".photo").first).to_be_focused()
    expect(page.locator(".caption", has_text="cat")).to_have_count(5)
    server.is_cut = True
    press(page, "1", "1")
    expect(page.locator(".unsaved")).to_have_count(2)
    expect(page.locator(".tile")).to_have_count(5)
    expect(page.locator(".notices")).to_contain_text("not answering")
    server.is_cut = False
    expect(page.locator(".notices")).to_be_empty()
    button(page, "Try again").click()
    expect(page.locator(".tile")).to_have_count(3)
    expect(page.locator(".toolbar")).to_contain_text("3 of 6 photos")
    saving.is_cut = True
    press(page, "z")
    says(page, "Not undone")
    saving.is_cut = False
    press(page, "z")
    says(page, ".png, in “label”")
    says(page, "Undid: “cat” for")
    assert len(labels(library)) == 2


def test_a_failed_request_does_not_end_the_scroll(many, page):
    listing = Line(page, "**/api/photos?*")
    page.visit("browse")
    scroll_to(page, 10)
    listing.is_cut = True
    with page.expect_event("requestfailed", lambda request: "/api/photos?" in request.url):
        page.evaluate("scrollTo(0, document.querySelector('.grid').offsetHeight / 2)")
    listing.is_cut = False
    scroll_to(page, 400)
    assert "400.jpg" in names(page)


def test_a_damaged_or_missing_file_is_suggested_for_and_said_to_be_so(page, library, photos):
    library.index(photos)
    library.annotations.set("cat", photos / "0.png")
    (photos / "1.png").write_bytes(b"damaged")
    (photos / "2.png").unlink()
    page.visit("label?list=open")
    expect(page.locator(".caption", has_text="cat")).to_have_count(5)
    page.visit("browse?view=2")
    expect(page.locator(".stand-in")).to_contain_text("has changed")
    press(page, "ArrowRight")
    expect(page.locator(".stand-in")).to_contain_text("is missing")


def test_the_counter_counts_identical_files_on_both_sides(page, library, photos):
    (photos / "twin.png").write_bytes((photos / "0.png").read_bytes())
    library.index(photos)
    library.annotations.set("cat", photos)
    page.visit("label")
    expect(page.locator("main")).to_contain_text("All done")
    expect(page.locator(".toolbar")).to_contain_text("7 of 7 photos")


@pytest.mark.parametrize(
    ("route", "control", "mended"),
    [("search?id=1&k=0", "k", "3"), ("browse?taken=june", "Taken", "")],
)
def test_a_bad_setting_can_be_mended_and_its_error_goes(
    page, library, photos, route, control, mended
):
    library.index(photos)
    page.visit(route)
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label(control, exact=True).fill(mended)
    press(page, "Enter")
    expect(page.locator(".tile")).to_have_count(int(mended or 6))
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_stale_address_leaves_a_page(page, library, photos):
    library.index(photos)
    page.visit("browse?view=999")
    expect(page.locator(".tile")).to_have_count(6)
    for route in ("search?id=999", "originals?upload=gone", "duplicates?strictness=x&offset=y"):
        page.visit(route)
        expect(page.get_by_role("alert")).to_contain_text("Cannot")
    page.goto(page.url.replace("token=", "token=old"))
    expect(page.locator("h2")).to_have_text("This address does not work")


def test_an_unsaved_change_outlasts_a_reload_and_is_shown_on_every_page(page, library, photos):
    library.index(photos)
    saving = Line(page, SAVING)
    page.visit("browse")
    select(page, "2.png")
    saving.is_cut = True
    page.keyboard.type("lcat\n")
    expect(page.locator(".unsaved")).to_have_count(1)
    saving.is_cut = False
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Duplicates").click()
    page.reload()
    with page.expect_response(SAVING):
        button(page, "Try again").click()
    assert labels(library) == {"2.png": "cat"}


def test_a_decimal_comma_is_read_and_an_ambiguous_one_refused(page, library, photos):
    library.index(photos)
    library.annotations.set(1, photos / "0.png")
    page.visit("browse")
    select(page, "2.png")
    page.keyboard.type("l4,500\n")
    expect(page.get_by_label("Score", exact=True)).to_have_value("4,500")
    press(page, "Backspace", "Backspace", "Enter")
    says(page, "Saved")
    assert labels(library) == {"0.png": 1, "2.png": 4.5}
