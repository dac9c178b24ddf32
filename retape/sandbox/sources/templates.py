"""`{{ … }}` in mocks and state: values from the request, or from Faker.

Only the user's own files are templates. What a request holds is a value, and is never evaluated.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec
from jinja2 import StrictUndefined, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from retape.base.json_values import compact

_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)


class TemplateError(ValueError):
    pass


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`request.json.items` means the field, not the method."""
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


def plain(value: Any) -> Any:
    """The value as JSON holds it. `{{ fake.name }}` means `{{ fake.name() }}`."""
    if isinstance(value, Undefined):
        str(value)  # raises, saying what is missing
    return msgspec.to_builtins(
        value() if callable(value) else value, enc_hook=str, order="deterministic" if isinstance(value, set) else None
    )


def _as_text(value: Any) -> str:
    return text if isinstance(text := plain(value), str) else compact(text)


_JINJA = _Environment(undefined=StrictUndefined, finalize=_as_text, keep_trailing_newline=True)


@cache
def _compiled(text: str) -> Callable[..., Any]:
    if whole := _ONE_EXPRESSION.fullmatch(text):  # it keeps its type: a number stays a number
        expression = _JINJA.compile_expression(whole[1], undefined_to_none=False)
        return lambda **names: plain(expression(**names))
    return _JINJA.from_string(text).render


def fill(value: Any, names: dict[str, Any] | None) -> Any:
    """`value` with every template in it filled in. Without `names`, only check their syntax."""
    if isinstance(value, dict):
        return {key: fill(item, names) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [fill(item, names) for item in value]
    if not isinstance(value, str) or "{{" not in value:
        return value
    try:
        template = _compiled(value)
        return value if names is None else template(**names)
    except Exception as error:  # the user's expression may raise anything
        raise TemplateError(f"the template `{value[:100]}` failed: {error}") from error
