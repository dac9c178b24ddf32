"""The delay that recording adds to each streamed event. Run by itself, this is the upstream, on the given port."""

import asyncio
import json
import sys
import time
from pathlib import Path

import aiohttp
import uvloop
import workload
from aiohttp import web
from contenders import RETAPE, free_port, running

STREAMS, EVENTS, GAP, ROUNDS = 100, 200, 0.02, 3


async def _stream(request: web.BaseRequest) -> web.StreamResponse:
    """Each event holds the time at which it left, on a clock that all processes share."""
    await request.read()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for _ in range(EVENTS):
        await asyncio.sleep(GAP)
        choices = [{"index": 0, "delta": {"content": " word"}, "finish_reason": None}]
        chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": "gpt-4o-mini", "choices": choices}
        await response.write(f"data: {json.dumps(chunk | {'created': time.monotonic()})}\n\n".encode())
    await response.write(b"data: [DONE]\n\n")
    return response


async def _upstream(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(web.Server(_stream, access_log=None), "127.0.0.1", port)
    await server.serve_forever()


async def _delays(url: str) -> list[float]:
    """Each client asks again when its stream ends, so streams start and end all through the measurement."""
    delays: list[float] = []
    made = iter(workload.recordings(STREAMS * ROUNDS))

    async def client(session: aiohttp.ClientSession, number: int) -> None:
        await asyncio.sleep(number * (EVENTS + 1) * GAP / STREAMS)
        for _ in range(ROUNDS):
            async with session.post(url, json=next(made).request | {"stream": True}) as response:
                async for line in response.content:
                    if line.startswith(b"data: {"):
                        delays.append(time.monotonic() - json.loads(line[6:])["created"])

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=workload.HEADERS) as session:
        await asyncio.gather(*(client(session, number) for number in range(STREAMS)))
    if len(delays) != STREAMS * EVENTS * ROUNDS:
        sys.exit(f"only {len(delays)} events arrived from {url}")
    return sorted(delays[len(delays) // 6 : -len(delays) // 6])  # while all the streams are open


def added_delay(folder: Path) -> tuple[float, float]:
    """Milliseconds at the median and at p99: through retape, less straight to the upstream."""
    folder.mkdir()
    with running([sys.executable, __file__, str(port := free_port())], port, folder):
        direct = uvloop.run(_delays(f"http://127.0.0.1:{port}{workload.PATH}"))
        options = ["--port", str(own := free_port()), "--mode", "record", "-u", f"openai=http://127.0.0.1:{port}/v1"]
        with running([RETAPE, "serve", *options], own, folder):
            through = uvloop.run(_delays(f"http://127.0.0.1:{own}/openai{workload.PATH}"))
    median, p99 = ((through[at] - direct[at]) * 1000 for at in (len(direct) // 2, len(direct) * 99 // 100))
    return median, p99


if __name__ == "__main__":
    uvloop.run(_upstream(int(sys.argv[1])))
