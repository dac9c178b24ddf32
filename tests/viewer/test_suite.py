"""A suite report."""

import json
import shutil

from playwright.sync_api import expect

from retape.traces import history
from tests.support.cli import python
from tests.support.viewer import HOSTILE, PHONE, fits


def test_a_suite_report_is_one_file_whose_grid_opens_each_run(retape, page):
    retape.write(
        "s.yaml", "{id: <b>a, input: '', expected_answer: ok, mocks: [{when: {upstream: api}, reply: {text: ok}}]}"
    )
    retape.write("f.yaml", "rules: [{fault: error}]")
    options = ["s.yaml", "--faults", "f.yaml", "--seeds", "2", "--html", "out.html", "--json", "out.json"]
    for _ in range(2):
        retape.run("test", *options, *python("print(get(env['API_BASE_URL']))"))
    retape.ok("view", "out.json", "-o", "again.html")
    shutil.rmtree(retape.folder / ".retape")
    for name in ("out.html", "again.html"):
        page.goto((retape.folder / name).as_uri())
        expect(page.locator(".scenario", has_text="<b>a").locator(".cell")).to_have_text(["✓0", "✗0", "✗1"])
        expect(page.locator("section", has_text="Trend of success").locator("circle")).to_have_count(4)
        expect(page.locator("section", has_text="Recovery by fault")).to_contain_text("error0%")
        page.locator(".cell.failed").first.click()
        expect(page.locator(".chosen")).to_contain_text("Fault: error")
        page.get_by_text("Back to the suite").click()
        expect(page.locator("h1")).to_have_text("Suite report")


def test_unrecorded_runs_show_as_a_range_even_in_what_an_earlier_release_kept(retape, page, monkeypatch):
    runs = [{"id": "a", "seed": n, "faults": None, "outcome": "unrecorded" if n else "passed"} for n in range(4)]
    monkeypatch.chdir(retape.folder)
    heading = {"started": "2001", "scope": [""], "success": {"clean": 1}}
    history.keep("suite", "old", heading, {"format": 1, "started": "2001", "results": runs[:2]})
    retape.write("out.json", json.dumps({"format": 1, "started": "2002", "results": runs}))
    retape.ok("view", "out.json", "-o", "out.html")
    page.goto((retape.folder / "out.html").as_uri())
    expect(page.locator("section", has_text="Success, with its")).to_contain_text("25% to 100% · 75% unrecorded")
    expect(page.locator("section", has_text="pass^k: all")).to_contain_text("a lower bound")
    points = page.locator("section", has_text="Trend of success").locator("circle")
    expect(points).to_have_text([f"clean: {rate}% · up to 100% with unrecorded runs" for rate in (50, 25)])


def test_a_report_marks_simulated_steps_and_runs_that_met_a_miss(retape, upstream, page):
    retape.write("s.yaml", "{id: a, input: '', max_steps: 2}")
    agent = python(
        "import json\n"
        "body = {'model': 'm', 'messages': [{'role': 'system', 'content': env['WORD']}]}\n"
        "get(env['OPENAI_BASE_URL'] + '/chat/completions', json.dumps(body).encode())\n"
        "get(env['OPENAI_BASE_URL'] + '/' + env['WORD'])"
    )
    retape.ok("test", "s.yaml", "--mode", "record", f"-uopenai={upstream().url}", *agent, env={"WORD": "old"})
    options = ["--mode", "openai=simulate", "--on-miss", "answer", "--html", "out.html"]
    retape.ok("test", "s.yaml", *options, *agent, env={"WORD": "new"})
    page.goto((retape.folder / "out.html").as_uri())
    for chart in ("Success, with its", "pass^k: all", "Trend of success"):
        expect(page.locator("section", has_text=chart)).to_contain_text("50% simulated · 1 with a miss")
    page.get_by_role("link", name="✓!").click()
    expect(page.locator(".step .badge.simulated")).to_have_count(1)
    expect(page.locator("#step-0 .notice")).to_contain_text("Simulated from the recording")


RETRIES = python("for _ in range(2): get(env['API_BASE_URL'] + '/pay', b'{}')\nprint('ok')")
MOCKS = "mocks: [{when: {upstream: api}, reply: {text: ok}}]"


def test_a_trend_holds_only_the_same_agent_on_the_same_scenarios(retape, page):
    retape.write("s.yaml", "[{id: a, input: '', tags: [x], expected_answer: ok}, {id: b, input: '', max_steps: 1}]")
    same, other = python("print('ok')"), python("print('no')")
    for options in (same, other, ["--tag", "x", *same], ["--id", "b", *same], ["--html", "out.html", *same]):
        retape.run("test", "s.yaml", *options)
    page.goto((retape.folder / "out.html").as_uri())
    expect(page.locator("section", has_text="Trend of success").locator("circle")).to_have_text(["clean: 100%"] * 2)


def test_findings_lead_to_their_runs_and_the_way_back_keeps_the_search_and_the_cell(retape, page):
    retape.write("retape.yaml", MOCKS)
    retape.write(
        "s.yaml", json.dumps([{"id": id, "input": "", "expected_answer": "ok", "tags": [HOSTILE]} for id in "ab"])
    )
    retape.write("lost.yaml", "rules: [{fault: lost_response, attempts: 1}]")
    agent = python(
        "for _ in range(2):\n  try: get(env['API_BASE_URL'] + '/pay', b'{}'); break\n"
        "  except Exception: pass\nprint('ok')"
    )
    retape.run("test", "s.yaml", "--faults", "lost.yaml", "--seeds", "2", "--html", "out.html", *agent)
    page.set_viewport_size(PHONE)
    page.goto((retape.folder / "out.html").as_uri())
    expect(page.locator(".facts")).to_contain_text("Profile lost.yaml")
    expect(page.locator("section", has_text="Success by tag")).to_contain_text(HOSTILE)
    assert fits(page)
    page.get_by_role("link", name="duplicate_write").click()
    shown = page.locator(".cell:visible")
    expect(shown).to_have_text(["✓0", "✓1"] * 2)
    page.get_by_label("Search").fill("duplicate_write seed 1")
    for back in (page.go_back, page.get_by_text("Back to the suite").click):
        shown.last.click()
        page.reload()
        expect(page.locator("h1")).to_have_text("b")
        back()
        expect(shown).to_have_text(["✓1"] * 2)
        expect(page.locator("#cell-5.chosen")).to_be_in_viewport()


def test_results_that_hold_their_traces_open_without_a_history(retape, page):
    retape.write("retape.yaml", MOCKS + "\nprices: {m: {input: 1, output: 1}}")
    retape.write("s.yaml", "{id: a, input: '', expected_answer: ok, should_refuse: false}")
    retape.ok("pack", "s.yaml", "-o", "s.pack")
    retape.run("test", "s.pack", "--json", "out.json", *RETRIES)
    shutil.rmtree(retape.folder / ".retape")
    retape.ok("view", "out.json", "-o", "out.html")
    page.goto((retape.folder / "out.html").as_uri())
    expect(page.get_by_role("heading", name="Safety")).to_be_visible()
    expect(page.locator("section", has_text="Figures")).to_contain_text("cost per success")
    page.locator(".cell").click()
    expect(page.locator(".step")).to_have_count(2)
