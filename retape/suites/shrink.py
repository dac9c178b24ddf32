"""From a failing seed to the few faults that it takes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from retape.errors import RetapeError
from retape.fault_profiles.fault import Fault
from retape.fault_profiles.plans import Exactly, Place
from retape.suites.sweep import Performer
from retape.suites.trial import Trial, TrialOutput


class Shrunk(NamedTuple):
    before: int  # how many faults the seed brought
    done: TrialOutput  # the run with only those that matter
    rules: list[dict[str, Any]]
    tried: int
    unrecorded: list[str]  # the subsets that could not be judged


async def shrink(trial: Trial, rules: Sequence[Fault], fixed: int, performer: Performer) -> Shrunk:
    """Leave out faults until none can go. The first `fixed` rules are the scenario's own, and stay."""
    first = await performer(trial)
    if first.result.outcome != "failed":
        raise RetapeError(
            f"{trial.task.id} is {first.result.outcome} under seed {trial.seed}: "
            f"there is no failure to shrink. {first.result.message}"
        )
    tried: dict[frozenset[Place], TrialOutput] = {}

    def struck(done: TrialOutput) -> list[Place]:
        return [place for place in done.struck if place.rule >= fixed]

    async def failing(places: Sequence[Place]) -> TrialOutput | None:
        if (only := frozenset(places)) not in tried:
            tried[only] = await performer(trial._replace(exactly=Exactly(only, fixed)))
        return tried[only] if tried[only].result.outcome == "failed" else None

    if await failing([]):
        raise RetapeError(f"{trial.task.id} fails without any fault: {tried[frozenset()].result.message}")
    best = first
    while len(places := struck(best)) > 1:
        # One fault alone is the usual cause, and the likeliest to have been recorded.
        singles = [[place] for place in places]
        for subset in [*singles, *([other for other in places if other != place] for place in places)]:
            if smaller := await failing(subset):
                best = smaller
                break
        else:
            break
    calls: defaultdict[int, list[int]] = defaultdict(list)
    for place in struck(best):
        calls[place.rule].append(best.struck[place])
    unrecorded = [
        " + ".join(sorted(rules[t.rule].kind for t in only))
        for only, done in tried.items()
        if done.result.outcome == "unrecorded"
    ]
    return Shrunk(
        len(struck(first)), best, [_explicit(rules[n], calls[n]) for n in sorted(calls)], len(tried), unrecorded
    )


def _explicit(fault: Fault, calls: list[int]) -> dict[str, Any]:
    """The rule keeps its name and `when`, so the seed makes the same choices within the fault."""
    rule = {key: value for key, value in msgspec.to_builtins(fault).items() if key not in ("rate", "attempts")}
    plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(rule | {"calls": sorted(calls)}))
    return plain
