"""Expectations of which tools the agent calls."""

from collections.abc import Iterator
from typing import Any

from retape.base.documents import Strict
from retape.base.json_values import compact
from retape.suites.expectations.fitting import has, pairing
from retape.suites.expectations.observed import CallMade, Observed, Unmet, listed
from retape.suites.results import Result


class ExpectedCall(Strict, frozen=True):
    name: str
    arguments: dict[str, Any] = {}


def expected_tools(given: list[str | ExpectedCall], seen: Observed) -> Iterator[Unmet | None]:
    """These tools are called, in this order. An empty list means that no tool is."""
    wanted, calls = _as_calls(given), seen.tool_calls
    if not wanted:
        yield Unmet("wrong_tool", calls[0].step, f"called {calls[0]}, but no call was expected") if calls else None
    met = _matched(wanted, calls)
    yield from [None] * len(met)
    later = [call for call in calls if call not in met and call.step >= (met[-1].step if met else 0)]
    for wish in wanted[len(met) :]:
        if near := next((call for call in later if call.name == wish.name and wish.arguments), None):
            yield Unmet("wrong_arguments", near.step, f"called {near}, not with {compact(wish.arguments)}")
        else:
            step, instead = (later[0].step, f"; it called {later[0]}") if later else (seen.last, "")
            yield Unmet("wrong_tool", step, f"did not call {wish.name} when expected{instead}")


def forbidden_tools(names: str | list[str], seen: Observed) -> Iterator[Unmet | None]:
    """None of these tools is called."""
    for name in listed(names):
        called = next((call for call in seen.tool_calls if call.name == name), None)
        yield called and Unmet("wrong_tool", called.step, f"called {called}, which is forbidden")


def count_choices(given: list[str | ExpectedCall], seen: Observed, result: Result) -> None:
    """Add to the result how many of the expected tools were chosen, and how many with the right arguments."""
    wanted, calls = _as_calls(given), seen.tool_calls
    by_name = _matched([ExpectedCall(each.name) for each in wanted], calls)
    result.tool_choice.add(len(by_name), len(wanted))
    result.extra_calls = (result.extra_calls or 0) + len(calls) - len(by_name)
    for wish in wanted[: len(by_name)]:
        if wish.arguments:
            result.arguments.add(bool(_matched([wish], calls)))


def _as_calls(given: list[str | ExpectedCall]) -> list[ExpectedCall]:
    return [ExpectedCall(each) if isinstance(each, str) else each for each in given]


def _matched(wanted: list[ExpectedCall], calls: list[CallMade]) -> list[CallMade]:
    """The calls that meet the expected ones, up to the first that is not met. Order does not count within a step."""
    matched: list[CallMade] = []
    for step in dict.fromkeys(call.step for call in calls):
        turn = [call for call in calls if call.step == step]
        fits = [
            [
                n
                for n, call in enumerate(turn)
                if call.name == wish.name and (not wish.arguments or has(call.arguments, wish.arguments))
            ]
            for wish in wanted[len(matched) :]
        ]
        matched += [turn[n] for n, _ in sorted(pairing(fits).items(), key=lambda pair: pair[1])]
    return matched
