"""Declared secrets, OAuth tokens and personal data."""

import base64
import gzip
import json
import re
from urllib.parse import parse_qs, quote, urlencode, urlsplit
from uuid import uuid4

import pytest

from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config, Redact
from tests.support.cli import python
from tests.support.servers import chat_stream

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def scrubbed(text, environ=None, **redact):
    scrubber = Scrubber(Config(redact=Redact(**redact)), environ or {})
    clean = scrubber.scrub_text(text)
    assert Scrubber(Config(redact=Redact(**redact)), environ or {}).scrub_text(clean) == clean
    return clean


def test_a_declared_variable_is_found_in_every_form_and_any_value_replays(retape, upstream):
    secret = 'opal/fern "köln" wren'
    basic = base64.b64encode(f"{secret}:x".encode()).decode()

    def answer(h):
        if h.path == "/stream":
            return h.stream(chat_stream("It is op", 'al/fern "k', 'öln" wr', "en."))
        return h.reply(gzip.compress(json.dumps([secret, basic]).encode()), headers={"Content-Encoding": "gzip"})

    def agent(server, value):
        credentials = "Basic " + base64.b64encode(f"{value}:x".encode()).decode()
        packed = gzip.compress(json.dumps({"nested": json.dumps({"v": value})}).encode())
        return [
            server.send("/api/basic", headers={"Authorization": credentials}),
            server.send(f"/api/p/{quote(value, safe='')}?{urlencode({'q': value})}"),
            server.send("/api/packed", body=packed, headers={"Content-Encoding": "gzip"}),
            server.send("/api/stream"),
        ]

    retape.write("retape.yaml", "redact: {env: [CRM_SECRET]}")
    with retape.record(upstream(answer), "--trace", "trace.json", env={"CRM_SECRET": secret}) as server:
        assert agent(server, secret)[0].json == [secret, basic]
    for value in (secret, "dummy"):
        with retape.serve(env={"CRM_SECRET": value}) as server:
            assert [reply.status for reply in agent(server, value)] == [200] * 4
    for part in ("opal", "fern", "wren", basic):
        assert retape.files_holding(part) == []
    assert retape.run("replay", *python("print(env['CRM_SECRET'])")).stdout == "REDACTED-CRM_SECRET\n"


def test_declared_fields_are_hidden_wherever_they_travel_and_the_agent_replays(retape, upstream):
    people = {"ann": {"ssn": "078-05-1120", "pay": 7654321, "n": 1}, "bob": {"ssn": "219-09-9999", "pay": 12, "n": 2}}

    def agent(server, names):
        replies = []
        for name in names:
            record = server.send(f"/api/{name}")
            prompt = [
                f"Result: {record.body.decode()}",
                json.dumps(record.json, indent=1),
                f"SSN {record.json['ssn']}.",
            ]
            replies += [server.send("/api/llm", json=prompt), server.send(f"/api/check?id={record.json['ssn']}")]
        return [reply.json["n"] for reply in replies]

    retape.write("retape.yaml", "redact: {fields: [$..ssn, $.pay]}")
    with retape.record(upstream(lambda h: h.reply(people.get(h.path[1:], {"n": h.number})))) as server:
        assert agent(server, ["ann", "bob"]) == [2, 3, 5, 6]
    with retape.serve("--trace", "trace.json") as server:
        assert agent(server, ["bob", "ann"]) == [5, 6, 2, 3]
    assert [retape.files_holding(value) for value in ("078-05-1120", "219-09-9999", "7654321")] == [[], [], []]


def test_a_declared_field_is_found_in_streamed_tool_arguments(retape, upstream):
    deltas = [
        {"tool_calls": [{"index": 0, "function": {"arguments": part}}]} for part in ('{"s', 'sn":"078-', '05-1120"}')
    ]
    retape.write("retape.yaml", "redact: {fields: [$..ssn]}")
    with retape.record(upstream(lambda h: h.stream(chat_stream(*deltas)))) as server:
        server.send("/api/chat/completions", json={})
    assert retape.files_holding("05-1120") == []


@pytest.fixture
def oauth(retape, upstream):
    """An authorisation server and an API that accepts only its tokens, and a recording of one flow."""
    issued = set()

    def answer(h):
        query = {name: value[0] for name, value in parse_qs(urlsplit(h.path).query).items()}
        if h.path.startswith("/authorize"):
            return h.reply("", 302, {"Location": f"app://done?code={uuid4().hex}&state={query['state']}"})
        if h.path == "/token":
            issued.add(token := f"t{uuid4().hex}")
            return h.reply({"access_token": token, "expires_in": 60})
        return h.reply({"path": h.path}, 200 if h.headers["Authorization"][7:] in issued else 401)

    def flow(server, *paths):
        state = uuid4().hex
        query = urlencode({"response_type": "code", "client_id": "c", "state": state, "nonce": uuid4().hex})
        granted = parse_qs(urlsplit(server.send(f"/auth/authorize?{query}").headers["location"]).query)
        assert granted["state"] == [state]
        form = {"grant_type": "authorization_code", "code": granted["code"][0], "assertion": uuid4().hex}
        token = server.send("/auth/token", body=urlencode(form), headers=FORM).json["access_token"]
        return [server.send(f"/api{path}", headers={"Authorization": f"Bearer {token}"}).status for path in paths]

    service = upstream(answer)
    with retape.record(service, "-u", f"auth={service.url}") as server:
        assert flow(server, "/old") == [200]
    yield flow, service
    assert [file for token in issued for file in retape.files_holding(token)] == []
    assert not any("REDACTED" in str(got.headers) for got in service.received)


def test_an_oauth_flow_with_fresh_assertions_and_nonces_replays(retape, oauth):
    flow, service = oauth
    with retape.serve() as server:
        assert flow(server, "/old") == [200]
    assert len(service.received) == 3


@pytest.mark.parametrize("mode", ["auto", "api=auto"])
def test_the_token_is_fetched_live_when_it_could_be_sent_live(retape, oauth, mode):
    flow, service = oauth
    with retape.serve("--mode", mode) as server:
        assert flow(server, "/old", "/new") == [200, 200]
    assert [got.target[:10] for got in service.received[3:]] == ["/authorize", "/token", "/new"]
    with retape.serve() as server:
        assert flow(server, "/old", "/new") == [200, 200]


def test_a_scrubbed_token_is_blocked_when_its_issuer_may_not_be_asked(retape, oauth):
    flow, service = oauth
    with retape.serve("--mode", "auto", "--mode", "auth=replay") as server:
        assert flow(server, "/old", "/new") == [200, 400]
    assert (server.returncode, "1 blocked" in server.stderr, len(service.received)) == (3, True, 3)


def test_personal_data_gets_stand_ins_that_an_agent_can_pass_on(retape, upstream):
    contact = {"email": "Ann.Lee@corp.io", "phone": "+1 (415) 867-5309", "card": "4929 1234 5678 9015"}

    def answer(h):
        if h.path == "/llm":
            return h.stream(chat_stream("Write to ann.l", "ee@corp", ".io or call 415-86", "7-5309"))
        return h.reply(contact if h.path.startswith("/contact") else {"n": h.number})

    def agent(server):
        found = server.send(f"/api/contact?{urlencode({'q': 'find ' + contact['email']})}").json
        said = server.send("/api/llm", json={"prompt": "Contact:\n" + json.dumps(found)})
        assert server.send("/api/send", body=urlencode(found), headers=FORM).json == {"n": 3}
        return found, "".join(re.findall(r'"content": "(.*?)"', said.body.decode()))

    retape.write("retape.yaml", "redact: {pii: [email, phone, card]}")
    with retape.record(upstream(answer), "--trace", "trace.json") as server:
        assert agent(server)[0] == contact
    with retape.serve() as server:
        found, said = agent(server)
    assert found == {
        "email": "person.45b75113585d@example.com",
        "phone": "+1 (555) 267-3787",
        "card": "9999 2330 0611 8179",
    }
    assert said == f"Write to {found['email']} or call 555-{found['phone'][-8:]}"
    for part in ("corp.io", "Ann.Lee", "ann.l", "7-5309", "1234 5678", "1234+5678"):
        assert retape.files_holding(part) == []


def test_stand_ins_depend_on_the_salt_and_spare_what_only_looks_personal():
    kinds = ("email", "phone", "card")
    personal = "ann@corp.io, +44 20 7946 0958, 020 7946 0958, phone: 4158675309, 378282246310005"
    plain, salted = (scrubbed(personal, {"RETAPE_SALT": salt}, pii=kinds).split(", ") for salt in ("", "pepper"))
    assert len({*plain, *salted, *personal.split(", ")}) == 15
    assert [re.sub(r"\d", "0", part) for part in plain[1:]] == re.sub(r"\d", "0", personal).split(", ")[1:]
    ordinary = (
        "2026-12-25 10:00:00+0100 1766690000 0.4929123456789015 4929123456789016 192.168.100.1000 "
        "logo@2x.png git@github.com pkg@1.2.3 550e8400-e29b-41d4-a716-446655440000 01.02.2026 10 +1234567.89"
    )
    assert scrubbed(ordinary, pii=kinds) == ordinary


K = "aZ9x8c7v6b5n4m3QqW2e"


@pytest.mark.parametrize(
    "text",
    [
        f'{{"api_keys": ["one", "{K}"]}}',
        f'{{"secret": {{"value": "{K}"}}}}',
        f'{{"name": "X-Api-Key", "value": "{K}"}}',
        f'{{"SecretString": "{K}"}}',
        f"https://h/x?hapikey={K}&a=1",
        f"/bot123456789:{K}{K}/getMe",
        f'api_key = "{K}"',
        f'curl -H "X-Api-Key: {K}"',
        f'"env:\\nDB_PASSWORD={K[:6]}\\n"',
        f"Server=x;AccountKey={K};a=b",
        f"<password>{K}</password>",
        f"password=ab#{K}",
    ],
)
def test_credentials_are_found_in_the_shapes_that_they_come_in(text):
    assert K[:6] not in scrubbed(text)


def test_a_numeric_password_leaves_valid_json():
    assert json.loads(scrubbed('{"password": 90817263541}'))["password"].startswith("REDACTED")


@pytest.mark.parametrize(
    "text",
    [
        'get(f"https://h/x?api_key={key}")',
        "pip install sk-learn-compatible-models2",
        "token = getAccessTokenFromCache(); api_key = os.environ.get('OPENAI_API_KEY')",
    ],
)
def test_code_that_only_mentions_credentials_is_left_alone(text):
    assert scrubbed(text) == text


def test_keep_exempts_a_field():
    assert scrubbed('{"secret": "prod-db"}', keep=("secret",)) == '{"secret": "prod-db"}'


@pytest.mark.parametrize(
    "text",
    [
        '{"ssn": "123-45-6789", "x": NaN}',
        "\"Result: {'ssn': '123-45-6789'}\"",
        'form-data; name="ssn"\r\n\r\n123-45-6789\r\n--b--',
        "next=%2Fa%3Fs%3Dx%2526y%253Cz-6789",
        "<p>x&amp;y&lt;z-6789</p>",
        '"ann6789@m\\u00fcnchen.de ann6789%2540corp.no"',
    ],
)
def test_declared_values_are_found_in_what_is_not_quite_json(text):
    assert "6789" not in scrubbed(text, {"S": "x&y<z-6789"}, env=("S",), fields=("$..ssn",), pii=("email",))
