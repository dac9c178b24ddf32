"""docs/openapi.yaml against a running server. Its objects are closed, so a key that it lacks fails these tests."""

from contextlib import closing

import msgspec
import pytest
import yaml
from jsonschema import Draft202012Validator

from retape.fault_profiles.fault import Fault
from retape.fault_profiles.profiles import Profile
from retape.protocols.selector import When
from retape.proxy.doors.control import NewRun
from tests import ROOT
from tests.support.cli import TOKEN, Retape, send
from tests.support.servers import Upstream, echo

SPEC = yaml.safe_load((ROOT / "docs" / "openapi.yaml").read_text())
SCHEMAS = SPEC["components"]["schemas"]
RUNS, RUN = "/_retape/runs", "/_retape/runs/{id}"
CONFIG = """
limits: {requests: 8}
mocks:
  - {when: {kind: llm}, reply: {text: Looking., tool: search, arguments: {q: x}}}
state:
  crm:
    /tickets: {count: 1, fields: {title: sentence}}
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    upstream = Upstream(echo, None)
    with closing(Retape(tmp_path_factory.mktemp("openapi"))) as retape:
        retape.write("retape.yaml", CONFIG)
        with retape.serve("-u", f"api={upstream.url}") as server:
            yield server
    upstream.stop()


def validator(described):
    """For the JSON of a request body or a response. References start from the schema's root."""
    return Draft202012Validator(described["content"]["application/json"]["schema"] | {"components": SPEC["components"]})


NEW_RUN = validator(SPEC["paths"][RUNS]["post"]["requestBody"])


def ask(server, method, path, status, *, id="", query="", json=None, headers=None):
    """The answer's JSON, once it has been checked against what the file says of that status."""
    headers = {"Authorization": f"Bearer {TOKEN}"} | (headers or {})
    reply = server.send(path.format(id=id) + query, method, json=json, headers=headers)
    assert reply.status == status, reply.body
    described = SPEC["paths"][path][method.lower()]["responses"][str(status)]
    if "$ref" in described:
        described = SPEC["components"]["responses"][described["$ref"].rpartition("/")[2]]
    assert reply.headers.get_content_type() in described["content"]
    for name, header in described.get("headers", {}).items():
        Draft202012Validator(header["schema"]).validate(reply.headers[name])
    validator(described).validate(reply.json)
    return reply.json


def test_every_schema_is_valid_json_schema():
    for schema in SCHEMAS.values():
        Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize(
    ("name", "struct"), [("NewRun", NewRun), ("Profile", Profile), ("Rule", Fault), ("When", When)]
)
def test_every_field_that_the_server_takes_is_described(name, struct):
    taken = {field.encode_name for field in msgspec.structs.fields(struct)}
    assert set(SCHEMAS[name]["properties"]) - {"fault"} == taken  # `fault` is the tag, not a field


def test_health_needs_no_token(server):
    assert SPEC["paths"]["/_retape/health"]["get"]["security"] == []
    ask(server, "GET", "/_retape/health", 200, headers={"Authorization": ""})


@pytest.mark.parametrize(
    "body",
    [
        {},
        SPEC["paths"][RUNS]["post"]["requestBody"]["content"]["application/json"]["example"],
        dict.fromkeys(["cassette", "mode", "faults", "seed", "pace", "fail_on"]),
        {"cassette": "tasks/one.yaml", "mode": "replay", "pace": 0.5, "fail_on": ["any"], "default": True},
        {"mode": ["replay", "api=auto"]},
        {"mode": {"api": "live"}},
        {"faults": {"extend": ["flaky"], "rules": [{"fault": "error", "status": 503, "when": {"kind": "tool"}}]}},
    ],
)
def test_a_body_that_the_file_allows_opens_a_run(server, body):
    NEW_RUN.validate(body)
    run = ask(server, "POST", RUNS, 201, json=body)
    assert ask(server, "DELETE", RUN, 200, id=run["id"], query="?failed=true")["run"] == run["id"]


@pytest.mark.parametrize(
    "body",
    [
        {"sead": 1},
        {"seed": "7"},
        {"cassette": ""},
        {"mode": "rewind"},
        {"mode": {"api": "rewind"}},
        {"pace": -1},
        {"labels": {"try": 1}},
        {"default": None},
        {"faults": {"rules": [{"fault": "reset", "rate": 2}]}},
        {"faults": {"rules": [{"fault": "reset", "when": {"host": "x"}}]}},
    ],
)
def test_a_body_that_the_file_forbids_gets_400_and_the_field(server, body):
    assert not NEW_RUN.is_valid(body)
    assert [ask(server, "POST", RUNS, 400, json=body)["error"]["field"]] == list(body)


def test_refusals_are_as_described(server):
    for method, path in [("POST", RUNS), ("GET", RUN), ("DELETE", RUN)]:
        ask(server, method, path, 401, id="default", headers={"Authorization": "Bearer wrong"})
        ask(server, method, path, 403, id="default", headers={"Origin": "https://page.example"})
    ask(server, "GET", RUN, 404, id="unknown")
    ask(server, "DELETE", RUN, 404, id="unknown")
    ask(server, "DELETE", RUN, 409, id="default")
    recording = {"cassette": "held.yaml", "mode": {"api": "record"}}
    holder = ask(server, "POST", RUNS, 201, json=recording)
    ask(server, "POST", RUNS, 409, json=recording)
    ask(server, "DELETE", RUN, 200, id=holder["id"])


def test_every_key_of_a_trace_is_described(server):
    recording = ask(server, "POST", RUNS, 201, json={"cassette": "all.yaml", "mode": {"api": "auto"}})
    send(f"{recording['url']}/api/known")
    assert ask(server, "DELETE", RUN, 200, id=recording["id"])["counts"]["recorded"] == 1

    rules = [
        {"fault": "lost_response", "when": {"upstream": "crm"}, "attempts": 1},
        {"fault": "error", "when": {"path": "/down"}},
    ]
    run = ask(server, "POST", RUNS, 201, json={"cassette": "all.yaml", "faults": {"rules": rules}})
    url = run["url"]
    send(f"{url}/api/known")
    send(f"{url}/api/unknown", body=b"\xff\xfe")
    send(f"{url}/api/down")
    with pytest.raises(ConnectionError):
        send(f"{url}/crm/tickets", json={"title": "Twice"})
    send(f"{url}/crm/tickets", json={"title": "Twice"})
    chat = {"model": "m", "temperature": 0.5, "messages": [{"role": "tool", "tool_call_id": "a", "content": "found"}]}
    for stream in (False, True, False, False):  # the last passes the limit
        send(f"{url}/openai/chat/completions", json=chat | {"stream": stream})
    ask(server, "GET", RUN, 200, id=run["id"])
    trace = ask(server, "DELETE", RUN, 200, id=run["id"])

    # An empty list or a null would pass any schema for what it might have held.
    steps = trace["steps"]
    assert {step["source"] for step in steps} >= {"replayed", "missed", "fault", "mocked"}
    assert steps[1]["request"]["encoding"] == "base64"
    assert steps[3]["fault"] and steps[3]["status"] is None
    assert steps[5]["llm"]["tool_calls"] and steps[5]["llm"]["tool_results"]
    assert trace["findings"] and trace["outcome"]["limit"] and trace["state"]["crm"]["/tickets"]
