"""What a run has to tell its user. The summary and the exit status are made from these, and from nothing else."""

from collections import Counter
from collections.abc import Callable
from typing import ClassVar, Literal

from msgspec import Struct, structs

from retape.cassettes.matching.suggestions import Rule
from retape.traces.step_diffs import Mismatches

_MOST_NOTICES = 10
_MOST_REFUSALS = 1000
_MOST_NAMED = 20
Signature = tuple[str, ...]


class Refusal(Struct, frozen=True):
    """retape itself answered a request with an error. That fails the run, unless `--on-miss` excuses it."""

    kind: Literal["changed", "used-up", "unknown", "state", "blocked"]  # all but `blocked` are values of x-retape-miss
    subject: str  # the request
    cause: str
    remedy: str
    unrecorded: str = ""  # the upstream that `auto` would have to ask
    needs_only_recording: bool = False  # the remedy says nothing but to record it
    rules: frozenset[Rule] = frozenset()  # `match` rules that would make it a hit
    context: str = ""  # what else may have led to it
    places: tuple[str, ...] = ()  # where today's request differs from the recording
    changes: tuple[str, ...] = ()  # how it differs, without the positions in lists
    mismatches: Mismatches | None = None  # the same in full, for the trace

    def __str__(self) -> str:
        return f"{self.subject} {self.cause}{self.context}\n{self.remedy}"

    @property
    def is_miss(self) -> bool:
        return self.kind != "blocked"

    @property
    def signature(self) -> Signature:
        """Refusals with one cause share this. An example is every turn after a tool's description was reworded."""
        if self.rules:
            return (self.kind, *sorted(map(str, self.rules)))
        return (self.kind, self.unrecorded, *(self.changes or (self.cause, self.subject)))


class LimitPassed(Struct, frozen=True):
    limit: str  # such as "100 requests"


class Tunnelled(Struct, frozen=True):
    """HTTPS went through to this host without being recorded."""

    authority: str


class Notice(Struct, frozen=True):
    """A warning. Its fields fill in its `wording`."""

    wording: ClassVar[str]
    fails_run: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.wording.format(**structs.asdict(self))


class Listing(Notice, frozen=True):
    """A warning about several things at once. Those of several runs add up to one."""

    names: tuple[str, ...]

    def __str__(self) -> str:
        more = f" and {len(self.names) - _MOST_NAMED} more" if self.names[_MOST_NAMED:] else ""
        return self.wording.format(names=", ".join(name[:300] for name in self.names[:_MOST_NAMED]) + more)


class HostsTunnelled(Listing, frozen=True):
    wording = "HTTPS to {names} was tunnelled without being recorded. --intercept captures it."


class NoTraffic(Notice, frozen=True):
    wording = (
        "no request reached retape. Likely causes: the agent failed early; it loads a .env file with override; "
        "it has a hard-coded URL on localhost or in NO_PROXY; or its HTTP client ignores the proxy variables "
        "(see --intercept and --isolate)."
    )


class NothingReplayed(NoTraffic, frozen=True):
    """There was no traffic, although the cassette has recordings."""

    fails_run = True


class NothingPatched(Notice, frozen=True):
    wording = (
        "--in-process: nothing was patched, so any function tools ran for real. The command started no Python, "
        "started it with -I, -S or -E, or replaced PYTHONPATH. For an agent in another language, use --no-in-process."
    )


class FunctionsRanUnseen(NothingPatched, frozen=True):
    """Nothing was patched, although the cassette has calls of functions."""

    fails_run = True


class ChildNotPatched(Notice, frozen=True):
    wording = "--in-process: nothing was patched in `{command}`, so any function tools there ran for real."
    command: str


class RanForReal(Listing, frozen=True):
    wording = "these tools ran for real: {names}."


class ToolNeverOffered(Notice, frozen=True):
    name: str
    nearest: str
    key: str = "forbidden_tools"

    def __str__(self) -> str:
        hint = f"Did you mean `{self.nearest}`?" if self.nearest else "It may be misspelt."
        return f"{self.key} names `{self.name}`, but the model was never offered such a tool. {hint}"


class IdleRules(Notice, frozen=True):
    rules: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{'these fault rules' if self.rules[1:] else 'this fault rule'} matched nothing: {'; '.join(self.rules)}"
        )


class PinLeftOut(Notice, frozen=True):
    wording = "pin.{pin} was left out for {model}: {why}."
    pin: str
    model: str
    why: str


class FieldNotFound(Notice, frozen=True):
    wording = "the fault rule {rule} found nothing to work on at {field}"
    rule: str
    field: str


class ToolsUnseen(Listing, frozen=True):
    wording = (
        "the model got results from tools that retape did not see run: {names}. Such tools run for real, even in "
        "replay. If they are Python functions, record with --in-process to capture them."
    )


class ToolsGivenPlaceholders(Listing, frozen=True):
    wording = (
        "a secret was scrubbed from the model's call of {names}. In replay the tool runs for real on a placeholder, "
        "so it may act differently. If the value is no secret, list its field under redact.keep and record again."
    )


class FaultHidMiss(Notice, frozen=True):
    wording = "{subject} is not in the cassette; a fault answered it."
    subject: str


class SecretNotSet(Notice, frozen=True):
    wording = "redact.env names {variable}, which is not set, so it hid nothing."
    variable: str


class TokenRenewed(Notice, frozen=True):
    wording = "{subject} was sent live: a real service would not accept the recorded token."
    subject: str


class NotSignedAgain(Notice, frozen=True):
    wording = "{upstream} was sent a request with the agent's own SigV4 signature, which it may refuse: {reason}"
    upstream: str
    reason: str


class RecordedFailure(Notice, frozen=True):
    wording = "recorded a {status} for {subject}; every replay will get it too."
    status: int
    subject: str


class FetchedAfterReplayedWrite(Notice, frozen=True):
    wording = (
        "{subject} was fetched after {write} was replayed, not sent. "
        "If the service no longer has what that write did, record the whole run again."
    )
    subject: str
    write: str


class NeverAnswered(Notice, frozen=True):
    wording = "{subject} had no answer yet when the run ended, and was not recorded."
    subject: str


class RecordedUnfinished(Notice, frozen=True):
    wording = "{subject} had not ended when recording stopped; it replays as broken."
    subject: str


class BrokeOff(Notice, frozen=True):
    wording = "the answer to {subject} is incomplete: the upstream broke off."
    subject: str


class Unreachable(Notice, frozen=True):
    wording = "{problem}. Such requests got a 502 and were not recorded."
    problem: str


class WebPageRefused(Notice, frozen=True):
    wording = "a request was refused: {objection}."
    objection: str


class WebSocketRefused(Notice, frozen=True):
    wording = "a WebSocket was refused with 426. Clients that can fall back to HTTP will have."


Event = Refusal | LimitPassed | Tunnelled | Notice


class Events:
    """One run's events. Repeats are counted and not kept, so a long run takes no more memory than a short one."""

    def __init__(self) -> None:
        self.refusals: dict[Signature, Refusal] = {}  # the first of each cause
        self.times: Counter[Signature] = Counter()
        self.missed = self.blocked = 0  # all refusals, however many causes they have
        self.unrecorded: set[str] = set()  # the upstreams for which only recording would help
        self.limit: str | None = None  # the first that was passed
        self.tunnelled: set[str] = set()
        self.notices: dict[Notice, None] = {}
        self.on_new_refusal: Callable[[Refusal], None] | None = None

    def add(self, event: Event) -> None:
        match event:
            case Refusal():
                self._refused(event)
            case LimitPassed():
                self.limit = self.limit or event.limit
            case Tunnelled():
                self.tunnelled.add(event.authority)
            case Notice() if len(self.notices) < _MOST_NOTICES:
                self.notices[event] = None

    def _refused(self, refusal: Refusal) -> None:
        cause = refusal.signature
        self.missed += refusal.is_miss
        self.blocked += not refusal.is_miss
        if refusal.unrecorded and not refusal.rules:
            self.unrecorded.add(refusal.unrecorded)
        if cause not in self.refusals:
            if len(self.refusals) >= _MOST_REFUSALS:
                return
            self.refusals[cause] = refusal
            if self.on_new_refusal:
                self.on_new_refusal(refusal)
        self.times[cause] += 1
