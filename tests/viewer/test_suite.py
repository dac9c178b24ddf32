"""A suite report."""

import json
import shutil

from playwright.sync_api import expect

from retape.traces import history
from tests.support.cli import python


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
