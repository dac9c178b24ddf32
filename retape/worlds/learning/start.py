"""The starting records, from all that the episodes saw before a write could have touched it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import structs

from retape.base.json_values import compact, digest
from retape.worlds.answering import effects
from retape.worlds.answering.scenes import OWN
from retape.worlds.episodes import Seen
from retape.worlds.file import NEW_RECORDS, Route, Table
from retape.worlds.learning import words
from retape.worlds.learning.walk import Address, Evidence, Sighting
from retape.worlds.rules.builtins import UUID_TEXT, seconds_of
from retape.worlds.rules.expressions import MARK, literal
from retape.worlds.state import UNSURE, StartTable, key_in
from retape.worlds.values import ABSENT, UNKNOWN, Row, number_of, same, text_of

_NEAR = 5  # seconds between a call and a time in its answer


class Start:
    def __init__(self, tables: Mapping[str, Table], routes: Mapping[str, Route], evidence: Evidence) -> None:
        self.contradictions: list[str] = []
        self._in_doubt: set[Address] = set()
        self._evidence, self._routes = evidence, routes
        self._disputed = dict(self._disputed_members())
        by_table: dict[str, dict[str, list[Sighting]]] = defaultdict(dict)
        for (table, key), sightings in evidence.sightings.items():
            by_table[table][key] = sightings
        self.tables = {name: self._table(name, table, by_table[name]) for name, table in tables.items()}

    def doubted(self) -> set[Seen]:
        """The calls that show or name a record about which the recordings contradict each other."""
        if not self._in_doubt:
            return set()
        found = {seen for address, seen in self._disputed.items() if address in self._in_doubt}
        for name, route in self._routes.items():
            tables = {OWN: route.table} | {role: each.table for role, each in route.related.items()}
            for seen, scene, _, _ in self._evidence.samples[name]:
                named = {(tables[role], key) for role, keys in scene["$keys"].items() for key in keys or ()}
                if route.table and not seen.failed:
                    named |= {(route.table, key) for key, _ in effects.records_in(route, seen.reply, scene)}
                found |= {seen} if named & self._in_doubt else set()
        return found

    def _table(self, name: str, table: Table, sighted: dict[str, list[Sighting]]) -> StartTable:
        changing = _changing(sighted)
        readable = {
            field
            for each in sighted.values()
            for one in each
            if not self._routes[one.seen.route].writes
            for field in one.record
        }
        listed, rows = self._listed_statuses(name), {}
        for key in sorted(sighted, key=_natural):
            sightings = sighted[key]
            if all(each.writes for each in sightings) and _may_be_new(sightings, listed):
                self._evidence.surprises[name, NEW_RECORDS] += [each.writes for each in sightings]
                continue
            row = self._row((name, key), sightings, readable, changing)
            if (
                all(each.writes and each.unseen.difference(self._routes[each.seen.route].omits) for each in sightings)
                and UNKNOWN in row.values()
            ):
                continue  # half a record would put every list in doubt
            rows[key] = row
            if other := self._disputed.get((name, key)) or self._evidence.missing.get((name, key)):
                row[UNSURE] = True
                self._in_doubt.add((name, key))
                self.contradictions.append(f"{name}/{key} exists in {sightings[0].seen}, but not in {other}")
        missing = [key for table_name, key in self._evidence.missing if table_name == name and key not in rows]
        settled = structs.replace(table, changing=changing, missing=tuple(sorted(missing, key=_natural)))
        return StartTable(settled, lambda: rows)

    def _row(self, address: Address, sightings: list[Sighting], readable: set[str], changing: Mapping[str, Any]) -> Row:
        name = "/".join(address).rstrip("/")
        fullest = max(sightings, key=lambda each: (not each.writes, len(each.record)))
        row: Row = {}
        if len(sightings) == 1 and not fullest.unseen and not changing:
            return dict(fullest.record)
        unseen = sorted(set().union(*(each.unseen for each in sightings)) & readable)
        for field in dict.fromkeys([*fullest.record, *(field for each in sightings for field in each.record), *unseen]):
            saw = [
                each for each in sightings if field not in each.unseen and (field in each.record or field[:1] != "$")
            ]
            saw = [each for each in saw if not each.writes] or saw
            first = saw[0].record.get(field, ABSENT) if saw else UNKNOWN if field in readable else ABSENT
            other = next((each for each in saw if not same(first, each.record.get(field, ABSENT))), None)
            if field in changing or (first is ABSENT and not other):
                continue
            row[field] = UNKNOWN if other else first
            if other and not other.writes:
                self._in_doubt.add(address)
                one, two = (_brief(each.record.get(field, ABSENT)) for each in (saw[0], other))
                self.contradictions.append(f"{name}: `{field}` is {one} in {saw[0].seen}, but {two} in {other.seen}")
            elif other:
                self._evidence.surprises[address[0], field].append((*saw[0].writes, *other.writes))
        return row

    def _clean_lists(self) -> Iterator[tuple[Route, Seen, list[tuple[str, Row]]]]:
        for name, route in self._routes.items():
            for seen, scene, _, writes in self._evidence.samples[name] if route.does == "list" else ():
                if not writes and not seen.failed:
                    yield route, seen, list(effects.records_in(route, seen.reply, scene))

    def _disputed_members(self) -> Iterator[tuple[tuple[str, str], Seen]]:
        """Records that one answer lists and another does not, although both were asked the same at the start."""
        first: dict[str, tuple[Seen, set[str]]] = {}
        for route, seen, records in self._clean_lists():
            keys = {key for key, _ in records}
            other, others = first.setdefault(digest([seen.route, seen.inputs]), (seen, keys))
            yield from (((route.table, key), seen if key in others else other) for key in keys ^ others)

    def _listed_statuses(self, table: str) -> set[tuple[str, str]] | None:
        """The statuses in a list that was asked for with no inputs and may be whole. None if there is no such list."""
        for route, seen, records in self._clean_lists():
            if (
                route.table == table
                and not seen.inputs
                and route.listing
                and len(records) != route.listing.paging.usual_size
            ):
                return {status for _, record in records for status in _statuses(record)}
        return None


def _statuses(record: Row) -> set[tuple[str, str]]:
    return {
        (name, text_of(value))
        for name, value in record.items()
        if words.STATUS.fullmatch(words.words(name)) and not name.endswith("_at")
    }


def _may_be_new(sightings: list[Sighting], listed: set[tuple[str, str]] | None) -> bool:
    """Whether a write may have made a record that was only ever seen after one."""
    first = sightings[0]
    if listed is not None and _statuses(first.record) <= listed:
        return True
    times = (seconds_of(value) for name, value in first.record.items() if name not in first.unseen)
    return any(moment and first.began <= moment <= first.seen.at + 1 for moment in times)


def _changing(sighted: dict[str, list[Sighting]]) -> dict[str, Any]:
    """The fields that are new in every answer, such as the time of asking, or that are its envelope, as `ok` may be."""
    differing: Counter[str] = Counter()
    repeated = [clean for each in sighted.values() if len(clean := [one for one in each if not one.writes]) > 1]
    for sightings in repeated:
        differing.update(
            name for name in sightings[0].record if len({digest(each.record.get(name)) for each in sightings}) > 1
        )
    shown = [one.record for each in sighted.values() for one in each]
    found: dict[str, Any] = {
        name: True
        for name in ("ok", "success")
        if {repr(each[name]) for each in shown if name in each} == {"True"} and not all(name in each for each in shown)
    }
    for name in sorted({name for each in shown for name in each if name.startswith("@")}):  # an annotation
        notes = [each[name] for each in shown if name in each]
        if len(sighted) > 1 and 2 < len(notes) < len(shown) and all(same(notes[0], each) for each in notes):
            found[name] = literal(notes[0])
    for name in sorted(name for name, count in differing.items() if count * 2 > len(repeated)):
        saw = [(each.record[name], each.seen.at) for sightings in repeated for each in sightings if name in each.record]
        if all((moment := seconds_of(value)) and abs(moment - at) < _NEAR for value, at in saw):
            found[name] = f"{MARK}now({saw[0][0]!r})"
        elif all(isinstance(value, str) for value, _ in saw) and words.words(name) in (
            "request_id",
            "trace_id",
            "nonce",
        ):
            prefix = "" if UUID_TEXT.fullmatch(saw[0][0]) else saw[0][0][: saw[0][0].rfind("_") + 1]
            found[name] = f"{MARK}fresh({prefix!r}, {saw[0][0][len(prefix) :]!r})"
    return found


def _natural(key: str) -> tuple[tuple[float, str], ...]:
    return tuple((number if (number := number_of(part)) is not None else float("inf"), part) for part in key.split("/"))


def _brief(value: Any) -> str:
    text = "absent" if value is ABSENT else compact(value)
    return text if len(text) <= 60 else text[:59] + "…"


def records_of(table: StartTable) -> tuple[Row, ...]:
    """As the file has them."""
    records = []
    for key, row in table.rows.items():
        unknown = [name for name, value in row.items() if value is UNKNOWN]
        record = (
            {name: value for name, value in row.items() if value is not UNKNOWN} | {"$unknown": unknown}
            if unknown
            else row
        )
        if key_in(table.table, record) == key:
            records.append(record)
    return tuple(records)
