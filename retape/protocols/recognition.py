"""Which protocol a request speaks."""

from retape.protocols.exchange import Request
from retape.protocols.functions import Function
from retape.protocols.mcp import Mcp
from retape.protocols.model_api import ModelApi
from retape.protocols.protocol import Protocol

HTTP = Protocol()
# The first that recognises a request has it. A new protocol is registered here.
PROTOCOLS: tuple[type[Protocol], ...] = (Function, ModelApi, Mcp)


def recognise(request: Request) -> Protocol:
    for protocol in PROTOCOLS:
        if recognised := protocol.recognise(request):
            return recognised
    return HTTP
