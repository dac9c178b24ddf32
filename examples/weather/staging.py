"""A stand-in for a staging environment: a weather API, and a model that is a script, not a real model.

Prints its URL when ready.
"""

import asyncio
import json
import socket
from typing import Any

from aiohttp import web


async def forecast(request: web.Request) -> web.Response:
    return web.json_response({"city": request.query["city"], "celsius": -4})


def script(last: dict[str, Any]) -> tuple[list[dict[str, Any]], str]:
    """The deltas and finish reason that answer the conversation's last message."""
    if last["role"] == "user":
        function = {"name": "get_forecast", "arguments": json.dumps({"city": last["content"].split()[-1].strip("?.")})}
        return [{"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}], "tool_calls"
    try:
        text = "It will be {celsius} C in {city} tomorrow, so pack a warm coat.".format(**json.loads(last["content"]))
    except (ValueError, KeyError, TypeError):
        text = "I could not get a forecast, so pack for anything."
    return [{"content": f"{word} "} for word in text.split()], "stop"


async def chat(request: web.Request) -> web.StreamResponse:
    deltas, finish = script((await request.json())["messages"][-1])
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for delta in [{"role": "assistant"}, *deltas, {}]:
        choice = {"index": 0, "delta": delta, "finish_reason": None if delta else finish}
        chunk = {"id": "demo", "object": "chat.completion.chunk", "created": 0, "model": "script", "choices": [choice]}
        await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
        await asyncio.sleep(0.03)
    await response.write_eof(b"data: [DONE]\n\n")
    return response


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", chat), web.get("/weather/forecast", forecast)])
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None)
