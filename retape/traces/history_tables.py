"""The history's tables for people to query: `runs`, `steps` and `findings`. docs/history.md explains each column.

Their rows are made from the whole traces in `items`, and go when those do.
"""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_type_hints

import msgspec

from retape.base.json_values import compact
from retape.traces.summary import MISSED
from retape.traces.trace import Trace, TracedStep

_VERSION = 2  # 0 had only `items`, and 1 lacked these columns of `runs`
_ADDED_COLUMNS = {"simulated": int, "on_miss": str}
_COUNT_SIMULATED = "update runs set simulated = (select count(*) from steps where run = id and source = 'simulated')"
_DROP_WITH_ITEM = """
create trigger if not exists drop_with_item after delete on items begin
    delete from steps where run = old.id;
    delete from findings where run = old.id;
    delete from runs where id = old.id;
end
"""


class About(NamedTuple):
    """What a run's row says beyond its trace."""

    scenario: str | None
    seed: int | None  # as the user typed it. A scenario's trace has one that is derived from this.
    succeeded: bool | None  # whether the agent did. None if that is unknown, or if a score will say.


class Score(msgspec.Struct):
    """The part of a suite's result that goes into its run's row."""

    run: str
    id: str
    seed: int
    outcome: str
    label: str | None = None
    message: str = ""


class _Suite(msgspec.Struct):
    results: list[Score]


class _Item(NamedTuple):
    number: int
    kind: str
    id: str
    reach: int
    heading: bytes
    body: bytes


class _Run(NamedTuple):
    id: str
    started: str | None
    scenario: str | None
    seed: int | None
    outcome: str | None
    label: str | None
    message: str | None
    suite: str | None
    status: int
    faults: str | None
    mode: str
    cassette: str | None
    labels: str
    steps: int
    missed: int
    faults_met: int
    simulated: int
    on_miss: str | None


class _Step(NamedTuple):
    run: str
    number: int
    kind: str
    upstream: str
    tool: str | None
    method: str
    path: str
    source: str
    status: int | None
    failed: int
    fault: str | None
    seconds: float
    model: str | None
    input_tokens: int | None
    output_tokens: int | None


class _Finding(NamedTuple):
    run: str
    kind: str
    message: str
    steps: str


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("pragma user_version").fetchone()[0])


def are_current(db: sqlite3.Connection) -> bool:
    return _version(db) >= _VERSION


def upgrade(db: sqlite3.Connection) -> None:
    """Create the tables, and fill them from the items that are there. If this is interrupted, it can run again."""
    if are_current(db):  # another process was first
        return
    # Only here: importing it also imports pandas, if that is installed, and a short run cannot spare the time.
    from sqlite_utils import Database

    tables = Database(db, execute_plugins=False)
    tables.create_table("items", _columns(_Item), pk="number", if_not_exists=True)
    tables.create_table("runs", _columns(_Run), pk="id", if_not_exists=True)
    of_a_run = [("run", "runs", "id")]
    tables.create_table("steps", _columns(_Step), pk=("run", "number"), foreign_keys=of_a_run, if_not_exists=True)
    tables.create_table("findings", _columns(_Finding), foreign_keys=of_a_run, if_not_exists=True)
    tables.table("items").create_index(["reach"], "items_by_reach", if_not_exists=True)
    tables.table("items").create_index(["id"], unique=True, if_not_exists=True)
    tables.table("findings").create_index(["run"], if_not_exists=True)
    for name, column in _ADDED_COLUMNS.items():
        if name not in tables.table("runs").columns_dict:
            tables.table("runs").add_column(name, column)
    with db:
        db.execute("begin immediate")
        db.execute(_DROP_WITH_ITEM)
        db.execute(_COUNT_SIMULATED)
        for kind, id, body in () if _version(db) else db.execute("select kind, id, body from items order by number"):
            with suppress(msgspec.DecodeError):  # it stays in `items` as it is
                _add_item(db, kind, id, body)
        db.execute(f"pragma user_version = {_VERSION}")


def _columns(row: type[NamedTuple]) -> dict[str, Any]:
    return {name: (get_args(hint) or [hint])[0] for name, hint in get_type_hints(row).items()}


def _add_item(db: sqlite3.Connection, kind: str, id: str, body: bytes) -> None:
    if kind == "suite":
        add_scores(db, msgspec.json.decode(body, type=_Suite).results, suite=id)
        return
    trace = msgspec.json.decode(body, type=Trace)
    manifest = trace.manifest
    scenario = None if str(manifest.cassette).endswith(".judge.yaml") else manifest.labels.get("scenario")
    add_run(db, trace, About(scenario, None if scenario else manifest.seed, succeeded=None))


def add_run(db: sqlite3.Connection, trace: Trace, about: About) -> None:
    manifest, counts, status = trace.manifest, trace.counts, trace.outcome.status
    outcome = "unrecorded" if status == MISSED else "failed" if status or about.succeeded is False else "passed"
    run = _Run(
        id=trace.run,
        started=manifest.started,
        scenario=about.scenario,
        seed=about.seed,
        outcome=None if outcome == "passed" and about.succeeded is None else outcome,
        label=None,
        message=None,
        suite=None,
        status=status,
        faults=_from_here(manifest.faults),
        mode=" ".join(manifest.mode),
        cassette=_from_here(manifest.cassette),
        labels=compact(manifest.labels),
        steps=len(trace.steps),
        missed=counts.missed + counts.blocked,
        faults_met=counts.faults,
        simulated=counts.simulated or 0,
        on_miss=manifest.on_miss or None,
    )
    _insert(db, "runs", [run])
    _insert(db, "steps", [_step(trace.run, number, step) for number, step in enumerate(trace.steps)])
    _insert(db, "findings", [_Finding(trace.run, f.kind, f.message, compact(f.steps)) for f in trace.findings])


def _from_here(path: str | None) -> str | None:
    """pytest names files by their whole path, and commands do not. One file should have one name here."""
    return path and path.removeprefix(f"{Path.cwd()}{os.sep}")


def add_scores(db: sqlite3.Connection, scores: Iterable[Score], suite: str | None = None) -> None:
    db.executemany(
        "update runs set scenario = ?, seed = ?, outcome = ?, label = ?, message = ?, suite = ? where id = ?",
        (_storable([s.id, s.seed, s.outcome, s.label, s.message or None, suite, s.run]) for s in scores),
    )


def verdicts(db: sqlite3.Connection) -> dict[str, dict[str, Any]]:
    rows = db.execute(
        "select id, scenario, seed, outcome, label, message, suite, labels, cassette like '%.judge.yaml' as judge,"
        " (select group_concat(distinct kind) from findings where run = runs.id) as findings from runs"
    )
    names = [column[0] for column in rows.description]
    return {row[0]: dict(zip(names, row, strict=True)) for row in rows}


def _step(run: str, number: int, step: TracedStep) -> _Step:
    is_tool_call = step.kind == "tool" and (step.tool or not step.operation)
    return _Step(
        run=run,
        number=number,
        kind=step.kind,
        upstream=step.upstream,
        tool=(step.tool or step.upstream or None) if is_tool_call else None,
        method=step.method,
        path=step.path[:2000],
        source=step.source,
        status=step.status,
        failed=step.failed,
        fault=step.fault.kind if step.fault else None,
        seconds=step.timing.seconds,
        model=step.llm.model if step.llm else None,
        input_tokens=step.llm.input_tokens if step.llm else None,
        output_tokens=step.llm.output_tokens if step.llm else None,
    )


def _insert(db: sqlite3.Connection, table: str, rows: Sequence[NamedTuple]) -> None:
    if rows:
        names = rows[0]._fields
        statement = f"insert into {table} ({', '.join(names)}) values ({', '.join('?' * len(names))})"
        db.executemany(statement, map(_storable, rows))


def _storable(values: Iterable[object]) -> list[object]:
    """A seed or a provider's count can be any whole number, but SQLite takes only 64 bits as one."""
    return [str(value) if type(value) is int and value.bit_length() > 63 else value for value in values]
