"""What a user does and sees, in a line each."""

import httpx
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
SAVING = "**/api/annotations?*"


class Line:
    """The page's line to some addresses, which a test can cut. Make it before the page loads.

    A browser that is told later to intercept requests may let the next few through.
    """

    def __init__(self, page, addresses):
        self.is_cut = False
        page.route(addresses, lambda route: route.abort() if self.is_cut else route.fallback())


def names(page):
    expect(page.locator(".photo:not(:has(img))")).to_have_count(0)
    return page.locator(".photo img").evaluate_all("images => images.map(image => image.alt)")


def labels(library, field=None):
    return {each.path.name: each.value for each in library.annotations.export(field)}


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def says(page, text):
    expect(page.locator(".dock [role=status]")).to_contain_text(text)


def select(page, *photos):
    for name in photos:
        page.locator(".tile", has=page.get_by_title(name)).get_by_label("Select").click()


def give(page, name, label):
    select(page, name)
    page.get_by_label("Label", exact=True).fill(label)
    page.keyboard.press("Enter")
    says(page, f"Saved: “{label}”")


def scroll_to(page, number):
    """Scroll to about where this one of `many` is, and wait for it."""
    page.locator(".tile").first.wait_for()
    page.evaluate(
        "n => scrollTo(0, document.querySelector('.grid').offsetHeight * n / 804 - 200)", number
    )
    expect(page.get_by_title(f"{number:03}.jpg")).to_be_in_viewport()


def is_firefox(page):
    return page.context.browser.browser_type.name == "firefox"


def tap(locator):
    """Firefox's driver makes no click of a touch."""
    (locator.click if is_firefox(locator.page) else locator.tap)()


def exported(page):
    """Firefox's driver reports no download that a script made, so ask for the same address."""
    with (
        page.expect_request("**/duplicates.csv?*")
        if is_firefox(page)
        else page.expect_download() as event
    ):
        button(page, "Export list").click()
    return httpx.get(event.value.url).text if is_firefox(page) else event.value.path().read_text()
