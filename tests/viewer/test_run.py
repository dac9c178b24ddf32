"""A run's page."""

from playwright.sync_api import expect

from tests.support.cli import Server, send
from tests.support.viewer import HOSTILE, two_runs


def test_the_history_leads_to_a_run_and_hostile_text_stays_text(retape, upstream, page):
    two_runs(retape, upstream)
    with Server(retape.start("view")) as viewer:
        base = viewer.url.rsplit("/", 2)[0]
        assert [
            send(url, headers=headers).status
            for url, headers in ((base + "/", {}), (viewer.url, {"Host": "evil.example"}))
        ] == [403, 403]
        page.goto(viewer.url)
        page.get_by_role("link", name="cassettes/default.yaml").last.click()
        expect(page.locator("#step-0 .part pre")).to_have_text(["Be brief.", f"Say hello {HOSTILE}", "One two"])
        expect(page.locator("#step-3 .part pre")).to_have_text(["And again", "One two"])
        expect(page.locator("#step-1")).to_contain_text("10,000,000 bytes of binary data")
        page.locator("#step-1 summary").click()
        expect(page.locator("#step-1 details")).to_contain_text(f"x-note: {HOSTILE}")
        page.get_by_label("Search").fill("AND AGAIN")
        expect(page.locator(".step:visible")).to_have_count(1)

        page.go_back()
        page.get_by_role("link", name="cassettes/default.yaml").first.click()
        expect(page.locator("#step-0 .notice ins").last).to_have_text("goodbye")
        page.locator("section", has_text="retried_permanent_error").get_by_role("link", name="#2").click()
        expect(page.locator(".chosen")).to_contain_text("Fault: unauthorized")
        page.get_by_label("Filter").select_option("Faults")
        expect(page.locator(".step:visible")).to_have_count(2)
