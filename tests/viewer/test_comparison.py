"""Two runs, side by side."""

import re

import pytest
from playwright.sync_api import expect

from retape.traces import history
from tests.support.cli import Server, python
from tests.support.viewer import two_runs


def test_the_history_leads_to_a_comparison(retape, upstream, page):
    two_runs(retape, upstream)
    with Server(retape.start("view")) as viewer:
        page.goto(viewer.url)
        for box in reversed(page.get_by_label("Compare").all()):
            box.check()
        page.get_by_role("button").click()
        expect(page.locator("#step-0")).to_contain_text("first divergence")
        expect(page.locator("#step-0 > .changes del").first).to_have_text("hello")


@pytest.fixture
def compared(retape, upstream):
    """B makes a call that A does not, so their later steps have other numbers."""
    for name, paths in (("a", ["zebra", "mango", "apple"]), ("b", ["zebra", "extra/" + "x" * 150, "mango", "apple"])):
        service = upstream(lambda h, name=name: h.reply({"from": name * 200 if h.path == "/apple" else "both"}))
        with retape.record(service, "-c", f"{name}.yaml", "--label", f"scenario=fruit-{name}") as server:
            for path in paths:
                server.send(f"/api/{path}")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(retape.folder)
        ids = [each["id"] for each in reversed(history.headings("run"))]
    result = retape.run("diff", *ids, "-o", "both.html")
    assert re.match(r"\[-fruit-a \(no faults, .*\{\+fruit-b \(no faults, ", result.stdout)
    return (retape.folder / "both.html").as_uri()


def test_sides_have_names_and_each_number_links_to_its_own_step(compared, page):
    page.goto(compared)
    expect(page.locator("h1")).to_have_text("fruit-a and fruit-b")
    expect(page.locator(".row:visible").first).to_contain_text("first divergence: only in B")
    for side, name, anchor in ((0, "#2", "step-A2"), (1, "#3", "step-B3")):
        page.locator("#step-2 .half").nth(side).get_by_role("link", name=name, exact=True).click()
        page.reload()
        expect(page.locator(".chosen")).to_have_id(anchor)
        expect(page.locator(".chosen")).to_contain_text("/apple")
    page.locator(".chosen").get_by_text("Show in its run").click()
    expect(page.locator("#step-3.chosen")).to_contain_text("/apple")
    page.goto(compared + "#step-B2")  # which the filter hides
    expect(page.locator(".chosen")).to_contain_text("/mango")
    expect(page.locator(".chosen")).to_be_in_viewport()


def test_the_search_the_filter_and_opened_rows_survive_a_reload_and_back(compared, page):
    page.goto(compared)
    page.get_by_label("Filter").select_option("All steps")
    page.get_by_label("Search").fill("mango")
    page.locator(".row:visible").get_by_text("Show both").click()
    expect(page).to_have_url(re.compile("open=A1"))
    page.get_by_text("Whole run").first.click()
    expect(page.get_by_text("Back to the comparison")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.get_by_label("Search")).to_have_value("mango")
        expect(page.locator(".row:visible")).to_have_count(1)
        expect(page.locator("#step-B2")).to_be_visible()


def test_a_comparison_fits_a_phone(compared, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(compared + "#step-B3?filter=All+steps&open=A0")
    expect(page.locator("#step-2 > .changes")).to_be_in_viewport()
    edges = page.locator("main *:visible").evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
    assert max(edges) <= 360


def test_runs_of_a_scenario_are_named_by_the_seed_that_was_typed(retape, page, monkeypatch):
    retape.write("s.yaml", "- {id: greet, input: Hi, expected_answer: Hi}")
    retape.run("test", "s.yaml", "--faults", "storm", "--seed", 4, *python("print('Hi')"))
    monkeypatch.chdir(retape.folder)
    retape.ok("view", *(each["id"] for each in history.headings("run")), "-o", "both.html")
    page.goto((retape.folder / "both.html").as_uri())
    expect(page.locator("h1")).to_have_text("Two runs of greet")
    expect(page.locator(".side", has_text="storm")).to_contain_text("faults storm, seed 4 ")
