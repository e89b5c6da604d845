"""Reviewing duplicates."""

import shutil

from playwright.sync_api import expect

from tests.browser.steps import exported, names
from tests.helpers import photo
from tests.pictures import CAT, fill


def test_duplicates_are_shown_exported_and_dismissed(page, library, photos):
    fill(photos, cat=CAT, small=CAT.reduce(2))
    shutil.copy(photos / "0.png", photos / "twin.png")
    library.index(photos)
    page.visit("duplicates")
    expect(page.locator(".group")).to_have_count(2)
    assert "small.jpg,resized" in exported(page)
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
    page.locator(".card", has_text="grey.jpg").get_by_text("Take out").click()
    expect(page.locator(".card")).to_have_count(2)
    page.get_by_text("Keep this").click()
    expect(page.locator(".keeper")).to_contain_text("small.jpg")
    page.get_by_text("Move the surplus").click()
    page.get_by_role("textbox", name="Folder").fill(str(tmp_path / "surplus"))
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


def test_duplicates_take_the_filters(page, library, photos):
    for name in ("0", "1"):
        shutil.copy(photos / f"{name}.png", photos / f"twin{name}.png")
    library.index(photos)
    library.annotations.set("cat", photos / "1.png")
    page.visit("duplicates")
    expect(page.locator(".group")).to_have_count(2)
    page.get_by_label("With").select_option("label")
    expect(page.locator(".group")).to_have_count(1)
    assert exported(page).count("twin") == 1
