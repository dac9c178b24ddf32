"""What an exploration found, in words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retape.base.wording import plural
from retape.fault_profiles.aiming import PlannedFault
from retape.fault_profiles.fault import Effect
from retape.fault_profiles.faults import FAULTS
from retape.suites.results import Explored, Report, Result

_OUTCOMES = ("passed", "failed", "unrecorded")
_MOST_NAMED = 5


class Cause(NamedTuple):
    heading: str
    results: list[Result]


def _route(planned: PlannedFault) -> str:
    """The call, whichever record it is about."""
    return re.sub(r"(?<=/)(?!v\d+\b)[^/\s]*\d[^/\s]*", "{id}", planned.call.partition("?")[0]) or planned.request


def _spoils_data(planned: PlannedFault) -> bool:
    fault = FAULTS.all().get(planned.fault)
    return fault is not None and fault.effect is Effect.ALTERS and fault.acts_on_results()


def _some(names: Sequence[str], joining: str = "and") -> str:
    *rest, last = [*names[:_MOST_NAMED], *[f"{len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)]
    return f"{', '.join(rest)} {joining} {last}" if rest else last


def causes(report: Report) -> list[Cause]:
    """One bug fails many plans: those that go wrong in one way, after the same kind of harm to the same calls."""
    groups: defaultdict[object, list[Result]] = defaultdict(list)
    for result in report.results:
        if result.outcome == "failed":
            harm = tuple((_route(each), _spoils_data(each)) for each in result.plan or ())
            groups[result.label, harm, result.label == "finding" and result.message.partition(":")[0]].append(result)
    found = []
    for results in sorted(groups.values(), key=lambda each: (len(each[0].plan or ()), -len(each))):
        steps = zip(*(result.plan or () for result in results), strict=True)
        harms = [f"{_some(sorted({each.fault for each in step}), 'or')} on {_route(step[0])}" for step in steps]
        after = f"after {', then '.join(harms)}" if harms else "without any fault, so nothing was explored"
        scenarios = plural(len({result.id for result in results}), "scenario")
        heading = f"{str(results[0].label).replace('_', ' ')} {after} ({plural(len(results), 'run')}, {scenarios})"
        found.append(Cause(heading, results))
    return found


def _size(size: int) -> str:
    return plural(size, "fault") if size else "no fault"


def table(report: Report, explored: Explored) -> list[list[str]]:
    rows = [["plans with", "tried", "survived", "failed", "unrecorded", "untried"]]
    for size in range(explored.depth + 1):
        outcomes = Counter[str](result.outcome for result in report.results if len(result.plan or ()) == size)
        untried = sum(each.plans for each in explored.untried if each.size == size)
        if outcomes or untried:
            rows.append([_size(size), *map(str, (outcomes.total(), *(outcomes[each] for each in _OUTCOMES), untried))])
    return rows


def conclusion(report: Report, explored: Explored) -> Iterator[str]:
    yield from (f"Cause {number}: {cause.heading}" for number, cause in enumerate(causes(report), 1))
    if untried := explored.untried:
        kinds, size = sum((Counter(each.faults) for each in untried), Counter[str]()), max(e.size for e in untried)
        what = f" ({_some([f'{count} {kind}' for kind, count in kinds.most_common()])})" if kinds else ""
        larger = f", and every plan with {_size(size + 1)} or more" * (size < explored.depth)
        yield (
            f"Left untried by {'the interruption' if report.interrupted else '--budget'}: "
            f"{plural(sum(each.plans for each in untried), 'plan')} with {_size(size)}{what} "
            f"in {_some(sorted({each.id for each in untried}))}{larger}."
        )
    outcomes = Counter[str](result.outcome for result in report.results if result.plan)
    unit = "place" if explored.depth == 1 else "plan"
    yield "{} tried: {} survived, {} failed, {} unrecorded.".format(
        plural(outcomes.total(), unit), *(outcomes[each] for each in _OUTCOMES)
    )
    is_sure = all(result.outcome == "passed" and not result.missed for result in report.results)
    if outcomes and is_sure and not untried and not report.interrupted:
        together = f", and every {'pair' if explored.depth == 2 else f'{explored.depth} together'}" * (
            explored.depth > 1
        )
        scenarios = plural(len({result.id for result in report.results}), "scenario")
        yield f"In {scenarios}, the agent survives every single fault of {explored.faults}{together}."
