"""What an expectation is shown of a run, and what it says when it is not met."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from retape.base.json_values import compact
from retape.suites.expectations.calls import calls_in
from retape.suites.expectations.stand_ins import StandIns
from retape.suites.results import Label
from retape.traces.trace import PartialTables, Tables, TracedStep

Text = str | int | float  # a number only where it is spelt as it was typed


class CallMade(NamedTuple):
    step: int
    name: str
    arguments: Any

    def __str__(self) -> str:
        return f"{self.name}({compact(self.arguments)[:200]})"


class Spoken(NamedTuple):
    """One turn: the user's input, the agent's answer, and where its steps begin."""

    input: str
    answer: str
    first: int


class Observed(NamedTuple):
    """What the agent did in one turn, or in the whole scenario."""

    steps: dict[int, TracedStep]  # by position in the trace
    answer: str
    state: Tables
    partial_state: PartialTables = {}
    whole_run: Sequence[TracedStep] = ()  # if `steps` are only one turn's
    earlier_answers: Sequence[str] = ()  # if `steps` are the whole scenario's
    turns: Sequence[Spoken] = ()  # of the whole run
    reads: Mapping[str, Sequence[str]] = {}  # by upstream, the calls that retape.yaml says change nothing
    stand_ins: Mapping[str, set[str]] = {}  # what the scrubber makes of each value that is looked for
    sent_in: Mapping[str, Sequence[int]] = {}  # the steps that had each private value before they were scrubbed
    personal: StandIns = StandIns()  # to compare a scenario's values with those of the trace

    @property
    def answers(self) -> list[str]:
        return [*self.earlier_answers, self.answer]

    @property
    def last(self) -> int | None:
        return max(self.steps, default=None)

    @property
    def tool_calls(self) -> list[CallMade]:
        """The calls in the model's finished answers, and any call of a named tool that the model did not ask for."""
        return [CallMade(call.step, call.name, call.arguments) for call in calls_in(self.steps) if call.whole]


class Unmet(NamedTuple):
    label: Label
    step: int | None
    message: str
    unknown: bool = False  # it may have been met, but there is no telling


def listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]
