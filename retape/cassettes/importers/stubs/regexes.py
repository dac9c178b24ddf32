"""Java's and Go's regexes, as Python ones that match the same texts whole."""

import re
import warnings

from retape.cassettes.importers.stubs.stub import UnsupportedError

_PART = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\(\?<(?=\w)|\(\?[a-zA-Z]+\)|.", re.DOTALL)


def from_java(pattern: str) -> str:
    """WireMock matches the whole text, and lets `.` match a line break, as retape does."""
    return _checked(*_translated(pattern, "$"))


def from_go(pattern: str) -> str:
    """Hoverfly searches the text."""
    flags, body = _translated(pattern, "$" if re.match(r"\(\?\w*m", pattern) else r"\Z")
    if re.fullmatch(r"\^(\\.|\[[^]]*\]|[^|.])*(?<!\\)\\Z", body):
        return _checked(flags, body)
    start = re.match(r"\^(?:[\w/~-](?![?*+{]))*", body) if "|" not in body and "m" not in flags else None
    before, rest = (start[0], body[start.end() :]) if start else (".*", body)
    return _checked(flags, f"{before}(?{'' if 's' in flags else '-s'}:{rest}).*")


def from_glob(pattern: str) -> str:
    return ".*".join(re.sub(r"[][(){}.*+?^$|\\]", r"\\\g<0>", part) for part in pattern.split("*"))


def _translated(pattern: str, end: str) -> tuple[str, str]:
    parts = _PART.findall(pattern)
    flags = parts.pop(0)[2:-1] if parts and re.fullmatch(r"\(\?[ims]+\)", parts[0]) else ""
    if any(part in (r"\Z", r"\v") or re.match(r"\[.*((?<!\\)\[|&&)|\(\?[a-zA-Z]", part) for part in parts):
        raise UnsupportedError("its regex uses syntax that means something else in Python")
    spelt = {"(?<": "(?P<", r"\z": r"\Z", "$": end}
    body = "".join(re.escape(p[2:].removesuffix(r"\E")) if p.startswith(r"\Q") else spelt.get(p, p) for p in parts)
    # Both languages keep these to ASCII.
    return flags + "a" * bool("i" in flags or re.search(r"\\[wdsb]|\(\?\w*i", body, re.IGNORECASE)), body


def _checked(flags: str, body: str) -> str:
    regex = f"(?{flags}){body}" if flags else body
    try:
        with warnings.catch_warnings(action="error"):
            re.compile(regex)
    except (re.error, Warning, OverflowError) as error:
        raise UnsupportedError("its regex uses syntax that Python lacks") from error
    return regex
