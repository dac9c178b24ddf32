"""1,000 streams at once, between clients that vanish and an upstream that stalls or resets."""

import asyncio
import re
import signal
import socket
import struct
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from retape.proxy.process.tuning import allow_many_sockets

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
STREAMS = 1_000
FATES = ("whole", "client-closes", "client-resets", "upstream-resets", "upstream-stalls")
# The real command, under the usual limit on open files, with less patience, and telling its tasks when asked.
WATCHED = """
import asyncio, resource, signal, sys
from retape import cli
from retape.proxy.fetch import relay
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
relay._SECONDS_AFTER_CLIENT_LEFT = 0.5
signal.signal(signal.SIGUSR1, lambda *_: print(f"{len(asyncio.all_tasks())} tasks", file=sys.stderr, flush=True))
cli.main()
"""


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def reset(writer):
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


class Soak:
    """No stream goes past its first event until all are open."""

    def __init__(self):
        self._all_open, self._opened = asyncio.Event(), 0

    async def upstream(self, reader, writer):
        target = (await reader.readuntil(b"\r\n\r\n")).split()[1]
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        writer.write(chunk(b"data: %s first\n\n" % target))
        await self._all_open.wait()
        if b"upstream-resets" in target:
            reset(writer)
        elif b"upstream-stalls" in target:
            await reader.read()
        else:
            writer.write(chunk(b"data: %s last\n\n" % target) + chunk(b""))
        writer.close()

    async def client(self, url, number, *, patient=False):
        """Return whether the stream ended well, if it waits to see."""
        fate = FATES[number % len(FATES)]
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        writer.write(f"GET /api/{fate}/{number} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n".encode())
        await reader.readuntil(f"/{number} first".encode())
        self._opened += 1
        if self._opened == STREAMS:
            self._all_open.set()
        await self._all_open.wait()
        try:
            if patient or fate in ("whole", "upstream-resets"):
                return (await reader.read()).endswith(f"/{number} last\n\n\r\n0\r\n\r\n".encode())
            if fate == "client-resets":
                reset(writer)
        finally:
            writer.close()

    def clients(self, url, **options):
        return asyncio.gather(*(self.client(url, number, **options) for number in range(STREAMS)))


async def holdings(server):
    asked = server.stderr.count(" tasks")
    server.process.send_signal(signal.SIGUSR1)
    while len(told := re.findall(r"(\d+) tasks", server.stderr)) == asked:
        await asyncio.sleep(0.01)
    process = psutil.Process(server.process.pid)
    return {"tasks": int(told[-1]), "files": process.num_fds(), "processes": len(process.children(recursive=True))}


async def settles(server, idle):
    for _ in range(600):
        now = await holdings(server)
        if now["files"] <= idle["files"] + 1 and now | {"files": 0} == idle | {"files": 0}:  # one for the trace
            return
        await asyncio.sleep(0.1)
    assert now == idle


def test_nothing_is_leaked_and_each_stream_is_recorded_as_it_ended(retape):
    allow_many_sockets()
    retape.launcher = [sys.executable, "-c", WATCHED]
    fates = [FATES[number % len(FATES)] for number in range(STREAMS)]

    async def soak():
        recording = Soak()
        async with await asyncio.start_server(recording.upstream, "127.0.0.1", backlog=STREAMS) as service:
            port = service.sockets[0].getsockname()[1]
            with retape.serve("--mode", "record", "-u", f"api=http://127.0.0.1:{port}") as server:
                server.send("/_retape/health")  # libuv keeps a spare descriptor from its first connection on
                await asyncio.sleep(0.1)
                idle = await holdings(server)
                ended = await recording.clients(server.url)
                assert ended == [{"whole": True, "upstream-resets": False}.get(fate) for fate in fates]
                await settles(server, idle)
        assert f"{STREAMS} recorded" in server.stderr.replace(",", "")
        with retape.serve() as server:
            assert await Soak().clients(server.url, patient=True) == [not f.startswith("upstream") for f in fates]
        assert server.returncode == 0

    asyncio.run(asyncio.wait_for(soak(), 120))
