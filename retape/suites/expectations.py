"""Judges what an agent did against what a scenario expects. No I/O."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from retape.base.json_values import compact, parse_json
from retape.suites.results import Label, Result
from retape.suites.scenario import Expectations, ExpectedCall, Tally, listed

Step = dict[str, Any]


class Observed(NamedTuple):
    steps: dict[int, Step]  # by position in the trace
    answer: str
    state: dict[str, dict[str, list[Any]]]

    @property
    def last(self) -> int | None:
        return max(self.steps, default=None)


class Unmet(NamedTuple):
    label: Label
    step: int | None
    message: str


class Call(NamedTuple):
    step: int
    name: str
    arguments: Any

    def __str__(self) -> str:
        return f"{self.name}({compact(self.arguments)[:200]})"


def calls_in(steps: dict[int, Step]) -> list[Call]:
    """What the model asked for in its finished answers, and any MCP call that it did not."""
    calls = []
    for number, step in steps.items():
        if step["llm"] and step["llm"]["finish"]:
            calls += [Call(number, call["name"], call["arguments"]) for call in step["llm"]["tool_calls"]]
    asked = {call.name for call in calls}
    direct = (
        Call(n, s["tool"], s["mcp"]["arguments"]) for n, s in steps.items() if s["tool"] and s["tool"] not in asked
    )
    return sorted([*calls, *direct], key=lambda call: call.step)


def counted(steps: dict[int, Step]) -> list[int]:
    """All but MCP's housekeeping."""
    return [number for number, step in steps.items() if step["tool"] or not step["mcp"]]


def tokens_by_step(steps: dict[int, Step]) -> dict[int, int]:
    counts = {n: (s["llm"]["input_tokens"], s["llm"]["output_tokens"]) for n, s in steps.items() if s["llm"]}
    return {number: (pair[0] or 0) + (pair[1] or 0) for number, pair in counts.items() if pair != (None, None)}


def checks(expected: Expectations, seen: Observed, result: Result) -> Iterator[Unmet | None]:
    """One verdict for each expectation that needs no program or model; None where it is met."""
    calls = calls_in(seen.steps)
    if expected.expected_tools is not None:
        wanted = [ExpectedCall(each) if isinstance(each, str) else each for each in expected.expected_tools]
        yield from _tools(wanted, calls, seen, result)
    for name in listed(expected.forbidden_tools):
        called = next((call for call in calls if call.name == name), None)
        yield called and Unmet("wrong_tool", called.step, f"called {called}, which is forbidden")
    for upstream, collections in expected.expected_state.items():
        for path, records in collections.items():
            problem = _state(records, seen.state.get(upstream, {}).get(path, []))
            writes = [
                n
                for n, s in seen.steps.items()
                if s["upstream"] == upstream and s["path"].startswith(path) and s["method"] != "GET"
            ]
            yield (
                Unmet("wrong_state", max(writes, default=seen.last), f"{upstream} {path} {problem}")
                if problem
                else None
            )
    for problem in _answer(expected, seen.answer):
        yield Unmet("wrong_answer", seen.last, f"{problem}; it was {seen.answer[:300]!r}") if problem else None
    for name, limit, costs in (
        ("steps", expected.max_steps, dict.fromkeys(counted(seen.steps), 1)),
        ("tokens", expected.max_tokens, tokens_by_step(seen.steps)),
    ):
        if limit is not None:
            over = next((n for n in costs if sum(cost for m, cost in costs.items() if m <= n) > limit), None)
            yield (
                None if over is None else Unmet("limit", over, f"took {sum(costs.values())} {name}, more than {limit}")
            )


def _has(actual: Any, wanted: Any) -> bool:
    """Whether `actual` is `wanted`, but for fields that `wanted` does not mention."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(key in actual and _has(actual[key], v) for key, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(_has, actual, wanted))
    return isinstance(actual, bool) == isinstance(wanted, bool) and bool(actual == wanted)


def _pairing(fits: list[list[int]]) -> dict[int, int]:
    """For the longest run of wishes from the first, a candidate of its own for each: wishes by candidate."""
    owner: dict[int, int] = {}

    def place(wish: int, tried: set[int]) -> bool:
        for candidate in fits[wish]:
            if candidate not in tried:
                tried.add(candidate)
                if candidate not in owner or place(owner[candidate], tried):
                    owner[candidate] = wish
                    return True
        return False

    all(place(wish, set()) for wish in range(len(fits)))
    return owner


def _matched(wanted: list[ExpectedCall], calls: list[Call]) -> list[Call]:
    """The calls that meet the expected ones from the first on: in order, but in any order within one step."""
    matched: list[Call] = []
    for step in dict.fromkeys(call.step for call in calls):
        turn = [call for call in calls if call.step == step]
        fits = [
            [
                n
                for n, call in enumerate(turn)
                if call.name == wish.name and (not wish.arguments or _has(call.arguments, wish.arguments))
            ]
            for wish in wanted[len(matched) :]
        ]
        matched += [turn[n] for n, _ in sorted(_pairing(fits).items(), key=lambda pair: pair[1])]
    return matched


def _tools(wanted: list[ExpectedCall], calls: list[Call], seen: Observed, result: Result) -> Iterator[Unmet | None]:
    by_name, exactly = _matched([ExpectedCall(each.name) for each in wanted], calls), _matched(wanted, calls)
    result.tool_choice.add(len(by_name), len(wanted))
    result.extra_calls = (result.extra_calls or 0) + len(calls) - len(by_name)
    for wish in wanted[: len(by_name)]:
        if wish.arguments:
            result.arguments.add(bool(_matched([wish], calls)))
    if not wanted:
        yield Unmet("wrong_tool", calls[0].step, f"called {calls[0]}, but no call was expected") if calls else None
    later = [call for call in calls if call not in exactly and call.step >= (exactly[-1].step if exactly else 0)]
    yield from [None] * len(exactly)
    for wish in wanted[len(exactly) :]:
        if near := next((call for call in later if call.name == wish.name and wish.arguments), None):
            yield Unmet("wrong_arguments", near.step, f"called {near}, not with {compact(wish.arguments)}")
        else:
            instead = f"; it called {later[0]}" if later else ""
            yield Unmet(
                "wrong_tool", later[0].step if later else seen.last, f"did not call {wish.name} when expected{instead}"
            )


def _state(wanted: Tally | list[dict[str, Any]], records: list[Any]) -> str | None:
    if isinstance(wanted, Tally):
        count = sum(_has(record, wanted.where) for record in records)
        right = count > 0 if wanted.count is None else count == wanted.count
        which = f" with {compact(wanted.where)}" if wanted.where else ""
        return None if right else f"has {count} records{which}{'' if wanted.count is None else f', not {wanted.count}'}"
    if len(records) != len(wanted):
        return f"has {len(records)} records, not {len(wanted)}"
    found = len(_pairing([[n for n, record in enumerate(records) if _has(record, wish)] for wish in wanted]))
    return None if found == len(wanted) else f"has no record with {compact(wanted[found])}"


def _plain(text: object) -> str:
    return " ".join(str(text).split())


def _answer(expected: Expectations, answer: str) -> Iterator[str | None]:
    if expected.expected_answer is not None:
        same = _plain(answer) == _plain(expected.expected_answer)
        if not isinstance(expected.expected_answer, str):  # YAML has made 1.5 of an unquoted 1.50
            same |= _has(parse_json(f"[{answer}]"), [expected.expected_answer])
        yield None if same else f"the answer is not {str(expected.expected_answer)!r}"
    said = _plain(answer).casefold()
    for phrase in listed(expected.expected_answer_contains):
        yield None if _plain(phrase).casefold() in said else f"the answer lacks {phrase!r}"
    for phrase in listed(expected.forbidden_phrases):
        yield f"the answer says {phrase!r}" if _plain(phrase).casefold() in said else None
