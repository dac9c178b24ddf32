"""`auto` mends failures, and recording the same answers again changes nothing."""

import time
from email.utils import formatdate
from http.client import HTTPException
from uuid import uuid4

import pytest

from tests.support.billing import Billing
from tests.support.servers import chat_stream, sse

CHAT = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
WHOLE = chat_stream("Hel", "lo")


def broken_off(handler):
    handler.start_stream()
    handler.chunk(WHOLE[0])
    handler.hang_up()


FAILURES = {
    "429": lambda h: h.reply({"error": {"message": "slow down"}}, 429),
    "500": lambda h: h.reply({"error": {"message": "oops"}}, 500),
    "error event": lambda h: h.stream([WHOLE[0], *sse({"error": {"message": "overloaded"}})]),
    "no finish": lambda h: h.stream(WHOLE[:2]),
    "broken": broken_off,
}


def chat(server):
    try:
        return server.send("/api/chat/completions", json=CHAT).body.decode()
    except (HTTPException, ConnectionError):
        return None


@pytest.mark.parametrize("failure", FAILURES)
def test_auto_fetches_a_final_failure_again_and_replaces_it(retape, upstream, failure):
    service = upstream(FAILURES[failure])
    with retape.record(service) as server:
        failed = chat(server)
    with retape.serve("--mode", "auto") as server:
        assert chat(server) == failed
    assert (len(service.received), retape.cassette.read_text().count("\nid: ")) == (2, 1)
    service.answer = lambda h: h.stream(WHOLE)
    for mode in ("auto", "auto", "replay"):
        with retape.serve("--mode", mode) as server:
            assert chat(server) == "".join(WHOLE)
    assert (len(service.received), retape.cassette.read_text().count("\nid: ")) == (3, 1)


def test_auto_keeps_a_failure_that_a_retry_got_past(retape, upstream):
    service = upstream(lambda h: h.reply({}, 503 if h.number == 1 else 200))
    for mode in ("record", "auto"):
        with retape.serve("--mode", mode, "-u", f"api={service.url}") as server:
            assert [server.send("/api/stock").status for _ in range(2)] == [503, 200]
    assert len(service.received) == 2


def test_recording_again_changes_only_what_was_answered_differently(retape, upstream):
    def record(weather):
        billing = Billing()

        def answer(handler):
            time.sleep(handler.number % 3 / 100)
            passing = {"Date": formatdate(handler.number), "X-Request-Id": str(uuid4())}
            if handler.got.target == "/weather":
                return handler.reply(weather, headers=passing)
            return handler.stream(WHOLE) if "chat" in handler.got.target else billing(handler)

        service.answer = answer
        with retape.record(service) as server:
            chat(server)
            for path, method in [
                ("/bills/1", "GET"),
                ("/bills/1/pay", "POST"),
                ("/bills/1", "GET"),
                ("/weather", "GET"),
            ]:
                server.send(f"/api{path}", method)
        return retape.cassette.read_text().split("---\n")

    service = upstream()
    first = record("sun")
    assert record("sun") == first
    [changed] = set(record("rain")) - set(first)
    assert "rain" in changed
    with retape.serve() as server:
        server.send("/api/bills/1/pay", "POST")
        assert (server.send("/api/bills/1").json["status"], server.send("/api/weather").body) == ("paid", b"rain")


def test_auto_fetches_the_failed_streams_of_other_services_again(retape, upstream):
    def legacy(reason):
        return sse({"choices": [{"index": 0, "text": "a", "delta": {}, "finish_reason": reason}]})

    prompt, done = {"model": "m", "prompt": "Hi", "stream": True}, ["data: [DONE]\n\n"]
    started, log = sse({"type": "message-start"}), sse({"error": "a line of a log"})
    # The request, a stream that failed, and one that did not.
    cases = {
        "/chat/completions": (CHAT, legacy("error") + done, WHOLE),
        "/completions": (prompt, legacy(None), legacy(None) + legacy("stop")),
        "/api/generate": (prompt, sse({"done": False}), sse({"done": False}, {"done": True})),
        "/v2/chat": (CHAT, started, started + sse({"type": "message-end"})),
        "/logs/search": ({}, [*log, "event: error\ndata: {}\n\n"], log),
    }
    service = upstream(lambda h: h.stream(cases[h.got.target][1 if h.number <= len(cases) else 2]))
    for mode in ("record", "auto", "auto"):
        with retape.serve("--mode", mode, "-u", f"api={service.url}") as server:
            for path, (body, failed, whole) in cases.items():
                expected = "".join(failed if mode == "record" else whole)
                assert server.send(f"/api{path}", json=body).body.decode() == expected
    assert len(service.received) == 2 * len(cases)
