"""What else differs between two sweeps. It may explain a change, and fails nothing."""

from collections import Counter
from collections.abc import Iterator

from msgspec import UNSET

from retape.suites.results import Result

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


def lines(before: list[Result], now: list[Result]) -> Iterator[str]:
    old_ids, new_ids = ({result.id for result in side} for side in (before, now))
    if new_ids - old_ids:
        yield f"new, and not compared: {some(new_ids - old_ids)}"
    before, now = ([result for result in side if result.id in old_ids & new_ids] for side in (before, now))
    for key in _DESCRIBED:
        old, new = (_values(side, key) for side in (before, now))
        if old != new:
            yield f"{key} differs: {some(old - new)} → {some(new - old)}"
    then, today = ({(r.id, r.manifest.cassette_sha256) for r in side} for side in (before, now))
    if changed := {id for id, _ in then ^ today}:
        yield f"the cassette differs for {some(changed)}"
    met_before, met_now = (Counter(kind for result in side for kind in result.faults_met) for side in (before, now))
    kinds = [
        f"{kind} {met_before[kind]} → {met_now[kind]}"
        for kind in sorted(met_before | met_now)
        if met_before[kind] != met_now[kind]
    ]
    if kinds:
        yield f"the faults met differ: {', '.join(kinds)}"


def _values(results: list[Result], key: str) -> set[str]:
    values: set[str] = set()
    for value in (getattr(result.manifest, key) for result in results):
        items = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
        values.update(
            str(item)[: 12 if "sha" in key else None] for item in (items if isinstance(items, list) else [items])
        )
    return values - {"None", str(UNSET)}


def some(values: set[str]) -> str:
    return ", ".join(sorted(values)[:5]) + ", …" * (len(values) > 5) or "nothing"
