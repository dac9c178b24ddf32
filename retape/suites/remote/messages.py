"""What `retape test --server` and the server say to each other. Both ends are retape, so this may change."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from retape.suites.results import Asked, Result, Subset
from retape.traces.trace import Trace

SWEEPS, TRIALS = "/_retape/sweeps", "/_retape/trials"


class NewSweep(Struct, kw_only=True):
    """Without `files` or `paths`, the scenarios are those that the server was started with."""

    files: dict[str, str] = {}  # the client's files of scenarios, with the text of each
    paths: list[str] = []  # the server's
    ids: list[str] = []
    tags: list[str] = []
    shard: str | None = None
    seeds: Annotated[list[int], Meta(min_length=1, max_length=10_000)]
    timeout: Annotated[float, Meta(gt=0)]
    faults_name: str | None = None  # of a profile that `run` has inline
    run: dict[str, Any] = {}  # as for a new run of the control API


class Listed(Struct, frozen=True):
    number: int
    clean: bool


class Sweep(Struct, kw_only=True):
    id: str
    trials: list[Listed]
    asked: Asked
    subsets: list[Subset] | UnsetType = UNSET
    recording: bool


class NewTrial(Struct):
    sweep: str
    number: int
    address: str | None = None  # where the agent reaches the server, if not where the client does


class Reply(Struct):
    answer: str = ""
    label: Literal["crash", "limit"] | None = None
    problem: str = ""
    secrets: dict[str, str] = {}  # the client's own that the answer holds, with the placeholder of each


class Ask(Struct, tag=True):
    """Put this to the agent."""

    trial: str
    id: str
    input: str
    history: list[dict[str, str]]
    env: dict[str, str]
    seconds: float


class Check(Struct, tag=True):
    """Run this `check`, which is from one of the client's own files."""

    trial: str
    id: str
    command: list[str]
    trace: Trace
    answer: str


class Done(Struct, tag=True):
    result: Result
    trace: Trace
    warnings: list[str]
    idle_rules: list[str]
    busy_rules: list[str]


Step = Ask | Check | Done
