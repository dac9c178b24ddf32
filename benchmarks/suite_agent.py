"""The agent that suite_overhead.py times: a model call, a tool call and another model call, with urllib."""

import json
import os
import sys
import urllib.request
from typing import Any

TOOL = {"name": "find_order", "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}}}


def fetch(url: str, body: Any = None) -> Any:
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=30) as response:
        return json.load(response)


def answer(question: str) -> str:
    messages = [{"role": "user", "content": question}]
    body = {"model": "gpt-4o-mini", "messages": messages, "tools": [{"type": "function", "function": TOOL}]}
    while True:
        message = fetch(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body)["choices"][0]["message"]
        if not message.get("tool_calls"):
            return str(message["content"])
        messages.append(message)
        for call in message["tool_calls"]:
            order = fetch(f"{os.environ['SHOP_BASE_URL']}/orders/{json.loads(call['function']['arguments'])['order']}")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(order)})


if __name__ == "__main__":
    print(answer(sys.stdin.read()))
