"""Replaying until the rules settle, and what is left over."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from retape.calibration import foresight, fresh_values
from retape.calibration.evidence import Evidence
from retape.calibration.reasons import Reason
from retape.calibration.replays import Agent, Replay
from retape.cassettes.matching import suggestions
from retape.cassettes.matching.suggestions import Rule
from retape.cassettes.matching.volatile import FOLDERS, NOW
from retape.sandbox.settings import Settings

Proposal = dict[Rule, Reason]
_MOST_TRIES = 5
# In every replay, or a recorded reply would send the agent to edit the files of the folder where it was recorded.
_ALWAYS = [("volatile", kind) for kind in FOLDERS]
_AT_FIRST = [("volatile", kind) for kind in (NOW, "uuid", "tmp_path")]  # so that replies echo this run's values


class Calibration(NamedTuple):
    rules: Proposal
    last: Replay  # under those rules
    doubts: list[str]
    only_first_fitted: bool  # so a replay seems to change what the next one starts from


def _caller_fields(evidence: Evidence) -> Iterator[tuple[Rule, Reason]]:
    for _, _, difference, today in evidence.changes:
        if rule := suggestions.field_rule(difference, today):
            yield rule, Reason(difference.place, str(difference.recorded))


# Each looks at what the earlier ones have left.
_FINDERS: list[Callable[[Evidence], Iterable[tuple[Rule, Reason]]]] = [
    _caller_fields,
    foresight.reports,
    foresight.rules,
    fresh_values.times,
    fresh_values.rules,
    fresh_values.fields,
]


def _implied(settings: Settings) -> list[Rule]:
    return [("volatile", NOW)] if settings.is_in_process else []


def _propose(replays: list[Replay], settings: Settings, *, hopeful: bool) -> Proposal:
    implied = _implied(settings)
    evidence, proposal = Evidence(replays, settings, implied, hopeful=hopeful), Proposal()
    for find in _FINDERS:
        found = Proposal()
        for rule, reason in find(evidence):
            if rule not in (*proposal, *implied) and rule[1] not in getattr(settings.config.match, rule[0]):
                found.setdefault(rule, reason)
        if found:
            proposal, evidence = proposal | found, evidence.under(found)
    return proposal


async def calibrate(agent: Agent, starting: Callable[[int], None]) -> Calibration:
    """`starting` is told the number of each replay."""
    replays: list[Replay] = []

    async def replay(rules: Iterable[Rule]) -> None:
        starting(len(replays) + 1)
        replays.append(await agent.replay([*_ALWAYS, *rules]))

    await replay(_AT_FIRST)
    tried, hoped = Proposal(), _propose(replays, agent.settings, hopeful=True)
    while replays[0].asked and len(replays) < _MOST_TRIES and (not replays[1:] or tried.keys() != hoped.keys()):
        await replay(hoped)
        tried, hoped = hoped, _propose(replays, agent.settings, hopeful=True)
    rules = _propose(replays, agent.settings, hopeful=False) if replays[1:] else {}
    if rules.keys() != tried.keys():
        await replay(rules)
    settings = agent.settings
    covered = Evidence(replays, settings, [*rules, *_implied(settings)])
    doubts = list(foresight.doubts(covered))
    if not settings.is_in_process or settings.config.in_process.clock == "real":  # otherwise no other day ever comes
        doubts += foresight.computed_days(Evidence(replays, settings, (rule for rule in rules if rule[1] != NOW)))
    changed = {change.replay for change in covered.changes}
    only_first = bool(changed) and 0 not in changed and len(replays[0].asked) >= len(replays[-1].asked)
    return Calibration(rules, replays[-1], list(dict.fromkeys(doubts)), only_first)
