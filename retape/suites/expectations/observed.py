"""What an expectation is shown of a run, and what it says when it is not met."""

from typing import Any, NamedTuple

from retape.base.json_values import compact
from retape.suites.results import Label
from retape.traces.trace import PartialTables, Tables, TracedStep

Text = str | int | float  # a number only where it is spelt as it was typed


class CallMade(NamedTuple):
    step: int
    name: str
    arguments: Any

    def __str__(self) -> str:
        return f"{self.name}({compact(self.arguments)[:200]})"


class Observed(NamedTuple):
    """What the agent did in one turn, or in the whole scenario."""

    steps: dict[int, TracedStep]  # by position in the trace
    answer: str
    state: Tables
    partial_state: PartialTables = {}

    @property
    def last(self) -> int | None:
        return max(self.steps, default=None)

    @property
    def tool_calls(self) -> list[CallMade]:
        """The calls that the model asked for in its finished answers, and any call of a named tool that it did not."""
        calls = [
            CallMade(number, call.name, call.arguments)
            for number, step in self.steps.items()
            if step.llm and step.llm.finish
            for call in step.llm.tool_calls
        ]
        asked = {call.name for call in calls}
        direct = [
            CallMade(number, step.tool, step.arguments)
            for number, step in self.steps.items()
            if step.tool and step.tool not in asked
        ]
        return sorted([*calls, *direct], key=lambda call: call.step)


class Unmet(NamedTuple):
    label: Label
    step: int | None
    message: str
    unknown: bool = False  # it may have been met, but there is no telling


def listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]
