"""The gallery's pages, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

from support import gallery
from tests.helpers import photo
from tests.pictures import CAT, fill

pytestmark = pytest.mark.skipif(not gallery.CHROMIUM, reason="Chromium is not installed")
MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with gallery.browser() as browser:
        yield browser


@pytest.fixture
def page(browser, library):
    with gallery.serving(library.path) as address, browser.new_context() as context:
        page, faults, origin = context.new_page(), [], address.partition("?")[0]
        context.on("weberror", lambda raised: faults.append(raised.error.message))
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
    expect(cats).to_contain_text(f"{photos}/")
    cats.get_by_role("button", name="Not duplicates").dblclick()
    expect(page.locator(".toolbar")).to_contain_text("1 group,")
    assert [group.keep.name for group in library.duplicates()] == ["0.png"]
    page.get_by_role("button", name="Dismissed").click()
    page.get_by_role("button", name="Restore").click()
    expect(page.locator("main")).to_contain_text("Nothing is dismissed")
    assert len(library.duplicates()) == 2


def test_a_group_is_compared_rearranged_and_moved(page, library, tmp_path):
    folder = fill(tmp_path / "p", cat=CAT, small=CAT.reduce(2), grey=CAT.convert("L"))
    library.index(folder)
    page.visit("duplicates")
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("button", name="Full size").click()
    expect(page.locator(".pane img").first).to_have_js_property("naturalWidth", CAT.width)
    page.keyboard.press("Escape")
    page.locator(".tile", has_text="grey.jpg").get_by_text("Take out").click()
    expect(page.locator(".tile")).to_have_count(2)
    page.get_by_text("Keep this").click()
    expect(page.locator(".keeper")).to_contain_text("small.jpg")
    page.get_by_text("Move the surplus").click()
    page.get_by_label("Folder").fill(str(tmp_path / "surplus"))
    page.keyboard.press("Enter")
    expect(page.locator(".plan")).to_contain_text("surplus/cat.jpg")
    assert (folder / "cat.jpg").exists()
    page.get_by_role("button", name="Move 1 file").click()
    expect(page.locator("main")).to_contain_text("No duplicates")
    assert sorted(path.name for path in folder.iterdir()) == ["grey.jpg", "small.jpg"]


def test_more_skips_no_group_after_dismissals(page, library, tmp_path):
    for seed in range(103):
        photo(seed, (32, 24)).save(first := tmp_path / f"{seed}.png")
        shutil.copy(first, tmp_path / f"{seed} copy.png")
    library.index(tmp_path)
    page.visit("duplicates?strictness=identical")
    expect(page.locator(".group")).to_have_count(100)
    seen = set(names(page))
    for left in (102, 101):
        page.get_by_role("button", name="Not duplicates").first.click()
        expect(page.locator(".toolbar")).to_contain_text(f"{left} groups")
    seen.update(names(page))
    page.get_by_role("button", name="More").click()
    expect(page.locator(".group")).to_have_count(1)
    assert len(seen | set(names(page))) == 206


def test_a_dragged_box_finds_the_photos_that_show_that_part(page, library, tmp_path):
    collage = photo(0, (900, 600))
    collage.paste(CAT.crop((60, 40, 400, 300)), (450, 300))
    library.index(fill(tmp_path / "p", a=collage, cat=CAT, other=photo(1)))
    page.visit("browse")
    page.get_by_title("a.jpg").click()
    frame = page.locator(".frame").bounding_box()
    for share, press in ((0.52, page.mouse.down), (0.86, page.mouse.up)):
        page.mouse.move(frame["x"] + share * frame["width"], frame["y"] + share * frame["height"])
        press()
    page.get_by_role("button", name="Find this part").click()
    expect(page.locator("main h2")).to_contain_text("with this in it")
    assert "cat.jpg" in names(page)


def labels(library):
    return {each.path.name: each.value for each in library.annotations.export()}


def give(page, name, label):
    page.get_by_title(name).click()
    page.get_by_label("Label", exact=True).fill(label)
    with page.expect_response("**/api/annotations?*"):
        page.keyboard.press("Enter")


@pytest.fixture
def suggesting(page, library, photos):
    """The Suggestions list, with 0.png known to be a cat, and twin.png identical to 5.png."""
    shutil.copy(photos / "5.png", photos / "twin.png")
    library.index(photos)
    library.annotations.set("cat", photos / "0.png")
    page.visit("label?list=open")
    expect(page.locator(".tile")).to_have_count(6)
    return page


def test_accept_all_keeps_what_another_tab_labelled_and_saves_the_rest(suggesting, library):
    page, other = suggesting, suggesting.context.new_page()
    other.goto(page.url)
    given = {"1.png": "dog", "2.png": MARKUP, "3.png": "fox"}
    for name, label in given.items():
        give(other, name, label)
    page.get_by_role("button", name="Accept all").click()
    conflicts = page.locator("#conflicts li span")
    expect(conflicts).to_have_text([f"{n} now has the label {v}" for n, v in given.items()])
    cats = dict.fromkeys(["0.png", "4.png", "5.png", "twin.png"], "cat")
    assert labels(library) == cats | given
    expect(page.locator("main")).to_contain_text("All done")
    page.keyboard.press("z")
    expect(page.locator(".tile")).to_have_count(3)
    assert labels(library) == {"0.png": "cat"} | given
    with page.expect_response("**/api/annotations?*"):
        page.get_by_role("button", name="Change to cat").first.click()
    expect(conflicts).to_have_count(2)
    assert labels(library) == given | {"0.png": "cat", "1.png": "cat"}


def test_accept_all_keeps_a_label_given_through_an_identical_file(suggesting, library):
    give(suggesting, "5.png", "dog")
    suggesting.get_by_role("button", name="Accept all").click()
    expect(suggesting.locator("#conflicts li span")).to_have_text("twin.png now has the label dog")
    cats = {f"{n}.png": "cat" for n in range(5)}
    assert labels(library) == cats | {"5.png": "dog", "twin.png": "dog"}


def test_undo_leaves_a_later_label_and_undoes_the_rest(suggesting, library, photos):
    suggesting.get_by_role("button", name="Accept all").click()
    expect(suggesting.locator("main")).to_contain_text("All done")
    library.annotations.set("later", photos / "2.png")
    suggesting.keyboard.press("z")
    expect(suggesting.locator("#conflicts li span")).to_have_text("2.png now has the label later")
    assert labels(library) == {"0.png": "cat", "2.png": "later"}


def test_a_suspect_label_that_is_on_show_can_be_replaced(page, library, photos):
    library.index(photos)
    library.annotations.set("cat", photos)
    library.annotations.set("dog", photos / "0.png", photos / "1.png")
    page.visit("label?list=suspect")
    expect(page.locator(".photo").first).to_be_focused()
    name = names(page)[0]
    give(page, name, "fox")
    assert labels(library)[name] == "fox"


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


def test_a_suspect_that_is_kept_stays_away_until_that_is_undone(page, library, photos):
    (photos / "twin.png").write_bytes((photos / "0.png").read_bytes())
    library.index(photos)
    library.annotations.set("cat", photos)
    library.annotations.set("dog", photos / "0.png", photos / "1.png")
    page.visit("label?list=suspect")
    expect(page.locator(".photo").first).to_be_focused()
    before = names(page)
    assert "0.png" in before
    expect(page.locator(".tile", has_text="dog → dog")).to_have_count(0)
    with page.expect_response(lambda response: response.request.method == "PUT"):
        page.keyboard.press("k")
    assert [each.path.name for each in library.audit(only="suspect")] == before[1:]
    page.keyboard.press("z")
    expect(page.locator(".tile")).to_have_count(len(before))
    give(page, before[0], "Cat")
    expect(page.locator(".dock [role=status]")).to_contain_text("“Cat” differs from “cat”")
