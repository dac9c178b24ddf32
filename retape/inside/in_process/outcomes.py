"""What a tool returned or raised, as the response that a cassette stores, and back."""

from __future__ import annotations

from contextlib import suppress
from json import dumps, loads

from . import classes, values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RAISED = 424  # the status of a call that failed. It is neither one that passes by itself, nor one that never will.
TEXT, JSON = "text/plain; charset=utf-8", "application/json"
_ERROR_FIELDS = ("errno", "strerror", "filename", "code", "name", "value")  # built-in exceptions keep these in slots


def arguments_text(arguments: Any) -> str:
    return dumps(values.dump(dict(arguments), _described)[0])


def _described(value: Any) -> Any:
    """An argument that is no data, such as a client, counts by its type and its plain attributes."""
    plains: tuple[Any, ...] = (str, int, float, dict, list)
    for plain in plains:
        if isinstance(value, plain):
            return values.dump(plain(value), _described)[0]
    kind, shown = type(value).__name__, ""
    with suppress(Exception):
        shown = repr(value)
    if shown and " at 0x" not in shown and len(shown) < 10_000:
        return shown
    fields = getattr(value, "__dict__", {}).items()
    simple = {name: each for name, each in fields if type(each) in (str, int, bool) and not name.startswith("_")}
    return {"type": kind, **simple}


def returned(value: Any) -> dict[str, Any]:
    """Raises UnstorableError."""
    if isinstance(value, str) and not classes.family(type(value)):
        with suppress(UnicodeError):
            return {"status": 200, "type": TEXT, "body": value.encode().decode(), "python": {}}
    data, shape = values.dump(value)
    return {"status": 200, "type": JSON, "body": _json(data), "python": {"shape": shape} if shape else {}}


def raised(error: BaseException) -> dict[str, Any]:
    arguments = [each if _is_storable(each) else str(each) for each in error.args]
    slots = {name: getattr(error, name) for name in _ERROR_FIELDS if getattr(error, name, None) is not None}
    fields = {name: each for name, each in {**slots, **vars(error)}.items() if _is_storable(each)}
    details, shape = values.dump({"arguments": arguments, "fields": fields})
    said = {"type": type(error).__name__, "message": str(error), "repr": repr(error), **details}
    names = [classes.name_of(each) for each in type(error).__mro__ if issubclass(each, BaseException)]
    python = {"raises": names, **({"shape": shape} if shape else {})}
    return {"status": RAISED, "type": JSON, "body": _json({"error": said}), "python": python}


def _is_storable(value: Any) -> bool:
    try:
        values.dump(value)
    except values.UnstorableError:
        return False
    return True


def _json(data: Any) -> str:
    try:
        return dumps(data, ensure_ascii=False).encode().decode()
    except UnicodeError:  # half of a surrogate pair
        return dumps(data)


def result_of(response: dict[str, Any]) -> Any:
    if "json" in response["type"]:
        with suppress(ValueError):  # a fault may have broken it
            return values.load(loads(response["body"]), response["python"].get("shape"))
    return response["body"]


def message_of(response: dict[str, Any]) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(loads(response["body"])["error"]["message"])
    return str(response["body"] or f"the tool failed with status {response['status']}")


def error_of(response: dict[str, Any]) -> BaseException:
    """The exception that the tool raised when it was recorded."""
    python, message = response["python"], message_of(response)
    try:
        said = values.load(loads(response["body"])["error"], python.get("shape"))
        return classes.error(python["raises"], said["arguments"], said["fields"], message, said["repr"])
    except (ValueError, LookupError, TypeError):  # it was edited by hand
        return classes.error(python["raises"], [message], {}, message, message)
