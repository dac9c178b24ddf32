"""Same seed, same faults."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from retape.fault_profiles.aiming import Aims, PlannedFault
from retape.fault_profiles.faults.network import Reset, Timeout
from retape.fault_profiles.plans import Exactly, ExactPlan, Place
from retape.protocols.exchange import Request
from retape.protocols.protocol import Protocol
from retape.protocols.selector import When
from tests.support.cli import connect
from tests.support.sdks import Chat
from tests.support.servers import chat_completion


def profile(retape, *rules):
    return ["--faults", retape.write("faults.yaml", "rules:\n" + "".join(f"  - {rule}\n" for rule in rules))]


def test_faults_follow_the_seed_and_the_request_not_the_order_or_the_mode(retape, upstream, new_interpreters):
    paths = [f"/api/item/{number}" for number in range(200)]
    faults = profile(retape, "{fault: error, status: 503, rate: 0.3}")
    service = upstream()

    def over_one_connection(*arguments):
        with retape.serve(*faults, *arguments) as server:
            connection, failed = connect(server.url), set()
            for path in paths:
                connection.request("GET", path)
                response = connection.getresponse()
                response.read()
                failed |= {path} if response.status == 503 else set()
        return failed

    while_recording = over_one_connection("--mode", "record", "-u", f"api={service.url}", "--seed", "1")
    assert len(service.received) == 200 - len(while_recording)
    with retape.record(service) as server:
        list(map(server.send, paths))
    failed = over_one_connection("--seed", "1")
    shuffled = random.Random(0).sample(paths, 200)
    with retape.serve(*faults, "--seed", "1") as server, ThreadPoolExecutor(16) as pool:
        statuses = [reply.status for reply in pool.map(server.send, shuffled)]
    assert {path for path, status in zip(shuffled, statuses, strict=True) if status == 503} == failed == while_recording
    assert 40 <= len(failed) <= 80
    assert len(over_one_connection("--seed", "2") ^ failed) > 40


@pytest.mark.parametrize("fault", ["error", "rate_limit, retry_after: 0.01", "reset", "timeout, seconds: 0.05"])
def test_the_sdks_retry_gets_the_recording(retape, upstream, fault):
    with retape.record(upstream(lambda h: h.reply(chat_completion(f"answer {h.number}"))), name="openai") as server:
        for _ in range(2):
            Chat(server.url).ask("hi")
    with retape.serve(*profile(retape, f"{{attempts: 1, fault: {fault}}}"), "--trace", "trace.json") as server:
        assert Chat(server.url, retries=1).ask("hi").choices[0].message.content == "answer 1"
    trace, kind = retape.trace(), fault.partition(",")[0]
    assert [(step["source"], step["fault"]) for step in trace["steps"]] == [
        ("fault", {"kind": kind, "rule": kind}),
        ("replayed", None),
    ]
    assert trace["steps"][1]["response"]["body"] == chat_completion("answer 1")
    assert {name: n for name, n in trace["counts"].items() if n} == {"replayed": 1, "faults": 1, "unused": 1}


def test_selectors_and_calls_choose_the_request_and_latency_adds_to_the_winner(retape, upstream):
    rules = profile(
        retape,
        "{fault: error, status: 502, when: {method: post, path: /orders*}, calls: [2]}",
        "{fault: error, status: 503, when: {upstream: api, kind: tool, path: /orders/3}}",
        "{fault: latency, seconds: [0.05, 0.1], when: {method: POST}}",
        "{fault: reset, when: {kind: llm}}",
    )
    with retape.record(upstream(), *rules, "--trace", "trace.json") as server:
        asked = [("POST", 1), ("GET", 2), ("POST", 3), ("POST", 3), ("POST", 4)]
        assert [server.send(f"/api/orders/{n}", method).status for method, n in asked] == [200, 200, 502, 503, 200]
    timings = [step["timing"] for step in retape.trace()["steps"]]
    assert [0.05 <= timing["latency"] <= 0.1 for timing in timings] == [True, False, True, True, True]
    assert all(timing["seconds"] >= timing["latency"] - 0.002 for timing in timings)
    assert "status: 50" not in retape.cassette.read_text()


def test_a_timeout_is_silence_until_the_client_leaves(retape):
    with retape.serve(*profile(retape, "{fault: timeout, seconds: 3600}")) as server:
        connection = connect(server.url)
        connection.request("GET", "/openai/models")
        connection.sock.settimeout(0.3)
        with pytest.raises(TimeoutError):
            connection.getresponse()
        connection.close()
    assert "1 faults" in server.stderr


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("{fault: timout}", "faults.yaml:2: rules[0].fault: unknown fault `timout`. Did you mean `timeout`?"),
        ("{fault: error, staus: 500}", "rules[0].staus: unknown key. Did you mean `status`?"),
        ("{fault: error, when: {kind: lm}}", "rules[0].when.kind: unknown value `lm`. Did you mean `llm`?"),
        ("{fault: error, rate: 30}", "rules[0].rate: expected `number` <= 1"),
        ("{fault: latency, seconds: [2, 1]}", "[least, most]"),
        ("{rate: 1}", "`fault` is missing"),
    ],
)
def test_a_bad_profile_is_refused_at_start(retape, rule, expected):
    result = retape.run("serve", "--port", "0", *profile(retape, rule))
    assert result.returncode == 2
    assert expected in result.stderr


def test_an_exact_plan_strikes_only_at_its_places():
    rules = [Reset(rate=0), Reset(when=When(method="POST"))]
    plan = ExactPlan(rules, 0, Exactly(frozenset({Place(0, "GET", 2)}), seeded=0))
    fired = [
        [each.place for each in plan.draw(method, Request(method=method, upstream="api", path="/"), Protocol())]
        for method in ("GET", "POST", "GET", "GET")
    ]
    assert fired == [[], [], [(0, "GET", 2)], []]


def test_an_aimed_plan_reports_every_place_but_its_own():
    rules = [Reset(rate=0), Timeout(when=When(method="POST"))]
    aimed = PlannedFault(fault="reset", request="e" * 8, occurrence=2)
    plan, struck = Aims((aimed,), seeded=0, surveyed=True).plan(rules, 0), []
    for id, method in (("e" * 8, "GET"), ("f" * 8, "POST"), ("e" * 8, "GET"), ("e" * 8, "GET")):
        struck += [each.place for each in plan.draw(id, Request(method=method, upstream="api", path="/"), Protocol())]
    assert struck == [(2, "e" * 8, 2)]
    openings = plan.survey(struck, lambda response: response, str).openings
    assert [(each.fault, each.request[0], each.occurrence, is_later) for each, _, is_later in openings] == [
        ("reset", "e", 1, False),
        ("reset", "f", 1, False),
        ("timeout", "f", 1, False),
        ("reset", "e", 3, True),
    ]
