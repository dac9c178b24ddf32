"""A model that calls two tools at once and then sums up their results, and the API behind those tools."""

import json
import re
from datetime import datetime

from tests.support.servers import chat_completion, chat_stream, sse


def travel_api(handler):
    handler.reply({"sky": "sunny"} if handler.command == "GET" else {"room": 12})


def model(handler):
    """Its replies echo the prompt's date, spelt another way, and the UUID of a tool's result."""
    asked = handler.got.body.decode()
    day = datetime.strptime(re.search(r"Today is (.+?)\.", asked)[1], "%A, %B %d, %Y").date().isoformat()
    if reservation := re.search(r"[0-9a-f]{8}-[0-9a-f-]{27}", asked):
        sky = "sunny" if "sunny" in asked else "unknown"
        text, calls = f"It is {sky} on {day}. Your reservation is {reservation[0]}.", []
    else:
        tools = {"forecast": {"day": day}, "reserve": {"city": "Oslo"}}
        text, calls = None, [(name, name, json.dumps(arguments)) for name, arguments in tools.items()]
    reply(handler, text, calls)


def reply(handler, text, calls):
    """Answer in the API and the manner that were asked for. A call is its id, its tool's name and its arguments."""
    whole, streamed = (response, _response_events) if handler.path.endswith("/responses") else (_chat, _chat_events)
    if handler.got.json.get("stream"):
        handler.stream(streamed(text, calls))
    else:
        handler.reply(whole(text, calls))


def _pieces(text):
    """Short enough to split every date and UUID."""
    return re.findall(".{1,7}", text or "")


def _chat_call(id, name, arguments):
    return {"id": f"call_{id}", "type": "function", "function": {"name": name, "arguments": arguments}}


def _chat(text, calls):
    return chat_completion(text, [_chat_call(*call) for call in calls])


def _chat_events(text, calls):
    deltas = _pieces(text)
    for index, (id, name, arguments) in enumerate(calls):
        parts = [_chat_call(id, name, ""), *({"function": {"arguments": piece}} for piece in _pieces(arguments))]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
    return chat_stream(*deltas)


def response(text, calls):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    items = [
        {"type": "function_call", "id": f"fc_{id}", "call_id": f"call_{id}", "name": name, "arguments": arguments}
        for id, name, arguments in calls
    ] or [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}]
    return {
        "id": "resp_calls" if calls else "resp_text",
        "object": "response",
        "created_at": 1,
        "model": "gpt-4o",
        "status": "completed",
        "output": [{**item, "status": "completed"} for item in items],
        "usage": {
            "input_tokens": 5,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": 3,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 8,
        },
    }


def _response_events(text, calls):
    whole = response(text, calls)
    events = [("created", {"response": {**whole, "status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(whole["output"]):
        kind, empty = ("function_call_arguments", {"arguments": ""}) if calls else ("output_text", {"content": []})
        place = {"output_index": index, "item_id": item["id"], **({} if calls else {"content_index": 0})}
        events += [
            ("output_item.added", {"output_index": index, "item": {**item, **empty, "status": "in_progress"}}),
            *((f"{kind}.delta", {**place, "delta": piece}) for piece in _pieces(item.get("arguments", text))),
            ("output_item.done", {"output_index": index, "item": item}),
        ]
    events.append(("completed", {"response": whole}))
    return sse(*({"type": f"response.{kind}", "sequence_number": n, **rest} for n, (kind, rest) in enumerate(events)))
