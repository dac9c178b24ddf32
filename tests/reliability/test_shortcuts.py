"""What is done for speed gives what the plain way gives."""

import time
from contextlib import closing, suppress
from heapq import nsmallest
from itertools import accumulate
from random import Random

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from retape.base import safe_yaml
from retape.base.json_values import MAX_JSON_DEPTH, parse_json
from retape.cassettes.matching.differences import Difference, sketch
from retape.cassettes.matching.suggestions import rules_for
from retape.cassettes.scrubbing import credentials, screening
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Protocol
from retape.protocols.text import deltas, edits
from retape.proxy.fetch.capture import Capture
from retape.traces.steps import Step, Steps
from tests.reliability.fuzzing import cases, made_of
from tests.support.cli import connect

DELTA_END = b'"}\n\ndata: {"text":"'
TEXT = [
    *('"', ",", ', "', ',"', ":", "{", "}", "[", "'", "\\", '\\"', " ", "=", "&", "?", "@", "://u:", "1234"),
    *('"password":', '"token": ', '"name":"api_key"', ',"value":', '"x"', "api_key", "Bearer ", "a1B2c3D4e5F6g7H8i9"),
    *('"grant_type":"x"', '"code":', "sk-", "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"),
]


@cases(1000)
@given(made_of(TEXT, 8))
def test_text_that_is_screened_as_clear_holds_no_credential(text):
    screening._clear.clear()
    for part in screening._CUT.split(text):  # the worst case: each part has been seen before, alone
        screening.is_clear(part)
    found = [*credentials.fields(text), *credentials.formats(edits.unescaped(text))]
    assert not (found and screening.is_clear(text))


FORMATS = [
    *("sk-", "AKIA", "ghp_", "xoxb-", "/bot123456:", "Bearer ", "Basic ", "dXNlcjpwYXNz", "://u:", "@", " ", "é"),
    *("A1B2C3D4E5F6G7H8", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5"),
]


@cases(1000)
@given(made_of(FORMATS, 6))
@example("AKIAA1B2C3D4E5F6G7H8é")
@example("Bearer éa1B2c3D4e5F6g7H8 Basic dXNlcjpwYXNz")
def test_a_short_text_has_the_credentials_that_it_has_within_a_long_one(text):
    assert list(credentials.formats(text)) == list(credentials.formats(text + " " * credentials._SHORT))


@cases(500)
@given(
    st.sampled_from(["text/event-stream", "application/x-ndjson"]),
    st.lists(made_of([b"data: x", b"\n", b"\n\n", b"\r"], 4).filter(bool), max_size=8),
)
def test_each_event_is_timed_by_the_chunk_that_completed_it(media_type, chunks):
    capture = Capture(Response(status=200, headers=(("Content-Type", media_type),)), Protocol(), time.monotonic())
    capture._now = iter(range(10**6, 2 * 10**6)).__next__
    for chunk in chunks:
        capture.add(chunk)
    response, arrived = capture.response(), [10**6 + n for n, chunk in enumerate(chunks) for _ in chunk]
    expected = [arrived[end - 1] for end in accumulate(map(len, response.pieces()))]
    assert list(accumulate(response.gaps, initial=response.wait))[1:] == expected


def test_parsed_json_is_kept_only_with_headers_that_say_the_same_of_the_body():
    asked = Request(upstream="a", method="POST", path="/", body=b'{"a": 1}')
    assert asked.json is asked.with_headers((("Authorization", "REDACTED"),)).json
    assert asked.with_headers((("Content-Type", "text/plain"),)).json is None


@cases(300)
@given(made_of(["\\", "n", '"', "u0041", "t", "\n", "%41", "x"]))
def test_the_usual_escapes_read_as_all_others_do(text):
    assert edits.unescaped(text) == edits._ESCAPE.sub(edits._meaning, text)


@cases(500)
@given(
    made_of(["a", "b: ", "1: ", "<<: ", "\n", "  ", "- ", "[", "]", "{", "}", ", ", "~", "1.5", "no", "'1'", "!!str "])
)
def test_yaml_values_are_those_that_pyyaml_constructs(text):
    def read(how):
        loader = safe_yaml.Loader(text)
        with suppress(yaml.YAMLError):
            node = loader.get_single_node()
            return node and repr(getattr(loader, how)(node))
        return "refused"

    assert read("value") == read("construct_document")


@cases(200)
@given(
    made_of([b" sk-proj-Ab1", b"cD2eF3gH4iJ5kL6mN7", b" ", DELTA_END, DELTA_END.replace(b"\n", b"\r\n")]),
    st.integers(1, 40),
)
@example(b"sk-proj-Ab1" + DELTA_END + b"cD2eF3gH4iJ5kL6mN7", 1)
def test_a_stream_that_was_read_as_it_arrived_is_scrubbed_like_one_read_whole(middle, size):
    body = b'data: {"text":"' + middle + b'"}\n\n'
    capture = Capture(Response(status=200, headers=(("Content-Type", "text/event-stream"),)), Protocol(), 0)
    for start in range(0, len(body), size):
        capture.add(body[start : start + size])
    early = Scrubber(Config(), {}).scrub(capture.response()).body
    deltas.recent.clear()
    assert early == Scrubber(Config(), {}).scrub(capture.response()).body
    assert (b"REDACTED" in early) >= (b"Ab1cD2" in middle.replace(DELTA_END, b""))


@cases(30)
@given(st.integers(), st.integers(0, 1200))
def test_steps_come_back_in_order_of_arrival_whatever_order_they_ended_in(seed, count):
    steps, request = Steps(), Request(upstream="api", method="GET", path="/")
    for number in Random(seed).sample(range(count), count):
        fields = {"kind": "tool", "source": "live", "subject": "", "started": 0, "request": request}
        steps.add(Step(number=number, **fields, response=Response(status=200, body=b"%d" % number)))
    assert [int(step.response.body) for step in steps] == list(range(count))


def test_a_request_that_repeats_a_recording_leaves_no_secret_in_the_trace(retape, upstream):
    word, body = "correct-horse-battery", {"q": "correct-horse-battery"}
    with retape.record(upstream()) as server:
        server.send("/api/a", json=body)
    with retape.serve("--trace", "trace.json") as server:
        assert server.send("/api/a", json=body, headers={"Authorization": f"Bearer {word}"}).status == 200
    assert retape.trace()["steps"][0]["request"]["body"] == {"q": "REDACTED"}
    assert word not in str(retape.trace())


def test_one_connection_follows_the_default_run_as_it_changes(retape, upstream):
    with retape.record(upstream()) as server:
        server.send("/api/a")
    with retape.serve() as server, closing(connect(server.url)) as connection:

        def ask():
            connection.request("GET", "/api/a")
            return connection.getresponse().read()

        ask()
        for count in (2, 3):
            run = server.open(default=True)
            assert len({ask() for _ in range(count)}) == 1
            assert server.close(run)["counts"]["replayed"] == count
        ask()
        assert server.control("GET", "/default").json["counts"]["replayed"] == 2


def test_the_sketch_singles_out_one_order_number_in_10_000():
    recorded = [sketch(b'{"order":"%d","view":"full"}' % number) for number in range(10_000)]
    for number in range(0, 10_000, 250):
        today = sketch(b'{"order":"%d","view":"brief"}' % number)
        assert number in nsmallest(5, range(10_000), key=lambda other: (recorded[other] ^ today).bit_count())


@pytest.mark.parametrize("place", [0, 1, 1000, 2999, 3000])
@pytest.mark.parametrize(("was", "now"), [("", "more "), ("job-3f9a ", "job-c07e "), ("2026-01-02 ", "2026-01-03 ")])
def test_a_narrowed_difference_reads_and_advises_the_same(place, was, now):
    words = [f"word{number} " for number in range(3000)]
    whole = Difference(("text",), *("".join([*words[:place], word, *words[place:]]) for word in (was, now)))
    narrow = whole.narrowed()
    advice = [rules_for([each], both_now=lambda *_: True) for each in (narrow, whole)]
    assert (str(narrow), advice[0]) == (str(whole), advice[1])
    assert len(narrow.today) < 4100


@pytest.mark.parametrize("kinds", ["[", "{", "[{"])
@pytest.mark.parametrize("depth", [MAX_JSON_DEPTH, MAX_JSON_DEPTH + 1])
def test_counting_brackets_lets_no_json_through_that_is_too_deep(kinds, depth):
    text = "0"
    for level in range(depth):
        text = f"[{text}]" if kinds[level % len(kinds)] == "[" else f'{{"a":{text}}}'
    assert [parse_json(data) is None for data in (text, text.encode())] == [depth > MAX_JSON_DEPTH] * 2


def test_a_message_that_was_harmless_is_scrubbed_again_once_its_secret_is_known():
    scrubber, secret = Scrubber(Config(), {}), "correct-horse-battery"
    said = Response(status=200, body=f"welcome, {secret}".encode())
    assert scrubber.scrub(said) is said
    scrubber.scrub(Request(upstream="shop", method="GET", path="/", headers=(("X-Api-Key", secret),)))
    assert secret.encode() not in scrubber.scrub(said).body
