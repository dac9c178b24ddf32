"""What the baseline ran and this sweep did not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import UNSET

from retape.base.wording import plural
from retape.suites.gate.differences import some
from retape.suites.gate.pairs import Line, by_kind
from retape.suites.results import Result, Subset

_ADVICE = {
    "": "Ask for a part of the suite with --id or --tag, or write the baseline again.",
    "faulted": "Give the baseline's --faults.",
    "explored": "The baseline was written by `retape explore`.",
}


def lines(before: list[Result], now: list[Result], subsets: Sequence[Subset]) -> Iterator[Line]:
    earlier, present = by_kind(before), by_kind(now)
    ids, orders = {result.id for result in now}, {result.order for result in now}
    plans_picked = _only_plans(now) and not _only_plans(before)
    vanished: defaultdict[str, set[str]] = defaultdict(set)
    left_out, not_repeated = set(), 0
    for (id, kind), runs in earlier.items():
        if (id, kind) in present:
            not_repeated += sum(run.order not in orders for run in runs)
        elif not plans_picked and (not subsets or id in ids or any(_asks_for(each, runs[0]) for each in subsets)):
            vanished[kind if id in ids else ""].add(id)
        elif id not in ids:
            left_out.add(id)
    for what, these in sorted(vanished.items()):
        gone = f"every {what} run has vanished from" if what else "vanished since the baseline:"
        yield Line(f"{gone} {some(these)}. {_ADVICE.get(what, '')}".strip(), fails=True)
    if _disarmed([run for run in before if run.id in ids], now):
        yield Line("the fault profile has changed, and no faulted run meets a fault any more", fails=True)
    if left_out:
        yield Line(f"not asked for, and not compared: {some(left_out)}")
    if not_repeated:
        yield Line(f"not compared: {plural(not_repeated, 'run')} of the baseline whose seed or plan did not run now")


def _disarmed(before: list[Result], now: list[Result]) -> bool:
    """Faulted runs that can meet no fault are as good as gone."""
    old, new = ([run for run in side if not run.clean and not run.plan] for side in (before, now))
    changed = {run.manifest.faults_sha256 for run in old} != {run.manifest.faults_sha256 for run in new}
    met_before = any(run.faults_met or run.outcome == "unrecorded" for run in old)
    return bool(new) and changed and met_before and not any(run.faults_met for run in new)


def _only_plans(results: list[Result]) -> bool:
    """Whether they come from `retape test --plan`."""
    return bool(results) and all(result.plan for result in results)


def _asks_for(subset: Subset, earlier: Result) -> bool:
    """Whether the subset would hold this scenario, if it were still as it was in the baseline."""
    if (subset.ids and earlier.id not in subset.ids) or earlier.id in subset.in_other_shards:
        return False
    if earlier.tags is UNSET:  # earlier releases did not keep them
        return earlier.id not in subset.unmatched
    return not subset.tags or not set(subset.tags).isdisjoint(earlier.tags)
