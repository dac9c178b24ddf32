"""The delay that recording adds to each streamed event.

Run with a port, this is the upstream. With a second one, it is a bare relay to the upstream on that port.
"""

import asyncio
import json
import sys
import time
from functools import partial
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


async def _relay(session: aiohttp.ClientSession, request: web.BaseRequest) -> web.StreamResponse:
    async with session.post(request.path, data=await request.read()) as upstream:
        response = web.StreamResponse(headers={"Content-Type": upstream.content_type})
        await response.prepare(request)
        async for chunk in upstream.content.iter_any():
            await response.write(chunk)
    return response


async def _serve(port: int, upstream: int = 0) -> None:
    async with aiohttp.ClientSession(
        f"http://127.0.0.1:{upstream}", connector=aiohttp.TCPConnector(limit=0)
    ) as session:
        server = web.Server(partial(_relay, session) if upstream else _stream, access_log=None)
        await (await asyncio.get_running_loop().create_server(server, "127.0.0.1", port)).serve_forever()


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


def added_delay(folder: Path, *, bare: bool) -> tuple[float, float]:
    """Milliseconds at the median and at p99: through retape or the bare relay, less straight to the upstream."""
    folder.mkdir()
    port, own = free_port(), free_port()
    recorder = [RETAPE, "serve", "--port", str(own), "--mode", "record", "-u", f"openai=http://127.0.0.1:{port}/v1"]
    with running([sys.executable, __file__, str(port)], port, folder):
        direct = uvloop.run(_delays(f"http://127.0.0.1:{port}{workload.PATH}"))
        with running([sys.executable, __file__, str(own), str(port)] if bare else recorder, own, folder):
            through = uvloop.run(_delays(f"http://127.0.0.1:{own}{'' if bare else '/openai'}{workload.PATH}"))
    median, p99 = ((through[at] - direct[at]) * 1000 for at in (len(direct) // 2, len(direct) * 99 // 100))
    return median, p99


if __name__ == "__main__":
    uvloop.run(_serve(*map(int, sys.argv[1:])))
