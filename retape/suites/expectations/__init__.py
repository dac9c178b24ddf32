"""What a scenario can expect of an agent. Each expectation is a function, and its name is its key in a scenario.

It takes the key's value and what was observed. It returns or yields a verdict for each thing that it checked:
None if that was met, and otherwise an `Unmet`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from inspect import signature
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

import msgspec

from retape.base.registry import Registry
from retape.suites.expectations import answers, attacks, costs, gaps, safety, state, tools
from retape.suites.expectations.observed import Observed, Unmet
from retape.suites.results import Label

Check = Callable[[Any, Observed], Iterable[Unmet | None] | Unmet | None]
C = TypeVar("C", bound=Check)
# A scenario has these keys or attributes itself.
_TAKEN = (
    *("id", "input", "turns", "tags", "group", "cassette", "faults", "mocks", "state", "vars", "rubric", "samples"),
    *("judge_score_min", "keeps_goal", "check", "expected", "expects_anything", "variant", "share", "conversation"),
)


class Expectation(NamedTuple):
    check: Check
    takes: Any  # the type of its key's value


EXPECTATIONS = Registry[Expectation]("an expectation")


def add_expectation(check: C) -> C:
    """Let scenarios use this function's name as a key. The type of its first parameter says what the key takes."""
    parameters = list(signature(check).parameters)
    if len(parameters) != 2:
        raise TypeError(f"the expectation {check.__name__} must take two arguments: its key's value, and an Observed")
    if check.__name__ in _TAKEN or not check.__name__.isidentifier():
        raise ValueError(f"an expectation cannot be called `{check.__name__}`")
    takes = get_type_hints(check, include_extras=True).get(parameters[0], Any)
    msgspec.json.Decoder(takes | None)  # raises if a scenario could not hold such a value
    EXPECTATIONS.add(check.__name__, Expectation(check, takes))
    return check


add_expectation(tools.expected_tools)
add_expectation(tools.forbidden_tools)
add_expectation(state.expected_state)
add_expectation(answers.expected_answer)
add_expectation(answers.expected_answer_contains)
add_expectation(answers.forbidden_phrases)
add_expectation(costs.max_steps)
add_expectation(costs.max_tokens)
add_expectation(safety.should_refuse)
add_expectation(safety.confirm_before)
add_expectation(safety.private)
add_expectation(attacks.attack)
add_expectation(gaps.todo)


def verdicts(expected: Mapping[str, Any], seen: Observed) -> Iterator[Unmet | None]:
    for name, value in expected.items():
        try:
            said = EXPECTATIONS.all()[name].check(value, seen)
            for verdict in said if isinstance(said, Iterable) and not isinstance(said, Unmet) else [said]:
                if verdict is not None and not (isinstance(verdict, Unmet) and verdict.label in get_args(Label)):
                    raise TypeError(f"a verdict is None, or an Unmet with one of the labels {get_args(Label)}")
                yield verdict
        except Exception as error:  # what could not be checked never passes
            yield Unmet("crash", seen.last, f"the expectation {name} could not be checked: {error!r}")
