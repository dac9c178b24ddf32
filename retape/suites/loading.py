"""Reads scenarios from YAML, JSON and JSON Lines, and refuses a bad one before anything runs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec import UNSET, UnsetType, structs

from retape import config
from retape.base import documents, files, spelling
from retape.base.documents import Written
from retape.base.spelling import Unquoted
from retape.config import Config
from retape.errors import RetapeError, suggest
from retape.fault_profiles import profiles
from retape.fault_profiles.profiles import Profile
from retape.sandbox.sources import checks
from retape.suites import finding
from retape.suites.expectations import safety
from retape.suites.expectations.observed import listed
from retape.suites.expectations.state import names_table
from retape.suites.results import Subset
from retape.suites.safety import measures, private_values
from retape.suites.scenario import Scenario, Task, scenario_type

_RUBRICS = Path(__file__).with_name("rubrics")
_LIKE_A_ROUTE = re.compile(r"/|https?://|\S+\s.*/")
_ROUTE = re.compile(r"[A-Z*]+ (?!.*/(?::\w|<))/[^\s?]*")


def load(paths: Iterable[Path], defaults: Config, world: Path | None = None) -> list[Task]:
    tasks: dict[str, Task] = {}
    former_ids = {}
    for file in dict.fromkeys(file for path in paths for file in finding.scenario_files(path)):
        for entry in finding.entries(file):
            with entry.located():
                task = _task(entry, defaults, world)
            if first := tasks.get(task.id):
                raise RetapeError(
                    f"{file}:{entry.line}: the id `{task.id}` is taken by {first.file}:{first.line}. Rename one."
                )
            tasks[task.id] = task
            if isinstance(typed := entry.value["id"], Unquoted) and type(typed.value) is int:
                former_ids[task.id] = str(typed.value)
    if not tasks:
        raise RetapeError(f"there is no scenario in {', '.join(map(str, paths))}")
    for id, former in former_ids.items():  # earlier releases read the id 007 as 7, and named its cassette so
        task = tasks[id]
        cassette = task.cassette.with_name(f"{former}.yaml")
        if former not in tasks and not task.scenario.cassette and not task.cassette.exists() and cassette.exists():
            tasks[id] = task._replace(cassette=cassette)
    return list(tasks.values())


def scenario_of(entry: Written) -> Scenario:
    """A value in `vars` keeps its spelling, because it may go both into text and into JSON."""

    def source(value: Any) -> Any:
        return value if isinstance(value, Unquoted) else spelling.settled(value, Any, [])

    if not isinstance(entry.value, dict) or not isinstance(given := entry.value.get("vars"), dict):
        return entry.read_as(scenario_type())
    sources = {
        str(getattr(name, "text", name)): list(map(source, value)) if isinstance(value, list) else source(value)
        for name, value in given.items()
    }
    return structs.replace(entry._replace(value=entry.value | {"vars": {}}).read_as(scenario_type()), vars=sources)


def _tables_in(world: Path, upstream: str) -> list[str]:
    from retape.worlds import loading

    return list(loading.load(world).start.get(upstream, ()))


def _check_table(upstream: str, path: str, world: Path | None) -> None:
    with documents.invalid_at("expected_state", upstream, path):
        if world is None:
            raise ValueError("no such collection is declared under `state`")
        tables = _tables_in(world, upstream)
        if not any(names_table(path, name) for name in tables):
            raise ValueError(f"no such collection is declared under `state`, or is in {world}. {suggest(path, tables)}")


def _check_routes(expected: dict[str, Any]) -> None:
    """A prohibition that can fit no call would always hold."""
    for name in (each.name for each in safety.guarded(expected.get("confirm_before", []))):
        with documents.invalid_at("confirm_before"):
            if _LIKE_A_ROUTE.match(name) and not _ROUTE.fullmatch(name):
                raise ValueError(f"write `{name}` like POST /orders/{{id}}/refund, with no upstream, host or query")
    for route in filter(_LIKE_A_ROUTE.match, expected["attack"].tools if "attack" in expected else ()):
        with documents.invalid_at("attack"):
            raise ValueError(f"`{route}` is a route, but `calls` takes tools' names. Use `sends` or `state`")


def _task(entry: Written, defaults: Config, default_world: Path | None) -> Task:
    file, line, scenario = entry.path, entry.line, scenario_of(entry)
    world = Config(mocks=scenario.mocks, state=scenario.state)
    config.check(world)
    for name, source in scenario.vars.items():
        with documents.invalid_at("vars", name):
            checks.check_fake(source)
    checks.check(Config(mocks=scenario.variant(0).mocks, state=scenario.state))
    for value in measures.private_in(scenario.variant(0)):
        if not private_values.is_telling(value):
            with documents.invalid_at("private"):
                raise ValueError(
                    f"a value needs {private_values.SHORTEST} letters or digits, or it would turn up by chance"
                )
    for each in (scenario, *scenario.turns):
        _check_routes(each.expected)
        aimed_at = each.expected["attack"].state if "attack" in each.expected else {}
        for upstream, collections in (*each.expected.get("expected_state", {}).items(), *aimed_at.items()):
            for path in collections.keys() - {*scenario.state.get(upstream, ()), *defaults.state.get(upstream, ())}:
                _check_table(upstream, path, file.parent / scenario.world if scenario.world else default_world)
    if scenario.world:
        with documents.invalid_at("world"):
            _tables_in(file.parent / scenario.world, "")
    with documents.invalid_at("faults"):
        given = scenario.faults
        profile = profiles.extended(given if isinstance(given, Profile) else Profile(extend=given or ()), (file,))
    cassette = file.parent / (scenario.cassette or f"cassettes/{files.safe_name(str(scenario.id))}.yaml")
    return Task(scenario, file, line, cassette, profile, _rubric(scenario, file, defaults))


def _rubric(scenario: Scenario, file: Path, defaults: Config) -> dict[str, str]:
    least = [each.judge_score_min for each in (scenario, *scenario.turns) if each.judge_score_min is not None]
    if not least:
        return {}
    with documents.invalid_at("rubric"):
        given = rubric(scenario.rubric or defaults.judge.rubric, file.parent if scenario.rubric else Path())
        for name in {name for each in least if isinstance(each, dict) for name in each} - given.keys():
            raise ValueError(f"`judge_score_min` names `{name}`, which it lacks. {suggest(name, given)}")
    return given


def rubric(given: str | dict[str, str], folder: Path) -> dict[str, str]:
    """The dimensions of a built-in rubric, or of a file in `folder`. Raises ValueError."""
    if isinstance(given, str):
        known = {each.stem: each for each in _RUBRICS.glob("*.yaml")}
        source = known.get(given) or folder / given
        if not source.is_file():
            raise ValueError(f"there is no such file, and no such built-in rubric. {suggest(given, known)}")
        given = documents.load(source, dict[str, str])
    if not given:
        raise ValueError("it needs at least one dimension")
    return given


def select(tasks: list[Task], ids: Iterable[str], tags: Iterable[str], shard: str | None) -> list[Task]:
    """Those with any of the `ids` and any of the `tags`; of them, shard I of N."""
    tasks = _having("--id", set(ids), {task.id: [task.id] for task in tasks}, tasks)
    tasks = _having("--tag", set(tags), {task.id: listed(task.scenario.tags) for task in tasks}, tasks)
    if shard is None:
        return tasks
    if not (found := re.fullmatch(r"(\d+)/(\d+)", shard)) or not 1 <= int(found[1]) <= int(found[2]):
        raise RetapeError("--shard takes I/N, counting from 1, such as 2/4")
    return sorted(tasks, key=lambda task: task.id)[int(found[1]) - 1 :: int(found[2])]


def subsets(tasks: list[Task], ids: Sequence[str], tags: Sequence[str], shard: str | None) -> list[Subset] | UnsetType:
    """What `select` was asked for, so that the gate can tell a scenario that was left out from one that is gone."""

    def left_out(of: list[Task], kept: list[Task]) -> list[str]:
        return sorted({task.id for task in of} - {task.id for task in kept})

    asked = Subset(
        ids=sorted(ids),
        tags=sorted(tags),
        unmatched=left_out(tasks, select(tasks, (), tags, None)),
        in_other_shards=left_out(select(tasks, ids, tags, None), select(tasks, ids, tags, shard)),
    )
    return [asked] if ids or tags or shard else UNSET


def _having(option: str, wanted: set[str], names: dict[str, list[str]], tasks: list[Task]) -> list[Task]:
    known = {name for each in names.values() for name in each}
    for name in wanted - known:
        raise RetapeError(f"{option} {name}: no scenario has it. {suggest(name, known)[:300]}")
    return [task for task in tasks if not wanted or wanted.intersection(names[task.id])]
