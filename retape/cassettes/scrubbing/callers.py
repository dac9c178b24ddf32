"""Which secrets in a request say who is calling. Those may differ in replay. Any other secret is data, and counts."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from retape.base.json_values import at
from retape.cassettes.scrubbing import credentials
from retape.cassettes.scrubbing.credentials import Name
from retape.protocols import functions
from retape.protocols.exchange import Request

_LOGIN = re.compile(
    r"log_?(in|on)|sign_?in\w*|auth|authenticate|authentication|token|access_?tokens?|refresh(_?token)?"
    r"|get_?(access_?|session_?)?token|generate_?(access|id)_?token|assume_?role\w*|initiate_?auth",
    re.IGNORECASE,
)
# A login only with a password.
_SESSIONS = re.compile(
    r"sessions?|tokens|authorize|authenticate\w+|(do|user)_?log_?in|log_?in_?(user|check)", re.IGNORECASE
)
_PASSWORD = re.compile(r"passw(or)?d|passphrase|pwd|(^|_)pass$|client_?secret", re.IGNORECASE)
_PASSWORD_FIELD = re.compile(
    rb'(?:passw(?:or)?d|passphrase|pwd|pass|client_?secret)(?:"\s*:|(?:%5D|\])?=)', re.IGNORECASE
)
_CALLERS_FIELD = re.compile(
    r"(api|app|access|auth|subscription|license|account|consumer)[_-]?(key|secret)|^key$|^appid$|token$|^auth"
    r"|client[_-]?secret|^jwt$",
    re.IGNORECASE,
)
# A client makes these anew for each request.
_FRESH_FIELD = re.compile(r"signature|^sig$|assertion|verifier|csrf|^x-(amz|goog)-|^oauth_", re.IGNORECASE)


def is_login(request: Request) -> bool:
    """Whether the request trades a credential for a token or a session."""
    if request.method not in ("POST", "GET", "PUT"):
        return False
    if "grant_type" in request.fields or "grant_type=" in request.query:
        return True
    if request.json is None and re.search(rb"(^|&)(grant_type=|Action=(AssumeRole|GetSessionToken))", request.body):
        return True
    tool = at(request.fields, "params", "name") or request.header("x-amz-target")
    if (named := _named_as_login(str(tool or request.path))) is None:
        return False
    return has_password(request) or (named and not tool and (request.method == "POST" or _has_credential(request)))


@lru_cache(maxsize=4096)
def _named_as_login(path: str) -> bool | None:
    """True for a name such as /login, False for one such as /sessions that may be a login, and else None."""
    *_, parent, last = ["", *re.split(r"[/:.]", re.sub(r"(\.(json|php|aspx?))?/*$", "", path).replace("-", "_"))]
    if _LOGIN.fullmatch(last) and ("token" in last.lower() or not re.fullmatch(r"(?!oauth|v\d).*\d.*", parent)):
        return True
    return False if _SESSIONS.fullmatch(last) or parent.lower() in ("login", "signin") else None


def has_password(request: Request) -> bool:
    return request.header("authorization")[:6].lower() == "basic " or _has_password_field(request)


def may_be_login(request: Request) -> bool:
    """Whether the request sends a password and no other credential, whatever its path is called."""
    plain_post = request.method == "POST" and "model" not in request.fields
    return plain_post and not has_credential_header(request) and _has_password_field(request)


def _has_password_field(request: Request) -> bool:
    return bool(
        _PASSWORD_FIELD.search(request.query.encode(errors="replace"))
        or ("messages" not in request.fields and _PASSWORD_FIELD.search(request.body))
    )


def passwords(request: Request) -> list[str]:
    """What the request logs in with, of the kinds that people choose or type."""
    if not has_password(request):
        return []
    scheme, _, basic = request.header("authorization").partition(" ")
    fields = (*credentials.fields(request.query), *credentials.fields(request.body.decode(errors="replace")))
    named = [field.value for field in fields if _PASSWORD.search(field.label) and not field.quoted]
    return [basic.strip()] * (scheme.lower() == "basic") + named


def _has_credential(request: Request) -> bool:
    return has_credential_header(request) or any(credentials.fields(request.query))


def has_credential_header(request: Request) -> bool:
    for name, value in request.headers:
        if name.lower() == "cookie":
            if any(credentials.is_session_cookie(pair.partition("=")[0]) for pair in value.split(";")):
                return True
        elif value and credentials.header_name(name) is Name.CREDENTIAL:
            return True
    return False


def own_fields(request: Request) -> Callable[[str], bool]:
    """Return a test of whether the field with that name, in the query or the body, holds the caller's credential."""

    @cache
    def is_own(label: str) -> bool:
        if request.method == functions.METHOD:
            return False
        if _FRESH_FIELD.search(label) or is_login(request):
            return True
        if "jsonrpc" in request.fields and at(request.fields, "params", "arguments"):
            return False
        if "model" in request.fields:  # it lends the model a key, as for a remote MCP server
            return bool(_CALLERS_FIELD.search(label))
        if has_credential_header(request):
            return False
        if _CALLERS_FIELD.search(label):
            return True
        others = (*credentials.fields(request.query), *credentials.fields(request.body.decode("latin-1")))
        return bool(_PASSWORD.search(label)) and not any(_CALLERS_FIELD.search(other.label) for other in others)

    return is_own
