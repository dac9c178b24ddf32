"""Worlds from production, where each conversation meets what the earlier ones wrote."""

import json

from tests.support.cli import python
from tests.support.otlp import batch, lines, raised, tool

AGENT = """
import json, retape
for name, order in {calls}:
    print(json.dumps(retape.tool(name=name)(lambda order_id: 1 / 0)(order_id=order)))
"""


def order(number, status="open"):
    return {"id": f"A{number}", "total": 10 * number, "status": status}


def get(number, status="open", **options):
    return tool("get_order", {"order_id": f"A{number}"}, order(number, status), **options)


def cancel(number, **options):
    return tool("cancel_order", {"order_id": f"A{number}"}, order(number, "cancelled"), **options)


def days():
    """Orders 1 to 5 are cancelled on the first day. On the second, others ask about them, and about 6 to 10."""
    first = [each for n in range(1, 6) for each in (get(n, trace=n), cancel(n, trace=n))]
    return first, [each for n in range(1, 6) for each in (get(n + 5, trace=n + 10), get(n, "cancelled", trace=n + 10))]


def learn(retape, *files):
    for number, spans in enumerate(files):
        retape.ok("import", retape.write("t.jsonl", lines(batch(*spans))), "-c", f"traced/{number}.yaml")
    return retape.ok("world", "learn", "traced", "-o", "world.yaml").stderr


def ask(retape, *calls):
    """The answers, up to the first miss."""
    said = retape.run("replay", "--world=world.yaml", *python(AGENT.format(calls=calls))).stdout
    return [json.loads(line) for line in said.splitlines()]


def test_a_world_starts_before_the_traced_writes_whichever_cassettes_hold_them(retape):
    assert "contradict" not in learn(retape, *reversed(days()))
    answers = ask(retape, ("get_order", "A1"), ("cancel_order", "A7"), ("get_order", "A7"))
    assert answers == [order(1), order(7, "cancelled"), order(7, "cancelled")]
    retape.ok("world", "check", "world.yaml", "traced")


def test_a_record_seen_only_after_another_conversation_wrote_it_is_no_starting_record(retape):
    first, second = days()
    learn(retape, [*first, *second, cancel(20, trace=20), get(20, "cancelled", trace=21)])
    assert ask(retape, ("get_order", "A6"), ("get_order", "A20")) == [order(6)]


def test_a_record_that_changed_outside_the_traces_is_named_and_misses(retape):
    first, second = days()
    assert '`status` is "open" in' in learn(retape, [*first, *second, get(6, "shipped", trace=20)])
    assert ask(retape, ("get_order", "A7"), ("get_order", "A6")) == [order(7)]


def test_an_outage_is_not_learned_as_a_rule(retape):
    outage = tool("get_order", {"order_id": "A6"}, None, trace=20, **raised("httpx.ReadTimeout", "timed out"))
    first, second = days()
    assert "contradict" not in learn(retape, [outage, *first, *second])
    assert ask(retape, ("get_order", "A6")) == [order(6)]
