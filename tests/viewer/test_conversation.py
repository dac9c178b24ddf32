"""A run's page shows what was sent, whole."""

import json
from base64 import b64decode

from playwright.sync_api import expect

from tests.support.servers import chat_stream
from tests.support.viewer import HOSTILE, chat, page_of, shown, step

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
SYSTEM = ("system", "Be brief.")


def test_each_step_shows_what_is_new_and_unfolds_to_all_that_it_sent(tmp_path, page):
    turns = [("user", "one"), ("assistant", "A"), ("user", "go on"), ("assistant", "B"), ("user", "go on")]
    exchanges = [
        chat([SYSTEM, *turns[:1]], "A"),
        chat([SYSTEM, *turns[:1]], "A"),
        chat([SYSTEM, *turns[:3]], "B"),
        chat([SYSTEM, *turns[2:]], "C"),  # a sliding window
        chat([SYSTEM, *turns[:1], ("assistant", "In short: A to C"), ("user", "price?"), ("assistant", "{")], "}"),
        chat([("system", "Be long."), ("user", '{"a":  1.0}')], '{"price": 1.50}', "second"),
    ]
    page.goto(page_of(tmp_path, exchanges))
    assert [shown(page, n) for n in range(6)] == [
        [SYSTEM, ("user", "one"), ("model", "A")],
        [("user", "one"), ("model", "A")],
        [("user", "go on"), ("model", "B")],
        [("user", "go on"), ("model", "C")],
        [("assistant", "In short: A to C"), ("user", "price?"), ("assistant", "{"), ("model", "}")],
        [
            ("system", "Be long."),
            ("user", '{"a":  1.0}'),
            ("model, choice 1", '{"price": 1.50}'),
            ("model, choice 2", "second"),
        ],
    ]
    page.locator("#step-3").get_by_text("3 earlier parts, sent again").click()
    for _ in range(2):
        expect(page.locator("#step-3 .part pre")).to_have_text(["Be brief.", "go on", "B", "go on", "C"])
        page.reload()
    expect(page.locator("#step-0 > .line")).to_contain_text("tokens unknown")


def test_a_retry_shows_all_its_results_and_a_stream_its_exact_text(tmp_path, page):
    calls = [{"id": id, "type": "function", "function": {"name": id, "arguments": '{"p": 1.50}'}} for id in "fg"]
    results = [{"role": "tool", "tool_call_id": id, "content": "2.10"} for id in "fg"]
    asked = [("user", "hi"), {"role": "assistant", "tool_calls": calls}, *results]
    stream = b"".join(each if isinstance(each, bytes) else each.encode() for each in chat_stream("[1.", "50]"))
    exchanges = [
        chat(asked[:1], {"reasoning_content": "Hmm", "tool_calls": calls}, usage={"prompt_tokens": 3}),
        chat(asked, "done"),
        (chat(asked)[0], step({}, stream, media_type="text/event-stream")[1]),
    ]
    page.goto(page_of(tmp_path, exchanges))
    assert shown(page, 0)[1:] == [("thinking", "Hmm"), ("calls f", '{"p": 1.50}'), ("calls g", '{"p": 1.50}')]
    expect(page.locator("#step-0 > .line")).to_contain_text("3 in, unknown out")
    assert shown(page, 2) == [("f returned", "2.10"), ("g returned", "2.10"), ("model", "[1.50]")]


def dialects():
    """In each: instructions, a picture, a summary of the agent's own, a question, thinking and an answer."""
    url, text = f"data:image/png;base64,{PNG}", lambda words: {"type": "text", "text": words}

    def turns(picture, block, field="content", assistant="assistant"):
        said = [("user", picture), (assistant, block("summary")), ("user", block("question"))]
        return [{"role": role, field: [content]} for role, content in said]

    thought = {"type": "thinking", "thinking": "thought"}
    yield step(
        {"model": "m", "system": "rules", "messages": turns({"type": "image", "source": {"data": PNG}}, text)},
        {"content": [thought | {"signature": "s"}, text("ans"), text("wer")], "stop_reason": "end_turn"},
        upstream="anthropic",
        path="/v1/messages",
    )
    yield step(
        {
            "systemInstruction": {"parts": [{"text": "rules"}]},
            "contents": turns({"inlineData": {"data": PNG}}, lambda words: {"text": words}, "parts", "model"),
        },
        {"candidates": [{"content": {"parts": [{"text": "thought", "thought": True}, {"text": "answer"}]}}]},
        upstream="gemini",
        path="/v1beta/models/m:generateContent",
    )
    reasoning = {"reasoningContent": {"reasoningText": {"text": "thought", "signature": "s"}}}
    yield step(
        {
            "system": [{"text": "rules"}, {"cachePoint": {"type": "default"}}],
            "messages": turns({"image": {"format": "png", "source": {"bytes": PNG}}}, lambda words: {"text": words}),
        },
        {"output": {"message": {"role": "assistant", "content": [reasoning, {"text": "answer"}]}}},
        upstream="bedrock",
        path="/model/m/converse",
    )
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "thought"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "answer"}]},
    ]
    yield step(
        {"model": "m", "instructions": "rules", "input": turns({"type": "input_image", "image_url": url}, text)},
        {"object": "response", "status": "completed", "output": output},
        path="/v1/responses",
    )
    rules = {"role": "system", "content": "rules"}
    messages = [rules, *turns({"type": "image_url", "image_url": {"url": url}}, text)]
    yield chat(messages, {"reasoning": "thought", "content": "answer"})
    yield step(
        {"model": "m", "messages": messages},
        {"message": {"role": "assistant", "content": [thought, text("answer")]}, "finish_reason": "COMPLETE"},
        upstream="cohere",
        path="/v2/chat",
    )
    plain = [{"role": "assistant", "content": "summary"}, {"role": "user", "content": "question"}]
    yield step(
        {"model": "m", "messages": [rules, {"role": "user", "content": "", "images": [PNG]}, *plain]},
        {"message": {"role": "assistant", "thinking": "thought", "content": "answer"}, "done": True},
        upstream="ollama",
        path="/api/chat",
    )


def test_every_dialect_shows_the_same_conversation(tmp_path, page):
    for exchange in dialects():
        page.goto(page_of(tmp_path, [exchange]))
        rules, picture, *rest = shown(page, 0)
        assert (rules, picture[1]) == (("system", "rules"), "(image/png, 70 bytes)"), exchange[0].path
        assert rest == [("assistant", "summary"), ("user", "question"), ("thinking", "thought"), ("model", "answer")]
        expect(page.locator("img")).to_have_js_property("naturalWidth", 1)


def test_a_request_of_any_shape_still_shows(tmp_path, page):
    odd = [None, 7, "text", [], [[1]], {}, {"type": []}, {"role": 1, "content": {"type": "new", "x": HOSTILE}}]
    odd += [{key: 5} for key in ("function_call", "toolResult", "functionResponse", "tool_calls", "thought")]
    exchanges = [step({"model": "m", "messages": [each]}, {"choices": [{"message": each}]}) for each in odd]
    page.goto(page_of(tmp_path, exchanges))
    expect(page.locator(".step")).to_have_count(len(odd))
    assert json.loads(shown(page, 7)[0][1]) == {"type": "new", "x": HOSTILE}


def test_pictures_come_only_from_the_page(tmp_path, page):
    remote = {"type": "image_url", "image_url": {"url": "http://pictures.invalid/a.png"}}
    exchanges = [
        chat([("user", [remote])], "ok"),
        step({}, b64decode(PNG), upstream="shop", path="/a.png", media_type="image/png"),
        step({}, {"shot": PNG.replace("/", "_"), "ok": True}, upstream="shop", path="/shot"),
    ]
    page.goto(page_of(tmp_path, exchanges))
    assert shown(page, 0)[0][1] == "http://pictures.invalid/a.png (not loaded)"
    assert shown(page, 2)[-1][1] == '{"shot": "(image/png, 70 bytes)", "ok": true}'
    expect(page.locator("img")).to_have_count(2)
    for image in page.locator("img").all():
        expect(image).to_have_js_property("naturalWidth", 1)


def test_the_middle_of_a_long_text_is_found_and_opens_and_arabic_runs_right_to_left(tmp_path, page):
    long = "filler " * 30_000 + f"Needle(1) {HOSTILE} " + "filler " * 30_000
    page.goto(page_of(tmp_path, [chat([("user", "مرحبا بالعالم!")], "Hello"), chat([("user", long)], "ok")]))
    for text, direction in (("مرحبا بالعالم!", "rtl"), ("Hello", "ltr")):
        expect(page.get_by_text(text)).to_have_css("direction", direction)
    assert len(shown(page, 1)[0][1]) < 2000
    page.get_by_label("Search").fill("needle(1)")
    expect(page.locator(".step:visible")).to_have_count(1)
    expect(page.locator("mark")).to_be_in_viewport()
    page.get_by_role("button", name="Show all").click()
    assert shown(page, 1)[0][1] == long
    page.reload()
    assert shown(page, 1)[0][1] == long
