"""What an OpenAPI file adds: the routes' true paths, and what else there is to ask. It is never taken for evidence."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from retape.base import documents, files, safe_yaml
from retape.base.json_values import at
from retape.errors import RetapeError
from retape.worlds.questions import Question, Routes, step
from retape.worlds.values import text_of

_METHODS = ("get", "post", "put", "patch", "delete")
Declared = dict[str, dict[str, tuple[str, ...]]]  # by route and query parameter, the values that it lists


def read(path: Path) -> Any:
    text = files.text(path)
    try:
        document = documents.parse_json(text.encode())
    except documents.NotJsonError:
        document = next((value for _, value in safe_yaml.each_document(path, text.encode())), None)
    if not isinstance(at(document, "paths"), dict):
        raise RetapeError(f"{path}: not an OpenAPI file: it has no `paths`. Give another, or leave --openapi out.")
    return document


def declared(document: Any, url: str, asked: Collection[Question]) -> Declared:
    """The routes as this upstream's recordings spell them. Empty if the file is about another service."""
    servers = [str(at(each, "url")) for each in document.get("servers") or () if isinstance(each, dict)]
    bases = ["", str(document.get("basePath", "")), *(re.sub(r"^\w+://[^/]*", "", each) for each in servers)]
    own = urlsplit(url).path.rstrip("/")

    def fitting(routes: Declared) -> int:
        return sum(map(bool, map(Routes(routes).find, asked)))

    best = max((_routes(document, base.rstrip("/"), own) for base in dict.fromkeys(bases)), key=fitting)
    return best if fitting(best) else {}


def _routes(document: Any, base: str, own: str) -> Declared:
    found: Declared = {}
    for path, item in document["paths"].items():
        template = re.sub(
            r"\{([^}]*)\}", lambda name: "{" + re.sub(r"\W", "_", name[1]) + "}", f"{base}{path}".removeprefix(own)
        )
        for method in (
            each for each in _METHODS if isinstance(at(item, each), dict) and re.fullmatch(r"/\S*", template)
        ):
            listed = [
                each
                for owner in (item, item[method])
                if isinstance(owner.get("parameters"), list)
                for each in owner["parameters"]
            ]
            parameters = [each for one in listed if at(each := _resolved(one, document), "in") == "query"]
            found[f"{method.upper()} {template}"] = {
                step("query", str(each.get("name"))): _values(each, document) for each in parameters
            }
    return found


def _resolved(value: Any, document: Any) -> Any:
    reference = at(value, "$ref")
    return (
        at(document, *reference[2:].split("/")) if isinstance(reference, str) and reference.startswith("#/") else value
    )


def _values(parameter: Any, document: Any) -> tuple[str, ...]:
    schema = _resolved(parameter.get("schema", parameter), document)
    listed = at(schema, "enum") or at(_resolved(at(schema, "items"), document), "enum")
    return (
        tuple(map(text_of, listed))
        if isinstance(listed, list)
        else ("true", "false") * (at(schema, "type") == "boolean")
    )
