"""Asking the agent under test, and running a user's `check`. Whatever they do, it is over when this returns."""

import asyncio
import os
import secrets
import signal
import socket
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Literal, NamedTuple, Protocol
from urllib.parse import urlsplit

import aiohttp

from retape.base.json_values import compact, parse_json, to_json
from retape.errors import RetapeError
from retape.proxy.doors.stdio import rendezvous
from retape.proxy.fetch import connections
from retape.proxy.process.launch import Isolation
from retape.traces.trace import Trace

MAX_OUTPUT = 10_000_000
_MAX_VARIABLE = 100_000  # Linux starts no process with a much longer one
_FLOODED = f"wrote more than {MAX_OUTPUT // 10**6} MB of output"


class AgentReply(NamedTuple):
    answer: str = ""
    label: Literal["crash", "limit", "miss"] | None = None  # if it did not end well
    problem: str = ""


class Entrance(Protocol):
    """All that an isolated agent can reach."""

    url: str

    async def accept(self, listener: socket.socket) -> asyncio.Server: ...


class Started(Protocol):
    pid: int

    @property
    def returncode(self) -> int | None: ...

    async def wait(self) -> int: ...


# Another way to start the agent, with these variables, stdin, stdout and stderr. None has it started as usual.
Fork = Callable[[Mapping[str, str], Sequence[IO[bytes]]], Awaitable[Started | None]]


class Question(NamedTuple):
    id: str
    input: str
    history: list[dict[str, str]]  # the earlier turns, as `role` and `content`


async def ask_command(
    command: Sequence[str],
    question: Question,
    environ: Mapping[str, str],
    seconds: float,
    only: Entrance | None,
    fork: Fork | None = None,
) -> AgentReply:
    """With `only`, the agent can reach that and nothing else."""
    with _scratch() as output:
        given = {
            "RETAPE_INPUT": question.input,
            "RETAPE_HISTORY": compact(question.history),
            "RETAPE_SCENARIO": question.id,
        }
        variables = {**environ, **_fitting(given), "RETAPE_OUTPUT": str(output)}
        said = await execute(command, question.input.encode(), variables, seconds, only, fork=fork)
        if output.is_file() and not said.label:
            with output.open("rb") as file:
                return (
                    AgentReply(label="limit", problem=_FLOODED) if _size(file) > MAX_OUTPUT else AgentReply(_text(file))
                )
        return said


async def run_check(command: Sequence[str], trace: Trace, answer: str, seconds: float, folder: Path) -> AgentReply:
    with _scratch() as file:
        file.write_bytes(to_json(trace))
        variables = {**os.environ, **_fitting({"RETAPE_ANSWER": answer}), "RETAPE_TRACE": str(file)}
        return await execute(command, to_json({"answer": answer, "trace": trace}), variables, seconds, folder=folder)


async def execute(
    command: Sequence[str],
    stdin: bytes,
    environ: Mapping[str, str],
    seconds: float,
    only: Entrance | None = None,
    folder: Path | None = None,
    fork: Fork | None = None,
) -> AgentReply:
    # Files, not pipes: a child that is left behind can hold a pipe open for ever.
    with nameless() as given, nameless() as stdout, nameless() as stderr, ExitStack() as stack:
        given.write(stdin)
        given.seek(0)
        isolation = only and stack.enter_context(Isolation(command, urlsplit(only.url).port or 0))
        forked = await fork(environ, (given, stdout, stderr)) if fork else None
        try:
            process: Started = forked or await asyncio.create_subprocess_exec(
                *(isolation.command if isolation else command),
                stdin=given,
                stdout=stdout,
                stderr=stderr,
                env=environ,
                cwd=folder,
                start_new_session=True,
                pass_fds=[isolation.descriptor] if isolation else [],
            )
        except OSError as error:
            raise RetapeError(f"cannot run {command[0]}: {error.strerror}") from error
        ending, deadline = asyncio.ensure_future(process.wait()), time.monotonic() + seconds
        try:
            if only and isolation:
                stack.callback((await only.accept(await asyncio.to_thread(isolation.listener))).close)
            while True:
                done, _ = await asyncio.wait([ending], timeout=0.05)
                if _size(stdout) + _size(stderr) > MAX_OUTPUT:
                    return AgentReply(label="limit", problem=_FLOODED)
                if done:
                    break
                if time.monotonic() > deadline:
                    return AgentReply(label="limit", problem=f"was stopped after {seconds:g} s")
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await ending
        if not process.returncode:
            return AgentReply(_text(stdout))
        last = (_text(stderr) or _text(stdout)).splitlines()[-3:]
        return AgentReply(_text(stdout), "crash", "\n".join([f"exited with status {process.returncode}", *last]))


async def ask_url(url: str, question: Question, environ: Mapping[str, str], seconds: float) -> AgentReply:
    body = {**question._asdict(), "env": dict(environ), "timeout": seconds}
    try:
        async with (
            asyncio.timeout(seconds),
            aiohttp.request("POST", url, json=body, timeout=aiohttp.ClientTimeout()) as response,
        ):
            data = b""
            async for chunk in response.content.iter_any():
                if len(data := data + chunk) > MAX_OUTPUT:
                    return AgentReply(label="limit", problem=_FLOODED)
    except TimeoutError:
        return AgentReply(label="limit", problem=f"did not answer within {seconds:g} s")
    except aiohttp.ClientError as error:
        return AgentReply(label="crash", problem=f"did not answer at --agent-url: {connections.reason(error)}")
    text, parsed = data.decode("utf-8-sig", "replace").strip(), parse_json(data)
    if not response.ok:
        return AgentReply(label="crash", problem=f"answered {response.status}: {text[-1000:]}")
    answer = parsed.get("answer", parsed.get("output", text)) if isinstance(parsed, dict) else text
    return AgentReply(answer if isinstance(answer, str) else compact(answer))


@contextmanager
def _scratch() -> Iterator[Path]:
    """The name of a file that nobody else can read, and that is gone afterwards."""
    path = rendezvous.folder() / secrets.token_hex(12)
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink()


def nameless() -> IO[bytes]:
    """In memory, if this build of Python can: that is faster, and an agent's output is not scrubbed yet."""
    return os.fdopen(os.memfd_create("retape"), "w+b") if hasattr(os, "memfd_create") else TemporaryFile()


def _fitting(variables: dict[str, str]) -> dict[str, str]:
    """Those that an environment can hold, in UTF-8 whatever the locale."""
    encoded = {name: text.encode() for name, text in variables.items()}
    return {name: os.fsdecode(data) for name, data in encoded.items() if len(data) < _MAX_VARIABLE and 0 not in data}


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT).decode("utf-8-sig", "replace").strip()
