"""A trial is a few calls that may settle something. It is rehearsed on the world, and sent only if that misses."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from retape.base.dice import Dice
from retape.base.json_values import digest
from retape.worlds import forms
from retape.worlds.answering import answers
from retape.worlds.episodes import Seen
from retape.worlds.probing.knowledge import Knowledge
from retape.worlds.probing.requests import parts_of
from retape.worlds.questions import Question, inputs_of, split_name
from retape.worlds.state import State
from retape.worlds.values import UnknownError, plain

Inputs = Mapping[str, Any]
Ask = Callable[[str, Inputs], Seen]  # takes a route's name


class NoAnswerError(Exception):
    """The call was not sent, or its answer teaches nothing. The trial ends there."""


class Trial(NamedTuple):
    rank: int  # the lowest is sent first
    route: str
    topic: str  # of the trials on one route and topic, a few may settle the rest
    details: Any
    run: Callable[[Ask], object]

    @property
    def id(self) -> str:
        return digest([self.route, self.topic, self.details])


def one_call(rank: int, route: str, topic: str, inputs: Inputs) -> Trial:
    return Trial(rank, route, topic, inputs, partial(_call, route, inputs))


def _call(route: str, inputs: Inputs, ask: Ask) -> None:
    ask(route, inputs)


def is_settled(trial: Trial, known: Knowledge) -> bool:
    """Whether the world answers every call of the trial."""
    state = State(known.start, Dice(), known.service.clock)

    def ask(name: str, inputs: Inputs) -> Seen:
        nonlocal state
        if (route := known.service.routes.get(name)) is None:
            raise UnknownError
        question = Question(*split_name(name), parts_of(inputs), not route.writes)
        reply, state, _ = answers.answer(name, route, question, inputs_of(question.parts), state)
        reply = reply._replace(headers=plain(reply.headers), body=plain(reply.body))
        return Seen("", state.now, question, reply, forms.is_error(reply), False, name, dict(inputs))

    try:
        trial.run(ask)
    except UnknownError:
        return False
    except NoAnswerError:
        pass
    return True
