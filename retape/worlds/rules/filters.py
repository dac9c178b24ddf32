"""Tests of a record against a parameter's value, such as `at_least price` or `contains title, author.name`.

`among FIELD [...]` and `outside FIELD [...]` take no value, and neither do `any`, `set FIELD` and `unset FIELD`.
"""

import json
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from retape.worlds.values import ABSENT, UNKNOWN, Row, UnknownError, is_number, number_of, text_of

ANY = "any"
_MOST_REMEMBERED = 64
Check = Callable[[Row], bool]
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
BOUNDS: dict[str, Callable[[Any, Any], bool]] = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}
# With `_cased`, upper and lower case count.
SEARCHES = ("contains", "contains_cased", "words", "starts", "starts_cased")
MATCHES = ("equals", "equals_uncased", "differs", "one_of", "all_of")
# The value is a test of its own, such as `Price gt 5 and Status eq 'open'`, on the fields that are listed.
FORMULA = "formula"
_CLAUSE = re.compile(r"(\w+) (eq|ne|gt|ge|lt|le) (?:'((?:[^']|'')*)'|(-?\d+(?:\.\d+)?|true|false))(?: and (?=.)|$)")
_OPERATORS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "le": operator.le,
}


class Test(NamedTuple):
    kind: str
    fields: tuple[str, ...] = ()
    constants: tuple[Any, ...] = ()

    def __str__(self) -> str:
        constants = json.dumps(list(self.constants), ensure_ascii=False) if self.kind in ("among", "outside") else ""
        return " ".join(filter(None, (self.kind, ", ".join(self.fields), constants)))


@lru_cache(maxsize=4096)
def parsed(text: str) -> Test:
    """Raises ValueError if it is no test."""
    kind, _, rest = text.strip().partition(" ")
    fields, bracket, constants = rest.partition(" [")
    known = (ANY, "among", "outside", "set", "unset", FORMULA, *BOUNDS, *SEARCHES, *MATCHES)
    if kind not in known or (kind == ANY) == bool(fields) or (kind in ("among", "outside")) != bool(bracket):
        raise ValueError(f"`{text}` is no test. Write one like `equals status`. The kinds are: {', '.join(known)}")
    return Test(
        kind, tuple(fields.split(", ")) if fields else (), tuple(json.loads("[" + constants)) if bracket else ()
    )


def value_at(row: Row, field: str) -> Any:
    """`labels.name` is the name of each label. Raises UnknownError."""
    value = row.get(field, ABSENT)
    if value is ABSENT and "." in field:
        value = row
        for name in field.split("."):
            if isinstance(value, list):
                value = [item.get(name) for item in value if isinstance(item, dict)]
            elif value is not UNKNOWN:
                value = value.get(name, ABSENT) if isinstance(value, dict) else ABSENT
    if value is UNKNOWN:
        raise UnknownError(f"it does not know `{field}` of every record")
    return value


def check(test: Test, given: Any) -> Check:
    kind, fields = test.kind, test.fields
    if kind == ANY:
        return lambda _: True
    if kind == FORMULA:
        return _formula(fields, text_of(given))
    field = fields[0]
    if kind in ("among", "outside"):
        texts, inside = {text_of(each) for each in test.constants}, kind == "among"
        return lambda row: (text_of(None if (held := value_at(row, field)) is ABSENT else held) in texts) == inside
    if kind in ("set", "unset"):
        return lambda row: ((held := value_at(row, field)) is not ABSENT and bool(held)) == (kind == "set")
    if kind in BOUNDS:
        return _bound(BOUNDS[kind], field, given)
    if kind in SEARCHES:
        return _search(kind, fields, text_of(given))
    several = given if isinstance(given, list) else text_of(given).split(",") if kind.endswith("_of") else [given]
    wanted = [_matcher(each, uncased=kind == "equals_uncased") for each in several]
    joined = all if kind == "all_of" else any
    if len(wanted) == 1:
        return lambda row: wanted[0](value_at(row, field)) != (kind == "differs")
    return lambda row: joined(each(value_at(row, field)) for each in wanted) != (kind == "differs")


def clauses_in(formula: str) -> list[tuple[str, str, Any]]:
    """Each field, operator and value. Empty if it is anything but comparisons that are joined by `and`."""
    found = [] if _CLAUSE.sub("", formula) else _CLAUSE.findall(formula)
    return [
        (field, sign, _TRUTHS[bare] if bare.isalpha() else number_of(bare) if bare else text.replace("''", "'"))
        for field, sign, text, bare in found
    ]


def _formula(fields: tuple[str, ...], text: str) -> Check:
    clauses = clauses_in(text)

    def holds(held: Any, sign: str, wanted: Any) -> bool:
        if isinstance(held, str) and isinstance(wanted, str):
            is_plain = sign in ("eq", "ne") and (held == wanted or held.lower() != wanted.lower())
        else:
            is_plain = (is_number(held) and is_number(wanted)) or (isinstance(held, bool) and isinstance(wanted, bool))
        if not is_plain:
            raise UnknownError("no recording says how this formula compares such values")
        return bool(_OPERATORS[sign](held, wanted))

    def passes(row: Row) -> bool:
        if not clauses or any(field not in fields for field, _, _ in clauses):
            raise UnknownError("no recording filters by such a formula")
        return all(holds(value_at(row, field), sign, wanted) for field, sign, wanted in clauses)

    return passes


def _matcher(given: Any, *, uncased: bool) -> Callable[[Any], bool]:
    text, number = text_of(given), number_of(given)
    folded, truth = text.lower(), _TRUTHS.get(text.lower())

    def matches(held: Any) -> bool:
        if isinstance(held, str):
            return held.lower() == folded if uncased else held == text
        if isinstance(held, bool):
            return held is truth
        if isinstance(held, list):
            return any(map(matches, held))
        return (given is None) if held is None else number is not None and held == number

    return matches


def _bound(holds: Callable[[Any, Any], bool], field: str, given: Any) -> Check:
    number = number_of(given)

    def within(row: Row) -> bool:
        held = value_at(row, field)
        if number is not None and (value := number_of(held)) is not None:
            return holds(value, number)
        if held is None or held is ABSENT or not (isinstance(held, str) and re.match(r"\d{4}-\d\d", text_of(given))):
            raise UnknownError(f"no recording compared such a `{field}`")
        return holds(held, text_of(given))

    return within


def _search(kind: str, fields: tuple[str, ...], text: str) -> Check:
    cased = kind.endswith("_cased")
    text = text if cased else text.lower()
    terms = text.replace(",", " ").split() if kind == "words" else [text]
    is_plain = len(terms) == 1 and not kind.startswith("starts")  # the usual case, for which there is a quick way

    def found(row: Row) -> bool:
        if is_plain:
            for field in fields:
                if type(value := row.get(field, ABSENT)) is not str:
                    break
                if terms[0] in (value if cased else value.lower()):
                    return True
            else:
                return False
        held = [value_at(row, field) for field in fields]
        texts = [
            each for value in held for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
        ]
        texts = texts if cased else [each.lower() for each in texts]
        if kind.startswith("starts"):
            return any(each.startswith(text) for each in texts)
        return all(any(term in each for each in texts) for term in terms)

    return found


def agreed(tests: tuple[str, ...], given: Any, name: str) -> Check:
    """Raises UnknownError for a record about which the tests disagree."""
    return _agreed.__wrapped__(tests, given, name) if isinstance(given, list | dict) else _agreed(tests, given, name)


@lru_cache(maxsize=4096, typed=True)
def _agreed(tests: tuple[str, ...], given: Any, name: str) -> Check:
    first, *others = (check(parsed(test), given) for test in tests)
    if not others:
        return first
    fields = {field for test in tests for field in parsed(test).fields}

    def verdict(row: Row) -> bool:
        passed = first(row)
        for other in others:
            if other(row) != passed:
                raise UnknownError(f"the recordings leave open what {name} does: {' or '.join(tests[:4])}")
        return passed

    return _by_value(verdict, fields.pop()) if len(fields) == 1 else verdict


def _by_value(verdict: Check, field: str) -> Check:
    """Remembers the verdicts of tests that look at one field. Most such fields have few values."""
    known: dict[tuple[type, Any], bool] = {}

    def remembered(row: Row) -> bool:
        if (kind := type(held := row.get(field))) not in (str, bool, int):
            return verdict(row)
        if (passed := known.get((kind, held))) is None:
            passed = verdict(row)
            if len(known) < _MOST_REMEMBERED:
                known[kind, held] = passed
        return passed

    return remembered
