"""How each server is given the recordings, started, checked and put under load."""

import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import workload

HERE = Path(__file__).resolve().parent
RETAPE = str(Path(sys.executable).with_name("retape"))
MITMDUMP = os.environ.get("RETAPE_MITMDUMP", "mitmdump")
TOKEN = "benchmark"
# Nothing of this machine's keys, proxies or base URLs may reach a contender.
ENVIRON = {"PATH": os.environ["PATH"], "RETAPE_TOKEN": TOKEN}
CONNECTIONS = 16


class Bench:
    """A folder with the workload in it. `origin` is a port that is held, and refuses every connection."""

    def __init__(self, folder: Path, count: int) -> None:
        folder.mkdir()
        self.folder, self.count, self.recordings = folder, count, workload.recordings(count)
        self._held = socket.socket()
        self._held.bind(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{self._held.getsockname()[1]}"
        workload.write_har(folder / "traffic.har", self.recordings, self.origin)
        dice = random.Random(0)
        shuffled = dice.sample(self.recordings, count)
        (folder / "exact.txt").write_text("".join(f"{each.body}\n" for each in shuffled))
        (folder / "reordered.txt").write_text("".join(f"{workload.reordered(e.request, dice)}\n" for e in shuffled))
        reversed_tools = (each.request | {"tools": each.request["tools"][::-1]} for each in shuffled)
        (folder / "tools reversed.txt").write_text("".join(f"{workload.reordered(e, dice)}\n" for e in reversed_tools))

    def run(self, *command: str) -> float:
        """The seconds that the command takes."""
        started = time.perf_counter()
        done = subprocess.run(command, cwd=self.folder, env=ENVIRON, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
        return time.perf_counter() - started

    def import_har(self, cassette: str = "cassettes/default.yaml") -> float:
        return self.run(RETAPE, "import", "-c", cassette, "-u", f"openai={self.origin}/v1", "traffic.har")


def _retape(bench: Bench, port: int) -> list[str]:
    if not (bench.folder / "cassettes/default.yaml").exists():
        bench.import_har()
    return [RETAPE, "serve", "--port", str(port)]


def _bare(bench: Bench, port: int) -> list[str]:
    return [sys.executable, str(HERE / "bare.py"), "traffic.har", str(port)]


def _mitmdump(bench: Bench, port: int) -> list[str]:
    common = [MITMDUMP, "--quiet", "--set", "confdir=mitmproxy"]
    if not (bench.folder / "flows").exists():  # its own format loads faster than HAR
        bench.run(*common, "--no-server", "-r", "traffic.har", "-w", "flows")
    options = ["server_replay_reuse=true", "server_replay_extra=400", "connection_strategy=lazy"]
    mode = f"reverse:{bench.origin}@127.0.0.1:{port}"
    return [*common, "--mode", mode, "--server-replay", "flows", *(f"--set={option}" for option in options)]


def _aimock(bench: Bench, port: int) -> list[str]:
    fixtures = [
        {"match": {"userMessage": each.request["messages"][-1]["content"]}, "response": {"content": each.answer}}
        for each in bench.recordings
    ]
    (bench.folder / "aimock.json").write_text(json.dumps({"fixtures": fixtures}))
    return [str(HERE / "node_modules/.bin/llmock"), "-p", str(port), "-f", "aimock.json", "--log-level", "silent"]


def _wiremock(bench: Bench, port: int) -> list[str]:
    mappings = [
        {
            "request": {"method": "POST", "url": workload.PATH, "bodyPatterns": [{"equalToJson": each.body}]},
            "response": {"status": 200, "body": json.dumps(each.reply)},
        }
        for each in bench.recordings
    ]
    (bench.folder / "mappings").mkdir(exist_ok=True)
    (bench.folder / "mappings/all.json").write_text(json.dumps({"mappings": mappings}))
    (jar,) = HERE.glob("node_modules/wiremock/build/*.jar")
    return ["java", "-jar", str(jar), "--port", str(port), "--bind-address", "127.0.0.1", "--no-request-journal"]


class Contender(NamedTuple):
    name: str
    command: Callable[[Bench, int], list[str]]
    prefix: str = ""
    variation: str = "spacing"  # see load.lua
    bodies: str = "reordered.txt"


BARE = Contender("bare aiohttp", _bare)
OURS = Contender("retape", _retape, "/openai")
OURS_EQUIVALENT = Contender("retape, with a `prompt_cache_key` that an earlier turn had", _retape, "/openai", "field")
OURS_NEW_FIELD = Contender("retape, with a new `prompt_cache_key` each time", _retape, "/openai", "fresh field")
OURS_TOOL_ORDER = Contender(
    "retape, with the tools in another order", _retape, "/openai", "fresh spacing", "tools reversed.txt"
)
OURS_NEW_HEADERS = Contender("retape, with a new `traceparent` header each time", _retape, "/openai", "fresh header")
# It hashes raw bytes, so any change is a miss.
MITMPROXY = Contender("mitmdump", _mitmdump, variation="none", bodies="exact.txt")
AIMOCK = Contender("aimock", _aimock)
WIREMOCK = Contender("WireMock", _wiremock)


class Server(NamedTuple):
    contender: Contender
    bench: Bench
    port: int
    process: psutil.Process
    ready: float  # seconds from its start to its first right answer

    def ask(self, body: str, path: str = "", headers: dict[str, str] = workload.HEADERS) -> tuple[int, Any]:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request("POST", path or self.contender.prefix + workload.PATH, body, headers)
            response = connection.getresponse()
            return response.status, json.load(response)
        finally:
            connection.close()

    def check(self, recording: workload.Recording) -> None:
        status, reply = self.ask(recording.body)
        if status != 200 or reply["choices"][0]["message"]["content"] != recording.answer:
            sys.exit(f"{self.contender.name} gave a wrong answer: {status} {reply}")

    def load(self, seconds: int) -> tuple[int, float]:
        """How many requests it answers in that time, and their rate."""
        contender = self.contender
        lines = [f"POST {contender.prefix}{workload.PATH} HTTP/1.1", f"Host: 127.0.0.1:{self.port}"]
        head = "".join(f"{line}\r\n" for line in [*lines, *map(": ".join, workload.HEADERS.items())])
        bodies = self.bench.folder / contender.bodies
        wrk = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "120s", "-s", str(HERE / "load.lua")]
        arguments = [f"http://127.0.0.1:{self.port}", "--", str(bodies), contender.variation, head]
        requests, microseconds, failed = map(int, subprocess.check_output([*wrk, *arguments]).splitlines()[-1].split())
        if failed:
            sys.exit(f"{contender.name} failed {failed} of {requests} requests")
        return requests, requests / microseconds * 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def running(command: list[str], port: int, folder: Path) -> Iterator[psutil.Popen]:
    """The command, once it listens."""
    with (folder / "output.log").open("wb") as log:
        process = psutil.Popen(command, cwd=folder, env=ENVIRON, stdout=log, stderr=log)
    try:
        while process.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.005)
        else:
            sys.exit(f"{command[0]} did not start:\n{(folder / 'output.log').read_text()}")
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


@contextmanager
def serving(contender: Contender, bench: Bench) -> Iterator[Server]:
    command = contender.command(bench, port := free_port())
    started = time.perf_counter()
    with running(command, port, bench.folder) as process:
        server = Server(contender, bench, port, process, 0)
        server.check(bench.recordings[-1])
        yield server._replace(ready=time.perf_counter() - started)
