"""retape.yaml as typed structs."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import UNSET, Meta, field

from retape.base import documents, json_paths
from retape.base.documents import Strict
from retape.errors import RetapeError, suggest
from retape.protocols.selector import When

DEFAULT_FILE = Path("retape.yaml")
FILE_NAMES = (DEFAULT_FILE.name, "retape.yml")
_MISNAMED = re.compile(r"\.?retape(\.config)?((\.ya?ml)+(\.txt)?|\.toml|\.json)", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_HANDLER = r"\.py:\w+$"
_NOT_A_SWITCH = "The option `--in-process` turns it on. This section only holds its settings, `run` and `clock`."
Count = Annotated[int, Meta(ge=0)]
Repeats = Literal["sequence", "strict", "reuse"]


class Upstream(Strict, frozen=True):
    """A real service."""

    url: Annotated[str | None, Meta(description="Exactly what its client would take as base URL.")] = None
    env: Annotated[str | None, Meta(description="The variable that gives the agent its address (NAME_BASE_URL).")] = (
        None
    )

    writes: Annotated[
        Literal["allow", "block"], Meta(description="`block` lets only GET, HEAD and OPTIONS reach the service.")
    ] = "allow"
    reads: Annotated[
        tuple[str, ...],
        Meta(description="Calls that change nothing: a route (POST /search), a tool's name, or a path's last segment."),
    ] = ()

    def __post_init__(self) -> None:
        if self.env is not None:
            _check_variable(self.env)


VOLATILE_NAMES = ("uuid", "now", "timestamp", "date", "tmp_path", "unix_time", "weekday", "cwd", "home")
MASK_NAMES = ("duration", "pid", "git_hash", "file_time", "file_owner", "os_version", "token_count")


class Match(Strict, frozen=True):
    """What makes two requests the same."""

    ignore: Annotated[tuple[str, ...], Meta(description="JSONPaths into the request body that do not count.")] = ()
    ignore_query: Annotated[tuple[str, ...], Meta(description="Query parameters that do not count.")] = ()
    volatile: Annotated[
        tuple[str, ...],
        Meta(description=f"Values that differ on every run: {', '.join(VOLATILE_NAMES)}, or a regex."),
    ] = ()
    headers: Annotated[tuple[str, ...], Meta(description="Request headers that count.")] = ()
    repeats: Annotated[Repeats, Meta(description="What a request gets once its recorded answers are used up.")] = (
        "sequence"
    )
    order: Annotated[
        Literal["causal", "any"],
        Meta(description="`causal` serves a recording only in the state that it saw."),
    ] = "causal"
    mask: Annotated[
        tuple[str, ...],
        Meta(description=f"Values for which any other will do: {', '.join(MASK_NAMES)}, or a regex."),
    ] = ()


class Redact(Strict, frozen=True):
    """What to keep off the disk, beyond the credentials that retape finds by itself."""

    env: Annotated[tuple[str, ...], Meta(description="Variables whose values are secret.")] = ()
    fields: Annotated[tuple[str, ...], Meta(description="JSONPaths of secret values, in any body.")] = ()
    headers: Annotated[tuple[str, ...], Meta(description="Names of headers whose values are secret.")] = ()
    keep: Annotated[
        tuple[str, ...], Meta(description="Names of fields and headers that look like credentials but are none.")
    ] = ()
    pii: Annotated[
        tuple[Literal["email", "phone", "card"], ...], Meta(description="Personal data to swap for stand-ins.")
    ] = ()


class Pin(Strict, frozen=True):
    """Set on every conversation with a model, where its API accepts them."""

    temperature: Annotated[
        Annotated[float, Meta(ge=0, le=2)] | None, Meta(description="Left out for a model that refuses one.")
    ] = None
    seed: Annotated[int | None, Meta(description="The model's seed, where its API has one.")] = None
    model: Annotated[str | dict[str, str] | None, Meta(description="One model, or one by upstream.")] = None


class Limits(Strict, frozen=True):
    """Past any of these, the run answers nothing more and exits with 4."""

    requests: Annotated[Count | None, Meta(description="The most requests in a run.")] = None
    tokens: Annotated[Count | None, Meta(description="The most tokens in a run, in and out.")] = None
    seconds: Annotated[
        Annotated[float, Meta(gt=0, le=10**7)] | None, Meta(description="The longest that a run may take.")
    ] = None
    retries: Annotated[Count | None, Meta(description="Of one request, in a row.")] = None


class Hosts(Strict, frozen=True):
    """Traffic that is no upstream's. Each entry is HOST[:PORT][/PATH], where HOST may be a glob."""

    pass_: Annotated[tuple[str, ...], Meta(description="Let through in every mode, and counted as live.")] = field(
        name="pass", default=()
    )
    drop: Annotated[tuple[str, ...], Meta(description="Answered emptily, without failing the run.")] = ()


class InProcess(Strict, frozen=True):
    """How `--in-process` treats the agent."""

    run: Annotated[
        tuple[str, ...], Meta(description="Names of tools that still run in replay. `*` is a wildcard.")
    ] = ()
    clock: Annotated[Literal["recorded", "real"], Meta(description="`real` leaves the agent's clock alone.")] = (
        "recorded"
    )


JUDGE_UPSTREAM = re.compile(r"judge(-[a-z0-9]+)*")


class PanelJudge(Strict, frozen=True):
    """One of several judges. Its key is named after its upstream: JUDGE_B_API_KEY for `judge-b`."""

    model: Annotated[str, Meta(description="This judge's model.")]
    upstream: Annotated[str, Meta(description="`judge`, or `judge-NAME`.")] = "judge"

    def __post_init__(self) -> None:
        if not JUDGE_UPSTREAM.fullmatch(self.upstream):
            raise ValueError("a judge's `upstream` is `judge`, or `judge-NAME` in lower case, such as judge-b")

    def __str__(self) -> str:
        return self.model if self.upstream == "judge" else f"{self.model} at {self.upstream}"


class Judge(Strict, frozen=True):
    """The model that scores answers for `retape test`. Its upstream is `judge`, by default at openai's URL."""

    model: Annotated[str, Meta(description="The judge's model.")] = "gpt-4o-mini"
    samples: Annotated[
        Annotated[int, Meta(ge=1, le=100)], Meta(description="How often it is asked. The scores are averaged.")
    ] = 1
    rubric: Annotated[str | dict[str, str], Meta(description="A built-in name, a file, or dimensions.")] = "helpful"
    panel: Annotated[tuple[PanelJudge, ...], Meta(description="Several judges, in place of `model`.")] = ()

    def __post_init__(self) -> None:
        if len(set(self.panel)) < len(self.panel):
            raise ValueError("`panel` has one judge twice. To ask a judge more often, raise `samples`")
        if self.panel and self.model != Judge().model:
            raise ValueError("`panel` takes the place of `model`. Move that model into the panel")

    @property
    def members(self) -> tuple[PanelJudge, ...]:
        return self.panel or (PanelJudge(self.model),)


Amount = Annotated[float, Meta(ge=0, le=10**9)]


class Price(Strict, frozen=True):
    """What a million of a model's tokens cost."""

    input: Annotated[Amount, Meta(description="For a million input tokens.")]
    output: Annotated[Amount, Meta(description="For a million output tokens.")]
    cached_input: Annotated[Amount | None, Meta(description="Read from the cache. By default, as `input`.")] = None
    cache_write: Annotated[Amount | None, Meta(description="Written to the cache. By default, unknown.")] = None
    thinking: Annotated[Amount | None, Meta(description="By default, as `output`.")] = None


class MockCall(Strict, frozen=True):
    """A tool call that a mocked model makes."""

    tool: Annotated[str, Meta(description="The tool's name.")]
    arguments: Annotated[dict[str, Any], Meta(description="Its arguments.")] = {}


class Reply(Strict, frozen=True):
    """What a model says (`text`, `tool`, `tools`), or an HTTP response (`status`, `headers`, `json` or `text`)."""

    text: Annotated[str | None, Meta(description="What the model says, or the body of another answer.")] = None
    tool: Annotated[str | None, Meta(description="A tool that the model calls.")] = None
    arguments: Annotated[dict[str, Any], Meta(description="The arguments of that call.")] = {}
    tools: Annotated[tuple[MockCall, ...], Meta(description="Several calls in one turn.")] = ()
    status: Annotated[
        Annotated[int, Meta(ge=200, le=599)] | None, Meta(description="The HTTP status. By default 200.")
    ] = None
    headers: Annotated[
        dict[Annotated[str, Meta(pattern=r"^[\w!#$%&'*+.^`|~-]+$")], str | int | float | list[str]],
        Meta(description="Response headers."),
    ] = {}
    json: Annotated[Any, Meta(description="The whole body, as JSON.")] = UNSET
    body: Annotated[str | None, Meta(description="The whole body, put into no API's envelope.")] = None
    base64: Annotated[bytes | None, Meta(description="Like `body`, for bytes that are not text.")] = None

    def __post_init__(self) -> None:
        if self.arguments and not self.tool:
            raise ValueError("`arguments` needs a `tool`")
        if self.json is not UNSET and (self.text is not None or self.calls):
            raise ValueError("`json` is the whole body; leave out `text`, `tool` and `tools`")
        given = (self.body, self.base64, self.text, self.calls or None, None if self.json is UNSET else True)
        if self.verbatim is not None and sum(each is not None for each in given) > 1:
            raise ValueError("`body` or `base64` is the whole body; give only `status` and `headers` beside it")

    @property
    def verbatim(self) -> bytes | None:
        return self.base64 if self.body is None else self.body.encode(errors="replace")

    @property
    def calls(self) -> tuple[MockCall, ...]:
        return (MockCall(self.tool, self.arguments), *self.tools) if self.tool else self.tools


class Mock(Strict, frozen=True):
    """An answer that comes before the cassette. A list of replies is given in order, and the last repeats."""

    reply: Annotated[
        Reply | list[Reply] | Literal["pass"], Meta(description="`pass` keeps later mocks from answering.")
    ]
    when: When = field(default_factory=When)
    needs: Annotated[dict[str, str], Meta(description="The values that flags must have. Each starts empty.")] = {}
    sets: Annotated[dict[str, str], Meta(description="The values that flags get when this mock matches.")] = {}

    def __post_init__(self) -> None:
        if self.reply == []:
            raise ValueError("`reply` needs at least one reply")
        if self.when.kind == "tool_result":
            raise ValueError("`kind: tool_result` is for fault rules. A mock goes by `tool_result_contains`")

    @property
    def replies(self) -> list[Reply]:
        return [self.reply] if isinstance(self.reply, Reply) else [] if self.reply == "pass" else self.reply


class Collection(Strict, frozen=True):
    """A REST collection: its `records`, then `count` more made from `fields`."""

    records: Annotated[tuple[dict[str, Any], ...], Meta(description="The records that it starts with.")] = ()
    count: Annotated[Annotated[int, Meta(ge=0, le=100_000)], Meta(description="How many more to make up.")] = 0
    fields: Annotated[
        dict[str, Any], Meta(description="For each field, a Faker provider, a template, or a list to choose from.")
    ] = {}

    def __post_init__(self) -> None:
        ids = [str(record["id"]) for record in self.records if "id" in record]
        if len(set(ids)) < len(ids):
            raise ValueError("two of the `records` have the same id")
        if self.fields and not self.count:
            raise ValueError("`fields` needs a `count` of records to make")
        for name, source in self.fields.items():
            if isinstance(source, str) and re.fullmatch(r"[-+]?\d[\w:.]*|YES|Yes|NO|No|ON|On|OFF|Off", source):
                self.fields[name] = [source]  # 007 and NO name no Faker provider, so they are the value itself


class Config(Strict, frozen=True):
    """retape.yaml"""

    upstreams: Annotated[
        dict[str, str | Upstream], Meta(description="The real services by name, each as a URL or as these keys.")
    ] = {}
    match: Match = field(default_factory=Match)
    redact: Redact = field(default_factory=Redact)
    pin: Pin = field(default_factory=Pin)
    limits: Limits = field(default_factory=Limits)
    hosts: Hosts = field(default_factory=Hosts)
    # A default that is no factory is left out of a trace's `config_sha256`, which must stay as it was released.
    in_process: Annotated[InProcess, Meta(extra={"hint": _NOT_A_SWITCH})] = InProcess()
    judge: Judge = field(default_factory=Judge)
    prices: Annotated[dict[str, Price], Meta(description="By model. `*` is a wildcard.")] = {}
    mocks: Annotated[tuple[Mock, ...], Meta(description="Answers of your own. The first that matches is used.")] = ()
    state: Annotated[
        dict[str, dict[str, Collection | None]], Meta(description="Collections by upstream and path.")
    ] = {}
    world: Annotated[str | None, Meta(description="The world that answers unrecorded tool calls.")] = None
    handlers: Annotated[
        dict[str, dict[str, Annotated[str, Meta(extra_json_schema={"pattern": _HANDLER})]]],
        Meta(description="Python for a world's routes: FILE.py:FUNCTION, by upstream and route."),
    ] = {}

    def declared_upstreams(self) -> dict[str, Upstream]:
        """Also those that exist only as mocks or state."""
        mocked = (mock.when.upstream for mock in self.mocks if _NAME.fullmatch(mock.when.upstream or ""))
        unreal = {name: Upstream() for name in (*self.state, *mocked) if name}
        return unreal | {name: Upstream(u) if isinstance(u, str) else u for name, u in self.upstreams.items()}


def check_upstream(name: str, url: str | None) -> None:
    """Raise ValueError unless `name` can be a path segment and `url` a base URL.

    The URL is never quoted back: it may hold a password.
    """
    if not _NAME.fullmatch(name) or name in ("http", "https"):
        raise ValueError(
            f"`{name}` cannot name an upstream: use letters, digits, `-`, `_` and `.`, "
            "start with a letter or digit, and avoid `http` and `https`"
        )
    if url is None:
        return
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", url):
        raise ValueError(f"the URL of `{name}` must look like https://HOST[:PORT][/PATH]")
    if parts.query or parts.fragment:
        raise ValueError(f"the URL of `{name}` cannot have a query or fragment; let the client send those")


def find(folder: Path = Path()) -> Path | None:
    """The folder's config file. One that is ignored would take its redaction rules with it, so it is named."""
    found = [file for name in FILE_NAMES if (file := folder / name).exists()]
    if found[1:] and not found[0].samefile(found[1]):
        raise RetapeError(f"there is both a {found[0]} and a {found[1]}, and retape reads only one. Merge them.")
    if found:
        return found[0]
    with suppress(OSError):
        for file in folder.iterdir():
            if _MISNAMED.fullmatch(file.name):
                documents.warn(f"{file} is not read. If it is retape's config, rename it to {DEFAULT_FILE}.")
    return None


def load(path: Path | None, *checks: Callable[[Config], None]) -> Config:
    """Read `path`, or else ./retape.yaml or ./retape.yml if there is one."""
    path = path or find()
    return documents.load(path, Config, check, *checks) if path else Config()


def check(config: Config) -> None:
    for name, upstream in config.declared_upstreams().items():
        with documents.invalid_at("state" if name in config.state else "upstreams", name):
            check_upstream(name, upstream.url)
        for path in config.state.get(name, {}):
            if not re.fullmatch(r"(/[^/?#]+)+", path):
                raise documents.InvalidError(("state", name, path), "write a collection's path like /tickets")
    for name, handlers in config.handlers.items():
        for route, handler in handlers.items():
            with documents.invalid_at("handlers", name, route):
                _check_handler(route, handler)
    checks: dict[tuple[str, str], Callable[[str], object]] = {
        ("match", "ignore"): json_paths.compiled,
        ("match", "volatile"): partial(_check_pattern, VOLATILE_NAMES),
        ("match", "mask"): partial(_check_pattern, MASK_NAMES),
        ("redact", "fields"): json_paths.compiled,
        ("redact", "env"): _check_variable,
        ("hosts", "pass_"): _check_host,
        ("hosts", "drop"): _check_host,
    }
    for (section, key), check_item in checks.items():
        for index, item in enumerate(getattr(getattr(config, section), key)):
            with documents.invalid_at(section, key.rstrip("_"), index):
                check_item(item)


def _check_handler(route: str, handler: str) -> None:
    """A handler whose route can fit no request would leave its calls to the learned rules, unnoticed."""
    is_http = re.match(r"/|\S+\s.*/", route)
    if is_http and (not re.fullmatch(r"[A-Z]+ /[^\s?]*( \S.*)?", route) or re.search(r"/(:\w|<|\*|\{\})", route)):
        raise ValueError("write a route like POST /orders/{id}/refund, with no host or query, or a tool's name")
    if not re.search(_HANDLER, handler):
        raise ValueError("name a handler as FILE.py:FUNCTION, such as handlers.py:refund")


def _check_host(pattern: str) -> None:
    if not re.fullmatch(r"[\w*.-]+(:\d+)?(/\S*)?", pattern):
        raise ValueError("write HOST[:PORT][/PATH] without a scheme, such as files.example.org or *.example.org/v1")


def _check_variable(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):  # not quoted back: it may be the secret itself
        raise ValueError("`env` takes the name of a variable, such as CRM_URL")


def _check_pattern(names: tuple[str, ...], pattern: str) -> None:
    if re.fullmatch(r"[A-Za-z_-]+", pattern) and pattern not in names:
        if pattern in (*VOLATILE_NAMES, *MASK_NAMES):
            raise ValueError(f"`{pattern}` belongs under `match.{'mask' if pattern in MASK_NAMES else 'volatile'}`")
        raise ValueError(f"`{pattern}` is no built-in name, and no pattern. {suggest(pattern, names)}")
    try:
        if re.fullmatch(pattern, ""):
            raise ValueError(f"`{pattern}` also matches nothing at all; use + rather than *")
    except (re.error, OverflowError) as error:
        raise ValueError(f"`{pattern}` is not a regex: {error}") from error
