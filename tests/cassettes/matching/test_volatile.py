"""Values that differ on every run hit, without ever giving the wrong answer."""

import json
import re
import shlex
from datetime import UTC, date, datetime
from uuid import uuid4

import pytest

from retape.cassettes.matching.volatile import Volatile
from retape.protocols.text import dates
from tests.support.cli import python
from tests.support.sdks import Chat
from tests.support.servers import chat_completion, chat_stream


def fresh(count):
    return [str(uuid4()) for _ in range(count)]


def test_ignored_fields_and_counted_headers_help_an_old_cassette(retape, upstream):
    def ask(server, tenant, noise, text="hi"):
        body = {"text": text, "metadata": {"trace_id": noise}}
        reply = server.send(f"/api/x?ts={noise}", json=body, headers={"X-Tenant": tenant})
        return reply.miss or reply.json["n"]

    with retape.record(upstream()) as server:
        assert [ask(server, "a", 1), ask(server, "b", 2)] == [1, 2]
    retape.write("retape.yaml", "match: {ignore: [$.metadata.trace_id], ignore_query: [ts], headers: [x-tenant]}")
    with retape.serve() as server:
        answers = [ask(server, "c", 3), ask(server, "b", 4, "ho"), ask(server, "b", 5), ask(server, "a", 6)]
    assert answers == ["changed", "changed", 2, 1]


@pytest.fixture
def orders(retape, upstream):
    """Two orders under ids of the client's choosing, each polled once."""
    retape.write("retape.yaml", "match: {volatile: [uuid]}")
    recorded = fresh(2)
    with retape.record(upstream(lambda h: h.reply({"n": h.number, "order": h.path[-36:]}))) as server:
        for order, item in zip(recorded, ("tea", "jam"), strict=True):
            server.send("/api/orders", json={"id": order, "item": item})
        for order in recorded:
            server.send(f"/api/orders/{order}")
    return recorded


def test_ids_bind_one_to_one_for_the_whole_run(retape, orders):
    tea, jam, third = fresh(3)
    with retape.serve() as server:
        server.send("/api/orders", json={"id": tea, "item": "tea"})
        reused = server.send("/api/orders", json={"id": tea, "item": "jam"})
        server.send("/api/orders", json={"id": jam, "item": "jam"})
        polls = [server.send(f"/api/orders/{order}").json for order in (jam, tea, tea, tea)]
        assert server.send(f"/api/orders/{third}").miss == "changed"
    assert polls == [{"n": 4, "order": jam}, *[{"n": 3, "order": tea}] * 3]
    assert f"{tea} stands for the recorded {orders[0]} in this run" in reused.message


def test_an_exact_match_beats_a_volatile_one(retape, orders):
    retape.write("retape.yaml", "match: {volatile: [uuid], order: any}")  # it reads orders that it never placed
    with retape.serve() as server:
        assert [server.send(f"/api/orders/{order}").json["n"] for order in (orders[1], *fresh(1))] == [4, 3]


def test_ids_from_replayed_responses_stand_for_themselves(retape, upstream):
    retape.write("retape.yaml", "match: {volatile: [uuid]}")
    first, second, invented = fresh(3)
    with retape.record(upstream(lambda h: h.reply([first, second]))) as server:
        server.send("/api/orders")
        server.send(f"/api/cancel?order={first}", "POST")
    with retape.serve() as server:
        server.send("/api/orders")
        statuses = [server.send(f"/api/cancel?order={order}", "POST").status for order in (second, invented, first)]
    assert statuses == [400, 400, 200]


def test_what_auto_adds_fits_in_with_the_recorded_ids(retape, orders):
    for mode in ("auto", "replay"):
        (order,) = fresh(1)
        with retape.serve("--mode", mode) as server:
            server.send("/api/orders", json={"id": order, "item": "tea"})
            assert server.send(f"/api/receipts/{order}").json == {"n": 5, "order": order}


def test_a_streamed_tool_call_names_todays_folder_and_date(retape, upstream):
    def arguments(text, **more):
        return {"tool_calls": [{"index": 0, **more, "function": {"name": "read" if more else None, "arguments": text}}]}

    deltas = [
        arguments('{"path": "/tm', id="c", type="function"),
        *map(arguments, ["p/run-a", 'aa/f.txt", "other": "/tmp/run-aaab", "day": "2026-', '12-25"}']),
    ]

    def ask(server, folder, day):
        messages = [{"role": "user", "content": f"Today is {day}. Work in {folder}."}]
        with Chat(server.url).client.chat.completions.stream(model="m", messages=messages) as stream:
            return json.loads(stream.get_final_completion().choices[0].message.tool_calls[0].function.arguments)

    with retape.record(upstream(lambda h: h.stream(chat_stream(*deltas))), name="openai") as server:
        ask(server, "/tmp/run-aaa", "Friday, December 25, 2026")
    retape.write("retape.yaml", "match: {volatile: [date, tmp_path]}")
    with retape.serve() as server:
        replayed = ask(server, "/tmp/run-bbbbb", "Monday, January 4, 2027")
    assert replayed == {"path": "/tmp/run-bbbbb/f.txt", "other": "/tmp/run-aaab", "day": "2027-01-04"}


def test_dates_are_renamed_per_request(retape, upstream):
    def agent(server, today, asked_about=None):
        shipped = server.send("/api/order").json["shipped"]
        return server.send("/api/llm", json=[f"Today is {today}", shipped, asked_about or today]).status

    retape.write("retape.yaml", "match: {volatile: [date], repeats: reuse}")
    with retape.record(upstream(lambda h: h.reply({"shipped": "2026-12-25"}))) as server:
        agent(server, "2026-12-25")
    with retape.serve() as server:
        assert [agent(server, "2026-12-26"), agent(server, "2026-12-27")] == [200, 200]
        assert agent(server, "2026-12-28", asked_about="2026-12-29") == 400


@pytest.mark.parametrize(
    ("recorded", "today"),
    [
        ("2026-12-25", "2027-03-01"),
        ("Friday, December 25, 2026", "Monday, March 1, 2027"),
        ("2026-12-25, Friday", "2027-03-01, Monday"),
        ("Fri Dec 25 2026", "Mon Mar 1 2027"),
        ("25th of December 2026", "1st of March 2027"),
        ("25.12.2026", "01.03.2027"),
        ("12/25/2026", "03/01/2027"),
        ("2026年12月25日", "2027年3月1日"),
    ],
)
def test_date_covers_the_ways_prompts_spell_it(recorded, today):
    assert [value.text for value in Volatile(["date"]).values(f"On {recorded}. Book Friday.")] == [recorded]
    assert dates.read(recorded) == date(2026, 12, 25)
    assert dates.respelled(recorded, date(2027, 3, 1)) == today


def test_a_miss_writes_the_lines_that_fix_it(retape, upstream):
    def agent(server, day, job, nonce):
        return [
            server.send(f"/api/jobs/{uuid4()}?ts={nonce}"),
            server.send("/api/llm", json={"text": f"{day}T10:00:0{nonce}Z job-{job}", "meta": {"trace_id": nonce}}),
            server.send("/api/llm", json={"text": f"Today is {day}."}),
        ]

    retape.write("retape.yaml", "match: {repeats: strict}")
    with retape.record(upstream()) as server:
        agent(server, "2026-12-25", "3f9a", 1)
    with retape.serve() as server:
        replies = agent(server, "2026-12-26", "b07c", 2)
        real_change = server.send("/api/llm", json={"text": "Tomorrow is 2026-12-26."})
    assert replies[2].message.endswith("match:\n  repeats: strict\n  volatile: [date]")
    assert "volatile" not in real_change.message
    lines = re.search(r"^match:\n(  .*\n)+", server.stderr, re.MULTILINE)[0]
    assert lines == (
        "match:\n  repeats: strict\n  ignore: [$.meta.trace_id]\n  ignore_query: [ts]\n"
        "  volatile: [date, 'job-[0-9a-f]{4}', timestamp, uuid]\n"
    )
    retape.write("retape.yaml", lines)
    with retape.serve() as server:
        assert [reply.json["n"] for reply in agent(server, "2026-12-27", "11e2", 3)] == [1, 2, 3]


def test_misses_with_one_cause_are_reported_once_with_the_command_that_records_them(retape, upstream):
    service = upstream(lambda h: h.reply(chat_completion("ok")))
    agent = python(
        "import json\nget(env['API_BASE_URL'])\n"
        "for n in range(5): get(env['OPENAI_BASE_URL'] + '/chat/completions', json.dumps("
        "{'messages': [{'content': f'question{n}'}], 'tools': [{'description': env['WORDING']}]}).encode())"
    )
    retape.ok("record", f"-uopenai={service.url}", f"-uapi={service.url}", *agent, env={"WORDING": "Finds it"})
    stderr = retape.run("replay", *agent, env={"WORDING": "Seeks it"}).stderr
    assert "miss (5 times)" in stderr
    assert stderr.count("$.tools[0].description: [-Finds-]{+Seeks+} it") == 1
    offered = shlex.split(stderr.partition("only what is new:\n")[2].partition("\nretape: ")[0].replace("\n  ", "\n"))
    assert offered[:5] == ["retape", "replay", "--mode", "openai=auto", "--"]
    assert "1 replayed, 5 recorded" in retape.ok(*offered[1:5], *agent[1:], env={"WORDING": "Seeks it"}).stderr


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("match:\n  volatile:\n    - uuid\n    - 'job-['", "retape.yaml:4: match.volatile[1]: `job-[` is not a regex"),
        ("match: {volatile: [uid]}", "Did you mean `uuid`?"),
        ("match: {volatile: ['x*']}", "`x*` also matches nothing"),
        ("match: {ignore: ['$.a[']}", "match.ignore[0]: `$.a[` is not a JSONPath"),
        ("redact: {fields: [ssn]}", "redact.fields[0]: `ssn` is not a JSONPath: write it like"),
        ("redact: {pii: [emails]}", "Did you mean `email`?"),
    ],
)
def test_an_invalid_rule_is_refused_at_start_by_name(retape, config, expected):
    retape.write("retape.yaml", config)
    result = retape.run("serve", "--port", "0")
    assert result.returncode == 2
    assert expected in result.stderr


def test_date_does_not_cover_a_model_version_or_a_real_change_of_day(retape, upstream):
    today = datetime.now(UTC).date()
    cases = {
        "model": ({"model": "gpt-4o-2024-08-06"}, {"model": "gpt-4o-2024-11-20"}),
        "swap": (["2020-01-01", "2020-02-02"], ["2020-02-02", "2020-01-01"]),
        "file": (["/tmp/a.txt"], ["/tmp/b.csv"]),
        "amount": ({"amount": 1500000000}, {"amount": 1900000000}),
        "booking": ([f"Today is {today}. Book 2047-03-01"], [f"Today is {today}. Book 2047-08-09"]),
    }
    with retape.record(upstream()) as server:
        for name, (recorded, _) in cases.items():
            server.send(f"/api/{name}", json=recorded)
        server.send("/api/sale", json=["2020-12-25", "2020-12-31"])
    # Should midnight have passed meanwhile, the recording is still of that day.
    retape.cassette.write_text(re.sub(r"at: '[\d-]+T", f"at: '{today}T", retape.cassette.read_text()))
    retape.write("retape.yaml", "match: {volatile: [date, tmp_path]}")
    with retape.serve() as server:
        assert {server.send(f"/api/{name}", json=changed).miss for name, (_, changed) in cases.items()} == {"changed"}
        assert server.send("/api/sale", json=["2020-12-31", "2020-12-31"]).status == 200
    assert "volatile:" not in server.stderr


def test_echoes_in_another_spelling_carry_todays_value(retape, upstream):
    old, new = uuid4(), uuid4()
    retape.write("retape.yaml", "match: {volatile: [uuid, date, timestamp]}")
    with retape.record(upstream(lambda h: h.reply([old.hex, str(old).upper(), "2020-12-25", "May 6, 2020"]))) as server:
        server.send("/api/x", json=[str(old), "12/25/2020", "2020-05-06T10:00:00Z"])
    with retape.serve() as server:
        reply = server.send("/api/x", json=[str(new), "01/03/2021", "2020-05-09T11:00:00Z"])
    assert reply.json == [new.hex, str(new).upper(), "2021-01-03", "May 9, 2020"]


def test_built_in_kinds_are_not_sought_inside_base64_but_your_own_patterns_are():
    blob, order = "A" * 4096 + "/20260101T120000Z/", str(uuid4())
    text = f"On 2026-01-02: data:image/png;base64,{blob}== for {order}"
    assert Volatile(["timestamp", "date", "uuid"]).values(text) == [("date", "2026-01-02"), ("uuid", order)]
    assert Volatile([r"\d{8}T"]).values(text) == [(r"\d{8}T", "20260101T")]
