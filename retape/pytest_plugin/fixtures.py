"""Fixtures that outlive a test. The setup and the teardown of each have a run and a cassette of their own.

So it does not matter which test needs the fixture first, or last.
"""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest
from msgspec import structs

from retape.base import files
from retape.cassettes.storage import store
from retape.config import Collection
from retape.errors import RetapeError
from retape.proxy.doors.stdio import rendezvous
from retape.proxy.sessions import LocalSession
from retape.pytest_plugin import runs
from retape.sandbox.run import Run
from retape.sandbox.settings import Settings
from retape.traces.trace import Tables


@dataclass
class Shared:
    """What a fixture's setup leaves for those that use the fixture."""

    name: str
    complaint: str = ""
    upstreams: set[str] = field(default_factory=set)  # those that it called
    secrets: dict[str, str] = field(default_factory=dict)  # such as a login's token, with their placeholders
    tables: Tables = field(default_factory=dict)  # `state`, if it may have changed that


def start_after(used: Iterable[Shared], settings: Settings) -> LocalSession:
    """Start a run that goes on from where these fixtures left off."""
    used = list(used)
    for tables in [each.tables for each in used if each.tables][-1:]:
        state: dict[str, dict[str, Collection | None]] = {
            upstream: {path: Collection(tuple(records)) for path, records in paths.items()}
            for upstream, paths in tables.items()
        }
        settings = replace(settings, config=structs.replace(settings.config, state=state))
    session = runs.start(settings)
    for each in used:
        for value, placeholder in each.secrets.items():
            session.run.scrubber.known.assume(value, placeholder, declared=True)
    return session


@contextmanager
def own_run(shared: Shared, used: Iterable[Shared], settings: Settings, *, in_test: bool) -> Iterator[None]:
    """Give the block a run, and leave in `shared` what came of it. `in_test`: a test has set the variables already."""
    session, succeeded = start_after(used, settings), False
    try:
        with ExitStack() as stack:
            if not in_test:
                stack.enter_context(rendezvous.announced(session.env["RETAPE_URL"]))
                stack.enter_context(runs.variables(session.env))
            yield
        succeeded = True
    finally:
        try:
            complaint = runs.end(session, succeeded=succeeded)
        except RetapeError as error:
            complaint = str(error)
        shared.complaint = complaint and f"retape: in the fixture `{shared.name}`: {complaint}"
        if (run := session.run).steps:
            known = run.scrubber.known
            shared.secrets = {value: each for value, each in known.placeholders.items() if value in known.hunted}
            shared.upstreams = {step.upstream for step in run.tracer.traced_steps()}
            shared.tables = run.tables() if run.steps.sources.get("mocked") else {}
            if succeeded and not complaint and settings.modes.some.stores and not settings.cassette.exists():
                with store.changing(settings.cassette):  # the file shows that the tests' cassettes lack these calls
                    pass


def move_exchanges(source: Path, target: Path, times: range) -> None:
    """Give a fixture the exchanges that it added to a test's cassette."""
    if target.exists() or not any(each.at in times for each in store.read(source).exchanges):
        return
    with store.changing(source) as test:
        with store.changing(target) as fixture:
            fixture.upstreams, fixture.variables = test.upstreams, test.variables
            fixture.exchanges = [each for each in test.exchanges if each.at in times]
        test.exchanges = [each for each in test.exchanges if each.at not in times]


def drop_exchanges(test: Run, upstreams: set[str]) -> None:
    """Recording replaces only what a run calls. So a test would keep calls that have since become its fixtures'."""
    settings, called = test.settings, {step.upstream for step in test.tracer.traced_steps()}
    stale = {name for name in upstreams - called if settings.modes.of(name).replaces}
    if stale and settings.cassette.exists() and stale & store.read(settings.cassette).upstreams.keys():
        with store.changing(settings.cassette) as recording:
            recording.exchanges = [each for each in recording.exchanges if each.request.upstream not in stale]


def cassette_of(definition: Any, request: pytest.FixtureRequest, item: pytest.Item) -> Path:
    """Beside the tests of its module or class. That of a wider fixture is beside the file that defines it."""
    node, root = request.node, request.config.rootpath
    source = Path(getattr(inspect.getmodule(inspect.unwrap(definition.func)), "__file__", None) or "plugin")
    installed = not source.is_relative_to(root) or "site-packages" in source.parts
    parts = ["fixture"]
    if definition.scope in ("session", "package"):
        folder = root / "cassettes" / definition.func.__module__ if installed else _folder_of(source)
    else:
        folder = _folder_of(node.path)
        parts += [each.name for each in node.listchain() if isinstance(each, pytest.Class | pytest.Function)]
    name = definition.argname
    if name.startswith(("_xunit_", "_unittest_")):  # pytest ends these in a name that depends on how it imports
        name = name.partition("_fixture")[0].lstrip("_")
    # A fixture may extend one of the same name.
    namesakes = list(_definitions(item).get(definition.argname, ()))
    depth = namesakes.index(definition) if definition in namesakes else 0
    parts.append(name + (f"+{depth}" if depth else "") + _parameters(definition, item))
    return folder / f"{files.safe_name('.'.join(parts))}.yaml"


def _folder_of(file: Path) -> Path:
    return file.parent / "cassettes" / file.stem


def _definitions(item: pytest.Item) -> Any:
    return getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})


def used_by(item: pytest.Item) -> Iterator[object]:
    return (each for namesakes in _definitions(item).values() for each in namesakes if each.scope != "function")


def depends_on(definition: Any, item: pytest.Item) -> set[str]:
    """The fixture's name, and those of all that it needs."""
    names, waiting = {definition.argname}, list(definition.argnames)
    while waiting:
        if (name := waiting.pop()) not in names:
            names.add(name)
            waiting += [needed for each in _definitions(item).get(name, ()) for needed in each.argnames]
    return names


def _parameters(definition: Any, item: pytest.Item) -> str:
    if (call := getattr(item, "callspec", None)) is None:
        return ""
    names = sorted(depends_on(definition, item) & call.params.keys())
    ids = [_id(call.params[name]) or f"{name}{call.indices[name]}" for name in names]
    return f"[{'-'.join(ids)}]" if ids else ""


def _id(value: object) -> str:
    """The value, if it reads the same in every process."""
    if isinstance(value, dict | list | tuple):
        parts = list(map(_id, value.items() if isinstance(value, dict) else value))
        return ",".join(parts) if all(parts) else ""
    return str(value) if isinstance(value, str | int | float | None) else ""
