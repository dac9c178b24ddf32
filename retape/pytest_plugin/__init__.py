"""The pytest plugin's entry. In a project that does not use retape, this is all of it that loads.

pytest imports this file wherever retape is installed. So it must work on versions that the rest does not.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Generator, Iterator
from contextlib import nullcontext, suppress
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from retape.api import Run
    from retape.pytest_plugin.hooks import Plugin

_HOOKS = "retape-hooks"
_SUPPORTED = hasattr(pytest, "StashKey") and "wrapper" in signature(pytest.hookimpl).parameters
_STARTED = time.time_ns() // 1000
_USES_RETAPE = re.compile(rb"mark\.retape\b|def \w+\([^)]*\bretape\b")
_NOT_TESTS = re.compile(r"\..*|node_modules|venv|build|dist|site-packages|__pycache__")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("retape").addoption(
        "--retape-mode",
        action="append",
        default=[],
        metavar="[NAME=]MODE",
        help="replay (default), auto, record, live or simulate, for all upstreams or one. Repeatable.",
    )
    parser.getgroup("retape").addoption(
        "--retape-block-network",
        action="store_true",
        help="Refuse the network to tests without the retape marker. Their own servers on loopback still work.",
    )
    parser.addini(
        "retape_on_import",
        "Point base URLs at retape while test modules are imported, if any test uses retape.",
        type="bool",
        default=True,
    )


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """A client that is built on import reads its base URL before any marker can be seen."""
    used = _SUPPORTED and early_config.getini("retape_on_import") and any(map(_uses_retape, _test_files(early_config)))
    with _plugin(early_config).importing(_test_files(early_config)) if used else nullcontext():
        yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "retape(faults=None, seed=0, seeds=None, cassette=None, upstreams=None, fail_on=None, pace=0, "
        "world=None, on_miss=None, intercept=False, base_urls=True, in_process=None): "
        "answer this test's model and tool calls from its own cassette",
    )
    if config.getoption("retape_block_network"):
        _plugin(config)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["retape_started"] = _STARTED


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    own_fixture = getattr(metafunc, "_arg2fixturedefs", {}).get("retape", ())
    wanted = bool(own_fixture) and own_fixture[-1].func.__module__ == __name__  # a project may have its own
    if _SUPPORTED and (wanted or metafunc.definition.get_closest_marker("retape")):
        _plugin(metafunc.config).adopt(metafunc)


def pytest_itemcollected(item: pytest.Item) -> None:
    if item.get_closest_marker("retape"):  # unittest's tests are never generated
        _plugin(item.config)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """It is here because under xdist only the workers may have loaded the rest."""
    every = [each for group in terminalreporter.stats.values() for each in group]
    if missed := [each for each in every if hasattr(each, "retape_missed")]:
        terminalreporter.section(f"retape: {len(missed)} of the tests met a miss, and got an ordinary error for it")
        for report in sorted(missed, key=lambda report: report.nodeid):
            terminalreporter.line(f"{report.nodeid}: {report.outcome}, with {report.retape_missed} missed")
    if not (reports := [each for each in every if hasattr(each, "retape_reached")]):
        return
    blocked = config.getoption("retape_block_network")
    terminalreporter.section(f"retape: tests without the marker {'were refused' if blocked else 'used'} the network")
    for report in sorted(reports, key=lambda report: report.nodeid):
        terminalreporter.line(f"{report.nodeid}: {', '.join(report.retape_reached)}")
    refuse = "" if blocked else " --retape-block-network refuses such calls."
    terminalreporter.line(f"Give each @pytest.mark.retape, or list the host under `hosts.pass` in retape.yaml.{refuse}")


@pytest.fixture
def retape(request: pytest.FixtureRequest) -> Run:
    """This test's run: `url`, `env` and `trace`."""
    return _plugin(request.config).run_of(request.node)


def _plugin(config: pytest.Config) -> Plugin:
    if not _SUPPORTED:  # a test that was meant to be replayed must not run live
        raise pytest.UsageError(
            "retape: a test uses retape, which needs pytest 7 and pluggy 1.2 or later: pip install -U pytest pluggy"
        )
    from retape.pytest_plugin.hooks import Plugin

    plugin = config.pluginmanager.get_plugin(_HOOKS)
    if not isinstance(plugin, Plugin):
        config.pluginmanager.register(plugin := Plugin(config, _STARTED), _HOOKS)
    return plugin


def _test_files(config: pytest.Config) -> Iterator[Path]:
    named = [Path(argument.partition("::")[0]) for argument in config.known_args_namespace.file_or_dir]
    usual = [
        path for pattern in config.getini("testpaths") for path in config.rootpath.glob(pattern.rstrip("/.") or "*")
    ]
    for root in named or usual or [Path()]:
        if root.suffix == ".py":
            yield from (root, root.with_name("conftest.py"))
        for folder, folders, names in os.walk(root):
            folders[:] = [] if "pyvenv.cfg" in names else [name for name in folders if not _NOT_TESTS.fullmatch(name)]
            yield from (Path(folder, name) for name in names if name.endswith(".py") and "test" in name)


def _uses_retape(file: Path) -> bool:
    with suppress(OSError):
        source = file.read_bytes()
        return b"retape" in source and bool(_USES_RETAPE.search(source))
    return False
