"""A value that a name gives away: in YAML, INI, TOML, XML, .env, a connection string, a flag or code."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache

from retape.cassettes.scrubbing import credentials
from retape.cassettes.scrubbing.credentials import Name
from retape.cassettes.scrubbing.detection import values
from retape.cassettes.scrubbing.detection.patterns import lazy
from retape.cassettes.scrubbing.detection.values import VALUE, Look, Secret


class _Kind(Enum):
    """What a name promises, with the least that its value must look like."""

    PASSWORD = Look.WORDS
    KEY = Look.MIXED
    UNSURE = Look.STRONG


# What may follow a name without changing its meaning, as in DB_PASSWORD_PROD.
_STAGE = r"(?:_?\d|[_.-](?:prod(?:uction)?|stag(?:e|ing)|dev|test|qa|uat|live|local|old|new|admin|root|r[ow]))"
# How a name ends. Each begins with a literal, which `re` scans for many times faster than for alternatives.
_ENDINGS = [
    (cue, lazy(cue + rest))
    for cue, rest in (
        ("pass", "(?:word|wd|phrase|code)?"),
        ("pw", "d?"),
        ("psk", ""),
        ("secret", ""),
        ("token", ""),
        ("key", "(?:_base|-data)?"),
        ("auth", ""),
        ("credential", "s?"),
    )
]
# Most such words are in sentences, which this passes over at little cost.
_SENTENCE = r'[ ](?:(?:is|was|to)[ ])?+[a-z]{1,15}(?:[ ][a-z]|[.,][\s"])'
_NAME_END = lazy(rf"""{_STAGE}?(?=[ \t\r\n"'\]:=<>(*`])(?!{_SENTENCE})""")
_NAME = lazy(r"[\w.-]{0,60}")
_PASSWORD = lazy(
    r".*pass(word|wd|phrase|code)"
    r"|(.*_)?((require|store|key|ssh|root|bind|db|auth|become|sudo|smtp|admin)_?(pass|pwd?)|masterauth)"
)
_SHORT_FOR_PASSWORD = lazy(r"(.*_)?(pass|pwd?|psk)")
_KEY = lazy(r".*(secret|secret_key_base|client_key_data|preshared_?key|api_?key|authtoken)")

_ELEMENT = lazy(
    r"""(?:[ ][^<>]{0,200}|["'])?>\s*"""
    r"""(?:<!\[CDATA\[(?P<raw>[^"\n]{3,500}?)\]\]>|(?P<text>[^<"\s][^<"\n]{2,8000}?))\s*</""",
)
_PAIRED = lazy(
    rf"""(?:["']|</\w+>)?,?\s*(?:<(?:value|string)>|["']?(?:value|default)["']?\s?[:=]\s?){VALUE}""", re.IGNORECASE
)
_ASSIGNED = lazy(
    rf"""(?P<quote>["'`]?)(?:\]|\*\*)?[ \t]*(?P<sign>:[ ]?&?\w+[ ]=|[:?]=|=>|=(?![=~])|:(?!:)(?:\*\*)?)[ \t]*"""
    rf"""(?:[|>]-?\r?\n[ \t]+|`|[bru@](?=["']))?{VALUE}"""
)
_BRACED = lazy(r'=\{([^{}"\n]{3,200})\};')  # ODBC's quotes
_FOLLOWING = lazy(rf"""(?:(?P<comma>["'],\s*|\()(?=["'])|[ \t]+(?P<verb>(?:is|was|to):?[ ]`?)?){VALUE}""")
_CODE = lazy(
    r"[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+[!?]?(?:[(\[].*)?"
    r"|[A-Za-z_]\w*!?(?:[(\[<](?:[A-Za-z_&*$\[('].*|\d{0,3}[)\]].*|\d{0,3})|\()"
)
_VARIABLE = lazy(r"(?i:[a-z_]*(?:pass|pw|secret|token|key|cred|auth)[a-z_]*\d?)|[A-Za-z_]*[a-z][_A-Z][a-z][A-Za-z_]*")
_PHRASE = lazy(r"(?:[A-Za-z]{3,}-){3,}[A-Za-z]{3,}")  # as password managers make them
_LINE_START = lazy(r"""(?:\A|[\n"'\u2192]|\d\t|\d:)[ \t+-]*(?:export |ENV |set )?\Z""")
_LINE_END = lazy(r"""[ \t]*(?:[\r\n"]|\Z)|[ \t]+\#""")


def find(text: str, lower: str) -> Iterator[Secret]:
    for end in _name_ends(lower):
        backwards = _NAME.match(text[max(0, end - 60) : end][::-1])
        label = backwards[0][::-1] if backwards else ""
        if kind := _kind(label):
            before = text[max(0, end - len(label) - 80) : end - len(label)]
            value = _value(text, end, label, kind, before)
            if value and values.look(text[value[0] : value[1]]) >= value[2]:
                yield Secret(value[0], value[1], label.lstrip("-"))


def _name_ends(lower: str) -> Iterator[int]:
    for cue, ending in _ENDINGS:
        for found in ending.finditer(lower) if cue in lower else ():
            if whole := _NAME_END.match(lower, found.end()):
                yield whole.end()


def is_secret_name(name: str) -> bool:
    return _kind(name) is not None


@lru_cache(maxsize=4096)
def _kind(label: str) -> _Kind | None:
    words = re.sub(rf"{_STAGE}$", "", credentials.words(label))
    variable = label.isupper() and "_" in label
    if _PASSWORD.fullmatch(words):
        return _Kind.PASSWORD
    if _SHORT_FOR_PASSWORD.fullmatch(words):
        return None if label == "PASS" else _Kind.PASSWORD if variable or label == "Pwd" else _Kind.KEY
    name = credentials.field_name(words)
    if name is Name.CREDENTIAL or _KEY.fullmatch(words):
        return _Kind.PASSWORD if variable and words.endswith(("secret", "secret_key")) else _Kind.KEY
    return None if name is Name.ORDINARY else _Kind.KEY if variable else _Kind.UNSURE


def _value(text: str, at: int, label: str, kind: _Kind, before: str) -> tuple[int, int, Look] | None:
    """Where the value of the name that ends `at` is, and what it must look like there."""
    least: Look = kind.value
    if re.search(r"""(?:name|key)["']?\s?[:=>]\s?["']?\Z""", before, re.IGNORECASE) and (
        found := _PAIRED.match(text, at)
    ):
        return *values.span(found), least
    if re.search(r"""(?:<(?:\w+:)?|(?:name|key)=["'])\Z""", before) and (found := _ELEMENT.match(text, at)):
        return *found.span("raw" if found["raw"] else "text"), least
    if before.endswith(";") and (found := _BRACED.match(text, at)):
        return *found.span(1), least
    if found := _ASSIGNED.match(text, at):
        return _assigned(found, label, kind, before)
    if found := _FOLLOWING.match(text, at):
        return _following(found, label, kind, before)
    return None


def _assigned(found: re.Match[str], label: str, kind: _Kind, before: str) -> tuple[int, int, Look] | None:
    (start, end), text = values.span(found), found.string
    if found["quote"] and found["sign"] == ":" and (found["bare"] or kind is _Kind.UNSURE):
        return None  # JSON, where a bare value is no text and a `token` is often a piece of a word
    if found["quote"] and before[-1:] not in (found["quote"], ":"):
        return None  # the quote ends a longer string
    if not found["bare"]:
        return start, end, kind.value
    if kind is _Kind.UNSURE and re.search(r"[?&]\Z", before):
        return None  # a parameter, which `credentials` has judged
    value, tight = text[start:end], found[0].startswith("=") and found.start("bare") == found.start() + 1
    in_connection_string = tight and bool(re.search(r"=[^=;\n]*; ?\Z", before))
    if in_connection_string or label.startswith("-") or (tight and label.isupper()):
        return start, end, kind.value
    if _CODE.fullmatch(value) or _VARIABLE.fullmatch(value):
        return None
    # A plain word counts only in a config file's line. In code it is a variable, and in prose a word.
    alone = _LINE_START.search(before) and _LINE_END.match(text, end) and not label.startswith(("self.", "this."))
    in_dsn = tight and re.search(r"\b(?:user|dbname|host)=\S+ \Z", before) and ", " not in before[-30:]
    return start, end, kind.value if alone or in_dsn or _PHRASE.fullmatch(value) else max(kind.value, Look.MIXED)


def _following(found: re.Match[str], label: str, kind: _Kind, before: str) -> tuple[int, int, Look] | None:
    """A value with no sign before it: after a flag or a directive, as an argument, or in a sentence."""
    start, end = values.span(found)
    value = found.string[start:end]
    if found["bare"] and (_CODE.fullmatch(value) or value[:1] in "-=(" or re.match(r"[\w-]+=(?!=*$)", value)):
        return None
    if found["comma"] and not label.startswith("-") and _VARIABLE.fullmatch(value):
        return None  # the next in a list of names
    if label.startswith("-"):
        described = found["bare"] and value.isalpha() and (value.isupper() or not _LINE_END.match(found.string, end))
        return None if described or label.startswith(("--no-", "--ask-")) else (start, end, kind.value)
    if kind is _Kind.UNSURE or (
        kind is _Kind.KEY and not re.search(r"_|[a-z][A-Z]|[a-z]key", label) and not found["verb"]
    ):
        return None
    directive = label in ("requirepass", "masterauth") or re.search(r"(?:\blogin \S+\s+|\bENV )\Z", before)
    if (directive and not found["verb"] and _LINE_END.match(found.string, end)) or (
        label == "PASSWORD" and found["single"]
    ):
        return start, end, kind.value
    return start, end, Look.MIXED if found["verb"] and kind is _Kind.PASSWORD else Look.STRONG
