"""Browsing, searching and the frame around every page."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.steps import MARKUP, button, names, press, says, tap
from tests.helpers import photo
from tests.pictures import CAT, fill


def test_an_empty_library_explains_how_to_index(page):
    page.visit("browse")
    expect(page.locator("main")).to_contain_text("cbir index FOLDER")


def test_browsing_can_be_filtered(page, library, photos):
    library.index(photos)
    library.annotations.set(4, photos / "3.png", field="rating")
    page.visit("browse")
    expect(page.locator(".tile")).to_have_count(6)
    page.get_by_label("Where").fill("rating>=4")
    page.keyboard.press("Enter")
    expect(page.locator(".tile")).to_have_count(1)
    assert names(page) == ["3.png"]


def test_browsing_shows_any_name_as_text_at_phone_width(page, library, photos):
    for seed, name in enumerate([MARKUP, "f\udceate", "two\nlines"]):
        (photos / f"{seed}.png").rename(photos / f"{name}.png")
    library.index(photos)
    library.annotations.set(MARKUP, photos / "3.png")
    page.set_viewport_size({"width": 360, "height": 700})
    page.visit("browse")
    expect(page.locator(".tile")).to_have_count(6)
    assert names(page)[3:] == [f"{MARKUP}.png", "f\\xeate.png", "two\\nlines.png"]
    press(page, "ArrowRight", "ArrowRight", "Enter", "ArrowRight")
    expect(page.locator("dialog h2")).to_have_text("5.png")
    page.keyboard.press("Escape")
    button(page, "Filters").click()
    page.get_by_label("With").select_option("label")
    expect(page.locator(".caption")).to_have_text([MARKUP])
    for route, landmark in (
        ("search?id=1", ".funnel"),
        ("label", ".dock"),
        ("duplicates", ".groups + .empty"),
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


def test_a_dragged_box_finds_the_photos_that_show_that_part(page, library, tmp_path):
    collage = photo(0, (900, 600))
    collage.paste(CAT.crop((60, 40, 400, 300)), (450, 300))
    library.index(fill(tmp_path / "p", a=collage, cat=CAT, other=photo(1)))
    page.visit("browse")
    page.get_by_title("a.jpg").click()
    frame = page.locator(".frame:visible").bounding_box()
    for share, click in ((0.52, page.mouse.down), (0.86, page.mouse.up)):
        page.mouse.move(frame["x"] + share * frame["width"], frame["y"] + share * frame["height"])
        click()
    page.get_by_role("button", name="Find this part").click()
    expect(page.locator("main h2")).to_contain_text("with this in it")
    assert "cat.jpg" in names(page)


@pytest.mark.parametrize("route", ["label", "search?id=1&space=appearance"])
def test_a_page_builds_the_space_that_it_needs(page, library, photos, route):
    library.index(photos)
    page.visit(route)
    expect(page.locator(".tile")).to_have_count(6)
    assert list(library.info().spaces) == ["appearance"]


def test_folders_are_nested_in_the_menu_and_filter_the_photos(page, library, photos):
    (photos / "inner").mkdir()
    (photos / "0.png").rename(photos / "inner" / "0.png")
    library.index(photos)
    page.visit("browse")
    options = page.get_by_label("Folder").locator("option")
    expect(options).to_have_count(3)
    assert options.all_text_contents()[1:] == [f"{photos} (6)", "\u2003inner (1)"]
    page.get_by_label("Folder").select_option(index=2)
    expect(page.locator(".tile")).to_have_count(1)


def test_a_radius_is_typed_and_its_total_and_the_rest_are_given(many, library, page):
    wanted = library.query(library.images.pixels(1), 793).matches
    page.visit("search?id=1&space=pixels")
    button(page, "Within ε").click()
    page.get_by_label("Radius").clear()
    page.keyboard.type(str(wanted[-1].distance))
    press(page, "Enter")
    expect(page.locator(".heading")).to_contain_text("793 photos")
    page.locator(".heading").click()
    press(page, "End")
    expect(page.get_by_title(wanted[-1].path.name)).to_be_focused()


def test_browse_sorts_and_jumps_by_date(many, page):
    page.visit("browse?taken=..2016")
    page.get_by_label("Sort").select_option("newest")
    expect(page.locator(".section").first).to_have_text("June 2016")
    page.get_by_label("Jump to").select_option(label="June 2012 (100)")
    expect(page.get_by_role("heading", name="June 2012")).to_be_in_viewport()
    expect(page.get_by_title("201.jpg")).to_be_focused()


@pytest.mark.parametrize("route", ["label?list=useful", "label?list=open", "search?id=1"])
def test_every_page_takes_the_filters(many, library, page, route):
    library.annotations.update("label", {1: "cat", 2: "dog", 803: "dog"})
    page.visit(route)
    page.get_by_label("Taken").fill("2018")
    press(page, "Enter")
    expected = {"801.jpg", "802.jpg", "804.jpg", *["803.jpg"] * route.startswith("search")}
    expect(page.locator(".tile")).to_have_count(len(expected))
    assert set(names(page)) == expected


def test_thumbnails_are_sharp_on_a_dense_screen_and_for_a_panorama(library, open_page, tmp_path):
    library.index(fill(tmp_path / "p", wide=photo(0, (3000, 700)), tall=photo(1, (900, 1400))))
    page = open_page(device_scale_factor=2)
    page.visit("browse")
    for name, side in (("wide.jpg", "width"), ("tall.jpg", "height")):
        image = page.get_by_alt_text(name)
        expect(image).to_have_attribute("src", re.compile("^blob:"))
        held = image.evaluate(f"async image => (await image.decode(), image.natural{side.title()})")
        assert held >= 2 * image.bounding_box()[side]


CUT_OFF = """() => [...document.querySelectorAll("a, button, input, select, h2, dd, .tile")]
    .filter((each) => each.checkVisibility() && !each.closest(".chips"))
    .filter((each) => each.getBoundingClientRect().right > document.body.clientWidth + 0.5)
    .map((each) => each.outerHTML)"""


def test_at_320_pixels_nothing_is_cut_off_and_a_finger_is_enough(library, open_page, photos):
    shutil.copy(photos / "0.png", photos / "twin.png")
    library.index(photos)
    library.annotations.set("a label that is rather long for a phone", photos / "1.png")
    page = open_page(viewport={"width": 320, "height": 640}, has_touch=True)
    for route, landmark in (
        ("duplicates", ".card"),
        ("api", "article"),
        ("label?list=open", ".section"),
        ("browse?view=1", ".viewer h2"),
        ("search?id=1", ".funnel"),
    ):
        page.visit(route)
        page.locator(landmark).first.wait_for()
        assert page.evaluate(CUT_OFF) == []
    assert (
        page.locator(".tile").first.bounding_box()["y"] < page.locator("aside").bounding_box()["y"]
    )
    tap(page.get_by_role("link", name="Browse"))
    tap(button(page, "Filters"))
    tap(page.locator(".tile", has=page.get_by_title("2.png")).get_by_label("Select"))
    tap(page.get_by_title("3.png"))
    assert page.evaluate(CUT_OFF) == []
    page.get_by_label("Label", exact=True).fill("cat")
    tap(button(page, "Give"))
    says(page, "“cat” for 2 photos")
    tap(button(page, "Undo"))
    says(page, "Undid")


def test_the_api_page_gives_defaults_and_limits(page):
    page.visit("api")
    expect(page.locator("article")).to_contain_text("default 100, at least 1, at most 1,000")
