"""A recording is served only in the state that this run's writes imply."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
import yaml

from tests.support.billing import STYLES, Billing, ask, mcp
from tests.support.cli import Reply, connect, send
from tests.support.servers import chat_completion

GET, PAY = ("get_bill", {"id": 1}), ("pay_bill", {"id": 1})
GET_2, PAY_2 = ("get_bill", {"id": 2}), ("pay_bill", {"id": 2})
LIST = ("list_bills", {})


def below(url):
    return lambda path, *arguments, **options: send(f"{url}/api{path}", *arguments, **options)


def said(answer):
    return answer.miss if isinstance(answer, Reply) else answer.get("status", answer)


def play(url, calls, style="rest"):
    if style == "mcp":
        mcp(below(url), "tools/list")
    return [said(ask(below(url), style, *call)) for call in calls]


@pytest.fixture
def record(retape, upstream):
    def record(calls, style="rest", *options, service=None):
        with retape.record(service or upstream(Billing()), *options) as server:
            return play(server.url, calls, style)

    return record


@pytest.mark.parametrize("style", STYLES)
def test_a_read_gets_the_answer_for_the_writes_that_this_run_made(retape, record, style):
    retape.write("retape.yaml", "upstreams: {api: {reads: ['get_*']}}" if style == "rpc" else "")
    assert record([GET, GET, PAY, GET], style) == ["unpaid", "unpaid", "paid", "paid"]
    with retape.serve() as server:
        assert play(server.open()["url"], [GET, PAY, GET, GET], style) == ["unpaid", "paid", "paid", "paid"]
        assert play(server.open()["url"], [GET] * 4, style) == ["unpaid"] * 4
    assert retape.cassette.read_text().startswith("---\nformat: 1\n")


@pytest.mark.parametrize(
    ("recorded", "today", "words"), [([PAY, GET], [], "only after"), ([GET, PAY], [PAY], "only without")]
)
def test_a_miss_names_the_write(retape, record, recorded, today, words):
    record(recorded)
    with retape.serve() as server:
        play(server.url, today)
        missed = server.send("/api/bills/1")
    assert (missed.miss, server.returncode) == ("state", 3)
    assert f"{words} POST api /bills/1/pay" in missed.message


def test_order_any_serves_answers_in_turn_as_before(retape, record):
    record([GET, GET, PAY, GET])
    retape.write("retape.yaml", "match: {order: any}")
    with retape.serve() as server:
        assert play(server.url, [GET] * 3) == ["unpaid", "unpaid", "paid"]


@pytest.mark.parametrize("style", ["rest", "mcp"])
def test_other_records_replay_in_any_order_but_their_collection_does_not(retape, record, style):
    *_, listed = record([GET, PAY, GET, GET_2, PAY_2, GET_2, LIST], style)
    with retape.serve() as server:
        answers = play(server.open()["url"], [GET_2, PAY_2, GET, GET_2, PAY, GET, LIST], style)
        assert answers == ["unpaid", "paid", "unpaid", "paid", "paid", "paid", listed]
        assert play(server.open()["url"], [PAY, LIST], style) == ["paid", "state"]


def test_model_calls_replay_in_any_order(retape, upstream):
    def chat(server, text):
        body = {"model": "m", "messages": [{"role": "user", "content": text}]}
        return server.send("/api/chat/completions", json=body).json["choices"][0]["message"]["content"]

    with retape.record(upstream(lambda h: h.reply(chat_completion(str(h.number))))) as server:
        assert [chat(server, text) for text in "abc"] == ["1", "2", "3"]
    with retape.serve() as server:
        assert [chat(server, text) for text in "cb"] == ["3", "2"]


@pytest.mark.parametrize(("fault", "status"), [("error", "unpaid"), ("reset", "unpaid"), ("lost_response", "paid")])
def test_a_refused_write_changes_nothing_and_one_whose_response_was_lost_does(retape, record, fault, status):
    record([GET, PAY, GET])
    retape.write("faults.yaml", f"rules: [{{fault: {fault}, when: {{method: POST}}, attempts: 1}}]")
    with retape.serve("--faults", "faults.yaml") as server:
        try:
            assert server.send("/api/bills/1/pay", "POST").status >= 500
        except ConnectionError:
            assert fault != "error"
        assert play(server.url, [GET, PAY, GET]) == [status, "paid", "paid"]


def test_a_mocked_write_stands_for_the_recorded_one(retape, record):
    record([GET, PAY, GET])
    retape.write("retape.yaml", "mocks: [{when: {method: POST}, reply: {json: {status: mocked}}}]")
    with retape.serve() as server:
        assert play(server.url, [GET, PAY, GET]) == ["unpaid", "mocked", "paid"]


@pytest.mark.parametrize("reads", ["POST /bills/search", "search", "POST /bills/*"])
def test_a_declared_read_may_be_dropped_and_repeated(retape, upstream, reads):
    with retape.record(upstream()) as server:
        for query in "ab":
            server.send("/api/bills/search", json={"q": query})
        server.send("/api/search")
    with retape.serve() as server:
        assert server.send("/api/search").miss == "state"
    retape.write("retape.yaml", f"upstreams: {{api: {{reads: ['{reads}']}}}}")
    with retape.serve() as server:
        assert server.send("/api/search").json["n"] == 3
        assert [server.send("/api/bills/search", json={"q": query}).json["n"] for query in "bba"] == [2, 2, 1]


@pytest.mark.parametrize(
    ("read", "write"),
    [
        ({"json": {"query": "{ bill(id: 1) { status } }"}}, {"json": {"query": "mutation { pay(id: 1) { id } }"}}),
        (
            {"json": {"Key": {"id": {"S": "b1"}}}, "headers": {"X-Amz-Target": "Store_1.GetItem"}},
            {"json": {"Item": {"id": {"S": "b1"}}}, "headers": {"X-Amz-Target": "Store_1.PutItem"}},
        ),
        (
            {"json": {"jsonrpc": "2.0", "id": 1, "method": "get_bill", "params": {"bill_id": 1}}},
            {"json": {"jsonrpc": "2.0", "id": 1, "method": "pay", "params": {"bill_id": 1}}},
        ),
    ],
)
def test_procedures_behind_one_path_have_state_too(retape, upstream, read, write):
    retape.write("retape.yaml", "upstreams: {api: {reads: [GetItem, 'get_*']}}")
    with retape.record(upstream()) as server:
        assert [server.send("/api/", **call).json["n"] for call in (read, read, write, read)] == [1, 2, 3, 4]
    with retape.serve() as server:
        assert [server.send("/api/", **call).json["n"] for call in (read, write, read)] == [1, 3, 4]


def test_calls_that_were_under_way_together_replay_in_any_order(retape, upstream):
    billing, together = Billing(), threading.Barrier(3)

    def answer(handler):
        together.wait(30)
        time.sleep(0.02)
        billing(handler)

    with retape.record(upstream(answer)) as server, ThreadPoolExecutor(3) as pool:
        calls = [[PAY], [GET], [LIST]]
        recorded = list(pool.map(partial(play, server.url), calls))
    with retape.serve() as server:
        for order in ([0, 1, 2], [2, 1, 0], [1, 0, 2]):
            url = server.open()["url"]
            assert [play(url, calls[n]) for n in order] == [recorded[n] for n in order]


def test_a_call_waits_for_the_write_that_came_just_before_it(retape, record):
    """Calls made in parallel may have been recorded one after the other, by luck."""
    record([PAY, GET])
    retape.write("faults.yaml", "rules: [{fault: latency, seconds: 0.5, when: {method: POST}}]")
    exchanges = list(yaml.safe_load_all(retape.cassette.read_text()))
    for exchange in exchanges[1:-1]:
        exchange["at"] = f"2026-01-01T00:00:00.0{1 + (exchange['request']['method'] == 'GET')}0000Z"
        exchange["response"].pop("timing", None)
    retape.cassette.write_text(yaml.safe_dump_all(exchanges, explicit_start=True))
    with retape.serve("--faults", "faults.yaml") as server, closing(connect(server.url)) as paying:
        paying.request("POST", "/api/bills/1/pay")
        assert (play(server.url, [GET]), paying.getresponse().status) == (["paid"], 200)


def test_what_auto_adds_holds_only_after_the_writes_that_were_replayed(retape, upstream, record):
    service = upstream(Billing())
    record([PAY], service=service)
    with retape.serve("--mode", "auto") as server:
        assert play(server.url, [PAY, GET]) == ["paid", "paid"]
    assert "was replayed, not sent" in server.stderr and len(service.received) == 2
    service.answer = Billing()
    with retape.serve("--mode", "auto") as server:
        assert play(server.url, [GET]) == ["unpaid"]
    with retape.serve() as server:
        assert play(server.url, [GET, PAY, GET]) == ["unpaid", "paid", "paid"]
    assert retape.cassette.read_text().startswith("---\nformat: 2\n")


def test_a_long_pause_within_a_run_does_not_hide_its_write(retape, upstream):
    with retape.record(upstream(Billing())) as server:
        play(server.url, [GET, PAY])
        time.sleep(0.4)
        play(server.url, [GET])
    with retape.serve() as server:
        assert play(server.url, [GET, GET, PAY, GET]) == ["unpaid", "unpaid", "paid", "paid"]


def test_two_mcp_sessions_keep_their_own_answers_however_they_interleave(retape, upstream):
    carts = {}

    def answer(handler):
        message, session = handler.got.json, handler.got.headers["mcp-session-id"]
        if message["method"] == "initialize":
            return handler.reply(
                {"jsonrpc": "2.0", "id": 1, "result": {}}, headers={"Mcp-Session-Id": f"s{handler.number}"}
            )
        cart = carts.setdefault(session, [])
        cart += message["params"]["arguments"].values()
        return handler.reply(
            {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": " ".join(cart)}]}}
        )

    def shop(url, steps):
        sessions, seen = {}, {}
        for who, item in steps:
            if who not in sessions:
                sessions[who] = mcp(below(url), "initialize").headers["mcp-session-id"]
            call = {"name": "add", "arguments": {"item": item}} if item else {"name": "cart", "arguments": {}}
            seen[who] = mcp(below(url), "tools/call", call, sessions[who]).json["result"]["content"][0]["text"]
        return seen

    with retape.record(upstream(answer)) as server:
        assert shop(server.url, [(1, "tea"), (2, "jam"), (1, ""), (2, "")]) == {1: "tea", 2: "jam"}
    with retape.serve() as server:
        for steps in ([(1, "tea"), (2, "jam"), (2, ""), (1, "")], [(2, "jam"), (2, ""), (1, "tea"), (1, "")]):
            assert shop(server.open()["url"], steps) == {1: "tea", 2: "jam"}


@pytest.mark.parametrize(
    ("today", "kind", "status", "named"),
    [
        ([GET, PAY], "unused", 0, ""),
        ([PAY], "unused", 1, "unused: GET api /bills/1"),
        ([PAY], "unused_write", 0, ""),
        ([GET], "unused_write", 1, "unused_write: POST api /bills/1/pay"),
        ([GET], "any", 0, ""),
    ],
)
def test_a_run_can_fail_on_a_request_that_it_no_longer_makes(retape, record, today, kind, status, named):
    record([GET, PAY])
    with retape.serve("--fail-on", kind) as server:
        play(server.url, today)
    assert server.returncode == status and named in server.stderr


@pytest.mark.parametrize(
    ("name", "first", "second", "answer", "related"),
    [
        ("translate", {"text": "tea"}, {"text": "jam"}, {"german": "?"}, False),
        ("stock", {"item": "tea"}, {"item": "jam"}, {"count": 3}, False),
        ("cart", {"item": "tea"}, {"item": "jam"}, {"count": 3}, True),
        ("wallet", {"coin": "eur"}, {"coin": "usd"}, {"balance": 3}, True),
        ("wish", {"item": "tea"}, {"item": "jam"}, {"wishes": ["tea", "jam"]}, True),
        ("score", {"player": "ann", "points": 1}, {"player": "ann", "points": 2}, {"sum": 3}, True),
        ("nudge", {"by": 1}, {"by": 2}, {"at": 3}, True),
    ],
)
def test_two_calls_of_one_procedure_keep_their_order_if_they_may_share_a_record(
    retape, upstream, name, first, second, answer, related
):
    with retape.record(upstream(lambda h: h.reply(answer))) as server:
        for body in (first, second):
            server.send(f"/api/{name}", json=body)
    with retape.serve() as server:
        assert server.send(f"/api/{name}", json=second).miss == ("state" if related else None)
