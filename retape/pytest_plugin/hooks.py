"""Gives each test that uses retape a run, and fails it if retape has a complaint."""

import os
import re
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest

from retape import config as retape_config
from retape.api import Run
from retape.base import files
from retape.cassettes.storage import store
from retape.errors import RetapeError, suggest
from retape.proxy import background
from retape.proxy.doors.stdio import rendezvous
from retape.proxy.sessions import LocalSession
from retape.pytest_plugin import fixtures, on_import, runs
from retape.pytest_plugin.fixtures import Shared
from retape.pytest_plugin.unmarked import BLOCKED, Unmarked
from retape.sandbox import provider_env, settings
from retape.sandbox.settings import NO_CASSETTE, Caller, Settings

_FIXTURE_OPTIONS = ("upstreams", "fail_on", "intercept", "base_urls", "in_process")
_OPTIONS = ("faults", "seed", "seeds", "cassette", "pace", "world", "on_miss", *_FIXTURE_OPTIONS)
_SEED = "retape_seed"
_CALLER = Caller("--retape-mode", "Make it with `pytest --retape-mode record`.")


@dataclass
class _Test:
    session: LocalSession
    undo: ExitStack = field(default_factory=ExitStack)
    passed: bool = False
    complained: bool = False
    handed_out: bool = False  # the `retape` fixture holds the session
    fixtures_called: set[str] = field(default_factory=set)  # the upstreams that its wider fixtures called
    lent: list[tuple[Path, range]] = field(default_factory=list)  # when fixtures used this run, by their own cassettes


@dataclass
class _Watched:
    """A test that has no run."""

    undo: ExitStack = field(default_factory=ExitStack)
    reached: list[str] = field(default_factory=list)
    failed: bool = False


_TEST = pytest.StashKey[_Test]()
_WATCHED = pytest.StashKey[_Watched]()
_PROBLEM = pytest.StashKey[str]()


class Plugin:
    def __init__(self, config: pytest.Config, started: int) -> None:
        self._config, self._started = config, started
        self._on_import: dict[str, str] | None = None
        self._adopted: set[str] = set()
        self._unmarked, self._configured = Unmarked(), False
        self._in_markers: list[tuple[str, str]] = []  # the upstreams that markers give
        self._item: pytest.Item | None = None  # the one that is running
        self._environ: dict[str, str] | None = None  # as it was before that one began
        self._users: dict[object, pytest.Item] = {}  # by fixture: the first test with a run that uses it
        self._shared: dict[object, Shared] = {}  # by fixture, for those that are set up now

    # Collecting

    @contextmanager
    def importing(self, test_files: Iterable[Path] = ()) -> Iterator[None]:
        """The gateway's own address leads to whichever test is running, so a client built now works later."""
        if self._on_import is None:
            try:
                idle = replace(self._settings({}), cassette=NO_CASSETTE, cassette_optional=True)
                self._on_import = on_import.variables(idle, background.shared().gateway.url, test_files)
            except RetapeError as error:
                raise pytest.UsageError(f"retape: {error}") from error
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self._on_import.items():
                patch.setenv(name, value)
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        if self._on_import is None:
            return (yield)
        with self.importing():
            return (yield)

    def adopt(self, metafunc: pytest.Metafunc) -> None:
        self._adopted.add(metafunc.definition.nodeid)
        seeds = _options(metafunc.definition).get("seeds")
        if seeds is not None:
            numbers = list(range(seeds)) if isinstance(seeds, int) else seeds
            if not isinstance(numbers, list | tuple | range) or not numbers or {type(n) for n in numbers} != {int}:
                pytest.fail(f"retape: `seeds` takes a count or a list of whole numbers, not {seeds!r}", pytrace=False)
            metafunc.fixturenames.append(_SEED)
            metafunc.parametrize(_SEED, list(numbers), ids=[f"seed{number}" for number in numbers])

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        marked = list(filter(self._wants_run, session.items))
        for item in marked:
            for definition in fixtures.used_by(item):
                self._users.setdefault(definition, item)
        given = (upstreams for item in marked if isinstance(upstreams := _options(item).get("upstreams"), dict))
        self._in_markers = [(name, str(url)) for each in given for name, url in each.items()]

    def _configure_unmarked(self) -> None:
        """Not while collecting, when the base URLs point at retape."""
        try:
            self._unmarked.configure(self._settings({}), self._in_markers)
        except RetapeError as error:
            if self._blocks:  # otherwise the tests that use retape report it
                pytest.fail(f"retape: {error}", pytrace=False)
        self._configured = True

    def _wants_run(self, item: pytest.Item) -> bool:
        return bool(item.get_closest_marker("retape")) or item.nodeid.partition("[")[0] in self._adopted

    @property
    def _blocks(self) -> bool:
        return bool(self._config.getoption("retape_block_network"))

    # Running

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        """Before any fixture, so that those of a wider scope see the variables too."""
        from _pytest.skipping import evaluate_skip_marks

        self._item, self._environ = item, None
        if not self._configured:
            self._configure_unmarked()
        wanted = self._wants_run(item)
        if wanted and evaluate_skip_marks(item):
            return (yield)
        if wanted or self._blocks:
            self._environ = provider_env.environment()
        if not wanted:
            self._watch(item, BLOCKED if self._blocks else "")
            return (yield)
        try:
            self._start(item)
        except RetapeError as error:
            item.stash[_PROBLEM] = f"retape: {error}"
            self._watch(item, str(error))  # its fixtures must not go live meanwhile
        try:
            return (yield)
        except Exception as error:
            if _PROBLEM in item.stash:
                error.add_note(item.stash[_PROBLEM])
            raise

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if _PROBLEM in item.stash:
            pytest.fail(item.stash[_PROBLEM], pytrace=False)
        if self._blocks and (watched := item.stash.get(_WATCHED, None)):
            yield
            self._unmarked.catch_up(watched.reached)
            _fail_if_refused(watched)
            return None
        for shared in self._used_by(item) if _TEST in item.stash else ():
            if shared.complaint:
                pytest.fail(shared.complaint, pytrace=False)
        if (test := item.stash.get(_TEST, None)) is None:
            return (yield)
        try:
            yield
        except Exception as error:
            if complaint := _complaint(test):
                error.add_note(complaint)
            raise
        test.session.expects_traffic = True
        test.fixtures_called = {name for shared in self._used_by(item) for name in shared.upstreams}
        if complaint := _complaint(test):
            pytest.fail(complaint, pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "call" and (test := item.stash.get(_TEST, None)):
            test.passed, run = report.passed, test.session.run
            if run.settings.on_miss == "answer" and run.events.missed:
                vars(report)["retape_missed"] = run.events.missed
        if (watched := item.stash.get(_WATCHED, None)) and _PROBLEM not in item.stash:
            watched.failed |= report.failed
            if report.when == "teardown" and watched.reached:
                vars(report)["retape_reached"] = watched.reached  # xdist carries it to the summary
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            return (yield)
        finally:
            if test := item.stash.get(_TEST, None):
                del item.stash[_TEST]
                self._end(item, test)
            if watched := item.stash.get(_WATCHED, None):
                watched.undo.close()
                if self._blocks and not watched.failed and _PROBLEM not in item.stash:
                    _fail_if_refused(watched)

    def _watch(self, item: pytest.Item, refusal: str) -> None:
        watched = item.stash[_WATCHED] = _Watched()
        watched.undo.enter_context(self._unmarked.watching(watched.reached, refusal))

    # Fixtures that outlive a test

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        item = self._item
        user = item if item and (_TEST in item.stash or _PROBLEM in item.stash) else self._users.get(fixturedef)
        if fixturedef.scope == "function" or item is None or user is None:
            return (yield)
        options = {name: value for name, value in _options(user).items() if name in _FIXTURE_OPTIONS}
        cassette = fixtures.cassette_of(fixturedef, request, item)
        needs = fixtures.depends_on(fixturedef, item)
        before = [each for each in self._used_by(item) if each.name in needs or each.tables]
        shared = self._shared[fixturedef] = Shared(fixturedef.argname)
        ended, teardown = Shared(shared.name), ExitStack()

        def begin_teardown() -> None:
            teardown.enter_context(self._answering(ended, [*before, shared], options, _teardown_of(cassette)))

        def end_teardown() -> None:
            self._shared.pop(fixturedef, None)
            teardown.close()
            if ended.complaint:
                pytest.fail(ended.complaint, pytrace=False)

        fixturedef.addfinalizer(end_teardown)  # finalizers run last to first, so these two enclose the fixture's own
        try:
            with self._answering(shared, before, options, cassette):
                value = yield
        except Exception as error:
            if shared.complaint:
                error.add_note(shared.complaint)
            raise
        finally:
            fixturedef.addfinalizer(begin_teardown)
        if test := item.stash.get(_TEST, None):
            self._go_on_from(shared, item, test)
        return value

    @contextmanager
    def _answering(self, shared: Shared, used: list[Shared], options: dict[str, Any], cassette: Path) -> Iterator[None]:
        test = self._item.stash.get(_TEST, None) if self._item else None
        if test and not cassette.exists():
            run = test.session.run
            if run.settings.cassette.exists() and not run.settings.modes.default.replaces:
                # Earlier releases kept a fixture's calls with the test, so its cassette may have them.
                replayed, began = run.counts().replayed, time.time_ns() // 1000
                yield
                if run.settings.modes.some.stores and run.counts().replayed == replayed:
                    test.lent.append((cassette, range(began, time.time_ns() // 1000)))
                return
        with ExitStack() as stack:
            try:
                wanted = self._together(self._settings(options | {"cassette": cassette, "cassette_optional": True}))
                stack.enter_context(fixtures.own_run(shared, used, wanted, in_test=bool(test)))
            except RetapeError as error:
                if not (self._item and _PROBLEM in self._item.stash):
                    shared.complaint = f"retape: in the fixture `{shared.name}`: {error}"
                stack.enter_context(self._unmarked.watching([], str(error)))
            yield

    def _go_on_from(self, shared: Shared, item: pytest.Item, test: _Test) -> None:
        """The test's run began before the fixture was set up."""
        run = test.session.run
        if shared.tables and not run.steps and not test.handed_out:
            runs.end(test.session, succeeded=False)
            test.session = fixtures.start_after(self._used_by(item), run.settings)
        for value, placeholder in shared.secrets.items():
            test.session.run.scrubber.known.assume(value, placeholder, declared=True)

    def _used_by(self, item: pytest.Item) -> list[Shared]:
        named = set(fixtures.used_by(item))
        asked = getattr(getattr(item, "_request", None), "_fixture_defs", {}).values()  # as by getfixturevalue
        return [shared for definition, shared in self._shared.items() if definition in named or definition in asked]

    # A test's own run

    def run_of(self, item: pytest.Item) -> Run:
        if _PROBLEM in item.stash:
            pytest.fail(item.stash[_PROBLEM], pytrace=False)
        if _TEST not in item.stash:  # asked for with getfixturevalue
            if watched := item.stash.get(_WATCHED, None):
                watched.undo.close()
            self._start(item)
        handle, item.stash[_TEST].handed_out = Run(), True
        handle._session, handle._entered = item.stash[_TEST].session, True
        return handle

    def _start(self, item: pytest.Item) -> None:
        options = _options(item)
        if any(marker.args for marker in item.iter_markers("retape")):
            raise RetapeError('the marker takes its options by name, as in retape(faults="flaky")')
        for name in options.keys() - set(_OPTIONS):
            raise RetapeError(f"the marker has no option `{name}`. {suggest(name, _OPTIONS)}")
        name, seed = item.name, getattr(getattr(item, "callspec", None), "params", {}).get(_SEED)
        if seed is None and options.get("seeds") is not None:
            raise RetapeError("pytest cannot run a unittest method once for each of `seeds`; give one `seed`")
        if seed is not None:  # all seeds share the test's cassette
            name, options["seed"] = re.sub(rf"\[seed{seed}(?:\]$|-)", lambda m: "[" * (m[0][-1] == "-"), name), seed
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        safe = files.safe_name(".".join([*classes, name]), case_matters=name != name.lower())
        given, faults = options.get("cassette"), options.get("faults")
        options["cassette"] = item.path.parent / (given or f"cassettes/{item.path.stem}/{safe}.yaml")
        if isinstance(faults, str | os.PathLike):
            places = (folder / faults for folder in (item.path.parent, self._config.rootpath))
            options["faults"] = str(next((file for file in places if file.is_file()), faults))
        if isinstance(world := options.get("world"), str | os.PathLike):
            options["world"] = (
                beside if (beside := item.path.parent / world).exists() else self._config.rootpath / world
            )
        wanted = self._settings(options)
        if seed is not None or given:  # other tests may record to it too
            wanted = self._together(wanted)
        test = _Test(fixtures.start_after(self._used_by(item), wanted))
        item.stash[_TEST] = test
        test.undo.enter_context(rendezvous.announced(test.session.env["RETAPE_URL"]))
        patch = test.undo.enter_context(pytest.MonkeyPatch.context())
        for variable, value in test.session.env.items():
            patch.setenv(variable, value)

    def _end(self, item: pytest.Item, test: _Test) -> None:
        test.undo.close()
        try:
            complaint = runs.end(test.session, succeeded=test.passed)
            for cassette, times in test.lent:
                fixtures.move_exchanges(test.session.run.settings.cassette, cassette, times)
        except RetapeError as error:
            pytest.fail(f"retape: {error}", pytrace=False)
        ended = test.session.run
        if test.passed and not ended.steps and ended.settings.modes.some.stores:
            # Replay needs a file, even if there is nothing in it.
            with store.changing(ended.settings.cassette):
                if not test.fixtures_called:
                    item.warn(pytest.PytestWarning("retape: no request reached retape, so nothing was recorded"))
        if test.passed and not complaint and test.fixtures_called:
            fixtures.drop_exchanges(ended, test.fixtures_called)
        if test.session.final:
            item.add_report_section("teardown", "retape", "\n".join(test.session.final.lines))
        if complaint and not test.complained:
            pytest.fail(f"retape: {complaint}", pytrace=False)

    def _together(self, wanted: Settings) -> Settings:
        return wanted.recording_together(getattr(self._config, "workerinput", {}).get("retape_started", self._started))

    def _settings(self, options: dict[str, Any]) -> Settings:
        modes = getattr(self._config.option, "retape_mode", None) or self._config.known_args_namespace.retape_mode
        given = {name: value for name, value in options.items() if name not in ("seeds", "upstreams")}
        upstream = dict(options.get("upstreams") or {}).items()
        config_file = retape_config.find(self._config.rootpath)
        return settings.build(
            **given, upstream=upstream, mode=modes, config_file=config_file, environ=self._environ, caller=_CALLER
        )


def _options(node: pytest.Item) -> dict[str, Any]:
    """A test's marker adds to those of its class and module."""
    return {
        name: value for marker in reversed(list(node.iter_markers("retape"))) for name, value in marker.kwargs.items()
    }


def _teardown_of(cassette: Path) -> Path:
    return cassette.with_suffix(".teardown.yaml")


def _fail_if_refused(watched: _Watched) -> None:
    """Even if the test swallowed the error."""
    if watched.reached:
        pytest.fail(f"retape refused the connection to {', '.join(watched.reached)}: {BLOCKED}", pytrace=False)


def _complaint(test: _Test) -> str:
    complaint = background.shared().submit(test.session.complaint()).result()
    test.complained = bool(complaint)
    return complaint and f"retape: {complaint}"
