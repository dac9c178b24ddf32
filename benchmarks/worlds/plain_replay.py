"""What the training cassettes can answer without a world.

A run takes one cassette. To be generous, each episode is replayed on all of them at once, and a call counts as answered
if any answers it. Of several, the one that has replayed most of the episode's writes is taken.
"""

import json
from dataclasses import dataclass

from tests.support.side_by_side.episodes import Call, Client, Step
from tests.support.side_by_side.judging import Judge, Verdict
from tests.support.side_by_side.renaming import Renaming


def _key(call: Call) -> str:
    return json.dumps([call.method, call.path, call.query, call.body], sort_keys=True)


@dataclass
class _Replay:
    cassette: str
    recorded: set[str]  # other calls would miss, so they are not sent
    renaming: Renaming
    opened: tuple[dict[str, str], Client] | None = None
    writes: int = 0

    def judge(self, step: Step, judge: Judge) -> list[str] | None:
        call = self.renaming.translate(step.call)
        if _key(call) not in self.recorded:
            return None
        self.opened = self.opened or judge.open(cassette=self.cassette, mode="replay")
        answer = self.opened[1].send(call)
        if answer.missed:
            return None
        self.writes += call.write
        return self.renaming.differences(step.answer, answer)


def play(
    judge: Judge, at_start: set[tuple[str, str]], cassettes: dict[str, list[Step]], steps: list[Step]
) -> list[Verdict]:
    replays = [
        _Replay(name, {_key(step.call) for step in recorded}, Renaming(judge.generated, at_start))
        for name, recorded in cassettes.items()
    ]
    verdicts = []
    for step in steps:
        results = [each.judge(step, judge) for each in sorted(replays, key=lambda each: -each.writes)]
        first = next((result for result in results if result is not None), None)
        verdicts.append(Verdict(step.call, first, "no cassette has this call in this state"))
    for each in replays:
        if each.opened:
            judge.server.close(each.opened[0])
    return verdicts
