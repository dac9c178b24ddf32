"""Plays each episode through the tables as they are known so far, and notes what every call has to teach."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from retape.base.dice import Dice
from retape.worlds.answering import copies, effects, pages
from retape.worlds.answering.scenes import OWN, scene_of
from retape.worlds.episodes import Episode, Seen
from retape.worlds.file import EVERY_FIELD, Route
from retape.worlds.forms import Reply
from retape.worlds.rules.builtins import Scene
from retape.worlds.state import UNSURE, StartTable, State
from retape.worlds.values import ABSENT, UNKNOWN, Generated, Row, same

Address = tuple[str, str]  # a table and a key
_NOT_FOUND = re.compile(
    r"not[ _-]?found|no such|does ?n.t exist|does not exist|unknown|no \w+ (with|match)", re.IGNORECASE
)


class Sample(NamedTuple):
    seen: Seen
    scene: Scene  # before the call, with `new` as it was after it
    state: State  # before the call
    writes: tuple[str, ...]  # the routes of the writes before it


class Sighting(NamedTuple):
    """What an answer says about a record as it was at the start."""

    record: Row
    unseen: frozenset[str]  # fields that the route does not show, or that a write may have changed
    seen: Seen
    writes: tuple[str, ...]
    began: float  # when the first of those was made


class Change(NamedTuple):
    """A record as it was seen after a write."""

    scene: Scene
    after: Row  # only the fields that were seen, with ABSENT for those that it lacked
    seen: Seen


class _Pending(NamedTuple):
    sample: Sample
    role: str
    changes: frozenset[str] | None  # None: not known yet


@dataclass
class Evidence:
    samples: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    sightings: dict[Address, list[Sighting]] = field(default_factory=lambda: defaultdict(list))
    missing: dict[Address, Seen] = field(default_factory=dict)
    changes: dict[tuple[str, str], list[Change]] = field(default_factory=lambda: defaultdict(list))  # by route and role
    surprises: dict[Address, list[tuple[str, ...]]] = field(
        default_factory=lambda: defaultdict(list)
    )  # by table and field


def walk(episodes: list[Episode], routes: Mapping[str, Route], start: Mapping[str, StartTable]) -> Evidence:
    evidence, known, stale = Evidence(), dict[Any, Any](), set[int]()
    for episode in episodes:
        one = _Walk(evidence, State(start, Dice(), 0), known, stale)
        for seen in episode:
            one.take(seen, routes[seen.route])
    return evidence


def says_missing(error: Reply) -> bool:
    is_empty = error.status < 300 and not error.body
    return error.status in (404, 410) or is_empty or bool(_NOT_FOUND.search(str(error.body)))


@cache
def _whole_record_of(table: str) -> Route:
    return Route("read", table=table)


class _Walk:
    def __init__(self, evidence: Evidence, state: State, known: dict[tuple[str, ...], Row], stale: set[int]) -> None:
        """`known` has what each route showed of each record before any write. Sighting that again adds nothing.

        `stale` has the id of each reply that shows nothing else. Calls that repeat share their reply.
        """
        self._evidence, self._state, self._known, self._stale = evidence, state, known, stale
        self._sighted = 0
        self._writes: tuple[str, ...] = ()
        self._pending: dict[Address, list[_Pending]] = defaultdict(list)
        self._touched: dict[Address, frozenset[str] | None] = {}
        self._seen_after: dict[
            tuple[object, ...], int
        ] = {}  # how many writes there had been when a record was last seen
        self._renamed: set[str] = set()  # the tables in which a write may have changed more than counts and times
        self._lost, self._began = False, 0.0

    def take(self, seen: Seen, route: Route) -> None:
        scene = scene_of(route, seen.question, self._state)
        if seen.lost:
            if route.writes and not seen.question.reads:
                self._state, self._lost = self._state.copy(), True
                effects.lose_track(seen.route, route, scene, self._state)
            return
        scene["$at"] = seen.at
        sample = Sample(seen, scene, self._state, self._writes)
        self._evidence.samples[seen.route].append(sample)
        if seen.failed:
            self._refused(seen, route, scene)
            return
        at_start, sighted = not (route.writes or self._writes or self._lost or self._state.changed), self._sighted
        is_stale = at_start and id(seen.reply) in self._stale
        shown = list(effects.records_in(route, seen.reply, scene)) if route.table and not is_stale else []
        if route.writes:
            self._write(sample, route, shown[0] if shown else None)
        has_copies = bool(shown and self._state.start[route.table].table.live)
        for key, record in shown if route.shows is not None else ():
            for table, inner, copy in copies.embedded(record, route.table, self._state) if has_copies else ():
                self._see(seen, _whole_record_of(table), inner, copy)
            self._see(seen, route, key, record)
        if at_start and sighted == self._sighted and not self._state.changed:
            self._stale.add(id(seen.reply))
        pages.note_cursors(route, seen.inputs, seen.reply, scene)
        if route.writes and shown:
            scene["new"] = self._state.held(route.table, shown[0][0]) or shown[0][1]

    def _refused(self, seen: Seen, route: Route, scene: Scene) -> None:
        named = [
            (route.table if name == OWN else route.related[name].table, keys[0])
            for name, keys in scene["$keys"].items()
            if keys
        ]
        if says_missing(seen.reply) and len(named) == 1 and not route.writes and not self._writes and not self._lost:
            self._evidence.missing.setdefault(named[0], seen)

    def _write(self, sample: Sample, route: Route, shown: tuple[str, Row] | None) -> None:
        scene, self._state = sample.scene, self._state.copy()
        after = dict(scene)
        effects.perform(route, after, self._state, shown and shown[1])
        scene |= {name: value for name, value in after.items() if name.startswith("new")}
        self._state.writes |= {effects.kind_of_write(sample.seen.route, sample.seen.question)}
        self._began = self._began or sample.seen.at
        self._writes += (sample.seen.route,)
        touched = [
            (name, each.table, effects.sets_on(each, scene), scene["$keys"][name])
            for name, each in route.related.items()
        ]
        if route.does in ("update", "delete"):
            touched.append((OWN, route.table, route.sets if route.does == "update" else None, scene["$keys"][OWN]))
        elif shown:
            touched.append((OWN if route.does == "create" else "", route.table, None, [shown[0]]))
        roles = Counter((table, key) for role, table, _, keys in touched if role in route.related for key in keys or ())
        for role, table, sets, keys in touched:
            changes = None if sets is None else frozenset(sets)
            self._renamed |= {table} if role == OWN or changes else set()
            for key in keys or ():
                earlier = self._touched.get((table, key), frozenset())
                self._touched[table, key] = None if earlier is None or changes is None else earlier | changes
                is_shared = role != OWN and roles[table, key] > 1  # so what it shows is the work of neither role
                self._pending[table, key].append(_Pending(sample, "" if is_shared else role, changes))

    def _see(self, seen: Seen, route: Route, key: str, record: Row) -> None:
        state, address = self._state, (route.table, key)
        held, table = state.held(*address), state.start[route.table].table
        is_old_news = self._known.get((seen.route, *address)) == record
        since = self._seen_after.get(view := (*address, route.omits), 0)
        self._seen_after[view] = len(self._writes)
        if address in self._pending:
            self._changed(address, route, record, held)
        elif self._writes and held and UNSURE not in held and held != record:
            for name, value in held.items():
                is_known = value is not UNKNOWN and not isinstance(value, Generated) and name[:1] != "$"
                if name in table.live:
                    value = copies.current(held, route.table, state)[name]
                    is_known = value is not UNKNOWN
                if (
                    is_known
                    and name not in route.omits
                    and name not in route.may_omit
                    and not same(value, record.get(name, ABSENT))
                ):
                    self._evidence.surprises[route.table, name].append(self._writes[since:])
        is_own_doing = seen.by_probe and bool(self._writes)  # a probe reads the start first, so it need not guess
        if not (is_old_news or is_own_doing) and (unseen := self._may_have_changed(address, record)) is not None:
            first = self._rewound(record, route.table, State(state.start, state.dice, 0)) if self._writes else record
            unseen = unseen.union(route.omits, (name for name in table.live if first.get(name) is UNKNOWN))
            self._evidence.sightings[address].append(Sighting(first, unseen, seen, self._writes, self._began))
            self._sighted += 1
            if not self._writes:
                self._known.setdefault((seen.route, *address), record)
        if held != record and (row := effects.merged(held, record, route, table.changing)) != held:
            state.put(*address, row)

    @staticmethod
    def _rewound(record: Row, table: str, earlier: State) -> Row:
        """The record with its live copies as they were in that state. Their own tables account for the difference."""
        for name in (holder := earlier.start[table].table).live:
            if record.get(name):
                source = copies.source_table(holder, name)
                key, lookup = earlier.start[source].table.key, partial(earlier.held, source)
                record = record | {name: copies.replaced(record[name], key, lookup)}
        return record

    def _may_have_changed(self, address: Address, record: Row) -> frozenset[str] | None:
        """The fields of the record that a write of this episode may have changed. None for all of them."""
        if not self._writes:
            return None if self._lost else frozenset()
        state, touched = self._state, self._touched.get(address, frozenset())
        blurred = state.blurred.get(address[0], frozenset())
        if (
            self._lost
            or touched is None
            or EVERY_FIELD in blurred
            or (address[0] in state.open and not state.start[address[0]].row(address[1]))
        ):
            return None
        written = {table for (table, _), fields in self._touched.items() if fields != frozenset()}
        holder = state.start[address[0]].table
        stale = (
            name
            for name, target in holder.refers.items()
            if target.startswith(copies.COPY_OF)
            and (source := copies.source_table(holder, name)) in written
            and (source in self._renamed or not copies.only_names(record.get(name)))
            and (name not in holder.live or None in state.changed.get(source, {}).values())
        )
        return touched.union(blurred, stale)

    def _changed(self, address: Address, route: Route, record: Row, held: Row | None) -> None:
        """Give each field to the latest write that may have changed it."""
        pending = self._pending[address] if route.omits else self._pending.pop(address)
        hidden = (*route.omits, *route.may_omit)
        names = [
            name for name in {**record, **(held or {})} if name[:1] != "$" and (name in record or name not in hidden)
        ]
        shares: dict[int, Row] = defaultdict(dict)
        for name in names:
            value = record.get(name, ABSENT)
            writers = [n for n, each in enumerate(pending) if each.changes is None or name in each.changes]
            for n in writers[-1:] or range(len(pending)):
                shares[n][name] = value
        for n, after in shares.items():
            sample, role, _ = pending[n]
            before = sample.state.held(*address) or {}
            for name in self._state.start[route.table].table.live:
                if after.get(name):
                    after[name] = self._as_before(name, after[name], before, route.table, sample.state)
            self._evidence.changes[sample.seen.route, role].append(
                Change(sample.scene | {"$key": address[1]}, after, sample.seen)
            )

    def _as_before(self, name: str, value: Any, before: Row, table: str, earlier: State) -> Any:
        """What a write put in a field of live copies, leaving aside what it did to the records themselves."""
        own = {key: copy for _, key, copy in copies.embedded({name: before.get(name)}, table, earlier)}
        source = copies.source_table(earlier.start[table].table, name)
        found = copies.replaced(
            value, earlier.start[source].table.key, lambda key: own.get(key) or earlier.held(source, key)
        )
        return value if found is UNKNOWN else found
