"""Gives each test that uses retape a run, and fails it if retape has a complaint."""

import os
import re
from collections.abc import Generator, Iterator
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
from retape.proxy.process import environment
from retape.proxy.sessions import LocalSession
from retape.sandbox import settings
from retape.sandbox.settings import Caller, Settings

_OPTIONS = ("faults", "seed", "seeds", "cassette", "upstreams", "fail_on", "pace", "intercept", "base_urls")
_SEED = "retape_seed"
_CALLER = Caller("--retape-mode", "Make it with `pytest --retape-mode record`.")


@dataclass
class _Test:
    session: LocalSession
    undo: ExitStack = field(default_factory=ExitStack)
    passed: bool = False
    complained: bool = False


_TEST = pytest.StashKey[_Test]()


class Plugin:
    def __init__(self, config: pytest.Config, started: int) -> None:
        self._config, self._started = config, started
        self._on_import: dict[str, str] | None = None
        self._adopted: set[str] = set()

    # Collecting

    @contextmanager
    def importing(self) -> Iterator[None]:
        """The gateway's own address leads to whichever test is running, so a client built now works later."""
        if self._on_import is None:
            try:
                idle = replace(self._settings({}), cassette=Path(os.devnull, "none"), cassette_optional=True)
                self._on_import = environment.before_any_run(idle, background.shared().gateway.url)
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

    # Running

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        """Before any fixture, so that those of a wider scope see the variables too."""
        from _pytest.skipping import evaluate_skip_marks

        wanted = item.get_closest_marker("retape") or item.nodeid.partition("[")[0] in self._adopted
        if not wanted or evaluate_skip_marks(item):
            return (yield)
        try:
            self._start(item)
        except RetapeError as error:
            item.stash[_PROBLEM] = f"retape: {error}"
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if _PROBLEM in item.stash:
            pytest.fail(item.stash[_PROBLEM], pytrace=False)
        if (test := item.stash.get(_TEST, None)) is None:
            return (yield)
        try:
            yield
        except Exception as error:
            if complaint := _complaint(test):
                error.add_note(complaint)
            raise
        test.session.expects_traffic = True
        if complaint := _complaint(test):
            pytest.fail(complaint, pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "call" and (test := item.stash.get(_TEST, None)):
            test.passed = report.passed
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            return (yield)
        finally:
            if test := item.stash.get(_TEST, None):
                del item.stash[_TEST]
                self._end(item, test)

    def run_of(self, item: pytest.Item) -> Run:
        if _PROBLEM in item.stash:
            pytest.fail(item.stash[_PROBLEM], pytrace=False)
        if _TEST not in item.stash:  # asked for with getfixturevalue
            self._start(item)
        handle = Run()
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
        wanted = self._settings(options)
        if seed is not None or given:  # other tests may record to it too
            wanted = wanted.recording_together(
                getattr(self._config, "workerinput", {}).get("retape_started", self._started)
            )
        test = _Test(LocalSession(lambda: wanted, default=True))
        background.shared().submit(test.session.start()).result()
        item.stash[_TEST] = test
        test.undo.enter_context(rendezvous.announced(test.session.env["RETAPE_URL"]))
        patch = test.undo.enter_context(pytest.MonkeyPatch.context())
        for variable, value in test.session.env.items():
            patch.setenv(variable, value)

    def _end(self, item: pytest.Item, test: _Test) -> None:
        test.undo.close()
        try:
            complaint = background.shared().submit(test.session.end(succeeded=test.passed)).result()
        except RetapeError as error:
            pytest.fail(f"retape: {error}", pytrace=False)
        ended = test.session.run
        if test.passed and not ended.steps and ended.settings.modes.some.stores:
            # Replay needs a file, even if there is nothing in it.
            with store.changing(ended.settings.cassette):
                item.warn(pytest.PytestWarning("retape: no request reached retape, so nothing was recorded"))
        if test.session.final:
            item.add_report_section("teardown", "retape", "\n".join(test.session.final.lines))
        if complaint and not test.complained:
            pytest.fail(f"retape: {complaint}", pytrace=False)

    def _settings(self, options: dict[str, Any]) -> Settings:
        modes = getattr(self._config.option, "retape_mode", None) or self._config.known_args_namespace.retape_mode
        given = {name: value for name, value in options.items() if name not in ("seeds", "upstreams")}
        upstream = dict(options.get("upstreams") or {}).items()
        config_file = retape_config.find(self._config.rootpath)
        return settings.build(**given, upstream=upstream, mode=modes, config_file=config_file, caller=_CALLER)


_PROBLEM = pytest.StashKey[str]()


def _options(node: pytest.Item) -> dict[str, Any]:
    """A test's marker adds to those of its class and module."""
    return {
        name: value for marker in reversed(list(node.iter_markers("retape"))) for name, value in marker.kwargs.items()
    }


def _complaint(test: _Test) -> str:
    complaint = background.shared().submit(test.session.complaint()).result()
    test.complained = bool(complaint)
    return complaint and f"retape: {complaint}"
