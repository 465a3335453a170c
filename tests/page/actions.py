"""What a user does on the page, and sees."""

import json
from urllib.parse import parse_qsl, urlencode

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}

_FILES = """files => {
    const data = new DataTransfer();
    for (const [name, text] of files) data.items.add(new File([text], name));
    return data;
}"""


def address(view, **values):
    texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in values.items()}
    return f"/#{view}?{urlencode(texts)}"


def state_of(page):
    return dict(parse_qsl(page.evaluate("location.hash").partition("?")[2]))


def go_to(page, view):
    if page.locator("#menu-button").is_visible():
        page.click("#menu-button")
    page.locator("#menu").get_by_role("link", name=view, exact=True).click()
    expect(page.locator("h1")).to_have_text(view)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def answer(page, question, choice):
    button(page.get_by_role("alertdialog", name=question), choice).click()


def field(page, key):
    return page.locator(f'[name="{key}"]')


def drop(target, files):
    data = target.page.evaluate_handle(_FILES, list(map(list, files.items())))
    target.evaluate(
        """(target, dataTransfer) => target.dispatchEvent(
            Object.assign(new Event("drop", { bubbles: true }), { dataTransfer }))""",
        data,
    )


def add_filter(page, key, test, value=None):
    button(page, "+ Add a filter").click()
    row = page.locator(".conditions .row").last
    row.get_by_label("Column").fill(key)
    row.get_by_label("Test").select_option(label=test)
    if value is not None:
        row.get_by_label("Value").fill(value)


def titles(page):
    return page.locator(".cards .title")


def result_title(page):
    return page.locator(".result h2").first


def score(page):
    return page.locator(".headline output")


def expect_no_sideways_scrolling(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
