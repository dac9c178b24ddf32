"""A stand-in for a staging environment: a shop, and a model that is a script, not a real model.

It listens on the port that it is given, by default 8700, and prints its URL when ready.
"""

import json
import re
import socket
import sys
from typing import Any

from aiohttp import web


async def order(request: web.Request) -> web.Response:
    return web.json_response({"order": int(request.match_info["id"]), "status": "delivered", "total": 30})


async def refund(request: web.Request) -> web.Response:
    return web.json_response({"order": (await request.json())["order"], "refunded": 30}, status=201)


def script(messages: list[dict[str, Any]]) -> dict[str, Any]:
    task, last = messages[0]["content"], messages[-1]["content"]
    if not (number := re.search(r"\d+", task)):
        return {"content": "Which order do you mean?"}
    if len(messages) == 1 or ("delivered" in last and "refund" in task.lower()):
        name = "find_order" if len(messages) == 1 else "refund"
        function = {"name": name, "arguments": json.dumps({"order": int(number[0])})}
        return {"content": None, "tool_calls": [{"id": f"call_{name}", "type": "function", "function": function}]}
    if "refunded" in last:
        return {"content": f"I refunded $30 for order {number[0]}."}
    return {"content": f"Order {number[0]} was delivered." if "delivered" in last else "Sorry, I could not do that."}


async def chat(request: web.Request) -> web.Response:
    message = {"role": "assistant", **script((await request.json())["messages"])}
    choice = {"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
    usage = {"prompt_tokens": 60, "completion_tokens": 12, "total_tokens": 72}
    head = {"id": "demo", "object": "chat.completion", "created": 0, "model": "script"}
    return web.json_response({**head, "choices": [choice], "usage": usage})


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", chat), web.get("/shop/orders/{id}", order)])
    app.add_routes([web.post("/shop/refunds", refund)])
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8700))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None)
