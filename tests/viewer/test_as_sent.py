"""What a step shows as sent or received is whole, and its numbers read as they were written."""

import json

from playwright.sync_api import expect

from tests.support.servers import chat_completion
from tests.support.viewer import chat, page_of, shown, step

NUMBERS = '{"a": 1.50, "b": [1.5, 1E3, 2.0, 1e-07, -0.10], "id": 12345678901234567890123}'


def raw(page, number):
    """The request's body and the response's."""
    page.locator(f"#step-{number} summary", has_text="Raw HTTP").click()
    bodies = page.locator(f"#step-{number} .raw pre:not(.soft)")
    expect(bodies).to_have_count(2)
    return bodies


def test_numbers_read_as_they_were_sent_after_a_trace_is_saved(retape, upstream, page):
    headers, seed = {"Content-Type": "application/json"}, 2**53 + 1
    service = upstream(lambda h: h.reply(NUMBERS.encode(), headers=headers))
    with retape.record(service, "--trace", "trace.json", "--seed", seed) as server:
        server.send("/api/prices", "POST", body=NUMBERS.encode(), headers=headers)
    retape.ok("view", retape.cassette, "-o", "cassette.html")
    page.goto((retape.folder / "cassette.html").as_uri())
    assert shown(page, 0)[1] == ("received", NUMBERS)
    retape.ok("view", "trace.json", "-o", "page.html")
    page.goto((retape.folder / "page.html").as_uri())
    assert shown(page, 0) == [("sent", NUMBERS), ("received", NUMBERS)]
    expect(raw(page, 0)).to_have_text([NUMBERS] * 2)
    page.get_by_text("Manifest").click()
    expect(page.locator("main > details")).to_contain_text(f'"seed": {seed}')
    expect(page.locator("main > .line").first).to_contain_text(f"seed {seed}")


def events(*bodies):
    return "".join(f"event: {body['type']}\ndata: {json.dumps(body)}\n\n" for body in bodies)


def test_numbers_read_as_they_were_sent_in_calls_and_results(tmp_path, page):
    def spelled(value):
        return json.dumps(value).replace('"N"', NUMBERS)

    use = {"type": "tool_use", "id": "1", "name": "pay", "input": "N"}
    asked = {"model": "m", "messages": [{"role": "user", "content": "Pay"}]}
    anthropic = {"upstream": "anthropic", "path": "/v1/messages"}
    deltas = ({"type": "input_json_delta", "partial_json": text} for text in (NUMBERS[:8], NUMBERS[8:]))
    stream = events(
        {"type": "message_start", "message": {"type": "message", "role": "assistant", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": use | {"input": {}}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    )
    call = spelled({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay", "arguments": "N"}})
    result = spelled({"jsonrpc": "2.0", "id": 1, "result": "N"})
    exchanges = [
        step(asked, spelled({"type": "message", "content": [use], "stop_reason": "tool_use"}), **anthropic),
        step(asked | {"stream": True}, stream, media_type="text/event-stream", **anthropic),
        step(call, result, upstream="bank", path="/mcp"),
        step(call, f"data: {result}\n\n", upstream="bank", path="/mcp", media_type="text/event-stream"),
    ]
    page.goto(page_of(tmp_path, exchanges))
    assert [shown(page, n)[-1] for n in (0, 1)] == [("calls pay", NUMBERS)] * 2
    assert [shown(page, n) for n in (2, 3)] == [[("calls pay", NUMBERS), ("returned", NUMBERS)]] * 2


def test_raw_bodies_are_whole_and_a_repeated_conversation_is_stored_once(tmp_path, page):
    turns = [("user", " ".join(str(n * 7919 * turn % 100_003) for n in range(500))) for turn in range(1, 61)]
    exchanges = [chat(turns[: n + 1], "ok") for n in range(len(turns))]
    page.goto(page_of(tmp_path, exchanges) + "#step-59")
    assert (tmp_path / "page.html").stat().st_size < 4 * len(exchanges[-1][0].body)
    raw(page, 59)
    page.locator("#step-59 .raw").get_by_role("button", name="Show all").click()
    page.reload()
    request = page.locator("#step-59 .raw pre:not(.soft)").first
    assert json.loads(request.text_content()) == json.loads(exchanges[-1][0].body)


def test_a_fault_on_a_result_within_a_model_request_shows_its_change_and_no_secret(retape, upstream, page):
    secret = "sk-proj-" + "aB3dE5gH7jK9mN1pQ2rS4tU6" * 2
    rules = [
        {"fault": "wrong_type", "field": "$.temp", "when": {"kind": "tool_result", "tool": "weather"}},
        {"fault": "tool_error", "text": "It broke", "when": {"kind": "tool_result", "tool": "vault"}},
    ]
    options = "--faults", retape.write("f.yaml", json.dumps({"rules": rules})), "--trace", "trace.json"
    messages = [{"role": "user", "content": "Go"}]
    with retape.record(upstream(lambda h: h.reply(chat_completion("ok"))), *options) as server:
        for tool, result in (("weather", '{"temp": 18}'), ("vault", f"key {secret}")):
            call = {"id": tool, "type": "function", "function": {"name": tool, "arguments": "{}"}}
            messages += [{"role": "assistant", "tool_calls": [call]}]
            messages += [{"role": "tool", "tool_call_id": tool, "content": result}]
            server.send("/api/chat/completions", json={"model": "m", "messages": messages})
    retape.ok("view", "trace.json", "-o", "page.html")
    page.goto((retape.folder / "page.html").as_uri())
    expect(page.locator(".diff code")).to_have_text(["weather $.temp", "vault body"])
    expect(page.locator("#step-0 del, #step-0 ins")).to_have_text(["18", '"18"'])
    expect(page.locator("#step-1 del")).to_contain_text("key REDACTED")
    expect(page.locator("#step-1 ins")).to_have_text("It broke")
    assert retape.files_holding(secret) == []


def test_text_that_is_not_utf8_is_shown_and_binary_data_is_not(tmp_path, page):
    bodies = {
        "text/plain; charset=ISO-8859-1": ("café".encode("latin-1"), "café"),
        'application/xml; charset="utf-16"': ("<a>café</a>".encode("utf-16"), "<a>café</a>"),
        "text/csv; charset=shift_jis": ("東京,1".encode("shift_jis"), "東京,1"),
        "application/json": ('{"cut": "café'.encode()[:-1], '{"cut": "caf\\xc3'),
        "text/plain; charset=none": (b"\xff\xfe", "(2 bytes of binary data, text/plain; charset=none)"),
        "text/plain": (b"\xff\x00", "(2 bytes of binary data, text/plain)"),
        "application/zip": (b"PK\xff", "(3 bytes of binary data, application/zip)"),
    }
    exchanges = [step("", body, path="/a", upstream="shop", media_type=kind) for kind, (body, _) in bodies.items()]
    page.goto(page_of(tmp_path, exchanges))
    assert [shown(page, n) for n in range(len(bodies))] == [[("received", text)] for _, text in bodies.values()]


def test_a_long_url_is_shown_whole_and_can_be_searched(tmp_path, page):
    path = "/reports/" + "column," * 40 + "needle"
    page.goto(page_of(tmp_path, [step("", "ok", path=each, upstream="shop") for each in (path, "/short")]))
    assert [shown(page, n) for n in (0, 1)] == [[("URL", path), ("received", "ok")], [("received", "ok")]]
    page.get_by_placeholder("Search").fill("needle")
    expect(page.locator(".step:visible mark")).to_have_text(["needle"])


def test_empty_messages_and_documents_are_shown(tmp_path, page):
    grounded = {"model": "m", "messages": [{"role": "user", "content": "Who?"}], "documents": [{"title": "T"}, "Plain"]}
    exchanges = [
        chat([("user", "Hi"), ("assistant", None), ("user", "")], "What?"),
        step(grounded, {"message": {"role": "assistant", "content": "Me"}}, upstream="cohere", path="/v2/chat"),
    ]
    page.goto(page_of(tmp_path, exchanges))
    assert shown(page, 0) == [("user", "Hi"), ("assistant (empty)", ""), ("user (empty)", ""), ("model", "What?")]
    assert shown(page, 1) == [("document", '{"title": "T"}'), ("document", "Plain"), ("user", "Who?"), ("model", "Me")]
