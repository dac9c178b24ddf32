"""What an agent did in a run, beyond what the trace shows. With the trace, it is all that scoring needs."""

from typing import Literal

from msgspec import Struct

from retape.traces.trace import PartialTables, Tables


class TurnTaken(Struct, omit_defaults=True):
    """The agent's answer to one turn, the positions of its steps in the trace, and the state after them."""

    answer: str
    first: int
    end: int
    state: Tables = {}
    partial_state: PartialTables = {}


class Conduct(Struct, omit_defaults=True):
    """The turns that were taken. With a `label`, the last one ended in that `problem`."""

    turns: list[TurnTaken]
    label: Literal["crash", "limit", "miss"] | None = None
    problem: str = ""
    refusals: list[str] = []  # why requests missed or were blocked
    unreached: list[str] = []  # the planned faults that did not strike
