"""Refusals of what retape cannot carry or cannot read."""

from retape.errors import OUT_OF_MEMORY, RetapeError
from retape.protocols.exchange import Request
from retape.sandbox.call import Call
from retape.traces.events import Refusal

_GO_AROUND = "To make this call without retape, use the service's own URL and list its host in NO_PROXY."

GRPC = Refusal("blocked", "a gRPC or cleartext HTTP/2 call", "is not supported.", "Use the service's REST transport.")
UNTRACEABLE = Refusal(
    "blocked", "a request", "came from a process that retape could not trace to its run.", "Leave out --warm."
)
UNREADABLE = Refusal(
    "blocked",
    "a request",
    "was not valid HTTP/1.1, or had a URL or header over 64 KB.",
    "Shorten it if it is that long. If not, check that the client uses retape's address with http://, not https://.",
)


def too_large(request: Request, cause: str) -> Refusal:
    return Refusal("blocked", str(request)[:200], f"was refused: {cause}.", _GO_AROUND)


def answer_too_large(call: Call, cause: str) -> Refusal:
    return Refusal("blocked", str(call), f"had its answer broken off: {cause}.", _GO_AROUND)


def failed(request: Request, error: Exception) -> Refusal:
    known = isinstance(error, RetapeError | MemoryError)
    remedy = (str(error) or OUT_OF_MEMORY) if known else f"The {type(error).__name__} is a bug; please report it."
    return Refusal("blocked", str(request)[:200], "failed inside retape.", remedy)


def distrusted(authority: str) -> Refusal:
    remedy = "Have it use SSL_CERT_FILE rather than roots of its own, or list the host under `hosts.pass`."
    return Refusal("blocked", f"HTTPS to {authority}", "failed: the client does not trust retape's CA.", remedy)
