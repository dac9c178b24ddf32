"""Plays recorded episodes against a world, and compares each answer with the recorded one."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from retape.base.dice import Dice
from retape.worlds import forms
from retape.worlds.answering import answers, effects, pages
from retape.worlds.answering.scenes import scene_of
from retape.worlds.episodes import Episode, Seen
from retape.worlds.file import Place, Route
from retape.worlds.rules.builtins import seconds_of
from retape.worlds.state import StartTable, State
from retape.worlds.values import UnknownError, differences, same


class Played(NamedTuple):
    seen: Seen
    state: State  # before the call
    writes: tuple[str, ...]  # the routes of the writes before it
    miss: str = ""  # why the world had no answer
    rule: str = ""
    wrong: tuple[tuple[Place, Any, Any], ...] = ()  # each place, with what the world said and what was recorded


def play(
    episode: Episode,
    routes: Mapping[str, Route],
    start: Mapping[str, StartTable],
    clock: float,
    *,
    informed: bool,
    repeats: dict[str, Played] | None = None,
) -> Iterator[Played]:
    """With `informed`, the world is told each recorded answer afterwards. Otherwise it goes on as it would in a run.

    `repeats` may be shared by episodes that have the same routes, so that each read of the start is worked out once.
    """
    state, writes = State(start, Dice(), clock), tuple[str, ...]()
    for seen in episode:
        route, before = routes.get(seen.route), state
        if route is None:
            if not seen.lost:
                yield Played(seen, before, writes, "no recording has this route")
            if not seen.question.reads:
                effects.lose_track_of_unknown(seen.question, state := state.copy())
            continue
        is_repeatable = not (
            route.writes or state.changed or state.writes or (route.listing and route.listing.paging.cursor)
        )
        name = f"{seen.route} {seen.inputs}" if is_repeatable else ""
        if repeats and (earlier := repeats.get(name)) and earlier.seen.reply == seen.reply:
            yield earlier._replace(seen=seen, state=state)
            continue
        after = None
        if not seen.lost:
            played, after = _played(seen, route, state, writes)
            if repeats is not None and is_repeatable and not (played.miss or played.wrong):
                repeats[name] = played
            yield played
            if not (route.writes or played.miss or played.wrong or (route.listing and route.listing.paging.cursor)):
                continue
        scene = scene_of(route, seen.question, state)
        if route.writes and not seen.question.reads and (seen.lost or (played.miss and not informed)):
            if route.is_obscure:
                effects.lose_track_of_unknown(seen.question, state := state.copy())
            else:
                effects.lose_track(seen.route, route, scene, state := state.copy())
            writes += (seen.route,)
        elif not (seen.failed or seen.lost):
            pages.note_cursors(route, seen.inputs, seen.reply, scene)
            if route.writes:
                if after and played.rule == "answer":  # the rules have done the write already
                    effects.observe(route, seen.reply, scene, state := after)
                else:
                    effects.follow(seen.route, route, seen.question, seen.reply, scene, state := state.copy())
                writes += (seen.route,)
            elif informed and (played.miss or played.wrong):
                effects.observe(route, seen.reply, scene, state := state.copy())


def _played(seen: Seen, route: Route, state: State, writes: tuple[str, ...]) -> tuple[Played, State | None]:
    """With the state that the world's answer leaves."""
    real = seen.reply
    made = (
        next(effects.records_in(route, real, scene_of(route, seen.question, state)), None)
        if route.writes and route.table and not seen.failed
        else None
    )
    state.now = max(state.now, seen.at - 2) if abs(state.now - seen.at) < 86400 else state.now
    try:
        said = answers.answer(seen.route, route, seen.question, seen.inputs, state, made and made[1])
    except UnknownError as error:
        return Played(seen, state, writes, str(error)), None
    if said.reply[:2] == real[:2] and same(said.reply.body, real.body):
        return Played(seen, state, writes, rule=said.rule), said.state
    compared = [
        {
            "status": each.status,
            "headers": {k: v for k, v in each.headers.items() if k != forms.PYTHON and v != {}},
            "body": each.body,
        }
        for each in (said.reply, real)
    ]
    wrong = differences(
        compared[0], compared[1], lambda value: state.had_time(value) and abs((seconds_of(value) or 0) - seen.at) > 2
    )
    if seen.is_login and not route.table:  # its token and its times are new each time
        wrong = [each for each in wrong if each[0] == ("status",) or type(each[1]) is not type(each[2])]
    if wrong and route.listing and said.rule.startswith("recorded"):  # a service may make up another cursor each time
        tokens = [token for each in (said.reply, real) for token, _ in pages.tokens_in(route, each) if len(token) > 8]
        wrong = [each for each in wrong if _without(each[1], tokens) != _without(each[2], tokens)]
    return Played(seen, state, writes, rule=said.rule, wrong=tuple(wrong)), said.state


def _without(value: Any, tokens: list[str]) -> Any:
    for token in tokens if isinstance(value, str) else ():
        value = value.replace(token, "").replace(quote_plus(token), "")
    return value
