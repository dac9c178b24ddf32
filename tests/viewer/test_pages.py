"""The pages, in real Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from retape.traces import history
from tests.support.cli import Server, python, send
from tests.support.servers import chat_stream

HOSTILE = "</script><img src=x onerror=window.hacked=1><script>window.hacked=1</script>"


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
            lambda request: request.url.startswith(("file:", "http://127.0.0.1:")) or problems.append(request.url),
        )
        yield page
        assert (problems, page.evaluate("window.hacked")) == ([], None)
        browser.close()


def converse(server, word):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": f"Say {word} {HOSTILE}"}]
    server.send("/api/chat/completions", json={"model": "m", "stream": True, "messages": messages})
    for _ in range(2):
        server.send("/api/image", headers={"X-Note": HOSTILE})
    messages += [{"role": "assistant", "content": "One two"}, {"role": "user", "content": "And again"}]
    server.send("/api/chat/completions", json={"model": "m", "stream": True, "messages": messages})


def test_the_history_leads_to_a_run_and_to_a_comparison_and_hostile_text_stays_text(retape, upstream, page):
    def answer(h):
        return (
            h.stream(chat_stream("One", " two"))
            if "chat" in h.path
            else h.reply(b"\xff" * 10_000_000 if h.path == "/image" else "x")
        )

    with retape.record(upstream(answer)) as server:
        converse(server, "hello")
    with retape.serve(
        "--faults", retape.write("f.yaml", "rules: [{fault: unauthorized, when: {kind: tool}}]")
    ) as server:
        converse(server, "goodbye")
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

        page.goto(viewer.url)
        for box in reversed(page.get_by_label("Compare").all()):
            box.check()
        page.get_by_role("button").click()
        expect(page.locator("#step-0")).to_contain_text("first divergence")
        expect(page.locator("#step-0 > .notice del").first).to_have_text("hello")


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
        expect(page.locator("tr", has_text="<b>a").locator(".cell")).to_have_text(["✓", "✗", "✗"])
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
