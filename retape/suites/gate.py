"""Compares a sweep with an earlier one, scenario by scenario."""

from collections import Counter
from collections.abc import Iterator
from math import sqrt
from statistics import fmean, stdev
from typing import Any, NamedTuple

from msgspec import UNSET

from retape.base.wording import plural
from retape.suites import figures, reports
from retape.suites.results import Gate, Result

_DESCRIBED = (
    "retape",
    "faker",
    "faults",
    "faults_sha256",
    "config_sha256",
    "models",
    "temperatures",
    "clients",
    "labels",
    "on_miss",
    "world_sha256",
)
Pairs = dict[str, tuple[list[Result], list[Result]]]


class Bounds(NamedTuple):
    drop: float  # points
    tokens: float | None  # percent
    latency: float | None


def compare(before: list[Result], now: list[Result], bounds: Bounds) -> Gate:
    earlier, lines, passed, compared = figures.sections(before), [], True, False
    for name, results in figures.sections(now).items():
        old, new = figures.by_scenario(earlier.get(name, [])), figures.by_scenario(results)
        if not (pairs := {id: (old[id], new[id]) for id in sorted(old.keys() & new.keys())}):
            lines.append(f"{name}: no scenario was scored in both")
            continue
        compared = True
        for held, line in _judged(pairs, bounds):
            passed &= held
            lines.append(f"{name}: {line}")
    known = {result.id for result in before}
    if broken := {r.id for r in now if r.id not in known and r.clean and r.outcome == "failed"}:
        passed = False
        lines.append(f"new, and failing without any fault: {_some(broken)}")
    return Gate(passed and compared, [*lines, *_differences(before, now)])


def _rate(results: list[Result]) -> float:
    return 100 * figures.passes(results) / len(results)


def _judged(pairs: Pairs, bounds: Bounds) -> Iterator[tuple[bool, str]]:
    changes = {id: _rate(new) - _rate(old) for id, (old, new) in pairs.items()}
    change = fmean(changes.values())
    margin = (
        figures.student(len(changes) - 1) * stdev(changes.values()) / sqrt(len(changes)) if len(changes) > 1 else 100
    )
    held = -change <= bounds.drop + 1e-9
    noise = f"{'within' if abs(change) <= margin else 'beyond'} noise (±{margin:.1f})"
    verdict = "" if held else f"; the most it may drop is {bounds.drop:g}"
    yield held, f"success changed by {change:+.1f} points over {plural(len(pairs), 'scenario')}, {noise}{verdict}"
    yield from ((True, line) for line in _caveats(pairs))
    for id in sorted((id for id in changes if changes[id]), key=changes.__getitem__):
        yield True, f"  {id}: {_rate(pairs[id][0]):.0f}% → {_rate(pairs[id][1]):.0f}%"
    for name, bound in (("tokens", bounds.tokens), ("latency", bounds.latency)):
        old, new = (sum(fmean(getattr(r, name) or 0 for r in pair[side]) for pair in pairs.values()) for side in (0, 1))
        if old != new:
            rise = 100 * (new - old) / old if old else float("inf")
            held = bound is None or rise <= bound
            yield held, f"{name} changed by {rise:+.1f}%{'' if held else f'; the most it may rise is {bound:g}%'}"


def _caveats(pairs: Pairs) -> Iterator[str]:
    """What the two rates rest on."""
    sides = [[result for pair in pairs.values() for result in pair[side]] for side in (0, 1)]
    if any(shares := list(map(figures.simulated, sides))):
        yield f"simulated steps: {' → '.join(map(reports.share, shares))}"
    if any(counts := [len(figures.missed(side)) for side in sides]):
        yield f"runs scored with a miss: {' → '.join(map(str, counts))}"


def _differences(before: list[Result], now: list[Result]) -> Iterator[str]:
    old_ids, new_ids = ({result.id for result in side} for side in (before, now))
    for what, ids in (("only in the baseline", old_ids - new_ids), ("new", new_ids - old_ids)):
        if ids:
            yield f"{what}, and not compared: {', '.join(sorted(ids))}"
    before, now = ([result for result in side if result.id in old_ids & new_ids] for side in (before, now))
    for key in _DESCRIBED:
        old, new = (_values(side, key) for side in (before, now))
        if old != new:
            yield f"{key} differs: {_some(old - new)} → {_some(new - old)}"
    old, new = ({(r.id, r.manifest.cassette_sha256) for r in side} for side in (before, now))
    if changed := {id for id, _ in old ^ new}:
        yield f"the cassette differs for {_some(changed)}"
    met_before, met_now = (Counter(kind for result in side for kind in result.faults_met) for side in (before, now))
    kinds = [
        f"{kind} {met_before[kind]} → {met_now[kind]}"
        for kind in sorted(met_before | met_now)
        if met_before[kind] != met_now[kind]
    ]
    if kinds:
        yield f"the faults met differ: {', '.join(kinds)}"


def _values(results: list[Result], key: str) -> set[Any]:
    values: set[str] = set()
    for value in (getattr(result.manifest, key) for result in results):
        items = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
        values.update(
            str(item)[: 12 if "sha" in key else None] for item in (items if isinstance(items, list) else [items])
        )
    return values - {"None", str(UNSET)}


def _some(values: set[Any]) -> str:
    return ", ".join(sorted(values)[:5]) + ", …" * (len(values) > 5) or "nothing"
