"""How much a value, on its own, looks like a secret."""

import re
from enum import IntEnum
from typing import NamedTuple

from retape.cassettes.scrubbing import credentials, placeholders
from retape.cassettes.scrubbing.detection.patterns import lazy


class Secret(NamedTuple):
    start: int
    end: int
    label: str = ""  # the name that it goes under, if it has one


class Look(IntEnum):
    """The weaker the hint from its surroundings, the higher a value must rank to count as a secret."""

    HARMLESS = 0  # a setting, a reference or a template
    WORDS = 1  # swordfish
    MIXED = 2  # hunter2
    STRONG = 3  # Winter!26


# A quote that ends a JSON string is followed by space or one of `,:}]`, so it never opens a value.
_INNER_QUOTE = r'(?<=\w)"(?=\w++(?!":))'
VALUE = (
    rf"""(?:"(?P<double>[^\s",:}}\]](?:[^"\r\n]|{_INNER_QUOTE}){{2,8000}}+)(?=["\r\n]|\Z)"""
    rf"""|'(?P<single>[^\s"',:}}\]](?:[^"'\r\n]|{_INNER_QUOTE}){{2,8000}}+)'"""
    rf"""|(?P<bare>[^\0- \s"'`](?:[^\0- \s"'`]|'(?=\w)|{_INNER_QUOTE}){{2,8000}}+))"""
)
_SETTING = lazy(
    r"""yes|true|false|none|null|nil|off|undefined|empty|blank|unset|default|auto|always|never|prompt|ask|stdin|env
      | required|optional|mandatory|missing|invalid|incorrect|wrong|correct|valid|unknown|hidden|weak|strong|okay
      | (?:en|dis)abled|(?:un)?changed|expired|hashed|masked|encrypted|redacted|removed|omitted|accepted|rejected
      | denied|failed|passed|updated|saved|provided|needed|generated|filtered|deprecated|error|success|reset|set|n/a
      | str|string|text|bytes|bool|boolean|int|integer|number|any|object|char|varchar|value|input|field|file|todo|tbd
      | password|passwd|secret|token|pass|pwd|example|placeholder|include|omit|same-origin|inherit|read|write
      | bearer|basic|plain|plaintext|md5|sha-?\d+|scram-sha-\d+|bcrypt|argon2\w*|base64|utf-?8|oauth2?|[ehr]s\d{3}""",
    re.VERBOSE | re.IGNORECASE,
)
_REFERENCE = lazy(
    r"""\$[{(].* | \$(?:[A-Z_][A-Z\d_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d)(?:(?:->|[.:\[/]).*)? | [#%@]?\{.*\} | \{[{%].*
      | \([a-z_?].* | <.*> | <[%a-z][a-z_=-]* | \[.*\] | %\w+% | %\(?\w*\)?s
      | [!&*:@]{1,2}[A-Za-z_]+ | --?[a-z][a-z-]*(?:=.*)?
      | (?:~|\.\.?|[A-Z]:)?[/\\](?:[a-z_.][\w.@-]*|[A-Z][a-z]+)(?:[/\\][\w.@ -]*)* | [a-z][a-z\d+]*://.*
      | (?:arn|env|file|vault|ref):.* | ENC[(\[].* | .*(?:\*{3}|\.{3}|\u2026|\u2022{3}|[xX]{5}).*
      | (?i:(?:\w+[_-])?(?:your|insert|replace)[a-z_ -]*|[a-z_-]+[_-]here) | [A-Z]+(?:_[A-Z]+)+
      | [\w./-]+\.(?:pem|key|txt|json|ya?ml|env|py|[jt]s) | \W+ | \d{1,5} | [\^~v]?\d+(?:\.\d+)+\S{0,8}""",
    re.VERBOSE | re.DOTALL,
)
_SYMBOL = lazy(r"[!@#$%^&*+=~?;|<>()]")


def look(value: str) -> Look:
    if placeholders.OWN in value:
        return Look.STRONG
    if _SETTING.fullmatch(value.rstrip(".!?:")) or _REFERENCE.fullmatch(value):
        return Look.HARMLESS
    if " " in value:
        sentence = credentials.is_prose(value) or re.search(r"(?i)\b(pass\w*|must|not|of|for|be)\b|[.:?]$", value)
        return Look.HARMLESS if sentence else Look.WORDS
    letters, digits = bool(re.search(r"[^\W\d_]", value)), bool(re.search(r"\d", value))
    symbols = bool(_SYMBOL.search(value if digits else value.rstrip("!?")))
    cased = value not in (value.lower(), value.upper())
    if credentials.looks_random(value) or (letters and len(value) >= 8 and symbols + digits + cased >= 2):
        return Look.STRONG
    joined = re.search(r"[^\W\d_]\d|\d[^\W\d_]", value)
    return Look.MIXED if letters and len(value) >= 6 and (symbols or joined) else Look.WORDS


def span(found: re.Match[str]) -> tuple[int, int]:
    """Where the VALUE in a match is, without the punctuation of the sentence or the code around it."""
    if not (value := found["bare"]):
        return found.span("double" if found["double"] else "single")
    value = re.split(r"&(?:amp;)?[\w.-]+=|[;,][A-Za-z][\w.]*=|</|<br|&&", value)[0]
    while value and (value[-1] in ",;.:\\" or _closes_nothing(value)):
        value = value[:-1]
    return found.start("bare"), found.start("bare") + len(value)


def _closes_nothing(value: str) -> bool:
    opening = {")": "(", "]": "[", "}": "{"}.get(value[-1])
    return opening is not None and value.count(opening) < value.count(value[-1])
