"""Routes that differ only in their parent's name, as /projects/web/issues and /projects/api/issues do.

Each has its own records. What a call does to them is learned from the recordings of both, wherever one rule fits all.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import Any

from msgspec import structs

from retape.worlds.answering.scenes import OWN
from retape.worlds.episodes import Seen
from retape.worlds.file import Related, Route
from retape.worlds.learning.layout.drafts import plain_path
from retape.worlds.learning.layout.routes import identifiers
from retape.worlds.learning.layout.tables import Layout
from retape.worlds.learning.proposing import outcomes
from retape.worlds.learning.proposing.changes import with_changes
from retape.worlds.learning.proposing.templates import is_known
from retape.worlds.learning.walk import Evidence, Sample
from retape.worlds.rules.builtins import Scene
from retape.worlds.rules.expressions import source_of
from retape.worlds.state import StartTable, State

_SAMPLES = 5
_PASSED = re.compile(r"\b(?:path|query|body)(?:\.\w+|\[[^]]*\])*")


class _Mirror:
    """Swaps two parents' names, so that a call below one reads as a call below the other."""

    def __init__(self, one: str, other: str) -> None:
        (outer, _, own), theirs = one.rpartition("/"), other.rpartition("/")[2]
        before = "" if (last := outer.rpartition("/")[2]).startswith("{") else last
        self._names = {own: theirs, theirs: own}
        self._name = re.compile(rf"(?<={re.escape(before)}/)({re.escape(own)}|{re.escape(theirs)})(?![\w.-])")

    def __call__(self, value: Any) -> Any:
        if type(value) is str:
            return self._name.sub(lambda found: self._names[found[0]], value) if "/" in value else value
        if isinstance(value, dict):
            return {name: self(item) for name, item in value.items()}
        return [self(item) for item in value] if isinstance(value, list) else value

    def _by_table(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return dict(values) | {self(table): each for table, each in values.items()}

    def state(self, state: State) -> State:
        mirrored = state.copy()
        mirrored.start = self._by_table(state.start)
        mirrored.changed = {self(table): rows for table, rows in state.changed.items()}
        mirrored.blurred = {self(table): fields for table, fields in state.blurred.items()}
        mirrored.open = frozenset(map(self, state.open))
        return mirrored

    def scene(self, scene: Scene, roles: Mapping[str, str]) -> Scene:
        roles = {**roles, **{f"new_{theirs}": f"new_{own}" for theirs, own in roles.items()}}
        mirrored = {roles.get(name, name): self(value) for name, value in scene.items() if name[:1] != "$"}
        keys = {roles.get(name, name): each for name, each in scene["$keys"].items()}
        kept = {name: scene[name] for name in ("$at", "$key") if name in scene}
        return mirrored | kept | {"$keys": keys, "$state": self.state(scene["$state"])}

    def seen(self, seen: Seen) -> Seen:
        reply = seen.reply._replace(headers=self(seen.reply.headers), body=self(seen.reply.body))
        return replace(seen, reply=reply)


def _parents(layout: Layout) -> set[tuple[str, str]]:
    """Pairs of paths that have tables of one kind below them, and that end in names which the answers give too."""

    @cache
    def is_named(path: str) -> bool:
        below = (calls for route, calls in layout.succeeded.items() if _is_below(route, path))
        return any(path.rpartition("/")[2] in identifiers(calls[:_SAMPLES]) for calls in below)

    found = set()
    for one, other in permutations((each for each in layout.drafts if each.key), 2):
        a, b = (plain_path(each.name).split("/") for each in (one, other))
        apart = [n for n, (own, theirs) in enumerate(zip(a, b, strict=False)) if own != theirs]
        if len(a) == len(b) and len(apart) == 1 and (one.key, one.fields) == (other.key, other.fields):
            paths = "/".join(a[: apart[0] + 1]), "/".join(b[: apart[0] + 1])
            found |= {paths} if apart[0] < len(a) - 1 and all(map(is_named, paths)) else set()
    return found


def _is_below(route: str, path: str) -> bool:
    return f"{plain_path(route.partition(' ')[2])}/".startswith(f"{path}/")


class Twins:
    def __init__(self, layout: Layout, rules: Mapping[str, Route]) -> None:
        self._twins: dict[str, list[tuple[str, _Mirror]]] = {}
        for one, other in sorted(_parents(layout)):
            mirror = _Mirror(one, other)
            for name, route in rules.items():
                if _is_below(name, one) and route.does != "list" and (twin := rules.get(mirror(name))):
                    outline = (route.does, mirror(route.table), route.at, route.scope, route.shows, route.omits)
                    if outline == (twin.does, twin.table, twin.at, twin.scope, twin.shows, twin.omits):
                        self._twins.setdefault(name, []).append((mirror(name), mirror))
        self._tables = {each.name for each in layout.drafts}

    def with_relations(self, rules: dict[str, Route]) -> dict[str, Route]:
        """A route may touch the kinds of record that its twins do."""
        rules = dict(rules)
        for name, twins in self._twins.items():
            related = dict(rules[name].related)
            for twin, mirror in twins:
                for role, each in rules[twin].related.items():
                    own = Related(mirror(each.table), each.at)
                    if own.table in self._tables and own not in related.values():
                        related[next(free for n in range(99) if (free := role + "_" * n) not in related)] = own
            rules[name] = structs.replace(rules[name], related=related)
        return rules

    def _alike(self, name: str, rules: Mapping[str, Route]) -> Iterator[tuple[str, _Mirror, dict[str, str]]]:
        """The twins that touch the same kinds of record, each with this route's name for each of its roles."""
        own = {(each.table, each.at): role for role, each in rules[name].related.items()}
        for twin, mirror in self._twins.get(name, ()):
            theirs = {(mirror(each.table), each.at): role for role, each in rules[twin].related.items()}
            if theirs.keys() == own.keys():
                yield twin, mirror, {role: own[place] for place, role in theirs.items()}

    def _pooled(self, name: str, rules: Mapping[str, Route], evidence: Evidence) -> Evidence:
        pooled = Evidence()
        pooled.samples[name] += evidence.samples[name]
        for role in (OWN, *rules[name].related):
            pooled.changes[name, role] += evidence.changes[name, role]
        for twin, mirror, roles in self._alike(name, rules):
            pooled.samples[name] += [
                Sample(mirror.seen(each.seen), mirror.scene(each.scene, roles), mirror.state(each.state), each.writes)
                for each in evidence.samples[twin]
            ]
            for theirs, role in (roles | {OWN: OWN}).items():
                pooled.changes[name, role] += [
                    each._replace(scene=mirror.scene(each.scene, roles), after=mirror(each.after))
                    for each in evidence.changes[twin, theirs]
                ]
        return pooled

    def with_changes(
        self, rules: dict[str, Route], evidence: Evidence, start: Mapping[str, StartTable]
    ) -> tuple[dict[str, Route], dict[str, list[Sample]]]:
        """`rules` rest on each route's own recordings. Also return the calls of each route that its twins' now join."""
        shared, samples = dict(rules), {}
        for name in self._twins:
            if not (twins := [rules[twin] for twin, _, _ in self._alike(name, rules)]):
                continue
            pooled = self._pooled(name, rules, evidence)
            route = with_changes(name, rules[name], pooled, start) if rules[name].writes else rules[name]
            if joint := _unless_worse(route, rules[name], twins):
                shared[name], samples[name] = joint, pooled.samples[name]
        return shared, samples


def _unless_worse(pooled: Route, own: Route, twins: list[Route]) -> Route | None:
    """None if the parents differ in more than the values that a call gets without asking, such as its parent's id."""
    for role, each in own.related.items():
        shared = pooled.related[role].sets or {}
        if any(is_known(rule) and not is_known(shared.get(field)) for field, rule in (each.sets or {}).items()):
            return None
    if pooled.sets is None:
        return pooled
    apart = {
        field: rule
        for field, rule in (own.sets or {}).items()
        if is_known(rule) and not (_is_general(rule) and _is_general(pooled.sets.get(field)))
    }
    if any(_passed((twin.sets or {}).get(field)) - _passed(rule) for twin in twins for field, rule in apart.items()):
        return None
    return structs.replace(pooled, sets=pooled.sets | apart)


def _is_general(rule: Any) -> bool:
    """Whether it is known, and rests on no counter: each parent may have its own."""
    return is_known(rule) and "serial(" not in source_of(rule)


def _passed(rule: Any) -> set[str]:
    return set(_PASSED.findall(source_of(rule)))


def with_outcomes(
    route: Route, own: list[Sample], pooled: list[Sample] | None, start: Mapping[str, StartTable]
) -> Route:
    """From the `pooled` calls, unless one parent accepts what another refuses."""
    alone = outcomes.with_outcomes(route, own, start)
    if pooled is None:
        return alone
    shared = outcomes.with_outcomes(route, pooled, start)

    def explained(each: Route) -> tuple[bool, int]:
        return each.answer is not None, sum(case.answer is not None for case in each.errors)

    return shared if all(a >= b for a, b in zip(explained(shared), explained(alone), strict=True)) else alone
