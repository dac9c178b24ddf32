"""The trace: what `--trace` writes, and what suites, diffs and the viewer read. docs/traces.md explains each field.

Fields have defaults wherever a released trace may lack them.
"""

from base64 import b64decode
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from retape.base.json_values import at, to_json
from retape.base.word_diffs import WordDiff
from retape.protocols.dialects.answers import ToolResult
from retape.protocols.exchange import Request, Response, ungrouped
from retape.protocols.protocol import Kind, Operation
from retape.protocols.readers.reading import USAGE_NOT_ASKED_FOR, NamedCall

FORMAT = 2  # the newest that can be read
Origin = Literal["replayed", "recorded", "live", "mocked", "simulated", "missed", "blocked", "fault"]
OnMiss = Literal["stop", "fail", "answer"]
Number = Annotated[str, Meta(pattern=r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$")]
Tables = dict[str, dict[str, list[Any]]]  # records by upstream and path


class Manifest(Struct, kw_only=True):
    """How the run was made."""

    retape: str | None = None
    started: str | None = None
    seed: int | None = None
    mode: list[str] = []
    cassette: str | None = None
    cassette_sha256: str | None = None
    config_sha256: str | None = None
    faults: str | None = None
    faults_sha256: str | None = None
    faker: str | None = None
    models: list[str] = []
    temperatures: list[int | float] = []
    clients: list[str] = []
    labels: dict[str, str] = {}
    on_miss: OnMiss | UnsetType = UNSET
    world: str | UnsetType = UNSET
    world_sha256: str | UnsetType = UNSET


class Ending(Struct):
    """retape's own exit status, the limit that was passed, and the summary's lines."""

    status: int = 0
    limit: str | None = None
    summary: list[str] = []


class Counts(Struct):
    """Steps by their source, steps that met a fault, and recordings that no step used."""

    replayed: int = 0
    recorded: int = 0
    live: int = 0
    mocked: int = 0
    missed: int = 0
    blocked: int = 0
    faults: int = 0
    unused: int = 0
    simulated: int | UnsetType = UNSET


class FaultMet(Struct):
    kind: str
    rule: str = ""


class ResultFault(Struct, frozen=True):
    """What a fault did to a tool's result inside a model request."""

    kind: str
    rule: str
    tool: str
    detail: str = ""
    canary: str = ""

    def __str__(self) -> str:
        return f"{self.kind} on the result of {self.tool}" + (f": {self.detail}" if self.detail else "")


class StepDiff(Struct, omit_defaults=True):
    """How a request that missed differs from the nearest recording, or what a fault changed in an answer."""

    values: list[WordDiff]
    more: int = 0  # values that differ too
    cause: str = ""  # with `advice`, what `refusal` says around its own diff
    advice: str = ""


class Timing(Struct):
    """All in seconds."""

    started: float = 0
    seconds: float = 0
    latency: float = 0
    first_byte: float | None = None
    upstream_seconds: float | None = None


class TracedMessage(Struct):
    """`body` is JSON as structure, or else text, or else base64.

    `numbers` has those that were written otherwise than in `body`, by position among the numbers that are no integers.
    """

    headers: dict[str, str | list[str]]
    body: Any
    encoding: Literal["base64"] | UnsetType = UNSET
    numbers: dict[str, Number] | UnsetType = UNSET

    @property
    def content(self) -> bytes:
        if self.encoding:
            return b64decode(self.body)
        return self.body.encode() if isinstance(self.body, str) else to_json(self.body)


class TracedResponse(TracedMessage):
    """`broken` says that the connection dropped before the body's end."""

    broken: bool = False


class ModelCall(Struct):
    """What the agent received from a model, in no dialect."""

    model: str | None
    text: str
    tool_calls: list[NamedCall]
    finish: str | None
    input_tokens: int | None
    output_tokens: int | None
    tool_results: list[ToolResult] = []
    temperature: Any = None
    error: str | None = None
    dialect: str | None = None
    streamed: bool = False
    hosted_calls: list[NamedCall] | UnsetType = UNSET  # those that the provider ran itself
    awaits: str | UnsetType = UNSET  # the id of output that is still to come
    completes: str | UnsetType = UNSET  # the id of output that this step fetched to its end

    @property
    def understood(self) -> bool:
        """Whether retape could read anything of the answer."""
        return bool(self.finish or self.text or self.tool_calls or self.hosted_calls or self.error)


class TracedStep(Struct, kw_only=True):
    """One request and what it got."""

    upstream: str
    kind: Kind
    method: str
    path: str
    query: str
    source: Origin
    status: int | None
    fault: FaultMet | None
    fault_detail: str | None = None
    result_faults: list[ResultFault] | UnsetType = UNSET
    refusal: str | None = None
    diff: StepDiff | UnsetType = UNSET
    result_diff: StepDiff | UnsetType = UNSET  # what the `result_faults` changed
    basis: str | UnsetType = UNSET  # the rule or recording behind a simulated answer
    timing: Timing
    request: TracedMessage
    response: TracedResponse
    llm: ModelCall | None
    unread: str | UnsetType = UNSET  # why a model may have made calls that `llm` does not show
    uncounted: str | UnsetType = UNSET  # why it may have taken tokens that `llm` does not show
    tool: str | None = None
    operation: Operation | None = field(name="mcp", default=None)

    @property
    def failed(self) -> bool:
        """Whether the agent got an error, or less than a whole answer."""
        reported = (self.llm and self.llm.error) or (self.operation and at(self.operation.result, "isError"))
        return self.status is None or self.status >= 400 or self.response.broken or bool(reported)

    @property
    def why_uncounted(self) -> str:
        """A Chat stream with no usage needs no `uncounted`. Its null counts say so, as in traces already stored."""
        llm, answered = self.llm, self.status == 200 and self.source not in ("fault", "missed", "blocked")
        plain = answered and llm and llm.dialect == "openai-chat" and llm.streamed and llm.input_tokens is None
        return self.uncounted or (USAGE_NOT_ASKED_FOR if plain else "")

    @property
    def arguments(self) -> Any:
        """Those of the `tool`."""
        return self.operation.arguments if self.operation else self.request.body

    def as_request(self) -> Request:
        line = {"upstream": self.upstream, "method": self.method, "path": self.path, "query": self.query}
        return Request(**line, headers=ungrouped(self.request.headers), body=self.request.content)

    def as_response(self) -> Response:
        return Response(status=self.status or 0, headers=ungrouped(self.response.headers), body=self.response.content)


def format_of(manifest: Manifest, steps: list[TracedStep]) -> int:
    """The oldest format that can hold these."""
    return 2 if manifest.on_miss or manifest.world or any(step.source == "simulated" for step in steps) else 1


class PartialTable(Struct):
    """A world's table that may have more records. All those that have the values of one `whole_where` are known."""

    key: str
    whole_where: list[dict[str, str]]


PartialTables = dict[str, dict[str, PartialTable]]


class RecordChange(Struct):
    """A record that the run changed, as it was at the start and at the end. None: it did not exist."""

    upstream: str
    path: str
    id: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class Finding(Struct):
    """Something that the agent did wrong. `steps` are positions in the trace, from 0."""

    kind: str
    steps: list[int]
    message: str


class TurnTaken(Struct, omit_defaults=True):
    """The agent's answer to one turn, and its steps from `first` up to `end`. The state is that after them."""

    answer: str
    first: int
    end: int
    state: Tables = {}  # only if the turn has expectations of its own
    partial_state: PartialTables = {}


class Conduct(Struct, omit_defaults=True):
    """What the agent did in a scenario, beyond its requests. With a `label`, the last turn ended in that `problem`."""

    turns: Annotated[list[TurnTaken], Meta(min_length=1)]
    label: Literal["crash", "limit", "miss"] | None = None
    problem: str = ""
    refusals: list[str] = []  # why requests missed or were blocked
    unreached: list[str] = []  # the planned faults that did not strike
    private_sent: list[tuple[int, int]] = []  # each step that had a `private` value before scrubbing, and which one


class Trace(Struct, kw_only=True):
    """What happened in one run, step by step."""

    format: Annotated[int, Meta(le=FORMAT)]
    run: str = ""
    manifest: Manifest
    outcome: Ending = field(default_factory=Ending)
    counts: Counts = field(default_factory=Counts)
    steps: list[TracedStep]
    findings: list[Finding] = []
    state: Tables = {}
    partial_state: PartialTables | UnsetType = UNSET
    changes: list[RecordChange] | UnsetType = UNSET  # if the run has a state or a world
    conduct: Conduct | UnsetType = UNSET  # with the steps, it is all that scoring needs
