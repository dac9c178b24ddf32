"""`agent.py JOB COUNT` does one of the jobs below COUNT times."""

import json
import os
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

_URLS = {name: urlsplit(os.environ[f"{name}_BASE_URL"]) for name in ("SHOP", "OPENAI")}
_CONNECTION = HTTPConnection(_URLS["SHOP"].netloc)
_messages: list[dict[str, str]] = []


def send(path: str, body: Any = None, to: str = "SHOP", **headers: str) -> Any:
    method, data = ("POST", json.dumps(body).encode()) if body else ("GET", None)
    _CONNECTION.request(method, _URLS[to].path + path, data, {"Content-Type": "application/json", **headers})
    return json.load(_CONNECTION.getresponse())


def chat(*messages: dict[str, str]) -> Any:
    return send("/chat/completions", {"model": "gpt-4o-mini", "messages": messages}, "OPENAI")


def ask(text: str) -> Any:
    return chat({"role": "user", "content": text})


def converse(turn: int) -> None:
    _messages.append({"role": "user", "content": f"Turn {turn}. " + "Where is my parcel, and when will it come? " * 8})
    _messages.append(chat(*_messages)["choices"][0]["message"])


def write_and_read(number: int) -> None:
    send(f"/orders/{number}/notes", {"text": f"Note {number}"})
    send(f"/orders/{number}")


def read_back(number: int) -> None:
    send(f"/notes/{send('/notes', {'id': str(uuid4()), 'text': 'Call back'})['id']}")


def scenario(number: int) -> None:
    question = sys.stdin.read()
    send(f"/orders/{question.split()[-1]}")
    print(ask(question)["choices"][0]["message"]["content"])


def insist(number: int) -> None:
    if "id" not in send(f"/orders/{number}"):
        sys.exit(1)
    if number == 1:
        print("About")


JOBS: dict[str, Callable[[int], object]] = {
    "orders": lambda n: send(f"/orders/{n}"),
    "other-orders": lambda n: send(f"/orders/{n}/parcel"),
    "questions": lambda n: ask(f"Where is order {n}?"),
    "other-questions": lambda n: ask(f"What became of order {n}?"),
    "polls": lambda n: send("/status"),
    "uuids": lambda n: ask(f"Request {uuid4()}: where is order {n}?"),
    "only-uuids": lambda n: ask(f"Request {uuid4()}: where is my order?"),
    "timestamps": lambda n: ask(f"It is {datetime.now(UTC).isoformat()}. Where is my order?"),
    "paths": lambda n: ask(f"Read /tmp/job{uuid4().hex[:10]}/order.txt"),
    "read-back": read_back,
    "tokens": lambda n: send("/me", Authorization=f"Bearer {send(f'/tokens/{n}')['access_token']}"),
    "cookies": lambda n: send(f"/cookies/{n}"),
    "tickets": lambda n: send(f"/orders/{n}", Authorization=f"Bearer {send(f'/tickets/{n}')['ticket']}"),
    "writes": write_and_read,
    "conversation": converse,
    "scenario": scenario,
    "insist": insist,
}

if __name__ == "__main__":
    for each in range(1, int(sys.argv[2]) + 1):
        JOBS[sys.argv[1]](each)
