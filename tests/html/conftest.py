from pathlib import Path

import pytest

from tests.support import setting


@pytest.fixture(scope="package")
def browser():
    program = setting("COUNTERFOIL_CHROMIUM")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=90_000)
    return expect


@pytest.fixture
def page(browser):
    """Any script error, policy violation, dialog, or request to another origin fails the test."""
    faults, urls = [], []
    with browser.new_context(viewport={"width": 1200, "height": 900}) as context:
        context.set_default_timeout(90_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("console", lambda message: "a status of 4" in message.text or faults.append(message.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert faults == []
    assert [url for url in urls if not url.removeprefix("blob:").startswith(("file:", urls[0]))] == []


@pytest.fixture
def inaccessible(page):
    """What axe finds wrong with the page as it now is."""
    source = Path(setting("COUNTERFOIL_AXE")).read_text()

    def run():
        page.evaluate(source)
        violations = page.evaluate("axe.run({preload: false})")["violations"]
        return [(found["id"], found["nodes"][0]["html"]) for found in violations]

    return run
