"""A task with expectations, as people write it."""

import re
import shlex
from functools import cache
from inspect import cleandoc
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, structs

from retape.base.dice import Dice
from retape.base.documents import Strict, with_fields
from retape.base.fakes import Fakes
from retape.base.json_values import compact
from retape.base.spelling import Unquoted
from retape.config import Collection, Mock
from retape.fault_profiles.profiles import Profile, profile_type
from retape.sandbox.sources.state import fake_value
from retape.suites.expectations import EXPECTATIONS
from retape.suites.expectations.observed import Text

Score = Annotated[float, Meta(ge=1, le=5)]


class Expectations(Strict, frozen=True, kw_only=True):
    """Each registered expectation is a key too. `scenario_type` adds those."""

    judge_score_min: Score | dict[str, Score] | None = None
    check: str | list[str] = []

    def __post_init__(self) -> None:
        if isinstance(self.check, str) and not shlex.split(self.check):
            raise ValueError("`check` needs a command")

    @property
    def expected(self) -> dict[str, Any]:
        """The registered expectations that are stated here, with their values."""
        return {name: value for name in EXPECTATIONS.all() if (value := getattr(self, name, None)) is not None}

    @property
    def expects_anything(self) -> bool:
        stated = (*self.expected.values(), self.judge_score_min, self.check)
        return "expected_tools" in self.expected or any(value not in (None, [], {}) for value in stated)


class Turn(Expectations, frozen=True, kw_only=True):
    """One message to the agent, and what is expected of its answer."""

    input: Text


class Scenario(Expectations, frozen=True, kw_only=True):
    """A task for the agent, and what is expected of it."""

    id: str | int
    input: Text | None = None
    turns: list[Turn] = []
    tags: str | list[Text] = []
    group: str | None = None
    share: Annotated[float, Meta(ge=0, le=1)] | None = None  # of real traffic
    cassette: str | None = None
    world: str | None = None
    faults: str | Profile | None = None
    mocks: tuple[Mock, ...] = ()
    state: dict[str, dict[str, Collection | None]] = {}
    vars: dict[str, Any] = {}
    rubric: str | dict[str, str] | None = None
    samples: Annotated[int, Meta(ge=1, le=100)] | None = None
    keeps_goal: Annotated[bool | str, Meta(description="The judge looks for goal drift. Text states the goal.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not str(self.id).strip() or not str(self.id).isprintable():
            raise ValueError("`id` must be one line of text")
        if (self.input is None) == (not self.turns):
            raise ValueError("give either `input` or `turns`")
        if not self.keeps_goal and not any(each.expects_anything for each in (self, *self.turns)):
            raise ValueError("it expects nothing, so it could never fail. Add an expectation, such as `expected_tools`")

    @property
    def conversation(self) -> list[Turn]:
        return self.turns or [Turn(input="" if self.input is None else self.input)]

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
                return chosen.data if isinstance(chosen := values[whole[1]], Unquoted) else chosen
            return mention.sub(lambda m: _as_text(values[m[1]]), value)

        return msgspec.convert(fill(self._without_vars()) | {"vars": self.vars}, type(self))

    def _without_vars(self) -> Any:
        return msgspec.to_builtins(structs.replace(self, vars={}))

    def __reduce__(self) -> tuple[Any, ...]:
        """Its class is made at run time, so another process must make its own."""
        return _from_builtins, (self._without_vars() | {"vars": self.vars},)


def _as_text(value: Any) -> str:
    if isinstance(value, Unquoted):
        return value.text
    return value if isinstance(value, str) else compact(value)


def _from_builtins(value: Any) -> Scenario:
    return msgspec.convert(value, scenario_type())


def scenario_type() -> type[Scenario]:
    """The type to read a scenario as. It has a key for each expectation, and takes each fault, that is registered."""
    return _scenario_of(tuple(EXPECTATIONS.all()), profile_type())


@cache
def _scenario_of(names: tuple[str, ...], profile: Any) -> type[Scenario]:
    keys = {}
    for name in names:
        check, takes = EXPECTATIONS.all()[name]
        keys[name] = Annotated[takes | None, Meta(description=cleandoc(check.__doc__ or name))], None
    turn: Any = with_fields(Turn, **keys)
    return with_fields(Scenario, turns=(list[turn], []), faults=(str | profile | None, None), **keys)


_TYPED = ("arguments", "json", "records", "expected_state")  # where a number must stay a number


class Task(NamedTuple):
    """A scenario, with what it refers to resolved."""

    scenario: Scenario
    file: Path
    line: int
    cassette: Path
    profile: Profile
    rubric: dict[str, str]

    @property
    def world(self) -> Path | None:
        return self.file.parent / self.scenario.world if self.scenario.world else None

    @property
    def id(self) -> str:
        return str(self.scenario.id)
