"""A model request without what its author tells the model: the system prompt, and the descriptions of its tools."""

from typing import Any

from retape.base.json_values import Json, at, dropping

_FIELDS = ("system", "instructions", "systemInstruction", "system_instruction")
_HISTORIES = ("messages", "input", "contents")
_ROLES = ("system", "developer")
_TOOL_LISTS = ("tools", "functions", "toolConfig")
_DESCRIPTIONS = ("description", "server_description")
# Below these keys of a schema, `description` is the name of a parameter.
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies")
# And below these it is data.
_DATA = ("const", "default", "enum", "example", "examples", "input_examples", "dependentRequired", "mapping", "headers")


def without_instructions(body: Json) -> Json:
    """The request in any dialect. Nothing here changes what it is given."""
    plain = dropping(body, _FIELDS)
    for field in _HISTORIES:
        if isinstance(items := plain.get(field), list):
            plain[field] = [item for item in items if not _is_instruction(item)]
    for field in plain.keys() & _TOOL_LISTS:
        plain[field] = _undescribed(plain[field])
    return plain


def _is_instruction(item: Any) -> bool:
    """An item that brings tools is none, whatever its role."""
    return at(item, "role") in _ROLES and item.get("type", "message") == "message" and "tools" not in item


def _undescribed(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_undescribed, value))
    if not isinstance(value, dict):
        return value
    plain = dropping(value, _DESCRIPTIONS)
    for key, item in plain.items():
        if key in _BY_NAME and isinstance(item, dict):
            plain[key] = {name: _undescribed(schema) for name, schema in item.items()}
        elif key not in _DATA:
            plain[key] = _undescribed(item)
    return plain
