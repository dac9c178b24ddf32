"""Takes the layout out of what a request holds as text: GraphQL, and JSON in a query or form value."""

import json
import re
from collections.abc import Callable
from typing import Any

from retape.base.json_values import compact, parse_json
from retape.cassettes.matching.volatile import Volatile
from retape.protocols import graphql
from retape.protocols.exchange import Request

# In `sort={"city": 1, "age": -1}`, as MongoDB and its like take it, the order of the keys is the question.
_ORDERED = re.compile(
    r"sort|order_?by|(order|hint|group|index|column)(_?(ing|by|spec|keys?|fields?))?\W*$|columns|indexes", re.IGNORECASE
)


class _Object(list[tuple[str, Any]]):
    """A JSON object as it was written, repeated keys included."""


class _Number(str):
    """A JSON number as it was written."""


class Layout:
    def __init__(self, volatile: Volatile) -> None:
        self._volatile = volatile

    def removed(self, parts: dict[str, Any], request: Request) -> dict[str, Any]:
        """The parts of the canonical request that read otherwise without their layout."""
        if isinstance(body := parts.get("json"), dict) and "query" not in body and not parts["query"]:
            return {}
        plain: dict[str, Any] = {
            part: self._form(parts[part], request) for part in ("query", "form") if parts.get(part)
        }
        if body:
            batch = isinstance(body, list)
            plain["json"] = [self._envelope(each, request) for each in body] if batch else self._envelope(body, request)
        elif "multipart" in parts:
            plain["multipart"] = {
                name: [self._field(name, field) for field in fields] for name, fields in parts["multipart"].items()
            }
        elif "text" in parts and request.media_type == graphql.MEDIA_TYPE:
            plain["text"] = self._envelope({"query": parts["text"]}, request)["query"]
        return {part: value for part, value in plain.items() if value is not parts[part] and value != parts[part]}

    def _envelope(self, fields: Any, request: Request) -> Any:
        if not isinstance(fields, dict) or "query" not in fields:
            return fields
        if (query := graphql.without_layout(fields, request)) is None:
            return fields
        plain = {**fields, "query": self._unless_it_hides_values(fields["query"], query)}
        if isinstance(fields.get("variables"), str):
            plain["variables"] = self._json("variables", fields["variables"])
        return plain

    def _form(self, form: dict[str, list[str | None]], request: Request) -> dict[str, list[str | None]]:
        plain = {name: [value and self._json(name, value) for value in values] for name, values in form.items()}
        if len(form.get("query", ())) == 1:
            plain["query"] = [self._envelope({name: values[0] for name, values in plain.items()}, request)["query"]]
        return plain

    def _field(self, name: str, field: dict[str, Any]) -> dict[str, Any]:
        """An uploaded file is bytes, whatever it holds."""
        if "text" not in field or "filename" in field["headers"].get("content-disposition", ""):
            return field
        return {**field, "text": self._json(name, field["text"])}

    def _json(self, name: str, text: str) -> str:
        if '"' not in text or "{" not in text or parse_json(text) is None:
            return text
        value = json.loads(text, object_pairs_hook=_Object, parse_float=_Number, parse_int=_Number)
        # Keys that are fresh ids would sort anew on each run.
        written = _written(value, bool(_ORDERED.search(name)), lambda key: self._volatile.blank(key, []))
        return self._unless_it_hides_values(text, written)

    def _unless_it_hides_values(self, text: str, plain: str) -> str:
        """A user's `volatile` regex may rely on the layout, as `requestId: "\\w+"` does."""
        values = self._volatile.values
        return plain if not self._volatile.kinds or sorted(values(text)) == sorted(values(plain)) else text


def _written(value: Any, ordered: bool, rank: Callable[[str], str]) -> str:
    if isinstance(value, _Object):
        pairs = value if ordered else sorted(value, key=lambda pair: rank(pair[0]))
        items = (f"{compact(key)}:{_written(item, ordered or bool(_ORDERED.search(key)), rank)}" for key, item in pairs)
        return "{" + ",".join(items) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_written(item, ordered, rank) for item in value) + "]"
    return value if isinstance(value, _Number) else compact(value)
