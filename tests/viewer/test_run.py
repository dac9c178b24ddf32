"""A run's page."""

from playwright.sync_api import expect

from tests.support import desk
from tests.support.cli import Server, python, send
from tests.support.viewer import HOSTILE, shown, two_runs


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


def test_a_scenarios_run_says_how_it_ended_and_leads_to_its_suite(retape, page):
    scenario = "{id: a, input: '', expected_answer: ok, mocks: [{when: {upstream: api}, reply: {text: ok}}]}"
    retape.write("s.yaml", scenario)
    retape.write("f.yaml", "rules: [{fault: error}]")
    options = ["--faults", "f.yaml", "--seed", "4", "--json", "out.json"]
    retape.run("test", "s.yaml", *options, *python("print(get(env['API_BASE_URL']))"))
    [failed] = [result for result in retape.trace("out.json")["results"] if result["outcome"] == "failed"]
    with Server(retape.start("view")) as viewer:
        page.goto(viewer.url + failed["run"])
        lead = page.locator("section", has_text="Scenario a, seed 4")
        expect(lead.locator(".badge")).to_have_text(["failed", "wrong answer"])
        expect(lead).to_contain_text(failed["message"])
        expect(page.locator("main")).not_to_contain_text(str(failed["manifest"]["seed"]))
        lead.get_by_role("link", name="Open its suite").click()
        expect(page.locator(".cell.failed")).to_have_count(1)


def test_function_calls_read_as_calls(retape, page):
    agent = python(
        "import retape\n"
        "@retape.tool\n"
        "def price(item, count): return {'tea': 3}[item] * count\n"
        "price('tea', count=2)\n"
        "try: price('gold', 1)\n"
        "except KeyError: pass"
    )
    retape.ok("record", "--in-process", "--trace", "trace.json", *agent)
    retape.ok("view", "trace.json", "-o", "out.html")
    page.goto((retape.folder / "out.html").as_uri())
    assert shown(page, 0) == [("call", 'price(item="tea", count=2)'), ("returned", "6")]
    assert shown(page, 1) == [("call", 'price(item="gold", count=1)'), ("raised", "KeyError: 'gold'")]
    expect(page.locator(".step .badge")).to_have_text(["returned", "raised"])


def changes(retape, page):
    retape.ok("view", "trace.json", "-o", "out.html")
    page.goto((retape.folder / "out.html").as_uri())
    return [" ".join(text.split()) for text in page.locator("#state .change").all_inner_texts()]


def test_a_run_shows_what_changed_in_its_state_without_what_is_redacted(retape, page):
    records = "[{id: 1, status: open}, {id: 2, ssn: 078-05-1120}, {id: 3, status: open}]"
    retape.write("retape.yaml", f"state: {{crm: {{/tickets: {{records: {records}}}}}}}\nredact: {{fields: [$..ssn]}}")
    with retape.serve("--trace", "trace.json") as server:
        for number, status in ((1, "held"), (1, "closed"), (3, "closed"), (3, "open")):
            server.send(f"/crm/tickets/{number}", "PATCH", json={"status": status})
        server.send("/crm/tickets/2", "DELETE")
        server.send("/crm/tickets", json={"title": HOSTILE})
    changed, removed, added = changes(retape, page)
    assert changed == 'changed crm /tickets 1 status "open" → "closed"'
    assert removed.startswith("removed crm /tickets 2 id 2 ssn")
    assert added == f'added crm /tickets 4 id 4 title "{HOSTILE}"'
    assert retape.files_holding("078-05-1120") == ["retape.yaml"]


def test_a_simulated_answer_names_its_rule_and_the_run_shows_what_it_changed(retape, upstream, page):
    desk.record(retape, upstream(desk.Desk()), desk.RUNS, "recorded")
    retape.ok("world", "learn", "recorded", "-o", "world.yaml")
    with retape.serve("--world", "world.yaml", "--trace", "trace.json") as server:
        for call in ("POST /tickets/5/close", "POST /tickets Headset", "DELETE /tickets/1", "POST /tickets/4/escalate"):
            desk.ask(f"{server.url}/desk", call)
    found = changes(retape, page)
    assert any(each.startswith("changed desk /tickets 5") and '"open" → "closed"' in each for each in found), found
    assert any(each.startswith("added desk /tickets") and '"Headset"' in each for each in found), found
    assert any(each.startswith("removed desk /tickets 1") for each in found), found
    assert any(each.startswith("may have changed desk /tickets 4") for each in found), found
    expect(page.locator("#step-0 .badge.simulated")).to_be_visible()
    expect(page.locator("#step-0 .notice")).to_contain_text("Simulated from world.yaml: POST /tickets/{id}/close")
