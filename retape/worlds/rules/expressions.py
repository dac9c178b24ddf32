"""Expressions, such as `old.stock - int(body.quantity)`. They are spelt as in Python, but Python never runs them.

An expression raises UnknownError where it needs what the world does not know, and MisfitError where its values are
of the wrong kind.
"""

import ast
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from retape.worlds.rules.builtins import FUNCTIONS, Scene
from retape.worlds.values import ABSENT, UNKNOWN, Generated, UnknownError, generated, same, text_of

Compiled = Callable[[Scene], Any]
MARK = "= "  # begins a text in a template that is an expression
NOT_KNOWN = "= unknown"
_LONGEST = 20_000


class MisfitError(UnknownError):
    pass


def _times(left: Any, right: Any) -> Any:
    if isinstance(left, str | list) or isinstance(right, str | list):
        raise TypeError("only numbers can be multiplied")
    return left * right


_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _times,
    ast.Div: operator.truediv,
    ast.Eq: same,
    ast.NotEq: lambda left, right: not same(left, right),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda left, right: any(same(left, each) for each in right),
    ast.NotIn: lambda left, right: not any(same(left, each) for each in right),
}


def evaluate(source: str, scene: Scene) -> Any:
    try:
        return compiled(source)(scene)
    except (TypeError, ValueError, ArithmeticError, LookupError, AttributeError) as error:
        raise MisfitError(f"`{source}` does not fit this request") from error


def fill(template: Any, scene: Scene) -> Any:
    """The template with each expression's value in its place."""
    if isinstance(template, str):
        return evaluate(template[len(MARK) :], scene) if template.startswith(MARK) else template
    if isinstance(template, dict):
        filled = {}
        for name, item in template.items():
            if item == NOT_KNOWN:
                raise UnknownError(f"no rule explains `{name}`")
            if (value := fill(item, scene)) is not ABSENT:
                filled[name] = value
        return filled
    return [fill(item, scene) for item in template] if isinstance(template, list) else template


def literal(value: Any) -> Any:
    """The template that gives this value."""
    if isinstance(value, str):
        return MARK + repr(value) if value.startswith(MARK) else value
    if isinstance(value, dict):
        return {name: literal(item) for name, item in value.items()}
    return (
        [literal(item) for item in value] if isinstance(value, list) else MARK + "absent" if value is ABSENT else value
    )


def source_of(template: Any) -> str:
    """The expression that gives what the template gives."""
    if isinstance(template, dict):
        return "{" + ", ".join(f"{name!r}: {source_of(item)}" for name, item in template.items()) + "}"
    if isinstance(template, list):
        return f"[{', '.join(map(source_of, template))}]"
    return template[len(MARK) :] if isinstance(template, str) and template.startswith(MARK) else repr(template)


@lru_cache(maxsize=1 << 16)
def compiled(source: str) -> Compiled:
    """Raises ValueError, with the reason, if this is no expression."""
    try:
        return _compile(ast.parse(source.strip() if len(source) < _LONGEST else "too long", mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"`{source[:200]}` is not an expression") from error


def names_in(source: str) -> set[str]:
    compiled(source)
    nodes = list(ast.walk(ast.parse(source.strip(), mode="eval")))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called} - {"absent", "unknown"}


def _compile(node: ast.expr) -> Compiled:
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return lambda _: value
        case ast.Name(id=word):
            return (lambda _: ABSENT) if word == "absent" else lambda scene: _known(scene.get(word, UNKNOWN), word)
        case ast.Attribute(value=inner, attr=name) | ast.Subscript(value=inner, slice=ast.Constant(value=name)):
            return _field(_compile(inner), name)
        case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]) if (
            type(op) in _OPERATORS
        ):
            apply, first, second = _OPERATORS[type(op)], _compile(left), _compile(right)
            return lambda scene: apply(first(scene), second(scene))
        case ast.UnaryOp(op=ast.Not() | ast.USub() as sign, operand=inner):
            change, operand = operator.not_ if isinstance(sign, ast.Not) else operator.neg, _compile(inner)
            return lambda scene: change(operand(scene))
        case ast.BoolOp(op=joint, values=parts):
            return _logic(list(map(_compile, parts)), deciding=isinstance(joint, ast.Or))
        case ast.IfExp(test=test, body=then, orelse=otherwise):
            holds, yes, no = _compile(test), _compile(then), _compile(otherwise)
            return lambda scene: yes(scene) if holds(scene) else no(scene)
        case ast.List(elts=items):
            each = list(map(_compile, items))
            return lambda scene: [item(scene) for item in each]
        case ast.Dict(keys=keys, values=items) if all(keys):
            pairs = [(_compile(key), _compile(item)) for key, item in zip(keys, items, strict=True) if key]
            return lambda scene: {key(scene): item(scene) for key, item in pairs}
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            return _call(name, list(map(_compile, arguments)))
    raise ValueError(f"a world's expression cannot hold `{ast.unparse(node)[:100]}`")


def _known(value: Any, name: object) -> Any:
    if value is UNKNOWN:
        raise UnknownError(_UNKNOWN_NAMES.get(str(name)) or f"it does not know `{name}`")
    return value


_UNKNOWN_NAMES = {"old": "it does not know this record", "unknown": "no rule covers this case"}


def _field(of: Compiled, name: Any) -> Compiled:
    def get(scene: Scene) -> Any:
        value = of(scene)
        if isinstance(value, dict):
            found = value.get(name, ABSENT)
            return _known(found, name) if found is UNKNOWN else found
        if isinstance(value, list) and isinstance(name, int) and -len(value) <= name < len(value):
            return value[name]
        return ABSENT

    return get


def _logic(parts: list[Compiled], *, deciding: bool) -> Compiled:
    """One part that decides is enough, even if others are unknown."""

    def joined(scene: Scene) -> bool:
        doubt = None
        for part in parts:
            try:
                if bool(part(scene)) == deciding:
                    return deciding
            except UnknownError as error:
                doubt = error
        if doubt:
            raise doubt
        return not deciding

    return joined


def _call(name: str, arguments: list[Compiled]) -> Compiled:
    if name == "given" and len(arguments) == 2:
        first, otherwise = arguments
        return lambda scene: otherwise(scene) if (value := first(scene)) is ABSENT else value
    if name == "agree" and arguments:
        return lambda scene: _agreed([each(scene) for each in arguments])
    if name == "text":
        return lambda scene: _text([each(scene) for each in arguments])
    if name not in FUNCTIONS:
        raise ValueError(
            f"there is no function `{name}`. There are: {', '.join(sorted({*FUNCTIONS, 'given', 'agree', 'text'}))}"
        )
    function = FUNCTIONS[name]
    return lambda scene: function(scene, *[each(scene) for each in arguments])


def _agreed(values: list[Any]) -> Any:
    if not all(same(values[0], value) for value in values[1:]):
        raise UnknownError("the rules that fit the recordings disagree about it")
    return values[0]


def _text(parts: list[Any]) -> Any:
    if any(part is ABSENT for part in parts):
        raise TypeError("a part of the text is absent")
    text = "".join(map(text_of, parts))
    return generated(text) if any(isinstance(part, Generated) for part in parts) else text
