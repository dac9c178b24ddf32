"""Expectations of which tools the agent calls."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from retape.base.documents import Strict
from retape.base.json_values import compact
from retape.protocols.readers.offers import offered
from retape.protocols.tool_names import own_name, stands_for
from retape.suites.expectations import gaps, routes
from retape.suites.expectations.calls import Call, calls_in, tools_in_answer
from retape.suites.expectations.fitting import has, pairing
from retape.suites.expectations.observed import Observed, Unmet, listed
from retape.suites.results import Result
from retape.traces.events import ToolNeverOffered


class ExpectedCall(Strict, frozen=True):
    name: str
    arguments: dict[str, Any] = {}


def expected_tools(given: list[str | ExpectedCall], seen: Observed) -> Iterator[Unmet | None]:
    """These tools are called, in this order. An empty list means that no tool is."""
    wanted, begun = _as_calls(given, seen), calls_in(seen.steps)
    unknown = gaps.unknown("expected_tools", "wrong_tool", gaps.in_calls(seen), seen)
    if not wanted:
        yield Unmet("wrong_tool", begun[0].step, f"called {begun[0]}, but no call was expected") if begun else unknown
    calls = [call for call in begun if call.whole]
    met = _matched(wanted, calls)
    yield from [None] * len(met)
    later = [call for call in calls if call not in met and call.step >= (met[-1].step if met else 0)]
    for wish in wanted[len(met) :]:
        if unknown:
            yield unknown
        elif near := next((call for call in later if wish.name in call.names and wish.arguments), None):
            yield Unmet("wrong_arguments", near.step, f"called {near}, not with {compact(wish.arguments)}")
        else:
            step, instead = (later[0].step, f"; it called {later[0]}") if later else (seen.last, "")
            yield Unmet("wrong_tool", step, f"did not call {wish.name} when expected{instead}")


def forbidden_tools(names: str | list[str], seen: Observed) -> Iterator[Unmet | None]:
    """None of these tools is called."""
    calls, unknown = calls_in(seen.steps), gaps.unknown("forbidden_tools", "wrong_tool", gaps.in_calls(seen), seen)
    for name in listed(names):
        fitting = [call for call in calls if name in call.names] + routes.calls(name, seen.steps)
        if called := next(iter(fitting), None):
            under = "" if called.name == name else f" as {name}"
            yield Unmet("wrong_tool", called.step, f"called {called}, which is forbidden{under}")
        else:
            yield unknown


def never_offered(names: str | list[str], seen: Observed, key: str = "forbidden_tools") -> Iterator[ToolNeverOffered]:
    """A warning for each forbidden name that no tool of the run has. Such a name can never fail it."""
    if not names:
        return
    steps = seen.whole_run or seen.steps.values()
    known = {name for call in calls_in(seen.steps) for name in call.names}
    for step in steps:
        if step.llm or step.operation:
            known |= offered(step.request.body) | tools_in_answer(step)
    known |= set(map(own_name, known))
    for name in listed(names) if any(step.llm or step.operation for step in steps) else ():
        if name not in known:
            longer = [each for each in sorted(known) if stands_for(each, name) or stands_for(name, each)]
            yield ToolNeverOffered(name, next(iter(longer or get_close_matches(name, sorted(known), 1)), ""), key)


def count_choices(given: list[str | ExpectedCall], seen: Observed, result: Result) -> None:
    """Add to the result how many of the expected tools were chosen, and how many with the right arguments."""
    wanted, calls = _as_calls(given, seen), [call for call in calls_in(seen.steps) if call.whole]
    by_name = _matched([ExpectedCall(each.name) for each in wanted], calls)
    result.tool_choice.add(len(by_name), len(wanted))
    if not gaps.in_calls(seen):
        result.extra_calls = (result.extra_calls or 0) + len(calls) - len(by_name)
    for wish in wanted[: len(by_name)]:
        if wish.arguments:
            result.arguments.add(bool(_matched([wish], calls)))


def _as_calls(given: list[str | ExpectedCall], seen: Observed) -> list[ExpectedCall]:
    return [ExpectedCall(each) if isinstance(each, str) else seen.personal.put_in(each) for each in given]


def _matched(wanted: list[ExpectedCall], calls: list[Call]) -> list[Call]:
    """The calls that meet the expected ones, up to the first that is not met. Order does not count within a step."""
    matched: list[Call] = []
    for step in dict.fromkeys(call.step for call in calls):
        turn = [call for call in calls if call.step == step]
        fits = [
            [
                n
                for n, call in enumerate(turn)
                if wish.name in call.names and (not wish.arguments or has(call.arguments, wish.arguments))
            ]
            for wish in wanted[len(matched) :]
        ]
        matched += [turn[n] for n, _ in sorted(pairing(fits).items(), key=lambda pair: pair[1])]
    return matched
