"""What to tell someone whose request has no recorded answer."""

from difflib import get_close_matches
from typing import NamedTuple

from retape.cassettes.cassette import Cassette
from retape.cassettes.playback import Found, Miss
from retape.errors import suggest
from retape.protocols.dialect import Failure
from retape.protocols.exchange import Response
from retape.sandbox.call import Call

_MOST_DIFFERENCES = 4


class Refusal(NamedTuple):
    """Why retape itself answered a request with an error."""

    kind: str  # the value of x-retape-miss
    subject: str  # the request
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.subject} {self.cause}\n{self.remedy}"

    def response(self, call: Call) -> Response:
        """400 is the one status at which every SDK raises at once, and some print only the message."""
        response = call.api.error(Failure(400, f"retape: {self}"))
        return response.but(headers=(*response.headers, ("x-should-retry", "false"), ("x-retape-miss", self.kind)))


def subject(call: Call) -> str:
    line = str(call.clean)
    return line if len(line) <= 200 else line[:199] + "…"


def unrecorded(call: Call, found: Found, miss: Miss, cassette: Cassette) -> Refusal:
    add = f"add it to the cassette with --mode {call.clean.upstream}=auto"
    if miss.kind == "used-up":
        count = len(found.answers)
        cause = f"has used up its {count} recorded answer{'s' * (count > 1)} in {cassette.path}."
        remedy = f"If the agent is right to repeat it, {add}, or set `match: {{repeats: reuse}}` in retape.yaml."
    elif miss.kind == "changed":
        lines = [str(difference) for difference in miss.differences[:_MOST_DIFFERENCES]]
        if (more := len(miss.differences) - len(lines)) > 0:
            lines.append(f"and {more} more")
        cause = "\n  ".join([f"changed from the nearest recording in {cassette.path} ([-was-]{{+is+}}):", *lines])
        remedy = f"If the change is intended, {add}."
    else:
        cause = f"is unknown: {_what_there_is(found, cassette)}."
        remedy = f"Record again, or {add}."
    return Refusal(miss.kind, subject(call), cause, remedy)


def _what_there_is(found: Found, cassette: Cassette) -> str:
    if cassette.sha256 is None and not cassette.entries:
        return f"there is no cassette at {cassette.path}"
    upstream = found.canonical["upstream"]
    endpoints = {f"{entry.row.method} {entry.row.path}" for entry in cassette.by_upstream.get(upstream, [])[:500]}
    if not endpoints:
        return f"{cassette.path} has nothing for {upstream}"
    nearest = get_close_matches(f"{found.canonical['method']} {found.canonical['path']}"[:200], endpoints, 1, 0)
    return f"{cassette.path} has nothing at this path; the nearest is {nearest[0][:200]}"


def unaddressed(call: Call, known: list[str]) -> Refusal:
    name = call.clean.upstream[:100]
    remedy = f"{suggest(name, known)} Or declare it with -u {name or 'NAME'}=URL."
    return Refusal("unknown", subject(call), f"is unknown: there is no URL for an upstream called `{name}`.", remedy)
