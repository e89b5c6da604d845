"""Giving values, on every page."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.steps import MARKUP, button, give, labels, names, press, says, select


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
    page.get_by_label("Field", exact=True).select_option("score")
    expect(page.locator(".tile")).to_have_count(6)
    page.locator(".photo").first.click()
    page.keyboard.press("4")
    assert 4 in labelled(1).values()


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
    page.get_by_role("button", name="Change to cat").first.click()
    expect(conflicts).to_have_count(2)
    assert labels(library) == cats | given | {"1.png": "cat"}
    press(page, "z", "z")
    expect(page.locator(".tile")).to_have_count(3)
    expect(conflicts).to_have_count(0)
    assert labels(library) == {"0.png": "cat"} | given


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
    page.keyboard.press("k")
    says(page, f"Saved: keeping {before[0]}")
    assert [each.path.name for each in library.audit(only="suspect")] == before[1:]
    page.keyboard.press("z")
    says(page, "Undid")
    expect(page.locator(".tile")).to_have_count(len(before))
    give(page, before[0], "Cat")
    expect(page.locator(".dock [role=status]")).to_contain_text("“Cat” differs from “cat”")


@pytest.mark.parametrize("route", ["browse?with=label&label=rosse", "search?id=1&with=label"])
def test_a_label_can_be_changed_wherever_its_photo_is_shown(page, library, photos, route):
    library.index(photos)
    library.annotations.set("rosse", photos / "1.png", photos / "2.png")
    page.visit(route)
    expect(page.locator(".caption", has_text="rosse")).to_have_count(2)
    press(page, "Control+a", *"lrose", "Enter")
    says(page, "“rose” for 2 photos")
    page.get_by_title("2.png").click()
    press(page, "x")
    says(page, "clearing 2.png")
    assert labels(library) == {"1.png": "rose"}


def test_values_that_were_off_the_screen_are_not_overwritten_unasked(many, library, page):
    library.annotations.update("label", {1: "seen", 700: "unseen", 701: "unseen"})
    page.visit("browse")
    expect(page.locator(".caption")).to_have_text("seen")
    press(page, "Control+a", *"lall", "Enter")
    says(page, "802 photos")
    assert library.images.labels() == {"unseen": 2, "all": 802}
    button(page, "Change them all").click()
    says(page, "overwriting 2 photos")
    assert library.images.labels() == {"all": 804}


def test_labels_are_renamed_merged_and_removed_and_each_is_undone(page, library, photos):
    library.index(photos)
    library.annotations.update("label", {1: "rosse", 2: "rose", 3: "junk"})
    before = labels(library)
    page.visit("browse")
    button(page, "Edit labels…").click()
    for old, new, verb in (("rosse", "rose", "Merge"), ("rose", "roses", "Rename")):
        row = page.locator(".labels li", has=page.get_by_label(f"Name of {old}", exact=True))
        row.get_by_role("textbox").fill(new)
        row.get_by_role("button", name=verb).click()
        expect(row).to_have_count(0)
    button(page, "Remove junk").click()
    expect(page.locator(".labels li")).to_have_count(1)
    assert labels(library) == {"0.png": "roses", "1.png": "roses"}
    press(page, "Escape")
    for undone in ("removing “junk”", "renaming “rose”", "merging “rosse”"):
        press(page, "z")
        says(page, f"Undid: {undone}")
    assert labels(library) == before


def test_a_new_field_holds_scores_or_keywords(page, library, photos):
    library.index(photos)
    page.visit("browse")
    for name, kind, keys in (("Rating", "Scores", "4"), ("Tags", "Keywords", "lsun\nlsea\n")):
        page.get_by_label("Field", exact=True).select_option(label="New…")
        page.get_by_label("Name").fill(name)
        page.get_by_label(kind).check()
        button(page, "Add field").click()
        expect(page.get_by_label("Field", exact=True)).to_have_value(name.lower())
        select(page, "2.png")
        page.keyboard.type(keys)
        says(page, f"in “{name.lower()}”")
    says(page, "“sea”")
    assert library.images.get([3])[0].annotations == {"rating": 4, "tags": ("sea", "sun")}
    page.get_by_label("Keyword", exact=True).fill("sea")
    button(page, "Remove").click()
    says(page, "taking “sea” off")
    page.visit("label?field=tags&list=open")
    button(page, "Accept all").click()
    says(page, "5 photos")
    assert library.images.labels("tags") == {"sun": 6}


def test_number_keys_keep_their_labels(page, library, photos):
    library.index(photos)
    library.annotations.update("label", {1: "cat", 2: "dog", 3: "5"})
    page.visit("browse")
    chips = page.locator(".chips button")
    expect(chips).to_have_text(["1cat", "2dog", "55"])
    library.annotations.update("label", {1: "ant", 6: "cat"})
    page.reload()
    expect(chips).to_have_text(["1cat", "2dog", "3ant", "55"])
    button(page, "Edit labels…").click()
    button(page, "Remove cat").click()
    expect(chips).to_have_count(3)
    page.get_by_label("Name of ant").fill("bee")
    press(page, "Enter")
    expect(chips).to_have_text(["2dog", "3bee", "55"])
    press(page, "Escape", "z")
    expect(chips).to_have_text(["2dog", "3ant", "55"])


def test_a_double_click_on_accept_all_accepts_one_group(many, library, page):
    library.annotations.update("label", {1: "cat", 2: "dog"})
    page.visit("label?list=open&taken=2010")
    group = page.locator(".section span").first.text_content()
    button(page, "Accept all").first.click(click_count=1)
    says(page, "Saved")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press(page, "z")  # it would undo a second group, and leave the first
    says(page, "Undid")
    assert library.images.labels() == {"cat": 1, "dog": 1}
    expect(page.locator(".section span").first).to_have_text(group)
