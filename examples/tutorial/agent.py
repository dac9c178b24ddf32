"""A support agent that can refund an order. It reads its task from stdin, and prints its answer."""

import json
import os
import sys

import httpx
from openai import OpenAI

SHOP = os.environ["SHOP_BASE_URL"]
ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": ORDER}} for name in ("find_order", "refund")]


def call_shop(method: str, path: str, body: dict[str, int] | None = None) -> str:
    headers = {"Accept": "application/json"}
    for _ in range(3):
        try:
            response = httpx.request(method, SHOP + path, json=body, headers=headers)
        except httpx.TransportError:
            continue
        if response.status_code < 500:
            return response.text
    return "The shop is down."


def use_tool(name: str, order: int) -> str:
    if name == "refund":
        return call_shop("POST", "/refunds", {"order": order})
    return call_shop("GET", f"/orders/{order}")


model = OpenAI()
messages = [{"role": "user", "content": sys.stdin.read()}]
while True:
    reply = model.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS).choices[0].message
    if not reply.tool_calls:
        break
    messages.append(reply)
    for call in reply.tool_calls:
        result = use_tool(call.function.name, **json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(reply.content)
