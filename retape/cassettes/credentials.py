"""What a credential looks like: by the name that it goes under, or by its own format."""

import re
from base64 import b64decode
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from retape.protocols.edits import unescaped


class Name(Enum):
    ORDINARY = 0
    AMBIGUOUS = 1  # `key`, `token`: a credential only if the value looks random
    CREDENTIAL = 2


_FIELD = re.compile(
    r"""(.*_)?(
        api_?key | (secret|access|private|subscription|app|auth|license|account|master|consumer)_?key
      | secret | password | passwd | passphrase | authorization | credential
      | (access|refresh|id|auth|oauth|api|session|security|bearer|private|bot|subject|csrf)_?token
      | client_?(assertion|secret) | code_verifier | (amz|goog|oauth)_signature
    )""",
    re.VERBOSE,
)
_AMBIGUOUS_FIELD = re.compile(r"(.*_)?(token|jwt|auth|pwd|credentials)")
_AMBIGUOUS_PARAMETER = re.compile(r"key|sig|signature|appid")
_HEADER = re.compile(
    r"(.*_)?(\w*key|\w*token|secret|password|pass|pwd|auth|authorization|authentication|credentials?"
    r"|signature|jwt|bearer|session|assertion)"
)
# Keys and tokens that open nothing: they page, sort, route or deduplicate.
_HARMLESS = re.compile(
    r"(.*_)?(idempotency|page|next|prev|previous|continuation|cursor|sync|resume|resumption|pagination|progress"
    r"|cache|partition|sort|surrogate|routing|websocket|public|allow|request|client|bos|eos|pad|unk|stop)"
    r"_?(key|token|credentials)"
)
_IDENTIFYING_HEADER = re.compile(r".*(request|trace|correlation|idempotency|version|match|range|type|agent|baggage).*")


def _words(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()).strip("_")


@lru_cache(maxsize=4096)
def field_name(name: str, *, parameter: bool = False) -> Name:
    """Judge the name of a JSON field, or of a query or form `parameter`."""
    words = _words(name)
    if _FIELD.fullmatch(words):
        return Name.CREDENTIAL
    ambiguous = _AMBIGUOUS_FIELD.fullmatch(words) or (parameter and _AMBIGUOUS_PARAMETER.fullmatch(words))
    return Name.AMBIGUOUS if ambiguous and not _HARMLESS.fullmatch(words) else Name.ORDINARY


@lru_cache(maxsize=4096)
def header_name(name: str) -> Name:
    words = _words(name)
    named = _HEADER.fullmatch(words) or re.search(r"secret|api_?key|password", words)
    if named and not _HARMLESS.fullmatch(words):
        return Name.CREDENTIAL
    return Name.ORDINARY if _IDENTIFYING_HEADER.fullmatch(words) else Name.AMBIGUOUS


_TOKEN = re.compile(r"(?=.*[A-Za-z])[\w.~+/=%:|-]{16,}", re.ASCII)
_WORDLIKE = re.compile(r"[A-Z]?[a-z]+\d{0,4}|[A-Z]+\d{0,4}|\d{1,8}|")


def looks_random(value: str) -> bool:
    """Whether `value` is one long token that is not just words and small numbers joined together."""
    return bool(_TOKEN.fullmatch(value)) and not all(
        len(part) < 16 and _WORDLIKE.fullmatch(part) for part in re.split(r"[\W_]", value)
    )


class Field(NamedTuple):
    start: int
    end: int
    value: str
    name: Name
    quoted: bool  # inside a string, as opposed to a field of the message itself


_QUOTED_FIELDS = [re.compile(rf"{q}([\w.-]{{3,60}}+)(\\*+){q}\s*:\s*\2({q})") for q in "\"'"]
_QUOTES = {q: re.compile(rf"(?<!\\)(\\*+){q}") for q in "\"'"}
_PARAMETER = re.compile(r"(?:^|[?&#]|&amp;|\\u0026)([\w.%\[\]-]{3,60}+)=(?=([^&\s\"<>\\#]+))")
_VARIABLE = re.compile(r"_(?:KEY|TOKEN|SECRET|PASSWORD)=\\*[\"']?([\w.~+/=-]{16,})")
_FORM_PART = re.compile(r'form-data; name="([^"]{3,60})"\r\n(?:[^\r\n]+\r\n)*\r\n([^\r\n]+)\r\n--')
_TEMPLATE = re.compile(r"<.*>|\$\{.*\}|\{\{.*\}\}|\*+|string|(same-origin|include|omit)")


def fields(text: str) -> Iterator[Field]:
    """The key-like JSON, query and form fields in `text`, also where a string holds them, escaped."""
    for pattern in _QUOTED_FIELDS:
        for found in pattern.finditer(text):
            if (name := field_name(found[1])) is not Name.ORDINARY:
                end = _string_end(text, found.end(), found[3], len(found[2]))
                value = unescaped(text[found.end() : end])
                if value and not _TEMPLATE.fullmatch(value):
                    yield Field(found.end(), end, value, name, quoted=bool(found[2]) or found[3] == "'")
    if "=" not in text:
        return
    for found in _PARAMETER.finditer(text):
        if (name := field_name(unquote(found[1]), parameter=True)) is not Name.ORDINARY:
            quoted = any(mark in text[max(0, found.start() - 200) : found.start(1)] for mark in ' "?')
            written = found[2].rstrip("').,;") if quoted else found[2]
            if written and not _TEMPLATE.fullmatch(written):
                value = unquote_plus(written) if "%" in written else written
                yield Field(found.end(), found.end() + len(written), value, name, quoted)
    for found in _VARIABLE.finditer(text):
        yield Field(*found.span(1), found[1], Name.AMBIGUOUS, quoted=True)
    for found in _FORM_PART.finditer(text):
        if (name := field_name(found[1])) is not Name.ORDINARY:
            yield Field(*found.span(2), found[2], name, quoted=False)


def _string_end(text: str, start: int, quote: str, escapes: int) -> int:
    """Where the string that starts at `start` ends, given the backslashes before its opening quote."""
    for found in _QUOTES[quote].finditer(text, start):
        before = len(found[1]) % (2 * escapes + 2)
        if before <= escapes:  # fewer: the enclosing string ended first, as in a stream's delta
            return found.end() - 1 - before
    return start


# Each begins with a literal, which `re` scans for many times faster than for alternatives.
_FORMATS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"sk-(?=[\w-]*[A-Z0-9])[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter
        r"AIza[\w-]{35}(?![\w-])",  # Google API key
        r"ya29\.[\w.-]{20,}",  # Google access token
        r"GOCSPX-[\w-]{20,}",  # Google client secret
        r"A(?:KIA|SIA)[0-9A-Z]{16}(?![\w+=])",  # AWS access key
        r"ABSK[A-Za-z0-9+/]{100,}=*",  # Bedrock
        r"g(?:h[pousr]_[A-Za-z0-9]{30,}|ithub_pat_\w{30,}|lpat-[\w-]{20,}|sk_[A-Za-z0-9]{30,})",
        r"x(?:ox[abeprs]-[\w-]{10,}|ai-[A-Za-z0-9]{30,})",  # Slack, xAI
        r"sk_(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
        r"rk_(?:live|test)_[A-Za-z0-9]{16,}",
        r"whsec_[A-Za-z0-9]{24,}",
        r"hf_[A-Za-z0-9]{30,}",  # Hugging Face
        r"npm_[A-Za-z0-9]{36}",
        r"pplx-[A-Za-z0-9]{30,}",  # Perplexity
        r"tvly-[\w-]{24,}",  # Tavily
        r"lsv2_\w{30,}",  # LangSmith
        r"SG\.[\w-]{16,}\.[\w-]{30,}",  # SendGrid
        r"eyJ[\w-]{8,}+\.eyJ[\w-]{4,}+\.[\w-]*",  # JSON Web Token
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=:,-]*?-----END [A-Z ]*PRIVATE KEY-----",
    )
]
_BEARER = re.compile(r"Bearer ([\w.~+/=-]{16,})")
_BASIC = re.compile(r"Basic ([A-Za-z0-9+/]{8,}={0,2})")
_URL_PASSWORD = re.compile(r"://[^\s/:@\"]*:([^\s/@\"]+)@")


def formats(text: str) -> Iterator[tuple[int, int]]:
    """The spans of unescaped `text` that are credentials by their look alone."""
    for pattern in _FORMATS:
        for found in pattern.finditer(text):
            # Inside a longer token, such as a base64 blob, the likeness is chance.
            before = text[found.start() - 1] if found.start() else " "
            if found[0][0] == "-" or not (before.isascii() and (before.isalnum() or before in "-_")):
                yield found.span()
    yield from (found.span(1) for found in _BEARER.finditer(text) if looks_random(found[1]))
    yield from (found.span(1) for found in _BASIC.finditer(text) if basic_secret(found[1]))
    yield from (found.span(1) for found in _URL_PASSWORD.finditer(text) if not _TEMPLATE.fullmatch(found[1]))


def basic_secret(encoded: str) -> str | None:
    """The secret half of Basic credentials. Some APIs put their key first and a dummy second."""
    try:
        user, colon, password = b64decode(encoded, validate=True).decode().partition(":")
    except ValueError:
        return None
    if not colon or not (user + password).isprintable():
        return None
    return user if len(password) < 2 or (len(password) < 12 and looks_random(user)) else password
