"""`when`: which requests a rule applies to."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from msgspec import Meta, Struct

from retape.base.json_values import compact, parse_json, to_json
from retape.protocols.conditions import Conditions
from retape.protocols.exchange import Request
from retape.protocols.protocol import Protocol


class When(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Every key that is given must hold."""

    upstream: Annotated[str | None, Meta(description="The upstream's name; a glob.")] = None
    kind: Annotated[
        Literal["llm", "tool", "tool_result"] | None,
        Meta(
            description="`llm` for a model provider, else `tool`. "
            "In a fault rule, `tool_result` selects a tool's result inside a model request."
        ),
    ] = None
    method: Annotated[str | None, Meta(description="The HTTP method.")] = None
    path: Annotated[str | None, Meta(description="A glob for the path below the upstream's URL.")] = None
    model: Annotated[str | None, Meta(description="A glob for the model that is asked for.")] = None
    tool: Annotated[str | None, Meta(description="A glob for the name of the tool that is called.")] = None
    prompt_contains: Annotated[
        str | tuple[str, ...], Meta(description="Strings that must all be in the request's body.")
    ] = ()

    tool_result_contains: Annotated[
        str | tuple[str, ...],
        Meta(description="Strings that must all be in the tool results of a model call's last turn."),
    ] = ()
    request: Annotated[Conditions | None, Meta(description="Conditions on the URL, headers and body.")] = None

    def matches(self, request: Request, protocol: Protocol) -> bool:
        return (
            self.kind in (None, protocol.kind)
            and _glob(self.tool, protocol.tool)
            and self._matches_request(request, protocol)
            and (not self.tool_result_contains or _contains(_results(request, protocol), self.tool_result_contains))
        )

    def matches_result(self, request: Request, protocol: Protocol, tool: str, content: Any) -> bool:
        """Whether it selects this result of `tool`, which the model request carries."""
        return (
            self.kind == "tool_result"
            and _glob(self.tool, tool)
            and self._matches_request(request, protocol)
            and (not self.tool_result_contains or _contains([content, compact(content)], self.tool_result_contains))
        )

    def _matches_request(self, request: Request, protocol: Protocol) -> bool:
        return (
            _glob(self.upstream, request.upstream)
            and (self.method is None or self.method.upper() == request.method)
            and (_glob(self.path, request.path) or _glob(self.path, unquote(request.path)))
            and (self.model is None or _glob(self.model, protocol.dialect.model(request) if protocol.dialect else None))
            and (
                not self.prompt_contains
                or _contains(request.json or request.body.decode(errors="replace"), self.prompt_contains)
            )
            and (self.request is None or self.request.hold(request))
        )


def _results(request: Request, protocol: Protocol) -> list[Any]:
    contents = [result.content for result in protocol.dialect.tool_results(request)] if protocol.dialect else []
    return [[content, compact(content)] for content in contents]  # a structured result's keys count too


def _glob(pattern: str | None, value: str | None) -> bool:
    return pattern is None or (value is not None and (value == pattern or fnmatchcase(value, pattern)))


def _contains(value: Any, wanted: str | tuple[str, ...]) -> bool:
    text = "\n".join(texts(value))
    return all(part in text for part in ([wanted] if isinstance(wanted, str) else wanted))


def texts(value: Any) -> Iterator[str]:
    """Every value in a JSON structure as text, and those of any JSON that its strings hold."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)
    elif isinstance(value, str):
        yield value
        if "\\" in value:
            yield from texts(parse_json(value))
    elif value is not None:
        yield to_json(value).decode()
