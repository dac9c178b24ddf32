"""The pages are tested in real Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )
        page, problems = browser.new_page(), []
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")) or problems.append(request.url)
            ),
        )
        yield page
        assert (problems, page.evaluate("window.hacked")) == ([], None)
        browser.close()
