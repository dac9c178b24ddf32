import json
from uuid import uuid4

from tests.support.servers import chat_completion, chat_stream, sse


def test_diff_shows_the_first_divergence_once_and_hides_noise(retape, upstream):
    service = upstream(lambda h: h.reply(chat_completion("ok") | {"id": str(h.number)} if "chat" in h.path else {}))
    for name, word, paths in (("a", "polite", "xy"), ("same", "polite", "yx"), ("b", "blunt\x1b[31m", "xyz")):
        with retape.record(service, "-c", f"{name}.yaml", "--trace", f"{name}.json") as server:
            messages = [{"role": "user", "content": f"Run {uuid4()}: be {word} please"}]
            server.send("/api/chat/completions", json={"messages": messages})
            for path in paths:
                server.send(f"/api/{path}")
            server.send("/api/chat/completions", json={"messages": [*messages, {"role": "user", "content": "More"}]})
    assert retape.ok("diff", "a.json", "same.yaml").stdout == "No difference in 4 steps.\n"
    for suffix in ("json", "yaml"):
        result = retape.run("diff", f"a.{suffix}", f"b.{suffix}")
        assert (result.returncode, result.stdout.count("[-polite-]"), "\x1b" in result.stdout) == (1, 1, False)
        assert "First divergence: step 0 / 0, changed: POST api /chat/completions" in result.stdout
        assert "step - / 3, added: GET api /z" in result.stdout
    assert retape.run("diff", "a.json", retape.write("other.json", '{"steps": 1}')).returncode == 2


def test_diff_compares_binary_bodies_by_their_bytes(retape, upstream):
    for name, image in (("a", b"\xff1"), ("same", b"\xff1"), ("b", b"\xff2")):
        upload = b'--%b\r\nContent-Disposition: form-data; name="f"\r\n\r\n\xfe\r\n--%b--\r\n' % ((name.encode(),) * 2)
        with retape.record(upstream(lambda h, image=image: h.reply(image)), "-c", f"{name}.yaml") as server:
            server.send("/api/scan", body=upload, headers={"Content-Type": f"multipart/form-data; boundary={name}"})
    assert retape.ok("diff", "a.yaml", "same.yaml").stdout == "No difference in 1 step.\n"
    assert retape.run("diff", "a.yaml", "b.yaml").stdout.splitlines()[-1].startswith("  answer.sha256: ")


def test_drift_reports_what_no_longer_holds_and_sends_no_write_unless_asked(retape, upstream):
    def call(name):
        return chat_completion(
            tool_calls=[{"id": "c", "type": "function", "function": {"name": name, "arguments": "{}"}}]
        )

    then = {"/user": {"id": 1, "name": "A", "tags": [{"a": 1}], "boss": None}, "/gone": {}, "/pay": {}}
    now = {"/user": {"id": "1", "email": "e", "tags": [], "boss": {"id": 2}}, "/pay": {}}
    then |= {"/1/chat/completions": chat_completion("Hello"), "/2/chat/completions": call("search")}
    now |= {"/1/chat/completions": chat_completion("Good day"), "/2/chat/completions": call("browse") | {"model": "m2"}}
    answers = dict(then)
    service = upstream(lambda h: h.reply(answers.get(h.path, {}), 200 if h.path in answers else 404))
    with retape.record(service) as server:
        for path in then:
            body = {"json": {"messages": ["my key is the-key-of-that-day"]}} if "chat" in path or path == "/pay" else {}
            server.send("/api" + path, headers={"Authorization": "Bearer the-key-of-that-day"}, **body)
    before, key = retape.cassette.read_bytes(), {"API_API_KEY": "todays-key"}
    assert "set API_API_KEY or API_TOKEN" in retape.run("drift").stderr
    assert "making 4 calls" in retape.ok("drift", env=key).stderr
    assert [(got.headers["authorization"], b"todays" in got.body) for got in service.received[5:]] == [
        ("Bearer todays-key", False)
    ] * 4

    answers = now
    result = retape.run("drift", "--writes", "--json", env=key)
    assert (
        result.returncode,
        retape.cassette.read_bytes(),
        "/pay" in [got.target for got in service.received[9:]],
    ) == (1, before, True)
    assert [(each["exchange"], each["kind"], each["message"]) for each in json.loads(result.stdout)["drift"]] == [
        (1, "added", "$.email"),
        (1, "retyped", "$.id was number, and is string"),
        (1, "removed", "$.name"),
        (2, "status", "200 became 404"),
        (5, "model", "m became m2"),
        (5, "tool", "the model chose browse, not search"),
    ]


def test_a_stream_that_now_fails_is_drift_and_a_difference_but_a_new_date_key_is_not(retape, upstream):
    def answer(h):
        events = chat_stream("Hi") if h.number < 3 else [*chat_stream("Hi")[:2], *sse({"error": {"message": "boom"}})]
        return h.stream(events) if "chat" in h.path else h.reply({"by_day": {f"2026-01-0{h.number}": 1}})

    def record(name):
        with retape.record(service, "-c", name) as server:
            server.send("/api/chat/completions", json={"stream": True})
            server.send("/api/days?access_token=a", headers={"Authorization": "Basic YTpi"})

    service = upstream(answer)
    record("a.yaml")
    assert "would make 2 calls" in retape.ok("drift", "-c", "a.yaml", "--dry-run").stderr
    assert "set API_ACCESS_TOKEN" in retape.run("drift", "-c", "a.yaml", env={"API_TOKEN": "u:p"}).stderr
    result = retape.run("drift", "-c", "a.yaml", env={"API_TOKEN": "u:p", "API_ACCESS_TOKEN": "t"})
    assert result.stdout == "1 POST api /chat/completions: unfinished: boom\n"
    assert (service.received[-1].target, service.received[-1].headers["authorization"]) == (
        "/days?access_token=t",
        "Basic dTpw",
    )
    record("b.yaml")
    assert 'answer.error: [-null-]{+"boom"+}' in retape.run("diff", "a.yaml", "b.yaml").stdout
