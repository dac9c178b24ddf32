"""What to tell someone whose request has no recorded answer."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import NamedTuple

from msgspec import UNSET

from retape.cassettes.cassette import Cassette
from retape.cassettes.matching import suggestions
from retape.cassettes.matching.suggestions import Rule
from retape.cassettes.playback import Found, Miss
from retape.config import Match
from retape.errors import OUT_OF_MEMORY, RetapeError, suggest
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure
from retape.sandbox.call import Call

_MOST_DIFFERENCES = 4
_GO_AROUND = "To make this call without retape, use the service's own URL and list its host in NO_PROXY."


class Refusal(NamedTuple):
    """Why retape itself answered a request with an error."""

    kind: str  # the value of x-retape-miss, or "blocked"
    subject: str  # the request
    cause: str
    remedy: str
    unrecorded: str = ""  # the upstream that `auto` would have to ask
    rules: frozenset[Rule] = frozenset()
    context: str = ""  # what else may have led to it
    places: tuple[str, ...] = ()  # where in today's request it differs

    def __str__(self) -> str:
        return f"{self.subject} {self.cause}{self.context}\n{self.remedy}"

    @property
    def signature(self) -> tuple[str, ...]:
        """What refusals with one cause share, such as every turn after a tool's description was reworded."""
        if self.rules:
            return (self.kind, *sorted(map(str, self.rules)))
        return (self.kind, re.sub(r"\[\d+\]", "[]", self.cause), "" if self.kind == "changed" else self.subject)

    def response(self, call: Call, *, hide_recording: bool = False) -> Response:
        """400 is the one status at which every SDK raises at once, and some print only the message.

        A `hide_recording` message tells the agent nothing of what was recorded, or of any fault.
        """
        message = str(self)
        if hide_recording and self.unrecorded and self.kind != "blocked":
            where = f" at {', '.join(self.places)}" if self.places else ""
            message = f"{self.subject} has no recorded answer ({self.kind}{where}). The run's trace says why."
        response = call.api.error(Failure(400, f"retape: {message}"))
        mark = () if self.kind == "blocked" else (("x-retape-miss", self.kind),)
        return response.but(headers=(*response.headers, ("x-should-retry", "false"), *mark))


def subject(call: Call) -> str:
    mcp = call.api.mcp
    line = f"{call.clean.upstream} {mcp.method} {mcp.tool or ''}".strip() if mcp and mcp.method else str(call.clean)
    return line if len(line) <= 200 else line[:199] + "…"


def volatile_advice(rules: Iterable[Rule], match: Match) -> str:
    where = "Put this in retape.yaml" + ("" if match == Match() else ", in place of its `match`")
    return f"That looks like it differs on every run. {where}:\n{suggestions.as_yaml(rules, match)}"


def unrecorded(call: Call, found: Found, miss: Miss, cassette: Cassette) -> Refusal:
    add = f"add it to the cassette with --mode {call.clean.upstream}=auto"
    if miss.kind == "used-up":
        count = len(found.answers)
        cause = f"has used up its {count} recorded answer{'s' * (count > 1)} in {cassette.path}."
        remedy = f"If the agent is right to repeat it, {add}, or set `match: {{repeats: reuse}}` in retape.yaml."
    elif miss.kind == "changed":
        lines = [miss.conflict] if miss.conflict else list(map(str, miss.differences[:_MOST_DIFFERENCES]))
        if (more := len(miss.differences) - _MOST_DIFFERENCES) > 0:
            lines.append(f"and {more} more")
        legend = "" if miss.conflict else " ([-was-]{+is+})"
        cause = "\n  ".join([f"changed from the nearest recording in {cassette.path}{legend}:", *lines])
        remedy = f"If the change is intended, {add}."
        if miss.rules:
            remedy = volatile_advice(miss.rules, cassette.keys.config.match)
        elif re.search(r"\[-(REDACTED|person\.)", cause):
            remedy += " If it is a credential, name its variable under `redact.env`. Is RETAPE_SALT as it was?"
    else:
        cause = f"is unknown: {_what_there_is(found, cassette)}."
        remedy = f"Record again, or {add}."
    places = tuple(change.where for change in miss.differences[:_MOST_DIFFERENCES] if change.today is not UNSET)
    return Refusal(miss.kind, subject(call), cause, remedy, call.clean.upstream, miss.rules, places=places)


def context(faults: Collection[str], faker: str, cassette: Cassette) -> str:
    """What may have made the agent send something new."""
    lines = []
    if faults:
        lines.append(f"\nIt follows the fault{'s' * (len(faults) > 1)} {', '.join(faults)}, so it may be a new branch.")
    if faker and (others := cassette.fakers - {faker}):
        lines.append(f"\nIts fake data was recorded with Faker {', '.join(sorted(others))}, and this is Faker {faker}.")
    return "".join(lines)


def stale_token(call: Call) -> Refusal:
    cause = "was not sent: it carries the placeholder of a token from a replayed answer, not the token."
    remedy = "Let the upstream that issues the token answer live, with --mode NAME=live, or record both again."
    return Refusal("blocked", subject(call), cause, remedy)


def blocked_write(call: Call, upstream: str) -> Refusal:
    remedy = "Answer it with a mock or with `state`, or remove `writes: block` from retape.yaml."
    return Refusal("blocked", subject(call), f"was not sent: {upstream} has `writes: block`.", remedy)


def unconfigured(call: Call) -> Refusal:
    cause = "was not sent: a server that other machines can reach forwards only to configured upstreams."
    return Refusal("blocked", subject(call), cause, "Name this one with -u NAME=URL.")


def broken_mock(call: Call, problem: str) -> Refusal:
    return Refusal(
        "blocked", subject(call), f"matched a mock, but {problem}.", "Put the mock right, or narrow its `when`."
    )


def over_limit(call: Call, limit: str) -> Refusal:
    return Refusal(
        "blocked",
        subject(call),
        f"was refused: the run has passed its limit of {limit}.",
        "See `limits` in retape.yaml.",
    )


def too_large(request: Request, cause: str) -> Refusal:
    return Refusal("blocked", str(request)[:200], f"was refused: {cause}.", _GO_AROUND)


def failed(request: Request, error: Exception) -> Refusal:
    known = isinstance(error, RetapeError | MemoryError)
    remedy = (str(error) or OUT_OF_MEMORY) if known else f"The {type(error).__name__} is a bug; please report it."
    return Refusal("blocked", str(request)[:200], "failed inside retape.", remedy)


def answer_too_large(call: Call, cause: str) -> Refusal:
    return Refusal("blocked", subject(call), f"had its answer broken off: {cause}.", _GO_AROUND)


def signed(call: Call) -> Refusal:
    cause = "was not sent: its SigV4 signature is for retape's address, so AWS would reject it."
    return Refusal(
        "blocked", subject(call), cause, "Record with --intercept, where the client signs for the real host."
    )


def escape(authority: str, advice: str) -> Refusal:
    remedy = "Record and replay with --intercept to capture it, or list it under `hosts.pass` or `hosts.drop`."
    return Refusal("blocked", f"HTTPS to {authority}", "would have left the run.", remedy + advice)


def unrecorded_host(call: Call, advice: str) -> Refusal:
    remedy = f"Add it with --mode {call.clean.upstream}=auto, or list it under `hosts.pass` or `hosts.drop`."
    return Refusal(
        "blocked",
        subject(call),
        "is for a host that the cassette has nothing of.",
        remedy + advice,
        call.clean.upstream,
    )


def distrusted(authority: str) -> Refusal:
    remedy = "Have it use SSL_CERT_FILE rather than roots of its own, or list the host under `hosts.pass`."
    return Refusal("blocked", f"HTTPS to {authority}", "failed: the client does not trust retape's CA.", remedy)


GRPC = Refusal("blocked", "a gRPC or cleartext HTTP/2 call", "is not supported.", "Use the service's REST transport.")
UNREADABLE = Refusal(
    "blocked",
    "a request",
    "was not valid HTTP/1.1, or had a URL or header over 64 KB.",
    "Shorten it if it is that long. If not, check that the client uses retape's address with http://, not https://.",
)


def _what_there_is(found: Found, cassette: Cassette) -> str:
    if cassette.sha256 is None and not cassette.entries:
        return f"there is no cassette at {cassette.path}"
    upstream = found.keyed.blanked["upstream"]
    endpoints = {f"{entry.row.method} {entry.row.path}" for entry in cassette.by_upstream.get(upstream, [])[:500]}
    if not endpoints:
        return f"{cassette.path} has nothing for {upstream}"
    nearest = get_close_matches(f"{found.keyed.blanked['method']} {found.keyed.blanked['path']}"[:200], endpoints, 1, 0)
    return f"{cassette.path} has nothing at this path; the nearest is {nearest[0][:200]}"


def unaddressed(call: Call, known: list[str]) -> Refusal:
    name = call.clean.upstream[:100]
    if name in known:
        cause = f"is unknown: no mock, collection or recording answers it, and {name} has no URL."
        return Refusal("unknown", subject(call), cause, f"Add a mock for it, or give the URL with -u {name}=URL.")
    remedy = f"{suggest(name, known)} Or declare it with -u {name or 'NAME'}=URL."
    return Refusal("unknown", subject(call), f"is unknown: there is no URL for an upstream called `{name}`.", remedy)
