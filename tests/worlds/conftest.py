import shutil

import pytest

from tests.support import desk
from tests.support.cli import Retape
from tests.support.servers import Upstream


@pytest.fixture(scope="session")
def _learned_desk(tmp_path_factory):
    retape, service = Retape(tmp_path_factory.mktemp("desk")), Upstream(desk.Desk())
    desk.record(retape, service, desk.RUNS, "recorded")
    service.learned = retape.ok("world", "learn", "recorded", "-o", "world.yaml")
    yield retape.folder, service
    service.stop()


@pytest.fixture
def staging(retape, _learned_desk):
    """The live desk. The test's folder has its cassettes in `recorded`, and their `world.yaml`."""
    folder, service = _learned_desk
    shutil.copytree(folder, retape.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    service.answer.reset()
    service.received.clear()
    return service
