"""The map of `retape explore`: each scenario's calls against the faults that were tried."""

from collections import Counter
from collections.abc import Mapping

from retape.base.groups import grouped
from retape.fault_profiles.aiming import PlannedFault
from retape.suites.exploring import summary
from retape.suites.results import Explored, Report, Result
from retape.traces.trace import Trace
from retape.viewer.model.run import Json


def struck_step(result: Result, trace: Trace | None) -> int | None:
    """Where the last fault of the run's plan struck."""
    if not (result.plan and trace):
        return None
    last = result.plan[-1]
    met = [
        (number, fault.rule)
        for number, step in enumerate(trace.steps)
        for fault in (step.fault, *(step.result_faults or ()))
        if fault and fault.kind == last.fault
    ]
    # A scenario's own rule may be of the same kind, but it usually has a name or a `when`.
    named = [number for number, rule in met if rule == last.settings.get("name", last.fault)]
    return max(named or [number for number, _ in met], default=None)


def _call(planned: PlannedFault, *, is_ambiguous: bool) -> str:
    which = [planned.request[:8]] * is_ambiguous + [f"occurrence {planned.occurrence}"] * (planned.occurrence > 1)
    return (planned.call or "a request") + (f" ({', '.join(which)})" if which else "")


def _grid(plans: Mapping[int, list[PlannedFault]], steps: Mapping[int, int | None]) -> Json:
    """Plans that differ in their last fault only, by their result's number."""
    last = {number: plan[-1] for number, plan in plans.items()}
    faults = sorted({each.fault for each in last.values()})
    requests = Counter(call for call, _ in {(each.call, each.request) for each in last.values()})
    rows = []
    for numbers in grouped(last, lambda number: (last[number].request, last[number].occurrence)).values():
        planned = last[numbers[0]]
        rows.append(
            {
                "step": min((step for number in numbers if (step := steps[number]) is not None), default=None),
                "call": _call(planned, is_ambiguous=requests[planned.call] > 1),
                "cells": [[number for number in numbers if last[number].fault == fault] for fault in faults],
            }
        )
    rows.sort(key=lambda row: (row["step"] is None, row["step"] or 0))
    return {"after": list(map(str, next(iter(plans.values()))[:-1])), "faults": faults, "rows": rows}


def of(report: Report, explored: Explored, traces: Mapping[str, Trace]) -> Json:
    """A run is named by its position among the results."""
    results = report.results
    steps = {number: struck_step(each, traces.get(each.run)) for number, each in enumerate(results)}
    maps = []
    for (id, seed), numbers in grouped(steps, lambda number: (results[number].id, results[number].seed)).items():
        plans = {number: plan for number in numbers if (plan := results[number].plan)}
        beginnings = {number: tuple(each.identity for each in plan[:-1]) for number, plan in plans.items()}
        alike = grouped(plans, beginnings.__getitem__).values()
        maps.append(
            {
                "id": id,
                "seed": str(seed),
                "clean": [number for number in numbers if number not in plans],
                "grids": [_grid({number: plans[number] for number in these}, steps) for these in alike],
                "untried": sum(each.plans for each in explored.untried if each.id == id),
            }
        )
    positions = {each.order: number for number, each in enumerate(results)}
    causes = [
        {"heading": cause.heading, "runs": [positions[each.order] for each in cause.results]}
        for cause in summary.causes(report)
    ]
    return {"maps": maps, "causes": causes, "conclusion": list(summary.conclusion(report, explored))[len(causes) :]}
