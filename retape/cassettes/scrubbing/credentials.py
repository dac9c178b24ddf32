"""What a credential looks like: by the name that it goes under, or by its own format."""

import re
from base64 import b64decode
from collections.abc import Container, Iterator
from enum import Enum
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from retape.cassettes.scrubbing.detection.patterns import lazy
from retape.protocols.text.edits import unescaped


class Name(Enum):
    ORDINARY = 0
    AMBIGUOUS = 1  # `key`, `token`: a credential only if the value looks random
    CREDENTIAL = 2


_FIELD = re.compile(
    r"""(.*_)?(
        h?api_?keys?
      | (secret|access|private|subscription|app|auth|license|account|master|consumer|signing|encryption)_?key
      | secret(_?string)? | password(_?\d|_confirm\w*)? | passwd | passphrase | authorization | credential
      | (access|refresh|id|auth|oauth|api|session|security|bearer|private|bot|subject|csrf)_?token
      | client_?(assertion|secret) | code_verifier | (amz|goog|oauth)_signature
    )""",
    re.VERBOSE,
)
_AMBIGUOUS_FIELD = re.compile(r"(.*_)?(\w*token|jwt|auth|pwd|pass|credentials|cookie)")
_AMBIGUOUS_PARAMETER = re.compile(r"key|sig|signature|appid|code")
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


def words(name: str) -> str:
    """The name in lower case, with underscores between its words."""
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()).strip("_")


def is_harmless(name: str) -> bool:
    return bool(_HARMLESS.fullmatch(words(name)))


@lru_cache(maxsize=4096)
def field_name(name: str, *, parameter: bool = False) -> Name:
    """Judge the name of a JSON field, or of a query or form `parameter`."""
    joined = words(name)
    if _FIELD.fullmatch(joined):
        return Name.CREDENTIAL
    ambiguous = _AMBIGUOUS_FIELD.fullmatch(joined) or (parameter and _AMBIGUOUS_PARAMETER.fullmatch(joined))
    return Name.AMBIGUOUS if ambiguous and not _HARMLESS.fullmatch(joined) else Name.ORDINARY


@lru_cache(maxsize=4096)
def header_name(name: str) -> Name:
    joined = words(name)
    named = _HEADER.fullmatch(joined) or re.search(r"secret|api_?key|password", joined)
    if named and not _HARMLESS.fullmatch(joined):
        return Name.CREDENTIAL
    return Name.ORDINARY if _IDENTIFYING_HEADER.fullmatch(joined) else Name.AMBIGUOUS


_TOKEN = re.compile(r"(?=.*[A-Za-z])[\w.~+/=%:|-]{16,}", re.ASCII)
_WORDLIKE = re.compile(r"(?:[a-z]{0,15}(?:[A-Z][a-z]{2,15})*|[A-Z]{1,15})\d{0,4}|\d{1,8}")


def looks_random(value: str) -> bool:
    """Whether `value` is one long token that is not just words and small numbers joined together."""
    return bool(_TOKEN.fullmatch(value)) and not all(_WORDLIKE.fullmatch(part) for part in re.split(r"[\W_]", value))


def may_be_api_key(value: str) -> bool:
    """False for the random-looking values that are mostly names: UUIDs, addresses, digests and files."""
    return not re.fullmatch(r"[0-9a-f]{8}-[0-9a-f-]{27}|0x\w+|[0-9a-f]{40}|[0-9a-f]{64}|.*\.\w{2,4}|.*:.*", value, re.I)


def is_bare_key(header: str) -> bool:
    """Whether the word "key" is all that makes the header's name a credential's."""
    return header.endswith("-key") and field_name(header) is not Name.CREDENTIAL


def is_prose(value: str) -> bool:
    """Whether a key-like field holds a label or a setting, as in {"password": "Enter your password"}."""
    return bool(re.search(r"^(no|none|yes|true|false|null|required)$|(^| )(your|enter|the|a|an|is|to) ", value, re.I))


class Field(NamedTuple):
    start: int
    end: int
    label: str
    value: str
    name: Name
    quoted: bool  # inside a string or prose, as opposed to a field of the message itself
    parameter: bool = False
    quote: str = ""  # what a placeholder needs around it, in place of a JSON number


# The value is a string, a list's first string, {"value": string}, or a number.
_JSON_FIELDS = [
    re.compile(
        rf"{q}([\w.-]{{3,60}}+)(\\*+){q}\s*:\s*(?:(\[\s*|\{{\s*\2{q}value\2{q}\s*:\s*)?\2({q})|(\d{{4,}})(?=\s*[,}}]))"
    )
    for q in "\"'"
]
_NAME_AND_VALUE = re.compile(r'name(\\*)"\s*:\s*\1"([\w-]{3,60})\1",\s*\1"value\1"\s*:\s*\1"')
_QUOTES = {q: re.compile(rf"(?<!\\)(\\*+){q}") for q in "\"'"}
_PARAMETER = re.compile(r"(?:^|[?&#;]|\\u0026)([\w.%\[\]-]{3,60}+)=(?=([^&\s\"<>\\]+))")
# In a config file, a shell, code or XML. Lower case, and one for each word, for speed.
_ASSIGNMENTS = [
    re.compile(rf"""{word}(?:\s?[:=]\s?(?:\\+[nt])?|>)(?:\\*["'])?([^\s"'\\<>;,&()]+)""")
    for word in ("key", "token", "secret", "password")
]
_SLICE = 1 << 20
_FORM_PART = re.compile(r'form-data; name="([^"]{3,60})"\r\n(?:[^\r\n]+\r\n)*\r\n([^\r\n]+)\r\n--')
_OAUTH_GRANTS = ("assertion", "code", "device_code")  # credentials, but only beside a grant_type
_TEMPLATE = re.compile(r"<.*>|\$?\{.*|\$[A-Z_]+|%\(?\w*\)?s|\*+|\.\.\.|string|YOUR[A-Z_]*")


def fields(text: str, declared: Container[str] = ()) -> Iterator[Field]:
    """The key-like fields in `text`, also where a string holds them, escaped. `declared` names are such too."""
    named = _named(text, declared) if text else ()
    return (field for field in named if field.value and not _TEMPLATE.fullmatch(field.value))


def suspect(text: str) -> bool:
    """Whether `text` has a key-like field, whatever its value, or something of a credential's format."""
    return any(_named(text, ())) or any(formats(unescaped(text)))


def _named(text: str, declared: Container[str]) -> Iterator[Field]:
    return chain(_json_fields(text, declared), _parameters(text, declared) if "=" in text else (), _assignments(text))


def _json_fields(text: str, declared: Container[str]) -> Iterator[Field]:
    grants = _OAUTH_GRANTS if '"grant_type"' in text else ()
    for pattern in _JSON_FIELDS:
        for found in pattern.finditer(text):
            label, escapes, opening, quote, number = found.groups()
            name = Name.CREDENTIAL if label in declared or (label in grants and not escapes) else field_name(label)
            if name is Name.ORDINARY:
                continue
            quoted = bool(escapes) or found[0][0] == "'"
            if number and name is Name.CREDENTIAL:
                yield Field(*found.span(5), label, number, name, quoted, quote=escapes + found[0][0])
            start = found.end()
            while quote:
                end = _string_end(text, start, quote, len(escapes))
                yield Field(start, end, label, unescaped(text[start:end]), Name.AMBIGUOUS if opening else name, quoted)
                mark = re.escape(escapes + quote)
                if not (
                    opening and opening[0] == "[" and (more := re.match(rf"{mark}\s*,\s*{mark}", text[end : end + 99]))
                ):
                    break
                start = end + more.end()
    for found in _NAME_AND_VALUE.finditer(text):
        if field_name(found[2]) is Name.CREDENTIAL:
            end = _string_end(text, found.end(), '"', len(found[1]))
            yield Field(found.end(), end, found[2], unescaped(text[found.end() : end]), Name.CREDENTIAL, quoted=True)


def _parameters(text: str, declared: Container[str]) -> Iterator[Field]:
    grants = _OAUTH_GRANTS if "grant_type=" in text else ()
    for found in _PARAMETER.finditer(text):
        name = Name.CREDENTIAL if found[1] in grants else field_name(unquote(found[1]), parameter=True)
        if name is not Name.ORDINARY:
            quoted = any(mark in text[max(0, found.start() - 200) : found.start(1)] for mark in ' "?;')
            written = re.split("[#;]", found[2])[0].rstrip("').,") if quoted else found[2]
            value = unquote_plus(written) if "%" in written else written
            yield Field(found.end(), found.end() + len(written), found[1], value, name, quoted, parameter=True)
    for found in _FORM_PART.finditer(text):
        if (name := Name.CREDENTIAL if found[1] in declared else field_name(found[1])) is not Name.ORDINARY:
            yield Field(*found.span(2), found[1], found[2], name, quoted=False)


def lowered(text: str) -> str:
    """`text` in lower case, with every character in its old place."""
    if text.isascii():
        return text.lower()
    # In slices, because lower() takes 12 bytes a character to work in. U+0130 is the one letter that gets longer.
    return "".join(text[at : at + _SLICE].replace("\u0130", "I").lower() for at in range(0, len(text), _SLICE))


def _assignments(text: str) -> Iterator[Field]:
    lower = lowered(text)
    for pattern in _ASSIGNMENTS:
        for found in pattern.finditer(lower):
            before = text[max(0, found.start() - 40) : found.start(1)]
            label = re.search(r"(?:\\[nrt])?([\w-]+)\W*\Z", before)
            if label is None or before[: label.start()][-1:] in ("?", "&"):
                continue  # a parameter
            variable = bool(re.fullmatch(r"[A-Z_]*PASSWORD=", label[1] + before[label.end(1) :][:1]))
            shouted = label[1].isupper() and "_" in label[1] and not is_harmless(label[1])
            if shouted or field_name(label[1]) is not Name.ORDINARY:
                # Code assigns expressions to such names, so the value must speak for itself.
                name = Name.CREDENTIAL if variable else Name.AMBIGUOUS
                yield Field(*found.span(1), label[1], text[slice(*found.span(1))], name, quoted=True)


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
        r"sk-(?=[\w-]*(?:[A-Z]|\d[a-z\d]|[a-z]{16})|(?:proj|ant)-)[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter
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
_TELEGRAM = re.compile(r"/bot(\d{6,}:[\w-]{30,})")
_BEARER = re.compile(r"Bearer ([\w.~+/=-]{16,})")
_BASIC = re.compile(r"Basic ([A-Za-z0-9+/]{8,}={0,2})")
_URL_PASSWORD = re.compile(r"://[^\s/:@\"]*:([^\s/@\"]+)@")
# In a short text, such as an id or a header, starting each search costs more than the search.
_SHORT = 300
_ALL_FORMATS = (*_FORMATS, _TELEGRAM, _BEARER, _BASIC, _URL_PASSWORD)
_ANY_FORMAT = lazy("|".join(f"(?{'a' if each.flags & re.ASCII else 'u'}:{each.pattern})" for each in _ALL_FORMATS))


def formats(text: str) -> Iterator[tuple[int, int]]:
    """The spans of unescaped `text` that are credentials by their look alone."""
    if len(text) < _SHORT and not _ANY_FORMAT.search(text):
        return
    for pattern in _FORMATS:
        for found in pattern.finditer(text):
            # Inside a longer token, such as a base64 blob, the likeness is chance.
            before = text[found.start() - 1] if found.start() else " "
            if found[0][0] == "-" or not (before.isascii() and (before.isalnum() or before in "-_")):
                yield found.span()
    yield from (found.span(1) for found in _TELEGRAM.finditer(text))
    yield from (found.span(1) for found in _BEARER.finditer(text) if looks_random(found[1]))
    yield from (found.span(1) for found in _BASIC.finditer(text) if basic_halves(found[1]))
    yield from (found.span(1) for found in _URL_PASSWORD.finditer(text) if not _TEMPLATE.fullmatch(found[1]))


def basic_halves(encoded: str) -> tuple[str, str] | None:
    """The secret half of Basic credentials, then the other. Some APIs put their key first and a dummy second."""
    try:
        user, colon, password = b64decode(encoded, validate=True).decode().partition(":")
    except ValueError:
        return None
    if not colon or not (user + password).isprintable() or not user + password:
        return None
    key_first = not password or (len(password) < 12 and looks_random(user))
    return (user, password) if key_first else (password, user)


def is_session_cookie(name: str) -> bool:
    return bool(re.search(r"sess|sid|auth|token|key|secret|login|jwt", name, re.IGNORECASE))
