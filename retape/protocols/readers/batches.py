"""The batches of OpenAI, Anthropic and Gemini: a job that is started and polled, and then its results."""

from collections.abc import Iterator

from retape.base.json_values import Json, at
from retape.protocols.readers import anthropic, chat, gemini, responses
from retape.protocols.readers.reading import MISSHAPEN, Reading, Usage, objects

_UNANSWERED = ("errored", "canceled", "expired")


def read_job(job: Json, *, starts: bool) -> Reading | None:
    """A job leads to its results. Looking at one that this run did not start leaves nothing unknown."""
    if job.get("object") == "batch":
        id, results = str(job["id"]), str(job.get("output_file_id") or "")
        ended = job.get("status") in ("completed", "failed", "expired", "cancelled")
    elif job.get("type") == "message_batch":
        return Reading(awaits=str(job["id"])) if starts else None  # its results go by its own id
    elif (id := str(job.get("name"))).startswith("batches/"):
        output = job.get("response") or at(job, "metadata", "output")
        if inline := objects(at(output, "inlinedResponses", "inlinedResponses")):
            return read_results([{"key": "", **each} for each in inline], id)
        results = str(at(output, "responsesFile") or "").removeprefix("files/")
        ended = bool(results or job.get("error"))
    else:
        return None
    if ended:
        return Reading(id=id, awaits=results or None)
    return Reading(awaits=id) if starts else None


def read_results(lines: list[Json], id: str | None) -> Reading | None:
    """None if these are the lines of some other file."""
    if not any({"custom_id", "key"} & line.keys() and {"response", "result", "error"} & line.keys() for line in lines):
        return None
    readings = list(_answers(lines))
    return Reading(
        calls=tuple(call for each in readings for call in each.calls),
        hosted=tuple(call for each in readings for call in each.hosted),
        usage=Usage.sum(each.usage for each in readings),
        unread=next(filter(None, (each.unread for each in readings)), ""),
        uncounted=next(filter(None, (each.uncounted for each in readings)), ""),
        id=id,
    )


def _answers(lines: list[Json]) -> Iterator[Reading]:
    for line in lines:
        response, body = line.get("response"), at(line, "response", "body")
        if message := at(line, "result", "message"):
            yield anthropic.read(message, {})
        elif at(body, "choices"):
            yield chat.read(body, {})
        elif at(body, "object") == "response":
            yield responses.read(body, {})
        elif at(body, "object") == "list":  # embeddings
            yield Reading.of([], Usage.of(at(body, "usage", "prompt_tokens"), 0))
        elif response and (at(response, "candidates") or at(response, "usageMetadata")):
            yield gemini.read(response, {})
        elif not (line.get("error") or at(body, "error") or at(line, "result", "type") in _UNANSWERED):
            yield Reading.unknown(MISSHAPEN)
