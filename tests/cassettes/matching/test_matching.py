"""What hits, what misses, and what a miss says."""

import pytest

from tests.support.servers import chat_completion

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def multipart(boundary, content):
    part = b'Content-Disposition: form-data; name="f"; filename="a.bin"\r\n\r\n' + content
    body = b"--%s\r\n%s\r\n--%s--\r\n" % (boundary, part, boundary)
    return {"body": body, "headers": {"Content-Type": f"multipart/form-data; boundary={boundary.decode()}"}}


def json_text(text):
    return {"body": text, "headers": JSON}


# What is recorded, what must hit, and what must miss.
CASES = {
    "json": (
        json_text('{"a": 1, "b": ["é", true]}'),
        [json_text('{"b":["\\u00e9",true],"a":1.0}'), json_text('{"a": 10e-1, "b": ["é", true]}')],
        [
            json_text(t)
            for t in ('{"a": "1", "b": ["é", true]}', '{"a": 1, "b": [true, "é"]}', '{"a": 1, "b": ["é", 1]}')
        ],
    ),
    "precision": (json_text("[9007199254740993.0]"), [], [json_text("[9007199254740992.0]")]),
    "query": ({"query": "a=1&a=2&b=x+y"}, [{"query": "b=x%20y&a=1&a=2"}], [{"query": "a=2&a=1&b=x+y"}]),
    "form": (
        {"body": "a=1&b=2", "headers": FORM},
        [{"body": "b=2&a=1", "headers": FORM}],
        [{"body": "a=1&b=3", "headers": FORM}],
    ),
    "multipart": (multipart(b"one", b"\xff1"), [multipart(b"two", b"\xff1")], [multipart(b"one", b"\xff2")]),
    "headers": ({"headers": {"Range": "bytes=0-1"}}, [{"headers": {"Range": "bytes=0-1", "X-Any": "1"}}], [{}]),
    "ordinary": (
        {"query": "key=user-1&page_token=aB3dE5gH7jK9mN1pQ"},
        [],
        [{"query": "key=user-2&page_token=aB3dE5gH7jK9mN1pQ"}],
    ),
}


def test_only_equivalent_requests_hit(retape, upstream, new_interpreters):
    def ask(server, name, options):
        options = dict(options)
        return server.send(f"/api/{name}?{options.pop('query', '')}", "POST", **options)

    with retape.record(upstream()) as server:
        answers = {name: ask(server, name, recorded).body for name, (recorded, _, _) in CASES.items()}
    retape.write("retape.yaml", "match: {repeats: reuse}")
    with retape.serve() as server:
        for name, (recorded, same, different) in CASES.items():
            assert {ask(server, name, options).body for options in [recorded, *same]} == {answers[name]}, name
            assert {ask(server, name, options).miss for options in different} == {"changed"}, name


@pytest.mark.parametrize(
    ("repeats", "poll", "pay", "model"),
    [("sequence", 2, "used-up", 6), ("strict", "used-up", "used-up", "used-up"), ("reuse", 2, 4, 6)],
)
def test_repeats_come_in_order_and_then_follow_the_policy(retape, upstream, repeats, poll, pay, model):
    requests = [("/api/job", None), ("/api/pay", {"sum": 1}), ("/api/chat/completions", {"model": "m", "messages": []})]

    def ask(server, times):
        replies = [server.send(path, json=body) for path, body in requests for _ in range(times)]
        return [reply.miss or reply.json["n"] for reply in replies]

    with retape.record(upstream()) as server:
        ask(server, 2)
    retape.write("retape.yaml", f"match: {{repeats: {repeats}}}")
    with retape.serve() as server:
        assert ask(server, 3) == [1, 2, poll, 3, 4, pay, 5, 6, model]


def test_auto_fetches_only_what_the_cassette_lacks(retape, upstream):
    service = upstream()
    for times in (1, 3, 2):
        with retape.serve("--mode", "auto", "-u", f"api={service.url}") as server:
            assert [server.send("/api/job").json["n"] for _ in range(times)] == [1, 2, 3][:times]
    assert len(service.received) == 3


def test_a_miss_names_the_word_that_changed_in_a_100_kb_prompt(retape, upstream):
    def chat(topic, word):
        filler = " ".join(f"word{n}" for n in range(6000))
        messages = [
            {"role": "system", "content": f"{filler} be {word} here {filler}"},
            {"role": "user", "content": topic},
        ]
        return {"model": "m", "messages": messages}

    with retape.record(upstream(lambda h: h.reply(chat_completion("ok")))) as server:
        for number in range(12):
            server.send("/api/chat/completions", json=chat(f"topic{number}", "polite"))
    with retape.serve() as server:
        reply = server.send("/api/chat/completions", json=chat("topic9", "blunt"))
    assert (reply.status, reply.miss, reply.headers["x-should-retry"]) == (400, "changed", "false")
    assert "$.messages[0].content: …word5997 word5998 word5999 be [-polite-]{+blunt+} here word0" in reply.message
    assert "messages[1]" not in reply.message
    assert len(reply.message) < 500
    assert server.returncode == 3


def test_an_unknown_upstream_is_a_miss_that_names_the_nearest(retape):
    with retape.serve() as server:
        reply = server.send("/opnai/models")
    assert (reply.miss, "Did you mean `openai`?" in reply.message) == ("unknown", True)


def test_retapes_own_address_in_a_prompt_is_todays_in_replay(retape, upstream):
    def ask(server):
        port = server.url.rpartition(":")[2]
        text = f"503 for url: {server.url}/api/x; HTTPConnectionPool(host='127.0.0.1', port={port})"
        assert f"url: {server.url}/api/x" in server.send("/api/llm", json={"prompt": text}).json["body"]
        return port

    with retape.record(upstream()) as server:
        port = ask(server)
    assert f":{port}" not in retape.cassette.read_text()
    with retape.serve() as server:
        ask(server)
