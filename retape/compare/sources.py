"""Whatever holds a run, read as a trace: a trace file, a cassette, or a run in the history."""

import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from retape.base import documents, files
from retape.cassettes.storage import store
from retape.errors import RetapeError
from retape.protocols.dialects.answers import ToolCall, ToolResult
from retape.protocols.recognition import recognise
from retape.sandbox import tracing
from retape.traces import history
from retape.traces.steps import Step

Trace = dict[str, Any]


class _Message(Struct):
    headers: dict[str, str | list[str]]
    body: Any


class _Fault(Struct):
    kind: str


class _Llm(Struct):
    model: Any
    text: str
    tool_calls: list[ToolCall]
    finish: str | None
    input_tokens: int | None
    output_tokens: int | None
    tool_results: list[ToolResult] = []


class _Step(Struct):
    upstream: str
    kind: str
    method: str
    path: str
    query: str
    source: str
    status: int | None
    fault: _Fault | None
    timing: dict[str, float | None]
    request: _Message
    response: _Message
    llm: _Llm | None


class _Trace(Struct):
    """What readers rely on."""

    format: Annotated[int, Meta(le=tracing.FORMAT)]
    manifest: dict[str, Any]
    steps: list[_Step]


def read(name: str) -> Trace:
    """A suite's results come back as they are; they have `results` where a trace has `steps`."""
    path = Path(name)
    if not path.exists() and re.fullmatch(r"[0-9a-f]{6,}", name):
        ids = [
            item["id"] for item in history.headings("run") + history.headings("suite") if item["id"].startswith(name)
        ]
        if len(ids) != 1:
            raise RetapeError(f"there is no file {name}, and {len(ids)} runs in the history begin so")
        found: Trace = next(history.bodies(ids))
        return found
    data = files.read(path).removeprefix(BOM_UTF8)
    if not data.lstrip().startswith(b"{"):
        return _of_cassette(path)
    try:
        whole: Trace = documents.parse_json(data)
        if "results" not in whole:
            msgspec.convert(whole, _Trace)
    except (documents.NotJsonError, msgspec.ValidationError) as error:
        raise RetapeError(f"{path} is no trace, cassette or suite result that this retape reads: {error}") from error
    return whole


def _of_cassette(path: Path) -> Trace:
    exchanges = store.read(path).exchanges
    steps = []
    for number, exchange in enumerate(exchanges):
        seconds = (exchange.response.wait + sum(exchange.response.gaps)) / 1000
        step = Step(
            number=number,
            kind=recognise(exchange.request).kind,
            source="recorded",
            subject=exchange.id,
            started=(exchange.at - exchanges[0].at) / 1e6,
            seconds=seconds,
            request=exchange.request,
            response=exchange.response,
        )
        steps.append(tracing.as_json(step))
    return {
        "format": tracing.FORMAT,
        "manifest": {"cassette": str(path)},
        "counts": {"recorded": len(steps)},
        "steps": steps,
    }
