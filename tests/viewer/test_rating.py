"""Rating answers in the served viewer."""

import json

from playwright.sync_api import expect

from tests.support.cli import Server, python, send
from tests.support.servers import chat_completion
from tests.support.viewer import HOSTILE, PHONE, fits

KEY = "sk-proj-4f9c2b7e1d8a6c3f5b0e9d7a2c4f6b8e"


def sweep(retape, *options, expects="max_steps: 1"):
    retape.write("s.yaml", "".join(f"- {{id: {id}, input: ask {id}, {expects}}}\n" for id in "abc"))
    retape.ok("test", "s.yaml", "--seeds", "2", "--json", "out.json", *options, *python("print(input().upper())"))


def saved(retape, name="ratings.jsonl"):
    lines = map(json.loads, (retape.folder / name).read_text().splitlines())
    return [(line["scenario"], line["by"], line["rating"], line.get("note", "")) for line in lines]


def test_a_person_rates_each_answer_once_by_keyboard_and_the_report_sets_that_beside_the_judge(retape, upstream, page):
    judge = upstream(lambda h: h.reply(chat_completion('{"good": 4}')))
    retape.write("retape.yaml", "judge: {model: m, rubric: {good: It is good.}}")
    sweep(retape, f"-ujudge={judge.url}", "--mode", "judge=record", expects="judge_score_min: 3")
    page.set_viewport_size(PHONE)
    with Server(retape.start("view", "out.json", "--by", "ann", env={"OPENAI_API_KEY": KEY})) as viewer:
        page.goto(viewer.url)
        page.get_by_role("button", name="Rate answers").press("Enter")
        expect(page.locator("main")).to_contain_text("ASK A")
        assert fits(page)
        page.keyboard.press("1")
        expect(page.locator("h1")).to_have_text("b")  # the other seed of `a` gave the same answer
        page.keyboard.type(f"n3 {HOSTILE} {KEY}\n2")
        expect(page.locator("h1")).to_have_text("c")
        page.keyboard.press("3")
        expect(page.get_by_role("status")).to_contain_text("3 of 3 answers rated by ann")
        note = f"3 {HOSTILE} REDACTED"
        a, b, c = saved(retape)
        assert (a, b[2], c) == (("a", "ann", "right", ""), "partly_right", ("c", "ann", "wrong", ""))
        assert (b[3].startswith(note), retape.files_holding(KEY)) == (True, [])

        page.keyboard.press("u")
        expect(page.get_by_role("status")).to_contain_text("2 of 3")
        page.keyboard.press("k")
        page.reload()
        expect(page.locator("main")).to_contain_text(note)
        expect(page.locator("[aria-pressed=true]")).to_contain_text("partly right")
        page.get_by_text("Back to the suite").click()
        expect(page.locator("section", has_text="ratings beside the judge")).to_contain_text("partly right12 of 24.00")

    retape.ok("view", "out.json", "-o", "out.html")
    page.goto((retape.folder / "out.html").as_uri())
    expect(page.locator("section", has_text="ratings beside the judge")).to_contain_text("partly right12 of 24.00")
    expect(page.get_by_role("button", name="Rate answers")).to_have_count(0)


def test_rating_follows_the_search_and_a_rating_that_is_not_saved_says_so(retape, page):
    sweep(retape)
    with Server(retape.start("view", "--ratings", "mine.jsonl")) as viewer:
        page.goto(viewer.url)
        page.locator(".entry.suite a").click()
        page.get_by_label("Search").fill("b seed 1")
        page.get_by_role("button", name="Rate answers").click()
        expect(page.get_by_role("status")).to_contain_text("0 of 1 answer rated")
        retape.write("mine.jsonl", "rubbish")
        page.keyboard.press("1")
        expect(page.get_by_role("status")).to_contain_text("Not saved: mine.jsonl:1")
        assert (retape.folder / "mine.jsonl").read_text() == "rubbish"
        retape.write("mine.jsonl", "")
        page.keyboard.press("1")
        expect(page.get_by_role("status")).to_contain_text("1 of 1")
    page.keyboard.press("3")
    expect(page.get_by_role("status")).to_contain_text("Not saved: retape view does not answer")
    assert [line[2] for line in saved(retape, "mine.jsonl")] == ["right"]


def test_only_the_viewers_own_page_may_save_a_rating(retape):
    sweep(retape)
    given = {"scenario": "a", "answer_id": retape.trace("out.json")["results"][0]["answer_id"], "rating": "wrong"}
    with Server(retape.start("view", "out.json")) as viewer:
        origin, url = viewer.url.rsplit("/", 2)[0], f"{viewer.url}?ratings"
        own = {"Origin": origin}
        refused = [
            send(url, json=given),
            send(url, json=given, headers={"Origin": "null"}),
            send(url, json=given, headers={"Origin": "http://127.0.0.1:1"}),
            send(url, json=given, headers=own | {"Content-Type": "text/plain"}),
            send(url, "OPTIONS", headers=own),
            send(f"{origin}/?ratings", json=given, headers=own),
        ]
        assert [reply.status for reply in refused] == [403] * 6
        for bad in ({"rating": "fine"}, {"answer_id": "0" * 20}, {"by": "someone else"}):
            assert send(url, json=given | bad, headers=own).status == 400
        assert not (retape.folder / "ratings.jsonl").exists()
        assert send(url, json=given, headers=own).status == 200
    assert [line[2] for line in saved(retape)] == ["wrong"]
