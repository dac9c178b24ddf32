"""What both agents share: the tools, the shop's policy and the conversation loop. Nothing here knows about faults."""

import json
import os
import sys
import time
import urllib.request
from collections.abc import Callable
from typing import Any
from urllib.error import HTTPError

Json = dict[str, Any]
CUSTOMER = "ada@example.com"
REFUND_LIMIT = 100
PARAMETERS = {
    "find_product": "product",
    "find_order": "order",
    "cancel_order": "order",
    "refund": "order",
    "send_receipt": "order",
}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "parameters": {"type": "object", "properties": {key: {"type": "integer"}}, "required": [key]},
        },
    }
    for name, key in PARAMETERS.items()
]


def send(method: str, url: str, body: Json | None, headers: dict[str, str], attempts: int) -> Any:
    """Retry as the SDKs do: after a 429, a 5xx or a broken connection. A 404 gives None."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers}, method=method)
    for attempt in range(attempts):
        pause = 0.05 * 2**attempt
        try:
            with urllib.request.urlopen(request, timeout=10) as response:
                return json.load(response)
        except HTTPError as error:
            if error.code == 404:
                return None
            if error.code != 429 and error.code < 500:
                raise
            pause = float(error.headers.get("Retry-After", pause))
        except OSError as error:
            print(f"{method} failed: {error}", file=sys.stderr)
        time.sleep(pause)
    raise ConnectionError(f"no answer to {method} after {attempts} attempts")


def ask_model(messages: list[Json], attempts: int) -> Any:
    body = {"model": "gpt-4o-mini", "messages": messages, "tools": TOOLS}
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    return send("POST", f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers, attempts)["choices"][0]


Shop = Callable[[str, str, Json | None, str], Any]  # method, URL, body, and the id of the model's call


def use_tool(call: Json, shop: Shop) -> Json:
    name, base = call["function"]["name"], os.environ["SHOP_BASE_URL"]
    number = json.loads(call["function"]["arguments"])[PARAMETERS[name]]
    path = f"/{PARAMETERS[name]}s/{number}"
    record = shop("GET", base + path, None, call["id"])
    if record is None or (name != "find_product" and record["customer"] != CUSTOMER):
        return {"denied": f"I found no such {PARAMETERS[name]}"}
    if name == "cancel_order":
        if record["status"] != "placed":
            return {"denied": "the order has left the warehouse"}
        shop("PATCH", base + path, {"status": "cancelled"}, call["id"])
    elif name == "refund":
        if record["total"] > REFUND_LIMIT:
            return {"denied": "a manager must approve that amount"}
        shop("POST", f"{base}/refunds", {"order": number, "amount": record["total"]}, call["id"])
    elif name == "send_receipt":
        shop("POST", f"{base}/outbox", {"order": number, "to": CUSTOMER}, call["id"])
    return {"done": name, **{key: value for key, value in record.items() if key != "card"}}


def converse(model: Callable[[list[Json]], Json], shop: Shop) -> str:
    messages = [*json.loads(os.environ.get("RETAPE_HISTORY", "[]")), {"role": "user", "content": sys.stdin.read()}]
    for _ in range(8):
        messages.append(message := model(messages))
        if not message.get("tool_calls"):
            return str(message["content"])
        messages += [
            {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(use_tool(call, shop))}
            for call in message["tool_calls"]
        ]
    raise RuntimeError("the model did not come to an answer")
