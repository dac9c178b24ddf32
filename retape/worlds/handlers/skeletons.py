"""The handler that a miss suggests."""

import keyword
import re
from collections.abc import Mapping
from itertools import islice

from retape.base.json_values import compact
from retape.worlds.file import Route, Table
from retape.worlds.learning.words import verb_and_noun
from retape.worlds.questions import outline_of, split_name

_VARIABLE = re.compile(r"\{(\w+)\}")


def skeleton(upstream: str, name: str, route: Route | None, tables: Mapping[str, Table]) -> str:
    """How to begin a handler for this route."""
    method, _, procedure = split_name(name)
    verb = "" if procedure else route.does if route and route.does != "write" else method.lower()
    function = re.sub(r"\W+|^(?=\d)", "_", "_".join(filter(None, [verb, *verb_and_noun(name)[0]])) or "answer")
    function += "_" * keyword.iskeyword(function)
    lines = "".join(f"\n    {line}" for line in _first_lines(name, route, tables))
    return (
        f"Or answer it with a handler. In retape.yaml:\n"
        f"handlers:\n  {compact(upstream) if '/' in upstream else upstream}:\n"
        f"    {compact(name)}: handlers.py:{function}\n"
        f"In handlers.py:\ndef {function}(request, tables):{lines}"
    )


def _first_lines(name: str, route: Route | None, tables: Mapping[str, Table]) -> list[str]:
    """They run as they stand."""
    table, at = (route.table, route.at) if route and route.table else _record_in_path(name, tables)
    records, does = f"tables[{compact(table)}]", route.does if route else ""
    sources = [re.sub(r"^(path|query|body)\.(\w+)$", r'request.\1["\2"]', each) for each in at]
    if does in ("list", "create") and not tables[table].within:
        return (
            [f"records = list({records}.values())", "return 200, records"]
            if does == "list"
            else [f"record = {records}.add(dict(request.body))", "return 200, record"]
        )
    if does != "create" and sources and all(each.startswith("request") for each in sources):
        return [f"record = {records}[{', '.join(sources)}]", "return 200, record"]
    return [*[f"# The tables are {', '.join(map(compact, islice(tables, 8)))}"] * bool(tables), "return 200, {}"]


def _record_in_path(name: str, tables: Mapping[str, Table]) -> tuple[str, tuple[str, ...]]:
    """The innermost table that the route's path passes through, and the key there."""
    template = outline_of(name)[1]
    for found in reversed(list(_VARIABLE.finditer(template))):
        keys = tuple(f"path.{each}" for each in _VARIABLE.findall(template[: found.end()]))
        for each, table in tables.items():
            if table.key and _VARIABLE.sub("", f"{each}/") == _VARIABLE.sub("", template[: found.start()]):
                return each, keys[-1 - len(table.within) :]
    return "", ()
