"""A run as JSON: what happened, step by step."""

from base64 import b64encode
from typing import Any

import msgspec

from retape import __version__
from retape.base.json_values import at, digest, parse_json, to_json
from retape.protocols import mcp
from retape.protocols.dialects.answers import Answer
from retape.protocols.dialects.dialect import error_in_stream
from retape.protocols.exchange import Message, Response, grouped
from retape.protocols.wire import bodies
from retape.sandbox.outcome import Outcome
from retape.sandbox.run import Run
from retape.traces import history
from retape.traces.steps import Step

FORMAT = 1


def of(run: Run, outcome: Outcome) -> dict[str, Any]:
    steps = [_step(step, run) for step in run.steps]
    return {
        "format": FORMAT,
        "run": run.id,
        "manifest": _manifest(run, steps),
        "outcome": {
            "status": outcome.status,
            "limit": run.budget.passed,
            "summary": [*map(run.scrubber.scrub_text, outcome.lines)],
        },
        "counts": run.counts(),
        "steps": steps,
        "findings": msgspec.to_builtins(run.findings()),
        "state": _scrubbed(run.state.as_json(), run) if run.state else {},
    }


def remember(run: Run, outcome: Outcome) -> dict[str, Any] | None:
    """Put the run that has ended in the history. Return its trace, if it is of a size to be kept."""
    if not 0 < run.steps.sources.total() <= history.MAX_STEPS or run.steps.body_bytes > history.MAX_ITEM_BYTES:
        return None
    whole, settings = of(run, outcome), run.settings
    heading = {key: whole["manifest"][key] for key in ("started", "seed", "faults")} | {"status": outcome.status}
    heading["title"] = whole["manifest"]["labels"].get("scenario") or settings.cassette.as_posix()
    heading["counts"] = ", ".join(f"{count} {name}" for name, count in whole["counts"].items() if count)
    history.keep("run", run.id, heading, whole)
    return whole


def _scrubbed(value: Any, run: Run) -> Any:
    return msgspec.json.decode(run.scrubber.scrub(Response(status=200, body=to_json(value))).body)


def _manifest(run: Run, steps: list[dict[str, Any]]) -> dict[str, Any]:
    settings = run.settings
    calls = [step for step in steps if step["llm"]]
    return {
        "retape": __version__,
        "started": run.started.isoformat(timespec="seconds"),
        "seed": settings.seed,
        "mode": [settings.modes.default, *(f"{name}={mode}" for name, mode in sorted(settings.modes.named.items()))],
        "cassette": settings.cassette.as_posix(),
        "cassette_sha256": run.cassette_sha256,
        "config_sha256": digest(settings.config),
        "faults": settings.faults,
        "faults_sha256": digest(settings.profile) if settings.faults else None,
        "faker": run.fakes.version or None,
        "models": sorted(
            {str(step["llm"]["model"]) for step in calls if step["llm"]["finish"] or step["status"] == 200} - {"None"}
        ),
        "temperatures": sorted({t for step in calls if type(t := step["llm"]["temperature"]) in (int, float)}),
        "clients": sorted({str(agent) for step in steps if (agent := step["request"]["headers"].get("user-agent"))}),
        "labels": _scrubbed(settings.labels, run),
    }


def _step(step: Step, run: Run) -> dict[str, Any]:
    # Again, for what has only since turned out to be a secret.
    step.request, step.response = run.scrubber.scrub(step.request), run.scrubber.scrub(step.response)
    step.fault_detail, step.refusal = (
        text and run.scrubber.scrub_text(text) for text in (step.fault_detail, step.refusal)
    )
    return as_json(step)


def as_json(step: Step) -> dict[str, Any]:
    request, response = step.request, step.response
    timing = {name: getattr(step, name) for name in ("started", "seconds", "latency", "first_byte", "upstream_seconds")}
    return {
        "upstream": request.upstream,
        "kind": step.kind,
        "method": request.method,
        "path": request.path,
        "query": request.query,
        "source": step.source,
        "status": response.status or None,
        "fault": step.fault,
        "fault_detail": step.fault_detail or None,
        "refusal": step.refusal or None,
        "timing": {name: seconds and round(seconds, 4) for name, seconds in timing.items()},
        "request": _message(request),
        "response": _message(response) | {"broken": response.broken},
        "llm": _llm(step),
        "tool": step.api.mcp.tool if step.api.mcp else None,
        "mcp": _mcp(step),
    }


def _mcp(step: Step) -> dict[str, Any] | None:
    if not (asked := step.api.mcp):
        return None
    result = mcp.result_of(step.response) if asked.tool else None
    return {"method": asked.method or None, "arguments": at(asked.first, "params", "arguments"), "result": result}


def _llm(step: Step) -> dict[str, Any] | None:
    if not (dialect := step.api.dialect) or not step.api.model_call:
        return None
    answer = step.answer or Answer()
    return {
        **msgspec.to_builtins(answer),
        "model": answer.model or dialect.model(step.request),  # Bedrock does not say
        "tool_calls": list(msgspec.to_builtins(answer.tool_calls)),
        "tool_results": msgspec.to_builtins(dialect.tool_results(step.request)),
        "temperature": at(step.request.json, *dialect.sampling["temperature"]),
        "error": error_in_stream(step.response),
        "dialect": dialect.name,
        "streamed": step.response.framing is not None or isinstance(step.response.json, list),
    }


def _message(message: Message) -> dict[str, Any]:
    headers = grouped(tuple((name.lower(), value) for name, value in message.headers))
    if message.json is not None:
        return {"headers": headers, "body": parse_json(message.body, as_written=True)}
    if (text := bodies.as_text(message.body)) is not None:
        return {"headers": headers, "body": text}
    return {"headers": headers, "body": b64encode(message.body).decode(), "encoding": "base64"}
