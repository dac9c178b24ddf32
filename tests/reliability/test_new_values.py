"""A request that is new in only a header or an ignored field skips work, and is treated as any other is."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from aiohttp.test_utils import make_mocked_request
from hypothesis import example, given
from hypothesis import strategies as st

from retape.base.json_values import parse_json
from retape.cassettes.cassette import Cassette
from retape.cassettes.matching.keys import Keys
from retape.cassettes.scrubbing import screening
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config
from retape.protocols.addresses import Upstreams, with_cookie_prefixes
from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.exchange import Exchange, Request, Response
from retape.protocols.providers import PROVIDERS
from retape.protocols.recognition import recognise
from retape.proxy.doors.http import heads
from retape.proxy.fetch.connections import end_to_end
from tests.reliability.fuzzing import cases, made_of
from tests.support import secret_samples
from tests.support.cli import connect

KEY = "sk-proj-Ab1cD2eF3gH4iJ5kL6mN7oP8"
PLAIN_SECRET = "correct-horse-battery"  # only its use as a credential gives it away
HEX = "4bf92f3577b34da6a3ce929d0e0e4736"
WORD_PIECES = [
    *("a", "7", "-", "_", "-p", "password", "pw", "key", "token", "auth", "secret", "name", "value", "mysql", "_prod"),
    *("sk-", "fc-", "xoxb-", "AKIA", "glrt-", HEX, "A1B2C3D4E5F6G7H8", "hunter2", "cGFzc3dvcmQ9aHVudGVyMg"),
]
words = made_of(WORD_PIECES, 3)
members = st.builds(str.format, st.sampled_from(['"{}":"{}"', '{{"{}": "{}"}}', '"{}":{}}}']), words, words)


@cases(2000)
@given(st.lists((words | members).filter(screening._is_lone_word), min_size=1, max_size=3))
@example([f"fc-{HEX}"])
@example([f'"id":"{KEY}"'])
@example(["cGFzc3dvcmQ9aHVudGVyMg"])
def test_the_rules_that_are_skipped_for_lone_words_find_nothing_in_them(parts):
    parts = screening._CUT.split(",".join(parts))
    if all(map(screening._is_lone_word, parts)):
        assert screening._has_telling_format(parts) == screening._may_hold_secret(parts)


def test_no_sample_of_a_secret_passes_for_a_harmless_word():
    secrets = {secret for sample in secret_samples.planted() for secret in sample.secrets}
    names = ("id", "token", "db_pw", "apiKey", "secret_key_base", "password_prod")
    texts = [*secrets, *(json.dumps({name: secret}) for name in names for secret in secrets)]
    lone = list(filter(screening._is_lone_word, texts))
    found = [text for text in lone if screening._may_hold_secret([text])]
    assert 0 < len(found) < len(lone)
    assert [text for text in lone if screening._has_telling_format([text])] == found


class Thorough(Scrubber):
    def are_harmless(self, texts):
        return False


VALUES = [
    *(
        "",
        "text/plain",
        f"00-{HEX}-01",
        KEY,
        f"Bearer {KEY}",
        f"Bearer {PLAIN_SECRET}",
        PLAIN_SECRET,
        "from-env-12345678",
    ),
    *("correct%2Dhorse-battery", "api_key=a1B2c3D4e5F6g7H8i9", "password: hunter2", "hunter2", "ann@shop.example"),
    *("cGFzc3dvcmQ9aHVudGVyMg", "a1B2c3D4e5F6g7H8i9", '{"ssn": "123-45-6789"}'),
]
values = st.sampled_from(VALUES)
names = st.sampled_from(["Authorization", "Cookie", "traceparent", "X-Request-Id", "X-Note", "X-Account"])
requests = st.builds(
    lambda headers, path, query, body: Request(
        upstream="api", method="POST", path=f"/{path}", query=query, headers=tuple(headers), body=body.encode()
    ),
    st.lists(st.tuples(names, values), max_size=4),
    values,
    values,
    values,
)


@cases(1000)
@given(
    st.sampled_from([{}, {"pii": ["email"]}, {"fields": ["$..ssn"]}, {"env": ["CRM"]}, {"headers": ["x-account"]}]),
    st.lists(requests, max_size=4),
)
def test_a_head_that_is_screened_value_by_value_is_scrubbed_like_one_searched_whole(redact, sent):
    config = Config(redact=type(Config().redact)(**redact))
    quick, thorough = (kind(config, {"CRM": "from-env-12345678"}) for kind in (Scrubber, Thorough))
    for request in sent:
        assert quick.scrub_head(request) == thorough.scrub_head(request)
        assert quick.scrub(request) == thorough.scrub(request)
        assert quick.known.placeholders == thorough.known.placeholders


@cases(200)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["Connection", "connection", "Cookie", "Host", "X-Hop", "X-Retape-Run", "Accept"]),
            st.sampled_from(["keep-alive", "close", "X-Hop, accept", "retape__Host-id=1", "é"]),
        ),
        max_size=5,
    )
)
def test_headers_that_are_read_one_by_one_are_those_that_go_end_to_end(headers):
    request = make_mocked_request("GET", "/", headers)
    others = [pair for pair in request.raw_headers if not pair[0].lower().startswith(b"x-retape-")]
    assert heads.headers_of(request) == with_cookie_prefixes(end_to_end(others))


def test_each_request_on_a_connection_goes_where_its_own_headers_say(retape, upstream):
    service = upstream()
    with retape.record(service) as server, closing(connect(server.url)) as connection:

        def ask(**headers):
            connection.request("GET", "/api/a", headers={name.replace("_", "-"): v for name, v in headers.items()})
            (response := connection.getresponse()).read()
            return response.status

        assert [ask(traceparent=number) for number in "123"] == [200] * 3
        assert ask(traceparent="4", X_Retape_Run="none-such") == 404
        assert ask(traceparent="5", Origin="https://elsewhere.example") == 403
        assert ask(traceparent="6", Upgrade="websocket") == 426
        assert ask(traceparent="7") == 200
    assert [got.headers["traceparent"] for got in service.received] == ["1", "2", "3", "7"]


DIALECTS = {type(dialect).__name__: dialect for provider in PROVIDERS.all().values() for dialect in provider.dialects}


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_a_dialect_drops_the_fields_that_it_calls_ignored(dialect):
    body = {"model": "m", dialect.history: []}
    assert dialect.equivalent(body | dict.fromkeys(dialect.ignored_fields, "x")) == dialect.equivalent(body)


def test_a_plug_in_with_its_own_equivalence_inherits_no_ignored_field():
    class Strict(OpenAIChat):
        def equivalent(self, body):
            return body

    class Copy(OpenAIChat):
        pass

    assert not Strict.ignored_fields
    assert "prompt_cache_key" in Copy.ignored_fields


@cases(500)
@given(
    st.sampled_from(["/chat/completions", "/responses", "/messages", "/api/chat", "/embeddings", "/orders"]),
    st.lists(
        st.dictionaries(
            st.sampled_from(["prompt_cache_key", "safety_identifier", "keep_alive", "user"]),
            st.sampled_from(["a", "b", None, 0.5, {"c": [1]}]),
            max_size=2,
        ),
        min_size=2,
        max_size=2,
    ),
)
@example("/chat/completions", [{"prompt_cache_key": "a"}, {"safety_identifier": "b"}])
@example("/chat/completions", [{"prompt_cache_key": "a"}, {}])
def test_an_exact_match_has_the_keys_of_the_request_and_gives_back_its_body(path, extras):
    recorded, today = (
        Request(upstream="llm", method="POST", path=path, body=json.dumps(body).encode())
        for body in ({"model": "m", "messages": [], "input": "hi"} | extra for extra in extras)
    )
    cassette = Cassette(Path("none-such.yaml"), keys := Keys(Config(), Upstreams({}), {}))
    cassette.add(Exchange(id="1", at=1, request=recorded, response=Response(status=200)))
    match = cassette.exact_match(today, recognise(today))
    assert bool(match) == (keys.of(today).key == keys.of(recorded).key)
    if match:
        assert parse_json(match.body()) == today.json


@pytest.mark.parametrize(
    ("sent", "traced"),
    [("today", "today"), (KEY, "REDACTED-"), (PLAIN_SECRET, "REDACTED"), ("password: hunter2", "password: REDACTED-")],
)
def test_the_trace_has_today_s_ignored_field_without_its_secret(retape, upstream, sent, traced):
    path, body = "/api/chat/completions", {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
    with retape.record(upstream()) as server:
        server.send(path, json=body | {"prompt_cache_key": "then", "safety_identifier": "ann"})
    with retape.serve("--trace", "trace.json") as server:
        headers = {"Authorization": f"Bearer {PLAIN_SECRET}"}
        assert server.send(path, json=body | {"prompt_cache_key": sent}, headers=headers).status == 200
    asked = retape.trace()["steps"][0]["request"]["body"]
    assert asked.pop("prompt_cache_key").startswith(traced)
    assert asked == body
    assert sent == traced or sent not in str(retape.trace())


def test_a_secret_in_an_ignored_field_is_removed_wherever_it_comes_later(retape, upstream):
    path, body = "/api/chat/completions", {"model": "m", "messages": []}
    with retape.record(upstream()) as server:
        server.send(path, json=body)
    with retape.serve() as server:
        assert server.send(path, json=body | {"safety_identifier": "password: Winter!26"}).status == 200
        missed = server.send(path, json=body | {"model": "Winter!26"})
    assert "REDACTED" in missed.message
    assert "Winter!26" not in missed.message + server.stderr
