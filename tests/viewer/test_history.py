"""The history."""

import gzip
import json
import sqlite3
import sys
from contextlib import closing
from datetime import datetime, timedelta

from playwright.sync_api import expect

from retape.traces import history
from tests import ROOT
from tests.support.cli import Server, python
from tests.support.viewer import HOSTILE, PHONE, fits


def test_the_history_keeps_to_its_size_and_outlives_damage(retape, monkeypatch):
    monkeypatch.chdir(retape.folder)
    monkeypatch.setattr(history, "MAX_BYTES", 3500)
    for number in range(9):
        history.keep("run", str(number), {}, "x" * 998)
    assert [each["id"] for each in history.headings("run")] == ["8", "7", "6"]
    retape.write(".retape/history/history.db", "rubbish" * 999)
    for name in ("lost", "kept"):
        history.keep("run", name, {}, "")
    assert [each["id"] for each in history.headings("run")] == ["kept"]


def test_a_failed_run_is_found_by_its_outcome_its_seed_and_its_local_date(retape, page):
    retape.write("retape.yaml", "mocks: [{when: {upstream: api}, reply: {text: ok}}]")
    retape.write(
        "s.yaml", json.dumps([{"id": id, "input": id, "expected_answer": "ok"} for id in ("fine", "wrong", "early")])
    )
    code = (
        "word = input()\nif word == 'early': sys.exit(1)\n"
        f"get(env['API_BASE_URL']); print('ok' if word == 'fine' else {HOSTILE!r})"
    )
    retape.write("agent.py", python(code)[-1])
    retape.run("test", "s.yaml", "--seed", "3", "--seeds", "2", "--", sys.executable, "agent.py", "--token", "sesame")
    retape.run("replay", *python("get(env['API_BASE_URL']); sys.exit(1)"))
    assert retape.files_holding("sesame") == []

    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Etc/GMT-14"})
    page.set_viewport_size(PHONE)
    with Server(retape.start("view")) as viewer:
        page.goto(viewer.url)
        runs = page.locator(".entry.run")
        expect(page.locator(".entry.suite")).to_contain_text("agent.py --token REDACTED · no faults")
        assert fits(page)
        page.get_by_label("Filter").select_option("Failed")
        expect(runs).to_have_count(5)
        with closing(sqlite3.connect(retape.folder / ".retape/history/history.db")) as db:
            (started,) = db.execute("select started from runs where scenario = 'wrong' and seed = 4").fetchone()
        local = datetime.fromisoformat(started) + timedelta(hours=14)
        page.get_by_label("Search").fill(f"{local:%Y-%m-%d} wrong seed 4")
        for _ in range(2):
            expect(runs).to_have_count(1)
            for text in ("failed: wrong answer", "seed 4", HOSTILE[:20], f"{local:%Y-%m-%d %H:%M}"):
                expect(runs).to_contain_text(text)
            expect(runs.locator(".line")).to_have_text("wrongfailed: wrong answer")
            page.reload()
        page.get_by_label("Search").press_sequentially(" ")
        runs.get_by_role("link", name="its suite").click()
        expect(page.locator("h1")).to_have_text("Suite report")
        page.go_back()
        expect(runs).to_have_count(1)


def test_ticks_and_longer_lists_outlast_a_reload_and_back(retape, page):
    retape.write("s.yaml", "{id: a, input: '', expected_answer: ok}")
    retape.ok("test", "s.yaml", "--seeds", "3", "--json", "out.json", *python("print('ok')"))
    for _ in range(5):
        retape.ok("merge", "out.json")
    with Server(retape.start("view")) as viewer:
        page.goto(viewer.url)
        expect(page.locator("main")).to_contain_text("The newest 5 of 6")
        page.get_by_role("button", name="Show all suites").click()
        for box in page.get_by_label("Compare").all():
            box.check()
        ids = [box.get_attribute("value") for box in page.get_by_label("Compare").all()]
        for leave in (page.reload, page.go_back):
            leave()
            expect(page.locator(".entry.suite")).to_have_count(6)
            expect(page.locator("input:checked")).to_have_count(2)
            page.get_by_role("button", name="Compare two").click()
            page.wait_for_url(f"{viewer.url}{ids[1]}-{ids[2]}")


def test_a_released_history_lists_every_run_and_suite(retape, page):
    released = ROOT / "tests" / "released" / "format-1" / "history.db.gz"
    retape.write(".retape/history/history.db", gzip.decompress(released.read_bytes()))
    with closing(sqlite3.connect(retape.folder / ".retape/history/history.db")) as db:
        kept = dict(db.execute("select kind, count(*) from items group by kind"))
    with Server(retape.start("view")) as viewer:
        page.goto(viewer.url)
        for kind, count in kept.items():
            expect(page.locator(f".entry.{kind}")).to_have_count(count)
        page.goto(f"{viewer.url}#?q=shop+seed+4&filter=Failed")
        page.locator(".entry.run").get_by_role("link", name="its suite").click()
        expect(page.locator(".cell.failed")).to_have_text(["✗3", "✗4"])
