"""JSONPath, and where in a JSON text the values that it selects are."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

Place = tuple[str | int, ...]

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"(\s*+:)?|[-\w.+]+')


@cache
def compiled(path: str) -> Any:
    """Raises ValueError, naming the path, if it is not one."""
    import jsonpath

    try:
        if not path.startswith("$") or path == "$":
            raise ValueError("write it like $.metadata.trace_id or $..ssn")
        return jsonpath.compile(path)
    except (jsonpath.JSONPathError, ValueError, re.error) as error:
        raise ValueError(f"`{path}` is not a JSONPath: {error.args[0]}") from error


def places(paths: Sequence[str], value: Any) -> set[Place]:
    return {tuple(match.parts) for path in paths for match in compiled(path).finditer(value)}


def without(value: Any, unwanted: set[Place]) -> Any:
    """A copy of `value` that lacks those places."""
    if not unwanted or not isinstance(value, dict | list):
        return value
    kept = {
        step: without(item, {place[1:] for place in unwanted if place[:1] == (step,)})
        for step, item in (value.items() if isinstance(value, dict) else enumerate(value))
        if (step,) not in unwanted
    }
    return kept if isinstance(value, dict) else list(kept.values())


def leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Every value that is not an object or array, in the order of the text."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, step))
    else:
        yield place, value


def leaf_spans(text: str) -> list[tuple[int, int]]:
    """Where each of `leaves` is written in a valid JSON text, quotes included."""
    return [token.span() for token in _TOKEN.finditer(text) if not token[1]]


def written(place: Place) -> str:
    """The steps as JSONPath writes them after `$`."""
    return "".join(
        f".{step}" if isinstance(step, str) and re.fullmatch(r"[A-Za-z_]\w*", step) else f"[{step!r}]" for step in place
    )


def selecting(place: Place) -> str:
    """A JSONPath for just this place, whatever its keys are."""
    plain = re.compile(r"(?!(and|or|in|not|contains|true|false|null|nil|none|undefined|missing)$)[a-z]\w*", re.I | re.A)
    return "$" + "".join(
        f".{step}" if isinstance(step, str) and plain.fullmatch(step) else f"[{json.dumps(step)}]" for step in place
    )
