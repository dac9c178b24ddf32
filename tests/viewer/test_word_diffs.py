"""A word diff is structure: recorded text never passes for a mark, and every change is shown or counted."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.servers import chat_completion
from tests.support.viewer import HOSTILE

LINES = [f"Rule {n}: keep the answers short and the tone calm at all times." for n in range(40)]
WAS = "\n".join([f"items[-1] is always {{+x+}} {HOSTILE}", *LINES])
NOW = "\n".join(
    [
        f"items[-1] is never {{+x+}} {HOSTILE}",
        *(line.replace("calm", "warm", n % 10 == 9) for n, line in enumerate(LINES)),
    ]
)


def ask(server, text):
    return server.send("/api/chat/completions", json={"messages": [{"role": "user", "content": text}]})


def miss(retape, upstream, was, now):
    with retape.record(upstream(lambda h: h.reply(chat_completion("ok")))) as server:
        ask(server, was)
    with retape.serve("--trace", "trace.json") as server:
        return ask(server, now).message


def show(retape, page, *sources):
    retape.ok("view", *sources, "-o", "page.html")
    page.goto((retape.folder / "page.html").as_uri())


@pytest.mark.parametrize("compare", [False, True], ids=["a miss", "a comparison"])
def test_five_changes_in_a_long_prompt_are_all_shown(retape, upstream, page, compare):
    assert miss(retape, upstream, WAS, NOW).count("[-calm-]{+warm+}") == 4
    show(retape, page, *[retape.cassette] * compare, "trace.json")
    diff = page.locator(".diff", has_text="$.messages[0].content").first
    expect(diff.locator("del")).to_have_text(["always", *["calm"] * 4])
    expect(diff.locator("ins")).to_have_text(["never", *["warm"] * 4])
    expect(diff).to_contain_text("items[-1] is alwaysnever {+x+}")
    assert "[-always-]" not in page.locator("main").inner_text()


def test_changes_that_are_not_shown_are_counted(retape, upstream, page):
    was = "\n".join(f"Line {n} is calm today" for n in range(230))
    assert "(and 222 more changes)" in miss(retape, upstream, was, was.replace("calm", "warm"))
    show(retape, page, "trace.json")
    expect(page.locator("del")).to_have_count(200)
    expect(page.locator(".diff")).to_contain_text("and 30 more changes")


def test_a_trace_with_only_the_text_of_a_miss_shows_it_as_it_is(retape, upstream, page):
    miss(retape, upstream, WAS, NOW)
    trace = json.loads((retape.folder / "trace.json").read_text())
    del trace["steps"][0]["diff"]
    show(retape, page, retape.write("released.json", json.dumps(trace)))
    assert page.locator("#step-0 .notice.bad").text_content() == trace["steps"][0]["refusal"]
    expect(page.locator("del, ins")).to_have_count(0)


def test_a_fault_shows_what_it_changed(retape, upstream, page):
    faults = retape.write("f.yaml", "rules: [{fault: wrong_type, field: '$.prices[*]'}]")
    service = upstream(lambda h: h.reply({"note": "[-a-]", "prices": list(range(7))}))
    with retape.record(service, "--faults", faults, "--trace", "trace.json") as server:
        server.send("/api/prices")
    show(retape, page, "trace.json")
    expect(page.locator("del")).to_have_text([str(n) for n in range(7)])
    expect(page.locator("ins")).to_have_text([f'"{n}"' for n in range(7)])
    expect(page.locator("#step-0")).to_contain_text("$.prices[4] and 2 more")
