"""The dialects that retape knows, and which of them a request speaks."""

from typing import Literal, NamedTuple

from retape.base.json_values import parse_json
from retape.protocols import mcp
from retape.protocols.dialects.answers import Answer
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.dialects.openai_responses import OpenAIResponses
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure, plain_error
from retape.protocols.mcp import Mcp
from retape.protocols.providers.anthropic import Anthropic
from retape.protocols.providers.bedrock import Bedrock
from retape.protocols.providers.gemini import Gemini
from retape.protocols.providers.ollama import Ollama

# By the name of the built-in upstream that speaks each, if one does.
DIALECTS: dict[str, Dialect] = {
    "ollama": Ollama(),
    "openai": OpenAIChat(),
    "openai/responses": OpenAIResponses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "bedrock": Bedrock(),
}

Kind = Literal["llm", "tool"]


class Api(NamedTuple):
    """What a request is addressed to."""

    dialect: Dialect | None = None
    model_call: bool = False  # asking again changes nothing but the bill
    conversation: bool = False
    mcp: Mcp | None = None

    @property
    def kind(self) -> Kind:
        return "llm" if self.dialect else "tool"

    def answer(self, response: Response) -> Answer | None:
        return self.dialect.answer(response) if self.dialect and self.model_call else None

    def error(self, failure: Failure) -> Response:
        speaker = self.dialect or self.mcp
        return speaker.error(failure) if speaker else plain_error(failure)

    def is_last(self, name: str, payload: bytes) -> bool:
        """Whether clients take this stream event for the end of the answer."""
        if self.mcp:
            return mcp.is_response(parse_json(payload))
        return payload == b"[DONE]" or bool(self.dialect and self.dialect.is_last(name, payload))


def recognise(request: Request) -> Api:
    """Go by the request, so that a compatible service under any name gets its dialect."""
    usual = DIALECTS.get(request.upstream)
    if request.method == "POST":
        for dialect in DIALECTS.values():
            if dialect.converses(request):
                return Api(dialect, model_call=True, conversation=True)
        for dialect in DIALECTS.values():
            if dialect.other_model_calls.search(request.path) and (usual or dialect.model(request)):
                return Api(dialect, model_call=True)
    return Api(usual) if usual else Api(mcp=mcp.recognise(request))
