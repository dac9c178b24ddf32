"""A request, its response, and the pair of them. Bodies are always held decompressed."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any, Self

from msgspec import Struct, structs
from propcache.api import cached_property

from retape.base.json_values import MAX_JSON_DEPTH, nests_too_deeply, parse_json
from retape.protocols.wire import bodies, streams
from retape.protocols.wire.codings import TooLargeError

Headers = tuple[tuple[str, str], ...]
Identity = tuple[int, str]  # an exchange's `at` and `id`: the same in every process, before and after saving

PLACEHOLDER_HOST = "retape.invalid"  # stands for retape's own address, which changes from run to run
_VALUE = itemgetter(1)

# These describe one connection or one encoding of the body, so they are neither relayed nor stored.
CONNECTION_HEADERS = frozenset(
    {
        "connection",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)


def without(headers: Iterable[tuple[str, str]], names: frozenset[str] | set[str]) -> Headers:
    return tuple([pair for pair in headers if pair[0].lower() not in names])


def grouped(headers: Headers) -> dict[str, str | list[str]]:
    """Headers as people read them: a repeated name has a list."""
    values: dict[str, list[str]] = {}
    for name, value in headers:
        values.setdefault(name, []).append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}


def ungrouped(headers: dict[str, str | list[str]]) -> Headers:
    return tuple((name, v) for name, each in headers.items() for v in ([each] if isinstance(each, str) else each))


def retry_after(seconds: float | None) -> Headers:
    """Retry-After is in whole seconds. SDKs that can wait less read retry-after-ms, and take 0 for absent."""
    if seconds is None:
        return ()
    exact = (("retry-after-ms", str(max(1, round(seconds * 1000)))),) if seconds % 1 or not seconds else ()
    return (("Retry-After", str(math.ceil(seconds))), *exact)


@lru_cache(maxsize=256)
def _last_values(headers: Headers) -> dict[str, str]:
    """By lower-case name. A client sends the same headers again and again, so this is shared: never change it."""
    return {name.lower(): value for name, value in headers}


@lru_cache(maxsize=256)
def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


class Message(Struct, frozen=True, kw_only=True, dict=True):
    headers: Headers = ()
    body: bytes = b""

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return _last_values(self.headers)

    def header(self, name: str) -> str:
        """The last value of the header with this lower-case name, or ""."""
        return self._by_name.get(name, "")

    @property
    def header_values(self) -> Iterator[str]:
        return map(_VALUE, self.headers)

    def headers_among(self, names: frozenset[str]) -> dict[str, str]:
        """The `header` of each of these lower-case names that has one."""
        by_name = self._by_name
        return {} if names.isdisjoint(by_name) else {name: by_name[name] for name in names if by_name.get(name)}

    @cached_property
    def media_type(self) -> str:
        return _media_type(self._by_name.get("content-type", ""))

    @cached_property
    def json(self) -> Any:
        """The body's JSON object or array, or None. Shared by every caller: never change it."""
        return parse_json(self.body) if bodies.may_be_json(self.media_type) else None

    @property
    def fields(self) -> dict[str, Any]:
        """The body's JSON object; empty for any other body."""
        return self.json if isinstance(self.json, dict) else {}

    @property
    def bodiless(self) -> Self:
        return structs.replace(self, body=b"")

    def with_headers(self, headers: Headers) -> Self:
        """Like `but`, except that JSON which has been parsed is not parsed again."""
        if headers == self.headers:
            return self
        other = structs.replace(self, headers=headers)
        if "json" in self.__dict__ and other.media_type == self.media_type:
            other.__dict__["json"] = self.json
        return other

    def mentions(self, text: str) -> bool:
        for _, value in self.headers:
            if text in value:
                return True
        return text.encode() in self.body

    def but(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)


class Request(Message, frozen=True, kw_only=True):
    upstream: str
    method: str
    path: str  # below the upstream's URL, percent-encoded as the client sent it
    query: str = ""

    @property
    def target(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    def check_depth(self) -> None:
        """Neither `match` nor `redact.fields` could be applied to JSON that retape does not read."""
        if self.json is None and bodies.may_be_json(self.media_type) and nests_too_deeply(self.body):
            most = MAX_JSON_DEPTH
            raise TooLargeError(f"the body is nested more than {most} levels deep, the most that retape reads")

    def __str__(self) -> str:
        return f"{self.method} {self.upstream} {self.target}"


class Response(Message, frozen=True, kw_only=True):
    status: int  # 0: the connection dropped before any status line
    wait: int = 0  # milliseconds from the request to the headers
    gaps: tuple[int, ...] = ()  # milliseconds before each of pieces()
    sizes: tuple[int, ...] = ()  # where a body that has no events of its own was cut into chunks
    broken: bool = False  # the connection dropped before the body's end
    open: bool = False  # the stream had not ended when the client was done with it

    @cached_property
    def framing(self) -> streams.Framing | None:
        return streams.framing_of(self.media_type)

    @cached_property
    def at_once(self) -> bool:
        """Whether it is sent whole, and with no wait."""
        return bool(self.status) and not (self.wait or self.broken or self.open or any(self.gaps) or self.framing)

    @cached_property
    def mentions_retape(self) -> bool:
        return self.mentions(PLACEHOLDER_HOST)

    def pieces(self) -> list[bytes]:
        """The body as it is sent: event by event, else chunk by chunk."""
        if self.framing:
            return self.framing.split(self.body)
        # Scrubbing may have changed the length, so the last chunk takes whatever is left.
        cuts = [0, *accumulate(self.sizes[:-1]), len(self.body)]
        return [piece for start, end in pairwise(cuts) if (piece := self.body[start:end])]

    @property
    def transient(self) -> bool:
        """Whether this is a failure that asking again may not meet."""
        return self.status in (408, 429) or self.status >= 500

    @property
    def asked_wait(self) -> float | None:
        """The seconds that the client is asked to wait. A date counts as 0: a recorded one has passed."""
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            if asked := self._by_name.get(name):
                return float(asked) * unit if re.fullmatch(r"\d{1,9}(\.\d+)?", asked) else 0
        return None

    def paced(self, factor: float) -> Self:
        """The response with every wait times `factor`, including the one that it asks of the client."""
        return self._unpaced if factor == 0 else self._paced(factor)

    @cached_property
    def _unpaced(self) -> Self:
        return self._paced(0)

    def _paced(self, factor: float) -> Self:
        headers = self.headers
        if factor != 1 and (seconds := self.asked_wait) is not None:
            headers = (*without(headers, {"retry-after", "retry-after-ms"}), *retry_after(seconds * factor))
        if factor == 0:
            return structs.replace(self, headers=headers, wait=0, gaps=(), sizes=())
        gaps = tuple(round(gap * factor) for gap in self.gaps)
        return self.but(headers=headers, wait=round(self.wait * factor), gaps=gaps)


class Exchange(Struct, frozen=True, kw_only=True):
    id: str  # the request's key when it was first recorded; faults are drawn from it
    at: int  # microseconds since 1970 when the request arrived; orders the answers to repeats
    request: Request
    response: Response
    abandoned: bool = False  # the client left before the response began
    credentials: tuple[str, ...] = ()  # placeholders in the request that may be the agent's own
    asker: str = ""  # a tag of its credentials, where others asked the same
    faker: str = ""  # the version of Faker, if the run that added it had used any
    under: str = ""  # the seed and fault profile of the run that added it, unless the defaults
    run: str = ""  # a name for the run that added it, where the times alone would mislead
    after: tuple[int, ...] = ()  # the `at` of each write of another run that its run had replayed by then
    zone: int = 0  # its machine's minutes east of UTC, if `now` needs them
    folders: tuple[str, ...] = ()  # under `cwd` or `home`, a hash of each such folder that its request holds
    dialect: str = ""  # its name, if the first release would not have known it, and so not have pinned it
    clock: str = ""  # with --in-process: the time and the zone at which the agent started, by its own clock
    drawn: dict[str, str] = {}  # and the ids and readings of the clock that it had drawn since its last request

    def but(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)
