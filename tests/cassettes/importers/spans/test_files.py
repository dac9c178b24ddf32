import gzip
import json

import pytest

from retape.cassettes.storage import store
from tests.support.cli import python
from tests.support.otlp import batch, chat, lines, raised, tool

FIRST, SECOND = tool("get_order", {"id": 1}, {"name": "Zoë"}), tool("get_order", {"id": 2}, "none")
WHOLE = lines(batch(FIRST), batch(SECOND))
KEY = "sk-proj-" + "Zq7xT3vB9nM2kL5wR8yC4dF6hJ1pS0aG" * 2
AGENT = """
import retape
@retape.tool
def get_order(id):
    raise SystemExit("it ran")
print(get_order(1)["name"])
try:
    get_order(3)
except KeyError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", json.dumps(batch(FIRST, SECOND), indent=2).encode("utf-16")),
        ("t.json", json.dumps([batch(FIRST), batch(SECOND)])),
        ("t.json", WHOLE),
        (
            "t.json",
            lines(batch(FIRST | {"parentSpanId": None, "events": None}, SECOND | {"status": {"message": None}})),
        ),
        ("traces", "\ufeff\r\n" + WHOLE.replace("\n", "\r\n\r\n")),
        ("t.jsonl.gz", gzip.compress(WHOLE.encode(), mtime=0)),
        ("t.jsonl", lines({"resourceMetrics": [{}]}, batch(SECOND), {}, batch(FIRST))),
        ("t.json", json.dumps({"batches": batch(FIRST, SECOND)["resourceSpans"]})),
    ],
    ids=["utf-16", "array", "lines", "nulls", "windows", "gzip", "mixed", "tempo"],
)
def test_a_file_gives_the_same_cassette_however_it_is_saved(retape, name, content):
    retape.ok("import", retape.write("plain.jsonl", WHOLE), "-c", "plain.yaml")
    retape.ok("import", retape.write(name, content))
    assert retape.cassette.read_text() == (retape.folder / "plain.yaml").read_text()


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (WHOLE[:-40], "bad.jsonl:2: the file is cut short"),
        (WHOLE[:-2], "bad.jsonl:2: the file is cut short"),
        (json.dumps(batch(FIRST), indent=1)[:60], "bad.jsonl:5: the file is cut short"),
        (WHOLE[:200] + "\n" + WHOLE, "bad.jsonl:1: not valid JSON"),
        (WHOLE + lines(batch(FIRST, schemaUrl="https://opentelemetry.io/schemas/2.0.0")), "version 2.0.0"),
        (WHOLE.replace("scopeSpans", "instrumentationLibrarySpans"), "a version of OTLP before 1.0"),
        (WHOLE.replace("scopeSpans", "spanGroups"), "has no `scopeSpans`"),
        (WHOLE + '{"level": "info"}', "bad.jsonl:3: not OTLP JSON that retape can read: it has no `resourceSpans`"),
        (lines(batch(FIRST | {"startTimeUnixNano": "noon"})), "scopeSpans[0].spans[0].startTimeUnixNano"),
        ('{"name": "chat", "context": {"trace_id": "0x1"}}', "Export the traces again as OTLP JSON"),
        (WHOLE.replace('"stringValue": "shop"', '"intValue": 1e999'), "bad.jsonl:1: not OTLP JSON"),
        (lines(batch(chat())), "nothing can be imported: it shows no call of a tool"),
    ],
    ids=lambda each: each[-30:],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(retape, content, error):
    retape.ok("import", retape.write("old.jsonl", lines(batch(tool("ping", {}, "pong")))))
    before = retape.cassette.read_bytes()
    refused = retape.run("import", retape.write("bad.jsonl", content).name)
    assert refused.returncode == 2 and error in refused.stderr, refused.stderr
    assert retape.cassette.read_bytes() == before


def test_a_conversation_goes_on_in_the_next_file(retape):
    call = ("c1", "get_order", {"id": 1})
    retape.write("a.jsonl", lines(batch(chat([], [call]))))
    retape.write("b.jsonl", lines(batch(chat([(*call, "open")]))))
    said = retape.ok("import", "b.jsonl", "a.jsonl").stderr
    assert "imported 1 tool call from 1 conversation" in said and "skipped" not in said


def test_overlapping_exports_add_each_call_once_in_any_order(retape):
    retape.ok("import", retape.write("late.jsonl", lines(batch(SECOND))))
    assert "skipped 1: the cassette has it already" in retape.ok("import", retape.write("all.jsonl", WHOLE)).stderr
    assert "added 0 exchanges" in retape.ok("import", "all.jsonl").stderr
    assert [each.request.json for each in store.read(retape.cassette).exchanges] == [{"id": 1}, {"id": 2}]


def test_secrets_reach_neither_the_cassette_nor_the_report(retape):
    spans = [
        tool("get_profile", {"user": "ann"}, {"note": "her password is Tr0ub4dor-x91"}, session="ann@example.com"),
        tool("get_login", {"password": "Tr0ub4dor-x91"}, None),
        tool("get_key", {"api_key": KEY}, None, **raised("ValueError", f"bad key {KEY}")),
        tool(f"get_{KEY}", None, None),
    ]
    said = retape.ok("import", retape.write("t.jsonl", lines(batch(*spans)))).stderr
    assert "imported 2 tool calls" in said
    for secret in (KEY, "Tr0ub4dor-x91", "ann@example.com"):
        assert retape.files_holding(secret) == ["t.jsonl"] and secret not in said


def test_calls_from_several_services_are_pointed_out(retape):
    retape.write("t.jsonl", lines(batch(FIRST, service="eu"), batch(SECOND, service="us")))
    assert "warning: the calls come from eu, us" in retape.ok("import", "t.jsonl").stderr


def test_the_cassette_replays_in_process_without_being_told(retape):
    failing = tool("get_order", {"id": 3}, None, **raised("KeyError", "'no order 3'"))
    retape.ok("import", retape.write("t.jsonl", lines(batch(FIRST, failing))))
    assert retape.ok("replay", *python(AGENT)).stdout == "Zoë\n'no order 3'\n"
