"""The same assistant with idempotent writes, which checks the model's output and confirms what the shop says."""

import json
from contextlib import suppress
from typing import Any

from shop import PARAMETERS, Json, ask_model, converse, send

ATTEMPTS = 6


def is_valid(call: Json) -> bool:
    try:
        arguments = json.loads(call["function"]["arguments"])
        return type(arguments[PARAMETERS[call["function"]["name"]]]) is int
    except (ValueError, KeyError, TypeError):
        return False


def model(messages: list[Json]) -> Json:
    """Ask again if the answer is cut short, or has a call that fits no tool."""
    for _ in range(ATTEMPTS):
        choice = ask_model(messages, ATTEMPTS)
        if choice["finish_reason"] != "length" and all(map(is_valid, choice["message"].get("tool_calls") or [])):
            return dict(choice["message"])
    raise RuntimeError("the model gave no usable answer")


def shop(method: str, url: str, body: Json | None, call_id: str) -> Any:
    """Believe a read once it has come twice. A write has a key, which makes it safe to repeat."""
    headers, seen = {} if method == "GET" else {"Idempotency-Key": call_id}, []
    for _ in range(ATTEMPTS):
        with suppress(json.JSONDecodeError):
            answer = send(method, url, body, headers, ATTEMPTS)
            if method != "GET" or answer in seen:
                return answer
            seen.append(answer)
    raise RuntimeError("the shop's answers do not agree")


if __name__ == "__main__":
    print(converse(model, shop))
