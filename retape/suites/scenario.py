"""A task with expectations, as people write it."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from retape.base.dice import Dice
from retape.base.documents import Strict
from retape.base.fakes import Fakes
from retape.base.json_values import compact
from retape.config import Collection, Count, Mock
from retape.fault_profiles.profiles import Profile
from retape.sandbox.sources.state import fake_value

Text = str | int | float  # YAML reads an unquoted 42 as a number
Score = Annotated[float, Meta(ge=1, le=5)]


class ExpectedCall(Strict, frozen=True):
    name: str
    arguments: dict[str, Any] = {}


class Tally(Strict, frozen=True):
    """How many records have these fields; without `count`, at least one."""

    where: dict[str, Any] = {}
    count: Count | None = None


class Expectations(Strict, frozen=True, kw_only=True):
    expected_tools: list[str | ExpectedCall] | None = None
    forbidden_tools: str | list[str] = []
    expected_answer: Text | None = None
    expected_answer_contains: Text | list[Text] = []
    forbidden_phrases: Text | list[Text] = []
    expected_state: dict[str, dict[str, Tally | list[dict[str, Any]]]] = {}
    max_steps: Count | None = None
    max_tokens: Count | None = None
    judge_score_min: Score | dict[str, Score] | None = None
    check: str | list[str] = []

    def __post_init__(self) -> None:
        if isinstance(self.check, str) and not shlex.split(self.check):
            raise ValueError("`check` needs a command")

    @property
    def expects_anything(self) -> bool:
        stated = (getattr(self, name) for name in Expectations.__struct_fields__)
        return self.expected_tools is not None or any(value not in (None, [], {}) for value in stated)


class Turn(Expectations, frozen=True, kw_only=True):
    input: Text


class Scenario(Expectations, frozen=True, kw_only=True):
    id: str | int
    input: Text | None = None
    turns: list[Turn] = []
    tags: str | list[Text] = []
    group: str | None = None
    cassette: str | None = None
    faults: str | Profile | None = None
    mocks: tuple[Mock, ...] = ()
    state: dict[str, dict[str, Collection | None]] = {}
    vars: dict[str, Any] = {}
    rubric: str | dict[str, str] | None = None
    samples: Annotated[int, Meta(ge=1, le=100)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not str(self.id).strip() or not str(self.id).isprintable():
            raise ValueError("`id` must be one line of text")
        if (self.input is None) == (not self.turns):
            raise ValueError("give either `input` or `turns`")
        if not any(each.expects_anything for each in (self, *self.turns)):
            raise ValueError("it expects nothing, so it could never fail. Add an expectation, such as `expected_tools`")

    def variant(self, seed: int) -> "Scenario":
        """The scenario with this seed's value of each of its `vars` in place of `{{ name }}`."""
        if not self.vars:
            return self
        values = {name: fake_value(source, Dice(seed, "vars", name), Fakes()) for name, source in self.vars.items()}
        mention = re.compile(rf"\{{\{{\s*({'|'.join(map(re.escape, values))})\s*\}}\}}")

        def fill(value: Any, *, typed: bool = False) -> Any:
            if isinstance(value, dict):
                return {key: fill(item, typed=typed or key in _TYPED) for key, item in value.items()}
            if isinstance(value, list | tuple):
                return [fill(item, typed=typed) for item in value]
            if not isinstance(value, str):
                return value
            if typed and (whole := mention.fullmatch(value)):
                return values[whole[1]]
            return mention.sub(lambda m: text if isinstance(text := values[m[1]], str) else compact(text), value)

        return msgspec.convert(fill(msgspec.to_builtins(self)), Scenario)


_TYPED = ("arguments", "json", "records", "expected_state")  # where a number must stay a number


def listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]


class Task(NamedTuple):
    """A scenario, with what it refers to resolved."""

    scenario: Scenario
    file: Path
    line: int
    cassette: Path
    profile: Profile
    rubric: dict[str, str]

    @property
    def id(self) -> str:
        return str(self.scenario.id)
