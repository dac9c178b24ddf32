"""A response's texts as mocks take them: WireMock's Handlebars in Jinja, and any other braces kept from Jinja."""

import json
import re
from urllib.parse import unquote

from retape.cassettes.importers.stubs.stub import UnsupportedError

_EXPRESSION = re.compile(r"\{\{\{(.*?)\}\}\}|\{\{(.*?)\}\}", re.DOTALL)
_PLAIN = {"request.method": "request.method", "request.body": "request.text"}
_NAME = r"(?:\.([\w-]+)|\.\[([^]]+)\])"


def literal(text: str) -> str:
    return _quoted(text) if "{{" in text else text


def from_handlebars(text: str, prefix: str) -> str:
    """`prefix` is the part of the stub's path that the upstream's URL holds."""
    parts = _EXPRESSION.split(text)
    if len(parts) == 1:
        return literal(text)
    if any(part.endswith("\\") for part in parts[:-1:3]):
        raise UnsupportedError("its template escapes a brace")
    pieces = [_quoted(part) if re.search(r"\{[{%#]|\{\Z|\r", part) else part for part in parts[::3]]
    values = [_value((raw or plain or "").strip(), prefix) for raw, plain in zip(parts[1::3], parts[2::3], strict=True)]
    return pieces[0] + "".join(f"{{{{ {value} }}}}{piece}" for value, piece in zip(values, pieces[1:], strict=True))


def _quoted(text: str) -> str:
    return f"{{{{ {json.dumps(text, ensure_ascii=False)} }}}}"


def _value(expression: str, prefix: str) -> str:
    if expression in _PLAIN:
        return _PLAIN[expression]
    segments = f"({unquote(prefix).split('/')[1:]!r} + request.segments)" if prefix else "request.segments"
    if expression == "request.path":
        return f"'/' ~ {segments} | join('/')"
    if found := re.fullmatch(r"request\.path(?:Segments)?\.\[(\d{1,3})\]", expression):
        return f"{segments}[{int(found[1])}] | default('')"
    if found := re.fullmatch(rf"request\.query{_NAME}(?:\.\[(\d{{1,3}})\]|\.first)?", expression):
        return f"request.query_values.get({found[1] or found[2]!r}, [])[{int(found[3] or 0)}] | default('')"
    if found := re.fullmatch(rf"request\.headers{_NAME}", expression):
        return f"request.headers.get({(found[1] or found[2]).lower()!r}, '')"
    if found := re.fullmatch(r"""jsonPath\s+request\.body\s+(['"])\$((?:\.[A-Za-z_]\w*|\[\d+\])+)\1""", expression):
        value = "request.json"
        for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", found[2]):  # what is missing shows as nothing
            value = f"({value} or {{}}).get('{name}')" if name else f"(({value} or [])[{int(index)}] | default(none))"
        return f"'' if {value} is none else {value}"
    helper = re.match(r"[#/]?[A-Za-z]{1,20}(\.[A-Za-z]{1,20}){0,2}", expression)
    raise UnsupportedError(f"its template uses `{helper[0] if helper else '{{'}`; write it as a mock, in Jinja")
