"""Reads scenarios from YAML and JSON Lines, and refuses a bad one before anything runs."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from retape import config
from retape.base import documents, files, safe_yaml
from retape.base.documents import InvalidError
from retape.config import Config
from retape.errors import RetapeError, suggest
from retape.fault_profiles import profiles
from retape.fault_profiles.profiles import Profile
from retape.sandbox.sources import checks
from retape.suites.expectations.observed import listed
from retape.suites.scenario import Scenario, Task, scenario_type

_RUBRICS = Path(__file__).with_name("rubrics")
_SUFFIXES = (".yaml", ".yml", ".jsonl", ".ndjson")


def load(paths: Iterable[Path], defaults: Config) -> list[Task]:
    tasks: dict[str, Task] = {}
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        for line, node, value in _entries(file):
            try:
                task = _task(file, line, value, defaults)
            except InvalidError as error:
                raise RetapeError(
                    f"{file}:{documents.line_of(node, error.place) if node else line}: {error}"
                ) from error
            if first := tasks.get(task.id):
                raise RetapeError(
                    f"{file}:{line}: the id `{task.id}` is taken by {first.file}:{first.line}. Rename one."
                )
            tasks[task.id] = task
    if not tasks:
        raise RetapeError(f"there is no scenario in {', '.join(map(str, paths))}")
    return list(tasks.values())


def _files(path: Path) -> Iterator[Path]:
    """A folder also holds cassettes, profiles and rubrics. Only scenarios have an id, an input or expectations."""
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.rglob("*")):
        aside = any(part[0] == "." or part in ("cassettes", "node_modules") for part in file.relative_to(path).parts)
        if file.suffix.lower() in _SUFFIXES and not aside and file.name != config.DEFAULT_FILE.name:
            text = files.read(file).decode("utf-8-sig", "replace")
            if re.search(r"(?i)\b(id|input|turns|(expected|forbidden)_\w+)\"?\s*:", text) and not re.match(
                r"---\s+format:", text
            ):
                yield file


def _entries(file: Path) -> Iterator[tuple[int, yaml.Node | None, Any]]:
    data = files.read(file)
    if file.suffix.lower() in (".jsonl", ".ndjson"):
        for number, line in enumerate(data.removeprefix(BOM_UTF8).splitlines(), 1):
            try:
                if line.strip():
                    yield number, None, documents.parse_json(line)
            except documents.NotJsonError as error:
                raise RetapeError(f"{file}:{number}: each line must be one JSON object in UTF-8: {error}") from error
        return
    for node, value in safe_yaml.each_document(file, data):
        if isinstance(value, dict) and list(value) == ["scenarios"]:
            node, value = node.value[0][1], value["scenarios"]
        for each, item in zip(node.value, value, strict=True) if isinstance(value, list) else [(node, value)]:
            if item is not None:
                yield each.start_mark.line + 1, each, item


def _task(file: Path, line: int, value: Any, defaults: Config) -> Task:
    filled = {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value
    scenario = documents.convert(filled, scenario_type())
    world = Config(mocks=scenario.mocks, state=scenario.state)
    config.check(world)
    for name, source in scenario.vars.items():
        with documents.invalid_at("vars", name):
            checks.check_fake(source)
    checks.check(Config(mocks=scenario.variant(0).mocks, state=scenario.state))
    for each in (scenario, *scenario.turns):
        for upstream, collections in each.expected.get("expected_state", {}).items():
            for path in collections.keys() - {*scenario.state.get(upstream, ()), *defaults.state.get(upstream, ())}:
                raise InvalidError(("expected_state", upstream, path), "no such collection is declared under `state`")
    with documents.invalid_at("faults"):
        given = scenario.faults
        profile = profiles.extended(given if isinstance(given, Profile) else Profile(extend=given or ()), (file,))
    cassette = file.parent / (scenario.cassette or f"cassettes/{files.safe_name(str(scenario.id))}.yaml")
    return Task(scenario, file, line, cassette, profile, _rubric(scenario, file, defaults))


def _rubric(scenario: Scenario, file: Path, defaults: Config) -> dict[str, str]:
    least = [each.judge_score_min for each in (scenario, *scenario.turns) if each.judge_score_min is not None]
    if not least:
        return {}
    given, known = scenario.rubric or defaults.judge.rubric, {each.stem: each for each in _RUBRICS.glob("*.yaml")}
    with documents.invalid_at("rubric"):
        if isinstance(given, str):
            source = known.get(given) or (file.parent if scenario.rubric else Path()) / given
            if not source.is_file():
                raise ValueError(f"there is no such file, and no such built-in rubric. {suggest(given, known)}")
            given = documents.load(source, dict[str, str])
        for name in {name for each in least if isinstance(each, dict) for name in each} - given.keys():
            raise ValueError(f"`judge_score_min` names `{name}`, which it lacks. {suggest(name, given)}")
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


def _having(option: str, wanted: set[str], names: dict[str, list[str]], tasks: list[Task]) -> list[Task]:
    known = {name for each in names.values() for name in each}
    for name in wanted - known:
        raise RetapeError(f"{option} {name}: no scenario has it. {suggest(name, known)[:300]}")
    return [task for task in tasks if not wanted or wanted.intersection(names[task.id])]
