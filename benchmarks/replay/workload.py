"""The recordings that every contender gets: chat requests of 3.7 KB that share a prompt and tools, and 1 KB replies."""

import json
import random
from pathlib import Path
from typing import Any, NamedTuple

PATH = "/v1/chat/completions"
HEADERS = {
    "Accept": "application/json",
    "Authorization": "Bearer sk-proj-NotARealKey0123456789abcdefghijKLMNOP",
    "Content-Type": "application/json",
    "User-Agent": "OpenAI/Python",
}
# With the words that make a secret scanner look twice.
_WORDS = (  # noqa: SIM905
    "order refund customer parcel address invoice policy delivery account warehouse courier return label payment "
    "key token password support ticket status check confirm explain never always before after when the a of to and"
).split()


def _prose(dice: random.Random, size: int) -> str:
    lines = (" ".join(dice.choices(_WORDS, k=14)).capitalize() + "." for _ in range(size // 40))
    return "\n".join(lines)[:size].strip()


def _tool(dice: random.Random, name: str) -> dict[str, Any]:
    fields = {field: {"type": "string", "description": _prose(dice, 40)} for field in ("order", "reason")}
    schema = {"type": "object", "properties": fields, "required": ["order"]}
    return {"type": "function", "function": {"name": name, "description": _prose(dice, 80), "parameters": schema}}


class Recording(NamedTuple):
    request: dict[str, Any]
    reply: dict[str, Any]

    @property
    def body(self) -> str:
        return json.dumps(self.request)

    @property
    def answer(self) -> str:
        return str(self.reply["choices"][0]["message"]["content"])


def recordings(count: int) -> list[Recording]:
    dice = random.Random(0)
    system = {"role": "system", "content": _prose(dice, 1700)}
    tools = [_tool(dice, name) for name in ("find_order", "refund_order", "track_parcel", "open_ticket")]
    made = []
    for number in range(count):
        question = {"role": "user", "content": f"Order {number:05}: {_prose(dice, 200)}"}
        message = {"role": "assistant", "content": f"About order {number:05}: {_prose(dice, 700)}"}
        reply = {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 1767225600,
            "model": "gpt-4o-mini",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 900, "completion_tokens": 170, "total_tokens": 1070},
        }
        request = {"model": "gpt-4o-mini", "messages": [system, question], "tools": tools, "temperature": 0}
        made.append(Recording(request, reply))
    return made


def reordered(request: dict[str, Any], dice: random.Random) -> str:
    return json.dumps(dict(dice.sample(list(request.items()), len(request))))


def write_har(file: Path, made: list[Recording], origin: str) -> None:
    def entry(recording: Recording) -> dict[str, Any]:
        return {
            "startedDateTime": "2026-01-01T00:00:00Z",
            "time": 1,
            "request": {
                "method": "POST",
                "url": origin + PATH,
                "httpVersion": "HTTP/1.1",
                "headers": [{"name": name, "value": value} for name, value in HEADERS.items()],
                "postData": {"mimeType": "application/json", "text": recording.body},
            },
            "response": {
                "status": 200,
                "httpVersion": "HTTP/1.1",
                "headers": [{"name": "Content-Type", "value": "application/json"}],
                "content": {"mimeType": "application/json", "text": json.dumps(recording.reply)},
            },
        }

    file.write_text(json.dumps({"log": {"version": "1.2", "entries": [entry(each) for each in made]}}))
