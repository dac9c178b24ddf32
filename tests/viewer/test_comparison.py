"""Two runs, side by side."""

from playwright.sync_api import expect

from tests.support.cli import Server
from tests.support.viewer import two_runs


def test_the_history_leads_to_a_comparison(retape, upstream, page):
    two_runs(retape, upstream)
    with Server(retape.start("view")) as viewer:
        page.goto(viewer.url)
        for box in reversed(page.get_by_label("Compare").all()):
            box.check()
        page.get_by_role("button").click()
        expect(page.locator("#step-0")).to_contain_text("first divergence")
        expect(page.locator("#step-0 > .notice del").first).to_have_text("hello")
